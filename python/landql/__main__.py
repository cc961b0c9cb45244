"""The `landql` command."""

import signal
import sys

from landql import _landql


def main() -> None:
    # The command takes Ctrl-C for itself, or is ended by it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_landql.command(sys.argv))


if __name__ == "__main__":
    main()

"""The `landql` command."""

import signal
import sys

from landql import _landql


def main() -> None:
    # The command takes Ctrl-C for itself, or is ended by it.
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    # `landql mcp` starts itself again, in the way that it was started: Python's own command line,
    # up to the command's arguments. That is `python /path/to/landql`, or `python -m landql`.
    first_argument = len(sys.orig_argv) - len(sys.argv[1:])
    interpreter = [sys.executable, *sys.orig_argv[1:first_argument]]

    sys.exit(_landql.command(sys.argv, interpreter))


if __name__ == "__main__":
    main()

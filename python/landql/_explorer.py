"""A running explorer."""

from __future__ import annotations

import atexit
import contextlib
import threading

from landql import _landql


class Explorer:
    """The explorer's server, from `Database.explore`. It runs until `close`, or until Python ends.

    Whoever has its `url` can read the database.
    """

    __module__ = "landql"

    def __init__(self, server: _landql.Server) -> None:
        self.url: str = server.url
        self._server = server
        self._closed = threading.Event()
        # That also keeps it running when nothing else refers to it.
        atexit.register(self.close)

    def wait(self) -> None:
        """Serves until Ctrl-C, or until another thread closes it."""
        with self, contextlib.suppress(KeyboardInterrupt):
            # On Windows, Ctrl-C does not end a wait that has no limit.
            while not self._closed.wait(0.2):
                pass

    def close(self) -> None:
        """Stops it. Its labels are saved already."""
        atexit.unregister(self.close)
        self._server.close()
        self._closed.set()

    def __enter__(self) -> Explorer:  # noqa: PYI034 (typing.Self needs Python 3.11)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<landql.Explorer {'closed' if self._closed.is_set() else self.url}>"

    def _repr_html_(self) -> str | None:
        link = f'<a href="{self.url}" target="_blank" rel="noreferrer">Open the explorer</a>'
        return None if self._closed.is_set() else link

"""Tables that are spread over many databases, on a Dask cluster.

    db = landql.dask.connect("/shared/conus.lql", client)
    db.sql("IMPORT '/shared/tiles/*.tiff' INTO conus")
    db.sql("SELECT * FROM conus SIMILAR TO PLACE 'Hanover, NH' WHERE year = 2023")

The library plans each statement and merges its shards' answers. This module only hands their
work to Dask, which runs it again if a worker is lost.
"""

import os
import uuid
from collections import deque
from collections.abc import Generator
from contextlib import suppress
from functools import partial
from itertools import islice, takewhile
from typing import Any

try:
    import distributed
except ImportError as missing:
    raise ImportError("landql.dask needs Dask: pip install 'dask[distributed]'") from missing

from landql import Database, _landql

__all__ = ["connect"]

# What a job's parts share goes inside each if it is this small, and else once, in such pieces.
_INLINE_BYTES = 16 << 10
_PIECE_BYTES = 4 << 20

# Tasks that are under way at once for each of the workers' threads, if replies are large or small.
_AHEAD = {True: 2, False: 64}

# A task costs Dask more than a search costs a shard, so these jobs put up to so many parts in one.
_BUNDLED = {"count", "nearest", "read"}
_BUNDLE = 32

# How long to wait for a reply before the library may look for Ctrl-C.
_PATIENCE_SECONDS = 0.1


def connect(
    path: str | os.PathLike[str],
    client: distributed.Client | None = None,
    *,
    read_only: bool = False,
) -> Database:
    """Opens a database whose IMPORT makes sharded tables, and whose shards the workers visit.

    Every worker needs the same version of LandQL, and must see the database and the files to
    import at the same paths. The client is the current one unless another is given.
    """
    start = partial(_replies, client or distributed.get_client())
    return Database(_landql.Handle(os.path.expanduser(path), read_only, False, start))


def _serve(name: str, pieces: list[bytes], parts: dict[int, bytes]) -> dict[int, bytes]:
    # Dask counts mapped pages against a worker's memory, and pauses one that seems nearly full.
    limit = distributed.get_worker().memory_manager.memory_limit
    keep, shared = limit // 4 if limit else 2**63, b"".join(pieces)
    return {index: _landql.serve(name, shared, part, keep) for index, part in parts.items()}


def _bundles(
    parts: list[tuple[int, bytes]], workers: int, size: int
) -> list[tuple[int, dict[int, bytes]]]:
    """The parts of each task by their indexes, after its worker's, in the order of their first."""
    bundles: list[tuple[int, dict[int, bytes]]] = []
    filling: dict[int, dict[int, bytes]] = {}
    for index, (home, part) in enumerate(parts):
        worker = home % workers
        if worker not in filling or len(filling[worker]) == size:
            filling[worker] = {}
            bundles.append((worker, filling[worker]))
        filling[worker][index] = part
    return bundles


def _replies(
    client: Any, name: str, shared: bytes, parts: list[tuple[int, bytes]], bulky: bool
) -> Generator[bytes | None, None, None]:
    """Each part's reply in turn, with None after each wait."""
    if client.status == "closed":
        raise RuntimeError("its client has been closed; connect again with another")
    job, known = uuid.uuid4().hex, client.nthreads()
    workers, threads = sorted(known), max(sum(known.values()), 1)
    bundled = name in _BUNDLED and not bulky
    size = min(max(len(parts) // (2 * threads), 1), _BUNDLE) if bundled else 1
    pieces = [shared]
    if len(shared) > _INLINE_BYTES:
        # Unlike scattered data, a task's result is made again if the worker that has it is lost.
        pieces = [
            client.submit(bytes, shared[at : at + _PIECE_BYTES], key=f"landql-job-{job}-{at}")
            for at in range(0, len(shared), _PIECE_BYTES)
        ]
    unsent = (
        client.submit(
            _serve,
            name,
            pieces,
            bundle,
            key=f"landql-{name}-{job}-{index}",
            workers=workers[worker : worker + 1] or None,
            allow_other_workers=bool(workers),
        )
        for index, (worker, bundle) in enumerate(_bundles(parts, max(len(workers), 1), size))
    )
    waiting = deque(islice(unsent, _AHEAD[bulky] * threads))
    replies: dict[int, bytes] = {}
    for index in range(len(parts)):
        while index not in replies:
            with suppress(distributed.TimeoutError):
                distributed.wait(waiting[0], timeout=_PATIENCE_SECONDS)  # type: ignore[no-untyped-call]
            for some in client.gather(list(takewhile(lambda future: future.done(), waiting))):
                replies.update(some)
                waiting.popleft()
                waiting.extend(islice(unsent, 1))
            yield None
        yield replies.pop(index)

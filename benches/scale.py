"""Importing, opening, scanning and indexing a large table, each beside its natural yardstick.

    python -m benches.scale 'conus/*.parquet' SCRATCH_DIR [--index ivf hnsw]

It needs Linux, the release build of the command, and the Python binding.
"""

import argparse
import glob
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import landql
import numpy as np

from benches.command import COMMAND, literal, run, write_and_sync

# One file at a time, twice: the second pass reuses the memory that the first had to ask for.
READ_WITH_PYARROW = """
import sys, time, pyarrow.parquet
for _ in range(2):
    start = time.perf_counter()
    for path in sys.argv[1:]:
        pyarrow.parquet.read_table(path)
    print(time.perf_counter() - start)
"""


def best_of(times: int, work: Callable[[], object]) -> float:
    def seconds() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(seconds() for _ in range(times))


def measure_import(pattern: str, database: Path) -> None:
    files = sorted(glob.glob(pattern))
    read = [sys.executable, "-c", READ_WITH_PYARROW, *files]
    subprocess.check_output(read)  # Both readers then find the files in the page cache.
    first, second = map(float, subprocess.check_output(read).split())
    seconds, heap = run(database, f"IMPORT {literal(pattern)} INTO t OPTIONS (index = false)")
    size = sum(path.stat().st_size for path in database.iterdir())
    disk = best_of(1, lambda: write_and_sync(database.parent, size))
    print(f"import: {seconds:.1f} s, {heap:.2f} GB of heap, {size / 1e9:.2f} GB on disk")
    print(f"  pyarrow's first read: {first:.1f} s ({seconds / first:.1f}x)")
    print(f"  pyarrow's second read: {second:.1f} s ({seconds / second:.1f}x)")
    print(f"  writing and syncing as many bytes: {disk:.1f} s ({seconds / disk:.1f}x)")


def measure_scan(database: Path, rows: int, dimension: int) -> None:
    table, query = landql.connect(database).table("t"), np.ones(dimension, np.float32)
    scan = best_of(12, lambda: table.search(query, using="exact"))

    # Codes come first in a segment, so these are nearly the very bytes that the scan reads.
    scanned, segments = rows * (2 * dimension + 4), sorted(database.glob("*.seg"))
    share = scanned / sum(path.stat().st_size for path in segments)
    maps = [np.memmap(p, np.int32, "r", shape=int(p.stat().st_size * share) // 4) for p in segments]
    pieces = [np.asarray(piece) for mapped in maps for piece in np.array_split(mapped, 8)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        plain = best_of(12, lambda: list(pool.map(np.max, pieces)))
    print(f"exact scan: {scan * 1e3:.1f} ms, {scanned / scan / 1e9:.1f} GB/s")
    print(f"  a plain read: {scanned / plain / 1e9:.1f} GB/s ({plain / scan:.0%})")


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.scale", description=__doc__)
    cli.add_argument("parquet", metavar="PARQUET_GLOB", help="area means with axes A00 to A63")
    cli.add_argument("scratch", type=Path, help="a folder on the disk to be measured")
    cli.add_argument("--index", nargs="*", default=[], choices=["ivf", "hnsw"])
    args = cli.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        database = Path(folder) / "db"
        measure_import(args.parquet, database)
        opening = best_of(5, lambda: landql.connect(database).table("t"))
        print(f"opening the database and its table: {opening * 1e3:.2f} ms")
        query = "SELECT rows FROM (SHOW TABLES)"
        count = [str(COMMAND), str(database), "--format", "csv", "-c", query]
        rows = int(subprocess.check_output(count).split()[-1])
        measure_scan(database, rows, 64)
        for kind in args.index:
            seconds, heap = run(database, f"CREATE INDEX ON t USING {kind}")
            print(f"{kind} build: {seconds:.1f} s, {heap:.2f} GB of heap")


if __name__ == "__main__":
    main()

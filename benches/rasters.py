"""Importing a synthetic GeoTIFF and searching it, beside rasterio reading the file into memory.

    python -m benches.rasters SCRATCH_DIR [--side 4096] [--layout published earth-engine] [--index]

It needs Linux and the release build of the command.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.windows import Window

from benches.command import literal, run, write_and_sync

TILE, ROUNDS = 1024, 3

LAYOUTS: dict[str, dict[str, Any]] = {
    "published": {
        "dtype": "int8",
        "nodata": -128,
        "crs": "EPSG:32610",
        "transform": Affine(10, 0, 500_000, 0, 10, 4_177_920),
        "blockxsize": TILE,
        "blockysize": TILE,
        "interleave": "band",
        "compress": "zstd",
    },
    "earth-engine": {
        "dtype": "float32",
        "crs": "EPSG:4326",
        "transform": Affine(9e-5, 0, -123, 0, -9e-5, 38),
        "blockxsize": 256,
        "blockysize": 256,
        "interleave": "pixel",
        "compress": "deflate",
        "zlevel": 1,
    },
}

# Timed inside the process, so that starting Python does not count.
READ = """
import sys, time, rasterio
start = time.perf_counter()
with rasterio.open(sys.argv[1]) as file:
    file.read()
print(time.perf_counter() - start)
"""


def write_raster(path: Path, side: int, layout: str) -> None:
    """Unit vectors in patches of ground, with noise, so that they compress little."""
    rng, shape = np.random.default_rng(0), (64, TILE, TILE)
    values = (
        rng.standard_normal((64, TILE // 32, TILE // 32), np.float32).repeat(32, 1).repeat(32, 2)
    )
    values += 0.1 * rng.standard_normal(shape, np.float32)
    values /= np.linalg.norm(values, axis=0)
    tile = np.round(np.sign(values) * np.sqrt(np.abs(values)) * 127.5)
    if layout != "published":
        tile = np.sign(tile) * (tile / 127.5) ** 2
    profile = LAYOUTS[layout] | {"tiled": True, "bigtiff": "yes", "num_threads": "all_cpus"}
    tile = tile.astype(profile["dtype"])
    with rasterio.open(path, "w", "GTiff", side, side, 64, **profile) as file:
        for row in range(0, side, TILE):
            for column in range(0, side, TILE):
                file.write(tile, window=Window(column, row, TILE, TILE))


def read_with_rasterio(path: Path, threads: str) -> float:
    # A small block cache is quicker for one pass than GDAL's default.
    settings = os.environ | {"GDAL_NUM_THREADS": threads, "GDAL_CACHEMAX": "128"}
    return float(subprocess.check_output([sys.executable, "-c", READ, path], env=settings))


def measure(folder: Path, side: int, layout: str, index: bool) -> None:
    path, database = folder / "synthetic.tif", folder / "db"
    write_raster(path, side, layout)
    os.sync()
    statement = f"IMPORT {literal(str(path))} INTO t OPTIONS (year = 2024)"
    vector = np.random.default_rng().standard_normal(64).tolist()
    search = f"SELECT lon, lat, similarity FROM t SIMILAR TO VECTOR {vector}"
    rounds = []
    for _ in range(ROUNDS):
        reads = [read_with_rasterio(path, threads) for threads in ["1", "ALL_CPUS"]]
        seconds, heap = run(database, statement)
        searching, _ = run(database, search)
        size = sum(file.stat().st_size for file in database.iterdir())
        shutil.rmtree(database)
        start = time.perf_counter()
        write_and_sync(folder, size)
        rounds.append([seconds, seconds + searching, *reads, time.perf_counter() - start, -heap])
    seconds, answered, one, every, disk, heap = np.min(rounds, axis=0)
    print(f"{layout}, synthetic, {side} x {side} pixels, {path.stat().st_size / 1e9:.2f} GB")
    print(f"  import: {seconds:.2f} s, {-heap:.2f} GB of heap, {size / 1e9:.2f} GB on disk")
    print(f"  rasterio, one thread: {one:.2f} s ({seconds / one:.2f}x)")
    print(f"  rasterio, all threads: {every:.2f} s ({seconds / every:.2f}x)")
    print(f"  writing and syncing as many bytes: {disk:.2f} s ({seconds / disk:.2f}x)")
    print(
        f"  import and first answer: {answered:.2f} s ({answered / min(one, every):.2f}x rasterio)"
    )
    if index:
        statement = f"IMPORT {literal(str(path))} INTO t OPTIONS (year = 2024, index = true)"
        seconds, heap = run(database, statement)
        print(f"  import with an index: {seconds:.1f} s, {heap:.2f} GB of heap")


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.rasters", description=__doc__)
    cli.add_argument("scratch", type=Path, help="a folder on the disk to be measured")
    cli.add_argument("--side", type=int, default=4096, choices=range(TILE, 8193, TILE))
    cli.add_argument("--layout", nargs="+", default=["published"], choices=LAYOUTS)
    cli.add_argument("--index", action="store_true", help="also import with an IVF index")
    args = cli.parse_args()
    for layout in args.layout:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            measure(Path(folder), args.side, layout, args.index)


if __name__ == "__main__":
    main()

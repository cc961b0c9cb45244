"""A large table in shards on a local Dask cluster, beside the same files in one database.

    python -m benches.shards 'conus/*.parquet' SCRATCH_DIR [--region-deg 16]

The files need the years 2017 and 2023, and a variable temp_mean_c.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import distributed
import landql
import landql.dask
import numpy as np

SEARCH = "SELECT rowid, similarity FROM t SIMILAR TO VECTOR ? "
SCORES = "SELECT n, r2_spatial, rmse, r_low FROM (VALIDATE temp_mean_c FROM t)"

# Each query, how many times it is run, and whether its result must be that of one database.
QUERIES = {
    "SIMILAR TO a vector": (SEARCH, 21, False),
    "The same, EXACT": (SEARCH + "EXACT", 5, True),
    "The same, in a year and a box": (
        SEARCH + "EXACT WHERE year = 2023 AND WITHIN BOX(-110, 35, -105, 40)",
        21,
        True,
    ),
    "SIMILAR TO a place": ("SELECT rowid FROM t SIMILAR TO PLACE 'Denver'", 21, False),
    "CHANGE, top 100": (
        "SELECT lon, lat, change, percentile FROM (CHANGE FROM t BETWEEN 2017 AND 2023 LIMIT 100)",
        1,
        True,
    ),
    "Ridge VALIDATE": (SCORES, 1, True),
    "A stored ridge on every row": (
        "SELECT rowid, predicted FROM (PREDICT USING MODEL m FOR t ORDER BY predicted LIMIT 10)",
        1,
        True,
    ),
}


def timed(db: landql.Database, text: str, given: list[object]) -> tuple[float, list[object]]:
    start = time.perf_counter()
    rows: list[object] = list(db.sql(text, given if "?" in text else []))
    return time.perf_counter() - start, rows


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def compare(one: landql.Database, many: landql.Database, pattern: str, region_deg: float) -> None:
    options = {one: "", many: f" OPTIONS (region_deg = {region_deg})"}
    seconds = [timed(db, "IMPORT ? INTO t" + more, [pattern])[0] for db, more in options.items()]
    sizes = [next(iter(db.sql("SELECT bytes / rows FROM (SHOW TABLES)")))[0] for db in options]
    shards = many.sql("SHOW SHARDS t").to_numpy()["rows"]
    print(f"{shards.sum():,} rows in {len(shards)} shards of up to {shards.max():,}")
    print(f"Bytes a row: {sizes[0]:.0f} and {sizes[1]:.0f}")
    print(f"Import and index: {seconds[0]:.1f} s and {seconds[1]:.1f} s")
    for db in options:
        db.execute("CREATE MODEL m AS PREDICT temp_mean_c FROM t WHERE year = 2023")
    vector = one.sql("SELECT embedding FROM t LIMIT 1").to_numpy()["embedding"][0]
    for name, (text, times, exact) in QUERIES.items():
        runs = [[timed(db, text, [vector]) for _ in range(times)] for db in options]
        if exact:
            expected, found = (np.array(own[0][1], float) for own in runs)
            np.testing.assert_allclose(found, expected, rtol=1e-9)
        medians = [1e3 * np.median([run[0] for run in own]) for own in runs]
        print(f"{name}: {medians[0]:,.1f} ms and {medians[1]:,.1f} ms{', equal' * exact}")


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.shards", description=__doc__)
    cli.add_argument("parquet", metavar="PARQUET_GLOB")
    cli.add_argument("scratch", type=Path, help="a folder on the disk to be measured")
    cli.add_argument("--region-deg", type=float, default=16)
    args = cli.parse_args()
    with (
        tempfile.TemporaryDirectory(dir=args.scratch) as folder,
        distributed.Client(
            n_workers=os.cpu_count(), host="127.0.0.1", dashboard_address=None
        ) as client,  # type: ignore[no-untyped-call]
    ):
        one, many = landql.connect(Path(folder, "one")), landql.dask.connect(Path(folder, "many"))
        compare(one, many, args.parquet, args.region_deg)
        peak = max(client.run(peak_gigabytes).values())
        print(f"A worker's most memory, with mapped pages: {peak:.2f} GB")


if __name__ == "__main__":
    main()

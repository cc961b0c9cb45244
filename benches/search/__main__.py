"""Builds and measures search systems on a table, and writes results, a report and a plot."""

import argparse
import glob
import multiprocessing
import os
import platform
import re
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

from .build import Skipped, build
from .dataset import HELD_OUT_SITES, Dataset, is_prepared, prepare
from .measure import measure
from .results import FilterSummary, Results, SystemResult
from .systems import SYSTEMS

T = TypeVar("T")


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(prog="python -m benches.search", description=__doc__)
    add = cli.add_argument
    add("parquet", metavar="PARQUET_GLOB", help="quoted; read only when NAME is not yet cached")
    add("--name", required=True, help="the table's name in the cache and in the report")
    add("--cache", type=Path, required=True, metavar="DIR", help="keeps the truth and the indexes")
    add("--only", default=",".join(SYSTEMS), metavar="SYSTEM,...", help=", ".join(SYSTEMS))
    add("--rebuild", default="", metavar="SYSTEM,...", help="build these even if they are cached")
    add("--build-only", action="store_true", help="fill the cache and measure nothing")
    add("--queries", type=int, default=HELD_OUT_SITES, metavar="N", help="at most N a setting")
    add("--out", type=Path, metavar="DIR", help="where results go (default: the cache)")
    add("--synthetic", action="store_true", help="label the results as from synthetic data")
    args = cli.parse_args()
    args.only, args.rebuild = (re.findall("[^, ]+", keys) for keys in (args.only, args.rebuild))
    if unknown := [key for key in args.only + args.rebuild if key not in SYSTEMS]:
        cli.error(f"unknown system {unknown[0]}; choose from {', '.join(SYSTEMS)}")
    if args.queries < 1:
        cli.error("--queries must be at least 1")
    return args


def in_child(function: Callable[..., T], *args: object) -> T:
    """Calls `function` in a fresh process, which returns its memory and contains a crash."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def open_dataset(pattern: str, folder: Path) -> Dataset:
    if not is_prepared(folder):
        sources = [Path(path) for path in sorted(glob.glob(pattern))]
        if not sources:
            sys.exit(f"no file matches {pattern}")
        print(f"{folder.name}: holding out queries and finding their neighbours", flush=True)
        try:
            in_child(prepare, sources, folder)
        except ValueError as error:
            sys.exit(str(error))
    return Dataset(folder)


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores"


def main() -> int:
    args = parse_arguments()
    # OpenMP threads that spin while they wait would inflate a build's CPU seconds.
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")
    dataset = open_dataset(args.parquet, args.cache / args.name)
    filters = [FilterSummary(f.name, f.sql, int(dataset.mask(f).sum())) for f in dataset.filters]
    results = Results(args.name, args.synthetic, dataset.rows, describe_machine(), filters)

    failed = False
    for key in args.only:
        print(f"{args.name}: {key}", flush=True)
        try:
            built = in_child(build, dataset.folder, key, key in args.rebuild)
            print(
                f"  build {built.wall_seconds:,.1f} s, {built.cpu_seconds:,.1f} CPU s", flush=True
            )
            if not args.build_only:
                points = in_child(measure, dataset.folder, key, args.queries)
                results.systems.append(SystemResult(built, points))
        except Skipped as reason:
            results.not_run[key] = f"skipped: {reason}"
        except Exception as error:  # noqa: BLE001 (one system's failure must not end the run)
            results.not_run[key] = f"failed: {type(error).__name__}: {error}"
            failed = True
        if key in results.not_run:
            print(f"  {results.not_run[key]}", flush=True)

    if not args.build_only:
        from .report import publish

        out = args.out or args.cache
        out.mkdir(parents=True, exist_ok=True)
        results.write(out / f"{args.name}.json")
        publish(results, out)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())

"""Runs the chosen groups, prints their tables, and writes every figure as JSON."""

import argparse
import glob
import json
import re
import secrets
import sys
import tempfile
import time
import traceback
from dataclasses import asdict
from pathlib import Path
from typing import Any

from benches import race

from . import report
from .case import Lacking
from .groups import GROUPS
from .interfaces import INTERFACES, Interface
from .measure import Result, measure
from .memory import measure_heaps
from .table import CORES, Table, kept, write_sites


def parse_arguments() -> argparse.Namespace:
    cli = argparse.ArgumentParser(
        prog="python -m benches.race",
        description=race.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    groups = [*GROUPS, "memory"]
    cli.add_argument("table", metavar="PARQUET_GLOB")
    cli.add_argument("work", metavar="WORK", type=Path)
    cli.add_argument("--sites", type=int, help="race only so many of the table's sites")
    cli.add_argument("--groups", nargs="+", choices=groups, default=groups)
    cli.add_argument("--interfaces", nargs="+", choices=INTERFACES, default=list(INTERFACES))
    cli.add_argument("--cases", default="", metavar="REGEX", help="only those with such a name")
    cli.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    cli.add_argument("--json", type=Path, help="where to write it, if not to WORK/race-SEED.json")
    return cli.parse_args()


def open_table(args: argparse.Namespace, scratch: Path) -> Table:
    pattern = args.table
    files = [Path(file) for file in sorted(glob.glob(pattern))]
    if not files:
        sys.exit(f"no file matches {pattern}")
    if args.sites:
        path = args.work / f"sites-{args.sites}.parquet"
        pattern = str(kept(path, lambda draft: write_sites(files, args.sites, draft)))
        files = [path]
    return Table(pattern, files, args.work, scratch, args.seed)


def run_group(
    group: str, table: Table, interfaces: dict[str, Interface], wanted: str
) -> list[Result]:
    results: list[Result] = []
    for case in GROUPS[group](table):
        if not re.search(wanted, case.name, re.IGNORECASE):
            continue
        try:
            result = measure(case, interfaces)
        except Lacking:
            continue
        except Exception as error:  # noqa: BLE001
            # One case's failure should not cost the rest of a long run.
            traceback.print_exc()
            result = Result(case.name, error=str(error).partition("\n")[0])
        if not result.seconds and not result.error:
            continue

        if not results:
            report.print_header(group, list(interfaces))
        report.print_result(result, list(interfaces))
        results.append(result)

    report.print_summary(results, list(interfaces))
    return results


def run_groups(args: argparse.Namespace, table: Table, interfaces: dict[str, Interface]) -> bool:
    """Returns whether every check passed."""
    record: dict[str, Any] = {"table": args.table, "rows": table.rows, "seed": args.seed}
    path = args.json or args.work / f"race-{args.seed}.json"
    has_passed = True
    for group in args.groups:
        start = time.perf_counter()
        if group == "memory":
            record[group] = measure_heaps(table)
        else:
            results = run_group(group, table, interfaces, args.cases)
            record[group] = [asdict(result) | {"ratios": result.ratios()} for result in results]
            has_passed &= not any(result.has_failed() for result in results)
        path.write_text(json.dumps(record, indent=1) + "\n")
        print(f"({group} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)
    return has_passed


def main() -> None:
    args = parse_arguments()
    args.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=args.work) as scratch:
        table = open_table(args, Path(scratch))
        print(f"{table.rows:,} rows, {CORES} cores, seed {args.seed}.")
        print(f"Variables are drawn from: {', '.join(table.pool)}.", flush=True)

        interfaces = {}
        for name in args.interfaces:
            kind, is_typed = INTERFACES[name]
            interfaces[name] = kind(table.path, is_typed)
            interfaces[name].warm_up(table)
        has_passed = run_groups(args, table, interfaces)
        for interface in interfaces.values():
            interface.close()
    sys.exit(0 if has_passed else "some checks failed")


if __name__ == "__main__":
    main()

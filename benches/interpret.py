"""A forest and its importances at the US study's size, beside scikit-learn on the same rows.

    cargo build --release --workspace
    python -m benches.interpret 'small/*.parquet' SCRATCH_DIR

The table needs coordinates, axes A00 to A63 and a variable without gaps.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow.parquet
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance

from benches.command import COMMAND, literal

AXES = [f"A{axis:02}" for axis in range(64)]
CORES = os.cpu_count()
T = TypeVar("T")


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def stages(database: Path, *statements: str) -> list[dict[str, Any]]:
    """Each statement's seconds, stages and rows, from one process."""
    command = [COMMAND.with_name("stages"), database]
    output = subprocess.check_output(command, input="\n".join(statements), text=True)
    return [json.loads(line) for line in output.splitlines()]


def arrays(database: Path, table: str, variables: list[str]) -> list[NDArray[Any]]:
    """The axes and variables that LandQL holds, and the fold that it puts each row in."""
    path, columns = database.with_name("rows.parquet"), ", ".join(AXES + variables)
    query = f"SELECT {columns}, fold FROM (PREDICT {variables[0]} FROM {table})"
    stages(database, f"EXPORT ({query}) TO {literal(str(path))}")
    rows = pyarrow.parquet.read_table(path)
    x, y = (np.column_stack([rows[name] for name in names]) for names in (AXES, variables))
    return [x.astype(np.float32), y.astype(np.float32), rows["fold"].to_numpy()]


def report(work: str, ours: float, peer: str, theirs: float) -> None:
    print(f"{work}: {ours:.2f} s; {peer} {theirs:.1f} s ({theirs / ours:.1f}x)", flush=True)


def measure_forest(database: Path, variable: str) -> None:
    # A fifth of the rows are held out, which leaves the study's 700,000.
    one = f"CREATE TABLE one AS SELECT lon, lat, {variable}, embedding FROM t WHERE rowid < 875000"
    analyze = "ANALYZE one USING forest OPTIONS (size = 'paper', trees = 20, repeats = 1)"
    found = "SELECT forest_r2, forest FROM (SHOW IMPORTANCE one) ORDER BY dimension"
    _, *runs, importances = stages(database, one, analyze, analyze, analyze, found)
    growing, shuffling = (
        min(run["stages"][f"{stage} for {variable}"] for run in runs)
        for stage in ("Growing a forest", "Shuffling axes")
    )
    x, y, folds = arrays(database, "one", [variable])
    train, test, y = folds > 0, np.flatnonzero(folds == 0), y[:, 0]
    model = RandomForestRegressor(
        20, max_depth=12, min_samples_leaf=50, max_features=8, n_jobs=CORES, random_state=0
    )
    rows, values = x[train], y[train]
    seconds, _ = timed(lambda: model.fit(rows, values))
    report(f"20 trees, {len(rows):,} rows", growing, "scikit-learn", seconds)
    print(f"  R2 {importances['rows'][0][0]:.4f} against {model.score(x[test], y[test]):.4f}")
    some = np.sort(np.random.default_rng(0).permutation(test)[:100_000])
    seconds, theirs = timed(lambda: permutation_importance(model, x[some], y[some], n_repeats=1))
    report(f"Importance, {len(some):,} rows", shuffling, "scikit-learn", seconds)
    r = np.corrcoef([row[1] for row in importances["rows"]], theirs.importances_mean)[0, 1]
    print(f"  the two forests' importances have r = {r:.2f}")


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.interpret", description=__doc__)
    cli.add_argument("small", metavar="PARQUET_GLOB", help="875,000 to a million rows")
    cli.add_argument("scratch", type=Path)
    cli.add_argument("--variable", default="lst_day_c", help="one without gaps")
    args = cli.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        database = Path(folder) / "small"
        stages(database, f"IMPORT {literal(args.small)} INTO t")
        measure_forest(database, args.variable)


if __name__ == "__main__":
    main()

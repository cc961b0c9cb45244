"""Correlations, forests, ridge and INTERPRET, each beside SciPy or scikit-learn on the same rows.

    cargo build --release --workspace
    python -m benches.interpret 'small/*.parquet' SCRATCH_DIR [--large 'large/*.parquet']

The tables need coordinates, axes A00 to A63 and variables, the first of which has no gaps. It needs Linux.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow.parquet
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benches.command import COMMAND, literal, run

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


def best_of_three(database: Path, statement: str) -> dict[str, Any]:
    return min(stages(database, *[statement] * 3), key=lambda result: result["seconds"])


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


def measure_spearman(database: Path, variables: list[str]) -> None:
    x, y, _ = arrays(database, "t", variables)
    columns = [np.ascontiguousarray(column) for column in np.c_[x, y].T]
    ours = best_of_three(database, "CORRELATE DIMENSIONS WITH VARIABLES FROM t")

    def spearman(threads: int | None) -> NDArray[np.float64]:
        """Each column is ranked once, so a pair with gaps is only near its exact value."""
        with ThreadPoolExecutor(threads) as pool:
            ranks = np.array(list(pool.map(partial(rankdata, nan_policy="omit"), columns)))
        ranks -= np.nanmean(ranks, axis=1, keepdims=True)
        np.nan_to_num(ranks, copy=False)
        ranks /= np.linalg.norm(ranks, axis=1, keepdims=True)
        return np.asarray(ranks[:64] @ ranks[64:].T)

    for peer, threads in ("SciPy", 1), ("SciPy in a thread for each core", CORES):
        start = time.perf_counter()
        rho = spearman(threads)
        report(f"Spearman, {len(x):,} rows", ours["seconds"], peer, time.perf_counter() - start)
    whole = [row for row in ours["rows"] if row[3] == len(x)]
    apart = max(abs(rho[AXES.index(a), variables.index(v)] - r) for a, v, r, _ in whole)
    print(f"  without gaps, the largest difference is {apart:.0e}")


def measure_ridge(database: Path, variables: list[str]) -> None:
    x, y, folds = arrays(database, "t", variables)
    ours = best_of_three(database, "VALIDATE VARIABLES FROM t")
    model = make_pipeline(StandardScaler(), Ridge(alpha=1e-4 * 0.8 * len(x), copy_X=False))
    present = ~np.isnan(y)
    sets: dict[bytes, list[int]] = {}
    for index in range(len(variables)):
        sets.setdefault(present[:, index].tobytes(), []).append(index)

    def validate() -> NDArray[np.float64]:
        """Variables that have the same gaps are fitted together."""
        scores = np.empty((2, len(variables)))
        for members in sets.values():
            rows = present[:, members[0]]
            own, values = x[rows], y[rows][:, members]
            splits = [KFold(5, shuffle=True, random_state=0), PredefinedSplit(folds[rows])]
            for score, split in zip(scores, splits, strict=True):
                predicted = cross_val_predict(model, own, values, cv=split)
                score[members] = r2_score(values, predicted, multioutput="raw_values")
        return scores

    seconds, scores = timed(validate)
    report(f"Ridge, {len(variables)} variables", ours["seconds"], "scikit-learn", seconds)
    same = [row for row in ours["rows"] if row[0] != "aspect" and row[3] == len(x)]
    apart = max(abs(scores[1][variables.index(row[0])] - row[5]) for row in same)
    print(f"  on the same folds, the largest difference in spatial R2 is {apart:.0e}")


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


def measure_large(database: Path) -> None:
    first, last = stages(database, "SELECT min(year), max(year) FROM t")[0]["rows"][0]
    for statement in [
        "VALIDATE VARIABLES FROM t",
        "ANALYZE t USING spearman",
        f"SELECT avg(change), avg(lon) FROM (CHANGE FROM t BETWEEN {first:.0f} AND {last:.0f})",
        "SELECT cluster, count(*) FROM (CLUSTER FROM t) GROUP BY cluster",
    ]:
        seconds, heap = run(database, statement)
        print(f"{statement}: {seconds:.1f} s, {heap:.2f} GB of heap", flush=True)
    sites = stages(database, "SELECT lon, lat FROM t WHERE rowid % 40009 = 0")[0]["rows"]
    medians = []
    for form in "SELECT * FROM t SIMILAR TO {}", "INTERPRET {} FROM t":
        statements = [form.format(f"POINT({lon}, {lat})") for lon, lat in sites]
        second = stages(database, *statements, *statements)[len(sites) :]
        medians.append(statistics.median(result["seconds"] for result in second) * 1e6)
    similar, interpret = medians
    print(
        f"INTERPRET: {interpret:.0f} us; SIMILAR TO {similar:.0f} us ({interpret / similar:.1f}x)"
    )


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.interpret", description=__doc__)
    cli.add_argument("small", metavar="PARQUET_GLOB", help="875,000 to a million rows")
    cli.add_argument("scratch", type=Path)
    cli.add_argument("--large", metavar="PARQUET_GLOB")
    cli.add_argument("--variable", default="lst_day_c", help="for the forest; without gaps")
    parts = ["spearman", "ridge", "forest"]
    cli.add_argument("--only", nargs="*", default=parts, choices=parts)
    args = cli.parse_args()
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        database = Path(folder) / "small"
        listed = "SELECT name FROM (DESCRIBE t) WHERE role = 'variable'"
        _, described = stages(database, f"IMPORT {literal(args.small)} INTO t", listed)
        variables = [name for (name,) in described["rows"]]
        if "spearman" in args.only:
            measure_spearman(database, variables)
        if "ridge" in args.only:
            measure_ridge(database, variables)
        if "forest" in args.only:
            measure_forest(database, args.variable)
        if args.large:
            stages(Path(folder) / "large", f"IMPORT {literal(args.large)} INTO t")
            measure_large(Path(folder) / "large")


if __name__ == "__main__":
    main()

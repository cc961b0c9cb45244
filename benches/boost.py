"""Boosting beside LightGBM's defaults: fitting and predicting an amount and classes, on synthetic data.

    cargo build --release --workspace
    python -m benches.boost SCRATCH_DIR

CREATE MODEL makes six fits: one without each of five spatial folds, which scores it, and one on all the rows.
Each of those first boosts four inner fits, to stop early and to calibrate. LightGBM makes the same six fits on
the same folds, with no inner ones, and from arrays that are already in memory. Both then predict other fields.
"""

import argparse
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pyarrow
import pyarrow.parquet
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from benches.command import literal
from benches.interpret import AXES, report, stages, timed

TRAITS = 12
CLASSES = 8
# Each class has several kinds of field, so that no straight line sets it apart.
KINDS = 3 * CLASSES
PIXELS_IN_FIELD = 10


@dataclass
class Target:
    name: str
    is_classes: bool

    def lightgbm(self) -> Any:
        model = lightgbm.LGBMClassifier if self.is_classes else lightgbm.LGBMRegressor
        return model(n_jobs=os.cpu_count(), verbose=-1)

    def score(self, measured: NDArray[Any], predicted: NDArray[Any]) -> float:
        return float((accuracy_score if self.is_classes else r2_score)(measured, predicted))


def synthetic_pixels(rows: int, seed: int) -> dict[str, NDArray[Any]]:
    """Pixels of fields that have hidden traits. Every seed has the same world, and other fields."""
    world = np.random.default_rng(0)
    centres = world.normal(size=(KINDS, TRAITS))
    mixing = world.normal(size=(TRAITS, len(AXES))) / np.sqrt(TRAITS)

    rng = np.random.default_rng(seed)
    field = np.arange(rows) // PIXELS_IN_FIELD
    fields = field[-1] + 1
    shares = 1 / np.arange(2, KINDS + 2)
    kind = rng.choice(KINDS, fields, p=shares / shares.sum())
    of_field = centres[kind] + 0.7 * rng.normal(size=(fields, TRAITS))
    traits = of_field[field] + 0.4 * rng.normal(size=(rows, TRAITS))

    vectors = np.tanh(traits @ mixing) + 0.1 * rng.normal(size=(rows, len(AXES)))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    amount = np.sin(2 * traits[:, 0]) + traits[:, 1] * traits[:, 2] / 2 + traits[:, 3]
    columns = {
        "lon": rng.uniform(-120, -80, fields)[field],
        "lat": rng.uniform(30, 48, fields)[field],
        "amount": amount + 0.3 * rng.normal(size=rows),
        "crop": (kind % CLASSES)[field],
    }
    return columns | dict(zip(AXES, vectors.astype(np.float32).T, strict=True))


def store(database: Path, table: str, columns: dict[str, NDArray[Any]]) -> None:
    path = database.with_name(f"{table}.parquet")
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    stages(database, f"IMPORT {literal(str(path))} INTO {table}")


def arrays(database: Path, query: str, columns: list[str]) -> list[NDArray[Any]]:
    """The axes that LandQL holds, and then some other columns of a query."""
    path = database.with_name("rows.parquet")
    selected = ", ".join(AXES + columns)
    stages(database, f"EXPORT (SELECT {selected} FROM ({query})) TO {literal(str(path))}")
    rows = pyarrow.parquet.read_table(path)
    path.unlink()
    x = np.column_stack([rows[axis] for axis in AXES]).astype(np.float32)
    return [x, *(rows[name].to_numpy() for name in columns)]


def measure_fit(database: Path, target: Target) -> Any:
    """Returns LightGBM's fit on all the rows."""
    task = "classify" if target.is_classes else "regress"
    create = (
        f"CREATE OR REPLACE MODEL m AS PREDICT {target.name} FROM labelled USING boost "
        f"OPTIONS (task = '{task}', sample = 100000000)"
    )
    (ours,) = stages(database, create)
    x, y, predicted, folds = arrays(
        database, "PREDICT USING MODEL m FOR labelled", ["measured", "predicted", "fold"]
    )

    def cross_validate() -> NDArray[Any]:
        return np.asarray(cross_val_predict(target.lightgbm(), x, y, cv=PredefinedSplit(folds)))

    in_folds, theirs = timed(cross_validate)
    on_all, model = timed(lambda: target.lightgbm().fit(x, y))

    work = f"Six fits of {target.name}, {len(x):,} synthetic rows"
    report(work, ours["seconds"], "LightGBM", in_folds + on_all)
    print(f"  LightGBM's one fit on all the rows takes {on_all:.1f} s")
    print(f"  in the folds, {target.score(y, predicted):.4f} against {target.score(y, theirs):.4f}")
    return model


def measure_prediction(database: Path, target: Target, model: Any) -> None:
    mapped = "PREDICT USING MODEL m FOR px"
    (ours,) = stages(database, f"SELECT avg(predicted) FROM ({mapped})")
    x, y, predicted = arrays(database, mapped, [f"true_{target.name}", "predicted"])
    seconds, theirs = timed(lambda: model.predict(x))

    work = f"Predicting {target.name}, {len(x):,} synthetic rows"
    report(work, ours["seconds"], "LightGBM", seconds)
    skill = "accuracy" if target.is_classes else "R2"
    print(f"  {skill} {target.score(y, predicted):.4f} against {target.score(y, theirs):.4f}")


def main() -> None:
    cli = argparse.ArgumentParser(prog="python -m benches.boost", description=__doc__)
    cli.add_argument("scratch", type=Path)
    cli.add_argument("--labelled", type=int, default=100_000, help="the rows to fit to")
    cli.add_argument("--pixels", type=int, default=1_000_000, help="the rows to predict")
    args = cli.parse_args()

    targets = [Target("amount", is_classes=False), Target("crop", is_classes=True)]
    with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
        database = Path(folder) / "db"
        store(database, "labelled", synthetic_pixels(args.labelled, seed=1))

        # Under other names the truth is no measurement, so the fit on all predicts every pixel.
        pixels = synthetic_pixels(args.pixels, seed=2)
        for target in targets:
            pixels[f"true_{target.name}"] = pixels.pop(target.name)
        store(database, "px", pixels)

        for target in targets:
            measure_prediction(database, target, measure_fit(database, target))


if __name__ == "__main__":
    main()

"""Validating models, and mapping with stored ones. `benches.boost` races boosting.

Both sides fit the same labels: some of the table's rows, with one variable as an amount and another
cut into classes. The peers start from float32 arrays and use fixed settings, where LandQL also tunes
its penalty or its k and sizes intervals. LightGBM stands against the forest, as it is far faster than
scikit-learn's.
"""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import lightgbm
import numpy as np
import pyarrow as pa
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from ..case import Array, Case, Peer, Score, Statement, Trial
from ..checks import agreement, has_rows
from ..table import CORES, Table

LABELS = 20_000
TESTS = 2_000
SCORES = {"amount": ("R²", r2_score), "kind": ("accuracy", accuracy_score)}

# The most rows that a slow peer predicts, and that either side predicts by their neighbours.
PEER_ROWS = 30_000


class Labels:
    """Makes the table `labels`, with the targets `amount` and `kind`, and keeps some rows aside."""

    def __init__(self, t: Table) -> None:
        amount, kind = (t.column(name) for name in t.draw_variables(2))
        known = t.rng.permutation(np.flatnonzero(~np.isnan(amount) & ~np.isnan(kind)))
        tests = min(TESTS, len(known) // 10)
        self.tests = np.sort(known[:tests])
        self.rows = known[tests:][:LABELS]

        edges = np.quantile(np.unique(kind[self.rows]), [0.2, 0.4, 0.6, 0.8])
        self.targets = {"amount": amount, "kind": np.digitize(kind, edges)}
        self.x = t.vectors[self.rows]
        self.y = {name: values[self.rows] for name, values in self.targets.items()}

        columns = {name: t.column(name)[self.rows] for name in ["lon", "lat"]}
        columns |= {"id": np.arange(len(self.rows))} | self.y
        t.db.insert("labels", columns, vectors=self.x, replace=True)

        dealt = f"SELECT fold FROM (PREDICT amount FROM labels {options('amount')}) ORDER BY id"
        self.folds = t.db.sql(dealt).to_numpy()["fold"]


def options(target: str) -> str:
    return f"OPTIONS (task = '{'classify' if target == 'kind' else 'regress'}')"


def peer_of(model: str, target: str) -> tuple[str, Any]:
    match model:
        case "ridge":
            return "scikit-learn", Ridge(alpha=0.01)
        case "logistic":
            return "scikit-learn", make_pipeline(StandardScaler(), LogisticRegression(tol=1e-3))
        case "knn":
            return "scikit-learn", KNeighborsRegressor(10, algorithm="brute")
        case _:
            kind = lightgbm.LGBMClassifier if target == "kind" else lightgbm.LGBMRegressor
            return "LightGBM", kind(n_jobs=CORES, verbose=-1)


def validation(t: Table) -> Iterator[Case]:
    """VALIDATE fits five random folds and five spatial ones. A peer fits the same spatial five."""
    labels = cache(lambda: Labels(t))

    def validate(model: str, target: str) -> Trial:
        x = labels().x
        y = labels().y[target]
        split = PredefinedSplit(labels().folds)
        name, estimator = peer_of(model, target)
        score_name, score = SCORES[target]

        def check(ours: pa.Table, predicted: Array) -> Score:
            column = "accuracy_spatial" if target == "kind" else "r2_spatial"
            return Score(score_name, ours[column][0].as_py(), score(y, predicted))

        fit = partial(cross_val_predict, estimator, x, y, cv=split)
        text = f"VALIDATE {target} FROM labels USING {model} {options(target)}"
        return Trial([Statement(text)], [Peer(f"{name}, 5 of the 10 fits", fit, share=0.5)], check)

    def without_peer(text: str) -> Trial:
        labels()
        return Trial([Statement(text)], [], has_rows)

    yield Case("Ridge of every variable, on every row", partial(every_variable, t), trials=1)
    if t.is_large:
        return
    for model in "ridge", "logistic", "knn", "forest":
        target = "kind" if model == "logistic" else "amount"
        yield Case(f"`{model}` of the labels", partial(validate, model, target), trials=1)
    for name, text in {
        "`BY CLASS`": "VALIDATE kind FROM labels BY CLASS",
        "`FOR` a map": f"VALIDATE amount FROM labels FOR t {options('amount')}",
    }.items():
        yield Case(name, partial(without_peer, text), trials=1)


def every_variable(t: Table) -> Trial:
    """scikit-learn fits them all at once to some rows without gaps. Scores are of random folds."""
    t.draw_variables(1)
    rows = np.sort(t.rng.choice(t.rows, min(t.rows, 100_000), replace=False))
    listed = f"SELECT {', '.join(t.all_variables)} FROM t WHERE rowid IN (?) ORDER BY rowid"
    y = np.column_stack(list(t.db.sql(listed, [rows]).to_numpy().values())).astype(np.float32)
    is_whole = ~np.isnan(y).any(axis=1)
    x = t.vectors[rows[is_whole]]
    y = y[is_whole]

    def check(ours: pa.Table, predicted: Array) -> Score:
        theirs = r2_score(y, predicted, multioutput="raw_values")
        own = ours["r2_random"].to_numpy()
        return Score("median R²", float(np.median(own)), float(np.median(theirs)))

    split = PredefinedSplit(t.rng.integers(5, size=len(x)))
    fit = partial(cross_val_predict, peer_of("ridge", "amount")[1], x, y, cv=split)
    peer = Peer(f"scikit-learn, 5 fits on {len(x):,} rows", fit, share=len(x) / t.rows / 2)
    return Trial([Statement("VALIDATE VARIABLES FROM t")], [peer], check)


def maps(t: Table) -> Iterator[Case]:
    """Models that are already fitted predict a year's rows. Scores are on rows that are no labels."""
    labels = cache(lambda: Labels(t))

    @cache
    def fitted(model: str, target: str) -> tuple[str, Any, Score]:
        x = labels().x
        name, estimator = peer_of(model, target)
        estimator.fit(x, labels().y[target])
        predict = f"PREDICT {target} FROM labels USING {model} {options(target)}"
        t.db.execute(f"CREATE OR REPLACE MODEL {model}_{target} AS {predict}")

        rows = labels().tests
        some = "(SELECT rowid AS id, embedding FROM t WHERE rowid IN (?))"
        text = (
            f"SELECT predicted FROM (PREDICT USING MODEL {model}_{target} FOR {some}) ORDER BY id"
        )
        ours = t.db.sql(text, [rows]).to_numpy()["predicted"]
        theirs = estimator.predict(t.vectors[rows])
        score_name, score = SCORES[target]
        truth = labels().targets[target][rows]
        return name, estimator, Score(score_name, score(truth, ours), score(truth, theirs))

    def map_(model: str, target: str, columns: str = "predicted") -> Trial:
        name, estimator, score = fitted(model, target)
        year = t.draw_year()
        source = f"t WHERE year = {year}"
        x = t.in_year(t.vectors, year)
        if model == "knn":
            source = f"(SELECT * FROM {source} LIMIT {PEER_ROWS})"
            x = x[:PEER_ROWS]

        part = x[:PEER_ROWS] if model == "forest" else x
        if len(part) < len(x):
            name += f", on {len(part):,} rows"
        predict = estimator.predict_proba if "probability" in columns else estimator.predict
        peer = Peer(name, lambda: predict(part), share=len(part) / len(x))
        text = f"SELECT {columns} FROM (PREDICT USING MODEL {model}_{target} FOR {source})"
        return Trial(
            [Statement(text)],
            [peer],
            lambda ours, _: score if len(ours) == len(x) else agreement(False),
        )

    for name, arguments in {
        "Ridge": ["ridge", "amount"],
        "Ridge, with `applicable`, which the peer lacks": [
            "ridge",
            "amount",
            "predicted, applicable",
        ],
        "Logistic": ["logistic", "kind"],
        "Logistic, with `probability`": ["logistic", "kind", "predicted, probability"],
        "Forest, of an amount": ["forest", "amount"],
        "Forest, of classes": ["forest", "kind"],
        f"Nearest neighbours, of up to {PEER_ROWS:,} rows": ["knn", "amount"],
    }.items():
        yield Case(name, partial(map_, *arguments), trials=4)

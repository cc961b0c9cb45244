"""The statistical verbs against SciPy and scikit-learn, on LandQL's own folds."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import f1_score, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ROOT = Path(__file__).parents[2]
ROWS, AXES = 4000, [f"A{axis:02}" for axis in range(16)]


@pytest.fixture(scope="module")
def t(shell):
    table, rng = shell, np.random.default_rng(0)
    lon, lat = rng.uniform(-120, -80, ROWS), rng.uniform(30, 48, ROWS)
    traits = np.c_[(lon + 100) / 12, (lat - 39) / 6, rng.normal(size=(ROWS, 6)) / 2]
    x = np.sin(traits @ rng.normal(size=(8, 16)) / 2) / 4 + rng.normal(size=(ROWS, 16)) / 50
    v = 20 * x[:, 1] + 90 * x[:, 4] ** 2 + traits[:, 1] + rng.normal(size=ROWS) / 2
    tied = np.where(rng.random(ROWS) < 0.2, np.nan, np.round(v))
    cover = np.argmax(x[:, 6:9] + rng.normal(size=(ROWS, 3)) / 20, axis=1)
    columns = {"lon": lon, "lat": lat, "v": v, "tied": tied, "cover": cover}
    table.insert("t", columns | dict(zip(AXES, x.T, strict=True)))
    table.rows = table.columns(f"SELECT *, {', '.join(AXES)} FROM t")
    table.x = np.column_stack([table.rows[axis] for axis in AXES])
    table.folds = table.columns("PREDICT v FROM t")["fold"]
    table.split = PredefinedSplit(table.folds)
    return table


def without(values, controls):
    design = np.c_[np.ones(len(values)), controls]
    return values - design @ np.linalg.lstsq(design, values)[0]


@pytest.mark.parametrize("method", ["spearman", "pearson"])
def test_correlations(t, method):
    plain = t.columns(f"CORRELATE DIMENSIONS, v WITH tied, lat FROM t USING {method}")
    reference = stats.spearmanr if method == "spearman" else stats.pearsonr
    for x, y, r, n in zip(*plain.values(), strict=True):
        both = ~np.isnan(t.rows[y])
        assert r == pytest.approx(reference(t.rows[x][both], t.rows[y][both])[0], abs=1e-11)
        assert n == both.sum()

    query = f"CORRELATE DIMENSIONS WITH tied FROM t CONTROLLING FOR lat, lon USING {method}"
    both = ~np.isnan(t.rows["tied"])
    scale = stats.rankdata if method == "spearman" else np.asarray
    controls = np.c_[scale(t.rows["lat"][both]), scale(t.rows["lon"][both])]
    for x, y, r, _ in zip(*t.columns(query).values(), strict=True):
        sides = [without(scale(t.rows[name][both]), controls) for name in (x, y)]
        assert r == pytest.approx(stats.pearsonr(*sides)[0], abs=1e-10)


def test_an_interval_resamples_blocks(t):
    found = t.columns(
        "CORRELATE A02 WITH v FROM t USING pearson OPTIONS (intervals = true, block_deg = 2)"
    )
    corners = np.floor(np.c_[t.rows["lon"], t.rows["lat"]] / 2)
    blocks = np.unique(corners, axis=0, return_inverse=True)[1]
    members = [np.flatnonzero(blocks == block) for block in range(blocks.max() + 1)]

    def correlation(drawn):
        rows = np.concatenate([members[block] for block in drawn])
        return np.corrcoef(t.rows["A02"][rows], t.rows["v"][rows])[0, 1]

    sample = (np.arange(len(members)),)
    low, high = stats.bootstrap(
        sample, correlation, n_resamples=2000, method="percentile", rng=0
    ).confidence_interval
    assert [*found["low"], *found["high"]] == pytest.approx([low, high], abs=(high - low) / 10)


def test_few_units_get_intervals_by_the_jackknife(t):
    corners = np.floor(np.c_[t.rows["lon"], t.rows["lat"]] / 10)
    blocks = np.unique(corners, axis=0, return_inverse=True)[1]
    count = blocks.max() + 1

    def interval(statistic):
        without = [statistic(blocks != block) for block in range(count)]
        margin = stats.t.ppf(0.975, count - 1) * np.sqrt((count - 1) * np.var(without))
        return statistic(blocks >= 0) + np.array([-margin, margin])

    x, v = t.rows["A02"], t.rows["v"]
    found = t.columns(
        "CORRELATE A02 WITH v FROM t USING pearson OPTIONS (intervals = true, block_deg = 10)"
    )
    expected = np.tanh(interval(lambda rows: np.arctanh(np.corrcoef(x[rows], v[rows])[0, 1])))
    assert [*found["low"], *found["high"]] == pytest.approx(expected, abs=1e-5)

    fit = "v FROM t OPTIONS (block_deg = 10)"
    predicted = t.columns(f"PREDICT {fit}")["predicted"]
    high, low = 1 - np.exp(interval(lambda rows: np.log(1 - r2_score(v[rows], predicted[rows]))))
    ran = subprocess.run(
        [t.command, t.path, "-c", f"VALIDATE {fit}"], check=True, capture_output=True, text=True
    )
    assert f"{count} spatial units" in ran.stderr and f"{low:.3f} to {high:.3f}" in ran.stderr


def test_ridge_on_few_rows_is_level_with_ridge_cv(shell):
    rng, gaps = np.random.default_rng(1), []
    for table in range(12):
        x = rng.normal(size=(70, 10)) @ rng.normal(size=(10, 64)) + rng.normal(size=(70, 64))
        v = x @ rng.normal(size=64) / 8
        v += rng.normal(size=70) * v.std() * (0.2, 0.5, 1.0)[table % 3]
        place = {"lon": rng.uniform(-120, -80, 70), "lat": rng.uniform(30, 48, 70), "v": v}
        shell.insert(f"few{table}", place | {f"A{axis:02}": x[:, axis] / 30 for axis in range(64)})
        found = shell.columns(f"PREDICT v FROM few{table} ORDER BY rowid")
        model = make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15)))
        expected = cross_val_predict(model, x, v, cv=PredefinedSplit(found["fold"]))
        gaps.append(r2_score(v, found["predicted"]) - r2_score(v, expected))
    assert np.mean(gaps) > -0.01


def test_ridge_and_its_scores(t):
    expected = np.empty(ROWS)
    for train, test in t.split.split():
        model = make_pipeline(StandardScaler(), Ridge(alpha=0.01 * len(train)))
        expected[test] = model.fit(t.x[train], t.rows["v"][train]).predict(t.x[test])
    fit = "v FROM t CONTROLLING FOR lat OPTIONS (penalty = 0.01)"
    # A prediction is made from the stored codes, of which these axes are rounded to float32.
    np.testing.assert_allclose(t.columns(f"PREDICT {fit}")["predicted"], expected, atol=1e-6)
    scores = t.columns(f"VALIDATE {fit}")
    assert scores["r2_spatial"] == pytest.approx(r2_score(t.rows["v"], expected), abs=1e-10)
    sides = [without(values, t.rows["lat"]) for values in (expected, t.rows["v"])]
    assert scores["r"] == pytest.approx(stats.pearsonr(*sides)[0], abs=1e-10)


def test_neighbours(t):
    model = KNeighborsRegressor(7, metric="cosine")
    expected = cross_val_predict(model, t.x, t.rows["v"], cv=t.split)
    found = t.columns("PREDICT v FROM t USING knn OPTIONS (k = 7)")["predicted"]
    # Single precision may swap two neighbours that are all but equally near.
    assert np.isclose(found, expected).mean() > 0.998


def test_logistic(t):
    model = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000))
    chances = cross_val_predict(model, t.x, t.rows["cover"], cv=t.split, method="predict_proba")
    fit = "cover FROM t USING logistic OPTIONS (penalty = 1)"
    found = t.columns(f"PREDICT {fit}")
    # Calibration changes a fit's probabilities, but not their order, short of the surest.
    for _, fold in t.split.split():
        test = fold[chances[fold].max(axis=1) < 0.999]
        assert stats.spearmanr(found["probability"][test], chances.max(axis=1)[test])[0] > 0.9999
    assert (found["predicted"] == chances.argmax(axis=1)).mean() > 0.998
    f1 = f1_score(t.rows["cover"], found["predicted"], average="macro")
    assert t.columns(f"VALIDATE {fit}")["f1_macro"] == pytest.approx(f1)


@pytest.mark.parametrize("model", ["logistic", "knn", "forest"])
def test_probabilities_are_calibrated(t, model):
    found = t.columns(f"PREDICT cover FROM t USING {model} OPTIONS (task = 'classify')")
    right = found["predicted"] == found["measured"]
    for quarter in np.array_split(np.argsort(found["probability"]), 4):
        assert found["probability"][quarter].mean() == pytest.approx(
            right[quarter].mean(), abs=0.05
        )


def test_the_logistic_penalty_is_tuned(shell):
    """Many weak axes and few rows call for a far larger penalty than the usual one."""
    rng = np.random.default_rng(2)
    label = np.arange(300) % 2
    x = rng.normal(size=(300, 160)) + 0.17 * label[:, None]
    place = {"lon": rng.uniform(-120, -80, 300), "lat": rng.uniform(30, 48, 300), "label": label}
    shell.insert("weak", place | {f"A{axis:02}": x[:, axis] / 20 for axis in range(160)})
    tuned, usual = (
        shell.columns(f"VALIDATE label FROM weak USING logistic {options}")["accuracy_spatial"]
        for options in ("", "OPTIONS (penalty = 1)")
    )
    assert tuned > usual + 0.01


SETTINGS = {"n_estimators": 60, "min_samples_leaf": 5, "max_features": 4, "max_depth": 12}
OPTIONS = "trees = 60, leaf = 5, axes = 4"


def test_forests(t):
    model = RandomForestRegressor(**SETTINGS, random_state=0)
    expected = r2_score(t.rows["v"], cross_val_predict(model, t.x, t.rows["v"], cv=t.split))
    found = t.columns(f"VALIDATE v FROM t USING forest OPTIONS ({OPTIONS})")
    assert found["r2_spatial"] == pytest.approx(expected, abs=0.005)

    model = RandomForestClassifier(**SETTINGS, random_state=0)
    right = cross_val_predict(model, t.x, t.rows["cover"], cv=t.split) == t.rows["cover"]
    found = t.columns(f"VALIDATE cover FROM t USING forest OPTIONS ({OPTIONS}, task = 'classify')")
    assert found["accuracy_spatial"] == pytest.approx(right.mean(), abs=0.01)


def test_permutation_importance(t):
    growth, y = np.zeros(len(AXES)), t.rows["v"]
    for train, test in t.split.split():
        model = RandomForestRegressor(**SETTINGS, random_state=0).fit(t.x[train], y[train])
        found = permutation_importance(
            model, t.x[test], y[test], scoring="neg_mean_squared_error", n_repeats=2, random_state=0
        )
        growth += found.importances_mean * len(test)
    t.run(f"ANALYZE t USING forest OPTIONS ({OPTIONS})")
    found = t.columns("INTERPRET v FROM t ORDER BY dimension")["forest"]
    np.testing.assert_allclose(found, growth / ROWS / y.var(), rtol=0.15, atol=0.01)


def test_the_area_of_applicability(t):
    scaled, distances = StandardScaler().fit_transform(t.x), np.empty(ROWS)
    for train, test in t.split.split():
        search = NearestNeighbors(n_neighbors=1).fit(scaled[train])
        distances[test] = search.kneighbors(scaled[test])[0][:, 0]
    low, high = np.quantile(distances, [0.25, 0.75])
    expected = distances <= high + 1.5 * (high - low)
    assert (t.columns("PREDICT v FROM t")["applicable"] == expected).all() and not expected.all()


def test_clusters(t):
    found = t.columns("CLUSTER FROM t OPTIONS (k = 6)")["cluster"]
    inertia = sum(t.x[found == k].var(axis=0).sum() * (found == k).sum() for k in range(6))
    assert inertia < 1.005 * KMeans(6, n_init=10, random_state=0).fit(t.x).inertia_


@pytest.mark.parametrize(
    "script, arguments, results",
    [("us_study.sh", ["200"], 9), ("europe_study.sh", ["v", "lon", "-110, 35, -100, 42"], 8)],
)
def test_the_studies_run(t, script, arguments, results):
    table = 'a "table"; DROP TABLE t'
    t.run(
        'CREATE OR REPLACE TABLE "a ""table""; DROP TABLE t" AS SELECT lon, lat, v, tied, '
        "lat * lat AS warmth, 2020 + rowid % 2 AS year, embedding FROM t WHERE rowid < 400"
    )
    environment = {"PATH": f"{t.command.parent}:/usr/bin:/bin", "FORMAT": "json"}
    command = [ROOT / "examples" / script, t.path, table, *arguments]
    lines = subprocess.check_output(command, env=environment).splitlines()
    assert len(lines) == results and all(json.loads(line) for line in lines)
    assert t.columns("SELECT count(*) AS n FROM t")["n"] == ROWS

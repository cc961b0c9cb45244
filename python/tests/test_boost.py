"""Boosting against LightGBM, and balanced classes against scikit-learn, on synthetic rows."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LIGHTGBM = {"verbose": -1, "n_jobs": 1}


def insert(shell, table, x, **targets):
    rng = np.random.default_rng(0)
    place = {"lon": rng.uniform(-120, -80, len(x)), "lat": rng.uniform(30, 48, len(x))}
    shell.insert(table, place | targets | {f"A{i:02}": axis for i, axis in enumerate(x.T)})


def predict(shell, fit, options="seed = 0"):
    return shell.columns(f"PREDICT {fit} OPTIONS (folds = 3, {options})")


def on_the_same_folds(model, x, found):
    return cross_val_predict(model, x, found["measured"], cv=PredefinedSplit(found["fold"]))


@pytest.fixture(scope="module")
def x(shell):
    """The axes of the table t, in the order that it holds its rows."""
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, size=(1500, 12))
    noisy = x + rng.normal(size=x.shape) / 10
    insert(
        shell,
        "t",
        x,
        v=1e6 + np.sin(4 * noisy[:, 0]) + 2 * noisy[:, 1] * noisy[:, 2],
        aspect=np.degrees(np.arctan2(noisy[:, 3], noisy[:, 4])) % 360,
        inside=np.hypot(noisy[:, 0], noisy[:, 1]) < 0.8,
        cover=np.argmax(np.abs(noisy[:, 5:8]), axis=1),
        high=noisy[:, 8] + noisy[:, 9] > 0.7,
        band=np.digitize(noisy[:, 8] - noisy[:, 9], [-1, -0.3, 0.8]),
        # One class in twenty, and one in ten, which overlap the third.
        rare=np.digitize(x[:, 0] + rng.normal(size=len(x)) / 2, [-1.25, 1.0]),
    )
    axes = ", ".join(f"A{axis:02}" for axis in range(x.shape[1]))
    return np.column_stack(list(shell.columns(f"SELECT {axes} FROM t").values()))


def test_an_amount_is_as_accurate_as_by_lightgbm(shell, x):
    found = predict(shell, "v FROM t USING boost")
    theirs = on_the_same_folds(LGBMRegressor(**LIGHTGBM), x, found)
    measured = found["measured"]
    assert r2_score(measured, found["predicted"]) > r2_score(measured, theirs) - 0.01
    assert 0.87 < np.mean((found["low"] <= measured) & (measured <= found["high"])) < 0.97


@pytest.mark.parametrize("target", ["inside", "cover"])
def test_classes_are_as_accurate_as_by_lightgbm(shell, x, target):
    found = predict(shell, f"{target} FROM t USING boost", "task = 'classify'")
    theirs = on_the_same_folds(LGBMClassifier(**LIGHTGBM), x, found)
    accuracy = np.mean(found["predicted"] == found["measured"])
    assert accuracy > np.mean(theirs == found["measured"]) - 0.015
    assert found["probability"].mean() == pytest.approx(accuracy, abs=0.04)


def test_an_aspect_is_boosted_round_the_circle(shell, x):
    found = predict(shell, "aspect FROM t USING boost", "trees = 15, rate = 0.3")
    apart = np.abs((found["predicted"] - found["measured"] + 180) % 360 - 180)
    near_north = np.abs(found["measured"] - 180) > 160
    assert np.median(apart) < 10
    assert np.median(apart[near_north]) < 10


def test_a_stump_finds_a_step_in_an_axis_of_two_values(shell):
    x = np.random.default_rng(2).normal(size=(600, 3))
    x[:, 2] = x[:, 2] > 0
    insert(shell, "step", x, v=10.5 * x[:, 2])
    found = predict(shell, "v FROM step USING boost", "trees = 3, leaves = 2, rate = 1")
    assert found["predicted"] == pytest.approx(found["measured"], abs=0.01)


def test_the_few_axes_that_matter_are_found_among_many(shell):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(450, 195))
    insert(shell, "wide", x, v=np.abs(x[:, 194]) + x[:, 70] + rng.normal(size=len(x)) / 10)
    found = predict(shell, "v FROM wide USING boost", "trees = 30, leaves = 6, rate = 0.2")
    assert r2_score(found["measured"], found["predicted"]) > 0.85


def test_boosting_stops_before_it_learns_noise(shell):
    rng = np.random.default_rng(4)
    insert(shell, "noise", rng.normal(size=(400, 8)), v=rng.normal(size=400))
    stopped, unstopped = (
        predict(shell, "v FROM noise USING boost", options)
        for options in ("seed = 0", "trees = 100")
    )
    assert r2_score(stopped["measured"], stopped["predicted"]) > -0.05
    assert r2_score(unstopped["measured"], unstopped["predicted"]) < -0.1


@pytest.mark.parametrize(("target", "balanced"), [("high", True), ("band", False), ("band", True)])
def test_logistic_is_that_of_scikit_learn(shell, x, target, balanced):
    found = predict(
        shell, f"{target} FROM t USING logistic", f"penalty = 20, balanced = {balanced}"
    )
    logistic = LogisticRegression(C=1 / 20, tol=1e-8, class_weight="balanced" if balanced else None)
    theirs = on_the_same_folds(make_pipeline(StandardScaler(), logistic), x, found)
    assert np.mean(found["predicted"] == theirs) > 0.997


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("logistic", "seed = 0"),
        ("boost", "leaves = 4, rate = 0.3"),
        ("forest", "trees = 10, leaf = 20"),
        ("knn", "k = 25"),
        ("transformer", "epochs = 2"),
    ],
)
def test_balancing_finds_the_rare_classes(shell, x, model, options):
    scores = []
    for balanced in False, True:
        found = predict(
            shell,
            f"rare FROM t USING {model}",
            f"task = 'classify', balanced = {balanced}, {options}",
        )
        scores.append(balanced_accuracy_score(found["measured"], found["predicted"]))
    assert scores[1] > scores[0] + 0.1

"""GROUP BY, DISTINCT and filters against Polars and NumPy, on a synthetic table of many pieces."""

import os
import subprocess
import sys

import landql
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

ROWS = 150_000
SITES = 20_000
NAMES = ["", "a", "a\0", "seven77", "eight888", "Évergreen forest", "Deciduous forest", "long " * 9]


def synthetic_rows():
    rng = np.random.default_rng(16)
    row = np.arange(ROWS)

    def with_gaps(values, gaps):
        return pl.Series(values).scatter(np.flatnonzero(gaps), None)

    # The same sites come round in nearly the same order.
    site = row % SITES
    site[rng.integers(ROWS, size=500)] = rng.integers(2 * SITES, size=500)
    # These have the bits that stand for null in a key, and a null comes only late.
    awkward = rng.choice([0, -1, 2**63 - 1, -(7 << 48)], ROWS)
    return pl.DataFrame(
        {
            "id": row,
            "run": with_gaps(row // 700, row // 700 % 50 == 9),
            "site": site,
            "few": with_gaps(awkward, (row > 90_000) & (rng.random(ROWS) < 0.1)),
            "skewed": rng.zipf(1.3, ROWS) % 10**9,
            "name": with_gaps(
                [NAMES[pick] for pick in rng.integers(len(NAMES), size=ROWS)],
                rng.random(ROWS) < 0.1,
            ),
            "label": [f"a long label {number}" for number in site // 2],
            "code": with_gaps(rng.integers(-5, 20, ROWS), rng.random(ROWS) < 0.1),
            "whole": with_gaps(np.ceil(rng.normal(size=ROWS)), rng.random(ROWS) < 0.1),
            "flag": with_gaps(rng.random(ROWS) < 0.5, rng.random(ROWS) < 0.1),
            "step": with_gaps(rng.integers(-3, 4, ROWS) / 2, rng.random(ROWS) < 0.1),
            "big": with_gaps(
                1e6 + rng.normal(size=ROWS), (row // 3000 == 4) | (rng.random(ROWS) < 0.05)
            ),
            "z": rng.normal(size=ROWS),
        }
    )


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("groups") / "db"
    vectors = np.random.default_rng(1).normal(3, 1, size=(ROWS, 5)).astype(np.float32)
    with landql.connect(path) as db:
        db.insert("t", synthetic_rows(), vectors=vectors, index=False)
        db.execute("DELETE FROM t WHERE id BETWEEN 30000 AND 40000 AND id % 3 = 0")
    return path


@pytest.fixture(scope="module")
def table(path):
    with landql.connect(path) as db:
        yield lambda text: pl.from_arrow(db.sql(text).to_arrow())


@pytest.fixture(scope="module")
def rows():
    is_deleted = pl.col("id").is_between(30_000, 40_000) & (pl.col("id") % 3 == 0)
    return synthetic_rows().filter(~is_deleted)


def assert_same(found, expected):
    found.columns = expected.columns
    assert_frame_equal(found, expected.fill_nan(None), check_dtypes=False, rel_tol=1e-7)


big, z, name, step, few = map(pl.col, ["big", "z", "name", "step", "few"])
AGGREGATES = {
    "count(*)": pl.len(),
    "count(big)": big.count(),
    "sum(id)": pl.col("id").sum(),
    "sum(z)": z.sum(),
    "avg(big - 1e6)": (big - 1e6).mean(),
    "stddev(big)": (big - 1e6).std(),
    "min(big) - 1e6": big.min() - 1e6,
    "max(few)": few.max(),
    "max(name)": name.max(),
    "first(name)": name.drop_nulls().first(),
    "arg_max(id, site)": pl.col("id").get(pl.col("site").arg_max()),
    "quantile_cont(z, 0.3)": z.quantile(0.3, "linear"),
    "mode(step)": step.drop_nulls().mode().min(),
    "count(DISTINCT name)": name.drop_nulls().n_unique(),
    "avg(z) FILTER (WHERE step > 0)": z.filter(step > 0).mean(),
    "string_agg(id)": pl.col("id").cast(str).str.join(","),
}
KEYS = [
    "run",
    "site",
    "few",
    "skewed",
    "name",
    "label",
    "flag, step",
    "code, whole",
    "few, name, run",
]


@pytest.mark.parametrize("keys", KEYS)
def test_groups_come_in_order_with_their_aggregates(table, rows, keys):
    found = table(f"SELECT {keys}, {', '.join(AGGREGATES)} FROM t GROUP BY {keys}")
    assert_same(found, rows.group_by(keys.split(", "), maintain_order=True).agg(**AGGREGATES))


def test_aggregates_of_all_the_rows(table, rows):
    assert_same(table(f"SELECT {', '.join(AGGREGATES)} FROM t"), rows.select(**AGGREGATES))

    found = table("SELECT count(DISTINCT site), sum(DISTINCT run), corr(id, z + run) FROM t")
    paired = rows.drop_nulls("run")
    correlation = np.corrcoef(paired["id"], paired["z"] + paired["run"])[0, 1]
    expected = (rows["site"].n_unique(), rows["run"].unique().sum(), correlation)
    assert found.row(0) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("keys", KEYS)
def test_distinct_keeps_first_rows(table, rows, keys):
    expected = rows.select(keys.split(", ")).unique(maintain_order=True)
    assert_same(table(f"SELECT DISTINCT {keys} FROM t"), expected)


@pytest.mark.parametrize("key", ["id // 40000", "id % 7", "site // 3"])
def test_pooled_vectors_and_axes(table, key):
    stored = table(f"SELECT {key} AS k, embedding FROM t")
    found = table(
        f"SELECT {key} AS k, concat(avg(embedding), stddev_pop(embedding), max(embedding)) AS v"
        " FROM t GROUP BY k"
    )
    axes = table(f"SELECT avg(A01), max(A04) FROM t GROUP BY {key}")

    vectors = stored["embedding"].to_numpy().astype(float)
    for group, (k, pooled) in enumerate(found.head(10).iter_rows()):
        own = vectors[stored["k"].to_numpy() == k]
        assert pooled == pytest.approx(np.r_[own.mean(0), own.std(0), own.max(0)], rel=1e-6)
        assert axes.row(group) == pytest.approx((own[:, 1].mean(), own[:, 4].max()), rel=1e-12)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("z > -1 AND step <= 0.5 AND run <> 3", (z > -1) & (step <= 0.5) & (pl.col("run") != 3)),
        ("z > 2.5 AND (big > 1e6 OR flag)", (z > 2.5) & ((big > 1e6) | pl.col("flag"))),
        ("name >= 'a' AND big IS NULL", (name >= "a") & big.is_null()),
        ("site IN (SELECT id FROM t WHERE id < 9000)", pl.col("site") < 9000),
        ("name NOT IN (SELECT name FROM t WHERE name > 'a')", name <= "a"),
        # The product would overflow in the rows that the first condition drops.
        ("few <= 0 AND few * 2 = -2", few == -1),
        ("coalesce(big - 1e6, step, 0) > 0", pl.coalesce(big - 1e6, step, 0) > 0),
        ("upper(name) = 'SEVEN77' OR name = 'eight888'", name.is_in(["seven77", "eight888"])),
        ("code IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10)", pl.col("code").is_between(1, 10)),
        ("least(step, z, big) = step", pl.min_horizontal(step, z, big) == step),
        (
            "CASE WHEN flag THEN 'a' WHEN z > 0 THEN name END = 'a'",
            pl.when("flag").then(pl.lit("a")).when(z > 0).then(name) == "a",
        ),
    ],
)
def test_filters(table, rows, condition, expected):
    found = table(f"SELECT id, name, big FROM t WHERE {condition}")
    assert_same(found, rows.filter(expected).select("id", "name", "big"))


def test_float32_columns_are_their_shortest_decimals(tmp_path):
    rng = np.random.default_rng(2)
    values = (rng.normal(size=3000) * 10.0 ** rng.integers(-9, 10, 3000)).astype(np.float32)
    values[::97] = 0
    with landql.connect(tmp_path / "db") as db:
        db.insert("t", {"id": np.arange(3000), "v": values})
        whole = db.sql("SELECT v FROM t").to_arrow()["v"].to_numpy()
        scattered = db.sql("SELECT v FROM t WHERE id % 2 = 0").to_arrow()["v"].to_numpy()

    # Halfway between two decimals, either will do.
    printed = np.array([float(str(value)) for value in values])
    assert (whole.astype(np.float32) == values).all() and (whole == printed).mean() > 0.99
    assert (scattered == whole[::2]).all()


def test_sums_do_not_depend_on_the_threads(path):
    query = "SELECT sum(z), stddev(big), corr(big, z), variance(embedding) FROM t GROUP BY flag"
    script = (
        f"import landql; print(landql.connect({str(path)!r}).sql({query!r}).to_arrow().to_pylist())"
    )
    printed = {
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"RAYON_NUM_THREADS": threads}
        )
        for threads in ["1", "5"]
    }
    assert len(printed) == 1


@pytest.mark.parametrize(
    ("query", "subject"),
    [
        ("SELECT id, count(*) FROM t GROUP BY id", "GROUP BY"),
        ("SELECT flag, string_agg(label) FROM t GROUP BY flag", "GROUP BY"),
        ("SELECT site, avg(embedding) FROM t GROUP BY site", "GROUP BY"),
        ("SELECT median(z) FROM t", "the aggregate"),
        ("SELECT mode(z) FROM t", "the aggregate"),
        ("SELECT count(DISTINCT z) FROM t", "the aggregate"),
        ("SELECT DISTINCT z FROM t", "DISTINCT"),
        ("SELECT 1 IN (SELECT id FROM t)", "IN"),
    ],
)
def test_too_much_to_hold_is_refused(table, monkeypatch, query, subject):
    monkeypatch.setenv("LANDQL_MEMORY_MB", "1")
    with pytest.raises(landql.Error, match=f"{subject} needs more memory"):
        table(query)
    assert len(table("SELECT name, avg(z) FROM t GROUP BY name")) == len(NAMES) + 1

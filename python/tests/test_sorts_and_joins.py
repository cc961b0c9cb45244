"""Sorts and joins of more rows than one batch or one run, against Python's sort and pandas."""

import landql
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

ROWS = 280_000
WORDS = ["", "a", "a\0", "ab", "é", "abcdefg", "abcdefgh", "abcdefghijklmn", "abcdefghijklmno"]


@pytest.fixture(scope="module")
def rows():
    """Synthetic rows with ties, nulls, extremes, and values that follow the order of the rows."""
    rng = np.random.default_rng(16)
    ids = np.arange(ROWS)

    def with_gaps(values):
        return pa.array(values, mask=rng.random(ROWS) < 0.1)

    extremes = np.array([-(2**63), -1, 0, 2**53, 2**53 + 1, 2**63 - 1])
    names = [f"{WORDS[n % 9]}{n}" for n in rng.integers(50_000, size=ROWS)]
    return pa.table(
        {
            "id": ids,
            "few": with_gaps(rng.integers(-2, 3, ROWS)),
            "many": with_gaps(rng.integers(100_000, size=ROWS)),
            "extreme": rng.choice(extremes, ROWS),
            "rising": ids // 700,
            "x": with_gaps(rng.standard_normal(ROWS) * 10.0 ** rng.integers(-9, 9, ROWS)),
            "zero": rng.choice([-0.0, 0.0, 0.5], ROWS),
            "word": with_gaps(np.array(WORDS, object)[rng.integers(9, size=ROWS)]),
            "name": with_gaps(np.array(names, object)),
            "flag": with_gaps(rng.random(ROWS) < 0.5),
        }
    )


@pytest.fixture(scope="module")
def db(rows, tmp_path_factory):
    db = landql.connect(tmp_path_factory.mktemp("sorts") / "db")
    db.insert("t", rows)
    return db


def in_order(rows, keys):
    """The ids, stably sorted by keys such as `x DESC NULLS FIRST`."""
    order = np.arange(rows.num_rows)
    for key in reversed(keys.split(", ")):
        column = rows[key.split()[0]]
        values = column.drop_null().to_numpy()
        distinct = {value: rank for rank, value in enumerate(sorted(set(values)))}
        ranks = np.full(rows.num_rows, -np.inf if "FIRST" in key else np.inf)
        sign = -1 if "DESC" in key else 1
        ranks[column.is_valid().to_numpy()] = [sign * distinct[value] for value in values]
        order = order[np.argsort(ranks[order], kind="stable")]
    return rows["id"].to_numpy()[order]


def ids(db, query):
    return db.sql(query).to_arrow()["id"].to_numpy()


@pytest.mark.parametrize(
    "keys",
    [
        "x",
        "rising DESC",
        "extreme DESC, few NULLS FIRST",
        "zero, flag DESC, many",
        "word DESC NULLS FIRST, rising",
        "name",
    ],
)
def test_a_sort_is_stable_in_memory_on_disk_and_with_any_limit(db, rows, keys, monkeypatch):
    expected = in_order(rows, keys)
    assert np.array_equal(ids(db, f"SELECT id FROM t ORDER BY {keys}"), expected)
    for source in ["t", "(SELECT * FROM t)"]:
        for limit in [1, 900, 70_000]:
            found = ids(db, f"SELECT id FROM {source} ORDER BY {keys} LIMIT {limit}")
            assert np.array_equal(found, expected[:limit]), (source, limit)

    monkeypatch.setenv("LANDQL_MEMORY_MB", "1")
    spilled = db.sql(f"SELECT id, name FROM t ORDER BY {keys}").to_arrow()
    assert spilled.equals(rows.select(["id", "name"]).take(expected).cast(spilled.schema))


def test_top_rows_heed_the_filter(db, rows):
    passing = rows.filter((rows["id"].to_numpy() % 1000 == 7) & (rows["id"].to_numpy() < 200_000))
    query = "SELECT id FROM t WHERE id % 1000 = 7 AND id < 200000 ORDER BY rising DESC LIMIT 50"
    assert np.array_equal(ids(db, query), in_order(passing, "rising DESC")[:50])


def test_a_sum_over_a_sort_does_not_depend_on_what_spills(db, monkeypatch):
    query = "SELECT sum(x) FROM (SELECT x FROM t ORDER BY many LIMIT 270000)"
    in_memory = db.sql(query).to_arrow()
    monkeypatch.setenv("LANDQL_MEMORY_MB", "1")
    assert db.sql(query).to_arrow().equals(in_memory)


def joined(rows, sides, keys, kind, has_condition):
    """Each pair's ids, with -1 for no match, in the order of the left and then of the right."""
    frame = rows.select(["id", *keys]).to_pandas()
    left, right = (frame[frame.id % step == 0] for step in sides)
    right = right.dropna().rename(columns={"id": "other"})
    pairs = left.dropna().merge(right, on=keys)
    if has_condition:
        pairs = pairs[pairs.other < pairs.id - 150_000]
    pairs = pairs[["id", "other"]]
    if kind == "LEFT":
        pairs = pd.concat([pairs, left[~left.id.isin(pairs.id)][["id"]].assign(other=-1)])
    return pairs.sort_values(["id", "other"]).to_numpy()


@pytest.mark.parametrize("kind", ["INNER", "LEFT"])
@pytest.mark.parametrize("has_condition", [False, True])
@pytest.mark.parametrize(
    ("sides", "keys", "keeps_order"),
    [
        ((2, 3), ["many"], True),
        ((3, 700), ["rising"], True),
        ((5, 4), ["name", "flag"], True),
        ((1, 50), ["x"], True),
        # The right is much the larger, with few matches and with many.
        ((500, 1), ["name"], True),
        ((20_000, 1), ["few"], False),
        ((5, 1), ["x", "zero"], True),
        ((3, 1), ["x"], False),
        # Each left row has more matches than a batch has rows.
        ((30_000, 5), ["zero"], True),
    ],
)
def test_joins_agree_with_pandas(db, rows, sides, keys, keeps_order, kind, has_condition):
    on = [f"a.{key} = b.{key}" for key in keys] + [f"b.id % {sides[1]} = 0"]
    on += ["b.id < a.id - 150000"] * has_condition
    expected = joined(rows, sides, keys, kind, has_condition)

    for table in ["t", "(SELECT * FROM t)"]:
        query = f"""SELECT a.id, coalesce(b.id, -1) FROM {table} a {kind} JOIN {table} b
            ON {" AND ".join(on)} WHERE a.id % {sides[0]} = 0"""
        found = np.column_stack([column.to_numpy() for column in db.sql(query).to_arrow().columns])
        if not keeps_order:
            found = found[np.lexsort(found.T[::-1])]
        assert np.array_equal(found, expected), table


def test_a_join_holds_the_smaller_side_or_is_refused(db, monkeypatch):
    monkeypatch.setenv("LANDQL_MEMORY_MB", "4")
    few = "(VALUES (0.0), (0.5)) AS v (zero)"
    for join in [f"{few} JOIN t", f"t JOIN {few}", f"{few} LEFT JOIN t"]:
        found = db.sql(f"SELECT count(id) AS n, sum(x) FROM {join} USING (zero)").to_arrow()
        assert found["n"].to_pylist() == [ROWS]

    with pytest.raises(landql.Error, match=r"(?s)the join .* 4 MiB.*LANDQL_MEMORY_MB"):
        db.sql("SELECT max(b.name) FROM t a JOIN t b USING (id)").to_arrow()
    assert len(ids(db, "SELECT a.id FROM t a JOIN t b USING (id) WHERE b.id < 9")) == 9

    monkeypatch.setenv("LANDQL_MEMORY_MB", "plenty")
    with pytest.raises(landql.Error, match="LANDQL_MEMORY_MB must be a whole number"):
        db.sql("SELECT a.id FROM t a JOIN t b USING (id)").to_arrow()


def test_a_join_streams_a_left_side_of_few_but_wide_rows(db, monkeypatch):
    axes = np.random.default_rng(16).standard_normal(6000 * 512, np.float32)
    vectors = pa.FixedSizeListArray.from_arrays(axes, 512)
    db.insert("wide", pa.table({"id": np.arange(6000), "embedding": vectors}))

    # The vectors take 12 MB, and the right side's keys under 1.
    monkeypatch.setenv("LANDQL_MEMORY_MB", "4")
    query = "SELECT a.id, a.embedding FROM wide a JOIN t b USING (id) WHERE b.id < 20000"
    assert np.array_equal(ids(db, query), np.arange(6000))

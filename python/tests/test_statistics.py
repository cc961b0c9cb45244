"""CHANGE and Pearson's r on stored codes, against NumPy and SciPy. The tables are synthetic."""

import landql
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

SITES = 9000
YEARS = [2020, 2021, 2022]


@pytest.fixture
def empty(tmp_path):
    return landql.connect(tmp_path / "db")


def arrays(db, query):
    return [column.to_numpy() for column in db.sql(query).to_arrow().columns]


def stored_vectors(db):
    """In the order of `id`, in double precision."""
    [vectors] = arrays(db, "SELECT embedding FROM t ORDER BY id")
    return np.stack(vectors).astype(float)


def add_years(db, rng, axes):
    """Most of the vectors are on AlphaEarth's lattice, and each year comes in two parts."""
    lon = rng.permutation(SITES) / 250 - 120
    lat = rng.uniform(30, 48, SITES).round(3)
    for index, year in enumerate(YEARS):
        codes = rng.integers(-127, 128, (SITES, axes))
        vectors = np.sign(codes) * (codes / 127.5) ** 2
        for part, sites in enumerate(np.split(rng.permutation(SITES), [6000])):
            noise = rng.normal(size=(len(sites), axes)) * ((index + part) % 3 == 2)
            columns = {"id": index * SITES + sites, "name": [f"site {site:05}" for site in sites]}
            columns |= {"lon": lon[sites], "lat": lat[sites], "year": np.full(len(sites), year)}
            db.insert("t", columns, vectors=vectors[sites] + noise)


@pytest.mark.parametrize("axes", [5, 64, 70])
def test_change_is_that_of_the_stored_vectors_in_either_encoding(empty, axes):
    add_years(empty, np.random.default_rng(axes), axes)
    vectors = stored_vectors(empty).reshape(len(YEARS), SITES, axes)
    vectors /= np.linalg.norm(vectors, axis=2, keepdims=True)
    changes = 1 - (vectors[:-1] * vectors[1:]).sum(axis=2)

    everywhere = np.arange(SITES)
    for source, sites in [
        ("t {}", everywhere),
        ("t {} OPTIONS (key = name)", everywhere),
        ("(SELECT *, embedding FROM t ORDER BY name DESC) {}", everywhere),
        (f"t {{}} WHERE id % {SITES} % 7 < 3", everywhere[everywhere % 7 < 3]),
    ]:
        for between, expected in [("BETWEEN 2020 AND 2021", changes[0]), ("", changes.max(axis=0))]:
            query = f"SELECT change FROM (CHANGE FROM {source.format(between)}) ORDER BY name"
            assert arrays(empty, query)[0] == pytest.approx(expected[sites], abs=1e-6), query


@pytest.mark.parametrize("between", ["BETWEEN 2020 AND 2022", ""])
def test_a_limit_on_change_keeps_the_percentiles_of_ties(empty, between):
    rng = np.random.default_rng(1)
    sites = np.tile(np.arange(SITES), len(YEARS))
    columns = {"lon": sites / 100, "lat": sites / 200, "year": np.repeat(YEARS, SITES)}
    empty.insert("t", columns, vectors=rng.normal(size=(4, 8))[rng.integers(4, size=len(sites))])

    query = "SELECT lon, change, percentile FROM (CHANGE FROM t {} {})"
    whole = np.array(arrays(empty, query.format(between, "")))
    assert whole[2] == pytest.approx(100 * (stats.rankdata(whole[1]) - 0.5) / SITES)
    for limit, offset in [(1, 0), (10, 1500), (SITES - 1, 0), (SITES + 1, 0)]:
        page = arrays(empty, query.format(between, f"LIMIT {limit} OFFSET {offset}"))
        assert np.array_equal(page, whole[:, offset : offset + limit])


def test_change_matches_no_row_without_a_site(empty):
    columns = {"code": [1, None, 2] * 2, "year": [2020] * 3 + [2021] * 3}
    empty.insert("t", columns, vectors=np.random.default_rng(2).normal(size=(6, 4)))
    placed = "(SELECT *, embedding, code * 1e308 AS lon, 0 AS lat FROM t)"
    for source, expected in [("t OPTIONS (key = code)", [1, 2]), (placed, [1])]:
        for between in ["BETWEEN 2020 AND 2021", ""]:
            query = f"SELECT code FROM (CHANGE FROM {source} {between}) ORDER BY code"
            assert arrays(empty, query)[0].tolist() == expected


@pytest.mark.parametrize("axes", [3, 37])
def test_pearson_of_every_axis_drops_gaps_pair_by_pair(empty, axes):
    rng = np.random.default_rng(axes)
    rows = np.arange(SITES)
    vectors = rng.normal(size=(SITES, axes))
    noisy = vectors[:, 1] + rng.normal(size=SITES)
    variables = {
        "far": 1e15 + noisy,
        "patchy": np.where((rng.random(SITES) < 0.3) | (rows < 2000), np.nan, noisy),
        "few": np.where(rows % 3000 == 7, noisy, np.nan),
        "two": np.where(rows < 2, noisy, np.nan),
        "flat": np.full(SITES, 0.1),
    }
    columns = {name: pa.array(values, from_pandas=True) for name, values in variables.items()}
    empty.insert("t", columns | {"id": rows}, vectors=vectors)
    stored = stored_vectors(empty)

    query = f"CORRELATE {', '.join(variables)} WITH DIMENSIONS FROM t USING pearson"
    pairs = list(empty.sql(query))
    assert len(pairs) == axes * len(variables)
    for name, axis, r, n in pairs:
        is_present = ~np.isnan(variables[name])
        assert n == is_present.sum()
        if name in ["two", "flat"]:
            assert r is None
        else:
            # SciPy's own mean would lose the digits of `far`.
            values = variables[name][is_present]
            sides = stored[is_present, int(axis[1:])], values - values[0]
            assert r == pytest.approx(stats.pearsonr(*sides)[0], abs=1e-7)

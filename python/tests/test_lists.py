"""A list as the value of a ?, and pooled embeddings against NumPy."""

import landql
import numpy as np
import pandas as pd
import pytest

BIG = 2**53
VECTORS = np.random.default_rng(0).normal(size=(40, 8)).astype(np.float32)
FRAME = pd.DataFrame(
    {
        "id": np.arange(40),
        "big": BIG + np.arange(40),
        "share": np.arange(40) / 10,
        "name": [f"plot {n}" for n in range(40)],
    }
)


@pytest.fixture(scope="module")
def plots(tmp_path_factory):
    with landql.connect(tmp_path_factory.mktemp("lists") / "db") as db:
        db.insert("t", FRAME, vectors=VECTORS)
        yield db


def ids(db, text, *parameters):
    return db.sql(text, parameters).to_pandas()["id"].tolist()


@pytest.mark.parametrize("container", [list, tuple, set, np.array, pd.Series])
@pytest.mark.parametrize("column", FRAME.columns)
@pytest.mark.parametrize("wanted", [[], [1, 3], list(range(1, 40, 2))])
def test_in_finds_just_the_values_of_a_list(plots, container, column, wanted):
    given = container(FRAME[column][wanted].tolist())
    assert ids(plots, f"SELECT id FROM t WHERE {column} IN (?) ORDER BY id", given) == wanted
    others = ids(plots, f"SELECT id FROM t WHERE {column} NOT IN (?) ORDER BY id", given)
    assert others == sorted(set(range(40)) - set(wanted))


def test_a_narrow_float_is_its_decimal_and_none_is_null(plots):
    query = "SELECT id FROM t WHERE share IN (?) ORDER BY id"
    assert ids(plots, query, np.float32([0.1, 0.3])) == [1, 3]
    assert ids(plots, query, [None, 0.7, 2]) == [7, 20]


def test_a_list_of_numbers_is_still_a_vector(plots):
    for given in [VECTORS[5], VECTORS[5].tolist(), VECTORS[5].astype(np.float16)]:
        assert ids(plots, "SELECT id FROM t SIMILAR TO VECTOR ? LIMIT 1", given) == [5]
        received = plots.sql("SELECT ? AS v", [given]).to_pandas()["v"][0]
        np.testing.assert_array_equal(received, np.float32(given))

    with pytest.raises(landql.Error, match="IN"):
        plots.sql("SELECT ?", [["a", "b"]])
    with pytest.raises(TypeError, match="flat"):
        plots.sql("SELECT id IN (?) FROM t", [[[1], [2]]])


def test_pooling_is_that_of_numpy(plots):
    pooled = plots.sql(
        "SELECT concat(avg(embedding), stddev_pop(embedding), variance(embedding), min(embedding), "
        "max(embedding)) AS v FROM t GROUP BY id // 10 ORDER BY id // 10"
    ).to_pandas()["v"]
    groups = VECTORS.reshape(4, 10, 8)
    parts = [groups.mean(1), groups.std(1), groups.var(1, ddof=1), groups.min(1), groups.max(1)]
    np.testing.assert_allclose(np.stack(pooled), np.hstack(parts), atol=2e-4)

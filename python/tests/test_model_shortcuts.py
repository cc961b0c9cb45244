"""What the models' shortcuts must not change, against brute force on synthetic rows."""

import landql
import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans


@pytest.fixture
def db(tmp_path):
    return landql.connect(tmp_path / "db")


def column(db, query):
    return db.sql(query).to_arrow()[0].to_numpy()


def stored_vectors(db, table):
    vectors = db.sql(f"SELECT embedding FROM {table}").to_arrow()[0].combine_chunks()
    return np.asarray(vectors.flatten(), float).reshape(len(vectors), -1)


def insert(db, table, vectors, **columns):
    db.insert(table, {"id": np.arange(len(vectors))} | columns, vectors=vectors.astype("f4"))
    return stored_vectors(db, table)


def on_a_surface(rng, rows, axes, traits):
    """Vectors that vary in about as many directions as they have traits."""
    mixing = np.random.default_rng(1).normal(size=(traits, axes)) / np.sqrt(traits)
    return np.sin(rng.normal(size=(rows, traits)) @ mixing) + rng.normal(size=(rows, axes)) / 50


# With few traits the index screens the rows, and with many the matrix product does.
@pytest.mark.parametrize(
    "rows, axes, traits, k",
    [(3000, 64, 4, 7), (3000, 70, 3, 150), (2500, 64, 200, 7), (900, 3, 3, 1), (12, 20, 4, 5)],
)
def test_neighbours_are_the_nearest(db, rows, axes, traits, k):
    rng = np.random.default_rng(0)
    v = rng.normal(size=rows)
    known = insert(db, "known", on_a_surface(rng, rows, axes, traits), v=v)
    asked = insert(db, "asked", on_a_surface(rng, 300, axes, traits))
    db.execute(f"CREATE MODEL m AS PREDICT v FROM known USING knn OPTIONS (k = {k})")

    distances = cdist(asked, known, "cosine")
    order = distances.argsort(axis=1)
    last, after = np.take_along_axis(distances, order[:, k - 1 : k + 1], axis=1).T
    is_clear = after - last > 1e-6
    found = column(db, "SELECT predicted FROM (PREDICT USING MODEL m FOR asked)")
    assert is_clear.mean() > 0.9
    assert found[is_clear] == pytest.approx(v[order[:, :k]].mean(axis=1)[is_clear])


@pytest.mark.parametrize("axes, traits, offset", [(64, 4, 0), (40, 100, 0), (5, 3, 300)])
def test_applicable_is_exact_near_and_far(db, axes, traits, offset):
    rng = np.random.default_rng(2)
    vectors = on_a_surface(rng, 1500, axes, traits)
    known = insert(db, "known", vectors + offset, v=rng.normal(size=1500))
    # Paths that lead away from training rows, so that a row is like the one before it.
    steps = np.linspace(0, 1, 20)[:, None, None] * rng.normal(size=(60, axes))
    asked = insert(db, "asked", (vectors[:60] + steps).swapaxes(0, 1).reshape(-1, axes) + offset)
    db.execute("CREATE MODEL m AS PREDICT v FROM known")

    folds = column(db, "SELECT fold FROM (PREDICT USING MODEL m FOR known)")
    scale = known.std(axis=0)
    apart = np.where(folds[:, None] != folds, cdist(known / scale, known / scale), np.inf)
    low, high, most = np.quantile(apart.min(axis=1), [0.25, 0.75, 1])
    share = cdist(asked / scale, known / scale).min(axis=1) / min(most, high + 1.5 * (high - low))

    found = column(db, "SELECT applicable FROM (PREDICT USING MODEL m FOR asked)")
    is_clear = abs(share - 1) > 1e-3
    assert (found == (share <= 1))[is_clear].all() and 0.05 < found.mean() < 0.98


@pytest.mark.parametrize("fit", ["v, gappy FROM t", "kind FROM t", "v FROM t USING forest"])
@pytest.mark.parametrize("rows", ["t WHERE id % 3 > 0", "bare WHERE id >= 100"])
def test_stored_vectors_predict_as_decoded_ones_do(db, fit, rows):
    rng = np.random.default_rng(3)
    x = on_a_surface(rng, 1500, 64, 5)
    gappy = np.where(rng.random(1500) < 0.3, np.nan, x[:, 1])
    kind = np.array(["a", "b", "c"])[x[:, 2:5].argmax(axis=1)]
    insert(db, "t", x, v=x[:, 0] + rng.normal(size=1500) / 9, gappy=gappy, kind=kind)
    insert(db, "bare", on_a_surface(rng, 9000, 64, 5))
    db.execute(f"CREATE MODEL m AS PREDICT {fit}")

    stored = db.sql(f"PREDICT USING MODEL m FOR {rows}").to_arrow()
    decoded = db.sql(f"PREDICT USING MODEL m FOR (SELECT *, embedding FROM {rows})").to_arrow()
    for name in stored.column_names:
        if name in ("predicted", "low", "high", "probability") and stored[name].type == "double":
            assert np.allclose(stored[name], decoded[name], rtol=0, atol=1e-5)
        else:
            assert stored[name] == decoded[name]


def test_a_limit_leaves_the_rest_of_the_table_untested(db):
    rng = np.random.default_rng(11)
    insert(db, "known", rng.normal(size=(50, 2)), v=rng.normal(size=50))
    insert(db, "t", rng.normal(size=(60_000, 2)), code=["1"] * 59_999 + ["none"])
    db.execute("CREATE MODEL m AS PREDICT v FROM known")

    query = "PREDICT USING MODEL m FOR t WHERE CAST(code AS INTEGER) = 1"
    assert list(column(db, f"{query} LIMIT 3")) == [0, 1, 2]
    with pytest.raises(landql.Error, match="none"):
        column(db, query)


def test_a_tiny_cluster_that_lies_apart_is_found(db):
    rng = np.random.default_rng(4)
    planted = np.repeat(np.arange(5), [9000, 5000, 900, 30, 4])
    insert(db, "t", np.eye(5, 24)[planted] + rng.normal(size=(len(planted), 24)) / 2000)
    for seed in range(3):
        query = f"SELECT cluster FROM (CLUSTER FROM t OPTIONS (k = 5, seed = {seed}))"
        assert (column(db, query) == planted).all()


def test_far_clusters_do_not_hide_small_ones_that_are_nearer(db):
    rng = np.random.default_rng(9)
    planted = np.repeat(np.arange(8), [4000, 3000, 10, 9, 8, 7, 3, 2])
    centres = np.eye(8) * np.array([3, 3, 3, 3, 3, 3, 300, 300])
    insert(db, "t", centres[planted] + rng.normal(size=(len(planted), 8)) / 500)
    for seed in range(3):
        query = f"SELECT cluster FROM (CLUSTER FROM t OPTIONS (seed = {seed}))"
        assert (column(db, query) == planted).all()


def test_axes_too_great_to_square_are_not_clustered(db):
    insert(db, "t", np.random.default_rng(10).normal(size=(300, 4)) * 1e25)
    with pytest.raises(landql.Error, match="k-means takes axes"):
        column(db, "SELECT cluster FROM (CLUSTER FROM t)")


def test_each_distinct_vector_can_be_a_cluster(db):
    planted = np.repeat(np.arange(20), [2000, *range(20, 1, -1)])
    insert(db, "t", np.random.default_rng(5).normal(size=(20, 3))[planted])
    assert (column(db, "SELECT cluster FROM (CLUSTER FROM t OPTIONS (k = 20))") == planted).all()


def test_many_clusters_are_as_tight_as_scikit_learns(db):
    x = insert(db, "t", on_a_surface(np.random.default_rng(6), 5000, 32, 5))
    found = column(db, "SELECT cluster FROM (CLUSTER FROM t OPTIONS (k = 40))")
    centres = np.array([x[found == cluster].mean(axis=0) for cluster in range(40)])
    assert (cdist(x, centres).argmin(axis=1) == found).mean() > 0.999
    inertia = ((x - centres[found]) ** 2).sum()
    assert inertia < 1.01 * KMeans(40, n_init=6, random_state=0).fit(x).inertia_


def test_spearman_of_long_columns(db):
    rng = np.random.default_rng(7)
    x = rng.normal(size=70_000)
    columns = {
        "narrow": (x + rng.normal(size=len(x))).astype("f4"),
        "tied": np.where(rng.random(len(x)) < 0.1, np.nan, np.round(x + rng.normal(size=len(x)))),
        "close": 1e9 + x + rng.normal(size=len(x)),
        "skewed": np.maximum(0, np.sinh(40 * x + rng.normal(size=len(x)))),
    }
    axis = insert(db, "t", np.c_[x, rng.normal(size=len(x))], **columns)[:, 0]
    found = db.sql(f"SELECT y, r FROM (CORRELATE A00 WITH {', '.join(columns)} FROM t)").to_arrow()
    for name, r in zip(*found.to_pydict().values(), strict=True):
        expected = stats.spearmanr(axis, columns[name], nan_policy="omit")[0]
        assert r == pytest.approx(expected, abs=1e-11)
    assert len(found) == len(columns)


def test_a_subquery_is_sampled_evenly(db):
    rng = np.random.default_rng(8)
    insert(db, "t", rng.normal(size=(60_000, 2)), part=np.arange(60_000) // 6000)
    query = "CORRELATE A00 WITH A01 FROM (SELECT part + 0 AS part, embedding FROM t) BY part"
    counts = column(db, f"SELECT n FROM ({query} OPTIONS (sample = 5000))")
    assert counts.sum() == 5000 and len(counts) == 10 and stats.chisquare(counts)[1] > 0.001

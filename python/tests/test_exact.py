"""Batches of exact searches and the cosine of every row, against NumPy. The data is synthetic."""

import landql
import numpy as np
import pytest
from rasters import decode, encode, random_codes, write

# Rows, axes, and the share of the rows that are AlphaEarth's own codes. The first table is large
# enough for threads to share a scan.
TABLES = [(70_001, 8, 0), (3001, 64, 0.5), (700, 64, 1), (300, 200, 0), (3, 33, 0)]


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@pytest.fixture(scope="module", params=TABLES, ids=str)
def data(request, tmp_path_factory):
    """A table of clusters with repeats and deletions, its ids and vectors, and some queries."""
    rows, axes, on_lattice = request.param
    rng = np.random.default_rng(rows)
    vectors = rng.normal(size=(9, axes))[rng.integers(9, size=rows)]
    vectors = unit(vectors + 0.2 * rng.normal(size=(rows, axes)))
    vectors[rows // 2 :: 5] = vectors[0]
    first_scaled = int(rows * on_lattice)
    vectors[:first_scaled] = decode(encode(vectors[:first_scaled]))

    db = landql.connect(tmp_path_factory.mktemp("exact") / "db")
    for ids in filter(len, np.split(np.arange(rows), [first_scaled])):
        db.insert("t", {"id": ids}, vectors=vectors[ids].astype(np.float32))
    db.execute("DELETE FROM t WHERE id % 100 = 1")

    stored = db.sql("SELECT id, embedding FROM t ORDER BY id").to_numpy()
    queries = vectors[rng.integers(rows, size=41)] + 0.05 * rng.normal(size=(41, axes))
    queries[0] = stored["embedding"][0]
    return db, stored["id"], stored["embedding"].astype(float), queries.astype(np.float32)


@pytest.mark.parametrize("count", [3, 41])
@pytest.mark.parametrize(("k", "floor", "step"), [(10, -1, 1), (1, -1, 37), (None, 0.9, 3)])
def test_a_batch_finds_what_each_query_does_alone(data, count, k, floor, step):
    db, ids, vectors, queries = data
    how = {"k": k, "min_similarity": floor, "where": f"id % {step} = 0", "using": "exact"}
    rowids, similarities = db.table("t").search(queries[:count], **how)

    cosines = unit(queries.astype(float)) @ unit(vectors[ids % step == 0]).T
    for query, found_ids, found, truth in zip(queries, rowids, similarities, cosines, strict=False):
        best = -np.sort(-truth[truth >= floor])[:k]
        np.testing.assert_allclose(found[found_ids >= 0], best, rtol=0, atol=1e-7)
        [alone_ids], [alone] = db.table("t").search(query, **how)
        np.testing.assert_array_equal(found_ids[: len(alone)], alone_ids)
        np.testing.assert_array_equal(found[: len(alone)], alone)


def test_a_batch_that_wants_many_hits_is_split(data):
    db, ids, _, queries = data
    how = {"k": min(len(ids) - 1, 30_000), "using": "exact"}
    rowids, _ = db.table("t").search(queries, **how)
    for index in [0, -1]:
        [alone], _ = db.table("t").search(queries[index], **how)
        np.testing.assert_array_equal(rowids[index], alone)


def test_a_cosine_has_the_same_digits_on_every_plan(data):
    db, ids, vectors, queries = data

    def values(text, query):
        return db.sql(text, [query] * text.count("?")).to_numpy()["s"]

    for query in queries[:2]:
        every = values("SELECT cosine(embedding, ?) AS s FROM t ORDER BY id", query)
        truth = unit(vectors) @ query / np.linalg.norm(query.astype(float))
        np.testing.assert_allclose(every, truth, rtol=0, atol=1e-7)

        for text in [
            "SELECT cosine(?, embedding) AS s FROM t ORDER BY id LIMIT 1000000",
            "SELECT cosine(e, ?) AS s FROM (SELECT embedding AS e, id FROM t) ORDER BY id",
            "SELECT max(cosine(embedding, ?)) AS s FROM t GROUP BY id ORDER BY id",
            "SELECT cosine(b.embedding, ?) AS s FROM t a JOIN t b ON a.id = b.id ORDER BY a.id",
            "SELECT similarity AS s FROM t SIMILAR TO VECTOR ? ORDER BY id LIMIT ALL",
        ]:
            np.testing.assert_array_equal(values(text, query), every, text)

        # A threshold that is itself some row's similarity.
        floor = np.sort(every)[-len(every) // 20]
        for clauses in [
            f"WHERE cosine(embedding, ?) >= {floor}",
            f"SIMILAR TO VECTOR ? WHERE similarity >= {floor}",
        ]:
            passing = values(f"SELECT id AS s FROM t {clauses} ORDER BY id", query)
            np.testing.assert_array_equal(passing, ids[every >= floor])

    assert values("SELECT cosine(embedding, ?) AS s FROM t WHERE id = 0", queries[0]) == [1]


def test_a_cosine_without_a_direction_is_null(data):
    db, _, _, queries = data
    assert list(db.sql("SELECT count(cosine(embedding, ?)) FROM t", [0 * queries[0]])) == [(0,)]


def test_a_raster_is_scanned_until_an_index_is_asked_for(tmp_path):
    path = write(tmp_path / "scene.tif", random_codes(1, 320, 320), nodata=-128)
    db = landql.connect(tmp_path / "db")

    def advice(table, options):
        notes = db.execute(f"IMPORT '{path}' INTO {table} OPTIONS ({options})")
        return [note for note in notes if f"CREATE INDEX ON {table}" in note]

    def is_indexed(table):
        [(indexes,)] = db.sql("SELECT indexes FROM (SHOW TABLES) WHERE name = ?", [table])
        return "ivf" in (indexes or "")

    assert advice("px", "year = 2023")
    assert not advice("px", "year = 2024")
    db.execute("DELETE FROM px WHERE rowid = 5; UPDATE px SET year = 2022 WHERE rowid = 6")
    assert not is_indexed("px")

    # A search that names the index, or a statement that drops it, need not know.
    vector = db.sql("SELECT embedding FROM px WHERE rowid = 7").to_numpy()["embedding"][0]
    assert db.table("px").search(vector, k=1, using="ivf")[0].tolist() == [[7]]
    named = "SELECT rowid FROM px SIMILAR TO VECTOR ? USING ivf LIMIT 1"
    assert list(db.sql(named, [vector])) == [(7,)]
    db.execute("DROP INDEX ON px USING ivf")

    assert not advice("asked", "year = 2023, index = true")
    assert is_indexed("asked")
    db.execute("CREATE TABLE copied AS SELECT *, embedding FROM px WHERE year = 2023")
    assert is_indexed("copied")

    # The name holds good when few rows are left, and beside another kind of index.
    assert advice("few", "year = 2023")
    db.execute("DELETE FROM few WHERE rowid > 100")
    assert db.table("few").search(vector, k=1, using="ivf")[0].tolist() == [[7]]
    assert advice("paired", "year = 2023")
    db.execute("CREATE INDEX ON paired USING hnsw OPTIONS (m = 4, ef_construction = 8)")
    assert is_indexed("paired")

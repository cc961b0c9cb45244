from concurrent.futures import ThreadPoolExecutor

import landql
import numpy as np
import pytest


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    rng = np.random.default_rng(0)
    vectors = np.sin(rng.normal(size=(3000, 5)) @ rng.normal(size=(5, 16)) / 2).astype(np.float32)
    years = rng.integers(2020, 2023, len(vectors))
    header = ",".join(["year", *(f"A{axis:02}" for axis in range(16))])
    np.savetxt(folder / "t.csv", np.c_[years, vectors], delimiter=",", header=header, comments="")
    db = landql.connect(folder / "db")
    db.execute(f"IMPORT '{folder / 't.csv'}' INTO t")
    db.execute("CREATE INDEX ON t USING ivf; CREATE INDEX ON t USING hnsw")
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return db, vectors, unit[:50] @ unit.T, years


@pytest.mark.parametrize("using", [None, "exact", "ivf", "hnsw"])
def test_search_matches_numpy(data, using):
    db, vectors, cosines, years = data
    rowids, similarities = db.table("t").search(
        vectors[:50], k=5, where="year = 2021", recall=0.99, using=using
    )
    assert rowids.shape == similarities.shape == (50, 5)
    assert (years[rowids] == 2021).all()
    assert np.allclose(similarities, np.take_along_axis(cosines, rowids, 1), atol=5e-5)
    best = -np.sort(-cosines[:, years == 2021])[:, :5]
    assert np.isclose(similarities, best, atol=5e-5).mean() >= (1 if using == "exact" else 0.95)


def test_any_array_of_numbers_will_do(data):
    db, vectors, _, _ = data
    search = db.table("t").search
    packed = np.zeros(3, [("flag", "u1"), ("vector", "f4", 16)])
    packed["vector"] = vectors[:3]
    for same in [
        packed["vector"],
        np.frombuffer(b"x" + vectors[:3].tobytes(), "f4", offset=1).reshape(3, 16),
        vectors[:3].astype(np.float64),
        np.asfortranarray(vectors[:3]),
        vectors[:3].tolist(),
    ]:
        assert search(same, k=1)[0].tolist() == [[0], [1], [2]]
    assert search(vectors[7], k=1)[0].tolist() == [[7]]
    assert search(vectors[:0])[0].shape == (0, 10)


def test_too_few_rows_are_padded_and_a_threshold_finds_all(data):
    db, vectors, cosines, _ = data
    rowids, similarities = db.table("t").search(vectors[0], k=3, where="rowid = 9")
    assert rowids.tolist() == [[9, -1, -1]]
    assert np.isnan(similarities[0, 1:]).all()
    rowids, _ = db.table("t").search(vectors[:2], k=None, min_similarity=0.9)
    assert (rowids >= 0).sum(axis=1).tolist() == (cosines[:2] >= 0.9).sum(axis=1).tolist()


def test_threads_share_a_table(data):
    db, vectors, _, _ = data
    table = db.table("t")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda row: table.search(vectors[row], k=1)[0][0, 0], range(100)))
    assert found == list(range(100))


def test_errors_say_what_is_wrong(data, tmp_path):
    db, vectors, _, _ = data
    with pytest.raises(landql.Error, match="did you mean year"):
        db.table("t").search(vectors[0], where="yaer = 1")
    with pytest.raises(landql.Error, match="has 3 axes"):
        db.table("t").search([1, 2, 3])
    with pytest.raises(landql.Error, match="no direction"):
        db.table("t").search(np.zeros(16))
    with pytest.raises(landql.Error, match="no table u"):
        db.table("u")
    with pytest.raises(landql.Error, match="no database"):
        landql.connect(tmp_path / "absent", read_only=True)
    with pytest.raises(ValueError, match="too large"):
        db.table("t").search(vectors[0], k=2**62)

import runpy
import sys
from pathlib import Path

import faiss
import landql
import numpy as np
import pandas as pd
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "from_faiss.py"


@pytest.mark.parametrize(
    ("factory", "with_ids"),
    [("Flat", False), ("HNSW8", False), ("IVF4,Flat", True), ("IDMap,Flat", True)],
)
def test_the_moved_table_finds_what_faiss_found(tmp_path, monkeypatch, factory, with_ids):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(500, 16)).astype(np.float32)
    faiss.normalize_L2(vectors)
    ids = rng.permutation(5000)[:500] if with_ids else np.arange(500)
    index = faiss.index_factory(16, factory)
    index.train(vectors)
    index.add_with_ids(vectors, ids) if with_ids else index.add(vectors)
    faiss.write_index(index, str(tmp_path / "t.faiss"))
    rows = pd.DataFrame({"plot": ids, "lon": rng.uniform(-9, 9, 500), "lat": 45.0})
    rows.sort_values("plot").to_parquet(tmp_path / "t.parquet", index=False)

    monkeypatch.chdir(tmp_path)
    arguments = ["t.faiss", "t.parquet", "db", "t"] + ["--id", "plot"] * with_ids
    monkeypatch.setattr(sys, "argv", [str(EXAMPLE), *arguments])
    runpy.run_path(EXAMPLE, run_name="__main__")

    _, nearest = faiss.knn(vectors[:20], vectors, 3)
    db = landql.connect("db")
    for vector, expected in zip(vectors[:20], nearest, strict=True):
        found = db.sql("SELECT plot, lon FROM t SIMILAR TO VECTOR ? LIMIT 3", [vector])
        assert list(found) == [(ids[row], rows.lon[row]) for row in expected]

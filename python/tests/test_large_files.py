"""Files that are read and written in many pieces, against Python's own CSV and pyarrow."""

import csv
import gzip

import landql
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from rasters import encode, unit_vectors

ROWS = 30_000
NOTES = ["plain", "a, b", 'the "old" mill', "one\ntwo", '"\n",\n"', "Zoë", "x" * 300]


def noted_rows():
    rng = np.random.default_rng(0)
    notes = rng.integers(len(NOTES), size=ROWS)
    values = rng.normal(size=ROWS) * 10.0 ** rng.integers(-8, 18, size=ROWS)
    return [[id, NOTES[notes[id]], float(values[id])] for id in range(ROWS)]


def write_csv(path, rows, **dialect):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", newline="") as file:
        csv.writer(file, **dialect).writerows([["id", "note", "value"], *rows])


def rows_of(db):
    table = db.sql("SELECT * FROM t ORDER BY id").to_arrow()
    return [list(row.values()) for row in table.to_pylist()]


@pytest.fixture
def db(tmp_path):
    return landql.connect(tmp_path / "db")


@pytest.mark.parametrize(
    ("name", "dialect"),
    [
        ("a.csv", {"lineterminator": "\n"}),
        ("a.csv", {"quoting": csv.QUOTE_ALL, "delimiter": ";"}),
        ("a.csv.gz", {}),
    ],
)
def test_no_piece_ends_inside_a_quotation(db, tmp_path, name, dialect):
    rows = noted_rows()
    write_csv(tmp_path / name, rows, **dialect)
    db.execute(f"IMPORT '{tmp_path / name}' INTO t OPTIONS (nodata = NULL)")
    assert rows_of(db) == rows


def test_a_mark_inside_a_cell_opens_no_quotation(db, tmp_path):
    lines = [f'{id},{id % 7}" pipe,"one\n{"x" * 50}"\n' for id in range(ROWS)]
    (tmp_path / "a.csv").write_text("id,size,note\n" + "".join(lines))
    db.execute(f"IMPORT '{tmp_path / 'a.csv'}' INTO t")
    assert rows_of(db) == [[id, f'{id % 7}" pipe', "one\n" + "x" * 50] for id in range(ROWS)]


@pytest.mark.parametrize(
    ("faulty", "why"), [(b"0,a,1,2\n", ": it has 4 cells"), (b'0,"a\n\xff",1\n', " is not UTF-8")]
)
def test_the_first_fault_is_reported_at_its_line(db, tmp_path, faulty, why):
    path = tmp_path / "a.csv"
    write_csv(path, noted_rows())
    sound = path.read_bytes() + b"\n\n"
    path.write_bytes(sound + faulty + sound + faulty)
    line = sound.count(b"\n") + 1
    with pytest.raises(landql.Error, match=f"line {line}{why}"):
        db.execute(f"IMPORT '{path}' INTO t")


def test_a_sample_of_vectors_may_span_batches(db):
    # The first vector is not codes, and would be the whole sample of its own batch.
    codes = encode(unit_vectors(1, 20, 20)).reshape(64, -1).T.astype("f4")
    first = codes[:1] / np.linalg.norm(codes[0])
    vectors = pa.FixedSizeListArray.from_arrays(np.vstack([first, codes]).ravel(), 64)
    batches = pa.table({"embedding": vectors}).to_batches(max_chunksize=1)
    db.insert("t", pa.Table.from_batches(batches))
    stored = db.sql("SELECT embedding FROM t").to_arrow()["embedding"].to_pylist()
    assert np.allclose(np.linalg.norm(stored, axis=1), 1, atol=0.02)


def test_an_export_to_csv_has_every_row_in_order(db, tmp_path):
    rows = noted_rows()
    db.insert("t", pd.DataFrame(rows, columns=["id", "note", "value"]), nodata=None)
    db.execute(f"EXPORT t TO '{tmp_path / 'a.csv'}'")
    with open(tmp_path / "a.csv", newline="") as file:
        found = list(csv.reader(file))[1:]
    assert [[int(id), note, float(value)] for id, note, value in found] == rows


def test_an_export_to_parquet_has_every_row_group_in_order(db, tmp_path):
    notes = [None if id % 9 == 0 else f"{id:0900}" for id in range(ROWS)]
    table = pa.table({"id": range(ROWS), "note": notes})
    db.insert("t", table)
    db.execute(f"EXPORT t TO '{tmp_path / 'a.parquet'}'")
    file = pq.ParquetFile(tmp_path / "a.parquet")
    assert file.num_row_groups > 1
    assert file.read().equals(table)

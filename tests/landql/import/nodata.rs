//! Numbers that stand for no data, and numbers that only look as if they do.

use std::sync::Arc;

use landql::Insert;
use landql::arrow::array::{
    ArrayRef, Float32Array, Int64Array, RecordBatch, RecordBatchIterator, RecordBatchReader,
};
use parquet::arrow::ArrowWriter;

use super::import;
use crate::support::Scratch;

const ROWS: i64 = 10_000;

/// Far past any file's first rows.
const GAPS: [i64; 3] = [9_000, 9_500, 9_999];

fn height(id: i64, fill: f32) -> f32 {
    if GAPS.contains(&id) { fill } else { (id % 3000) as f32 / 2.0 - 20.0 }
}

/// Passes through -999 and -9999.
fn depth(id: i64) -> i64 {
    -id - 500
}

/// The rows in batches of a thousand.
fn batches(fill: f32) -> impl RecordBatchReader {
    let ids = || 0..ROWS;
    let columns: [(&str, ArrayRef); 3] = [
        ("id", Arc::new(Int64Array::from_iter_values(ids()))),
        ("height", Arc::new(Float32Array::from_iter_values(ids().map(|id| height(id, fill))))),
        ("depth", Arc::new(Int64Array::from_iter_values(ids().map(depth)))),
    ];
    let all = RecordBatch::try_from_iter(columns).unwrap();
    let schema = all.schema();
    let parts = (0..all.num_rows()).step_by(1000).map(move |start| Ok(all.slice(start, 1000)));
    RecordBatchIterator::new(parts, schema)
}

fn parquet(fill: f32) -> Vec<u8> {
    let batches = batches(fill);
    let mut writer = ArrowWriter::try_new(Vec::new(), batches.schema(), None).unwrap();
    for batch in batches {
        writer.write(&batch.unwrap()).unwrap();
    }
    writer.into_inner().unwrap()
}

fn csv(fill: f32) -> String {
    let line = |id| format!("{id},{:?},{}\n", height(id, fill), depth(id));
    "id,height,depth\n".to_owned() + &(0..ROWS).map(line).collect::<String>()
}

fn json(fill: f32) -> String {
    let line =
        |id| format!("{{\"id\":{id},\"height\":{:?},\"depth\":{}}}\n", height(id, fill), depth(id));
    (0..ROWS).map(line).collect()
}

#[track_caller]
fn assert_only_the_gaps_are_null(s: &Scratch) {
    assert_eq!(s.text("SELECT id FROM t WHERE height IS NULL ORDER BY id"), "9000|9500|9999");
    assert_eq!(s.text("SELECT count(id), count(depth), min(height) FROM t"), "10000,10000,-20.0");
}

#[test]
fn a_sentinel_becomes_null_in_every_format() {
    let s = Scratch::new();
    for fill in [-999.9, -9999.0, -32768.0, 65535.0, i32::MIN as f32, f32::MIN, 9.97e36, 1e20] {
        let files =
            [("t.csv", csv(fill).into()), ("t.jsonl", json(fill).into()), ("t.pq", parquet(fill))];
        for (name, contents) in files {
            let notes = import(&s, name, contents, "REPLACE");
            assert!(notes.contains("in 3 rows of height; OPTIONS (nodata = NULL)"), "{notes}");
            assert_only_the_gaps_are_null(&s);
        }
        s.db.insert_with("t", batches(fill), &Insert::replace()).unwrap();
        assert_only_the_gaps_are_null(&s);
    }
}

#[test]
fn a_sentinel_becomes_null_in_rows_that_are_matched() {
    let s = Scratch::new();
    let ids: String = (0..ROWS).map(|id| format!("{id}\n")).collect();
    for (mode, how) in [("KEY (id)", Insert::key(["id"])), ("JOIN ON (id)", Insert::join(["id"]))] {
        import(&s, "ids.csv", format!("id\n{ids}"), "REPLACE");
        import(&s, "t.csv", csv(-9999.0), mode);
        assert_only_the_gaps_are_null(&s);

        import(&s, "ids.csv", format!("id\n{ids}"), "REPLACE");
        s.db.insert_with("t", batches(-9999.0), &how).unwrap();
        assert_only_the_gaps_are_null(&s);
    }

    // Like an empty cell, it does not take the place of a value in a join.
    import(&s, "gap.csv", "id,height\n40,-9999\n", "JOIN ON (id)");
    assert_eq!(s.text("SELECT height FROM t WHERE id = 40"), "0.0");
}

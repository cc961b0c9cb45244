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

#[test]
fn all_the_files_and_the_table_are_judged_together() {
    let header = "lon,lat,height,depth,A00,A01";
    for sharding in ["", "OPTIONS (region_deg = 10)"] {
        let s = Scratch::new();
        let first = s.file("part_1.csv", format!("{header}\n1,1,-9999,-999,1,2\n"));
        s.file("part_2.csv", format!("{header}\n2,2,12,-20,1,2\n30,30,40,-3000,1,2\n"));
        s.run(&format!("IMPORT '{}' INTO t {sharding}", s.path("part_*")));
        s.run(&format!("IMPORT '{first}' INTO t"));
        assert_eq!(
            s.text("SELECT height, depth FROM (SELECT * FROM t SIMILAR TO VECTOR [1, 2] LIMIT 9) ORDER BY depth"),
            "40,-3000|NULL,-999|NULL,-999|12,-20"
        );
    }
}

#[test]
fn labels_stay_and_the_option_settles_the_rest() {
    let s = Scratch::new();
    let rows: String = (1..20).map(|row| format!("{row},{row},{row},{row}\n")).collect();
    let file = format!("plot_id,station,a,b\n{rows}{}", "9999,9999,-9999,-1\n".repeat(2));
    for (options, expected) in [
        ("", "9999,9999,NULL,-1"),
        ("OPTIONS (nodata = NULL)", "9999,9999,-9999,-1"),
        ("OPTIONS (nodata = -1)", "9999,9999,-9999,NULL"),
    ] {
        import(&s, "t.csv", &file, &format!("REPLACE {options}"));
        assert_eq!(s.text("SELECT * FROM t WHERE rowid = (SELECT max(rowid) FROM t)"), expected);
    }

    import(&s, "t.csv", "lon,lat\n-9999,-9999\n1,2\n", "REPLACE");
    assert_eq!(s.text("SELECT count(*), count(lon), count(lat) FROM t"), "2,1,1");
}

#[test]
fn an_export_keeps_numbers_that_look_like_sentinels() {
    let s = Scratch::new();
    let file = "lon,lat,whole,part,huge\n1,2,5,0.5,1.5\n3,4,-9999,-999.9,1e20\n5,6,65535,-9999,2\n";
    import(&s, "t.csv", file, "OPTIONS (nodata = NULL)");
    let all = |table| s.rows(&format!("SELECT whole, part, huge FROM {table} ORDER BY lon"));
    for name in ["out.csv", "out.tsv", "out.parquet", "out.geojson"] {
        s.run(&format!("EXPORT t TO '{0}'; IMPORT '{0}' INTO back REPLACE", s.path(name)));
        assert_eq!(all("back"), all("t"), "{name}");
    }
}

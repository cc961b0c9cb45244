//! `row_number`, `rank` and `lag`.

use std::sync::Arc;

use landql::arrow::array::{ArrayRef, Int64Array};

use super::generated;
use crate::support::{Scratch, assert_close, cosine, landscape};

#[test]
fn over_rows() {
    // A bare number in a window's ORDER BY is a constant, as it is in SQLite.
    let forms = [
        "SELECT id, row_number() OVER (PARTITION BY {any} ORDER BY {any} {way}, id {way}) FROM a \
         WHERE {B} ORDER BY id ASC",
        "SELECT id, rank() OVER (ORDER BY {any} {way}), rank() OVER (PARTITION BY s, {B} ORDER BY \
         i {way}, x {way}), rank() OVER () FROM a ORDER BY id ASC",
        "SELECT id, lag({any}) OVER (ORDER BY id {way}), i - lag({I}, 3, {F}) OVER (PARTITION BY \
         {any} ORDER BY id {way}), lag(s, 0) OVER () FROM a WHERE {B} ORDER BY 1 {way} LIMIT 200",
        "SELECT id FROM (SELECT id, row_number() OVER (PARTITION BY {I} ORDER BY x {way}, id ASC) \
         AS n FROM a) WHERE n <= 2 ORDER BY id ASC",
        "SELECT DISTINCT rank() OVER (ORDER BY {I} {way}) AS r FROM a ORDER BY r {way}",
        "SELECT id FROM a ORDER BY rank() OVER (PARTITION BY s ORDER BY {F} {way}) ASC, id ASC",
    ];
    generated(&["a"], &forms, 100);
}

#[test]
fn over_groups() {
    let forms = [
        "SELECT s, i, rank() OVER (PARTITION BY s ORDER BY count(*) {way}) FROM a WHERE {B} \
         GROUP BY s, i HAVING count(*) > 1 ORDER BY s ASC, i ASC",
        "SELECT i, sum({I}) - lag(sum({I}), 1, 0) OVER (ORDER BY i {way}) FROM a GROUP BY i \
         ORDER BY i ASC",
        "SELECT row_number() OVER (ORDER BY max(x) ASC) FROM a WHERE {B}",
    ];
    generated(&["a"], &forms, 60);
}

#[test]
fn partitions_and_ties_go_on_from_batch_to_batch() {
    const ROWS: i64 = 20_000;
    let s = Scratch::new();
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values((0..ROWS).rev()));
    s.insert_columns("t", vec![("id".into(), ids)]);

    let window = "OVER (PARTITION BY id // 12000 ORDER BY";
    let found = s.numbers(&format!(
        "SELECT row_number() {window} id), rank() {window} id // 500), \
        lag(id, 9000, -1) {window} id) FROM t ORDER BY id"
    ));
    let expected = (0..ROWS).flat_map(|id| {
        let place = id % 12_000;
        [place + 1, place / 500 * 500 + 1, if place < 9000 { -1 } else { id - 9000 }]
    });
    assert!(found.into_iter().eq(expected.map(|number| number as f64)));
}

#[test]
fn many_calls_run_or_are_refused() {
    let s = Scratch::with("t", &landscape(3, 1, 2, 1));
    let calls = |count: usize| {
        let call = |n| format!("rank() OVER (ORDER BY id + {n})");
        format!("SELECT {} FROM t ORDER BY id", (0..count).map(call).collect::<Vec<_>>().join(", "))
    };
    assert_eq!(s.numbers(&calls(245)), [[1.0; 245], [2.0; 245], [3.0; 245]].concat());
    s.fails(&calls(2000), &["over 500 steps"]);
}

#[test]
fn lag_gives_the_embedding_of_the_year_before() {
    let rows = landscape(20, 3, 8, 1);
    let found = Scratch::with("t", &rows).numbers(
        "SELECT cosine(embedding, lag(embedding) OVER (PARTITION BY lon, lat ORDER BY year)) \
        FROM t ORDER BY id",
    );
    let with_year_before = |id: usize| match id % 3 {
        0 => f64::NAN,
        _ => cosine(&rows[id].vector, &rows[id - 1].vector),
    };
    assert_close(&found, &(0..60).map(with_year_before).collect::<Vec<_>>(), 1e-4);
}

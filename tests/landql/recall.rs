//! The recall that is set holds for each index, each kind of filter and each k.

use landql::{IndexKind, Search, Value};

use crate::support::{Scratch, landscape, real_file};

fn assert_recall(s: &Scratch, queries: &[Vec<f32>], filters: &[&str]) {
    IndexKind::OWN
        .iter()
        .for_each(|kind| drop(s.run(&format!("CREATE INDEX ON t USING {}", kind.name()))));
    for (filter, k) in filters.iter().flat_map(|&filter| [1, 10, 100].map(|k| (filter, k))) {
        let search = if filter.is_empty() { Search::top(k) } else { Search::top(k).filter(filter) };
        let truth = s.db.search_many("t", queries, search.exact()).unwrap();
        for (kind, recall) in
            IndexKind::OWN.into_iter().flat_map(|kind| [(kind, 0.95), (kind, 0.99)])
        {
            let found = s.db.search_many("t", queries, search.using(kind).recall(recall)).unwrap();
            let right = found
                .iter()
                .zip(&truth)
                .map(|(found, truth)| found.iter().filter(|hit| truth.contains(hit)).count());
            let owed = truth.iter().map(Vec::len).sum::<usize>() as f64;
            // Two standard errors of this test's own sample.
            let achieved = right.sum::<usize>() as f64 / owed;
            let error = 2.0 * (recall * (1.0 - recall) / owed).sqrt();
            assert!(
                achieved >= recall - error,
                "{kind:?}, top {k} where {filter:?}: {achieved} for {recall}"
            );
        }
    }
}

#[test]
fn on_made_up_rows() {
    let s = Scratch::with("t", &landscape(10_000, 3, 64, 1));
    let queries = Vec::from_iter(landscape(300, 1, 64, 2).into_iter().map(|row| row.vector));
    assert_recall(
        &s,
        &queries,
        &["", "year = 2021", "v > 0.6", "WITHIN BOX(-90, 30, -80, 35)", "id % 50 = 0"],
    );
}

#[test]
fn on_real_rows() {
    let Some(path) = real_file("cascadia_west.parquet") else { return };
    let s = Scratch::new();
    s.run(&format!("IMPORT '{path}' INTO t"));
    let vector = |mut row: Vec<Value>| {
        if let Value::Vector(axes) = row.remove(0) { axes } else { panic!("not a vector") }
    };
    let queries = Vec::from_iter(
        s.rows("SELECT embedding FROM t WHERE rowid % 200 = 0").into_iter().map(vector),
    );
    s.run("DELETE FROM t WHERE rowid % 200 = 0; COMPACT t");
    assert_recall(&s, &queries, &["", "lat > 41", "lon < -124", "rowid % 20 = 1"]);
}

#[test]
fn a_large_table_is_indexed_unasked_and_planned_by_cost() {
    let (s, rows) = (Scratch::new(), landscape(40_000, 4, 16, 3));
    s.insert("t", &rows);
    assert_eq!(s.text("SELECT indexes FROM (SHOW TABLES)"), "ivf");
    let plan = |clauses: &str| {
        s.text(&format!("EXPLAIN ANALYZE SELECT id FROM t SIMILAR TO ROWS (id = 5) {clauses}"))
    };
    assert!(plan("").contains("ivf index at recall 0.95") && plan("").contains("rows read"));
    assert!(plan("WHERE year = 2021 AND WITHIN BOX(-90, 30, -89, 31)").contains("exact scan"));
    assert!(plan("WHERE similarity > 0.9").contains("exact scan"));
    // These conditions are tested on hits rather than on every row, wherever the passing rows lie.
    for filter in ["v > -0.2", "v > 0.5", "v + 0 > -1 AND lon + 0 > -85", "v < -0.5"] {
        let hits = |id: usize, how: &str| {
            s.numbers(&format!("SELECT id FROM t SIMILAR TO ROWS (id = {id}) {how} WHERE {filter}"))
        };
        let right = (0..40).map(|query| (hits(query * 997, ""), hits(query * 997, "EXACT"))).map(
            |(found, truth)| {
                assert_eq!(found.len(), 10);
                found.iter().filter(|id| truth.contains(id)).count()
            },
        );
        assert!(right.sum::<usize>() >= 380, "{filter}");
    }
    assert_eq!(
        s.rows("SELECT id FROM t SIMILAR TO ROWS (id = 5) USING ivf LIMIT 100000").len(),
        100_000
    );
    s.run("SET recall = 1");
    assert!(plan("").contains("exact scan"));
    s.run("DROP INDEX ON t USING ivf");
    s.insert("t", &rows[..10]);
    assert_eq!(s.text("SELECT indexes FROM (SHOW TABLES)"), "NULL");
}

//! The recall that is set holds for each index, each kind of filter and each k.

use landql::{IndexKind, Search, Value};

use crate::support::{Row, Scratch, landscape, normal, real_file, rng};

fn assert_recall(s: &Scratch, queries: &[Vec<f32>], filters: &[&str]) {
    for kind in IndexKind::OWN {
        s.run(&format!("CREATE INDEX ON t USING {}", kind.name()));
    }
    assert_recall_as_indexed(s, queries, filters);
}

fn assert_recall_as_indexed(s: &Scratch, queries: &[Vec<f32>], filters: &[&str]) {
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
    let queries: Vec<_> = landscape(300, 1, 64, 2).into_iter().map(|row| row.vector).collect();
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
    let queries: Vec<_> =
        s.rows("SELECT embedding FROM t WHERE rowid % 200 = 0").into_iter().map(vector).collect();
    s.run("DELETE FROM t WHERE rowid % 200 = 0; COMPACT t");
    assert_recall(&s, &queries, &["", "lat > 41", "lon < -124", "rowid % 20 = 1"]);
}

/// Rows in 24 classes of about this radius, which lie far apart. `v` is the class.
fn tight_classes(count: usize, radius: f64) -> Vec<Row> {
    let rng = &mut rng(4);
    let centres: Vec<Vec<f64>> = (0..24).map(|_| (0..64).map(|_| normal(rng)).collect()).collect();
    let mut rows = landscape(count, 1, 0, 5);
    for (row, class) in rows.iter_mut().zip((0..24).cycle()) {
        row.v = class as f64;
        row.vector =
            centres[class].iter().map(|axis| (axis + radius * normal(rng)) as f32).collect();
    }
    rows
}

/// Asserts the default recall of some searches on each plan. `PLAN` marks where that goes.
#[track_caller]
fn assert_found(s: &Scratch, search: impl Fn(usize) -> String) {
    const QUERIES: usize = 24;
    let hits = |plan: &str| -> Vec<Vec<f64>> {
        let statement = |query| format!("SELECT id FROM t SIMILAR TO {}", search(query));
        (0..QUERIES).map(|query| s.numbers(&statement(query).replace("PLAN", plan))).collect()
    };
    let truth = hits("EXACT");
    let owed: usize = truth.iter().map(Vec::len).sum();

    for plan in ["", "USING ivf", "USING hnsw"] {
        let mut right = 0;
        for (found, truth) in hits(plan).iter().zip(&truth) {
            right += found.iter().filter(|id| truth.contains(id)).count();
        }
        assert!(right as f64 >= 0.95 * owed as f64, "{right} of {owed}: {} {plan}", search(0));
    }
}

/// Vectors that no row is like.
fn strangers(count: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng(6);
    (0..count).map(|_| (0..64).map(|_| normal(rng) as f32).collect()).collect()
}

#[test]
fn when_the_filter_or_a_delete_goes_against_the_embedding() {
    // With this many rows, the planner starts by testing only the hits.
    let rows = tight_classes(104_000, 0.4);
    let s = Scratch::with("t", &rows);
    s.run("CREATE INDEX ON t USING hnsw");
    let like = |row: usize| format!("VECTOR {:?} PLAN", rows[row].vector);
    let strangers = strangers(24);

    assert_found(&s, |row| format!("{} WHERE v <> {row}", like(row)));
    assert_found(&s, |row| format!("{} WHERE v <> {row} LIMIT 100", like(row)));
    assert_found(&s, |row| format!("{} WHERE v = {}", like(row), (row + 1) % 24));
    assert_found(&s, |row| format!("{} DISTINCT SITES SPREAD 50 KM WHERE v <> {row}", like(row)));
    assert_found(&s, |row| format!("VECTOR {:?} PLAN", strangers[row]));

    // Halfway between two classes, the hits are in both.
    assert_found(&s, |row| format!("VECTOR {:?}, {}", rows[row + 31].vector, like(row)));

    // Just under half, as half would have the table compacted.
    s.run("DELETE FROM t WHERE v < 11");
    assert_found(&s, |row| like(row % 11 + row / 11 * 24));
}

#[test]
fn among_classes_of_any_tightness_in_an_index_of_several_parts() {
    for radius in [0.03, 0.6] {
        let rows = tight_classes(34_000, radius);
        let s = Scratch::with("t", &rows[..23_000]);
        s.run("CREATE INDEX ON t USING ivf; CREATE INDEX ON t USING hnsw");
        s.insert("t", &rows[23_000..]);
        let mut queries = strangers(30);
        queries.extend(rows[..72].iter().map(|row| row.vector.clone()));
        assert_recall_as_indexed(&s, &queries, &["", "v >= 12"]);
    }
}

#[test]
fn on_shards_when_the_filter_goes_against_the_embedding() {
    let rows = tight_classes(40_000, 0.4);
    let s = Scratch::with("whole", &rows);
    let file = s.path("rows.parquet");
    s.run(&format!("EXPORT whole TO '{file}'; IMPORT '{file}' INTO t OPTIONS (region_deg = 50)"));
    s.run("CREATE INDEX ON t USING ivf; CREATE INDEX ON t USING hnsw");
    assert_found(&s, |row| format!("ROWS (id = {row}) PLAN WHERE v <> {row}"));
}

#[test]
fn a_large_table_is_indexed_unasked_and_planned_by_cost() {
    let s = Scratch::new();
    let rows = landscape(40_000, 4, 16, 3);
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

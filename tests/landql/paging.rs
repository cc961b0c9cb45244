//! `LIMIT` and `OFFSET`: pages are slices of one order, and `LIMIT ALL` gives every row.

use crate::support::{Row, Scratch, assert_close, landscape, ranked};

const PLANS: [&str; 4] = ["", "EXACT", "USING ivf", "USING hnsw"];

/// The same rows in one table and in shards, both with every index.
fn table_and_shards(rows: &[Row]) -> [Scratch; 2] {
    let table = Scratch::with("t", rows);
    let file = table.path("rows.parquet");
    table.run(&format!("EXPORT t TO '{file}'"));
    let shards = Scratch::new();
    shards.run(&format!("IMPORT '{file}' INTO t OPTIONS (region_deg = 50)"));
    for s in [&table, &shards] {
        s.run("CREATE INDEX ON t USING ivf; CREATE INDEX ON t USING hnsw");
    }
    [table, shards]
}

/// The ids of pages of these sizes, end to end. The first page has no `OFFSET`.
fn pages(s: &Scratch, query: &str, sizes: &[usize]) -> Vec<f64> {
    let mut ids = s.numbers(&format!("{query} LIMIT {}", sizes[0]));
    for size in &sizes[1..] {
        ids.extend(s.numbers(&format!("{query} LIMIT {size} OFFSET {}", ids.len())));
    }
    ids
}

fn sorted(mut ids: Vec<f64>) -> Vec<f64> {
    ids.sort_by(f64::total_cmp);
    ids
}

#[test]
fn pages_of_a_search_are_slices_of_one_order() {
    for s in table_and_shards(&landscape(8000, 2, 64, 1)) {
        // At this recall an index misses many rows, and different ones for each size of page.
        s.run("SET recall = 0.5");
        let clauses =
            ["", "WHERE v > 0", "WHERE similarity < 0.9", "DISTINCT SITES", "SPREAD 9 KM"];
        for (anchor, clause) in clauses.iter().enumerate() {
            for plan in PLANS {
                let search = format!("FROM t SIMILAR TO ROWS (id = {anchor}) {plan} {clause}");
                let query = format!("SELECT id {search}");
                let whole = s.numbers(&format!("{query} LIMIT 150"));
                assert_eq!(pages(&s, &query, &[1, 4, 10, 10, 75, 50]), whole, "{query}");
                assert_eq!(s.numbers(&query), whole[..10], "{query}");

                let similarities = s.numbers(&format!("SELECT similarity {search} LIMIT 150"));
                assert!(similarities.is_sorted_by(|a, b| a >= b), "{query}");
            }
        }
    }
}

#[test]
fn paging_to_the_end_gives_every_row_once() {
    let rows = landscape(4000, 1, 64, 2);
    let mut late = 0;
    for s in table_and_shards(&rows) {
        s.run("SET recall = 0.5");
        for (anchor, plan) in (0..12).zip(PLANS.iter().cycle()) {
            let query = format!("SELECT id FROM t SIMILAR TO ROWS (id = {anchor}) {plan}");
            let all = s.numbers(&format!("{query} LIMIT ALL"));
            let mut paged = pages(&s, &query, &[10, 90, 3000]);
            paged.extend(s.numbers(&format!("{query} LIMIT ALL OFFSET 3100")));
            late += usize::from(paged != all);
            assert_eq!(sorted(paged), sorted(all.clone()), "{query}");
            // One page that holds every row has them all in their places.
            assert_eq!(s.numbers(&format!("{query} LIMIT 5000")), all, "{query}");
        }
    }

    assert!(late > 0, "no index missed a row, so the test shows nothing");
}

#[test]
fn pages_of_an_order_with_ties_neither_repeat_nor_drop_rows() {
    let [table, shards] = table_and_shards(&landscape(10_000, 2, 8, 3));
    let change = "CHANGE FROM t BETWEEN 2020 AND 2021";
    for (s, query) in [
        (&table, "SELECT id FROM t ORDER BY tag".into()),
        (&table, "SELECT id FROM t WHERE v > 0 ORDER BY year DESC".into()),
        (&table, "SELECT min(id) FROM t GROUP BY lon ORDER BY count(*)".into()),
        (&table, "SELECT a.id FROM t a JOIN t b USING (id) ORDER BY b.tag".into()),
        (&table, "SELECT id FROM (SELECT * FROM t) SIMILAR TO ROWS (id = 0)".into()),
        (&shards, format!("{change} ORDER BY tag")),
    ] {
        let query: String = query;
        let whole = s.rows(&format!("{query} LIMIT ALL"));
        for (offset, size) in [(0, 3), (3, 40), (2850, 20), (43, 9000)] {
            let page = s.rows(&format!("{query} LIMIT {size} OFFSET {offset}"));
            assert!(page == whole[offset..offset + size], "{query} from {offset}");
        }
    }
}

#[test]
fn limit_all_gives_every_row_with_its_similarity() {
    let rows = landscape(5000, 2, 16, 4);
    let truth = ranked(&rows, &rows[0].vector, |row| row.year == 2021);
    let similarities: Vec<f64> = truth.iter().map(|hit| hit.1).collect();
    let mean = similarities.iter().sum::<f64>() / 5000.0;
    let search = "FROM t SIMILAR TO ROWS (id = 0) WHERE year = 2021 LIMIT ALL";

    let [table, shards] = table_and_shards(&rows);
    for s in [&table, &shards] {
        assert_close(&s.numbers(&format!("SELECT similarity {search}")), &similarities, 5e-5);
        let totals = s.numbers(&format!("SELECT count(*), avg(similarity) {search}"));
        assert_close(&totals, &[5000.0, mean], 1e-5);
        assert_eq!(s.numbers(&format!("SELECT first(id) {search}")), [truth[0].0 as f64]);
        assert_eq!(
            s.text("SELECT count(*) FROM t SIMILAR TO ROWS (id = 0) DISTINCT SITES LIMIT ALL"),
            "4999"
        );
        let file = s.path("map.parquet");
        s.run(&format!("EXPORT (SELECT lon, lat, similarity {search}) TO '{file}'"));
        s.run(&format!("IMPORT '{file}' INTO map"));
        assert_close(&s.numbers("SELECT count(*), avg(similarity) FROM map"), &totals, 1e-9);
    }

    let files = shards.path("part_*.parquet");
    shards.run(&format!("EXPORT (SELECT lon, lat, similarity {search}) TO '{files}'"));
    shards.run(&format!("IMPORT '{files}' INTO parts"));
    let totals = shards.numbers("SELECT count(*), avg(similarity) FROM parts");
    assert_close(&totals, &[5000.0, mean], 1e-5);

    assert_eq!(table.rows("SELECT id FROM t LIMIT ALL OFFSET 9990").len(), 10);
    assert_eq!(table.text("SELECT 1 limit all"), "1");
    assert_eq!(table.text("SELECT all FROM (SELECT 2 AS all)"), "2");
    assert_eq!(table.rows("CORRELATE DIMENSIONS WITH v FROM t LIMIT ALL").len(), 16);
}

//! `SIMILAR TO` against brute force, and the faults that vector searches are prone to.

use landql::{IndexKind, Search, Value};

use crate::support::{Row, Scratch, assert_close, km, landscape, on_lattice, ranked};

/// Every way to search a table that has every index.
fn plans(s: &Scratch, table: &str) -> Vec<String> {
    let names = IndexKind::OWN.map(IndexKind::name);
    for name in names {
        s.run(&format!("CREATE INDEX ON {table} USING {name}"));
    }

    ["".into(), "EXACT".into()]
        .into_iter()
        .chain(names.map(|name| format!("USING {name}")))
        .collect()
}

fn vector(axes: &[f32]) -> String {
    format!("VECTOR {axes:?}")
}

fn ids(s: &Scratch, clauses: &str) -> Vec<i64> {
    s.numbers(&format!("SELECT id FROM t SIMILAR TO {clauses}"))
        .into_iter()
        .map(|id| id as i64)
        .collect()
}

fn first_ids(ranked: &[(i64, f64)], count: usize) -> Vec<i64> {
    ranked.iter().take(count).map(|hit| hit.0).collect()
}

fn unit(vector: impl IntoIterator<Item = f32>) -> Vec<f32> {
    let vector: Vec<f32> = vector.into_iter().collect();
    let length = vector.iter().map(|axis| axis * axis).sum::<f32>().sqrt();
    vector.iter().map(|axis| axis / length).collect()
}

fn mean_direction<'a>(rows: impl Iterator<Item = &'a Row>) -> Vec<f32> {
    unit(
        rows.map(|row| unit(row.vector.clone()))
            .reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect())
            .unwrap(),
    )
}

#[test]
fn exact_search_equals_brute_force_in_any_dimension_and_encoding() {
    for (dimension, lattice) in
        [(64, false), (64, true), (3, false), (33, false), (768, false), (4096, false)]
    {
        let mut rows = landscape(if dimension > 100 { 100 } else { 1500 }, 2, dimension, 1);
        for axis in rows.iter_mut().filter(|_| lattice).flat_map(|row| &mut row.vector) {
            *axis = on_lattice(*axis);
        }
        let s = Scratch::with("t", &rows);
        assert_eq!(s.text("DESCRIBE t").contains("8-bit"), lattice);
        for query in landscape(5, 1, dimension, 2) {
            let truth = ranked(&rows, &query.vector, |row| row.year == 2021 && row.v > 0.0);
            let hits = s
                .db
                .search("t", &query.vector, Search::top(20).filter("year = 2021 AND v > 0").exact())
                .unwrap();
            let found: Vec<_> = hits.iter().map(|hit| hit.similarity).collect();
            let within = if lattice { 1e-7 } else { 2e-5 };
            let best: Vec<f64> = truth.iter().take(20).map(|hit| hit.1).collect();
            assert_close(&found, &best, within);

            let cosine_of = |rowid: i64| truth.iter().find(|row| row.0 == rowid).unwrap().1;
            let cosines: Vec<f64> = hits.iter().map(|hit| cosine_of(hit.rowid)).collect();
            assert_close(&found, &cosines, within);
        }
    }
}

#[test]
fn every_anchor_stands_for_the_right_direction() {
    let rows = landscape(800, 3, 64, 3);
    let s = Scratch::with("t", &rows);
    s.insert("other", &landscape(4, 1, 64, 4));
    let a = &rows[30];
    let b = &rows[302];
    let point = format!("POINT({}, {})", a.lon + 0.001, a.lat);
    let unlike = unit(a.vector.clone())
        .iter()
        .zip(unit(b.vector.clone()))
        .map(|(a, b)| 2.0 * a - b)
        .collect();

    let cases = [
        (point.clone(), rows[32].vector.clone()),
        (format!("{point} IN 2020"), a.vector.clone()),
        ("ROWS (v > 0.8)".into(), mean_direction(rows.iter().filter(|row| row.v > 0.8))),
        ("ROWS (id < 2) OF other".into(), mean_direction(landscape(2, 1, 64, 4).iter())),
        (format!("{point} IN 2020, {}", vector(&b.vector)), mean_direction([a, b].into_iter())),
        ("ROWS (id = 30) UNLIKE ROWS (id = 302)".into(), unlike),
    ];

    for (anchor, direction) in cases {
        let truth: Vec<_> =
            ranked(&rows, &direction, |_| true).into_iter().take(10).map(|hit| hit.1).collect();
        assert_close(
            &s.numbers(&format!("SELECT similarity FROM t SIMILAR TO {anchor}")),
            &truth,
            2e-5,
        );
    }

    for hit in s
        .numbers(&format!(
            "SELECT lon, lat, distance_km FROM t SIMILAR TO {point}, ROWS (id = 302)"
        ))
        .chunks(3)
    {
        assert_close(&hit[2..], &[km((a.lon + 0.001, a.lat), (hit[0], hit[1]))], 1e-6);
    }
}

#[test]
fn sites_are_thinned_as_a_greedy_pass_would() {
    let rows = landscape(1200, 3, 64, 5);
    let s = Scratch::with("t", &rows);
    let anchor = &rows[9];
    let place = |id: i64| (rows[id as usize].lon, rows[id as usize].lat);
    for (clause, apart, own) in [
        ("DISTINCT SITES", 1e-9, false),
        ("SPREAD 400 KM", 400.0, true),
        ("SPREAD 2500 KM DISTINCT SITES", 2500.0, false),
    ] {
        let mut kept: Vec<i64> = Vec::new();
        for (id, _) in
            ranked(&rows, &anchor.vector, |row| row.year < 2022 && (own || row.lon != anchor.lon))
        {
            if kept.len() < 8 && kept.iter().all(|&other| km(place(id), place(other)) >= apart) {
                kept.push(id);
            }
        }
        assert_eq!(
            ids(&s, &format!("ROWS (id = 9) {clause} WHERE year < 2022 LIMIT 8")),
            kept,
            "{clause}"
        );
        let through_subquery = s.numbers(&format!(
            "SELECT id FROM (SELECT * FROM t) SIMILAR TO \
            ROWS (id = 9) {clause} WHERE year < 2022 LIMIT 8"
        ));
        let through_subquery: Vec<i64> = through_subquery.iter().map(|&id| id as i64).collect();
        assert_eq!(through_subquery, kept, "{clause}");
    }
}

#[test]
fn thresholds_and_windows_work_on_the_hits() {
    let rows = landscape(1500, 2, 64, 6);
    let s = Scratch::with("t", &rows);
    let truth = ranked(&rows, &rows[0].vector, |_| true);
    plans(&s, "t");
    let between = |rank: usize| (truth[rank - 1].1 + truth[rank].1) / 2.0;
    let like = |clauses: &str| ids(&s, &format!("ROWS (id = 0) {clauses}"));
    assert_eq!(like(&format!("WHERE similarity > {}", between(57))).len(), 57);
    assert_eq!(like(&format!("WHERE {} <= similarity LIMIT 3", between(57))), first_ids(&truth, 3));
    assert_eq!(
        like(&format!("WHERE similarity BETWEEN {} AND {}", between(40), between(5))).len(),
        35
    );
    assert_eq!(
        like(&format!("EXACT WHERE similarity < {} LIMIT 2", between(900))),
        first_ids(&truth[900..], 2)
    );
    assert_eq!(like("EXACT WHERE similarity < 1 LIMIT 2 OFFSET 3"), first_ids(&truth[4..], 2));

    let mut top = first_ids(&truth, 10);
    top.sort();
    assert_eq!(like("EXACT ORDER BY id"), top);
}

#[test]
fn a_join_filters_before_the_best_are_picked() {
    let rows = landscape(500, 1, 64, 7);
    let s = Scratch::with("t", &rows);
    s.run("CREATE TABLE extra AS SELECT id, id % 5 AS class, 0.5 AS similarity FROM t");
    let found = s.numbers(
        "SELECT t.id, extra.similarity FROM t JOIN extra USING (id) SIMILAR TO \
        ROWS (id = 1) WHERE class = 3 LIMIT 4",
    );
    let best = first_ids(&ranked(&rows, &rows[1].vector, |row| row.id % 5 == 3), 4);
    let expected: Vec<f64> = best.into_iter().flat_map(|id| [id as f64, 0.5]).collect();
    assert_eq!(found, expected);
}

#[test]
fn every_plan_gives_all_the_rows_owed_and_none_that_fail() {
    let rows = landscape(4000, 2, 64, 8);
    let s = Scratch::with("t", &rows);
    let query = rows.iter().min_by(|a, b| a.lon.total_cmp(&b.lon)).unwrap();
    type Passes<'a> = &'a dyn Fn(&Row) -> bool;
    let filters: [(&str, Passes); 5] = [
        ("id % 1000 = 7", &|row| row.id % 1000 == 7),
        ("id = -1", &|_| false),
        ("tag = 't3' AND year = 2021", &|row| row.id % 7 == 3 && row.year == 2021),
        ("WITHIN BOX(-83, 44, -80, 48)", &|row| row.lon >= -83.0 && row.lat >= 44.0),
        ("distance_km > 3000", &|row| km((query.lon, query.lat), (row.lon, row.lat)) > 3000.0),
    ];

    for plan in plans(&s, "t") {
        for ((filter, passes), k) in
            filters.iter().flat_map(|filter| [(filter, 10), (filter, 5000)])
        {
            let truth = ranked(&rows, &query.vector, passes);
            let mut found =
                ids(&s, &format!("ROWS (id = {}) {plan} WHERE {filter} LIMIT {k}", query.id));
            assert!(found.iter().all(|&id| passes(&rows[id as usize])), "{plan} {filter}");
            assert!(
                first_ids(&truth, k).iter().filter(|id| found.contains(id)).count() * 10
                    >= found.len() * 8,
                "{plan} {filter}"
            );
            found.sort();
            found.dedup();
            assert_eq!(found.len(), k.min(truth.len()), "{plan} {filter}");
        }
    }
}

#[test]
fn every_plan_follows_deletes_appends_and_compaction() {
    let all = landscape(9000, 2, 64, 9);
    let s = Scratch::with("t", &all[..6000]);
    let query = &all[0].vector;
    let plans = plans(&s, "t");
    let deleted = first_ids(&ranked(&all[..6000], query, |_| true), 1000);
    let check = |rows: &[Row]| {
        let truth = first_ids(&ranked(rows, query, |row| !deleted.contains(&row.id)), 10);
        for plan in &plans {
            s.run("SET recall = 0.999");
            assert_eq!(
                ids(&s, &format!("{} {plan}", vector(query))),
                truth,
                "{plan} on {} rows",
                rows.len()
            );
        }
    };

    s.run(&format!(
        "DELETE FROM t WHERE id IN ({})",
        deleted.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
    ));
    check(&all[..6000]);

    for (start, end) in [(6000, 6500), (6500, 18_000)] {
        s.insert("t", &all[start..end]);
        check(&all[..end]);
    }

    s.run("COMPACT t");
    check(&all);
    assert_eq!(s.text("SELECT count(*), bool_and(rowid = id) FROM t"), "17000,true");
}

#[test]
fn identical_vectors_neither_trap_a_search_nor_change_its_order() {
    let mut rows = landscape(7000, 1, 64, 10);
    let copy = rows[0].vector.clone();
    for row in &mut rows[..5000] {
        row.vector = copy.clone();
    }

    let s = Scratch::with("t", &rows);
    for plan in plans(&s, "t") {
        let first_ten: Vec<i64> = (0..10).collect();
        assert_eq!(ids(&s, &format!("ROWS (id = 0) {plan}")), first_ten, "{plan}");
        assert_eq!(
            s.text(&format!(
                "SELECT count(*), min(similarity) FROM t SIMILAR TO ROWS (id = 0) {plan} LIMIT 5000"
            )),
            "5000,1.0",
            "{plan}"
        );
        let found_themselves = (5000..5200)
            .filter(|id| ids(&s, &format!("ROWS (id = {id}) {plan} LIMIT 1")) == [*id])
            .count();
        assert!(found_themselves >= 195, "{plan}: {found_themselves}");
    }
}

#[test]
fn an_index_may_hold_no_rows_or_one_or_only_copies() {
    let one = landscape(1, 1, 64, 11);
    for count in [0, 1, 300] {
        let s = Scratch::with("t", &vec![one[0].clone(); count]);
        for plan in plans(&s, "t") {
            assert_eq!(
                ids(&s, &format!("{} {plan}", vector(&one[0].vector))).len(),
                count.min(10),
                "{plan} on {count}"
            );
            assert_eq!(
                ids(&s, &format!("{} {plan}", vector(&[1.0; 64]))).len(),
                count.min(10),
                "{plan} on {count}"
            );
        }
    }
}

#[test]
fn values_without_a_direction_are_errors() {
    let s = Scratch::with("t", &landscape(50, 1, 3, 12));
    for plan in plans(&s, "t") {
        let bound = s.db.query(
            &format!("SELECT id FROM t SIMILAR TO VECTOR ? {plan}"),
            &[Value::Vector(vec![1.0, f32::NAN, 0.0])],
        );
        assert!(bound.unwrap_err().message().contains("no direction"));
    }

    for bad in [[0.0; 3], [1.0, f32::NAN, 0.0], [f32::INFINITY, 1.0, 0.0]] {
        assert!(
            s.db.search("t", &bad, Search::top(1)).unwrap_err().message().contains("no direction")
        );
    }
}

#[test]
fn typed_search_agrees_with_statements_and_sees_new_commits() {
    let rows = landscape(600, 2, 64, 13);
    let s = Scratch::with("t", &rows);
    let search = Search::top(5).filter("year = 2021");
    let queries: Vec<_> = rows[..6].iter().map(|row| &row.vector).collect();
    for (query, hits) in queries.iter().zip(s.db.search_many("t", &queries, search).unwrap()) {
        let expected = s.numbers(&format!(
            "SELECT rowid, similarity FROM t SIMILAR TO {} WHERE year = 2021 LIMIT 5",
            vector(query)
        ));
        assert_eq!(
            hits.iter().flat_map(|hit| [hit.rowid as f64, hit.similarity]).collect::<Vec<_>>(),
            expected
        );
    }

    assert_eq!(s.db.search("t", queries[1], search).unwrap()[0].rowid, 1);
    s.run("DELETE FROM t WHERE id = 1");
    assert_ne!(s.db.search("t", queries[1], search).unwrap()[0].rowid, 1);

    let above = s.db.search("t", queries[0], Search::top(usize::MAX).at_least(0.8)).unwrap();
    assert_eq!(
        above.len(),
        ranked(&rows, queries[0], |row| row.id != 1).iter().filter(|hit| hit.1 >= 0.8).count()
    );
}

#[test]
fn a_threshold_gets_every_row_on_every_plan() {
    let rows = landscape(4000, 1, 64, 14);
    let s = Scratch::with("t", &rows);
    let truth = ranked(&rows, &rows[0].vector, |_| true);
    s.run("SET recall = 0.5");
    for (plan, limit) in plans(&s, "t")
        .iter()
        .flat_map(|plan| [(plan, ""), (plan, "LIMIT 700"), (plan, "LIMIT 900")])
    {
        let floor = (truth[699].1 + truth[700].1) / 2.0;
        let found = ids(&s, &format!("ROWS (id = 0) {plan} WHERE similarity > {floor} {limit}"));
        assert_eq!(found.len(), 700, "{plan} {limit}");
    }
}

#[test]
fn faiss_is_searched_when_asked_for_or_says_how_to_get_it() {
    let rows = landscape(3000, 1, 64, 16);
    let s = Scratch::with("t", &rows);
    let create = "CREATE INDEX ON t USING faiss OPTIONS (factory = 'IVF16,Flat', nprobe = 16)";
    if !cfg!(feature = "faiss-system") {
        return s.fails(create, &["--features faiss"]);
    }

    s.run(create);
    let query = "SELECT id FROM t SIMILAR TO ROWS (id = 0)";
    assert!(
        s.text(&format!("EXPLAIN ANALYZE {query} USING faiss")).contains("faiss index (")
            && !s.text(&format!("EXPLAIN {query}")).contains("faiss")
    );
    assert_eq!(
        ids(&s, "ROWS (id = 0) USING faiss"),
        first_ids(&ranked(&rows, &rows[0].vector, |_| true), 10)
    );
    assert_eq!(
        ids(&s, "ROWS (id = 0) USING faiss WHERE lon > -81"),
        first_ids(&ranked(&rows, &rows[0].vector, |row| row.lon > -81.0), 10)
    );

    s.run("DELETE FROM t WHERE id = 0");
    assert_eq!(
        ids(&s, &format!("{} USING faiss", vector(&rows[0].vector))),
        first_ids(&ranked(&rows, &rows[0].vector, |row| row.id > 0), 10)
    );
    s.fails("CREATE INDEX ON t USING faiss OPTIONS (factory = 'nonsense')", &["FAISS"]);
}

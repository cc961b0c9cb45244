//! `WITH`, `UNION` and `VALUES`.

use super::{Twins, generated};
use crate::support::{Row, Scratch, assert_close, landscape, ranked};

#[test]
fn named_queries() {
    let forms = [
        "WITH q AS (SELECT id, {any} AS k FROM a WHERE {B}) SELECT k, count(*) FROM q GROUP BY k",
        "WITH p (n, k) AS (SELECT id, {I} FROM a WHERE {B}), q AS (SELECT k, max(n) AS n FROM p \
         GROUP BY k) SELECT p.n, q.n FROM p JOIN q ON p.k = q.k",
        "WITH q AS (SELECT id FROM a WHERE {B}) SELECT id, (SELECT max(id) FROM q) FROM b WHERE \
         id {not}IN (SELECT id FROM q)",
        "WITH a AS (SELECT * FROM b) SELECT id, {any} FROM a WHERE {B}",
        "SELECT a.id, k FROM (WITH a AS (SELECT * FROM b) SELECT id, {any} AS k FROM a) AS q \
         JOIN a ON a.id = q.id + 500",
    ];
    generated(&["a"], &forms, 100);
}

#[test]
fn unions() {
    let forms = [
        "SELECT {I} AS p, {T} AS q FROM a WHERE {B} UNION {all}SELECT {F}, {T} FROM a WHERE {B}",
        "SELECT {I} FROM a WHERE {B} UNION {all}SELECT i FROM b UNION {all}VALUES (1), (NULL), (1) \
         UNION {all}SELECT NULL",
        "SELECT {T} AS k, id FROM a WHERE {B} UNION {all}SELECT s, id FROM b ORDER BY k {way}, \
         2 {way} LIMIT 30 OFFSET 3",
        "SELECT s, count(*) FROM (SELECT * FROM a WHERE {B} UNION {all}SELECT * FROM b) GROUP BY s",
        "SELECT id FROM a WHERE {I} {not}IN (SELECT i FROM b WHERE x > 0 UNION VALUES (3), (600))",
    ];
    generated(&["a"], &forms, 100);
}

#[test]
fn members_in_brackets_and_lists_of_values() {
    let twins = Twins::new();
    twins.agree_with(
        "(SELECT id FROM a ORDER BY id DESC LIMIT 3) UNION ALL (SELECT i FROM b UNION SELECT 7) \
         ORDER BY -id ASC",
        "SELECT * FROM (SELECT * FROM (SELECT id FROM a ORDER BY id DESC LIMIT 3) UNION ALL \
         SELECT * FROM (SELECT i FROM b UNION SELECT 7)) ORDER BY -id ASC",
    );
    twins.agree("VALUES (1, 'a', NULL), (2.5, NULL, NULL), ((SELECT max(id) FROM b), 'c', NULL)");
    twins.agree_with(
        "SELECT id, name FROM a JOIN (VALUES (1, 'one'), (2, 'two')) AS v (i, name) USING (i)",
        "WITH v (i, name) AS (VALUES (1, 'one'), (2, 'two')) \
         SELECT id, name FROM a JOIN v USING (i)",
    );
}

#[test]
fn stacked_tables_keep_each_embedding_with_its_row() {
    let rows = landscape(400, 1, 8, 1);
    let s = Scratch::with("first", &rows[..250]);
    s.insert("rest", &rows[200..]);
    s.run("CREATE TABLE turned AS SELECT tag, lat, lon, v, year, id, embedding FROM rest");

    let stacked = "SELECT * FROM first UNION ALL SELECT * FROM turned WHERE id >= 250";
    s.run(&format!("CREATE TABLE stacked AS {stacked}"));
    s.run(
        "CREATE TABLE merged AS SELECT * FROM first UNION SELECT * FROM first
          UNION SELECT * FROM rest WHERE id >= 250;
        CREATE TABLE added AS SELECT * FROM first;
        INSERT INTO added SELECT * FROM turned WHERE id >= 250",
    );

    let cells = |row: &Row| [row.id as f64, row.lon, row.lat, row.vector[5].into()];
    let expected: Vec<f64> = rows.iter().flat_map(cells).collect();
    let query = &rows[300].vector;
    let best: Vec<f64> =
        ranked(&rows, query, |_| true)[..5].iter().map(|hit| hit.0 as f64).collect();

    for source in ["stacked", "merged", "added", "named"] {
        let with = format!("WITH named AS ({stacked})");
        let found =
            s.numbers(&format!("{with} SELECT id, lon, lat, A05 FROM {source} ORDER BY id"));
        assert_close(&found, &expected, 1e-4);
        let search = format!("{with} SELECT id FROM {source} SIMILAR TO VECTOR {query:?} LIMIT 5");
        assert_eq!(s.numbers(&search), best);
    }
}

#[test]
fn a_verb_reads_a_named_query_as_it_does_a_subquery() {
    let s = Scratch::with("t", &landscape(150, 2, 8, 2));
    let rows = "(SELECT * FROM t WHERE id % 3 > 0)";
    for verb in ["VALIDATE v FROM @", "PREDICT v FROM @ FOR @", "CORRELATE A01 WITH v FROM @"] {
        let expected = s.text(&verb.replace('@', rows));
        let named = verb.replace('@', "t");
        assert_eq!(s.text(&format!("WITH t AS {rows} {named}")), expected);
        assert_eq!(s.text(&format!("WITH t AS {rows}, r AS ({named}) SELECT * FROM r")), expected);
    }

    s.run(&format!("CREATE MODEL named AS WITH t AS {rows} PREDICT v FROM t"));
    s.run(&format!("CREATE MODEL plain AS PREDICT v FROM {rows}"));
    let predictions = |model| s.text(&format!("PREDICT USING MODEL {model} FOR t"));
    assert_eq!(predictions("named"), predictions("plain"));
}

#[test]
fn long_chains_run_or_are_refused() {
    let s = Twins::new().ours;
    let chain = |links: usize, link: &str| {
        let step = |n: usize| format!("q{n} AS ({})", link.replace('@', &format!("q{}", n - 1)));
        let steps: Vec<_> = (1..=links).map(step).collect();
        format!("WITH q0 AS (SELECT 0 AS n), {} SELECT max(n) FROM q{links}", steps.join(", "))
    };

    let doubling = "SELECT x.n + y.n + 1 AS n FROM @ x JOIN @ y ON x.n = y.n";
    assert_eq!(s.text(&chain(8, doubling)), "255");
    s.fails(&chain(60, doubling), &["more than 10,000 times"]);

    let grouping = "SELECT max(n) + 1 AS n FROM @";
    assert_eq!(s.text(&chain(245, grouping)), "245");
    s.fails(&chain(5000, grouping), &["over 500 steps"]);

    let many = "SELECT 1 UNION ALL ".repeat(3000);
    assert_eq!(s.text(&format!("SELECT count(*) FROM ({many} SELECT 1)")), "3001");
}

//! A search tests its filter in several ways, as it learns more. Each gives the same rows.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use landql::{Database, Hit, IndexKind, Progress, Search};

use crate::support::{Scratch, landscape};

/// The tasks that have begun.
#[derive(Default)]
struct Tasks(Mutex<BTreeSet<String>>);

impl Progress for Tasks {
    fn begin(&self, task: &str, _: u64) {
        self.0.lock().unwrap().insert(task.into());
    }
}

/// A table with a column of each kind, an index, deleted rows, and rows that are newer than it.
fn varied_table() -> Scratch {
    let s = Scratch::with("plain", &landscape(22_000, 3, 16, 7));
    let columns = "id, lon, lat, year, v, embedding, CASE WHEN id % 7 > 0 THEN v * v END AS gappy,
        id % 3 = 0 AS flag, 9007199254740990 + id % 5 AS huge, 'class ' || id % 4 AS long_name,
        CASE WHEN v > 0.3 THEN 'rye' WHEN v < -0.3 THEN 'ryegrass' END AS crop";
    s.run(&format!(
        "CREATE TABLE t AS SELECT {columns} FROM plain WHERE id % 40 > 0;
        CREATE INDEX ON t USING ivf;
        DELETE FROM t WHERE id % 11 = 0;
        INSERT INTO t SELECT {columns} FROM plain WHERE id % 40 = 0"
    ));
    s
}

fn filters() -> Vec<String> {
    let many: Vec<_> = (0..70).map(|step| format!("v > {}", f64::from(step) / 200.0)).collect();
    let written = [
        "year = 2021",
        "year = 2021 AND v BETWEEN 0.1 AND 0.2",
        "v < -0.5 OR v > 0.7",
        "NOT v > 0.3 AND v <> 0",
        "gappy IS NULL AND v > 0",
        "gappy > 0.2",
        "flag AND year <> 2020",
        "huge = 9007199254740992",
        "huge > 9007199254740992.0",
        "crop = 'rye'",
        "crop IN ('ryegrass', 'oats') AND gappy < 0.5",
        "crop IS NULL",
        "long_name = 'class 2'",
        "id % 50 = 3",
        "id = 1234",
        "v > 100",
        "year = 2022 AND WITHIN BOX(-100, 32, -90, 40)",
        "NOT WITHIN 900 KM OF POINT(-95, 38) AND v > 0",
    ];
    written.map(String::from).into_iter().chain([many.join(" AND ") + " AND flag"]).collect()
}

#[test]
fn what_searches_learn_never_changes_their_hits() {
    let s = varied_table();
    let queries: Vec<_> = landscape(40, 1, 16, 8).into_iter().map(|row| row.vector).collect();
    let tasks = Arc::new(Tasks::default());
    let practised = Database::open(s.db.path()).unwrap().with_progress(tasks.clone());

    for filter in filters() {
        let by_index = |db: &Database, filter: &str, query: &[f32]| -> Vec<Hit> {
            db.search("t", query, Search::top(10).filter(filter).using(IndexKind::Ivf)).unwrap()
        };
        let passing = s.numbers(&format!("SELECT rowid FROM t WHERE {filter}"));
        let passing: BTreeSet<i64> = passing.into_iter().map(|rowid| rowid as i64).collect();

        // An exact search has this handle find and remember all the rows.
        let truth =
            s.db.search_many("t", &queries, Search::top(10).filter(&filter).exact()).unwrap();
        let mut right = 0;
        for (number, (query, truth)) in queries.iter().zip(&truth).enumerate() {
            let hits = by_index(&s.db, &filter, query);
            assert_eq!(hits.len(), passing.len().min(10), "{filter}");
            assert!(hits.iter().all(|hit| passing.contains(&hit.rowid)), "{filter}");
            right += hits.iter().filter(|hit| truth.contains(hit)).count();

            // With another spelling each time, this one has only its sketches to go by.
            assert_eq!(
                by_index(&practised, &format!("{filter} -- {number}"), query),
                hits,
                "{filter}"
            );
            if number % 8 == 0 {
                let fresh = Database::open(s.db.path()).unwrap();
                assert_eq!(by_index(&fresh, &filter, query), hits, "{filter}");
            }
        }
        let owed: usize = truth.iter().map(Vec::len).sum();
        assert!(right as f64 >= 0.95 * owed as f64, "{right} of {owed}: {filter}");
    }

    let tasks = tasks.0.lock().unwrap();
    for column in ["year", "v", "gappy", "flag", "huge", "crop", "long_name"] {
        assert!(tasks.contains(&format!("Sketching {column}")), "{column}: {tasks:?}");
    }
}

#[test]
fn a_condition_that_fails_on_a_row_that_is_met_is_an_error() {
    let rows = landscape(50_000, 1, 16, 9);
    let s = Scratch::with("t", &rows);
    s.run("CREATE INDEX ON t USING ivf");

    // It overflows in just the row that is most like the query.
    let filter = "9223372036854775807 + CASE WHEN id = 77 THEN 1 ELSE 0 END > id";
    let search = Search::top(10).filter(filter).using(IndexKind::Ivf);
    let error = s.db.search("t", &rows[77].vector, search).unwrap_err();
    assert!(error.to_string().contains(filter), "{error}");
}

#[test]
fn deleted_rows_do_not_count_towards_the_choice_of_an_index() {
    let s = Scratch::with("t", &landscape(6000, 3, 16, 7));
    s.run("CREATE INDEX ON t USING ivf; DELETE FROM t WHERE year = 2021 AND id % 400 > 0");

    let plan = s.text("EXPLAIN SELECT id FROM t SIMILAR TO ROWS (id = 0) WHERE year = 2021");
    assert!(plan.contains("by exact scan"), "{plan}");
}

//! Errors, parameters, cancellation and sharing.

mod alter;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use landql::{Database, ErrorKind, Progress, Value};

use crate::support::{Scratch, landscape};

#[test]
fn an_error_underlines_its_place_and_suggests_a_name() {
    let s = Scratch::with("plots", &landscape(5, 1, 4, 1));
    let error = s.db.query("SELECT id,\n  yaer FROM plots", &[]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "there is no column yaer\n  |\n2 |   yaer FROM plots\n  |   ^^^^\n  |\n  = help: did you \
         mean year?"
    );
    assert_eq!((error.kind(), error.span()), (ErrorKind::Invalid, Some(13..17)));
}

#[test]
fn parameters_are_values_and_never_syntax() {
    let s = Scratch::with("t", &landscape(20, 1, 4, 4));
    let hostile = "t1' OR '1' = '1";
    let rows =
        s.db.query(
            "SELECT ?, count(*) FROM t WHERE tag = ? OR id < ? LIMIT ?",
            &[hostile.into(), hostile.into(), 2.into(), 1.into()],
        )
        .unwrap()
        .rows();
    assert_eq!(rows.unwrap(), [[Value::from(hostile), 2.into()]]);

    s.db.execute("DELETE FROM t WHERE id < ?; DELETE FROM t WHERE id > ?", &[3.into(), 4.into()])
        .unwrap();
    assert_eq!(s.text("SELECT id FROM t ORDER BY id"), "3|4");
    assert!(s.db.query("SELECT ?", &[]).unwrap_err().message().contains("1 ?"));
}

#[test]
fn reading_makes_nothing_and_read_only_changes_nothing() {
    let s = Scratch::new();
    for statement in ["SHOW TABLES", "SELECT 1", "DELETE FROM t", "DROP TABLE t", "CHECK"] {
        s.fails(statement, &["no database"]);
    }

    s.run("DROP TABLE IF EXISTS t; SET recall = 0.9");
    assert!(!s.db.path().exists() && Database::open_read_only(s.db.path()).is_err());
    s.insert("t", &landscape(5, 1, 4, 5));
    let reader = Database::open_read_only(s.db.path()).unwrap();
    assert!(reader.execute("DELETE FROM t", &[]).unwrap_err().message().contains("read-only"));
    assert_eq!(reader.query("SELECT id FROM t", &[]).unwrap().rows().unwrap().len(), 5);
}

/// Cancels once it has been asked a number of times.
struct Fuse(AtomicUsize);

impl Progress for Fuse {
    fn cancelled(&self) -> bool {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_err()
    }
}

#[test]
fn a_cancelled_statement_changes_nothing() {
    let s = Scratch::with("t", &landscape(3000, 1, 8, 6));
    s.run(&format!("EXPORT t TO '{}'", s.path("t.csv")));
    let import = format!("IMPORT '{}' INTO t", s.path("t.csv"));
    for statement in [
        &import,
        "CREATE INDEX ON t USING ivf",
        "DELETE FROM t WHERE v > 0",
        "CREATE TABLE u AS PREDICT v FROM t",
    ] {
        let before = s.text("SHOW TABLES");
        let cancelled = (0..).map(|step| step * step).map_while(|fuse| {
            let error =
                s.db.clone()
                    .with_progress(Arc::new(Fuse(fuse.into())))
                    .execute(statement, &[])
                    .err()?;
            assert_eq!(
                (error.kind(), s.text("SHOW TABLES")),
                (ErrorKind::Cancelled, before.clone()),
                "{statement}"
            );
            Some(())
        });
        assert!(cancelled.count() > 0 && s.text("SHOW TABLES") != before, "{statement}");
    }
}

#[test]
fn results_stream_from_their_own_snapshot() {
    let s = Scratch::with("t", &landscape(40_000, 1, 2, 7));
    let mut results = s.db.query("SELECT id FROM t", &[]).unwrap();
    let first = results.next().unwrap().unwrap().num_rows();
    s.run("DROP TABLE t");
    assert!(first < 10_000 && first + results.rows().unwrap().len() == 40_000);
}

#[test]
fn writers_take_turns_while_readers_see_whole_commits() {
    let rows = landscape(50, 1, 4, 8);
    let s = Scratch::with("t", &rows);
    std::thread::scope(|scope| {
        let writers = [0, 1].map(|_| {
            scope.spawn(|| {
                let own = Scratch {
                    db: Database::open(s.db.path()).unwrap(),
                    dir: tempfile::tempdir().unwrap(),
                };
                for round in 0..15 {
                    own.insert("t", &rows);
                    own.run(if round % 4 == 0 { "COMPACT t" } else { "" });
                }
            })
        });
        while writers.iter().any(|writer| !writer.is_finished()) {
            assert_eq!(
                s.text("SELECT count(*) % 50, count(*) = count(DISTINCT rowid) FROM t"),
                "0,true"
            );
        }
    });

    assert_eq!(s.text("SELECT count(*) FROM t"), "1550");
}

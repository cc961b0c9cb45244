//! A table that keeps changing stays small on disk, and in few files.

use super::csv;
use super::disk::{FaultyDisk, image};
use crate::support::{Scratch, landscape};

fn scratch() -> Scratch {
    let s = Scratch::new();
    Scratch { db: FaultyDisk::sound().open(s.db.path()), ..s }
}

#[test]
fn replacing_everything_twenty_times_takes_at_most_twice_the_room() {
    let s = scratch();
    let rows = landscape(2000, 1, 8, 1);
    let import = |name: &str, text: String| format!("IMPORT '{}' INTO t", s.file(name, text));
    let all = import("all.csv", csv(&rows));
    let half = import("half.csv", csv(&rows[..1000]));
    let rest = import("rest.csv", csv(&rows[1000..]));
    let join = import("v.csv", "id,v\n1,2".into());
    let size = || image(s.db.path()).values().map(Vec::len).sum::<usize>();
    s.run(&all);
    let first = size();

    for statements in [
        format!("{all} REPLACE"),
        format!("{all} KEY (id)"),
        format!("{half} KEY (id); {rest} KEY (id)"),
        format!("{join} JOIN ON (id)"),
        format!("DELETE FROM t; {all}"),
        "CREATE OR REPLACE TABLE t AS SELECT * FROM t".into(),
        "ALTER TABLE t ADD w AS v; ALTER TABLE t DROP v; ALTER TABLE t RENAME w TO v".into(),
    ] {
        for _ in 0..20 {
            s.run(&statements);
            assert!(size() <= 2 * first, "{statements}");
        }
        assert_eq!(s.text("SELECT count(*) FROM t"), "2000");
    }
}

/// The most files that a table has while it is appended to.
fn most_files(s: &Scratch, appends: usize, rows: usize) -> usize {
    let rows = landscape(rows, 1, 4, 1);
    let files = (0..appends).map(|_| {
        s.insert("t", &rows);
        s.db.path().read_dir().unwrap().count()
    });
    files.max().unwrap()
}

#[test]
fn small_appends_are_merged() {
    let s = scratch();
    assert!(most_files(&s, 400, 2) <= 24);
    assert_eq!(s.text("SELECT count(DISTINCT rowid) FROM t"), "800");
}

#[test]
fn so_are_those_under_an_index() {
    let s = scratch();
    s.insert("t", &landscape(10, 1, 4, 1));
    s.run("CREATE INDEX ON t USING ivf");
    assert!(most_files(&s, 24, 5000) < 24);
    assert_eq!(
        s.text("SELECT count(*) FROM t SIMILAR TO ROWS (id = 4999) WHERE similarity > 0.99999999"),
        "24"
    );
}

//! `INSERT` and `UPDATE`.

use landql::Database;

use super::{Twins, Writer, for_sqlite};
use crate::support::{Scratch, landscape, rng};

#[test]
fn both_leave_the_same_rows() {
    // The remainders keep the values from growing from one statement to the next.
    let forms = [
        "UPDATE a SET i = {I} % 7 WHERE {B}",
        "UPDATE a SET s = substr({T}, 1, 7), x = {I} % 9, i = length(s) WHERE {B} AND id % 3 = 0",
        "UPDATE a SET x = (SELECT max(x) FROM a WHERE id < 9) - i / 4.0",
        "UPDATE a SET s = NULL WHERE id = 700",
        "INSERT INTO a (s, id) SELECT {T}, id + 1 FROM a WHERE {B} AND id % 97 = 0",
        "INSERT INTO a SELECT * FROM b WHERE id % 9 = 2",
        "INSERT INTO a VALUES (5, NULL, 2, 'ab'), (600, 3, -0.5, NULL)",
    ];
    let twins = Twins::new();
    let mut writer = Writer { rng: rng(5), tables: &["a"] };
    for _ in 0..50 {
        let statement = writer.fill(&forms, 2);
        let count = twins.sqlite.execute(&for_sqlite(&statement), []).expect(&statement);
        assert_eq!(twins.ours.text(&statement), count.to_string(), "{statement}");
        twins.agree("SELECT * FROM a");
        // The statistics of blocks must be those of the new values.
        twins.agree(&writer.fill(&["SELECT count(*) FROM a WHERE {B}"], 1));
    }
    twins.ours.run("CHECK");
}

#[test]
fn an_update_of_many_rows_puts_each_value_in_its_own() {
    let s = Scratch::with("t", &landscape(1000, 10, 2, 1));
    assert_eq!(s.text("UPDATE t SET v = -id WHERE id % 10 > 0"), "9000");
    assert_eq!(s.text("SELECT count(*) FROM t WHERE (v = -id) = (id % 10 > 0)"), "10000");
}

#[test]
fn a_failure_changes_nothing() {
    let s = Scratch::with("t", &landscape(600, 1, 4, 1));
    s.insert("t", &landscape(300, 1, 4, 2));
    let contents = || s.text("SELECT *, rowid, embedding FROM t") + &s.text("DESCRIBE t");
    let before = contents();

    // Only the last row, which is in the last segment, is at fault.
    let lat = "CASE WHEN rowid = 899 THEN 91 ELSE 0 END";
    s.fails(&format!("UPDATE t SET id = 0.5, lat = {lat}"), &["91 is out of range for lat"]);
    s.fails(&format!("INSERT INTO t (lat, embedding) SELECT {lat}, embedding FROM t"), &["91"]);

    for open in [Database::open_read_only, Database::open_confined] {
        let db: Database = open(s.db.path()).unwrap();
        for statement in ["UPDATE t SET v = 0", "INSERT INTO t SELECT * FROM t"] {
            assert!(db.execute(statement, &[]).unwrap_err().message().contains("read-only"));
        }
    }
    assert_eq!(contents(), before);
}

#[test]
fn a_model_is_current_until_a_row_changes() {
    let s = Scratch::with("t", &landscape(100, 1, 4, 1));
    for (statement, is_current) in [
        ("UPDATE t SET id = 0.5 WHERE id < 0", "true"),
        ("INSERT INTO t SELECT * FROM t WHERE id < 0", "true"),
        ("UPDATE t SET v = 0 WHERE id = 7", "false"),
        ("UPDATE t SET lon = -100 WHERE id = 7", "false"),
        ("INSERT INTO t SELECT * FROM t WHERE id = 7", "false"),
    ] {
        s.run(&format!("CREATE OR REPLACE MODEL m AS PREDICT v FROM t; {statement}"));
        assert_eq!(s.text("SELECT current FROM (SHOW MODELS)"), is_current, "{statement}");
    }
}

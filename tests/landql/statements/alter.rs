//! `ALTER TABLE`.

use crate::support::{Scratch, assert_close, landscape};

#[test]
fn an_added_column_holds_its_expression_in_every_row() {
    let rows = landscape(3000, 2, 4, 1);
    let s = Scratch::with("t", &rows[..5000]);
    s.insert("t", &rows[5000..]);
    s.run("CREATE INDEX ON t USING hnsw; DELETE FROM t WHERE id % 4 = 0");
    let search = "SELECT rowid, similarity FROM t SIMILAR TO ROWS (id = 1) USING hnsw";
    let before = s.rows(search);
    // A deleted row would fail the cast.
    s.run(
        "ALTER TABLE t ADD COLUMN wet AS v > 0; ALTER TABLE t ADD first AS PC1;
        ALTER TABLE t ADD COLUMN sum AS A01 + (CASE WHEN id % 4 = 0 THEN tag ELSE '2' END)::int;
        ALTER TABLE t ADD COLUMN label AS nullif(tag, 't0') || '!'",
    );
    let live = Vec::from_iter(rows.iter().filter(|row| row.id % 4 > 0));
    let sums = Vec::from_iter(live.iter().map(|row| f64::from(row.vector[1]) + 2.0));
    assert_close(&s.numbers("SELECT sum FROM t ORDER BY id"), &sums, 1e-5);
    assert_close(&s.numbers("SELECT max(abs(first - PC1)) FROM t"), &[0.0], 1e-9);
    let wet = live.iter().filter(|row| row.v > 0.0).count();
    assert_eq!(s.text("SELECT count(*) FROM t WHERE wet"), wet.to_string());
    assert_eq!(s.text("SELECT label FROM t WHERE id IN (6, 7) ORDER BY id"), "t6!|NULL");
    assert_eq!(s.rows(search), before);
}

#[test]
fn a_dropped_column_does_not_come_back_and_a_renamed_one_keeps_its_comment() {
    let s = Scratch::with("t", &landscape(3, 1, 4, 1));
    let values = s.rows("SELECT v FROM t ORDER BY id");
    s.run("COMMENT ON COLUMN t.v IS 'Vigour'; ALTER TABLE t RENAME COLUMN v TO \"Plant vigour\"");
    s.run("ALTER TABLE t DROP COLUMN tag");
    s.fails("SELECT tag FROM t", &["no column tag"]);
    s.run(&format!("IMPORT '{}' INTO t JOIN ON (id)", s.file("tag.csv", "id,tag\n9,x\n")));
    for _ in 0..2 {
        assert_eq!(s.text("SELECT count(tag) FROM t"), "0");
        assert_eq!(s.rows("SELECT \"plant vigour\" FROM t ORDER BY id"), values);
        assert_eq!(
            s.text("SELECT name FROM (DESCRIBE t) WHERE description = 'Vigour'"),
            "Plant vigour"
        );
        s.run("COMPACT t");
    }
}

#[test]
fn a_column_becomes_a_coordinate_or_the_year_only_if_it_can_be_one() {
    let s = Scratch::new();
    s.run("CREATE TABLE t AS SELECT 288 AS east, 44 AS north, 'x' AS word, [1, 2] AS embedding");
    s.fails("ALTER TABLE t RENAME east TO lat", &["288 is out of range for lat"]);
    s.fails("ALTER TABLE t RENAME word TO year", &["year is integer, not text"]);
    s.run("ALTER TABLE t RENAME east TO LON; ALTER TABLE t RENAME north TO lat");
    s.run("ALTER TABLE t ADD Year AS 2020");
    assert_eq!(s.columns("SELECT * FROM t"), "lon,lat,word,year");
    assert_eq!(s.text("SELECT * FROM t WHERE WITHIN BOX(-73, 43, -71, 45)"), "-72.0,44.0,x,2020");
}

#[test]
fn a_change_that_cannot_be_made_changes_nothing() {
    let s = Scratch::with("t", &landscape(3, 1, 4, 1));
    s.run("CREATE TABLE one AS SELECT 1 AS a");
    let before = s.rows("SELECT * FROM t");
    for (change, cause) in [
        ("t ADD COLUMN V AS 1", "already has a column V"),
        ("t ADD COLUMN A03 AS 1", "already has"),
        ("t RENAME v TO rowid", "already has"),
        ("t RENAME v TO tag", "already has"),
        ("t ADD COLUMN c AS avg(v)", "aggregate"),
        ("t ADD COLUMN c AS embedding", "cannot hold vectors"),
        ("t ADD COLUMN c AS tag::int", "cannot be made integer"),
        ("t DROP COLUMN embedding", "cannot be renamed or dropped"),
        ("t DROP COLUMN tga", "did you mean tag?"),
        ("one DROP COLUMN a", "DROP TABLE"),
        ("u DROP COLUMN a", "no table u"),
    ] {
        s.fails(&format!("ALTER TABLE {change}"), &[cause]);
    }
    assert_eq!(s.rows("SELECT * FROM t"), before);
}

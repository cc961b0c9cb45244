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
    let live: Vec<_> = rows.iter().filter(|row| row.id % 4 > 0).collect();
    let sums: Vec<_> = live.iter().map(|row| f64::from(row.vector[1]) + 2.0).collect();
    assert_close(&s.numbers("SELECT sum FROM t ORDER BY id"), &sums, 1e-5);
    assert_close(&s.numbers("SELECT max(abs(first - PC1)) FROM t"), &[0.0], 1e-9);

    let wet = live.iter().filter(|row| row.v > 0.0).count();
    assert_eq!(s.text("SELECT count(*) FROM t WHERE wet"), wet.to_string());
    assert_eq!(s.text("SELECT label FROM t WHERE id IN (6, 7) ORDER BY id"), "t6!|NULL");
    assert_eq!(s.rows(search), before);
}

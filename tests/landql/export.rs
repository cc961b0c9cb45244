//! What is written can be read again, and is safe to open.

use crate::support::{Scratch, landscape};

#[test]
fn export_then_import_gives_the_same_table() {
    let s = Scratch::with("t", &landscape(9000, 1, 64, 1));
    s.run(
        "CREATE TABLE a AS SELECT *, nullif(v > 0, id % 3 = 0) AS flag, id / 1 AS whole, tag \
        || ',\"\n=' AS odd, '=1+' || id AS formula FROM t",
    );
    for file in ["out.csv", "out.tsv", "out.parquet"] {
        s.run(&format!("EXPORT a TO '{0}'; IMPORT '{0}' INTO b REPLACE", s.path(file)));
        assert_eq!(s.text("DESCRIBE a"), s.text("DESCRIBE b"), "{file}");
        assert!(
            s.rows("SELECT *, embedding FROM a ORDER BY id")
                == s.rows("SELECT *, embedding FROM b ORDER BY id"),
            "{file}"
        );
    }
}

#[test]
fn text_in_a_csv_stays_text() {
    let s = Scratch::with("t", &landscape(1, 1, 2, 1));
    s.run(&format!(
        "EXPORT (SELECT '=cmd()' AS \"@a\", '-2+3' AS b, '''+x' AS c, -2.5 AS d, \
        'a-b' AS e) TO '{}'",
        s.path("out.csv")
    ));
    assert_eq!(
        std::fs::read_to_string(s.path("out.csv")).unwrap(),
        "'@a,b,c,d,e\n'=cmd(),'-2+3,''+x,-2.5,a-b\n"
    );
    s.run(&format!("IMPORT '{}' INTO back", s.path("out.csv")));
    assert_eq!(
        (s.columns("SELECT * FROM back"), s.text("SELECT * FROM back")),
        ("@a,b,c,d,e".into(), "=cmd(),-2+3,'+x,-2.5,a-b".into())
    );
}

#[test]
fn a_failed_export_leaves_the_old_file() {
    let s = Scratch::with("t", &landscape(20_000, 1, 2, 1));
    let last = s.numbers("SELECT id FROM t").pop().unwrap();
    for name in ["out.csv", "out.parquet"] {
        let path = s.file(name, "old");
        s.fails(
            &format!("EXPORT (SELECT CASE WHEN id = {last} THEN tag::int END FROM t) TO '{path}'"),
            &["cannot be made integer"],
        );
        assert_eq!(std::fs::read_to_string(path).unwrap(), "old");
    }
    assert_eq!(std::fs::read_dir(s.dir.path()).unwrap().count(), 3);
    s.fails("EXPORT t TO 'out.xyz'", &[".csv, .tsv or .parquet"]);
    s.fails(&format!("EXPORT t TO '{}'", s.path("nowhere/out.csv")), &["folder"]);
}

#[test]
fn made_up_rows_say_so_wherever_they_go() {
    let s = Scratch::new();
    s.db.insert("demo", landql::demo::table(2.0)).unwrap();
    s.run(&format!(
        "CREATE TABLE part AS SELECT * FROM demo LIMIT 5; EXPORT part TO '{0}'; \
        IMPORT '{0}' INTO back",
        s.path("out.parquet")
    ));
    for query in [
        "SELECT 1 FROM back",
        "VALIDATE albedo FROM demo",
        "CORRELATE A00 WITH slope FROM part",
        "INTERPRET POINT(-100, 40) FROM demo",
    ] {
        assert!(s.run(query).contains("is synthetic"), "{query}");
    }
    let mean = |variable: &str, area: &str| {
        s.numbers(&format!("SELECT avg({variable}) FROM demo WHERE WITHIN BOX({area})"))[0]
    };
    assert!(
        mean("temp_mean_c", "-100, 25, -80, 32") > mean("temp_mean_c", "-100, 43, -80, 49") + 8.0
    );
    assert!(
        mean("precip_annual_mm", "-117, 33, -108, 42")
            < mean("precip_annual_mm", "-92, 30, -75, 40") / 2.0
    );
}

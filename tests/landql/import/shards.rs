//! Folders and archives of several files, and files of no rows.

use std::io::Write;

use super::{ALL, CLEAN, EXPECTED, gzip, import};
use crate::support::Scratch;

fn zip(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn shards_may_differ_in_format_and_columns_and_be_packed() {
    let s = Scratch::new();
    import(&s, "clean.csv", CLEAN, "");
    s.run(&format!(
        "EXPORT (SELECT *, embedding FROM t WHERE year = 2020) TO '{}'",
        s.path("a.parquet")
    ));
    let parquet = std::fs::read(s.path("a.parquet")).unwrap();
    let second =
        br#"{"A02": -0.125, "A01": 0.5, "A00": 0.25, "lat": 44, "lon": -71.75, "id": "010"}"#;
    let members = [
        ("0_none.csv", b"system:index,.geo\n".to_vec()),
        ("1.parquet.gz", gzip(&parquet)),
        ("2_2021.jsonl", second.to_vec()),
        ("3_blank.csv", b"\n".to_vec()),
        ("4_none.geojson", br#"{"type": "FeatureCollection", "features": []}"#.to_vec()),
        ("README.txt", b"Plots, and how they were sampled".to_vec()),
        ("._1.csv", vec![0, 5, 22, 7]),
    ];
    std::fs::create_dir(s.path("shards")).unwrap();
    members.iter().for_each(|(name, bytes)| drop(s.file(&format!("shards/{name}"), bytes)));
    std::fs::create_dir(s.path("packed")).unwrap();
    s.file("shards/copy.zip", zip(&members));
    for path in [s.path("shards"), s.file("packed/shards.zip", zip(&members)), s.path("packed")] {
        let notes = s.run(&format!("IMPORT '{path}' INTO t REPLACE"));
        assert!(notes.contains("passed over") && !notes.contains("twice"), "{notes}");
        assert_eq!(s.text(ALL), EXPECTED);
        assert_eq!(s.columns("SELECT * FROM t"), "id,lon,lat,year,rain");
    }
    import(&s, "plots_2019.zip", zip(&[("data/plots.csv", b"A00,A01\n1,2\n".to_vec())]), "REPLACE");
    assert_eq!(s.text("SELECT year FROM t"), "2019");
    let faulty = s.file("bad.zip", zip(&[("b.csv", b"A00,A01\n1,x\n".to_vec())]));
    s.fails(&format!("IMPORT '{faulty}' INTO t"), &["bad.zip/b.csv: line 2"]);
}

#[test]
fn a_packed_file_that_is_cut_short_imports_nothing() {
    let s = Scratch::new();
    let text = String::from_iter((0..2000).map(|row| format!("{row},{row}\n")));
    let text = format!("a,b\n{text}").into_bytes();
    for (name, bytes) in [("t.csv.gz", gzip(&text)), ("t.zip", zip(&[("t.csv", text.clone())]))] {
        let file = s.file(name, &bytes[..bytes.len() - 30]);
        s.fails(
            &format!("IMPORT '{file}' INTO t OPTIONS (on_error = 'skip')"),
            &[name, "cannot be read"],
        );
    }
}

#[test]
fn a_file_of_no_rows_starts_a_table_or_adds_nothing() {
    let s = Scratch::new();
    import(&s, "clean.csv", CLEAN, "");
    s.run(&format!(
        "EXPORT (SELECT *, embedding FROM t WHERE false) TO '{}'",
        s.path("none.parquet")
    ));
    for file in [
        s.path("none.parquet"),
        s.file("none.csv", CLEAN.lines().next().unwrap()),
        s.file("list.csv", "id,embedding\n"),
        s.file("none.jsonl", ""),
        s.file("none.json", "[]"),
        s.file("none.geojson", r#"{"type": "FeatureCollection", "features": []}"#),
    ] {
        assert_eq!(s.text(&format!("IMPORT '{file}' INTO t REPLACE")), "0,0");
        assert!(s.rows("SELECT * FROM t").is_empty());
        import(&s, "clean.csv", CLEAN, "");
        for mode in ["", "KEY (id)", "JOIN ON (id)"] {
            assert_eq!(s.text(&format!("IMPORT '{file}' INTO t {mode}")), "0,0");
        }
        assert_eq!(s.text(ALL), EXPECTED, "{file}");
    }
    s.fails(&format!("IMPORT '{}' INTO t REPLACE", s.file("blank.csv", "")), &["it is empty"]);
    assert_eq!(s.text(&format!("IMPORT '{}' INTO t", s.path("blank.csv"))), "0,0");
}

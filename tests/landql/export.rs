//! What is written can be read again, and is safe to open.

use std::sync::Arc;

use landql::arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray,
};
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_pcg::Pcg64Mcg;

use crate::support::{Scratch, landscape, rng};

/// Text that could be taken for something else.
const AWKWARD: [&str; 34] = [
    "", " ", "12", "007", "-5", "1.50", "1,5", "1,234", "1e5", " 7", "inf", "NA", "nan", "-",
    "true", "\\N", "'", "'1.5", "'=a", "=1+1", "@x", "\tx", " a ", "a,b", "a;=b", "a|b", "a\tb",
    "\"", "\"a\"", "a,b\nc,d", "a\r\nb", "#", "Total", "Köln",
];

/// A column of any type, with awkward values and nulls.
fn random_column(rows: usize, rng: &mut Pcg64Mcg) -> ArrayRef {
    // One value in each column shows its type.
    let shown = rng.random_range(0..rows);
    let present: Vec<bool> = (0..rows).map(|row| row == shown || rng.random_bool(0.6)).collect();

    match rng.random_range(0..8) {
        0 => {
            let integer =
                |&kept: &bool| kept.then(|| rng.random::<i64>() >> rng.random_range(0..64));
            Arc::new(present.iter().map(integer).collect::<Int64Array>())
        }
        1 => {
            let floats = [1.0, -1.234, 0.1 + 0.2, 1e300, 5e-324, f64::INFINITY];
            let float = |&kept: &bool| floats.choose(rng).copied().filter(|_| kept);
            Arc::new(present.iter().map(float).collect::<Float64Array>())
        }
        2 => {
            let flag = |&kept: &bool| kept.then(|| rng.random::<bool>());
            Arc::new(present.iter().map(flag).collect::<BooleanArray>())
        }
        _ => {
            let text = |&kept: &bool| AWKWARD.choose(rng).filter(|_| kept);
            Arc::new(present.iter().map(text).collect::<StringArray>())
        }
    }
}

#[test]
fn any_values_come_back_from_a_csv_as_they_were() {
    let s = Scratch::new();
    let rng = &mut rng(1);
    for case in 0..200 {
        let rows = rng.random_range(1..5);
        let column = |name: &str| (name.to_owned(), random_column(rows, rng));
        s.insert_columns(
            "a",
            ["p", "q, r", "=s", "2020"][..1 + case % 4].iter().copied().map(column).collect(),
        );
        let file = s.path(["out.csv", "out.tsv"][case / 4 % 2]);
        s.run(&format!("EXPORT a TO '{file}'; IMPORT '{file}' INTO b REPLACE"));
        let [a, b] = ["a", "b"].map(|table| format!("SELECT * FROM {table} ORDER BY rowid"));
        let written = std::fs::read_to_string(file).unwrap();
        assert_eq!((s.columns(&a), s.rows(&a)), (s.columns(&b), s.rows(&b)), "{written}");
        s.run("DROP TABLE a");
    }
}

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
}

#[cfg(unix)]
#[test]
fn a_read_only_file_is_left_and_any_other_keeps_its_permissions() {
    use std::fs::{Permissions, metadata, read_to_string, set_permissions};
    use std::os::unix::fs::{PermissionsExt, symlink};

    let s = Scratch::with("t", &landscape(20, 1, 2, 1));
    let export = |path: &str| format!("EXPORT (SELECT lon, lat, v FROM t) TO '{path}'");
    for ending in ["csv", "parquet", "geojson", "svg"] {
        let file = s.file(&format!("old.{ending}"), "old");
        let link = s.path(&format!("link.{ending}"));
        symlink(format!("old.{ending}"), &link).unwrap();
        set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
        s.fails(&export(&file), &["read-only"]);
        s.fails(&export(&link), &["read-only"]);
        assert_eq!(read_to_string(&file).unwrap(), "old");

        set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        s.run(&export(&link));
        assert!(metadata(&file).unwrap().len() > 100);
        assert_eq!(metadata(&file).unwrap().permissions().mode() & 0o777, 0o640);
    }

    // A link to a file that is yet to be made stays a link.
    symlink("made.csv", s.path("dangling.csv")).unwrap();
    s.run(&export(&s.path("dangling.csv")));
    assert!(read_to_string(s.path("made.csv")).unwrap().starts_with("lon,lat,v"));

    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let mut batch = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    batch.schema_metadata_mut().insert("credit".to_owned(), "A survey".to_owned());
    s.db.insert("owing", RecordBatchIterator::new([Ok(batch.clone())], batch.schema())).unwrap();
    let rows = s.file("owing.csv", "old");
    set_permissions(s.file("owing.csv.credit.txt", "old"), Permissions::from_mode(0o444)).unwrap();
    s.fails(&format!("EXPORT owing TO '{rows}'"), &["credit.txt is read-only"]);
    assert_eq!(read_to_string(rows).unwrap(), "old");
}

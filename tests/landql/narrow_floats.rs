//! A float32 or a float16 is the number that its users wrote, and a double is exactly itself.

use std::sync::Arc;

use landql::arrow::array::{ArrayRef, Float32Array, Float64Array};
use landql::arrow::compute::cast;
use landql::arrow::datatypes::DataType;

use crate::support::Scratch;

fn singles(values: impl IntoIterator<Item = f32>) -> ArrayRef {
    Arc::new(Float32Array::from_iter_values(values))
}

/// A table of one column, `ph`.
fn table_of(values: ArrayRef) -> Scratch {
    let s = Scratch::new();
    s.insert_columns("t", vec![("ph".into(), values)]);
    s
}

#[test]
fn a_narrow_float_equals_the_number_typed() {
    // Whole blocks of one value, which statistics settle, and blocks of both, which are read.
    let values = singles([6.3; 600].into_iter().chain([7.1; 600]));
    let with_gap = singles([6.3; 600].into_iter().chain([7.1; 600]).chain([f32::NAN]));
    let halves = cast(&values, &DataType::Float16).unwrap();
    let coded = DataType::Dictionary(DataType::Int32.into(), DataType::Float32.into());
    let coded = cast(&values, &coded).unwrap();

    for values in [values, with_gap, halves, coded] {
        let s = table_of(values);
        for (condition, count) in [
            ("ph = 6.3", 600),
            ("7.1 = ph", 600),
            ("ph + 0 = 6.3", 600),
            ("ph <> 6.3", 600),
            ("ph > 6.3", 600),
            ("ph < 7.1", 600),
            ("ph BETWEEN 6.3 AND 7.1", 1200),
            ("ph IN (6.3, 7.1)", 1200),
            ("ph IN (1, 2, 3, 4, 5, 6, 7, 8, 6.3)", 600),
            ("ph = 6.300000190734863", 0),
            ("ph < 6.3000001", 600),
            ("ph >= 7.09999999", 600),
        ] {
            let found = s.text(&format!("SELECT count(*) FROM t WHERE {condition}"));
            assert_eq!(found, count.to_string(), "{condition}");
        }
        let groups = "SELECT ph, ph::text, count(*) FROM t WHERE ph > 0 GROUP BY ph ORDER BY ph";
        assert_eq!(s.text(groups), "6.3,6.3,600|7.1,7.1,600");

        s.run(&format!("EXPORT (SELECT DISTINCT ph FROM t WHERE ph > 0) TO '{}'", s.path("o.csv")));
        assert_eq!(std::fs::read_to_string(s.path("o.csv")).unwrap(), "ph\n6.3\n7.1\n");
    }
}

#[test]
fn a_double_that_is_exactly_a_float32_stays_itself() {
    let exact = [0.5, 16_777_216.0, 1_073_741_824.0, 6.300000190734863];
    let s = table_of(Arc::new(Float64Array::from_iter_values(exact)));
    assert_eq!(s.numbers("SELECT ph FROM t"), exact);
    assert_eq!(s.text("SELECT count(*) FROM t WHERE ph = 6.3"), "0");

    s.insert_columns("t", vec![("ph".into(), singles([6.3]))]);
    s.run("COMPACT t");
    assert_eq!(s.numbers("SELECT ph FROM t"), [&exact[..], &[6.3]].concat());
}

#[test]
fn keys_and_sites_match_those_read_from_text() {
    let s = Scratch::new();
    let site = || vec![("lon".into(), singles([-72.3])), ("lat".into(), singles([43.7]))];
    s.insert_columns("t", [site(), vec![("ph".into(), singles([6.3]))]].concat());
    let file = s.file("soil.csv", "lon,lat,ph,soil\n-72.3,43.7,6.3,loam\n");
    s.run(&format!("IMPORT '{file}' INTO soils"));
    assert_eq!(s.text("SELECT soil FROM t JOIN soils USING (lon, lat, ph)"), "loam");
    assert_eq!(s.text("SELECT count(*) FROM t WHERE WITHIN BOX(-72.3, 43.7, -72.3, 43.7)"), "1");

    s.run(&format!("IMPORT '{file}' INTO t KEY (ph)"));
    assert_eq!(s.text("SELECT count(*), max(soil) FROM t"), "1,loam");
}

#[test]
fn a_float32_column_takes_four_bytes_a_row_however_it_is_rewritten() {
    const ROWS: usize = 50_000;
    let value = |row: usize| if row == 7 { f32::NAN } else { (row as f32).sqrt() };
    let s = table_of(singles((0..ROWS).map(value)));
    s.run("CREATE TABLE copy AS SELECT * FROM t; COMPACT t");

    // The rowids take four more.
    for bytes in s.numbers("SELECT bytes FROM (SHOW TABLES)") {
        assert!(bytes < 9.0 * ROWS as f64, "{bytes}");
    }

    let stored = s.numbers("SELECT ph FROM copy WHERE rowid > 7");
    assert!(stored.iter().map(|&number| number as f32).eq((8..ROWS).map(value)));
}

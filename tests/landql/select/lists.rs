//! A list as the value of `IN (?)`.

use landql::Value;

use super::Twins;
use crate::support::{Scratch, landscape};

#[test]
fn a_list_is_its_values_written_out() {
    let twins = Twins::new();
    for (column, list) in [
        ("id", Value::list([3, 4, 600])),
        ("id", Value::list((0..2000).step_by(7))),
        ("id + 9007199254740000", Value::list([9_007_199_254_740_993_i64])),
        ("i", Value::list([Some(1), None])),
        ("i", Value::list([1.0, 2.5])),
        ("x / 2.5", Value::list([0.1, 0.2, f64::NAN])),
        ("s", Value::list(["ab", "", "it's"])),
        ("s", Value::List(Vec::new())),
        ("x", Value::List(Vec::new())),
    ] {
        for test in ["IN", "NOT IN"] {
            let query = format!("SELECT id FROM a WHERE {column} {test} (?) ORDER BY id");
            let found = twins.ours.db.query(&query, std::slice::from_ref(&list));

            let mut written = twins.sqlite.prepare(&query.replace("(?)", &list.literal())).unwrap();
            let expected = written.query_map([], |row| Ok(vec![Value::Integer(row.get(0)?)]));
            let expected: Vec<_> = expected.unwrap().map(Result::unwrap).collect();
            assert_eq!(found.unwrap().rows().unwrap(), expected, "{query} with {list}");
        }
    }
}

#[test]
fn anywhere_else_it_is_a_vector() {
    let rows = landscape(50, 1, 4, 1);
    let s = Scratch::with("t", &rows);
    let axes = Value::list(rows[9].vector.iter().map(|&axis| f64::from(axis)));

    let search = "SELECT id FROM t SIMILAR TO VECTOR ? WHERE id IN (1, ?) LIMIT 1";
    let mut found = s.db.query(search, &[axes, Value::list([8, 9])]).unwrap();
    assert_eq!(found.rows().unwrap(), [[9.into()]]);

    let error = s.db.query("SELECT ?", &[Value::list(["a"])]).unwrap_err();
    assert!(error.to_string().contains("IN (?)"));
}

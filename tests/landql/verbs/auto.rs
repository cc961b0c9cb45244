//! `USING auto`: what it picks, and that its score owes nothing to the choice.

use super::{columns, with_target};
use crate::support::{Row, landscape};

/// It rises and falls along one axis, so no straight line follows it.
fn wave(row: &Row) -> f64 {
    (20.0 * f64::from(row.vector[2])).cos()
}

/// One fold is given values that call for another model, and so large that they would decide any
/// choice that they took part in.
#[test]
fn a_fold_takes_no_part_in_the_choice_that_it_tests() {
    let rows = landscape(160, 1, 8, 5);
    let query = "SELECT fold, predicted FROM (PREDICT v FROM t USING auto OPTIONS (folds = 4)) \
                 ORDER BY id";
    let [folds, before] = columns(&with_target(rows.clone(), wave), query);

    let is_spoilt = |row: usize| folds[row] == 2.0;
    let spoilt = with_target(rows, |row| {
        if is_spoilt(row.id as usize) { 1000.0 * f64::from(row.vector[0]) } else { wave(row) }
    });
    let [_, after] = columns(&spoilt, query);

    assert!(folds.contains(&2.0));
    for row in 0..folds.len() {
        assert_eq!(before[row] == after[row], is_spoilt(row), "row {row}");
    }
}

#[test]
fn many_rows_are_tried_on_a_sample() {
    let s = with_target(landscape(21_000, 1, 4, 2), wave);
    s.run("CREATE TABLE u AS SELECT *, v > 0 AS crest FROM t");
    s.run("CREATE MODEL m AS PREDICT crest FROM u USING auto OPTIONS (folds = 3)");

    assert_eq!(s.text("SELECT model, n FROM (SHOW MODELS)"), "auto: boost,21000");
    assert!(s.numbers("SELECT accuracy FROM (SHOW MODELS)")[0] > 0.95);
}

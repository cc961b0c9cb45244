//! `USING auto`: what it picks, and that its score owes nothing to the choice.

use super::{columns, with_target};
use crate::support::{Row, landscape, normal, rng};

/// It rises and falls along one axis, so no straight line follows it.
fn wave(row: &Row) -> f64 {
    (20.0 * f64::from(row.vector[2])).cos()
}

#[test]
fn each_target_gets_the_simplest_model_that_serves() {
    let noise = &mut rng(1);
    let s = with_target(landscape(240, 1, 8, 3), |row| wave(row) + normal(noise) / 20.0);
    s.run("CREATE TABLE u AS SELECT *, 3 * A01 - A04 AS line FROM t");
    s.run("CREATE MODEL m AS PREDICT line, v FROM u USING auto OPTIONS (folds = 4)");

    assert_eq!(s.text("SELECT model FROM (SHOW MODELS) WHERE variable = 'line'"), "auto: ridge");
    assert_eq!(s.text("SELECT model FROM (SHOW MODELS) WHERE variable = 'v'"), "auto: boost");
    assert!(s.numbers("SELECT min(r2) FROM (SHOW MODELS)")[0] > 0.8);
}

#[test]
fn noise_scores_nothing() {
    let mut r2 = 0.0;
    let mut accuracy = 0.0;
    for seed in 0..2 {
        let noise = &mut rng(seed);
        let s = with_target(landscape(150, 1, 8, seed), |_| normal(noise));
        s.run("CREATE MODEL amounts AS PREDICT v FROM t USING auto OPTIONS (folds = 3)");
        s.run(
            "CREATE MODEL signs AS PREDICT up FROM (SELECT *, v > 0 AS up FROM t) \
             USING auto OPTIONS (folds = 3)",
        );
        r2 += s.numbers("SELECT max(r2) FROM (SHOW MODELS)")[0] / 2.0;
        accuracy += s.numbers("SELECT max(accuracy) FROM (SHOW MODELS)")[0] / 2.0;
    }
    assert!((-0.15..0.01).contains(&r2), "{r2}");
    assert!((0.4..0.56).contains(&accuracy), "{accuracy}");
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

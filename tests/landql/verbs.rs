//! `CORRELATE`, `VALIDATE`, `PREDICT` and `INTERPRET`, against their definitions done slowly.

mod analysis;
mod areas;
mod auto;
mod change;
mod change_years;
mod clustered;
mod codes;
mod drift;
mod features;
mod few_labels;
mod labels;
mod models;
mod sample;

use std::collections::HashMap;

use crate::support::{Row, Scratch, assert_close, landscape, normal, on_threads, rng};

fn pearson(x: &[f64], y: &[f64]) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let products = |a: &[f64], b: &[f64]| {
        mean(&a.iter().zip(b).map(|(a, b)| a * b).collect::<Vec<_>>()) - mean(a) * mean(b)
    };
    products(x, y) / (products(x, x) * products(y, y)).sqrt()
}

fn ranks(values: &[f64]) -> Vec<f64> {
    let count =
        |test: &dyn Fn(f64) -> bool| values.iter().filter(|&&other| test(other)).count() as f64;
    values
        .iter()
        .map(|&value| count(&|other| other < value) + (count(&|other| other == value) + 1.0) / 2.0)
        .collect()
}

fn columns<const N: usize>(s: &Scratch, query: &str) -> [Vec<f64>; N] {
    let values = s.numbers(query);
    std::array::from_fn(|column| values.iter().skip(column).step_by(N).copied().collect())
}

fn with_target(rows: Vec<Row>, mut target: impl FnMut(&Row) -> f64) -> Scratch {
    let rows: Vec<Row> = rows.into_iter().map(|row| Row { v: target(&row), ..row }).collect();
    Scratch::with("t", &rows)
}

#[test]
fn correlations_use_average_ranks_and_the_rows_that_have_both() {
    let s = Scratch::with("t", &landscape(200, 2, 8, 1));
    s.run(
        "CREATE TABLE u AS SELECT *, CASE WHEN id % 5 > 0 THEN round(v, 1) END AS tied, CASE \
        WHEN id % 3 > 0 THEN A03 END AS gappy, 0.1 AS flat FROM t",
    );

    for year in [2020, 2021] {
        let [x, y, z] = columns(
            &s,
            &format!(
                "SELECT gappy, tied, lat FROM u WHERE gappy + tied IS NOT NULL AND year = {year}"
            ),
        );
        let found = |how: &str| {
            s.numbers(&format!(
                "SELECT r, n FROM (CORRELATE gappy WITH tied FROM u BY year \
                {how}) WHERE year = {year}"
            ))
        };
        for (how, [x, y, z]) in [
            ("", [&x, &y, &z].map(|values| ranks(values))),
            ("USING pearson", [x.clone(), y.clone(), z.clone()]),
        ] {
            let xy = pearson(&x, &y);
            let xz = pearson(&x, &z);
            let yz = pearson(&y, &z);
            assert_close(&found(how), &[xy, x.len() as f64], 1e-10);
            assert_close(
                &found(&format!("{how} CONTROLLING FOR lat"))[..1],
                &[(xy - xz * yz) / ((1.0 - xz * xz) * (1.0 - yz * yz)).sqrt()],
                1e-10,
            );
        }
    }

    let strengths = s.numbers("SELECT abs(r) FROM (CORRELATE DIMENSIONS WITH VARIABLES FROM u)");
    assert!(
        strengths.len() == 32
            && strengths[..24].is_sorted_by(|a, b| a >= b)
            && strengths[24..].iter().all(|r| r.is_nan())
    );
}

#[test]
fn an_interval_does_not_shrink_when_rows_are_repeated() {
    let rows = landscape(300, 1, 8, 2);
    let s = Scratch::with("t", &rows);
    let interval = || {
        s.numbers("SELECT low, high FROM (CORRELATE A01 WITH v FROM t OPTIONS (intervals = true))")
    };
    let once = interval();

    for _ in 0..3 {
        s.insert("t", &rows);
    }

    assert_close(&interval(), &once, 1e-9);
}

#[test]
fn components_are_uncorrelated_ordered_and_fitted_on_the_rows_that_pass() {
    let s = Scratch::with("t", &landscape(500, 1, 3, 3));
    let [a, b, c, total, mean, r] = s.numbers(
        "SELECT var_pop(PC1), var_pop(PC2), var_pop(PC3), \
        var_pop(A00) + var_pop(A01) + var_pop(A02), avg(PC1), corr(PC1, PC2) FROM t WHERE lon > \
        -100",
    )[..] else {
        panic!("six values")
    };
    assert!(a > b && b > c);
    assert_close(&[a + b + c, mean, r], &[total, 0.0, 0.0], 1e-10);
}

#[test]
fn scores_are_those_of_the_predictions() {
    let noise = &mut rng(1);
    let s = with_target(landscape(1500, 2, 16, 4), |row| {
        100.0 * f64::from(row.vector[2] - row.vector[5]) + 2.0 * normal(noise) + 500.0
    });
    let [measured, predicted, low, high] =
        columns(&s, "SELECT measured, predicted, low, high FROM (PREDICT v FROM t)");
    let squared =
        measured.iter().zip(&predicted).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 3000.0;
    let covered = (0..3000).filter(|&row| (low[row]..=high[row]).contains(&measured[row])).count()
        as f64
        / 3000.0;

    let expected = [
        3000.0,
        1.0 - squared / s.numbers("SELECT var_pop(v) FROM t")[0],
        squared.sqrt(),
        pearson(&measured, &predicted),
        covered,
    ];
    assert_close(
        &s.numbers("SELECT n, r2_spatial, rmse, r, coverage FROM (VALIDATE v FROM t)"),
        &expected,
        1e-7,
    );

    // The noise that was added is all that is left.
    assert_close(&[squared.sqrt(), 10.0 * covered], &[2.0, 9.0], 0.15);
}

#[test]
fn an_anchor_another_table_and_a_held_out_area_get_the_right_fit() {
    let rows = landscape(600, 2, 16, 8);
    let s = Scratch::with("t", &rows);
    let at = format!("AT POINT({}, {})", rows[11].lon, rows[11].lat);
    // An anchor's rows are decoded to single precision, and a table's are not.
    assert_close(
        &s.numbers(&format!("SELECT id, predicted, fold FROM (PREDICT v FROM t {at})")),
        &s.numbers("SELECT id, predicted, fold FROM (PREDICT v FROM t) WHERE id = 11"),
        1e-7,
    );
    assert_close(
        &s.numbers("SELECT predicted, id, lon FROM (PREDICT v FROM t AT ROWS (id IN (10, 11)))"),
        &s.numbers(
            "SELECT avg(predicted), NULL, max(lon) FROM (PREDICT v FROM t) WHERE id IN (10, 11)",
        ),
        1e-7,
    );

    s.run("CREATE TABLE bare AS SELECT id, embedding FROM t");
    assert_eq!(
        s.text(
            "SELECT count(*), count(measured), count(fold), bool_and(applicable) FROM \
        (PREDICT v FROM t FOR bare)"
        ),
        "1200,0,0,true"
    );
    assert_eq!(
        s.text(&format!("SELECT applicable FROM (PREDICT v FROM t AT VECTOR {:?})", [0.9; 16])),
        "false"
    );

    let held_out = s.text("SELECT count(*) FROM t WHERE lon <= -110");
    assert_eq!(
        s.text("SELECT scope, n FROM (VALIDATE v FROM t HOLD OUT BOX(-120, 30, -110, 48))"),
        format!("blocks,{}|held_out,{held_out}", 1200 - held_out.parse::<i32>().unwrap())
    );
}

#[test]
fn results_do_not_depend_on_the_number_of_threads() {
    let s = Scratch::with("t", &landscape(9000, 2, 16, 12));
    let results = |threads| {
        let queries = [
            "VALIDATE v FROM t",
            "CORRELATE DIMENSIONS WITH v FROM t OPTIONS (intervals = true)",
            "SELECT id FROM t SIMILAR TO ROWS (v > 1) USING ivf LIMIT 50",
        ];
        on_threads(threads, || {
            (s.run("CREATE INDEX ON t USING ivf"), queries.map(|query| s.rows(query)))
        })
    };

    assert_eq!(results(1), results(5));
}

#[test]
fn a_place_is_read_against_the_table() {
    let s = Scratch::new();
    s.db.insert("demo", landql::demo::table(1.0)).unwrap();
    let readings = |query: &str| -> HashMap<String, String> {
        s.rows(&format!("SELECT variable, reading FROM ({query})"))
            .iter()
            .map(|row| (row[0].to_string(), row[1].to_string()))
            .collect()
    };
    let tucson = readings("INTERPRET PLACE 'Tucson' FROM demo");
    assert_eq!(tucson.len(), 26);
    assert!(
        tucson["precip_annual_mm"].starts_with("Annual precipitation is ")
            && tucson["precip_annual_mm"].contains("lowe"),
        "{tucson:?}"
    );
    assert!(
        readings(&format!("INTERPRET VECTOR {:?} FROM demo", [0.125; 64]))["temp_mean_c"]
            .contains("unlike any")
    );
    assert!(tucson["flow_acc_log"].contains("says little"), "{tucson:?}");
    assert!(
        readings("INTERPRET PLACE 'Tucson' VERSUS PLACE 'Duluth' FROM demo")["temp_mean_c"]
            .contains("higher at the first")
    );

    let [z, mean, deviation, value] = s.numbers(
        "SELECT z, (SELECT avg(A07) FROM demo), (SELECT \
        stddev_pop(A07) FROM demo), value FROM (INTERPRET DIMENSIONS OF ROWS (rowid = 3) FROM \
        demo) WHERE dimension = 'A07'",
    )[..] else {
        panic!("four values")
    };
    assert_close(
        &[z, value],
        &[(value - mean) / deviation, s.numbers("SELECT A07 FROM demo WHERE rowid = 3")[0]],
        1e-9,
    );
    assert_eq!(
        s.text("SELECT variable, rho FROM (INTERPRET A07 FROM demo) LIMIT 3"),
        s.text("SELECT y, r FROM (CORRELATE A07 WITH VARIABLES FROM demo) LIMIT 3")
    );
    assert_eq!(
        s.text("SELECT rho_partial FROM (INTERPRET slope FROM demo) WHERE dimension = 'A07'"),
        s.text("SELECT r FROM (CORRELATE A07 WITH slope FROM demo CONTROLLING FOR lat)")
    );
}

//! `CORRELATE`, `VALIDATE`, `PREDICT` and `INTERPRET`, against their definitions done slowly.

mod analysis;
mod change;
mod clustered;
mod codes;
mod drift;
mod models;

use std::collections::HashMap;

use crate::support::{Row, Scratch, assert_close, landscape, normal, on_threads, rng};

fn pearson(x: &[f64], y: &[f64]) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let products = |a: &[f64], b: &[f64]| {
        mean(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a * b))) - mean(a) * mean(b)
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
    Scratch::with("t", &Vec::from_iter(rows.into_iter().map(|row| Row { v: target(&row), ..row })))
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
            let (xy, xz, yz) = (pearson(&x, &y), pearson(&x, &z), pearson(&y, &z));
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
    assert_eq!(
        s.columns("CORRELATE a1 WITH V FROM u BY year OPTIONS (intervals = true)"),
        "year,x,y,r,n,low,high"
    );
    assert_eq!(
        s.text(
            "SELECT x, y, low < r AND r < high FROM (CORRELATE a1 WITH V FROM u \
        OPTIONS (intervals = true))"
        ),
        "A01,v,true"
    );
    assert_eq!(
        s.text("SELECT r FROM (CORRELATE A00 WITH v FROM u BY tag) WHERE tag = 't3'"),
        s.text("SELECT r FROM (CORRELATE A00 WITH v FROM u WHERE tag = 't3')")
    );
    s.fails("CORRELATE A00 WITH v FROM u WHERE r > 0", &["SELECT * FROM (...)"]);
    s.fails("CORRELATE A00 WITH tag FROM u", &["tag is text"]);
}

#[test]
fn an_interval_does_not_shrink_when_rows_are_repeated() {
    let rows = landscape(300, 1, 8, 2);
    let s = Scratch::with("t", &rows);
    let interval = || {
        s.numbers("SELECT low, high FROM (CORRELATE A01 WITH v FROM t OPTIONS (intervals = true))")
    };
    let once = interval();
    (0..3).for_each(|_| s.insert("t", &rows));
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
    assert_eq!(s.text("SELECT count(PC1), count(PC2) FROM t WHERE id < 2"), "2,0");
    let note = s.run("SELECT PC1, PC2 FROM t WHERE id < 2");
    assert!(note.contains("PC2 is null, as the 2 rows have 1 principal component"), "{note}");
    s.fails("SELECT PC1 FROM t WHERE id < 1", &["needs at least two rows, not 1 row", "WHERE"]);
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
    assert_eq!(
        s.columns("VALIDATE v FROM t"),
        "variable,model,scope,n,r2_random,r2_spatial,gap,rmse,r,r_low,r_high,coverage"
    );
    assert_eq!(
        s.columns("PREDICT v FROM t"),
        "id,lon,lat,year,v,tag,variable,measured,predicted,low,high,applicable,fold"
    );
}

#[test]
fn a_block_and_its_edges_are_in_one_fold() {
    let on_edges = |row: Row| Row { lon: row.lon.round(), lat: row.lat.round(), ..row };
    let s = Scratch::with("t", &Vec::from_iter(landscape(900, 2, 8, 6).into_iter().map(on_edges)));
    assert_eq!(
        s.text(
            "SELECT DISTINCT count(DISTINCT fold) FROM (PREDICT v FROM t OPTIONS (block_deg = 2)) \
        GROUP BY floor(lon / 2), floor(lat / 2)"
        ),
        "1"
    );
    assert_eq!(
        s.text(
            "SELECT count(DISTINCT fold), count(fold) FROM (PREDICT v FROM t OPTIONS \
        (folds = 7, block_km = 300))"
        ),
        "7,1800"
    );
}

#[test]
fn an_anchor_another_table_and_a_held_out_area_get_the_right_fit() {
    let rows = landscape(600, 2, 16, 8);
    let s = Scratch::with("t", &rows);
    let at = format!("AT POINT({}, {})", rows[11].lon, rows[11].lat);
    assert_close(
        &s.numbers(&format!("SELECT id, predicted, fold FROM (PREDICT v FROM t {at})")),
        &s.numbers("SELECT id, predicted, fold FROM (PREDICT v FROM t) WHERE id = 11"),
        1e-12,
    );
    assert_close(
        &s.numbers("SELECT predicted, id, lon FROM (PREDICT v FROM t AT ROWS (id IN (10, 11)))"),
        &s.numbers(
            "SELECT avg(predicted), NULL, max(lon) FROM (PREDICT v FROM t) WHERE id IN (10, 11)",
        ),
        1e-12,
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
fn a_score_is_null_or_an_error_where_it_cannot_be_had() {
    let s = Scratch::with("t", &landscape(200, 1, 8, 9));
    s.run(
        "CREATE TABLE u AS SELECT v, tag, embedding, 0.1 AS flat, id % 3 AS class, CASE WHEN \
        id < 4 THEN v END AS rare FROM t",
    );
    assert_eq!(
        s.text(
            "SELECT variable, r2_random IS NULL, r2_spatial, r IS NULL FROM (VALIDATE \
        VARIABLES FROM u)"
        ),
        "v,false,NULL,false|flat,true,NULL,true|class,true,NULL,true|rare,true,NULL,true"
    );
    assert_eq!(
        s.text(
            "SELECT scope, r2_spatial, r2_group > 0 FROM (VALIDATE v FROM u OPTIONS (group = tag))"
        ),
        "groups,NULL,true"
    );
    s.fails("VALIDATE rare FROM u", &["4 rows"]);
    s.fails("VALIDATE class FROM u", &["task = 'regress'"]);
    s.fails("VALIDATE v FROM t OPTIONS (block_deg = 90)", &["too few for 5 folds"]);
    s.fails("PREDICT v FROM t OPTIONS (buffer_km = 9000)", &["no rows left"]);
    s.fails("PREDICT v FROM t USING ridg", &["did you mean ridge?"]);
    let notes = s.run("VALIDATE v FROM t OPTIONS (folds = 50, seed = 3)");
    assert!(notes.starts_with("the 50 folds are made of") && !notes.contains('\n'), "{notes}");
    let small = Scratch::with(
        "t",
        &Vec::from_iter(landscape(200, 1, 8, 9).into_iter().map(|row| Row {
            lon: row.lon / 1000.0,
            lat: row.lat / 1000.0,
            ..row
        })),
    );
    assert!(small.run("VALIDATE v FROM t").contains("blocks shrank"));
}

#[test]
fn a_sample_is_reported_and_keeps_all_of_a_rare_variable() {
    let s = Scratch::with("t", &landscape(5000, 1, 8, 10));
    let source =
        "FROM (SELECT *, CASE WHEN id % 100 = 0 THEN v END AS rare FROM t) OPTIONS (sample = 400)";
    assert_eq!(
        s.text(&format!("SELECT variable, n FROM (VALIDATE VARIABLES {source})")),
        "v,400|rare,50"
    );
    assert_eq!(
        s.text(&format!("SELECT x, n FROM (CORRELATE v, rare WITH A00 {source}) ORDER BY n")),
        "rare,50|v,400"
    );
    assert_eq!(s.text(&format!("SELECT n FROM (INTERPRET A00 {source}) ORDER BY n")), "50|400");
    assert_eq!(
        s.text(&format!("SELECT n FROM (INTERPRET ROWS (id = 1) {source}) ORDER BY n")),
        "50|400"
    );
    assert!(s.run("VALIDATE v FROM t OPTIONS (sample = 400)").contains("400 of the 5,000 rows"));
}

#[test]
fn an_angle_is_fitted_round_the_circle() {
    let s = Scratch::with("t", &landscape(1000, 1, 8, 11));
    s.run(
        "CREATE TABLE u AS SELECT *, (degrees(atan2(A01, A02 + 0.1)) + 360) % 360 AS aspect FROM t",
    );
    assert_eq!(s.text("SELECT min(aspect) < 20 AND max(aspect) > 340 FROM u"), "true");
    assert_eq!(
        s.text(
            "SELECT median(180 - abs(abs(predicted - measured) - 180)) < 15 FROM \
        (PREDICT aspect FROM u)"
        ),
        "true"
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
    assert_eq!(
        s.columns("INTERPRET PLACE 'Tucson' FROM demo"),
        "variable,unit,measured,estimated,low,high,percentile,r2,dimensions,reading,n"
    );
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

#[test]
fn a_table_without_variables_gets_the_published_pairs_with_a_label() {
    let s = Scratch::with("t", &landscape(100, 1, 64, 13));
    s.run("CREATE TABLE bare AS SELECT id, lon, lat, embedding FROM t");
    assert_eq!(
        s.text(
            "SELECT bool_and(reading LIKE '%published US study%'), count(estimated) \
        FROM (INTERPRET ROWS (id = 1) FROM bare)"
        ),
        "true,0"
    );
    assert_eq!(
        s.text("SELECT variable, rho FROM (INTERPRET A57 FROM bare) LIMIT 1"),
        "precip_annual_mm,0.78"
    );
    s.insert("other", &landscape(100, 1, 8, 13));
    s.fails("INTERPRET ROWS (id = 1) FROM (SELECT id, embedding FROM other)", &["no variables"]);
}

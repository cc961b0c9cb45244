//! Maps from a few labels: `WITHIN ... SAMPLE`, and `PREDICT` without folds.

use std::collections::BTreeSet;

use crate::support::{Scratch, assert_close, landscape, on_threads};

const WEST: &str = "POLYGON((-120 30, -100 30, -100 48, -120 48, -120 30))";

#[test]
fn a_polygon_takes_the_same_few_of_its_sites_in_each_year_and_on_any_threads() {
    let rows = landscape(20_000, 2, 4, 1);
    let s = Scratch::with("t", &rows);
    s.run(&format!("CREATE TABLE l AS SELECT '{WEST}' AS geometry"));
    let query = "SELECT id FROM t JOIN l ON t WITHIN l SAMPLE 400 ORDER BY id";
    let ids = s.numbers(query);
    assert_eq!(on_threads(1, || s.numbers(query)), ids);

    // A site's two years have consecutive ids.
    let sites: BTreeSet<usize> = ids.iter().map(|&id| id as usize / 2).collect();
    assert_eq!((ids.len(), sites.len()), (800, 400));
    assert!(sites.iter().all(|site| rows[2 * site].lon < -100.0));
    let mean_lat = sites.iter().map(|site| rows[2 * site].lat).sum::<f64>() / 400.0;
    assert_close(&[mean_lat], &[39.0], 0.8);

    // ON picks the pixels to draw from, and WHERE picks among the drawn.
    let count = "SELECT count(*) FROM t JOIN l ON t WITHIN l SAMPLE 400";
    assert_eq!(s.numbers(&format!("{count} AND t.lat > 39")), [800.0]);
    let northern = sites.iter().filter(|&site| rows[2 * site].lat > 39.0).count();
    assert_eq!(s.numbers(&format!("{count} WHERE lat > 39")), [2.0 * northern as f64]);
}

#[test]
fn a_label_that_where_leaves_out_keeps_its_pixels_from_a_larger_one() {
    let rows = landscape(500, 1, 4, 1);
    let s = Scratch::with("t", &rows);
    let all = "POLYGON((-130 20, -60 20, -60 55, -130 55, -130 20))";
    s.run(&format!(
        "CREATE TABLE l AS SELECT * FROM (VALUES ('all', '{all}'), ('west', '{WEST}')) v (class, geometry)"
    ));

    let count = "SELECT count(*) FROM t JOIN l ON t WITHIN l SAMPLE 500";
    let eastern = rows.iter().filter(|row| row.lon > -100.0).count();
    assert_eq!(s.numbers(&format!("{count} WHERE class = 'all'")), [eastern as f64]);
    assert_eq!(s.numbers(&format!("{count} AND class = 'all'")), [500.0]);
}

#[test]
fn few_plots_and_many_take_their_nearest_sites() {
    let rows = landscape(6000, 1, 4, 2);
    let s = Scratch::with("t", &rows);
    for step in [997, 41, 2] {
        let plots =
            format!("SELECT id AS own, lon + 1e-5 AS lon, lat FROM t WHERE id % {step} = 0");
        let expected: Vec<f64> =
            (0..6000).step_by(step).flat_map(|id| [f64::from(id); 2]).collect();
        for test in ["t NEAREST p WITHIN 5 KM", "t WITHIN p SAMPLE 3"] {
            let query = format!("SELECT id, own FROM t JOIN ({plots}) p ON {test} ORDER BY own");
            assert_eq!(s.numbers(&query), expected, "{test}, {step}");
        }
    }
}

#[test]
fn two_labels_part_the_rows_by_which_is_nearer() {
    let rows = landscape(300, 1, 8, 3);
    let s = Scratch::with("t", &rows);
    s.run("CREATE TABLE l AS SELECT *, CASE WHEN id < 2 THEN id = 1 END AS second FROM t");
    s.fails("PREDICT second FROM l", &["needs 10", "calibrate = false"]);

    let distance =
        |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    let found = s.rows(
        "SELECT predicted, fold, applicable FROM (PREDICT second FROM l OPTIONS (calibrate = false)) \
        ORDER BY id",
    );
    for (row, found) in rows.iter().zip(found) {
        let [first, second] = [0, 1].map(|label| distance(&row.vector, &rows[label].vector));
        if (first - second).abs() > 1e-4 {
            assert_eq!(found, [(second < first).into(), landql::Value::Null, landql::Value::Null]);
        }
    }
}

#[test]
fn every_classifier_fits_without_folds() {
    let s = Scratch::with("t", &landscape(200, 1, 8, 4));
    s.run("CREATE TABLE l AS SELECT *, lon > -100 AS east FROM t");
    for model in ["logistic", "forest", "boost", "knn"] {
        let fit = format!("FOR l USING {model} OPTIONS (calibrate = false)");
        let count = |rows: usize, test: &str| {
            let predictions = format!("PREDICT east FROM l WHERE id < {rows} {fit}");
            s.numbers(&format!("SELECT count(*) FROM ({predictions}) WHERE {test}"))[0]
        };
        let right = count(100, "id >= 100 AND predicted = east");
        assert!(right > 70.0, "{model} got {right} of 100");
        assert_eq!(count(8, "probability BETWEEN 0.5 AND 1"), 200.0, "{model}");
    }
    s.fails("PREDICT east FROM l USING auto OPTIONS (calibrate = false)", &["folds"]);
    s.fails("CREATE MODEL m AS PREDICT east FROM l OPTIONS (calibrate = false)", &["calibrated"]);
    s.fails("PREDICT east FROM l OPTIONS (calibrate = false, buffer_km = 9)", &["makes none"]);
    s.fails("PREDICT v FROM l OPTIONS (calibrate = false)", &["amounts"]);
}

#[test]
fn a_condition_on_the_rows_of_a_prediction_spares_the_others_and_changes_none() {
    let s = Scratch::with("t", &landscape(300, 2, 8, 5));
    let predictions = "PREDICT tag FROM t WHERE id < 200 FOR t OPTIONS (penalty = 1)";
    let query = |from: &str| {
        format!(
            "SELECT id, predicted, probability, fold FROM ({from}) WHERE year = 2021 ORDER BY id"
        )
    };
    assert!(
        s.text(&format!("EXPLAIN {}", query(predictions))).contains("Scan t where year = 2021")
    );
    assert_eq!(s.rows(&query(predictions)), s.rows(&query(&format!("{predictions} LIMIT 1000"))));

    // The probability is the same whether or not those of the other classes are worked out.
    let with_all = predictions.replace("penalty", "probabilities = true, penalty");
    let greatest =
        (0..7).map(|class| format!("probability_t{class}")).collect::<Vec<_>>().join(", ");
    assert_close(
        &s.numbers(&format!("SELECT probability FROM ({predictions})")),
        &s.numbers(&format!("SELECT greatest({greatest}) FROM ({with_all})")),
        1e-12,
    );
}

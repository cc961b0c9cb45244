//! Intervals and probabilities in years that a fit did not see.

use crate::support::{Row, Scratch, assert_close, landscape, normal, rng};

/// `v` never changes, but the axis that tells it is shifted in 2021, and more so in 2022.
fn drifting() -> Scratch {
    let noise = &mut rng(1);
    let mut rows = Vec::new();
    for site in landscape(900, 1, 8, 5) {
        let v = 30.0 * f64::from(site.vector[2]) + normal(noise);
        for (year, shift) in [(2020, 0.0), (2021, 0.03), (2022, 0.1)] {
            let mut vector = site.vector.clone();
            vector[2] += shift;
            rows.push(Row { id: rows.len() as i64, year, v, vector, ..site });
        }
    }

    let s = Scratch::with("t", &rows);
    s.run("CREATE TABLE first AS SELECT * FROM t WHERE year = 2020");
    s.run("CREATE TABLE last AS SELECT * FROM t WHERE year = 2022");
    s
}

fn by_year(s: &Scratch, figure: &str, prediction: &str) -> Vec<f64> {
    s.numbers(&format!("SELECT avg({figure}) FROM ({prediction}) GROUP BY year ORDER BY year"))
}

#[test]
fn intervals_hold_in_every_year_however_the_fit_is_asked_for() {
    let s = drifting();
    s.run("CREATE MODEL filtered AS PREDICT v FROM t WHERE year = 2020");
    s.run("CREATE MODEL copied AS PREDICT v FROM first");
    for prediction in [
        "PREDICT v FROM t WHERE year = 2020 FOR t",
        "PREDICT v FROM t WHERE year = 2020 FOR last",
        "PREDICT v FROM (SELECT * FROM t WHERE year = 2020) FOR last",
        "PREDICT v FROM first FOR t",
        "PREDICT v FROM first FOR last",
        "PREDICT v FROM t WHERE year = 2020 USING knn FOR last",
        "PREDICT USING MODEL filtered FOR last",
        "PREDICT USING MODEL copied FOR t WHERE year = 2022",
    ] {
        let coverage = by_year(&s, "(measured BETWEEN low AND high)::int", prediction);
        assert!(coverage.iter().all(|&own| own > 0.86), "{prediction}: {coverage:?}");
    }

    let undated = "PREDICT USING MODEL filtered FOR (SELECT v, embedding FROM last)";
    let coverage =
        s.numbers(&format!("SELECT avg((measured BETWEEN low AND high)::int) FROM ({undated})"));
    assert!(coverage[0] > 0.86, "{coverage:?}");

    // The predictions move by 30 times the shift.
    let radii = by_year(&s, "high - predicted", "PREDICT USING MODEL filtered FOR t");
    let expected = [0.0, 0.9, 3.0].map(|shift| radii[0].hypot(1.645 * shift));
    assert_close(&radii, &expected, 0.4);

    let unwidened = by_year(&s, "high - predicted", "PREDICT v FROM t WHERE year = 2020");
    assert_close(&radii[..1], &unwidened, 1e-9);
}

#[test]
fn a_year_that_cannot_be_measured_is_taken_as_the_worst_or_is_warned_of() {
    let s = drifting();
    s.run("CREATE MODEL m AS PREDICT v FROM t WHERE year = 2020");
    s.run("CREATE TABLE later AS SELECT lon, lat, 2030 AS year, v, embedding FROM last");
    assert_eq!(
        by_year(&s, "high - low", "PREDICT USING MODEL m FOR later"),
        by_year(&s, "high - low", "PREDICT USING MODEL m FOR last")
    );
    assert!(s.run("PREDICT USING MODEL m FOR later").contains("allow for how far"));

    s.run("CREATE TABLE moved AS SELECT lon + 0.001 AS lon, lat, year, v, embedding FROM last");
    assert!(s.run("PREDICT v FROM first FOR moved").contains("can err by more"));
}

#[test]
fn a_few_sites_in_either_year_are_enough() {
    let s = drifting();
    for few in [2020, 2022] {
        s.run(&format!(
            "CREATE OR REPLACE TABLE u AS SELECT * FROM t WHERE year <> {few} OR id < 120; \
             CREATE OR REPLACE MODEL m AS PREDICT v FROM u WHERE year = 2020"
        ));
        let radius = by_year(&s, "high - predicted", "PREDICT USING MODEL m FOR last")[0];
        assert!(radius > 3.5, "{few}: {radius}");
    }
}

#[test]
fn a_reading_of_another_year_is_widened_too() {
    let s = drifting();
    s.run("CREATE TABLE u AS SELECT id, lon, lat, year, embedding, CASE WHEN year = 2020 THEN v END AS v FROM t");
    let width = |id: i64| {
        s.numbers(&format!("SELECT high - low FROM (INTERPRET ROWS (id = {id}) FROM u)"))[0]
    };
    let fresh = [width(0), width(2)];
    assert!(fresh[1] > 2.0 * fresh[0], "{fresh:?}");
    s.run("ANALYZE u USING spearman");
    assert_close(&[width(0), width(2)], &fresh, 1e-9);
}

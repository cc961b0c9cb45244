//! Covariates and stacked years, against tables whose embeddings were lengthened by hand.

use super::*;

const RIDGE: &str = "OPTIONS (penalty = 0.01, block_deg = 4)";

/// Rows whose `v` is mostly their `id`, which the embedding knows nothing of.
fn needing_id(sites: usize, years: i64) -> Vec<Row> {
    let mut rows = landscape(sites, years, 6, 3);
    let random = &mut rng(5);
    for row in &mut rows {
        row.id = (2000.0 + 500.0 * normal(random)) as i64;
        row.v += (row.id - 2000) as f64 / 250.0;
    }
    rows
}

fn spatial_r2(s: &Scratch, fit: &str) -> f64 {
    s.numbers(&format!("SELECT r2_spatial FROM (VALIDATE {fit})"))[0]
}

#[test]
fn a_covariate_is_one_more_axis_and_an_aspect_is_two() {
    let rows = needing_id(300, 1);
    let lengthen = |row: &Row| {
        let (sine, cosine) = (row.id as f64).to_radians().sin_cos();
        let more = [row.lat / 100.0, sine / 4.0, cosine / 4.0].map(|value| value as f32);
        Row { vector: [&row.vector[..], &more].concat(), ..row.clone() }
    };
    let s = Scratch::with("t", &rows);
    s.insert("long", &rows.iter().map(lengthen).collect::<Vec<_>>());

    let predicted = |fit: &str| {
        s.numbers(&format!(
            "SELECT predicted, low FROM (PREDICT v FROM {fit} {RIDGE}) ORDER BY lon"
        ))
    };
    let found = predicted("(SELECT *, id AS aspect FROM t) WITH lat, aspect");
    assert_close(&found, &predicted("long"), 5e-3);
}

#[test]
fn every_model_gains_by_a_covariate_whatever_its_unit() {
    let s = Scratch::with("t", &needing_id(400, 1));
    for model in ["ridge", "knn", "forest OPTIONS (trees = 20)"] {
        let with = |value: &str| {
            spatial_r2(&s, &format!("v FROM (SELECT *, {value} AS x FROM t) WITH x USING {model}"))
        };
        let plain = spatial_r2(&s, &format!("v FROM t USING {model}"));
        assert!(plain < 0.2 && with("id") > 0.7, "{model}: {plain} and {}", with("id"));
        assert_close(&[with("id * 1e6 + 1e12"), with("id / 1e9")], &[with("id"); 2], 1e-3);
    }
}

#[test]
fn a_covariate_in_metres_does_not_swamp_the_neighbours() {
    let mut rows = needing_id(400, 1);
    for (row, plain) in rows.iter_mut().zip(landscape(400, 1, 6, 3)) {
        row.v = plain.lon;
    }
    let s = Scratch::with("t", &rows);
    let plain = spatial_r2(&s, "v FROM t USING knn");
    assert!(spatial_r2(&s, "v FROM t WITH id USING knn") > 0.8 * plain);
}

#[test]
fn a_stored_model_finds_its_covariates_and_judges_them() {
    let s = Scratch::with("t", &needing_id(200, 2));
    s.run("CREATE MODEL m AS PREDICT v FROM t WITH id WHERE year = 2020");

    // The other year's intervals allow for drift, which is measured with the covariate.
    let results = |predict: &str| {
        s.numbers(&format!("SELECT predicted, low, applicable::INTEGER FROM ({predict})"))
    };
    let inline = results("PREDICT v FROM t WITH id WHERE year = 2020 FOR t");
    assert_eq!(results("PREDICT USING MODEL m FOR t"), inline);

    let applicable_share = |id: &str| {
        s.numbers(&format!(
            "SELECT avg(applicable::INTEGER) FROM (PREDICT USING MODEL m \
            FOR (SELECT {id} AS id, embedding FROM t WHERE year = 2020))"
        ))[0]
    };
    assert!(applicable_share("id") > 0.9);
    assert_eq!(applicable_share("id + 9000"), 0.0);
}

#[test]
fn drift_is_not_measured_with_a_covariate_in_another_unit() {
    let s = Scratch::with("t", &needing_id(200, 2));
    let probabilities = |name: &str| {
        let rows = format!("(SELECT * EXCLUDE (id), id / 1e3 AS {name}, v > 0 AS wet FROM t)");
        s.numbers(&format!(
            "SELECT probability FROM (PREDICT wet FROM {rows} WITH {name} WHERE year = 2020 FOR {rows})"
        ))
    };
    assert_eq!(probabilities("id"), probabilities("other"));
}

/// The rows of 2020 to 2022 stacked by hand, with the label of the latest year that has one.
fn stacked_by_hand(rows: &[Row]) -> Vec<Row> {
    let mut stacked = Vec::new();
    for site in rows.chunk_by(|a, b| a.lon == b.lon) {
        let years: Vec<&Row> = site.iter().filter(|row| row.year <= 2022).collect();
        if years.len() == 3 {
            let vector = years.iter().flat_map(|row| row.vector.clone()).collect();
            let v = years.iter().rev().map(|row| row.v).find(|v| !v.is_nan()).unwrap_or(f64::NAN);
            stacked.push(Row { vector, v, ..years[2].clone() });
        }
    }
    stacked
}

#[test]
fn stacked_years_are_those_stacked_by_hand() {
    // There are enough sites for a year to span pieces. Some lack a year, and many a label.
    let mut rows = landscape(9000, 4, 4, 2);
    rows.retain(|row| row.id % 97 != 0);
    for row in &mut rows {
        let is_labelled = row.id % 5 == 0 || row.id % 7 == 0;
        row.v = if is_labelled { row.v + 0.01 * row.year as f64 } else { f64::NAN };
    }
    let by_hand = stacked_by_hand(&rows);
    let s = Scratch::with("t", &rows);
    s.insert("long", &by_hand);

    let results = |predict: &str| {
        s.numbers(&format!(
            "SELECT id, year, coalesce(measured, 0), predicted FROM ({predict}) ORDER BY id"
        ))
    };
    let expected = results(&format!("PREDICT v FROM long {RIDGE}"));
    assert_eq!(expected.len(), 4 * by_hand.len());

    let notes = s.run(&format!("CREATE MODEL m AS PREDICT v FROM t YEARS 2020 TO 2022 {RIDGE}"));
    assert!(notes.contains(&format!("left out {} sites", 9000 - by_hand.len())), "{notes}");
    let stored = results("PREDICT USING MODEL m FOR t");
    assert_close(&stored, &expected, 2e-3);
    assert_eq!(on_threads(1, || results("PREDICT USING MODEL m FOR t")), stored);

    let shuffled = "(SELECT * FROM t ORDER BY id % 11, id)";
    let inline = results(&format!("PREDICT v FROM {shuffled} YEARS 2020 TO 2022 {RIDGE}"));
    assert_close(&inline, &expected, 2e-3);
}

#[test]
fn many_rows_in_no_order_of_place_are_stacked_the_same() {
    let s = Scratch::with("t", &landscape(100, 2, 2, 2));
    s.insert("px", &landscape(75_000, 2, 2, 5));
    s.run("CREATE MODEL m AS PREDICT v FROM t YEARS 2020 TO 2021");

    let totals = |rows: &str| {
        s.numbers(&format!(
            "SELECT count(*), avg(predicted * lon), avg(measured * lat) \
            FROM (PREDICT USING MODEL m FOR {rows})"
        ))
    };
    assert_close(&totals("(SELECT * FROM px ORDER BY id % 1009)"), &totals("px"), 1e-6);
}

#[test]
fn the_other_years_of_a_join_come_from_the_table() {
    let rows = landscape(200, 3, 4, 2);
    let s = Scratch::with("t", &rows);
    s.insert("long", &stacked_by_hand(&rows));
    s.run("CREATE TABLE plots AS SELECT id, v AS depth FROM t WHERE year = 2021");

    let joined =
        spatial_r2(&s, &format!("depth FROM t JOIN plots USING (id) YEARS 2020 TO 2022 {RIDGE}"));
    assert_close(&[joined], &[spatial_r2(&s, &format!("v FROM long {RIDGE}"))], 1e-4);
}

#[test]
fn a_label_of_an_earlier_year_brings_its_covariates_and_controls() {
    let s = Scratch::with("t", &landscape(200, 3, 4, 2));
    s.run(
        "CREATE TABLE plots AS SELECT id, v AS depth, lat AS a, lon AS b FROM t WHERE year = 2021",
    );

    let results = |join: &str| {
        let fit = format!("depth FROM t {join} plots USING (id) WITH a YEARS 2020 TO 2022");
        let scores =
            format!("SELECT n, r2_spatial, r FROM (VALIDATE {fit} CONTROLLING FOR b {RIDGE})");
        let predicted = format!("SELECT predicted FROM (PREDICT {fit} {RIDGE}) ORDER BY lon");
        [s.numbers(&scores), s.numbers(&predicted)].concat()
    };
    assert_close(&results("LEFT JOIN"), &results("JOIN"), 1e-4);
}

#[test]
fn a_point_is_its_site_in_the_stacked_years() {
    // The table has a later year, and only the first has labels.
    let mut rows = landscape(100, 3, 4, 2);
    for row in rows.iter_mut().filter(|row| row.year > 2020) {
        row.v = f64::NAN;
    }
    let s = Scratch::with("t", &rows);
    let Row { lon, lat, .. } = rows[0];

    let results =
        |rows: &str| s.numbers(&format!("SELECT year, measured, predicted, fold FROM {rows}"));
    for source in
        ["t", "(SELECT lon, lat, year, v, concat(embedding, embedding) AS embedding FROM t)"]
    {
        let predict = format!("PREDICT v FROM {source} YEARS 2020 TO 2021");
        let expected = results(&format!("({predict}) WHERE lon = {lon}"));
        assert_eq!(expected.len(), 4);
        assert_close(&results(&format!("({predict} AT POINT({lon}, {lat}))")), &expected, 1e-6);
    }
}

#[test]
fn computed_embeddings_are_stacked_as_they_are() {
    let s = Scratch::with("t", &landscape(400, 2, 4, 2));
    let pooled = "SELECT min(lon) AS lon, min(lat) AS lat, year, avg(v) AS v, \
        avg(embedding) AS embedding FROM t GROUP BY id // 4, year";
    s.run(&format!("CREATE TABLE pooled AS {pooled}"));

    let scores = |rows: &str| {
        s.numbers(&format!("SELECT n, r2_spatial FROM (VALIDATE v FROM {rows} YEARS 2020 TO 2021)"))
    };
    assert_eq!(scores("pooled")[0], 200.0);
    assert_close(&scores(&format!("({pooled})")), &scores("pooled"), 1e-3);
}

#[test]
fn the_classes_probabilities_add_up_and_agree_with_the_prediction() {
    let s = Scratch::with("t", &landscape(300, 2, 6, 4));
    s.run(
        "CREATE TABLE c AS SELECT *, \
        CASE WHEN v < -0.2 THEN 'a' WHEN v < 0.2 THEN 'b' ELSE 'c' END AS kind FROM t",
    );
    s.run("CREATE MODEL m AS PREDICT kind FROM c WHERE year = 2020 OPTIONS (probabilities = true)");

    // The rows of the other year are made less sure.
    let rows = s.rows(
        "SELECT predicted, probability, probability_a, probability_b, probability_c \
        FROM (PREDICT USING MODEL m FOR c)",
    );
    assert_eq!(rows.len(), 600);
    for row in rows {
        let numbers: Vec<f64> = row[1..].iter().map(|value| value.as_f64().unwrap()).collect();
        let predicted = ["a", "b", "c"].iter().position(|&label| row[0] == label.into()).unwrap();
        assert_eq!(numbers[1 + predicted], numbers[0]);
        assert!(numbers[1..].iter().all(|&other| (0.0..=numbers[0] + 1e-6).contains(&other)));
        assert_close(&[numbers[1..].iter().sum()], &[1.0], 1e-6);
    }
}

#[test]
fn a_map_comes_in_order_and_the_same_whichever_columns_are_asked_for() {
    let s = Scratch::with("t", &landscape(200, 1, 4, 4));
    s.insert("px", &landscape(40_000, 1, 4, 5));
    s.run("CREATE MODEL m AS PREDICT wet FROM (SELECT *, (v > 0)::INTEGER + 7 AS wet FROM t) USING logistic");

    let map = "SELECT id, predicted FROM (PREDICT USING MODEL m FOR px)";
    let [ids, classes] = columns(&s, map);
    assert_eq!(ids, s.numbers("SELECT id FROM px"));
    assert_eq!(on_threads(1, || s.numbers(map)), on_threads(5, || s.numbers(map)));

    let [in_full, _] =
        columns(&s, "SELECT predicted, probability FROM (PREDICT USING MODEL m FOR px)");
    assert_eq!(classes, in_full);
}

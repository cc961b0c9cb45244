//! The year that a stacked model's labels are of, and labels that are spelt alike.

use super::*;

const YEARS: &str = "YEARS 2020 TO 2022";

/// Sites in 2020 to 2022, and a polygon round them all in one year.
fn surveyed_in(year: i32) -> Scratch {
    let s = Scratch::with("px", &landscape(100, 3, 4, 2));
    s.run(&format!(
        "CREATE TABLE plots AS SELECT id, v AS depth FROM px WHERE year = 2021;
        CREATE TABLE land AS SELECT {year} AS year, 'maize' AS crop,
            'POLYGON((-130 20, -70 20, -70 60, -130 60, -130 20))' AS geometry"
    ));
    s
}

fn rows_by_year(s: &Scratch, predict: &str) -> String {
    s.text(&format!("SELECT year, count(predicted) FROM ({predict}) GROUP BY year ORDER BY year"))
}

#[test]
fn a_stacked_model_predicts_for_the_year_of_its_labels_and_no_other() {
    for year in 2020..=2022 {
        let s = surveyed_in(year);
        let fit = format!("v FROM px JOIN land ON px WITHIN land {YEARS} OPTIONS (group = id)");
        s.run(&format!("CREATE MODEL m AS PREDICT {fit}"));

        let expected = format!("{year},100");
        assert_eq!(rows_by_year(&s, "PREDICT USING MODEL m FOR px"), expected);
        let own_year = format!("PREDICT USING MODEL m FOR px WHERE year = {year}");
        assert_eq!(rows_by_year(&s, &own_year), expected);
        let at_point = "PREDICT USING MODEL m FOR px AT POINT(-100, 40)";
        assert_eq!(rows_by_year(&s, at_point), format!("{year},1"));

        let reason = format!("to predict for {year}, as its labels are of then");
        let others = format!("PREDICT USING MODEL m FOR px WHERE year <> {year}");
        s.fails(&others, &[&reason, &format!("ask for rows of {year}")]);
    }
}

#[test]
fn a_statement_does_too_however_its_labels_are_joined() {
    let s = surveyed_in(2021);
    for join in ["JOIN", "LEFT JOIN"] {
        let predict = format!("PREDICT depth FROM px {join} plots USING (id) {YEARS}");
        assert_eq!(rows_by_year(&s, &predict), "2021,100");
        assert_eq!(rows_by_year(&s, &format!("{predict} FOR px")), "2021,100");

        let later = format!("{predict} FOR (SELECT * FROM px WHERE year = 2022)");
        s.fails(&later, &["to predict for 2021"]);
    }
}

#[test]
fn only_the_labels_that_train_say_which_years_those_are() {
    // Every year has labels, but a site trains on its latest, and the first site not at all.
    let mut rows = landscape(100, 3, 4, 2);
    rows.remove(2);
    let s = Scratch::with("px", &rows);
    s.run(&format!("CREATE MODEL m AS PREDICT v FROM px {YEARS}"));
    s.fails("PREDICT USING MODEL m FOR px WHERE year = 2021", &["to predict for 2022,"]);

    s.run(&format!(
        "CREATE MODEL two AS PREDICT v FROM px {YEARS} WHERE year = 2020 OR year = 2022 AND lat > 39"
    ));
    let predict = "PREDICT USING MODEL two FOR px";
    assert_eq!(rows_by_year(&s, &format!("{predict} WHERE year < 2022")), "2020,99");
    assert!(s.run(predict).contains("the labels are of 2020 and 2022"));
    s.fails(&format!("{predict} WHERE year = 2021"), &["no row here is of 2020 or 2022"]);
}

#[test]
fn targets_of_different_years_are_not_predicted_together() {
    let s = surveyed_in(2021);
    let fit = format!("v, depth FROM px LEFT JOIN plots USING (id) {YEARS}");
    s.fails(&format!("PREDICT {fit}"), &["depth are of 2021 and those before it of 2022"]);
    assert_eq!(s.numbers(&format!("SELECT n FROM (VALIDATE {fit})")), [100.0, 100.0]);
}

#[test]
fn stacking_a_join_with_labels_of_another_year_fails_with_the_reason() {
    // The pixels have no rows of the first of these years, and do have rows of the second.
    for year in [2019, 2020] {
        let s = surveyed_in(year);
        let fit = "crop FROM px JOIN land ON px WITHIN land YEARS 2021 TO 2022";
        for verb in ["VALIDATE", "PREDICT", "CREATE MODEL m AS PREDICT"] {
            s.fails(&format!("{verb} {fit}"), &["help: ", "being of another year; ANY YEAR"]);
        }
    }
}

#[test]
fn labels_that_are_spelt_alike_stay_apart_with_one_note() {
    let s = Scratch::with("px", &landscape(200, 1, 4, 2));
    s.run(
        "CREATE TABLE t AS SELECT *, CASE WHEN v < 0 THEN 'blé' WHEN id % 3 = 0 THEN 'Maïs'
            WHEN id % 3 = 1 THEN 'maïs' ELSE 'maïs ' END AS crop FROM px",
    );

    for verb in ["VALIDATE", "PREDICT", "CREATE MODEL m AS PREDICT"] {
        let notes = s.run(&format!("{verb} crop FROM t"));
        let note = ": 'Maïs', 'maïs' and 'maïs '; to merge them, select lower(trim(crop)) in";
        assert_eq!(notes.matches(note).count(), 1, "{notes}");
    }
    assert_eq!(s.numbers("SELECT count(DISTINCT measured) FROM (PREDICT crop FROM t)"), [4.0]);

    let merged =
        "VALIDATE crop FROM (SELECT lon, lat, lower(trim(crop)) AS crop, embedding FROM t)";
    assert!(!s.run(merged).contains("differ only"));
}

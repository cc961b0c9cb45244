//! Every kind of model: what it may not see, what it finds, and how it is stored.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use landql::{Database, ErrorKind, Progress};

use super::{columns, with_target};
use crate::support::{Row, Scratch, assert_close, cosine, km, landscape, normal, on_threads, rng};

/// Each model of amounts, with options that keep it quick.
fn regressors() -> impl Iterator<Item = (&'static str, &'static str)> {
    let all = [
        ("ridge", "seed = 0"),
        ("forest", "trees = 40"),
        ("boost", "leaves = 4, rate = 0.3"),
        ("knn", "seed = 0"),
        ("transformer", "epochs = 3"),
    ];
    all.into_iter().filter(|model| model.0 != "transformer" || cfg!(feature = "transformer"))
}

/// `cover` is one of three classes, by two of the axes.
fn classed(rows: &[Row]) -> Scratch {
    let s = Scratch::with("t", rows);
    s.run(
        "CREATE TABLE u AS SELECT *, CASE WHEN A02 > (SELECT median(A02) FROM t) THEN 'wood' \
         WHEN A05 > (SELECT median(A05) FROM t) THEN 'crop' ELSE 'town' END AS cover FROM t",
    );
    s
}

#[test]
fn noise_at_each_site_scores_nothing_in_space() {
    let s = with_target(landscape(300, 6, 16, 5), |row| normal(&mut rng(row.id as u64 / 6)));
    for (model, options) in regressors() {
        let scores = s.numbers(&format!(
            "SELECT r2_random, r2_spatial \
             FROM (VALIDATE v FROM t USING {model} OPTIONS ({options}))"
        ));
        assert!((-0.1..0.05).contains(&scores[1]), "{model}: {scores:?}");
        assert!(scores[0] > 0.4 || !matches!(model, "forest" | "knn"), "{model}: {scores:?}");
    }

    let flags =
        s.numbers("SELECT accuracy_spatial FROM (VALIDATE up FROM (SELECT *, v > 0 AS up FROM t))");
    assert_close(&flags, &[0.5], 0.08);
}

/// Spoils some measurements, and sees which predictions move.
#[test]
fn no_prediction_depends_on_its_own_fold_or_on_the_buffer_round_it() {
    let rows = landscape(900, 1, 8, 7);
    for (model, options) in regressors() {
        let query = &format!(
            "SELECT fold, predicted, low FROM (PREDICT v FROM t USING {model} \
             HOLD OUT BOX(-120, 30, -112, 48) \
             OPTIONS (buffer_km = 150, block_deg = 5, {options})) ORDER BY id"
        );
        let [folds, predicted, low] = columns(&Scratch::with("t", &rows), query);
        for fold in [2.0, f64::NAN] {
            let tested: Vec<_> =
                rows.iter().filter(|row| folds[row.id as usize].total_cmp(&fold).is_eq()).collect();
            let near = |row: &Row| {
                tested.iter().any(|other| km((row.lon, row.lat), (other.lon, other.lat)) < 150.0)
            };
            let spoilt =
                with_target(
                    rows.clone(),
                    |row| if near(row) { row.v + 50.0 * row.lat } else { row.v },
                );
            let [_, again, low_again] = columns(&spoilt, query);
            let of = |values: &[f64]| {
                tested.iter().map(|row| values[row.id as usize]).collect::<Vec<_>>()
            };
            assert_close(
                &[of(&again), of(&low_again)].concat(),
                &[of(&predicted), of(&low)].concat(),
                1e-6,
            );
            assert!(tested.len() > 50 && of(&low).iter().all(|low| low.is_finite()), "{model}");
            assert!(again.iter().zip(&predicted).any(|(a, b)| (a - b).abs() > 1.0), "{model}");
        }
    }
}

/// With one neighbour and each row's own number as its value, a prediction names a training row.
#[test]
fn the_nearest_training_row_is_beyond_the_buffer_and_is_the_most_similar_there() {
    let rows = landscape(500, 1, 8, 8);
    let s = with_target(rows.clone(), |row| row.id as f64);
    let [folds, named] = columns(
        &s,
        "SELECT fold, predicted \
         FROM (PREDICT v FROM t USING knn OPTIONS (k = 1, buffer_km = 96)) ORDER BY id",
    );

    for fold in 0..5 {
        let tested: Vec<_> =
            rows.iter().filter(|row| folds[row.id as usize] == f64::from(fold)).collect();
        let far = |row: &&Row| {
            tested.iter().all(|other| km((row.lon, row.lat), (other.lon, other.lat)) >= 96.0)
        };
        let training: Vec<_> = rows.iter().filter(far).collect();
        for row in tested {
            let best = training.iter().max_by(|a, b| {
                cosine(&a.vector, &row.vector).total_cmp(&cosine(&b.vector, &row.vector))
            });
            assert_eq!(named[row.id as usize], best.unwrap().id as f64);
        }
    }
}

#[test]
fn intervals_hold_about_nine_in_ten_with_every_model() {
    let noise = &mut rng(2);
    let s = with_target(landscape(2500, 1, 8, 4), |row| {
        30.0 * f64::from(row.vector[2]) + normal(noise)
    });
    for (model, options) in regressors() {
        let from = format!("v FROM t USING {model} OPTIONS ({options})");
        let reported = s.numbers(&format!("SELECT coverage, rmse FROM (VALIDATE {from})"));
        let seen = s.numbers(&format!(
            "SELECT avg((measured BETWEEN low AND high)::int), \
             sqrt(avg(power(predicted - measured, 2))) FROM (PREDICT {from})"
        ));
        assert_close(&reported, &seen, 1e-5);
        assert!((0.87..0.94).contains(&seen[0]) && seen[1] < 1.35, "{model}: {seen:?}");
    }
}

#[test]
fn classes_are_scored_by_their_predictions() {
    let s = classed(&landscape(1200, 1, 8, 3));
    for (model, options) in regressors().skip(1).chain([("logistic", "seed = 0")]) {
        let from = format!("cover FROM u USING {model} OPTIONS ({options})");
        let rows =
            s.rows(&format!("SELECT measured, predicted, probability FROM (PREDICT {from})"));
        let count = |test: &dyn Fn(&str, &str) -> bool| {
            rows.iter()
                .filter(|row| test(row[0].as_str().unwrap(), row[1].as_str().unwrap()))
                .count() as f64
        };
        let f1 = |class: &str| {
            2.0 * count(&|a, b| a == class && b == class)
                / (count(&|a, _| a == class) + count(&|_, b| b == class))
        };
        let expected = [
            count(&|a, b| a == b) / 1200.0,
            ["wood", "crop", "town"].map(f1).iter().sum::<f64>() / 3.0,
            0.5,
        ];
        assert_close(
            &s.numbers(&format!(
                "SELECT accuracy_spatial, f1_macro, baseline FROM (VALIDATE {from})"
            )),
            &expected,
            1e-12,
        );
        assert!(expected[0] > 0.75, "{model}: {expected:?}");
        assert!(
            rows.iter().all(|row| (0.333..=1.0).contains(&row[2].as_f64().unwrap())),
            "{model}"
        );
    }
}

/// Two neighbours' votes are often level, and one fit has no row of `marsh`.
#[test]
fn every_classifier_agrees_with_its_probabilities_and_its_confusion() {
    let s = classed(&landscape(90, 1, 8, 3));
    s.run(
        "CREATE TABLE w AS SELECT *, CASE WHEN id = 7 THEN 'marsh' ELSE cover END AS kind FROM u",
    );
    let classes = ["crop", "marsh", "town", "wood"];
    let of_classes = classes.map(|class| format!("probability_{class}")).join(", ");

    let others = [("logistic", "seed = 0"), ("knn", "k = 2"), ("auto", "seed = 0")];
    for (model, options) in regressors().skip(1).chain(others) {
        let fit = format!("kind FROM w USING {model}");
        let options = format!("folds = 3, balanced = true, {options}");
        s.run(&format!(
            "CREATE OR REPLACE TABLE p AS PREDICT {fit} OPTIONS ({options}, probabilities = true)"
        ));

        for row in s.rows(&format!("SELECT predicted, probability, {of_classes} FROM p")) {
            let mut chances: Vec<f64> = row[2..].iter().map(|p| p.as_f64().unwrap()).collect();
            assert_close(&[chances.iter().sum()], &[1.0], 1e-6);

            let predicted = classes.iter().position(|&class| row[0] == class.into()).unwrap();
            let greatest = chances.remove(predicted);
            assert_close(&[greatest], &[row[1].as_f64().unwrap()], 1e-6);
            assert!(chances.iter().all(|p| (0.0..greatest).contains(p)), "{model}: {row:?}");
        }

        let confusion = format!(
            "SELECT measured, predicted, n FROM (VALIDATE {fit} BY CONFUSION OPTIONS ({options})) \
             WHERE n > 0 ORDER BY 1, 2"
        );
        assert_eq!(
            on_threads(1, || s.text(&confusion)),
            s.text("SELECT measured, predicted, count(*) FROM p GROUP BY 1, 2 ORDER BY 1, 2"),
            "{model}"
        );
    }
}

#[test]
fn a_few_dozen_labels_classify_the_rest() {
    let s = classed(&landscape(1500, 1, 64, 3));
    s.run(
        "CREATE TABLE few AS SELECT *, CASE WHEN id < 36 THEN cover = 'wood' END AS wooded FROM u",
    );
    for model in ["logistic", "forest", "boost", "knn"] {
        let found = s.numbers(&format!(
            "SELECT avg((predicted = (cover = 'wood'))::int), count(measured), \
             count(fold) FROM (PREDICT wooded FROM few USING {model})"
        ));
        assert!(found[0] > 0.75 && found[1..] == [36.0, 36.0], "{model}: {found:?}");
    }

    assert_eq!(s.text("SELECT model, n FROM (VALIDATE wooded FROM few)"), "logistic,36");
    assert_eq!(
        s.text("SELECT measured, predicted FROM (PREDICT cover FROM u AT ROWS (cover = 'town'))"),
        "town,town"
    );
}

#[test]
fn a_stored_model_predicts_as_its_statement_does() {
    let s = classed(&landscape(400, 2, 8, 3));
    s.insert("other", &landscape(60, 1, 8, 4));
    let fits =
        regressors().map(|(model, options)| format!("v FROM u USING {model} OPTIONS ({options})"));
    for fit in fits.chain(["cover FROM u".into()]) {
        s.run(&format!("CREATE OR REPLACE MODEL m AS PREDICT {fit}"));
        let reopened =
            Scratch { db: Database::open_read_only(s.db.path()).unwrap(), ..Scratch::new() };
        for table in ["u", "other"] {
            assert_eq!(
                reopened.rows(&format!("PREDICT USING MODEL M FOR {table}")),
                s.rows(&format!("PREDICT {fit} FOR {table}")),
                "{fit}"
            );
        }
        let score = if fit.starts_with('v') { "r2" } else { "accuracy" };
        assert_close(
            &s.numbers(&format!("SELECT n, {score} FROM (SHOW MODELS)")),
            &s.numbers(&format!("SELECT n, {score}_spatial FROM (VALIDATE {fit})")),
            1e-9,
        );
    }
}

#[test]
fn a_stored_model_keeps_its_held_out_area() {
    let s = Scratch::with("t", &landscape(400, 1, 8, 3));
    for area in [
        "BOX(-111, 31, -101, 41)",
        "700 KM OF POINT(-99, 39)",
        "POLYGON 'POLYGON((-115 31, -85 31, -99 47, -115 31), (-103 34, -95 34, -99 39, -103 34))'",
    ] {
        let fit = format!("PREDICT v FROM t HOLD OUT {area} OPTIONS (buffer_km = 50)");
        s.run(&format!("CREATE OR REPLACE MODEL m AS {fit}"));
        assert_eq!(s.rows("PREDICT USING MODEL m FOR t"), s.rows(&fit), "{area}");
    }
}

#[test]
fn a_training_row_without_its_coordinates_is_still_not_predicted_from_itself() {
    let s = Scratch::with("t", &landscape(300, 1, 8, 3));
    s.run("CREATE TABLE unplaced AS SELECT id, v, embedding FROM t");
    let predicted = |to: &str| {
        s.rows(&format!(
            "SELECT predicted, fold FROM (PREDICT v FROM t USING knn FOR {to} \
             OPTIONS (k = 1)) ORDER BY id"
        ))
    };
    assert_eq!(predicted("unplaced"), predicted("t"));
}

#[test]
fn no_model_depends_on_the_number_of_threads() {
    let s = classed(&landscape(700, 2, 8, 12));
    let results = |threads| {
        let fits = regressors()
            .map(|(model, options)| format!("PREDICT v FROM u USING {model} OPTIONS ({options})"));
        on_threads(threads, || {
            s.run("ANALYZE u OPTIONS (trees = 10, epochs = 1)");
            fits.chain(["PREDICT cover FROM u".into(), "SHOW IMPORTANCE u".into()])
                .map(|query| s.rows(&query))
                .collect::<Vec<_>>()
        })
    };

    assert!(results(1) == results(5));
    assert_ne!(
        s.rows("PREDICT v FROM u USING knn OPTIONS (seed = 1)"),
        s.rows("PREDICT v FROM u USING knn")
    );
}

/// Cancels at the first step of a stage.
struct CancelIn(&'static str, AtomicBool, AtomicBool);

impl Progress for CancelIn {
    fn begin(&self, task: &str, total: u64) {
        self.1.store(task.starts_with(self.0) && total > 0, Relaxed);
    }

    fn advance(&self, _: u64) {
        self.2.fetch_or(self.1.load(Relaxed), Relaxed);
    }

    fn cancelled(&self) -> bool {
        self.2.load(Relaxed)
    }
}

#[test]
fn long_work_reports_progress_and_stores_nothing_if_cancelled() {
    let s = classed(&landscape(300, 1, 8, 12));
    let fits = regressors()
        .map(|(model, _)| ("Fitting", format!("CREATE MODEL m AS PREDICT v FROM u USING {model}")));
    let analyses = ["Correlating", "Growing", "Shuffling"]
        .map(|stage| (stage, "ANALYZE u USING forest".into()));

    for (stage, statement) in
        fits.chain(analyses).chain([("Fitting", "VALIDATE cover FROM u".into())])
    {
        let db = s.db.clone().with_progress(Arc::new(CancelIn(stage, false.into(), false.into())));
        assert_eq!(db.execute(&statement, &[]).expect_err(&statement).kind(), ErrorKind::Cancelled);
    }

    assert_eq!(s.text("SHOW MODELS"), "");
    s.fails("SHOW DICTIONARY u", &["has not been analysed"]);
}

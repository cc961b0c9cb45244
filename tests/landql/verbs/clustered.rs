//! Labels that come in clusters: folds keep each whole, so that noise scores nothing.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;

use super::columns;
use crate::support::{Row, Scratch, assert_close, normal, rng};

/// A square of `side` by `side` pixels, `step` degrees apart.
struct Patch {
    lon: f64,
    lat: f64,
    side: usize,
    step: f64,
}

/// The pixels of a patch are near copies, and share a random `v`. An id is 10,000 times its patch,
/// plus its pixel.
fn table(patches: impl Iterator<Item = Patch>) -> Scratch {
    let rng = &mut rng(3);
    let mut rows = Vec::new();
    for (number, patch) in patches.enumerate() {
        let v = normal(rng);
        let centre: Vec<f64> = (0..16).map(|_| normal(rng) / 4.0).collect();
        for pixel in 0..patch.side.pow(2) {
            let lon = patch.lon + (pixel % patch.side) as f64 * patch.step;
            rows.push(Row {
                id: (number * 10_000 + pixel) as i64,
                lon: if lon > 180.0 { lon - 360.0 } else { lon },
                lat: patch.lat + (pixel / patch.side) as f64 * patch.step,
                year: 2020,
                v,
                vector: centre.iter().map(|axis| (axis + 0.01 * normal(rng)) as f32).collect(),
            });
        }
    }

    Scratch::with("t", &rows)
}

/// Patches at random in a square so many degrees wide, with these numbers of pixels along a side.
fn scattered(width: f64, sides: Vec<usize>, seed: u64) -> impl Iterator<Item = Patch> {
    let mut rng = rng(seed);
    sides.into_iter().map(move |side| Patch {
        lon: -100.0 + rng.random_range(0.0..width),
        lat: 40.0 + rng.random_range(0.0..width),
        side,
        step: 0.0003,
    })
}

/// How many patches lie in more than one fold, and how many folds there are.
fn cut_patches_and_folds(s: &Scratch) -> (usize, usize) {
    let [patches, folds] = columns(s, "SELECT id // 10000, fold FROM (PREDICT v FROM t)");
    let mut folds_of: BTreeMap<i64, BTreeSet<i64>> = BTreeMap::new();
    for (patch, fold) in patches.into_iter().zip(folds) {
        folds_of.entry(patch as i64).or_default().insert(fold as i64);
    }
    let cut = folds_of.values().filter(|folds| folds.len() > 1).count();
    (cut, folds_of.values().flatten().collect::<BTreeSet<_>>().len())
}

#[test]
fn any_number_of_patches_stay_whole_at_any_scale() {
    for (seed, count) in [3, 4, 6, 9, 12, 40].into_iter().enumerate() {
        for (width, side) in [(0.3, 8), (3.0, 3), (10.0, 2), (30.0, 8)] {
            let s = table(scattered(width, vec![side; count], seed as u64));
            let (cut, folds) = cut_patches_and_folds(&s);
            assert!(cut == 0 && folds >= 3, "{count} patches in {width} degrees: {cut}, {folds}");
        }
    }
}

#[test]
fn patches_on_grid_lines_and_on_180_degrees_stay_whole() {
    let corners = [-120.0, -110.0, -100.0, 0.0, 20.0, 180.0].into_iter();
    let on_corner = |lon: f64| Patch { lon: lon - 0.1, lat: -0.1, side: 8, step: 0.03 };
    let s = table(corners.map(on_corner));
    assert_eq!(cut_patches_and_folds(&s), (0, 5));
    assert!(s.run("VALIDATE v FROM t").contains("6 spatial units: clusters of sites"));
    assert!(
        s.run("VALIDATE v FROM t OPTIONS (block_deg = 2)").contains("24 spatial units: blocks")
    );
}

#[test]
fn one_large_patch_among_small_ones_stays_whole() {
    for small in [4, 11] {
        let sides = [vec![25], vec![4; small]].concat();
        assert_eq!(cut_patches_and_folds(&table(scattered(20.0, sides, 1))).0, 0, "{small}");
    }
}

#[test]
fn a_city_with_most_of_the_rows_stays_whole_beside_near_and_far_towns() {
    let city = Patch { lon: -120.0, lat: 35.0, side: 36, step: 0.055 };
    let towns = [(-116.5, 35.0), (-120.0, 38.5), (-100.0, 40.0), (-90.0, 40.0)];
    let towns = towns.map(|(lon, lat)| Patch { lon, lat, side: 13, step: 0.02 });
    assert_eq!(cut_patches_and_folds(&table([city].into_iter().chain(towns))), (0, 5));
}

#[test]
fn rows_outside_a_sample_are_predicted_without_their_cluster() {
    // Each patch has a fringe across two grid lines, which a sample is apt to miss.
    let patch = |number| Patch {
        lon: -120.55 + 6.0 * f64::from(number),
        lat: 35.45,
        side: 14,
        step: 0.045,
    };
    let s = table((0..10).map(patch));
    let folds = "SELECT DISTINCT count(DISTINCT fold), count(fold) \
                 FROM (PREDICT v FROM t OPTIONS (sample = 120)) GROUP BY id // 10000";
    assert_eq!(s.text(folds), "1,196");
}

/// The fields link up into one wide set, which the grid must cut between them.
#[test]
fn many_fields_in_one_scene_stay_whole() {
    let s = table(scattered(0.25, vec![8; 250], 2));
    assert_eq!(cut_patches_and_folds(&s), (0, 5));
    let scores = s
        .numbers("SELECT r2_random, r2_spatial FROM (VALIDATE v FROM t USING knn OPTIONS (k = 1))");
    assert!(scores[0] > 0.99 && scores[1] < -0.5, "{scores:?}");
}

#[test]
fn one_study_area_is_cut_into_even_folds_despite_strays() {
    let area = Patch { lon: 10.0, lat: 50.0, side: 40, step: 0.001 };
    let s = table([area].into_iter().chain(scattered(30.0, vec![1; 12], 1)));
    let sizes = s.numbers("SELECT count(*) FROM (PREDICT v FROM t) GROUP BY fold");
    assert_close(&sizes, &[1612.0 / 5.0; 5], 200.0);
    assert!(s.run("VALIDATE v FROM t").contains("blocks shrank"));
}

#[test]
fn a_new_site_beside_a_cluster_is_predicted_without_it() {
    let s = table(scattered(30.0, vec![6; 12], 4));
    s.run("CREATE TABLE beside AS SELECT id, lon + 0.00001 AS lon, lat, v, embedding FROM t");
    assert_eq!(
        s.numbers("SELECT fold FROM (PREDICT v FROM t FOR beside) ORDER BY id"),
        s.numbers("SELECT fold FROM (PREDICT v FROM t) ORDER BY id")
    );
}

#[test]
fn random_classes_get_low_probabilities_and_a_wide_interval() {
    let s = table(scattered(30.0, vec![6; 24], 5));
    s.run("CREATE TABLE u AS SELECT *, 'class ' || (id // 10000 % 3) AS label FROM t");
    for model in ["logistic", "knn", "forest"] {
        let query = format!("SELECT avg(probability) FROM (PREDICT label FROM u USING {model})");
        let probability = s.numbers(&query)[0];
        assert!((0.33..0.5).contains(&probability), "{model}: {probability}");
    }

    // A fit on one fold has no other to be calibrated on.
    let two_folds = "PREDICT label FROM u OPTIONS (folds = 2)";
    assert_eq!(s.text(&format!("SELECT count(probability) FROM ({two_folds})")), "0");
    assert!(s.run(two_folds).contains("3 folds or more"));

    let notes = s.run("VALIDATE label FROM u");
    let interval = notes.split("the 95% interval is ").nth(1).expect(&notes);
    let ends: Vec<f64> = interval.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(ends[0] < 0.3 && ends[1] > 0.35 && ends[1] < 0.7, "{notes}");
}

#[test]
fn few_groups_make_few_folds() {
    let s = table(scattered(30.0, vec![6; 4], 7));
    let notes =
        s.run("VALIDATE v FROM (SELECT *, id // 10000 AS field FROM t) OPTIONS (group = field)");
    assert!(notes.contains("the 4 folds are made of 4 groups"), "{notes}");
}

#[test]
fn a_class_in_one_unit_is_pointed_out() {
    let s = table(scattered(30.0, vec![6; 7], 6));
    let labelled = "(SELECT *, CASE WHEN id < 10000 THEN 'bog' WHEN id < 40000 THEN 'wood' \
                    ELSE 'crop' END AS cover FROM t)";
    let notes = s.run(&format!("VALIDATE cover FROM {labelled}"));
    assert!(notes.contains("only one unit has cover = 'bog',"), "{notes}");
}

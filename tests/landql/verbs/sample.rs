//! `SAMPLE`: its size, its shares, its fairness and its order.

use std::collections::BTreeSet;

use crate::support::{Scratch, landscape, on_threads};

/// 20,000 rows, of which 20 are `tiny`, 380 `rare`, 4,900 `some` and 14,700 `most`.
fn map() -> Scratch {
    let s = Scratch::with("t", &landscape(20_000, 1, 4, 1));
    s.run(
        "ALTER TABLE t ADD COLUMN predicted AS CASE WHEN id < 20 THEN 'tiny' \
         WHEN id < 400 THEN 'rare' WHEN id < 5300 THEN 'some' ELSE 'most' END",
    );
    s
}

fn ids(s: &Scratch, sample: &str) -> Vec<i64> {
    s.numbers(&format!("SELECT id FROM ({sample})")).into_iter().map(|id| id as i64).collect()
}

#[test]
fn strata_get_their_minimum_and_then_their_proportions() {
    let s = map();
    for (sample, counts) in [
        ("SAMPLE 470 FROM t BY predicted", "300|50|100|20"),
        ("SAMPLE 110 FROM t BY predicted", "30|30|30|20"),
        ("SAMPLE 1000 FROM t BY predicted OPTIONS (minimum = 0)", "735|19|245|1"),
        ("SAMPLE 620 FROM t BY predicted OPTIONS (minimum = 620)", "200|200|200|20"),
        ("SAMPLE 9000 FROM t BY predicted WHERE id < 500", "380|100|20"),
    ] {
        let query = format!(
            "SELECT count(DISTINCT id) FROM ({sample}) GROUP BY predicted ORDER BY predicted"
        );
        assert_eq!(s.text(&query), counts, "{sample}");
    }
}

#[test]
fn a_seed_gives_the_same_whole_rows_however_they_are_read() {
    let s = map();
    let sample = "SAMPLE 300 FROM t BY predicted OPTIONS (seed = 7)";
    let drawn = on_threads(1, || ids(&s, sample));
    assert_eq!(drawn, on_threads(3, || ids(&s, sample)));
    assert_eq!(drawn, ids(&s, &sample.replace("FROM t", "FROM (SELECT * FROM t)")));
    assert_ne!(drawn, ids(&s, &sample.replace('7', "8")));

    let larger: BTreeSet<i64> = ids(&s, &sample.replace("300", "400")).into_iter().collect();
    assert!(larger.len() == 400 && drawn.iter().all(|id| larger.contains(id)));

    for from in ["t", "(SELECT * FROM t)"] {
        s.run(&format!("CREATE OR REPLACE TABLE s AS SAMPLE 300 FROM {from} BY predicted"));
        let same = "SELECT count(*) FROM s JOIN t USING (id, lon, lat, predicted) \
            WHERE cosine(s.embedding, t.embedding) > 0.99999";
        assert_eq!(s.text(same), "300");
    }

    // The rarest class is spread through the order, so that its place does not give it away.
    let places: Vec<usize> = (0..300).filter(|&place| drawn[place] < 20).collect();
    let mean_place = places.iter().sum::<usize>() / places.len();
    assert!((90..210).contains(&mean_place), "{places:?}");
}

#[test]
fn every_part_of_the_stream_is_as_likely_as_any_other() {
    let s = map();
    let mut counts = [0.0_f64; 20];
    for seed in 0..10 {
        let sample = format!("SAMPLE 1000 FROM (SELECT id FROM t) OPTIONS (seed = {seed})");
        let in_order = s.numbers("SELECT id FROM t");
        let drawn: BTreeSet<i64> = ids(&s, &sample).into_iter().collect();
        for (place, &id) in in_order.iter().enumerate() {
            counts[place / 1000] += f64::from(drawn.contains(&(id as i64)));
        }
    }

    // Chi-squared with 19 degrees of freedom is in this range 998 times in 1,000.
    let chi_squared: f64 = counts.iter().map(|count| (count - 500.0).powi(2) / 500.0).sum();
    assert!((5.4..43.8).contains(&chi_squared), "{counts:?}");
}

//! `CHANGE` and `CLUSTER`, against brute force.

use std::collections::HashMap;

use rand::RngExt;

use super::columns;
use crate::support::{Row, Scratch, assert_close, cosine, landscape, normal, on_threads, rng};

#[test]
fn change_is_one_less_the_cosine_at_each_site() {
    let mut rows = landscape(9000, 3, 8, 1);
    rows.retain(|row| row.id % 50 > 0);
    let s = Scratch::with("t", &rows);
    let earlier: HashMap<i64, &Row> =
        rows.iter().filter(|row| row.year == 2020).map(|row| (row.id + 2, row)).collect();
    let mut expected = Vec::new();

    for row in &rows {
        if let Some(before) = earlier.get(&row.id) {
            expected.push((row.id as usize, 1.0 - cosine(&row.vector, &before.vector)));
        }
    }

    expected.sort_by_key(|pair| pair.0);
    for from in [
        "t BETWEEN 2020 AND 2022",
        "(SELECT * FROM t) BETWEEN 2022 AND 2020",
        "(SELECT id, year, id // 3 AS site, embedding FROM t) OPTIONS (key = site) \
         BETWEEN 2020 AND 2022",
    ] {
        let [ids, changes] =
            columns(&s, &format!("SELECT id, change FROM (CHANGE FROM {from}) ORDER BY id"));
        assert!(ids.iter().map(|&id| id as usize).eq(expected.iter().map(|pair| pair.0)), "{from}");
        assert_close(&changes, &expected.iter().map(|pair| pair.1).collect::<Vec<_>>(), 5e-5);
    }

    let query = "CHANGE FROM t BETWEEN 2020 AND 2022";
    assert_eq!(s.columns(query), "id,lon,lat,year,v,tag,change,percentile");
    assert!(s.run(query).contains("left out 180 rows of 2022"));

    let [changes, percentiles] =
        columns(&s, &format!("SELECT change, percentile FROM ({query} WHERE lon > -90)"));
    let count = changes.len() as f64;
    assert!(changes.is_sorted_by(|a, b| a >= b) && count < 3000.0);

    let percentile = |rank: usize| 100.0 * (count - rank as f64 - 0.5) / count;
    let expected: Vec<f64> = (0..changes.len()).map(percentile).collect();
    assert_close(&percentiles, &expected, 0.03);
}

#[test]
fn planted_clusters_are_found_and_numbered_by_size() {
    let rng = &mut rng(3);
    let centres: [[f64; 16]; 4] =
        std::array::from_fn(|_| std::array::from_fn(|_| rng.random_range(-0.3..0.3)));
    let planted = |row: Row| {
        let cluster = [0, 0, 0, 0, 1, 1, 1, 2, 2, 3][row.id as usize % 10];
        Row {
            v: cluster as f64,
            vector: centres[cluster]
                .iter()
                .map(|axis| (axis + 0.04 * normal(rng)) as f32)
                .collect(),
            ..row
        }
    };

    let rows: Vec<Row> = landscape(10_000, 1, 16, 2).into_iter().map(planted).collect();
    let s = Scratch::with("t", &rows);
    let query = "CLUSTER FROM t OPTIONS (k = 4, sample = 2000)";
    assert_eq!(
        s.text(&format!("SELECT count(*), bool_and(cluster = v) FROM ({query})")),
        "10000,true"
    );
    assert!(s.run(query).contains("2,000 of the 10,000 rows"));
    assert_eq!(s.columns(query), "id,lon,lat,year,v,tag,cluster");

    let usual = |threads| {
        on_threads(threads, || {
            s.text(
                "SELECT count(*) FROM (CLUSTER FROM t WHERE id < 900) GROUP BY cluster \
                 ORDER BY cluster",
            )
        })
    };
    assert!(usual(1) == usual(3) && usual(1).split('|').count() == 8);
}

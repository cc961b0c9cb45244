//! `CHANGE` and `CLUSTER`, against brute force.

use rand::RngExt;

use super::columns;
use crate::support::{Row, Scratch, assert_close, cosine, landscape, normal, on_threads, rng};

#[test]
fn change_is_one_less_the_cosine_at_each_site() {
    let mut rows = landscape(9000, 3, 8, 1);
    rows.retain(|row| row.id % 50 > 0);
    let s = Scratch::with("t", &rows);
    let earlier = std::collections::HashMap::<_, _>::from_iter(
        rows.iter().filter(|row| row.year == 2020).map(|row| (row.id + 2, row)),
    );
    let mut expected = Vec::from_iter(rows.iter().filter_map(|row| {
        Some((row.id as usize, 1.0 - cosine(&row.vector, &earlier.get(&row.id)?.vector)))
    }));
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
        assert_close(&changes, &Vec::from_iter(expected.iter().map(|pair| pair.1)), 5e-5);
    }
    let query = "CHANGE FROM t BETWEEN 2020 AND 2022";
    assert_eq!(s.columns(query), "id,lon,lat,year,v,tag,change,percentile");
    assert!(s.run(query).contains("left out 180 rows of 2022"));
    let [changes, percentiles] =
        columns(&s, &format!("SELECT change, percentile FROM ({query} WHERE lon > -90)"));
    let count = changes.len() as f64;
    assert!(changes.is_sorted_by(|a, b| a >= b) && count < 3000.0);
    assert_close(
        &percentiles,
        &Vec::from_iter((0..changes.len()).map(|rank| 100.0 * (count - rank as f64 - 0.5) / count)),
        0.03,
    );
}

#[test]
fn change_pools_repeated_rows_and_names_what_it_lacks() {
    let at = |id, year, vector: [f32; 2]| Row {
        id,
        lon: 1.0,
        lat: 2.0,
        year,
        v: 0.0,
        vector: vector.into(),
    };
    let s = Scratch::with(
        "t",
        &[
            at(0, 2020, [3.0, 0.0]),
            at(1, 2020, [0.0, 0.5]),
            at(2, 2021, [1.0, 1.0]),
            at(3, 2021, [1.0, 0.0]),
        ],
    );
    assert_close(
        &s.numbers("SELECT id, change FROM (CHANGE FROM t BETWEEN 2020 AND 2021)"),
        &[3.0, 1.0 - 0.5_f64.sqrt(), 2.0, 0.0],
        1e-9,
    );
    s.fails("CHANGE FROM t BETWEEN 2017 AND 2021", &["no rows in 2017", "2020 and 2021"]);
    s.fails("CHANGE FROM t BETWEEN 2021 AND 2021", &["two different years"]);
    s.fails("CHANGE FROM t", &["BETWEEN"]);
    s.fails("CHANGE FROM t BETWEEN 2020 AND 2021 WHERE change > 0", &["SELECT * FROM (...)"]);
    s.fails("CHANGE FROM (SELECT year, embedding FROM t) BETWEEN 2020 AND 2021", &["key = column"]);
    s.fails("CHANGE FROM (SELECT lon, lat, embedding FROM t) BETWEEN 2020 AND 2021", &["year"]);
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
    let s =
        Scratch::with("t", &Vec::from_iter(landscape(10_000, 1, 16, 2).into_iter().map(planted)));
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
    s.fails("CLUSTER FROM t WHERE id < 3", &["3 distinct vectors, too few for 8"]);
    s.fails("CLUSTER FROM t WHERE id < 0", &["too few"]);
}

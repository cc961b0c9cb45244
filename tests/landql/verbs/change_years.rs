//! `CHANGE` over all years, against brute force.

use std::collections::BTreeMap;

use rand::RngExt;

use super::columns;
use crate::support::{Row, Scratch, assert_close, cosine, landscape, on_threads, rng};

/// For each site with two years or more: its row of greatest change, that change, and the year
/// before. They are in the order of the rows' ids.
fn greatest_changes(rows: &[Row]) -> Vec<[f64; 3]> {
    let mut sites = BTreeMap::<u64, BTreeMap<i64, Vec<&Row>>>::new();
    for row in rows {
        sites.entry(row.lon.to_bits()).or_default().entry(row.year).or_default().push(row);
    }

    let mut greatest = Vec::new();
    for years in sites.values() {
        let mut changes = Vec::new();
        for (earlier, later) in years.values().zip(years.values().skip(1)) {
            let length = |row: &Row| row.vector.iter().map(|axis| axis * axis).sum::<f32>().sqrt();
            let pooled: Vec<f32> = (0..8)
                .map(|axis| earlier.iter().map(|row| row.vector[axis] / length(row)).sum())
                .collect();
            for row in later {
                let change = 1.0 - cosine(&pooled, &row.vector);
                changes.push([row.id as f64, change, earlier[0].year as f64]);
            }
        }
        greatest.extend(changes.into_iter().max_by(|a, b| a[1].total_cmp(&b[1])));
    }
    greatest.sort_by(|a, b| a[0].total_cmp(&b[0]));
    greatest
}

#[test]
fn each_site_has_its_year_of_greatest_change_despite_gaps_and_duplicates() {
    let rng = &mut rng(5);
    let mut rows = Vec::new();
    for row in landscape(3000, 5, 8, 1) {
        for _ in 0..[0, 0, 1, 1, 1, 2][rng.random_range(0..6)] {
            let vector = (0..8).map(|_| rng.random_range(-1.0..1.0)).collect();
            rows.push(Row { id: rows.len() as i64, vector, ..row.clone() });
        }
    }
    let s = Scratch::with("t", &rows);
    let without_2022: Vec<Row> = rows.iter().filter(|row| row.year != 2022).cloned().collect();

    for (from, rows) in [
        ("t", &rows),
        ("t WHERE year <> 2022", &without_2022),
        ("(SELECT * FROM t ORDER BY id DESC)", &rows),
        ("(SELECT id, year, lon AS site, embedding FROM t) OPTIONS (key = site)", &rows),
    ] {
        let query =
            format!("SELECT id, change, previous_year FROM (CHANGE FROM {from}) ORDER BY id");
        assert_close(&s.numbers(&query), greatest_changes(rows).as_flattened(), 2e-4);
    }

    let query = "CHANGE FROM t";
    assert_eq!(s.columns(query), "id,lon,lat,year,v,tag,change,percentile,previous_year");
    assert!(s.run(query).contains("with rows in only one year"));
    assert_eq!(on_threads(1, || s.rows(query)), on_threads(3, || s.rows(query)));

    let [changes, percentiles] = columns(&s, "SELECT change, percentile FROM (CHANGE FROM t)");
    let count = changes.len() as f64;
    let expected: Vec<f64> =
        (0..changes.len()).map(|rank| 100.0 * (count - rank as f64 - 0.5) / count).collect();
    assert!(changes.is_sorted_by(|a, b| a >= b));
    assert_close(&percentiles, &expected, 1e-9);
}

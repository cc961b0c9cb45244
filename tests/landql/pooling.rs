//! The aggregates of embeddings, axis by axis, against brute force.

use landql::Value;

use crate::support::{Scratch, assert_close, landscape, on_threads};

type Statistic = fn(&[f64]) -> f64;

fn axes(value: &Value) -> Vec<f64> {
    let Value::Vector(axes) = value else { panic!("{value} is not a vector") };
    axes.iter().map(|&axis| axis.into()).collect()
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// In two passes. `lost` is what the divisor is short of the count.
fn variance(values: &[f64], lost: f64) -> f64 {
    let mean = mean(values);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - lost)
}

#[test]
fn each_axis_is_pooled_by_itself() {
    // The mean of one axis dwarfs its spread, and there are enough rows for several batches.
    let mut rows = landscape(2500, 4, 5, 1);
    for row in &mut rows {
        row.vector[0] += 100.0;
    }
    let s = Scratch::with("t", &rows);

    // The groups have 2, 7, 90, 900 and 9,001 rows.
    let field = "length((id + 1)::text) - (id < 2) - (id = 9999)";
    let stored = s.rows(&format!("SELECT {field}, embedding FROM t"));
    let statistics: [(&str, Statistic); 7] = [
        ("avg", mean),
        ("var_pop", |values| variance(values, 0.0)),
        ("variance", |values| variance(values, 1.0)),
        ("stddev_pop", |values| variance(values, 0.0).sqrt()),
        ("stddev", |values| variance(values, 1.0).sqrt()),
        ("min", |values| values.iter().copied().fold(f64::INFINITY, f64::min)),
        ("max", |values| values.iter().copied().fold(f64::NEG_INFINITY, f64::max)),
    ];

    let calls = statistics.map(|(name, _)| format!("{name}(embedding)"));
    let query = format!(
        "SELECT {field} AS field, concat({}), {} FROM t GROUP BY field",
        calls.join(", "),
        calls.join(" || ")
    );
    let pooled = on_threads(3, || s.rows(&query));
    assert_eq!(pooled, on_threads(1, || s.rows(&query)));
    assert_eq!(pooled.len(), 5);

    for group in pooled {
        let members = stored.iter().filter(|row| row[0] == group[0]);
        let vectors: Vec<Vec<f64>> = members.map(|row| axes(&row[1])).collect();
        let found = axes(&group[1]);
        assert_eq!((found.len(), &group[1]), (35, &group[2]));

        for (index, found) in found.into_iter().enumerate() {
            let values: Vec<f64> = vectors.iter().map(|vector| vector[index % 5]).collect();
            let expected = statistics[index / 5].1(&values);
            assert_close(&[found], &[expected], 1e-6 * expected.abs());
        }
    }
}

#[test]
fn nulls_are_passed_over_and_one_vector_has_no_spread() {
    let s = Scratch::with("t", &landscape(1, 1, 2, 1));
    let pooled = s.text(
        "SELECT min(v), stddev_pop(v), stddev(v), max(v) || stddev(v), max(v) FILTER (WHERE k > 2) \
        FROM (VALUES (1, [1, -2]), (1, NULL), (2, NULL), (3, [1, 5]), (3, [3, 5])) AS q (k, v) \
        GROUP BY k HAVING k < 3",
    );
    assert_eq!(pooled, "[1.0, -2.0],[0.0, 0.0],NULL,NULL,NULL|NULL,NULL,NULL,NULL,NULL");
}

#[test]
fn fields_pooled_end_to_end_can_be_searched_and_validated() {
    let s = Scratch::with("px", &landscape(1500, 1, 8, 1));
    s.run(
        "CREATE TABLE fields AS
        WITH corner AS (SELECT -120 + id % 10 * 4 AS w, 30 + id // 10 * 3 AS s
          FROM px WHERE id < 60)
        SELECT CASE WHEN w < -100 THEN 'wheat' ELSE 'maize' END AS crop,
          concat('POLYGON((', w, ' ', s, ',', w + 4, ' ', s, ',', w + 4, ' ', s + 3, ',',
            w, ' ', s + 3, ',', w, ' ', s, '))') AS geometry
        FROM corner;

        CREATE TABLE pooled AS SELECT fields.rowid AS field, crop, avg(lon) AS lon, avg(lat) AS lat,
          concat(avg(embedding), stddev_pop(embedding), min(embedding), max(embedding)) AS embedding
        FROM px JOIN fields ON px WITHIN fields GROUP BY field, crop",
    );

    let pooled = s.numbers("SELECT A01, A09, A17, A25 FROM pooled ORDER BY field");
    let of_one_axis = s.numbers(
        "SELECT avg(A01), stddev_pop(A01), min(A01), max(A01) \
        FROM px JOIN fields ON px WITHIN fields GROUP BY fields.rowid ORDER BY fields.rowid",
    );
    assert_eq!(pooled.len(), 4 * 60);
    assert_close(&pooled, &of_one_axis, 1e-5);

    assert_eq!(s.text("SELECT field FROM pooled SIMILAR TO ROWS (field = 17) LIMIT 1"), "17");
    assert!(s.numbers("SELECT accuracy_random FROM (VALIDATE crop FROM pooled)")[0] > 0.8);

    // The centres of the polygons go with the rows unseen, and do not tell them apart.
    let joined = "FROM px JOIN fields ON px WITHIN fields";
    assert_eq!(
        s.text(&format!("SELECT crop {joined} UNION SELECT 'rye' ORDER BY 1")),
        "maize|rye|wheat"
    );
    s.run(&format!(
        "CREATE TABLE labelled AS SELECT crop, embedding {joined} WHERE crop = 'wheat';
        INSERT INTO labelled SELECT crop, embedding {joined} WHERE crop = 'maize'"
    ));
    assert_eq!(s.text("SELECT count(polygon_lon) FROM labelled"), "1500");
}

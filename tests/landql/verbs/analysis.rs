//! `ANALYZE`, and what it stores.

use rand::RngExt;

use super::{columns, pearson};
use crate::support::{Row, Scratch, assert_close, landscape, rng};

/// Independent axes. `bowl` is U-shaped in A03, `ramp` rises with A05, and `fall` drops with A06.
fn planted() -> Scratch {
    let rng = &mut rng(1);
    let independent =
        |row: Row| Row { vector: (0..8).map(|_| rng.random_range(-0.5..0.5)).collect(), ..row };
    let rows: Vec<Row> = landscape(600, 3, 8, 1).into_iter().map(independent).collect();
    let s = Scratch::with("raw", &rows);
    s.run(
        "CREATE TABLE t AS SELECT id, lon, lat, year, embedding, A03 * A03 AS bowl, \
         A05 + 0.2 * A00 AS ramp, CASE WHEN id % 4 > 0 THEN 0.3 * A01 - A06 END AS fall FROM raw",
    );
    s
}

#[test]
fn a_u_shaped_axis_is_found_by_the_models_and_missed_by_spearman() {
    let s = planted();
    s.run("ANALYZE t OPTIONS (trees = 30)");
    assert_eq!(s.text("SELECT max(abs(rho)) < 0.1 FROM (INTERPRET bowl FROM t)"), "true");

    for method in
        ["forest", "transformer"].iter().take(1 + usize::from(cfg!(feature = "transformer")))
    {
        assert_eq!(
            s.text(&format!("SELECT dimension FROM (INTERPRET bowl FROM t) WHERE {method} > 0.3")),
            "A03",
            "{method}"
        );
        assert_eq!(
            s.text(&format!(
                "SELECT {method}_variable FROM (SHOW DICTIONARY t) \
                 WHERE dimension IN ('A03', 'A05', 'A06') ORDER BY dimension"
            )),
            "bowl|ramp|fall"
        );
        assert_eq!(
            s.text(&format!("SELECT min({method}_r2) > 0.9 FROM (SHOW IMPORTANCE t)")),
            "true"
        );
    }

    // Shuffling the only cause of a variable doubles its variance as error.
    assert_close(
        &s.numbers("SELECT forest FROM (INTERPRET A03 FROM t) WHERE variable = 'bowl'"),
        &[1.9],
        0.2,
    );

    if cfg!(feature = "transformer") {
        assert_close(
            &s.numbers("SELECT sum(transformer) FROM (SHOW IMPORTANCE t) GROUP BY variable"),
            &[1.0; 3],
            1e-9,
        );
        assert_close(
            &s.numbers("SELECT sum(weight) FROM (SHOW ATTENTION t) GROUP BY dimension"),
            &[1.0; 8],
            1e-5,
        );
        assert_eq!(
            s.text("SELECT concordant, agreement FROM (SHOW DICTIONARY t) WHERE dimension = 'A05'"),
            "true,3"
        );
    }
}

#[test]
fn the_dictionary_follows_from_the_correlations_and_importances() {
    let s = planted();
    s.run(
        "COMMENT ON COLUMN t.ramp IS 'Rain' OPTIONS (category = 'Climate'); \
         ANALYZE t USING spearman, forest OPTIONS (trees = 10)",
    );
    assert!(s.columns("SHOW DICTIONARY t").starts_with(
        "dimension,variable,rho,category,forest_variable,transformer_variable,concordant,stability"
    ));
    assert_eq!(
        s.text("SELECT dimension, category, transformer_variable FROM (SHOW DICTIONARY t) LIMIT 1"),
        "A05,climate,NULL"
    );

    for axis in (0..8).map(|axis| format!("A0{axis}")) {
        let entry = |what: &str| {
            format!("SELECT {what} FROM (SHOW DICTIONARY t) WHERE dimension = '{axis}'")
        };
        let first = format!("FROM (CORRELATE {axis} WITH VARIABLES FROM t LIMIT 1)");
        assert_eq!(
            s.text(&entry("variable, round(rho, 9), n")),
            s.text(&format!("SELECT y, round(r, 9), n {first}"))
        );
        assert_eq!(
            s.text(&entry("concordant")),
            s.text(&entry("coalesce(variable = forest_variable, false)"))
        );
        let yearly = s.numbers(&format!(
            "SELECT r FROM (CORRELATE {axis} WITH VARIABLES FROM t BY year) ORDER BY year, y"
        ));
        let pairs =
            [(0, 3), (0, 6), (3, 6)].map(|(a, b)| pearson(&yearly[a..a + 3], &yearly[b..b + 3]));
        assert_close(
            &s.numbers(&format!("SELECT r FROM (SHOW STABILITY t) WHERE dimension = '{axis}'")),
            &pairs,
            1e-8,
        );
        assert_close(&s.numbers(&entry("stability")), &[pairs.iter().sum::<f64>() / 3.0], 1e-8);
    }

    let [rho, forest] = columns(&s, "SELECT abs(rho), forest FROM (SHOW IMPORTANCE t)");
    let agreeing = s.numbers("SELECT count(*) FROM (SHOW DICTIONARY t) WHERE concordant")[0];
    assert_close(
        &s.numbers(
            "SELECT axes, r FROM (SHOW AGREEMENT t) \
             WHERE methods IN ('spearman, forest', 'any two', 'all three')",
        ),
        &[agreeing, pearson(&rho, &forest), agreeing, f64::NAN, f64::NAN, f64::NAN],
        1e-9,
    );
    s.fails("SHOW ATTENTION t", &["without the transformer"]);

    s.run("ANALYZE t USING spearman");
    assert_eq!(
        s.text(
            "SELECT count(concordant), count(forest_variable), count(rho) FROM (SHOW DICTIONARY t)"
        ),
        "0,0,8"
    );

    s.run(
        "CREATE TABLE one AS SELECT lon, lat, ramp, 0.5 AS flat, (A02 > 0)::int AS code_of_class, \
         embedding FROM t; ANALYZE one USING forest OPTIONS (trees = 2)",
    );
    assert_eq!(
        s.text("SELECT DISTINCT variable, concordant FROM (SHOW DICTIONARY one)"),
        "ramp,NULL"
    );

    let notes = s.run("ANALYZE one USING spearman");
    assert_eq!(notes.matches("code_of_class has only 2 values").count(), 1, "{notes}");
    let class = "FROM (INTERPRET ROWS (rowid = 0) FROM one) WHERE variable = 'code_of_class'";
    assert_eq!(s.text(&format!("SELECT estimated, dimensions {class}")), "NULL,NULL");
}

#[test]
fn a_stored_analysis_gives_the_same_readings_and_only_while_it_holds() {
    let queries = [
        "INTERPRET ROWS (id = 4) VERSUS ROWS (id < 3) FROM t",
        "INTERPRET DIMENSIONS OF ROWS (id = 4) FROM t",
        "INTERPRET fall FROM t",
        "INTERPRET A05 FROM t",
    ];
    let s = planted();
    let readings = || queries.map(|query| s.rows(query));
    let is_stored = |query: &str| s.text(&format!("EXPLAIN {query}")).contains("stored analysis");
    let afresh = readings();
    s.run("ANALYZE t USING spearman");

    assert!(
        queries.into_iter().all(is_stored)
            && !is_stored("INTERPRET A05 FROM t WHERE year = 2020")
            && !is_stored("INTERPRET PC1 FROM t")
    );
    assert_eq!(readings()[..2], afresh[..2]);

    for (stored, afresh) in readings()[2..].concat().iter().zip(afresh[2..].concat()) {
        assert_eq!(stored[..2], afresh[..2]);
        assert_close(&[stored[2].as_f64().unwrap()], &[afresh[2].as_f64().unwrap()], 1e-12);
    }

    s.run(
        "COMPACT t; CREATE INDEX ON t USING ivf; COMMENT ON COLUMN t.ramp IS 'Rain'; \
         DELETE FROM t WHERE id < 0",
    );
    assert!(is_stored(queries[0]));

    let update = s.file("update.csv", "id,ramp\n5,9.5\n");
    let changes = [
        "DELETE FROM t WHERE id = 9".to_owned(),
        format!("EXPORT t TO '{0}'; IMPORT '{0}' INTO t", s.path("t.parquet")),
        format!("IMPORT '{}' INTO t REPLACE", s.path("t.parquet")),
        format!("IMPORT '{}' INTO t KEY (id)", s.path("t.parquet")),
        format!("IMPORT '{update}' INTO t JOIN ON (id)"),
        "CREATE OR REPLACE TABLE t AS SELECT * FROM t WHERE year > 2020".into(),
        "ALTER TABLE t RENAME COLUMN bowl TO dish".into(),
        "COMMENT ON COLUMN t.ramp IS NULL OPTIONS (role = 'identifier')".into(),
    ];

    for change in changes {
        s.run(&format!("ANALYZE t USING spearman; {change}"));
        s.fails("SHOW DICTIONARY t", &["has changed since", "run ANALYZE t"]);
        assert!(
            !is_stored(queries[0]) && s.run(queries[0]).contains("worked out afresh"),
            "{change}"
        );
    }
}

//! Whole numbers that are the codes of classes are never regressed unasked.

use rand::RngExt;

use crate::support::{Row, Scratch, landscape, normal, rng};

/// Each site is of one of 30 kinds, which shapes its vector. `v` is the kind.
fn kinds() -> Scratch {
    let rng = &mut rng(4);
    let looks: Vec<Vec<f64>> =
        (0..30).map(|_| (0..16).map(|_| normal(rng) / 5.0).collect()).collect();
    let mut rows = Vec::new();
    for site in landscape(600, 1, 16, 2) {
        let kind = rng.random_range(0..30);
        let axes = site.vector.iter().zip(&looks[kind]);
        let vector = axes.map(|(own, look)| own + *look as f32).collect();
        rows.push(Row { v: kind as f64, vector, ..site });
    }

    Scratch::with("t", &rows)
}

#[test]
fn codes_need_a_task_whatever_their_type_number_and_name() {
    let s = kinds();
    for codes in ["v", "v::int", "v::int * 37 % 251", "v % 5", "(v > 9)::int::float"] {
        let from = format!("y FROM (SELECT lon, lat, embedding, {codes} AS y FROM t)");
        s.fails(&format!("VALIDATE {from}"), &["may be classes", "task = 'classify'"]);
        s.run(&format!("VALIDATE {from} OPTIONS (task = 'regress')"));
    }

    s.fails("VALIDATE v FROM (SELECT v, embedding FROM t)", &["may be classes"]);
    // Here the embeddings say nothing, but the name does.
    s.fails("VALIDATE cdl_2021 FROM (SELECT *, id % 40 AS cdl_2021 FROM t)", &["named like codes"]);
    s.fails(
        "VALIDATE cdl FROM (SELECT *, id % 18 AS cdl FROM t WHERE id < 30)",
        &["named like codes"],
    );

    let accuracy =
        s.numbers("SELECT accuracy_spatial FROM (VALIDATE v FROM t OPTIONS (task = 'classify'))");
    assert!(accuracy[0] > 0.9, "{accuracy:?}");
    assert_eq!(s.text("SELECT count(rho) FROM (INTERPRET v FROM t)"), "0");
}

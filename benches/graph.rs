//! Our HNSW beside hnsw_rs on the synthetic demo table, each at its cheapest setting that reaches
//! the same recall on held-out sites.

use std::time::Instant;

use criterion::Criterion;
use hnsw_rs::prelude::{DistL2, Hnsw};
use landql::{Database, IndexKind, Search, Value};

const K: usize = 10;
const RECALL: f64 = 0.95;

/// A number for each cell of a quarter of a degree. One cell in 23 is held out.
const CELL: &str = "((lon + 180) * 4)::integer * 1009 + (lat * 4)::integer";

/// Each embedding that a query gives, with its `rowid`.
fn vectors(db: &Database, query: &str) -> landql::Result<Vec<(Vec<f32>, usize)>> {
    let pair = |row: &Vec<Value>| match &row[..] {
        [Value::Vector(axes), Value::Integer(rowid)] => (axes.clone(), *rowid as usize),
        _ => unreachable!("the query gives an embedding and a rowid"),
    };
    Ok(db.query(query, &[])?.rows()?.iter().map(pair).collect())
}

fn main() -> landql::Result<()> {
    let dir = tempfile::tempdir()?;
    let db = Database::open(dir.path())?;
    db.insert("t", landql::demo::table(0.25))?;

    let held_out = format!("FROM t WHERE ({CELL}) % 23 = 0");
    let query_rows = vectors(&db, &format!("SELECT embedding, rowid {held_out} AND year = 2020"))?;
    let queries: Vec<Vec<f32>> = query_rows.into_iter().map(|(axes, _)| axes).collect();
    db.execute(&format!("DELETE {held_out}; COMPACT t"), &[])?;
    let base = vectors(&db, "SELECT embedding, rowid FROM t")?;
    let truth = db.search_many("t", &queries, Search::top(K).exact())?;

    let started = Instant::now();
    db.execute("CREATE INDEX ON t USING hnsw", &[])?;
    println!("LandQL built {} rows in {:.1?}", base.len(), started.elapsed());

    // The demo's vectors have unit length, so distance ranks them as the cosine does.
    let started = Instant::now();
    let theirs = Hnsw::new(16, base.len(), 16, 40, DistL2);
    let points: Vec<_> = base.iter().map(|(axes, rowid)| (axes, *rowid)).collect();
    theirs.parallel_insert(&points);
    println!("hnsw_rs built them in {:.1?}", started.elapsed());

    let ours = |query: &[f32], recall: f64| -> Vec<usize> {
        let search = Search::top(K).using(IndexKind::Hnsw).recall(recall);
        let hits = db.search("t", query, search).expect("the table is there");
        hits.iter().map(|hit| hit.rowid as usize).collect()
    };
    let theirs = |query: &[f32], beam: f64| -> Vec<usize> {
        theirs.search(query, K, beam as usize).iter().map(|hit| hit.d_id).collect()
    };

    let mut criterion = Criterion::default().configure_from_args();
    let mut compare = |name: &str, settings: &[f64], search: &dyn Fn(&[f32], f64) -> Vec<usize>| {
        let recall = |setting: f64| {
            let mut right = 0;
            for (query, truth) in queries.iter().zip(&truth) {
                let is_true = |id: &usize| truth.iter().any(|hit| hit.rowid as usize == *id);
                right += search(query, setting).into_iter().filter(is_true).count();
            }
            right as f64 / (K * queries.len()) as f64
        };

        // Settings come cheapest first. If none reaches the recall, the last is timed.
        let enough = settings.iter().copied().find(|&setting| recall(setting) >= RECALL);
        let setting = enough.unwrap_or(settings[settings.len() - 1]);

        let mut next = queries.iter().cycle();
        let label = format!("{name} at {setting}, recall {:.3}", recall(setting));
        criterion.bench_function(&label, |bench| {
            bench.iter(|| search(next.next().expect("a cycle has no end"), setting))
        });
    };
    compare("LandQL", &[0.8, 0.9, 0.95, 0.99], &ours);
    compare("hnsw_rs", &[10.0, 12.0, 16.0, 20.0, 24.0, 32.0, 48.0, 64.0, 128.0], &theirs);
    criterion.final_summary();
    Ok(())
}

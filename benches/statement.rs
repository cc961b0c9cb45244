//! A parsed `SIMILAR TO POINT` that returns ten whole rows, beside the typed search for the same
//! vectors. `LANDQL_BENCH_DB` names a database with a table `t`; without it, the demo table is
//! used.

use criterion::Criterion;
use landql::{Database, Search, Value};

fn main() -> landql::Result<()> {
    let dir = tempfile::tempdir()?;
    let db = Database::open(std::env::var_os("LANDQL_BENCH_DB").unwrap_or(dir.path().into()))?;
    if db.path() == dir.path() {
        db.insert("t", landql::demo::table(0.2))?;
    }

    // Scattered rows of the last year, in a scrambled order, each with a point a little off its
    // site.
    let picked = "SELECT rowid FROM t WHERE year = (SELECT max(year) FROM t) \
        ORDER BY rowid * 1103515245 % 2147483647 LIMIT 2000";
    let points = format!(
        "SELECT lon + rowid % 19 / 900 - 0.01, lat + rowid % 23 / 1100 - 0.01, embedding \
        FROM t WHERE rowid IN ({picked}) ORDER BY rowid * 7919 % 2003"
    );
    let rows = db.query(&points, &[])?.rows()?;

    let mut statements = Vec::new();
    let mut vectors = Vec::new();
    for row in &rows {
        statements.push(format!("SELECT * FROM t SIMILAR TO POINT({}, {})", row[0], row[1]));
        if let Value::Vector(axes) = &row[2] {
            vectors.push(axes);
        }
    }

    // Each page is checked when it is first read, which is no part of either's cost.
    for statement in &statements {
        db.execute(statement, &[])?;
    }

    let mut criterion = Criterion::default().configure_from_args();
    let mut statements = statements.iter().cycle();
    let mut vectors = vectors.iter().cycle();
    criterion.bench_function("typed", |bench| {
        bench.iter(|| {
            db.search("t", vectors.next().expect("a cycle has no end"), Search::top(10))
                .expect("it runs")
        })
    });
    criterion.bench_function("statement", |bench| {
        bench.iter(|| {
            db.query(statements.next().expect("a cycle has no end"), &[]).expect("it runs").count()
        })
    });
    criterion.final_summary();
    Ok(())
}

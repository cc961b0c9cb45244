//! The library without default features: `cargo test --no-default-features --test light`.

#![cfg(not(any(feature = "formats", feature = "gazetteer", feature = "models")))]

use landql::{Database, Search, Value};

/// A database with `counties` imported from a Parquet file, and the folder that has both.
fn counties() -> landql::Result<(Database, tempfile::TempDir)> {
    let dir = tempfile::tempdir()?;
    let path = |name: &str| Value::from(dir.path().join(name).to_str());

    let source = Database::open(dir.path().join("source.lql"))?;
    source.execute(
        "CREATE TABLE t AS SELECT '33009' AS geoid, -72.0 AS lon, 43.9 AS lat, 2023 AS year, \
        [0.6, 0.8] AS embedding",
        &[],
    )?;
    source.execute("EXPORT t TO ? OPTIONS (geometry = false)", &[path("counties.parquet")])?;

    let db = Database::open(dir.path().join("us.lql"))?;
    db.execute("IMPORT ? INTO counties", &[path("counties.parquet")])?;
    Ok((db, dir))
}

#[test]
fn it_imports_parquet_selects_and_searches() -> landql::Result<()> {
    let (db, _dir) = counties()?;

    let rows = db.query("SELECT geoid FROM counties WHERE year = ?", &[2023.into()])?.rows()?;
    assert_eq!(rows, [["33009".into()]]);

    let hits = db.search("counties", &[1.0, 0.0], Search::top(10).filter("year = 2023"))?;
    assert_eq!(hits.len(), 1);
    assert!((hits[0].similarity - 0.6).abs() < 1e-4);

    db.execute("CREATE PLACE 'home' AT POINT(-72.0, 43.9)", &[])?;
    let near_home = "SELECT geoid FROM counties SIMILAR TO PLACE 'home' \
        WHERE WITHIN BOX(-73, 43, -71, 44)";
    assert_eq!(db.query(near_home, &[])?.rows()?, rows);
    Ok(())
}

#[test]
fn what_is_left_out_names_its_feature() -> landql::Result<()> {
    let (db, dir) = counties()?;
    for name in ["a.csv", "a.geojson", "a.tif", "a.zip"] {
        std::fs::write(dir.path().join(name), "x,y\n1,2\n")?;
    }

    for (feature, statement) in [
        ("formats", "IMPORT 'DIR/a.csv' INTO t"),
        ("formats", "IMPORT 'DIR/a.geojson' INTO t"),
        ("formats", "IMPORT 'DIR/a.tif' INTO t"),
        ("formats", "IMPORT 'DIR/a.zip' INTO t"),
        ("formats", "IMPORT 'DIR/counties.parquet' INTO t OPTIONS (crs = 'EPSG:32610')"),
        ("formats", "IMPORT ALPHAEARTH INTO t WITHIN BOX(0, 0, 1, 1)"),
        ("formats", "EXPORT counties TO 'DIR/b.parquet'"),
        ("formats", "EXPORT counties TO 'DIR/b.geojson'"),
        ("formats", "SELECT * FROM counties WHERE WITHIN POLYGON 'POLYGON((0 0, 1 0, 1 1, 0 0))'"),
        ("gazetteer", "SELECT * FROM counties SIMILAR TO PLACE 'Hanover, NH'"),
        ("models", "SELECT PC1 FROM counties"),
        ("models", "VALIDATE year FROM counties"),
        ("models", "ANALYZE counties"),
        ("ask", "ASK 'Is Tucson dry?' FROM counties"),
        ("pictures", "EXPORT counties TO 'DIR/b.svg'"),
    ] {
        let statement = statement.replace("DIR", &dir.path().to_string_lossy());
        let error = db.execute(&statement, &[]).expect_err(&statement);
        assert!(error.message().contains(&format!("feature {feature}")), "{statement}: {error}");
    }
    Ok(())
}

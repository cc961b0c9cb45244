//! Statements with parameters, and their results as Arrow batches.
//!
//! `cargo run --example query`

use landql::Database;
use landql::arrow::array::AsArray;
use landql::arrow::datatypes::Float64Type;

fn main() -> landql::Result<()> {
    let dir = tempfile::tempdir()?;
    let db = Database::open(dir.path())?;
    db.insert("demo", landql::demo::table(0.5))?;

    let statement = "SELECT lon, lat, similarity FROM demo SIMILAR TO PLACE ? SPREAD 200 KM \
        WHERE year = ? LIMIT 5";
    let results = db.query(statement, &["Flagstaff, AZ".into(), 2023.into()])?;
    for note in results.notes() {
        println!("note: {note}");
    }
    for batch in results {
        let batch = batch?;
        let [lon, lat, similarity] =
            [0, 1, 2].map(|column| batch.column(column).as_primitive::<Float64Type>().values());
        for row in 0..batch.num_rows() {
            println!("({}, {}) {:.4}", lon[row], lat[row], similarity[row]);
        }
    }

    // A small result is easier to read as values, and any can be written out.
    for row in db
        .query("SELECT variable, r2_spatial FROM (VALIDATE elevation, soil_ph FROM demo)", &[])?
        .rows()?
    {
        println!("{}: R² {} in unseen regions", row[0], row[1]);
    }
    db.query("SHOW TABLES", &[])?.write_json(std::io::stdout())
}

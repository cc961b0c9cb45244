//! Your own vectors in, and typed searches out.
//!
//! `cargo run --example search`

use std::sync::Arc;

use landql::arrow::array::{
    ArrayRef, FixedSizeListArray, Int64Array, RecordBatch, RecordBatchIterator,
};
use landql::arrow::datatypes::Float32Type;
use landql::{Database, Search};

fn main() -> landql::Result<()> {
    let vectors: Vec<[f32; 4]> = (1..=1000)
        .map(|row| [1.0, 2.0, 3.0, 5.0].map(|axis| (row as f32 * axis / 100.0).sin()))
        .collect();
    let embedding = FixedSizeListArray::from_iter_primitive::<Float32Type, _, _>(
        vectors.iter().map(|vector| Some(vector.map(Some))),
        4,
    );
    let year = Int64Array::from_iter_values((0..1000).map(|row| 2020 + row % 4));
    let batch = RecordBatch::try_from_iter([
        ("embedding", Arc::new(embedding) as ArrayRef),
        ("year", Arc::new(year)),
    ])?;

    let dir = tempfile::tempdir()?;
    let db = Database::open(dir.path())?;
    db.insert("t", RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))?;

    // A new table's rowids count its rows from 0, in the order that they were given.
    for hit in db.search("t", &vectors[40], Search::top(3).filter("year = 2023"))? {
        println!("row {} has similarity {:.4}", hit.rowid, hit.similarity);
    }

    let close = db.search_many("t", &vectors[..3], Search::top(usize::MAX).at_least(0.999))?;
    let counts: Vec<usize> = close.iter().map(Vec::len).collect();
    println!("rows within 0.999 of the first three: {counts:?}");
    Ok(())
}

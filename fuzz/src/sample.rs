//! A small database with both encodings, every type of column, deleted rows and both indexes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Float64Array, Int64Array, StringArray};
use landql_storage::{
    Chunk, ColumnType, IndexSpec, Result, Selection, Store, Unwatched, Vectors, lattice_value,
};

const ROWS: usize = 290;

pub struct Sample {
    pub dir: tempfile::TempDir,
    /// Each file's name and contents, in order of size, since the names are random.
    pub files: Vec<(String, Vec<u8>)>,
}

impl Sample {
    pub fn new() -> Result<Self> {
        let dir = tempfile::tempdir().unwrap();
        fill(&Store::new(dir.path())?)?;

        let mut files = Vec::new();
        for entry in dir.path().read_dir().unwrap().flatten() {
            let name = entry.file_name().into_string().unwrap();
            files.push((name, std::fs::read(entry.path()).unwrap()));
        }
        files.sort_by_key(|(_, bytes)| bytes.len());
        Ok(Self { dir, files })
    }
}

fn fill(store: &Store) -> Result<()> {
    // The first 20 vectors are off the lattice, so that each encoding gets a segment.
    let mut vectors = Vectors::with_capacity(4, ROWS);
    for row in 0..ROWS {
        let wave = [1, 3, 7, 13].map(|axis| ((row * axis) as f32).cos());
        let coded = wave.map(|value| lattice_value((value * 100.0) as i8) as f32);
        assert!(vectors.push(if row < 20 { &wave } else { &coded }));
    }

    // Every ninth row is null.
    let rows = || (0..ROWS as i64).map(|row| (row % 9 > 0).then_some(row));
    let year: Int64Array = rows().collect();
    let lon: Float64Array = rows().map(|row| Some(row? as f64 / 3.0)).collect();
    let name: StringArray = rows().map(|row| Some(format!("é{}", row?))).collect();
    let flag: BooleanArray = rows().map(|row| Some(row? % 2 == 0)).collect();
    let columns: [(&str, ColumnType, ArrayRef); 4] = [
        ("year", ColumnType::Integer, Arc::new(year)),
        ("lon", ColumnType::Float, Arc::new(lon)),
        ("name", ColumnType::Text, Arc::new(name)),
        ("flag", ColumnType::Boolean, Arc::new(flag)),
    ];

    let mut transaction = store.begin(&Unwatched)?;
    transaction.create_table("t", 4)?;
    let mut appender = transaction.append("t")?;
    let columns = columns.map(|(name, kind, values)| (appender.column(name, kind), values)).into();
    appender.push(Chunk { rows: ROWS, columns, vectors })?;
    appender.finish()?;

    transaction.create_index("t", IndexSpec::Ivf { list_rows: 16 })?;
    transaction.create_index("t", IndexSpec::Hnsw { links: 4, beam: 16 })?;
    transaction.delete("t", &Selection::at(vec![3, 70, 260]))?;
    transaction.commit()
}

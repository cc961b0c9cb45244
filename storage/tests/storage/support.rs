//! A small table, and everything that can be read from it.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Float64Array, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use landql_storage::{
    Chunk, Column, ColumnType, Direction, Method, Result, Rows, Search, Selection, Store,
    Transaction, Unwatched, Vectors,
};

pub fn change(store: &Store, work: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
    let mut transaction = store.begin(&Unwatched)?;
    work(&mut transaction)?;
    transaction.commit()
}

pub fn append(transaction: &mut Transaction, rows: usize) -> Result<()> {
    if transaction.info("t").is_none() {
        transaction.create_table("t", 8)?;
    }
    let mut vectors = Vectors::with_capacity(8, rows);
    (0..rows).for_each(|row| {
        assert!(vectors.push(&[1, 2, 3, 5, 7, 11, 13, 17].map(|axis| ((row * axis) as f32).cos())))
    });
    let mut appender = transaction.append("t")?;
    let lon: ArrayRef = Arc::new(Float64Array::from_iter(
        (0..rows).map(|row| (row % 9 > 0).then_some(row as f64 % 170.1)),
    ));
    let name: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..rows).map(|row| format!("row {row}"))));
    let columns = vec![
        (appender.column("lon", ColumnType::Float), lon),
        (appender.column("name", ColumnType::Text), name),
    ];
    appender.push(Chunk { rows, columns, vectors })?;
    appender.finish()
}

pub fn delete_first_block(transaction: &mut Transaction) -> Result<()> {
    let rows = Selection::new(transaction.table("t")?.all().blocks()[..1].to_vec());
    transaction.delete("t", &rows)
}

/// Every value of every table, and a search through each index, as text.
pub fn contents(store: &Store) -> Result<String> {
    let (Some(snapshot), mut text) = (store.snapshot()?, String::new()) else {
        return Ok(String::new());
    };
    for info in snapshot.tables() {
        let table = snapshot.table(&info.name)?.unwrap();
        let rows = Rows::of(table.all().blocks());
        for column in [&[Column::rowid()], &info.columns[..]].concat() {
            text += &format!(
                "{:?}",
                Vec::from_iter(
                    cast(&table.read(&column, &rows)?, &DataType::Utf8)?.as_string::<i32>()
                )
            );
        }
        text += &format!("{:?}", table.read_axes(0..8, &rows)?);
        let search = Search {
            direction: &Direction::new(&[1.0; 8]).unwrap(),
            k: 200,
            floor: -1.0,
            among: None,
            recall: 0.999,
        };
        for method in
            info.indexes().map(|(spec, _)| Method::Index(spec.kind())).chain([Method::Exact])
        {
            text += &format!(
                "{method:?} {:?}",
                Vec::from_iter(
                    table.search(search, method, &Unwatched)?.hits.iter().map(|hit| hit.rowid)
                )
            );
        }
    }
    Ok(text)
}

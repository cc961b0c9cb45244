//! Every way of reading a database.

use std::path::Path;

use landql_storage::{
    Column, ColumnType, Direction, Filter, Method, Result, RowList, Search, Selection, Store,
    Table, Unwatched, Zone,
};

pub fn everything(dir: &Path) -> Result<()> {
    let Some(snapshot) = Store::new(dir)?.snapshot()? else { return Ok(()) };
    for info in snapshot.tables() {
        std::hint::black_box((info.rows(), info.bytes(), info.version(), info.indexes().count()));
        let table = snapshot.table(&info.name)?.expect("it is listed");
        // One part's error must not hide another part's panic.
        let _ = (values(&table), searches(&table));
    }
    Ok(())
}

fn values(table: &Table) -> Result<()> {
    let rows = RowList::of(table.all().blocks());
    for column in [Column::rowid()].iter().chain(&table.info().columns) {
        table.read(column, &rows)?;
        table.overall_bounds(column)?;
        table.zones().try_for_each(|zone| statistics(table, column, zone))?;
    }
    table.read_axes(0..table.dimension(), &rows).map(drop)
}

fn statistics(table: &Table, column: &Column, zone: Zone) -> Result<()> {
    if !zone.is_block() {
        table.split_bounds(column, zone)?;
        table.split(zone).try_for_each(|zone| statistics(table, column, zone))?;
    } else if column.kind == ColumnType::Float {
        table.numbers(column, zone)?;
    }
    Ok(())
}

fn searches(table: &Table) -> Result<()> {
    let axes: Vec<f64> = (0..table.dimension()).map(|axis| (axis as f64).cos()).collect();
    let Some(direction) = Direction::new(&axes) else { return Ok(()) };
    let third = Selection::at(RowList::of(table.all().blocks()).positions().step_by(3).collect());
    let third = Filter::of(third.into());

    let indexes = table.info().indexes().map(|(spec, _)| Method::Index(spec.kind()));
    for method in indexes.chain([table.cheapest(5, Some(&third), 0.95), Method::Exact]) {
        for (k, among) in [(1, None), (12, Some(&third))] {
            let floor = f64::NEG_INFINITY;
            let search = Search { direction: &direction, k, floor, among, recall: 0.95 };
            let hits = table.search(search, method, &Unwatched)?.hits;
            table.read(&Column::rowid(), &RowList::at(hits.iter().map(|hit| hit.position)))?;
        }
    }
    Ok(())
}

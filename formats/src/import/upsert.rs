//! `IMPORT ... KEY`: a row takes the place of the one that has its key, or else is added.
//!
//! The files are read twice, so that only their keys need be held in memory.

use arrow::array::{AsArray, UInt32Array};
use arrow::compute::take;
use arrow::datatypes::Int64Type;
use landql_core::words::{counted, grouped};
use landql_core::{Error, Result};
use landql_storage::{Column, Rows, Selection};

use super::Destination;
use super::keys::Keys;
use super::loader::{Loaded, Loader};
use super::tally::Tally;

pub(super) fn upsert(loader: &mut Loader, to: &mut Destination) -> Result<Tally> {
    let mut keys = Keys::new(loader)?;
    let surveys = loader.load("Reading the keys", |rows| keys.add(&rows))?.surveys;
    let old = to.transaction.table(to.table)?;
    let sentinels = surveys.judge_for(&old, to.context)?;
    let positions = keys.positions(&old, to.context)?;

    let mut appender = to.transaction.append(to.table)?;
    let mut done = 0;
    let changed = || Error::data("a file changed while it was being read");
    let task = format!("Importing into {}", to.table);
    let tally = loader.load(&task, |Loaded { mut chunk, .. }| {
        let range = done..done + chunk.rows;
        if !keys.find_chunk(&chunk)?.into_iter().eq(range.clone().map(Some)) {
            return Err(changed());
        }
        done = range.end;
        sentinels.blank_chunk(&mut chunk, old.info())?;
        let rows = Rows::at(positions[range.clone()].iter().flatten().copied());
        let mut next = 0..;
        let spread = positions[range].iter().map(|position| position.and_then(|_| next.next()));
        let spread = UInt32Array::from_iter(spread);
        let inherited =
            |column: &Column| Result::Ok(take(&old.read(column, &rows)?, &spread, None)?);
        for column in old.info().columns.iter().filter(|_| rows.count() > 0) {
            if chunk.column(column.id).is_none() {
                chunk.columns.push((column.id, inherited(column)?));
            }
        }
        let rowid = Column::rowid();
        chunk.columns.retain(|column| column.0 != rowid.id);
        Ok(appender
            .push_successors(chunk, inherited(&rowid)?.as_primitive::<Int64Type>().iter())?)
    })?;
    if done != keys.count() {
        return Err(changed());
    }
    drop(keys);
    let replaced = Selection::at(positions.into_iter().flatten().collect());
    appender.retire(&replaced)?;
    loader.record(&mut appender)?;
    appender.finish()?;
    to.context.note(format!(
        "updated {} and added {}",
        counted(replaced.count(), "row"),
        grouped(tally.imported - replaced.count())
    ));
    Ok(tally)
}

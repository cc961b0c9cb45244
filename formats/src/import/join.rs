//! `IMPORT ... JOIN ON`: a row gives its values to every row of the table that has its key.
//! `KEY` works this way too where the files have no vectors, and so no row to add.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::interleave;
use arrow::compute::kernels::cmp::distinct;
use landql_core::Result;
use landql_core::words::{counted, excerpt, grouped, list};
use landql_storage::{Chunk, Column, Rows, Table, cast_as_written};

use super::Destination;
use super::keys::{Keys, Matching};
use super::loader::Loader;
use super::tally::Tally;

/// Which of a file's values a column takes.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    /// Nulls too.
    All,
    Present,
    /// Only where it has none: a second file's coordinates and year are not the embedding's.
    Missing,
}

/// One column on its way into the table.
struct Filling<'a> {
    column: &'a Column,
    takes: Takes,
    /// For each chunk, if its file has the column.
    values: Vec<Option<ArrayRef>>,
    /// How many values have been changed, not counting nulls that were filled.
    changed: usize,
}

impl Filling<'_> {
    /// The column in some rows, given the chunk and row that each is matched to.
    fn merge(
        &mut self,
        table: &Table,
        rows: &Rows,
        matches: &[Option<(usize, usize)>],
    ) -> Result<ArrayRef> {
        let old = table.read(self.column, rows)?;
        let is_taken = |row: usize, (chunk, at): (usize, usize)| {
            self.values[chunk].as_ref().is_some_and(|values| match self.takes {
                Takes::All => true,
                Takes::Present => values.is_valid(at),
                Takes::Missing => old.is_null(row),
            })
        };
        let picks = matches.iter().enumerate().map(|(row, found)| {
            found.filter(|&found| is_taken(row, found)).unwrap_or((self.values.len(), row))
        });
        let none = new_empty_array(old.data_type());
        let arrays = self.values.iter().map(|values| &**values.as_ref().unwrap_or(&none));
        let new = interleave(&Vec::from_iter(arrays.chain([&*old])), &Vec::from_iter(picks))?;
        let differing = distinct(&old, &new)?;
        self.changed += differing.values().set_indices().filter(|&row| old.is_valid(row)).count();
        Ok(new)
    }
}

pub(super) fn join(loader: &mut Loader, matching: Matching, to: &mut Destination) -> Result<Tally> {
    let (mut keys, mut chunks, mut places) = (Keys::new(loader)?, Vec::new(), Vec::new());
    let mut tally = loader.load("Reading the keys", |rows| {
        keys.add(&rows)?;
        places.extend((0..rows.chunk.rows).map(|row| (chunks.len(), row)));
        chunks.push(rows.chunk);
        Ok(())
    })?;
    let table = to.transaction.table(to.table)?;
    let sentinels = std::mem::take(&mut tally.surveys).judge_for(&table, to.context)?;
    for chunk in &mut chunks {
        sentinels.blank_chunk(chunk, table.info())?;
    }
    if let Matching::Key(_) = matching {
        keys.positions(&table, to.context)?;
    }
    let mut fillings = fillings(&table, &chunks, &keys, matching)?;
    let ids = Vec::from_iter(fillings.iter().map(|filling| filling.column.id));
    let mut newly_placed = false;
    for filling in fillings.iter().filter(|filling| orders_rows(filling.column)) {
        let bounds = table.overall_bounds(filling.column)?;
        newly_placed |= bounds.min > bounds.max;
    }

    let mut used = vec![false; keys.count()];
    let mut filled = 0;
    to.context.begin(&format!("Joining to {}", to.table), table.all().blocks().len() as u64);
    for zone in table.zones() {
        let blocks = Vec::from_iter(table.blocks(zone));
        let found = keys.find_blocks(&table, &blocks, to.context)?;
        let count = found.iter().flatten().map(|&row| used[row] = true).count();
        filled += count;
        if count > 0 && !ids.is_empty() {
            let matches = Vec::from_iter(found.into_iter().map(|row| Some(places[row?])));
            let rows = Rows::of(&blocks);
            to.transaction.refill(&table, zone, &ids, |index| {
                to.context.check()?;
                fillings[index].merge(&table, &rows, &matches)
            })?;
        }
    }
    if loader.is_synthetic() {
        to.transaction.append(to.table)?.mark_synthetic();
    }
    if newly_placed && filled > 0 {
        to.transaction.compact(to.table)?;
    }

    let (name, all) = (&table.info().name, table.info().rows());
    to.context.note(format!(
        "matched {} of the {} of {name}",
        grouped(filled),
        counted(all, "row")
    ));
    tally.unmatched = used.iter().filter(|&&used| !used).count();
    tally.imported -= tally.unmatched;
    if let Some(first) = used.iter().position(|&used| !used) {
        let (chunk, row) = places[first];
        to.context.note(format!(
            "skipped {} whose key is not in {name}; the first unmatched key is {}, at {}",
            counted(tally.unmatched, "row"),
            keys.spelled_in(&chunks[chunk], row)?,
            keys.origin(first)
        ));
    }
    fillings.retain(|filling| filling.changed > 0);
    if !fillings.is_empty() {
        let count = counted(fillings.iter().map(|filling| filling.changed).sum(), "value");
        let names = Vec::from_iter(fillings.iter().map(|filling| &filling.column.name));
        to.context.note(format!("changed {count} of {}", excerpt(&list(&names, "and"), 100)));
    }
    Ok(tally)
}

fn orders_rows(column: &Column) -> bool {
    ["lon", "lat", "year"].contains(&&column.name[..])
}

/// The table's columns that any file has, other than the key's.
fn fillings<'a>(
    table: &'a Table,
    chunks: &[Chunk],
    keys: &Keys,
    matching: Matching,
) -> Result<Vec<Filling<'a>>> {
    let given = BTreeSet::from_iter(chunks.iter().flat_map(|chunk| &chunk.columns).map(|c| c.0));
    let filling = |column: &'a Column| {
        let takes = match matching {
            Matching::Key(_) => Takes::All,
            Matching::Join(_) if orders_rows(column) => Takes::Missing,
            Matching::Join(_) => Takes::Present,
        };
        let values = chunks.iter().map(|chunk| {
            chunk
                .column(column.id)
                .map(|values| cast_as_written(values, &column.kind.data_type()))
                .transpose()
        });
        let values = values.collect::<std::result::Result<_, _>>()?;
        Ok(Filling { column, takes, values, changed: 0 })
    };
    let columns = table.info().columns.iter();
    columns
        .filter(|column| given.contains(&column.id) && !keys.has(column.id))
        .map(filling)
        .collect()
}

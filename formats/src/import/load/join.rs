//! `IMPORT ... JOIN ON`: a row gives its values to every row of the table that has its key.
//! `KEY` works this way too where the files have no vectors, and so no row to add.
//!
//! It is a hash join. The files are held in memory, and indexed by their keys. Then the table is
//! scanned a zone at a time, and the files' columns are rewritten in each zone that has a match.

use std::collections::BTreeSet;

use arrow::array::{Array, ArrayRef, new_empty_array};
use arrow::compute::interleave;
use arrow::compute::kernels::cmp::distinct;
use landql_core::words::{counted, excerpt, grouped, list};
use landql_core::{Context, Result};
use landql_storage::{Column, RowList, Table, cast_as_written};

use super::keys::KeyIndex;
use super::loader::Loader;
use crate::import::convert::ConvertedRows;
use crate::import::tally::Tally;
use crate::import::{Destination, Matching};

/// Where one of the files' rows is held in memory.
#[derive(Clone, Copy)]
struct HeldRow {
    chunk: usize,
    row: usize,
}

/// When a file's value takes the place of the table's.
#[derive(Clone, Copy)]
enum Overwrite {
    /// Even if it is null.
    Always,
    UnlessNull,
    /// Only where the table has none: a second file's coordinates and year are not the embedding's.
    OnlyNulls,
}

/// One column on its way into the table.
struct ColumnUpdate<'a> {
    column: &'a Column,
    overwrite: Overwrite,
    /// For each chunk, if its file has the column.
    values: Vec<Option<ArrayRef>>,
    /// How many values have been changed, not counting nulls that were filled.
    changed: usize,
}

impl ColumnUpdate<'_> {
    /// The column's new values in some of the table's rows, given the match of each.
    fn merge(
        &mut self,
        table: &Table,
        rows: &RowList,
        matches: &[Option<HeldRow>],
    ) -> Result<ArrayRef> {
        let old = table.read(self.column, rows)?;
        let is_taken = |table_row: usize, held: HeldRow| {
            self.values[held.chunk].as_ref().is_some_and(|values| match self.overwrite {
                Overwrite::Always => true,
                Overwrite::UnlessNull => values.is_valid(held.row),
                Overwrite::OnlyNulls => old.is_null(table_row),
            })
        };

        // Each value is picked from one of the chunks, or from the old values, which come last.
        let absent = new_empty_array(old.data_type());
        let mut arrays: Vec<&dyn Array> =
            self.values.iter().map(|values| values.as_ref().unwrap_or(&absent).as_ref()).collect();
        arrays.push(old.as_ref());
        let pick = |(table_row, found): (usize, &Option<HeldRow>)| match *found {
            Some(held) if is_taken(table_row, held) => (held.chunk, held.row),
            _ => (self.values.len(), table_row),
        };
        let picks: Vec<(usize, usize)> = matches.iter().enumerate().map(pick).collect();
        let new = interleave(&arrays, &picks)?;

        let differing = distinct(&old, &new)?;
        self.changed += differing.values().set_indices().filter(|&row| old.is_valid(row)).count();
        Ok(new)
    }
}

pub(super) fn join(loader: &mut Loader, matching: Matching, to: &mut Destination) -> Result<Tally> {
    let context = to.context;
    let mut keys = KeyIndex::new(loader)?;
    let mut chunks = Vec::new();
    let mut held_rows = Vec::new();
    let mut tally = loader.read("Reading the keys", |file, rows| {
        keys.add(file, &rows)?;
        held_rows.extend((0..rows.chunk.rows).map(|row| HeldRow { chunk: chunks.len(), row }));
        chunks.push(rows);
        Ok(())
    })?;

    let table = to.transaction.table(to.table)?;
    let sentinels = std::mem::take(&mut tally.surveys).judge_for(&table, context)?;
    for rows in &mut chunks {
        sentinels.blank_chunk(&mut rows.chunk, table.info())?;
    }
    if let Matching::Key(_) = matching {
        // This only checks that no key matches two of the table's rows.
        keys.unique_positions(&table, context)?;
    }

    let mut updates = plan_updates(&table, &chunks, &keys, matching)?;
    let ids: Vec<u32> = updates.iter().map(|update| update.column.id).collect();
    let mut gains_order = false;
    for update in updates.iter().filter(|update| orders_rows(update.column)) {
        let bounds = table.overall_bounds(update.column)?;
        let is_all_null = bounds.min > bounds.max;
        gains_order |= is_all_null;
    }

    let mut is_matched = vec![false; keys.rows()];
    let mut matched_table_rows = 0;
    context.begin(&format!("Joining to {}", to.table), table.all().blocks().len() as u64);
    for zone in table.zones() {
        let blocks: Vec<_> = table.blocks(zone).collect();
        let found = keys.find_blocks(&table, &blocks, context)?;
        let mut matched_in_zone = 0;
        for &row in found.iter().flatten() {
            is_matched[row] = true;
            matched_in_zone += 1;
        }
        matched_table_rows += matched_in_zone;

        if matched_in_zone > 0 && !ids.is_empty() {
            let matches: Vec<_> = found.into_iter().map(|row| Some(held_rows[row?])).collect();
            let rows = RowList::of(&blocks);
            to.transaction.refill(&table, zone, &ids, |index| {
                context.check()?;
                updates[index].merge(&table, &rows, &matches)
            })?;
        }
    }

    if loader.is_synthetic() {
        to.transaction.append(to.table)?.mark_synthetic();
    }
    // Rows are stored in order of place and year, so a table that first gets either is sorted.
    if gains_order && matched_table_rows > 0 {
        to.transaction.compact(to.table)?;
    }

    let name = &table.info().name;
    let table_rows = counted(table.info().rows(), "row");
    context.note(format!("matched {} of the {table_rows} of {name}", grouped(matched_table_rows)));

    tally.unmatched = is_matched.iter().filter(|&&is_matched| !is_matched).count();
    tally.imported -= tally.unmatched;
    if let Some(first) = is_matched.iter().position(|&is_matched| !is_matched) {
        let held = held_rows[first];
        context.note(format!(
            "skipped {} whose key is not in {name}; the first unmatched key is {}, at {}",
            counted(tally.unmatched, "row"),
            keys.describe_key_in(&chunks[held.chunk], held.row)?,
            keys.describe_origin(first)
        ));
    }
    note_changes(&updates, context);
    Ok(tally)
}

fn orders_rows(column: &Column) -> bool {
    ["lon", "lat", "year"].contains(&column.name.as_str())
}

/// An update for each of the table's columns that any file has, other than the key's.
fn plan_updates<'a>(
    table: &'a Table,
    chunks: &[ConvertedRows],
    keys: &KeyIndex,
    matching: Matching,
) -> Result<Vec<ColumnUpdate<'a>>> {
    let in_files: BTreeSet<u32> =
        chunks.iter().flat_map(|rows| &rows.chunk.columns).map(|(id, _)| *id).collect();

    let mut updates = Vec::new();
    for column in &table.info().columns {
        if !in_files.contains(&column.id) || keys.has_column(column.id) {
            continue;
        }
        let overwrite = match matching {
            Matching::Key(_) => Overwrite::Always,
            Matching::Join(_) if orders_rows(column) => Overwrite::OnlyNulls,
            Matching::Join(_) => Overwrite::UnlessNull,
        };

        let data_type = column.kind.data_type();
        let mut values = Vec::new();
        for rows in chunks {
            let in_chunk = rows.chunk.column(column.id);
            values.push(in_chunk.map(|values| cast_as_written(values, &data_type)).transpose()?);
        }
        updates.push(ColumnUpdate { column, overwrite, values, changed: 0 });
    }
    Ok(updates)
}

fn note_changes(updates: &[ColumnUpdate], context: &Context) {
    let changed = updates.iter().filter(|update| update.changed > 0);
    let names: Vec<&String> = changed.map(|update| &update.column.name).collect();
    if !names.is_empty() {
        let count = counted(updates.iter().map(|update| update.changed).sum(), "value");
        context.note(format!("changed {count} of {}", excerpt(&list(&names, "and"), 100)));
    }
}

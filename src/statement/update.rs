//! `UPDATE`.
//!
//! Each segment that has a row to change is copied with the new values in their places. So rows
//! keep their positions, their `rowid`s and their embeddings, and the indexes still hold. Every
//! expression reads the table as it was before the statement.

use arrow::array::{Array, ArrayRef};
use arrow::compute::interleave;
use landql_core::{Context, Error, Result};
use landql_engine::exec::{BATCH_ROWS, Expr, Field, Plan, Project, Scan, read_rows};
use landql_engine::plan::Scope;
use landql_grammar::ast::{self, Assignment, Name};
use landql_storage::{Block, Column, RowList, Selection, Table, TableInfo, Transaction};
use rayon::prelude::*;

use super::Runner;
use super::alter::is_built_in;
use super::assign::{Target, inherit_marks};
use super::columns::no_column;
use crate::results::Results;

/// The new values of some columns of a table.
struct Update<'a> {
    table: &'a Table,
    targets: &'a [Target],
    /// One for each target, on the columns of the table's scan.
    exprs: &'a [Expr],
    /// How many columns that scan has.
    scan_width: usize,
    context: &'a Context,
}

impl Runner<'_> {
    pub(super) fn update(
        &self,
        table: &Name,
        assignments: &[Assignment],
        filter: Option<&ast::Expr>,
    ) -> Result<Results> {
        let updated = self.write_to(table, |transaction, planner| {
            let old = planner.table_quietly(&table.text)?;
            let matching = planner.filter(Scan::plan(old.clone()), filter)?;

            let scope = Scope::new(planner, &matching.fields);
            let mut targets = Vec::new();
            let mut exprs = Vec::new();
            for (source, Assignment { column, value }) in assignments.iter().enumerate() {
                let column = settable(old.info(), column)?.clone();
                targets.push(Target { column, source, span: value.span });
                exprs.push(scope.row_value(value, "SET")?);
            }
            scope.fit_components(&matching, 0)?;

            let fields = exprs.iter().map(|expr| Field::new("", expr.kind)).collect();
            let values =
                Plan::new(fields, Project { input: matching.clone(), exprs: exprs.clone() });
            for target in &mut targets {
                target.prepare(transaction, &old, &values, self.context)?;
            }

            let rows = matching.local_rows().expect("a scan takes its conditions on");
            let rows = rows.select(self.context)?;
            if rows.count() == 0 {
                return Ok(0);
            }

            let scan_width = matching.fields.len();
            let context = self.context;
            Update { table: &old, targets: &targets, exprs: &exprs, scan_width, context }
                .write(transaction, &rows)?;
            inherit_marks(transaction, &table.text, planner)?;
            if targets.iter().any(Target::orders_rows) {
                transaction.compact(&table.text)?;
            }
            Ok(rows.count())
        })?;
        self.report_count("updated", updated)
    }
}

/// The column that `SET` names.
fn settable<'a>(table: &'a TableInfo, name: &Name) -> Result<&'a Column> {
    table.column(&name.text).ok_or_else(|| {
        let error = if is_built_in(table, name) {
            Error::invalid("UPDATE cannot change a row's rowid or its embedding")
                .help("DELETE the row, and INSERT another")
        } else {
            no_column(table, name).or_help("make it with ALTER TABLE ... ADD COLUMN")
        };
        error.at(name.span)
    })
}

impl Update<'_> {
    /// Changes these rows one segment at a time, so that no more than one column of that is held.
    fn write(&self, transaction: &mut Transaction, rows: &Selection) -> Result<()> {
        let ids: Vec<u32> = self.targets.iter().map(|target| target.column.id).collect();
        let steps = rows.count() * ids.len();
        self.context.begin(&format!("Updating {}", self.table.info().name), steps as u64);

        // Both the rows to change and each segment's rows come in the order of their positions.
        let to_change = RowList::of(rows.blocks());
        let mut to_change = to_change.positions().peekable();
        for zone in self.table.zones() {
            let blocks: Vec<Block> = self.table.blocks(zone).collect();
            let all = RowList::of(&blocks);
            let Some(last) = all.positions().last() else { continue };
            let changed: Vec<usize> =
                std::iter::from_fn(|| to_change.next_if(|&position| position <= last)).collect();

            if !changed.is_empty() {
                let values = |index| self.merged(index, &all, &changed);
                transaction.refill(self.table, zone, &ids, values)?;
            }
        }
        Ok(())
    }

    /// A target's values in `all` of a segment's rows, of which those at `changed` are new.
    fn merged(&self, index: usize, all: &RowList, changed: &[usize]) -> Result<ArrayRef> {
        let target = &self.targets[index];
        let expr = &self.exprs[index];
        let needed = Expr::need([expr], vec![false; self.scan_width]);
        let evaluate = |positions: &[usize]| {
            self.context.advance(positions.len() as u64)?;
            let batch = read_rows(self.table, &RowList::at(positions.iter().copied()), &needed)?;
            target.stored(&expr.evaluate(&batch)?)
        };

        // The old values come after the pieces of new ones, and are read as the column's new type.
        let mut pieces: Vec<ArrayRef> =
            changed.par_chunks(BATCH_ROWS).map(evaluate).collect::<Result<_>>()?;
        let old_piece = pieces.len();
        pieces.push(self.table.read(&target.column, all)?);

        let mut picks = Vec::with_capacity(all.count());
        let mut done = 0;
        for (row, position) in all.positions().enumerate() {
            if changed.get(done) == Some(&position) {
                picks.push((done / BATCH_ROWS, done % BATCH_ROWS));
                done += 1;
            } else {
                picks.push((old_piece, row));
            }
        }
        let pieces: Vec<&dyn Array> = pieces.iter().map(AsRef::as_ref).collect();
        Ok(interleave(&pieces, &picks)?)
    }
}

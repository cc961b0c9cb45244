//! Finds the rows of a table that meet some conditions, reading as few blocks as it can.
//!
//! A table's statistics form a tree of zones, whose leaves are blocks. The first step walks that
//! tree: it drops a zone in which some condition cannot hold, and takes one whole in which all
//! must. The second step reads the blocks that are left, and tests in each only the conditions
//! that its statistics did not settle.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result, Value};
use landql_storage::{Block, RowList, Selection, Table, Zone};
use rayon::prelude::*;

use super::columns::{blocks_per_batch, read_rows, scan_width, stored_column, table_fields};
use super::cosines::StoredCosines;
use super::prune::Pruner;
use crate::batch::{Batch, Batches};
use crate::expr::{Expr, Op};
use crate::field::Field;
use crate::waves::in_waves;

/// Fewer tests than this, each of one condition on one block, are done on the calling thread.
const PARALLEL_TESTS: usize = 256;

/// A table, and conditions on the columns of its scan.
#[derive(Clone)]
pub struct TableFilter {
    pub table: Arc<Table>,
    pub conditions: Vec<Expr>,
}

/// About a batch of blocks, in which statistics leave the same conditions unsettled.
pub(crate) struct BlockRun {
    pub blocks: Vec<Block>,
    /// Indexes of conditions.
    pub unsettled: Vec<usize>,
}

impl TableFilter {
    /// The columns of the table's scan.
    pub fn fields(&self) -> Vec<Field> {
        table_fields(&self.table)
    }

    /// The blocks that may hold passing rows, in order. It reads only statistics.
    pub(crate) fn candidates(&self) -> Result<Vec<BlockRun>> {
        let run_length = blocks_per_batch(&self.table);
        let mut runs: Vec<BlockRun> = Vec::new();
        let mut unsettled = Vec::new();

        // Zones go on the stack backwards, so that they come off it in the table's order.
        let mut zones: Vec<Zone> = self.table.zones().collect();
        zones.reverse();
        while let Some(zone) = zones.pop() {
            if !self.may_pass(zone, &mut unsettled)? {
                continue;
            }
            if !unsettled.is_empty() && !zone.is_block() {
                // A smaller zone has tighter bounds, which may settle more.
                zones.extend(self.table.split(zone).rev());
                continue;
            }

            for block in self.table.blocks(zone) {
                match runs.last_mut() {
                    Some(run) if run.blocks.len() < run_length && run.unsettled == unsettled => {
                        run.blocks.push(block)
                    }
                    _ => runs.push(BlockRun { blocks: vec![block], unsettled: unsettled.clone() }),
                }
            }
        }
        Ok(runs)
    }

    /// Whether any row of a zone may pass. If so, `unsettled` gets the conditions that some row
    /// may fail.
    fn may_pass(&self, zone: Zone, unsettled: &mut Vec<usize>) -> Result<bool> {
        let bounds = |column| {
            let stored = stored_column(&self.table, column);
            Ok(stored.map(|column| self.table.bounds(column, zone)).transpose()?)
        };

        unsettled.clear();
        for (index, condition) in self.conditions.iter().enumerate() {
            let possible = Pruner(&bounds).test(condition)?;
            if !possible.yes {
                return Ok(false);
            }
            if !possible.always_holds() {
                unsettled.push(index);
            }
        }
        Ok(true)
    }

    /// The rows of a run that pass. Each condition sees only the rows that met those before it.
    pub(crate) fn refine(&self, run: &BlockRun) -> Result<Vec<Block>> {
        let mut blocks = run.blocks.clone();
        for &index in &run.unsettled {
            let passing = self.test(&self.conditions[index], &RowList::of(&blocks))?;
            Block::retain_all(&mut blocks, &passing);
        }
        Ok(blocks)
    }

    fn test(&self, condition: &Expr, rows: &RowList) -> Result<BooleanBuffer> {
        if StoredCosines::are_in(condition) {
            return StoredCosines::test(condition, &self.table, rows);
        }
        let width = scan_width(&self.table);

        // Storage can read a column more cheaply if it knows the number that it is compared with.
        if let Some((index, number)) = column_against_number(condition)
            && let Some(column) = stored_column(&self.table, index)
        {
            let mut batch = Batch { rows: rows.count(), columns: vec![None; width] };
            batch.columns[index] = Some(self.table.read_to_compare(column, rows, number)?);
            return condition.holds(&batch);
        }

        let needed = Expr::need([condition], vec![false; width]);
        condition.holds(&read_rows(&self.table, rows, &needed)?)
    }

    /// The rows that pass.
    pub fn select(&self, context: &Context) -> Result<Arc<Selection>> {
        if self.conditions.is_empty() {
            return Ok(self.table.all().clone());
        }
        self.select_from(&self.candidates()?, context)
    }

    /// The rows that pass, for a caller that has the [`candidates`](Self::candidates) already.
    pub(crate) fn select_from(
        &self,
        runs: &[BlockRun],
        context: &Context,
    ) -> Result<Arc<Selection>> {
        let refine = |run| context.advance(1).and_then(|()| self.refine(run));
        let tests: usize = runs.iter().map(|run| run.blocks.len() * run.unsettled.len()).sum();

        let refined: Result<Vec<_>> = if tests < PARALLEL_TESTS {
            runs.iter().map(refine).collect()
        } else {
            context.begin(&format!("Filtering {}", self.table.info().name), runs.len() as u64);
            runs.par_iter().map(refine).collect()
        };
        Ok(Arc::new(Selection::new(refined?.concat())))
    }

    /// Makes a batch of the passing rows of each run, in order. Empty batches are left out.
    pub(crate) fn stream(
        self,
        context: Arc<Context>,
        batch_of: impl Fn(&[Block]) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Batches> {
        let batches = self.map_runs(context, batch_of)?;
        Ok(Box::new(batches.filter(|batch| !matches!(batch, Ok(Batch { rows: 0, .. })))))
    }

    /// What `work` makes of the passing rows of each run, in order. The threads share the runs.
    pub(crate) fn map_runs<T: Send>(
        self,
        context: Arc<Context>,
        work: impl Fn(&[Block]) -> Result<T> + Send + Sync,
    ) -> Result<impl Iterator<Item = Result<T>> + Send> {
        let runs = self.candidates()?;
        context.begin(&format!("Reading {}", self.table.info().name), runs.len() as u64);
        Ok(in_waves(runs.into_iter().map(Ok), move |run| {
            context.advance(1)?;
            work(&self.refine(&run)?)
        }))
    }

    /// ` where ...` for `EXPLAIN`, or nothing.
    pub fn explain(&self) -> String {
        if self.conditions.is_empty() {
            return String::new();
        }
        format!(" where {}", Expr::show_all(&self.conditions, &self.fields(), " AND "))
    }
}

/// The column and the number of a comparison such as `ph > 6.3`.
fn column_against_number(condition: &Expr) -> Option<(usize, f64)> {
    let (Op::Binary(_), [left, right]) = (&condition.op, &condition.arguments[..]) else {
        return None;
    };
    match (&left.op, &right.op) {
        (&Op::Column(index), &Op::Constant(Value::Float(number)))
        | (&Op::Constant(Value::Float(number)), &Op::Column(index)) => Some((index, number)),
        _ => None,
    }
}

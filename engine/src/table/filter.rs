//! Finds the rows of a table that meet some conditions, reading as few blocks as it can.
//!
//! A table's statistics form a tree of zones, whose leaves are blocks. The first step walks that
//! tree: it drops a zone in which some condition cannot hold, and takes one whole in which all
//! must. The second step reads the blocks that are left, and tests in each only the conditions
//! that its statistics did not settle.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result, Value};
use landql_storage::{
    BLOCK, Block, ColumnType, ConditionSet, RowList, Selection, Table, Watch, Zone,
};
use rayon::prelude::*;

use super::columns::{
    blocks_per_batch, plan_reading, read_rows, scan_width, stored_column, table_fields,
};
use super::cosines::StoredCosines;
use super::prune::Pruner;
use crate::batch::Batch;
use crate::expr::{Expr, Op};
use crate::field::Field;
use crate::task::{Tasks, tasks_for};

/// Fewer tests than this, each of one condition on one block, are done on the calling thread.
const PARALLEL_TESTS: usize = 256;

/// About how many rows of a whole block are tested in the time that it takes to pick one out.
const PICKING_COST: usize = 6;

/// A table, and conditions on the columns of its scan.
#[derive(Clone)]
pub struct TableFilter {
    pub table: Arc<Table>,
    pub conditions: Vec<Expr>,
}

/// A zone in which some row may pass, with the conditions that its statistics leave unsettled.
pub(crate) type CandidateZone = (Zone, ConditionSet);

/// Whether splitting a zone may settle more.
pub(crate) fn can_split(&(zone, unsettled): &CandidateZone) -> bool {
    !unsettled.is_empty() && !zone.is_block()
}

/// About a batch of blocks, in which statistics leave the same conditions unsettled.
pub(crate) struct BlockRun {
    pub blocks: Vec<Block>,
    pub unsettled: ConditionSet,
}

impl TableFilter {
    /// The columns of the table's scan.
    pub fn fields(&self) -> Vec<Field> {
        table_fields(&self.table)
    }

    /// The blocks that may hold passing rows, in order. It reads only statistics.
    pub(crate) fn candidates(&self) -> Result<Vec<BlockRun>> {
        self.candidates_in(self.root_zones()?)
    }

    /// The same, for a caller that has walked part of the way down.
    pub(crate) fn candidates_in(&self, mut zones: Vec<CandidateZone>) -> Result<Vec<BlockRun>> {
        while zones.iter().any(can_split) {
            zones = self.split_zones(&zones)?;
        }

        let run_length = blocks_per_batch(&self.table);
        let mut runs: Vec<BlockRun> = Vec::new();
        for (zone, unsettled) in zones {
            for block in self.table.blocks(zone) {
                match runs.last_mut() {
                    Some(run) if run.blocks.len() < run_length && run.unsettled == unsettled => {
                        run.blocks.push(block)
                    }
                    _ => runs.push(BlockRun { blocks: vec![block], unsettled }),
                }
            }
        }
        Ok(runs)
    }

    /// The largest zones in which some row may pass.
    pub(crate) fn root_zones(&self) -> Result<Vec<CandidateZone>> {
        let zones = self.table.zones();
        zones.filter_map(|zone| self.judge(zone, ConditionSet::ALL).transpose()).collect()
    }

    /// One step down the tree. A smaller zone has tighter bounds, which may settle more.
    pub(crate) fn split_zones(&self, zones: &[CandidateZone]) -> Result<Vec<CandidateZone>> {
        let mut smaller = Vec::with_capacity(4 * zones.len());
        for candidate @ &(zone, unsettled) in zones {
            if !can_split(candidate) {
                smaller.push(*candidate);
                continue;
            }
            for child in self.table.split(zone) {
                smaller.extend(self.judge(child, unsettled)?);
            }
        }
        Ok(smaller)
    }

    /// A zone with those of some conditions that a row of it may fail, unless no row can pass.
    fn judge(&self, zone: Zone, conditions: ConditionSet) -> Result<Option<CandidateZone>> {
        let bounds = |column| {
            let stored = stored_column(&self.table, column);
            Ok(stored.map(|column| self.table.bounds(column, zone)).transpose()?)
        };
        Ok(self.unsettled(Pruner(&bounds), conditions)?.map(|unsettled| (zone, unsettled)))
    }

    /// Those of some conditions that a row with these statistics may fail; `None` if none can pass.
    pub(super) fn unsettled(
        &self,
        pruner: Pruner,
        conditions: ConditionSet,
    ) -> Result<Option<ConditionSet>> {
        let mut unsettled = ConditionSet::default();
        for (index, condition) in self.conditions.iter().enumerate() {
            if !conditions.contains(index) {
                continue;
            }
            let possible = pruner.test(condition)?;
            if !possible.yes {
                return Ok(None);
            }
            if !possible.always_holds() {
                unsettled.insert(index);
            }
        }
        Ok(Some(unsettled))
    }

    /// The rows of a run that pass.
    pub(crate) fn refine(&self, run: &BlockRun) -> Result<Vec<Block>> {
        self.refine_all(std::slice::from_ref(run))
    }

    /// The rows of some runs that pass. A condition that might fail sees only the rows that met
    /// those before it.
    fn refine_all(&self, runs: &[BlockRun]) -> Result<Vec<Block>> {
        let mut passing: Vec<Block> = Vec::new();
        for run in runs {
            passing.extend_from_slice(&run.blocks);
        }

        for (index, condition) in self.conditions.iter().enumerate() {
            // The blocks in doubt: their places, their rows that are left, and all their rows.
            let mut places = Vec::new();
            let mut left = Vec::new();
            let mut whole = Vec::new();
            let mut start = 0;
            for run in runs {
                if run.unsettled.contains(index) {
                    for (place, block) in (start..).zip(&run.blocks) {
                        if !passing[place].is_empty() {
                            places.push(place);
                            left.push(passing[place]);
                            whole.push(*block);
                        }
                    }
                }
                start += run.blocks.len();
            }
            if places.is_empty() {
                continue;
            }

            let mut tested = if self.is_best_tested_whole(condition, &left) { whole } else { left };
            let verdicts = self.test(condition, &RowList::of(&tested))?;
            Block::retain_all(&mut tested, &verdicts);
            for (place, block) in places.into_iter().zip(&tested) {
                passing[place].intersect(block);
            }
        }
        Ok(passing)
    }

    /// Whether to test whole blocks costs less than to pick out the rows that are left in them.
    fn is_best_tested_whole(&self, condition: &Expr, left: &[Block]) -> bool {
        let is_number = |index| {
            stored_column(&self.table, index).is_some_and(|column| column.kind != ColumnType::Text)
        };
        let rows_left: usize = left.iter().map(Block::count).sum();
        rows_left * PICKING_COST >= left.len() * BLOCK
            && condition.is_cheap_and_infallible()
            && condition.columns().all(is_number)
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

        let mut condition = [condition.clone()];
        let needed = plan_reading(&self.table, &mut condition);
        condition[0].holds(&read_rows(&self.table, rows, &needed)?)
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
        watch: &dyn Watch,
    ) -> Result<Arc<Selection>> {
        let refine = |run| {
            watch.advance(1)?;
            self.refine(run)
        };
        let tests: usize = runs.iter().map(|run| run.blocks.len() * run.unsettled.count()).sum();

        let refined: Result<Vec<_>> = if tests < PARALLEL_TESTS {
            runs.iter().map(refine).collect()
        } else {
            watch.begin(&format!("Filtering {}", self.table.info().name), runs.len() as u64);
            runs.par_iter().map(refine).collect()
        };
        Ok(Arc::new(Selection::new(refined?.concat())))
    }

    /// Tasks that each make a batch of passing rows.
    pub(crate) fn tasks(
        self,
        context: Arc<Context>,
        batch_of: impl Fn(&[Block]) -> Result<Batch> + Send + Sync + 'static,
    ) -> Result<Tasks> {
        let batches = self.begin_reading(&context)?;
        Ok(tasks_for(batches.into_iter().map(Ok), move |runs| {
            context.advance(1)?;
            batch_of(&self.refine_all(&runs)?)
        }))
    }

    /// What `work` makes of each batch of passing rows, in order. The threads share the batches.
    pub(crate) fn map_runs<T: Send + 'static>(
        self,
        context: Arc<Context>,
        work: impl Fn(&[Block]) -> Result<T> + Send + Sync + 'static,
    ) -> Result<impl Iterator<Item = Result<T>> + Send> {
        let batches = self.begin_reading(&context)?;
        Ok(crate::ahead::map_ahead(batches.into_iter().map(Ok), move |runs| {
            context.advance(1)?;
            work(&self.refine_all(&runs)?)
        }))
    }

    /// The candidates, with short runs put together until they fill a batch. Each batch is a step
    /// of progress.
    fn begin_reading(&self, context: &Context) -> Result<Vec<Vec<BlockRun>>> {
        let most_blocks = blocks_per_batch(&self.table);
        let mut batches: Vec<Vec<BlockRun>> = Vec::new();
        let mut blocks = 0;
        for run in self.candidates()? {
            blocks += run.blocks.len();
            match batches.last_mut() {
                Some(batch) if blocks <= most_blocks => batch.push(run),
                _ => {
                    blocks = run.blocks.len();
                    batches.push(vec![run]);
                }
            }
        }

        context.begin(&format!("Reading {}", self.table.info().name), batches.len() as u64);
        Ok(batches)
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

//! Finds the rows of a table that meet some conditions, reading as few blocks as it can.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result, Value};
use landql_storage::{Block, Rows, Selection, Table, Zone};
use rayon::prelude::*;

use super::prune::Pruner;
use super::scan::{blocks_per_batch, read_rows, stored_column, table_fields};
use super::{Batch, Expr, Field, Op};

/// Conditions on the columns of a table's scan.
#[derive(Clone)]
pub struct TableFilter {
    pub table: Arc<Table>,
    pub conditions: Vec<Expr>,
}

/// Consecutive blocks, and the conditions that statistics could not settle for some of them.
pub(super) struct Candidates {
    pub blocks: Vec<Block>,
    /// Indexes of conditions.
    pub unsettled: Vec<usize>,
}

impl TableFilter {
    pub fn fields(&self) -> Vec<Field> {
        table_fields(&self.table)
    }

    /// The blocks that may hold passing rows, in order and in runs that make about a batch.
    pub(super) fn candidates(&self) -> Result<Vec<Candidates>> {
        let mut runs = Vec::<Candidates>::new();
        let size = blocks_per_batch(&self.table);
        let mut zones: Vec<Zone> = self.table.zones().collect();
        zones.reverse();
        let mut unsettled = Vec::new();
        'zones: while let Some(zone) = zones.pop() {
            unsettled.clear();
            let bounds = |column| {
                let stored = stored_column(&self.table, column);
                Ok(stored.map(|column| self.table.bounds(column, zone)).transpose()?)
            };
            for (index, condition) in self.conditions.iter().enumerate() {
                match Pruner(&bounds).test(condition)? {
                    possible if !possible.yes => continue 'zones,
                    possible if !possible.certain() => unsettled.push(index),
                    _ => {}
                }
            }
            if !unsettled.is_empty() && !zone.is_block() {
                zones.extend(self.table.split(zone).rev());
                continue;
            }
            for block in self.table.blocks(zone) {
                match runs.last_mut() {
                    Some(run) if run.blocks.len() < size && run.unsettled == unsettled => {
                        run.blocks.push(block)
                    }
                    _ => {
                        runs.push(Candidates { blocks: vec![block], unsettled: unsettled.clone() })
                    }
                }
            }
        }
        Ok(runs)
    }

    /// The rows of a run that pass.
    pub(super) fn refine(&self, run: &Candidates) -> Result<Vec<Block>> {
        let mut blocks = run.blocks.clone();
        for &index in &run.unsettled {
            let passing = self.test(&self.conditions[index], &Rows::of(&blocks))?;
            Block::retain_all(&mut blocks, &passing);
        }
        Ok(blocks)
    }

    fn test(&self, condition: &Expr, rows: &Rows) -> Result<BooleanBuffer> {
        let width = self.table.info().columns.len() + 2;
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
        match self.conditions.is_empty() {
            true => Ok(self.table.all().clone()),
            false => self.select_from(&self.candidates()?, context),
        }
    }

    pub(super) fn select_from(
        &self,
        runs: &[Candidates],
        context: &Context,
    ) -> Result<Arc<Selection>> {
        let refine = |run| context.advance(1).and_then(|()| self.refine(run));
        let work: usize = runs.iter().map(|run| run.blocks.len() * run.unsettled.len()).sum();
        let refined: Result<Vec<_>> = if work < 256 {
            runs.iter().map(refine).collect()
        } else {
            context.begin(&format!("Filtering {}", self.table.info().name), runs.len() as u64);
            runs.par_iter().map(refine).collect()
        };
        Ok(Arc::new(Selection::new(refined?.concat())))
    }

    /// ` where ...` for `EXPLAIN`, or nothing.
    pub fn explain(&self) -> String {
        match self.conditions.is_empty() {
            true => String::new(),
            false => {
                format!(" where {}", Expr::show_all(&self.conditions, &self.fields(), " AND "))
            }
        }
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

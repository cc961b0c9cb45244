//! The first few rows of a stored table, in the order of some keys.
//!
//! Only the keys are read, and only in the blocks whose statistics leave them a chance. They are
//! sorted with their rows' positions, and the other columns are then read for the rows that won.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow::array::{AsArray, Int64Array};
use arrow::compute::SortOptions;
use arrow::datatypes::Int64Type;
use landql_core::{Context, Result, Value};
use landql_storage::{BLOCK, RowList};
use rayon::prelude::*;

use super::Sort;
use super::keys::Order;
use super::sorter::Sorter;
use crate::batch::{Batch, Batches, Needed};
use crate::expr::Expr;
use crate::table::{BestFirst, BlockRun, LastWanted, TableFilter, plan_reading, read_rows};
use crate::task::{run_tasks, tasks_for};

/// For more rows than this, to read them one by one costs more than a scan.
pub(super) const MOST_ROWS: usize = 1 << 16;

/// How many blocks are read for each thread, at most, before the cutoff is brought up to date.
const BLOCKS_PER_THREAD: usize = 512;

/// The first rows of a sort whose input is these rows of a table.
pub(super) fn first_rows(
    sort: &Sort,
    filter: &TableFilter,
    needed: &Needed,
    context: &Arc<Context>,
) -> Result<Batches> {
    let winners = sorted_keys(sort, filter, context)?;

    let table = filter.table.clone();
    let needed = needed.clone();
    let position_column = sort.keys.len();
    Ok(run_tasks(tasks_for(winners, move |keys| {
        let positions = keys.column(position_column).as_primitive::<Int64Type>().values();
        read_rows(&table, &RowList::at(positions.iter().map(|&at| at as usize)), &needed)
    })))
}

/// The keys of the first rows, and in one more column their positions.
fn sorted_keys(sort: &Sort, filter: &TableFilter, context: &Arc<Context>) -> Result<Batches> {
    let by_keys = Order(sort.keys.iter().map(|key| key.options).enumerate().collect());
    let mut exprs: Vec<Expr> = sort.keys.iter().map(|key| key.expr.clone()).collect();
    let to_read = plan_reading(&filter.table, &mut exprs);
    let gauge = sort.input.gauge();

    let contenders = |run: &BlockRun, cutoff: Option<&Batch>| -> Result<Batch> {
        context.advance(run.blocks.len() as u64)?;
        let rows = RowList::of(&filter.refine(run)?);
        let batch = gauge.count(gauge.time(|| read_rows(&filter.table, &rows, &to_read)))?;
        let mut keys = Batch::new(batch.rows, Expr::evaluate_all(&exprs, &batch)?);

        let may_win = cutoff.map(|cutoff| by_keys.rows_up_to(&keys, cutoff, Ordering::Equal));
        if may_win.as_ref().is_some_and(|may_win| may_win.count_set_bits() == 0) {
            return Ok(keys.slice(0, 0));
        }
        let positions = Int64Array::from_iter_values(rows.positions().map(|at| at as i64));
        keys.columns.push(Some(Arc::new(positions)));
        match may_win {
            Some(may_win) => keys.filter(&may_win.into()),
            None => Ok(keys),
        }
    };

    // Blocks come in no order, so it takes the position to keep the sort stable.
    let position_column = sort.keys.len();
    let mut order = by_keys.clone();
    order.0.push((position_column, SortOptions::default()));
    let mut sorter = Sorter::new(order, sort.limit, context);

    let table = &filter.table;
    context.begin(&format!("Reading {}", table.info().name), table.all().blocks().len() as u64);
    let mut blocks = BestFirst::new(filter, &sort.keys)?;
    let mut count = sort.limit / BLOCK + 2;
    loop {
        let cutoff = sorter.cutoff();
        let last = cutoff.map(|cutoff| LastWanted {
            first_key: Value::of(cutoff.column(0), 0),
            position: cutoff.column(position_column).as_primitive::<Int64Type>().value(0) as usize,
        });
        let runs = blocks.next_runs(count, last)?;
        if runs.is_empty() {
            return sorter.finish();
        }

        let found: Result<Vec<Batch>> =
            runs.par_iter().map(|run| contenders(run, cutoff)).collect();
        for keys in found? {
            sorter.push(keys)?;
        }
        sorter.trim()?;
        count = (2 * count).min(BLOCKS_PER_THREAD * rayon::current_num_threads());
    }
}

//! Computes a window function over rows that are sorted by its partition and then by its order.
//!
//! The rows stream through. A partition starts, or a tie ends, where a key differs from that of the
//! row before, so all that is kept is that row's keys and the values that `lag` will give.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array};
use arrow::compute::{SortOptions, interleave};
use landql_core::{Context, Result};

use super::sort::{Key, compare};
use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::{Expr, Op, WindowCall, WindowFunction};

/// Gives its input's columns, and then one more.
pub(crate) struct Window {
    pub input: Plan,
    /// An [`Op::Window`].
    pub call: Expr,
}

impl Operator for Window {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Window {}", self.call.show(&self.input.fields)))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let passed_on = needed[..self.input.fields.len()].to_vec();
        let batches = self.input.run(&Expr::need([&self.call], passed_on), context)?;

        let mut running = RunningWindow::new(&self.call);
        Ok(Box::new(batches.map(move |batch| {
            let mut batch = batch?;
            let values = running.values(&self.call.arguments, &batch)?;
            batch.columns.push(Some(values));
            Ok(batch)
        })))
    }
}

/// What a function remembers from one batch to the next.
struct RunningWindow {
    call: WindowCall,
    partitions: KeyChanges,
    ties: KeyChanges,
    /// The number of the last row within its partition, and its rank.
    row_number: i64,
    rank: i64,
    /// For `lag`: the last few batches of values, oldest first.
    recent: VecDeque<ArrayRef>,
}

impl RunningWindow {
    fn new(expr: &Expr) -> Self {
        let Op::Window(call) = &expr.op else { unreachable!("the planner gives only calls") };
        Self {
            call: (**call).clone(),
            partitions: KeyChanges::default(),
            ties: KeyChanges::default(),
            row_number: 0,
            rank: 1,
            recent: VecDeque::new(),
        }
    }

    fn values(&mut self, arguments: &[Expr], batch: &Batch) -> Result<ArrayRef> {
        let (own, partition_keys, order_keys) = self.call.split(arguments);
        let starts_partition = self.partitions.find(partition_keys, batch)?;
        let ends_tie = match self.call.function {
            WindowFunction::Rank => self.ties.find(order_keys, batch)?,
            // To number the rows is to rank them as if none tied.
            WindowFunction::RowNumber | WindowFunction::Lag(_) => vec![true; batch.rows],
        };

        let ranks = self.ranks(&starts_partition, &ends_tie);
        match self.call.function {
            WindowFunction::Lag(rows) => {
                self.lagged(&Expr::evaluate_all(own, batch)?, rows, &ranks)
            }
            _ => Ok(Arc::new(Int64Array::from(ranks))),
        }
    }

    fn ranks(&mut self, starts_partition: &[bool], ends_tie: &[bool]) -> Vec<i64> {
        let mut row_number = self.row_number;
        let mut rank = self.rank;
        let ranks = starts_partition.iter().zip(ends_tie).map(|(&starts_partition, &ends_tie)| {
            row_number = if starts_partition { 1 } else { row_number + 1 };
            rank = if starts_partition | ends_tie { row_number } else { rank };
            rank
        });
        let ranks = ranks.collect();

        self.row_number = row_number;
        self.rank = rank;
        ranks
    }

    /// The values from `lag` rows before. `arguments` are the values and the defaults.
    fn lagged(
        &mut self,
        arguments: &[ArrayRef],
        lag: usize,
        row_numbers: &[i64],
    ) -> Result<ArrayRef> {
        // Batches that end over `lag` rows back are forgotten.
        let mut earlier_rows: usize = self.recent.iter().map(|values| values.len()).sum();
        while let Some(oldest) =
            self.recent.pop_front_if(|oldest| earlier_rows - oldest.len() >= lag)
        {
            earlier_rows -= oldest.len();
        }
        self.recent.push_back(arguments[0].clone());

        // A row takes its default, unless it is far enough into its partition.
        let defaults = self.recent.len();
        let mut picks: Vec<(usize, usize)> =
            (0..row_numbers.len()).map(|row| (defaults, row)).collect();
        let mut batch_start = 0;
        for (batch, values) in self.recent.iter().enumerate() {
            // The rows that look back into this batch.
            let first = (batch_start + lag).saturating_sub(earlier_rows);
            let end = (batch_start + values.len() + lag).saturating_sub(earlier_rows);
            for row in (first..end.min(picks.len())).filter(|&row| row_numbers[row] > lag as i64) {
                picks[row] = (batch, earlier_rows + row - lag - batch_start);
            }
            batch_start += values.len();
        }

        let sources: Vec<_> =
            self.recent.iter().chain([&arguments[1]]).map(AsRef::as_ref).collect();
        Ok(interleave(&sources, &picks)?)
    }
}

/// Finds the rows whose keys differ from those of the row before.
#[derive(Default)]
struct KeyChanges {
    /// The keys of the last batch that had any rows.
    last: Vec<ArrayRef>,
}

impl KeyChanges {
    fn find(&mut self, keys: &[Expr], batch: &Batch) -> Result<Vec<bool>> {
        let mut differs = vec![false; batch.rows];
        if batch.rows == 0 {
            return Ok(differs);
        }

        let columns = Expr::evaluate_all(keys, batch)?;
        for (index, column) in columns.iter().enumerate() {
            let key = [Key::new(column, SortOptions::default())];
            if let Some(last) = self.last.get(index) {
                let last_key = [Key::new(last, SortOptions::default())];
                differs[0] |= compare(&last_key, last.len() - 1, &key, 0).is_ne();
            }
            for (row, differs) in differs.iter_mut().enumerate().skip(1) {
                *differs |= compare(&key, row - 1, &key, row).is_ne();
            }
        }
        self.last = columns;
        Ok(differs)
    }
}

//! Computes a window function over rows that are sorted by its partition and then by its order.
//!
//! The rows stream through. A partition starts, or a tie ends, where a key differs from that of the
//! row before, so all that is kept is that row's keys and the values that `lag` will give.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use landql_core::value::Type;
use landql_core::{Context, Result, Value};

use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::{Expr, Op, WindowCall, WindowFunction};
use crate::keys::KeyEncoder;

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

        let mut running = RunningWindow::new(&self.call)?;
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
    kind: Type,
    partitions: KeyChanges,
    ties: KeyChanges,
    /// The number of the last row within its partition, and its rank.
    row_number: i64,
    rank: i64,
    /// For `lag`: the partition's last few values, oldest first.
    recent: VecDeque<Value>,
}

impl RunningWindow {
    fn new(expr: &Expr) -> Result<Self> {
        let Op::Window(call) = &expr.op else { unreachable!("the planner gives only calls") };
        let (_, partition_keys, order_keys) = call.split(&expr.arguments);
        Ok(Self {
            call: (**call).clone(),
            kind: expr.kind,
            partitions: KeyChanges::new(partition_keys)?,
            ties: KeyChanges::new(order_keys)?,
            row_number: 0,
            rank: 1,
            recent: VecDeque::new(),
        })
    }

    fn values(&mut self, arguments: &[Expr], batch: &Batch) -> Result<ArrayRef> {
        let arguments = Expr::evaluate_all(arguments, batch)?;
        let (own, partition_keys, order_keys) = self.call.split(&arguments);
        let starts_partition = self.partitions.find(partition_keys, batch.rows)?;

        let ends_tie = match self.call.function {
            // To number the rows is to rank them as if none tied.
            WindowFunction::RowNumber => vec![true; batch.rows],
            WindowFunction::Rank => self.ties.find(order_keys, batch.rows)?,
            WindowFunction::Lag(rows) => return Ok(self.lagged(own, rows, &starts_partition)),
        };
        Ok(self.ranks(&starts_partition, &ends_tie))
    }

    fn ranks(&mut self, starts_partition: &[bool], ends_tie: &[bool]) -> ArrayRef {
        let mut ranks = Vec::with_capacity(ends_tie.len());
        for (&starts_partition, &ends_tie) in starts_partition.iter().zip(ends_tie) {
            self.row_number = if starts_partition { 1 } else { self.row_number + 1 };
            if starts_partition || ends_tie {
                self.rank = self.row_number;
            }
            ranks.push(self.rank);
        }
        Arc::new(Int64Array::from(ranks))
    }

    /// `arguments` are the values and the defaults.
    fn lagged(
        &mut self,
        arguments: &[ArrayRef],
        rows: usize,
        starts_partition: &[bool],
    ) -> ArrayRef {
        let mut lagged = Vec::with_capacity(starts_partition.len());
        for (row, &starts_partition) in starts_partition.iter().enumerate() {
            if starts_partition {
                self.recent.clear();
            }
            self.recent.push_back(Value::of(&arguments[0], row));

            let earlier = if self.recent.len() > rows { self.recent.pop_front() } else { None };
            lagged.push(earlier.unwrap_or_else(|| Value::of(&arguments[1], row)));
        }
        self.kind.array(lagged.iter())
    }
}

/// Finds the rows whose keys differ from those of the row before.
struct KeyChanges {
    encoder: KeyEncoder,
    /// Empty until the first row, as no key is.
    last_key: Vec<u8>,
}

impl KeyChanges {
    fn new(keys: &[Expr]) -> Result<Self> {
        Ok(Self {
            encoder: KeyEncoder::new(keys.iter().map(|key| key.kind))?,
            last_key: Vec::new(),
        })
    }

    fn find(&mut self, keys: &[ArrayRef], rows: usize) -> Result<Vec<bool>> {
        let mut differs = vec![false; rows];
        if keys.is_empty() {
            return Ok(differs);
        }

        for (row, key) in self.encoder.encode(keys)?.iter().enumerate() {
            if key.data() != self.last_key {
                differs[row] = true;
                key.data().clone_into(&mut self.last_key);
            }
        }
        Ok(differs)
    }
}

//! A stable sort, which also serves as top-k.
//!
//! `keys` says how rows compare, and `radix` sorts as many as fit in the processor's cache.
//! `sorter` makes such runs of its input, and `merge` makes one of many, from memory or from the
//! `spill`. `top` finds a stored table's first few rows without reading most of it.

mod keys;
mod merge;
mod radix;
mod sorter;
mod spill;
mod top;

use std::sync::Arc;

use landql_core::words::grouped;
use landql_core::{Context, Result};

use self::keys::Order;
pub(super) use self::keys::{Key, compare};
use self::sorter::Sorter;
use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::{Expr, SortKey};
use crate::task::run_tasks;

/// Gives its input's first rows in order.
pub struct Sort {
    pub input: Plan,
    pub keys: Vec<SortKey>,
    /// How many of the first rows are wanted.
    pub limit: usize,
}

impl Operator for Sort {
    fn explain(&self, _: &Context) -> Result<String> {
        let key = |key: &SortKey| {
            key.expr.show(&self.input.fields) + if key.options.descending { " DESC" } else { "" }
        };
        let keys: Vec<_> = self.keys.iter().map(key).collect();

        let mut line = format!("Sort by {}", keys.join(", "));
        if self.limit != usize::MAX {
            line += &format!(", keeping {}", grouped(self.limit));
        }
        Ok(line)
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn unordered(&self) -> Option<Arc<dyn Operator>> {
        (self.limit == usize::MAX).then(|| self.input.clone().unordered().operator)
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if self.limit == 0 {
            return Ok(Box::new(std::iter::empty()));
        }
        if let Some(filter) = self.input.local_rows().filter(|_| self.limit <= top::MOST_ROWS) {
            return top::first_rows(&self, filter, needed, context);
        }

        // What is sorted has the needed columns, and then any key that is not one of them.
        let fields = &self.input.fields;
        let columns: Vec<usize> = (0..fields.len()).filter(|&column| needed[column]).collect();
        let mut exprs: Vec<Expr> =
            columns.iter().map(|&column| Expr::column(fields, column)).collect();
        let mut order = Order(Vec::new());
        for key in &self.keys {
            let index = exprs.iter().position(|expr| *expr == key.expr).unwrap_or_else(|| {
                exprs.push(key.expr.clone());
                exprs.len() - 1
            });
            order.0.push((index, key.options));
        }

        let mut sorter = Sorter::new(order, self.limit, context);
        for batch in run_tasks(self.input.evaluating(exprs, context)?) {
            sorter.push(batch?)?;
        }

        let width = fields.len();
        Ok(Box::new(sorter.finish()?.map(move |sorted| {
            let sorted = sorted?;
            let mut batch = Batch { rows: sorted.rows, columns: vec![None; width] };
            for (&column, values) in columns.iter().zip(sorted.columns) {
                batch.columns[column] = values;
            }
            Ok(batch)
        })))
    }
}

//! `GROUP BY`, by hashing. It holds its keys and running totals, never its input.
//!
//! Each batch goes through two steps: its rows are given the numbers of their groups, and then
//! each aggregate's accumulator adds them to those groups. The aggregates share the threads, but
//! each sees its rows in order, so the results do not depend on how many there are.

mod accumulator;
mod mode;
mod pooling;

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, Int64Array};
use landql_core::value::Type;
use landql_core::{Context, Result};
use rayon::prelude::*;

use self::accumulator::Accumulator;
use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::{Expr, Op};
use crate::keys::{KeyEncoder, KeySet};

/// A batch of fewer rows than this is not worth handing to other threads.
const PARALLEL_ROWS: usize = 2048;

/// Gives its keys, then its aggregates, for each group in the order of first sight.
pub(crate) struct Aggregate {
    pub input: Plan,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Expr>,
}

impl Operator for Aggregate {
    fn explain(&self, _: &Context) -> Result<String> {
        let show = |exprs: &[Expr]| Expr::show_all(exprs, &self.input.fields, ", ");
        let mut line = format!("Aggregate {}", show(&self.aggregates));
        if !self.keys.is_empty() {
            line += &format!(" by {}", show(&self.keys));
        }
        Ok(line)
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut groups = Groups::new(&self.keys)?;
        let mut totals: Vec<_> =
            self.aggregates.iter().map(RunningAggregate::new).collect::<Result<_>>()?;

        let needed = Expr::need(self.keys.iter().chain(&self.aggregates), self.input.needing([]));
        for batch in self.input.run(&needed, context)? {
            let batch = batch?;
            let group_of_row = groups.assign(&batch)?;
            let count = groups.count();
            let add = |total: &mut RunningAggregate| total.add(&batch, &group_of_row, count);
            if batch.rows < PARALLEL_ROWS {
                totals.iter_mut().try_for_each(add)?;
            } else {
                // Of several errors, that of the first aggregate is the one given.
                let outcomes: Vec<_> = totals.par_iter_mut().map(add).collect();
                outcomes.into_iter().collect::<Result<()>>()?;
            }
        }

        let mut columns = groups.key_columns()?;
        for total in totals {
            columns.push(total.finish(groups.count())?);
        }
        Ok(Batch::new(groups.count(), columns).split())
    }
}

/// Numbers the distinct keys in the order of first sight.
struct Groups<'a> {
    keys: &'a [Expr],
    encoder: KeyEncoder,
    numbers: AHashMap<Box<[u8]>, usize>,
}

impl<'a> Groups<'a> {
    fn new(keys: &'a [Expr]) -> Result<Self> {
        let encoder = KeyEncoder::new(keys.iter().map(|key| key.kind))?;
        Ok(Self { keys, encoder, numbers: AHashMap::new() })
    }

    /// Without keys there is one group, even of no rows.
    fn count(&self) -> usize {
        if self.keys.is_empty() { 1 } else { self.numbers.len() }
    }

    /// The number of each row's group.
    fn assign(&mut self, batch: &Batch) -> Result<Vec<usize>> {
        let mut group_of_row = vec![0; batch.rows];
        if self.keys.is_empty() {
            return Ok(group_of_row);
        }

        let keys = self.encoder.encode(&Expr::evaluate_all(self.keys, batch)?)?;
        for (row, key) in keys.iter().enumerate() {
            // Rows come in order of year and place, so a key often repeats the last.
            group_of_row[row] = if row > 0 && keys.row(row - 1) == key {
                group_of_row[row - 1]
            } else if let Some(&group) = self.numbers.get(key.data()) {
                group
            } else {
                let group = self.numbers.len();
                self.numbers.insert(key.data().into(), group);
                group
            };
        }
        Ok(group_of_row)
    }

    /// The groups' keys, in the order of their numbers.
    fn key_columns(&self) -> Result<Vec<ArrayRef>> {
        let mut groups: Vec<_> = self.numbers.iter().collect();
        groups.sort_unstable_by_key(|&(_, number)| number);
        self.encoder.decode(groups.into_iter().map(|(key, _)| &key[..]))
    }
}

/// One aggregate of the query. It picks the rows that count, and hands them to its accumulator.
struct RunningAggregate<'a> {
    aggregate: &'a Expr,
    accumulator: Accumulator,
    /// For `DISTINCT`: the arguments seen so far, each with its group.
    seen: Option<KeySet>,
}

impl<'a> RunningAggregate<'a> {
    fn new(aggregate: &'a Expr) -> Result<Self> {
        let Op::Aggregate { kind, distinct } = aggregate.op else {
            unreachable!("the planner lists only aggregates")
        };
        let kinds = aggregate.arguments.iter().map(|argument| argument.kind).chain([Type::Integer]);
        let seen = if distinct { Some(KeySet::new(kinds)?) } else { None };
        Ok(Self { aggregate, accumulator: Accumulator::new(kind, &aggregate.arguments)?, seen })
    }

    fn add(&mut self, batch: &Batch, group_of_row: &[usize], groups: usize) -> Result<()> {
        let arguments = Expr::evaluate_all(&self.aggregate.arguments, batch)?;

        // A row counts if none of its arguments is null. `None` means that all rows do.
        let mut counts = arguments
            .iter()
            .filter_map(|argument| argument.logical_nulls())
            .map(|nulls| nulls.into_inner())
            .reduce(|a, b| &a & &b);
        if let Some(seen) = &mut self.seen {
            let numbers = group_of_row.iter().map(|&group| group as i64);
            let mut columns = arguments.clone();
            columns.push(Arc::new(Int64Array::from_iter_values(numbers)));
            let is_new = seen.insert(&columns)?.values().clone();
            counts = Some(match counts {
                Some(is_present) => &is_present & &is_new,
                None => is_new,
            });
        }

        let rows: Vec<(usize, usize)> = match counts {
            Some(counts) => counts.set_indices().map(|row| (row, group_of_row[row])).collect(),
            None => group_of_row.iter().copied().enumerate().collect(),
        };
        self.accumulator.add(&rows, groups, &arguments)
    }

    fn finish(self, groups: usize) -> Result<ArrayRef> {
        let values =
            self.accumulator.finish(groups).map_err(|error| error.at(self.aggregate.span))?;
        Ok(self.aggregate.kind.array(values.iter()))
    }
}

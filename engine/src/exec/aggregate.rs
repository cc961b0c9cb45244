//! `GROUP BY` and `DISTINCT`. They hold their keys and running totals, never their input.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, Int64Array};
use landql_core::value::Type;
use landql_core::{Context, Result};

use super::accumulate::Accumulator;
use super::keys::Keys;
use super::{Batch, Batches, Expr, KeySet, Needed, Op, Operator, Plan};

/// Gives its keys, then its aggregates, for each group in the order of first sight.
pub struct Aggregate {
    pub input: Plan,
    pub keys: Vec<Expr>,
    pub aggregates: Vec<Expr>,
}

impl Operator for Aggregate {
    fn explain(&self, _: &Context) -> Result<String> {
        let show = |exprs: &[Expr]| Expr::show_all(exprs, &self.input.fields, ", ");
        let by =
            if self.keys.is_empty() { String::new() } else { format!(" by {}", show(&self.keys)) };
        Ok(format!("Aggregate {}{by}", show(&self.aggregates)))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let keys = Keys::new(self.keys.iter().map(|key| key.kind))?;
        let mut groups: AHashMap<Box<[u8]>, usize> = AHashMap::new();
        let count = |groups: &AHashMap<_, _>| if self.keys.is_empty() { 1 } else { groups.len() };
        let mut running = self.aggregates.iter().map(Running::new).collect::<Result<Vec<_>>>()?;
        let needed = Expr::need(self.keys.iter().chain(&self.aggregates), self.input.needing([]));
        for batch in self.input.run(&needed, context)? {
            let batch = batch?;
            let mut ids = vec![0; batch.rows];
            if !self.keys.is_empty() {
                let encoded = keys.encode(&Expr::evaluate_all(&self.keys, &batch)?)?;
                for (row, key) in encoded.iter().enumerate() {
                    let new = groups.len();
                    // Rows come in order of year and place, so a key often repeats the last.
                    ids[row] = match row.checked_sub(1).filter(|&last| encoded.row(last) == key) {
                        Some(last) => ids[last],
                        None => groups
                            .get(key.data())
                            .copied()
                            .unwrap_or_else(|| *groups.entry(key.data().into()).or_insert(new)),
                    };
                }
            }
            for (running, aggregate) in running.iter_mut().zip(&self.aggregates) {
                running.add(
                    &ids,
                    count(&groups),
                    Expr::evaluate_all(&aggregate.arguments, &batch)?,
                )?;
            }
        }
        let mut ordered: Vec<_> = groups.iter().collect();
        ordered.sort_unstable_by_key(|group| group.1);
        let mut columns = keys.decode(ordered.into_iter().map(|group| &group.0[..]))?;
        for (running, aggregate) in running.into_iter().zip(&self.aggregates) {
            let values = running
                .accumulator
                .finish(count(&groups))
                .map_err(|error| error.at(aggregate.span))?;
            columns.push(aggregate.kind.array(values.iter()));
        }
        Ok(Batch::new(count(&groups), columns).split())
    }
}

struct Running {
    accumulator: Accumulator,
    /// For `DISTINCT`: the pairs of a group and arguments seen so far.
    seen: Option<KeySet>,
}

impl Running {
    fn new(aggregate: &Expr) -> Result<Self> {
        let Op::Aggregate { kind, distinct } = aggregate.op else {
            unreachable!("the planner lists only aggregates")
        };
        let kinds = aggregate.arguments.iter().map(|argument| argument.kind).chain([Type::Integer]);
        Ok(Self {
            accumulator: Accumulator::new(kind, &aggregate.arguments),
            seen: distinct.then(|| KeySet::new(kinds)).transpose()?,
        })
    }

    fn add(&mut self, ids: &[usize], groups: usize, arguments: Vec<ArrayRef>) -> Result<()> {
        let mut wanted = arguments
            .iter()
            .filter_map(|argument| argument.logical_nulls())
            .map(|nulls| nulls.into_inner())
            .reduce(|a, b| &a & &b);
        if let Some(seen) = &mut self.seen {
            let ids: ArrayRef =
                Arc::new(Int64Array::from_iter_values(ids.iter().map(|&id| id as i64)));
            let new = seen.insert(&[&arguments[..], &[ids]].concat())?.values().clone();
            wanted = Some(wanted.map_or(new.clone(), |present| &present & &new));
        }
        let rows: Vec<(usize, usize)> = match wanted {
            Some(wanted) => wanted.set_indices().map(|row| (row, ids[row])).collect(),
            None => ids.iter().copied().enumerate().collect(),
        };
        self.accumulator.add(&rows, groups, &arguments);
        Ok(())
    }
}

/// Passes on the first of each set of equal rows.
pub struct Distinct(pub Plan);

impl Operator for Distinct {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok("Distinct".into())
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.0]
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut seen = KeySet::new(self.0.fields.iter().map(|field| field.kind))?;
        Ok(Box::new(self.0.run(&vec![true; self.0.fields.len()], context)?.map(move |batch| {
            let batch = batch?;
            batch
                .filter(&seen.insert(&batch.columns.iter().flatten().cloned().collect::<Vec<_>>())?)
        })))
    }
}

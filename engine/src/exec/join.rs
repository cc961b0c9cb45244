//! A hash join. The right side is held in memory, and the left streams past it.
//!
//! Right rows with the same key are chained in a list. A left row may have any number of matches,
//! so the probe can stop in the middle of a chain when its batch is full, and go on from there.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, UInt32Array};
use arrow::row::Rows;
use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{BATCH_ROWS, Batch, Batches, Needed};
use crate::expr::Expr;
use crate::keys::KeyEncoder;

/// Stands for no row at the end of a chain.
const END: u32 = u32::MAX;

/// Gives the left side's columns, then the right's.
pub(crate) struct Join {
    pub left: Plan,
    pub right: Plan,
    /// Whether a left row without a match is kept.
    pub outer: bool,
    pub keys: Vec<JoinKey>,
    /// Further conditions, on the joined columns.
    pub conditions: Vec<Expr>,
}

/// Two expressions that must be equal, each on its own side's columns.
pub(crate) struct JoinKey {
    pub left: Expr,
    pub right: Expr,
}

impl Join {
    fn left_keys(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().map(|key| &key.left)
    }

    fn right_keys(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().map(|key| &key.right)
    }

    /// Reads all of the right side, and indexes it by its keys.
    fn build(&self, needed: &[bool], context: &Arc<Context>) -> Result<HashTable> {
        let rows = self.right.read_whole(&Expr::need(self.right_keys(), needed.into()), context)?;

        let encoder = KeyEncoder::new(self.right_keys().map(|key| key.kind))?;
        let columns = Expr::evaluate_all(self.right_keys(), &rows)?;
        let keys = encoder.encode(&columns)?;

        let mut first = AHashMap::new();
        let mut next = vec![END; rows.rows];
        // Going backwards leaves each chain in the rows' own order.
        for row in (0..rows.rows).rev() {
            // A null key equals nothing.
            if columns.iter().all(|column| column.is_valid(row)) {
                next[row] = first.insert(keys.row(row).data().into(), row as u32).unwrap_or(END);
            }
        }
        Ok(HashTable { rows: rows.only(needed), encoder, first, next })
    }
}

impl Operator for Join {
    fn explain(&self, _: &Context) -> Result<String> {
        let mut conditions = Vec::new();
        for JoinKey { left, right } in &self.keys {
            conditions.push(format!(
                "{} = {}",
                left.show(&self.left.fields),
                right.show(&self.right.fields)
            ));
        }
        let fields = [&self.left.fields[..], &self.right.fields].concat();
        conditions.extend(self.conditions.iter().map(|condition| condition.show(&fields)));

        let kind = if self.outer { "Left" } else { "Inner" };
        Ok(format!("{kind} join on {}", conditions.join(" AND ")))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.left, &self.right]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = Expr::need(&self.conditions, needed.clone());
        let (left_needed, right_needed) = needed.split_at(self.left.fields.len());

        let right = self.build(right_needed, context)?;
        let left = self.left.run(&Expr::need(self.left_keys(), left_needed.into()), context)?;
        let mut probe =
            Probe { join: self, left, left_needed: left_needed.into(), right, current: None };

        let context = context.clone();
        Ok(Box::new(std::iter::from_fn(move || {
            context.check().and_then(|()| probe.next_batch()).transpose()
        })))
    }
}

/// The right side.
struct HashTable {
    rows: Batch,
    encoder: KeyEncoder,
    /// The first row with each key.
    first: AHashMap<Box<[u8]>, u32>,
    /// For each row, the next with the same key.
    next: Vec<u32>,
}

/// A running join.
struct Probe {
    join: Arc<Join>,
    left: Batches,
    left_needed: Needed,
    right: HashTable,
    current: Option<LeftBatch>,
}

impl Probe {
    fn next_batch(&mut self) -> Result<Option<Batch>> {
        let Some(mut left) = self.take_left()? else { return Ok(None) };

        let mut pairs = left.next_matches(&self.right);
        for condition in &self.join.conditions {
            let holds = condition.holds(&self.joined(&left.batch, pairs.clone())?)?;
            pairs = holds.set_indices().map(|pair| (pairs.left[pair], pairs.right[pair])).collect();
        }
        for &row in &pairs.left {
            left.matched[row as usize] = true;
        }

        // Only at the end of a left batch is it known which of its rows have no match.
        if left.is_finished() && self.join.outer {
            let unmatched = (0..left.batch.rows as u32).filter(|&row| !left.matched[row as usize]);
            let mut in_order: Vec<_> = pairs.left.into_iter().zip(pairs.right).collect();
            in_order.extend(unmatched.map(|row| (row, None)));
            in_order.sort_by_key(|&(row, _)| row);
            pairs = in_order.into_iter().collect();
        }

        let joined = self.joined(&left.batch, pairs)?;
        if !left.is_finished() {
            self.current = Some(left);
        }
        Ok(Some(joined))
    }

    /// The left batch that is under way, or else the next.
    fn take_left(&mut self) -> Result<Option<LeftBatch>> {
        if self.current.is_some() {
            return Ok(self.current.take());
        }

        let Some(batch) = self.left.next().transpose()? else { return Ok(None) };
        let columns = Expr::evaluate_all(self.join.left_keys(), &batch)?;
        Ok(Some(LeftBatch {
            keys: self.right.encoder.encode(&columns)?,
            matched: vec![false; batch.rows],
            batch: batch.only(&self.left_needed),
            started: 0,
            pending: END,
        }))
    }

    fn joined(&self, left: &Batch, pairs: RowPairs) -> Result<Batch> {
        let mut joined = left.take(&pairs.left.into())?;
        joined.columns.extend(self.right.rows.take(&UInt32Array::from(pairs.right))?.columns);
        Ok(joined)
    }
}

/// A left batch, part of the way through its matches.
struct LeftBatch {
    batch: Batch,
    keys: Rows,
    /// How many of its rows have been looked up.
    started: usize,
    /// The next match of the last of those.
    pending: u32,
    matched: Vec<bool>,
}

impl LeftBatch {
    fn is_finished(&self) -> bool {
        self.pending == END && self.started == self.batch.rows
    }

    /// The next pairs of rows with equal keys, up to a batch of them.
    fn next_matches(&mut self, right: &HashTable) -> RowPairs {
        let mut pairs = RowPairs::default();
        while pairs.left.len() < BATCH_ROWS && !self.is_finished() {
            if self.pending == END {
                let key = self.keys.row(self.started);
                self.pending = right.first.get(key.data()).copied().unwrap_or(END);
                self.started += 1;
            } else {
                pairs.left.push(self.started as u32 - 1);
                pairs.right.push(Some(self.pending));
                self.pending = right.next[self.pending as usize];
            }
        }
        pairs
    }
}

/// The rows to put side by side. A left row without a match is paired with `None`.
#[derive(Clone, Default)]
struct RowPairs {
    left: Vec<u32>,
    right: Vec<Option<u32>>,
}

impl FromIterator<(u32, Option<u32>)> for RowPairs {
    fn from_iter<I: IntoIterator<Item = (u32, Option<u32>)>>(pairs: I) -> Self {
        let (left, right) = pairs.into_iter().unzip();
        Self { left, right }
    }
}

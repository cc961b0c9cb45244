//! A hash join. The right side is held in memory, and the left streams past it.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, UInt32Array, new_empty_array};
use arrow::row::Rows;
use landql_core::{Context, Error, Result};

use super::keys::Keys;
use super::{BATCH_ROWS, Batch, Batches, Expr, Needed, Operator, Plan};

pub struct Join {
    pub left: Plan,
    pub right: Plan,
    /// Whether a left row without a match is kept.
    pub outer: bool,
    /// Expressions that must be equal, each on its own side's columns.
    pub keys: Vec<(Expr, Expr)>,
    /// Further conditions, on the joined columns.
    pub conditions: Vec<Expr>,
}

impl Operator for Join {
    fn explain(&self, _: &Context) -> Result<String> {
        let keys = self.keys.iter().map(|(left, right)| {
            format!("{} = {}", left.show(&self.left.fields), right.show(&self.right.fields))
        });
        let fields = [&self.left.fields[..], &self.right.fields].concat();
        let all: Vec<_> =
            keys.chain(self.conditions.iter().map(|condition| condition.show(&fields))).collect();
        Ok(format!("{} join on {}", if self.outer { "Left" } else { "Inner" }, all.join(" AND ")))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.left, &self.right]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = Expr::need(&self.conditions, needed.clone());
        let (left_needed, right_needed) = needed.split_at(self.left.fields.len());
        let right = self
            .right
            .run(&Expr::need(self.keys.iter().map(|key| &key.1), right_needed.into()), context)?;
        let empty = || {
            Batch::new(
                0,
                self.right.fields.iter().map(|field| new_empty_array(&field.kind.data_type())),
            )
        };
        let right = Batch::concat(&right.collect::<Result<Vec<_>>>()?)?.unwrap_or_else(empty);
        if right.rows >= NONE as usize {
            return Err(Error::invalid("the right side of a join has at most 4 billion rows"));
        }
        let keys = Keys::new(self.keys.iter().map(|key| key.1.kind))?;
        let columns = Expr::evaluate_all(self.keys.iter().map(|key| &key.1), &right)?;
        let encoded = keys.encode(&columns)?;
        let mut first = AHashMap::new();
        let mut next = vec![NONE; right.rows];
        // A null key equals nothing. Going backwards leaves each chain in the rows' own order.
        for row in
            (0..right.rows).rev().filter(|&row| columns.iter().all(|column| column.is_valid(row)))
        {
            next[row] = first
                .insert(Box::<[u8]>::from(encoded.row(row).data()), row as u32)
                .unwrap_or(NONE);
        }
        let left = self
            .left
            .run(&Expr::need(self.keys.iter().map(|key| &key.0), left_needed.into()), context)?;
        let left_needed = left_needed.into();
        let right = right.only(right_needed);
        let mut probe =
            Probe { join: self, left, left_needed, right, keys, first, next, current: None };
        let context = context.clone();
        Ok(Box::new(std::iter::from_fn(move || {
            context.check().and_then(|()| probe.step()).transpose()
        })))
    }
}

const NONE: u32 = u32::MAX;

struct Probe {
    join: Arc<Join>,
    left: Batches,
    left_needed: Needed,
    right: Batch,
    keys: Keys,
    /// The first right row with each key, and for each right row the next with the same.
    first: AHashMap<Box<[u8]>, u32>,
    next: Vec<u32>,
    current: Option<Current>,
}

/// A left batch, part of the way through its matches.
struct Current {
    batch: Batch,
    keys: Rows,
    /// The left rows that have been started.
    started: usize,
    /// The next match of the last of those.
    pending: u32,
    matched: Vec<bool>,
}

impl Probe {
    /// The left batch that is under way, or else the next.
    fn take_current(&mut self) -> Result<Option<Current>> {
        if self.current.is_some() {
            return Ok(self.current.take());
        }
        let Some(batch) = self.left.next().transpose()? else { return Ok(None) };
        let columns = Expr::evaluate_all(self.join.keys.iter().map(|key| &key.0), &batch)?;
        Ok(Some(Current {
            keys: self.keys.encode(&columns)?,
            matched: vec![false; batch.rows],
            batch: batch.only(&self.left_needed),
            started: 0,
            pending: NONE,
        }))
    }

    fn step(&mut self) -> Result<Option<Batch>> {
        let Some(mut current) = self.take_current()? else { return Ok(None) };
        let (mut lefts, mut rights) = (Vec::new(), Vec::new());
        while lefts.len() < BATCH_ROWS
            && (current.pending != NONE || current.started < current.batch.rows)
        {
            if current.pending == NONE {
                current.pending = self
                    .first
                    .get(current.keys.row(current.started).data())
                    .copied()
                    .unwrap_or(NONE);
                current.started += 1;
            } else {
                lefts.push(current.started as u32 - 1);
                rights.push(Some(current.pending));
                current.pending = self.next[current.pending as usize];
            }
        }
        for condition in &self.join.conditions {
            let holds =
                condition.holds(&self.joined(&current.batch, lefts.clone(), rights.clone())?)?;
            (lefts, rights) = holds.set_indices().map(|pair| (lefts[pair], rights[pair])).unzip();
        }
        lefts.iter().for_each(|&row| current.matched[row as usize] = true);
        let finished = current.pending == NONE && current.started == current.batch.rows;
        if finished && self.join.outer {
            let unmatched =
                (0..current.batch.rows as u32).filter(|&row| !current.matched[row as usize]);
            let mut pairs: Vec<_> =
                lefts.into_iter().zip(rights).chain(unmatched.map(|row| (row, None))).collect();
            pairs.sort_by_key(|pair| pair.0);
            (lefts, rights) = pairs.into_iter().unzip();
        }
        let joined = self.joined(&current.batch, lefts, rights)?;
        self.current = (!finished).then_some(current);
        Ok(Some(joined))
    }

    fn joined(&self, left: &Batch, lefts: Vec<u32>, rights: Vec<Option<u32>>) -> Result<Batch> {
        let mut joined = left.take(&lefts.into())?;
        joined.columns.extend(self.right.take(&UInt32Array::from(rights))?.columns);
        Ok(joined)
    }
}

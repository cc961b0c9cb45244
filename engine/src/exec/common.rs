//! Common subexpressions: large expressions that are used in several places.
//!
//! An alias, or the left side of `BETWEEN`, `IN` or `CASE x WHEN`, is used more than once. If it
//! were copied, each level of nesting would double the work. So a large one is held once, behind a
//! pointer. Whatever walks an expression visits it once, and a [`Memo`] evaluates it once a row.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt32Array, new_empty_array};
use arrow::compute::interleave;
use landql_core::Result;

use super::{Batch, Expr, Op, Shared};

/// An expression of up to this many parts is copied, which leaves it open to block statistics.
const SMALL: usize = 64;

#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Common {
    pub expr: Expr,
    depth: usize,
}

type Address = *const Common;

impl Expr {
    /// The same expression, in a form that is cheap to use many times.
    pub fn reusable(self) -> Self {
        if self.size() <= SMALL { self } else { self.into_common() }
    }

    pub fn into_common(self) -> Self {
        if let Op::Common(_) = self.op {
            return self;
        }
        let Self { span, kind, .. } = self;
        let common = Common { depth: self.depth(), expr: self };
        Self { op: Op::Common(Shared(Arc::new(common))), arguments: Vec::new(), kind, span }
    }

    /// How many parts a copy takes.
    pub fn size(&self) -> usize {
        1 + self.arguments.iter().map(Self::size).sum::<usize>()
    }

    pub fn depth(&self) -> usize {
        match &self.op {
            Op::Common(common) => common.0.depth,
            _ => 1 + self.arguments.iter().map(Self::depth).max().unwrap_or(0),
        }
    }

    /// What it stands for, if it is a common subexpression, and else itself.
    pub fn contents(&self) -> &Self {
        match &self.op {
            Op::Common(common) => &common.0.expr,
            _ => self,
        }
    }

    /// Whether two expressions are the same once written out. `compared` has the pairs that have
    /// been looked into, which were the same or the comparison would have ended.
    pub(super) fn is_same(&self, other: &Self, compared: &mut BTreeSet<[*const Self; 2]>) -> bool {
        let [left, right] = [self, other].map(Self::contents);
        let is_common = matches!(self.op, Op::Common(_)) || matches!(other.op, Op::Common(_));
        if is_common && !compared.insert([left, right]) {
            return true;
        }
        left.op == right.op
            && left.kind == right.kind
            && left.arguments.len() == right.arguments.len()
            && left.arguments.iter().zip(&right.arguments).all(|(a, b)| a.is_same(b, compared))
    }

    /// Changes the parts from the top down. `change` says whether to go on into a part.
    pub fn rewrite<E>(
        &mut self,
        mut change: impl FnMut(&mut Self) -> std::result::Result<bool, E>,
    ) -> std::result::Result<(), E> {
        self.rewrite_once(&mut change, &mut Vec::new())
    }

    /// `done` has each common subexpression so far, and what it became.
    fn rewrite_once<E>(
        &mut self,
        change: &mut impl FnMut(&mut Self) -> std::result::Result<bool, E>,
        done: &mut Vec<(Shared<Common>, Self)>,
    ) -> std::result::Result<(), E> {
        let Op::Common(common) = &self.op else {
            if change(self)? {
                for argument in &mut self.arguments {
                    argument.rewrite_once(change, done)?;
                }
            }
            return Ok(());
        };
        if let Some((_, new)) = done.iter().find(|(old, _)| old == common) {
            *self = new.clone();
            return Ok(());
        }

        let old = common.clone();
        let mut new = old.0.expr.clone();
        new.rewrite_once(change, done)?;
        *self = new.into_common();
        done.push((old, self.clone()));
        Ok(())
    }
}

/// What is known of the common subexpressions while an expression is evaluated on one batch.
///
/// A branch of `CASE` sees only its own rows, as it may be invalid on the others. So values are
/// remembered row by row.
pub(super) struct Memo {
    /// How many rows the whole batch has.
    rows: usize,
    /// Which of those are being evaluated, if not all.
    current: Option<Vec<u32>>,
    known: BTreeMap<Address, Known>,
}

struct Known {
    arrays: Vec<ArrayRef>,
    /// For each row of the whole batch: which array has its value, and where.
    places: Vec<Option<(usize, usize)>>,
}

impl Memo {
    pub fn new(batch: &Batch) -> Self {
        Self { rows: batch.rows, current: None, known: BTreeMap::new() }
    }

    /// Where one of the current rows is in the whole batch.
    fn original(&self, row: u32) -> u32 {
        self.current.as_ref().map_or(row, |current| current[row as usize])
    }

    /// Evaluates an expression on some of the current rows, which are given in order.
    pub fn evaluate_at(&mut self, expr: &Expr, batch: &Batch, rows: &[u32]) -> Result<ArrayRef> {
        if rows.len() == batch.rows {
            return expr.evaluate_with(batch, self);
        }
        let narrowed = rows.iter().map(|&row| self.original(row)).collect();
        let outer = self.current.replace(narrowed);
        let values = expr.evaluate_with(&batch.take(&UInt32Array::from(rows.to_vec()))?, self);
        self.current = outer;
        values
    }

    /// A common subexpression's values in the current rows.
    pub fn values(&mut self, common: &Arc<Common>, batch: &Batch) -> Result<ArrayRef> {
        let address = Arc::as_ptr(common);
        let mut known = self.known.remove(&address).unwrap_or_else(|| Known {
            arrays: vec![new_empty_array(&common.expr.kind.data_type())],
            places: vec![None; self.rows],
        });

        let rows = 0..batch.rows as u32;
        let is_missing = |row: &u32| known.places[self.original(*row) as usize].is_none();
        let missing: Vec<u32> = rows.clone().filter(is_missing).collect();
        if !missing.is_empty() {
            for (index, &row) in missing.iter().enumerate() {
                known.places[self.original(row) as usize] = Some((known.arrays.len(), index));
            }
            known.arrays.push(self.evaluate_at(&common.expr, batch, &missing)?);
        }

        let places: Vec<_> =
            rows.filter_map(|row| known.places[self.original(row) as usize]).collect();
        let arrays: Vec<_> = known.arrays.iter().map(AsRef::as_ref).collect();
        let values = interleave(&arrays, &places)?;
        self.known.insert(address, known);
        Ok(values)
    }
}

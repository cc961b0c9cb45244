//! Series held a column at a time, for correlating.

use std::collections::HashMap;

use arrow::array::Array;
use landql_storage::Watch;

use super::Series;
use super::sample::finite;
use crate::Result;
use crate::exec::{Batch, Expr, Op, Pieces};
use crate::models::reduce;
use crate::stats::Correlator;
use crate::value::vector_values;

/// Each piece's values of each series.
pub(super) struct Columns {
    pieces: Vec<Vec<Values>>,
    starts: Vec<usize>,
    count: usize,
}

/// In half the room, where that loses nothing.
enum Values {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

/// Some vectors an axis at a time. A few rows are turned at once, so that they stay in the cache.
fn transposed(vectors: &dyn Array) -> Vec<Vec<f32>> {
    let (axes, dimension) = vector_values(vectors);
    let mut columns = Vec::from_iter((0..dimension).map(|_| Vec::with_capacity(vectors.len())));
    for rows in axes.chunks(64 * dimension) {
        for (axis, column) in columns.iter_mut().enumerate() {
            column.extend(rows.chunks_exact(dimension).map(|vector| vector[axis]));
        }
    }
    columns
}

impl Values {
    /// `axes` keeps what is left of an embedding's axes for the next call.
    fn of(expr: &Expr, batch: &Batch, axes: &mut HashMap<usize, Vec<Vec<f32>>>) -> Result<Self> {
        if let (Op::Axis(axis), [Expr { op: Op::Column(column), .. }]) =
            (&expr.op, &expr.arguments[..])
            && batch.column(*column).null_count() == 0
        {
            let all = axes.entry(*column).or_insert_with(|| transposed(batch.column(*column)));
            if !all[*axis].is_empty() {
                return Ok(Self::Single(std::mem::take(&mut all[*axis])));
            }
        }
        let values = finite(&expr.evaluate(batch)?);
        Ok(
            match values.iter().fold(true, |all, &value| {
                all & (value.is_nan() | (f64::from(value as f32) == value))
            }) {
                true => Self::Single(values.iter().map(|&value| value as f32).collect()),
                false => Self::Double(values),
            },
        )
    }
}

impl Columns {
    pub fn read<'a>(
        series: impl IntoIterator<Item = &'a Series>,
        from: &Pieces,
        watch: &dyn Watch,
    ) -> Result<Self> {
        let (exprs, mut pieces) =
            (Vec::from_iter(series.into_iter().map(|series| &series.expr)), Vec::new());
        let of_piece = |piece| {
            let batch = from.read(piece, exprs.iter().copied())?;
            let mut axes = HashMap::new();
            exprs.iter().map(|expr| Values::of(expr, &batch, &mut axes)).collect()
        };
        watch.begin("Reading", from.count() as u64);
        reduce(from.count(), usize::MAX, watch, of_piece, |values| {
            pieces.push(values);
            Ok(())
        })?;
        Ok(Self { pieces, starts: from.starts().into(), count: exprs.len() })
    }

    /// Appends one column's values.
    pub fn append(&self, column: usize, out: &mut Vec<f64>) {
        for piece in &self.pieces {
            match &piece[column] {
                Values::Single(values) => out.extend(values.iter().copied().map(f64::from)),
                Values::Double(values) => out.extend(values),
            }
        }
    }

    /// Readies all the rows, or some in ascending order. It advances the watch once a column.
    pub fn correlator(
        &self,
        rows: Option<&[usize]>,
        ranked: bool,
        watch: &dyn Watch,
    ) -> Result<Correlator> {
        let read = |column: usize, out: &mut Vec<f64>| {
            let Some(rows) = rows else { return self.append(column, out) };
            let mut piece = 0;
            out.extend(rows.iter().map(|&row| {
                piece += self.starts[piece + 1..].iter().take_while(|&&start| start <= row).count();
                match &self.pieces[piece][column] {
                    Values::Single(values) => values[row - self.starts[piece]].into(),
                    Values::Double(values) => values[row - self.starts[piece]],
                }
            }));
        };
        Correlator::new(self.count, ranked, read, watch)
    }
}

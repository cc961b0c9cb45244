//! Reads series a column at a time, for correlating.

use arrow::array::Array;
use landql_core::Context;
use landql_core::Result;
use landql_core::value::{finite, vector_values};
use landql_engine::exec::{Batch, Expr, Op, Pieces};
use landql_learn::stats::Values;
use rayon::prelude::*;

use super::Series;

/// Vectors are turned this many at a time, so that they stay in the cache.
const TURNED: usize = 64;

/// One piece's part of each column.
#[derive(Default)]
struct Parts<'a> {
    /// Each with its vectors, and its axis of those.
    axes: Vec<(&'a Expr, usize, &'a mut [f32])>,
    others: Vec<(&'a Expr, &'a mut [f64])>,
}

pub(super) fn read_columns<'a>(
    series: impl IntoIterator<Item = &'a Series>,
    from: &Pieces,
    watch: &Context,
) -> Result<Vec<Values>> {
    let exprs = Vec::from_iter(series.into_iter().map(|series| &series.expr));
    let room = |expr: &&Expr| match expr.op {
        Op::Axis(_) => Values::Single(vec![0.0; from.rows()]),
        _ => Values::Double(vec![0.0; from.rows()]),
    };
    let mut columns = Vec::from_iter(exprs.iter().map(room));
    let mut pieces = Vec::from_iter((0..from.count()).map(|_| Parts::default()));
    for (&expr, column) in exprs.iter().zip(&mut columns) {
        match (&expr.op, column) {
            (&Op::Axis(axis), Values::Single(values)) => {
                pieces
                    .iter_mut()
                    .zip(cut(values, from))
                    .for_each(|(piece, part)| piece.axes.push((&expr.arguments[0], axis, part)));
            }
            (_, Values::Double(values)) => pieces
                .iter_mut()
                .zip(cut(values, from))
                .for_each(|(piece, part)| piece.others.push((expr, part))),
            _ => unreachable!("only an axis is single"),
        }
    }
    watch.begin("Reading", from.count() as u64);
    pieces.into_par_iter().enumerate().try_for_each(|(piece, parts)| {
        watch.advance(1)?;
        parts.fill(&from.read(piece, exprs.iter().copied())?)
    })?;
    Ok(columns)
}

impl Parts<'_> {
    fn fill(mut self, batch: &Batch) -> Result<()> {
        for (expr, part) in self.others {
            part.copy_from_slice(&finite(&expr.evaluate(batch)?));
        }
        for same in self.axes.chunk_by_mut(|a, b| a.0 == b.0) {
            let vectors = same[0].0.evaluate(batch)?;
            let (all, dimension) = vector_values(&vectors);
            for (first, rows) in (0..).step_by(TURNED).zip(all.chunks(TURNED * dimension)) {
                for (_, axis, part) in same.iter_mut() {
                    part[first..]
                        .iter_mut()
                        .zip(rows.chunks_exact(dimension))
                        .for_each(|(out, vector)| *out = vector[*axis]);
                }
            }
            for row in (0..batch.rows).filter(|&row| vectors.is_null(row)) {
                same.iter_mut().for_each(|one| one.2[row] = f32::NAN);
            }
        }
        Ok(())
    }
}

/// A column in a part for each piece.
fn cut<'a, T>(mut values: &'a mut [T], pieces: &Pieces) -> impl Iterator<Item = &'a mut [T]> {
    pieces.starts().windows(2).filter_map(move |ends| values.split_off_mut(..ends[1] - ends[0]))
}

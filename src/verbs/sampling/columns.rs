//! Reads series a column at a time, for correlating.
//!
//! Each column is allocated whole and cut into a slice for each piece, so that the threads fill
//! them in place. Axes are transposed out of the vectors, and stay in single precision.

use arrow::array::Array;
use landql_core::value::{finite, vector_values};
use landql_core::{Context, Result};
use landql_engine::exec::{Batch, Expr, Op, Pieces};
use landql_learn::stats::FloatColumn;
use rayon::prelude::*;

use super::series::Series;

/// Vectors are transposed this many at a time, so that they stay in the cache.
const TILE_ROWS: usize = 64;

/// One piece's slice of each column.
#[derive(Default)]
struct PieceSlices<'a> {
    axes: Vec<AxisSlice<'a>>,
    others: Vec<(&'a Expr, &'a mut [f64])>,
}

struct AxisSlice<'a> {
    vectors: &'a Expr,
    axis: usize,
    values: &'a mut [f32],
}

pub(crate) fn read_columns<'a>(
    series: impl IntoIterator<Item = &'a Series>,
    pieces: &Pieces,
    context: &Context,
) -> Result<Vec<FloatColumn>> {
    let exprs: Vec<&Expr> = series.into_iter().map(|series| &series.expr).collect();
    let allocate = |expr: &&Expr| match expr.op {
        Op::Axis(_) => FloatColumn::Single(vec![0.0; pieces.rows()]),
        _ => FloatColumn::Double(vec![0.0; pieces.rows()]),
    };
    let mut columns: Vec<FloatColumn> = exprs.iter().map(allocate).collect();

    let mut slices: Vec<_> = (0..pieces.count()).map(|_| PieceSlices::default()).collect();
    for (&expr, column) in exprs.iter().zip(&mut columns) {
        match (&expr.op, column) {
            (&Op::Axis(axis), FloatColumn::Single(column)) => {
                for (piece, values) in slices.iter_mut().zip(cut(column, pieces)) {
                    piece.axes.push(AxisSlice { vectors: &expr.arguments[0], axis, values });
                }
            }
            (_, FloatColumn::Double(column)) => {
                for (piece, values) in slices.iter_mut().zip(cut(column, pieces)) {
                    piece.others.push((expr, values));
                }
            }
            _ => unreachable!("only an axis is single"),
        }
    }

    context.begin("Reading", pieces.count() as u64);
    slices.into_par_iter().enumerate().try_for_each(|(piece, slices)| {
        context.advance(1)?;
        slices.fill(&pieces.read(piece, exprs.iter().copied())?)
    })?;
    Ok(columns)
}

impl PieceSlices<'_> {
    fn fill(mut self, batch: &Batch) -> Result<()> {
        for (expr, values) in self.others {
            values.copy_from_slice(&finite(&expr.evaluate(batch)?));
        }

        for slices in self.axes.chunk_by_mut(|a, b| a.vectors == b.vectors) {
            let vectors = slices[0].vectors.evaluate(batch)?;
            let (axes, dimension) = vector_values(&vectors);
            for (first, tile) in (0..).step_by(TILE_ROWS).zip(axes.chunks(TILE_ROWS * dimension)) {
                for slice in slices.iter_mut() {
                    let axis = slice.axis;
                    let outputs = slice.values[first..].iter_mut();
                    for (value, vector) in outputs.zip(tile.chunks_exact(dimension)) {
                        *value = vector[axis];
                    }
                }
            }

            for row in (0..batch.rows).filter(|&row| vectors.is_null(row)) {
                for slice in slices.iter_mut() {
                    slice.values[row] = f32::NAN;
                }
            }
        }
        Ok(())
    }
}

/// A column in a slice for each piece.
fn cut<'a, T>(mut values: &'a mut [T], pieces: &Pieces) -> impl Iterator<Item = &'a mut [T]> {
    pieces.starts().windows(2).filter_map(move |ends| values.split_off_mut(..ends[1] - ends[0]))
}

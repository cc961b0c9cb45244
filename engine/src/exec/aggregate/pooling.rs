//! The aggregates of vectors, which work axis by axis: mean, variance, least and greatest.
//!
//! Each holds its groups' axes end to end. The loops over axes are over slices of one length and
//! have no branch, so that they vectorise.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use landql_core::Value;
use landql_core::value::vector_values;

use crate::expr::AggregateKind;

/// One aggregate of vectors, for every group.
pub(super) struct Pool {
    dimension: usize,
    state: State,
}

enum State {
    Sums(Vec<f64>),
    /// Sums of differences from the group's first vector, and of their squares. That vector is
    /// near the mean, so little cancels, and unlike Welford's method this needs no division.
    Spread {
        origins: Vec<f32>,
        sums: Vec<f64>,
        squares: Vec<f64>,
        sample: bool,
        root: bool,
    },
    Least(Vec<f32>),
    Greatest(Vec<f32>),
}

impl Pool {
    /// The kind is a mean, a variance or an extreme.
    pub fn new(kind: AggregateKind, dimension: usize) -> Self {
        let state = match kind {
            AggregateKind::Variance { sample, root } => State::Spread {
                origins: Vec::new(),
                sums: Vec::new(),
                squares: Vec::new(),
                sample,
                root,
            },
            AggregateKind::Extreme(Ordering::Less) => State::Least(Vec::new()),
            AggregateKind::Extreme(_) => State::Greatest(Vec::new()),
            _ => State::Sums(Vec::new()),
        };
        Self { dimension, state }
    }

    /// Adds rows of `vectors`. With each comes its group, and how many that has had with this one.
    pub fn add(
        &mut self,
        rows: impl Iterator<Item = (usize, usize, i64)>,
        groups: usize,
        vectors: &ArrayRef,
    ) {
        let (axes, dimension) = vector_values(vectors);
        let axes_of = |index: usize| index * dimension..(index + 1) * dimension;
        let rows = rows.map(|(row, group, count)| (&axes[axes_of(row)], axes_of(group), count));
        let length = groups * dimension;

        match &mut self.state {
            State::Sums(sums) => {
                sums.resize(length, 0.0);
                for (vector, group, _) in rows {
                    for (sum, &axis) in sums[group].iter_mut().zip(vector) {
                        *sum += f64::from(axis);
                    }
                }
            }
            State::Spread { origins, sums, squares, .. } => {
                origins.resize(length, 0.0);
                sums.resize(length, 0.0);
                squares.resize(length, 0.0);
                for (vector, group, count) in rows {
                    let origin = &mut origins[group.clone()];
                    if count == 1 {
                        origin.copy_from_slice(vector);
                    }
                    add_differences(vector, origin, &mut sums[group.clone()], &mut squares[group]);
                }
            }
            State::Least(least) => {
                least.resize(length, f32::INFINITY);
                for (vector, group, _) in rows {
                    keep_best(&mut least[group], vector, |axis, best| axis < best);
                }
            }
            State::Greatest(greatest) => {
                greatest.resize(length, f32::NEG_INFINITY);
                for (vector, group, _) in rows {
                    keep_best(&mut greatest[group], vector, |axis, best| axis > best);
                }
            }
        }
    }

    /// The aggregate of a group that has had `n` rows, at least one.
    pub fn result(&self, group: usize, n: f64) -> Value {
        let axes = group * self.dimension..(group + 1) * self.dimension;
        Value::Vector(match &self.state {
            State::Sums(sums) => sums[axes].iter().map(|sum| (sum / n) as f32).collect(),
            State::Spread { sample: true, .. } if n == 1.0 => return Value::Null,
            State::Spread { sums, squares, sample, root, .. } => {
                let spread = |axis: usize| {
                    let centred = (squares[axis] - sums[axis].powi(2) / n).max(0.0);
                    let variance = centred / (n - f64::from(*sample));
                    (if *root { variance.sqrt() } else { variance }) as f32
                };
                axes.map(spread).collect()
            }
            State::Least(best) | State::Greatest(best) => best[axes].to_vec(),
        })
    }
}

fn add_differences(vector: &[f32], origin: &[f32], sums: &mut [f64], squares: &mut [f64]) {
    for (((&axis, &origin), sum), square) in vector.iter().zip(origin).zip(sums).zip(squares) {
        let difference = f64::from(axis) - f64::from(origin);
        *sum += difference;
        *square += difference * difference;
    }
}

fn keep_best(best: &mut [f32], vector: &[f32], is_better: impl Fn(f32, f32) -> bool) {
    for (best, &axis) in best.iter_mut().zip(vector) {
        // This is one instruction, where `f32::min` would also have to pass over NaN.
        *best = if is_better(axis, *best) { axis } else { *best };
    }
}

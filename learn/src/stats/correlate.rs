//! Pearson and Spearman correlations, plain or partial, each pair on the rows that have both.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use arrow::buffer::BooleanBuffer;
use landql_core::Context;
use landql_core::{Result, locked};
use rayon::prelude::*;

use super::rank::{Ranker, without};
use super::resample::{Resamples, pool};
use super::{Moments, by_gaps, present};

/// The rows that one thread sums at a time.
const STRETCH: usize = 16_384;

#[derive(Debug, Clone, Copy)]
pub struct Correlation {
    /// NaN if there are too few rows, or either side is constant once the controls are out.
    pub r: f64,
    pub n: usize,
    pub interval: [f64; 2],
}

/// A column, in which NaN is a missing value. Axes take half the room.
#[derive(Clone)]
pub enum Values {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

#[derive(Clone)]
enum Column {
    Values(Values),
    Ranks(Vec<u32>),
}

/// Columns that are ready to be correlated, each with the rows where it is present.
pub struct Correlator {
    columns: Vec<(Column, BooleanBuffer)>,
}

/// Each row's spatial unit, and the seed for resampling them.
#[derive(Clone, Copy)]
pub struct Resampling<'a> {
    pub units: &'a [u64],
    pub seed: u64,
}

impl Correlation {
    const NONE: Self = Self { r: f64::NAN, n: 0, interval: [f64::NAN; 2] };

    /// Each of the first `xs` columns with each of the next `ys`, controlling for the rest. With a
    /// seed, the parts are units to resample.
    pub fn matrix(parts: &[Moments], xs: usize, ys: usize, seed: Option<u64>) -> Vec<Vec<Self>> {
        let Some(all) = Moments::total(parts) else { return vec![vec![Self::NONE; ys]; xs] };
        let n = all.count() as usize;
        let basis = all.basis(xs + ys..all.origin.len());
        let adjusted = Vec::from_iter(
            (0..xs + ys)
                .map(|column| all.residual(column, &basis).filter(|_| n >= basis.len() + 2)),
        );
        let resamples = seed.and_then(|seed| Resamples::new(parts, seed));
        let pair = |x: usize, y: usize| match (&adjusted[x], &adjusted[y]) {
            (Some(x), Some(y)) => {
                let r = all.product(x, y).clamp(-1.0, 1.0);
                let interval = resamples.as_ref().map(|resamples| resamples.interval(x, y, r));
                Self { r, n, interval: interval.unwrap_or(Self::NONE.interval) }
            }
            _ => Self { n, ..Self::NONE },
        };
        (0..xs).into_par_iter().map(|x| (xs..xs + ys).map(|y| pair(x, y)).collect()).collect()
    }
}

impl Values {
    pub fn pick(&self, rows: &[usize]) -> Self {
        match self {
            Self::Single(values) => Self::Single(rows.iter().map(|&row| values[row]).collect()),
            Self::Double(values) => Self::Double(rows.iter().map(|&row| values[row]).collect()),
        }
    }

    pub fn to_vec(&self) -> Vec<f64> {
        match self {
            Self::Single(values) => values.iter().copied().map(f64::from).collect(),
            Self::Double(values) => values.clone(),
        }
    }
}

impl Column {
    fn fill(&self, rows: &[u32], out: &mut [f64]) {
        fn copy<T: Copy>(from: &[T], rows: &[u32], out: &mut [f64], convert: impl Fn(T) -> f64) {
            let (first, last) = (rows[0] as usize, rows[rows.len() - 1] as usize);
            match last + 1 - first == rows.len() {
                true => out
                    .iter_mut()
                    .zip(&from[first..])
                    .for_each(|(out, &value)| *out = convert(value)),
                false => out
                    .iter_mut()
                    .zip(rows)
                    .for_each(|(out, &row)| *out = convert(from[row as usize])),
            }
        }
        match self {
            Self::Values(Values::Single(values)) => copy(values, rows, out, f64::from),
            Self::Values(Values::Double(values)) => copy(values, rows, out, |value| value),
            Self::Ranks(ranks) => copy(ranks, rows, out, |rank| f64::from(rank as i32)),
        }
    }
}

impl Correlator {
    /// It advances the context once a column.
    pub fn new(columns: Vec<Values>, ranked: bool, context: &Context) -> Result<Self> {
        // Rankers are passed on, as fresh memory costs as much as the sorting.
        let idle = Mutex::new(Vec::<Ranker>::new());
        let prepare = |values: Values| {
            context.advance(1)?;
            let present = match &values {
                Values::Single(values) => present(values, f32::is_nan),
                Values::Double(values) => present(values, f64::is_nan),
            };
            let mut ranker = locked(&idle).pop().unwrap_or_default();
            let column =
                if ranked { Column::Ranks(ranker.ranks(values)) } else { Column::Values(values) };
            locked(&idle).push(ranker);
            Ok((column, present))
        };
        Ok(Self {
            columns: columns.into_par_iter().with_max_len(1).map(prepare).collect::<Result<_>>()?,
        })
    }

    /// The correlation of each of `xs` with each of `ys`. It advances the context once a pair.
    pub fn matrix(
        &self,
        [xs, ys, controls]: [Range<usize>; 3],
        resampling: Option<Resampling>,
        context: &Context,
    ) -> Result<Vec<Vec<Correlation>>> {
        let mut matrix = vec![vec![Correlation::NONE; ys.len()]; xs.len()];
        let [x_sets, y_sets] = [&xs, &ys]
            .map(|side| by_gaps(self.columns[side.clone()].iter().map(|column| &column.1)));
        for ((x_present, x_set), (y_present, y_set)) in
            x_sets.iter().flat_map(|x| y_sets.iter().map(move |y| (x, y)))
        {
            let used = self.columns[controls.clone()]
                .iter()
                .fold(*x_present & *y_present, |used, control| &used & &control.1);
            let mut rows = Vec::from_iter(used.set_indices_u32());
            let left_out = Vec::from_iter((!&used).set_indices_u32());
            let count = rows.len();
            let on_used = |column: usize| match &self.columns[column] {
                (Column::Ranks(ranks), present) if present.count_set_bits() > count => {
                    Cow::Owned(Column::Ranks(without(ranks, &left_out)))
                }
                (column, _) => Cow::Borrowed(column),
            };
            let parts = parts(&mut rows, resampling);
            // Products within a side are wasted work, so the sides are taken in like amounts.
            for y_tile in y_set.chunks(64) {
                let fixed =
                    Vec::from_iter(y_tile.iter().map(|y| ys.start + y).chain(controls.clone()));
                let fixed: Vec<_> = fixed.into_par_iter().map(on_used).collect();
                for x_tile in x_set.chunks((4 * y_tile.len()).clamp(16, 64)) {
                    let own: Vec<_> = x_tile.par_iter().map(|x| on_used(xs.start + x)).collect();
                    let sums = sums(
                        &Vec::from_iter(own.iter().chain(&fixed).map(|column| &**column)),
                        &parts,
                        context,
                    )?;
                    let found = Correlation::matrix(
                        &sums,
                        x_tile.len(),
                        y_tile.len(),
                        resampling.map(|how| how.seed),
                    );
                    for (&x, row) in x_tile.iter().zip(found) {
                        y_tile.iter().zip(row).for_each(|(&y, found)| matrix[x][y] = found);
                    }
                    context.advance((x_tile.len() * y_tile.len()) as u64)?;
                }
            }
        }
        Ok(matrix)
    }
}

/// Giving back this much memory takes a while, and threads can share that.
impl Drop for Correlator {
    fn drop(&mut self) {
        std::mem::take(&mut self.columns).into_par_iter().with_min_len(8).for_each(drop);
    }
}

/// The rows in units, if those are to be resampled, and otherwise in stretches. Each ascends.
fn parts<'a>(rows: &'a mut [u32], resampling: Option<Resampling>) -> Vec<&'a [u32]> {
    let Some(Resampling { units, .. }) = resampling else { return rows.chunks(STRETCH).collect() };
    let count = ahash::AHashSet::from_iter(rows.iter().map(|&row| units[row as usize])).len();
    let pool = |row: &u32| pool(units[*row as usize], count);
    rows.par_sort_by_key(pool);
    rows.chunk_by(|a, b| pool(a) == pool(b)).collect()
}

fn sums(columns: &[&Column], parts: &[&[u32]], context: &Context) -> Result<Vec<Moments>> {
    let mut origin = vec![0.0; columns.len()];
    if let Some(rows) = parts.first() {
        columns
            .iter()
            .zip(origin.chunks_mut(1))
            .for_each(|(column, out)| column.fill(&rows[..1], out));
    }
    let of_part = |rows: &&[u32]| {
        context.advance(0)?;
        let mut sums = Moments::new(origin.clone());
        sums.add_columns(rows.len(), |column, some, out| columns[column].fill(&rows[some], out));
        Ok(sums)
    };
    parts.par_iter().map(of_part).collect()
}

//! Pearson and Spearman correlations, plain or partial, each pair on the rows that have both.

use std::borrow::Cow;
use std::ops::Range;

use arrow::buffer::BooleanBuffer;
use landql_storage::Watch;
use rayon::prelude::*;

use super::bootstrap::{Bootstrap, pool};
use super::rank::{Ranker, without};
use super::{Moments, by_gaps};
use crate::Result;

/// The rows that one thread sums at a time.
const STRETCH: usize = 16_384;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Correlation {
    /// NaN if there are too few rows, or either side is constant once the controls are out.
    pub r: f64,
    pub n: usize,
    pub interval: [f64; 2],
}

#[derive(Clone)]
enum Column {
    Values(Vec<f64>),
    Ranks(Vec<u32>),
}

/// Columns that are ready to be correlated, each with the rows where it is present.
pub(crate) struct Correlator {
    columns: Vec<(Column, BooleanBuffer)>,
}

/// Each row's spatial block, and the seed for resampling them.
#[derive(Clone, Copy)]
pub(crate) struct Resampling<'a> {
    pub blocks: &'a [u64],
    pub seed: u64,
}

impl Correlation {
    const NONE: Self = Self { r: f64::NAN, n: 0, interval: [f64::NAN; 2] };

    /// Each of the first `xs` columns with each of the next `ys`, controlling for the rest. With a
    /// seed, the parts are blocks to resample.
    pub fn matrix(parts: &[Moments], xs: usize, ys: usize, seed: Option<u64>) -> Vec<Vec<Self>> {
        let Some(all) = Moments::total(parts) else { return vec![vec![Self::NONE; ys]; xs] };
        let (n, basis) = (all.count() as usize, all.basis(xs + ys..all.origin.len()));
        let adjusted = Vec::from_iter(
            (0..xs + ys)
                .map(|column| all.residual(column, &basis).filter(|_| n >= basis.len() + 2)),
        );
        let bootstrap = seed.and_then(|seed| Bootstrap::new(parts, seed));
        let pair = |x: usize, y: usize| match (&adjusted[x], &adjusted[y]) {
            (Some(x), Some(y)) => Self {
                r: all.product(x, y).clamp(-1.0, 1.0),
                n,
                interval: bootstrap.as_ref().map_or(Self::NONE.interval, |all| all.interval(x, y)),
            },
            _ => Self { n, ..Self::NONE },
        };
        (0..xs).into_par_iter().map(|x| (xs..xs + ys).map(|y| pair(x, y)).collect()).collect()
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
            Self::Values(values) => copy(values, rows, out, |value| value),
            Self::Ranks(ranks) => copy(ranks, rows, out, |rank| f64::from(rank as i32)),
        }
    }
}

impl Correlator {
    /// `read` appends the values of one of `count` columns. It advances the watch once a column.
    pub fn new(
        count: usize,
        ranked: bool,
        read: impl Fn(usize, &mut Vec<f64>) + Sync,
        watch: &dyn Watch,
    ) -> Result<Self> {
        let prepare = |(ranker, values): &mut (Ranker, Vec<f64>), column| {
            watch.advance(1)?;
            values.clear();
            read(column, values);
            let present = super::present(values);
            Ok((
                if ranked {
                    Column::Ranks(ranker.ranks(values))
                } else {
                    Column::Values(values.clone())
                },
                present,
            ))
        };
        // Each thread keeps its room, as fresh memory costs as much as the sorting.
        let share = count.div_ceil(4 * rayon::current_num_threads());
        let columns =
            (0..count).into_par_iter().with_min_len(share).map_init(Default::default, prepare);
        Ok(Self { columns: columns.collect::<Result<_>>()? })
    }

    /// The correlation of each of `xs` with each of `ys`. It advances the watch once a pair.
    pub fn matrix(
        &self,
        [xs, ys, controls]: [Range<usize>; 3],
        resampling: Option<Resampling>,
        watch: &dyn Watch,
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
            let (mut rows, left_out) = (
                Vec::from_iter(used.set_indices_u32()),
                Vec::from_iter((!&used).set_indices_u32()),
            );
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
                        watch,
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
                    watch.advance((x_tile.len() * y_tile.len()) as u64)?;
                }
            }
        }
        Ok(matrix)
    }
}

/// The rows in blocks, if those are to be resampled, and otherwise in stretches. Each ascends.
fn parts<'a>(rows: &'a mut [u32], resampling: Option<Resampling>) -> Vec<&'a [u32]> {
    let Some(Resampling { blocks, .. }) = resampling else { return rows.chunks(STRETCH).collect() };
    let count = ahash::AHashSet::from_iter(rows.iter().map(|&row| blocks[row as usize])).len();
    let pool = |row: &u32| pool(blocks[*row as usize], count);
    rows.par_sort_by_key(pool);
    rows.chunk_by(|a, b| pool(a) == pool(b)).collect()
}

fn sums(columns: &[&Column], parts: &[&[u32]], watch: &dyn Watch) -> Result<Vec<Moments>> {
    let mut origin = vec![0.0; columns.len()];
    if let Some(rows) = parts.first() {
        columns
            .iter()
            .zip(origin.chunks_mut(1))
            .for_each(|(column, out)| column.fill(&rows[..1], out));
    }
    let of_part = |rows: &&[u32]| {
        watch.advance(0)?;
        let mut sums = Moments::new(origin.clone());
        sums.add_columns(rows.len(), |column, some, out| columns[column].fill(&rows[some], out));
        Ok(sums)
    };
    parts.par_iter().map(of_part).collect()
}

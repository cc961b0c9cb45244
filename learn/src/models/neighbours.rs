//! k nearest neighbours, by the cosine that `SIMILAR TO` uses, each with an equal vote.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::calibration::Trials;
use super::target::spans;
use super::tuning::choose_setting;
use super::{Embeddings, Kind, Pace, Training, draw};

/// The values of k that are tried. Copies of a site over the years call for large ones.
const LADDER: [usize; 14] = [1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 128, 200, 320, 500];

/// The place in the ladder of the k that is kept unless the folds speak for another.
const USUAL: usize = 3;

/// The most rows that choose k and calibrate the model.
const TUNING_ROWS: usize = 2000;

/// How many rows are compared with how many others at a time.
const QUERIES: usize = 64;
const CANDIDATES: usize = 1024;

#[derive(Archive, Serialize, Deserialize)]
pub struct Neighbours {
    /// The training rows' vectors, at unit length.
    directions: Vec<f32>,
    /// For each target, k and the training rows' values.
    targets: Vec<(u32, Vec<f64>)>,
}

impl Neighbours {
    /// Without a `k`, each target takes the one that best predicts its rows from other folds.
    pub(super) fn fit(training: Training, k: Option<usize>) -> Result<(Self, Trials)> {
        let Training { data, kinds, folds, .. } = training;
        let rows = training.rows();
        let all = data.embeddings();
        let mut directions = all.pick(&rows);
        for vector in directions.chunks_mut(all.dimension) {
            let length = vector
                .iter()
                .map(|&axis| f64::from(axis).powi(2))
                .sum::<f64>()
                .sqrt()
                .max(f64::MIN_POSITIVE);
            vector.iter_mut().for_each(|axis| *axis = (f64::from(*axis) / length) as f32);
        }
        let targets = (0..kinds.len()).map(|target| (0, data.pick(target, &rows))).collect();
        let mut model = Self { directions, targets };

        let most = k.unwrap_or(LADDER[LADDER.len() - 1]);
        let tuning = draw(rows.clone(), TUNING_ROWS, training.seed);
        let pace = Pace::new(training.context, tuning.len());
        let from_other_folds = |some: &[usize]| {
            let allowed = |query: usize, other: usize| {
                folds.barred[rows[other]] >> folds.of_row[some[query]] & 1 == 0
            };
            let found = model.nearest(all.like(&all.pick(some)), most, allowed);
            pace.advance(some.len() as u64)?;
            Ok(Vec::from_iter(some.iter().copied().zip(found).filter(|pair| !pair.1.is_empty())))
        };
        let found: Vec<Vec<_>> =
            tuning.par_chunks(QUERIES).map(from_other_folds).collect::<Result<_>>()?;
        let (tested, found): (Vec<usize>, Vec<Vec<u32>>) = found.into_iter().flatten().unzip();
        for target in 0..kinds.len() {
            let k = k.unwrap_or_else(|| model.choose_k(&training, target, &tested, &found));
            model.targets[target].0 = k as u32;
        }
        let mut trials = Trials::none(kinds);
        trials.add(&training, &model.votes(kinds, &found), &tested);
        Ok((model, trials))
    }

    /// The best k for a target, given some rows and each one's nearest in other folds.
    fn choose_k(
        &self,
        training: &Training,
        target: usize,
        tested: &[usize],
        nearest: &[Vec<u32>],
    ) -> usize {
        let kind = training.kinds[target];
        let errors_by_fold = |&k: &usize| {
            let mut errors = vec![0.0; training.folds.count];
            let mut parts = vec![0.0; kind.parts()];
            for (&row, nearest) in tested.iter().zip(nearest) {
                vote(kind, &self.targets[target].1, nearest, k, &mut parts);
                let measured = training.data.columns[target][row];
                errors[usize::from(training.folds.of_row[row])] += match kind {
                    Kind::Classes(_) => kind.apart(kind.estimate(&parts, f64::NAN).value, measured),
                    _ => kind.squared_error(&parts, measured),
                };
            }
            errors
        };
        let errors: Vec<Vec<f64>> = LADDER.iter().map(errors_by_fold).collect();

        // With one fold to train on nothing is tested, and the usual k stays.
        if kind.is_classes() || tested.is_empty() {
            return LADDER[choose_setting(&errors, USUAL)];
        }
        let total = |rung: &usize| errors[*rung].iter().sum::<f64>();
        LADDER[(0..LADDER.len()).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(USUAL)]
    }

    /// Each row's parts.
    pub fn predict(&self, kinds: &[Kind], embeddings: Embeddings) -> Vec<f64> {
        let k = self.targets.iter().map(|target| target.0 as usize).max().unwrap_or(1);
        let some = |axes| self.votes(kinds, &self.nearest(embeddings.like(axes), k, |_, _| true));
        embeddings.axes.par_chunks(QUERIES * embeddings.dimension).flat_map_iter(some).collect()
    }

    fn votes(&self, kinds: &[Kind], nearest: &[Vec<u32>]) -> Vec<f64> {
        let spans = spans(kinds);
        let width = spans.last().map_or(1, |last| last.end);
        let mut all = vec![0.0; nearest.len() * width];
        for (row, nearest) in all.chunks_mut(width).zip(nearest) {
            for ((&kind, span), (k, values)) in kinds.iter().zip(&spans).zip(&self.targets) {
                vote(kind, values, nearest, *k as usize, &mut row[span.clone()]);
            }
        }
        all
    }

    /// For each query, up to `k` of the training rows that it is `allowed`, nearest first.
    fn nearest(
        &self,
        queries: Embeddings,
        k: usize,
        allowed: impl Fn(usize, usize) -> bool,
    ) -> Vec<Vec<u32>> {
        let (dimension, count) = (queries.dimension, queries.count());
        let order = |a: &(f32, u32), b: &(f32, u32)| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1));
        let mut best = vec![(f32::NEG_INFINITY, Vec::new()); count];
        let mut dots = Mat::zeros(CANDIDATES, count);
        for (first, candidates) in
            (0..).step_by(CANDIDATES).zip(self.directions.chunks(CANDIDATES * dimension))
        {
            let rows = candidates.len() / dimension;
            let candidates = MatRef::from_row_major_slice(candidates, rows, dimension);
            let queries = MatRef::from_column_major_slice(queries.axes, dimension, count);
            matmul(dots.subrows_mut(0, rows), Accum::Replace, candidates, queries, 1.0, Par::Seq);
            for (query, (floor, kept)) in best.iter_mut().enumerate() {
                for (row, &dot) in (first..).zip(&dots.col_as_slice(query)[..rows]) {
                    if dot > *floor && allowed(query, row) {
                        kept.push((dot, row as u32));
                        if kept.len() >= 2 * k + 16 {
                            *floor = kept.select_nth_unstable_by(k - 1, order).1.0;
                            kept.truncate(k);
                        }
                    }
                }
            }
        }
        let rows = |(_, mut kept): (f32, Vec<(f32, u32)>)| {
            kept.sort_unstable_by(order);
            kept.iter().take(k).map(|pair| pair.1).collect()
        };
        best.into_iter().map(rows).collect()
    }
}

/// The mean of each part over the first `k` of some rows.
fn vote(kind: Kind, values: &[f64], nearest: &[u32], k: usize, parts: &mut [f64]) {
    let nearest = &nearest[..k.min(nearest.len())];
    parts.fill(0.0);
    for value in nearest.iter().map(|&row| values[row as usize]) {
        match kind {
            Kind::Classes(_) => parts[value as usize] += 1.0,
            _ => {
                parts.iter_mut().enumerate().for_each(|(part, sum)| *sum += kind.part(value, part))
            }
        }
    }
    parts.iter_mut().for_each(|sum| *sum /= nearest.len() as f64);
}

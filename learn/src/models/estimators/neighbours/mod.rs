//! k nearest neighbours, by the cosine that `SIMILAR TO` uses, each with an equal vote, or
//! with that of its class's weight.
//!
//! The `search` is exact. To choose k, a sample of the training rows
//! is searched for once, among the other folds and for the largest k. Every smaller k then takes a
//! prefix of the same neighbours.

mod search;

use std::sync::OnceLock;

use landql_core::Result;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use self::search::{Search, normalise};
use super::balance::ClassWeights;
use super::out_of_fold::OutOfFoldErrors;
use super::training::TrainingSet;
use super::tuning::choose_setting;
use crate::models::data::{Embeddings, TargetKind, draw, output_ranges, total_outputs};
use crate::models::nearest::NearIndex;
use crate::models::progress::TaskProgress;

/// The values of k that are tried. Copies of a site over the years call for large ones.
const K_GRID: [usize; 14] = [1, 2, 3, 5, 8, 12, 20, 32, 50, 80, 128, 200, 320, 500];

/// The index of the k that is kept unless the folds speak for another.
const DEFAULT_K: usize = 3;

/// The most rows that choose k and calibrate the model.
const TUNING_ROWS: usize = 2000;

/// The rows that one thread searches for at a time.
const QUERY_BATCH: usize = 64;

#[derive(Archive, Serialize, Deserialize)]
pub struct Neighbours {
    /// The training rows' vectors, at unit length.
    unit_vectors: Vec<f32>,
    /// For each target, k and the training rows' values.
    targets: Vec<(u32, Vec<f64>)>,
    /// It is not stored, as it takes little time to make.
    #[rkyv(with = rkyv::with::Skip)]
    index: OnceLock<Box<NearIndex>>,
}

/// A sample of the training rows, and the neighbours of each in other folds, nearest first.
#[derive(Default)]
struct OutOfFoldNeighbours {
    rows: Vec<usize>,
    neighbours: Vec<Vec<u32>>,
}

impl Neighbours {
    /// Without a `k`, each target takes the one that best predicts its rows from other folds.
    pub(super) fn fit(training: TrainingSet, k: Option<usize>) -> Result<(Self, OutOfFoldErrors)> {
        let TrainingSet { data, kinds, .. } = training;
        let rows = training.rows();
        let mut unit_vectors = data.embeddings().pick(&rows);
        for vector in unit_vectors.chunks_mut(data.dimension) {
            normalise(vector);
        }
        let mut model = Self { unit_vectors, targets: Vec::new(), index: OnceLock::new() };

        let max_k = k.unwrap_or(K_GRID[K_GRID.len() - 1]);
        let tested = model.search_other_folds(&training, &rows, max_k)?;
        for target in 0..kinds.len() {
            let values = data.pick(target, &rows);
            let k = k.unwrap_or_else(|| choose_k(&training, target, &values, &tested));
            model.targets.push((k as u32, values));
        }

        let mut errors = OutOfFoldErrors::new(kinds);
        let weights = model.class_weights(kinds, training.balanced);
        errors.add(&training, &model.votes(kinds, &weights, &tested.neighbours), &tested.rows);
        Ok((model, errors))
    }

    /// Searches for a sample of the training `rows`, each among those that its own fold's fit may
    /// see. A row that finds none is dropped.
    fn search_other_folds(
        &self,
        training: &TrainingSet,
        rows: &[usize],
        k: usize,
    ) -> Result<OutOfFoldNeighbours> {
        let folds = training.folds;
        let embeddings = training.data.embeddings();
        let sample = draw(rows.to_vec(), TUNING_ROWS, training.seed);
        let progress = TaskProgress::new(training.context, sample.len());

        let search = |queries: &[usize]| {
            let is_allowed = |query: usize, candidate: usize| {
                folds.excluded_from[rows[candidate]] >> folds.of_row[queries[query]] & 1 == 0
            };
            let found = self.nearest(embeddings.like(&embeddings.pick(queries)), k, is_allowed);
            progress.advance(queries.len() as u64)?;
            Ok(found)
        };
        let batches: Vec<Vec<Vec<u32>>> =
            sample.par_chunks(QUERY_BATCH).map(search).collect::<Result<_>>()?;

        let mut tested = OutOfFoldNeighbours::default();
        for (row, neighbours) in sample.into_iter().zip(batches.into_iter().flatten()) {
            if !neighbours.is_empty() {
                tested.rows.push(row);
                tested.neighbours.push(neighbours);
            }
        }
        Ok(tested)
    }

    /// For each row in turn, the outputs of all the targets.
    pub(super) fn predict(
        &self,
        kinds: &[TargetKind],
        embeddings: Embeddings,
        balanced: bool,
    ) -> Vec<f64> {
        let weights = self.class_weights(kinds, balanced);
        let max_k = self.targets.iter().map(|&(k, _)| k as usize).max().unwrap_or(1);
        let predict_batch = |axes| {
            self.votes(kinds, &weights, &self.nearest(embeddings.like(axes), max_k, |_, _| true))
        };
        let batches = embeddings.axes.par_chunks(QUERY_BATCH * embeddings.dimension);
        batches.flat_map_iter(predict_batch).collect()
    }

    /// Those of each target's training rows.
    fn class_weights(&self, kinds: &[TargetKind], balanced: bool) -> Vec<ClassWeights> {
        let of_target = |(&kind, (_, values)): (_, &(u32, Vec<f64>))| {
            if balanced { ClassWeights::balanced(kind, values) } else { ClassWeights::default() }
        };
        kinds.iter().zip(&self.targets).map(of_target).collect()
    }

    /// For each row in turn, the outputs of all the targets, given its neighbours.
    fn votes(
        &self,
        kinds: &[TargetKind],
        weights: &[ClassWeights],
        neighbours: &[Vec<u32>],
    ) -> Vec<f64> {
        let ranges = output_ranges(kinds);
        let width = total_outputs(kinds).max(1);
        let mut predictions = vec![0.0; neighbours.len() * width];
        for (row, neighbours) in predictions.chunks_mut(width).zip(neighbours) {
            for (target, (k, values)) in self.targets.iter().enumerate() {
                let voters = Voters { kind: kinds[target], values, weights: &weights[target] };
                voters.vote(neighbours, *k as usize, &mut row[ranges[target].clone()]);
            }
        }
        predictions
    }

    /// For each query, up to `k` of the training rows that `is_allowed(query, row)`, nearest first.
    fn nearest(
        &self,
        queries: Embeddings,
        k: usize,
        is_allowed: impl Fn(usize, usize) -> bool,
    ) -> Vec<Vec<u32>> {
        let rows = queries.like(&self.unit_vectors);
        let index = self.index.get_or_init(|| NearIndex::new(rows).into());
        Search { rows, index, k, is_allowed }.nearest(queries)
    }
}

/// The best k for a target whose training rows have `values`: by mistakes for classes, and
/// otherwise by squared error.
fn choose_k(
    training: &TrainingSet,
    target: usize,
    values: &[f64],
    tested: &OutOfFoldNeighbours,
) -> usize {
    let kind = training.kinds[target];
    let weights = &training.class_weights(target);
    let voters = Voters { kind, values, weights };
    let errors_by_fold = |&k: &usize| {
        let mut errors = vec![0.0; training.folds.count];
        let mut outputs = vec![0.0; kind.outputs()];
        for (&row, neighbours) in tested.rows.iter().zip(&tested.neighbours) {
            voters.vote(neighbours, k, &mut outputs);
            let measured = training.data.columns[target][row];
            errors[training.folds.fold(row)] += if kind.is_classes() {
                weights.of(measured) * kind.apart(kind.decode(&outputs), measured)
            } else {
                kind.squared_error(&outputs, measured)
            };
        }
        errors
    };
    let errors: Vec<Vec<f64>> = K_GRID.iter().map(errors_by_fold).collect();

    // With one fold to train on nothing is tested, and the default k stays.
    if kind.is_classes() || tested.rows.is_empty() {
        return K_GRID[choose_setting(&errors, DEFAULT_K)];
    }
    let total = |index: &usize| errors[*index].iter().sum::<f64>();
    K_GRID[(0..K_GRID.len()).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(DEFAULT_K)]
}

/// The training rows' values of one target.
struct Voters<'a> {
    kind: TargetKind,
    values: &'a [f64],
    weights: &'a ClassWeights,
}

impl Voters<'_> {
    /// Writes the weighted mean of each output over the first `k` neighbours.
    fn vote(&self, neighbours: &[u32], k: usize, outputs: &mut [f64]) {
        outputs.fill(0.0);
        let mut total_weight = 0.0;
        for &row in neighbours.iter().take(k) {
            let value = self.values[row as usize];
            let weight = self.weights.of(value);
            total_weight += weight;
            if self.kind.is_classes() {
                outputs[value as usize] += weight;
            } else {
                for (output, sum) in outputs.iter_mut().enumerate() {
                    *sum += self.kind.encode(value, output);
                }
            }
        }

        for sum in outputs {
            *sum /= total_weight;
        }
    }
}

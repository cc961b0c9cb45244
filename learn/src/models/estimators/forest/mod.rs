//! A random forest for amounts, angles and classes, which finds its splits on histograms.
//!
//! The training rows are quantised once (`bins`). Each tree (`tree`) is then grown on a bootstrap
//! sample (`grow`), and a prediction is the mean of the trees' leaves. Smaller forests, grown on
//! inner folds, give the out-of-fold errors.

mod grow;
mod histogram;
mod importance;
mod tree;

use landql_core::{Error, Result};
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use self::grow::Grower;
use self::tree::{Node, TILE_ROWS, Tree};
use super::bins::{BinnedRows, LabelledRows};
use super::out_of_fold::{CALIBRATION_ROWS, OutOfFoldErrors};
use super::training::{INNER_FOLDS, TrainingSet};
use crate::models::data::{Embeddings, TargetKind, join_outputs, output_ranges, total_outputs};
use crate::models::progress::TaskProgress;
use crate::stats::lanes::tiles;
use crate::stats::{mean_and_deviation, mix};

/// The rows that go down one tree before any goes down the next.
const BATCH_ROWS: usize = 512;

/// The most memory that the forests of all the folds may come to.
const MAX_BYTES: f64 = (8_u64 << 30) as f64;

/// A forest's hyperparameters.
#[derive(Clone, Copy)]
pub struct ForestSettings {
    pub trees: usize,
    /// The greatest depth of a tree.
    pub depth: usize,
    /// The fewest rows in a leaf, which is scikit-learn's `min_samples_leaf`.
    pub leaf: Option<usize>,
    /// How many axes are tried for a split, which is its `max_features`.
    pub axes: Option<usize>,
}

impl ForestSettings {
    pub const DEFAULT: Self = Self { trees: 200, depth: 12, leaf: None, axes: None };

    /// Unless chosen, it is the study's 50 at its 700,000 rows, and 1 for a few hundred.
    fn min_leaf_rows(self, rows: usize) -> usize {
        self.leaf.unwrap_or((rows as f64 / 280.0).sqrt().round().clamp(1.0, 50.0) as usize)
    }

    /// Refuses settings whose trees could outgrow memory.
    pub(crate) fn require_room(self, rows: usize, kinds: &[TargetKind], fits: usize) -> Result<()> {
        let nodes_by_rows = rows as f64 / self.min_leaf_rows(rows) as f64;
        let nodes = nodes_by_rows.min(2_f64.powi(self.depth as i32 + 1));
        let node_bytes: usize =
            kinds.iter().map(|kind| size_of::<Node>() + size_of::<f32>() * kind.outputs()).sum();

        if nodes * (node_bytes * self.trees * fits) as f64 <= MAX_BYTES {
            return Ok(());
        }
        Err(Error::invalid("these forests could need over 8 GiB")
            .help("use fewer trees or variables, a smaller depth, or a larger leaf"))
    }
}

/// The forest of one target.
#[derive(Archive, Serialize, Deserialize)]
pub struct Forest {
    /// An output is its centre plus `scale` times the mean of the trees' values.
    centres: Vec<f64>,
    scale: f64,
    trees: Vec<Tree>,
}

impl Forest {
    /// It advances the progress once a tree.
    pub(crate) fn grow(
        rows: LabelledRows,
        settings: ForestSettings,
        seed: u64,
        progress: &TaskProgress,
    ) -> Result<Self> {
        let LabelledRows { kind, values, .. } = rows;

        // The trees work in single precision, so an amount is standardised first.
        let mut centres = vec![0.0; kind.outputs()];
        let mut scale = 1.0;
        if kind == TargetKind::Amount {
            let (mean, deviation) = mean_and_deviation(values.iter().copied());
            centres[0] = mean;
            scale = deviation.max(f64::MIN_POSITIVE);
        }
        let label = |&value: &f64| match kind {
            TargetKind::Amount => [((value - centres[0]) / scale) as f32, 0.0],
            TargetKind::Angle => [0, 1].map(|output| kind.encode(value, output) as f32),
            TargetKind::Classes(_) => [value as f32, 0.0],
        };
        let labels: Vec<[f32; 2]> = values.iter().map(label).collect();

        // Each tree has a seed of its own, so it does not matter which thread grows it.
        let grow_tree = |grower: &mut Grower, tree: usize| {
            progress.advance(1)?;
            Ok(grower.grow(mix(seed ^ mix(tree as u64))))
        };
        let trees = (0..settings.trees)
            .into_par_iter()
            .map_init(|| Grower::new(&rows, &labels, settings), grow_tree)
            .collect::<Result<_>>()?;
        Ok(Self { centres, scale, trees })
    }

    /// For each row in turn, its outputs.
    pub(crate) fn predict(&self, embeddings: Embeddings) -> Vec<f64> {
        let batches = embeddings.axes.par_chunks(BATCH_ROWS * embeddings.dimension);
        batches.flat_map_iter(|axes| self.predict_batch(embeddings.like(axes))).collect()
    }

    fn predict_batch(&self, rows: Embeddings) -> Vec<f64> {
        let outputs = self.centres.len();
        // NaN is above no threshold, and nor is what it is replaced by.
        let mut tiles = tiles(rows.axes.chunks(rows.dimension), rows.dimension, 0.0);
        for lanes in &mut tiles {
            lanes.0 = lanes.0.map(|value| if value.is_nan() { f32::NEG_INFINITY } else { value });
        }

        // For each tile in turn, each output of its rows.
        let mut sums = vec![[0.0; TILE_ROWS]; rows.count().div_ceil(TILE_ROWS) * outputs];
        for tree in &self.trees {
            for (tile, sums) in tiles.chunks(rows.dimension).zip(sums.chunks_mut(outputs)) {
                let leaves = tree.leaves(tile);
                for (output, sums) in sums.iter_mut().enumerate() {
                    for (sum, &leaf) in sums.iter_mut().zip(&leaves) {
                        *sum += f64::from(tree.values[leaf as usize * outputs + output]);
                    }
                }
            }
        }

        let scale = self.scale / self.trees.len() as f64;
        let mut predictions = Vec::with_capacity(rows.count() * outputs);
        for row in 0..rows.count() {
            for (centre, sums) in self.centres.iter().zip(&sums[row / TILE_ROWS * outputs..]) {
                predictions.push(centre + scale * sums[row % TILE_ROWS]);
            }
        }
        predictions
    }

    /// A forest learns each site's noise by heart. So if the out-of-fold predictions of an amount
    /// did worse than the mean, both they and this forest are shrunk towards the mean.
    fn shrink(&mut self, predicted: Vec<&mut f64>, measured: &[f64]) {
        // The least-squares slope of the measurements on the predictions, about the mean.
        let centre = self.centres[0];
        let pairs = || predicted.iter().zip(measured).map(|(x, y)| (**x - centre, y - centre));
        let slope =
            pairs().map(|(x, y)| x * y).sum::<f64>() / pairs().map(|(x, _)| x * x).sum::<f64>();

        // Below a half, the squared errors exceed those of the mean.
        if slope < 0.5 {
            let factor = slope.max(0.0);
            self.scale *= factor;
            for value in predicted {
                *value = centre + factor * (*value - centre);
            }
        }
    }
}

/// A forest for each target.
pub(super) fn fit(
    training: TrainingSet,
    settings: ForestSettings,
) -> Result<(Vec<Forest>, OutOfFoldErrors)> {
    let TrainingSet { data, kinds, folds, .. } = training;
    settings.require_room(data.rows, kinds, folds.count + 1)?;
    let embeddings = data.embeddings();

    // The inner folds' forests together have half the trees.
    let inner_folds =
        if training.calibrate { training.inner_folds(CALIBRATION_ROWS) } else { Vec::new() };
    let inner_trees = (settings.trees / (2 * INNER_FOLDS)).max(settings.trees.min(10));
    let inner_settings = ForestSettings { trees: inner_trees, ..settings };

    let trees_per_target = settings.trees + inner_folds.len() * inner_trees;
    let progress = TaskProgress::new(training.context, kinds.len() * trees_per_target);
    let grow_forests = |rows: &[usize], settings, seed| -> Result<Vec<Forest>> {
        let binned = BinnedRows::new(embeddings, rows);
        let grow = |(target, &kind)| {
            let values = &data.pick(target, rows);
            let weights = training.class_weights(target);
            let labelled = LabelledRows { binned: &binned, kind, values, weights };
            Forest::grow(labelled, settings, seed, &progress)
        };
        kinds.iter().enumerate().map(grow).collect()
    };

    let mut test_rows = Vec::new();
    let mut predictions = Vec::new();
    for fold in inner_folds {
        let forests = grow_forests(&fold.training_rows, inner_settings, fold.seed)?;
        let test_axes = embeddings.pick(&fold.test_rows);
        predictions.extend(predict(&forests, kinds, embeddings.like(&test_axes)));
        test_rows.extend(fold.test_rows);
    }

    let mut forests = grow_forests(&training.rows(), settings, training.seed)?;
    for (target, (forest, range)) in forests.iter_mut().zip(output_ranges(kinds)).enumerate() {
        if kinds[target] == TargetKind::Amount && !test_rows.is_empty() {
            let column = predictions[range.start..].iter_mut().step_by(total_outputs(kinds));
            forest.shrink(column.collect(), &data.pick(target, &test_rows));
        }
    }

    let mut errors = OutOfFoldErrors::new(kinds);
    errors.add(&training, &predictions, &test_rows);
    Ok((forests, errors))
}

/// For each row in turn, the outputs of all the targets, given a forest for each.
pub(super) fn predict(
    forests: &[Forest],
    kinds: &[TargetKind],
    embeddings: Embeddings,
) -> Vec<f64> {
    join_outputs(kinds, forests.iter().map(|forest| forest.predict(embeddings)).collect())
}

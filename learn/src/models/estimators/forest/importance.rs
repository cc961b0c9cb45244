//! Permutation importance, without predicting every row afresh for every axis.
//!
//! Shuffling an axis moves a row to another leaf only if a node on the row's path tests that axis,
//! and now sends it the other way. Only those few *detours* are followed. One permutation of the
//! rows serves all the axes: each row takes its shuffled values from one other row.

use std::hint::select_unpredictable;

use landql_core::Result;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;
use rayon::prelude::*;

use super::tree::Tree;
use super::{BATCH_ROWS, Forest};
use crate::models::data::{Embeddings, TargetKind};
use crate::models::progress::TaskProgress;

/// A forest, and some rows that it was not trained on.
#[derive(Clone, Copy)]
pub(crate) struct ForestTest<'a> {
    forest: &'a Forest,
    kind: TargetKind,
    rows: Embeddings<'a>,
    measured: &'a [f64],
}

impl Forest {
    pub(crate) fn tested_on<'a>(
        &'a self,
        kind: TargetKind,
        rows: Embeddings<'a>,
        measured: &'a [f64],
    ) -> ForestTest<'a> {
        ForestTest { forest: self, kind, rows, measured }
    }
}

impl ForestTest<'_> {
    /// For each axis, how much the sum of squared errors rises when it is shuffled among the rows:
    /// the mean of `repeats` shuffles. It advances the progress once a row and repeat.
    pub fn permute(&self, repeats: usize, seed: u64, progress: &TaskProgress) -> Result<Vec<f64>> {
        let Self { rows, measured, .. } = *self;
        let of_batch = |((axes, measured), permutation): ((&[f32], &[f64]), &[usize])| {
            progress.advance(measured.len() as u64)?;
            let batch = self.forest.tested_on(self.kind, rows.like(axes), measured);
            Ok(batch.error_increase(&rows.pick(permutation)))
        };

        let mut permutation: Vec<usize> = (0..measured.len()).collect();
        let mut rng = Pcg64Mcg::seed_from_u64(seed);
        let mut means = vec![0.0; rows.dimension];
        for _ in 0..repeats {
            permutation.shuffle(&mut rng);
            let batches = rows
                .axes
                .par_chunks(BATCH_ROWS * rows.dimension)
                .zip(measured.par_chunks(BATCH_ROWS))
                .zip(permutation.par_chunks(BATCH_ROWS));
            for increases in batches.map(of_batch).collect::<Result<Vec<_>>>()? {
                for (mean, increase) in means.iter_mut().zip(increases) {
                    *mean += increase / repeats as f64;
                }
            }
        }
        Ok(means)
    }

    /// For each axis, how much the squared errors rise when that axis alone is from `shuffled`.
    fn error_increase(&self, shuffled: &[f32]) -> Vec<f64> {
        let Self { forest, kind, rows, measured } = *self;
        let outputs = forest.centres.len();
        let mut walk = Walk::new(rows, shuffled, outputs);
        for tree in &forest.trees {
            walk.add_tree(tree);
        }

        let scale = forest.scale / forest.trees.len() as f64;
        let mut increases = vec![0.0; rows.dimension];
        for (row, &value) in measured.iter().enumerate() {
            for output in 0..outputs {
                let predicted = forest.centres[output] + scale * walk.sums[row * outputs + output];
                let error = predicted - kind.encode(value, output);

                // (error + change)² − error² = change (2 error + change)
                let changes = &walk.changes[row * rows.dimension * outputs + output..];
                for (increase, &change) in increases.iter_mut().zip(changes.iter().step_by(outputs))
                {
                    let change = scale * f64::from(change);
                    *increase += change * (2.0 * error + change);
                }
            }
        }
        increases
    }
}

/// A row on its way down a tree with one axis shuffled.
#[derive(Clone, Copy, Default)]
struct Detour {
    /// Where the row's axes start in its batch.
    row_start: u32,
    axis: u32,
    node: u32,
}

/// Takes a batch of rows down one tree after another, with their detours.
struct Walk<'a> {
    rows: Embeddings<'a>,
    shuffled: &'a [f32],
    outputs: usize,
    /// Where each row is, with no axis shuffled.
    node_of_row: Vec<u32>,
    detours: Vec<Detour>,
    /// For each row and axis, whether it has a detour in this tree.
    has_detour: Vec<bool>,
    /// For each row and axis, the sum over the trees of the change in each output.
    changes: Vec<f32>,
    /// For each row, the sum over the trees of each output.
    sums: Vec<f64>,
}

impl<'a> Walk<'a> {
    fn new(rows: Embeddings<'a>, shuffled: &'a [f32], outputs: usize) -> Self {
        Self {
            rows,
            shuffled,
            outputs,
            node_of_row: vec![0; rows.count()],
            detours: Vec::new(),
            has_detour: vec![false; rows.axes.len()],
            changes: vec![0.0; rows.axes.len() * outputs],
            sums: vec![0.0; rows.count() * outputs],
        }
    }

    fn add_tree(&mut self, tree: &Tree) {
        let Self { node_of_row, detours, has_detour, changes, sums, .. } = self;
        let outputs = self.outputs;
        let dimension = self.rows.dimension;
        let original = self.rows.axes;
        let shuffled = &self.shuffled[..original.len()];

        // A row starts at most one detour at each level.
        let max_detours = node_of_row.len() * tree.depth as usize + 1;
        detours.resize(detours.len().max(max_detours), Detour::default());
        node_of_row.fill(0);

        let mut detour_count = 0;
        for _ in 0..tree.depth {
            for detour in &mut detours[..detour_count] {
                let node = tree.nodes[detour.node as usize];
                let values = select_unpredictable(node.axis == detour.axis, shuffled, original);
                detour.node = node.child(values[(detour.row_start + node.axis) as usize]);
            }

            for (row_start, row_node) in (0..).step_by(dimension).zip(node_of_row.iter_mut()) {
                let node = tree.nodes[*row_node as usize];
                let index = (row_start + node.axis) as usize;
                let if_shuffled = node.child(shuffled[index]);
                *row_node = node.child(original[index]);

                // A detour is always written, and counted only if it is real, which takes no
                // branch.
                let is_new_detour = (if_shuffled != *row_node) & !has_detour[index];
                has_detour[index] |= is_new_detour;
                detours[detour_count] = Detour { row_start, axis: node.axis, node: if_shuffled };
                detour_count += usize::from(is_new_detour);
            }
        }

        // Every row and every detour is at a leaf.
        let value = |node: u32, output: usize| tree.values[node as usize * outputs + output];
        for output in 0..outputs {
            for (row, &leaf) in node_of_row.iter().enumerate() {
                sums[row * outputs + output] += f64::from(value(leaf, output));
            }
            for detour in &detours[..detour_count] {
                let index = (detour.row_start + detour.axis) as usize;
                let leaf = node_of_row[(detour.row_start / dimension as u32) as usize];
                changes[index * outputs + output] +=
                    value(detour.node, output) - value(leaf, output);
                has_detour[index] = false;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use landql_core::Context;
    use rand::RngExt;

    use super::super::{BinnedRows, ForestSettings};
    use super::*;

    #[test]
    fn detours_give_what_predicting_every_shuffled_row_does() {
        let mut rng = Pcg64Mcg::seed_from_u64(1);
        let axes: Vec<f32> = (0..5 * 400).map(|_| rng.random()).collect();
        let shuffled: Vec<f32> = (0..5 * 400).map(|_| rng.random()).collect();
        let rows = Embeddings { axes: &axes, dimension: 5 };
        let values: Vec<f64> =
            axes.chunks(5).map(|row| f64::from(300.0 * row[0] * row[3] + 40.0 * row[1])).collect();

        let binned = BinnedRows::new(rows, &(0..400).collect::<Vec<_>>());
        let settings = ForestSettings { trees: 7, depth: 9, leaf: None, axes: Some(2) };
        let context = Context::default();
        for kind in [TargetKind::Amount, TargetKind::Angle] {
            let progress = TaskProgress::new(&context, settings.trees);
            let forest =
                Forest::grow(binned.labelled(kind, &values), settings, 0, &progress).unwrap();
            let squared_error = |axes: &[f32]| -> f64 {
                let predictions = forest.predict(rows.like(axes));
                let pairs = predictions.chunks(kind.outputs()).zip(&values);
                pairs.map(|(outputs, &value)| kind.squared_error(outputs, value)).sum()
            };

            let increases = forest.tested_on(kind, rows, &values).error_increase(&shuffled);
            for (axis, found) in increases.into_iter().enumerate() {
                let value =
                    |index: usize| if index % 5 == axis { shuffled[index] } else { axes[index] };
                let with_axis_shuffled: Vec<f32> = (0..axes.len()).map(value).collect();
                let expected = squared_error(&with_axis_shuffled) - squared_error(&axes);
                assert!(
                    expected > 0.0 && (found / expected - 1.0).abs() < 1e-5,
                    "{found} {expected}"
                );
            }
        }
    }
}

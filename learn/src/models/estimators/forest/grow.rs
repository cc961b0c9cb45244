//! Grows one tree on a bootstrap sample, depth first.
//!
//! Each node's rows are a range of the sample. A split is chosen among a few random axes, and the
//! range is then partitioned in place between the two children.

use std::array;
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::ForestSettings;
use super::histogram::{BootstrapRow, Cut, Histograms, RowBins, SLOTS};
use super::tree::{Node, Tree};
use crate::models::estimators::balance::ClassWeights;
use crate::models::estimators::bins::{BinnedRows, LabelledRows};

#[derive(Clone, Copy)]
struct Split {
    axis: usize,
    /// Where the axis is in a row's [`RowBins`].
    slot: usize,
    cut: Cut,
}

/// A node that is a leaf so far, and may yet be split.
struct PendingNode {
    index: usize,
    depth: u32,
    rows: Range<usize>,
}

/// The settings and the buffers, which are kept from one tree to the next.
pub(super) struct Grower<'a> {
    binned: &'a BinnedRows,
    labels: &'a [[f32; 2]],
    weights: &'a ClassWeights,
    outputs: usize,
    max_depth: u32,
    min_leaf_rows: usize,
    axes_per_split: usize,
    rng: Pcg64Mcg,
    /// A permutation of the axes, whose front is shuffled for each split.
    axes: Vec<usize>,
    /// The bootstrap sample, with each node's rows together and in ascending order.
    sample: Vec<BootstrapRow>,
    /// Room for the rows that go right.
    right_rows: Vec<BootstrapRow>,
    /// A node's bins on the axes that are being tried, and on those that had the best split so far.
    tried_bins: Vec<RowBins>,
    best_bins: Vec<RowBins>,
    histograms: Histograms,
}

impl<'a> Grower<'a> {
    pub fn new(rows: &'a LabelledRows, labels: &'a [[f32; 2]], settings: ForestSettings) -> Self {
        let LabelledRows { binned, kind, ref weights, .. } = *rows;

        // The square root of the axes, but at least enough to fill the slots, if that is no more
        // than half of them.
        let dimension = binned.dimension();
        let default_axes = dimension.isqrt().max(SLOTS.min(dimension.div_ceil(2)));
        let min_leaf_rows = settings.min_leaf_rows(binned.rows);
        Self {
            binned,
            labels,
            weights,
            outputs: kind.outputs(),
            max_depth: settings.depth as u32,
            min_leaf_rows,
            axes_per_split: settings.axes.unwrap_or(default_axes).min(dimension),
            rng: Pcg64Mcg::seed_from_u64(0),
            axes: Vec::new(),
            sample: Vec::new(),
            right_rows: Vec::new(),
            tried_bins: Vec::new(),
            best_bins: Vec::new(),
            histograms: Histograms::new(kind, min_leaf_rows),
        }
    }

    pub fn grow(&mut self, seed: u64) -> Tree {
        // A tree depends on its seed alone, and not on the trees that were grown before it.
        self.rng = Pcg64Mcg::seed_from_u64(seed);
        self.axes = (0..self.binned.dimension()).collect();
        self.bootstrap();

        let mut tree = Tree::default();
        tree.nodes.push(Node::leaf(0));
        let mut pending = vec![PendingNode { index: 0, depth: 0, rows: 0..self.sample.len() }];
        while let Some(PendingNode { index, depth, rows }) = pending.pop() {
            let node_rows = &self.sample[rows.clone()];
            self.histograms.start_node(node_rows);
            tree.values.resize(tree.nodes.len() * self.outputs, 0.0);
            self.histograms.write_means(&mut tree.values[index * self.outputs..][..self.outputs]);
            tree.depth = tree.depth.max(depth);

            let is_pure = node_rows.iter().all(|row| row.label == node_rows[0].label);
            if is_pure || depth >= self.max_depth || rows.len() < 2 * self.min_leaf_rows {
                continue;
            }
            let Some(split) = self.best_split(rows.clone()) else { continue };
            let middle = self.partition(rows.clone(), split);

            let left = tree.nodes.len();
            let threshold = self.binned.edges[split.axis][usize::from(split.cut.bin)];
            tree.nodes[index] = Node { threshold, axis: split.axis as u32, left: left as u32 };
            tree.nodes.extend([Node::leaf(left), Node::leaf(left + 1)]);
            pending.push(PendingNode { index: left + 1, depth: depth + 1, rows: middle..rows.end });
            pending.push(PendingNode { index: left, depth: depth + 1, rows: rows.start..middle });
        }
        tree
    }

    /// Draws as many rows as there are, with replacement. A row is kept once, with a weight.
    fn bootstrap(&mut self) {
        let rows = self.binned.rows;
        let mut draws = vec![0_u8; rows];
        for _ in 0..rows {
            // The top half of this product is uniform below `rows`.
            let row = ((u128::from(self.rng.random::<u64>()) * rows as u128) >> 64) as usize;
            draws[row] = draws[row].saturating_add(1);
        }

        // Every row is written, and one that was not drawn is overwritten, which takes no branch.
        self.sample.resize(rows + 1, BootstrapRow::default());
        let mut count = 0;
        for (row, (&draws, &label)) in draws.iter().zip(self.labels).enumerate() {
            let weight = f32::from(draws) * self.weights.of(label[0].into()) as f32;
            self.sample[count] = BootstrapRow { row: row as u32, weight, label };
            count += usize::from(draws > 0);
        }
        self.sample.truncate(count);

        self.right_rows.resize(count, BootstrapRow::default());
        self.tried_bins.resize(count, [0; SLOTS]);
        self.best_bins.resize(count, [0; SLOTS]);
    }

    /// The best split on some random axes. If none of those can split, it goes on to others.
    fn best_split(&mut self, rows: Range<usize>) -> Option<Split> {
        let dimension = self.axes.len();
        let mut tried = 0;
        let mut best: Option<Split> = None;
        while tried < self.axes_per_split || (best.is_none() && tried < dimension) {
            let limit = if tried < self.axes_per_split { self.axes_per_split } else { dimension };
            let count = SLOTS.min(limit - tried);
            let axes = self.draw_axes(tried, count);
            tried += count;

            let node_rows = &self.sample[rows.clone()];
            let row_bins = &mut self.tried_bins[..node_rows.len()];
            gather_bins(self.binned, node_rows, axes, row_bins);
            self.histograms.fill(node_rows, row_bins);

            let mut has_improved = false;
            for (slot, &axis) in axes.iter().enumerate() {
                if let Some(cut) = self.histograms.best_cut(slot, row_bins)
                    && best.is_none_or(|best| cut.gain > best.cut.gain)
                {
                    best = Some(Split { axis, slot, cut });
                    has_improved = true;
                }
            }
            if has_improved {
                std::mem::swap(&mut self.tried_bins, &mut self.best_bins);
            }
        }
        best
    }

    /// Draws `count` more axes without replacement, by the next steps of a Fisher-Yates shuffle.
    /// Any spare slots repeat the last.
    fn draw_axes(&mut self, already_drawn: usize, count: usize) -> [usize; SLOTS] {
        for position in already_drawn..already_drawn + count {
            let other = self.rng.random_range(position..self.axes.len());
            self.axes.swap(position, other);
        }
        array::from_fn(|slot| self.axes[already_drawn + slot.min(count - 1)])
    }

    /// Moves the rows that go left to the front, keeping their order, and returns where they end.
    fn partition(&mut self, rows: Range<usize>, split: Split) -> usize {
        let node_rows = &mut self.sample[rows.clone()];
        // The remainder changes nothing, but spares a bounds check.
        let slot = split.slot % SLOTS;

        // Each row is written to both sides, and only one side moves on, which takes no branch.
        let mut left = 0;
        let mut right = 0;
        for (index, bins) in self.best_bins[..node_rows.len()].iter().enumerate() {
            let row = node_rows[index];
            let goes_left = usize::from(bins[slot] <= split.cut.bin);
            node_rows[left] = row;
            self.right_rows[right] = row;
            left += goes_left;
            right += 1 - goes_left;
        }

        node_rows[left..].copy_from_slice(&self.right_rows[..right]);
        rows.start + left
    }
}

/// Writes each row's bins on some axes. A loop that does nothing else has many rows on their way
/// from memory at once.
fn gather_bins(
    binned: &BinnedRows,
    rows: &[BootstrapRow],
    axes: [usize; SLOTS],
    out: &mut [RowBins],
) {
    let dimension = binned.dimension();
    let all_bins = binned.bins();
    if dimension == 64 {
        // With the usual dimension as a constant, the axes need no bounds checks.
        let (all_bins, _) = all_bins.as_chunks::<64>();
        let axes = axes.map(|axis| axis % 64);
        for (out, row) in out.iter_mut().zip(rows) {
            let bins = &all_bins[row.row as usize];
            *out = axes.map(|axis| bins[axis]);
        }
    } else {
        for (out, row) in out.iter_mut().zip(rows) {
            let bins = &all_bins[row.row as usize * dimension..];
            *out = axes.map(|axis| bins[axis]);
        }
    }
}

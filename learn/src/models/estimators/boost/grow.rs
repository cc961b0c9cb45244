//! Grows one tree on a sample of the rows, best first: the leaf whose split gains most is split
//! next.
//!
//! Each leaf's rows are a range of the sample, which a split partitions in place. Only the smaller
//! side's histograms are summed. Those of the larger are what is left of the parent's.

use std::array;
use std::ops::Range;

use super::axes::{AxisPicker, SteppedAxis};
use super::histogram::{Criterion, Histogram, RowSteps, SLOTS, Sums};
use super::sample::Sample;
use super::tree::{Split, Tree};
use crate::models::estimators::bins::BinnedRows;

/// The rows whose bins are gathered at a time.
const GATHER_ROWS: usize = 128;

/// What limits a tree, and its leaves' values.
#[derive(Clone, Copy)]
pub(super) struct TreeLimits {
    pub leaves: usize,
    pub min_leaf_rows: usize,
    pub min_gain: f32,
    /// The L2 penalty on a leaf's value, λ.
    pub penalty: f32,
    /// A leaf's value is this share of the best one, and at most `max_value` in size.
    pub rate: f32,
    pub max_value: f32,
}

struct Leaf {
    /// Its range of the grower's `order`.
    rows: Range<usize>,
    total: Sums,
    /// Where its histograms start among the grower's.
    histograms: usize,
    /// Its best split, if any gains enough.
    best: Option<Candidate>,
}

/// A split that may be made. Its step is found only if it is.
#[derive(Clone, Copy)]
struct Candidate {
    gain: f32,
    group: usize,
    slot: usize,
}

/// The buffers, which are kept from one tree to the next.
pub(super) struct Grower {
    limits: TreeLimits,
    pub sample: Sample,
    axes: Vec<SteppedAxis>,
    /// For each group of slots, the steps of each row of the sample.
    steps: Vec<Vec<RowSteps>>,
    /// Indexes into the sample, with each leaf's together.
    order: Vec<u32>,
    /// Room for the rows that go right.
    right_rows: Vec<u32>,
    /// For each leaf, one for each group.
    histograms: Vec<Histogram>,
}

impl Grower {
    pub fn new(dimension: usize, limits: TreeLimits) -> Self {
        Self {
            limits,
            sample: Sample::default(),
            axes: Vec::new(),
            steps: vec![Vec::new(); AxisPicker::groups(dimension)],
            order: Vec::new(),
            right_rows: Vec::new(),
            histograms: Vec::new(),
        }
    }

    /// Copies the sample's steps on some axes, so that they lie close together. `binned_rows` has
    /// the place among the binned rows of each row that the sample was drawn from.
    pub fn gather(&mut self, binned: &BinnedRows, binned_rows: &[usize], axes: Vec<SteppedAxis>) {
        let (groups, _) = axes.as_chunks::<SLOTS>();
        self.steps.iter_mut().for_each(Vec::clear);

        let mut picked = Vec::new();
        for rows in self.sample.rows.chunks(GATHER_ROWS) {
            binned.pick(rows.iter().map(|&row| binned_rows[row as usize]), &mut picked);
            for (steps, group) in self.steps.iter_mut().zip(groups) {
                let axes = group.map(|stepped| stepped.axis);
                let rows = picked.chunks_exact(binned.dimension());
                steps.extend(
                    rows.map(|bins| -> RowSteps { array::from_fn(|slot| bins[axes[slot]]) }),
                );
            }
        }

        // So far they are bins. As a loop of its own, this is done for all the slots at once.
        for (steps, group) in self.steps.iter_mut().zip(groups) {
            let stretches = group.map(|stepped| stepped.stretch);
            let offsets = group.map(|stepped| stepped.offset);
            for steps in steps {
                for slot in 0..SLOTS {
                    steps[slot] = SteppedAxis::step(steps[slot], stretches[slot], offsets[slot]);
                }
            }
        }
        self.axes = axes;
    }

    /// Grows a tree on what has been gathered, and credits the axes that it splits on.
    pub fn grow(&mut self, output: usize, picker: &mut AxisPicker) -> Tree {
        let mut leaves = vec![self.root()];
        let mut splits = Vec::new();
        while leaves.len() < self.limits.leaves {
            let candidates = leaves.iter().enumerate();
            let candidates = candidates.filter_map(|(index, leaf)| Some((index, leaf.best?)));
            let best = candidates.max_by(|(_, a), (_, b)| a.gain.total_cmp(&b.gain));
            let Some((index, candidate)) = best else { break };

            let leaf = &leaves[index];
            let histogram = &self.histograms[leaf.histograms + candidate.group];
            let (step, left_total) = histogram.best_cut(candidate.slot, self.criterion(leaf));
            let stepped = self.axes[candidate.group * SLOTS + candidate.slot];
            let first_bin = stepped.first_bin_after(step);
            splits.push(Split { axis: stepped.axis as u32, leaf: index as u8, first_bin });
            picker.credit(stepped.axis, candidate.gain);

            // Both sides start with the leaf's histograms.
            let middle = self.partition(leaf.rows.clone(), candidate, step);
            let side = |rows, total| Leaf { rows, total, histograms: leaf.histograms, best: None };
            let mut left = side(leaf.rows.start..middle, left_total);
            let mut right = side(middle..leaf.rows.end, leaf.total - left_total);
            if leaves.len() + 1 < self.limits.leaves {
                self.find_splits(&mut left, &mut right, leaves.len() * self.steps.len());
            }
            leaves[index] = left;
            leaves.push(right);
        }

        let values = leaves.iter().map(|leaf| self.value(leaf.total)).collect();
        Tree { output: output as u32, splits, values }
    }

    fn root(&mut self) -> Leaf {
        let rows = self.sample.rows.len();
        self.order.clear();
        self.order.extend(0..rows as u32);
        self.right_rows.resize(rows, 0);

        let mut total = Sums::default();
        for &sums in &self.sample.sums {
            total += sums;
        }
        let mut root = Leaf { rows: 0..rows, total, histograms: 0, best: None };
        self.fill_histograms(&root);
        root.best = self.best_split(&root);
        root
    }

    /// Moves the rows up to a step to the front, keeping their order, and returns where they end.
    fn partition(&mut self, range: Range<usize>, candidate: Candidate, step: u8) -> usize {
        let rows = &mut self.order[range.clone()];
        let right_rows = &mut self.right_rows[..];
        let steps = &self.steps[candidate.group][..];
        // The remainder changes nothing, but spares a bounds check.
        let slot = candidate.slot % SLOTS;

        // Each row is written to both sides, and only one side moves on, which takes no branch.
        let mut left_count = 0;
        for index in 0..rows.len() {
            let row = rows[index];
            rows[left_count] = row;
            right_rows[index - left_count] = row;
            left_count += usize::from(steps[row as usize][slot] <= step);
        }
        let right_count = rows.len() - left_count;
        rows[left_count..].copy_from_slice(&right_rows[..right_count]);
        range.start + left_count
    }

    /// Finds the best split of both sides of a leaf. The histograms from `unused` on are free.
    fn find_splits(&mut self, left: &mut Leaf, right: &mut Leaf, unused: usize) {
        let (smaller, larger) =
            if left.rows.len() < right.rows.len() { (left, right) } else { (right, left) };
        if larger.rows.len() < 2 * self.limits.min_leaf_rows {
            return;
        }

        smaller.histograms = unused;
        self.fill_histograms(smaller);
        let (earlier, of_smaller) = self.histograms.split_at_mut(unused);
        for group in 0..self.steps.len() {
            earlier[larger.histograms + group].subtract(&of_smaller[group]);
        }

        smaller.best = self.best_split(smaller);
        larger.best = self.best_split(larger);
    }

    fn fill_histograms(&mut self, leaf: &Leaf) {
        let needed = leaf.histograms + self.steps.len();
        if self.histograms.len() < needed {
            self.histograms.resize(needed, Histogram::EMPTY);
        }
        for (histogram, steps) in self.histograms[leaf.histograms..].iter_mut().zip(&self.steps) {
            histogram.fill(&self.order[leaf.rows.clone()], steps, &self.sample.sums);
        }
    }

    fn criterion(&self, leaf: &Leaf) -> Criterion {
        // The histograms count no rows, so a side's are reckoned from its share of the hessian. The
        // half row allows for rounding.
        let min_share = (self.limits.min_leaf_rows as f32 - 0.5) / leaf.rows.len() as f32;
        Criterion {
            total: leaf.total,
            penalty: self.limits.penalty * self.sample.hessian_scale,
            min_hessian: leaf.total.hessian as f32 * min_share,
        }
    }

    fn best_split(&self, leaf: &Leaf) -> Option<Candidate> {
        if leaf.rows.len() < 2 * self.limits.min_leaf_rows {
            return None;
        }

        // Scores are in the units of the sample's integers, and gains in those of the loss.
        let Sample { gradient_scale, hessian_scale, .. } = self.sample;
        let to_gain = hessian_scale / gradient_scale / gradient_scale;
        let criterion = self.criterion(leaf);
        let unsplit_score = criterion.unsplit_score();

        let mut best = None;
        let mut gain_to_beat = self.limits.min_gain;
        for group in 0..self.steps.len() {
            let scores = self.histograms[leaf.histograms + group].best_scores(criterion);
            for (slot, score) in scores.into_iter().enumerate() {
                let gain = (score - unsplit_score) * to_gain;
                if gain > gain_to_beat {
                    best = Some(Candidate { gain, group, slot });
                    gain_to_beat = gain;
                }
            }
        }
        best
    }

    /// A share of Newton's step for some rows.
    fn value(&self, total: Sums) -> f32 {
        let TreeLimits { penalty, rate, max_value, .. } = self.limits;
        let gradient = total.gradient as f32 / self.sample.gradient_scale;
        let hessian = total.hessian as f32 / self.sample.hessian_scale;
        (-rate * gradient / (hessian + penalty)).clamp(-max_value, max_value)
    }
}

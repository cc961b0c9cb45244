//! Finds a node's best split on a few axes at once, from histograms of its rows.
//!
//! A split minimises the squared error of the outputs. With W the weight of a side and S the sum of
//! an output there, that is to maximise the *gain*, Σ S² / W over both sides and all the outputs.
//! For classes, whose outputs are one-hot, that is the Gini index.
//!
//! A bin is a few *lanes*: a count of rows, their weight, and the weighted sum of each output.

use std::array;
use std::hint::select_unpredictable;

use crate::models::data::TargetKind;
use crate::models::estimators::bins::BINS;

/// Axes are tried this many at a time, each in a *slot*. A row's bins for them are one word.
pub(super) const SLOTS: usize = 8;

/// The lanes of a bin.
const COUNT: usize = 0;
const WEIGHT: usize = 1;
const FIRST_OUTPUT: usize = 2;

/// How many lanes an amount or an angle has, so that adding a row is one SIMD addition.
const REGRESSION_LANES: usize = 4;

/// A node with fewer rows than this lists the bins that it fills, rather than visiting them all.
const SPARSE_ROWS: usize = 160;

/// A row's bin on the axis in each slot.
pub(super) type RowBins = [u8; SLOTS];

/// A row of the bootstrap sample.
#[derive(Clone, Copy, Default)]
pub(super) struct BootstrapRow {
    pub row: u32,
    /// How often it was drawn, times the weight of its class.
    pub weight: f32,
    /// Its outputs, or its class and 0.
    pub label: [f32; 2],
}

impl BootstrapRow {
    /// What it adds to a bin, for an amount or an angle.
    #[inline]
    fn lanes(self) -> [f32; REGRESSION_LANES] {
        [1.0, self.weight, self.weight * self.label[0], self.weight * self.label[1]]
    }

    /// The lane that it adds its weight to, for a class.
    #[inline]
    fn class_lane(self) -> usize {
        FIRST_OUTPUT + self.label[0] as usize
    }
}

#[inline]
fn add(sums: &mut [f32; REGRESSION_LANES], terms: [f32; REGRESSION_LANES]) {
    *sums = array::from_fn(|lane| sums[lane] + terms[lane]);
}

/// The best split on one axis.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    pub gain: f64,
    /// The last bin on the left.
    pub bin: u8,
}

/// The sums of the node that is being split.
pub(super) struct Histograms {
    kind: TargetKind,
    min_leaf_rows: usize,
    /// By slot, bin and lane. They are left at zero after each use.
    bins: Vec<f32>,
    /// The lanes of the whole node.
    totals: Vec<f64>,
    /// Room for those of the left side of a split.
    left: Vec<f64>,
}

impl Histograms {
    pub fn new(kind: TargetKind, min_leaf_rows: usize) -> Self {
        let lanes = REGRESSION_LANES.max(FIRST_OUTPUT + kind.outputs());
        Self {
            kind,
            min_leaf_rows,
            bins: vec![0.0; SLOTS * BINS * lanes],
            totals: vec![0.0; lanes],
            left: vec![0.0; lanes],
        }
    }

    /// Moves on to another node, and sums its rows.
    pub fn start_node(&mut self, rows: &[BootstrapRow]) {
        self.totals.fill(0.0);
        if self.kind.is_classes() {
            for row in rows {
                self.totals[row.class_lane()] += f64::from(row.weight);
            }
            self.totals[WEIGHT] = self.totals[FIRST_OUTPUT..].iter().sum();
        } else {
            // Single precision serves for a short run of rows, and double for the total.
            for chunk in rows.chunks(256) {
                let mut sums = [0.0; REGRESSION_LANES];
                for row in chunk {
                    add(&mut sums, row.lanes());
                }
                for (total, sum) in self.totals.iter_mut().zip(sums) {
                    *total += f64::from(sum);
                }
            }
        }
        self.totals[COUNT] = rows.len() as f64;
    }

    /// Writes the node's weighted mean of each output.
    pub fn write_means(&self, means: &mut [f32]) {
        for (mean, sum) in means.iter_mut().zip(&self.totals[FIRST_OUTPUT..]) {
            *mean = (sum / self.totals[WEIGHT]) as f32;
        }
    }

    /// Sums the node's rows into the histogram of each slot.
    pub fn fill(&mut self, rows: &[BootstrapRow], row_bins: &[RowBins]) {
        if self.kind.is_classes() {
            let lanes = self.totals.len();
            for (bins, row) in row_bins.iter().zip(rows) {
                for (slot, &bin) in bins.iter().enumerate() {
                    let sums = &mut self.bins[(slot * BINS + usize::from(bin)) * lanes..][..lanes];
                    sums[COUNT] += 1.0;
                    sums[WEIGHT] += row.weight;
                    sums[row.class_lane()] += row.weight;
                }
            }
            return;
        }

        // As arrays of known sizes, the histograms need no bounds checks.
        let (all_bins, _) = self.bins.as_chunks_mut::<REGRESSION_LANES>();
        let histograms = &mut all_bins.as_chunks_mut::<BINS>().0[..SLOTS];
        for (bins, row) in row_bins.iter().zip(rows) {
            let terms = row.lanes();
            for slot in 0..SLOTS {
                add(&mut histograms[slot][usize::from(bins[slot])], terms);
            }
        }
    }

    /// The best split of one slot's histogram, which it clears. `None` if every split would leave a
    /// side too small.
    #[inline]
    pub fn best_cut(&mut self, slot: usize, row_bins: &[RowBins]) -> Option<Cut> {
        if self.kind.is_classes() {
            self.scan::<0>(slot, row_bins)
        } else {
            self.scan::<REGRESSION_LANES>(slot, row_bins)
        }
    }

    /// Moves the bins to the left side one by one. `LANES` is 0 if it is only known at run time.
    fn scan<const LANES: usize>(&mut self, slot: usize, row_bins: &[RowBins]) -> Option<Cut> {
        let lanes = if LANES > 0 { LANES } else { self.totals.len() };
        let rows = row_bins.len();
        let totals = &self.totals[..lanes];
        let histogram = &mut self.bins[slot * BINS * lanes..][..BINS * lanes];

        // A bit for each bin to visit.
        let mut to_visit = [u64::MAX; BINS / 64];
        if rows < SPARSE_ROWS {
            to_visit.fill(0);
            for bins in row_bins {
                to_visit[usize::from(bins[slot] / 64)] |= 1 << (bins[slot] % 64);
            }
        }

        // An array of known size can stay in registers.
        let mut on_stack = [0.0; LANES];
        let left = if LANES > 0 { &mut on_stack[..] } else { &mut self.left[..lanes] };
        left.fill(0.0);

        let min_left = self.min_leaf_rows as f64;
        let max_left = (rows - self.min_leaf_rows) as f64;
        let mut best_gain = -1.0;
        let mut best_bin = 0;
        let mut previous_bin = 0;
        for (first_bin, mut bits) in (0..).step_by(64).zip(to_visit) {
            while bits != 0 {
                let bin = first_bin + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let sums = &mut histogram[bin * lanes..][..lanes];
                if sums[COUNT] == 0.0 {
                    continue;
                }

                // Try the split just before this bin. It goes halfway across any empty bins, which
                // is fairest to rows that are yet unseen.
                if left[COUNT] >= min_left && left[COUNT] <= max_left {
                    let gain = gain(left, totals);
                    let halfway = (previous_bin + bin - 1) / 2;
                    best_bin = select_unpredictable(gain > best_gain, halfway, best_bin);
                    best_gain = if gain > best_gain { gain } else { best_gain };
                }

                for lane in 0..lanes {
                    left[lane] += f64::from(std::mem::take(&mut sums[lane]));
                }
                previous_bin = bin;
            }
        }
        (best_gain >= 0.0).then_some(Cut { gain: best_gain, bin: best_bin as u8 })
    }
}

/// Σ S² / W over both sides, brought to one division.
#[inline(always)]
fn gain(left: &[f64], totals: &[f64]) -> f64 {
    let mut left_squares = 0.0;
    let mut right_squares = 0.0;
    for lane in FIRST_OUTPUT..totals.len() {
        let right = totals[lane] - left[lane];
        left_squares += left[lane] * left[lane];
        right_squares += right * right;
    }

    let left_weight = left[WEIGHT];
    let right_weight = totals[WEIGHT] - left_weight;
    (left_squares * right_weight + right_squares * left_weight) / (left_weight * right_weight)
}

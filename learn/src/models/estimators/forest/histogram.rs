//! Finds a node's best split on a few axes at once, from histograms of its rows.
//!
//! A split minimises the squared error of the outputs. With W the weight of a side and S the sum of
//! an output there, that is to maximise the *gain*, Σ S² / W over both sides and all the outputs.
//! For classes, whose outputs are one-hot, that is the Gini index.
//!
//! A bin is a few *lanes*: a count of rows, their weight, and the weighted sum of each output.
//! Their running sums over the bins that have rows are written out first, so that the gains of
//! several splits can then be worked out at once.

use std::array;

use crate::models::data::TargetKind;
use crate::models::estimators::bins::BINS;
use crate::stats::lanes::{stay_as_written, with_simd};

/// Axes are tried this many at a time, each in a *slot*. A row's bins for them are one word.
pub(super) const SLOTS: usize = 8;

/// The lanes of a bin.
const COUNT: usize = 0;
const WEIGHT: usize = 1;
const FIRST_OUTPUT: usize = 2;

/// How many lanes an amount or an angle has, so that adding a row is one SIMD addition.
const REGRESSION_LANES: usize = 4;

/// The splits whose gains are worked out together.
const SPLITS: usize = 4;

/// A node with fewer rows than this lists the bins that it fills, rather than visiting them all.
const SPARSE_ROWS: usize = 96;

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
    /// The bins of one slot that have rows.
    occupied: [u8; BINS],
    /// For each lane, its sum on the left of the split after each of those.
    left: Vec<[f64; BINS]>,
}

impl Histograms {
    pub fn new(kind: TargetKind, min_leaf_rows: usize) -> Self {
        let lanes = (FIRST_OUTPUT + kind.outputs()).next_multiple_of(REGRESSION_LANES);
        Self {
            kind,
            min_leaf_rows,
            bins: vec![0.0; SLOTS * BINS * lanes],
            totals: vec![0.0; lanes],
            occupied: [0; BINS],
            left: vec![[0.0; BINS]; lanes],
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
    pub fn best_cut(&mut self, slot: usize, row_bins: &[RowBins]) -> Option<Cut> {
        with_simd(
            #[inline(always)]
            || {
                let count = self.list_occupied(slot, row_bins);
                self.sum_left_sides(slot, count);
                let (split, gain) = self.best_split(count, row_bins.len())?;

                // It goes halfway across any empty bins, which is fairest to rows yet unseen.
                let bin = self.occupied[split].midpoint(self.occupied[split + 1] - 1);
                Some(Cut { gain, bin })
            },
        )
    }

    /// Lists a slot's bins that have rows, and returns how many they are.
    #[inline(always)]
    fn list_occupied(&mut self, slot: usize, row_bins: &[RowBins]) -> usize {
        let lanes = self.totals.len();
        let mut count = 0;
        if row_bins.len() >= SPARSE_ROWS {
            // Every bin is written, and an empty one is overwritten, which takes no branch.
            let histogram = &self.bins[slot * BINS * lanes..][..BINS * lanes];
            for bin in 0..BINS {
                self.occupied[count % BINS] = bin as u8;
                count += usize::from(histogram[bin * lanes + COUNT].to_bits() != 0);
            }
            return count;
        }

        let mut words = [0_u64; BINS / 64];
        for bins in row_bins {
            let bin = bins[slot % SLOTS];
            for (word, first) in words.iter_mut().zip([0, 64, 128, 192]) {
                *word |= u64::from(bin & !63 == first) << (bin % 64);
            }
        }
        for (first, mut bits) in [0, 64, 128, 192].into_iter().zip(words) {
            while bits != 0 {
                self.occupied[count % BINS] = first + bits.trailing_zeros() as u8;
                count += 1;
                bits &= bits - 1;
            }
        }
        count
    }

    /// Moves the first `count` occupied bins to the left side one by one, which empties them.
    #[inline(always)]
    fn sum_left_sides(&mut self, slot: usize, count: usize) {
        let (columns, _) = self.left.as_chunks_mut::<REGRESSION_LANES>();
        let groups = columns.len();
        let histogram =
            &mut self.bins.as_chunks_mut::<REGRESSION_LANES>().0[slot * BINS * groups..];

        for (group, columns) in columns.iter_mut().enumerate() {
            let mut sums = [0.0; REGRESSION_LANES];
            for (split, &bin) in self.occupied[..count].iter().enumerate() {
                let terms = std::mem::take(&mut histogram[usize::from(bin) * groups + group]);
                for lane in 0..REGRESSION_LANES {
                    sums[lane] += f64::from(terms[lane]);
                    columns[lane][split] = sums[lane];
                }
            }
        }
    }

    /// The first of the best splits after `count` occupied bins, and its gain.
    #[inline(always)]
    fn best_split(&self, count: usize, rows: usize) -> Option<(usize, f64)> {
        let min_left = self.min_leaf_rows as f64;
        let max_left = (rows - self.min_leaf_rows) as f64;

        // Each of a run's splits competes with those at the same place in the other runs.
        let mut splits: [f64; SPLITS] = array::from_fn(|place| place as f64);
        let mut best_splits = splits;
        let mut best_gains = [-1.0; SPLITS];
        for run in 0..count.div_ceil(SPLITS) {
            let counts = self.left_sums(COUNT, run);
            let gains = self.gains(run);
            for place in 0..SPLITS {
                let is_allowed = (splits[place] < count as f64)
                    & (counts[place] >= min_left)
                    & (counts[place] <= max_left);
                let is_best = is_allowed & (gains[place] > best_gains[place]);
                best_gains[place] = if is_best { gains[place] } else { best_gains[place] };
                best_splits[place] = if is_best { splits[place] } else { best_splits[place] };
                splits[place] += SPLITS as f64;
            }
            stay_as_written();
        }

        let (best_gains, best_splits) = std::hint::black_box((best_gains, best_splits));
        let gain = best_gains.into_iter().fold(-1.0, f64::max);
        let mut first = BINS as f64;
        for (other_gain, split) in best_gains.into_iter().zip(best_splits) {
            first = first.min(if other_gain == gain { split } else { BINS as f64 });
        }
        (gain >= 0.0).then_some((first as usize, gain))
    }

    #[inline(always)]
    fn left_sums(&self, lane: usize, run: usize) -> [f64; SPLITS] {
        self.left[lane].as_chunks().0[run]
    }

    /// For each of a run of splits, Σ S² / W over both sides, brought to one division.
    #[inline(always)]
    fn gains(&self, run: usize) -> [f64; SPLITS] {
        let mut left_squares = [0.0; SPLITS];
        let mut right_squares = [0.0; SPLITS];
        for lane in FIRST_OUTPUT..FIRST_OUTPUT + self.kind.outputs() {
            let total = self.totals[lane];
            for (place, left) in self.left_sums(lane, run).into_iter().enumerate() {
                left_squares[place] += left * left;
                right_squares[place] += (total - left) * (total - left);
            }
            stay_as_written();
        }

        let mut gains = [0.0; SPLITS];
        for (place, left_weight) in self.left_sums(WEIGHT, run).into_iter().enumerate() {
            let right_weight = self.totals[WEIGHT] - left_weight;
            gains[place] = (left_squares[place] * right_weight
                + right_squares[place] * left_weight)
                / (left_weight * right_weight);
        }
        gains
    }
}

//! Picks the axes that one tree may split on, and merges their bins into steps.
//!
//! A tree sees only some of the axes. Half are those whose splits have lately gained most, so that
//! one that matters, such as a covariate, is always at hand. The others take turns.

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64Mcg;

use super::histogram::{SLOTS, STEPS};
use crate::models::estimators::bins::{BINS, BinnedRows};

/// How many bins make a step, on an axis that uses them all.
const BINS_PER_STEP: u8 = (BINS / STEPS) as u8;

/// The fewest groups of slots that a tree fills, if there are the axes for them.
const MIN_GROUPS: usize = 2;

/// What is left of an axis's credit after each tree.
const CREDIT_KEPT: f32 = 0.8;

/// An axis as one tree sees it.
#[derive(Clone, Copy)]
pub(super) struct SteppedAxis {
    pub axis: usize,
    /// An axis with few bins has them spread out first, so that fewer are merged.
    pub stretch: u8,
    /// It differs from tree to tree, so that between them they can split at any bin.
    pub offset: u8,
}

impl SteppedAxis {
    #[inline]
    pub fn step(bin: u8, stretch: u8, offset: u8) -> u8 {
        bin.wrapping_mul(stretch).saturating_add(offset) / BINS_PER_STEP
    }

    /// The first bin that is beyond a step, which must not be the last.
    pub fn first_bin_after(self, step: u8) -> u8 {
        ((step + 1) * BINS_PER_STEP - self.offset).div_ceil(self.stretch)
    }
}

/// What the trees of one output have shown of the axes.
pub(super) struct AxisPicker {
    /// For each axis, the fading sum of its splits' gains.
    credits: Vec<f32>,
    /// Those that are yet to have their turn.
    waiting: Vec<usize>,
}

impl AxisPicker {
    pub fn new(dimension: usize) -> Self {
        Self { credits: vec![0.0; dimension], waiting: Vec::new() }
    }

    /// How many groups of slots a tree fills: enough for about a quarter of the axes.
    pub fn groups(dimension: usize) -> usize {
        (dimension / (4 * SLOTS)).max(MIN_GROUPS).min(dimension.div_ceil(SLOTS))
    }

    /// The axis in each slot of the next tree. If the axes are too few, some are in two slots.
    pub fn pick(&mut self, binned: &BinnedRows, rng: &mut Pcg64Mcg) -> Vec<SteppedAxis> {
        let dimension = self.credits.len();
        let slots = Self::groups(dimension) * SLOTS;

        let mut axes: Vec<usize> =
            (0..dimension).filter(|&axis| self.credits[axis] > 0.0).collect();
        axes.sort_by(|&a, &b| self.credits[b].total_cmp(&self.credits[a]));
        axes.truncate(slots / 2);
        for credit in &mut self.credits {
            *credit *= CREDIT_KEPT;
        }

        while axes.len() < slots {
            match self.waiting.pop() {
                Some(axis) if axes.len() < dimension && axes.contains(&axis) => {}
                Some(axis) => axes.push(axis),
                None => {
                    self.waiting.extend(0..dimension);
                    self.waiting.shuffle(rng);
                }
            }
        }

        let stepped = |axis: usize| {
            let stretch = (BINS / binned.bins_used(axis)).min(BINS_PER_STEP.into()) as u8;
            SteppedAxis { axis, stretch, offset: rng.random_range(0..BINS_PER_STEP) }
        };
        axes.into_iter().map(stepped).collect()
    }

    pub fn credit(&mut self, axis: usize, gain: f32) {
        self.credits[axis] += gain;
    }
}

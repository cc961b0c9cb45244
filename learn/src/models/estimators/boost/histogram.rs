//! Finds a leaf's best split, from histograms of its rows' gradients and hessians.
//!
//! With G and H their sums over some rows, a leaf's best value is −G / (H + λ), which lowers the
//! loss by half of G² / (H + λ). A split's *gain* is how much it raises that over both sides.
//!
//! The sums are integers, so a leaf's histogram less that of one side is exactly that of the other.

use std::ops::{AddAssign, Sub};

/// Axes are summed this many at a time, each in a *slot*.
pub(super) const SLOTS: usize = 16;

/// A tree merges an axis's bins into this many *steps*, so that its histograms fit in the nearest
/// cache and are quick to search.
pub(super) const STEPS: usize = 64;

/// A row's step on the axis in each slot.
pub(super) type RowSteps = [u8; SLOTS];

/// Those of some rows' gradients and hessians. They are side by side, so adding both is one vector
/// addition.
#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(super) struct Sums {
    pub hessian: i32,
    pub gradient: i32,
}

impl AddAssign for Sums {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = Self {
            hessian: self.hessian + other.hessian,
            gradient: self.gradient + other.gradient,
        };
    }
}

impl Sub for Sums {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { hessian: self.hessian - other.hessian, gradient: self.gradient - other.gradient }
    }
}

/// What a split of one leaf is judged by, in the units of its sums.
#[derive(Clone, Copy)]
pub(super) struct Criterion {
    pub total: Sums,
    /// λ.
    pub penalty: f32,
    /// The least that either side may have.
    pub min_hessian: f32,
}

impl Criterion {
    /// G² / (H + λ) over both sides, brought to one division. It is 0 if a side is too small.
    #[inline]
    fn score(self, left_gradient: i32, left_hessian: i32) -> f32 {
        let left_g = left_gradient as f32;
        let right_g = (self.total.gradient - left_gradient) as f32;
        let left_h = left_hessian as f32;
        let right_h = (self.total.hessian - left_hessian) as f32;
        let is_allowed = (left_h >= self.min_hessian) & (right_h >= self.min_hessian);

        let left_h = left_h + self.penalty;
        let right_h = right_h + self.penalty;
        let score = (left_g * left_g * right_h + right_g * right_g * left_h) / (left_h * right_h);
        if is_allowed { score } else { 0.0 }
    }

    /// The same for the leaf as it is.
    pub fn unsplit_score(self) -> f32 {
        (self.total.gradient as f32).powi(2) / (self.total.hessian as f32 + self.penalty)
    }
}

/// The sums of some rows, by step and slot.
#[derive(Clone)]
#[repr(align(64))]
pub(super) struct Histogram([[Sums; SLOTS]; STEPS]);

impl Histogram {
    pub const EMPTY: Self = Self([[Sums { hessian: 0, gradient: 0 }; SLOTS]; STEPS]);

    /// Makes it that of some rows, which are indexes into the other two.
    pub fn fill(&mut self, rows: &[u32], steps: &[RowSteps], sums: &[Sums]) {
        self.0.as_flattened_mut().fill(Sums::default());
        for &row in rows {
            let steps = &steps[row as usize];
            let sums = sums[row as usize];
            for (slot, &step) in steps.iter().enumerate() {
                // The remainder changes nothing, but spares a bounds check.
                self.0[usize::from(step) % STEPS][slot] += sums;
            }
        }
    }

    pub fn subtract(&mut self, other: &Self) {
        for (sums, &other) in self.0.as_flattened_mut().iter_mut().zip(other.0.as_flattened()) {
            *sums = *sums - other;
        }
    }

    /// The score of each slot's best split. The steps move to the left side one by one, in all the
    /// slots at once.
    pub fn best_scores(&self, criterion: Criterion) -> [f32; SLOTS] {
        let mut left_gradients = [0; SLOTS];
        let mut left_hessians = [0; SLOTS];
        let mut best_scores = [0.0; SLOTS];
        for by_slot in &self.0 {
            for slot in 0..SLOTS {
                left_gradients[slot] += by_slot[slot].gradient;
                left_hessians[slot] += by_slot[slot].hessian;
                let score = criterion.score(left_gradients[slot], left_hessians[slot]);
                best_scores[slot] =
                    if score > best_scores[slot] { score } else { best_scores[slot] };
            }
        }
        best_scores
    }

    /// Where one slot's best split is: the last step on its left, and the sums of that side.
    pub fn best_cut(&self, slot: usize, criterion: Criterion) -> (u8, Sums) {
        let mut left = Sums::default();
        let mut best = (0, left);
        let mut best_score = 0.0;
        for (step, by_slot) in self.0.iter().enumerate() {
            left += by_slot[slot];
            let score = criterion.score(left.gradient, left.hessian);
            if score > best_score {
                best = (step as u8, left);
                best_score = score;
            }
        }
        best
    }
}

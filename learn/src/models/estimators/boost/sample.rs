//! Draws the rows that one tree is grown on.
//!
//! A row that the trees so far predict well has little to tell the next one. So a row's chance of
//! being drawn follows the size of its gradient and hessian, and those are divided by that chance,
//! which leaves every sum unbiased. This is minimal variance sampling (Ibragimov and Gusev, 2019).

use super::histogram::Sums;

/// The share of a row's chance that follows its gradient. The rest follows its hessian.
const GRADIENT_SHARE: f32 = 0.7;

/// Chances are counted in parts of this, which stands for certainty.
const CERTAIN: u32 = 1 << 16;

/// The sample's absolute gradients add up to this, and so do its hessians. Any sum of them then
/// fits in an `i32`.
const INTEGER_TOTAL: f32 = (1 << 29) as f32;

/// Below this total, the gradients or the hessians have vanished.
const NEGLIGIBLE: f32 = 1e-6;

/// The first and second derivatives of each row's loss, by one of its outputs.
#[derive(Default)]
pub(super) struct Derivatives {
    pub gradients: Vec<f32>,
    pub hessians: Vec<f32>,
}

/// The rows of one tree. Its buffers are kept for the next.
#[derive(Default)]
pub(super) struct Sample {
    /// In ascending order.
    pub rows: Vec<u32>,
    /// The weighted derivatives of each of those.
    pub sums: Vec<Sums>,
    /// What a gradient of 1, and a hessian of 1, are in those sums.
    pub gradient_scale: f32,
    pub hessian_scale: f32,
    /// That of every row, in parts of [`CERTAIN`].
    chances: Vec<u32>,
    weighted: Derivatives,
}

impl Sample {
    /// Draws at most about `size` rows, and none if there is nothing left to learn.
    pub fn draw(&mut self, derivatives: &Derivatives, size: usize, random: u32) {
        let Derivatives { gradients, hessians } = derivatives;
        self.rows.clear();
        let gradient_total = absolute_sum(gradients);
        let hessian_total = absolute_sum(hessians);
        if !(gradient_total > NEGLIGIBLE && hessian_total > NEGLIGIBLE) {
            return;
        }

        let parts = size as f32 * CERTAIN as f32;
        let per_gradient = parts * GRADIENT_SHARE / gradient_total;
        let per_hessian = parts * (1.0 - GRADIENT_SHARE) / hessian_total;
        let chance = |(gradient, hessian): (&f32, &f32)| {
            round_small((gradient.abs() * per_gradient + hessian * per_hessian).min(CERTAIN as f32))
        };
        self.chances.clear();
        self.chances.extend(gradients.iter().zip(hessians).map(chance));

        self.pick_rows(random % CERTAIN);
        self.weigh_rows(derivatives);
    }

    /// Systematic sampling: a row is drawn where the running total of the chances passes a whole
    /// number. Every row is written, and one that is not drawn is overwritten, with no branch.
    fn pick_rows(&mut self, start: u32) {
        let total: u64 = self.chances.iter().map(|&chance| u64::from(chance)).sum();
        let count = ((u64::from(start) + total) / u64::from(CERTAIN)) as usize;
        self.rows.resize(count + 1, 0);

        let rows = &mut self.rows[..];
        let mut running = u64::from(start);
        for (row, &chance) in (0..).zip(&self.chances) {
            rows[(running / u64::from(CERTAIN)) as usize] = row;
            running += u64::from(chance);
        }
        self.rows.truncate(count);
    }

    /// Divides the drawn rows' derivatives by their chances, and makes them integers.
    fn weigh_rows(&mut self, derivatives: &Derivatives) {
        let Derivatives { gradients, hessians } = &mut self.weighted;
        gradients.resize(self.rows.len(), 0.0);
        hessians.resize(self.rows.len(), 0.0);
        for ((&row, gradient), hessian) in self.rows.iter().zip(&mut *gradients).zip(&mut *hessians)
        {
            let weight = CERTAIN as f32 / self.chances[row as usize] as f32;
            *gradient = weight * derivatives.gradients[row as usize];
            *hessian = weight * derivatives.hessians[row as usize];
        }

        let gradient_scale = INTEGER_TOTAL / absolute_sum(gradients).max(NEGLIGIBLE);
        let hessian_scale = INTEGER_TOTAL / absolute_sum(hessians).max(NEGLIGIBLE);
        // Every row has some hessian, so that a side with none has no rows.
        let to_sums = |(gradient, hessian): (&f32, &f32)| Sums {
            hessian: (hessian * hessian_scale) as i32 + 1,
            gradient: (gradient * gradient_scale) as i32,
        };
        self.sums.clear();
        self.sums.extend(gradients.iter().zip(&*hessians).map(to_sums));
        self.gradient_scale = gradient_scale;
        self.hessian_scale = hessian_scale;
    }
}

/// Rounds a number from 0 to 2²³. From there up a float's last bit is worth 1, so adding that much
/// leaves the integer in the low bits. Unlike a cast, which saturates, this is vectorised.
#[inline]
fn round_small(number: f32) -> u32 {
    const SHIFT: f32 = (1 << 23) as f32;
    (number + SHIFT).to_bits() - SHIFT.to_bits()
}

/// It is split among several running sums, so that it is vectorised.
fn absolute_sum(values: &[f32]) -> f32 {
    const LANES: usize = 32;
    let (chunks, rest) = values.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            sums[lane] += chunk[lane].abs();
        }
    }
    sums.iter().chain(rest).map(|value| value.abs()).sum()
}

//! Averages vectors into the one direction that a search compares rows with.
//!
//! Every mean is of unit vectors, and is scaled to unit length again. So each row of an anchor
//! counts the same, and so does each anchor, however many rows it has.

use landql_core::{Error, Result};
use landql_storage::Direction;

/// Vectors whose mean is shorter than this point nowhere in particular.
const SHORTEST_MEAN: f64 = 1e-4;

/// The complaint about a vector that cannot be scaled to unit length.
pub const NO_DIRECTION: &str =
    "the vector has no direction: it is all zeros, or has an axis that is not finite";

/// The error for an anchor that stands for no rows.
pub fn no_rows() -> Error {
    Error::invalid("no row meets the anchor's condition")
}

/// The running sum of some vectors at unit length.
pub(super) struct MeanDirection {
    sums: Vec<f64>,
    count: usize,
}

impl MeanDirection {
    pub fn new(dimension: usize) -> Self {
        Self { sums: vec![0.0; dimension], count: 0 }
    }

    /// Adds a vector, unless it has no direction.
    pub fn add(&mut self, vector: &[f32]) {
        let Some(unit) = Direction::new(vector) else { return };
        for (sum, axis) in self.sums.iter_mut().zip(unit.axes()) {
            *sum += axis;
        }
        self.count += 1;
    }

    pub fn finish(self) -> Result<Direction> {
        if self.count == 0 {
            return Err(no_rows());
        }
        normalised(self.sums.iter().map(|sum| sum / self.count as f64).collect())
    }
}

/// Towards the mean of some directions, and away from that of any others.
pub(super) fn query_direction(
    like: &[&Direction],
    unlike: &[&Direction],
    dimension: usize,
) -> Result<Direction> {
    let mean = |directions: &[&Direction]| {
        let sum = |axis: usize| directions.iter().map(|unit| unit.axes()[axis]).sum::<f64>();
        normalised((0..dimension).map(|axis| sum(axis) / directions.len() as f64).collect())
    };

    let towards = mean(like)?;
    if unlike.is_empty() {
        return Ok(towards);
    }

    // From the unlike to the like, and as far again beyond.
    let away = mean(unlike)?;
    let pairs = towards.axes().iter().zip(away.axes());
    normalised(pairs.map(|(like, unlike)| 2.0 * like - unlike).collect())
}

/// The direction of a mean of unit vectors.
fn normalised(mean: Vec<f64>) -> Result<Direction> {
    let length = mean.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
    Direction::new(&mean).filter(|_| length > SHORTEST_MEAN).ok_or_else(|| {
        Error::invalid("the anchors cancel each other out, which leaves no direction to search in")
    })
}

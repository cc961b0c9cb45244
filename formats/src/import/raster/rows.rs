//! A run of rows that are made from one image's cells, with the count of the cells left out.

use arrow::array::Float64Array;
use landql_storage::Vectors;

use super::duplicates::DuplicateCounts;
use crate::import::tally::Tally;

pub(super) struct CellRows {
    pub lon: Vec<f64>,
    pub lat: Vec<f64>,
    pub vectors: Vectors,
    /// One for each of the image's bands that is no axis.
    pub columns: Vec<Float64Array>,
    pub tally: Tally,
    pub duplicates: DuplicateCounts,
}

impl CellRows {
    /// With room for so many vectors.
    pub fn new(dimension: usize, capacity: usize) -> Self {
        Self {
            lon: Vec::new(),
            lat: Vec::new(),
            vectors: Vectors::with_capacity(dimension, capacity),
            columns: Vec::new(),
            tally: Tally::default(),
            duplicates: DuplicateCounts::default(),
        }
    }

    /// Says whether it has a direction, and so was added.
    pub fn push_vector(&mut self, vector: &[f32]) -> bool {
        let is_added = self.vectors.push(vector);
        self.tally.without_vector += usize::from(!is_added);
        is_added
    }
}

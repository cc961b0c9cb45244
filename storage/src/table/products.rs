//! Dot products of a table's vectors with constant ones, computed on the stored codes.

use super::Table;
use crate::vectors::stride;
use crate::{BLOCK, Error, Result, RowList};

impl Table {
    /// For each vector of weights, its dot product with the embedding of each of the rows.
    ///
    /// The sums are in double precision, and the same on every processor.
    pub fn dots(&self, weights: &[impl AsRef<[f64]>], rows: &RowList) -> Result<Vec<Vec<f64>>> {
        let mut padded = Vec::with_capacity(weights.len());
        for weights in weights {
            let mut weights = weights.as_ref().to_vec();
            if weights.len() != self.dimension() || weights.is_empty() {
                let table = &self.info().name;
                return Err(Error::Invalid(format!("{table} has no {} axes", weights.len())));
            }
            weights.resize(stride(weights.len()), 0.0);
            padded.push(weights);
        }

        let mut dots = vec![Vec::new(); weights.len()];
        for (block, offsets) in rows.runs() {
            let (segment, first_row) = self.data.locate(block * BLOCK);
            for &offset in offsets {
                let row = first_row + offset as usize;
                let vector = segment.vector(row)?;
                let unit = segment.unit(row)?;
                for (weights, dots) in padded.iter().zip(&mut dots) {
                    dots.push(vector.dot(weights) * unit);
                }
            }
        }
        Ok(dots)
    }
}

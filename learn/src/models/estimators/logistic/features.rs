//! Rotates the standardised axes to their principal components.
//!
//! That changes no prediction, as the penalty is the same in every direction, but the Hessian is
//! then nearly diagonal and L-BFGS needs few steps.

use landql_core::Result;
use rayon::prelude::*;

use crate::models::data::Embeddings;
use crate::models::estimators::linear::{Coefficients, Linear};
use crate::models::estimators::principal::StandardisedPca;
use crate::models::estimators::training::no_training_rows;
use crate::stats::{Moments, dot};

/// Fewer rows than this may agree on some axis by chance, and to standardise it would let its noise
/// decide everything.
const LEAST_TO_STANDARDISE: usize = 10;

/// Each row's scores on the principal components of the training rows, and then a 1 for the
/// intercept.
pub(super) struct PcaFeatures {
    values: Vec<f32>,
    /// Of each score.
    pub variances: Vec<f64>,
    /// From a vector to its features.
    projection: Linear,
}

impl PcaFeatures {
    pub fn new(embeddings: Embeddings, training_rows: &[usize]) -> Result<Self> {
        let origin = embeddings.row(training_rows[0]).iter().copied().map(f64::from).collect();
        let mut moments = Moments::new(origin);
        moments.add_rows(training_rows, embeddings.axes, &[] as &[Vec<f64>]);

        let means: Vec<f64> = (0..embeddings.dimension).map(|axis| moments.mean(axis)).collect();
        let pca = if embeddings.count() < LEAST_TO_STANDARDISE {
            StandardisedPca::with_one_scale(&moments, embeddings.dimension)
        } else {
            StandardisedPca::new(&moments, embeddings.dimension)
        };
        let StandardisedPca { mut variances, directions } = pca.ok_or_else(no_training_rows)?;

        // Few rows span few directions, and the weights along the others would be 0.
        variances.retain(|&variance| variance > 1e-10);
        let mut projection = Linear::default();
        for index in 0..variances.len() {
            let direction = directions.col_as_slice(index);
            let intercept = -dot(&means, direction);
            projection.push(Coefficients { intercept, weights: direction.to_vec() });
        }
        projection.push(Coefficients { intercept: 1.0, weights: vec![0.0; embeddings.dimension] });

        let project =
            |axes| projection.predict(embeddings.like(axes)).into_iter().map(|x| x as f32);
        let values = embeddings
            .axes
            .par_chunks(4096 * embeddings.dimension)
            .flat_map_iter(project)
            .collect();
        Ok(Self { values, variances, projection })
    }

    pub fn rows(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.values, dimension: self.variances.len() + 1 }
    }

    /// The coefficients on the axes that come to the same as weights on the features.
    pub fn to_coefficients(&self, weights: &[f64]) -> Coefficients {
        let mut intercept = 0.0;
        let mut on_axes = vec![0.0; self.projection.output(0).1.len()];
        for (feature, weight) in weights.iter().enumerate() {
            let (offset, direction) = self.projection.output(feature);
            intercept += weight * offset;
            for (sum, loading) in on_axes.iter_mut().zip(direction) {
                *sum += weight * loading;
            }
        }
        Coefficients { intercept, weights: on_axes }
    }
}

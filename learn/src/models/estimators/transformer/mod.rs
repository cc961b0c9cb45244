//! The multi-task transformer: its scaling, its rows, and what it tells of the axes.
//!
//! The network itself is the `landql-transformer` crate, which a build may leave out. `network`
//! calls it, and `absent` has the same methods for a build without it.

#[cfg(not(feature = "transformer"))]
mod absent;
#[cfg(feature = "transformer")]
mod network;

use rkyv::{Archive, Deserialize, Serialize};

/// The hyperparameters that the user may choose.
#[derive(Clone, Copy)]
pub struct TransformerSettings {
    /// The study's network and training, rather than the small one.
    pub paper: bool,
    pub epochs: Option<usize>,
}

/// A trained transformer. It is stored alike in every build.
#[derive(Archive, Serialize, Deserialize)]
pub struct Transformer {
    /// The sizes in `landql_transformer::NetworkShape`, after the axes and the outputs.
    sizes: [u32; 6],
    weights: Vec<f32>,
    /// The mean and standard deviation of each axis, and of each output.
    input_scaling: Vec<[f64; 2]>,
    output_scaling: Vec<[f64; 2]>,
}

/// What a transformer tells of the axes, over some rows.
pub(crate) struct Explanation {
    /// For each target, each axis's share of the mean absolute gradient, for a standard deviation
    /// of that axis.
    pub gradient_shares: Vec<Vec<f64>>,
    /// The last layer's.
    pub attention: Vec<f64>,
}

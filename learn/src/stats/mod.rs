//! Statistics on plain arrays, in which NaN is a missing value.
//!
//! `summary` has the plain functions of a slice, and uses nothing else here. Most of the rest is
//! computed from a Gram matrix, [`Moments`]: principal components, least squares, and from those
//! the correlations and their intervals.

mod correlation;
mod correlator;
mod distribution;
pub(crate) mod jackknife;
mod least_squares;
mod missing;
mod moments;
mod pca;
mod rank;
mod resample;
mod summary;
mod values;

pub use self::correlation::{Correlation, pearson};
pub use self::correlator::{Correlator, Resampling};
pub use self::distribution::Distribution;
pub use self::jackknife::{LEAST_UNITS, MANY_UNITS};
pub use self::least_squares::without_controls;
pub use self::missing::{by_gaps, present};
pub use self::moments::Moments;
pub use self::pca::Components;
pub(crate) use self::pca::eigendecomposition;
pub(crate) use self::resample::resampling_pool;
pub use self::summary::{by_size, dot, mean_and_deviation, mix, quantile, spread, sum};
pub use self::values::Values;

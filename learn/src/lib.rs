//! The mathematics, on plain arrays: correlations and their intervals, spatial folds, and the
//! models. It knows nothing of syntax or storage.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

#[cfg(feature = "models")]
pub mod models;
pub mod parallel;
pub mod stats;

//! Files, rasters and remote sources, into tables and out of Arrow batches. It knows nothing of
//! plans: a statement hands it a transaction to fill, or batches to write.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

pub mod export;
pub mod import;
mod raster;

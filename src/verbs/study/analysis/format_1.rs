//! Reads an analysis of format 1.

use landql_storage::{Result, Storable, StoredResult};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Analysis, Profile};
use crate::verbs::study::predictor::Predictor1;

/// That format's layout, which must never change.
#[derive(Archive, Serialize, Deserialize)]
struct Analysis1 {
    spreads: Vec<[f64; 2]>,
    profiles: Vec<Profile>,
    predictor: Predictor1,
    years: Vec<(i32, Vec<Vec<f64>>)>,
    attention: Vec<f64>,
    notes: Vec<String>,
}

impl Storable for Analysis1 {}

pub(super) fn read(file: &StoredResult) -> Result<Analysis> {
    let Analysis1 { spreads, profiles, predictor, years, attention, notes } = file.decode()?;
    Ok(Analysis { spreads, profiles, predictor: predictor.into(), years, attention, notes })
}

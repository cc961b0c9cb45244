//! Reads the models and analyses of format 1.
//!
//! These structs are that format's layout, and must never change. Its folds were of plain blocks,
//! its probabilities were the model's own, and it knew no drift.

use landql_geo::StoredArea;
use landql_learn::models::{Applicability, Blocks, Fit, FoldAssignment, Model, SpatialUnits};
use landql_storage::{Storable, StoredResult};
use rkyv::{Archive, Deserialize, Serialize};

use super::analysis::{Analysis, Profile};
use super::drift::Drift;
use super::layout::Units;
use super::predictor::{Fitted, Predictor};
use super::stored::StoredModel;
use super::target::Target;

#[derive(Archive, Serialize, Deserialize)]
struct StoredModel1 {
    predictor: Predictor1,
    method: String,
    tables: Vec<(String, u64)>,
    synthetic: bool,
}

#[derive(Archive, Serialize, Deserialize)]
struct Analysis1 {
    spreads: Vec<[f64; 2]>,
    profiles: Vec<Profile>,
    predictor: Predictor1,
    years: Vec<(i32, Vec<Vec<f64>>)>,
    attention: Vec<f64>,
    notes: Vec<String>,
}

#[derive(Archive, Serialize, Deserialize)]
struct Predictor1 {
    targets: Vec<Target>,
    scores: Vec<(u64, f64)>,
    dimension: usize,
    group: Option<String>,
    hold_out: Option<StoredArea>,
    sets: Vec<Fitted1>,
}

#[derive(Archive, Serialize, Deserialize)]
struct Fitted1 {
    indexes: Vec<usize>,
    units: Units1,
    dealing: FoldAssignment,
    fits: Vec<Fit1>,
    area: Applicability,
    sampled: bool,
    years: Vec<i32>,
}

#[derive(Archive, Serialize, Deserialize)]
enum Units1 {
    Blocks(Blocks),
    Groups,
    Rows,
}

#[derive(Archive, Serialize, Deserialize)]
struct Fit1 {
    model: Model,
    radii: Vec<f64>,
}

impl Storable for StoredModel1 {}
impl Storable for Analysis1 {}

pub(super) fn model(file: &StoredResult) -> landql_storage::Result<StoredModel> {
    let StoredModel1 { predictor, method, tables, synthetic } = file.decode()?;
    Ok(StoredModel { predictor: predictor.into(), method, tables, synthetic })
}

pub(super) fn analysis(file: &StoredResult) -> landql_storage::Result<Analysis> {
    let Analysis1 { spreads, profiles, predictor, years, attention, notes } = file.decode()?;
    Ok(Analysis { spreads, profiles, predictor: predictor.into(), years, attention, notes })
}

impl From<Predictor1> for Predictor {
    fn from(old: Predictor1) -> Self {
        let Predictor1 { targets, scores, dimension, group, hold_out, sets } = old;
        let sets = sets.into_iter().map(Fitted::from).collect();
        Self { targets, scores, dimension, group, hold_out, sets, drift: Drift::default() }
    }
}

impl From<Fitted1> for Fitted {
    fn from(old: Fitted1) -> Self {
        let Fitted1 { indexes, units, dealing, fits, area, sampled, years } = old;
        let units = match units {
            Units1::Blocks(blocks) => Units::Spatial(SpatialUnits::grid(blocks)),
            Units1::Groups => Units::Groups,
            Units1::Rows => Units::Rows,
        };
        let fits = fits.into_iter().map(|fit| Fit::with_radii(fit.model, &fit.radii)).collect();
        Self { indexes, units, dealing, fits, area, sampled, years, is_of_sample: false }
    }
}

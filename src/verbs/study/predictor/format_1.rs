//! Reads the predictor in a model or an analysis of format 1.
//!
//! These structs are that format's layout, and must never change. Its folds were of plain blocks,
//! its probabilities were the model's own, and it knew no drift.

use landql_geo::StoredArea;
use landql_learn::models::{Applicability, Blocks, Fit, FoldAssignment, Model, SpatialUnits};
use rkyv::{Archive, Deserialize, Serialize};

use super::Predictor;
use super::drift::Drift;
use super::fitted::FittedSet;
use crate::verbs::study::{Features, Target, Units};

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Predictor1 {
    targets: Vec<Target>,
    scores: Vec<(u64, f64)>,
    dimension: usize,
    group: Option<String>,
    hold_out: Option<StoredArea>,
    sets: Vec<FittedSet1>,
}

#[derive(Archive, Serialize, Deserialize)]
struct FittedSet1 {
    indexes: Vec<usize>,
    units: Units1,
    assignment: FoldAssignment,
    fits: Vec<Fit1>,
    area: Applicability,
    area_is_sampled: bool,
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

impl From<Predictor1> for Predictor {
    fn from(old: Predictor1) -> Self {
        let Predictor1 { targets, scores, dimension, group, hold_out, sets } = old;
        let sets = sets.into_iter().map(FittedSet::from).collect();
        Self {
            targets,
            scores,
            dimension,
            features: Features::default(),
            group,
            hold_out,
            sets,
            drift: Drift::default(),
            training_sites: None,
        }
    }
}

impl From<FittedSet1> for FittedSet {
    fn from(old: FittedSet1) -> Self {
        let FittedSet1 { indexes, units, assignment, fits, area, area_is_sampled, years } = old;
        let units = match units {
            Units1::Blocks(blocks) => Units::Spatial(SpatialUnits::grid(blocks)),
            Units1::Groups => Units::Groups,
            Units1::Rows => Units::Rows,
        };
        let fits = fits.into_iter().map(|fit| Fit::with_radii(fit.model, &fit.radii)).collect();
        Self {
            indexes,
            units,
            assignment,
            fits,
            area,
            area_is_sampled,
            years,
            omits_measured_rows: false,
        }
    }
}

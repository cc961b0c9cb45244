//! Which rows are left out together, and which fold each such unit is in.

use landql_core::words::counted;
use landql_core::{Context, Error, Options, Result};
use landql_geo::Area;
use landql_learn::models::{Blocks, FoldAssignment, Partition, SpatialUnits};
use landql_learn::stats::LEAST_UNITS;
use rkyv::{Archive, Deserialize, Serialize};

use crate::verbs::rows::{Locations, hash};
use crate::verbs::sampling::RowArrays;

/// The fewest measurements that a target needs.
pub(super) const LEAST_ROWS: usize = 10;

/// How the user wants the folds made.
#[derive(Clone)]
pub(crate) struct FoldDesign {
    pub folds: usize,
    pub blocks: Option<Blocks>,
    pub buffer_km: f64,
    pub hold_out: Option<Area>,
    pub is_grouped: bool,
    pub seed: u64,
}

/// What is left out together.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) enum Units {
    Spatial(SpatialUnits),
    Groups,
    /// Single rows, told by their vectors so that copies stay together.
    Rows,
}

/// Units, and which fold each is in.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct FoldLayout {
    pub units: Units,
    pub assignment: FoldAssignment,
    /// How many units there are, and of what kind, in words.
    description: String,
}

/// The grid that the option `block_deg` or `block_km` gives.
pub(crate) fn stated_blocks(options: &Options) -> Result<Option<Blocks>> {
    let degrees = options.number("block_deg", 1e-6..=360.0)?;
    let km = options.number("block_km", 1e-3..=20_000.0)?;
    if degrees.is_some() && km.is_some() {
        return Err(Error::invalid("give block_deg or block_km, not both"));
    }
    Ok(degrees.map(Blocks::Degrees).or(km.map(Blocks::Km)))
}

pub(super) fn is_held_out(area: Option<&Area>, locations: &Locations, row: usize) -> bool {
    area.is_some_and(|area| locations.point(row).is_some_and(|point| area.contains(point)))
}

pub(super) fn too_few_rows(rows: usize, least: usize) -> Error {
    Error::invalid(format!("it has {} to train on, and needs {least}", counted(rows, "row")))
}

impl Units {
    /// The key of a row's unit; `None` if it lacks the coordinates or the group to tell.
    pub fn key(&self, rows: &RowArrays, row: usize) -> Option<u64> {
        match self {
            Self::Spatial(units) => rows.locations.point(row).map(|point| units.key(point)),
            Self::Groups => rows.locations.groups.get(row).copied(),
            Self::Rows => {
                let vector = rows.data.embeddings().row(row);
                Some(hash(vector.iter().map(|axis| axis.to_bits())))
            }
        }
    }
}

impl FoldLayout {
    /// Says what the folds are made of.
    pub fn note(&self, context: &Context) {
        let folds = self.assignment.folds();
        context.note(format!("the {folds} folds are made of {}", self.description));
    }
}

impl FoldDesign {
    /// Says why so many rows, of which some are for training, will not do.
    pub(super) fn require_enough(&self, training: u64, rows: u64) -> Result<()> {
        let least = LEAST_ROWS.max(self.folds);
        if training < least as u64 {
            return Err(too_few_rows(training as usize, least));
        }
        if training == rows && self.hold_out.is_some() {
            return Err(Error::invalid("none of its measurements is in the area to hold out"));
        }
        Ok(())
    }

    /// Assigns spatial units to folds, or says why it cannot.
    pub fn spatial_layout(&self, partition: &Partition, context: &Context) -> Result<FoldLayout> {
        if let Some(blocks) = partition.shrunken_blocks() {
            context.note(format!(
                "the sites lie in few places, so blocks shrank to {blocks} to divide them, and \
                scores say nothing of other places; OPTIONS (group = column) keeps the rows of a \
                field or a plot together"
            ));
        }

        // Blocks of a stated size that are too few for the folds are a mistake in that size.
        let least_folds = if self.blocks.is_some() { self.folds } else { LEAST_UNITS };
        Ok(FoldLayout {
            units: Units::Spatial(partition.units.clone()),
            assignment: self.assign(partition.sizes.iter().copied(), least_folds, "block")?,
            description: partition.to_string(),
        })
    }

    /// The same for groups or single rows, given the key of each training row.
    pub fn keyed_layout(
        &self,
        units: Units,
        keys: impl Iterator<Item = u64> + Clone,
    ) -> Result<FoldLayout> {
        let noun = if let Units::Groups = units { "group" } else { "distinct row" };
        let assignment = self.assign(keys.map(|key| (key, 1)), LEAST_UNITS, noun)?;
        let description = counted(assignment.units(), noun);
        Ok(FoldLayout { units, assignment, description })
    }

    /// Assigns units that are given with their numbers of rows, or says why it cannot. With fewer
    /// units than folds, each is a fold, so long as that makes `least_folds`.
    fn assign(
        &self,
        sizes: impl Iterator<Item = (u64, u64)> + Clone,
        least_folds: usize,
        noun: &str,
    ) -> Result<FoldAssignment> {
        let assigned = match FoldAssignment::new(sizes.clone(), self.folds, self.seed) {
            Err(units) if units >= least_folds => FoldAssignment::new(sizes, units, self.seed),
            assigned => assigned,
        };
        assigned.map_err(|units| {
            let units = counted(units, noun);
            Error::invalid(format!("its rows make {units}, too few for {} folds", self.folds))
        })
    }
}

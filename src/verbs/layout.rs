//! Which rows are left out together, and which fold each is in.

use landql_storage::Watch;
use rayon::prelude::*;
use rkyv::{Archive, Deserialize, Serialize};

use super::sample::{Reader, Sample, Whereabouts, hash};
use crate::context::Context;
use crate::geo::{Area, Point};
use crate::models::{Blocks, Dealing, Folds, reduce};
use crate::plan::Options;
use crate::words::counted;
use crate::{Error, Result};

pub(super) const LEAST_ROWS: usize = 10;

/// How the user wants rows dealt.
#[derive(Clone)]
pub(super) struct Design {
    pub folds: usize,
    pub blocks: Option<Blocks>,
    pub buffer_km: f64,
    pub hold_out: Option<Area>,
    pub grouped: bool,
    pub seed: u64,
}

/// What is left out together.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
pub(super) enum Units {
    Blocks(Blocks),
    Groups,
    /// Single rows, told by their vectors so that copies stay together.
    Rows,
}

/// Some rows, dealt.
pub(super) struct Layout {
    pub units: Units,
    pub dealing: Dealing,
    pub folds: Folds,
    /// For each row, what stands for its unit when units are resampled.
    pub pools: Vec<u64>,
}

pub(super) fn blocks(options: &Options) -> Result<Option<Blocks>> {
    match (options.number("block_deg", 1e-6..=360.0)?, options.number("block_km", 1e-3..=20_000.0)?)
    {
        (Some(_), Some(_)) => Err(Error::invalid("give block_deg or block_km, not both")),
        (degrees, km) => Ok(degrees.map(Blocks::Degrees).or(km.map(Blocks::Km))),
    }
}

pub(super) fn is_held_out(area: Option<&Area>, at: &Whereabouts, row: usize) -> bool {
    area.is_some_and(|area| at.point(row).is_some_and(|point| area.contains(point)))
}

impl Units {
    pub fn of(self, sample: &Sample, row: usize) -> Option<u64> {
        match self {
            Self::Blocks(blocks) => sample.at.point(row).map(|point| blocks.key(point)),
            Self::Groups => sample.at.groups.get(row).copied(),
            Self::Rows => {
                Some(hash(sample.data.embeddings().row(row).iter().map(|axis| axis.to_bits())))
            }
        }
    }

    /// What `VALIDATE` calls a test on these.
    pub fn scope(self) -> &'static str {
        match self {
            Self::Blocks(_) => "blocks",
            Self::Groups => "groups",
            Self::Rows => "random",
        }
    }
}

impl Design {
    /// Deals some rows: all or none have coordinates, unless they are grouped. The inner error says
    /// why they cannot be dealt.
    pub fn layout(
        &self,
        rows: &Reader,
        at: &Whereabouts,
        context: &Context,
    ) -> Result<Result<Layout>> {
        let count = rows.pieces.rows();
        let held_out =
            Vec::from_iter((0..count).map(|row| is_held_out(self.hold_out.as_ref(), at, row)));
        let training = (0..count).filter(|&row| !held_out[row]);
        if let Err(why) = self.check_enough(training.clone().count(), count) {
            return Ok(Err(why));
        }
        let (units, mut keys) = if self.grouped {
            (Units::Groups, at.groups.clone())
        } else if at.point(0).is_some() {
            let blocks = self.blocks_for(training.clone().map(|row| at.points[row]), context);
            (Units::Blocks(blocks), at.points.par_iter().map(|&point| blocks.key(point)).collect())
        } else {
            context.note(
                "without coordinates the folds are random, which flatters a model if rows are \
                alike; OPTIONS (group = column) keeps such rows together",
            );
            (Units::Rows, vector_keys(rows, context)?)
        };
        let dealing = match self.deal(training.map(|row| (keys[row], 1)), units) {
            Ok(dealing) => dealing,
            Err(why) => return Ok(Err(why)),
        };
        let mut folds = Folds::dealt(self.folds, &dealing, &keys, &held_out);
        drop(held_out);
        if self.buffer_km > 0.0 {
            context.begin("Finding the buffers", 0);
            folds.buffer(&at.points, self.buffer_km, context)?;
        }
        dealing.pool(&mut keys);
        Ok(Ok(Layout { units, dealing, folds, pools: keys }))
    }

    /// Says why so many rows, of which some are for training, will not do.
    pub fn check_enough(&self, training: usize, all: usize) -> Result<()> {
        let least = LEAST_ROWS.max(self.folds);
        if training < least {
            return Err(too_few(training, least));
        }
        if training == all && self.hold_out.is_some() {
            return Err(Error::invalid("none of its measurements is in the area to hold out"));
        }
        Ok(())
    }

    /// Blocks shrink until the rows fill this many.
    pub fn blocks_wanted(&self) -> usize {
        2 * self.folds
    }

    pub fn blocks_for(
        &self,
        training: impl Iterator<Item = Point> + Clone,
        context: &Context,
    ) -> Blocks {
        let blocks = self.blocks.unwrap_or_else(|| Blocks::fitting(training, self.blocks_wanted()));
        if self.blocks.is_none() && blocks != Blocks::USUAL {
            context.note(format!(
                "the area is small, so blocks shrank to {blocks}; scores say nothing of places \
                further apart"
            ));
        }
        blocks
    }

    /// Deals units that are given with their numbers of rows, or says why it cannot.
    pub fn deal(&self, sizes: impl Iterator<Item = (u64, u64)>, units: Units) -> Result<Dealing> {
        let unit = match units {
            Units::Blocks(_) => "block",
            Units::Groups => "group",
            Units::Rows => "distinct row",
        };
        Dealing::new(sizes, self.folds, self.seed).map_err(|few| {
            let few = counted(few, unit);
            Error::invalid(format!("its rows make {few}, too few for {} folds", self.folds))
        })
    }
}

pub(super) fn too_few(rows: usize, least: usize) -> Error {
    Error::invalid(format!("it has {} to train on, and needs {least}", counted(rows, "row")))
}

fn vector_keys(Reader { pieces, wanted }: &Reader, context: &Context) -> Result<Vec<u64>> {
    let of_piece = |piece| {
        let sample = wanted.read(pieces, piece)?;
        Ok(Vec::from_iter((0..sample.data.rows).filter_map(|row| Units::Rows.of(&sample, row))))
    };
    let mut keys = Vec::with_capacity(pieces.rows());
    context.begin("Reading", pieces.count() as u64);
    reduce(pieces.count(), usize::MAX, context, of_piece, |more| {
        keys.extend(more);
        Ok(())
    })?;
    Ok(keys)
}

//! Which rows are left out together, and which fold each is in.

use landql_core::words::counted;
use landql_core::{Context, Error, Options, Result};
use landql_geo::Area;
use landql_learn::models::{
    Blocks, Census, FoldAssignment, Folds, Partition, SpatialUnits, reduce,
};
use landql_learn::stats::LEAST_UNITS;
use rkyv::{Archive, Deserialize, Serialize};

use super::sample::{Reader, Sample, Whereabouts, hash};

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
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) enum Units {
    Spatial(SpatialUnits),
    Groups,
    /// Single rows, told by their vectors so that copies stay together.
    Rows,
}

/// Units, and which fold each is in.
#[derive(Clone)]
pub(super) struct Layout {
    pub units: Units,
    pub dealing: FoldAssignment,
    /// How many units there are, and of what kind, in words.
    pub description: String,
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
    pub fn of(&self, sample: &Sample, row: usize) -> Option<u64> {
        match self {
            Self::Spatial(units) => sample.at.point(row).map(|point| units.key(point)),
            Self::Groups => sample.at.groups.get(row).copied(),
            Self::Rows => {
                Some(hash(sample.data.embeddings().row(row).iter().map(|axis| axis.to_bits())))
            }
        }
    }

    /// What `VALIDATE` calls a test on these.
    pub fn scope(&self) -> &'static str {
        match self {
            Self::Spatial(_) => "blocks",
            Self::Groups => "groups",
            Self::Rows => "random",
        }
    }
}

impl Layout {
    /// Says what the folds are made of.
    pub fn note(&self, context: &Context) {
        context.note(format!(
            "the {} folds are made of {}",
            self.dealing.folds(),
            self.description
        ));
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
    ) -> Result<Result<(Layout, Folds)>> {
        let count = rows.pieces.rows();
        let held_out =
            Vec::from_iter((0..count).map(|row| is_held_out(self.hold_out.as_ref(), at, row)));
        let training = (0..count).filter(|&row| !held_out[row]);
        if let Err(why) = self.check_enough(training.clone().count(), count) {
            return Ok(Err(why));
        }

        let by_keys = |units: Units, keys: Vec<u64>, noun: &str| {
            let sizes = training.clone().map(|row| (keys[row], 1));
            let dealing = self.deal(sizes, LEAST_UNITS, noun)?;
            let description = counted(dealing.units(), noun);
            Ok((Layout { units, dealing, description }, keys))
        };
        let dealt = if self.grouped {
            by_keys(Units::Groups, at.groups.clone(), "group")
        } else if at.point(0).is_some() {
            let census = |grid| {
                context.check()?;
                Ok(Census::new(grid, &at.points, |row| held_out[row]))
            };
            let partition = self.partition(census, context)?;
            self.deal_partition(&partition).map(|layout| (layout, partition.units.keys(&at.points)))
        } else {
            context.note(
                "without coordinates the folds are random, which flatters a model if rows are \
                alike; OPTIONS (group = column) keeps such rows together",
            );
            by_keys(Units::Rows, vector_keys(rows, context)?, "distinct row")
        };
        let (layout, keys) = match dealt {
            Ok(dealt) => dealt,
            Err(why) => return Ok(Err(why)),
        };

        let mut folds = Folds::dealt(&layout.dealing, keys, &held_out);
        if self.buffer_km > 0.0 {
            context.begin("Finding the buffers", 0);
            folds.buffer(&at.points, self.buffer_km, context)?;
        }
        Ok(Ok((layout, folds)))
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

    /// Divides rows into spatial units, two for each fold if it can. `census` counts them in a grid.
    pub fn partition(
        &self,
        census: impl FnMut(Blocks) -> Result<Census>,
        context: &Context,
    ) -> Result<Partition> {
        let partition = Partition::new(self.blocks, 2 * self.folds, census)?;
        if let Some(blocks) = partition.shrunken_blocks() {
            context.note(format!(
                "the sites lie in few places, so blocks shrank to {blocks} to divide them, and \
                scores say nothing of other places; OPTIONS (group = column) keeps the rows of a \
                field or a plot together"
            ));
        }
        Ok(partition)
    }

    /// Deals spatial units into folds, or says why it cannot.
    pub fn deal_partition(&self, partition: &Partition) -> Result<Layout> {
        // Blocks of a stated size that are too few for the folds are a mistake in that size.
        let least_folds = if self.blocks.is_some() { self.folds } else { LEAST_UNITS };
        Ok(Layout {
            units: Units::Spatial(partition.units.clone()),
            dealing: self.deal(partition.sizes.iter().copied(), least_folds, "block")?,
            description: partition.to_string(),
        })
    }

    /// Deals units that are given with their numbers of rows, or says why it cannot. With fewer
    /// units than folds, each is a fold, so long as that makes `least_folds`.
    fn deal(
        &self,
        sizes: impl Iterator<Item = (u64, u64)> + Clone,
        least_folds: usize,
        noun: &str,
    ) -> Result<FoldAssignment> {
        let dealt = match FoldAssignment::new(sizes.clone(), self.folds, self.seed) {
            Err(units) if units >= least_folds => FoldAssignment::new(sizes, units, self.seed),
            dealt => dealt,
        };
        dealt.map_err(|few| {
            let few = counted(few, noun);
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

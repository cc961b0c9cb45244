//! Keeps a pixel that lies in overlapping polygons from training more than once.
//!
//! Such a pixel has a row for each polygon, all with the same site and year. If their labels agree,
//! the first row stands for the pixel. If they differ, none is believed.
//!
//! A sample may hold just one of a pixel's rows, so they are looked for among all the rows that it
//! was drawn from. Only the sample's own sites are kept in memory, and labels are read only if some
//! of those do have several rows.

use std::sync::Arc;

use ahash::{AHashMap, AHashSet};
use arrow::buffer::BooleanBuffer;
use landql_core::value::vector_values;
use landql_core::words::counted;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Batch, Batches, Expr, Pieces, Plan};

use super::pieces::StudyRows;
use crate::verbs::rows::{Locations, hash};
use crate::verbs::sampling::{ArrayColumns, Series};

/// Where to look for the other rows of a study's pixels.
pub(super) struct Overlaps<'a> {
    /// What the study's rows are a sample of, if they are only that.
    pub population: Option<&'a Plan>,
    pub columns: &'a ArrayColumns,
    pub targets: Vec<&'a Series>,
    pub context: &'a Arc<Context>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SiteYear {
    site: [u64; 2],
    year: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pixel {
    at: SiteYear,
    /// A hash of its vector, if there is no column to tell a site's years apart. Otherwise 0.
    vector: u64,
}

/// What the rows of one pixel say of one target.
#[derive(Clone)]
enum Labelling {
    Unlabelled,
    Once(Value),
    Agreed(Value),
    Disputed,
}

/// `None` for a row that is in no polygon.
fn site_year(locations: &Locations, row: usize) -> Option<SiteYear> {
    locations.polygon(row)?;
    Some(SiteYear { site: locations.point(row)?.key(), year: locations.year(row) })
}

impl Overlaps<'_> {
    /// Takes the labels from the rows that are not to train, and notes how many pixels that was for.
    pub fn resolve(&self, rows: &mut StudyRows) -> Result<()> {
        let shared = self.shared_sites(rows)?;
        if shared.is_empty() {
            return Ok(());
        }
        let labellings = self.labellings(&rows.pieces, &shared)?;

        let mut shared_rows = Vec::new();
        for piece in 0..rows.pieces.count() {
            let batch = rows.pieces.read(piece, self.pixel_exprs())?;
            let start = rows.pieces.starts()[piece];
            let pixels = self.pixels_at(&shared, &batch)?;
            shared_rows.extend(pixels.into_iter().map(|(row, pixel)| (start + row, pixel)));
        }

        for (target, presence) in rows.presence.iter_mut().enumerate() {
            let mut trains: Vec<bool> = presence.iter().collect();
            let mut agreed = AHashSet::new();
            let mut disputed = AHashSet::new();
            for &(row, pixel) in shared_rows.iter().filter(|&&(row, _)| presence.value(row)) {
                match labellings.get(&pixel).map(|of_targets| &of_targets[target]) {
                    Some(Labelling::Agreed(_)) => trains[row] = agreed.insert(pixel),
                    Some(Labelling::Disputed) => {
                        disputed.insert(pixel);
                        trains[row] = false;
                    }
                    _ => {}
                }
            }
            *presence = BooleanBuffer::from(trains);
            self.note(&self.targets[target].name, disputed.len(), agreed.len());
        }
        Ok(())
    }

    /// Those of the study's sites that have several rows in a year.
    fn shared_sites(&self, rows: &StudyRows) -> Result<AHashSet<SiteYear>> {
        let sites = (0..rows.pieces.rows()).filter_map(|row| site_year(&rows.locations, row));
        let mut counts: AHashMap<SiteYear, u32> = sites.map(|site| (site, 0)).collect();
        if counts.is_empty() {
            return Ok(AHashSet::new());
        }

        let mut count = |locations: &Locations| {
            for site in (0..locations.points.len()).filter_map(|row| site_year(locations, row)) {
                counts.entry(site).and_modify(|rows| *rows += 1);
            }
        };
        let location = &self.columns.location;
        match self.population {
            Some(plan) => {
                for batch in self.run(plan, location.exprs())? {
                    count(&location.evaluate(&batch?)?);
                }
            }
            None => count(&rows.locations),
        }
        Ok(counts.into_iter().filter(|&(_, rows)| rows > 1).map(|(site, _)| site).collect())
    }

    /// For each pixel at the shared sites, that of each target.
    fn labellings(
        &self,
        pieces: &Pieces,
        shared: &AHashSet<SiteYear>,
    ) -> Result<AHashMap<Pixel, Vec<Labelling>>> {
        let exprs = || self.pixel_exprs().chain(self.targets.iter().map(|target| &target.expr));
        let unlabelled = || vec![Labelling::Unlabelled; self.targets.len()];

        let mut labellings = AHashMap::new();
        let mut add = |batch: Result<Batch>| -> Result<()> {
            let batch = batch?;
            let pixels = self.pixels_at(shared, &batch)?;
            for (index, target) in self.targets.iter().enumerate() {
                let values = target.expr.evaluate(&batch)?;
                for &(row, pixel) in &pixels {
                    let of_targets = labellings.entry(pixel).or_insert_with(unlabelled);
                    of_targets[index].add(Value::of(&values, row));
                }
            }
            Ok(())
        };
        match self.population {
            Some(plan) => self.run(plan, exprs())?.try_for_each(add)?,
            None => (0..pieces.count()).try_for_each(|piece| add(pieces.read(piece, exprs())))?,
        }
        Ok(labellings)
    }

    /// The embedding, if it takes that to tell pixels apart: a subquery may have dropped the year.
    fn embedding(&self) -> Option<&Expr> {
        self.columns.embedding.as_ref().filter(|_| self.columns.location.year.is_none())
    }

    fn pixel_exprs(&self) -> impl Iterator<Item = &Expr> {
        self.columns.location.exprs().chain(self.embedding())
    }

    /// The rows of a batch that are at some sites, each with its pixel.
    fn pixels_at(&self, sites: &AHashSet<SiteYear>, batch: &Batch) -> Result<Vec<(usize, Pixel)>> {
        self.context.check()?;
        let locations = self.columns.location.evaluate(batch)?;
        let vectors = self.embedding().map(|embedding| embedding.evaluate(batch)).transpose()?;
        let (axes, dimension) =
            vectors.as_ref().map_or((&[][..], 0), |vectors| vector_values(vectors));

        let pixel_of = |row: usize| {
            let at = site_year(&locations, row).filter(|site| sites.contains(site))?;
            let vector = &axes[row * dimension..][..dimension];
            Some((row, Pixel { at, vector: hash(vector.iter().map(|axis| axis.to_bits())) }))
        };
        Ok((0..batch.rows).filter_map(pixel_of).collect())
    }

    /// All of a plan's rows, with the columns that some expressions need.
    fn run<'a>(&self, plan: &Plan, exprs: impl Iterator<Item = &'a Expr>) -> Result<Batches> {
        plan.run(&Expr::need(exprs, plan.needing([])), self.context)
    }

    fn note(&self, target: &str, disputed: usize, agreed: usize) {
        let mut outcomes = Vec::new();
        if disputed > 0 {
            let pixels = counted(disputed, "pixel");
            outcomes.push(format!("{pixels} with different values of {target} took no part"));
        }
        if agreed > 0 {
            let pixels = counted(agreed, "pixel");
            outcomes.push(format!("{pixels} with the same value of {target} counted once"));
        }
        if !outcomes.is_empty() {
            self.context.note(format!("where polygons overlap, {}", outcomes.join(", and ")));
        }
    }
}

impl Labelling {
    fn add(&mut self, label: Value) {
        if label == Value::Null || label.as_f64().is_some_and(|number| !number.is_finite()) {
            return;
        }
        *self = match self {
            Self::Unlabelled => Self::Once(label),
            Self::Once(first) | Self::Agreed(first) if *first == label => Self::Agreed(label),
            _ => Self::Disputed,
        };
    }
}

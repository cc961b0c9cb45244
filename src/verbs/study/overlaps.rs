//! Keeps a pixel that lies in overlapping polygons from training more than once.
//!
//! Such a pixel has a row for each polygon, all with the same site and year. If their labels agree,
//! the first row stands for the pixel. If they differ, none is believed.
//!
//! A sample may hold just one of a pixel's rows, so they are looked for among all the rows that it
//! was drawn from. Only the sample's own pixels are kept in memory, and labels are read only if some
//! of those do have several rows.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::BooleanBufferBuilder;
use landql_core::words::counted;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Batch, Batches, Expr, Pieces, Plan};

use super::pieces::StudyRows;
use crate::verbs::rows::{LocationColumns, Locations};
use crate::verbs::sampling::Series;

/// A site in a year.
type Pixel = ([u64; 2], Option<i32>);

/// Where to look for the other rows of a study's pixels.
pub(super) struct Overlaps<'a> {
    /// What the study's rows are a sample of, if they are only that.
    pub population: Option<&'a Plan>,
    pub location: &'a LocationColumns,
    pub targets: Vec<&'a Series>,
    pub context: &'a Arc<Context>,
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
fn pixel(locations: &Locations, row: usize) -> Option<Pixel> {
    locations.polygon(row)?;
    Some((locations.point(row)?.key(), locations.year(row)))
}

impl Overlaps<'_> {
    /// Takes the labels from the rows that are not to train, and notes how many pixels that was for.
    pub fn resolve(&self, rows: &mut StudyRows) -> Result<()> {
        let shared = self.shared_pixels(rows)?;
        if shared.is_empty() {
            return Ok(());
        }
        let labellings = self.labellings(&rows.pieces, &shared)?;

        for (target, presence) in rows.presence.iter_mut().enumerate() {
            let mut kept = BooleanBufferBuilder::new(presence.len());
            kept.append_buffer(presence);
            let mut is_taken = vec![false; shared.len()];
            for row in presence.set_indices() {
                let index = pixel(&rows.locations, row).and_then(|pixel| shared.get(&pixel));
                let Some(&index) = index else { continue };
                let is_disputed = matches!(labellings[target][index], Labelling::Disputed);
                kept.set_bit(row, !is_disputed && !is_taken[index]);
                is_taken[index] = true;
            }
            *presence = kept.finish();
            self.note(&self.targets[target].name, &labellings[target]);
        }
        Ok(())
    }

    /// Those of the study's pixels that have several rows, each with an index.
    fn shared_pixels(&self, rows: &StudyRows) -> Result<AHashMap<Pixel, usize>> {
        let pixels = (0..rows.pieces.rows()).filter_map(|row| pixel(&rows.locations, row));
        let mut counts: AHashMap<Pixel, u32> = pixels.map(|pixel| (pixel, 0)).collect();
        if counts.is_empty() {
            return Ok(AHashMap::new());
        }

        let mut count = |locations: &Locations| {
            for pixel in (0..locations.points.len()).filter_map(|row| pixel(locations, row)) {
                counts.entry(pixel).and_modify(|rows| *rows += 1);
            }
        };
        match self.population {
            Some(plan) => {
                for batch in self.run(plan, [])? {
                    count(&self.location.evaluate(&batch?)?);
                }
            }
            None => count(&rows.locations),
        }

        let shared = counts.into_iter().filter(|&(_, rows)| rows > 1);
        Ok(shared.map(|(pixel, _)| pixel).zip(0..).collect())
    }

    /// For each target, that of each shared pixel.
    fn labellings(
        &self,
        pieces: &Pieces,
        shared: &AHashMap<Pixel, usize>,
    ) -> Result<Vec<Vec<Labelling>>> {
        let exprs = || self.targets.iter().map(|target| &target.expr);
        let mut labellings = vec![vec![Labelling::Unlabelled; shared.len()]; self.targets.len()];
        let mut add = |batch: Batch| {
            self.context.check()?;
            let locations = self.location.evaluate(&batch)?;
            let index_of = |row| Some((row, *shared.get(&pixel(&locations, row)?)?));
            let shared_rows: Vec<(usize, usize)> = (0..batch.rows).filter_map(index_of).collect();

            for (expr, labellings) in exprs().zip(&mut labellings) {
                let values = expr.evaluate(&batch)?;
                for &(row, index) in &shared_rows {
                    labellings[index].add(Value::of(&values, row));
                }
            }
            Ok(())
        };

        match self.population {
            Some(plan) => self.run(plan, exprs())?.try_for_each(|batch| add(batch?))?,
            None => (0..pieces.count()).try_for_each(|piece| -> Result<()> {
                add(pieces.read(piece, self.location.exprs().chain(exprs()))?)
            })?,
        }
        Ok(labellings)
    }

    /// All of a plan's rows, with their locations and some more columns.
    fn run<'a>(&'a self, plan: &Plan, more: impl IntoIterator<Item = &'a Expr>) -> Result<Batches> {
        plan.run(&Expr::need(self.location.exprs().chain(more), plan.needing([])), self.context)
    }

    fn note(&self, target: &str, labellings: &[Labelling]) {
        let disputed = labellings.iter().filter(|it| matches!(it, Labelling::Disputed)).count();
        let agreed = labellings.iter().filter(|it| matches!(it, Labelling::Agreed(_))).count();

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

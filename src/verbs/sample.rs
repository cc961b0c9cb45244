//! Gathers a verb's input rows into arrays: all of them, or a seeded sample of a large table.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use arrow::array::Array;
use rayon::prelude::*;

use super::Series;
use crate::context::Context;
use crate::exec::{self, Batch, Expr, Op, Plan};
use crate::geo::Point;
use crate::models::Embeddings;
use crate::plan::Options;
use crate::value::{numbers, vector_values};
use crate::words::{counted, grouped};
use crate::{Result, Value};

/// The most values that a sample holds unless more are asked for.
const MOST_VALUES: usize = 100_000_000;

/// Which columns of a plan to gather, beside the series.
#[derive(Clone, Default)]
pub(super) struct Wanted {
    pub embedding: Option<usize>,
    pub coordinates: Option<[usize; 2]>,
    pub year: Option<usize>,
    pub group: Option<Expr>,
}

/// Rows as arrays, in which NaN is a missing value.
#[derive(Default)]
pub(super) struct Sample {
    pub rows: usize,
    pub columns: Vec<Vec<f64>>,
    axes: Vec<f32>,
    dimension: usize,
    pub points: Vec<Point>,
    /// A hash of each row's group, and the value that each hash stands for.
    pub groups: Vec<u64>,
    pub group_values: ahash::AHashMap<u64, Value>,
    /// The years that occur.
    pub years: BTreeSet<i64>,
}

impl Wanted {
    pub fn needed(&self, plan: &Plan, series: &[Expr]) -> exec::Needed {
        Expr::need(
            series.iter().chain(&self.group),
            plan.needing(
                self.coordinates.into_iter().flatten().chain(self.embedding).chain(self.year),
            ),
        )
    }
}

pub(super) fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Sample {
    /// Adds a batch's rows. An infinite value counts as missing.
    pub fn add(&mut self, batch: &Batch, wanted: &Wanted, series: &[Expr]) -> Result<()> {
        self.rows += batch.rows;
        self.columns.resize(series.len(), Vec::new());
        self.columns.par_iter_mut().zip(series).with_min_len(8).try_for_each(
            |(column, expr)| {
                column.extend(
                    numbers(&expr.evaluate(batch)?)
                        .into_iter()
                        .map(|value| if value.is_finite() { value } else { f64::NAN }),
                );
                Result::Ok(())
            },
        )?;
        if let Some((axes, dimension)) =
            wanted.embedding.map(|column| vector_values(batch.column(column)))
        {
            self.axes.extend(axes);
            self.dimension = dimension;
        }
        if let Some([lons, lats]) =
            wanted.coordinates.map(|columns| columns.map(|column| numbers(batch.column(column))))
        {
            self.points.extend(lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat }));
        }
        if let Some(groups) =
            wanted.group.as_ref().map(|group| group.evaluate(batch)).transpose()?
        {
            for value in (0..groups.len()).map(|row| Value::of(&groups, row)) {
                self.groups.push(hash(value.literal()));
                self.group_values.entry(self.groups[self.groups.len() - 1]).or_insert(value);
            }
        }
        if let Some(years) = wanted.year.map(|column| numbers(batch.column(column))) {
            self.years.extend(
                years.chunk_by(f64::eq).filter(|same| !same[0].is_nan()).map(|same| same[0] as i64),
            );
        }
        Ok(())
    }

    pub fn embeddings(&self) -> Embeddings<'_> {
        Embeddings { axes: &self.axes, dimension: self.dimension }
    }

    pub fn slices(&self, columns: impl IntoIterator<Item = usize>) -> Vec<&[f64]> {
        columns.into_iter().map(|column| &self.columns[column][..]).collect()
    }

    /// Some of the rows, with some of the columns.
    pub fn subset(&self, rows: &[usize], columns: impl Iterator<Item = usize>) -> Self {
        fn pick<T: Copy>(values: &[T], rows: &[usize]) -> Vec<T> {
            rows.iter().filter_map(|&row| values.get(row).copied()).collect()
        }
        let mut axes = Vec::with_capacity(rows.len() * self.dimension);
        rows.iter().for_each(|&row| axes.extend(self.embeddings().row(row)));
        let columns = columns.map(|column| pick(&self.columns[column], rows)).collect();
        Self {
            rows: rows.len(),
            columns,
            axes,
            dimension: self.dimension,
            points: pick(&self.points, rows),
            groups: pick(&self.groups, rows),
            group_values: Default::default(),
            years: self.years.clone(),
        }
    }

    /// Whether a row has coordinates.
    pub fn is_placed(&self, row: usize) -> bool {
        self.points.get(row).is_some_and(|point| !(point.lon + point.lat).is_nan())
    }
}

/// Draws samples of a plan's rows.
#[derive(Clone)]
pub(super) struct Sampler {
    pub plan: Plan,
    pub wanted: Wanted,
    /// The most rows, if the user has said.
    most: Option<usize>,
    usual: usize,
    pub seed: u64,
}

impl Sampler {
    pub const OPTIONS: [&str; 2] = ["sample", "seed"];

    pub fn new(plan: Plan, wanted: Wanted, options: &Options, usual: usize) -> Result<Self> {
        let (most, seed) = (
            options.count("sample", 10..=u32::MAX as usize)?,
            options.count("seed", 0..=u32::MAX as usize)?,
        );
        // A subquery's row may lack an embedding.
        let nullable = wanted
            .embedding
            .filter(|_| plan.as_scan().is_none())
            .map(|column| Expr::column(&plan.fields, column).not_null());
        Ok(Self {
            plan: plan.filtered(nullable.into_iter().collect()),
            wanted,
            most,
            usual,
            seed: seed.unwrap_or(0) as u64,
        })
    }

    /// A sample with these columns, and how many rows it was drawn from.
    fn draw(
        &self,
        plan: &Plan,
        series: &[Expr],
        context: &Arc<Context>,
    ) -> Result<(Sample, usize)> {
        let dimension = self
            .wanted
            .embedding
            .map_or(0, |column| plan.fields[column].kind.dimension().unwrap_or(0));
        let most =
            self.most.unwrap_or(self.usual.min(MOST_VALUES / (series.len() + dimension).max(1)));
        let (batches, total) =
            exec::sample(plan, &self.wanted.needed(plan, series), most, self.seed, context)?;
        let rows = total.min(most);
        let mut sample = Sample {
            columns: series.iter().map(|_| Vec::with_capacity(rows)).collect(),
            axes: Vec::with_capacity(rows * dimension),
            dimension,
            ..Sample::default()
        };
        for batch in batches {
            sample.add(&batch?, &self.wanted, series)?;
        }
        if sample.rows < total {
            context.note(format!(
                "from a random sample of {} of the {}; OPTIONS (sample = n) changes that",
                grouped(sample.rows),
                counted(total, "row")
            ));
        }
        Ok((sample, total))
    }

    pub fn all(&self, series: &[Expr], context: &Arc<Context>) -> Result<Sample> {
        Ok(self.draw(&self.plan, series, context)?.0)
    }

    /// Calls `work` with samples whose columns are some of the targets and then the others, until
    /// each target has had its turn. It is given those targets' indexes.
    ///
    /// A target that few rows of a large table have gets a sample of those rows, so that a hundred
    /// field plots among millions of pixels are all used.
    pub fn each(
        &self,
        targets: &[Series],
        others: &[Series],
        context: &Arc<Context>,
        mut work: impl FnMut(&[usize], Sample) -> Result<()>,
    ) -> Result<()> {
        let mut left = Vec::from_iter(0..targets.len());
        let mut plan = self.plan.clone();
        for round in 0.. {
            if left.is_empty() {
                break;
            }
            let series = Vec::from_iter(
                left.iter()
                    .map(|&target| &targets[target])
                    .chain(others)
                    .map(|series| series.expr.clone()),
            );
            let (mut sample, total) = self.draw(&plan, &series, context)?;
            let counts = Vec::from_iter(
                sample.columns[..left.len()]
                    .iter()
                    .map(|column| column.iter().filter(|value| !value.is_nan()).count()),
            );
            let enough = match round {
                _ if sample.rows == total => 0,
                0 => sample.rows / 2,
                _ => counts.iter().max().map_or(0, |most| most / 2),
            };
            let served = || counts.iter().map(|&count| count >= enough);
            let (mut targets_served, mut columns_served) = (served(), served());
            let now = Vec::from_iter(left.extract_if(.., |_| targets_served.next() == Some(true)));
            sample.columns.retain(|_| columns_served.next() != Some(false));
            if !now.is_empty() {
                work(&now, sample)?;
            }
            plan = self.plan.clone().filtered(vec![Expr::test(
                Op::Or,
                left.iter().map(|&target| targets[target].expr.clone().not_null()),
            )]);
        }
        Ok(())
    }
}

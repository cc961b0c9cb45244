//! Reads a place in all of its years.
//!
//! Change is 1 minus the cosine between two years' embeddings. The place's change over the period
//! is ranked among the table's sites, and a few variables are followed beside it.

use landql_core::{Result, Value};
use landql_grammar::quote_name;
use landql_storage::Direction;

use crate::ask::question::{Subject, sampling_condition};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, Record};

/// About how many sites a place's change is ranked among.
const RANKED_AMONG: usize = 20_000;

/// How many variables are followed.
const FOLLOWED: usize = 4;

/// The columns of the statement that come before the variables.
const LEADING: usize = 3;

pub(super) struct History<'a> {
    pub subject: &'a Subject,
    pub years: Vec<i64>,
    /// The place's mean embedding in each year.
    embeddings: Vec<Option<Direction>>,
    pub series: Vec<Series<'a>>,
    /// The first and the last year that the question is about, as indexes.
    pub start: usize,
    pub end: usize,
    /// Between those two years.
    pub overall: Option<RankedChange>,
    /// Whether an area has more rows in some years than in others.
    pub uneven: bool,
}

/// A variable's value in each year.
pub(super) struct Series<'a> {
    pub quantity: &'a Quantity,
    pub values: Vec<Option<f64>>,
}

/// The median change of a place's sites, and its percentile among the table's sites.
#[derive(Clone, Copy)]
pub(super) struct RankedChange {
    pub change: f64,
    pub percentile: f64,
}

impl<'a> History<'a> {
    pub fn read(
        subject: &'a Subject,
        from: Option<i64>,
        shown: &[&'a Quantity],
        source: &FactSource,
    ) -> Result<Self> {
        // An angle such as aspect has no plain mean.
        let followed = shown.iter().take(FOLLOWED).filter(|quantity| !quantity.circular);
        let means: String = followed
            .clone()
            .map(|quantity| format!(", avg({})", quote_name(&quantity.column)))
            .collect();
        let by_year = |columns: &str, condition: &str| match subject.year {
            Some(_) => source.run(&format!(
                "SELECT year, count(*) AS n, {columns} FROM {} \
                 WHERE {condition} AND year IS NOT NULL GROUP BY year ORDER BY year",
                source.quoted()
            )),
            None => Ok(Vec::new()),
        };
        let rows =
            by_year(&format!("avg(embedding) AS mean_embedding{means}"), &subject.condition)?;
        // Only the embedding is read from a sample.
        let is_sampled = subject.condition != subject.whole() && !means.is_empty();
        let whole = is_sampled
            .then(|| by_year(&format!("NULL AS mean_embedding{means}"), &subject.whole()));
        let whole = whole.transpose()?;
        let whole = whole.as_ref().unwrap_or(&rows);

        let years: Vec<i64> =
            rows.iter().map(|row| row.at(0).as_i64().unwrap_or_default()).collect();
        let embedding = |row: &Record| match row.at(2) {
            Value::Vector(axes) => Direction::new(axes),
            _ => None,
        };
        let series = followed.enumerate().map(|(index, &quantity)| {
            let value = |sampled: &Record| {
                whole.iter().find(|row| row.at(0) == sampled.at(0))?.at(LEADING + index).as_f64()
            };
            let values = rows.iter().map(value).collect();
            Series { quantity, values }
        });
        let uneven = subject.is_area() && rows.iter().any(|row| row.at(1) != rows[0].at(1));

        // A period with no length, as when the first year is named, becomes every year.
        let index = |wanted: Option<i64>| years.iter().position(|&year| Some(year) == wanted);
        let last = years.len().saturating_sub(1);
        let start = index(from).unwrap_or(0);
        let end = index(subject.year).unwrap_or(last);
        let (start, end) = if start < end { (start, end) } else { (0, last) };
        let overall =
            if last > 0 { rank(subject, [years[start], years[end]], source)? } else { None };

        let embeddings = rows.iter().map(embedding).collect();
        Ok(Self {
            subject,
            years,
            embeddings,
            series: series.collect(),
            start,
            end,
            overall,
            uneven,
        })
    }

    pub fn varying(&self) -> impl Iterator<Item = &Series<'a>> {
        self.series.iter().filter(|series| series.varies())
    }

    /// 1 less the cosine between two of its years.
    pub fn change(&self, from: usize, to: usize) -> Option<f64> {
        let before = self.embeddings[from].as_ref()?.axes();
        let after = self.embeddings[to].as_ref()?.axes();
        let cosine: f64 = before.iter().zip(after).map(|(a, b)| a * b).sum();
        Some((1.0 - cosine).max(0.0))
    }

    /// A variable's years in the period, with its values.
    pub fn in_period(&self, series: &Series) -> Vec<(i64, f64)> {
        let known = |index: usize| Some((self.years[index], series.values[index]?));
        (self.start..=self.end).filter_map(known).collect()
    }
}

impl Series<'_> {
    /// Whether its values differ by more than the rounding of a mean.
    pub fn varies(&self) -> bool {
        let mut known = self.values.iter().flatten();
        known
            .next()
            .is_some_and(|first| known.any(|other| (other - first).abs() > 1e-9 * first.abs()))
    }
}

/// Ranks a place's change between two years.
fn rank(subject: &Subject, years: [i64; 2], source: &FactSource) -> Result<Option<RankedChange>> {
    const MOVED: &str = "1 - cosine(a.embedding, b.embedding)";
    let table = source.quoted();
    let joined = |more: &str| {
        let [a, b] = years.map(|year| {
            format!(
                "(SELECT lon, lat, avg(embedding) AS embedding FROM {table} WHERE year = \
                 {year}{more} GROUP BY lon, lat)"
            )
        });
        format!("FROM {a} a JOIN {b} b USING (lon, lat)")
    };

    let here = source.run(&format!(
        "SELECT median({MOVED}) AS change {}",
        joined(&format!(" AND {}", subject.condition))
    ))?;
    let Some(change) = here[0].number("change") else { return Ok(None) };

    // The mean sign gives a percentile in which ties count half.
    let rows =
        source.look_up(&format!("SELECT count(*) AS n FROM {table} WHERE year = {}", years[0]))?;
    let sample = sampling_condition(rows[0].number("n").unwrap_or(0.0) as usize, RANKED_AMONG);
    let ranked = source.run(&format!(
        "SELECT 50 + 50 * avg(sign({change:.9} - round({MOVED}, 9))) AS percentile {}",
        joined(&sample)
    ))?;
    let percentile = ranked[0].number("percentile");
    Ok(percentile.map(|percentile| RankedChange { change: change.max(0.0), percentile }))
}

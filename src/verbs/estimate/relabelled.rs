//! Finds the rows of the map that come more than once, as a join gives one for each of their labels.
//!
//! A row of the map is known by its `rowid`, its site and its values. Those that have met a label
//! are remembered, so that each adds its area once and its truth once. So are a few that have not:
//! if they come again too, it is the map that is repeated, and not its labels.

use ahash::AHashMap;
use arrow::array::Array;
use landql_core::value::finite;
use landql_core::{Error, Result, Value};
use landql_engine::exec::{Batch, Expr};
use landql_geo::Point;
use landql_learn::stats::stratified::Observation;

use super::MOST_LABELLED;
use super::columns::MapColumns;
use super::spelling::plain_spelling;
use crate::verbs::rows::Locations;
use crate::verbs::sampling::{ClassIndex, Label};

pub(super) const ONE_ROW_FOR_A_SITE: &str = "the map needs one row for a site; \
    of a PREDICT of several variables, pick one with WHERE variable = ...";

/// So many rows that have met no label are remembered.
const UNMATCHED_WATCHED: usize = 1000;

/// What one of the joined rows adds to the tally.
#[derive(Clone, Copy)]
pub(super) struct Adds {
    pub ground: bool,
    pub label: bool,
}

pub(super) struct Relabelled<'a> {
    columns: &'a MapColumns,
    /// The truth that each remembered row has so far, or NaN.
    truths: AHashMap<RowKey, f64>,
    unmatched_watched: usize,
    unmatched_repeats: usize,
    /// The first row whose labels differ, in words.
    conflict: Option<String>,
}

/// The bits of a row's `rowid`, longitude, latitude, year, mapped value and area.
type RowKey = [u64; 6];

impl<'a> Relabelled<'a> {
    pub fn new(columns: &'a MapColumns) -> Self {
        Self {
            columns,
            truths: AHashMap::new(),
            unmatched_watched: 0,
            unmatched_repeats: 0,
            conflict: None,
        }
    }

    /// What each row of a batch adds. `classes` has the labels of the truths, unless they are amounts.
    pub fn add(
        &mut self,
        batch: &Batch,
        rows: &[Observation<f64>],
        classes: &ClassIndex,
    ) -> Result<Vec<Adds>> {
        let as_first = |row: &Observation<f64>| Adds { ground: true, label: !row.truth.is_nan() };
        let mut adds: Vec<Adds> = rows.iter().map(as_first).collect();
        let columns = self.columns;
        let Some(identity) = &columns.identity else { return Ok(adds) };

        let locations = identity.location.evaluate(batch)?;
        let marks = Expr::evaluate_all(&identity.label_marks, batch)?;
        let rowids = match &identity.rowid {
            Some(rowid) => finite(&rowid.evaluate(batch)?),
            None => vec![f64::NAN; batch.rows],
        };

        for (row, observation) in rows.iter().enumerate() {
            let Some(key) = row_key(rowids[row], &locations, row, observation) else { continue };
            let truth = observation.truth;
            let is_matched = !truth.is_nan() || marks.iter().any(|mark| mark.is_valid(row));

            let Some(known) = self.truths.get_mut(&key) else {
                self.remember(key, truth, is_matched);
                continue;
            };
            adds[row] = Adds { ground: false, label: known.is_nan() && !truth.is_nan() };
            self.unmatched_repeats += usize::from(!is_matched && known.is_nan());

            if known.is_nan() {
                *known = truth;
            } else if !truth.is_nan() && self.conflict.is_none() {
                let place = place(rowids[row], locations.point(row));
                let both = disagreement([*known, truth], classes);
                self.conflict = both.map(|both| format!("{both} {place}"));
            }
        }
        Ok(adds)
    }

    fn remember(&mut self, key: RowKey, truth: f64, is_matched: bool) {
        if !is_matched {
            if self.unmatched_watched == UNMATCHED_WATCHED {
                return;
            }
            self.unmatched_watched += 1;
        }
        // Polygons without a truth may cover any number of rows.
        if !truth.is_nan() || self.truths.len() < MOST_LABELLED {
            self.truths.insert(key, truth);
        }
    }

    pub fn finish(&self) -> Result<()> {
        if 4 * self.unmatched_repeats > self.unmatched_watched {
            let message = "the map's rows come more than once even where they have no label, \
                so the same ground would count more than once";
            return Err(Error::invalid(message).help(ONE_ROW_FOR_A_SITE));
        }

        let Some(conflict) = &self.conflict else { return Ok(()) };
        let truth = &self.columns.truth.name;
        let help = match self.columns.class_type {
            Some(_) => "settle on one label wherever they differ; those that agree count once",
            None => "keep one value for each row of the map, such as the mean of its plots",
        };
        let message = format!("a row of the map has one truth, but {truth} is both {conflict}");
        Err(Error::invalid(message).help(help))
    }
}

/// `None` for a row that has nothing to be known by.
fn row_key(
    rowid: f64,
    locations: &Locations,
    row: usize,
    observation: &Observation<f64>,
) -> Option<RowKey> {
    let site = locations.point(row);
    if site.is_none() && rowid.is_nan() {
        return None;
    }

    let [lon, lat] = site.map_or([u64::MAX; 2], Point::key);
    let year = locations.years.get(row).copied().flatten().map_or(u64::MAX, |year| year as u64);
    let Observation { mapped, area, .. } = observation;
    Some([rowid.to_bits(), lon, lat, year, mapped.to_bits(), area.to_bits()])
}

fn place(rowid: f64, site: Option<Point>) -> String {
    match site {
        Some(Point { lon, lat }) => format!("at lon {lon}, lat {lat}"),
        None => format!("where the map's rowid is {rowid}"),
    }
}

/// Two truths in words, unless they are the same but for their spelling.
fn disagreement(truths: [f64; 2], classes: &ClassIndex) -> Option<String> {
    let label = |truth: f64| classes.labels.get(truth as usize).and_then(Option::as_ref);
    let values = truths.map(|truth| label(truth).map_or(Value::Float(truth), Label::value));
    let [first, second] = &values;
    (plain_spelling(first) != plain_spelling(second))
        .then(|| format!("{} and {}", first.literal(), second.literal()))
}

//! The statements that make a class map of some labels, score it, and say where to label next.
//!
//! They have the names of tables and columns in them, and never a class or a shape.

use std::collections::{BTreeMap, BTreeSet};

use landql_core::same_name;
use landql_core::words::{counted, distance};
use landql_geo::{EARTH_RADIUS_KM, Grid, Rect};
use landql_grammar::quote_name;

use super::sources::Imported;
use super::subject::{LabelledPlace, Subject};

/// The most pixels of a polygon that train, so that a large one neither drowns the points nor slows
/// the fit.
const PIXELS_OF_LABEL: usize = 30;

/// Thousands of imported polygons each give fewer, to make about so many in all.
const PIXELS_IN_ALL: usize = 15_000;

/// Every class counts alike, and the penalty is fixed, as a few labels cannot tune it.
const MODEL_OPTIONS: &str = "balanced = true, penalty = 1";

/// A score needs labels in so many places, and two classes that are each in so many.
const PLACES_TO_SCORE: usize = 10;
const PLACES_OF_CLASS: usize = 3;

/// Suggestions are the least sure of some random sites, at most one from each cell of a grid.
const SUGGESTIONS: usize = 8;
const SITES_TRIED: usize = 5000;
const CELLS_ACROSS: f64 = 12.0;

pub(super) struct Statements<'a> {
    subject: &'a Subject,
    /// What follows `PREDICT` and `VALIDATE`: the class, and the labelled sites.
    training: String,
    place_km: f64,
    /// For each class, how many separate places have it.
    places: Vec<usize>,
}

impl<'a> Statements<'a> {
    pub fn new(
        subject: &'a Subject,
        drawn_table: &str,
        drawn: &[LabelledPlace],
        imported: &Imported,
    ) -> Self {
        let all = || drawn.iter().chain(&imported.places);
        let drawn_table = (!drawn.is_empty()).then_some(drawn_table);
        let pixels = (PIXELS_IN_ALL / all().count().max(1)).clamp(1, PIXELS_OF_LABEL);
        let mut training = training(subject, drawn_table, &imported.queries, pixels);
        if subject.year.is_some() {
            training += &in_years(&all().map(|place| place.year).collect());
        }

        let place_km = place_km(subject.extent);
        Self { subject, training, place_km, places: count_places(all(), place_km) }
    }

    pub fn map(&self) -> Option<String> {
        let predict = self.predict(&self.subject.quoted())?;
        let in_year = self.subject.in_its_year();
        Some(format!("SELECT lon, lat, predicted, probability FROM (\n  {predict}){in_year}"))
    }

    pub fn score(&self) -> Option<String> {
        let Self { training, place_km, .. } = self;
        (self.advice().is_none()).then(|| {
            format!(
                "VALIDATE {training}\n  BY CLASS OPTIONS ({MODEL_OPTIONS}, buffer_km = {place_km})"
            )
        })
    }

    pub fn suggestions(&self) -> Option<String> {
        let (table, in_year) = (self.subject.quoted(), self.subject.in_its_year());
        let predict = self.predict(&format!("(SAMPLE {SITES_TRIED} FROM {table}{in_year})"))?;
        let Rect { west, south, east, north } = self.subject.extent;
        // A few sites past 180 degrees, as Alaska has, make an extent as wide as the world.
        let width = if east - west > 180.0 { 0.0 } else { east - west };
        let cell = two_digits(width.max(north - south).max(1e-6) / CELLS_ACROSS);
        Some(format!(
            "SELECT lon, lat, predicted, probability FROM (\n  \
            SELECT lon, lat, predicted, probability, row_number() OVER (\n    \
            PARTITION BY floor(lon / {cell}), floor(lat / {cell}) ORDER BY probability) AS place\n  \
            FROM ({predict}))\n  \
            WHERE place = 1 ORDER BY probability LIMIT {SUGGESTIONS}"
        ))
    }

    /// What the labels lack, for a map or else for a score.
    pub fn advice(&self) -> Option<String> {
        if self.places.len() < 2 {
            let lacking = if self.places.is_empty() { "two classes" } else { "a second class" };
            return Some(format!("Label {lacking}, and the map will form."));
        }

        let places: usize = self.places.iter().sum();
        let spread_classes = self.places.iter().filter(|&&places| places >= PLACES_OF_CLASS);
        (places < PLACES_TO_SCORE || spread_classes.count() < 2).then(|| {
            format!(
                "Too few labels for an honest score. It needs {PLACES_TO_SCORE} places that are {} \
                or more apart, with at least {PLACES_OF_CLASS} in each of two classes. These are in {}.",
                distance(self.place_km),
                counted(places, "place")
            )
        })
    }

    fn predict(&self, rows: &str) -> Option<String> {
        let training = &self.training;
        (self.places.len() >= 2).then(|| {
            format!("PREDICT {training}\n  FOR {rows} OPTIONS ({MODEL_OPTIONS}, calibrate = false)")
        })
    }
}

/// The class, and the join that gives it to the subject's sites.
fn training(
    subject: &Subject,
    drawn_table: Option<&str>,
    imported: &[String],
    pixels: usize,
) -> String {
    let drawn_table = drawn_table.map(quote_name);
    let (labels, relation) = match drawn_table {
        Some(table) if imported.is_empty() => (table.to_string(), table.to_string()),
        _ => {
            let year = if subject.year.is_some() { ", year" } else { "" };
            let drawn =
                drawn_table.map(|table| format!("SELECT class, geometry{year} FROM {table}"));
            let members: Vec<&str> = drawn.iter().chain(imported).map(String::as_str).collect();
            let alias = if same_name(subject.name(), "training") { "examples" } else { "training" };
            (alias.into(), format!("(\n    {}\n  ) {alias}", members.join("\n    UNION ALL ")))
        }
    };
    let table = subject.quoted();
    format!(
        "{labels}.class FROM {table} JOIN {relation} ON {table} WITHIN {labels} SAMPLE {pixels}"
    )
}

/// A `WHERE` that spares the join the years without a label. A label of no year is of them all.
fn in_years(years: &BTreeSet<Option<i64>>) -> String {
    match (years.first(), years.last()) {
        (Some(Some(first)), Some(Some(last))) if first == last => format!(" WHERE year = {first}"),
        (Some(Some(first)), Some(Some(last))) => format!(" WHERE year BETWEEN {first} AND {last}"),
        _ => String::new(),
    }
}

/// How near labels are if they are in one place. Nor does a site train the fit that is tested on one
/// so near. It is 1% of the table's longer side, from 100 m to 50 km, but no more than 5% of that side.
fn place_km(Rect { west, south, east, north }: Rect) -> f64 {
    let height = (north - south).to_radians();
    let width = (east - west).to_radians() * south.midpoint(north).to_radians().cos();
    let side_km = EARTH_RADIUS_KM * height.max(width);
    two_digits((0.01 * side_km).clamp(0.1, 50.0).min(0.05 * side_km).max(0.001))
}

/// For each class, how many of its labels are further than `km` from those counted before.
fn count_places<'a>(labels: impl Iterator<Item = &'a LabelledPlace>, km: f64) -> Vec<usize> {
    let mut by_class: BTreeMap<&str, (Grid<()>, usize)> = BTreeMap::new();
    for LabelledPlace { class, centre, .. } in labels {
        let (counted, count) = by_class.entry(class).or_insert_with(|| (Grid::new(km), 0));
        if (centre.lon + centre.lat).is_finite() && counted.near(*centre).next().is_none() {
            counted.insert(*centre, ());
            *count += 1;
        }
    }
    by_class.into_values().map(|(_, count)| count).collect()
}

/// A number as someone would write it in a statement.
fn two_digits(number: f64) -> f64 {
    format!("{number:.1e}").parse().unwrap_or(number)
}

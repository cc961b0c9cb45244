//! Rows with coordinates as maps.
//!
//! A `scene` is the sites, and a `viewport` that is fitted round them. A `layer` gives each row a
//! colour. In a figure, the sites' `marks` take those colours, and the `basemap` goes over them.
//! `thematic` lays out one such map for each column of values.

mod basemap;
mod columns;
mod image;
mod layer;
mod marks;
mod scene;
mod thematic;
mod viewport;

use ahash::AHashSet;
use landql_core::value::Type;
use landql_core::variables::is_identifier;
use landql_core::words::counted;
use landql_core::{Error, Result};
use landql_geo::Point;

pub(crate) use self::basemap::draw_basemap;
pub(crate) use self::columns::{is_categorical, may_be_mapped, verb_columns};
pub(crate) use self::layer::COMPONENTS;
pub(crate) use self::marks::SiteMarks;
pub(crate) use self::scene::Scene;
pub(crate) use self::thematic::{Theme, draw};
pub(crate) use self::viewport::{MapSize, Viewport, shortest_span};
use crate::data::PlotData;

pub(crate) const MAX_ROWS: usize = 500_000;

/// One row for each site: a search's best, or else the latest. The best or latest come first.
fn shown_rows(data: &PlotData) -> Result<Vec<usize>> {
    let ranks = data.numbers(if data.has("similarity") { "similarity" } else { "year" });
    let mut rows: Vec<usize> = (0..data.row_count).collect();
    // `max` turns NaN into the lowest of all.
    rows.sort_by(|&a, &b| ranks[b].max(f64::MIN).total_cmp(&ranks[a].max(f64::MIN)));

    let points = data.points();
    let is_in_degrees = |point: Point| point.lon.abs() <= 360.0 && point.lat.abs() <= 90.0;
    let mut seen = AHashSet::new();
    rows.retain(|&row| is_in_degrees(points[row]) && seen.insert(points[row].key()));
    if rows.is_empty() {
        let message = "no row has coordinates in degrees, so there is nothing to map";
        return Err(Error::invalid(message));
    }
    Ok(rows)
}

/// The year of all the rows, if they have just one. A change is of two.
fn only_year(data: &PlotData) -> Option<f64> {
    let years = data.numbers("year");
    let first = *years.first()?;
    (!data.has("change") && years.iter().all(|&year| year == first)).then_some(first)
}

/// What a reader must know: the year, rows that share a site or have none, and where a small view is.
pub(crate) fn caveats(data: &PlotData, viewport: &Viewport) -> Vec<String> {
    let mut points = data.points();
    points.retain(|point| !(point.lon + point.lat).is_nan());
    let sites: AHashSet<_> = points.iter().map(|point| point.key()).collect();

    let mut caveats = Vec::new();
    if let Some(year) = only_year(data) {
        caveats.push(format!("The map is of {year}."));
    }
    if sites.len() < points.len() {
        let which = match (data.has("similarity"), data.has("year")) {
            (true, _) => "its best hit",
            (_, true) => "its latest year",
            _ => "its first row",
        };
        caveats.push(format!(
            "The {} are at {}, and a map shows each site in {which}.",
            counted(points.len(), "row"),
            counted(sites.len(), "site")
        ));
    }
    if points.len() < data.row_count {
        let left_out = counted(data.row_count - points.len(), "row");
        caveats.push(format!("A map leaves out {left_out} without coordinates."));
    }
    caveats.extend(basemap::describe_centre(viewport));
    caveats
}

/// Up to two columns that tell rows apart.
pub(crate) fn identifying_columns(data: &PlotData) -> Vec<&str> {
    let identifying = data.fields().filter(|field| {
        is_identifier(&field.name) || (field.kind == Type::Text && !field.is("variable"))
    });
    identifying.take(2).map(|field| field.name.as_str()).collect()
}

/// The columns that are shown under the pointer: what tells rows apart, and then `values`.
pub(crate) fn tooltip_columns<'a>(data: &'a PlotData, values: &[&'a str]) -> Vec<&'a str> {
    let mut names = identifying_columns(data);
    names.extend(["lon", "lat", "year"]);
    names.retain(|name| !values.contains(name));

    names.extend(values);
    names.push("distance_km");
    names
}

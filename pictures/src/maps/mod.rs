//! Rows with coordinates as maps.
//!
//! A `viewport` is fitted round the sites, and a `raster` says which row each of its pixels shows.
//! A `layer` gives each row a colour, and the `basemap` goes over that. `thematic` lays out one
//! such map for each column of values.

mod basemap;
mod columns;
mod layer;
mod raster;
mod thematic;
mod viewport;

use ahash::AHashSet;
use landql_core::Result;
use landql_core::value::Type;
use landql_core::variables::is_identifier;
use landql_core::words::counted;

pub(crate) use self::basemap::draw_basemap;
pub(crate) use self::columns::{is_categorical, may_be_mapped, verb_columns};
pub(crate) use self::layer::COMPONENTS;
pub(crate) use self::raster::{FEW_SITES, SiteRaster};
pub(crate) use self::thematic::draw;
pub(crate) use self::viewport::{MapSize, shortest_span};
use crate::data::PlotData;

pub(crate) const MAX_ROWS: usize = 500_000;

/// A raster of the rows. Where several share a site, it shows a search's best, or else the latest.
pub(crate) fn rasterise(data: &PlotData, max_size: MapSize) -> Result<SiteRaster> {
    // A search's rows are in the order of their rank already.
    let mut order: Vec<usize> = (0..data.row_count).collect();
    if !data.has("similarity") {
        // `max` turns NaN into the earliest year of all.
        let years = data.numbers("year");
        order.sort_by(|&a, &b| years[b].max(f64::MIN).total_cmp(&years[a].max(f64::MIN)));
    }
    SiteRaster::new(&data.points(), &order, max_size)
}

/// What a reader must know where rows share a site or have none, or where the view is small.
pub(crate) fn caveats(data: &PlotData, raster: &SiteRaster) -> Vec<String> {
    let mut points = data.points();
    points.retain(|point| !(point.lon + point.lat).is_nan());
    let sites: AHashSet<_> = points.iter().map(|point| point.key()).collect();

    let mut caveats = Vec::new();
    if sites.len() < points.len() {
        let is_by_year = !data.has("similarity") && data.has("year");
        let which = if is_by_year { "its latest year" } else { "its first row" };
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
    caveats.extend(basemap::describe_centre(&raster.viewport));
    caveats
}

/// The columns that are shown under the pointer: what tells rows apart, and then `values`.
pub(crate) fn tooltip_columns<'a>(data: &'a PlotData, values: &[&'a str]) -> Vec<&'a str> {
    let identifying = data.fields().filter(|field| {
        is_identifier(&field.name) || (field.kind == Type::Text && !field.is("variable"))
    });
    let mut names: Vec<&str> = identifying.take(2).map(|field| field.name.as_str()).collect();
    names.retain(|name| !values.contains(name));

    names.extend(["lon", "lat", "year"]);
    names.extend(values);
    names.push("distance_km");
    names
}

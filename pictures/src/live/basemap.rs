//! The borders and towns that a page takes with it, as it can fetch none when it is zoomed.

use landql_geo::places::{BorderKind, borders, largest_towns};
use landql_geo::{Point, Rect};
use serde_json::{Value as Json, json};

use crate::data::steps;
use crate::maps::Viewport;

/// The zooms that borders are simplified for.
const ZOOMS: [f64; 4] = [1.0, 4.0, 16.0, 64.0];

/// A zoom whose borders have more vertices than this is left out, unless it is the first.
const MAX_VERTICES: usize = 60_000;

/// A vertex is kept to about ten metres.
const VERTEX_UNITS_IN_DEGREE: f64 = 1e4;

const MAX_TOWNS: usize = 3000;

/// The widest that a map's box is on a page, as a multiple of its height.
const WIDEST_SHAPE: f64 = 3.0;

/// What a page may show round a view, as its box may be of another shape.
fn surroundings(viewport: &Viewport) -> Rect {
    let Point { lon, lat } = viewport.centre();
    let width = (viewport.lons.end - viewport.lons.start) * viewport.lon_scale();
    let height = viewport.lat_span();

    let half_lons = (width.max(WIDEST_SHAPE * height) / viewport.lon_scale() / 2.0).min(180.0);
    let half_lats = height.max(width) / 2.0;
    Rect {
        west: lon - half_lons,
        south: (lat - half_lats).max(-90.0),
        east: lon + half_lons,
        north: (lat + half_lats).min(90.0),
    }
}

pub(super) fn borders_by_zoom(viewport: &Viewport) -> Vec<Json> {
    let mut levels = Vec::new();
    for zoom in ZOOMS {
        let degrees_per_pixel = viewport.degrees_per_pixel() / zoom;
        let borders = borders(surroundings(viewport), degrees_per_pixel);
        let vertices: usize = borders.iter().map(|border| border.line.len()).sum();
        if vertices > MAX_VERTICES && !levels.is_empty() {
            break;
        }

        let lines_of = |is_county: bool| -> Vec<Json> {
            let of_kind =
                borders.iter().filter(|border| (border.kind == BorderKind::County) == is_county);
            of_kind.map(|border| line_to_json(&border.line)).collect()
        };
        levels.push(json!({
            "degreesPerPixel": degrees_per_pixel,
            "major": lines_of(false),
            "minor": lines_of(true),
        }));
    }
    levels
}

pub(crate) fn line_to_json(line: &[Point]) -> Json {
    let lons = steps(line.iter().map(|vertex| vertex.lon), VERTEX_UNITS_IN_DEGREE);
    let lats = steps(line.iter().map(|vertex| vertex.lat), VERTEX_UNITS_IN_DEGREE);
    json!([lons, lats])
}

/// Largest first.
pub(super) fn towns(viewport: &Viewport) -> Vec<Json> {
    let area = surroundings(viewport);
    let towns = largest_towns(|Point { lon, lat }| {
        area.meets(Rect::at(Point { lon: lon + viewport.lon_shift(lon), lat }))
    });
    let rounded =
        |degrees: f64| (degrees * VERTEX_UNITS_IN_DEGREE).round() / VERTEX_UNITS_IN_DEGREE;
    let largest = towns.into_iter().take(MAX_TOWNS);
    largest
        .map(|town| json!([town.name, rounded(town.point.lon), rounded(town.point.lat)]))
        .collect()
}

//! The borders and towns of a view.

use ahash::AHashSet;
use landql_core::{Error, Result};
use landql_geo::places::{Border, BorderKind, borders, towns_by_population};
use landql_geo::{Point, Rect};
use serde::Deserialize;
use serde_json::{Value as Json, json};

const TILE_PIXELS: f64 = 256.0;
const MAX_ZOOM: f64 = 24.0;

/// Borders are drawn more coarsely until they have no more vertices than this, which is about 130 KB.
const MAX_VERTICES: usize = 8500;

/// The largest town in each square of this many pixels is offered, up to `MAX_TOWNS` in all.
const TOWN_CELL_PIXELS: f64 = 64.0;
const MAX_TOWNS: usize = 150;

#[derive(Deserialize)]
pub(super) struct View {
    bounds: [f64; 4],
    zoom: f64,
}

/// Their longitudes are in the view's own range.
pub(super) fn of_view(View { bounds: [west, south, east, north], zoom }: View) -> Result<Json> {
    if west > east || south > north || !(0.0..=MAX_ZOOM).contains(&zoom) {
        let message = format!(
            "a view has bounds [west, south, east, north], and a zoom from 0 to {MAX_ZOOM}"
        );
        return Err(Error::invalid(message));
    }
    let view = Rect { west, south, east, north };
    let degrees_per_pixel = 360.0 / (TILE_PIXELS * zoom.exp2());
    Ok(json!({
        "borders": lines_by_kind(&borders_in_budget(view, degrees_per_pixel), degrees_per_pixel),
        "towns": towns(view, degrees_per_pixel),
    }))
}

fn borders_in_budget(view: Rect, mut degrees_per_pixel: f64) -> Vec<Border> {
    loop {
        let found = borders(view, degrees_per_pixel);
        let vertices: usize = found.iter().map(|border| border.line.len()).sum();
        if vertices <= MAX_VERTICES {
            return found;
        }
        degrees_per_pixel *= (vertices as f64 / MAX_VERTICES as f64).max(1.5);
    }
}

/// The page draws a coast as it does a country's border.
fn lines_by_kind(borders: &[Border], degrees_per_pixel: f64) -> Json {
    // Digits that are finer than half a pixel would only take room.
    let scale = 10_f64.powf((2.0 / degrees_per_pixel).log10().ceil());
    let degrees = |vertex: &Point| [vertex.lon, vertex.lat].map(|part| rounded(part, scale));
    let group = |name: &str, kinds: &[BorderKind]| {
        let of_kind = borders.iter().filter(|border| kinds.contains(&border.kind));
        let lines: Vec<Vec<f64>> =
            of_kind.map(|border| border.line.iter().flat_map(degrees).collect()).collect();
        json!({ "kind": name, "lines": lines })
    };
    json!([
        group("county", &[BorderKind::County]),
        group("state", &[BorderKind::State]),
        group("country", &[BorderKind::Country, BorderKind::Coast]),
    ])
}

/// Largest first, and spread over the view, so that one crowded region does not take them all.
fn towns(view: Rect, degrees_per_pixel: f64) -> Vec<Json> {
    let cell_degrees = TOWN_CELL_PIXELS * degrees_per_pixel;
    let mut taken = AHashSet::new();
    let mut towns = Vec::new();
    for town in towns_by_population() {
        let Point { lon, lat } = town.point;
        if !(view.south..=view.north).contains(&lat) {
            continue;
        }

        // Whole turns bring it to the east of the view's west.
        let lon = lon + 360.0 * ((view.west - lon) / 360.0).ceil();
        let cell = [lon, lat].map(|degrees| (degrees / cell_degrees).floor() as i64);
        if lon <= view.east && taken.insert(cell) {
            towns.push(json!({ "name": town.name, "lon": rounded(lon, 1e5), "lat": lat }));
            if towns.len() == MAX_TOWNS {
                break;
            }
        }
    }
    towns
}

/// To the nearest `1 / scale`.
pub(super) fn rounded(degrees: f64, scale: f64) -> f64 {
    (degrees * scale).round() / scale
}

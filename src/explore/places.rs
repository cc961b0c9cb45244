//! Finding a place by its name or coordinates, and the borders and towns of a view.

use ahash::AHashSet;
use landql_core::{Error, Place, Result};
use landql_geo::places::{
    Border, BorderKind, Completion, borders, complete, fold, town_near, towns_by_population,
    whereabouts,
};
use landql_geo::{Point, Rect};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::call::Call;
use crate::ask::coordinates::{self, AnglePair};

const MAX_PLACES: usize = 8;

/// No place's name has more bytes.
const MAX_TEXT: usize = 200;

const TILE_PIXELS: f64 = 256.0;
const MAX_ZOOM: f64 = 24.0;

/// Borders are drawn more coarsely until they have no more vertices than this, which is about 130 KB.
const MAX_VERTICES: usize = 8500;

/// The largest town in each square of this many pixels is offered, up to `MAX_TOWNS` in all.
const TOWN_CELL_PIXELS: f64 = 64.0;
const MAX_TOWNS: usize = 150;

#[derive(Deserialize)]
pub(super) struct Typed {
    text: String,
}

#[derive(Deserialize)]
pub(super) struct View {
    bounds: [f64; 4],
    zoom: f64,
}

/// The user's own places, then coordinates, and then the gazetteer's.
pub(super) fn search(call: &Call, Typed { text }: Typed) -> Result<Json> {
    let mut found = Vec::new();
    if !text.trim().is_empty() && text.len() <= MAX_TEXT {
        if let Some(snapshot) = call.reader.session.store.snapshot()? {
            found.extend(own_places(&text, snapshot.places()));
        }
        let positions = positions(&text);
        found.extend(if positions.is_empty() { complete(&text, MAX_PLACES) } else { positions });
    }

    let places = found.into_iter().take(MAX_PLACES).map(|Completion { name, point, bounds }| {
        let bounds = bounds.map(|Rect { west, south, east, north }| {
            let turn = if west < -180.0 { 360.0 } else { 0.0 };
            [west + turn, south, east + turn, north]
        });
        json!({ "name": name, "lon": point.lon, "lat": point.lat, "bounds": bounds })
    });
    Ok(json!({ "places": places.collect::<Vec<_>>() }))
}

/// Those with a word that starts with the text, shortest first.
fn own_places(text: &str, places: &[Place]) -> Vec<Completion> {
    let start = format!(" {}", fold(text));
    let plain = text.trim().to_lowercase();
    let fits = |place: &&Place| {
        format!(" {}", fold(&place.name)).contains(&start)
            || place.name.to_lowercase().starts_with(&plain)
    };

    let mut fitting: Vec<&Place> = places.iter().filter(fits).collect();
    fitting.sort_by_key(|place| place.name.len());
    let completion = |place: &Place| Completion {
        name: place.name.clone(),
        point: Point { lon: place.lon, lat: place.lat },
        bounds: None,
    };
    fitting.into_iter().map(completion).collect()
}

/// The points that some coordinates may mean. If they do not say which is the longitude, both ways
/// are offered, and the one nearer to a town comes first.
fn positions(text: &str) -> Vec<Completion> {
    // In brackets, two whole numbers are coordinates too.
    let pairs = match coordinates::find(&format!("({})", text.trim())).first() {
        Some(&(_, AnglePair::Labelled { lon, lat })) => vec![(lon, lat)],
        Some(&(_, AnglePair::Unlabelled(first, second))) => vec![(first, second), (second, first)],
        None => Vec::new(),
    };
    let mut points: Vec<Point> =
        pairs.into_iter().filter_map(|(lon, lat)| Point::new(lon, lat).ok()).collect();
    points.dedup();
    points.sort_by_cached_key(|&point| town_near(point).point.km_to(point) as u32);

    let completion = |point: Point| {
        let [lon, lat] = [point.lon, point.lat].map(|degrees| rounded(degrees, 1e6));
        let name = format!("Longitude {lon}, latitude {lat}, {}", whereabouts(point));
        Completion { name, point, bounds: None }
    };
    points.into_iter().map(completion).collect()
}

/// The borders and towns of a view, with longitudes in its own range.
pub(super) fn basemap(View { bounds: [west, south, east, north], zoom }: View) -> Result<Json> {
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
fn rounded(degrees: f64, scale: f64) -> f64 {
    (degrees * scale).round() / scale
}

//! Finding a place by its name or coordinates.

use landql_core::{Place, Result};
use landql_geo::places::{Completion, complete, fold, town_near, whereabouts};
use landql_geo::{Point, Rect};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::basemap::rounded;
use super::call::Call;
use crate::ask::coordinates::{self, AnglePair};

const MAX_PLACES: usize = 8;

/// So many of the gazetteer's are looked through for those that are in the table's bounds.
const CANDIDATES: usize = 200;

/// No place's name has more bytes.
const MAX_TEXT: usize = 200;

#[derive(Deserialize)]
pub(super) struct Typed {
    text: String,
    /// West, south, east and north of the table that is on the map.
    bounds: Option<[f64; 4]>,
}

/// The user's own places, then coordinates, and then the gazetteer's.
pub(super) fn search(call: &Call, Typed { text, bounds }: Typed) -> Result<Json> {
    let mut found = Vec::new();
    if !text.trim().is_empty() && text.len() <= MAX_TEXT {
        if let Some(snapshot) = call.reader.session.store.snapshot()? {
            found.extend(own_places(&text, snapshot.places()));
        }
        let positions = positions(&text);
        found.extend(if positions.is_empty() { named(&text, bounds) } else { positions });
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

/// The gazetteer's, with those that are in some bounds first.
fn named(text: &str, bounds: Option<[f64; 4]>) -> Vec<Completion> {
    let mut found = complete(text, CANDIDATES);
    if let Some([west, south, east, north]) = bounds {
        // Bounds that cross 180 degrees have an east beyond it.
        let views =
            [0.0, 360.0].map(|turn| Rect { west: west - turn, south, east: east - turn, north });
        found.sort_by_key(|place| {
            let extent = place.bounds.unwrap_or(Rect::round(&[place.point]));
            !views.iter().any(|view| view.meets(extent))
        });
    }
    found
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

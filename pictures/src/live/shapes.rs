//! The outlines of a page's sites, only as fine as it can be zoomed to show.

use landql_geo::Point;
use serde_json::{Value as Json, json};

use crate::data::steps;
use crate::maps::{Scene, Viewport};

/// Vertices are put on a grid that is this much finer than the pixels of the whole map. Neighbours
/// then still share their borders.
const UNITS_IN_PIXEL: f64 = 16.0;

pub(super) fn units_in_degree(viewport: &Viewport) -> f64 {
    UNITS_IN_PIXEL / viewport.degrees_per_pixel()
}

/// Each outline's site and rings, largest first.
pub(super) fn to_json(Scene { viewport, outlines, .. }: &Scene) -> Json {
    let units = units_in_degree(viewport);
    let ring_to_json = |ring: &[Point], lon_shift: f64| {
        let mut ring: Vec<[f64; 2]> = ring.iter().map(|at| [at.lon + lon_shift, at.lat]).collect();
        ring.dedup_by_key(|vertex| vertex.map(|degrees| (degrees * units).round()));
        json!([0, 1].map(|axis| steps(ring.iter().map(|vertex| vertex[axis]), units)))
    };

    let mut shapes = Vec::new();
    for outline in outlines {
        let lon_shift = viewport.lon_shift(outline.middle_lon());
        let rings = outline.rings.iter().map(|ring| ring_to_json(ring, lon_shift));
        shapes.push(Json::Array(vec![outline.site.into(), rings.collect()]));
    }
    shapes.into()
}

//! Shapes and their coordinate reference systems, on the crates `geo` and `proj4rs`.
//!
//! `shape` reads a shape in whatever coordinates it is written in, and `crs` turns those into
//! WGS 84 degrees. [`parse_shape`] does one and then the other.

mod centroid;
mod crs;
mod shape;

use geo::{BoundingRect, CoordsIter, Densify, Euclidean, Geometry};
use landql_core::{Error, Result};

pub use self::centroid::centre_of;
pub use self::crs::{Crs, epsg_code};
pub use self::shape::{StatedShape, is_plain_text};
use crate::Point;

/// An edge that is straight on a projection curves in degrees, by 2 cm in a kilometre. So edges are
/// cut into pieces of this length before they are converted.
const MAX_EDGE_METRES: f64 = 1000.0;

/// A larger shape gets longer pieces, so that about this many span it.
const MAX_EDGES_ACROSS: f64 = 1000.0;

/// The outer rings and the holes of a shape's polygons. A point or a line has none.
pub fn rings_of(shape: &Geometry) -> Vec<Vec<Point>> {
    let polygons = match shape {
        Geometry::Polygon(polygon) => std::slice::from_ref(polygon),
        Geometry::MultiPolygon(polygons) => &polygons.0,
        _ => &[],
    };
    let rings = polygons
        .iter()
        .flat_map(|polygon| [polygon.exterior()].into_iter().chain(polygon.interiors()));
    rings.map(|ring| ring.coords().map(|at| Point { lon: at.x, lat: at.y }).collect()).collect()
}

/// Reads a shape from text, in WGS 84 degrees.
pub fn parse_shape(text: &str) -> Result<Geometry> {
    parse_shape_in(text, None)
}

/// The same for a shape that is in `crs`, unless it names a system itself.
pub fn parse_shape_in(text: &str, crs: Option<String>) -> Result<Geometry> {
    let stated = StatedShape::of_text(text)?.ok_or_else(|| Error::invalid("the shape is empty"))?;
    let crs = Crs::new(&stated.crs.or(crs).into()).map_err(|error| {
        Error::invalid(error.message()).help("convert the shape to EPSG:4326 first")
    })?;
    let Some(crs) = crs else { return Ok(stated.shape) };

    let mut shape = stated.shape;
    if let Some(metres_in_unit) = crs.metres_in_unit()
        && let Some(bounds) = shape.bounding_rect()
    {
        let size = bounds.width().max(bounds.height());
        let max_edge = (MAX_EDGE_METRES / metres_in_unit).max(size / MAX_EDGES_ACROSS);
        shape = densified(shape, max_edge);
    }
    crs.shape(&shape)
}

/// The shape with vertices added to its polygons, until no edge is longer than `max_edge`.
fn densified(shape: Geometry, max_edge: f64) -> Geometry {
    if !shape.coords_iter().all(|vertex| (vertex.x + vertex.y).is_finite()) {
        return shape;
    }
    match shape {
        Geometry::Polygon(polygon) => Euclidean.densify(&polygon, max_edge).into(),
        Geometry::MultiPolygon(polygons) => Euclidean.densify(&polygons, max_edge).into(),
        Geometry::GeometryCollection(parts) => Geometry::GeometryCollection(
            parts.into_iter().map(|part| densified(part, max_edge)).collect(),
        ),
        other => other,
    }
}

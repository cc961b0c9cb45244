//! The ground area of a shape in degrees.

use geo::{
    Area, Coord, CoordsIter, Densify, Euclidean, GeodesicArea, Geometry, LineString, MapCoords,
    Polygon,
};

use crate::Point;
use crate::area::unwrapped;

/// An edge is straight in degrees, as it is for `WITHIN`, and a geodesic is not. So a long edge is
/// cut into pieces of this many degrees.
const LONGEST_EDGE: f64 = 0.1;

/// The surface of the WGS 84 ellipsoid.
const EARTH_SQUARE_METRES: f64 = 510_065_621_724_088.0;

/// Its hectares on the WGS 84 ellipsoid, less any holes. Points and lines have none.
pub fn area_ha(shape: &Geometry) -> f64 {
    match shape {
        Geometry::Polygon(polygon) => polygon_ha(polygon),
        Geometry::MultiPolygon(polygons) => polygons.iter().map(polygon_ha).sum(),
        Geometry::GeometryCollection(parts) => parts.iter().map(area_ha).sum(),
        _ => 0.0,
    }
}

fn polygon_ha(polygon: &Polygon) -> f64 {
    if polygon.coords_iter().any(|at| Point::new(at.x, at.y).is_err() || (at.x + at.y).is_nan()) {
        return f64::NAN;
    }
    let Some(polygon) = unwrapped(polygon) else { return 0.0 };
    let polygon = Euclidean.densify(&polygon, LONGEST_EDGE);

    let holes: f64 = polygon.interiors().iter().map(enclosed_square_metres).sum();
    (enclosed_square_metres(polygon.exterior()) - holes) / 10_000.0
}

fn enclosed_square_metres(ring: &LineString) -> f64 {
    // Files wind their rings either way, so the sign is dropped. That leaves the area of the smaller
    // side of the ring.
    let polygon = Polygon::new(ring.clone(), Vec::new());
    let smaller_side = polygon.geodesic_area_signed().abs();

    // On this equal-area map the globe is 360 by 2.
    let on_map = polygon.map_coords(|at| Coord { y: at.y.to_radians().sin(), ..at });
    let is_over_half = on_map.unsigned_area() > 360.0;
    if is_over_half { EARTH_SQUARE_METRES - smaller_side } else { smaller_side }
}

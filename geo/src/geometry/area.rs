//! The ground area of a shape in degrees.

use geo::{GeodesicArea, Geometry, LineString, Polygon};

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
    // Files wind their rings either way, so each is measured alone, and its sign is dropped.
    let enclosed =
        |ring: &LineString| Polygon::new(ring.clone(), Vec::new()).geodesic_area_signed().abs();
    let holes: f64 = polygon.interiors().iter().map(enclosed).sum();
    (enclosed(polygon.exterior()) - holes) / 10_000.0
}

//! Geometries as files and statements spell them: WKT, GeoJSON and WKB.

use geo::{Centroid, CoordsIter, Geometry, MapCoords};
use geo_traits::to_geo::ToGeoGeometry;
use wkt::TryFromWkt;

use super::Point;
use crate::{Error, Result};

/// Reads WKT or GeoJSON.
pub(crate) fn parse_shape(text: &str) -> Result<Geometry> {
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.starts_with('{') {
        let unreadable =
            |error: geojson::Error| Error::invalid(format!("the GeoJSON cannot be read: {error}"));
        return Geometry::try_from(text.parse::<geojson::GeoJson>().map_err(unreadable)?)
            .map_err(unreadable);
    }
    // The reader recurses once for each bracket.
    let depths = text.bytes().scan(0, |depth, byte| {
        *depth += i64::from(byte == b'(') - i64::from(byte == b')');
        Some(*depth)
    });
    if depths.max() > Some(32) {
        return Err(Error::invalid("the WKT is nested more than 32 deep"));
    }
    let wkt = text.strip_prefix("SRID=4326;").unwrap_or(text);
    Geometry::try_from_wkt_str(wkt)
        .map_err(|error| Error::invalid(format!("the WKT cannot be read: {error}")))
}

/// Reads WKB; `None` for an empty point.
pub(crate) fn shape_of_wkb(bytes: &[u8]) -> Result<Option<Geometry>> {
    let shape = wkb::reader::read_wkb(bytes)
        .map_err(|error| Error::invalid(format!("the WKB cannot be read: {error}")))?;
    Ok(shape.try_to_geometry())
}

/// Where a geometry stands: its centroid, or `None` if it is empty.
pub(crate) fn centre_of(shape: &Geometry) -> Result<Option<Point>> {
    let (west, east) = shape
        .coords_iter()
        .fold((f64::MAX, f64::MIN), |(west, east), at| (west.min(at.x), east.max(at.x)));
    // A shape on both sides of 180 degrees is joined up first.
    let joined = (east - west > 180.0 && west >= -180.0 && east <= 180.0)
        .then(|| shape.map_coords(|at| geo::Coord { x: at.x.rem_euclid(360.0), ..at }));
    let centre = joined.as_ref().unwrap_or(shape).centroid().filter(|centre| !centre.x().is_nan());
    centre.map(|centre| Point::new(centre.x(), centre.y())).transpose()
}

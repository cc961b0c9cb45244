//! The one point that stands for a shape in degrees.

use geo::{Centroid, Coord, CoordsIter, Geometry, MapCoords};
use landql_core::Result;

use crate::Point;

/// A shape's centroid, or `None` if it is empty.
pub fn centre_of(shape: &Geometry) -> Result<Option<Point>> {
    let mut west = f64::MAX;
    let mut east = f64::MIN;
    for vertex in shape.coords_iter() {
        west = west.min(vertex.x);
        east = east.max(vertex.x);
    }

    // A shape on both sides of 180 degrees is joined up first, with longitudes from 0 to 360.
    let crosses_antimeridian = east - west > 180.0 && west >= -180.0 && east <= 180.0;
    let centroid = if crosses_antimeridian {
        shape.map_coords(|vertex| Coord { x: vertex.x.rem_euclid(360.0), ..vertex }).centroid()
    } else {
        shape.centroid()
    };

    match centroid {
        Some(centroid) if !centroid.x().is_nan() => {
            Point::new(centroid.x(), centroid.y()).map(Some)
        }
        _ => Ok(None),
    }
}

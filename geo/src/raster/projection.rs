//! Between positions in a raster's reference system and points in degrees.

use std::ops::Range;
use std::sync::Arc;

use landql_core::{PixelGrid, Result};

use crate::{Crs, Point, Rect, epsg_code};

/// The metres in a degree of the equator, by which Earth Engine too turns a scale into degrees.
const DEGREE_METRES: f64 = 111_319.490_793;

/// Columns and rows of a grid. Unlike a window's, they may lie beyond any file.
pub type GridRange = [Range<i64>; 2];

#[derive(Clone)]
pub struct Projection {
    /// `None` for WGS 84 degrees.
    crs: Option<Arc<Crs>>,
    code: Option<u16>,
}

impl Projection {
    /// From an EPSG code or a PROJ string.
    pub fn new(name: &str) -> Result<Self> {
        let crs = Crs::new(&name.into())?.map(Arc::new);
        let code = if crs.is_some() { epsg_code(name) } else { Some(4326) };
        Ok(Self { crs, code })
    }

    pub fn epsg_code(&self) -> Option<u16> {
        self.code
    }

    pub fn is_geographic(&self) -> bool {
        self.crs.as_ref().is_none_or(|crs| crs.metres_in_unit().is_none())
    }

    pub fn metres_in_unit(&self) -> f64 {
        self.crs.as_ref().and_then(|crs| crs.metres_in_unit()).unwrap_or(DEGREE_METRES)
    }

    pub fn point(&self, [x, y]: [f64; 2]) -> Result<Point> {
        match &self.crs {
            Some(crs) => crs.point(x, y),
            None => Point::new(round_degrees(x), round_degrees(y)),
        }
    }

    /// Where a point is in this system, if it has a place there.
    pub fn position(&self, point: Point) -> Option<[f64; 2]> {
        match &self.crs {
            Some(crs) => crs.position(point),
            None => Some([point.lon, point.lat]),
        }
    }

    /// A position and, if it is in degrees, the same a turn to the east and to the west. A file's
    /// longitudes may run from 0 to 360.
    pub fn wraparounds(&self, [x, y]: [f64; 2]) -> impl Iterator<Item = [f64; 2]> + use<> {
        let count = if self.is_geographic() { 3 } else { 1 };
        [0.0, 360.0, -360.0].into_iter().take(count).map(move |turn| [x + turn, y])
    }

    /// A rectangle round the centres of some pixels. It is the whole globe if they cannot be
    /// placed.
    pub fn bounds(&self, grid: &PixelGrid, pixels: &GridRange) -> Rect {
        // Nine pixels stand for them all: the corners, the middles of the edges, and the middle.
        let [columns, rows] = pixels
            .each_ref()
            .map(|range| [range.start, range.start.midpoint(range.end), range.end - 1]);
        let nine = rows.into_iter().flat_map(|row| columns.map(|column| [column, row]));
        let points = nine.map(|pixel| self.point(grid.centre(pixel)));
        let Ok(points) = points.collect::<Result<Vec<_>>>() else { return Rect::GLOBE };
        let rect = Rect::round(&points);

        // The edges bulge a little between those points.
        let slack = 0.01 * (rect.east - rect.west).max(rect.north - rect.south) + 1e-8;
        if slack > 1.8 {
            // Points that are over 180 degrees apart may be either side of the antimeridian.
            Rect { south: rect.south - 1.0, north: rect.north + 1.0, ..Rect::GLOBE }
        } else {
            rect.widened(slack, slack)
        }
    }
}

/// Rounds degrees to ten places, without a library call.
#[inline]
pub fn round_degrees(degrees: f64) -> f64 {
    // Floats of this size have no fraction, so to add it is to round.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    (degrees * 1e10 + SHIFT - SHIFT) / 1e10
}

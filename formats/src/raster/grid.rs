//! Between pixels and degrees.

use std::ops::Range;
use std::sync::Arc;

use landql_core::Result;
use landql_geo::{Crs, Point, Rect, epsg_code};
use landql_storage::PixelGrid;

/// The metres in a degree of the equator, by which Earth Engine too turns a scale into degrees.
const DEGREE_METRES: f64 = 111_319.490_793;

/// Along a row, a projection is computed at multiples of this, and is a cubic in between.
const KNOTS: f64 = 1280.0;

/// With a third difference below this many degrees, the cubic is within about a millimetre.
const SMOOTH: f64 = 1e-6;

/// Columns and rows of a grid, which runs on past its file.
pub type Span = [Range<i64>; 2];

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
        Ok(Self { code: if crs.is_some() { epsg_code(name) } else { Some(4326) }, crs })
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
        self.crs.as_ref().map_or_else(|| Point::new(tidy(x), tidy(y)), |crs| crs.point(x, y))
    }

    /// Where a point is in this system, if it has a place there.
    pub fn position(&self, point: Point) -> Option<[f64; 2]> {
        self.crs.as_ref().map_or(Some([point.lon, point.lat]), |crs| crs.position(point))
    }

    /// A position and, if it is in degrees, the same a turn to the east and to the west.
    pub fn spellings(&self, [x, y]: [f64; 2]) -> impl Iterator<Item = [f64; 2]> + use<> {
        let turns = [0.0, 360.0, -360.0].into_iter().take(if self.is_geographic() { 3 } else { 1 });
        turns.map(move |turn| [x + turn, y])
    }

    /// A rectangle round the centres of some pixels. It is the whole globe if they cannot be
    /// placed.
    pub fn bounds(&self, grid: &PixelGrid, span: &Span) -> Rect {
        let [columns, rows] =
            span.each_ref().map(|at| [at.start, at.start.midpoint(at.end), at.end - 1]);
        let pixels = rows.into_iter().flat_map(|row| columns.map(|column| [column, row]));
        let points = pixels.map(|pixel| self.point(grid.centre(pixel)));
        let Ok(points) = points.collect::<Result<Vec<_>>>() else { return Rect::GLOBE };
        let rect = Rect::round(&points);
        // The edges bulge a little between those points.
        let slack = 0.01 * (rect.east - rect.west).max(rect.north - rect.south) + 1e-8;
        if slack > 1.8 {
            Rect { south: rect.south - 1.0, north: rect.north + 1.0, ..Rect::GLOBE }
        } else {
            rect.widened(slack, slack)
        }
    }
}

/// Rounds degrees to ten places, without a library call.
#[inline]
fn tidy(degrees: f64) -> f64 {
    const SHIFT: f64 = (3_u64 << 51) as f64;
    (degrees * 1e10 + SHIFT - SHIFT) / 1e10
}

/// The centres of the pixels of one row, quickest when asked for in order. Each depends only on
/// its position in the projection, so the same ground is the same site in any file.
pub struct Centres<'a> {
    grid: &'a PixelGrid,
    projection: &'a Projection,
    row: i64,
    interpolates: bool,
    /// The position of the second of four knots, and their points.
    start: f64,
    knots: [Option<Point>; 4],
    /// The coefficients for longitude and latitude, unless the knots are no smooth curve.
    cubic: Option<[[f64; 2]; 4]>,
}

impl<'a> Centres<'a> {
    pub fn new(grid: &'a PixelGrid, projection: &'a Projection, row: i64) -> Self {
        let interpolates = !projection.is_geographic() && grid.step[0].abs() <= KNOTS / 4.0;
        Self { grid, projection, row, interpolates, start: f64::NAN, knots: [None; 4], cubic: None }
    }

    #[inline]
    pub fn at(&mut self, column: i64) -> Result<Point> {
        let at = self.grid.centre([column, self.row]);
        if self.interpolates && !(self.start..self.start + KNOTS).contains(&at[0]) {
            self.move_to(at);
        }
        let Some([a, b, c, d]) = self.cubic else { return self.projection.point(at) };
        let t = (at[0] - self.start) * (1.0 / KNOTS);
        let part = |axis: usize| tidy(a[axis] + t * (b[axis] + t * (c[axis] + t * d[axis])));
        Ok(Point { lon: part(0), lat: part(1) })
    }

    #[cold]
    fn move_to(&mut self, [x, y]: [f64; 2]) {
        let start = (x / KNOTS).floor() * KNOTS;
        let knot =
            |index: usize| self.projection.point([start + (index as f64 - 1.0) * KNOTS, y]).ok();
        self.knots = match self.knots {
            [_, a, b, c] if start == self.start + KNOTS => [a, b, c, knot(3)],
            _ => std::array::from_fn(knot),
        };
        (self.start, self.cubic) = (start, None);
        let [Some(p), Some(q), Some(r), Some(s)] = self.knots else { return };
        let [lon, lat] =
            [[p.lon, q.lon, r.lon, s.lon], [p.lat, q.lat, r.lat, s.lat]].map(|[p, q, r, s]| {
                let (second, third) = (p - 2.0 * q + r, s - p + 3.0 * (q - r));
                [q, (r - p) / 2.0 - third / 6.0, second / 2.0, third / 6.0]
            });
        if 6.0 * lon[3].hypot(lat[3]) < SMOOTH {
            self.cubic = Some(std::array::from_fn(|term| [lon[term], lat[term]]));
        }
    }
}

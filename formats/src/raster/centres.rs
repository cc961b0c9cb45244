//! The centres of a row's pixels, in degrees, without projecting each one.
//!
//! Along a row, the projection is computed only at *knots*, which are at multiples of a fixed
//! spacing. Between two knots, longitude and latitude are each the cubic through the four nearest.
//! A point thus depends only on its position in the projection, so the same ground is the same
//! site in any file.

use landql_core::Result;
use landql_geo::Point;
use landql_geo::raster::{Projection, round_degrees};
use landql_storage::PixelGrid;

/// In the projection's units.
const KNOT_SPACING: f64 = 1280.0;

/// With a third difference below this many degrees, the cubic is within about a millimetre.
const SMOOTH: f64 = 1e-6;

/// It is quickest when the columns are asked for in order.
pub(crate) struct RowCentres<'a> {
    grid: &'a PixelGrid,
    projection: &'a Projection,
    row: i64,
    interpolates: bool,
    /// The x of the second of the knots, from which the cubic holds as far as the third.
    start: f64,
    knots: [Option<Point>; 4],
    /// Each term's coefficients for longitude and latitude, unless the knots are no smooth curve.
    cubic: Option<[[f64; 2]; 4]>,
}

impl<'a> RowCentres<'a> {
    pub fn new(grid: &'a PixelGrid, projection: &'a Projection, row: i64) -> Self {
        // There is little to save with fewer than four pixels to a knot.
        let interpolates = !projection.is_geographic() && grid.step[0].abs() <= KNOT_SPACING / 4.0;
        Self { grid, projection, row, interpolates, start: f64::NAN, knots: [None; 4], cubic: None }
    }

    #[inline(always)]
    pub fn at(&mut self, column: i64) -> Result<Point> {
        let position = self.grid.centre([column, self.row]);
        if self.interpolates && !(self.start..self.start + KNOT_SPACING).contains(&position[0]) {
            self.fit_around(position);
        }
        let Some([a, b, c, d]) = self.cubic else { return self.projection.point(position) };

        let t = (position[0] - self.start) * (1.0 / KNOT_SPACING);
        let degrees =
            |axis: usize| round_degrees(a[axis] + t * (b[axis] + t * (c[axis] + t * d[axis])));
        Ok(Point { lon: degrees(0), lat: degrees(1) })
    }

    #[cold]
    fn fit_around(&mut self, [x, y]: [f64; 2]) {
        let start = (x / KNOT_SPACING).floor() * KNOT_SPACING;
        let knot = |index: usize| {
            self.projection.point([start + (index as f64 - 1.0) * KNOT_SPACING, y]).ok()
        };
        self.knots = match self.knots {
            // The next interval along shares three of the knots.
            [_, a, b, c] if start == self.start + KNOT_SPACING => [a, b, c, knot(3)],
            _ => std::array::from_fn(knot),
        };
        self.start = start;
        self.cubic = None;

        let [Some(p), Some(q), Some(r), Some(s)] = self.knots else { return };
        let lon = cubic_through([p.lon, q.lon, r.lon, s.lon]);
        let lat = cubic_through([p.lat, q.lat, r.lat, s.lat]);
        if 6.0 * lon[3].hypot(lat[3]) < SMOOTH {
            self.cubic = Some(std::array::from_fn(|term| [lon[term], lat[term]]));
        }
    }
}

/// The coefficients, from the constant up, of the cubic that has these values at -1, 0, 1 and 2.
fn cubic_through([p, q, r, s]: [f64; 4]) -> [f64; 4] {
    let second_difference = p - 2.0 * q + r;
    let third_difference = s - p + 3.0 * (q - r);
    [q, (r - p) / 2.0 - third_difference / 6.0, second_difference / 2.0, third_difference / 6.0]
}

//! A search for the sites nearest to a point.
//!
//! Rows are offered to it in any order. It keeps a window of degrees round the point, which shrinks
//! as sites are found, so most rows and most rectangles of rows are ruled out without trigonometry.

use crate::{EARTH_RADIUS_KM, Point, Rect};

/// A window that comes this near a pole takes in every longitude.
const POLAR_LAT: f64 = 89.0;

/// One pair of coordinates, and the rows there.
#[derive(Debug, Clone)]
pub struct Site {
    pub point: Point,
    /// From the point that was asked about.
    pub km: f64,
    pub positions: Vec<usize>,
}

impl Site {
    /// What sites are ordered by.
    #[inline]
    pub fn rank(&self) -> (f64, f64, f64) {
        (self.km, self.point.lon, self.point.lat)
    }
}

/// The nearest sites so far.
pub struct Nearest {
    pub to: Point,
    pub count: usize,
    /// No site more than this many times as far as the nearest is wanted.
    max_ratio: f64,
    /// The length of a degree of longitude there, in degrees of latitude.
    lon_scale: f64,
    /// Rows of any other year are passed over.
    pub year: Option<i64>,
    found: Vec<Site>,
    window: Window,
}

impl Nearest {
    pub fn new(to: Point, count: usize, max_ratio: f64, year: Option<i64>) -> Self {
        Self {
            to,
            count,
            max_ratio,
            lon_scale: to.lat.to_radians().cos(),
            year,
            found: Vec::with_capacity(count + 1),
            window: Window::new(to, f64::INFINITY),
        }
    }

    /// The sites that were found, nearest first.
    #[inline]
    pub fn finish(self) -> Vec<Site> {
        self.found
    }

    /// Whether a rectangle meets the window: a quick test, which passes some that are too far.
    #[inline]
    pub fn may_reach(&self, rect: &Rect) -> bool {
        self.window.meets(rect)
    }

    /// The square of the distance to a rectangle on a flat map, in degrees of latitude.
    #[inline]
    pub fn flat_gap(&self, rect: &Rect) -> f64 {
        let lon_gap = (rect.west - self.to.lon).max(self.to.lon - rect.east).max(0.0);
        let lat_gap = (rect.south - self.to.lat).max(self.to.lat - rect.north).max(0.0);
        (lon_gap * self.lon_scale).powi(2) + lat_gap * lat_gap
    }

    /// How far a site may be, and still be wanted.
    #[inline]
    pub fn reach_km(&self) -> f64 {
        let by_ratio =
            self.found.first().map_or(f64::INFINITY, |first| first.km.max(1e-9) * self.max_ratio);
        let by_count = self.found.get(self.count - 1).map_or(f64::INFINITY, |last| last.km);
        by_count.min(by_ratio)
    }

    /// Offers some rows. `position` is `None` for a deleted row, and
    /// `years` may be empty if no year is asked for.
    pub fn consider(
        &mut self,
        position: impl Fn(usize) -> Option<usize>,
        lons: &[f64],
        lats: &[f64],
        years: &[f64],
    ) {
        // The row that looks nearest goes first, as it spares most others their trigonometry.
        let first = if self.found.is_empty() { self.nearest_on_flat_map(lons, lats) } else { 0 };

        for row in (first..lats.len()).chain(0..first) {
            // Latitude alone rules out most rows, whose longitudes then need not be fetched.
            let lat = lats[row];
            if (lat - self.to.lat).abs() > self.window.half_height {
                continue;
            }

            let point = Point { lon: lons[row], lat };
            if self.window.contains(point)
                && self.year.is_none_or(|year| years[row] == year as f64)
                && let Some(position) = position(row)
            {
                self.add_row(point, position);
            }
        }
    }

    /// The row that is nearest if the Earth is taken to be flat, or 0 if there are none.
    #[inline]
    fn nearest_on_flat_map(&self, lons: &[f64], lats: &[f64]) -> usize {
        let squared_distance = |row: usize| {
            ((lons[row] - self.to.lon) * self.lon_scale).powi(2) + (lats[row] - self.to.lat).powi(2)
        };
        // The bits of floats without a sign are in the floats' own order, with NaN last.
        (0..lats.len()).min_by_key(|&row| squared_distance(row).abs().to_bits()).unwrap_or(0)
    }

    /// Adds a row to its site, if that is among the nearest so far.
    #[inline]
    fn add_row(&mut self, point: Point, position: usize) {
        if let Some(site) = self.found.iter_mut().find(|site| site.point == point) {
            site.positions.push(position);
            return;
        }

        let km = self.to.km_to(point);
        let index = self.found.partition_point(|site| site.rank() < (km, point.lon, point.lat));
        if index < self.count {
            self.found.insert(index, Site { point, km, positions: vec![position] });
            self.found.truncate(self.count);
            self.window = Window::new(self.to, self.reach_km());
        }
    }
}

/// Degrees either side of a point that hold all within some distance: a test without trigonometry.
#[derive(Clone, Copy)]
struct Window {
    centre: Point,
    half_width: f64,
    half_height: f64,
}

impl Window {
    fn new(centre: Point, km: f64) -> Self {
        // A little is added, so that rounding cannot shut out a site at just that distance.
        let half_height = (km / EARTH_RADIUS_KM).to_degrees() * (1.0 + 1e-9) + 1e-12;

        // Degrees of longitude are shortest at the edge that is nearer to a pole.
        let poleward_lat = centre.lat.abs() + half_height;
        let half_width = if poleward_lat < POLAR_LAT {
            half_height / poleward_lat.to_radians().cos()
        } else {
            f64::INFINITY
        };
        Self { centre, half_width, half_height }
    }

    #[inline]
    fn contains(&self, point: Point) -> bool {
        let lon_gap = (point.lon - self.centre.lon).abs();
        (point.lat - self.centre.lat).abs() <= self.half_height
            && (lon_gap <= self.half_width || 360.0 - lon_gap <= self.half_width)
    }

    #[inline]
    fn meets(&self, rect: &Rect) -> bool {
        let lat = self.centre.lat.max(rect.south).min(rect.north);
        let nearest_lon = self.centre.lon.max(rect.west).min(rect.east);
        // By way of 180 degrees, either side of the rectangle may be nearer still.
        [nearest_lon, rect.west, rect.east].into_iter().any(|lon| self.contains(Point { lon, lat }))
    }
}

//! A search for the sites nearest to a point.
//!
//! Rows are offered to it in any order. It keeps a window of degrees round the point, which shrinks
//! as sites are found, so most rows and most rectangles of rows are ruled out without trigonometry.

use crate::{EARTH_RADIUS_KM, Point, Rect};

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
    pub fn rank(&self) -> (f64, f64, f64) {
        (self.km, self.point.lon, self.point.lat)
    }
}

/// The nearest sites so far.
pub struct Nearest {
    pub to: Point,
    pub count: usize,
    /// No site more than this many times as far as the nearest is wanted.
    ratio: f64,
    /// The length of a degree of longitude there, in degrees of latitude.
    squeeze: f64,
    /// Rows of any other year are passed over.
    pub year: Option<i64>,
    found: Vec<Site>,
    window: Window,
}

impl Nearest {
    pub fn new(to: Point, count: usize, ratio: f64, year: Option<i64>) -> Self {
        Self {
            to,
            count,
            ratio,
            squeeze: to.lat.to_radians().cos(),
            year,
            found: Vec::with_capacity(count + 1),
            window: Window::new(to, f64::INFINITY),
        }
    }

    /// The sites that were found, nearest first.
    pub fn finish(self) -> Vec<Site> {
        self.found
    }

    /// Whether a rectangle meets the window. It is a quick test, which passes some that are too far.
    #[inline]
    pub fn may_reach(&self, rect: &Rect) -> bool {
        self.window.meets(rect)
    }

    /// The square of the distance to a rectangle on a flat map, in degrees of latitude.
    #[inline]
    pub fn flat_gap(&self, rect: &Rect) -> f64 {
        let across = (rect.west - self.to.lon).max(self.to.lon - rect.east).max(0.0);
        let up = (rect.south - self.to.lat).max(self.to.lat - rect.north).max(0.0);
        (across * self.squeeze).powi(2) + up * up
    }

    /// How far a site may be, and still be wanted.
    pub fn reach_km(&self) -> f64 {
        let by_ratio =
            self.found.first().map_or(f64::INFINITY, |first| first.km.max(1e-9) * self.ratio);
        self.found.get(self.count - 1).map_or(f64::INFINITY, |last| last.km).min(by_ratio)
    }

    /// `position` is `None` for a deleted row, and `years` may be empty if no year is asked for.
    pub fn consider(
        &mut self,
        position: impl Fn(usize) -> Option<usize>,
        lons: &[f64],
        lats: &[f64],
        years: &[f64],
    ) {
        // The row that looks nearest goes first, as it spares most others their trigonometry.
        let flat = |row: usize| {
            ((lons[row] - self.to.lon) * self.squeeze).powi(2) + (lats[row] - self.to.lat).powi(2)
        };
        let first = (0..lats.len())
            .filter(|_| self.found.is_empty())
            .min_by_key(|&row| flat(row).abs().to_bits())
            .unwrap_or(0);
        for row in (first..lats.len()).chain(0..first) {
            let lat = lats[row];
            // Latitude alone rules out most rows, whose longitudes then need not be fetched.
            if (lat - self.to.lat).abs() > self.window.lat {
                continue;
            }
            let point = Point { lon: lons[row], lat };
            if !self.window.holds(point) || self.year.is_some_and(|year| years[row] != year as f64)
            {
                continue;
            }
            let Some(position) = position(row) else { continue };
            if let Some(site) = self.found.iter_mut().find(|site| site.point == point) {
                site.positions.push(position);
                continue;
            }
            let km = self.to.km_to(point);
            let at = self.found.partition_point(|site| site.rank() < (km, point.lon, point.lat));
            if at < self.count {
                self.found.insert(at, Site { point, km, positions: vec![position] });
                self.found.truncate(self.count);
                self.window = Window::new(self.to, self.reach_km());
            }
        }
    }
}

/// Degrees either side of a point that hold all within some distance: a test without trigonometry.
#[derive(Clone, Copy)]
struct Window {
    centre: Point,
    lon: f64,
    lat: f64,
}

impl Window {
    fn new(centre: Point, km: f64) -> Self {
        let lat = (km / EARTH_RADIUS_KM).to_degrees() * (1.0 + 1e-9) + 1e-12;
        let furthest = centre.lat.abs() + lat;
        Self {
            centre,
            lon: if furthest < 89.0 { lat / furthest.to_radians().cos() } else { f64::INFINITY },
            lat,
        }
    }

    #[inline]
    fn holds(&self, point: Point) -> bool {
        let apart = (point.lon - self.centre.lon).abs();
        (point.lat - self.centre.lat).abs() <= self.lat
            && (apart <= self.lon || 360.0 - apart <= self.lon)
    }

    #[inline]
    fn meets(&self, rect: &Rect) -> bool {
        let nearest =
            |lon: f64| Point { lon, lat: self.centre.lat.max(rect.south).min(rect.north) };
        [self.centre.lon.max(rect.west).min(rect.east), rect.west, rect.east]
            .into_iter()
            .any(|lon| self.holds(nearest(lon)))
    }
}

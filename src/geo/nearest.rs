//! Finds the nearest sites: in a table from its block statistics, without a scan.

use std::collections::BinaryHeap;

use landql_storage::{Column, Table};

use super::{EARTH_RADIUS_KM, Listing, Point, Rect, Site};
use crate::Result;

/// The nearest sites so far.
pub(super) struct Nearest {
    to: Point,
    count: usize,
    /// No site more than this many times as far as the nearest is wanted.
    ratio: f64,
    /// The length of a degree of longitude there, in degrees of latitude.
    squeeze: f64,
    year: Option<f64>,
    found: Vec<Site>,
    window: Window,
}

impl Nearest {
    pub fn new(to: Point, count: usize, ratio: f64, year: Option<f64>) -> Self {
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

    pub fn in_listing(mut self, listing: &Listing) -> Vec<Site> {
        self.consider(Some, listing.each_ref().map(Vec::as_slice));
        self.found
    }

    /// Visits zones nearest first by a flat measure, so that the window soon shrinks and most of
    /// them never need trigonometry.
    pub fn in_table(
        mut self,
        table: &Table,
        [lon, lat]: [&Column; 2],
        year: Option<&Column>,
    ) -> Result<Vec<Site>> {
        let Self { to, squeeze, year: wanted, .. } = self;
        let in_year = |zone| match (wanted, year) {
            (Some(wanted), Some(year)) => {
                table.bounds(year, zone).map(|years| (years.min..=years.max).contains(&wanted))
            }
            (wanted, _) => Ok(wanted.is_none()),
        };
        let mut zones = Vec::with_capacity(256);
        let mut queue = BinaryHeap::with_capacity(256);
        let mut parts = table
            .zones()
            .map(|zone| Ok((zone, Rect::of(table.bounds(lon, zone)?, table.bounds(lat, zone)?))))
            .collect::<Result<Vec<_>>>()?;
        loop {
            for (zone, rect) in parts.drain(..) {
                let Some(rect) = rect.filter(|rect| self.window.meets(rect)) else { continue };
                let across = (rect.west - to.lon).max(to.lon - rect.east).max(0.0);
                let up = (rect.south - to.lat).max(to.lat - rect.north).max(0.0);
                // The bits of a gap sort as it does. Among equals, the latest and so the smallest
                // comes first.
                let flat = ((across * squeeze).powi(2) + up * up) as f32;
                queue.push(u64::from(!flat.to_bits()) << 32 | zones.len() as u64);
                zones.push((zone, rect, across + up));
            }
            let Some(next) = queue.pop() else { return Ok(self.found) };
            let (zone, rect, gap) = zones[next as u32 as usize];
            if !self.window.meets(&rect) {
                // One pass drops all that the window has shrunk away from.
                queue.retain(|&other| self.window.meets(&zones[other as u32 as usize].1));
                continue;
            }
            if !in_year(zone)? || (gap > 0.0 && rect.least_km(to) > self.reach()) {
                continue;
            }
            if zone.is_block() {
                let Some(block) = table.blocks(zone).next() else { continue };
                let years = year
                    .filter(|_| wanted.is_some())
                    .map(|year| table.numbers(year, zone))
                    .transpose()?
                    .unwrap_or_default();
                self.consider(
                    |row| block.position(row),
                    [&table.numbers(lon, zone)?, &table.numbers(lat, zone)?, &years],
                );
                continue;
            }
            let rects = table
                .split_bounds(lon, zone)?
                .iter()
                .zip(table.split_bounds(lat, zone)?)
                .map(|(&lons, &lats)| Rect::of(lons, lats));
            parts.extend(table.split(zone).zip(rects));
        }
    }

    fn reach(&self) -> f64 {
        let by_ratio =
            self.found.first().map_or(f64::INFINITY, |first| first.km.max(1e-9) * self.ratio);
        self.found.get(self.count - 1).map_or(f64::INFINITY, |last| last.km).min(by_ratio)
    }

    /// `position` is `None` for a deleted row, and `years` may be empty if no year is asked for.
    fn consider(
        &mut self,
        position: impl Fn(usize) -> Option<usize>,
        [lons, lats, years]: [&[f64]; 3],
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
            if !self.window.holds(point) || self.year.is_some_and(|year| years[row] != year) {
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
                self.window = Window::new(self.to, self.reach());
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

    fn holds(&self, point: Point) -> bool {
        let apart = (point.lon - self.centre.lon).abs();
        (point.lat - self.centre.lat).abs() <= self.lat
            && (apart <= self.lon || 360.0 - apart <= self.lon)
    }

    fn meets(&self, rect: &Rect) -> bool {
        let nearest =
            |lon: f64| Point { lon, lat: self.centre.lat.max(rect.south).min(rect.north) };
        [self.centre.lon.max(rect.west).min(rect.east), rect.west, rect.east]
            .into_iter()
            .any(|lon| self.holds(nearest(lon)))
    }
}

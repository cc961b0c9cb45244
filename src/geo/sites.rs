//! Finds a table's nearest sites from its block statistics, without a scan.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use landql_storage::{Column, Rows, Table, Zone};

use super::{EARTH_RADIUS_KM, Point, Rect};
use crate::value::numbers;
use crate::{Error, Result};

/// A point counts as covered within this many times the local spacing of sites.
const COVERED_WITHIN: f64 = 3.0;

/// The spacing at a site is its mean distance to this many neighbours.
const NEIGHBOURS: usize = 3;

/// What stands in for the spacing in a table of one site.
const LONE_SPACING_KM: f64 = 1.0;

/// One pair of coordinates, and the rows there.
#[derive(Debug, Clone)]
pub(crate) struct Site {
    pub point: Point,
    /// From the point that was asked about.
    pub km: f64,
    pub positions: Vec<usize>,
}

/// The sites of a table, in one year or in any.
pub(crate) struct Sites<'a> {
    table: &'a Table,
    lon: &'a Column,
    lat: &'a Column,
    year: Option<(&'a Column, f64)>,
}

impl<'a> Sites<'a> {
    pub fn new(table: &'a Table, year: Option<i64>) -> Result<Self> {
        let info = table.info();
        let (Some(lon), Some(lat)) = (info.column("lon"), info.column("lat")) else {
            let error = Error::invalid(format!("{} has no coordinates", info.name));
            return Err(error.help("pick its rows with ROWS (condition) instead"));
        };
        let column = || {
            info.column("year").ok_or_else(|| Error::invalid(format!("{} has no years", info.name)))
        };
        Ok(Self {
            table,
            lon,
            lat,
            year: year.map(|year| column().map(|column| (column, year as f64))).transpose()?,
        })
    }

    /// The `count` nearest sites, nearest first.
    pub fn nearest(&self, to: Point, count: usize) -> Result<Vec<Site>> {
        let mut found: Vec<Site> = Vec::with_capacity(count + 1);
        let reach = |found: &[Site]| found.get(count - 1).map_or(f64::INFINITY, |last| last.km);
        // The bits of a distance sort as it does. The inner key puts small zones first among equals.
        let mut queue: BinaryHeap<Reverse<(u64, bool, Zone)>> = BinaryHeap::new();
        let mut zones: Vec<Zone> = self.table.zones().collect();
        loop {
            let window = Window::new(to, reach(&found));
            for zone in zones.drain(..) {
                if let Some(rect) = self.rect(zone)?.filter(|rect| window.meets(rect)) {
                    queue.push(Reverse((rect.least_km(to).to_bits(), !zone.is_block(), zone)));
                }
            }
            let Some(Reverse((_, _, zone))) =
                queue.pop().filter(|next| f64::from_bits(next.0.0) <= reach(&found))
            else {
                return Ok(found);
            };
            if !zone.is_block() {
                zones.extend(self.table.split(zone));
                continue;
            }
            let rows = Rows::of(&Vec::from_iter(self.table.blocks(zone)));
            let read = |column| self.table.read(column, &rows).map(|array| numbers(&array));
            let (lons, lats, years) = (
                read(self.lon)?,
                read(self.lat)?,
                self.year.map(|(column, _)| read(column)).transpose()?,
            );
            let mut window = window;
            for (row, position) in rows.positions().enumerate() {
                let point = Point { lon: lons[row], lat: lats[row] };
                if !window.holds(point)
                    || years
                        .as_ref()
                        .zip(self.year)
                        .is_some_and(|(years, (_, year))| years[row] != year)
                {
                    continue;
                }
                if let Some(site) = found.iter_mut().find(|site| site.point == point) {
                    site.positions.push(position);
                    continue;
                }
                let km = to.km_to(point);
                let at = found.partition_point(|site| {
                    (site.km, site.point.lon, site.point.lat) < (km, point.lon, point.lat)
                });
                if at < count {
                    found.insert(at, Site { point, km, positions: vec![position] });
                    found.truncate(count);
                    window = Window::new(to, reach(&found));
                }
            }
        }
    }

    fn rect(&self, zone: Zone) -> Result<Option<Rect>> {
        if let Some((column, year)) = self.year {
            let years = self.table.bounds(column, zone)?;
            if !(years.min..=years.max).contains(&year) {
                return Ok(None);
            }
        }
        Ok(Rect::of(self.table.bounds(self.lon, zone)?, self.table.bounds(self.lat, zone)?))
    }

    /// How far from a site the table's coverage reaches.
    pub fn reach_km(&self, site: &Site) -> Result<f64> {
        let neighbours = self.nearest(site.point, NEIGHBOURS + 1)?;
        let total: f64 = neighbours.iter().map(|neighbour| neighbour.km).sum();
        Ok(COVERED_WITHIN
            * if neighbours.len() > 1 {
                total / (neighbours.len() - 1) as f64
            } else {
                LONE_SPACING_KM
            })
    }

    /// The nearest site, if there is any, and whether the table covers the point.
    pub fn resolve(&self, point: Point) -> Result<Option<(Site, bool)>> {
        let mut near = self.nearest(point, NEIGHBOURS + 1)?.into_iter();
        let Some(site) = near.next() else { return Ok(None) };
        // The triangle inequality bounds the spacing from below, which mostly saves a second search.
        let least_spacing = near.map(|other| other.km - site.km).sum::<f64>() / NEIGHBOURS as f64;
        let covered =
            site.km <= COVERED_WITHIN * least_spacing || site.km <= self.reach_km(&site)?;
        Ok(Some((site, covered)))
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
        let nearest = |lon: f64| Point {
            lon: lon.clamp(rect.west, rect.east),
            lat: self.centre.lat.clamp(rect.south, rect.north),
        };
        [self.centre.lon, rect.west, rect.east].into_iter().any(|lon| self.holds(nearest(lon)))
    }
}

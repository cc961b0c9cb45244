//! Finds the nearest sites: in a table from its block statistics, without a scan.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use landql_storage::{Column, Rows, Table, Zone};

use super::{EARTH_RADIUS_KM, Point, Rect};
use crate::Result;
use crate::value::numbers;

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

/// The sites of some rows, in one year or in any.
#[derive(Clone, Copy)]
pub(crate) struct Sites<'a> {
    among: Among<'a>,
    year: Option<f64>,
}

#[derive(Clone, Copy)]
enum Among<'a> {
    /// With its longitude, latitude and year.
    Table(&'a Table, [&'a Column; 2], Option<&'a Column>),
    Listed(&'a Listing),
}

/// The longitude, latitude and year of each of some rows, with NaN for null.
pub(crate) type Listing = [Vec<f64>; 3];

/// The nearest sites so far.
struct Nearest {
    to: Point,
    count: usize,
    year: Option<f64>,
    found: Vec<Site>,
    window: Window,
}

impl Nearest {
    fn reach(&self) -> f64 {
        self.found.get(self.count - 1).map_or(f64::INFINITY, |last| last.km)
    }

    /// `years` may be empty if no year is asked for.
    fn consider(&mut self, positions: impl Iterator<Item = usize>, [lons, lats, years]: &Listing) {
        for (row, position) in positions.enumerate() {
            let point = Point { lon: lons[row], lat: lats[row] };
            if !self.window.holds(point) || self.year.is_some_and(|year| years[row] != year) {
                continue;
            }
            if let Some(site) = self.found.iter_mut().find(|site| site.point == point) {
                site.positions.push(position);
                continue;
            }
            let km = self.to.km_to(point);
            let at = self.found.partition_point(|site| {
                (site.km, site.point.lon, site.point.lat) < (km, point.lon, point.lat)
            });
            if at < self.count {
                self.found.insert(at, Site { point, km, positions: vec![position] });
                self.found.truncate(self.count);
                self.window = Window::new(self.to, self.reach());
            }
        }
    }
}

impl<'a> Sites<'a> {
    /// `None` if the table has no coordinates.
    pub fn of_table(table: &'a Table) -> Option<Self> {
        let info = table.info();
        Some(Self {
            among: Among::Table(
                table,
                [info.column("lon")?, info.column("lat")?],
                info.column("year"),
            ),
            year: None,
        })
    }

    /// A position is then an index into the listing.
    pub fn listed(listing: &'a Listing) -> Self {
        Self { among: Among::Listed(listing), year: None }
    }

    pub fn in_year(self, year: Option<i64>) -> Self {
        Self { year: year.map(|year| year as f64), ..self }
    }

    /// The years of some rows.
    pub fn years(&self, rows: &Rows) -> Result<Vec<f64>> {
        Ok(match self.among {
            Among::Table(table, _, Some(year)) => numbers(&table.read(year, rows)?),
            Among::Table(..) => vec![f64::NAN; rows.count()],
            Among::Listed([.., years]) => rows.positions().map(|row| years[row]).collect(),
        })
    }

    /// Every year that any row has.
    pub fn all_years(&self) -> Result<BTreeSet<i64>> {
        let whole = |years: &[f64]| {
            BTreeSet::from_iter(
                years.chunk_by(f64::eq).filter(|same| !same[0].is_nan()).map(|same| same[0] as i64),
            )
        };
        match self.among {
            Among::Table(table, ..) => {
                table.all().blocks().chunks(32).try_fold(BTreeSet::new(), |all, blocks| {
                    Ok(&all | &whole(&self.years(&Rows::of(blocks))?))
                })
            }
            Among::Listed([.., years]) => Ok(whole(years)),
        }
    }

    /// The `count` nearest sites, nearest first.
    pub fn nearest(&self, to: Point, count: usize) -> Result<Vec<Site>> {
        let mut nearest = Nearest {
            to,
            count,
            year: self.year,
            found: Vec::with_capacity(count + 1),
            window: Window::new(to, f64::INFINITY),
        };
        let (table, [lon, lat], year) = match self.among {
            Among::Table(table, coordinates, year) => (table, coordinates, year),
            Among::Listed(listing) => {
                nearest.consider(0..listing[0].len(), listing);
                return Ok(nearest.found);
            }
        };
        let in_year = |zone| match (self.year, year) {
            (Some(wanted), Some(year)) => {
                table.bounds(year, zone).map(|years| (years.min..=years.max).contains(&wanted))
            }
            (wanted, _) => Ok(wanted.is_none()),
        };
        // The bits of a distance sort as it does. Among equals, a block comes first.
        let mut queue: BinaryHeap<Reverse<(u64, bool, Zone)>> = BinaryHeap::new();
        let mut zones: Vec<Zone> = table.zones().collect();
        loop {
            for zone in zones.drain(..) {
                let rect = Rect::of(table.bounds(lon, zone)?, table.bounds(lat, zone)?)
                    .filter(|rect| nearest.window.meets(rect));
                if let (Some(rect), true) = (rect, in_year(zone)?) {
                    queue.push(Reverse((rect.least_km(to).to_bits(), !zone.is_block(), zone)));
                }
            }
            match queue.pop().filter(|next| f64::from_bits(next.0.0) <= nearest.reach()) {
                None => return Ok(nearest.found),
                Some(Reverse((_, true, zone))) => zones.extend(table.split(zone)),
                Some(Reverse((_, false, zone))) => {
                    let rows = Rows::of(&Vec::from_iter(table.blocks(zone)));
                    let years = if self.year.is_some() { self.years(&rows)? } else { Vec::new() };
                    nearest.consider(
                        rows.positions(),
                        &[
                            numbers(&table.read(lon, &rows)?),
                            numbers(&table.read(lat, &rows)?),
                            years,
                        ],
                    );
                }
            }
        }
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

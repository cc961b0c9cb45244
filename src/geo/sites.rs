//! Finds the nearest sites: in a table from its block statistics, without a scan.

use std::collections::{BTreeSet, BinaryHeap};

use landql_storage::{Column, Rows, Table};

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

impl Site {
    /// What sites are ordered by.
    pub fn rank(&self) -> (f64, f64, f64) {
        (self.km, self.point.lon, self.point.lat)
    }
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
    Elsewhere(&'a dyn Elsewhere),
}

/// Rows that are not at hand. It numbers those that it finds as it likes.
pub(crate) trait Elsewhere {
    /// The `count` nearest sites, nearest first.
    fn nearest(&self, to: Point, count: usize, year: Option<f64>) -> Result<Vec<Site>>;
    fn year(&self, position: usize) -> f64;
    fn all_years(&self) -> BTreeSet<i64>;
}

/// The longitude, latitude and year of each of some rows, with NaN for null.
pub(crate) type Listing = [Vec<f64>; 3];

/// The nearest sites so far.
struct Nearest {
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

    pub fn elsewhere(rows: &'a dyn Elsewhere) -> Self {
        Self { among: Among::Elsewhere(rows), year: None }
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
            Among::Elsewhere(all) => rows.positions().map(|row| all.year(row)).collect(),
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
            Among::Elsewhere(all) => Ok(all.all_years()),
        }
    }

    /// The `count` nearest sites, nearest first.
    pub fn nearest(&self, to: Point, count: usize) -> Result<Vec<Site>> {
        self.nearest_within(to, count, f64::INFINITY)
    }

    /// The same, but it may leave out those over `ratio` times as far as the nearest.
    fn nearest_within(&self, to: Point, count: usize, ratio: f64) -> Result<Vec<Site>> {
        let mut nearest = Nearest {
            to,
            count,
            ratio,
            squeeze: to.lat.to_radians().cos(),
            year: self.year,
            found: Vec::with_capacity(count + 1),
            window: Window::new(to, f64::INFINITY),
        };
        let (table, [lon, lat], year) = match self.among {
            Among::Table(table, coordinates, year) => (table, coordinates, year),
            Among::Elsewhere(all) => return all.nearest(to, count, self.year),
            Among::Listed(listing) => {
                nearest.consider(Some, listing.each_ref().map(Vec::as_slice));
                return Ok(nearest.found);
            }
        };
        let in_year = |zone| match (self.year, year) {
            (Some(wanted), Some(year)) => {
                table.bounds(year, zone).map(|years| (years.min..=years.max).contains(&wanted))
            }
            (wanted, _) => Ok(wanted.is_none()),
        };
        // Nearest first by a flat measure, so that the window soon shrinks and most zones never
        // need trigonometry.
        let (squeeze, mut zones, mut queue) =
            (nearest.squeeze, Vec::with_capacity(256), BinaryHeap::with_capacity(256));
        let mut parts = table
            .zones()
            .map(|zone| Ok((zone, Rect::of(table.bounds(lon, zone)?, table.bounds(lat, zone)?))))
            .collect::<Result<Vec<_>>>()?;
        loop {
            for (zone, rect) in parts.drain(..).filter_map(|(zone, rect)| {
                Some((zone, rect.filter(|rect| nearest.window.meets(rect))?))
            }) {
                let (across, up) = (
                    (rect.west - to.lon).max(to.lon - rect.east).max(0.0),
                    (rect.south - to.lat).max(to.lat - rect.north).max(0.0),
                );
                // The bits of a gap sort as it does. Among equals, the latest and so the smallest comes first.
                queue.push(
                    u64::from(!(((across * squeeze).powi(2) + up * up) as f32).to_bits()) << 32
                        | zones.len() as u64,
                );
                zones.push((zone, rect, across + up));
            }
            let Some(next) = queue.pop() else { return Ok(nearest.found) };
            let (zone, rect, gap) = zones[next as u32 as usize];
            if !nearest.window.meets(&rect) {
                // One pass drops all that the window has shrunk away from.
                queue.retain(|&other| nearest.window.meets(&zones[other as u32 as usize].1));
            }
            if !nearest.window.meets(&rect)
                || !in_year(zone)?
                || (gap > 0.0 && rect.least_km(to) > nearest.reach())
            {
                continue;
            }
            if zone.is_block() {
                let Some(block) = table.blocks(zone).next() else { continue };
                let years = year
                    .filter(|_| self.year.is_some())
                    .map(|year| table.numbers(year, zone))
                    .transpose()?
                    .unwrap_or_default();
                nearest.consider(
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
        const RATIO: f64 = 1.6;
        let mut near = self.nearest_within(point, NEIGHBOURS + 1, RATIO)?.into_iter();
        let Some(site) = near.next() else { return Ok(None) };
        // The triangle inequality bounds the spacing from below, which mostly saves a second search.
        // The site may also be the only one.
        let others =
            near.map(|other| other.km).chain(std::iter::repeat(f64::INFINITY)).take(NEIGHBOURS);
        let least_spacing =
            others.map(|km| km.min(RATIO * site.km) - site.km).sum::<f64>() / NEIGHBOURS as f64;
        let covered = site.km <= COVERED_WITHIN * least_spacing.min(LONE_SPACING_KM)
            || site.km <= self.reach_km(&site)?;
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
        let nearest =
            |lon: f64| Point { lon, lat: self.centre.lat.max(rect.south).min(rect.north) };
        [self.centre.lon.max(rect.west).min(rect.east), rect.west, rect.east]
            .into_iter()
            .any(|lon| self.holds(nearest(lon)))
    }
}

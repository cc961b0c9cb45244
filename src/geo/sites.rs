//! The sites of some rows, and which of them answers for a point.

use std::collections::BTreeSet;

use landql_storage::{Column, Rows, Table};

use super::Point;
use super::nearest::Nearest;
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
        let nearest = || Nearest::new(to, count, ratio, self.year);
        match self.among {
            Among::Table(table, coordinates, year) => nearest().in_table(table, coordinates, year),
            Among::Listed(listing) => Ok(nearest().in_listing(listing)),
            Among::Elsewhere(all) => all.nearest(to, count, self.year),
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
        // The triangle inequality bounds the spacing from below, which mostly saves a second
        // search. The site may also be the only one.
        let others =
            near.map(|other| other.km).chain(std::iter::repeat(f64::INFINITY)).take(NEIGHBOURS);
        let least_spacing =
            others.map(|km| km.min(RATIO * site.km) - site.km).sum::<f64>() / NEIGHBOURS as f64;
        let covered = site.km <= COVERED_WITHIN * least_spacing.min(LONE_SPACING_KM)
            || site.km <= self.reach_km(&site)?;
        Ok(Some((site, covered)))
    }
}

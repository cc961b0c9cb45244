//! The sites of some rows, and which of them answers for a point.
//!
//! A site is a pair of coordinates that some rows have. The nearest site answers for a point, but
//! only if the point is about as near to it as its own neighbours are. Further off, the point is
//! outside what the table covers.

use std::collections::BTreeSet;
use std::rc::Rc;

use landql_core::Result;

use crate::{Nearest, Point, Site};

/// A point counts as covered within this many times the local spacing of sites.
const COVERED_WITHIN: f64 = 3.0;

/// The spacing at a site is its mean distance to this many neighbours.
const NEIGHBOURS: usize = 3;

/// What stands in for the spacing in a table of one site.
const LONE_SPACING_KM: f64 = 1.0;

/// In resolving a point, sites over this many times as far as the nearest are not searched for.
const SEARCH_RATIO: f64 = 1.6;

/// Rows that can be searched by where they are. Each has a position, by which it is asked about.
pub trait SiteIndex {
    /// Carries out a search, and gives its sites, nearest first.
    fn nearest(&self, search: Nearest) -> Result<Vec<Site>>;

    /// The years of some rows, with NaN for none.
    fn years(&self, positions: &[usize]) -> Result<Vec<f64>>;

    /// Every year that any row has.
    fn all_years(&self) -> Result<BTreeSet<i64>>;

    /// `geoid 50027 at `, if the row has an identifier.
    fn identifier(&self, _position: usize) -> Result<String> {
        Ok(String::new())
    }
}

/// Where and when each of some rows is, with NaN for null. A position is an index into these.
#[derive(Default)]
pub struct SiteColumns {
    pub lons: Vec<f64>,
    pub lats: Vec<f64>,
    pub years: Vec<f64>,
}

impl SiteIndex for SiteColumns {
    fn nearest(&self, mut search: Nearest) -> Result<Vec<Site>> {
        search.consider(Some, &self.lons, &self.lats, &self.years);
        Ok(search.finish())
    }

    fn years(&self, positions: &[usize]) -> Result<Vec<f64>> {
        Ok(positions.iter().map(|&position| self.years[position]).collect())
    }

    fn all_years(&self) -> Result<BTreeSet<i64>> {
        Ok(distinct_years(&self.years).collect())
    }
}

/// The years among some rows'. Rows of one year lie together, so each run gives just one.
pub fn distinct_years(years: &[f64]) -> impl Iterator<Item = i64> {
    years.chunk_by(f64::eq).filter(|run| !run[0].is_nan()).map(|run| run[0] as i64)
}

/// The sites of some rows, in one year or in any.
#[derive(Clone)]
pub struct Sites<'a> {
    index: Rc<dyn SiteIndex + 'a>,
    year: Option<i64>,
}

impl<'a> Sites<'a> {
    pub fn new(index: impl SiteIndex + 'a) -> Self {
        Self { index: Rc::new(index), year: None }
    }

    pub fn in_year(&self, year: Option<i64>) -> Self {
        Self { index: self.index.clone(), year }
    }

    pub fn year(&self) -> Option<i64> {
        self.year
    }

    /// The rows themselves, of every year.
    pub fn index(&self) -> &dyn SiteIndex {
        &*self.index
    }

    /// The `count` nearest sites, nearest first.
    pub fn nearest(&self, to: Point, count: usize) -> Result<Vec<Site>> {
        self.nearest_within(to, count, f64::INFINITY)
    }

    /// The same, but it may leave out those over `ratio` times as far as the nearest.
    fn nearest_within(&self, to: Point, count: usize, ratio: f64) -> Result<Vec<Site>> {
        self.index.nearest(Nearest::new(to, count, ratio, self.year))
    }

    /// How far from a site the table's coverage reaches.
    pub fn reach_km(&self, site: &Site) -> Result<f64> {
        // The first that is found is the site itself, at no distance.
        let found = self.nearest(site.point, NEIGHBOURS + 1)?;
        let total_km: f64 = found.iter().map(|neighbour| neighbour.km).sum();
        let spacing_km =
            if found.len() > 1 { total_km / (found.len() - 1) as f64 } else { LONE_SPACING_KM };
        Ok(COVERED_WITHIN * spacing_km)
    }

    /// The nearest site, if there is any, and whether the table covers the point.
    pub fn resolve(&self, point: Point) -> Result<Option<(Site, bool)>> {
        let mut found = self.nearest_within(point, NEIGHBOURS + 1, SEARCH_RATIO)?.into_iter();
        let Some(site) = found.next() else { return Ok(None) };

        // The triangle inequality bounds the spacing from below, which mostly saves a second
        // search. A neighbour that was not found is at least as far off as the search went.
        let searched_km = SEARCH_RATIO * site.km;
        let mut total_km = 0.0;
        for _ in 0..NEIGHBOURS {
            let neighbour_km = found.next().map_or(searched_km, |other| other.km.min(searched_km));
            total_km += neighbour_km - site.km;
        }
        // The site may also be the only one.
        let min_spacing_km = (total_km / NEIGHBOURS as f64).min(LONE_SPACING_KM);

        let is_covered =
            site.km <= COVERED_WITHIN * min_spacing_km || site.km <= self.reach_km(&site)?;
        Ok(Some((site, is_covered)))
    }
}

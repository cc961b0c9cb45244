//! Finds the rows that are at some sites, without holding a key for each row.
//!
//! Only the extent and the years of each piece are held. A table's rows are stored by year and then
//! by place, so the sites of one batch lie in few pieces, whose coordinates are read and matched.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use ahash::AHashMap;
use arrow::array::ArrayRef;
use landql_core::{Context, Result};
use landql_engine::exec::{Expr, Pieces};
use landql_geo::{Point, Rect};

use crate::verbs::rows::{LocationColumns, for_each_piece};

/// Rows that can be looked up by their site and year.
pub(super) struct SiteIndex {
    pieces: Pieces,
    location: LocationColumns,
    extents: Vec<PieceExtent>,
}

struct PieceExtent {
    rect: Rect,
    years: BTreeSet<i32>,
}

/// The distinct sites of some rows, numbered from 0.
pub(super) struct Sites {
    numbers: AHashMap<[u64; 2], usize>,
    rect: Rect,
    /// The number of each row's site.
    pub of_row: Vec<usize>,
}

/// The rows of one piece that are at the sites that were looked up.
pub(super) struct PieceMatches {
    piece: usize,
    pub matches: Vec<Match>,
}

#[derive(Clone, Copy)]
pub(super) struct Match {
    pub site: usize,
    pub year: i32,
    row: u32,
}

impl Sites {
    pub fn of(points: &[Point]) -> Self {
        let mut numbers = AHashMap::with_capacity(points.len());
        let mut of_row = Vec::with_capacity(points.len());
        for point in points {
            let next = numbers.len();
            of_row.push(*numbers.entry(point.key()).or_insert(next));
        }
        Self { numbers, rect: Rect::round(points), of_row }
    }

    pub fn count(&self) -> usize {
        self.numbers.len()
    }
}

impl SiteIndex {
    pub fn new(pieces: Pieces, location: LocationColumns, context: &Context) -> Result<Self> {
        let extent_of = |piece| {
            let locations = location.evaluate(&pieces.read(piece, location.exprs())?)?;
            let rect = Rect::round(&locations.points);
            Ok(PieceExtent { rect, years: locations.distinct_years() })
        };

        let mut extents = Vec::with_capacity(pieces.count());
        context.begin("Finding each year's sites", pieces.count() as u64);
        for_each_piece(&pieces, context, extent_of, |extent| extents.push(extent))?;
        Ok(Self { pieces, location, extents })
    }

    /// In how many pieces' extents a point among the rows lies, on average. It is NaN if the rows
    /// are all on one line.
    pub fn overlap(&self) -> f64 {
        let area = |rect: Rect| (rect.east - rect.west) * (rect.north - rect.south);
        let with_rows = self.extents.iter().filter(|extent| !extent.years.is_empty());
        let rects = with_rows.map(|extent| extent.rect);
        let total: f64 = rects.clone().map(area).sum();
        total / rects.reduce(Rect::union).map_or(0.0, area)
    }

    pub fn has_year(&self, year: i32) -> bool {
        self.extents.iter().any(|extent| extent.years.contains(&year))
    }

    /// The rows at some sites in some years, in their order.
    pub fn find(&self, sites: &Sites, years: RangeInclusive<i32>) -> Result<Vec<PieceMatches>> {
        let mut found = Vec::new();
        for (piece, extent) in self.extents.iter().enumerate() {
            let may_match = extent.rect.meets(sites.rect)
                && extent.years.iter().any(|year| years.contains(year));
            if !may_match {
                continue;
            }

            let locations =
                self.location.evaluate(&self.pieces.read(piece, self.location.exprs())?)?;
            let mut matches = Vec::new();
            for (row, (&point, year)) in (0..).zip(locations.points.iter().zip(locations.years)) {
                if Rect::at(point).meets(sites.rect)
                    && let Some(year) = year.filter(|year| years.contains(year))
                    && let Some(&site) = sites.numbers.get(&point.key())
                {
                    matches.push(Match { site, year, row });
                }
            }
            if !matches.is_empty() {
                found.push(PieceMatches { piece, matches });
            }
        }
        Ok(found)
    }

    /// A column's value in each of some matches.
    pub fn read(&self, found: &PieceMatches, column: &Expr) -> Result<ArrayRef> {
        let rows: Vec<u32> = found.matches.iter().map(|found| found.row).collect();
        column.evaluate(&self.pieces.read_some(found.piece, &rows, [column])?)
    }
}

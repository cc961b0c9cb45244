//! `DISTINCT SITES` and `SPREAD`: going down a ranked list, drops rows too near to better ones.

use ahash::AHashSet;
use landql_core::Result;
use landql_core::value::numbers;
use landql_geo::{Grid, Point};

use crate::batch::Batch;

/// Which rows of a ranked list to drop.
#[derive(Clone)]
pub struct Thinning {
    /// The input's longitude and latitude.
    pub columns: [usize; 2],
    /// For `DISTINCT SITES`, which keeps one row of each site: the anchors' sites, which get none.
    pub leave_out: Option<Vec<Point>>,
    /// How far apart the rows must be; 0 for no such rule.
    pub spread_km: f64,
}

impl Thinning {
    /// The rule as `EXPLAIN` shows it.
    pub fn explain(&self) -> String {
        let mut parts = Vec::new();
        if self.leave_out.is_some() {
            parts.push("distinct sites".to_owned());
        }
        if self.spread_km > 0.0 {
            parts.push(format!("{} km apart", self.spread_km));
        }
        parts.join(", ")
    }
}

/// Applies a [`Thinning`] to a list that comes a batch at a time.
pub struct Thinner {
    rule: Thinning,
    seen_sites: AHashSet<[u64; 2]>,
    kept: Grid<()>,
}

impl Thinner {
    /// For the start of a list.
    pub fn new(rule: Thinning) -> Self {
        let seen_sites = rule.leave_out.iter().flatten().map(|site| site.key()).collect();
        Self { kept: Grid::new(rule.spread_km), seen_sites, rule }
    }

    /// The next rows of the list that stay.
    pub fn keep(&mut self, batch: &Batch) -> Result<Batch> {
        let [lons, lats] = self.rule.columns.map(|column| numbers(batch.column(column)));
        let points = lons.into_iter().zip(lats).map(|(lon, lat)| Point { lon, lat });
        let stays: Vec<bool> = points.map(|point| self.admit(point)).collect();
        batch.filter(&stays.into())
    }

    /// Whether the next row stays. It is remembered, to be held against later rows.
    fn admit(&mut self, point: Point) -> bool {
        // A row without coordinates is near nothing.
        if point.lon.is_nan() || point.lat.is_nan() {
            return true;
        }
        if self.rule.leave_out.is_some() && !self.seen_sites.insert(point.key()) {
            return false;
        }

        if self.rule.spread_km > 0.0 {
            if self.kept.near(point).next().is_some() {
                return false;
            }
            self.kept.insert(point, ());
        }
        true
    }
}

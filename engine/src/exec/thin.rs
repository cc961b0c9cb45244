//! `DISTINCT SITES` and `SPREAD`: going down a ranked list, drops rows too near to better ones.

use std::sync::Arc;

use ahash::AHashSet;
use landql_core::value::numbers;
use landql_core::{Context, Result};
use landql_geo::{Grid, Point};

use super::{Batch, Batches, Needed, Operator, Plan};

#[derive(Clone)]
pub struct Thinning {
    /// The input's longitude and latitude.
    pub columns: [usize; 2],
    /// For `DISTINCT SITES`: the anchors' own.
    pub leave_out: Option<Vec<Point>>,
    pub spread_km: f64,
}

pub struct Thinner {
    rule: Thinning,
    sites: AHashSet<[u64; 2]>,
    kept: Grid<()>,
}

impl Thinning {
    pub fn explain(&self) -> String {
        let spread = (self.spread_km > 0.0).then(|| format!("{} km apart", self.spread_km));
        Vec::from_iter(
            self.leave_out.as_ref().map(|_| "distinct sites".into()).into_iter().chain(spread),
        )
        .join(", ")
    }
}

impl Thinner {
    pub fn new(rule: Thinning) -> Self {
        let sites = rule.leave_out.iter().flatten().map(|site| site.key()).collect();
        Self { kept: Grid::new(rule.spread_km), sites, rule }
    }

    /// The next rows of the list that stay. One without coordinates is near nothing.
    pub fn keep(&mut self, batch: &Batch) -> Result<Batch> {
        let [lons, lats] = self.rule.columns.map(|column| numbers(batch.column(column)));
        let mut stays = |point: Point| {
            if point.lon.is_nan() || point.lat.is_nan() {
                return true;
            }
            if self.rule.leave_out.is_some() && !self.sites.insert(point.key()) {
                return false;
            }
            let spread = self.rule.spread_km > 0.0;
            let crowded = spread && self.kept.near(point).next().is_some();
            if spread && !crowded {
                self.kept.insert(point, ());
            }
            !crowded
        };
        batch.filter(
            &Vec::from_iter(lons.into_iter().zip(lats).map(|(lon, lat)| stays(Point { lon, lat })))
                .into(),
        )
    }
}

pub struct Thin {
    pub input: Plan,
    pub rule: Thinning,
}

impl Thin {
    /// A ranked list, thinned if there is a rule.
    pub fn optional(ranked: Plan, rule: Option<Thinning>) -> Plan {
        match rule {
            Some(rule) => ranked.then(|input| Self { input, rule }),
            None => ranked,
        }
    }
}

impl Operator for Thin {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Thin to {}", self.rule.explain()))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut needed = needed.clone();
        self.rule.columns.iter().for_each(|&column| needed[column] = true);
        let mut thinner = Thinner::new(self.rule.clone());
        Ok(Box::new(self.input.run(&needed, context)?.map(move |batch| thinner.keep(&batch?))))
    }
}

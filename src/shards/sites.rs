//! The nearest sites of a sharded table, from only those shards that could have one.
//!
//! Shards are asked in rounds, nearest first by their extents, until no other could beat the
//! sites that have been found.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::{identifier, table_sites};
use landql_geo::{Nearest, Point, Site, SiteIndex};
use rkyv::{Archive, Deserialize, Serialize};

use super::{ShardAddress, ShardTask, ShardedTable, Worker};

pub(super) struct ShardedSites<'a> {
    table: &'a ShardedTable,
    context: &'a Arc<Context>,
    /// Each row that has been found. A site's positions are indexes here.
    rows: RefCell<Vec<SiteRow>>,
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct FoundSite {
    point: Point,
    rows: Vec<SiteRow>,
}

#[derive(Archive, Serialize, Deserialize)]
struct SiteRow {
    year: f64,
    identifier: String,
}

/// A shard that has not been asked yet.
struct Candidate {
    /// No site of it is nearer than this.
    min_km: f64,
    index: usize,
    address: ShardAddress,
}

impl<'a> ShardedSites<'a> {
    pub fn new(table: &'a ShardedTable, context: &'a Arc<Context>) -> Self {
        Self { table, context, rows: RefCell::default() }
    }

    /// The shards that have sites, in one year or in any, nearest first.
    fn candidates(&self, to: Point, year: Option<i64>) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        for (index, shard) in self.table.catalog.shards.iter().enumerate() {
            if (year.is_none() || shard.year == year)
                && let Some(extent) = shard.extent(self.table.info())
            {
                let address = self.table.address(shard);
                candidates.push(Candidate { min_km: extent.min_km(to), index, address });
            }
        }
        candidates.sort_by(|a, b| a.min_km.total_cmp(&b.min_km));
        candidates
    }

    /// Adds a shard's site, which another year's shard may have given already.
    fn add(&self, sites: &mut Vec<Site>, FoundSite { point, rows }: FoundSite, to: Point) {
        let mut known = self.rows.borrow_mut();
        let positions = known.len()..known.len() + rows.len();
        known.extend(rows);

        match sites.iter_mut().find(|site| site.point == point) {
            Some(site) => site.positions.extend(positions),
            None => sites.push(Site { point, km: to.km_to(point), positions: positions.collect() }),
        }
    }
}

impl SiteIndex for ShardedSites<'_> {
    fn nearest(&self, search: Nearest) -> Result<Vec<Site>> {
        let Nearest { to, count, year, .. } = search;
        let mut waiting = self.candidates(to, year);
        let mut sites: Vec<Site> = Vec::new();
        let mut asked = 0;

        while !waiting.is_empty() {
            let reach_km = match sites.get(count - 1) {
                Some(furthest) => furthest.km,
                // Until enough sites say how far to look, each round asks twice as many shards.
                None => waiting[asked.min(waiting.len() - 1)].min_km,
            };
            let in_reach = waiting.partition_point(|shard| shard.min_km <= reach_km);
            if in_reach == 0 {
                break;
            }
            asked += in_reach;

            let task = FindNearest { to, count };
            let parts = waiting.drain(..in_reach).map(|shard| (shard.index, shard.address));
            for reply in self.table.cluster.dispatch(&task, parts, self.context)? {
                for found in reply? {
                    self.add(&mut sites, found, to);
                }
                sites.sort_by(|a, b| a.rank().partial_cmp(&b.rank()).expect("they are numbers"));
                sites.truncate(count);
            }
        }
        Ok(sites)
    }

    fn years(&self, positions: &[usize]) -> Result<Vec<f64>> {
        let rows = self.rows.borrow();
        Ok(positions.iter().map(|&position| rows[position].year).collect())
    }

    fn all_years(&self) -> Result<BTreeSet<i64>> {
        Ok(self.table.catalog.shards.iter().filter_map(|shard| shard.year).collect())
    }

    fn identifier(&self, position: usize) -> Result<String> {
        Ok(self.rows.borrow()[position].identifier.clone())
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct FindNearest {
    to: Point,
    count: usize,
}

impl ShardTask for FindNearest {
    const NAME: &'static str = "nearest";
    const PROGRESS: &'static str = "Finding the nearest site";
    type Part = ShardAddress;
    type Reply = Vec<FoundSite>;

    fn run(self, shard: ShardAddress, worker: &Worker, _: &Arc<Context>) -> Result<Self::Reply> {
        let table = worker.table(&shard)?;
        let Some(sites) = table_sites(&table) else { return Ok(Vec::new()) };

        let mut found = Vec::new();
        for site in sites.nearest(self.to, self.count)? {
            let years = sites.index().years(&site.positions)?;
            let mut rows = Vec::new();
            for (year, &position) in years.into_iter().zip(&site.positions) {
                rows.push(SiteRow { year, identifier: identifier(&table, position)? });
            }
            found.push(FoundSite { point: site.point, rows });
        }
        Ok(found)
    }
}

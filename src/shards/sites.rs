//! The nearest sites of a sharded table, from only those shards that could have one.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::{identifier, table_sites};
use landql_geo::{Point, Site, SiteIndex};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Address, Sharded, Task, Worker};

pub(crate) struct ShardedSites<'a> {
    table: &'a Sharded,
    context: &'a Arc<Context>,
    /// The year and the identifier of each row that has been found. A position is an index here.
    rows: RefCell<Vec<(f64, String)>>,
}

impl<'a> ShardedSites<'a> {
    pub fn new(table: &'a Sharded, context: &'a Arc<Context>) -> Self {
        Self { table, context, rows: RefCell::default() }
    }
}

impl SiteIndex for ShardedSites<'_> {
    fn nearest(&self, search: landql_geo::Nearest) -> Result<Vec<Site>> {
        let landql_geo::Nearest { to, count, year, .. } = search;
        let shards = self.table.catalog.shards.iter().enumerate();
        let shards = shards.filter(|(_, shard)| year.is_none() || shard.year == year);
        let mut waiting = Vec::from_iter(shards.filter_map(|(home, shard)| {
            Some((shard.extent(self.table.info())?.least_km(to), (home, self.table.address(shard))))
        }));
        waiting.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut found, mut asked) = (Vec::<Site>::new(), 0);
        while let Some(next) = waiting.get(asked.min(waiting.len().saturating_sub(1))) {
            // Until there are enough sites to say how far to look, each round asks twice as many.
            let reach = found.get(count - 1).map_or(next.0, |last| last.km);
            let round = waiting.drain(..waiting.partition_point(|shard| shard.0 <= reach));
            if round.len() == 0 {
                break;
            }
            asked += round.len();
            for reply in self.table.cluster.dispatch(
                &Nearest { to, count },
                round.map(|shard| shard.1),
                self.context,
            )? {
                for (point, rows) in reply? {
                    let mut known = self.rows.borrow_mut();
                    let positions = known.len()..known.len() + rows.len();
                    known.extend(rows);
                    match found.iter_mut().find(|site| site.point == point) {
                        Some(site) => site.positions.extend(positions),
                        None => found.push(Site {
                            point,
                            km: to.km_to(point),
                            positions: positions.collect(),
                        }),
                    }
                }
                found.sort_by(|a, b| a.rank().partial_cmp(&b.rank()).expect("they are numbers"));
                found.truncate(count);
            }
        }
        Ok(found)
    }

    fn years(&self, positions: &[usize]) -> Result<Vec<f64>> {
        let rows = self.rows.borrow();
        Ok(positions.iter().map(|&position| rows[position].0).collect())
    }

    fn all_years(&self) -> Result<BTreeSet<i64>> {
        Ok(self.table.catalog.shards.iter().filter_map(|shard| shard.year).collect())
    }

    fn identifier(&self, position: usize) -> Result<String> {
        Ok(self.rows.borrow()[position].1.clone())
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(super) struct Nearest {
    to: Point,
    count: usize,
}

impl Task for Nearest {
    const NAME: &'static str = "nearest";
    const DOING: &'static str = "Finding the nearest site";
    type Part = Address;
    /// Each site, with its rows' years and identifiers.
    type Reply = Vec<(Point, Vec<(f64, String)>)>;

    fn run(self, shard: Address, worker: &Worker, _: &Arc<Context>) -> Result<Self::Reply> {
        let table = worker.table(&shard)?;
        let Some(sites) = table_sites(&table) else { return Ok(Vec::new()) };
        let described = |site: Site| {
            let years = sites.index().years(&site.positions)?;
            let row = |(year, &position)| Ok((year, identifier(&table, position)?));
            Ok((
                site.point,
                years.into_iter().zip(&site.positions).map(row).collect::<Result<_>>()?,
            ))
        };
        sites.nearest(self.to, self.count)?.into_iter().map(described).collect()
    }
}

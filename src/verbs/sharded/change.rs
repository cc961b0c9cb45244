//! `CHANGE` on shards. A site is in one region in all its years, so each region is compared by
//! itself: once to find how all the changes rank, and once more for the rows that are wanted.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::compute::SortOptions;
use landql_core::words::{grouped, rounded};
use landql_core::{Context, Result};
use landql_engine::exec::{Expr, Field, Pieces, Plan, SortKey};
use landql_engine::plan::Planner;
use rkyv::{Archive, Deserialize, Serialize};

use crate::shards::{Address, Gather, Parts, Selected, Sharded, Stage, Task, Verb, Worker};
use crate::verbs::change::{Change, no_rows, note_alone};

/// About the most changes that are ranked one by one.
const MOST_RANKED: u64 = 4_000_000;

/// The earlier year and the later.
struct Between([i64; 2]);

pub(in crate::verbs) fn plan(rows: &Sharded, years: [i64; 2], fields: Vec<Field>) -> Plan {
    let largest_first = SortKey {
        expr: Expr::column(&fields, fields.len() - 2),
        options: SortOptions { descending: true, nulls_first: false },
    };
    Gather::verb(rows.clone(), Between(years), fields, vec![largest_first]).plan()
}

/// Changes from the largest down, each with how many rows have it or a larger one.
#[derive(Archive, Serialize, Deserialize)]
pub(in crate::verbs) struct Ranks(Vec<(f64, u64)>);

impl Ranks {
    /// From changes that each stand for some rows.
    fn new(mut runs: Vec<(f64, u64)>) -> Self {
        runs.sort_unstable_by(|a, b| b.0.total_cmp(&a.0));
        (1..runs.len()).for_each(|at| runs[at].1 += runs[at - 1].1);
        Self(runs)
    }

    fn rows_before(&self, at: usize) -> u64 {
        at.checked_sub(1).map_or(0, |last| self.0[last].1)
    }

    /// How many rows have a larger change, how many have at least this one, and how many have any.
    pub fn place(&self, change: f64) -> [usize; 3] {
        let above = self.0.partition_point(|run| run.0 > change);
        let through = self.0.partition_point(|run| run.0 >= change);
        [above, through, self.0.len()].map(|at| self.rows_before(at) as usize)
    }
}

impl Verb for Between {
    fn label(&self, _: &Context) -> Result<String> {
        Ok(format!("Change between {} and {}", self.0[0], self.0[1]))
    }

    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<(Stage, Parts)> {
        let (Self(years), rows) = (self, &gather.rows);
        let mut regions = BTreeMap::<_, (usize, [Option<Address>; 2])>::new();
        for (home, shard) in rows.candidates()? {
            if let Some(which) = years.iter().position(|&year| shard.year == Some(year)) {
                let region = regions.entry(shard.region).or_default();
                (region.0, region.1[which]) = (home, Some(rows.address(shard)));
            }
        }
        let regions = Vec::from_iter(regions.into_values());
        let most: u64 = regions.iter().filter_map(|region| Some(region.1[1].as_ref()?.rows)).sum();
        let leading = gather.leading().filter(|&count| count as u64 <= MOST_RANKED);
        let task = Compare {
            rows: rows.selected()?,
            years: *years,
            singly: leading.unwrap_or(0) as u64,
            stride: most.div_ceil(MOST_RANKED),
        };
        let (mut counts, mut runs, mut largest) = ([0; 2], Vec::new(), Vec::new());
        let mut merged = 0;
        for reply in gather.rows.cluster.dispatch(&task, regions.clone(), context)? {
            let Compared { rows, runs: own, exact } = reply?;
            counts = [0, 1].map(|which| counts[which] + rows[which] as usize);
            merged += u64::from(!exact);
            largest.push(own.first().map(|run| run.0));
            runs.extend(own);
        }
        if let Some(which) = counts.iter().position(|&count| count == 0) {
            let known = rows.catalog.shards.iter().filter_map(|shard| shard.year);
            return Err(no_rows(years[which], rows.filter.conditions.is_empty(), known.collect()));
        }
        let mut ranks = Ranks::new(runs);
        let found = ranks.rows_before(ranks.0.len());
        note_alone(counts[1] - found as usize, *years, context);
        let last = leading.and_then(|count| ranks.0.iter().find(|run| run.1 >= count as u64));
        let least = last.map_or(f64::NEG_INFINITY, |run| run.0);
        if leading.is_some() {
            // The rest of the rows need only be counted.
            ranks.0.retain(|run| run.0 >= least);
            ranks.0.push((f64::NEG_INFINITY, found));
        } else if merged > 0 {
            let error = rounded(100.0 * (merged * task.stride) as f64 / found as f64);
            context.note(format!(
                "percentile is to within {error}, as there are over {} rows to rank",
                grouped(MOST_RANKED as usize)
            ));
        }
        let wanted = regions.into_iter().zip(largest).filter(|pair| pair.1 >= Some(least));
        let parts = wanted.map(|((home, pair), _)| (home, pair.into_iter().flatten().collect()));
        Ok((Stage::Change(ShardChange { years: *years, ranks }), parts.collect()))
    }
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Compare {
    rows: Selected,
    years: [i64; 2],
    /// After this many of the largest, one change may stand for up to `stride` rows.
    singly: u64,
    stride: u64,
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Compared {
    /// Of each year.
    rows: [u64; 2],
    /// Changes from the largest down, each with how many rows it stands for.
    runs: Vec<(f64, u64)>,
    /// Whether each stands only for rows that have it.
    exact: bool,
}

impl Task for Compare {
    const NAME: &'static str = "change";
    const DOING: &'static str = "Comparing years";
    type Part = [Option<Address>; 2];
    type Reply = Compared;

    fn run(self, pair: Self::Part, worker: &Worker, context: &Arc<Context>) -> Result<Compared> {
        let (mut plans, mut reply) =
            (Vec::new(), Compared { rows: [0; 2], runs: vec![], exact: true });
        for (shard, count) in pair.iter().zip(&mut reply.rows) {
            let Some(shard) = shard else { continue };
            let plan = self.rows.plan(shard, worker)?;
            *count = Pieces::all(&plan, context)?.rows() as u64;
            plans.extend((*count > 0).then_some(plan));
        }
        let Ok(plans) = plans.try_into() else { return Ok(reply) };
        let changes = of_region(self.years, plans, None, context)?.changes(context)?;
        (reply.runs, reply.exact) = runs(&changes, self.singly as usize, self.stride as usize);
        Ok(reply)
    }
}

/// Changes from the largest down as [`Compared`] has them, and whether that is exact.
fn runs(changes: &[f64], singly: usize, stride: usize) -> (Vec<(f64, u64)>, bool) {
    let (mut runs, mut exact, mut start) = (Vec::new(), true, 0);
    while start < changes.len() {
        let step = if start < singly { 1 } else { stride };
        let last = changes[(start + step).min(changes.len()) - 1];
        // Equal changes stay together, so that those above a given one can be counted.
        let end = changes.partition_point(|&change| change >= last);
        exact &= changes[start] == last;
        runs.push((changes[start.midpoint(end)], (end - start) as u64));
        start = end;
    }
    (runs, exact)
}

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct ShardChange {
    years: [i64; 2],
    ranks: Ranks,
}

impl ShardChange {
    /// From a region's rows of the earlier year and of the later.
    pub(crate) fn plan(self, rows: [Plan; 2], context: &Arc<Context>) -> Result<Plan> {
        Ok(of_region(self.years, rows, Some(self.ranks), context)?.plan())
    }
}

fn of_region(
    years: [i64; 2],
    [earlier, later]: [Plan; 2],
    ranks: Option<Ranks>,
    context: &Arc<Context>,
) -> Result<Change> {
    let planner = Planner::detached(context);
    Change::new(&planner, later.clone(), [(years[0], earlier), (years[1], later)], None, ranks)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::{Ranks, runs};

    #[test]
    fn merged_runs_rank_the_first_changes_exactly_and_the_rest_within_a_stride_a_shard() {
        let (singly, stride) = (20, 9);
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut shard = |rows| {
            let mut own = Vec::from_iter((0..rows).map(|_| f64::from(rng.random_range(0..900))));
            own.sort_by(|a, b| b.total_cmp(a));
            own
        };
        let shards = [1000, 3, 400].map(&mut shard);
        let ranks = Ranks::new(shards.iter().flat_map(|own| runs(own, singly, stride).0).collect());
        let all = shards.concat();
        for &change in &all {
            let above = all.iter().filter(|&&other| other > change).count();
            let through = all.iter().filter(|&&other| other >= change).count();
            let slack = if above < singly { 0 } else { shards.len() * stride };
            let found = ranks.place(change);
            assert!(found[0].abs_diff(above) <= slack && found[1].abs_diff(through) <= slack);
            assert_eq!(found[2], all.len());
        }
    }
}

//! `SIMILAR TO` on shards. The best of all are among the best of each, but thinning depends on
//! hits in other shards, so the search widens until enough are left.
//!
//! Each shard gives the start of its own one order, with its late hits marked. Those are merged
//! last, so that pages are slices of one order here too.

use std::sync::Arc;

use arrow::array::AsArray;
use arrow::compute::{SortColumn, SortOptions, lexsort_to_indices};
use landql_core::value::numbers;
use landql_core::{Context, Result};
use landql_engine::exec::{
    Batch, Batches, Expr, Field, Needed, Operator, Plan, Search, SortKey, Thin, Thinner, Thinning,
};
use landql_geo::Point;
use landql_storage::{Direction, Method};
use rkyv::{Archive, Deserialize, Serialize};

use super::{Gather, Parts, Portable, Sharded, Stage, Verb};

pub(crate) struct MergedSearch {
    rows: Sharded,
    /// As it would be on one table.
    search: Arc<Search>,
}

/// The search of each shard for its best `k`, or for all its hits.
struct Round(Arc<Search>, Option<usize>);

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct ShardSearch {
    direction: Direction,
    floor: f64,
    on_hits: Portable,
    /// For `DISTINCT SITES`: the coordinates' columns, and the anchors' own sites.
    distinct: Option<([usize; 2], Vec<Point>)>,
    k: Option<u64>,
    method: Option<Method>,
    pub(super) recall: f64,
}

impl MergedSearch {
    /// What [`Search::plan`] is to one table.
    pub fn plan(rows: Sharded, search: Search, fields: Vec<Field>, sorted: bool) -> Plan {
        let search = Arc::new(search);
        if !search.wants_all() {
            return Plan::new(fields, Self { rows, search });
        }
        let order = if sorted { search.order() } else { Vec::new() };
        let thinning = search.thinning.clone();
        Thin::optional(Gather::verb(rows, Round(search, None), fields, order).plan(), thinning)
    }

    fn round(&self, k: usize) -> Plan {
        let fields = Search::marked_fields(self.rows.filter.fields());
        let late = Expr::column(&fields, fields.len() - 1);
        let mut order = vec![SortKey { expr: late, options: SortOptions::default() }];
        order.extend(self.search.order());
        let round = Round(self.search.clone(), Some(k));
        let gather = Gather::verb(self.rows.clone(), round, fields, order);
        gather.arranged(Vec::new(), k).plan()
    }

    fn first_k(&self) -> usize {
        self.search.wanted().saturating_mul(if self.search.thinning.is_some() { 16 } else { 1 })
    }
}

impl Operator for MergedSearch {
    fn explain(&self, context: &Context) -> Result<String> {
        Ok(self.round(self.first_k()).explain(context)?.concat())
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let (search, mut k, mut needed) = (&self.search, self.first_k(), needed.clone());
        let at = |name| self.rows.info().columns.iter().position(|column| column.name == name);
        let coordinates = at("lon").zip(at("lat")).map(<[usize; 2]>::from);
        coordinates.iter().flatten().for_each(|&column| needed[column] = true);
        let order = search.order();
        needed = Expr::need(order.iter().map(|key| &key.expr), needed);
        // The shards' last column, which marks the late hits.
        needed.push(true);

        let hits = loop {
            let mut thinner = search.thinning.clone().map(Thinner::new);
            let (mut found, mut kept) = (0, Vec::new());
            for batch in self.round(k).run(&needed, context)? {
                let batch = batch?;
                found += batch.rows;
                kept.push(
                    thinner.as_mut().map_or(Ok(batch.clone()), |thinner| thinner.keep(&batch))?,
                );
            }
            if found < k || kept.iter().map(|batch| batch.rows).sum::<usize>() >= search.wanted() {
                break Batch::concat(&kept)?;
            }
            k = k.saturating_mul(8);
        };
        let Some(hits) = hits else { return Ok(Box::new(std::iter::empty())) };
        let first = search.offset.min(hits.rows);
        let mut hits = hits.slice(first, search.limit.min(hits.rows - first));
        let late = hits.columns.pop().flatten().expect("the column was asked for");
        if search.offset == 0 && late.as_boolean().true_count() > 0 {
            // No page comes before this one, so its late hits can have their proper places.
            let mut keys = Vec::new();
            for key in order {
                keys.push(SortColumn {
                    values: key.expr.evaluate(&hits)?,
                    options: Some(key.options),
                });
            }
            hits = hits.take(&lexsort_to_indices(&keys, None)?)?;
        }
        if let Some(coordinates) = coordinates {
            let read = || Ok(coordinates.map(|column| numbers(hits.column(column))));
            search.note_own_site(hits.rows, read, context)?;
        }
        Ok(hits.split())
    }
}

impl Verb for Round {
    fn label(&self, _: &Context) -> Result<String> {
        Ok(format!("Search, {}", self.0.explain_hits()))
    }

    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<(Stage, Parts)> {
        let Self(search, k) = self;
        let distinct = |rule: &Thinning| Some((rule.columns, rule.leave_out.clone()?));
        let search = ShardSearch {
            direction: search.direction.clone(),
            floor: search.floor,
            on_hits: Portable::new(&search.on_hits)?,
            // Only a ranked list can be thinned, and all of a shard's hits come unranked.
            distinct: search.thinning.as_ref().filter(|_| k.is_some()).and_then(distinct),
            k: k.map(|k| k as u64),
            method: search.method,
            recall: context.recall,
        };
        Ok((Stage::Search(search), gather.parts()?))
    }
}

impl ShardSearch {
    pub(super) fn plan(self, rows: &Plan) -> Result<Plan> {
        let search = Search {
            filter: rows.local_rows().expect("a shard's rows are stored").clone(),
            direction: self.direction,
            floor: self.floor,
            on_hits: self.on_hits.exprs()?,
            thinning: self.distinct.map(|(columns, own)| Thinning {
                columns,
                leave_out: Some(own),
                spread_km: 0.0,
            }),
            anchors: Vec::new(),
            offset: 0,
            limit: self.k.map_or(usize::MAX, |k| k as usize),
            method: self.method,
            report: Default::default(),
        };
        Ok(match self.k {
            Some(_) => search.marked(),
            None => search.plan(Search::fields(rows.fields.clone()), false),
        })
    }
}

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

use super::{EncodedPlan, Gather, ShardPlan, ShardedTable, ShardedVerb, VerbJob, require_sendable};

/// A page of the hits in all of a table's shards.
pub(super) struct MergedSearch {
    table: ShardedTable,
    /// As it would be on one table.
    search: Arc<Search>,
}

/// One search of every shard.
struct SearchRound {
    search: Arc<Search>,
    /// How many of its best hits each shard gives; `None` for all.
    k: Option<usize>,
}

/// A round as a worker sees it.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct ShardSearch {
    direction: Direction,
    floor: f64,
    on_hits: Vec<Expr>,
    /// For `DISTINCT SITES`: the coordinates' columns, and the anchors' own sites.
    distinct: Option<([usize; 2], Vec<Point>)>,
    k: Option<u64>,
    method: Option<Method>,
    recall: f64,
}

impl MergedSearch {
    /// What [`Search::plan`] is to one table.
    pub fn plan(table: ShardedTable, search: Search, fields: Vec<Field>, sorted: bool) -> Plan {
        let search = Arc::new(search);
        if !search.wants_all() {
            return Plan::new(fields, Self { table, search });
        }

        let order = if sorted { search.order() } else { Vec::new() };
        let thinning = search.thinning.clone();
        let hits = Gather::verb(table, SearchRound { search, k: None }, fields, order);
        Thin::optional(hits.plan(), thinning)
    }

    /// The best `k` hits of all the shards, with a last column that marks the late ones.
    fn round(&self, k: usize) -> Plan {
        let fields = Search::marked_fields(self.table.filter.fields());
        let is_late = Expr::column(&fields, fields.len() - 1);
        let mut order = vec![SortKey { expr: is_late, options: SortOptions::default() }];
        order.extend(self.search.order());

        let round = SearchRound { search: self.search.clone(), k: Some(k) };
        Gather::verb(self.table.clone(), round, fields, order).ordered(Vec::new(), k).plan()
    }

    fn first_k(&self) -> usize {
        self.search.wanted().saturating_mul(if self.search.thinning.is_some() { 16 } else { 1 })
    }

    /// Runs ever wider rounds, until thinning leaves enough hits or there are no more.
    fn thinned_hits(&self, needed: &Needed, context: &Arc<Context>) -> Result<Option<Batch>> {
        let mut k = self.first_k();
        loop {
            let mut thinner = self.search.thinning.clone().map(Thinner::new);
            let mut found = 0;
            let mut kept = Vec::new();
            for batch in self.round(k).run(needed, context)? {
                let batch = batch?;
                found += batch.rows;
                kept.push(match &mut thinner {
                    Some(thinner) => thinner.keep(&batch)?,
                    None => batch,
                });
            }

            let kept_rows: usize = kept.iter().map(|batch| batch.rows).sum();
            if found < k || kept_rows >= self.search.wanted() {
                return Batch::concat(&kept);
            }
            k = k.saturating_mul(8);
        }
    }

    fn coordinate_columns(&self) -> Option<[usize; 2]> {
        let columns = &self.table.info().columns;
        let position = |name| columns.iter().position(|column| column.name == name);
        Some([position("lon")?, position("lat")?])
    }
}

impl Operator for MergedSearch {
    fn explain(&self, context: &Context) -> Result<String> {
        Ok(self.round(self.first_k()).explain(context)?.concat())
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let search = &self.search;
        let order = search.order();
        let coordinates = self.coordinate_columns();
        let mut needed = Expr::need(order.iter().map(|key| &key.expr), needed.clone());
        for &column in coordinates.iter().flatten() {
            needed[column] = true;
        }
        // The shards' last column, which marks the late hits.
        needed.push(true);

        let Some(hits) = self.thinned_hits(&needed, context)? else {
            return Ok(Box::new(std::iter::empty()));
        };
        let first = search.offset.min(hits.rows);
        let mut page = hits.slice(first, search.limit.min(hits.rows - first));

        let is_late = page.columns.pop().flatten().expect("the column was asked for");
        if search.offset == 0 && is_late.as_boolean().true_count() > 0 {
            // No page comes before this one, so its late hits can have their proper places.
            let mut keys = Vec::new();
            for key in order {
                let values = key.expr.evaluate(&page)?;
                keys.push(SortColumn { values, options: Some(key.options) });
            }
            page = page.take(&lexsort_to_indices(&keys, None)?)?;
        }

        if let Some(coordinates) = coordinates {
            let read = || Ok(coordinates.map(|column| numbers(page.column(column))));
            search.note_own_site(page.rows, read, context)?;
        }
        Ok(page.split())
    }
}

impl ShardedVerb for SearchRound {
    fn label(&self) -> String {
        format!("Search, {}", self.search.explain_hits())
    }

    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<VerbJob> {
        let Self { search, k } = self;
        require_sendable(&search.on_hits)?;

        // Only a ranked list can be thinned, and all of a shard's hits come unranked.
        let thinning = search.thinning.as_ref().filter(|_| k.is_some());
        let distinct = thinning.and_then(|rule| Some((rule.columns, rule.leave_out.clone()?)));

        let plan = EncodedPlan::new(&ShardSearch {
            direction: search.direction.clone(),
            floor: search.floor,
            on_hits: search.on_hits.clone(),
            distinct,
            k: k.map(|k| k as u64),
            method: search.method,
            recall: context.recall,
        })?;
        Ok(VerbJob { plan, groups: gather.table.single_shards()? })
    }
}

impl ShardPlan for ShardSearch {
    const NAME: &'static str = "search";

    fn recall(&self) -> f64 {
        self.recall
    }

    fn plan(self, scans: Vec<Plan>, _: &Arc<Context>) -> Result<Plan> {
        let rows = &scans[0];
        let search = Search {
            filter: rows.local_rows().expect("a shard's rows are stored").clone(),
            direction: self.direction,
            floor: self.floor,
            on_hits: self.on_hits,
            thinning: self.distinct.map(|(columns, anchor_sites)| Thinning {
                columns,
                leave_out: Some(anchor_sites),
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
            None => search.plan(Search::fields(rows.fields.to_vec()).into(), false),
        })
    }
}

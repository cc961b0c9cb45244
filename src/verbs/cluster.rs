//! `CLUSTER`: centres are found on a sample, and every row then takes the nearest.

use std::sync::{Arc, OnceLock};

use arrow::array::Int64Array;
use landql_core::value::{Type, vector_values};
use landql_core::{Context, Result};
use landql_engine::exec::{Batches, Expr, Needed, Operator, Plan};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::{Clusters, Embeddings};

use super::sample::Wanted;
use super::sampler::Sampler;

const COLUMNS: [(&str, Type); 1] = [("cluster", Type::Integer)];

const USUAL_SAMPLE: usize = 30_000;

struct Cluster {
    sampler: Sampler,
    embedding: usize,
    k: usize,
    found: OnceLock<Clusters>,
}

pub(crate) fn cluster(
    planner: &Planner,
    clause: &ast::Cluster,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let options = planner.options(&clause.options, &[&["k"][..], &Sampler::OPTIONS].concat())?;
    let input = super::input(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let (embedding, _) = Scope::new(planner, &input.fields).embedding("CLUSTER")?;
    let wanted =
        Wanted { embedding: Some(Expr::column(&input.fields, embedding)), ..Wanted::default() };
    let fields = super::followed_by(&input, &COLUMNS);
    let k = options.count("k", 1..=256)?.unwrap_or(8);
    let sampler = Sampler::new(input, wanted, &options, USUAL_SAMPLE)?;
    Ok(Plan::new(fields, Cluster { sampler, embedding, k, found: OnceLock::new() }))
}

impl Operator for Cluster {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Cluster (k-means, k = {})", self.k))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.sampler.plan]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if self.found.get().is_none() {
            let pieces = self.sampler.noted("the centres are ", context)?;
            let rows = self.sampler.wanted.gather(&pieces, context)?.data;
            let found = Clusters::fit(rows.embeddings(), self.k, self.sampler.seed, context)?;
            let _ = self.found.set(found);
        }
        let own = needed[..needed.len() - 1].to_vec();
        let batches = self
            .sampler
            .plan
            .run(&Expr::need(self.sampler.wanted.exprs(), own.clone()), context)?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let (axes, dimension) = vector_values(batch.column(self.embedding));
            let clusters =
                self.found.get().expect("just fitted").assign(Embeddings { axes, dimension });
            let mut batch = batch.only(&own);
            batch.columns.push(Some(Arc::new(Int64Array::from(clusters))));
            Ok(batch)
        })))
    }
}

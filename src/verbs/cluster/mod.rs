//! `CLUSTER`: centres are found on a sample, and every row then takes the nearest.

use std::sync::{Arc, OnceLock};

use arrow::array::Int64Array;
use landql_core::value::{Type, vector_values};
use landql_core::{Context, Result};
use landql_engine::exec::{Batches, Expr, Needed, Operator, Plan, map_ahead};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast;
use landql_learn::models::{Clusters, Embeddings};

use super::sampling::{ArrayColumns, Sampler};
use super::{Where, followed_by, input_rows};
use crate::shards::refuse_source;

const COLUMNS: [(&str, Type); 1] = [("cluster", Type::Integer)];

const USUAL_SAMPLE: usize = 30_000;

struct KMeans {
    sampler: Sampler,
    /// The index of its column.
    embedding: usize,
    k: usize,
    /// Kept, as a plan may be run more than once.
    centres: OnceLock<Clusters>,
}

pub(crate) fn plan(planner: &Planner, clause: &ast::Cluster, filter: Where) -> Result<Plan> {
    refuse_source(planner, "CLUSTER", &clause.from)?;
    let options = planner.options(&clause.options, &[&["k"][..], &Sampler::OPTIONS].concat())?;
    let input = input_rows(planner, planner.source(&clause.from)?, filter, &COLUMNS)?;
    let (embedding, _) = Scope::new(planner, &input.fields).embedding("CLUSTER")?;
    let k = options.count("k", 1..=256)?.unwrap_or(8);

    let fields = followed_by(&input, &COLUMNS);
    let columns = ArrayColumns {
        embedding: Some(Expr::column(&input.fields, embedding)),
        ..ArrayColumns::default()
    };
    let sampler = Sampler::new(input, columns, &options, USUAL_SAMPLE)?;
    Ok(Plan::new(fields, KMeans { sampler, embedding, k, centres: OnceLock::new() }))
}

impl Operator for KMeans {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Cluster (k-means, k = {})", self.k))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.sampler.plan]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let sampler = &self.sampler;
        if self.centres.get().is_none() {
            let sample = sampler.sample_with_note("the centres are ", context)?;
            let data = sampler.columns.read_all(&sample, context)?.data;
            let centres = Clusters::fit(data.embeddings(), self.k, sampler.seed, context)?;
            let _ = self.centres.set(centres);
        }

        let needed_of_input = needed[..sampler.plan.fields.len()].to_vec();
        let with_embedding = Expr::need(sampler.columns.exprs(), needed_of_input.clone());
        let batches = sampler.plan.run(&with_embedding, context)?;
        Ok(Box::new(map_ahead(batches, move |batch| {
            let (axes, dimension) = vector_values(batch.column(self.embedding));
            let centres = self.centres.get().expect("just fitted");
            let clusters = centres.assign(Embeddings { axes, dimension });

            let mut batch = batch.only(&needed_of_input);
            batch.columns.push(Some(Arc::new(Int64Array::from(clusters))));
            Ok(batch)
        })))
    }
}

//! Tells the planner of the verbs and of sharded tables, and tells workers of the verbs.
//!
//! A new verb takes one line in `plan_verb`, and one in `HANDLERS` if it has work for shards.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::{Plan, TableProvider};
use landql_engine::plan::{Extensions, Planner};
use landql_grammar::ast::{Body, Query, StatementKind};
use landql_storage::{Snapshot, Table, TableInfo};

use crate::ask::{self, QueryRunner};
use crate::llm::LanguageModel;
use crate::results::Results;
use crate::shards::{self, Cluster, Handler, Sharded, Worker};
use crate::verbs;

/// All that a worker can be asked to do.
const HANDLERS: &[&[Handler]] =
    &[shards::HANDLERS, verbs::change::HANDLERS, verbs::predict::HANDLERS, verbs::study::HANDLERS];

impl Default for Worker {
    fn default() -> Self {
        Self::new(HANDLERS)
    }
}

/// What a handle adds to the engine.
#[derive(Clone)]
pub(crate) struct Registry {
    /// What words the answers of `ASK`.
    pub language_model: Option<Arc<dyn LanguageModel>>,
    /// Who visits a table's shards.
    pub cluster: Cluster,
}

impl Default for Registry {
    fn default() -> Self {
        Self { language_model: None, cluster: Cluster::new(Worker::default()) }
    }
}

impl Extensions for Registry {
    fn plan_verb(&self, planner: &Planner, query: &Query) -> Result<Plan> {
        let filter = query.filter.as_ref();
        // For a listing, WHERE picks among the results. A verb's picks the rows that go in.
        let listing = |plan| planner.filter(plan, filter);
        match &query.body {
            Body::Select(_) => unreachable!("the planner keeps SELECT for itself"),
            Body::Apply(clause) => verbs::predict::plan_stored(planner, clause, filter),
            Body::Ask(clause) => {
                shards::refuse_table(planner, "ASK", &clause.from)?;
                let model = self.language_model.clone();
                ask::plan(planner, clause, filter, model, Arc::new(self.clone()))
            }
            Body::Change(clause) => verbs::change::plan(planner, clause, filter),
            Body::Cluster(clause) => verbs::cluster::plan(planner, clause, filter),
            Body::Correlate(clause) => verbs::correlate::plan(planner, clause, filter),
            Body::Interpret(clause) => verbs::interpret::plan(planner, clause, filter),
            Body::Predict(clause) => verbs::predict::plan(planner, clause, filter),
            Body::Validate(clause) => verbs::validate::plan(planner, clause, filter),
            Body::Describe(table) => listing(verbs::show::describe(planner, table)?),
            Body::ShowFinding(finding, table) => {
                listing(verbs::analyze::show(planner, *finding, table)?)
            }
            Body::ShowModels => listing(verbs::predict::show_models(planner)?),
            Body::ShowPlaces => listing(verbs::show::places(planner)),
            Body::ShowShards(table) => listing(verbs::show::shards(planner, table)?),
            Body::ShowTables => listing(verbs::show::tables(planner)?),
        }
    }

    fn provider(
        &self,
        snapshot: &Snapshot,
        table: &Arc<Table>,
    ) -> Result<Option<Box<dyn TableProvider>>> {
        let sharded = Sharded::of(snapshot, table, &self.cluster)?;
        Ok(sharded.map(|sharded| Box::new(sharded) as _))
    }

    fn require_local(&self, table: &TableInfo, name: &str) -> Result<()> {
        if table.is_sharded() { Err(shards::refusal("this", name)) } else { Ok(()) }
    }

    fn check(&self, planner: &Planner, query: &Query) -> Result<()> {
        match &query.body {
            Body::Select(select) => shards::check_select(planner, select, query.span),
            _ => Ok(()),
        }
    }
}

impl QueryRunner for Registry {
    fn run(&self, text: &str, snapshot: &Arc<Snapshot>, context: &Arc<Context>) -> Result<Results> {
        let statement = landql_grammar::parse(text)?.remove(0);
        let StatementKind::Query(query) = &statement.kind else {
            unreachable!("ASK runs only queries")
        };
        let plan = Planner::new(Some(snapshot.clone()), context, text, &[], self).query(query)?;
        Results::run(&plan, plan.visible(), false, context)
    }
}

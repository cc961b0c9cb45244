//! Tells the planner of the verbs, and of sharded tables. A new verb takes one line here.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::{Plan, TableProvider};
use landql_engine::plan::{Extensions, Planner};
use landql_grammar::ast::{Body, Query, StatementKind};
use landql_storage::{Snapshot, Table, TableInfo};

use crate::ask::{self, QueryRunner};
use crate::llm::LanguageModel;
use crate::results::Results;
use crate::shards::{self, Cluster, Sharded};
use crate::verbs::{self, show};

/// What a handle adds to the engine.
#[derive(Clone, Default)]
pub(crate) struct Registry {
    /// What words the answers of `ASK`.
    pub language_model: Option<Arc<dyn LanguageModel>>,
    /// Who visits a table's shards.
    pub cluster: Cluster,
}

impl Extensions for Registry {
    fn plan_verb(&self, planner: &Planner, query: &Query) -> Result<Plan> {
        let filter = query.filter.as_ref();
        // For a listing, WHERE picks among the results. A verb's picks the rows that go in.
        let listing = |plan| planner.filter(plan, filter);
        match &query.body {
            Body::Select(_) => unreachable!("the planner keeps SELECT for itself"),
            Body::Apply(clause) => verbs::apply(planner, clause, filter),
            Body::Ask(clause) => {
                let model = self.language_model.clone();
                ask::plan(planner, clause, filter, model, Arc::new(self.clone()))
            }
            Body::Change(clause) => verbs::change(planner, clause, filter),
            Body::Cluster(clause) => verbs::cluster(planner, clause, filter),
            Body::Correlate(clause) => verbs::correlate(planner, clause, filter),
            Body::Interpret(clause) => verbs::interpret(planner, clause, filter),
            Body::Predict(clause) => verbs::predict(planner, clause, filter),
            Body::Validate(clause) => verbs::validate(planner, clause, filter),
            Body::Describe(table) => listing(show::describe(planner, table)?),
            Body::ShowFinding(finding, table) => {
                listing(verbs::show_finding(planner, *finding, table)?)
            }
            Body::ShowModels => listing(verbs::show_models(planner)?),
            Body::ShowPlaces => listing(show::places(planner)),
            Body::ShowShards(table) => listing(show::shards(planner, table)?),
            Body::ShowTables => listing(show::tables(planner)?),
        }
    }

    fn provider(
        &self,
        snapshot: &Snapshot,
        table: &Arc<Table>,
    ) -> Result<Option<Box<dyn TableProvider>>> {
        let sharded = Sharded::open(snapshot, table, &self.cluster)?;
        Ok(sharded.map(|sharded| Box::new(sharded) as _))
    }

    fn require_local(&self, table: &TableInfo, name: &str) -> Result<()> {
        if table.is_sharded() { Err(shards::refusal("this", name)) } else { Ok(()) }
    }

    fn check(&self, planner: &Planner, query: &Query) -> Result<()> {
        shards::check_query(planner, query)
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

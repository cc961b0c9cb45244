//! `WITH`, and the names that it or an alias gives a query's columns.
//!
//! A named query is planned once, and each use of it is a copy of that plan, which runs by itself.
//! Nothing is held in memory for it. But a chain of queries that each use the last twice doubles
//! the work at every link, so the uses are counted as if they were all written out.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use landql_core::words::{counted, grouped};
use landql_core::{Error, Result, same_name};
use landql_grammar::ast::{Name, NamedQuery};

use super::Planner;
use crate::exec::{DEEPEST_PLAN, Plan};

/// The most named queries in scope at once.
const MOST_NAMED: usize = 1000;

/// The most uses of named queries that one query has, once they are written out.
const MOST_USES: usize = 10_000;

const TOO_LARGE_HELP: &str = "store one of the steps with CREATE TABLE ... AS";

/// The named queries that are in scope.
#[derive(Default)]
pub(super) struct NamedPlans {
    /// The innermost is last.
    plans: RefCell<Vec<NamedPlan>>,
    /// How many uses the query being planned has so far.
    uses: Cell<usize>,
}

struct NamedPlan {
    name: String,
    plan: Plan,
    /// How many uses of others it holds.
    uses: usize,
}

impl Planner<'_> {
    /// Does some planning with the queries of a `WITH` in scope.
    pub fn with<T>(&self, queries: &[NamedQuery], plan: impl FnOnce() -> Result<T>) -> Result<T> {
        let outer = self.named.plans.borrow().len();
        let planned = queries.iter().try_for_each(|query| self.define(query)).and_then(|()| plan());
        self.named.plans.borrow_mut().truncate(outer);
        planned
    }

    /// Plans a query, and brings its name into scope. So it sees only those before it.
    fn define(&self, NamedQuery { name, query }: &NamedQuery) -> Result<()> {
        let refusal = |message| Err(Error::invalid(message).help(TOO_LARGE_HELP).at(name.span));
        if self.named.plans.borrow().len() == MOST_NAMED {
            return refusal(format!("WITH names at most {} queries", grouped(MOST_NAMED)));
        }

        let outer_uses = self.named.uses.take();
        let planned = self.query(query);
        let uses = self.named.uses.replace(outer_uses);
        let mut plan = planned?;
        if plan.depth() > DEEPEST_PLAN {
            return refusal(format!("{} is a chain of over {DEEPEST_PLAN} steps", name.text));
        }

        let qualifier = Some(Arc::from(name.text.as_str()));
        for field in plan.fields_mut() {
            field.qualifier = qualifier.clone();
        }
        self.named.plans.borrow_mut().push(NamedPlan { name: name.text.clone(), plan, uses });
        Ok(())
    }

    /// Whether a name stands for a query of `WITH` here, and so not for any table.
    pub fn is_named_query(&self, name: &str) -> bool {
        self.named.plans.borrow().iter().any(|named| same_name(&named.name, name))
    }

    /// The rows of the query that has this name, if any has.
    pub(super) fn named_query(&self, name: &Name) -> Result<Option<Plan>> {
        let plans = self.named.plans.borrow();
        let Some(named) = plans.iter().rfind(|named| name.is(&named.name)) else { return Ok(None) };

        self.named.uses.update(|uses| uses + 1 + named.uses);
        if self.named.uses.get() > MOST_USES {
            let most = grouped(MOST_USES);
            let message = format!("the queries of WITH would run more than {most} times");
            return Err(Error::invalid(message).help(TOO_LARGE_HELP).at(name.span));
        }
        Ok(Some(named.plan.clone()))
    }
}

/// Gives the columns that a plan shows these names, unless there are none.
pub(super) fn rename_columns(mut plan: Plan, names: &[Name]) -> Result<Plan> {
    let Some((first, last)) = names.first().zip(names.last()) else { return Ok(plan) };
    let columns = plan.visible();
    if columns.len() != names.len() {
        let message = format!(
            "the query has {}, but {} given",
            counted(columns.len(), "column"),
            counted(names.len(), "name") + if names.len() == 1 { " is" } else { " are" }
        );
        return Err(Error::invalid(message).at(first.span.to(last.span)));
    }

    for (column, name) in columns.into_iter().zip(names) {
        plan.fields_mut()[column].name = name.text.clone();
    }
    Ok(plan)
}

//! Rows to predict, and where to find in them what a model needs.

use std::sync::Arc;

use landql_core::words::grouped;
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Batches, Expr, Plan};
use landql_engine::plan::{Planner, Scope, no_rows};

use super::sample::{Sample, Wanted};
use super::study::wanted;
use super::target::Target;

/// The most rows that an anchor may pool.
const MOST_POOLED: usize = 1_000_000;

pub(super) struct Subjects {
    pub plan: Plan,
    wanted: Wanted,
    /// Each target's measurement, or null where these rows lack it.
    measured: Vec<Expr>,
}

impl Subjects {
    /// For a model of these targets, on so many axes, whose folds may be of a column's groups.
    pub fn new<'a>(
        planner: &Planner,
        plan: Plan,
        targets: impl Iterator<Item = &'a String>,
        dimension: usize,
        group: Option<&str>,
    ) -> Result<Self> {
        let (mut wanted, own) = wanted(&Scope::new(planner, &plan.fields), &plan, "a prediction")?;
        if own != dimension {
            return Err(Error::invalid(format!(
                "the model is fitted on {dimension} axes, but these rows have {own}"
            )));
        }
        let same =
            |name: &str| plan.position(name).map(|column| Expr::column(&plan.fields, column));
        let measured =
            targets.map(|name| same(name).unwrap_or(Expr::constant(Value::Null))).collect();
        wanted.group = group.and_then(same);
        Ok(Self { plan: plan.embedded(wanted.embedding.as_ref()), wanted, measured })
    }

    /// Its rows, with these columns and those that a model needs.
    pub fn run(&self, needed: &[bool], context: &Arc<Context>) -> Result<Batches> {
        self.plan
            .run(&Expr::need(self.wanted.exprs().chain(&self.measured), needed.to_vec()), context)
    }

    /// Some of its rows, with a column for each target.
    pub fn sample(&self, batch: &Batch, targets: &[Target]) -> Result<Sample> {
        self.wanted.with_columns(self.measured.iter().zip(targets), &[]).sample(batch)
    }

    /// All the rows of an anchor.
    pub fn gather(&self, needed: &[bool], context: &Arc<Context>) -> Result<Batch> {
        let (mut batches, mut rows) = (Vec::new(), 0);
        for batch in self.run(needed, context)? {
            rows += batch.as_ref().map_or(0, |batch| batch.rows);
            if rows > MOST_POOLED {
                return Err(Error::invalid(format!(
                    "an anchor pools at most {} rows here",
                    grouped(MOST_POOLED)
                )));
            }
            batches.push(batch?);
        }
        Batch::concat(&batches)?.filter(|all| all.rows > 0).ok_or_else(no_rows)
    }
}

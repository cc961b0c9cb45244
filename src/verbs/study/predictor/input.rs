//! Rows to predict, and where to find in them what a model needs.

use std::sync::Arc;

use landql_core::words::grouped;
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Batches, Expr, Plan};
use landql_engine::plan::{Planner, Scope, no_rows};

use super::Predictor;
use crate::verbs::sampling::{ArrayColumns, RowArrays};
use crate::verbs::study::Target;

/// The most rows that an anchor may pool.
const MOST_POOLED: usize = 1_000_000;

pub(crate) struct PredictionInput {
    pub plan: Plan,
    columns: ArrayColumns,
    /// Each target's measurement, or null where these rows lack it.
    measurements: Vec<Expr>,
}

impl Predictor {
    /// Where it is to find what it needs in some rows.
    pub fn input(&self, planner: &Planner, rows: Plan) -> Result<PredictionInput> {
        let names = self.targets.iter().map(|target| &target.name);
        PredictionInput::new(planner, rows, names, self.dimension, self.group.as_deref())
    }
}

impl PredictionInput {
    /// For a model of these targets, on so many axes, whose folds may be of a column's groups.
    pub fn new<'a>(
        planner: &Planner,
        plan: Plan,
        targets: impl Iterator<Item = &'a String>,
        dimension: usize,
        group: Option<&str>,
    ) -> Result<Self> {
        let (mut columns, found) =
            ArrayColumns::find(&Scope::new(planner, &plan.fields), &plan, "a prediction")?;
        if found != dimension {
            return Err(Error::invalid(format!(
                "the model is fitted on {dimension} axes, but these rows have {found}"
            )));
        }

        let column =
            |name: &str| plan.position(name).map(|index| Expr::column(&plan.fields, index));
        let measurements =
            targets.map(|name| column(name).unwrap_or(Expr::constant(Value::Null))).collect();
        columns.location.group = group.and_then(column);
        Ok(Self { plan: plan.embedded(columns.embedding.as_ref()), columns, measurements })
    }

    /// Its rows, with these columns and those that a model needs.
    pub fn run(&self, needed: &[bool], context: &Arc<Context>) -> Result<Batches> {
        let needed = Expr::need(self.columns.exprs().chain(&self.measurements), needed.to_vec());
        self.plan.run(&needed, context)
    }

    /// The same in one batch, for the rows of an anchor.
    pub fn read_all(&self, needed: &[bool], context: &Arc<Context>) -> Result<Batch> {
        let mut batches = Vec::new();
        let mut rows = 0;
        for batch in self.run(needed, context)? {
            let batch = batch?;
            rows += batch.rows;
            if rows > MOST_POOLED {
                let most = grouped(MOST_POOLED);
                return Err(Error::invalid(format!("an anchor pools at most {most} rows here")));
            }
            batches.push(batch);
        }
        Batch::concat(&batches)?.filter(|batch| batch.rows > 0).ok_or_else(no_rows)
    }

    /// Some of its rows as arrays, with a column for each target's measurements.
    pub fn arrays(&self, batch: &Batch, targets: &[Target]) -> Result<RowArrays> {
        let measurements = targets.iter().zip(&self.measurements);
        let values = measurements.map(|(target, expr)| target.column(expr)).collect();
        ArrayColumns { values, ..self.columns.clone() }.evaluate(batch)
    }
}

//! Applies conditions that could not be pushed down into a scan.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};
use crate::expr::Expr;
use crate::task::{Tasks, run_tasks, with_step};

/// Passes on the rows that meet every condition.
pub(super) struct Filter {
    pub input: Plan,
    pub conditions: Vec<Expr>,
}

impl Operator for Filter {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Filter {}", Expr::show_all(&self.conditions, &self.input.fields, " AND ")))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn unordered(&self) -> Option<Arc<dyn Operator>> {
        let conditions = self.conditions.clone();
        Some(Arc::new(Self { input: self.input.clone().unordered(), conditions }))
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        self.tasks(needed, context).map(run_tasks)
    }

    fn tasks(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Tasks> {
        let tasks = self.input.tasks(&Expr::need(&self.conditions, needed.clone()), context)?;
        Ok(with_step(tasks, move |batch| Expr::keep(&self.conditions, batch)))
    }
}

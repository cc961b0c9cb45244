//! Applies conditions that could not be pushed down into a scan.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};
use crate::expr::Expr;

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

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let batches = self.input.run(&Expr::need(&self.conditions, needed.clone()), context)?;
        Ok(Box::new(batches.map(move |batch| Expr::keep(&self.conditions, batch?))))
    }
}

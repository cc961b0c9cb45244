//! Computes the columns of a select list.

use std::sync::Arc;

use landql_core::words::excerpt;
use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::Expr;

/// Gives a column for each expression. One that is not needed is never evaluated.
pub struct Project {
    pub input: Plan,
    pub exprs: Vec<Expr>,
}

impl Operator for Project {
    fn explain(&self, _: &Context) -> Result<String> {
        let exprs = Expr::show_all(&self.exprs, &self.input.fields, ", ");
        Ok(format!("Project {}", excerpt(&exprs, 120)))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let wanted =
            self.exprs.iter().zip(needed).filter_map(|(expr, is_needed)| is_needed.then_some(expr));
        let batches = self.input.run(&Expr::need(wanted, self.input.needing([])), context)?;

        let needed = needed.clone();
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let mut columns = Vec::with_capacity(self.exprs.len());
            for (expr, &is_needed) in self.exprs.iter().zip(&needed) {
                columns.push(if is_needed { Some(expr.evaluate(&batch)?) } else { None });
            }
            Ok(Batch { rows: batch.rows, columns })
        })))
    }
}

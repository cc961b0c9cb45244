//! `UNION ALL`. Each input starts only when the one before it has ended.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};

/// Gives the rows of each input in turn. They all have the same columns.
pub(crate) struct Append {
    pub inputs: Vec<Plan>,
}

impl Operator for Append {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok("Append".into())
    }

    fn inputs(&self) -> Vec<&Plan> {
        self.inputs.iter().collect()
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let count = self.inputs.len();
        let wanted = needed.clone();
        let context = context.clone();
        let rows_of_input = move |index: usize| {
            let started = context.check().and_then(|()| self.inputs[index].run(&wanted, &context));
            started.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))))
        };

        // An input may give more columns than are needed, but batches must be alike to be joined.
        let needed = needed.clone();
        let batches = (0..count).flat_map(rows_of_input);
        Ok(Box::new(batches.map(move |batch| Ok(batch?.only(&needed)))))
    }
}

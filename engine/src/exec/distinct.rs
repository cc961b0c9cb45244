//! `SELECT DISTINCT`. It holds a key for each distinct row, and streams the rows themselves.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};
use crate::keys::KeySet;

/// Passes on the first of each set of equal rows.
pub(crate) struct Distinct {
    pub input: Plan,
}

impl Operator for Distinct {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok("Distinct".into())
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut seen = KeySet::new(self.input.fields.iter().map(|field| field.kind))?;
        // Any column may tell two rows apart, whether or not it is needed afterwards.
        let batches = self.input.run(&vec![true; self.input.fields.len()], context)?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let columns: Vec<_> = batch.columns.iter().flatten().cloned().collect();
            batch.filter(&seen.insert(&columns)?)
        })))
    }
}

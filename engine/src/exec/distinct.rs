//! `SELECT DISTINCT` and `UNION`. It holds a key for each distinct row, and streams the rows.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};
use crate::keys::KeySet;

/// Passes on the first of each set of equal rows. Of the hidden columns, only an embedding tells
/// two rows apart.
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
        let fields = &self.input.fields;
        let compared: Vec<usize> = (0..fields.len())
            .filter(|&column| !fields[column].hidden || fields[column].kind.dimension().is_some())
            .collect();
        let mut seen = KeySet::new(compared.iter().map(|&column| fields[column].kind))?;

        // Any column may tell two rows apart, whether or not it is needed afterwards.
        let batches = self.input.run(&vec![true; fields.len()], context)?;
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch?;
            let columns: Vec<_> =
                compared.iter().map(|&column| batch.column(column).clone()).collect();
            batch.filter(&seen.insert(&columns)?)
        })))
    }
}

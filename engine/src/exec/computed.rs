//! Makes a plan of a function that gives a few rows of values.

use std::sync::{Arc, OnceLock};

use landql_core::value::Type;
use landql_core::{Context, Result, Value};

use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed, once};
use crate::field::Field;

type Compute = dyn Fn(&Arc<Context>) -> Result<Vec<Vec<Value>>> + Send + Sync;

/// A small result that is worked out whole when the plan first runs, and kept for later runs.
pub struct Computed {
    label: String,
    input: Option<Plan>,
    kinds: Vec<Type>,
    compute: Box<Compute>,
    result: OnceLock<Batch>,
}

impl Computed {
    /// The rows that `compute` gives. `EXPLAIN` shows `label` over `input`, which is for `compute`
    /// to run.
    pub fn plan(
        label: String,
        input: Option<Plan>,
        columns: &[(&str, Type)],
        compute: impl Fn(&Arc<Context>) -> Result<Vec<Vec<Value>>> + Send + Sync + 'static,
    ) -> Plan {
        let fields = columns.iter().map(|&(name, kind)| Field::new(name, kind)).collect();
        let kinds = columns.iter().map(|&(_, kind)| kind).collect();
        let compute = Box::new(compute);
        Plan::new(fields, Self { label, input, kinds, compute, result: OnceLock::new() })
    }

    /// Rows that are already known.
    pub fn rows(label: &str, columns: &[(&str, Type)], rows: Vec<Vec<Value>>) -> Plan {
        Self::plan(label.into(), None, columns, move |_| Ok(rows.clone()))
    }
}

impl Operator for Computed {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(self.label.clone())
    }

    fn name(&self) -> &str {
        &self.label
    }

    fn inputs(&self) -> Vec<&Plan> {
        self.input.iter().collect()
    }

    fn run(self: Arc<Self>, _: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if let Some(batch) = self.result.get() {
            return Ok(once(batch.clone()));
        }

        let rows = (self.compute)(context)?;
        let kinds = self.kinds.iter().enumerate();
        let columns = kinds.map(|(column, kind)| kind.array(rows.iter().map(|row| &row[column])));
        Ok(once(self.result.get_or_init(|| Batch::new(rows.len(), columns)).clone()))
    }
}

//! Applies `DISTINCT SITES` and `SPREAD` to rows that are ranked already.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};
use crate::search::{Thinner, Thinning};

/// Drops the rows that are too near to earlier ones.
pub struct Thin {
    pub input: Plan,
    pub rule: Thinning,
}

impl Thin {
    /// A ranked list, thinned if there is a rule.
    pub fn optional(ranked: Plan, rule: Option<Thinning>) -> Plan {
        match rule {
            Some(rule) => ranked.then(|input| Self { input, rule }),
            None => ranked,
        }
    }
}

impl Operator for Thin {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(format!("Thin to {}", self.rule.explain()))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut needed = needed.clone();
        for column in self.rule.columns {
            needed[column] = true;
        }

        let mut thinner = Thinner::new(self.rule.clone());
        let batches = self.input.run(&needed, context)?;
        Ok(Box::new(batches.map(move |batch| thinner.keep(&batch?))))
    }
}

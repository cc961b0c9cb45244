//! `LIMIT` and `OFFSET`.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batches, Needed};

/// Skips `offset` rows, and passes on at most `count` of the rest.
pub struct Limit {
    pub input: Plan,
    pub offset: usize,
    /// `usize::MAX` for all.
    pub count: usize,
}

impl Operator for Limit {
    fn explain(&self, _: &Context) -> Result<String> {
        let mut line = match self.count {
            usize::MAX => "Limit all".to_owned(),
            count => format!("Limit {count}"),
        };
        if self.offset > 0 {
            line += &format!(" after {}", self.offset);
        }
        Ok(line)
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let mut batches = self.input.run(needed, context)?;
        let mut to_skip = self.offset;
        let mut to_give = self.count;
        Ok(Box::new(std::iter::from_fn(move || {
            // Asking the input for no more is what stops a scan early.
            if to_give == 0 {
                return None;
            }
            Some(batches.next()?.map(|batch| {
                let start = to_skip.min(batch.rows);
                let rows = to_give.min(batch.rows - start);
                to_skip -= start;
                to_give -= rows;
                batch.slice(start, rows)
            }))
        })))
    }
}

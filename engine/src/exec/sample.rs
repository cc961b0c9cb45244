//! Turns a plan's rows, or a uniform sample of them, into [`Pieces`].

use std::sync::Arc;

use landql_core::{Context, Result};

use super::Plan;
use crate::batch::Needed;
use crate::table::{Pieces, UniformPicker};

impl Pieces {
    /// At most `max_rows` of a plan's rows, each as likely as any other, and how many there are in
    /// all. Only the `needed` columns can be read.
    pub fn sample(
        plan: &Plan,
        needed: &Needed,
        max_rows: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Self, usize)> {
        let _span = tracing::debug_span!("pick_rows").entered();
        if let Some(provider) = plan.provider() {
            return provider.sample(needed, max_rows, seed, context);
        }

        // The first run counts the rows, and keeps them for as long as they fit.
        let mut batches = Vec::new();
        let mut total = 0;
        for batch in plan.run(needed, context)? {
            let batch = batch?;
            total += batch.rows;
            if total <= max_rows {
                batches.extend(batch.split());
            } else {
                batches.clear();
            }
        }

        // If they did not fit, a second run picks among them.
        if total > max_rows {
            let mut picker = UniformPicker::new(total, max_rows, seed);
            for batch in plan.run(needed, context)? {
                let batch = batch?;
                let picked: Vec<bool> = (0..batch.rows).map(|_| picker.picks_next()).collect();
                batches.push(batch.filter(&picked.into()));
            }
        }
        Ok((Self::held(batches.into_iter().collect::<Result<_>>()?), total))
    }

    /// All the rows of a scan.
    pub fn all(scan: &Plan, context: &Arc<Context>) -> Result<Self> {
        let (pieces, _) = Self::sample(scan, &scan.needing([]), usize::MAX, 0, context)?;
        Ok(pieces)
    }
}

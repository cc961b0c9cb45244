//! Progress and cancellation of long work.

use landql_core::Context;

use crate::{Error, Result};

/// Told how long work is going, and able to stop it.
pub trait Watch: Sync {
    /// A task of `total` steps starts; 0 means that the total is unknown.
    fn begin(&self, task: &str, total: u64);

    /// `steps` more are done. [`Error::Cancelled`](crate::Error::Cancelled) stops the work.
    fn advance(&self, steps: u64) -> Result<()>;
}

/// Shows nothing and never stops the work.
pub struct Unwatched;

impl Watch for Unwatched {
    fn begin(&self, _: &str, _: u64) {}

    fn advance(&self, _: u64) -> Result<()> {
        Ok(())
    }
}

impl Watch for Context {
    fn begin(&self, task: &str, total: u64) {
        Context::begin(self, task, total);
    }

    fn advance(&self, steps: u64) -> Result<()> {
        Context::advance(self, steps).map_err(|_| Error::Cancelled)
    }
}

//! Lets tests put a failing disk under whole statements.

use std::sync::Arc;

use landql_storage::{Disk, Store};

use crate::{Database, Result};

impl Database {
    /// The same handle, making every change and every export through `disk`.
    #[doc(hidden)]
    pub fn with_disk(mut self, disk: Arc<dyn Disk>) -> Result<Self> {
        self.store = Store::on(self.path(), disk)?.into();
        Ok(self)
    }
}

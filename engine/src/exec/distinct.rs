//! `SELECT DISTINCT` and `UNION`. It holds a key for each distinct row, and streams the rows.
//!
//! Where rows repeat, the thread that makes a batch first drops the repeats within it.

use std::sync::Arc;

use landql_core::{Context, Result};

use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::key_table::{KeyTable, TRIAL_ROWS, do_keys_repeat};
use crate::memory::Reservation;
use crate::task::{run_tasks, with_step};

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
        // Any column may tell two rows apart, whether or not it is needed afterwards.
        let tasks = self.input.tasks(&vec![true; self.input.fields.len()], context)?;
        let operator = self.clone();
        let batches = run_tasks(with_step(tasks, move |batch| operator.thinned(batch)));

        let mut seen = self.empty_table();
        let memory = Reservation::new("DISTINCT");
        Ok(Box::new(batches.map(move |batch| {
            let rows = self.new_rows(&batch?, &mut seen)?;
            memory.grow_to(seen.bytes())?;
            Ok(rows)
        })))
    }
}

impl Distinct {
    fn compared(&self) -> impl Iterator<Item = usize> {
        let fields = &self.input.fields;
        (0..fields.len())
            .filter(|&column| !fields[column].hidden || fields[column].kind.dimension().is_some())
    }

    fn empty_table(&self) -> KeyTable {
        KeyTable::new(self.compared().map(|column| self.input.fields[column].kind))
    }

    /// The rows that have not been seen, which then have.
    fn new_rows(&self, batch: &Batch, seen: &mut KeyTable) -> Result<Batch> {
        let keys: Vec<_> = self.compared().map(|column| batch.column(column).clone()).collect();
        let known = seen.count();
        batch.filter(&seen.number(&keys)?.first_sights(known).into())
    }

    /// A batch without its repeats, unless its first rows have few.
    fn thinned(&self, batch: Batch) -> Result<Batch> {
        if batch.rows <= TRIAL_ROWS {
            return Ok(batch);
        }
        let tried = self.new_rows(&batch.slice(0, TRIAL_ROWS), &mut self.empty_table())?;
        if !do_keys_repeat(tried.rows, TRIAL_ROWS) {
            return Ok(batch);
        }
        self.new_rows(&batch, &mut self.empty_table())
    }
}

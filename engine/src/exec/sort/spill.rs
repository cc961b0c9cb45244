//! The sorted runs that do not fit in memory.
//!
//! They lie end to end in one nameless temporary file, as a process may open only so many.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex};

use landql_core::{Result, locked};

use crate::batch::{Batch, Batches};

#[derive(Default)]
pub(super) struct Spill {
    file: Option<File>,
    /// Where each run starts.
    starts: Vec<u64>,
    /// How many columns the batches have, all of which are present.
    width: usize,
}

impl Spill {
    /// Adds a run, which must have some rows.
    pub fn write(&mut self, run: impl Iterator<Item = Result<Batch>>) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            absent => absent.insert(tempfile::tempfile()?),
        };
        self.starts.push(file.stream_position()?);

        let run = run.inspect(|batch| {
            if let Ok(batch) = batch {
                self.width = batch.columns.len();
            }
        });
        Batch::write_all(run, file)
    }

    /// The runs, in the order that they were written.
    pub fn into_runs(self) -> Result<Vec<Batches>> {
        let Some(file) = self.file else { return Ok(Vec::new()) };
        let file = Arc::new(Mutex::new(file));
        let reader = |position| RunReader { file: file.clone(), position };
        self.starts
            .iter()
            .map(|&start| Batch::read_all(reader(start), vec![true; self.width]))
            .collect()
    }
}

/// Reads a shared file from a position of its own.
struct RunReader {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Read for RunReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = locked(&self.file);
        file.seek(SeekFrom::Start(self.position))?;
        let count = file.read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

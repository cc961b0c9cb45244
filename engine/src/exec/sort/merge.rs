//! Merges sorted runs, through a heap that has the next key of each.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use arrow::row::Rows;
use landql_core::Result;

use super::Sorter;
use crate::batch::{BATCH_ROWS, Batch, Batches};

pub(super) struct Merge {
    sorter: Sorter,
    runs: Vec<Batches>,
    cursors: Vec<Option<Cursor>>,
    /// Each run's next key, and then its number, so that among equals an earlier run comes first.
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

/// How far a run has been read.
struct Cursor {
    batch: Batch,
    keys: Rows,
    next_row: usize,
}

impl Merge {
    pub fn new(sorter: Sorter, runs: Vec<Batches>) -> Result<Self> {
        let cursors = runs.iter().map(|_| None).collect();
        let mut merge = Self { sorter, runs, cursors, heads: BinaryHeap::new() };
        for run in 0..merge.runs.len() {
            merge.load(run)?;
        }
        Ok(merge)
    }

    /// Moves a run's cursor to its next batch, if it has one.
    fn load(&mut self, run: usize) -> Result<()> {
        if let Some(batch) = self.runs[run].next().transpose()? {
            let keys = self.sorter.encode(&batch)?;
            self.heads.push(Reverse((keys.row(0).data().into(), run)));
            self.cursors[run] = Some(Cursor { batch, keys, next_row: 0 });
        }
        Ok(())
    }

    pub fn next_batch(&mut self) -> Result<Option<Batch>> {
        // The batches that rows are picked from, and which of them is each run's current one.
        let mut sources: Vec<Batch> = Vec::new();
        let mut source_of_run = vec![None; self.runs.len()];
        let mut picks = Vec::new();

        while picks.len() < BATCH_ROWS {
            let Some(Reverse((mut key, run))) = self.heads.pop() else { break };
            let cursor = self.cursors[run].as_mut().expect("a run with a head has a batch");
            let source = *source_of_run[run].get_or_insert_with(|| {
                sources.push(cursor.batch.clone());
                sources.len() - 1
            });
            picks.push((source, cursor.next_row));

            cursor.next_row += 1;
            if cursor.next_row < cursor.batch.rows {
                // The old key's buffer is used again, which saves an allocation for each row.
                cursor.keys.row(cursor.next_row).data().clone_into(&mut key);
                self.heads.push(Reverse((key, run)));
            } else {
                source_of_run[run] = None;
                self.load(run)?;
            }
        }
        Batch::interleave(&sources, &picks)
    }
}

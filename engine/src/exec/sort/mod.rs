//! A stable sort, which also serves as top-k.
//!
//! Rows are gathered until they fill the memory allowed, or are over twice the limit. They are
//! then sorted and cut to the limit. If that leaves few, they stay in memory; otherwise they are
//! spilled to a temporary file as a run, and the runs are merged at the end.

mod merge;

use std::io::Seek;
use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::row::Rows;
use landql_core::words::grouped;
use landql_core::{Context, Result};
use rayon::prelude::*;

use self::merge::Merge;
use super::{Operator, Plan};
use crate::batch::{Batch, Batches, Needed};
use crate::expr::{Expr, SortKey};
use crate::keys::KeyEncoder;

/// How much is sorted in memory at a time.
const RUN_BYTES: usize = if cfg!(test) { 1 << 20 } else { 128 << 20 };

/// An allowance for what sorting adds to each row: its key, and its place in the order.
const ROW_OVERHEAD_BYTES: usize = 32;

/// How many rows of a spilled run are read back at a time.
const SPILLED_BATCH_ROWS: usize = 1024;

/// Gives its input's rows in order. It may give more than `limit`, so a `Limit` must follow.
pub struct Sort {
    pub input: Plan,
    pub keys: Vec<SortKey>,
    /// How many of the first rows are wanted.
    pub limit: usize,
}

impl Operator for Sort {
    fn explain(&self, _: &Context) -> Result<String> {
        let key = |key: &SortKey| {
            key.expr.show(&self.input.fields) + if key.options.descending { " DESC" } else { "" }
        };
        let keys: Vec<_> = self.keys.iter().map(key).collect();

        let mut line = format!("Sort by {}", keys.join(", "));
        if self.limit != usize::MAX {
            line += &format!(", keeping {}", grouped(self.limit));
        }
        Ok(line)
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = Expr::need(self.keys.iter().map(|key| &key.expr), needed.clone());
        let encoder =
            KeyEncoder::ordered(self.keys.iter().map(|key| (key.expr.kind, key.options)))?;
        let sorter = Sorter { sort: self.clone(), encoder };

        let mut runs = sorter.runs(self.input.run(&needed, context)?, &needed)?;
        if runs.len() == 1 {
            return Ok(runs.remove(0));
        }

        let mut merge = Merge::new(sorter, runs)?;
        let context = context.clone();
        Ok(Box::new(std::iter::from_fn(move || {
            context.check().and_then(|()| merge.next_batch()).transpose()
        })))
    }
}

struct Sorter {
    sort: Arc<Sort>,
    encoder: KeyEncoder,
}

/// The rows that are in memory, waiting to be sorted.
#[derive(Default)]
struct Unsorted {
    batches: Vec<Batch>,
    rows: usize,
    bytes: usize,
}

impl Sorter {
    /// Reads all the input into sorted runs. All but the last are on disk.
    fn runs(&self, input: Batches, needed: &Needed) -> Result<Vec<Batches>> {
        let limit = self.sort.limit;
        let mut runs = Vec::new();
        let mut held = Unsorted::default();
        // Once there are `limit` rows, only those that sort before the last of them can matter.
        let mut cutoff: Option<Vec<u8>> = None;

        for batch in input {
            let mut batch = batch?.only(needed);
            if let Some(cutoff) = &cutoff {
                let keys = self.encode(&batch)?;
                let is_before: Vec<bool> =
                    keys.iter().map(|key| key.data() < &cutoff[..]).collect();
                batch = batch.filter(&is_before.into())?;
            }
            held.rows += batch.rows;
            held.bytes += batch.bytes() + ROW_OVERHEAD_BYTES * batch.rows;
            held.batches.push(batch);
            if held.bytes < RUN_BYTES && held.rows / 2 <= limit {
                continue;
            }

            let Some(sorted) = self.sorted(&std::mem::take(&mut held.batches))? else { continue };
            if sorted.rows == limit && limit > 0 {
                cutoff = Some(self.encode(&sorted.slice(limit - 1, 1))?.row(0).data().into());
            }

            let bytes = sorted.bytes();
            if sorted.rows == limit && bytes < RUN_BYTES / 2 {
                held = Unsorted { rows: sorted.rows, bytes, batches: vec![sorted] };
            } else {
                runs.push(spill(sorted, needed.clone())?);
                held = Unsorted::default();
            }
        }

        if let Some(sorted) = self.sorted(&held.batches)? {
            runs.push(sorted.split());
        }
        Ok(runs)
    }

    /// Each row's key.
    fn encode(&self, batch: &Batch) -> Result<Rows> {
        let columns = Expr::evaluate_all(self.sort.keys.iter().map(|key| &key.expr), batch)?;
        self.encoder.encode(&columns)
    }

    /// The first rows of some batches in order, up to the limit; `None` if they have no rows.
    fn sorted(&self, batches: &[Batch]) -> Result<Option<Batch>> {
        let Some(batch) = Batch::concat(batches)?.filter(|batch| batch.rows > 0) else {
            return Ok(None);
        };
        let keys = self.encode(&batch)?;

        let mut order: Vec<u32> = (0..batch.rows as u32).collect();
        order.par_sort_by_key(|&row| keys.row(row as usize));
        order.truncate(self.sort.limit);
        batch.take(&UInt32Array::from(order)).map(Some)
    }
}

/// Writes rows to a nameless temporary file, and gives them back from there.
fn spill(sorted: Batch, needed: Needed) -> Result<Batches> {
    let mut file = tempfile::tempfile()?;
    Batch::write_all(sorted.slices(SPILLED_BATCH_ROWS).map(Ok), &mut file)?;
    file.rewind()?;
    Batch::read_all(file, needed)
}

#[cfg(test)]
mod tests {
    use arrow::array::{ArrayRef, AsArray, Int64Array};
    use arrow::compute::SortOptions;
    use arrow::datatypes::Int64Type;
    use landql_core::value::Type;

    use super::*;
    use crate::field::Field;

    struct Given(Batch);

    impl Operator for Given {
        fn explain(&self, _: &Context) -> Result<String> {
            Ok("Given".into())
        }

        fn run(self: Arc<Self>, _: &Needed, _: &Arc<Context>) -> Result<Batches> {
            Ok(self.0.clone().split())
        }
    }

    #[test]
    fn spilled_runs_merge_into_a_stable_order() {
        const ROWS: usize = 150_000;
        let key = |row: i64| row * 7919 % 1000;
        let rows: Vec<i64> = (0..ROWS as i64).collect();
        let keys: Vec<i64> = rows.iter().map(|&row| key(row)).collect();
        let mut expected = rows.clone();
        expected.sort_by_key(|&row| key(row));

        let columns = [keys, rows].map(|values| Arc::new(Int64Array::from(values)) as ArrayRef);
        let batch = Batch::new(ROWS, columns);
        let fields = vec![Field::new("key", Type::Integer), Field::new("row", Type::Integer)];

        for limit in [usize::MAX, 60_000, 100] {
            let input = Plan::new(fields.clone(), Given(batch.clone()));
            let keys =
                vec![SortKey { expr: Expr::column(&fields, 0), options: SortOptions::default() }];
            let sort = Arc::new(Sort { input, keys, limit });

            let mut sorted: Vec<i64> = Vec::new();
            for batch in sort.run(&vec![false, true], &Arc::default()).unwrap() {
                sorted.extend(batch.unwrap().column(1).as_primitive::<Int64Type>().values());
            }
            sorted.truncate(limit);
            assert_eq!(sorted, expected[..limit.min(ROWS)]);
        }
    }
}

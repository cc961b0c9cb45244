//! A stable sort. With a limit it keeps only that many rows; without, it spills to temporary files.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io::Seek;
use std::sync::Arc;

use arrow::array::UInt32Array;
use arrow::compute::{SortOptions, interleave};
use arrow::row::Rows;
use landql_core::words::grouped;
use landql_core::{Context, Result};
use rayon::prelude::*;

use super::keys::Keys;
use super::{BATCH_ROWS, Batch, Batches, Expr, Needed, Operator, Plan};

/// How much is sorted in memory at a time.
const RUN_BYTES: usize = if cfg!(test) { 1 << 20 } else { 128 << 20 };

#[derive(Clone)]
pub struct SortKey {
    pub expr: Expr,
    pub options: SortOptions,
}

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
        let limit = if self.limit == usize::MAX {
            String::new()
        } else {
            format!(", keeping {}", grouped(self.limit))
        };
        Ok(format!("Sort by {}{limit}", self.keys.iter().map(key).collect::<Vec<_>>().join(", ")))
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.input]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        let needed = Expr::need(self.keys.iter().map(|key| &key.expr), needed.clone());
        let keys = Keys::ordered(self.keys.iter().map(|key| (key.expr.kind, key.options)))?;
        let sorter = Sorter { sort: self.clone(), keys };
        let (mut held, mut rows, mut bytes, mut runs) = (Vec::new(), 0, 0, Vec::new());
        // Once enough rows are held, only those that sort before the last of them can matter.
        let mut last: Option<Vec<u8>> = None;
        for batch in self.input.run(&needed, context)? {
            let mut batch = batch?.only(&needed);
            if let Some(last) = &last {
                let keys = sorter.encode(&batch)?;
                let earlier = Vec::from_iter(keys.iter().map(|row| row.data() < &last[..]));
                batch = batch.filter(&earlier.into())?;
            }
            (rows, bytes) = (rows + batch.rows, bytes + batch.bytes() + 32 * batch.rows);
            held.push(batch);
            if bytes < RUN_BYTES && rows / 2 <= self.limit {
                continue;
            }
            let Some(sorted) = sorter.sorted(&std::mem::take(&mut held))? else { continue };
            if sorted.rows == self.limit && self.limit > 0 {
                last = Some(sorter.encode(&sorted.slice(self.limit - 1, 1))?.row(0).data().into());
            }
            (rows, bytes) = (sorted.rows, sorted.bytes());
            if sorted.rows == self.limit && bytes < RUN_BYTES / 2 {
                held.push(sorted);
            } else {
                runs.push(spill(sorted, needed.clone())?);
                (rows, bytes) = (0, 0);
            }
        }
        runs.extend(sorter.sorted(&held)?.map(Batch::split));
        if runs.len() == 1 {
            return Ok(runs.remove(0));
        }
        let mut merge = Merge::new(sorter, runs)?;
        let context = context.clone();
        Ok(Box::new(std::iter::from_fn(move || {
            context.check().and_then(|()| merge.next()).transpose()
        })))
    }
}

struct Sorter {
    sort: Arc<Sort>,
    keys: Keys,
}

impl Sorter {
    fn encode(&self, batch: &Batch) -> Result<Rows> {
        self.keys.encode(&Expr::evaluate_all(self.sort.keys.iter().map(|key| &key.expr), batch)?)
    }

    fn sorted(&self, batches: &[Batch]) -> Result<Option<Batch>> {
        let Some(all) = Batch::concat(batches)?.filter(|all| all.rows > 0) else { return Ok(None) };
        let keys = self.encode(&all)?;
        let mut order = Vec::from_iter(0..all.rows as u32);
        order.par_sort_by_key(|&row| keys.row(row as usize));
        order.truncate(self.sort.limit);
        all.take(&UInt32Array::from(order)).map(Some)
    }
}

/// Writes rows to a nameless temporary file, and gives them back from there.
fn spill(sorted: Batch, needed: Needed) -> Result<Batches> {
    let mut file = tempfile::tempfile()?;
    Batch::write_all(sorted.slices(1024).map(Ok), &mut file)?;
    file.rewind()?;
    Batch::read_all(file, needed)
}

/// Merges sorted runs, earlier ones first among equals.
struct Merge {
    sorter: Sorter,
    runs: Vec<Batches>,
    /// Each run's current batch, its keys, and its next row.
    cursors: Vec<Option<(Batch, Rows, usize)>>,
    heads: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
}

impl Merge {
    fn new(sorter: Sorter, runs: Vec<Batches>) -> Result<Self> {
        let mut merge = Self {
            sorter,
            cursors: runs.iter().map(|_| None).collect(),
            runs,
            heads: BinaryHeap::new(),
        };
        (0..merge.runs.len()).try_for_each(|run| merge.load(run))?;
        Ok(merge)
    }

    fn load(&mut self, run: usize) -> Result<()> {
        if let Some(batch) = self.runs[run].next().transpose()? {
            let keys = self.sorter.encode(&batch)?;
            self.heads.push(Reverse((keys.row(0).data().into(), run)));
            self.cursors[run] = Some((batch, keys, 0));
        }
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Batch>> {
        let (mut sources, mut picks) = (Vec::<Batch>::new(), Vec::new());
        let mut source_of = vec![None; self.runs.len()];
        while picks.len() < BATCH_ROWS {
            let Some(Reverse((mut key, run))) = self.heads.pop() else { break };
            let (batch, keys, row) =
                self.cursors[run].as_mut().expect("a run with a head has a batch");
            let source = *source_of[run].get_or_insert_with(|| {
                sources.push(batch.clone());
                sources.len() - 1
            });
            picks.push((source, *row));
            *row += 1;
            if *row < batch.rows {
                keys.row(*row).data().clone_into(&mut key);
                self.heads.push(Reverse((key, run)));
            } else {
                source_of[run] = None;
                self.load(run)?;
            }
        }
        let Some(first) = sources.first() else { return Ok(None) };
        let column = |index: usize| {
            interleave(
                &sources.iter().map(|batch| batch.column(index).as_ref()).collect::<Vec<_>>(),
                &picks,
            )
        };
        let columns = first
            .columns
            .iter()
            .enumerate()
            .map(|(index, array)| array.as_ref().map(|_| column(index)).transpose());
        Ok(Some(Batch {
            rows: picks.len(),
            columns: columns.collect::<std::result::Result<_, _>>()?,
        }))
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::AsArray;
    use arrow::datatypes::Int64Type;

    use super::*;
    use crate::exec::Field;
    use landql_core::value::Type;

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
        let key = |row: i64| row * 7919 % 1000;
        let columns = [Vec::from_iter((0..150_000).map(key)), Vec::from_iter(0..150_000)];
        let batch = Batch::new(
            150_000,
            columns.map(|values| Arc::new(arrow::array::Int64Array::from(values)) as _),
        );
        let mut expected = Vec::from_iter(0..150_000);
        expected.sort_by_key(|&row| key(row));
        for limit in [usize::MAX, 60_000, 100] {
            let input = Plan::new(
                vec![Field::new("key", Type::Integer), Field::new("row", Type::Integer)],
                Given(batch.clone()),
            );
            let keys = vec![SortKey {
                expr: Expr::column(&input.fields, 0),
                options: SortOptions::default(),
            }];
            let batches = Arc::new(Sort { input, keys, limit })
                .run(&vec![false, true], &Arc::new(Context::default()))
                .unwrap();
            let rows = batches.flat_map(|batch| {
                batch.unwrap().column(1).as_primitive::<Int64Type>().values().to_vec()
            });
            assert_eq!(Vec::from_iter(rows.take(limit)), expected[..limit.min(150_000)]);
        }
    }
}

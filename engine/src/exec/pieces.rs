//! A plan's rows in pieces that any thread can read, as often as it likes.

use std::sync::Arc;

use arrow::array::BooleanArray;
use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result};
use landql_storage::{Block, Rows, Table};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::scan::{blocks_per_batch, stored_column};
use super::{Batch, Expr, Needed, Op, Plan, TableFilter, read_rows};

#[derive(Clone)]
pub struct Pieces {
    source: Source,
    /// Where each piece starts among the rows, and last how many there are.
    starts: Vec<usize>,
}

#[derive(Clone)]
enum Source {
    /// A table's rows stay in its files.
    Stored(Arc<Table>, Vec<Vec<Block>>),
    Held(Vec<Batch>),
}

/// The same rows, to be read by their numbers in any order.
pub enum RowLookup {
    Stored(Arc<Table>, Vec<usize>),
    Held(Batch),
}

impl RowLookup {
    pub fn read(&self, rows: &[u32], needed: &[bool]) -> Result<Batch> {
        match self {
            Self::Stored(table, positions) => {
                read_rows(table, &Rows::at(rows.iter().map(|&row| positions[row as usize])), needed)
            }
            Self::Held(all) => all.clone().only(needed).take(&rows.to_vec().into()),
        }
    }
}

/// Says of each of `left` rows in turn whether it is among a uniform sample of `wanted`.
fn picker(mut left: usize, mut wanted: usize, seed: u64) -> impl FnMut() -> bool {
    let mut rng = Pcg64Mcg::seed_from_u64(seed);
    move || {
        let pick = wanted >= left || rng.random_range(0..left) < wanted;
        (wanted, left) = (wanted.saturating_sub(pick.into()), left.saturating_sub(1));
        pick
    }
}

impl Pieces {
    /// At most `most` of a plan's rows, each as likely as any other, and how many there are in all.
    /// Only the `needed` columns can be read.
    pub fn sample(
        plan: &Plan,
        needed: &Needed,
        most: usize,
        seed: u64,
        context: &Arc<Context>,
    ) -> Result<(Self, usize)> {
        if let Some(provider) = plan.provider() {
            return provider.sample(needed, most, seed, context);
        }

        // A subquery is run once if its rows fit, and otherwise once more now that they are
        // counted.
        let (mut batches, mut total) = (Vec::new(), 0);
        for batch in plan.run(needed, context)? {
            let batch = batch?;
            total += batch.rows;
            if total <= most { batches.extend(batch.split()) } else { batches.clear() }
        }
        if total > most {
            let mut pick = picker(total, most, seed);
            for batch in plan.run(needed, context)? {
                let batch = batch?;
                batches.push(batch.filter(&Vec::from_iter((0..batch.rows).map(|_| pick())).into()));
            }
        }
        Ok((Self::held(batches.into_iter().collect::<Result<_>>()?), total))
    }

    /// [`sample`](Self::sample) for a table of this database, which reads nothing but the filter.
    pub(super) fn sample_stored(
        filter: &TableFilter,
        most: usize,
        seed: u64,
        context: &Context,
    ) -> Result<(Self, usize)> {
        let passing = filter.select(context)?;
        let mut blocks = passing.blocks().to_vec();
        if passing.count() > most {
            let mut pick = picker(passing.count(), most, seed);
            for block in &mut blocks {
                block.retain(&mut pick);
            }
        }
        Ok((Self::stored(filter.table.clone(), blocks), passing.count()))
    }

    /// All the rows of a scan.
    pub fn all(scan: &Plan, context: &Arc<Context>) -> Result<Self> {
        Ok(Self::sample(scan, &scan.needing([]), usize::MAX, 0, context)?.0)
    }

    fn new(source: Source, sizes: Vec<usize>) -> Self {
        let mut starts = vec![0];
        sizes.into_iter().for_each(|size| starts.push(starts[starts.len() - 1] + size));
        Self { source, starts }
    }

    fn stored(table: Arc<Table>, blocks: Vec<Block>) -> Self {
        let most = blocks_per_batch(&table) * landql_storage::BLOCK;
        let (mut runs, mut sizes) = (Vec::new(), Vec::<usize>::new());
        for block in blocks.into_iter().filter(|block| block.count() > 0) {
            if sizes.last().is_none_or(|size| size + block.count() > most) {
                runs.push(Vec::new());
                sizes.push(0);
            }
            let last = runs.len() - 1;
            runs[last].push(block);
            sizes[last] += block.count();
        }
        Self::new(Source::Stored(table, runs), sizes)
    }

    /// Rows that are in memory already.
    pub fn held(mut batches: Vec<Batch>) -> Self {
        batches.retain(|batch| batch.rows > 0);
        let sizes = batches.iter().map(|batch| batch.rows).collect();
        Self::new(Source::Held(batches), sizes)
    }

    pub fn starts(&self) -> &[usize] {
        &self.starts
    }

    pub fn count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn rows(&self) -> usize {
        self.starts[self.starts.len() - 1]
    }

    /// Only the rows whose bits are set.
    pub fn only(&self, keep: &BooleanBuffer) -> Result<Self> {
        match &self.source {
            _ if keep.count_set_bits() == self.rows() => Ok(self.clone()),
            Source::Stored(table, runs) => {
                let mut blocks = runs.concat();
                Block::retain_all(&mut blocks, keep);
                Ok(Self::stored(table.clone(), blocks))
            }
            Source::Held(batches) => {
                let narrow = |(batch, &start): (&Batch, &usize)| {
                    batch.filter(&BooleanArray::from(keep.slice(start, batch.rows)))
                };
                batches.iter().zip(&self.starts).map(narrow).collect::<Result<_>>().map(Self::held)
            }
        }
    }

    /// One piece, with the columns that some expressions need.
    pub fn read<'a>(
        &self,
        piece: usize,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Batch> {
        match &self.source {
            Source::Stored(table, runs) => {
                let none = vec![
                    false;
                    table.info().columns.len() + 1 + usize::from(table.dimension() > 0)
                ];
                read_rows(table, &Rows::of(&runs[piece]), &Expr::need(exprs, none))
            }
            Source::Held(batches) => Ok(batches[piece].clone()),
        }
    }

    pub fn shelf(&self) -> Result<RowLookup> {
        Ok(match &self.source {
            Source::Stored(table, runs) => {
                RowLookup::Stored(table.clone(), Rows::of(&runs.concat()).positions().collect())
            }
            Source::Held(batches) => {
                RowLookup::Held(Batch::concat(batches)?.unwrap_or(Batch::UNIT))
            }
        })
    }

    /// Whether an expression is known, without reading, to be a finite number in every row.
    pub fn always_has(&self, expr: &Expr) -> Result<bool> {
        let Source::Stored(table, _) = &self.source else { return Ok(false) };
        let column = match expr.op {
            Op::Axis(_) => return Ok(true),
            Op::Column(index) if expr.kind.is_number() => stored_column(table, index),
            _ => None,
        };
        let bounds = column.map(|column| table.overall_bounds(column)).transpose()?;
        Ok(bounds.is_some_and(|all| all.nulls == 0 && (all.max - all.min).is_finite()))
    }
}

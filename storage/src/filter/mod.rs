//! The rows that a search chooses among.
//!
//! Testing every row of a large table takes far longer than a search. So a [`Filter`] starts as
//! just the zones that statistics leave, and its [`Conditions`], which only the engine can
//! evaluate. An index has a [`RowTester`] test the few rows that it comes across. All the passing
//! rows are found only for a scan, or once such tests have cost as much as that would.
//!
//! Whatever a filter has learnt saves time, and never changes the hits. It does decide which rows
//! are tested, so an error that only some rows raise may or may not be met.

mod cache;
mod occupancy;
mod tester;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use self::cache::FilterCache;
pub(crate) use self::occupancy::Occupancy;
pub(crate) use self::tester::RowTester;
use crate::by_id::ById;
use crate::table_data::TableData;
use crate::{BLOCK, Block, Bounds, Column, Result, Selection, Watch};

/// Up to this many rows in doubt are all tested at once, as a sample would save little.
const FEW_ROWS: usize = 128 * BLOCK;

/// How many rows are tested to estimate how many pass.
const SAMPLED_ROWS: usize = 256;

/// The expected nanoseconds to test a row, among consecutive ones.
const CONSECUTIVE_ROW_COST: usize = 2;

/// Finding all the rows may mean searching again, so tests may take this many nanoseconds more.
const LEAST_BUDGET: usize = 200_000;

/// Some of a filter's conditions, by their indexes. All from the 64th on count as one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ConditionSet(u64);

impl ConditionSet {
    /// Every condition.
    pub const ALL: Self = Self(u64::MAX);

    /// The bit that the last conditions share.
    const SHARED: usize = 63;

    /// Adds a condition.
    pub fn insert(&mut self, index: usize) {
        self.0 |= 1 << index.min(Self::SHARED);
    }

    /// Whether it has a condition.
    pub fn contains(self, index: usize) -> bool {
        self.0 >> index.min(Self::SHARED) & 1 == 1
    }

    /// How many it has.
    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// It keeps the shared bit, which may stand for conditions that are not among the others.
    pub(crate) fn without(self, others: Self) -> Self {
        Self(self.0 & !(others.0 & !(1 << Self::SHARED)))
    }
}

/// How many of some rows pass, as far as their statistics tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// No row does.
    None,
    /// Only testing them can tell.
    Unknown,
    /// Every row does.
    All,
}

/// The conditions that read one column and no other, and that its bounds can settle.
pub struct ColumnConditions {
    /// What they read.
    pub column: Column,
    /// Which they are.
    pub conditions: ConditionSet,
}

/// A filter's conditions. A row passes if it meets them all.
pub trait Conditions: Send + Sync {
    /// Those that can be [judged](Self::judge) by one column.
    fn by_column(&self) -> &[ColumnConditions];

    /// What one column's conditions make of rows whose values lie within some bounds.
    fn judge(&self, of_column: &ColumnConditions, bounds: Bounds) -> landql_core::Result<Verdict>;

    /// The same blocks, with just the rows that meet some of the conditions.
    ///
    /// It must not wait on rayon: the search that calls it has borrowed its thread's buffers, and
    /// the thread could take up another search meanwhile.
    fn test(&self, blocks: Vec<Block>, which: ConditionSet) -> landql_core::Result<Vec<Block>>;

    /// All the rows that pass.
    fn select(&self, watch: &dyn Watch) -> landql_core::Result<Arc<Selection>>;
}

/// Consecutive blocks in which rows may pass.
pub(crate) struct Span {
    /// Their indexes in the table.
    pub blocks: Range<usize>,
    /// The conditions that some row may fail.
    pub unsettled: ConditionSet,
}

impl Span {
    fn positions(&self) -> Range<usize> {
        self.blocks.start * BLOCK..self.blocks.end * BLOCK
    }

    /// About how many rows it has that are not deleted.
    fn rows(&self, table: &TableData) -> usize {
        if table.info.rows() == table.stored_rows() {
            return self.positions().len();
        }
        table.live_blocks(self.positions()).iter().map(Block::count).sum()
    }
}

/// About how many rows a search chooses among. It depends only on the table and the conditions, so
/// the plan that follows from it does too.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Estimate {
    pub passing: usize,
    /// How many rows must be tested to find those.
    pub untested: usize,
}

impl Estimate {
    /// That of a filter, or else of all a table's rows.
    pub fn of(table: &TableData, filter: Option<&Filter>) -> Self {
        let all = Self { passing: table.info.rows(), untested: 0 };
        filter.map_or(all, |filter| filter.estimate)
    }

    /// The expected nanoseconds to find all the rows.
    pub fn cost(self) -> f64 {
        (CONSECUTIVE_ROW_COST * self.untested) as f64
    }
}

/// The rows of a table that meet some conditions.
pub struct Filter {
    /// `None` if the rows were given.
    conditions: Option<Box<dyn Conditions>>,
    /// In order. No other row passes.
    spans: Vec<Span>,
    /// For each block up to the last of the spans, whether it is in one.
    in_spans: Vec<bool>,
    estimate: Estimate,
    rows: OnceLock<Arc<Selection>>,
    /// About how many nanoseconds searches have spent on testing rows.
    spent: AtomicUsize,
    /// Which nodes of an index hold any row of the spans, and which hold any that passes, by
    /// the id of each part's file.
    span_occupancy: ById<Occupancy>,
    row_occupancy: ById<Occupancy>,
}

impl Filter {
    /// Just these rows.
    pub fn of(rows: Arc<Selection>) -> Self {
        Self {
            conditions: None,
            spans: Vec::new(),
            in_spans: Vec::new(),
            estimate: Estimate { passing: rows.count(), untested: 0 },
            rows: rows.into(),
            spent: 0.into(),
            span_occupancy: ById::default(),
            row_occupancy: ById::default(),
        }
    }

    /// The rows of some spans, which are in order, that meet the conditions.
    pub(crate) fn new(
        table: &TableData,
        spans: Vec<Span>,
        conditions: Box<dyn Conditions>,
        watch: &dyn Watch,
    ) -> Result<Self> {
        let estimate = estimate(table, &spans, &*conditions)?;
        let rows = match estimate {
            Some(_) => OnceLock::new(),
            None => conditions.select(watch)?.into(),
        };
        let counted = Estimate { passing: rows.get().map_or(0, |rows| rows.count()), untested: 0 };

        let mut in_spans = Vec::new();
        for span in &spans {
            in_spans.resize(span.blocks.start, false);
            in_spans.resize(span.blocks.end, true);
        }
        Ok(Self {
            conditions: Some(conditions),
            spans,
            in_spans,
            estimate: estimate.unwrap_or(counted),
            rows,
            spent: 0.into(),
            span_occupancy: ById::default(),
            row_occupancy: ById::default(),
        })
    }

    /// All the rows that pass. They are found the first time that they are asked for.
    pub fn rows(&self, watch: &dyn Watch) -> Result<&Arc<Selection>> {
        // No lock is held meanwhile, as this thread may take up another search while it waits.
        if let (None, Some(conditions)) = (self.rows.get(), &self.conditions) {
            let _ = self.rows.set(conditions.select(watch)?);
        }
        Ok(self.rows.get().expect("rows that no conditions find were given"))
    }

    /// Counts a test's nanoseconds. False if those before it have cost more than finding all the
    /// rows would.
    fn may_spend(&self, nanoseconds: usize) -> bool {
        self.spent.fetch_add(nanoseconds, Relaxed) <= LEAST_BUDGET + self.estimate.cost() as usize
    }

    /// The rows that pass, within a range of positions that starts and ends between blocks. For a
    /// few, such as those that are newer than an index, no others are tested.
    pub(crate) fn rows_within(
        &self,
        table: &TableData,
        positions: Range<usize>,
        watch: &dyn Watch,
    ) -> Result<Cow<'_, [Block]>> {
        let is_few = positions.start > 0 && positions.len() <= 2 * FEW_ROWS;
        let is_worth_testing = is_few
            && self.rows.get().is_none()
            && self.may_spend(CONSECUTIVE_ROW_COST * positions.len());
        let Some(conditions) = self.conditions.as_ref().filter(|_| is_worth_testing) else {
            return Ok(self.rows(watch)?.within(positions).into());
        };

        let mut passing = Vec::new();
        for Span { blocks, unsettled } in &self.spans {
            let start = positions.start.max(blocks.start * BLOCK);
            let end = positions.end.min(blocks.end * BLOCK);
            if start < end {
                passing
                    .extend(conditions.test(table.live_blocks(start..end).to_vec(), *unsettled)?);
            }
        }
        passing.retain(|block| block.count() > 0);
        Ok(passing.into())
    }
}

/// How many rows pass, unless they are best found and counted.
fn estimate(
    table: &TableData,
    spans: &[Span],
    conditions: &dyn Conditions,
) -> Result<Option<Estimate>> {
    let in_doubt = || spans.iter().filter(|span| !span.unsettled.is_empty());
    let untested: usize = in_doubt().map(|span| span.blocks.len() * BLOCK).sum();
    let settled_spans = spans.iter().filter(|span| span.unsettled.is_empty());
    let settled: usize = settled_spans.map(|span| span.rows(table)).sum();
    if 4 * untested < settled {
        return Ok(Some(Estimate { passing: settled + untested / 2, untested }));
    }
    if untested <= FEW_ROWS {
        return Ok(None);
    }

    // Neighbours pass or fail together, so the sample is spread as thinly as it can be.
    let mut positions = Vec::with_capacity(SAMPLED_ROWS + 1);
    let mut unsettled = ConditionSet::default();
    let step = (untested / SAMPLED_ROWS) | 1;
    let mut skip = step / 2;
    for span in in_doubt() {
        let rows = span.positions();
        while skip < rows.len() {
            positions.push(rows.start + skip);
            skip += step;
        }
        skip -= rows.len();
        unsettled = unsettled.union(span.unsettled);
    }

    let sampled = positions.len();
    positions.retain(|&position| table.is_live(position));
    let passed = conditions.test(Block::at(&positions), unsettled)?;
    let passed: usize = passed.iter().map(Block::count).sum();

    // A sample in which nothing passes does not say whether thousands of rows do, or none.
    let passing = settled + untested * passed / sampled;
    Ok((passing > 0).then_some(Estimate { passing, untested }))
}

//! Tests the rows that one search of an index comes across.
//!
//! A test cannot fail, so that the indexes' inner loops need not allow for it. If a condition
//! raises an error, or the tests have grown too dear, the tester **stops**: from then on it lets
//! every row pass, which soon ends the search, and the caller throws the hits away.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::{ConditionSet, Conditions, Filter, Occupancy};
use crate::rows::Membership;
use crate::table_data::TableData;
use crate::{BLOCK, Block, Error, Result, Selection};

/// The expected nanoseconds to test some scattered rows: for the call, and for each row.
const CALL_COST: usize = 1000;
const ROW_COST: usize = 40;

/// A filter, as one search sees it.
pub(crate) struct RowTester<'a> {
    table: &'a TableData,
    filter: &'a Filter,
    /// The rows that pass, if they were known when the search began.
    known: Option<(&'a Selection, Membership<'a>)>,
    /// About how many nanoseconds this search has spent on tests.
    spent: Cell<usize>,
    stopped: Cell<bool>,
    failure: RefCell<Option<Error>>,
}

impl<'a> RowTester<'a> {
    pub fn new(table: &'a TableData, filter: &'a Filter) -> Self {
        Self {
            table,
            filter,
            known: filter.rows.get().map(|rows| (&**rows, rows.membership())),
            spent: 0.into(),
            stopped: false.into(),
            failure: None.into(),
        }
    }

    pub fn table(&self) -> &'a TableData {
        self.table
    }

    pub fn filter(&self) -> &'a Filter {
        self.filter
    }

    pub fn conditions(&self) -> Option<&'a dyn Conditions> {
        self.filter.conditions.as_deref()
    }

    /// About how many rows pass.
    pub fn count(&self) -> usize {
        self.filter.estimate.passing
    }

    /// About how many nanoseconds this search has spent on tests.
    pub fn spent(&self) -> usize {
        self.spent.get()
    }

    /// The conditions that the row at a position has yet to meet; `None` if it is known to fail.
    #[inline]
    pub fn unsettled(&self, position: usize) -> Option<ConditionSet> {
        if let Some((_, membership)) = &self.known {
            return membership.contains(position).then(ConditionSet::default);
        }

        let block = position / BLOCK;
        if self.filter.in_spans.get(block) != Some(&true) || !self.table.is_live(position) {
            return None;
        }
        let spans = &self.filter.spans;
        Some(spans[spans.partition_point(|span| span.blocks.end <= block)].unsettled)
    }

    /// Whether one row passes.
    #[inline]
    pub fn allows(&self, position: usize) -> bool {
        self.unsettled(position).is_some_and(|unsettled| {
            unsettled.is_empty() || !self.passing(&[position], unsettled).is_empty()
        })
    }

    /// Those of some positions, which are in order, whose rows meet the conditions.
    pub fn passing(&self, positions: &[usize], which: ConditionSet) -> Vec<usize> {
        let Some(conditions) = self.conditions().filter(|_| !self.stopped.get()) else {
            return positions.to_vec();
        };

        let cost = CALL_COST + ROW_COST * positions.len();
        self.spent.update(|spent| spent + cost);
        if !self.filter.may_spend(cost) {
            self.stopped.set(true);
        }

        match conditions.test(Block::at(positions), which) {
            Ok(blocks) => blocks.iter().flat_map(Block::positions).collect(),
            Err(error) => {
                self.stopped.set(true);
                self.failure.replace(Some(error.into()));
                positions.to_vec()
            }
        }
    }

    /// Whether the search's hits stand. If not, it must be run again with all the rows known.
    pub fn finish(self) -> Result<bool> {
        self.failure.into_inner().map_or(Ok(!self.stopped.get()), Err)
    }

    /// What is known of the nodes that the [`blocks`](Self::blocks) occupy, in one part of an index.
    pub fn occupancy(&self, file_id: u64) -> Arc<Occupancy> {
        match self.known {
            Some(_) => self.filter.row_occupancy.get(file_id),
            None => self.filter.span_occupancy.get(file_id),
        }
    }

    /// The fewest rows that are known to take in all those that pass, in order.
    pub fn blocks(&self) -> Vec<Block> {
        if let Some((rows, _)) = self.known {
            return rows.blocks().to_vec();
        }
        let spans = self.filter.spans.iter();
        spans.flat_map(|span| self.table.live_blocks(span.positions())).copied().collect()
    }

    /// At most how many rows the [`blocks`](Self::blocks) have.
    pub fn rows_in_blocks(&self) -> usize {
        match self.known {
            Some((rows, _)) => rows.count(),
            None => self.filter.spans.iter().map(|span| span.blocks.len() * BLOCK).sum(),
        }
    }
}

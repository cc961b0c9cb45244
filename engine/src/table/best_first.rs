//! Goes through a table's blocks for `ORDER BY ... LIMIT`, the most promising first.
//!
//! The statistics of a zone bound how early any of its rows can sort. Zones wait in a heap by that
//! bound, and the best is split until it is a block. The search is over once the best that is left
//! cannot beat the last of the rows that have been found.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use landql_core::{Result, Value};
use landql_storage::{BLOCK, Block, Bounds, ConditionSet, Selection, Zone};

use super::columns::{blocks_per_batch, stored_column};
use super::filter::{BlockRun, TableFilter};
use super::prune::{Pruner, may_hold};
use crate::expr::{Expr, SortKey};

/// A zone of up to this many blocks is not worth splitting if its statistics say nothing of the key.
const FEW_BLOCKS: usize = 16;

pub(crate) struct BestFirst<'a> {
    filter: &'a TableFilter,
    /// There is at least one. Only the first has a say in which blocks are read.
    keys: &'a [SortKey],
    waiting: BinaryHeap<Reverse<Waiting>>,
}

/// The last of the rows that are wanted, among those found so far.
pub(crate) struct LastWanted {
    pub first_key: Value,
    pub position: usize,
}

/// A zone, and how early a row of it may come.
struct Waiting {
    zone: Zone,
    earliest: Rank,
}

/// A place in the order: by the first key as a number that rises, and then by position.
#[derive(Clone, Copy)]
struct Rank {
    key: f64,
    position: usize,
}

impl<'a> BestFirst<'a> {
    pub fn new(filter: &'a TableFilter, keys: &'a [SortKey]) -> Result<Self> {
        let mut search = Self { filter, keys, waiting: BinaryHeap::new() };
        for zone in filter.table.zones() {
            search.add(zone)?;
        }
        Ok(search)
    }

    /// About `count` of the best blocks that are left and may have a row before the `last`, in
    /// runs of about a batch.
    pub fn next_runs(&mut self, count: usize, last: Option<LastWanted>) -> Result<Vec<BlockRun>> {
        let table = &self.filter.table;
        let latest = last.map(|last| self.latest(last)).transpose()?;

        let mut blocks: Vec<Block> = Vec::new();
        while blocks.len() < count {
            let Some(Reverse(Waiting { zone, earliest })) = self.waiting.pop() else { break };
            let is_unbounded = earliest.key == f64::NEG_INFINITY;
            if latest.is_some_and(|latest| earliest.compare(latest).is_gt()) {
                self.waiting.clear();
            } else if zone.is_block()
                || (is_unbounded && table.blocks(zone).nth(FEW_BLOCKS).is_none())
            {
                blocks.extend(table.blocks(zone));
            } else {
                for part in table.split(zone) {
                    self.add(part)?;
                }
            }
        }

        // Blocks are read more quickly in the table's order.
        let blocks = Selection::new(blocks);
        let run =
            |blocks: &[Block]| BlockRun { blocks: blocks.into(), unsettled: ConditionSet::ALL };
        Ok(blocks.blocks().chunks(blocks_per_batch(table)).map(run).collect())
    }

    /// Puts a zone in the heap, unless it has no row that may pass the filter.
    fn add(&mut self, zone: Zone) -> Result<()> {
        let table = &self.filter.table;
        let statistics = |column| {
            let stored = stored_column(table, column);
            Ok(stored.map(|column| table.bounds(column, zone)).transpose()?)
        };
        if !may_hold(&self.filter.conditions, &statistics)? {
            return Ok(());
        }
        let first_row = |block: Block| (0..BLOCK).find_map(|offset| block.position(offset));
        let Some(position) = table.blocks(zone).find_map(first_row) else { return Ok(()) };

        let SortKey { expr, options } = &self.keys[0];
        let key = match Pruner(&statistics).bounds(expr)? {
            Some(bounds) if bounds.nulls > 0 && options.nulls_first => f64::NEG_INFINITY,
            // If every row is null, both of these are infinite.
            Some(bounds) if options.descending => -bounds.max,
            Some(bounds) => bounds.min,
            None => f64::NEG_INFINITY,
        };
        self.waiting.push(Reverse(Waiting { zone, earliest: Rank { key, position } }));
        Ok(())
    }

    /// A rank after which every row sorts later than the `last`.
    fn latest(&self, last: LastWanted) -> Result<Rank> {
        let options = self.keys[0].options;
        let bounds = Pruner(&|_| Ok(None)).bounds(&Expr::constant(last.first_key))?;
        let key = match bounds {
            Some(Bounds { nulls: 1.., .. }) if options.nulls_first => f64::NEG_INFINITY,
            Some(Bounds { nulls: 1.., .. }) | None => f64::INFINITY,
            Some(bounds) if options.descending => -bounds.min,
            Some(bounds) => bounds.max,
        };

        // Position breaks a tie only if there is no other key, and the number is the very value.
        let is_exact = key.is_finite() && bounds.is_some_and(|bounds| bounds.min == bounds.max);
        let position = if is_exact && self.keys.len() == 1 { last.position } else { usize::MAX };
        Ok(Rank { key, position })
    }
}

impl Rank {
    fn compare(self, other: Self) -> Ordering {
        // Adding zero turns minus zero into zero.
        (self.key + 0.0).total_cmp(&(other.key + 0.0)).then(self.position.cmp(&other.position))
    }
}

impl Ord for Waiting {
    fn cmp(&self, other: &Self) -> Ordering {
        self.earliest.compare(other.earliest)
    }
}

impl PartialOrd for Waiting {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Waiting {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Waiting {}

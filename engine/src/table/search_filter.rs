//! Hands a filter's conditions to storage, so that a search can test just the rows that it meets.
//!
//! The tree of zones is walked only as far as that is cheap. What is left in doubt is tested by
//! the search, or walked the rest of the way if all the rows are wanted after all.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_storage::{
    Block, Bounds, ColumnConditions, ConditionSet, Conditions, Filter, Selection, Verdict, Watch,
};

use super::columns::stored_column;
use super::filter::{BlockRun, CandidateZone, TableFilter, can_split};
use super::prune::Pruner;

/// This many zones in doubt are worth splitting on the chance that it settles some.
const FEW_ZONES: usize = 24;

/// This many are, if the step before settled a good share of theirs.
const MANY_ZONES: usize = 400;

impl TableFilter {
    /// The rows that a search chooses among; `None` if that is all of them.
    pub fn for_search(&self, context: &Context) -> Result<Option<Filter>> {
        if self.conditions.is_empty() {
            return Ok(None);
        }

        let zones = self.zones_for_search()?;
        let by_column = self.by_column()?;
        let conditions = SearchConditions { filter: self.clone(), zones: zones.clone(), by_column };
        Ok(Some(self.table.filter(&zones, Box::new(conditions), context)?))
    }

    /// Walks down the tree for as long as that pays.
    fn zones_for_search(&self) -> Result<Vec<CandidateZone>> {
        let blocks = |(zone, _): &CandidateZone| self.table.block_range(*zone).len();
        let mut zones = self.root_zones()?;
        let mut in_doubt_before = 0;
        loop {
            let splittable = zones.iter().filter(|zone| can_split(zone));
            let in_doubt: usize = splittable.clone().map(blocks).sum();
            let is_settling = 4 * in_doubt < 3 * in_doubt_before;
            let most_zones = if is_settling { MANY_ZONES } else { FEW_ZONES };

            let is_mostly_settled = 8 * in_doubt <= zones.iter().map(blocks).sum();
            if is_mostly_settled || splittable.count() > most_zones {
                return Ok(zones);
            }
            zones = self.split_zones(&zones)?;
            in_doubt_before = in_doubt;
        }
    }

    /// Groups the conditions that the bounds of a single column can settle.
    fn by_column(&self) -> Result<Vec<ColumnConditions>> {
        let mut by_column: Vec<ColumnConditions> = Vec::new();
        for (index, condition) in self.conditions.iter().enumerate() {
            let mut columns = condition.columns();
            let Some(only) = columns.next().filter(|&first| columns.all(|other| other == first))
            else {
                continue;
            };
            let Some(column) = stored_column(&self.table, only) else { continue };

            // If it is in doubt even for a null, statistics know nothing of it.
            if Pruner(&|_| Ok(Some(Bounds::NULL))).test(condition)?.is_open() {
                continue;
            }

            let known = by_column.iter().position(|group| group.column.id == column.id);
            let group = known.unwrap_or(by_column.len());
            if known.is_none() {
                let conditions = ConditionSet::default();
                by_column.push(ColumnConditions { column: column.clone(), conditions });
            }
            by_column[group].conditions.insert(index);
        }
        Ok(by_column)
    }
}

struct SearchConditions {
    filter: TableFilter,
    /// Where the walk down the tree stopped.
    zones: Vec<CandidateZone>,
    by_column: Vec<ColumnConditions>,
}

impl Conditions for SearchConditions {
    fn by_column(&self) -> &[ColumnConditions] {
        &self.by_column
    }

    fn judge(&self, of_column: &ColumnConditions, bounds: Bounds) -> Result<Verdict> {
        let statistics = |index| {
            let column = stored_column(&self.filter.table, index);
            Ok(column.filter(|column| column.id == of_column.column.id).map(|_| bounds))
        };

        Ok(match self.filter.unsettled(Pruner(&statistics), of_column.conditions)? {
            None => Verdict::None,
            Some(unsettled) if unsettled.is_empty() => Verdict::All,
            Some(_) => Verdict::Unknown,
        })
    }

    fn test(&self, blocks: Vec<Block>, which: ConditionSet) -> Result<Vec<Block>> {
        self.filter.refine(&BlockRun { blocks, unsettled: which })
    }

    fn select(&self, watch: &dyn Watch) -> Result<Arc<Selection>> {
        self.filter.select_from(&self.filter.candidates_in(self.zones.clone())?, watch)
    }
}

//! Searches a table: chooses between a scan and the indexes, and scans what an index leaves out.

use super::Table;
use crate::index::Index;
use crate::search::{TopK, scan, scan_cost};
use crate::{Direction, Error, Found, IndexKind, Method, Result, Search, Watch};

impl Table {
    /// The method expected to be quickest for the best `k` of `candidates` rows. It depends on
    /// neither the machine nor what ran before, so a query gives the same rows each time.
    pub fn cheapest(&self, k: usize, candidates: usize, recall: f64) -> Method {
        let mut cheapest = Method::Exact;
        let mut least_cost = scan_cost(candidates, k);
        for (kind, index) in &self.indexes {
            let is_usable = recall <= kind.max_recall() && k < candidates;
            if !is_usable {
                continue;
            }

            let cost = match index {
                Ok(index) => index.cost(&self.data, k, candidates, recall),
                // A damaged index is chosen so that its error is seen.
                Err(_) => 0.0,
            };
            if cost < least_cost {
                cheapest = Method::Index(*kind);
                least_cost = cost;
            }
        }
        cheapest
    }

    /// Finds the best rows. By any method there are `k`, or else every candidate that reaches the
    /// floor.
    pub fn search(&self, search: Search, method: Method, watch: &dyn Watch) -> Result<Found> {
        self.check_axes(search.direction)?;
        let mut best = TopK::new(&self.data, search);
        let mut unsearched = self.data.positions(0..self.data.segments.len());

        if let Method::Index(kind) = method
            && !self.info().defers_index(kind)
        {
            let index = self.index(kind)?;
            // An index is no help where every row is wanted.
            if search.k < unsearched.len() {
                let mut from_index = best.fork();
                let first_unindexed = index
                    .search(&self.data, search, self.ivf_index(), &mut from_index, watch)
                    .map_err(|error| self.info().with_remedy(error))?;
                best.rows_read += std::mem::take(&mut from_index.rows_read);

                // Only a scan can tell that no other row reaches the floor.
                if from_index.is_full() || search.floor == f64::NEG_INFINITY {
                    best.merge(from_index);
                    unsearched.start = first_unindexed;
                }
            }
        }

        if !unsearched.is_empty() {
            let blocks = search.among.unwrap_or_else(|| self.all()).within(unsearched);
            scan(&self.data, blocks, &mut best, watch)?;
        }
        Ok(best.finish())
    }

    /// Fails, saying what to do, unless the table has a usable index of this kind.
    pub fn require_index(&self, kind: IndexKind) -> Result<()> {
        self.index(kind).map(drop)
    }

    pub(super) fn check_axes(&self, direction: &Direction) -> Result<()> {
        if direction.dimension == self.dimension() {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "the query has {} axes, but {} has {}",
            direction.dimension,
            self.info().name,
            self.dimension()
        )))
    }

    /// The index of a kind, or why it could not be opened; `None` if the table has none.
    fn find_index(&self, kind: IndexKind) -> Option<&Result<Index>> {
        self.indexes.iter().find(|(other, _)| *other == kind).map(|(_, index)| index)
    }

    fn ivf_index(&self) -> Option<&Index> {
        self.find_index(IndexKind::Ivf)?.as_ref().ok()
    }

    fn index(&self, kind: IndexKind) -> Result<&Index> {
        kind.require()?;
        let table = &self.info().name;
        let name = kind.name();
        match self.find_index(kind) {
            Some(Ok(index)) => Ok(index),
            Some(Err(Error::Damaged(path, why))) => {
                Err(self.info().with_remedy(Error::Damaged(path.clone(), why.clone())))
            }
            Some(Err(why)) => Err(Error::Invalid(format!(
                "{why}; rebuild it with CREATE INDEX ON {table} USING {name}"
            ))),
            None => Err(Error::Invalid(format!(
                "{table} has no {name} index; make one with CREATE INDEX ON {table} USING {name}"
            ))),
        }
    }
}

//! Nearest neighbours by cosine: the request, the choice of method, and the result.

mod best;
mod scan;

use std::cmp::Ordering;

use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use self::best::Best;
pub(crate) use self::scan::{cost as scan_cost, scan};
use crate::index::Index;
use crate::vectors::stride;
use crate::{Block, Error, IndexKind, Result, Selection, Table, Unwatched, Watch};

/// A query vector, at unit length.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct Direction {
    /// Padded like a row of codes.
    pub(crate) unit: Vec<f64>,
    dimension: usize,
}

impl Direction {
    /// The direction of a vector, unless it is zero or not finite.
    pub fn new<T: Copy + Into<f64>>(vector: &[T]) -> Option<Self> {
        let mut unit = vec![0.0; stride(vector.len())];
        // Dividing by the peak first keeps the squares from overflowing or vanishing.
        let peak = vector
            .iter()
            .map(|&value| value.into().abs())
            .fold(0.0, |peak, size| if size > peak { size } else { peak });
        let shrink = peak.recip();
        unit.iter_mut().zip(vector).for_each(|(out, &value)| *out = value.into() * shrink);
        let length = unit.iter().map(|value| value * value).sum::<f64>().sqrt();
        let shrink = length.recip();
        unit.iter_mut().for_each(|value| *value *= shrink);
        length.is_normal().then_some(Self { unit, dimension: vector.len() })
    }

    /// Its axes.
    pub fn axes(&self) -> &[f64] {
        &self.unit[..self.dimension]
    }
}

/// How a search is done.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum Method {
    /// Reading every candidate row.
    Exact,
    /// Through an index, with a scan of any rows newer than it.
    Index(IndexKind),
}

/// A request for the rows most like a direction.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// What to look for.
    pub direction: &'a Direction,
    /// How many rows, at most.
    pub k: usize,
    /// The least similarity of interest.
    pub floor: f64,
    /// The rows to choose among; all of them if `None`.
    pub among: Option<&'a Selection>,
    /// The share of the true best that an index should find, on average over queries.
    pub recall: f64,
}

/// A row that a search found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    /// Where to read it in this snapshot.
    pub position: usize,
    /// Its `rowid`.
    pub rowid: i64,
    /// The cosine of its stored vector with the query.
    pub similarity: f64,
}

impl Hit {
    /// The order of a search's result: best first, and by `rowid` among equals.
    #[inline]
    pub fn rank(&self, other: &Self) -> Ordering {
        other.similarity.total_cmp(&self.similarity).then(self.rowid.cmp(&other.rowid))
    }

    /// From the query, with both at unit length.
    pub(crate) fn distance(&self) -> f32 {
        (2.0 - 2.0 * self.similarity).max(0.0).sqrt() as f32
    }
}

/// The outcome of a search.
#[derive(Debug, Clone)]
pub struct Found {
    /// Best first, and by `rowid` among equals.
    pub hits: Vec<Hit>,
    /// How many vectors or codes were compared with the query.
    pub rows_read: usize,
}

impl Table {
    /// The method expected to be quickest for the best `k` of `candidates` rows. It depends on
    /// neither the machine nor what ran before, so a query gives the same rows each time.
    pub fn cheapest(&self, k: usize, candidates: usize, recall: f64) -> Method {
        let indexes =
            self.indexes.iter().filter(|(kind, _)| recall <= kind.most_recall() && k < candidates);
        let costs = indexes.map(|(kind, index)| {
            // A damaged index is chosen so that its error is seen.
            let cost = index.as_ref().map_or(0.0, |index| index.cost(self, k, candidates, recall));
            (Method::Index(*kind), cost)
        });
        let exact = (Method::Exact, scan::cost(candidates, k));
        costs.fold(exact, |best, next| if next.1 < best.1 { next } else { best }).0
    }

    /// Finds the best rows. By any method there are `k`, or else every candidate that reaches the
    /// floor.
    pub fn search(&self, search: Search, method: Method, watch: &dyn Watch) -> Result<Found> {
        self.check_axes(search.direction)?;
        let whole = self.positions(0..self.segments.len());
        let mut best = Best::new(self, search);
        let mut unindexed = whole.clone();
        if let Method::Index(kind) = method {
            let index = self.index(kind)?;
            let mut found = best.fork();
            let covered = if search.k < whole.len() {
                let covered = index.search(self, search, &mut found, watch);
                covered.map_err(|error| self.info().with_remedy(error))?
            } else {
                0
            };
            best.rows_read += std::mem::take(&mut found.rows_read);
            // Only a scan can tell that no other row reaches the floor.
            if found.is_full() || search.floor == f64::NEG_INFINITY {
                best.merge(found);
                unindexed.start = covered;
            }
        }
        if !unindexed.is_empty() {
            let blocks = search.among.unwrap_or_else(|| self.all()).within(unindexed);
            scan(self, blocks, &mut best, watch)?;
        }
        Ok(best.finish())
    }

    /// Every row of some blocks whose similarity reaches a floor, in the order of their positions.
    pub fn compare(&self, direction: &Direction, floor: f64, blocks: &[Block]) -> Result<Vec<Hit>> {
        self.check_axes(direction)?;
        let search = Search { direction, k: usize::MAX, floor, among: None, recall: 1.0 };
        let mut best = Best::new(self, search);
        scan(self, blocks, &mut best, &Unwatched)?;
        Ok(best.by_position())
    }

    fn check_axes(&self, direction: &Direction) -> Result<()> {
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

    /// Fails, saying what to do, unless the table has a usable index of this kind.
    pub fn require_index(&self, kind: IndexKind) -> Result<()> {
        self.index(kind).map(drop)
    }

    fn index(&self, kind: IndexKind) -> Result<&Index> {
        kind.require()?;
        let (table, name) = (&self.info().name, kind.name());
        match self.indexes.iter().find(|index| index.0 == kind) {
            Some((_, Ok(index))) => Ok(index),
            Some((_, Err(Error::Damaged(path, why)))) => {
                Err(self.info().with_remedy(Error::Damaged(path.clone(), why.clone())))
            }
            Some((_, Err(why))) => Err(Error::Invalid(format!(
                "{why}; rebuild it with CREATE INDEX ON {table} USING {name}"
            ))),
            None => Err(Error::Invalid(format!(
                "{table} has no {name} index; make one with CREATE INDEX ON {table} USING {name}"
            ))),
        }
    }
}

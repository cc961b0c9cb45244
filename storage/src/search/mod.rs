//! Nearest neighbours by cosine: the request, the result, and what every method shares.
//!
//! A method screens rows with cheap estimates, and offers its candidates to a [`TopK`], which
//! scores them exactly. The [`scan()`] is the method that needs no index.

mod scan;
mod shortlist;
mod tile;
mod top_k;

use std::cmp::Ordering;

use rkyv::{Archive, Deserialize, Serialize};

pub(crate) use self::scan::{scan, scan_batch, scan_cost, screen};
pub(crate) use self::top_k::TopK;
use crate::kernel::{Codes, Product};
use crate::vectors::{recover_codes, stride};
use crate::{Filter, IndexKind, Kernels};

/// A query vector, at unit length.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub struct Direction {
    /// Padded like a row of codes.
    pub(crate) unit: Vec<f64>,
    pub(crate) dimension: usize,
}

impl Direction {
    /// The direction of a vector, unless it is zero or not finite.
    pub fn new<T: Copy + Into<f64>>(vector: &[T]) -> Option<Self> {
        // Dividing by the peak first keeps the squares from overflowing or vanishing.
        let peak = vector
            .iter()
            .map(|&value| value.into().abs())
            .fold(0.0, |peak, size| if size > peak { size } else { peak });
        let inverse_peak = peak.recip();
        let mut unit = vec![0.0; stride(vector.len())];
        for (axis, &value) in unit.iter_mut().zip(vector) {
            *axis = value.into() * inverse_peak;
        }

        let length = unit.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
        let inverse_length = length.recip();
        for axis in &mut unit {
            *axis *= inverse_length;
        }

        // A zero, an infinity or a NaN in the steps above all end as a length that is not normal.
        length.is_normal().then_some(Self { unit, dimension: vector.len() })
    }

    /// Its axes.
    pub fn axes(&self) -> &[f64] {
        &self.unit[..self.dimension]
    }

    /// Its cosine with one row of codes.
    #[inline]
    fn cosine(&self, codes: Codes) -> f64 {
        let mut cosine = [0.0];
        Kernels::best().products(Product::Cosine, &self.unit, codes, &[0], &mut cosine);
        cosine[0]
    }

    /// Gives the similarity of a vector that was read from a table, to the very digits that its
    /// codes would. Any other vector, but by chance, gets `None`.
    pub fn similarity_as_stored(&self) -> impl FnMut(&[f32]) -> Option<f64> {
        let mut codes = vec![0; self.unit.len()];
        move |vector| {
            let is_stored = vector.len() == self.dimension && recover_codes(vector, &mut codes);
            is_stored.then(|| self.cosine(Codes::Wide(&codes)))
        }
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
    pub among: Option<&'a Filter>,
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

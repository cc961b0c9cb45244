//! The numbers that a table gives to the keys of a batch.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array};
use arrow::buffer::BooleanBuffer;

/// The number of each row's key.
pub(crate) enum Numbers {
    OfRows(Vec<u32>),
    /// Runs of rows that share a number. They cover the rows in order, and none is empty.
    OfRuns(Vec<(u32, Range<usize>)>),
}

impl Numbers {
    /// For rows that all have the key 0.
    pub fn zeros(rows: usize) -> Self {
        Self::OfRuns(if rows == 0 { Vec::new() } else { vec![(0, 0..rows)] })
    }

    /// How many rows there are.
    pub fn rows(&self) -> usize {
        match self {
            Self::OfRows(numbers) => numbers.len(),
            Self::OfRuns(runs) => runs.last().map_or(0, |(_, rows)| rows.end),
        }
    }

    /// Calls `visit` with each number and a run of its rows, which may be just one, in order.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(usize, Range<usize>)) {
        match self {
            Self::OfRows(numbers) => {
                for (row, &number) in numbers.iter().enumerate() {
                    visit(number as usize, row..row + 1);
                }
            }
            Self::OfRuns(runs) => {
                for (number, rows) in runs {
                    visit(*number as usize, rows.clone());
                }
            }
        }
    }

    /// A number for each row.
    pub fn into_vec(self) -> Vec<u32> {
        let runs = match self {
            Self::OfRows(numbers) => return numbers,
            Self::OfRuns(runs) => runs,
        };
        let mut numbers = Vec::new();
        for (number, rows) in runs {
            numbers.resize(rows.end, number);
        }
        numbers
    }

    /// The same as a column of integers.
    pub fn to_array(&self) -> ArrayRef {
        let mut numbers = vec![0; self.rows()];
        self.for_each_run(|number, rows| numbers[rows].fill(number as i64));
        Arc::new(Int64Array::from(numbers))
    }

    /// The numbers of just the rows that are kept.
    pub fn filter(&self, keep: &BooleanBuffer) -> Self {
        let runs = match self {
            Self::OfRows(numbers) => {
                return Self::OfRows(keep.set_indices().map(|row| numbers[row]).collect());
            }
            Self::OfRuns(runs) => runs,
        };

        let mut kept_runs = Vec::with_capacity(runs.len());
        let mut start = 0;
        for (number, rows) in runs {
            let kept = keep.inner().count_set_bits_offset(keep.offset() + rows.start, rows.len());
            if kept > 0 {
                kept_runs.push((*number, start..start + kept));
                start += kept;
            }
        }
        Self::OfRuns(kept_runs)
    }

    /// Which rows are the first to have their keys, if the table had `known` keys before them.
    pub fn first_sights(&self, known: usize) -> BooleanBuffer {
        let mut words = vec![0_u64; self.rows().div_ceil(64)];
        let mut next_new = known;
        self.for_each_run(|number, rows| {
            if number == next_new {
                words[rows.start / 64] |= 1 << (rows.start % 64);
                next_new += 1;
            }
        });
        BooleanBuffer::new(words.into(), 0, self.rows())
    }
}

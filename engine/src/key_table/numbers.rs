//! The numbers that a table gives to the keys of a batch.

use std::ops::Range;

use arrow::array::BooleanBufferBuilder;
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
        let mut is_first = BooleanBufferBuilder::new(self.rows());
        is_first.append_n(self.rows(), false);

        let mut next_new = known;
        self.for_each_run(|number, rows| {
            if number == next_new {
                is_first.set_bit(rows.start, true);
                next_new += 1;
            }
        });
        is_first.finish()
    }
}

//! Spares looking up rows that can be seen to repeat another row of their batch.
//!
//! Rows are stored by year and place, so a key such as a year or a cell comes in long runs. Others,
//! such as classes, are whole numbers from a narrow range, and so can index an array. Either way
//! only the first of each set of equal rows is looked up.

use landql_core::value::Type;
use landql_storage::kernel::{test_pairs, vectorised};

use super::words::NULL;
use super::{ABSENT, Numbers};

/// Rows are taken a run at a time if their runs are at least this long on average.
const SHORTEST_RUNS: usize = 4;

/// The numbers of rows, given as a list of words for each column. `kinds` has the types of the
/// first columns. `look_up` numbers some of the rows, which it is given in their order.
pub(super) fn number_sparingly(
    words: &[Vec<u64>],
    kinds: &[Type],
    look_up: impl FnOnce(&[Vec<u64>]) -> Vec<u32>,
) -> Numbers {
    let pick = |rows: &[usize]| -> Vec<Vec<u64>> {
        words.iter().map(|words| rows.iter().map(|&row| words[row]).collect()).collect()
    };

    if let Some(starts) = run_starts(words) {
        let ends = starts[1..].iter().copied().chain([words[0].len()]);
        let runs = starts.iter().zip(ends).map(|(&start, end)| start..end);
        return Numbers::OfRuns(look_up(&pick(&starts)).into_iter().zip(runs).collect());
    }
    let Some(Cells { mut of_row, count }) = Cells::of(words, kinds) else {
        return Numbers::OfRows(look_up(words));
    };

    let mut is_seen = vec![false; count];
    let mut first_rows = Vec::new();
    for (row, &cell) in of_row.iter().enumerate() {
        if !is_seen[cell as usize] {
            is_seen[cell as usize] = true;
            first_rows.push(row);
        }
    }

    let mut number_of_cell = vec![ABSENT; count];
    for (&row, number) in first_rows.iter().zip(look_up(&pick(&first_rows))) {
        number_of_cell[of_row[row] as usize] = number;
    }
    for cell in &mut of_row {
        *cell = number_of_cell[*cell as usize];
    }
    Numbers::OfRows(of_row)
}

/// Where each run of equal rows starts, unless the runs are short.
fn run_starts(words: &[Vec<u64>]) -> Option<Vec<usize>> {
    let rows = words[0].len();
    let last = rows.checked_sub(1)?;
    let changes = words.iter().map(|words| test_pairs(&words[..last], &words[1..], |a, b| a != b));
    let changes = changes.reduce(|a, b| &a | &b)?;

    let are_long = (1 + changes.count_set_bits()) * SHORTEST_RUNS <= rows;
    are_long.then(|| [0].into_iter().chain(changes.set_indices().map(|row| row + 1)).collect())
}

/// Rows as cells of a grid that has an axis for each column. Only equal rows share a cell.
struct Cells {
    of_row: Vec<u32>,
    count: usize,
}

impl Cells {
    /// `None` unless there are fewer cells than rows.
    fn of(words: &[Vec<u64>], kinds: &[Type]) -> Option<Self> {
        let mut cells = Self { of_row: vec![0; words[0].len()], count: 1 };
        for (column, words) in words.iter().enumerate() {
            if kinds.get(column) == Some(&Type::Float) {
                cells.add_axis(words, place_of_float)?;
            } else {
                cells.add_axis(words, |word| (word.cast_signed(), true))?;
            }
        }
        Some(cells)
    }

    /// `place` gives a word's place along the axis, and whether no other word can have it.
    #[inline]
    fn add_axis(&mut self, words: &[u64], place: impl Fn(u64) -> (i64, bool)) -> Option<()> {
        // Some value stands in for null, as a loop that passed over nulls would not vectorise.
        let stand_in = *words.iter().find(|&&word| word != NULL)?;
        vectorised(
            #[inline(always)]
            || {
                let mut least = i64::MAX;
                let mut greatest = i64::MIN;
                let mut inexact = 0_u64;
                for &word in words {
                    let (place, is_exact) = place(if word == NULL { stand_in } else { word });
                    least = least.min(place);
                    greatest = greatest.max(place);
                    inexact += u64::from(!is_exact);
                }

                // Null comes before the least.
                let length = usize::try_from(greatest.checked_sub(least)?).ok()?.checked_add(2)?;
                self.count = self.count.checked_mul(length)?;
                if inexact > 0 || self.count >= words.len() {
                    return None;
                }
                for (cell, &word) in self.of_row.iter_mut().zip(words) {
                    let along = place(word).0.wrapping_sub(least).wrapping_add(1) as u32;
                    *cell = *cell * length as u32 + if word == NULL { 0 } else { along };
                }
                Some(())
            },
        )
    }
}

#[inline(always)]
fn place_of_float(word: u64) -> (i64, bool) {
    // Near this, consecutive floats are consecutive integers, and so are their bits.
    const SHIFT: f64 = (3_u64 << 51) as f64;
    let float = f64::from_bits(word);
    ((float + SHIFT).to_bits().cast_signed(), float + SHIFT - SHIFT == float)
}

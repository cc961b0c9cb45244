//! Pearson and Spearman correlations between many columns, with pairwise deletion.
//!
//! Each pair uses the rows that have both values and all the controls. Columns that are missing in
//! the same rows are grouped, so that one Gram matrix serves many pairs. For Spearman, each column
//! is sorted once, and its ranks are then adjusted for the rows that a pair drops.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Mutex;

use ahash::AHashSet;
use arrow::buffer::BooleanBuffer;
use landql_core::{Context, Result, locked};
use rayon::prelude::*;

use super::correlation::Correlation;
use super::missing::{group_by_missing, present};
use super::moments::Moments;
use super::rank::{Ranker, ranks_without};
use super::resample::resampling_pool;
use super::values::FloatColumn;

/// The rows that one thread sums at a time.
const CHUNK_ROWS: usize = 16_384;

/// The most columns of one side that go into one Gram matrix.
const TILE_COLUMNS: usize = 64;

/// Columns that are ready to be correlated.
pub struct Correlator {
    columns: Vec<Column>,
}

/// How to resample rows, for intervals.
#[derive(Clone, Copy)]
pub struct Resampling<'a> {
    /// Each row's spatial unit.
    pub units: &'a [u64],
    pub seed: u64,
}

struct Column {
    numbers: Numbers,
    present: BooleanBuffer,
}

/// What is correlated: values for Pearson, and ranks for Spearman.
#[derive(Clone)]
enum Numbers {
    Values(FloatColumn),
    Ranks(Vec<u32>),
}

impl Column {
    /// Its numbers once some rows are dropped, which leaves `kept` rows. That changes only ranks,
    /// which take a `spare` list if there is one.
    fn without_rows(
        &self,
        dropped: &[u32],
        kept: usize,
        spare: &Mutex<Vec<Vec<u32>>>,
    ) -> Cow<'_, Numbers> {
        match &self.numbers {
            Numbers::Ranks(ranks) if self.present.count_set_bits() > kept => {
                let mut remaining = locked(spare).pop().unwrap_or_default();
                ranks_without(ranks, dropped, &mut remaining);
                Cow::Owned(Numbers::Ranks(remaining))
            }
            numbers => Cow::Borrowed(numbers),
        }
    }
}

impl Numbers {
    /// Writes those of some rows, which ascend.
    fn gather(&self, rows: &[u32], out: &mut [f64]) {
        match self {
            Self::Values(FloatColumn::Single(values)) => gather(values, rows, out, f64::from),
            Self::Values(FloatColumn::Double(values)) => gather(values, rows, out, |value| value),
            Self::Ranks(ranks) => gather(ranks, rows, out, |rank| f64::from(rank as i32)),
        }
    }
}

fn gather<T: Copy>(column: &[T], rows: &[u32], out: &mut [f64], convert: impl Fn(T) -> f64) {
    let first = rows[0] as usize;
    let last = rows[rows.len() - 1] as usize;
    if last + 1 - first == rows.len() {
        // Consecutive rows are a plain copy, which vectorises.
        for (out, &value) in out.iter_mut().zip(&column[first..]) {
            *out = convert(value);
        }
    } else {
        for (out, &row) in out.iter_mut().zip(rows) {
            *out = convert(column[row as usize]);
        }
    }
}

impl Correlator {
    /// For Spearman's rho if `ranked`, and else for Pearson's r. It advances the context once a
    /// column.
    pub fn new(columns: Vec<FloatColumn>, ranked: bool, context: &Context) -> Result<Self> {
        // Rankers are reused, as fresh memory costs as much as the sorting.
        let idle_rankers = Mutex::new(Vec::<Ranker>::new());
        let prepare = |values: FloatColumn| {
            context.advance(1)?;
            let present = match &values {
                FloatColumn::Single(values) => present(values, f32::is_nan),
                FloatColumn::Double(values) => present(values, f64::is_nan),
            };
            if !ranked {
                return Ok(Column { numbers: Numbers::Values(values), present });
            }

            let mut ranker = locked(&idle_rankers).pop().unwrap_or_default();
            let ranks = ranker.ranks(values);
            locked(&idle_rankers).push(ranker);
            Ok(Column { numbers: Numbers::Ranks(ranks), present })
        };
        let columns =
            columns.into_par_iter().with_max_len(1).map(prepare).collect::<Result<_>>()?;
        Ok(Self { columns })
    }

    /// The correlation of each of `xs` with each of `ys`, controlling for `controls`. It advances
    /// the context once a pair.
    pub fn matrix(
        &self,
        [xs, ys, controls]: [Range<usize>; 3],
        resampling: Option<Resampling>,
        context: &Context,
    ) -> Result<Vec<Vec<Correlation>>> {
        let [xs, ys, controls] = [xs, ys, controls].map(|range| &self.columns[range]);
        let x_groups = group_by_missing(xs.iter().map(|column| &column.present));
        let y_groups = group_by_missing(ys.iter().map(|column| &column.present));

        let mut matrix = vec![vec![Correlation::NONE; ys.len()]; xs.len()];
        for (x_present, x_group) in &x_groups {
            for (y_present, y_group) in &y_groups {
                let mut complete = *x_present & *y_present;
                for control in controls {
                    complete = &complete & &control.present;
                }

                let block = Block {
                    xs: x_group.iter().map(|&x| &xs[x]).collect(),
                    ys: y_group.iter().map(|&y| &ys[y]).collect(),
                    controls,
                    complete,
                };
                for (&x, row) in x_group.iter().zip(block.correlate(resampling, context)?) {
                    for (&y, correlation) in y_group.iter().zip(row) {
                        matrix[x][y] = correlation;
                    }
                }
            }
        }
        Ok(matrix)
    }
}

/// Giving back this much memory takes a while, and threads can share that.
impl Drop for Correlator {
    fn drop(&mut self) {
        std::mem::take(&mut self.columns).into_par_iter().with_min_len(8).for_each(drop);
    }
}

/// A block of the correlation matrix, all of whose pairs use the same rows.
struct Block<'a> {
    xs: Vec<&'a Column>,
    ys: Vec<&'a Column>,
    controls: &'a [Column],
    /// The rows in which none of these is missing.
    complete: BooleanBuffer,
}

impl<'a> Block<'a> {
    fn correlate(
        &self,
        resampling: Option<Resampling>,
        context: &Context,
    ) -> Result<Vec<Vec<Correlation>>> {
        let mut rows: Vec<u32> = self.complete.set_indices_u32().collect();
        let dropped: Vec<u32> = (!&self.complete).set_indices_u32().collect();
        let kept = rows.len();
        // One tile hands its lists of ranks on to the next, as fresh memory is slow to fill.
        let spare = Mutex::default();
        let on_complete_rows = |columns: &[&'a Column]| -> Vec<Cow<'a, Numbers>> {
            columns.par_iter().map(|column| column.without_rows(&dropped, kept, &spare)).collect()
        };
        let row_groups = group_rows(&mut rows, resampling);
        let seed = resampling.map(|resampling| resampling.seed);

        // A Gram matrix also has the products within a side, which are wasted work. So the sides
        // are taken in tiles of like size.
        let mut matrix = vec![Vec::with_capacity(self.ys.len()); self.xs.len()];
        for y_tile in self.ys.chunks(TILE_COLUMNS) {
            let ys_and_controls: Vec<&Column> =
                y_tile.iter().copied().chain(self.controls).collect();
            let ys_and_controls = on_complete_rows(&ys_and_controls);

            let tile_size = (4 * y_tile.len()).clamp(16, TILE_COLUMNS);
            for (x_tile, matrix_rows) in self.xs.chunks(tile_size).zip(matrix.chunks_mut(tile_size))
            {
                let xs = on_complete_rows(x_tile);
                let columns: Vec<&Numbers> =
                    xs.iter().chain(&ys_and_controls).map(Cow::as_ref).collect();
                let moments = moments_by_group(&columns, &row_groups, context)?;

                for numbers in xs {
                    if let Cow::Owned(Numbers::Ranks(ranks)) = numbers {
                        locked(&spare).push(ranks);
                    }
                }

                let tile = Correlation::matrix(&moments, x_tile.len(), y_tile.len(), seed);
                for (matrix_row, tile_row) in matrix_rows.iter_mut().zip(tile) {
                    matrix_row.extend(tile_row);
                }
                context.advance((x_tile.len() * y_tile.len()) as u64)?;
            }
        }
        Ok(matrix)
    }
}

/// Groups the rows by what is to be resampled, or else into plain chunks. Each group ascends.
fn group_rows<'a>(rows: &'a mut [u32], resampling: Option<Resampling>) -> Vec<&'a [u32]> {
    let Some(Resampling { units, .. }) = resampling else {
        return rows.chunks(CHUNK_ROWS).collect();
    };
    let unit_count = rows.iter().map(|&row| units[row as usize]).collect::<AHashSet<_>>().len();
    let pool = |row: &u32| resampling_pool(units[*row as usize], unit_count);
    rows.par_sort_by_key(pool);
    rows.chunk_by(|a, b| pool(a) == pool(b)).collect()
}

/// The Gram matrix of the columns in each group of rows.
fn moments_by_group(
    columns: &[&Numbers],
    row_groups: &[&[u32]],
    context: &Context,
) -> Result<Vec<Moments>> {
    // Resampling needs all the groups to have one origin, and the first row serves.
    let mut origin = vec![0.0; columns.len()];
    if let Some(rows) = row_groups.first() {
        for (column, value) in columns.iter().zip(origin.chunks_mut(1)) {
            column.gather(&rows[..1], value);
        }
    }

    let of_group = |rows: &&[u32]| {
        context.advance(0)?;
        let mut moments = Moments::new(origin.clone());
        moments.add_columns(rows.len(), |column, range, out| {
            columns[column].gather(&rows[range], out);
        });
        Ok(moments)
    };
    row_groups.par_iter().map(of_group).collect()
}

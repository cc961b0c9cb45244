//! Pearson's r of each axis of a table's embedding with some other columns, in one pass.
//!
//! Axes are in every row and lie side by side, so a column's sums with all of them are taken at
//! once, over the rows that have that column. No column is held, and no axis is multiplied by
//! another, as both would be for a Gram matrix.

use landql_core::value::{finite, vector_values};
use landql_core::{Context, Result};
use landql_engine::exec::{Expr, Op, Pieces};
use landql_learn::parallel::map_reduce;
use landql_learn::stats::Correlation;
use landql_storage::kernel::vectorised;

use crate::verbs::sampling::Series;

/// The rows that are summed at a time, which then stay in the cache for all the columns.
const TILE_ROWS: usize = 512;

/// The axes whose sums are kept in registers together.
const LANES: usize = 16;

/// About the most pairs' sums that are held for pieces that have yet to be added up.
const MOST_PAIRS_HELD: usize = 1 << 22;

/// Some axes of a stored table's embedding.
pub(super) struct StoredAxes<'a> {
    embedding: &'a Expr,
    dimension: usize,
    axes: Vec<usize>,
}

/// The means of an axis and a column over some rows, and their sums about those means.
#[derive(Clone, Copy, Default)]
struct PairSums {
    rows: f64,
    /// The first row's values.
    origins: [f64; 2],
    /// Measured from those, so that they keep their digits however large the values are.
    means: [f64; 2],
    squares: [f64; 2],
    products: f64,
}

/// A column's values in those rows of a tile that have one.
#[derive(Default)]
struct TileColumn {
    /// Where each row's vector starts among the tile's axes, and its value less the first row's.
    rows: Vec<(usize, f64)>,
    first: f64,
    /// Of those differences.
    sum: f64,
    squares: f64,
}

impl<'a> StoredAxes<'a> {
    /// `None` unless the series are that, and are most of the axes, as all get summed.
    pub fn of(series: &'a [Series], pieces: &Pieces) -> Result<Option<Self>> {
        let mut axes = Vec::new();
        for series in series {
            match series.expr.op {
                Op::Axis(axis) if pieces.always_has(&series.expr)? => axes.push(axis),
                _ => return Ok(None),
            }
        }

        let Some(first) = series.first() else { return Ok(None) };
        let embedding = &first.expr.arguments[0];
        let dimension = embedding.kind.dimension().filter(|&all| 2 * axes.len() > all);
        Ok(dimension.map(|dimension| Self { embedding, dimension, axes }))
    }

    /// For each of the axes, its correlation with each column.
    pub fn correlate(
        &self,
        columns: &[&Expr],
        pieces: &Pieces,
        context: &Context,
    ) -> Result<Vec<Vec<Correlation>>> {
        let mut totals = vec![PairSums::default(); columns.len() * self.dimension];
        context.begin("Correlating", pieces.count() as u64);
        let of_piece = |piece| self.sums(columns, pieces, piece);
        let in_flight = MOST_PAIRS_HELD / totals.len().max(1);
        map_reduce(pieces.count(), in_flight, context, of_piece, |sums| {
            for (total, sums) in totals.iter_mut().zip(sums) {
                total.merge(sums);
            }
            Ok(())
        })?;

        let of_axis = |&axis: &usize| {
            totals.chunks(self.dimension).map(|of_column| of_column[axis].correlation()).collect()
        };
        Ok(self.axes.iter().map(of_axis).collect())
    }

    /// For each column in turn, its sums with every axis over the rows of a piece.
    fn sums(&self, columns: &[&Expr], pieces: &Pieces, piece: usize) -> Result<Vec<PairSums>> {
        let batch = pieces.read(piece, columns.iter().copied().chain([self.embedding]))?;
        let vectors = self.embedding.evaluate(&batch)?;
        let (axes, dimension) = vector_values(&vectors);
        let values = columns.iter().map(|column| Ok(finite(&column.evaluate(&batch)?)));
        let values: Vec<Vec<f64>> = values.collect::<Result<_>>()?;

        let mut sums = vec![PairSums::default(); columns.len() * dimension];
        for (start, tile) in (0..).step_by(TILE_ROWS).zip(axes.chunks(TILE_ROWS * dimension)) {
            for (values, sums) in values.iter().zip(sums.chunks_mut(dimension)) {
                let column = TileColumn::new(&values[start..][..tile.len() / dimension], dimension);
                if !column.rows.is_empty() {
                    column.add_to(sums, tile);
                }
            }
        }
        Ok(sums)
    }
}

impl TileColumn {
    fn new(values: &[f64], dimension: usize) -> Self {
        let Some(&first) = values.iter().find(|value| !value.is_nan()) else {
            return Self::default();
        };

        // Sums about the first row keep their digits however large the mean, and are exactly 0 for
        // a constant.
        let mut rows = Vec::with_capacity(values.len());
        let mut sum = 0.0;
        let mut squares = 0.0;
        for (row, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let difference = value - first;
            rows.push((row * dimension, difference));
            sum += difference;
            squares += difference * difference;
        }
        Self { rows, first, sum, squares }
    }

    /// Adds its rows to its sums with each axis, given the tile's vectors end to end.
    fn add_to(&self, sums: &mut [PairSums], tile: &[f32]) {
        let (groups, rest) = sums.as_chunks_mut::<LANES>();
        let grouped = groups.len() * LANES;
        for (first_axis, sums) in (0..).step_by(LANES).zip(groups) {
            self.add_lanes(sums, &tile[first_axis..]);
        }
        for (axis, sums) in (grouped..).zip(rest) {
            self.add_lanes(std::array::from_mut(sums), &tile[axis..]);
        }
    }

    /// The same for the first `N` axes.
    fn add_lanes<const N: usize>(&self, totals: &mut [PairSums; N], tile: &[f32]) {
        let axes_at = |start: usize| tile[start..].first_chunk::<N>().expect("it has those axes");
        let firsts = axes_at(self.rows[0].0).map(f64::from);

        let [sums, squares, products] = vectorised(
            #[inline(always)]
            || {
                let mut sums = [0.0; N];
                let mut squares = [0.0; N];
                let mut products = [0.0; N];
                for &(start, value) in &self.rows {
                    let axes = axes_at(start);
                    for lane in 0..N {
                        let difference = f64::from(axes[lane]) - firsts[lane];
                        sums[lane] += difference;
                        squares[lane] += difference * difference;
                        products[lane] += difference * value;
                    }
                }
                [sums, squares, products]
            },
        );

        let rows = self.rows.len() as f64;
        let column_shift = self.sum / rows;
        for (lane, total) in totals.iter_mut().enumerate() {
            let shift = sums[lane] / rows;
            total.merge(PairSums {
                rows,
                origins: [firsts[lane], self.first],
                means: [shift, column_shift],
                squares: [
                    squares[lane] - sums[lane] * shift,
                    self.squares - self.sum * column_shift,
                ],
                products: products[lane] - sums[lane] * column_shift,
            });
        }
    }
}

impl PairSums {
    /// Adds other rows, by the formula of Chan, Golub and LeVeque.
    fn merge(&mut self, other: Self) {
        if self.rows == 0.0 {
            *self = other;
            return;
        }

        let share = other.rows / (self.rows + other.rows);
        let weight = self.rows * share;
        let gaps = [0, 1].map(|side| {
            (other.origins[side] - self.origins[side]) + (other.means[side] - self.means[side])
        });
        for (side, gap) in gaps.into_iter().enumerate() {
            self.means[side] += share * gap;
            self.squares[side] += other.squares[side] + weight * gap * gap;
        }
        self.products += other.products + weight * gaps[0] * gaps[1];
        self.rows += other.rows;
    }

    /// Its r is NaN for fewer than three rows, or a constant side.
    fn correlation(self) -> Correlation {
        let n = self.rows as usize;
        let scale = self.squares[0].sqrt() * self.squares[1].sqrt();
        let r = if n >= 3 && scale.is_normal() { self.products / scale } else { f64::NAN };
        Correlation { r: r.clamp(-1.0, 1.0), n, interval: [f64::NAN; 2] }
    }
}

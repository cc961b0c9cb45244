//! Sums of products of columns, from which come covariances, components and least squares.

use std::ops::{Index, IndexMut, Range};

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatMut, MatRef, Par, Side};
use rkyv::{Archive, Deserialize, Serialize};

use super::dot;

/// The rows that are multiplied at a time, which then fit in the cache.
const AT_ONCE: usize = 256;

/// The sums of products of a column of ones and some other columns. Those of two sets of rows
/// add up to those of both.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub struct Moments {
    /// Subtracted from each column first, which keeps the sums accurate.
    pub origin: Vec<f64>,
    sums: Square,
}

/// A square matrix, column by column.
#[derive(Clone, Archive, Serialize, Deserialize)]
struct Square {
    size: usize,
    values: Vec<f64>,
}

impl Square {
    fn column(&self, index: usize) -> &[f64] {
        &self.values[index * self.size..][..self.size]
    }
}

impl Index<(usize, usize)> for Square {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.values[column * self.size + row]
    }
}

impl IndexMut<(usize, usize)> for Square {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.values[column * self.size + row]
    }
}

/// A weighted sum of the column of ones, which is 0 here, and the columns after it.
#[derive(Clone)]
pub struct Blend(Vec<(usize, f64)>);

/// The principal components of some vectors, strongest first.
pub struct Components {
    /// Each one's loadings, and the score that the mean would have without centring.
    components: Vec<(Vec<f64>, f64)>,
}

/// A symmetric matrix's eigenvalues and eigenvectors, largest first.
pub fn eigen(size: usize, entry: &dyn Fn(usize, usize) -> f64) -> Option<Vec<(f64, Vec<f64>)>> {
    let solved = Mat::from_fn(size, size, entry).self_adjoint_eigen(Side::Lower).ok()?;
    Some(
        (0..size)
            .rev()
            .map(|index| (solved.S()[index], solved.U().col(index).iter().copied().collect()))
            .collect(),
    )
}

impl Moments {
    pub fn new(origin: Vec<f64>) -> Self {
        let size = origin.len() + 1;
        Self { sums: Square { size, values: vec![0.0; size * size] }, origin }
    }

    /// Adds some rows of vectors that lie end to end, and of the columns that follow the axes.
    pub fn add_rows(&mut self, rows: &[usize], axes: &[f32], columns: &[impl AsRef<[f64]>]) {
        let (height, dimension) = (self.origin.len() + 1, self.origin.len() - columns.len());
        let mut part = vec![1.0; height * AT_ONCE.min(rows.len())];
        for rows in rows.chunks(AT_ONCE) {
            for (out, &row) in part.chunks_exact_mut(height).zip(rows) {
                let vector = axes[row * dimension..][..dimension].iter().zip(&self.origin);
                out[1..]
                    .iter_mut()
                    .zip(vector)
                    .for_each(|(out, (&axis, origin))| *out = f64::from(axis) - origin);
            }
            for (index, column) in (dimension..).zip(columns) {
                let (column, origin) = (column.as_ref(), self.origin[index]);
                part.chunks_exact_mut(height)
                    .zip(rows)
                    .for_each(|(out, &row)| out[index + 1] = column[row] - origin);
            }
            self.add_products(MatRef::from_row_major_slice(
                &part[..height * rows.len()],
                rows.len(),
                height,
            ));
        }
        self.mirror();
    }

    /// Adds rows. `fill` writes one column's values in some of them.
    pub fn add_columns(&mut self, rows: usize, fill: impl Fn(usize, Range<usize>, &mut [f64])) {
        let mut part = Mat::ones(AT_ONCE.min(rows), self.origin.len() + 1);
        for start in (0..rows).step_by(AT_ONCE) {
            let count = AT_ONCE.min(rows - start);
            for (column, origin) in self.origin.iter().enumerate() {
                let values = &mut part.col_as_slice_mut(column + 1)[..count];
                fill(column, start..start + count, values);
                values.iter_mut().for_each(|value| *value -= origin);
            }
            if part.ncols() > 6 {
                self.add_products(part.subrows(0, count));
                continue;
            }
            for (a, b) in (0..part.ncols()).flat_map(|a| (0..=a).map(move |b| (a, b))) {
                self.sums[(a, b)] +=
                    dot(&part.col_as_slice(a)[..count], &part.col_as_slice(b)[..count]);
            }
        }
        self.mirror();
    }

    /// Adds to the lower triangle only, which is half the work.
    fn add_products(&mut self, rows: MatRef<f64>) {
        use BlockStructure::{Rectangular, TriangularLower};
        let Square { size, ref mut values } = self.sums;
        matmul(
            MatMut::from_column_major_slice_mut(values, size, size),
            TriangularLower,
            Accum::Add,
            rows.transpose(),
            Rectangular,
            rows,
            Rectangular,
            1.0,
            Par::Seq,
        );
    }

    fn mirror(&mut self) {
        for a in 0..self.sums.size {
            (0..a).for_each(|b| self.sums[(b, a)] = self.sums[(a, b)]);
        }
    }

    /// Adds the rows of another.
    pub fn merge(&mut self, other: &Self) {
        self.sums.values.iter_mut().zip(&other.sums.values).for_each(|(sum, more)| *sum += more);
        if self.origin == other.origin {
            return;
        }
        // Its values are each so much larger when measured from this origin.
        let gaps = other.origin.iter().zip(&self.origin).map(|(its, own)| its - own);
        let gaps = Vec::from_iter([0.0].into_iter().chain(gaps));
        let totals = other.sums.column(0);
        for (a, b) in (0..gaps.len()).flat_map(|a| (0..gaps.len()).map(move |b| (a, b))) {
            self.sums[(a, b)] +=
                gaps[a] * totals[b] + gaps[b] * totals[a] + gaps[a] * gaps[b] * totals[0];
        }
    }

    /// The rows of all of these, if there is any.
    pub fn total<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Option<Self> {
        let mut parts = parts.into_iter();
        let mut total = parts.next()?.clone();
        parts.for_each(|part| total.merge(part));
        Some(total)
    }

    pub fn count(&self) -> f64 {
        self.sums[(0, 0)]
    }

    pub fn mean(&self, column: usize) -> f64 {
        self.origin[column] + self.sums[(0, column + 1)] / self.count()
    }

    pub fn covariance(&self, a: usize, b: usize) -> f64 {
        (self.sums[(a + 1, b + 1)] - self.sums[(0, a + 1)] * self.sums[(0, b + 1)] / self.count())
            / self.count()
    }

    /// Whether a column varies by more than round-off.
    pub fn varies(&self, column: usize) -> bool {
        self.covariance(column, column) * self.count() > 1e-13 * self.sums[(column + 1, column + 1)]
    }

    /// The sum of squares of `column - intercept - weights · (the first columns)`.
    pub fn squared_error(&self, column: usize, intercept: f64, weights: &[f64]) -> f64 {
        let (used, y) = (weights.len() + 1, column + 1);
        let shifted = [
            &[intercept + dot(&self.origin[..weights.len()], weights) - self.origin[column]],
            weights,
        ]
        .concat();
        let with = |column: usize| dot(&self.sums.column(column)[..used], &shifted);
        (self.sums[(y, y)] - 2.0 * with(y)
            + shifted.iter().enumerate().map(|(index, weight)| weight * with(index)).sum::<f64>())
        .max(0.0)
    }

    /// The sum over the rows of one blend times another.
    pub fn product(&self, a: &Blend, b: &Blend) -> f64 {
        let with = |&(i, x): &(usize, f64)| {
            x * b.0.iter().map(|&(j, y)| y * self.sums[(i, j)]).sum::<f64>()
        };
        a.0.iter().map(with).sum()
    }

    /// Orthonormal blends that span the ones and these columns.
    pub fn basis(&self, columns: Range<usize>) -> Vec<Blend> {
        let mut basis = vec![Blend(vec![(0, self.count().sqrt().recip())])];
        for column in columns {
            basis.extend(self.residual(column, &basis));
        }
        basis
    }

    /// What is left of a column, at unit length, once its least-squares fit on a
    /// [`basis`](Self::basis) is taken out. `None` if that is nothing.
    pub fn residual(&self, column: usize, basis: &[Blend]) -> Option<Blend> {
        let mut left = Blend(vec![(column + 1, 1.0)]);
        for unit in basis {
            let along = self.product(&left, unit);
            for &(index, weight) in &unit.0 {
                match left.0.iter_mut().find(|term| term.0 == index) {
                    Some(term) => term.1 -= along * weight,
                    None => left.0.push((index, -along * weight)),
                }
            }
        }
        let squares = self.product(&left, &left);
        left.0.iter_mut().for_each(|term| term.1 /= squares.sqrt());
        (squares > 1e-12 * self.sums[(column + 1, column + 1)]).then_some(left)
    }

    /// `None` for fewer than two rows. Each component's largest loading is positive.
    pub fn components(&self) -> Option<Components> {
        let size = self.origin.len();
        let mean: Vec<f64> = (0..size).map(|column| self.mean(column)).collect();
        let total: f64 = (0..size).map(|column| self.covariance(column, column)).sum();
        let component = |(variance, mut loadings): (f64, Vec<f64>)| {
            let largest = loadings.iter().fold(0.0_f64, |largest, &next| {
                if next.abs() > largest.abs() { next } else { largest }
            });
            loadings.iter_mut().for_each(|loading| *loading *= largest.signum());
            // Few rows have only so many components, and the rest would be round-off.
            let offset = if variance > 1e-12 * total { dot(&mean, &loadings) } else { f64::NAN };
            (loadings, offset)
        };
        let solved =
            (self.count() >= 2.0).then(|| eigen(size, &|a, b| self.covariance(a, b)))??;
        Some(Components { components: solved.into_iter().map(component).collect() })
    }
}

impl Blend {
    /// For a [`residual`](Moments::residual), its value at a row in its column's own units.
    pub fn at(&self, origin: &[f64], value: impl Fn(usize) -> f64) -> f64 {
        let term = |&(index, weight): &(usize, f64)| {
            weight * index.checked_sub(1).map_or(1.0, |column| value(column) - origin[column])
        };
        self.0.iter().map(term).sum::<f64>() / self.0[0].1
    }

    pub fn ones() -> Self {
        Self(vec![(0, 1.0)])
    }
}

impl Components {
    /// How many the rows have. Any later one scores NaN.
    pub fn count(&self) -> usize {
        self.components.iter().take_while(|(_, offset)| !offset.is_nan()).count()
    }

    pub fn score(&self, component: usize, vector: &[f32]) -> f64 {
        let (loadings, offset) = &self.components[component];
        dot(vector, loadings) - offset
    }
}

//! Sums of products of columns, from which come covariances, components and least squares.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, Par, Side};

use super::dot;

/// The sums of products of a column of ones and some other columns. Those of two sets of rows
/// add up to those of both.
#[derive(Clone)]
pub(crate) struct Moments {
    /// Subtracted from each column first, which keeps the sums accurate.
    pub origin: Vec<f64>,
    sums: Mat<f64>,
}

/// The principal components of some vectors, strongest first.
pub(crate) struct Components {
    /// Each one's loadings, and the score that the mean would have without centring.
    components: Vec<(Vec<f64>, f64)>,
}

/// A symmetric matrix's eigenvalues and eigenvectors, largest first.
pub(crate) fn eigen(
    size: usize,
    entry: &dyn Fn(usize, usize) -> f64,
) -> Option<Vec<(f64, Vec<f64>)>> {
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
        Self { sums: Mat::zeros(origin.len() + 1, origin.len() + 1), origin }
    }

    /// Adds rows, given the value of each row and column.
    pub fn add(&mut self, rows: usize, value: impl Fn(usize, usize) -> f64) {
        const AT_ONCE: usize = 512;
        let mut part = Mat::ones(self.origin.len() + 1, AT_ONCE.min(rows));
        for start in (0..rows).step_by(AT_ONCE) {
            let count = AT_ONCE.min(rows - start);
            for row in 0..count {
                let out = part.col_as_slice_mut(row)[1..].iter_mut().zip(&self.origin).enumerate();
                out.for_each(|(column, (out, origin))| *out = value(start + row, column) - origin);
            }
            self.add_products(&part, count);
        }
    }

    fn add_products(&mut self, part: &Mat<f64>, count: usize) {
        let part = part.subcols(0, count);
        matmul(&mut self.sums, Accum::Add, part, part.transpose(), 1.0, Par::Seq);
    }

    /// Adds the rows of another, which has the same origin.
    pub fn merge(&mut self, other: &Self) {
        for column in 0..self.sums.ncols() {
            self.sums
                .col_as_slice_mut(column)
                .iter_mut()
                .zip(other.sums.col_as_slice(column))
                .for_each(|(sum, more)| *sum += more);
        }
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

    /// The sum of squares of `column - intercept - weights · (the first columns)`.
    pub fn squared_error(&self, column: usize, intercept: f64, weights: &[f64]) -> f64 {
        let (used, y) = (weights.len() + 1, column + 1);
        let shifted = [
            &[intercept + dot(&self.origin[..weights.len()], weights) - self.origin[column]],
            weights,
        ]
        .concat();
        let with = |column: usize| dot(&self.sums.col_as_slice(column)[..used], &shifted);
        (self.sums[(y, y)] - 2.0 * with(y)
            + shifted.iter().enumerate().map(|(index, weight)| weight * with(index)).sum::<f64>())
        .max(0.0)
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

impl Components {
    pub fn score(&self, component: usize, vector: &[f32]) -> f64 {
        let (loadings, offset) = &self.components[component];
        dot(vector, loadings) - offset
    }
}

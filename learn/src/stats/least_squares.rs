//! Least-squares residuals, by Gram-Schmidt orthogonalisation on a Gram matrix.
//!
//! A residual is never written out row by row. It is a linear combination of the columns, and the
//! inner product of two combinations u and v over all the rows is uᵀ(XᵀX)v. Residuals are scaled to
//! unit length, so the inner product of two is their partial correlation.

use std::ops::Range;

use super::moments::Moments;

/// A weighted sum of the columns of a [`Moments`].
#[derive(Clone)]
pub(super) struct LinearCombination {
    terms: Vec<Term>,
}

#[derive(Clone, Copy)]
struct Term {
    /// In the Gram matrix: 0 is the column of ones, and data column `c` is `c + 1`.
    index: usize,
    weight: f64,
}

impl LinearCombination {
    /// The column of ones.
    pub fn ones() -> Self {
        Self::single(0, 1.0)
    }

    fn single(index: usize, weight: f64) -> Self {
        Self { terms: vec![Term { index, weight }] }
    }

    /// A [`residual`](Moments::residual) in its column's own units, at the row whose columns
    /// `value` gives.
    fn unscaled_value(&self, origin: &[f64], value: impl Fn(usize) -> f64) -> f64 {
        let shifted = |index: usize| match index.checked_sub(1) {
            Some(column) => value(column) - origin[column],
            None => 1.0,
        };
        let scaled: f64 = self.terms.iter().map(|term| term.weight * shifted(term.index)).sum();

        // The first term is the column itself, whose weight is 1 before the scaling.
        scaled / self.terms[0].weight
    }
}

impl Moments {
    /// The sum over the rows of one combination times another.
    pub(super) fn inner_product(&self, a: &LinearCombination, b: &LinearCombination) -> f64 {
        let times_b = |index: usize| -> f64 {
            b.terms.iter().map(|term| term.weight * self.gram_entry(index, term.index)).sum()
        };
        a.terms.iter().map(|term| term.weight * times_b(term.index)).sum()
    }

    /// An orthonormal basis of the ones and these columns. A collinear column adds nothing to it.
    pub(super) fn orthonormal_basis(&self, columns: Range<usize>) -> Vec<LinearCombination> {
        let mut basis = vec![LinearCombination::single(0, self.count().sqrt().recip())];
        for column in columns {
            if let Some(residual) = self.residual(column, &basis) {
                basis.push(residual);
            }
        }
        basis
    }

    /// A column less its least-squares fit on an orthonormal basis, scaled to unit length. `None`
    /// if only round-off is left.
    pub(super) fn residual(
        &self,
        column: usize,
        basis: &[LinearCombination],
    ) -> Option<LinearCombination> {
        let mut residual = LinearCombination::single(column + 1, 1.0);
        for direction in basis {
            // Subtract the projection on this direction.
            let projection = self.inner_product(&residual, direction);
            for &Term { index, weight } in &direction.terms {
                match residual.terms.iter_mut().find(|term| term.index == index) {
                    Some(term) => term.weight -= projection * weight,
                    None => residual.terms.push(Term { index, weight: -projection * weight }),
                }
            }
        }

        let squared_length = self.inner_product(&residual, &residual);
        for term in &mut residual.terms {
            term.weight /= squared_length.sqrt();
        }
        (squared_length > 1e-12 * self.gram_entry(column + 1, column + 1)).then_some(residual)
    }
}

/// The residuals of two columns after a least-squares fit of each on some controls. The fits use
/// the rows in which no column is missing.
pub fn without_controls(sides: &[Vec<f64>; 2], controls: &[Vec<f64>]) -> [Vec<f64>; 2] {
    let columns: Vec<&Vec<f64>> = sides.iter().chain(controls).collect();
    let rows = sides[0].len();
    let complete_rows: Vec<usize> =
        (0..rows).filter(|&row| columns.iter().all(|column| !column[row].is_nan())).collect();

    let first = complete_rows.first();
    let origin = columns.iter().map(|column| first.map_or(f64::NAN, |&row| column[row])).collect();
    let mut moments = Moments::new(origin);
    moments.add_rows(&complete_rows, &[], &columns);

    let basis = moments.orthonormal_basis(2..columns.len());
    [0, 1].map(|side| match moments.residual(side, &basis) {
        Some(residual) => (0..rows)
            .map(|row| residual.unscaled_value(&moments.origin, |column| columns[column][row]))
            .collect(),
        None => vec![f64::NAN; rows],
    })
}

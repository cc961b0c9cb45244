//! The functions of vectors, on whole arrays of them.
//!
//! A table computes the cosine of its embedding with a constant from the stored codes. Vectors that
//! have been read already, for a join say, get just the same values here.

use arrow::array::{Array, ArrayRef};
use arrow::buffer::NullBuffer;
use landql_core::value::{Type, floats, vector_values};
use landql_core::{Error, Result, Value};
use landql_storage::Direction;
use landql_storage::kernel::round_cosine;

use super::kernels::map_vectors;
use super::{Expr, Op};

/// `cosine(vector, constant)`, either way round, where the two have the same axes.
pub(crate) struct ConstantCosine<'a> {
    pub vector: &'a Expr,
    constant: &'a [f32],
    pub direction: Direction,
}

impl Expr {
    /// Its parts, if it is the cosine of a vector with a constant that has a direction.
    pub(crate) fn as_constant_cosine(&self) -> Option<ConstantCosine<'_>> {
        let (Op::Call(function), [left, right]) = (&self.op, &self.arguments[..]) else {
            return None;
        };
        if function.names != ["cosine"] || left.kind != right.kind {
            return None;
        }

        let (vector, constant) = match (left.as_constant(), right.as_constant()) {
            (_, Some(Value::Vector(constant))) => (left, constant),
            (Some(Value::Vector(constant)), _) => (right, constant),
            _ => return None,
        };
        Some(ConstantCosine { vector, constant, direction: Direction::new(constant)? })
    }
}

impl ConstantCosine<'_> {
    /// The cosines, given the values of [`vector`](Self::vector).
    pub(super) fn of(&self, vectors: &ArrayRef) -> ArrayRef {
        let mut as_stored = self.direction.similarity_as_stored();
        map_vectors(vectors, |vector| {
            as_stored(vector).unwrap_or_else(|| cosine(vector, self.constant))
        })
    }
}

/// The cosine of each row's two vectors.
pub(super) fn cosines(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let [left, right] = [&arguments[0], &arguments[1]];
    let (lefts, dimension) = vector_values(left);
    let (rights, other_dimension) = vector_values(right);
    if dimension != other_dimension {
        let [left, right] = [dimension, other_dimension].map(Type::Vector);
        return Err(Error::invalid(format!("a {left} and a {right} have no cosine")));
    }

    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    let pairs = lefts.chunks(dimension).zip(rights.chunks(dimension));
    Ok(floats(pairs.map(|(a, b)| cosine(a, b)).collect(), nulls))
}

/// The length of each row's vector.
pub(super) fn norms(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(map_vectors(&arguments[0], |vector| dot(vector, vector).sqrt()))
}

fn cosine(a: &[f32], b: &[f32]) -> f64 {
    round_cosine(dot(a, b) / (dot(a, a) * dot(b, b)).sqrt())
}

/// In several running sums, so that it vectorises.
fn dot(a: &[f32], b: &[f32]) -> f64 {
    let (a, rest_of_a) = a.as_chunks::<8>();
    let (b, rest_of_b) = b.as_chunks::<8>();

    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += f64::from(a[lane]) * f64::from(b[lane]);
        }
    }
    let rest = rest_of_a.iter().zip(rest_of_b).map(|(&a, &b)| f64::from(a) * f64::from(b));
    sums.into_iter().chain(rest).sum()
}

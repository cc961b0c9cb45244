//! Comparisons and arithmetic on arrays.
//!
//! Arrow's generic loops do the work, for just the language's few types. Its kernels that take any
//! array would link code for every type that Arrow has, and order minus zero below zero.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, Int64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::concat_elements::concat_elements_utf8;
use arrow::compute::{nullif, try_binary};
use arrow::datatypes::{ArrowNativeTypeOp, DataType, Float64Type, Int64Type};
use landql_core::value::{Type, floats, vector_values, vectors};
use landql_core::{Error, Result};
use landql_grammar::ast::Operator;

/// Where a condition is true, rather than false or null.
pub(super) fn where_true(condition: &BooleanArray) -> BooleanBuffer {
    let values = condition.values();
    condition.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

/// Equality in which null equals null, and differs from any value.
pub(super) fn not_distinct(left: &ArrayRef, right: &ArrayRef) -> BooleanArray {
    let equal = where_true(&compare(Operator::Equal, left, right));
    let both_null = match (left.logical_nulls(), right.logical_nulls()) {
        (Some(left), Some(right)) => !&(left.inner() | right.inner()),
        _ => return BooleanArray::from(equal),
    };
    BooleanArray::from(&equal | &both_null)
}

/// Compares an array with another, or with a constant, of the same type.
pub(super) fn compare(operator: Operator, left: &ArrayRef, right: &dyn Datum) -> BooleanArray {
    let (right, is_constant) = right.get();
    let rows = left.len();
    if is_constant && right.is_null(0) {
        return BooleanArray::new_null(rows);
    }

    let comparison = Comparison { operator, rows, is_constant };
    let results = match left.data_type() {
        DataType::Float64 => {
            let lefts: &[f64] = left.as_primitive::<Float64Type>().values();
            let rights: &[f64] = right.as_primitive::<Float64Type>().values();
            comparison.run(|row| lefts[row], |row| rights[row])
        }
        DataType::Int64 => {
            let lefts: &[i64] = left.as_primitive::<Int64Type>().values();
            let rights: &[i64] = right.as_primitive::<Int64Type>().values();
            comparison.run(|row| lefts[row], |row| rights[row])
        }
        DataType::Utf8 => {
            let lefts = left.as_string::<i32>();
            let rights = right.as_string::<i32>();
            comparison.run(|row| lefts.value(row), |row| rights.value(row))
        }
        DataType::Boolean => {
            let lefts = left.as_boolean();
            let rights = right.as_boolean();
            comparison.run(|row| lefts.value(row), |row| rights.value(row))
        }
        // Only a bare NULL is left, as the binder lets no vector be compared.
        _ => return BooleanArray::new_null(rows),
    };

    let right_nulls = right.nulls().filter(|_| !is_constant);
    BooleanArray::new(results, NullBuffer::union(left.nulls(), right_nulls))
}

struct Comparison {
    operator: Operator,
    rows: usize,
    /// Whether the right side has one value for all the rows.
    is_constant: bool,
}

impl Comparison {
    /// `left` and `right` give a row's values.
    fn run<T: Copy + PartialOrd>(
        &self,
        left: impl Fn(usize) -> T,
        right: impl Fn(usize) -> T,
    ) -> BooleanBuffer {
        if self.is_constant {
            let constant = right(0);
            compare_pairs(self.operator, self.rows, |row| (left(row), constant))
        } else {
            compare_pairs(self.operator, self.rows, |row| (left(row), right(row)))
        }
    }
}

/// Each operator has a loop of its own, so that no loop branches on it.
fn compare_pairs<T: PartialOrd>(
    operator: Operator,
    rows: usize,
    pair: impl Fn(usize) -> (T, T),
) -> BooleanBuffer {
    match operator {
        Operator::Equal => BooleanBuffer::collect_bool(rows, |row| pair(row).0 == pair(row).1),
        Operator::NotEqual => BooleanBuffer::collect_bool(rows, |row| pair(row).0 != pair(row).1),
        Operator::Less => BooleanBuffer::collect_bool(rows, |row| pair(row).0 < pair(row).1),
        Operator::LessOrEqual => {
            BooleanBuffer::collect_bool(rows, |row| pair(row).0 <= pair(row).1)
        }
        Operator::Greater => BooleanBuffer::collect_bool(rows, |row| pair(row).0 > pair(row).1),
        _ => BooleanBuffer::collect_bool(rows, |row| pair(row).0 >= pair(row).1),
    }
}

/// Division by zero is null, and an integer that overflows is an error.
pub(super) fn arithmetic(
    operator: Operator,
    kind: Type,
    left: &ArrayRef,
    right: &ArrayRef,
) -> Result<ArrayRef> {
    match kind {
        Type::Text => {
            Ok(Arc::new(concat_elements_utf8(left.as_string::<i32>(), right.as_string())?))
        }
        Type::Integer => integer_arithmetic(operator, left, right),
        _ => Ok(float_arithmetic(operator, left, right)),
    }
}

fn integer_arithmetic(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
    // Null rows are passed over, so a zero divisor is made null first.
    let right = match operator {
        Operator::IntegerDivide | Operator::Remainder => {
            let divisors = right.as_primitive::<Int64Type>();
            &nullif(right, &BooleanArray::from_unary(divisors, |divisor| divisor == 0))?
        }
        _ => right,
    };

    let lefts = left.as_primitive::<Int64Type>();
    let rights = right.as_primitive::<Int64Type>();
    let results: std::result::Result<Int64Array, _> = match operator {
        Operator::Add => try_binary(lefts, rights, i64::add_checked),
        Operator::Subtract => try_binary(lefts, rights, i64::sub_checked),
        Operator::Multiply => try_binary(lefts, rights, i64::mul_checked),
        Operator::Remainder => try_binary(lefts, rights, |a, b| Ok(a.wrapping_rem(b))),
        _ => try_binary(lefts, rights, i64::div_checked),
    };
    match results {
        Ok(results) => Ok(Arc::new(results)),
        Err(_) => {
            Err(Error::invalid("the result is too large for an integer")
                .help("make one side a float"))
        }
    }
}

fn float_arithmetic(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> ArrayRef {
    let apply: fn(f64, f64) -> f64 = match operator {
        Operator::Add => |a, b| a + b,
        Operator::Subtract => |a, b| a - b,
        Operator::Multiply => |a, b| a * b,
        Operator::Remainder => |a, b| a % b,
        Operator::Divide => |a, b| if b == 0.0 { f64::NAN } else { a / b },
        _ => |a, b| if b == 0.0 { f64::NAN } else { (a / b).trunc() },
    };
    let (values, nulls) = map_float_pairs(left, right, apply);
    floats(values, nulls)
}

/// A float for each vector of an array.
pub(super) fn map_vectors(vectors: &ArrayRef, value: impl FnMut(&[f32]) -> f64) -> ArrayRef {
    let (axes, dimension) = vector_values(vectors);
    floats(axes.chunks(dimension).map(value).collect(), vectors.nulls().cloned())
}

/// Each row's vectors end to end. It is null where any of them is.
pub(super) fn concat_vectors(parts: &[ArrayRef], rows: usize) -> ArrayRef {
    let part_axes: Vec<_> = parts.iter().map(|part| vector_values(part)).collect();
    let dimension = part_axes.iter().map(|(_, dimension)| dimension).sum();

    let mut joined = Vec::with_capacity(rows * dimension);
    for row in 0..rows {
        for &(axes, dimension) in &part_axes {
            joined.extend_from_slice(&axes[row * dimension..][..dimension]);
        }
    }
    let nulls =
        parts.iter().fold(None, |nulls, part| NullBuffer::union(nulls.as_ref(), part.nulls()));
    vectors(joined, dimension, nulls)
}

/// A value for each row of two float arrays, and where either is null.
pub(super) fn map_float_pairs<T>(
    left: &ArrayRef,
    right: &ArrayRef,
    value: impl Fn(f64, f64) -> T,
) -> (Vec<T>, Option<NullBuffer>) {
    let [lefts, rights] = [left, right].map(|array| array.as_primitive::<Float64Type>().values());
    let values = lefts.iter().zip(rights).map(|(&a, &b)| value(a, b)).collect();
    (values, NullBuffer::union(left.nulls(), right.nulls()))
}

//! Comparisons and arithmetic on arrays. Arrow's kernels do the work, except where the language
//! treats floats or division by zero differently.

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, Float64Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::{cmp, concat_elements, numeric};
use arrow::compute::{and_kleene, is_null, nullif};
use arrow::datatypes::{Float64Type, Int64Type};
use landql_core::value::{Type, floats, vector_values};
use landql_core::{Error, Result};
use landql_grammar::ast::Operator;

/// Where a condition is true, rather than false or null.
pub(super) fn where_true(condition: &BooleanArray) -> BooleanBuffer {
    let values = condition.values();
    condition.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

/// Equality in which null equals null, and differs from any value.
pub(super) fn not_distinct(left: &ArrayRef, right: &ArrayRef) -> Result<BooleanArray> {
    let both_null = and_kleene(&is_null(left)?, &is_null(right)?)?;
    let equal = where_true(&compare(Operator::Equal, left, right)?);
    Ok(BooleanArray::from(&equal | both_null.values()))
}

/// Compares an array with another, or with a constant, of the same type.
pub(super) fn compare(
    operator: Operator,
    left: &ArrayRef,
    right: &dyn Datum,
) -> Result<BooleanArray> {
    // Arrow's own order for floats puts minus zero below zero.
    if let Some(left) = left.as_primitive_opt::<Float64Type>() {
        return Ok(compare_floats(operator, left, right));
    }

    let kernel = match operator {
        Operator::Equal => cmp::eq,
        Operator::NotEqual => cmp::neq,
        Operator::Less => cmp::lt,
        Operator::LessOrEqual => cmp::lt_eq,
        Operator::Greater => cmp::gt,
        _ => cmp::gt_eq,
    };
    Ok(kernel(left, right)?)
}

fn compare_floats(operator: Operator, left: &Float64Array, right: &dyn Datum) -> BooleanArray {
    let (right, is_constant) = right.get();
    let lefts = left.values();
    let rights = right.as_primitive::<Float64Type>().values();

    if !is_constant {
        let results = compare_pairs(operator, left.len(), |row| (lefts[row], rights[row]));
        return BooleanArray::new(results, NullBuffer::union(left.nulls(), right.nulls()));
    }
    if right.is_null(0) {
        return BooleanArray::new_null(left.len());
    }
    let constant = rights[0];
    let results = compare_pairs(operator, left.len(), |row| (lefts[row], constant));
    BooleanArray::new(results, left.nulls().cloned())
}

/// Each operator has a loop of its own, so that no loop branches on it.
fn compare_pairs(
    operator: Operator,
    rows: usize,
    pair: impl Fn(usize) -> (f64, f64),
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
        Type::Text => Ok(concat_elements::concat_elements_dyn(left, right)?),
        Type::Integer => integer_arithmetic(operator, left, right),
        _ => Ok(float_arithmetic(operator, left, right)),
    }
}

fn integer_arithmetic(operator: Operator, left: &ArrayRef, right: &ArrayRef) -> Result<ArrayRef> {
    // Arrow fails on a zero divisor, so those become null first.
    let divisor = || {
        let is_zero =
            BooleanArray::from_unary(right.as_primitive::<Int64Type>(), |value| value == 0);
        nullif(right, &is_zero)
    };
    let result = match operator {
        Operator::Add => numeric::add(left, right),
        Operator::Subtract => numeric::sub(left, right),
        Operator::Multiply => numeric::mul(left, right),
        Operator::Remainder => numeric::rem(left, &divisor()?),
        _ => numeric::div(left, &divisor()?),
    };
    result.map_err(|_| {
        Error::invalid("the result is too large for an integer").help("make one side a float")
    })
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
pub(super) fn map_vectors(vectors: &ArrayRef, value: impl Fn(&[f32]) -> f64) -> ArrayRef {
    let (axes, dimension) = vector_values(vectors);
    floats(axes.chunks(dimension).map(value).collect(), vectors.nulls().cloned())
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

//! Comparisons and arithmetic on arrays.
//!
//! The loops are for just the language's few types. Arrow's kernels that take any array would link
//! code for every type that it has, and order minus zero below zero.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, Datum, Float64Array, Int64Array, StringArray,
    new_null_array,
};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::concat_elements::concat_elements_utf8;
use arrow::compute::{nullif, try_binary};
use arrow::datatypes::{ArrowNativeTypeOp, ArrowPrimitiveType, DataType, Float64Type, Int64Type};
use landql_core::value::{Type, floats, vector_values, vectors};
use landql_core::{Error, Result, Value};
use landql_grammar::ast::Operator;
use landql_storage::kernel::{test_pairs, vectorised};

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
        DataType::Float64 => comparison.of_numbers::<Float64Type>(left, right),
        DataType::Int64 => comparison.of_numbers::<Int64Type>(left, right),
        DataType::Utf8 if is_constant && operator == Operator::Equal => {
            texts_equal(left.as_string(), right.as_string::<i32>().value(0))
        }
        DataType::Utf8 if is_constant && operator == Operator::NotEqual => {
            !&texts_equal(left.as_string(), right.as_string::<i32>().value(0))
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

/// Which texts are a constant. Their lengths rule most out, many at a time.
fn texts_equal(texts: &StringArray, constant: &str) -> BooleanBuffer {
    let starts = texts.value_offsets();
    let length = i32::try_from(constant.len()).unwrap_or(-1);
    let as_long =
        test_pairs(&starts[..texts.len()], &starts[1..], move |start, end| end - start == length);

    let mut words = vec![0_u64; texts.len().div_ceil(64)];
    for row in as_long.set_indices() {
        words[row / 64] |= u64::from(texts.value(row) == constant) << (row % 64);
    }
    BooleanBuffer::new(words.into(), 0, texts.len())
}

/// Evaluates `$body` with an operator's function as `$test`. Each operator gets a copy of the body,
/// so that no loop in it branches on the operator.
macro_rules! with_test {
    ($operator:expr, |$test:ident| $body:expr) => {
        match $operator {
            Operator::Equal => with_test!($test = PartialEq::eq, $body),
            Operator::NotEqual => with_test!($test = PartialEq::ne, $body),
            Operator::Less => with_test!($test = PartialOrd::lt, $body),
            Operator::LessOrEqual => with_test!($test = PartialOrd::le, $body),
            Operator::Greater => with_test!($test = PartialOrd::gt, $body),
            _ => with_test!($test = PartialOrd::ge, $body),
        }
    };
    ($test:ident = $function:expr, $body:expr) => {{
        let $test = $function;
        $body
    }};
}

struct Comparison {
    operator: Operator,
    rows: usize,
    /// Whether the right side has one value for all the rows.
    is_constant: bool,
}

impl Comparison {
    fn of_numbers<T: ArrowPrimitiveType>(
        &self,
        left: &ArrayRef,
        right: &dyn Array,
    ) -> BooleanBuffer {
        let lefts: &[T::Native] = left.as_primitive::<T>().values();
        let rights: &[T::Native] = right.as_primitive::<T>().values();
        if self.is_constant {
            let constant = rights[0];
            with_test!(self.operator, |test| test_pairs(lefts, lefts, move |a, _| test(
                &a, &constant
            )))
        } else {
            with_test!(self.operator, |test| test_pairs(lefts, rights, move |a, b| test(&a, &b)))
        }
    }

    /// `left` and `right` give a row's values.
    fn run<T: Copy + PartialOrd>(
        &self,
        left: impl Fn(usize) -> T,
        right: impl Fn(usize) -> T,
    ) -> BooleanBuffer {
        let step = usize::from(!self.is_constant);
        with_test!(self.operator, |test| {
            BooleanBuffer::collect_bool(self.rows, |row| test(&left(row), &right(row * step)))
        })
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
    match operator {
        Operator::Add => combine_floats(left, right, |a, b| a + b),
        Operator::Subtract => combine_floats(left, right, |a, b| a - b),
        Operator::Multiply => combine_floats(left, right, |a, b| a * b),
        Operator::Remainder => combine_floats(left, right, |a, b| a % b),
        Operator::Divide => combine_floats(left, right, divide),
        _ => combine_floats(left, right, |a, b| divide(a, b).trunc()),
    }
}

#[inline(always)]
fn divide(a: f64, b: f64) -> f64 {
    if b == 0.0 { f64::NAN } else { a / b }
}

/// A float for each row of two float arrays. It is null where either is, or where it is NaN.
#[inline]
pub(super) fn combine_floats(
    left: &ArrayRef,
    right: &ArrayRef,
    value: impl Fn(f64, f64) -> f64,
) -> ArrayRef {
    let mut values = left.as_primitive::<Float64Type>().values().to_vec();
    let rights: &[f64] = right.as_primitive::<Float64Type>().values();
    let any_nan = vectorised(
        #[inline(always)]
        || {
            let mut any_nan = false;
            for (left, &right) in values.iter_mut().zip(rights) {
                *left = value(*left, right);
                any_nan |= left.is_nan();
            }
            any_nan
        },
    );

    let numbers = any_nan.then(|| test_pairs(&values, &values, |value, _| !value.is_nan()).into());
    let nulls = NullBuffer::union(left.nulls(), right.nulls());
    Arc::new(Float64Array::new(values.into(), NullBuffer::union(nulls.as_ref(), numbers.as_ref())))
}

/// The same for one array.
#[inline]
pub(super) fn map_floats(array: &ArrayRef, value: impl Fn(f64) -> f64) -> ArrayRef {
    combine_floats(array, array, move |float, _| value(float))
}

/// A value of some type in each of `rows` rows.
pub(super) fn repeat(value: &Value, kind: Type, rows: usize) -> ArrayRef {
    match (value, kind) {
        (Value::Null, _) => new_null_array(&kind.data_type(), rows),
        (&Value::Float(float), Type::Float) if !float.is_nan() => {
            Arc::new(Float64Array::from_value(float, rows))
        }
        (&Value::Integer(integer), Type::Integer) => {
            Arc::new(Int64Array::from_value(integer, rows))
        }
        (Value::Text(text), Type::Text) => Arc::new(StringArray::new_repeated(text, rows)),
        (Value::Boolean(true), Type::Boolean) => {
            Arc::new(BooleanArray::from(BooleanBuffer::new_set(rows)))
        }
        _ => kind.array(std::iter::repeat_n(value, rows)),
    }
}

/// A float for each vector of an array.
pub(super) fn map_vectors(vectors: &ArrayRef, value: impl Fn(&[f32]) -> f64) -> ArrayRef {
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

//! Evaluates an expression over a batch.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, Datum, Scalar, new_empty_array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::kernels::{cmp, comparison, concat_elements, numeric};
use arrow::compute::{and_kleene, interleave, is_null, not, or_kleene};
use arrow::datatypes::{Float64Type, Int64Type};
use landql_core::value::{Type, floats, vector_values};
use landql_core::{Error, Result};
use landql_geo::Point;
use landql_grammar::ast::Operator;

use super::common::Memo;
use super::{Batch, Expr, Op, convert};

impl Expr {
    pub fn evaluate(&self, batch: &Batch) -> Result<ArrayRef> {
        self.evaluate_with(batch, &mut Memo::new(batch))
    }

    pub(super) fn evaluate_with(&self, batch: &Batch, memo: &mut Memo) -> Result<ArrayRef> {
        self.compute(batch, memo).map_err(|error| error.at(self.span))
    }

    pub fn evaluate_all<'a>(
        exprs: impl IntoIterator<Item = &'a Self>,
        batch: &Batch,
    ) -> Result<Vec<ArrayRef>> {
        exprs.into_iter().map(|expr| expr.evaluate(batch)).collect()
    }

    /// Where a condition is true, rather than false or null.
    pub fn holds(&self, batch: &Batch) -> Result<BooleanBuffer> {
        Ok(where_true(self.evaluate(batch)?.as_boolean()))
    }

    /// The rows that meet all the conditions. Each sees only the rows that met those before it.
    pub fn keep<'a>(conditions: impl IntoIterator<Item = &'a Self>, batch: Batch) -> Result<Batch> {
        conditions
            .into_iter()
            .try_fold(batch, |batch, condition| batch.filter(&condition.holds(&batch)?.into()))
    }

    fn compute(&self, batch: &Batch, memo: &mut Memo) -> Result<ArrayRef> {
        let mut argument = |index: usize| self.arguments[index].evaluate_with(batch, memo);
        Ok(match &self.op {
            Op::Column(index) => batch.column(*index).clone(),
            Op::Constant(value) => self.kind.array(std::iter::repeat_n(value, batch.rows)),
            Op::Axis(axis) => of_vectors(&argument(0)?, |vector| vector[*axis].into()),
            Op::Component(index, basis) => {
                let components = basis
                    .0
                    .get()
                    .ok_or_else(|| Error::invalid("principal components cannot be used here"))?;
                of_vectors(&argument(0)?, |vector| components.score(*index, vector))
            }
            Op::Not => Arc::new(not(argument(0)?.as_boolean())?),
            Op::And | Op::Or => {
                let combine = if self.op == Op::And { and_kleene } else { or_kleene };
                let first = argument(0)?.as_boolean().clone();
                Arc::new((1..self.arguments.len()).try_fold(first, |all, next| {
                    Result::Ok(combine(&all, argument(next)?.as_boolean())?)
                })?)
            }
            Op::IsNull => Arc::new(is_null(&argument(0)?)?),
            Op::Same => {
                let (left, right) = (argument(0)?, argument(1)?);
                let both_null = and_kleene(&is_null(&left)?, &is_null(&right)?)?;
                let equal = where_true(&compare(Operator::Equal, &left, &right)?);
                Arc::new(BooleanArray::from(&equal | both_null.values()))
            }
            Op::Binary(operator) if self.kind == Type::Boolean => {
                let left = argument(0)?;
                Arc::new(compare(*operator, &left, &*self.arguments[1].datum(batch, memo)?)?)
            }
            Op::Binary(operator) => arithmetic(*operator, self.kind, &argument(0)?, &argument(1)?)?,
            Op::In(set) => Arc::new(set.0.contains(&argument(0)?)?),
            Op::Like { any_case } => {
                let like = if *any_case { comparison::ilike } else { comparison::like };
                Arc::new(like(&argument(0)?, &*self.arguments[1].datum(batch, memo)?)?)
            }
            Op::Case => self.case(batch, memo)?,
            Op::Common(common) => memo.values(&common.0, batch)?,
            Op::Convert => convert(&argument(0)?, self.kind)?,
            Op::Call(function) => {
                let arguments = (0..self.arguments.len()).map(argument);
                function.apply(&arguments.collect::<Result<Vec<_>>>()?, self.kind, batch.rows)?
            }
            Op::Within(area) => {
                let contains = |lon, lat| area.contains(Point { lon, lat });
                let (inside, nulls) = of_float_pairs(&argument(0)?, &argument(1)?, contains);
                Arc::new(BooleanArray::new(inside.into(), nulls))
            }
            Op::KmFrom(from) => {
                let distance = |lon, lat| from.km_to(Point { lon, lat });
                let (km, nulls) = of_float_pairs(&argument(0)?, &argument(1)?, distance);
                floats(km, nulls)
            }
            Op::Aggregate { .. } => return Err(Error::invalid("an aggregate cannot be used here")),
        })
    }

    /// An array, or a constant without repeating it for each row.
    fn datum(&self, batch: &Batch, memo: &mut Memo) -> Result<Box<dyn Datum>> {
        Ok(match self.op {
            Op::Constant(_) => Box::new(Scalar::new(self.evaluate(&Batch::UNIT)?)),
            _ => Box::new(self.evaluate_with(batch, memo)?),
        })
    }

    /// Evaluates each branch only on its own rows, where it may be the only one that is valid.
    fn case(&self, batch: &Batch, memo: &mut Memo) -> Result<ArrayRef> {
        let batch = batch.clone().only(&Self::need([self], vec![false; batch.columns.len()]));
        let mut left = Vec::from_iter(0..batch.rows as u32);
        let mut sources = vec![(0, 0); batch.rows];
        let mut values = vec![new_empty_array(&self.kind.data_type())];
        for branch in self.arguments.chunks(2) {
            let mut taken = std::mem::take(&mut left);
            if let [condition, _] = branch {
                let holds = where_true(memo.evaluate_at(condition, &batch, &taken)?.as_boolean());
                let mut holds = holds.iter();
                (taken, left) = taken.into_iter().partition(|_| holds.next() == Some(true));
            }
            taken
                .iter()
                .enumerate()
                .for_each(|(index, &row)| sources[row as usize] = (values.len(), index));
            values.push(memo.evaluate_at(&branch[branch.len() - 1], &batch, &taken)?);
        }
        Ok(interleave(&values.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &sources)?)
    }
}

/// Where a condition is true, rather than false or null.
fn where_true(condition: &BooleanArray) -> BooleanBuffer {
    let values = condition.values();
    condition.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

fn compare(operator: Operator, left: &ArrayRef, right: &dyn Datum) -> Result<BooleanArray> {
    // Arrow's own order for floats puts minus zero below zero.
    if let Some(left) = left.as_primitive_opt::<Float64Type>() {
        let (right, is_constant) = right.get();
        let values = left.values();
        let others = right.as_primitive::<Float64Type>().values();
        if !is_constant {
            let results = compare_floats(operator, left.len(), |row| (values[row], others[row]));
            return Ok(BooleanArray::new(results, NullBuffer::union(left.nulls(), right.nulls())));
        }
        if right.is_null(0) {
            return Ok(BooleanArray::new_null(left.len()));
        }
        let constant = others[0];
        let results = compare_floats(operator, left.len(), |row| (values[row], constant));
        return Ok(BooleanArray::new(results, left.nulls().cloned()));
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

fn compare_floats(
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
fn arithmetic(
    operator: Operator,
    kind: Type,
    left: &ArrayRef,
    right: &ArrayRef,
) -> Result<ArrayRef> {
    if kind == Type::Text {
        return Ok(concat_elements::concat_elements_dyn(left, right)?);
    }
    if kind == Type::Integer {
        let divisor = || {
            arrow::compute::nullif(
                right,
                &BooleanArray::from_unary(right.as_primitive::<Int64Type>(), |value| value == 0),
            )
        };
        let result = match operator {
            Operator::Add => numeric::add(left, right),
            Operator::Subtract => numeric::sub(left, right),
            Operator::Multiply => numeric::mul(left, right),
            Operator::Remainder => numeric::rem(left, &divisor()?),
            _ => numeric::div(left, &divisor()?),
        };
        return result.map_err(|_| {
            Error::invalid("the result is too large for an integer").help("make one side a float")
        });
    }
    let apply: fn(f64, f64) -> f64 = match operator {
        Operator::Add => |a, b| a + b,
        Operator::Subtract => |a, b| a - b,
        Operator::Multiply => |a, b| a * b,
        Operator::Remainder => |a, b| a % b,
        Operator::Divide => |a, b| if b == 0.0 { f64::NAN } else { a / b },
        _ => |a, b| if b == 0.0 { f64::NAN } else { (a / b).trunc() },
    };
    let (values, nulls) = of_float_pairs(left, right, apply);
    Ok(floats(values, nulls))
}

fn of_vectors(vectors: &ArrayRef, value: impl Fn(&[f32]) -> f64) -> ArrayRef {
    let (axes, dimension) = vector_values(vectors);
    floats(axes.chunks(dimension).map(value).collect(), vectors.nulls().cloned())
}

/// A value for each row of two float arrays, and where either is null.
fn of_float_pairs<T>(
    left: &ArrayRef,
    right: &ArrayRef,
    value: impl Fn(f64, f64) -> T,
) -> (Vec<T>, Option<NullBuffer>) {
    let [lefts, rights] = [left, right].map(|array| array.as_primitive::<Float64Type>().values());
    let values = lefts.iter().zip(rights).map(|(&a, &b)| value(a, b)).collect();
    (values, NullBuffer::union(left.nulls(), right.nulls()))
}

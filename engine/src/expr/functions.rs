//! The scalar functions: a table of their names, signatures and bodies.
//!
//! A body sees one row's arguments, which the binder has converted as the signature says. In the
//! table, `x` is those arguments as floats, and `v` as values. The bodies that most statements
//! use see whole arrays instead, which are `a`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use landql_core::value::{Type, floats, numbers};
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_grammar::ast::Operator;

use super::choice::{coalesce, extreme};
use super::distinct::once_per_distinct_row;
use super::kernels::{combine_floats, concat_vectors, map_floats};
use super::signature::Argument::{self, Alike, Any, Float, Integer, Number, Text, Vector};
use super::signature::{BOOLEAN, FLOAT, INTEGER, Returns, Signature, TEXT};
use super::vectors;

/// A function of one row.
#[derive(Debug)]
pub struct Function {
    pub names: &'static [&'static str],
    pub signature: Signature,
    body: Body,
}

#[derive(Debug)]
enum Body {
    /// Sees all the rows at once.
    Arrays(fn(&[ArrayRef]) -> Result<ArrayRef>),
    /// Null is NaN, both ways.
    Floats(fn(&[f64]) -> f64),
    /// Gives null for any null argument without being called.
    Strict(fn(&[Value]) -> Result<Value>),
    /// Sees nulls too.
    Values(fn(&[Value]) -> Value),
    /// Text or vectors end to end, by the type of the result.
    Concat,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.names == other.names
    }
}

impl Function {
    /// Its result for each of `rows` rows, as an array of type `kind`.
    pub(super) fn apply(
        &self,
        arguments: &[ArrayRef],
        kind: Type,
        rows: usize,
    ) -> Result<ArrayRef> {
        if matches!(self.body, Body::Strict(_) | Body::Values(_) | Body::Concat) {
            return once_per_distinct_row(arguments, rows, |arguments, rows| {
                self.apply_to_each(arguments, kind, rows)
            });
        }
        self.apply_to_each(arguments, kind, rows)
    }

    fn apply_to_each(&self, arguments: &[ArrayRef], kind: Type, rows: usize) -> Result<ArrayRef> {
        let row_values =
            |row| arguments.iter().map(|array| Value::of(array, row)).collect::<Vec<_>>();
        let values: Vec<Value> = match self.body {
            Body::Arrays(body) => return body(arguments),
            Body::Floats(body) => return Ok(apply_to_floats(body, arguments, rows)),
            Body::Strict(body) => {
                let result = |values: Vec<Value>| {
                    if values.contains(&Value::Null) { Ok(Value::Null) } else { body(&values) }
                };
                (0..rows).map(row_values).map(result).collect::<Result<_>>()?
            }
            Body::Values(body) => (0..rows).map(|row| body(&row_values(row))).collect(),
            Body::Concat if kind != Type::Text => return Ok(concat_vectors(arguments, rows)),
            Body::Concat => (0..rows).map(|row| concat_text(&row_values(row))).collect(),
        };
        Ok(kind.array(values.iter()))
    }
}

fn apply_to_floats(body: fn(&[f64]) -> f64, arguments: &[ArrayRef], rows: usize) -> ArrayRef {
    let columns: Vec<_> = arguments.iter().map(|array| numbers(array)).collect();
    let mut values = vec![0.0; columns.len()];
    let result = |row: usize| {
        for (value, column) in values.iter_mut().zip(&columns) {
            *value = column[row];
        }
        if values.iter().any(|value| value.is_nan()) { f64::NAN } else { body(&values) }
    };
    floats((0..rows).map(result).collect(), None)
}

/// The most arguments of a function that takes a list.
const MANY: usize = 1000;

/// A function of `count` floats.
const fn math(names: &'static [&'static str], count: usize, body: fn(&[f64]) -> f64) -> Function {
    let signature = Signature { max_arguments: count, ..Signature::new(&[Float], count, FLOAT) };
    Function { names, signature, body: Body::Floats(body) }
}

/// A function of one float.
const fn unary(
    names: &'static [&'static str],
    body: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Function {
    Function { names, signature: Signature::new(&[Float], 1, FLOAT), body: Body::Arrays(body) }
}

/// A function whose result has the type of its first argument, an integer or a float.
const fn numeric(
    names: &'static [&'static str],
    takes: &'static [Argument],
    body: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Function {
    Function {
        names,
        signature: Signature::new(takes, 1, Returns::First),
        body: Body::Arrays(body),
    }
}

/// A function that is null where any argument is.
const fn strict(
    names: &'static [&'static str],
    takes: &'static [Argument],
    min_arguments: usize,
    returns: Returns,
    body: fn(&[Value]) -> Result<Value>,
) -> Function {
    Function {
        names,
        signature: Signature::new(takes, min_arguments, returns),
        body: Body::Strict(body),
    }
}

/// A float from some vectors.
const fn of_vectors(
    names: &'static [&'static str],
    takes: &'static [Argument],
    body: fn(&[ArrayRef]) -> Result<ArrayRef>,
) -> Function {
    Function {
        names,
        signature: Signature::new(takes, takes.len(), FLOAT),
        body: Body::Arrays(body),
    }
}

/// A function that picks among arguments of one type.
const fn choice(
    names: &'static [&'static str],
    min_arguments: usize,
    max_arguments: usize,
    body: Body,
) -> Function {
    let signature =
        Signature { takes: &[Alike], min_arguments, max_arguments, returns: Returns::First };
    Function { names, signature, body }
}

pub static FUNCTIONS: &[Function] = &[
    numeric(&["abs"], &[Number], abs),
    numeric(&["round"], &[Number, Integer], round),
    Function {
        names: &["sign"],
        signature: Signature::new(&[Float], 1, INTEGER),
        body: Body::Arrays(sign),
    },
    unary(&["floor"], |a| Ok(map_floats(&a[0], f64::floor))),
    unary(&["ceil", "ceiling"], |a| Ok(map_floats(&a[0], f64::ceil))),
    unary(&["trunc"], |a| Ok(map_floats(&a[0], f64::trunc))),
    unary(&["sqrt"], |a| Ok(map_floats(&a[0], f64::sqrt))),
    unary(&["exp"], |a| Ok(map_floats(&a[0], f64::exp))),
    unary(&["ln"], |a| Ok(map_floats(&a[0], |x| positive(x).ln()))),
    unary(&["log10", "log"], |a| Ok(map_floats(&a[0], |x| positive(x).log10()))),
    unary(&["log2"], |a| Ok(map_floats(&a[0], |x| positive(x).log2()))),
    math(&["pow", "power"], 2, |x| x[0].powf(x[1])),
    strict(&["mod"], &[Integer, Integer], 2, INTEGER, |v| {
        Ok(integer(v, 0).zip(integer(v, 1)).and_then(|(a, b)| a.checked_rem(b)).into())
    }),
    math(&["pi"], 0, |_| std::f64::consts::PI),
    unary(&["radians"], |a| Ok(map_floats(&a[0], f64::to_radians))),
    unary(&["degrees"], |a| Ok(map_floats(&a[0], f64::to_degrees))),
    unary(&["sin"], |a| Ok(map_floats(&a[0], f64::sin))),
    unary(&["cos"], |a| Ok(map_floats(&a[0], f64::cos))),
    unary(&["tan"], |a| Ok(map_floats(&a[0], f64::tan))),
    unary(&["asin"], |a| Ok(map_floats(&a[0], f64::asin))),
    unary(&["acos"], |a| Ok(map_floats(&a[0], f64::acos))),
    unary(&["atan"], |a| Ok(map_floats(&a[0], f64::atan))),
    math(&["atan2"], 2, |x| x[0].atan2(x[1])),
    math(&["distance_km"], 4, |x| {
        Point { lon: x[0], lat: x[1] }.km_to(Point { lon: x[2], lat: x[3] })
    }),
    #[cfg(feature = "gazetteer")]
    math(&["coast_km"], 2, |x| landql_geo::places::coast_km(Point { lon: x[0], lat: x[1] })),
    of_vectors(&["cosine"], &[Vector, Vector], vectors::cosines),
    of_vectors(&["norm"], &[Vector], vectors::norms),
    choice(&["coalesce", "ifnull"], 1, MANY, Body::Arrays(coalesce)),
    choice(&["nullif"], 2, 2, Body::Values(|v| (v[0] != v[1]).then(|| v[0].clone()).into())),
    choice(&["least"], 1, MANY, Body::Arrays(|a| extreme(a, Operator::Less))),
    choice(&["greatest"], 1, MANY, Body::Arrays(|a| extreme(a, Operator::Greater))),
    strict(&["lower"], &[Text], 1, TEXT, |v| Ok(text(v, 0).to_lowercase().into())),
    strict(&["upper"], &[Text], 1, TEXT, |v| Ok(text(v, 0).to_uppercase().into())),
    strict(&["length"], &[Text], 1, INTEGER, |v| Ok(length(v).into())),
    strict(&["trim"], &[Text, Text], 1, TEXT, |v| Ok(text(v, 0).trim_matches(trimmed(v)).into())),
    strict(&["ltrim"], &[Text, Text], 1, TEXT, |v| {
        Ok(text(v, 0).trim_start_matches(trimmed(v)).into())
    }),
    strict(&["rtrim"], &[Text, Text], 1, TEXT, |v| {
        Ok(text(v, 0).trim_end_matches(trimmed(v)).into())
    }),
    strict(&["substr", "substring"], &[Text, Integer, Integer], 2, TEXT, substr),
    strict(&["left"], &[Text, Integer], 2, TEXT, |v| Ok(characters(v, 0, kept(v)))),
    strict(&["right"], &[Text, Integer], 2, TEXT, |v| {
        Ok(characters(v, length(v).saturating_sub(kept(v)), i64::MAX))
    }),
    strict(&["lpad"], &[Text, Integer, Text], 3, TEXT, lpad),
    strict(&["replace"], &[Text, Text, Text], 3, TEXT, replace),
    strict(&["contains"], &[Text, Text], 2, BOOLEAN, |v| {
        Ok(text(v, 0).contains(text(v, 1)).into())
    }),
    strict(&["starts_with"], &[Text, Text], 2, BOOLEAN, |v| {
        Ok(text(v, 0).starts_with(text(v, 1)).into())
    }),
    CONCAT,
];

/// The signature is that for text. The planner types a call on vectors.
pub const CONCAT: Function = Function {
    names: &["concat"],
    signature: Signature { max_arguments: MANY, ..Signature::new(&[Any], 1, TEXT) },
    body: Body::Concat,
};

/// The longest text that a function makes from shorter ones.
const LONGEST_TEXT: usize = 100_000;

/// A logarithm of zero is null, like that of a negative number.
fn positive(x: f64) -> f64 {
    if x > 0.0 { x } else { f64::NAN }
}

fn present(values: &[Value]) -> impl Iterator<Item = &Value> {
    values.iter().filter(|value| **value != Value::Null)
}

fn concat_text(values: &[Value]) -> Value {
    present(values).map(Value::to_string).collect::<String>().into()
}

fn text(values: &[Value], index: usize) -> &str {
    values[index].as_str().unwrap_or_default()
}

fn integer(values: &[Value], index: usize) -> Option<i64> {
    values.get(index)?.as_i64()
}

/// How many characters the first argument has.
fn length(values: &[Value]) -> i64 {
    text(values, 0).chars().count() as i64
}

fn too_large() -> Error {
    Error::invalid("the result is too large")
}

fn sign(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let signs = numbers(&arguments[0]).into_iter().map(|x| i64::from(x > 0.0) - i64::from(x < 0.0));
    Ok(Arc::new(Int64Array::new(signs.collect(), arguments[0].logical_nulls())))
}

fn abs(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let Some(integers) = arguments[0].as_primitive_opt::<Int64Type>() else {
        return Ok(map_floats(&arguments[0], f64::abs));
    };
    let abs = |integer: i64| integer.checked_abs().ok_or_else(too_large);
    Ok(Arc::new(integers.try_unary::<_, Int64Type, _>(abs)?))
}

/// Halves go away from zero. Negative places round to tens, hundreds and so on.
fn round(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    let zeros = || Int64Array::from_value(0, arguments[0].len());
    let places = arguments.get(1).map_or_else(zeros, |places| places.as_primitive().clone());

    if let Some(integers) = arguments[0].as_primitive_opt::<Int64Type>() {
        let round = |(integer, places): (Option<i64>, Option<i64>)| {
            integer.zip(places).map(|(integer, places)| round_integer(integer, places)).transpose()
        };
        return Ok(Arc::new(
            integers.iter().zip(&places).map(round).collect::<Result<Int64Array>>()?,
        ));
    }

    // Each row's power of ten, with the sign of its places. They seldom differ from row to row.
    let mut last = (0, 1.0);
    let unit_of = |&places: &i64| {
        if places != last.0 {
            let power = 10_f64.powi(places.unsigned_abs().min(308) as i32);
            last = (places, power.copysign(places as f64));
        }
        last.1
    };
    let units = floats(places.values().iter().map(unit_of).collect(), places.nulls().cloned());
    Ok(combine_floats(&arguments[0], &units, round_float))
}

fn round_integer(number: i64, places: i64) -> Result<i64> {
    let unit = 10_i128.pow(places.saturating_neg().clamp(0, 20) as u32);
    let number = i128::from(number);
    let rounded = (number + number.signum() * unit / 2) / unit * unit;
    i64::try_from(rounded).map_err(|_| too_large())
}

#[inline(always)]
fn round_float(number: f64, signed_unit: f64) -> f64 {
    let unit = signed_unit.abs();
    let rounded = if signed_unit < 0.0 {
        (number / unit).round() * unit
    } else {
        (number * unit).round() / unit
    };
    // Scaling may overflow, which leaves the number as it was. Adding zero removes a minus zero.
    if rounded.is_finite() { rounded + 0.0 } else { number }
}

/// Whether a character is one to trim: one of the second argument's, or else a space.
fn trimmed(values: &[Value]) -> impl Fn(char) -> bool {
    |character| values.get(1).and_then(Value::as_str).unwrap_or(" ").contains(character)
}

/// The first argument's characters from `start` up to `end`, counted from 0.
fn characters(values: &[Value], start: i64, end: i64) -> Value {
    let characters = text(values, 0).chars().take(end.max(0) as usize).skip(start.max(0) as usize);
    characters.collect::<String>().into()
}

/// How many characters `left` and `right` keep: a negative count says how many they drop.
fn kept(values: &[Value]) -> i64 {
    let count = integer(values, 1).unwrap_or(0);
    if count < 0 { length(values) + count } else { count }
}

/// The start counts from 1, or from the end if negative. A negative count goes backwards.
fn substr(values: &[Value]) -> Result<Value> {
    let start = integer(values, 1).unwrap_or(1);
    let start = if start < 0 { length(values) + start } else { start - 1 };
    let end = integer(values, 2).map_or(i64::MAX, |count| start.saturating_add(count));
    Ok(characters(values, start.min(end), start.max(end)))
}

fn lpad(values: &[Value]) -> Result<Value> {
    let width = integer(values, 1).unwrap_or(0).max(0) as usize;
    if width > LONGEST_TEXT {
        return Err(too_large());
    }
    let padding =
        text(values, 2).chars().cycle().take(width.saturating_sub(length(values) as usize));
    Ok(padding.chain(text(values, 0).chars()).take(width).collect::<String>().into())
}

fn replace(values: &[Value]) -> Result<Value> {
    let whole = text(values, 0);
    let old = text(values, 1);
    let new = text(values, 2);

    if old.is_empty() {
        return Ok(whole.into());
    }
    if whole.matches(old).count() * new.len().saturating_sub(old.len()) > LONGEST_TEXT {
        return Err(too_large());
    }
    Ok(whole.replace(old, new).into())
}

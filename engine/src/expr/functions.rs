//! The scalar functions: a table of their names, signatures and bodies.
//!
//! A body sees one row's arguments, which the binder has converted as the signature says. In the
//! table, `x` is those arguments as floats, and `v` as values.

use std::cmp::Ordering;

use arrow::array::ArrayRef;
use landql_core::value::{Type, floats, numbers};
use landql_core::{Error, Result, Value};
use landql_geo::Point;

use super::kernels::concat_vectors;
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
    /// Null is NaN, both ways.
    Floats(fn(&[f64]) -> f64),
    /// Gives null for any null argument without being called.
    Strict(fn(&[Value]) -> Result<Value>),
    /// Sees nulls too.
    Values(fn(&[Value]) -> Value),
    /// Sees whole arrays.
    Arrays(fn(&[ArrayRef]) -> Result<ArrayRef>),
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
        let row_values =
            |row| arguments.iter().map(|array| Value::of(array, row)).collect::<Vec<_>>();
        let values: Vec<Value> = match self.body {
            Body::Floats(body) => return Ok(apply_to_floats(body, arguments, rows)),
            Body::Strict(body) => {
                let result = |values: Vec<Value>| {
                    if values.contains(&Value::Null) { Ok(Value::Null) } else { body(&values) }
                };
                (0..rows).map(row_values).map(result).collect::<Result<_>>()?
            }
            Body::Values(body) => (0..rows).map(|row| body(&row_values(row))).collect(),
            Body::Arrays(body) => return body(arguments),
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
    body: fn(&[Value]) -> Value,
) -> Function {
    let signature =
        Signature { takes: &[Alike], min_arguments, max_arguments, returns: Returns::First };
    Function { names, signature, body: Body::Values(body) }
}

pub static FUNCTIONS: &[Function] = &[
    strict(&["abs"], &[Number], 1, Returns::First, abs),
    strict(&["round"], &[Number, Integer], 1, Returns::First, round),
    strict(&["sign"], &[Float], 1, INTEGER, |v| {
        Ok(v[0].compare(&0.0.into()).map(|order| order as i64).into())
    }),
    math(&["floor"], 1, |x| x[0].floor()),
    math(&["ceil", "ceiling"], 1, |x| x[0].ceil()),
    math(&["trunc"], 1, |x| x[0].trunc()),
    math(&["sqrt"], 1, |x| x[0].sqrt()),
    math(&["exp"], 1, |x| x[0].exp()),
    math(&["ln"], 1, |x| positive(x[0]).ln()),
    math(&["log10", "log"], 1, |x| positive(x[0]).log10()),
    math(&["log2"], 1, |x| positive(x[0]).log2()),
    math(&["pow", "power"], 2, |x| x[0].powf(x[1])),
    strict(&["mod"], &[Integer, Integer], 2, INTEGER, |v| {
        Ok(integer(v, 0).zip(integer(v, 1)).and_then(|(a, b)| a.checked_rem(b)).into())
    }),
    math(&["pi"], 0, |_| std::f64::consts::PI),
    math(&["radians"], 1, |x| x[0].to_radians()),
    math(&["degrees"], 1, |x| x[0].to_degrees()),
    math(&["sin"], 1, |x| x[0].sin()),
    math(&["cos"], 1, |x| x[0].cos()),
    math(&["tan"], 1, |x| x[0].tan()),
    math(&["asin"], 1, |x| x[0].asin()),
    math(&["acos"], 1, |x| x[0].acos()),
    math(&["atan"], 1, |x| x[0].atan()),
    math(&["atan2"], 2, |x| x[0].atan2(x[1])),
    math(&["distance_km"], 4, |x| {
        Point { lon: x[0], lat: x[1] }.km_to(Point { lon: x[2], lat: x[3] })
    }),
    of_vectors(&["cosine"], &[Vector, Vector], vectors::cosines),
    of_vectors(&["norm"], &[Vector], vectors::norms),
    choice(&["coalesce", "ifnull"], 1, MANY, |v| present(v).next().cloned().into()),
    choice(&["nullif"], 2, 2, |v| (v[0] != v[1]).then(|| v[0].clone()).into()),
    choice(&["least"], 1, MANY, |v| extreme(v, Ordering::Less)),
    choice(&["greatest"], 1, MANY, |v| extreme(v, Ordering::Greater)),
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

fn abs(values: &[Value]) -> Result<Value> {
    match values[0] {
        Value::Integer(number) => number.checked_abs().map(Value::from).ok_or_else(too_large),
        ref other => Ok(other.as_f64().map(f64::abs).into()),
    }
}

/// Halves go away from zero. Negative places round to tens, hundreds and so on.
fn round(values: &[Value]) -> Result<Value> {
    let places = integer(values, 1).unwrap_or(0).clamp(-308, 308) as i32;
    if let Value::Integer(number) = values[0] {
        let unit = 10_i128.pow((-places).clamp(0, 20) as u32);
        let number = i128::from(number);
        let rounded = (number + number.signum() * unit / 2) / unit * unit;
        return i64::try_from(rounded).map(Value::from).map_err(|_| too_large());
    }

    let number = values[0].as_f64().unwrap_or(f64::NAN);
    let unit = 10_f64.powi(places.abs());
    let rounded =
        if places < 0 { (number / unit).round() * unit } else { (number * unit).round() / unit };
    // Scaling may overflow, which leaves the number as it was. Adding zero removes a minus zero.
    Ok(if rounded.is_finite() { rounded + 0.0 } else { number }.into())
}

fn extreme(values: &[Value], wanted: Ordering) -> Value {
    let best = present(values)
        .reduce(|best, next| if next.compare(best) == Some(wanted) { next } else { best });
    best.cloned().into()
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

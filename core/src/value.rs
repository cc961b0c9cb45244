//! Single values, the types of columns, and the Arrow arrays that hold them.
//!
//! Each [`Type`] has one Arrow type. A float that is NaN is null throughout the language, so
//! [`floats`] and [`numbers`] turn one into the other at the edge of an array.

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, AsArray, BooleanArray, FixedSizeListArray, Float32Array, Float64Array,
    Int64Array, NullArray, StringArray,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{DataType, Field, Float32Type, Float64Type, Int64Type};
use rkyv::rancor::Source;
use rkyv::ser::{Allocator, Writer};
use rkyv::validation::ArchiveContext;
use rkyv::{Archive, Deserialize, Serialize};

/// The most columns that a result or a table may have.
pub const MOST_COLUMNS: usize = 10_000;

/// A value to bind to a `?`, or one cell of a result.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
// The type is recursive, so the derives cannot work these bounds out.
#[rkyv(serialize_bounds(__S: Writer + Allocator, __S::Error: Source))]
#[rkyv(deserialize_bounds(__D::Error: Source))]
#[rkyv(bytecheck(bounds(__C: ArchiveContext, __C::Error: Source)))]
pub enum Value {
    /// A missing value.
    Null,
    /// True or false.
    Boolean(bool),
    /// A whole number.
    Integer(i64),
    /// Any other number.
    Float(f64),
    /// Text.
    Text(String),
    /// An embedding.
    Vector(Vec<f32>),
    /// The values for `IN (?)`. It is never a cell of a result.
    List(#[rkyv(omit_bounds)] Vec<Value>),
}

// Files may hold values, so no variant may make them larger.
const _: () = assert!(size_of::<ArchivedValue>() == 16);

/// The type of a column or an expression.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub enum Type {
    /// That of a bare `NULL`, which can become any other.
    Null,
    Boolean,
    Integer,
    Float,
    Text,
    Vector(usize),
}

impl Value {
    /// One cell of a result's column.
    ///
    /// # Panics
    /// If the row is out of range, or the array is not of a type that queries return.
    pub fn of(array: &dyn Array, row: usize) -> Self {
        match array.data_type() {
            DataType::Null => Self::Null,
            _ if array.is_null(row) => Self::Null,
            DataType::Boolean => Self::Boolean(array.as_boolean().value(row)),
            DataType::Int64 => Self::Integer(array.as_primitive::<Int64Type>().value(row)),
            DataType::Float64 => Self::Float(array.as_primitive::<Float64Type>().value(row)),
            DataType::Utf8 => Self::Text(array.as_string::<i32>().value(row).into()),
            _ => {
                let (values, dimension) = vector_values(array);
                Self::Vector(values[row * dimension..][..dimension].into())
            }
        }
    }

    /// A list for `IN (?)`.
    pub fn list(items: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }

    /// The vector that a list of numbers stands for anywhere but in `IN`. Any other value stays as
    /// it is.
    pub fn list_as_vector(self) -> Self {
        let Self::List(items) = &self else { return self };
        let axis = |item: &Self| match item {
            Self::Null => Some(f32::NAN),
            _ => item.as_f64().map(|number| number as f32),
        };
        items.iter().map(axis).collect::<Option<_>>().map_or(self, Self::Vector)
    }

    /// The number, if it is an integer or a float.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Self::Integer(value) => Some(value as f64),
            Self::Float(value) => Some(value),
            _ => None,
        }
    }

    /// The number, if it is whole.
    pub fn as_i64(&self) -> Option<i64> {
        match *self {
            Self::Integer(value) => Some(value),
            Self::Float(value) if value.fract() == 0.0 && value.abs() < 9.2e18 => {
                Some(value as i64)
            }
            _ => None,
        }
    }

    /// The text, if it is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Its type. A list has none, as no column can hold one.
    pub fn kind(&self) -> Type {
        match self {
            Self::Null | Self::List(_) => Type::Null,
            Self::Boolean(_) => Type::Boolean,
            Self::Integer(_) => Type::Integer,
            Self::Float(_) => Type::Float,
            Self::Text(_) => Type::Text,
            Self::Vector(vector) => Type::Vector(vector.len()),
        }
    }

    /// The order of two values of one type.
    pub fn compare(&self, other: &Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Boolean(a), Self::Boolean(b)) => Some(a.cmp(b)),
            (Self::Integer(a), Self::Integer(b)) => Some(a.cmp(b)),
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(b),
            (Self::Text(a), Self::Text(b)) => Some(a.cmp(b)),
            _ => None,
        }
    }

    /// As it would be written in a statement.
    pub fn literal(&self) -> String {
        match self {
            Self::Text(text) => format!("'{}'", text.replace('\'', "''")),
            other => other.to_string(),
        }
    }
}

/// Numbers in full, text as it is, and `NULL`.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(value) => value.fmt(f),
            Self::Vector(value) => write!(f, "{value:?}"),
            Self::List(items) => {
                let items: Vec<_> = items.iter().map(Self::literal).collect();
                write!(f, "({})", items.join(", "))
            }
        }
    }
}

macro_rules! value_from {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

value_from! {
    bool => Boolean,
    i32 => Integer,
    i64 => Integer,
    &str => Text,
    String => Text,
    Vec<f32> => Vector,
    &[f32] => Vector
}

/// NaN is a missing value.
impl From<f64> for Value {
    fn from(value: f64) -> Self {
        if value.is_nan() { Self::Null } else { Self::Float(value) }
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl Type {
    /// The Arrow type of its arrays.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int64,
            Self::Float => DataType::Float64,
            Self::Text => DataType::Utf8,
            Self::Vector(dimension) => DataType::FixedSizeList(axis_field(), dimension as i32),
        }
    }

    /// The number of axes, if it is a vector.
    pub fn dimension(self) -> Option<usize> {
        if let Self::Vector(dimension) = self { Some(dimension) } else { None }
    }

    /// Whether it is an integer or a float.
    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Float)
    }

    /// The type that holds values of both, if there is one.
    pub fn common(self, other: Self) -> Option<Self> {
        match (self, other) {
            (Self::Null, kind) | (kind, Self::Null) => Some(kind),
            _ if self == other => Some(self),
            _ => (self.is_number() && other.is_number()).then_some(Self::Float),
        }
    }

    /// An array of these values, each of this type or null.
    pub fn array<'a>(self, values: impl Iterator<Item = &'a Value>) -> ArrayRef {
        match self {
            Self::Null => Arc::new(NullArray::new(values.count())),
            Self::Boolean => {
                let flag = |value: &Value| {
                    (*value != Value::Null).then_some(*value == Value::Boolean(true))
                };
                Arc::new(values.map(flag).collect::<BooleanArray>())
            }
            Self::Integer => Arc::new(values.map(Value::as_i64).collect::<Int64Array>()),
            Self::Float => {
                floats(values.map(|value| value.as_f64().unwrap_or(f64::NAN)).collect(), None)
            }
            Self::Text => Arc::new(values.map(Value::as_str).collect::<StringArray>()),
            Self::Vector(dimension) => {
                let mut axes = Vec::new();
                let mut present = Vec::new();
                for value in values {
                    present.push(*value != Value::Null);
                    if let Value::Vector(vector) = value {
                        axes.extend(vector);
                    }
                    // A null takes up as many axes as a vector does.
                    axes.resize(present.len() * dimension, 0.0);
                }
                vectors(axes, dimension, Some(present.into()))
            }
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Null => f.write_str("null"),
            Self::Boolean => f.write_str("boolean"),
            Self::Integer => f.write_str("integer"),
            Self::Float => f.write_str("float"),
            Self::Text => f.write_str("text"),
            Self::Vector(dimension) => write!(f, "vector({dimension})"),
        }
    }
}

fn axis_field() -> Arc<Field> {
    Arc::new(Field::new_list_field(DataType::Float32, true))
}

/// An array of vectors, from their axes end to end.
pub fn vectors(axes: Vec<f32>, dimension: usize, nulls: Option<NullBuffer>) -> ArrayRef {
    Arc::new(FixedSizeListArray::new(
        axis_field(),
        dimension as i32,
        Arc::new(Float32Array::from(axes)),
        nulls,
    ))
}

/// The axes of an array of vectors, end to end, and their dimension.
pub fn vector_values(array: &dyn Array) -> (&[f32], usize) {
    let list = array.as_fixed_size_list();
    (list.values().as_primitive::<Float32Type>().values(), list.value_length() as usize)
}

/// An array of floats in which NaN is null, as it is throughout the language.
pub fn floats(values: Vec<f64>, nulls: Option<NullBuffer>) -> ArrayRef {
    // Unlike `any`, a fold has no early exit, and so it vectorises.
    let any_nan = values.iter().fold(false, |any, value| any | value.is_nan());
    let numbers = any_nan.then(|| values.iter().map(|value| !value.is_nan()).collect());
    Arc::new(Float64Array::new(values.into(), NullBuffer::union(nulls.as_ref(), numbers.as_ref())))
}

/// A numeric or boolean array as plain floats, with NaN for null.
pub fn numbers(array: &dyn Array) -> Vec<f64> {
    let mut values: Vec<f64> = match array.data_type() {
        DataType::Float64 => array.as_primitive::<Float64Type>().values().to_vec(),
        DataType::Int64 => {
            array.as_primitive::<Int64Type>().values().iter().map(|&value| value as f64).collect()
        }
        DataType::Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        _ => vec![f64::NAN; array.len()],
    };

    if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
        for row in (!nulls.inner()).set_indices() {
            values[row] = f64::NAN;
        }
    }
    values
}

/// An array as floats. An infinite value counts as missing.
pub fn finite(array: &dyn Array) -> Vec<f64> {
    let mut values = numbers(array);
    for value in &mut values {
        *value = if value.is_finite() { *value } else { f64::NAN };
    }
    values
}

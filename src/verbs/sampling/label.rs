//! The name of a class.

use landql_core::Value;
use landql_core::value::Type;
use rkyv::{Archive, Deserialize, Serialize};

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Archive, Serialize, Deserialize)]
pub(in crate::verbs) enum Label {
    Boolean(bool),
    Integer(i64),
    Text(String),
}

impl Label {
    /// `None` for a value that cannot name a class, such as a null or a fraction.
    pub fn of(value: Value) -> Option<Self> {
        match value {
            Value::Boolean(flag) => Some(Self::Boolean(flag)),
            Value::Text(text) => Some(Self::Text(text)),
            other => other.as_i64().map(Self::Integer),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Boolean(flag) => (*flag).into(),
            Self::Integer(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    /// The type of a result column that holds the labels of columns of these types.
    pub fn common_type(kinds: impl IntoIterator<Item = Type>) -> Type {
        let kinds =
            kinds.into_iter().map(|kind| if kind.is_number() { Type::Integer } else { kind });
        kinds.reduce(|a, b| if a == b { a } else { Type::Text }).unwrap_or(Type::Text)
    }
}

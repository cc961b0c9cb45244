//! Between the types of values and those of stored columns.

use landql_core::value::Type;

use crate::ColumnType;

impl ColumnType {
    /// How a column of this type is stored; a vector is not a column.
    pub fn of(kind: Type) -> Option<Self> {
        match kind {
            Type::Boolean => Some(Self::Boolean),
            Type::Integer => Some(Self::Integer),
            Type::Null | Type::Float => Some(Self::Float),
            Type::Text => Some(Self::Text),
            Type::Vector(_) => None,
        }
    }
}

impl From<ColumnType> for Type {
    fn from(kind: ColumnType) -> Self {
        match kind {
            ColumnType::Integer => Self::Integer,
            ColumnType::Float => Self::Float,
            ColumnType::Text => Self::Text,
            ColumnType::Boolean => Self::Boolean,
        }
    }
}

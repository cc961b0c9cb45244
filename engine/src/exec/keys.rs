//! Rows as bytes that compare as the rows do, for grouping, joining, sorting and `IN`.

use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, Rows, SortField};
use landql_core::value::Type;
use landql_core::{Result, Value};

use super::Shared;
use super::wire::StandIn;

pub(super) struct Keys(RowConverter);

impl Keys {
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        Self::ordered(kinds.into_iter().map(|kind| (kind, SortOptions::default())))
    }

    pub fn ordered(keys: impl Iterator<Item = (Type, SortOptions)>) -> Result<Self> {
        Ok(Self(RowConverter::new(
            keys.map(|(kind, options)| SortField::new_with_options(kind.data_type(), options))
                .collect(),
        )?))
    }

    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        // Minus zero equals zero, though its bits differ.
        let plain = |array: &ArrayRef| match array.as_primitive_opt::<Float64Type>() {
            Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0)),
            None => array.clone(),
        };
        Ok(self.0.convert_columns(&columns.iter().map(plain).collect::<Vec<_>>())?)
    }

    pub fn decode<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let parser = self.0.parser();
        Ok(self.0.convert_rows(keys.map(|key| parser.parse(key)))?)
    }
}

/// A set of rows.
pub struct KeySet {
    kinds: Vec<Type>,
    keys: Keys,
    seen: AHashSet<Box<[u8]>>,
    has_null: bool,
}

impl KeySet {
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        let kinds: Vec<Type> = kinds.into_iter().collect();
        Ok(Self {
            keys: Keys::new(kinds.iter().copied())?,
            kinds,
            seen: AHashSet::new(),
            has_null: false,
        })
    }

    pub fn count(&self) -> usize {
        self.seen.len()
    }

    /// The members of a set of single values.
    pub fn values(&self) -> Result<Vec<Value>> {
        let columns = self.keys.decode(self.seen.iter().map(|key| &key[..]))?;
        Ok((0..self.count()).map(|row| Value::of(&columns[0], row)).collect())
    }

    /// Adds rows, and says of each whether it is new.
    pub fn insert(&mut self, columns: &[ArrayRef]) -> Result<BooleanArray> {
        self.has_null |= columns.iter().any(|column| column.logical_null_count() > 0);
        let rows = self.keys.encode(columns)?;
        let new = rows
            .iter()
            .map(|row| !self.seen.contains(row.data()) && self.seen.insert(row.data().into()));
        Ok(new.collect::<Vec<_>>().into())
    }

    /// SQL's `IN`: null where the value is, or where it is not found and the set has a null.
    pub fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let rows = self.keys.encode(std::slice::from_ref(values))?;
        let nulls = values.logical_nulls();
        let test = |row: usize| match nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            true => self.seen.is_empty().then_some(false),
            false if self.seen.contains(rows.row(row).data()) => Some(true),
            false => (!self.has_null).then_some(false),
        };
        Ok((0..values.len()).map(test).collect())
    }
}

/// A set of single values, as it is sent.
#[derive(rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub struct Members {
    kind: Type,
    values: Vec<Value>,
}

impl StandIn<Shared<KeySet>> for Members {
    fn of(set: &Shared<KeySet>) -> Result<Self> {
        Ok(Self { kind: set.0.kinds[0], values: set.0.values()? })
    }

    fn restore(self) -> Result<Shared<KeySet>> {
        let mut set = KeySet::new([self.kind])?;
        set.insert(&[self.kind.array(self.values.iter())])?;
        Ok(Shared(set.into()))
    }
}

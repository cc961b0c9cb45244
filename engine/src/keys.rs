//! Rows as bytes that compare as the rows do, for grouping, joining, sorting and `IN`.

use std::sync::Arc;

use ahash::AHashSet;
use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, Rows, SortField};
use landql_core::value::Type;
use landql_core::{Result, Value};

/// Turns rows into keys, and back, in Arrow's row format.
pub(crate) struct KeyEncoder(RowConverter);

impl KeyEncoder {
    /// For keys that are only tested for equality.
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        Self::ordered(kinds.into_iter().map(|kind| (kind, SortOptions::default())))
    }

    /// For keys that sort as each column's options say.
    pub fn ordered(keys: impl Iterator<Item = (Type, SortOptions)>) -> Result<Self> {
        let fields =
            keys.map(|(kind, options)| SortField::new_with_options(kind.data_type(), options));
        Ok(Self(RowConverter::new(fields.collect())?))
    }

    pub fn encode(&self, columns: &[ArrayRef]) -> Result<Rows> {
        // Minus zero equals zero, though its bits differ. Adding zero makes it zero.
        let normalise = |array: &ArrayRef| match array.as_primitive_opt::<Float64Type>() {
            Some(floats) => Arc::new(floats.unary::<_, Float64Type>(|value| value + 0.0)),
            None => array.clone(),
        };
        let columns: Vec<_> = columns.iter().map(normalise).collect();
        Ok(self.0.convert_columns(&columns)?)
    }

    pub fn decode<'a>(&self, keys: impl Iterator<Item = &'a [u8]>) -> Result<Vec<ArrayRef>> {
        let parser = self.0.parser();
        Ok(self.0.convert_rows(keys.map(|key| parser.parse(key)))?)
    }
}

/// A set of rows.
pub struct KeySet {
    kinds: Vec<Type>,
    encoder: KeyEncoder,
    seen: AHashSet<Box<[u8]>>,
    has_null: bool,
}

impl KeySet {
    /// An empty set, for rows whose columns have these types.
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        let kinds: Vec<Type> = kinds.into_iter().collect();
        let encoder = KeyEncoder::new(kinds.iter().copied())?;
        Ok(Self { kinds, encoder, seen: AHashSet::new(), has_null: false })
    }

    pub(crate) fn kinds(&self) -> &[Type] {
        &self.kinds
    }

    /// How many distinct rows it has.
    pub fn count(&self) -> usize {
        self.seen.len()
    }

    /// The members of a set of single values.
    pub fn values(&self) -> Result<Vec<Value>> {
        let columns = self.encoder.decode(self.seen.iter().map(|key| &key[..]))?;
        Ok((0..self.count()).map(|row| Value::of(&columns[0], row)).collect())
    }

    /// Adds rows, and says of each whether it is new.
    pub fn insert(&mut self, columns: &[ArrayRef]) -> Result<BooleanArray> {
        self.has_null |= columns.iter().any(|column| column.logical_null_count() > 0);
        let rows = self.encoder.encode(columns)?;
        // Looking first saves an allocation for each row that is not new.
        let is_new: Vec<bool> = rows
            .iter()
            .map(|row| !self.seen.contains(row.data()) && self.seen.insert(row.data().into()))
            .collect();
        Ok(is_new.into())
    }

    /// SQL's `IN`: null where the value is, or where it is not found and the set has a null.
    pub fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let rows = self.encoder.encode(std::slice::from_ref(values))?;
        let nulls = values.logical_nulls();
        let test = |row: usize| {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                // Nothing is in an empty set, not even an unknown value.
                self.seen.is_empty().then_some(false)
            } else if self.seen.contains(rows.row(row).data()) {
                Some(true)
            } else {
                (!self.has_null).then_some(false)
            }
        };
        Ok((0..values.len()).map(test).collect())
    }
}

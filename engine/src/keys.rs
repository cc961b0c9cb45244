//! Rows as bytes that compare as the rows do, for sorting; and the sets of `IN`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray};
use arrow::buffer::NullBuffer;
use arrow::compute::SortOptions;
use arrow::datatypes::Float64Type;
use arrow::row::{RowConverter, Rows, SortField};
use landql_core::value::Type;
use landql_core::{Result, Value};
use landql_storage::kernel::test_pairs;

use crate::key_table::{ABSENT, KeyTable};
use crate::memory::Reservation;

/// Turns rows into keys, in Arrow's row format.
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
}

/// A set of rows.
pub struct KeySet {
    kinds: Vec<Type>,
    members: KeyTable,
    has_null: bool,
    memory: Reservation,
}

impl KeySet {
    /// An empty set, for rows whose columns have these types.
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        let kinds: Vec<Type> = kinds.into_iter().collect();
        let members = KeyTable::new(kinds.iter().copied());
        Ok(Self { kinds, members, has_null: false, memory: Reservation::new("IN") })
    }

    pub(crate) fn kinds(&self) -> &[Type] {
        &self.kinds
    }

    /// How many distinct rows it has.
    pub fn count(&self) -> usize {
        self.members.count()
    }

    /// The members of a set of single values.
    pub fn values(&self) -> Result<Vec<Value>> {
        let members = self.members.column(0, 0..self.count())?;
        Ok((0..self.count()).map(|row| Value::of(&members, row)).collect())
    }

    /// Adds rows.
    pub fn insert(&mut self, columns: &[ArrayRef]) -> Result<()> {
        self.has_null |= columns.iter().any(|column| column.logical_null_count() > 0);
        self.members.number(columns)?;
        self.memory.grow_to(self.members.bytes())
    }

    /// SQL's `IN`: null where the value is, or where it is not found and the set has a null.
    pub fn contains(&self, values: &ArrayRef) -> Result<BooleanArray> {
        let numbers = self.members.find(std::slice::from_ref(values));
        let is_found = test_pairs(&numbers, &numbers, |number, _| number != ABSENT);
        let nulls = match self.count() {
            // Nothing is in an empty set, not even an unknown value.
            0 => None,
            _ if self.has_null => Some(NullBuffer::new(is_found.clone())),
            _ => values.logical_nulls(),
        };
        Ok(BooleanArray::new(is_found, nulls))
    }
}

//! The sets of `IN`.

use arrow::array::{Array, ArrayRef, BooleanArray};
use arrow::buffer::NullBuffer;
use landql_core::value::Type;
use landql_core::{Result, Value};
use landql_storage::kernel::test_pairs;

use crate::key_table::{ABSENT, KeyTable};
use crate::memory::Reservation;

/// A set of rows.
pub struct KeySet {
    members: KeyTable,
    has_null: bool,
    memory: Reservation,
}

impl KeySet {
    /// An empty set, for rows whose columns have these types.
    pub fn new(kinds: impl IntoIterator<Item = Type>) -> Result<Self> {
        Ok(Self { members: KeyTable::new(kinds), has_null: false, memory: Reservation::new("IN") })
    }

    pub(crate) fn kinds(&self) -> Vec<Type> {
        self.members.kinds()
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

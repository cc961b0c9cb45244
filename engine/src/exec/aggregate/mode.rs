//! `mode`: counts each value in each group.

use std::cmp::Reverse;

use ahash::AHashMap;
use arrow::array::ArrayRef;
use landql_core::value::Type;
use landql_core::{Result, Value};

use crate::keys::KeyEncoder;

/// How often each group has had each value, by its key.
pub(super) struct Tallies {
    encoder: KeyEncoder,
    of_group: Vec<AHashMap<Box<[u8]>, usize>>,
}

impl Tallies {
    pub fn new(kind: Type) -> Result<Self> {
        Ok(Self { encoder: KeyEncoder::new([kind])?, of_group: Vec::new() })
    }

    /// Adds pairs of a row of `values` and its group, of `groups` so far.
    pub fn add(
        &mut self,
        rows: impl Iterator<Item = (usize, usize)>,
        groups: usize,
        values: &ArrayRef,
    ) -> Result<()> {
        self.of_group.resize_with(groups, AHashMap::new);
        let keys = self.encoder.encode(std::slice::from_ref(values))?;
        for (row, group) in rows {
            // Looking first saves an allocation for each value that is not new.
            let key = keys.row(row).data();
            if let Some(count) = self.of_group[group].get_mut(key) {
                *count += 1;
            } else {
                self.of_group[group].insert(key.into(), 1);
            }
        }
        Ok(())
    }

    /// A group's commonest value. Of several it is the least, so the order of rows plays no part.
    pub fn commonest(&self, group: usize) -> Result<Value> {
        // Keys compare as their values do.
        let best = self.of_group[group].iter().min_by_key(|&(key, count)| (Reverse(count), key));
        let Some((key, _)) = best else { return Ok(Value::Null) };
        Ok(Value::of(&self.encoder.decode(std::iter::once(&key[..]))?[0], 0))
    }
}

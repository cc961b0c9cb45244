//! Numbers keys without hashing, if they are integers that lie close together, as identifiers and
//! years mostly do. An array has a slot for every key within the ranges of the columns.

use std::cmp::Reverse;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use landql_storage::kernel::vectorised;

use super::ABSENT;

pub(crate) struct DirectTable {
    /// From the widest to the narrowest, so that rows of one year have their slots side by side.
    axes: Vec<Axis>,
    /// 1 more than each key's number, or 0. The system supplies pages of zeros only once they are used.
    slots: Vec<u32>,
    count: u32,
}

/// One column of the key.
struct Axis {
    column: usize,
    least: i64,
    /// How many integers its range has.
    length: u32,
}

impl DirectTable {
    /// An empty table for keys whose columns each lie between two integers, unless that takes over
    /// `most_slots`.
    pub fn new(ranges: &[[i64; 2]], most_slots: usize) -> Option<Self> {
        let mut axes = Vec::new();
        let mut slots: u32 = 1;
        for (column, &[least, greatest]) in ranges.iter().enumerate() {
            let length = u32::try_from(greatest.abs_diff(least)).ok()?.checked_add(1)?;
            slots = slots.checked_mul(length)?;
            axes.push(Axis { column, least, length });
        }
        axes.sort_by_key(|axis| Reverse(axis.length));

        let slots = slots as usize;
        (slots <= most_slots).then(|| Self { axes, slots: vec![0; slots], count: 0 })
    }

    /// How many keys it has.
    pub fn count(&self) -> usize {
        self.count as usize
    }

    /// The most memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// The number of each row's key, which is within the ranges and has no null. Keys that are new
    /// are added.
    pub fn number(&mut self, columns: &[ArrayRef]) -> Vec<u32> {
        let mut numbers = self.places(columns);
        let mut count = self.count;
        for number in &mut numbers {
            let slot = &mut self.slots[*number as usize];
            if *slot == 0 {
                count += 1;
                *slot = count;
            }
            *number = *slot - 1;
        }
        self.count = count;
        numbers
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, columns: &[ArrayRef]) -> Vec<u32> {
        let mut numbers = self.places(columns);
        for number in &mut numbers {
            *number = self.slots.get(*number as usize).map_or(ABSENT, |slot| slot.wrapping_sub(1));
        }
        numbers
    }

    /// Each row's slot, or [`ABSENT`] if its key is out of range or has a null.
    fn places(&self, columns: &[ArrayRef]) -> Vec<u32> {
        let mut places = vec![0_u32; columns[0].len()];
        let mut stride: u32 = 1;
        for &Axis { column, least, length } in &self.axes {
            let integers = columns[column].as_primitive::<Int64Type>();
            vectorised(
                #[inline(always)]
                || {
                    for (place, integer) in places.iter_mut().zip(integers.values().iter()) {
                        // An integer below the least wraps round, and so is out of range too.
                        let offset = integer.wrapping_sub(least).cast_unsigned();
                        let is_in_range = (offset < length.into()) & (*place != ABSENT);
                        let moved = place.wrapping_add((offset as u32).wrapping_mul(stride));
                        *place = if is_in_range { moved } else { ABSENT };
                    }
                },
            );
            stride *= length;

            if let Some(nulls) = integers.nulls() {
                for row in (!nulls.inner()).set_indices() {
                    places[row] = ABSENT;
                }
            }
        }
        places
    }
}

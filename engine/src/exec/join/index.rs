//! The side of a join that is held: its rows, and an index from a key to those that have it.
//!
//! Each distinct key gets a number, in the order of first sight. If no two rows share a key, that
//! is also the number of its row. Otherwise the rows are listed key by key.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type};
use landql_core::value::Type;
use landql_core::{Context, Result, Value};

use super::gathered::Gathered;
use crate::batch::Batch;
use crate::expr::Expr;
use crate::key_table::{ABSENT, KeyTable};
use crate::memory::Reservation;

/// Integers are looked up in an array if that needs at most this many slots for each row.
const SLOTS_PER_ROW: usize = 8;

pub(super) struct Index {
    pub rows: Batch,
    /// The least and the greatest of each key that is a number, unless there is no row.
    pub ranges: Vec<Option<[Value; 2]>>,
    lookup: Lookup,
    /// `None` if every key has one row.
    lists: Option<RowLists>,
    _memory: Reservation,
}

/// Numbers the keys.
enum Lookup {
    /// For one integer key whose values lie close together, as identifiers and years mostly do.
    /// Each integer from `least` on has a slot, with 1 more than its number, or 0 if it has none.
    Direct {
        least: i64,
        slots: Vec<u32>,
        count: u32,
    },
    Hashed(KeyTable),
}

/// The rows of each key, in their own order.
struct RowLists {
    /// Where each key's rows start, and last how many there are.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl Index {
    /// Indexes some rows by their `keys`, and keeps just the `needed` columns.
    pub fn new(side: &Gathered, keys: &[Expr], needed: &[bool], context: &Context) -> Result<Self> {
        let memory = Reservation::new("the join");
        let rows = side.concat(needed, &memory)?;

        let evaluate = |batch: &Batch| Expr::evaluate_all(keys, batch);
        let batches: Vec<Vec<ArrayRef>> =
            side.batches.iter().map(evaluate).collect::<Result<_>>()?;
        let range_of = |key: usize| range(keys[key].kind, batches.iter().map(|batch| &batch[key]));
        let ranges: Vec<_> = (0..keys.len()).map(range_of).collect();

        let has_nulls = batches.iter().any(|batch| batch[0].null_count() > 0);
        let mut lookup = match ranges[..] {
            [Some([Value::Integer(least), Value::Integer(greatest)])]
                if !has_nulls && greatest.abs_diff(least) < (SLOTS_PER_ROW * rows.rows) as u64 =>
            {
                let slots = greatest.abs_diff(least) as usize + 1;
                memory.grow(slots * size_of::<u32>())?;
                Lookup::Direct { least, slots: vec![0; slots], count: 0 }
            }
            _ => Lookup::Hashed(KeyTable::new(keys.iter().map(|key| key.kind))),
        };

        // The numbers are kept only from the first batch in which a key repeats.
        let mut numbers: Vec<u32> = Vec::new();
        let mut rows_numbered = 0;
        for columns in &batches {
            context.check()?;
            let of_batch = lookup.number(columns, &memory)?;
            if lookup.count() < rows_numbered + of_batch.len() {
                // There is a number for each row, a place in the lists, and at most one start.
                if numbers.is_empty() {
                    memory.grow(3 * rows.rows * size_of::<u32>())?;
                    numbers.reserve_exact(rows.rows);
                    numbers.extend(0..rows_numbered as u32);
                }
                numbers.extend_from_slice(&of_batch);
            }
            rows_numbered += of_batch.len();
        }

        let lists = (!numbers.is_empty()).then(|| RowLists::new(&numbers, lookup.count()));
        Ok(Self { rows, ranges, lookup, lists, _memory: memory })
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, keys: &[ArrayRef]) -> Vec<u32> {
        let (least, slots) = match &self.lookup {
            Lookup::Hashed(table) => return table.find(keys),
            Lookup::Direct { least, slots, .. } => (*least, slots),
        };

        let integers = keys[0].as_primitive::<Int64Type>();
        let number = |&integer: &i64| {
            // An integer below the least wraps round, and so is out of range too.
            let slot = usize::try_from(integer.wrapping_sub(least) as u64).unwrap_or(usize::MAX);
            slots.get(slot).map_or(ABSENT, |slot| slot.wrapping_sub(1))
        };
        let mut numbers: Vec<u32> = integers.values().iter().map(number).collect();
        if let Some(nulls) = integers.nulls() {
            for row in (!nulls.inner()).set_indices() {
                numbers[row] = ABSENT;
            }
        }
        numbers
    }

    /// Whether each key has just one row, which then has the key's number.
    pub fn is_unique(&self) -> bool {
        self.lists.is_none()
    }

    /// The rows whose key has a number. For [`ABSENT`] there is one, which is [`ABSENT`] too.
    #[inline]
    pub fn rows_with<'a>(&'a self, number: &'a u32) -> &'a [u32] {
        match &self.lists {
            Some(RowLists { starts, rows }) if *number != ABSENT => {
                &rows[starts[*number as usize] as usize..starts[*number as usize + 1] as usize]
            }
            _ => std::slice::from_ref(number),
        }
    }
}

impl Lookup {
    fn count(&self) -> usize {
        match self {
            Self::Direct { count, .. } => *count as usize,
            Self::Hashed(table) => table.count(),
        }
    }

    /// The number of each row's key. Keys that are new are added.
    fn number(&mut self, keys: &[ArrayRef], memory: &Reservation) -> Result<Vec<u32>> {
        match self {
            Self::Direct { least, slots, count } => {
                let number = |&integer: &i64| {
                    let slot = &mut slots[integer.abs_diff(*least) as usize];
                    if *slot == 0 {
                        *count += 1;
                        *slot = *count;
                    }
                    *slot - 1
                };
                Ok(keys[0].as_primitive::<Int64Type>().values().iter().map(number).collect())
            }
            Self::Hashed(table) => {
                let bytes_before = table.bytes();
                let numbers = table.number(keys)?.into_vec();
                memory.grow(table.bytes().saturating_sub(bytes_before))?;
                Ok(numbers)
            }
        }
    }
}

impl RowLists {
    /// A counting sort of the rows by the `numbers` of their keys, of which there are so many.
    fn new(numbers: &[u32], keys: usize) -> Self {
        let mut starts = vec![0_u32; keys + 1];
        for &number in numbers {
            starts[number as usize] += 1;
        }
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }

        // Each list is filled from its end, which moves back to its start.
        let mut rows = vec![0; numbers.len()];
        for (row, &number) in numbers.iter().enumerate().rev() {
            let start = &mut starts[number as usize];
            *start -= 1;
            rows[*start as usize] = row as u32;
        }
        Self { starts, rows }
    }
}

/// Two numbers between which lie all the values of some arrays. What lies under a null is taken
/// in too, as the range need not be the tightest.
fn range<'a>(kind: Type, arrays: impl Iterator<Item = &'a ArrayRef>) -> Option<[Value; 2]> {
    match kind {
        Type::Integer => {
            let values = arrays.flat_map(|array| array.as_primitive::<Int64Type>().values().iter());
            extremes(values, [i64::MAX, i64::MIN])
        }
        Type::Float => {
            let values =
                arrays.flat_map(|array| array.as_primitive::<Float64Type>().values().iter());
            extremes(values, [f64::INFINITY, f64::NEG_INFINITY])
        }
        _ => None,
    }
}

/// The least and the greatest of some values, starting from an `empty` range.
fn extremes<'a, T: Copy + PartialOrd + Into<Value> + 'a>(
    values: impl Iterator<Item = &'a T>,
    empty: [T; 2],
) -> Option<[Value; 2]> {
    let [least, greatest] = values.fold(empty, |[least, greatest], &value| {
        [if value < least { value } else { least }, if value > greatest { value } else { greatest }]
    });
    (least <= greatest).then(|| [least.into(), greatest.into()])
}

//! The side of a join that is held: its rows, and an index from a key to those that have it.
//!
//! Each distinct key gets a number, in the order of first sight. If no two rows share a key, that
//! is also the number of its row. Otherwise the rows are listed key by key.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type};
use landql_core::value::Type;
use landql_core::{Context, Result, Value};
use landql_storage::kernel::vectorised;
use rayon::prelude::*;

use super::gathered::Gathered;
use crate::batch::Batch;
use crate::expr::Expr;
use crate::key_table::{ABSENT, DirectTable, KeyTable};
use crate::memory::Reservation;

/// Integers are looked up without hashing if that needs at most this many slots for each row.
const SLOTS_PER_ROW: usize = 8;

/// The most that a hash table's index takes for each key that it has room for.
const HASHED_BYTES: usize = 16;

/// Fewer batches than this are indexed on the calling thread.
const PARALLEL_BATCHES: usize = 4;

pub(super) struct Index {
    pub rows: Batch,
    /// The least and the greatest of each key that is a number, unless there is no row.
    pub ranges: Vec<Option<[Value; 2]>>,
    lookup: Lookup,
    /// `None` if every key has one row.
    lists: Option<RowLists>,
    _memory: [Reservation; 2],
}

/// Numbers the keys.
enum Lookup {
    Direct(DirectTable),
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
        let evaluate = |batch: &Batch| Expr::evaluate_all(keys, batch);
        let batches = side.batches.par_iter().with_min_len(PARALLEL_BATCHES).map(evaluate);
        let batches: Vec<Vec<ArrayRef>> = batches.collect::<Result<_>>()?;
        let ranges: Vec<_> =
            (0..keys.len()).map(|key| range(&batches, key, keys[key].kind)).collect();

        let rows_memory = Reservation::new("the join");
        let memory = Reservation::new("the join");
        let copy_rows = || side.concat(needed, &rows_memory);
        let index_keys = || -> Result<_> {
            let has_nulls = batches.iter().flatten().any(|column| column.null_count() > 0);
            let direct = if has_nulls { None } else { direct_table(&ranges, side.rows) };
            let mut lookup = match direct {
                Some(table) => Lookup::Direct(table),
                None => {
                    memory.grow(HASHED_BYTES * side.rows)?;
                    let kinds = keys.iter().map(|key| key.kind);
                    Lookup::Hashed(KeyTable::with_capacity(kinds, side.rows))
                }
            };
            let lists = lookup.add_all(&batches, &memory, context)?;
            Ok((lookup, lists))
        };
        let (indexed, rows) = if batches.len() < PARALLEL_BATCHES {
            (index_keys(), copy_rows())
        } else {
            rayon::join(index_keys, copy_rows)
        };

        let (lookup, lists) = indexed?;
        Ok(Self { rows: rows?, ranges, lookup, lists, _memory: [rows_memory, memory] })
    }

    /// The number of each row's key, or [`ABSENT`].
    pub fn find(&self, keys: &[ArrayRef]) -> Vec<u32> {
        match &self.lookup {
            Lookup::Direct(table) => table.find(keys),
            Lookup::Hashed(table) => table.find(keys),
        }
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
            Self::Direct(table) => table.count(),
            Self::Hashed(table) => table.count(),
        }
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Direct(table) => table.bytes(),
            Self::Hashed(table) => table.bytes(),
        }
    }

    /// Adds the keys of some batches, and lists the rows of each key if any has several.
    fn add_all(
        &mut self,
        batches: &[Vec<ArrayRef>],
        memory: &Reservation,
        context: &Context,
    ) -> Result<Option<RowLists>> {
        let all_rows = batches.iter().map(|columns| columns[0].len()).sum();
        let mut list_bytes = 0;
        let mut numbers: Vec<u32> = Vec::new();
        let mut rows = 0;

        for columns in batches {
            context.check()?;
            memory.grow_to(self.bytes() + list_bytes)?;
            let of_batch = match self {
                Self::Direct(table) => table.number(columns),
                Self::Hashed(table) => table.number(columns)?.into_vec(),
            };

            // Until a key repeats, the numbers are those of the rows, and need not be kept.
            if self.count() < rows + of_batch.len() {
                if numbers.is_empty() {
                    // A row has a number, a place in the lists, and at most one start.
                    list_bytes = 3 * all_rows * size_of::<u32>();
                    memory.grow(list_bytes)?;
                    numbers.reserve_exact(all_rows);
                    numbers.extend(0..rows as u32);
                }
                numbers.extend_from_slice(&of_batch);
            }
            rows += of_batch.len();
        }
        Ok((!numbers.is_empty()).then(|| RowLists::new(&numbers, self.count())))
    }
}

/// An empty direct table, if the keys of so many rows are integers in narrow enough ranges.
fn direct_table(ranges: &[Option<[Value; 2]>], rows: usize) -> Option<DirectTable> {
    let of_integers = |range: &Option<[Value; 2]>| match *range {
        Some([Value::Integer(least), Value::Integer(greatest)]) => Some([least, greatest]),
        _ => None,
    };
    let ranges: Vec<_> = ranges.iter().map(of_integers).collect::<Option<_>>()?;
    DirectTable::new(&ranges, SLOTS_PER_ROW * rows)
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

/// Two numbers between which lie all the values of one key. What lies under a null is taken in
/// too, as the range need not be the tightest.
fn range(batches: &[Vec<ArrayRef>], key: usize, kind: Type) -> Option<[Value; 2]> {
    let arrays = batches.par_iter().with_min_len(8 * PARALLEL_BATCHES).map(|columns| &columns[key]);
    match kind {
        Type::Integer => {
            let values = arrays.map(|array| &array.as_primitive::<Int64Type>().values()[..]);
            extremes(values, [i64::MAX, i64::MIN])
        }
        Type::Float => {
            let values = arrays.map(|array| &array.as_primitive::<Float64Type>().values()[..]);
            extremes(values, [f64::INFINITY, f64::NEG_INFINITY])
        }
        _ => None,
    }
}

/// The least and the greatest of some values, starting from an `empty` range.
fn extremes<'a, T: Copy + PartialOrd + Into<Value> + Send + Sync + 'a>(
    slices: impl ParallelIterator<Item = &'a [T]>,
    empty: [T; 2],
) -> Option<[Value; 2]> {
    let union = |[least, greatest]: [T; 2], [low, high]: [T; 2]| {
        [if low < least { low } else { least }, if high > greatest { high } else { greatest }]
    };
    let of_slice = |values: &[T]| {
        vectorised(
            #[inline(always)]
            || values.iter().fold(empty, |range, &value| union(range, [value, value])),
        )
    };
    let [least, greatest] = slices.map(of_slice).reduce(|| empty, union);
    (least <= greatest).then(|| [least.into(), greatest.into()])
}

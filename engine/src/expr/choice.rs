//! Picks each row's value from one of several arrays: `CASE`, `coalesce`, `least` and `greatest`.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, PrimitiveArray};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::compute::{interleave, nullif};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type};
use landql_core::Result;
use landql_grammar::ast::Operator;
use landql_storage::kernel::vectorised;

use super::kernels::{compare, where_true};

/// Each row's value from the array of the first condition that holds there, or else from the last
/// array. There is at least one condition. An array of text may have one value for all the rows.
pub(super) fn choose(conditions: &[BooleanBuffer], values: &[ArrayRef]) -> Result<ArrayRef> {
    let rows = conditions[0].len();
    if let ([condition], [value, otherwise]) = (conditions, values)
        && value.len() == rows
        && otherwise.logical_null_count() == otherwise.len()
    {
        // Only the nulls change, so no value is copied.
        return Ok(nullif(value, &(!condition).into())?);
    }

    match values[0].data_type() {
        DataType::Float64 => return Ok(choose_numbers::<Float64Type>(conditions, values)),
        DataType::Int64 => return Ok(choose_numbers::<Int64Type>(conditions, values)),
        _ => {}
    }

    // Going backwards lets an earlier condition overrule a later one.
    let place = |array: usize, row: usize| (array, row.min(values[array].len() - 1));
    let mut places: Vec<_> = (0..rows).map(|row| place(conditions.len(), row)).collect();
    for (array, condition) in conditions.iter().enumerate().rev() {
        for row in condition.set_indices() {
            places[row] = place(array, row);
        }
    }
    let values: Vec<_> = values.iter().map(AsRef::as_ref).collect();
    Ok(interleave(&values, &places)?)
}

fn choose_numbers<T: ArrowPrimitiveType>(
    conditions: &[BooleanBuffer],
    values: &[ArrayRef],
) -> ArrayRef {
    let otherwise = &values[conditions.len()];
    let mut chosen = otherwise.as_primitive::<T>().values().to_vec();
    let mut is_present = presence(otherwise);

    for (condition, array) in conditions.iter().zip(values).rev() {
        overwrite(&mut chosen, array.as_primitive::<T>().values(), condition);
        is_present = &(condition & &presence(array)) | &(&!condition & &is_present);
    }
    let nulls = Some(NullBuffer::new(is_present)).filter(|nulls| nulls.null_count() > 0);
    Arc::new(PrimitiveArray::<T>::new(chosen.into(), nulls))
}

/// Puts new values in place of the old where a condition holds.
fn overwrite<T: Copy>(old: &mut [T], new: &[T], condition: &BooleanBuffer) {
    let words: Vec<u64> = condition.bit_chunks().iter_padded().collect();
    vectorised(
        #[inline(always)]
        || {
            for ((old, new), &word) in old.chunks_mut(64).zip(new.chunks(64)).zip(&words) {
                for (bit, (old, &new)) in old.iter_mut().zip(new).enumerate() {
                    *old = std::hint::select_unpredictable(word >> bit & 1 == 1, new, *old);
                }
            }
        },
    )
}

/// Where an array is not null.
fn presence(array: &ArrayRef) -> BooleanBuffer {
    let nulls = array.logical_nulls();
    nulls.map_or_else(|| BooleanBuffer::new_set(array.len()), NullBuffer::into_inner)
}

/// Each row's first value that is not null.
pub(super) fn coalesce(arguments: &[ArrayRef]) -> Result<ArrayRef> {
    if arguments.len() == 1 || arguments[0].logical_null_count() == 0 {
        return Ok(arguments[0].clone());
    }
    let conditions: Vec<_> = arguments[..arguments.len() - 1].iter().map(presence).collect();
    choose(&conditions, arguments)
}

/// Each row's value that is `better` than its others, and of equals the first. Nulls are passed
/// over.
pub(super) fn extreme(arguments: &[ArrayRef], better: Operator) -> Result<ArrayRef> {
    let mut best = arguments[0].clone();
    for next in &arguments[1..] {
        let wins = &where_true(&compare(better, next, &best)) | &!&presence(&best);
        best = choose(&[wins], &[next.clone(), best])?;
    }
    Ok(best)
}

//! Masks of the rows in which a column has a value.

use arrow::buffer::BooleanBuffer;

/// Which of the values are present.
pub fn present<T: Copy>(values: &[T], is_missing: impl Fn(T) -> bool) -> BooleanBuffer {
    // Unlike `any`, a fold has no early exit, so it vectorises.
    let has_missing = values.iter().fold(false, |found, &value| found | is_missing(value));
    if has_missing {
        BooleanBuffer::collect_bool(values.len(), |row| !is_missing(values[row]))
    } else {
        BooleanBuffer::new_set(values.len())
    }
}

/// Groups columns by their pattern of missing values. Given each column's [`present`] mask, it
/// returns each distinct mask with the indexes of the columns that have it.
pub fn group_by_missing<'a>(
    columns: impl Iterator<Item = &'a BooleanBuffer>,
) -> Vec<(&'a BooleanBuffer, Vec<usize>)> {
    let mut groups: Vec<(&BooleanBuffer, Vec<usize>)> = Vec::new();
    for (index, present) in columns.enumerate() {
        match groups.iter_mut().find(|(mask, _)| *mask == present) {
            Some((_, members)) => members.push(index),
            None => groups.push((present, vec![index])),
        }
    }
    groups
}

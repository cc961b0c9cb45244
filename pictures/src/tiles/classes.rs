//! Numbers the classes of a column, while several threads read its batches.

use std::hash::Hash;
use std::sync::Mutex;

use ahash::AHashMap;
use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float64Type, Int64Type};
use landql_core::{Value, locked};

use super::band::NO_VALUE;

/// A column with more values than this names rows, rather than classes them.
pub(super) const MOST_CLASSES: usize = 1000;

/// The number of each class's name, in the order that they were met.
#[derive(Default)]
pub(super) struct ClassNumbers(Mutex<AHashMap<String, u32>>);

impl ClassNumbers {
    /// The number of each row's class.
    pub fn encode(&self, array: &dyn Array) -> Vec<f32> {
        match array.data_type() {
            DataType::Utf8 => self.encode_keys(array, array.as_string::<i32>().iter()),
            DataType::Int64 => self.encode_keys(array, array.as_primitive::<Int64Type>().iter()),
            DataType::Boolean => self.encode_keys(array, array.as_boolean().iter()),
            DataType::Float64 => {
                let values = array.as_primitive::<Float64Type>().iter();
                self.encode_keys(array, values.map(|value| value.map(f64::to_bits)))
            }
            _ => vec![NO_VALUE; array.len()],
        }
    }

    /// The shared table is asked only once for each class of a batch.
    fn encode_keys<K: Copy + Eq + Hash>(
        &self,
        array: &dyn Array,
        keys: impl Iterator<Item = Option<K>>,
    ) -> Vec<f32> {
        let mut known: AHashMap<K, f32> = AHashMap::new();
        let mut last = (None, NO_VALUE);
        let encode = |(row, key): (usize, Option<K>)| {
            // Neighbours are mostly of one class.
            if key != last.0 {
                let number = key.map_or(NO_VALUE, |key| {
                    *known.entry(key).or_insert_with(|| self.number(Value::of(array, row)))
                });
                last = (key, number);
            }
            last.1
        };
        keys.enumerate().map(encode).collect()
    }

    fn number(&self, class: Value) -> f32 {
        let mut numbers = locked(&self.0);
        let next = numbers.len();
        if next > MOST_CLASSES {
            return NO_VALUE;
        }
        *numbers.entry(class.to_string()).or_insert(next as u32) as f32
    }

    /// Each class's name and number, unless there are too many.
    pub fn named(&self) -> Option<Vec<(String, u32)>> {
        let numbers = std::mem::take(&mut *locked(&self.0));
        (numbers.len() <= MOST_CLASSES).then(|| numbers.into_iter().collect())
    }
}

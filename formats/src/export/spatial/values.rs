//! A column's values as floats, which is how the pixels of a raster hold them.

use ahash::AHashMap;
use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use landql_core::Result;
use landql_core::value::numbers;

/// Numbers or booleans, with NaN for a null.
pub(super) fn floats(column: &ArrayRef) -> Result<Vec<f64>> {
    Ok(match column.data_type() {
        DataType::Float32 => numbers(&cast(column, &DataType::Float64)?),
        _ => numbers(column),
    })
}

/// Whether a 32-bit float loses nothing of a number.
pub(super) fn fits_32_bits(value: f64) -> bool {
    f64::from(value as f32) == value || value.is_nan()
}

/// Numbers the texts of a column from 0, in the order in which they first come.
#[derive(Default)]
pub(super) struct Dictionary {
    index_of: AHashMap<String, usize>,
    pub texts: Vec<String>,
}

impl Dictionary {
    /// The number of each row's text, with NaN for a null.
    pub fn encode(&mut self, column: &ArrayRef) -> Vec<f64> {
        let column: &StringArray = column.as_string();

        // Neighbouring pixels are mostly alike, which saves looking them up.
        let mut latest = (None, f64::NAN);
        let encode = |text| {
            if text != latest.0 {
                latest = (text, text.map_or(f64::NAN, |text| self.index(text) as f64));
            }
            latest.1
        };
        column.iter().map(encode).collect()
    }

    fn index(&mut self, text: &str) -> usize {
        if let Some(&index) = self.index_of.get(text) {
            return index;
        }
        self.index_of.insert(text.into(), self.texts.len());
        self.texts.push(text.into());
        self.texts.len() - 1
    }
}

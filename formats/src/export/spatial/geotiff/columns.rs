//! The columns that may become bands, and what their values show as they go by.
//!
//! Numbers and booleans always may, and so may text that is marked as classes. Other text may only
//! if there is nothing else to map, since beside numbers it is mostly a name or a remark.

use ahash::AHashSet;
use arrow::array::RecordBatch;
use arrow::datatypes::DataType;
use landql_core::Result;

use crate::export::ExportData;
use crate::export::spatial::column_named;
use crate::export::spatial::coordinates::CoordinateColumns;
use crate::export::spatial::values::{Dictionary, fits_32_bits, floats};

/// With the code for no data, this many fill 16 bits.
pub(super) const MAX_CLASSES: usize = u16::MAX as usize;

pub(super) struct SurveyedColumn {
    /// In the result.
    pub index: usize,
    pub name: String,
    /// Whether its comment says that it holds classes.
    pub is_marked: bool,
    /// Whether it is the rows' year.
    pub is_year: bool,
    pub contents: Contents,
    pub rows: usize,
    /// The value that every row so far has, or else NaN.
    pub constant: f64,
    pub fits_32_bits: bool,
}

pub(super) enum Contents {
    Amounts,
    /// Whole numbers that are marked as classes.
    Codes(AHashSet<i32>),
    Texts(Dictionary),
    /// More than there can be classes.
    TooManyTexts,
}

impl SurveyedColumn {
    /// In the order of their bands. Text is last, so that the numbers' bands are the same with it
    /// or without it.
    pub fn candidates(data: &ExportData, coordinates: CoordinateColumns) -> Vec<Self> {
        let year = column_named(data.schema, "year");
        let mut numbers = Vec::new();
        let mut texts = Vec::new();
        for (index, field) in data.schema.fields().iter().enumerate() {
            let is_marked = data.export.class_columns.contains(field.name());
            let column = |contents| Self {
                index,
                name: field.name().clone(),
                is_marked,
                is_year: year == Some(index) && field.data_type().is_numeric(),
                contents,
                rows: 0,
                constant: f64::NAN,
                fits_32_bits: true,
            };
            match field.data_type() {
                _ if index == coordinates.lon || index == coordinates.lat => {}
                DataType::Utf8 => texts.push(column(Contents::Texts(Dictionary::default()))),
                kind if !kind.is_numeric() && *kind != DataType::Boolean => {}
                _ if is_marked => numbers.push(column(Contents::Codes(AHashSet::new()))),
                _ => numbers.push(column(Contents::Amounts)),
            }
        }

        let has_numbers = numbers.iter().any(|column| !column.is_year);
        if has_numbers || texts.iter().any(|column| column.is_marked) {
            texts.retain(|column| column.is_marked);
        }
        // Files that numbered their texts apart would disagree about the codes.
        if data.export.is_one_of_many {
            texts.clear();
        }
        numbers.extend(texts);
        numbers
    }

    /// Its values in a batch. Those of text are indexes into its dictionary.
    pub fn read(&mut self, batch: &RecordBatch) -> Result<Vec<f64>> {
        let column = batch.column(self.index);
        let values = match &mut self.contents {
            Contents::Amounts | Contents::Codes(_) => floats(column)?,
            Contents::Texts(dictionary) => dictionary.encode(column),
            Contents::TooManyTexts => vec![0.0; batch.num_rows()],
        };

        if self.rows == 0 {
            self.constant = values.first().copied().unwrap_or(f64::NAN);
        }
        if values.iter().any(|&value| value != self.constant) {
            self.constant = f64::NAN;
        }
        self.fits_32_bits = self.fits_32_bits && values.iter().all(|&value| fits_32_bits(value));
        self.rows += values.len();
        self.contents.survey(&values);
        Ok(values)
    }
}

impl Contents {
    /// Notes the classes among some values, or that they are not classes after all.
    fn survey(&mut self, values: &[f64]) {
        match self {
            Self::Codes(codes) => {
                let mut are_whole = true;
                let runs = values.chunk_by(|a, b| a == b).map(|run| run[0]);
                for value in runs.filter(|value| !value.is_nan()) {
                    // The least 32-bit number is kept to mark no data.
                    are_whole &= f64::from((value as i32).max(i32::MIN + 1)) == value;
                    codes.insert(value as i32);
                }
                if !are_whole || codes.len() > MAX_CLASSES {
                    *self = Self::Amounts;
                }
            }
            Self::Texts(dictionary) if dictionary.texts.len() > MAX_CLASSES => {
                *self = Self::TooManyTexts;
            }
            _ => {}
        }
    }
}

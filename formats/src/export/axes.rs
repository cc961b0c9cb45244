//! Gives the embedding a column for each axis, `A00` to `A63`, as other tools' files have it.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float32Array, RecordBatch, RecordBatchOptions};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use landql_core::Result;
use landql_core::value::vector_values;
use landql_core::words::{axis_name, numbered};

/// Turns a result's batches into those of its file.
pub(super) struct AxisColumns {
    /// With the axes in place of the embedding.
    pub schema: SchemaRef,
    /// The embedding's column in the result, if it is to be spread.
    embedding: Option<usize>,
}

impl AxisColumns {
    pub fn of(schema: &SchemaRef) -> Self {
        let Some((column, dimension)) = find_embedding(schema) else {
            return Self { schema: schema.clone(), embedding: None };
        };

        let axis_field = |axis| Arc::new(Field::new(axis_name(axis), DataType::Float32, true));
        let mut fields = schema.fields().to_vec();
        fields.splice(column..=column, (0..dimension).map(axis_field));
        let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
        Self { schema: Arc::new(schema), embedding: Some(column) }
    }

    pub fn spread(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = batch.columns().to_vec();
        if let Some(column) = self.embedding {
            let embedding = batch.column(column);
            let (values, dimension) = vector_values(embedding);
            let axis_column = |axis| -> ArrayRef {
                let values = values.iter().skip(axis).step_by(dimension).copied().collect();
                Arc::new(Float32Array::new(values, embedding.nulls().cloned()))
            };
            columns.splice(column..=column, (0..dimension).map(axis_column));
        }

        let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        Ok(RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?)
    }
}

/// The embedding's column and its dimension, unless the axes' names could clash with a column's.
fn find_embedding(schema: &Schema) -> Option<(usize, usize)> {
    if schema.fields().iter().any(|field| numbered(field.name(), "A").is_some()) {
        return None;
    }
    for (column, field) in schema.fields().iter().enumerate() {
        if let DataType::FixedSizeList(_, dimension @ 2..) = field.data_type()
            && field.name() == "embedding"
        {
            return Some((column, *dimension as usize));
        }
    }
    None
}

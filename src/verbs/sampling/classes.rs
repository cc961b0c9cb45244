//! Numbers the values of a column of classes as its batches stream past.

use std::hash::Hash;

use ahash::AHashMap;
use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::{Float64Type, Int64Type};
use landql_core::value::Type;
use landql_core::words::grouped;
use landql_core::{Error, Result, Value};
use landql_engine::exec::Batch;

use super::{Label, Series};

const MOST_CLASSES: usize = 1000;

/// The classes that a column has had so far, numbered in order of arrival.
pub(crate) struct ClassIndex {
    column: Series,
    /// What to advise if the column turns out not to have classes.
    help: &'static str,
    /// `None` is the class of the rows that are null or blank.
    pub labels: Vec<Option<Label>>,
    numbers: AHashMap<Option<Label>, usize>,
}

impl ClassIndex {
    pub fn new(column: &Series, help: &'static str) -> Self {
        Self { column: column.clone(), help, labels: Vec::new(), numbers: AHashMap::new() }
    }

    /// The number of each row's class.
    pub fn classes_of(&mut self, batch: &Batch) -> Result<Vec<usize>> {
        let values = self.column.expr.evaluate(batch)?;
        match self.column.expr.kind {
            Type::Text => self.by_key(&values, values.as_string::<i32>().iter()),
            Type::Integer => self.by_key(&values, values.as_primitive::<Int64Type>().iter()),
            Type::Boolean => self.by_key(&values, values.as_boolean().iter()),
            Type::Float => {
                let floats = values.as_primitive::<Float64Type>().iter();
                self.by_key(&values, floats.map(|value| value.map(f64::to_bits)))
            }
            Type::Null => Ok(vec![self.number(Value::Null)?; batch.rows]),
            Type::Vector(_) => Err(self.not_classes("is a vector")),
        }
    }

    /// Makes a label only once for each distinct key in a batch, and looks a key up only once for
    /// each run of it, as a map's classes come in runs.
    fn by_key<K: Copy + Eq + Hash>(
        &mut self,
        values: &ArrayRef,
        keys: impl Iterator<Item = K>,
    ) -> Result<Vec<usize>> {
        let mut known = AHashMap::new();
        let mut run = None;
        let mut classes = Vec::with_capacity(values.len());
        for (row, key) in keys.enumerate() {
            let class = match run {
                Some((last, class)) if last == key => class,
                _ => match known.get(&key) {
                    Some(&class) => class,
                    None => {
                        let class = self.number(Value::of(values, row))?;
                        known.insert(key, class);
                        class
                    }
                },
            };
            run = Some((key, class));
            classes.push(class);
        }
        Ok(classes)
    }

    fn number(&mut self, value: Value) -> Result<usize> {
        let label = match value {
            Value::Null => None,
            Value::Text(text) if text.trim().is_empty() => None,
            value => Some(Label::of(value).ok_or_else(|| self.not_classes("has fractions"))?),
        };
        if let Some(&number) = self.numbers.get(&label) {
            return Ok(number);
        }

        let number = self.labels.len();
        if number == MOST_CLASSES {
            let reason = format!("has more than {} values", grouped(MOST_CLASSES));
            return Err(self.not_classes(&reason));
        }
        self.numbers.insert(label.clone(), number);
        self.labels.push(label);
        Ok(number)
    }

    fn not_classes(&self, reason: &str) -> Error {
        let message = format!("{} {reason}, so its values are no classes", self.column.name);
        Error::invalid(message).help(self.help).at(self.column.expr.span)
    }

    /// A class as it would be written in a statement.
    pub fn literal(&self, class: usize) -> String {
        self.labels[class].as_ref().map_or(Value::Null, Label::value).literal()
    }
}

//! A whole result, held for drawing.

use std::sync::Arc;

use arrow::array::ArrayRef;
use landql_core::value::finite;
use landql_core::variables::Variable;
use landql_core::words::{excerpt, grouped};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Field, Plan};
use landql_geo::Point;
use serde_json::{Value as Json, json};

pub(super) struct Rows {
    pub count: usize,
    pub columns: Vec<(Field, ArrayRef)>,
}

/// Some texts, each once, and which of them each row has.
pub(super) struct Names {
    pub names: Vec<String>,
    pub of_row: Vec<Option<usize>>,
}

impl Rows {
    pub fn read(plan: &Plan, most: usize, context: &Arc<Context>) -> Result<Self> {
        let mut shown = plan.visible();
        shown.retain(|&column| plan.fields[column].kind.dimension().is_none());
        let needed = plan.needing(shown.iter().copied());
        let mut batches = Vec::new();
        let mut count = 0;
        for batch in plan.run(&needed, context)? {
            let batch = batch?.only(&needed);
            count += batch.rows;
            if count > most {
                return Err(Error::invalid(format!(
                    "this picture takes at most {} rows",
                    grouped(most)
                ))
                .help("pick a year or an area with WHERE, or export to .tif or .parquet"));
            }
            batches.push(batch);
        }
        let all = Batch::concat(&batches)?
            .filter(|_| count > 0)
            .ok_or_else(|| Error::invalid("there are no rows to draw"))?;
        Ok(Self {
            count,
            columns: shown
                .into_iter()
                .map(|column| (plan.fields[column].clone(), all.column(column).clone()))
                .collect(),
        })
    }

    pub fn pick(&self, rows: &[usize]) -> Result<Self> {
        let indexes =
            arrow::array::UInt32Array::from_iter_values(rows.iter().map(|&row| row as u32));
        let column = |(field, values): &(Field, ArrayRef)| {
            Ok((field.clone(), arrow::compute::take(values, &indexes, None)?))
        };
        Ok(Self {
            count: rows.len(),
            columns: self.columns.iter().map(column).collect::<Result<_>>()?,
        })
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.columns.iter().map(|column| &column.0)
    }

    pub fn column(&self, name: &str) -> Option<&(Field, ArrayRef)> {
        self.columns.iter().find(|column| column.0.is(name))
    }

    /// NaN for a value that is missing or infinite, and throughout for a column that is missing.
    pub fn numbers(&self, name: &str) -> Vec<f64> {
        self.column(name).map_or(vec![f64::NAN; self.count], |column| finite(&column.1))
    }

    pub fn text(&self, name: &str, row: usize) -> Option<String> {
        Some(Value::of(&self.column(name)?.1, row))
            .filter(|value| *value != Value::Null)
            .map(|value| value.to_string())
    }

    /// A column's values in the order of their first rows.
    pub fn names(&self, name: &str) -> Names {
        let mut names = Vec::new();
        let mut indexes = ahash::AHashMap::new();
        let mut index = |text: String| {
            *indexes.entry(text).or_insert_with_key(|text| {
                names.push(text.clone());
                names.len() - 1
            })
        };
        let of_row = (0..self.count).map(|row| self.text(name, row).map(&mut index)).collect();
        Names { names, of_row }
    }

    pub fn points(&self) -> Vec<Point> {
        self.numbers("lon")
            .into_iter()
            .zip(self.numbers("lat"))
            .map(|(lon, lat)| Point { lon, lat })
            .collect()
    }

    /// What a column measures, in words and with its unit if those are known.
    pub fn label(&self, name: &str) -> String {
        let variable =
            Variable::new(name, self.column(name).and_then(|column| column.0.comment.as_deref()));
        excerpt(variable.label, 60)
            + &variable.unit.map(|unit| format!(" ({})", excerpt(unit, 16))).unwrap_or_default()
    }

    /// Some columns, for the page to show under the pointer.
    pub fn to_json(&self, names: &[&str]) -> Json {
        let of_column = |(field, values): &(Field, ArrayRef)| {
            let cell = |row| match Value::of(values, row) {
                Value::Null => Json::Null,
                Value::Float(number) => {
                    short(number, if field.is("lon") || field.is("lat") { 9 } else { 5 })
                }
                other => excerpt(&other.to_string(), 200).into(),
            };
            json!({ "name": field.name, "values": Vec::from_iter((0..self.count).map(cell)) })
        };
        names.iter().filter_map(|name| self.column(name)).map(of_column).collect()
    }
}

/// A number to so many significant digits.
pub(super) fn short(number: f64, digits: usize) -> Json {
    format!("{number:.*e}", digits - 1).parse::<f64>().map_or(Json::Null, Json::from)
}

impl Names {
    /// The rows that have one of the names.
    pub fn rows_with(&self, name: usize) -> Vec<usize> {
        (0..self.of_row.len()).filter(|&row| self.of_row[row] == Some(name)).collect()
    }

    /// The same in order, with numbers by their size.
    pub fn sorted(self) -> Self {
        let mut order = Vec::from_iter(0..self.names.len());
        let key = |index: usize| {
            let name = &self.names[index];
            let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
            (name.parse::<f64>().unwrap_or(f64::INFINITY), (stem, name.len(), name))
        };
        order.sort_by(|&a, &b| key(a).0.total_cmp(&key(b).0).then_with(|| key(a).1.cmp(&key(b).1)));
        let mut place = vec![0; order.len()];
        order.iter().enumerate().for_each(|(new, &old)| place[old] = new);
        Self {
            names: order.iter().map(|&index| self.names[index].clone()).collect(),
            of_row: self.of_row.iter().map(|index| index.map(|index| place[index])).collect(),
        }
    }
}

//! Gathers placemarks' attributes into columns, and settles the columns' types.
//!
//! What a schema declares as text stays text, and so do a placemark's own name and description. Any
//! other column is of numbers or booleans if all its cells are, as in CSV.

use ahash::AHashMap;
use landql_core::value::{MOST_COLUMNS, Type};
use landql_core::words::grouped;
use landql_core::{Error, Result, Value};
use roxmltree::Node;

use crate::import::cells::{Cell, Notation};
use crate::import::readers::features::Field;

/// The most cells, with the empty ones, that are held in memory.
const MOST_CELLS: usize = 100_000_000;

#[derive(Default)]
pub(super) struct Columns {
    /// Each has the type that holds its cells so far.
    fields: Vec<Field>,
    /// The columns of a placemark's own elements, and those of its extended data, which may have
    /// the same names.
    of_element: AHashMap<&'static str, usize>,
    of_data: AHashMap<String, usize>,
    declared_types: AHashMap<String, Type>,
}

/// A placemark's cells that are not empty, each with its column.
#[derive(Default)]
pub(super) struct Cells(Vec<(usize, String)>);

impl Columns {
    /// Takes note of one `SimpleField` of a schema.
    pub fn declare(&mut self, field: Node) {
        let kind = match field.attribute("type").unwrap_or_default().trim_start_matches("xsd:") {
            "string" => Type::Text,
            "float" | "double" => Type::Float,
            "int" | "uint" | "short" | "ushort" => Type::Integer,
            "bool" | "boolean" => Type::Boolean,
            _ => Type::Null,
        };
        self.declared_types.extend(field.attribute("name").map(|name| (name.into(), kind)));
    }

    /// Sets a cell from one of the placemark's own elements.
    pub fn put_text(&mut self, cells: &mut Cells, name: &'static str, text: String) {
        if text.is_empty() {
            return;
        }
        let column = *self.of_element.entry(name).or_insert_with(|| {
            self.fields.push(Field { name: name.into(), kind: Type::Text });
            self.fields.len() - 1
        });
        cells.0.push((column, text));
    }

    /// Sets a cell from the placemark's extended data.
    pub fn put_data(&mut self, cells: &mut Cells, name: &str, text: String) {
        let column = self.of_data.get(name).copied().unwrap_or_else(|| {
            let kind = self.declared_types.get(name).copied().unwrap_or(Type::Null);
            self.of_data.insert(name.into(), self.fields.len());
            self.fields.push(Field { name: name.into(), kind });
            self.fields.len() - 1
        });
        if text.is_empty() {
            return;
        }

        let so_far = &mut self.fields[column].kind;
        if *so_far != Type::Text {
            let kind = parse(&text, *so_far).map_or(Type::Text, |value| value.kind());
            *so_far = so_far.common(kind).unwrap_or(Type::Text);
        }
        cells.0.push((column, text));
    }

    /// The columns, once all of so many placemarks have been read.
    pub fn settle(self, placemarks: usize) -> Result<Vec<Field>> {
        let count = self.fields.len();
        if count > MOST_COLUMNS || count * placemarks > MOST_CELLS {
            let message =
                format!("its placemarks have {} attributes, which is too many", grouped(count));
            return Err(Error::data(message).help("save it as a GeoPackage"));
        }
        Ok(self.fields)
    }
}

/// A cell's value in a column that is not text. `None` if it is text all the same.
fn parse(text: &str, kind: Type) -> Option<Value> {
    // Nothing says whether a comma marks decimals or thousands.
    if text.contains(',') {
        return None;
    }
    match Notation::Point.read(text) {
        Cell::Missing => Some(Value::Null),
        Cell::Boolean(flag) => Some(flag.into()),
        Cell::Integer(flag @ (0 | 1)) if kind == Type::Boolean => Some((flag == 1).into()),
        Cell::Integer(number) => Some(number.into()),
        Cell::Float(number) => Some(number.into()),
        Cell::Code(_) | Cell::Text => None,
    }
}

impl Cells {
    pub fn into_values(self, fields: &[Field]) -> Vec<Value> {
        let mut values = vec![Value::Null; fields.len()];
        for (column, text) in self.0 {
            values[column] = match fields[column].kind {
                Type::Text => text.into(),
                kind => parse(&text, kind).into(),
            };
        }
        values
    }
}

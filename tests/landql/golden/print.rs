//! Rows and errors as a script records them.

use landql::arrow::datatypes::Schema;
use landql::{Error, Value};

/// A table with a header, or a line for each value if some text has several lines. Text goes
/// through `stabilize` before the columns are lined up.
pub(super) fn rows(
    schema: &Schema,
    rows: &[Vec<Value>],
    digits: usize,
    stabilize: impl Fn(&str) -> String,
) -> String {
    let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
    if names.is_empty() {
        return String::new();
    }
    if rows.is_empty() {
        return format!("{}\n(no rows)\n", names.join(" | "));
    }

    let cell = |(name, value): (&String, &Value)| match value {
        Value::Text(text) => stabilize(text),
        // The sizes of files may depend on the machine.
        Value::Integer(_) if name == "bytes" => "*".to_owned(),
        Value::Float(number) => float(*number, digits),
        Value::Vector(axes) => {
            let axes: Vec<String> = axes.iter().map(|&axis| float(axis.into(), digits)).collect();
            format!("[{}]", axes.join(", "))
        }
        other => other.to_string(),
    };
    let cells: Vec<Vec<String>> =
        rows.iter().map(|row| names.iter().zip(row).map(cell).collect()).collect();

    if cells.iter().flatten().any(|cell| cell.contains('\n')) {
        records(&names, &cells)
    } else {
        table(&names, &cells)
    }
}

fn float(number: f64, digits: usize) -> String {
    let rounded: f64 = format!("{number:.*e}", digits - 1).parse().unwrap();
    format!("{rounded:?}")
}

fn table(names: &[String], rows: &[Vec<String>]) -> String {
    let lines: Vec<&[String]> = [names].into_iter().chain(rows.iter().map(Vec::as_slice)).collect();
    let width = |column: usize| lines.iter().map(|line| line[column].chars().count()).max();
    let widths: Vec<usize> = (0..names.len()).filter_map(width).collect();

    let mut output = String::new();
    for line in &lines {
        let padded: Vec<String> =
            line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        output += &format!("{}\n", padded.join(" | "));
    }
    output
}

fn records(names: &[String], rows: &[Vec<String>]) -> String {
    let mut output = String::new();
    for (name, cell) in rows.iter().flat_map(|row| names.iter().zip(row)) {
        if cell.contains('\n') {
            output += &format!("{name}:\n  | {}\n", cell.replace('\n', "\n  | "));
        } else {
            output += &format!("{name}: {cell}\n");
        }
    }
    output
}

pub(super) fn error(error: &Error) -> String {
    format!("error[{:?}]: {error}\n", error.kind())
}

/// Quotes the part of the statement that the error is about, in place of underlining it.
pub(super) fn error_without_underline(error: &Error, statement: &str) -> String {
    let mut output = format!("error[{:?}]: {}\n", error.kind(), error.message());
    if let Some(span) = error.span() {
        output += &format!("  = at: {}\n", &statement[span]);
    }
    if let Some(advice) = error.advice() {
        output += &format!("  = help: {advice}\n");
    }
    output
}

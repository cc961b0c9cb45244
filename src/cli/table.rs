//! Results as tables for people: fitted to a terminal, or whole for a pipe.
//!
//! On a terminal only the first and the last rows are kept. If the table is too wide, sentences
//! move beneath it, a single row is turned on its side, and at last columns are hidden.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::io::{self, IsTerminal, Write};

use arrow::array::RecordBatch;
use arrow::datatypes::{DataType, Field};
use comfy_table::{
    CellAlignment, ColumnConstraint, ContentArrangement, ContentLineStyle, LineStyle, Table,
    TableStyle, Width, presets,
};
use landql_core::Value;
use landql_core::words::counted;
use unicode_width::UnicodeWidthStr;

use super::message::{Failure, printable};
use crate::Results;

const BARS: ContentLineStyle = ContentLineStyle::new('│', '│', '│');
const STYLE: TableStyle = presets::UTF8_FULL_CONDENSED
    .header_lines(BARS)
    .content_lines(BARS)
    .header_separator(LineStyle::new('├', '─', '┼', '┤'));

/// Rows that share one set of column widths when a result is printed whole.
const PAGE: usize = 10_000;

/// On a terminal, text is wrapped to no less than this, and cut off after this.
const NARROWEST_TEXT: usize = 18;
const LONGEST_TEXT: usize = 300;

/// The columns that are the point of a verb's result, and so the last to be hidden, best first.
const ANSWERS: [&str; 17] = [
    "variable",
    "similarity",
    "predicted",
    "estimated",
    "r2_spatial",
    "measured",
    "r2_random",
    "scope",
    "percentile",
    "r2",
    "low",
    "high",
    "applicable",
    "rmse",
    "distance_km",
    "lon",
    "lat",
];

fn row(batch: &RecordBatch, row: usize) -> Vec<Value> {
    batch.columns().iter().map(|column| Value::of(column, row)).collect()
}

/// A column as it is shown.
#[derive(Clone)]
struct TextColumn {
    name: String,
    numeric: bool,
    cells: Vec<String>,
}

impl TextColumn {
    fn all(results: &Results, rows: &[Vec<Value>]) -> Vec<Self> {
        let schema = results.schema();
        let fields = schema.fields().iter().enumerate();
        fields.map(|(index, field)| Self::new(field, rows.iter().map(|row| &row[index]))).collect()
    }

    fn of_text(name: &str, cells: Vec<String>) -> Self {
        Self { name: name.into(), numeric: false, cells }
    }

    /// Floats get the same decimals throughout: up to six, for seven digits or a tenth of a metre.
    fn new<'a>(field: &Field, values: impl Iterator<Item = &'a Value> + Clone) -> Self {
        let numbers = values.clone().filter_map(Value::as_f64).filter(|number| number.is_finite());
        let whole_digits =
            numbers.clone().map(|number| number.abs().log10().floor() + 1.0).fold(0.0, f64::max)
                as usize;
        let max_decimals = if ["lon", "lat"].contains(&field.name().as_str()) {
            6
        } else {
            7_usize.saturating_sub(whole_digits).clamp(1, 6)
        };
        let needed = |number: f64| {
            let text = format!("{number:.max_decimals$}");
            text.trim_end_matches('0').rsplit('.').next().map_or(0, str::len)
        };
        let decimals = numbers.map(needed).max().unwrap_or(0).max(1);

        // A number that would keep too few digits, or be too long, gets an exponent.
        let plain = 10_f64.powi(2 - max_decimals as i32).min(0.1)..1e15;
        let cell = |value: &Value| match *value {
            Value::Float(number) if number != 0.0 && !plain.contains(&number.abs()) => {
                format!("{number:.2e}")
            }
            Value::Float(number) => format!("{number:.decimals$}"),
            Value::Vector(ref axes) if axes.len() > 4 => {
                format!("[{:.4}, {:.4}, … {} more]", axes[0], axes[1], axes.len() - 2)
            }
            _ => printable(&value.to_string()),
        };
        Self {
            name: printable(field.name()),
            numeric: matches!(field.data_type(), DataType::Int64 | DataType::Float64),
            cells: values.map(cell).collect(),
        }
    }

    fn width(&self) -> usize {
        self.cells.iter().chain([&self.name]).map(|cell| cell.width()).max().unwrap_or(0)
    }

    /// The width that it can be wrapped to and stay readable.
    fn least_width(&self) -> usize {
        let wraps = !self.numeric
            && (self.width() > 2 * NARROWEST_TEXT
                || self.cells.iter().any(|cell| cell.contains(' ')));
        if wraps { self.width().min(NARROWEST_TEXT) } else { self.width() }
    }

    fn is_prose(&self) -> bool {
        self.width() > 40 && self.cells.iter().all(|cell| cell.ends_with('.'))
    }
}

/// The column to hide next. The first stays, and of the rest those near the middle go first.
fn least_missed(columns: &[TextColumn]) -> usize {
    let rank = |&index: &usize| {
        let answer = ANSWERS.iter().position(|name| *name == columns[index].name);
        (answer.unwrap_or(usize::MAX), Reverse(index.abs_diff(columns.len() / 2)))
    };
    (1..columns.len()).max_by_key(rank).unwrap_or(1)
}

fn grid(columns: &[TextColumn], width: Option<usize>) -> Table {
    let mut table = Table::new();
    table.load_style(STYLE).set_header(columns.iter().map(|column| &column.name));
    for row in 0..columns[0].cells.len() {
        table.add_row(columns.iter().map(|column| &column.cells[row]));
    }

    if let Some(width) = width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width as u16);
        table.set_constraints(columns.iter().map(|column| {
            ColumnConstraint::LowerBoundary(Width::Fixed(column.least_width() as u16 + 2))
        }));
    }
    for (shown, column) in table.column_iter_mut().zip(columns) {
        if column.numeric {
            shown.set_cell_alignment(CellAlignment::Right);
        }
    }
    table
}

/// Every row and column, for a file or a pipe.
pub(super) fn write_whole(results: &mut Results, out: &mut impl Write) -> Result<(), Failure> {
    let mut rows = Vec::new();
    let mut written = false;
    while let Some(batch) = results.next().transpose()? {
        rows.extend((0..batch.num_rows()).map(|index| row(&batch, index)));
        if rows.len() >= PAGE {
            writeln!(out, "{}", grid(&TextColumn::all(results, &std::mem::take(&mut rows)), None))?;
            written = true;
        }
    }

    // A result with no rows still shows its header.
    if !rows.is_empty() || !written {
        writeln!(out, "{}", grid(&TextColumn::all(results, &rows), None))?;
    }
    Ok(())
}

/// A line for each value, with a blank one between rows.
pub(super) fn write_lines(results: &mut Results, out: &mut impl Write) -> Result<(), Failure> {
    let names: Vec<_> =
        results.schema().fields().iter().map(|field| printable(field.name())).collect();
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for batch in results {
        let batch = batch?;
        for index in 0..batch.num_rows() {
            for (name, value) in names.iter().zip(row(&batch, index)) {
                writeln!(out, "{name:>width$} = {}", printable(&value.to_string()))?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

/// The room on a terminal.
#[derive(Clone, Copy)]
pub(super) struct Screen {
    width: usize,
    max_rows: usize,
}

impl Screen {
    pub fn of_stdout(max_rows: usize) -> Option<Self> {
        io::stdout().is_terminal().then(|| Self {
            width: Table::new().width().filter(|&width| width > 0).unwrap_or(80).into(),
            max_rows,
        })
    }

    /// The first and last rows, in as many columns as fit.
    pub fn draw(self, results: &mut Results) -> Result<String, Failure> {
        let head = self.max_rows.div_ceil(2);
        let (rows, total) = first_and_last(results, head, self.max_rows / 2)?;
        let mut columns = TextColumn::all(results, &rows);
        for cell in columns.iter_mut().flat_map(|column| &mut column.cells) {
            if let Some((end, _)) = cell.char_indices().nth(LONGEST_TEXT) {
                cell.replace_range(end.., "…");
            }
        }

        let mut remarks = vec![counted(total, "row")];
        if total > rows.len() {
            for column in &mut columns {
                column.cells.insert(head, "⋮".into());
            }
            remarks.push(format!("{} shown (.maxrows sets that)", rows.len()));
        }
        let drawn = self.fit(columns, &mut remarks);
        // A few rows need no count.
        Ok(if total > 9 || total == 0 || remarks.len() > 1 {
            format!("{drawn}\n{}", remarks.join(", "))
        } else {
            drawn
        })
    }

    fn fit(self, mut columns: Vec<TextColumn>, remarks: &mut Vec<String>) -> String {
        // Each column has a bar and two spaces, and a last bar ends the row.
        let span = |columns: &[TextColumn], width: fn(&TextColumn) -> usize| {
            columns.iter().map(|column| width(column) + 3).sum::<usize>() + 1
        };

        // Sentences read better under the table than squeezed into it.
        let crowded = columns.len() > 2 && span(&columns, TextColumn::width) > self.width;
        let last_prose = (1..columns.len()).rfind(|&index| crowded && columns[index].is_prose());
        let prose = last_prose.map(|index| self.paragraphs(&columns.remove(index).cells));

        if span(&columns, TextColumn::least_width) > self.width && columns[0].cells.len() == 1 {
            let (names, values) =
                columns.into_iter().map(|mut column| (column.name, column.cells.remove(0))).unzip();
            columns =
                vec![TextColumn::of_text("column", names), TextColumn::of_text("value", values)];
        }

        let count = columns.len();
        if span(&columns, TextColumn::least_width) > self.width && count > 2 {
            // A column of dots, 4 wide with its bar, marks where the last was taken out.
            let mut gap = 0;
            while columns.len() > 2 && span(&columns, TextColumn::least_width) + 4 > self.width {
                gap = least_missed(&columns);
                columns.remove(gap);
            }
            remarks.push(format!("{} of {count} columns (.mode line shows all)", columns.len()));
            let dots = vec!["…".into(); columns[0].cells.len()];
            columns.insert(gap, TextColumn::of_text("…", dots));
        }
        grid(&columns, Some(self.width)).to_string() + &prose.unwrap_or_default()
    }

    fn paragraphs(self, sentences: &[String]) -> String {
        let mut list = Table::new();
        list.load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width as u16);
        list.add_rows(sentences.iter().map(|sentence| ["•", sentence]));
        for column in list.column_iter_mut() {
            column.set_padding((1, 0));
        }
        format!("\n{}", list.trim_fmt())
    }
}

/// The first `head` rows and the last `tail`, and how many there are in all.
fn first_and_last(
    results: &mut Results,
    head: usize,
    tail: usize,
) -> Result<(Vec<Vec<Value>>, usize), Failure> {
    let mut first = Vec::new();
    let mut last = VecDeque::new();
    let mut total = 0;
    for batch in results {
        let batch = batch?;
        let rows = batch.num_rows();
        let first_end = rows.min(head - first.len());
        let last_start = first_end.max(rows.saturating_sub(tail));
        first.extend((0..first_end).map(|index| row(&batch, index)));
        last.extend((last_start..rows).map(|index| row(&batch, index)));
        last.drain(..last.len().saturating_sub(tail));
        total += rows;
    }
    first.extend(last);
    Ok((first, total))
}

#[cfg(test)]
mod tests {
    use super::{Screen, TextColumn};

    #[test]
    fn a_crowded_table_keeps_each_column_of_sentences() {
        let sentence = |word: &str| format!("{}.", [word; 8].join(" "));
        let columns = [("id", "1".into()), ("a", sentence("alder")), ("b", sentence("birch"))]
            .map(|(name, cell)| TextColumn::of_text(name, vec![cell]));

        let drawn = Screen { width: 60, max_rows: 10 }.fit(columns.into(), &mut Vec::new());
        assert_eq!(drawn.matches("alder").count(), 8, "{drawn}");
        assert_eq!(drawn.matches("birch").count(), 8, "{drawn}");
    }
}

//! Results as tables for people: fitted to a terminal, or whole for a pipe.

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
struct Column {
    name: String,
    numeric: bool,
    cells: Vec<String>,
}

impl Column {
    fn all(results: &Results, rows: &[Vec<Value>]) -> Vec<Self> {
        results
            .schema()
            .fields()
            .iter()
            .enumerate()
            .map(|(index, field)| Self::new(field, rows.iter().map(|row| &row[index])))
            .collect()
    }

    /// Floats get the same decimals throughout: up to six, for seven digits or a tenth of a metre.
    fn new<'a>(field: &Field, values: impl Iterator<Item = &'a Value> + Clone) -> Self {
        let numbers = values.clone().filter_map(Value::as_f64).filter(|number| number.is_finite());
        let whole_digits =
            numbers.clone().map(|number| number.abs().log10().floor() + 1.0).fold(0.0, f64::max)
                as usize;
        let most = if ["lon", "lat"].contains(&&field.name()[..]) {
            6
        } else {
            7_usize.saturating_sub(whole_digits).clamp(1, 6)
        };
        let needed = |number: f64| {
            format!("{number:.most$}").trim_end_matches('0').rsplit('.').next().map_or(0, str::len)
        };
        let decimals = numbers.map(needed).max().unwrap_or(0).max(1);
        let cell = |value: &Value| match *value {
            Value::Float(number)
                if number != 0.0
                    && !(10_f64.powi(2 - most as i32).min(0.1)..1e15).contains(&number.abs()) =>
            {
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
        self.cells
            .iter()
            .chain([&self.name])
            .map(|cell| unicode_width::UnicodeWidthStr::width(&cell[..]))
            .max()
            .unwrap_or(0)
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
fn least_missed(columns: &[Column]) -> usize {
    let rank = |&index: &usize| {
        let answer = ANSWERS.iter().position(|name| *name == columns[index].name);
        (answer.unwrap_or(usize::MAX), Reverse(index.abs_diff(columns.len() / 2)))
    };
    (1..columns.len()).max_by_key(rank).unwrap_or(1)
}

fn grid(columns: &[Column], width: Option<usize>) -> Table {
    let mut table = Table::new();
    table.load_style(STYLE).set_header(columns.iter().map(|column| &column.name));
    table.add_rows(
        (0..columns[0].cells.len())
            .map(|row| Vec::from_iter(columns.iter().map(|column| &column.cells[row]))),
    );
    if let Some(width) = width {
        table.set_content_arrangement(ContentArrangement::Dynamic).set_width(width as u16);
        table.set_constraints(columns.iter().map(|column| {
            ColumnConstraint::LowerBoundary(Width::Fixed(column.least_width() as u16 + 2))
        }));
    }
    table
        .column_iter_mut()
        .zip(columns)
        .filter(|(_, column)| column.numeric)
        .for_each(|(shown, _)| shown.set_cell_alignment(CellAlignment::Right));
    table
}

/// Every row and column, for a file or a pipe.
pub(super) fn write_whole(results: &mut Results, out: &mut impl Write) -> Result<(), Failure> {
    let (mut rows, mut written) = (Vec::new(), false);
    while let Some(batch) = results.next().transpose()? {
        rows.extend((0..batch.num_rows()).map(|index| row(&batch, index)));
        if rows.len() >= PAGE {
            writeln!(out, "{}", grid(&Column::all(results, &std::mem::take(&mut rows)), None))?;
            written = true;
        }
    }
    if !rows.is_empty() || !written {
        writeln!(out, "{}", grid(&Column::all(results, &rows), None))?;
    }
    Ok(())
}

/// A line for each value, with a blank one between rows.
pub(super) fn write_lines(results: &mut Results, out: &mut impl Write) -> Result<(), Failure> {
    let names =
        Vec::from_iter(results.schema().fields().iter().map(|field| printable(field.name())));
    let width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    for batch in results {
        let batch = batch?;
        for index in 0..batch.num_rows() {
            names.iter().zip(row(&batch, index)).try_for_each(|(name, value)| {
                writeln!(out, "{name:>width$} = {}", printable(&value.to_string()))
            })?;
            writeln!(out)?;
        }
    }
    Ok(())
}

/// The room on a terminal.
#[derive(Clone, Copy)]
pub(super) struct Screen {
    width: usize,
    most_rows: usize,
}

impl Screen {
    pub fn of_stdout(most_rows: usize) -> Option<Self> {
        io::stdout().is_terminal().then(|| Self {
            width: Table::new().width().filter(|&width| width > 0).unwrap_or(80).into(),
            most_rows,
        })
    }

    /// The first and last rows, in as many columns as fit.
    pub fn draw(self, results: &mut Results) -> Result<String, Failure> {
        let (mut first, mut last, mut total) = (Vec::new(), VecDeque::new(), 0);
        let (head, tail) = (self.most_rows.div_ceil(2), self.most_rows / 2);
        for batch in &mut *results {
            let batch = batch?;
            let start = head - first.len();
            let rows = batch.num_rows();
            first.extend((0..start.min(rows)).map(|index| row(&batch, index)));
            last.extend(
                (start.max(rows.saturating_sub(tail))..rows).map(|index| row(&batch, index)),
            );
            last.drain(..last.len().saturating_sub(tail));
            total += rows;
        }
        first.extend(last);
        let mut columns = Column::all(results, &first);
        for cell in columns.iter_mut().flat_map(|column| &mut column.cells) {
            if let Some((end, _)) = cell.char_indices().nth(LONGEST_TEXT) {
                cell.replace_range(end.., "…");
            }
        }
        let mut remarks = vec![counted(total, "row")];
        if total > first.len() {
            columns.iter_mut().for_each(|column| column.cells.insert(head, "⋮".into()));
            remarks.push(format!("{} shown (.maxrows sets that)", first.len()));
        }
        let drawn = self.fit(columns, &mut remarks);
        Ok(if total > 9 || total == 0 || remarks.len() > 1 {
            format!("{drawn}\n{}", remarks.join(", "))
        } else {
            drawn
        })
    }

    fn fit(self, mut columns: Vec<Column>, remarks: &mut Vec<String>) -> String {
        let span = |columns: &[Column], width: fn(&Column) -> usize| {
            columns.iter().map(|column| width(column) + 3).sum::<usize>() + 1
        };
        // Sentences read better under the table than squeezed into it.
        let crowded = columns.len() > 2 && span(&columns, Column::width) > self.width;
        let prose = columns
            .extract_if(1.., |column| crowded && column.is_prose())
            .last()
            .map(|prose| self.paragraphs(&prose.cells));
        if span(&columns, Column::least_width) > self.width && columns[0].cells.len() == 1 {
            let text = |name: &str, cells| Column { name: name.into(), numeric: false, cells };
            let (names, values) =
                columns.into_iter().map(|mut column| (column.name, column.cells.remove(0))).unzip();
            columns = vec![text("column", names), text("value", values)];
        }
        let all = columns.len();
        if span(&columns, Column::least_width) > self.width && all > 2 {
            let mut gap = 0;
            while columns.len() > 2 && span(&columns, Column::least_width) + 4 > self.width {
                gap = least_missed(&columns);
                columns.remove(gap);
            }
            remarks.push(format!("{} of {all} columns (.mode line shows all)", columns.len()));
            columns.insert(
                gap,
                Column {
                    name: "…".into(),
                    numeric: false,
                    cells: vec!["…".into(); columns[0].cells.len()],
                },
            );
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

//! Opens a workbook, and gives one sheet's cells that hold anything.

use std::fmt::Display;
use std::fs::File;
use std::io::BufReader;
use std::panic::{AssertUnwindSafe, catch_unwind};

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets, open_workbook};
use landql_core::{Context, Error, Options, Result};

use crate::import::cells::Notation;
use crate::import::input::Input;
use crate::import::options::stated_layer;
use crate::import::readers::layers;

/// How many cells show what a sheet holds. It is more than two rows can have.
const SAMPLED_CELLS: usize = 40_000;

type Workbook = Sheets<BufReader<File>>;

/// A row that holds anything.
pub(super) struct SheetRow {
    /// As a spreadsheet shows it, from 1.
    pub number: u64,
    /// In order of their columns. There is at least one.
    pub cells: Vec<SheetCell>,
}

#[derive(PartialEq)]
pub(super) struct SheetCell {
    pub column: usize,
    pub content: Content,
}

#[derive(PartialEq)]
pub(super) enum Content {
    Number(f64),
    /// Any other value too, as text.
    Text(String),
}

impl Content {
    /// `None` for a cell that is blank, or shows an error such as `#DIV/0!`.
    fn new(data: Data) -> Option<Self> {
        let text = match data {
            Data::Empty | Data::Error(_) => return None,
            Data::Int(number) => return Some(Self::Number(number as f64)),
            Data::Float(number) => return Some(Self::Number(number)),
            Data::Bool(flag) => flag.to_string(),
            Data::DateTime(time) => time_as_text(time),
            Data::DateTimeIso(time) => time.trim_end_matches("T00:00:00").into(),
            Data::String(text) | Data::DurationIso(text) => text.trim().into(),
        };
        (!text.is_empty()).then_some(Self::Text(text))
    }

    /// A number is written with all its digits, and a whole one without decimals.
    pub fn to_text(&self, notation: Notation) -> String {
        match (self, notation) {
            (Self::Text(text), _) => text.clone(),
            (Self::Number(number), Notation::Point) => number.to_string(),
            (Self::Number(number), Notation::Comma) => number.to_string().replace('.', ","),
        }
    }
}

/// A date as `2024-01-31`, a moment as `2024-01-31T09:30:00`, and a time or a duration as
/// `09:30:00`. All are stored as a number of days.
fn time_as_text(time: ExcelDateTime) -> String {
    let days = time.as_f64();
    if time.is_duration() || days < 1.0 {
        let sign = if days < 0.0 { "-" } else { "" };
        let seconds = (days.abs() * 86_400.0).round() as u64;
        return format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }

    let (year, month, day, hour, minute, second, _) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    if days.fract() == 0.0 { date } else { format!("{date}T{hour:02}:{minute:02}:{second:02}") }
}

fn damaged(error: impl Display) -> Error {
    Error::data(format!("it cannot be read as a workbook ({error})")).help(
        "it may be cut short, or be of another format than its name says; save it again as .xlsx \
        or CSV",
    )
}

/// The rows of the sheet that the option `layer` names, or else of the only one with a table.
pub(super) fn read(input: &Input, options: &Options, context: &Context) -> Result<Vec<SheetRow>> {
    let file = input.local()?;
    let read = || {
        let mut workbook = if input.is(&[".xls"]) {
            Sheets::Xls(open_workbook(&file.path).map_err(damaged)?)
        } else if input.is(&[".ods"]) {
            Sheets::Ods(open_workbook(&file.path).map_err(damaged)?)
        } else {
            Sheets::Xlsx(open_workbook(&file.path).map_err(damaged)?)
        };

        let names = candidate_sheets(&mut workbook, options, context)?;
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let name = &names[layers::choose(&names, "sheet", options)?];
        rows_of(&mut workbook, name, usize::MAX, context)
    };

    // The parsers can panic on a damaged workbook, which is one more bad file.
    catch_unwind(AssertUnwindSafe(read)).map_err(|_| damaged("it is damaged"))?
}

/// The sheets to choose from. One that is hidden or blank is read only if it is asked for, and so
/// is one of mere notes if there is a table on another.
fn candidate_sheets(
    workbook: &mut Workbook,
    options: &Options,
    context: &Context,
) -> Result<Vec<String>> {
    let is_stated = stated_layer(options)?.is_some();
    let mut sheets = workbook.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    if is_stated || sheets.len() == 1 {
        return Ok(sheets.into_iter().map(|sheet| sheet.name).collect());
    }

    let mut tables = Vec::new();
    let mut notes = Vec::new();
    for sheet in sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible) {
        // A table has a header and a row, each with more than one cell.
        let rows = rows_of(workbook, &sheet.name, SAMPLED_CELLS, context)?;
        if rows.iter().filter(|row| row.cells.len() > 1).count() > 1 {
            tables.push(sheet.name);
        } else if !rows.is_empty() {
            notes.push(sheet.name);
        }
    }
    if tables.is_empty() {
        return Ok(notes);
    }

    for name in notes {
        context.note(format!("passed over the sheet {name}, which OPTIONS (layer = ...) can name"));
    }
    Ok(tables)
}

/// A sheet's rows, or enough of them to have `limit` cells.
fn rows_of(
    workbook: &mut Workbook,
    sheet: &str,
    limit: usize,
    context: &Context,
) -> Result<Vec<SheetRow>> {
    let mut cells = Vec::new();
    if let Sheets::Xlsx(workbook) = workbook {
        // Cell by cell, one stray value far from the table does not make a vast grid of blanks.
        let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
        while cells.len() < limit
            && let Some(cell) = reader.next_cell().map_err(damaged)?
        {
            context.check()?;
            let content = Content::new(cell.get_value().clone().into());
            cells.extend(content.map(|content| (cell.get_position(), content)));
        }
    } else {
        let range = workbook.worksheet_range(sheet).map_err(damaged)?;
        let (top, left) = range.start().unwrap_or_default();
        for (row, column, data) in range.used_cells() {
            let position = (top + row as u32, left + column as u32);
            cells.extend(Content::new(data.clone()).map(|content| (position, content)));
        }
    }
    cells.sort_by_key(|(position, _)| *position);

    let mut rows: Vec<SheetRow> = Vec::new();
    for ((row, column), content) in cells {
        let number = u64::from(row) + 1;
        let cell = SheetCell { column: column as usize, content };
        match rows.last_mut().filter(|last| last.number == number) {
            Some(last) => last.cells.push(cell),
            None => rows.push(SheetRow { number, cells: vec![cell] }),
        }
    }
    Ok(rows)
}

//! Works out from the start of a text file how it is delimited, where its header is, and how it
//! writes numbers.
//!
//! A header is looked for with each likely delimiter. Of those that give two or more columns, the
//! one with the earliest header wins, and then the one with the most columns.

use std::cmp::Reverse;
use std::io::Read;

use landql_core::{Error, Options, Result, Value};

use super::quotes::{Quoting, quotes_sparingly, quotings};
use crate::import::cells::{Cell, Notation, ambiguous_number, is_ambiguous};

/// How many records are looked at for the delimiter, the header and the decimal mark.
const SNIFFED_RECORDS: usize = 200;

/// How many are looked at for what the columns hold.
pub(super) const HEAD_RECORDS: usize = 5000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub terminator: u8,
    /// Lines that are passed over unread.
    pub skipped_lines: usize,
    pub notation: Notation,
    /// Whether it quotes only where it must, so that a quoted cell is text.
    pub quotes_sparingly: bool,
}

impl Dialect {
    pub fn parser<R: Read>(self, input: R) -> csv::Reader<R> {
        csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(1 << 18)
            .delimiter(self.delimiter)
            .terminator(csv::Terminator::Any(self.terminator))
            .from_reader(input)
    }

    /// The bytes that end a cell.
    pub fn cell_ends(self) -> [u8; 2] {
        [self.delimiter, self.terminator]
    }

    /// What follows the skipped lines.
    fn body(self, text: &str) -> &str {
        let mut parts = text.splitn(self.skipped_lines + 1, char::from(self.terminator));
        parts.nth(self.skipped_lines).unwrap_or_default()
    }

    /// The first records that hold anything, after the skipped lines.
    fn records(self, text: &str, limit: usize) -> Vec<Vec<String>> {
        self.parser(self.body(text).as_bytes())
            .into_records()
            .flatten()
            .map(|record| record.iter().map(|cell| cell.trim().to_owned()).collect::<Vec<_>>())
            .filter(|record| width(record) > 0)
            .take(limit)
            .collect()
    }

    /// How many columns the rows have. Only the later records count, as titles come first.
    fn usual_width(self, text: &str) -> Option<usize> {
        let records = self.records(text, SNIFFED_RECORDS);
        let mut widths: Vec<usize> =
            records[records.len() / 2..].iter().map(|record| width(record)).collect();
        widths.sort_unstable();
        Some(widths.chunk_by(usize::eq).max_by_key(|run| run.len())?[0])
    }

    /// The first lines that hold anything, each with its index and the record that starts there.
    fn filled_lines(self, text: &str) -> impl Iterator<Item = (usize, Vec<String>)> {
        let is_content =
            move |letter: char| !letter.is_whitespace() && letter != char::from(self.delimiter);
        text.split(char::from(self.terminator))
            .enumerate()
            .skip(self.skipped_lines)
            .filter(move |(_, line)| line.contains(is_content))
            .take(SNIFFED_RECORDS)
            .filter_map(move |(index, _)| {
                let record = Self { skipped_lines: index, ..self }.records(text, 1).pop()?;
                Some((index, record))
            })
    }

    /// The index of the header's line, above rows of so many columns.
    ///
    /// The header is the first line that fills most of a row's width; titles and comments do not.
    fn find_header(self, text: &str, columns: usize) -> Option<usize> {
        let mut lines = self.filled_lines(text);
        let mut sparse_above = None;
        let (line, record) = loop {
            let (line, record) = lines.next()?;
            if 2 * record.iter().filter(|cell| !cell.is_empty()).count() > columns {
                break (line, record);
            }
            sparse_above = Some((line, record));
        };

        // In a narrow table a title can fill most of the width. So one such line is passed over if
        // it is too short for the rows, and the next holds names and nothing else.
        let is_number = |cell: &String| cell.parse::<f64>().is_ok();
        if record.len() < columns
            && let Some((next_line, names)) = lines.next()
            && names.len() >= columns
            && !names.iter().any(is_number)
        {
            return Some(next_line);
        }

        // A line of values is no header, so the sparse one above it must be. But a long line of
        // numbers may be a header, as axes may be named 0, 1, 2.
        if let Some((line_above, names)) = sparse_above
            && names.len() >= columns
            && record.len() < 16
            && is_number(&record[0])
        {
            return Some(line_above);
        }
        Some(line)
    }
}

/// A record's length without its empty last cells.
fn width(record: &[String]) -> usize {
    record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// The start of a file as one dialect reads it.
pub(super) struct Head {
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Head {
    pub fn sniff(mut text: &str, is_whole_file: bool, options: &Options) -> Result<Self> {
        if text.contains('\0') {
            return Err(Error::data("it is neither Parquet nor text in UTF-8")
                .help("save the table as CSV (UTF-8) or Parquet"));
        }

        // Rows end in a line feed, bar those from old Macs; a stray one may be in a quoted cell.
        let is_old_mac = text.matches('\r').count() > 2 * text.matches('\n').count();
        let terminator = if is_old_mac { b'\r' } else { b'\n' };
        if !is_whole_file {
            // The last line is cut short.
            text = text.rsplit_once(char::from(terminator)).map_or("", |(lines, _)| lines);
        }

        let Some(mut dialect) = best_dialect(text, terminator, options)? else {
            let why =
                if is_whole_file { "it is empty" } else { "its first lines are over 8 MiB long" };
            return Err(Error::data(why));
        };
        let mut rows = dialect.records(text, HEAD_RECORDS);
        let mut names = rows.remove(0);
        let body = dialect.body(text);
        dialect.quotes_sparingly = quotes_sparingly(body, names.len(), dialect.cell_ends());

        // R's write.table quotes every name, and leaves out the one for its rows' names.
        let mut first_cells = quotings(body, dialect.cell_ends()).take(names.len() + 1);
        if rows.iter().all(|row| row.len() == names.len() + 1)
            && rows.iter().any(|row| width(row) > names.len())
            && first_cells.all(|cell| matches!(cell, Quoting::Quoted(_)))
        {
            names.insert(0, String::new());
        }

        dialect.notation = match options.choice("decimal", &[".", ","])? {
            Some(",") => Notation::Comma,
            Some(_) => Notation::Point,
            None => infer_notation(&names, &rows, dialect.delimiter)?,
        };

        let is_decimal = |name: &&String| matches!(dialect.notation.read(name), Cell::Float(_));
        if 2 * names.iter().filter(is_decimal).count() > names.len() {
            let line = dialect.skipped_lines + 1;
            let message = format!("line {line} holds numbers, where the columns' names should be");
            return Err(Error::data(message).help("add a header"));
        }
        Ok(Self { dialect, names, rows })
    }
}

/// The delimiter and the header's line that suit the text best. `None` if it has no header.
fn best_dialect(text: &str, terminator: u8, options: &Options) -> Result<Option<Dialect>> {
    let delimiters = match options.get("delimiter", "one character", parse_delimiter)? {
        Some(stated) => vec![stated],
        None => b",;\t|".to_vec(),
    };
    let stated_skip = options.count("skip", 0..=10_000)?;

    let mut candidates = Vec::new();
    for delimiter in delimiters {
        let mut dialect = Dialect {
            delimiter,
            terminator,
            skipped_lines: stated_skip.unwrap_or(0),
            notation: Notation::Point,
            quotes_sparingly: false,
        };
        let Some(columns) = dialect.usual_width(text) else { continue };
        let Some(header_line) = dialect.find_header(text, columns) else { continue };
        dialect.skipped_lines = stated_skip.unwrap_or(header_line);
        candidates.push((dialect, columns));
    }

    // A quotation that opens inside a name shows that its cell began there.
    let is_miscut =
        |name: &String| [",\"", ";\"", "\t\"", "|\""].iter().any(|cut| name.contains(cut));
    let best = candidates.into_iter().min_by_key(|&(dialect, columns)| {
        let names = dialect.records(text, 1).pop().unwrap_or_default();
        let widest_first = Reverse((columns, names.len()));
        (names.iter().any(is_miscut), columns < 2, dialect.skipped_lines, widest_first)
    });
    Ok(best.map(|(dialect, _)| dialect))
}

fn parse_delimiter(value: &Value) -> Option<u8> {
    match value.as_str()?.as_bytes() {
        b"\\t" | b"tab" => Some(b'\t'),
        &[byte] if !b"\"\n\r".contains(&byte) => Some(byte),
        _ => None,
    }
}

/// The decimal mark, by a vote among the cells that are numbers with only one of the two.
fn infer_notation(names: &[String], rows: &[Vec<String>], delimiter: u8) -> Result<Notation> {
    let mut points = 0;
    let mut commas = 0;
    let mut first_ambiguous = None;
    let cells = rows.iter().take(SNIFFED_RECORDS).flat_map(|row| row.iter().zip(names));
    for (cell, name) in cells.filter(|(cell, _)| cell.contains(['.', ','])) {
        let is_number = |notation: Notation| notation.read(cell).number().is_some();
        match (is_number(Notation::Point), is_number(Notation::Comma)) {
            (true, false) => points += 1,
            (false, true) => commas += 1,
            _ if first_ambiguous.is_none() && is_ambiguous(cell) => {
                first_ambiguous = Some((cell, name));
            }
            _ => {}
        }
    }
    if points + commas > 0 {
        return Ok(if commas > points { Notation::Comma } else { Notation::Point });
    }

    // Semicolons suggest decimal commas. Without them, `1.234` is taken to have decimals.
    let has_semicolons = delimiter == b';';
    if let Some((cell, name)) = first_ambiguous
        && (has_semicolons || cell.contains(','))
    {
        return Err(ambiguous_number(cell).in_cell(format_args!("its first rows"), name));
    }
    Ok(if has_semicolons { Notation::Comma } else { Notation::Point })
}

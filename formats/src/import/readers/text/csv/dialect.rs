//! Works out from the start of a text file how it is delimited, where its header is, and how it
//! writes numbers.
//!
//! A header is looked for with each likely delimiter. Of those that give two or more columns, the
//! one with the earliest header wins, and then the one with the most columns.

use std::cmp::Reverse;

use landql_core::{Error, Options, Result, Value};

use super::quotes::{Quoting, quotes_sparingly, quotings};
use super::records::Records;
use crate::import::cells::Notation;
use crate::import::input::ENCODING_HELP;
use crate::import::readers::text::head::{self, HEAD_RECORDS, SNIFFED_RECORDS, width};

/// A header may start with this even if it is not at the start of its file.
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";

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
        let body = self.body(text);
        let body = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
        let mut records = Records::new(body, self.cell_ends(), 1);

        let mut filled = Vec::new();
        while filled.len() < limit
            && let Some(record) = records.next()
        {
            let cells: Vec<String> = record.cells().map(|cell| cell.trim().to_owned()).collect();
            if width(&cells) > 0 {
                filled.push(cells);
            }
        }
        filled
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
                .help(format!("if it is text, {ENCODING_HELP}; or save it as CSV or Parquet")));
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

        // Semicolons suggest decimal commas.
        let likelier = if dialect.delimiter == b';' { Notation::Comma } else { Notation::Point };
        let cells = rows.iter().take(SNIFFED_RECORDS).flat_map(|row| row.iter().zip(&names));
        dialect.notation = head::notation(cells, likelier, options)?;

        let line = dialect.skipped_lines + 1;
        head::refuse_numbers(&names, dialect.notation, format_args!("line {line}"))?;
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
        let records = dialect.records(text, SNIFFED_RECORDS);
        let Some(columns) = head::usual_width(&records) else { continue };
        let Some(header_line) = head::find_header(dialect.filled_lines(text), columns) else {
            continue;
        };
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

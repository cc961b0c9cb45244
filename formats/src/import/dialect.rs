//! Works out from the start of a text file how it is delimited, where its header is, and how it
//! writes numbers.

use std::cmp::Reverse;

use landql_core::words::excerpt;
use landql_core::{Error, Options, Result};

use super::cell::{Cell, Notation, is_ambiguous};
use super::quoting::{Written, is_sparing, written};

/// How many records are looked at for the delimiter and the header, and for what the columns hold.
const RECORDS: usize = 200;
pub(super) const HEAD_RECORDS: usize = 5000;

#[derive(Debug, Clone, Copy)]
pub(super) struct Dialect {
    pub delimiter: u8,
    pub terminator: u8,
    /// Lines that are passed over unread.
    pub skipped_lines: usize,
    pub notation: Notation,
    /// Whether it quotes only where it must, so that a quoted cell is text.
    pub sparing: bool,
}

/// The start of a file as one dialect reads it.
pub(super) struct Head {
    pub dialect: Dialect,
    pub names: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Dialect {
    pub fn reader<R: std::io::Read>(self, input: R) -> csv::Reader<R> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).buffer_capacity(1 << 18);
        builder
            .delimiter(self.delimiter)
            .terminator(csv::Terminator::Any(self.terminator))
            .from_reader(input)
    }

    /// The bytes that end a cell.
    pub fn ends(self) -> [u8; 2] {
        [self.delimiter, self.terminator]
    }

    /// What follows the skipped lines.
    fn body(self, text: &str) -> &str {
        let mut parts = text.splitn(self.skipped_lines + 1, char::from(self.terminator));
        parts.nth(self.skipped_lines).unwrap_or_default()
    }

    /// The records that hold anything, after the skipped lines.
    fn records(self, text: &str, most: usize) -> Vec<Vec<String>> {
        let records = self
            .reader(self.body(text).as_bytes())
            .into_records()
            .flatten()
            .map(|record| Vec::from_iter(record.iter().map(|cell| cell.trim().to_owned())));
        records.filter(|record| width(record) > 0).take(most).collect()
    }

    /// The line of the header, and how many columns the rows have.
    ///
    /// The header is the first line that fills most of a row's width; titles and comments do not.
    /// In a narrow table a title can, so one such line is passed over if it is too short for the
    /// rows and the next holds names and nothing else.
    fn find_header(self, text: &str) -> Option<(usize, usize)> {
        let records = self.records(text, RECORDS);
        let mut widths =
            Vec::from_iter(records[records.len() / 2..].iter().map(|record| width(record)));
        widths.sort_unstable();
        let usual = widths.chunk_by(usize::eq).max_by_key(|same| same.len())?[0];
        let lines = text.split(char::from(self.terminator)).enumerate().skip(self.skipped_lines);
        let filled = lines.filter(|(_, line)| {
            line.contains(|letter: char| {
                !letter.is_whitespace() && letter != char::from(self.delimiter)
            })
        });
        let mut lines = filled.take(RECORDS).filter_map(|(skipped_lines, _)| {
            Some((skipped_lines, Self { skipped_lines, ..self }.records(text, 1).pop()?))
        });
        let is_names = |record: &[String]| {
            record.len() >= usual && !record.iter().any(|cell| cell.parse::<f64>().is_ok())
        };
        let mut above = None;
        let (line, record) = lines.find(|(line, record)| {
            let wide = 2 * record.iter().filter(|cell| !cell.is_empty()).count() > usual;
            above = if wide { above } else { Some((*line, record.len())) };
            wide
        })?;
        // A line of values is no header, so the sparse one above it must be. Axes may be named 0,
        // 1, 2.
        let is_values = record.iter().any(|cell| cell.parse::<f64>().is_ok()) && record.len() < 16;
        Some(match (lines.next(), above) {
            (Some((next, names)), _) if record.len() < usual && is_names(&names) => (next, usual),
            (_, Some((above, cells)))
                if is_values && cells >= usual && record[0].parse::<f64>().is_ok() =>
            {
                (above, usual)
            }
            _ => (line, usual),
        })
    }
}

/// A record's length without its empty last cells.
fn width(record: &[String]) -> usize {
    record.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

impl Head {
    /// `whole` says whether the text is all of the file.
    pub fn sniff(text: &str, whole: bool, options: &Options) -> Result<Self> {
        if text.contains('\0') {
            return Err(Error::data("it is neither Parquet nor text in UTF-8")
                .help("save the table as CSV (UTF-8) or Parquet"));
        }
        let one_byte = |value: &landql_core::Value| match value.as_str()?.as_bytes() {
            b"\\t" | b"tab" => Some(b'\t'),
            &[byte] if !b"\"\n\r".contains(&byte) => Some(byte),
            _ => None,
        };
        let delimiters = options
            .get("delimiter", "one character", one_byte)?
            .map_or(b",;\t|".to_vec(), |given| vec![given]);
        let skip = options.count("skip", 0..=10_000)?;
        // Rows end in a line feed, bar those from old Macs; a stray one may be in a quoted cell.
        let terminator =
            if text.matches('\r').count() > 2 * text.matches('\n').count() { b'\r' } else { b'\n' };
        let text = if whole {
            text
        } else {
            text.rsplit_once(char::from(terminator)).map_or("", |(lines, _)| lines)
        };
        let candidates = delimiters.into_iter().filter_map(|delimiter| {
            let dialect = Dialect {
                delimiter,
                terminator,
                skipped_lines: skip.unwrap_or(0),
                notation: Notation::Point,
                sparing: false,
            };
            dialect.find_header(text).map(|(line, columns)| {
                (Dialect { skipped_lines: skip.unwrap_or(line), ..dialect }, columns)
            })
        });
        let best = candidates.min_by_key(|&(dialect, columns)| {
            let names = dialect.records(text, 1).pop().unwrap_or_default();
            // A quotation that opens inside a name shows that its cell began there.
            let miscut =
                |name: &String| [",\"", ";\"", "\t\"", "|\""].iter().any(|cut| name.contains(cut));
            let widths = Reverse((columns, names.len()));
            (names.iter().any(miscut), columns < 2, dialect.skipped_lines, widths)
        });
        let (mut dialect, _) = best.ok_or_else(|| {
            Error::data(if whole { "it is empty" } else { "its first lines are over 8 MiB long" })
        })?;
        let mut rows = dialect.records(text, HEAD_RECORDS);
        let mut names = rows.remove(0);
        let body = dialect.body(text);
        dialect.sparing = is_sparing(body, names.len(), dialect.ends());
        // R's write.table quotes every name, and leaves out the one for its rows' names.
        let mut quoted = written(body, dialect.ends()).take(names.len() + 1);
        if rows.iter().all(|row| row.len() == names.len() + 1)
            && rows.iter().any(|row| width(row) > names.len())
            && quoted.all(|cell| matches!(cell, Written::Quoted(_)))
        {
            names.insert(0, String::new());
        }
        dialect.notation = match options.choice("decimal", &[".", ","])? {
            Some(",") => Notation::Comma,
            Some(_) => Notation::Point,
            None => notation(&names, &rows[..rows.len().min(RECORDS)], dialect.delimiter)?,
        };
        let is_decimal = |name: &&String| matches!(dialect.notation.read(name), Cell::Float(_));
        if 2 * names.iter().filter(is_decimal).count() > names.len() {
            return Err(Error::data(format!(
                "line {} holds numbers, where the columns' names should be",
                dialect.skipped_lines + 1
            ))
            .help("add a header"));
        }
        Ok(Self { dialect, names, rows })
    }
}

fn notation(names: &[String], rows: &[Vec<String>], delimiter: u8) -> Result<Notation> {
    let (mut points, mut commas, mut ambiguous) = (0, 0, None);
    let cells = rows.iter().flat_map(|row| row.iter().zip(names));
    for (cell, name) in cells.filter(|(cell, _)| cell.contains(['.', ','])) {
        match [Notation::Point, Notation::Comma].map(|way| way.read(cell).number().is_some()) {
            [true, false] => points += 1,
            [false, true] => commas += 1,
            _ => ambiguous = ambiguous.or(is_ambiguous(cell).then_some((cell, name))),
        }
    }
    match ambiguous {
        _ if points + commas > 0 => {
            Ok(if commas > points { Notation::Comma } else { Notation::Point })
        }
        Some((cell, name)) if delimiter == b';' || cell.contains(',') => {
            Err(undecided(cell).in_cell(format_args!("its first rows"), name))
        }
        _ => Ok(if delimiter == b';' { Notation::Comma } else { Notation::Point }),
    }
}

pub(super) fn undecided(cell: &str) -> Error {
    Error::data(format!("'{}' could have decimals or thousands", excerpt(cell, 30)))
        .help("say which mark is the decimal one: OPTIONS (decimal = ',') or (decimal = '.')")
}

//! Reads CSV and its kin, plain or compressed, as columns of text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray, StringArray, StringBuilder};
use encoding_rs_io::DecodeReaderBytes;
use landql_storage::Watch;

use super::cell::Notation;
use super::dialect::{Dialect, Head};
use super::source::{Raw, Source, has_ending};
use crate::context::Context;
use crate::export::unguard;
use crate::plan::Options;
use crate::{Error, Result};

/// How much of a file's start is looked at for its dialect, and so the limit on its first lines.
const HEAD_BYTES: u64 = 8 << 20;

/// About how much text makes a batch, and the most that one row may have.
const BATCH_BYTES: usize = 16 << 20;
const LONGEST_ROW: usize = 64 << 20;

pub(super) struct Delimited {
    path: PathBuf,
    bytes: u64,
    dialect: Dialect,
    names: Vec<String>,
    head: Vec<ArrayRef>,
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::data(format!("it cannot be read: {error}"))
}

/// Calls `read` with a file's text, and with the file itself, whose position is the progress.
fn with_text<T>(path: &Path, read: impl FnOnce(&mut dyn BufRead, &File) -> Result<T>) -> Result<T> {
    let file = File::open(path)?;
    let decoded =
        |bytes: &mut dyn Read| read(&mut BufReader::new(DecodeReaderBytes::new(bytes)), &file);
    if has_ending(path, &[".gz"]) {
        return decoded(&mut flate2::read::MultiGzDecoder::new(&file));
    }
    if !has_ending(path, &[".zip"]) {
        return decoded(&mut &file);
    }
    let mut archive = zip::ZipArchive::new(&file).map_err(unreadable)?;
    let is_table = |name: &&str| {
        !name.starts_with("__MACOSX") && has_ending(Path::new(name), &[".csv", ".tsv", ".tab"])
    };
    match &Vec::from_iter(archive.file_names().filter(is_table).map(str::to_owned))[..] {
        [name] => decoded(&mut archive.by_name(name).map_err(unreadable)?),
        names => Err(Error::data(format!("the archive holds {} CSV files, not one", names.len()))
            .help("unzip it, and import the files")),
    }
}

impl Delimited {
    pub fn open(path: &Path, options: &Options, context: &Context) -> Result<Self> {
        let mut start = Vec::new();
        with_text(path, |text, _| {
            text.take(HEAD_BYTES).read_to_end(&mut start).map_err(unreadable)
        })?;
        let Head { dialect, mut names, rows } = Head::sniff(
            &String::from_utf8_lossy(&start),
            (start.len() as u64) < HEAD_BYTES,
            options,
        )?;
        if dialect.skipped_lines > 0 {
            context.note(format!(
                "the header is taken to be line {}; OPTIONS (skip = n) says how \
                many lines are above it",
                dialect.skipped_lines + 1
            ));
        }
        let cell = |row: &Vec<String>, column: usize| {
            row.get(column).filter(|cell| !cell.is_empty()).cloned()
        };
        // A delimiter at the end of each line adds no column.
        while names.last().is_some_and(String::is_empty)
            && rows.iter().all(|row| cell(row, names.len() - 1).is_none())
        {
            names.pop();
        }
        let head = (0..names.len())
            .map(|column| {
                Arc::new(StringArray::from_iter(rows.iter().map(|row| cell(row, column)))) as _
            })
            .collect();
        let names = names.iter().map(|name| unguard(name).to_owned()).collect();
        Ok(Self { path: path.into(), bytes: path.metadata()?.len(), dialect, names, head })
    }

    /// What is wrong with a record's shape, if anything. A short one just lacks its last values.
    fn misshapen(&self, record: &csv::StringRecord) -> Option<String> {
        let columns = self.names.len();
        let swallowed = record.iter().next_back().is_some_and(|last| {
            let whole_rows = || {
                last.bytes().filter(|&byte| byte == self.dialect.delimiter).count() + 1
                    >= columns.max(2)
            };
            last.trim_end().contains(char::from(self.dialect.terminator))
                && (record.len() < columns || whole_rows())
        });
        if swallowed {
            return Some("a quotation mark opens here and is never closed".into());
        }
        record
            .iter()
            .skip(columns)
            .any(|cell| !cell.trim().is_empty())
            .then(|| format!("it has {} cells, but the header has {columns}", record.len()))
    }
}

/// Fails a reader that is asked for too much before it is next reset, so that one endless row
/// cannot take all the memory.
struct Bounded<R> {
    inner: R,
    since_reset: usize,
    ended: bool,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.since_reset > LONGEST_ROW {
            return Err(io::Error::other(
                "the row is over 64 MiB long; a quotation mark may be unclosed",
            ));
        }
        self.inner
            .read(buffer)
            .inspect(|&read| (self.since_reset, self.ended) = (self.since_reset + read, read == 0))
    }
}

impl Source for Delimited {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        Ok(std::mem::take(&mut self.head))
    }

    fn notation(&self) -> Option<Notation> {
        Some(self.dialect.notation)
    }

    fn steps(&self) -> u64 {
        self.bytes
    }

    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let Dialect { terminator, skipped_lines, .. } = self.dialect;
        with_text(&self.path, |text, mut file| {
            (0..skipped_lines)
                .try_for_each(|_| text.skip_until(terminator).map(drop))
                .map_err(unreadable)?;
            let mut reader =
                self.dialect.reader(Bounded { inner: text, since_reset: 0, ended: false });
            let mut columns = Vec::from_iter(
                (0..self.names.len()).map(|column| wanted(column).then(StringBuilder::new)),
            );
            let (mut record, mut line, mut reported, mut more) =
                (csv::StringRecord::new(), skipped_lines as u64, 0, true);
            let mut total = None;
            while more {
                let (mut numbers, mut faults, mut bytes) = (Vec::new(), Vec::new(), 0);
                while bytes < BATCH_BYTES && numbers.len() < 65_536 {
                    reader.get_mut().since_reset = 0;
                    more = reader.read_record(&mut record).map_err(|error| match error.kind() {
                        csv::ErrorKind::Utf8 { .. } => {
                            Error::data(format!("line {} is not UTF-8", line + 1))
                                .help("save the file as CSV (UTF-8)")
                        }
                        _ => Error::data(format!("line {}: {error}", line + 1)),
                    })?;
                    if !more {
                        break;
                    }
                    // The reader counts line feeds, those of blank lines included. The last row may lack one.
                    let inner = record.as_slice().matches(char::from(terminator)).count() as u64;
                    let first = (line + 1).max(
                        (skipped_lines as u64 + reader.position().line())
                            .saturating_sub(u64::from(!reader.get_ref().ended) + inner),
                    );
                    line = first + inner;
                    let is_header = record.iter().zip(&self.names).all(|(cell, name)| {
                        unguard(cell.trim().trim_start_matches('\u{feff}')) == name
                    });
                    if record.as_slice().trim().is_empty()
                        || (is_header && record.len() >= self.names.len())
                    {
                        continue;
                    }
                    faults.extend(self.misshapen(&record).map(|why| (numbers.len(), why)));
                    for (index, column) in columns
                        .iter_mut()
                        .enumerate()
                        .filter_map(|(index, column)| Some((index, column.as_mut()?)))
                    {
                        column.append_option(
                            record
                                .get(index)
                                .map(str::trim)
                                .filter(|cell| !cell.is_empty())
                                .map(unguard),
                        );
                    }
                    if ["total", "totals", "grand total", "sum"]
                        .iter()
                        .any(|word| record[0].trim().eq_ignore_ascii_case(word))
                    {
                        total = Some(first);
                    }
                    numbers.push(first);
                    bytes += record.as_slice().len() + 4 * self.names.len();
                }
                let position = file.stream_position()?;
                context
                    .advance(position.saturating_sub(std::mem::replace(&mut reported, position)))?;
                let finish = |column: &mut Option<StringBuilder>| -> ArrayRef {
                    column.as_mut().map_or_else(
                        || Arc::new(NullArray::new(numbers.len())) as _,
                        |column| Arc::new(column.finish()) as _,
                    )
                };
                each(Raw {
                    columns: columns.iter_mut().map(finish).collect(),
                    numbers,
                    unit: "line",
                    faults,
                })?;
            }
            if total == Some(line) {
                context.note(format!(
                    "line {line} looks like a row of totals; check that it is not in the table"
                ));
            }
            Ok(())
        })
    }
}

//! Cuts CSV into records and cells, without copying them.
//!
//! Only three bytes matter: the delimiter, the terminator and the quotation mark. They are found 64
//! bytes at a time, and the bytes between them are never looked at. Cells stay as they are written,
//! since their quotation marks may say that they are text.

use std::borrow::Cow;

/// Follows the quotation marks of a text that starts with a record.
///
/// A mark opens a quotation only at the start of a cell, and elsewhere is a letter like any other.
/// A doubled mark reads as one quotation that closes and another that opens.
#[derive(Default)]
pub(super) struct Quotation {
    pub is_open: bool,
    /// Just after the mark that closed the last one.
    closed_at: usize,
}

impl Quotation {
    /// Takes in the mark that is at `position` in `text`.
    #[inline]
    pub fn add_mark(&mut self, text: &[u8], position: usize, cell_ends: [u8; 2]) {
        if self.is_open {
            self.is_open = false;
            self.closed_at = position + 1;
        } else {
            self.is_open = position == self.closed_at || cell_ends.contains(&text[position - 1]);
        }
    }
}

/// Where the first quotation mark is. Cells are too short for `str::find` to be quick.
#[inline]
pub(super) fn find_mark(text: &str) -> Option<usize> {
    text.bytes().position(|byte| byte == b'"')
}

/// A cell without the quotation marks round it, and with any that are doubled made single.
pub(super) fn unquoted(written: &str) -> Cow<'_, str> {
    let Some(mut rest) = written.strip_prefix('"') else { return written.into() };
    let mut text = Cow::Borrowed("");
    while let Some(mark) = find_mark(rest) {
        text += &rest[..mark];
        let after = &rest[mark + 1..];
        let Some(reopened) = after.strip_prefix('"') else { return text + after };
        text += "\"";
        rest = reopened;
    }
    text + rest
}

#[derive(Clone, Copy)]
pub(super) struct Record<'a> {
    /// The whole text that it is a part of.
    text: &'a str,
    /// Where each cell starts, and then where another would.
    starts: &'a [usize],
    /// The line that it starts on.
    pub line: u64,
    pub has_quotes: bool,
    /// Whether a quoted cell has a line's end in it.
    pub spans_lines: bool,
}

impl<'a> Record<'a> {
    /// How many cells it has, which is at least one.
    pub fn width(self) -> usize {
        self.starts.len() - 1
    }

    /// A cell with any quotation marks.
    #[inline]
    pub fn written(self, column: usize) -> &'a str {
        &self.text[self.starts[column]..self.starts[column + 1] - 1]
    }

    /// Each cell, [`unquoted`].
    pub fn cells(self) -> impl Iterator<Item = Cow<'a, str>> {
        (0..self.width()).map(move |column| unquoted(self.written(column)))
    }
}

/// The records of a text. An empty line is none.
pub(super) struct Records<'a> {
    text: &'a str,
    cell_ends: [u8; 2],
    syntax: SyntaxBytes<'a>,
    /// Where the next record starts, and on which line.
    position: usize,
    line: u64,
    /// Those of the latest record.
    starts: Vec<usize>,
}

impl<'a> Records<'a> {
    /// `cell_ends` are the delimiter and the terminator.
    pub fn new(text: &'a str, cell_ends: [u8; 2], first_line: u64) -> Self {
        let syntax = SyntaxBytes::new(text.as_bytes(), cell_ends);
        Self { text, cell_ends, syntax, position: 0, line: first_line, starts: Vec::new() }
    }

    pub fn next(&mut self) -> Option<Record<'_>> {
        let bytes = self.text.as_bytes();
        let [delimiter, terminator] = self.cell_ends;
        while *bytes.get(self.position)? == terminator {
            self.syntax.next();
            self.position += 1;
            self.line += 1;
        }

        self.starts.clear();
        self.starts.push(self.position);
        let mut quotation = Quotation::default();
        let mut has_quotes = false;
        let mut lines = 1;
        let mut end = bytes.len();
        for position in &mut self.syntax {
            let byte = bytes[position];
            if byte == b'"' {
                quotation.add_mark(bytes, position, self.cell_ends);
                has_quotes = true;
            } else if quotation.is_open {
                lines += u64::from(byte == terminator);
            } else if byte == delimiter {
                self.starts.push(position + 1);
            } else {
                end = position;
                break;
            }
        }

        let line = self.line;
        self.line += lines;
        self.position = end + 1;
        self.starts.push(self.position);
        let starts = &self.starts;
        Some(Record { text: self.text, starts, line, has_quotes, spans_lines: lines > 1 })
    }
}

/// The positions of a text's quotation marks, and of the bytes that end its cells.
pub(super) struct SyntaxBytes<'a> {
    text: &'a [u8],
    cell_ends: [u8; 2],
    /// Where the next 64 bytes start.
    next_block: usize,
    /// A bit for each of those in the present block that is yet to be given.
    found_in_block: u64,
}

impl<'a> SyntaxBytes<'a> {
    pub fn new(text: &'a [u8], cell_ends: [u8; 2]) -> Self {
        Self { text, cell_ends, next_block: 0, found_in_block: 0 }
    }

    /// A bit for each of them in the first 64 bytes of `rest`.
    #[inline(never)]
    fn find_in_block(&self, rest: &[u8]) -> u64 {
        let block = rest.first_chunk::<64>().copied().unwrap_or_else(|| {
            // This byte is never in UTF-8.
            let mut padded = [0xff; 64];
            padded[..rest.len()].copy_from_slice(rest);
            padded
        });

        // Without branches, this loop becomes a few SIMD comparisons.
        let [delimiter, terminator] = self.cell_ends;
        let mut flags = [0; 64];
        for (flag, byte) in flags.iter_mut().zip(block) {
            *flag = u8::from((byte == delimiter) | (byte == terminator) | (byte == b'"'));
        }

        // The product has the lowest bits of eight bytes side by side, in its highest byte.
        let mut found = 0;
        for (index, &eight) in flags.as_chunks::<8>().0.iter().enumerate() {
            let bits = u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
            found |= bits << (8 * index);
        }
        found
    }
}

impl Iterator for SyntaxBytes<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.found_in_block == 0 {
            self.found_in_block = self.find_in_block(self.text.get(self.next_block..)?);
            self.next_block += 64;
        }

        let offset = self.found_in_block.trailing_zeros() as usize;
        self.found_in_block &= self.found_in_block - 1;
        Some(self.next_block - 64 + offset)
    }
}

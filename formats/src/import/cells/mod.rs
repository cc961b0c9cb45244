//! What a file's cells mean, whatever its format.
//!
//! [`Notation::read`] reads one cell of text as the value that its author meant. It tries Rust's
//! own spelling of a number first, as nearly every cell has that, and only then the words for null,
//! true and false, and numbers with grouped thousands or a decimal comma.

pub(super) mod arrays;
pub(super) mod names;
pub(super) mod printed;
pub(crate) mod quoting;

use landql_core::Error;
use landql_core::words::excerpt;

use super::nodata::marked_number;

/// A 64-bit float holds every integer up to this.
pub const LARGEST_EXACT_INTEGER: f64 = (1_u64 << 53) as f64;

/// Which mark separates a number's whole part from its decimals. The other may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(crate) enum Notation {
    #[default]
    Point,
    Comma,
}

/// What a cell of text stands for.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cell {
    Missing,
    Boolean(bool),
    Integer(i64),
    Float(f64),
    /// Digits that a number would not keep: with leading zeros, too many, or a telephone number's
    /// plus.
    Code(f64),
    Text,
}

/// What stands for a missing value in a column of numbers.
const MISSING: [&str; 14] = [
    "", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "-", "--", "–", "#n/a", "#div/0!",
    "#value!",
];

/// None of those is longer than this, and nor is `false`.
const LONGEST_WORD: usize = 7;

impl Cell {
    pub fn number(self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(value as f64),
            Self::Float(value) | Self::Code(value) => Some(value),
            _ => None,
        }
    }
}

impl Notation {
    #[inline]
    pub fn read(self, text: &str) -> Cell {
        // Beside decimal commas, a point groups thousands, so Rust would misread the number.
        let text = trimmed(text);
        if (self == Self::Point || !text.contains('.'))
            && let Some(cell) = parse_number(text)
        {
            return cell;
        }
        self.read_other(text)
    }

    /// Reads what Rust does not take for a number.
    fn read_other(self, text: &str) -> Cell {
        if let Some(cell) = read_word(text) {
            cell
        } else if could_be_number(text) {
            self.respell(text).and_then(|text| parse_number(&text)).unwrap_or(Cell::Text)
        } else {
            Cell::Text
        }
    }

    /// A number without its grouping marks, and with a plain minus and point. `None` if the marks
    /// do not group thousands.
    fn respell(self, text: &str) -> Option<String> {
        let (decimal_mark, grouping_mark) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let (sign, digits) = match text.strip_prefix(['-', '−']) {
            Some(digits) => ("-", digits),
            None => ("", text),
        };
        let (whole, point, decimals) = match digits.split_once(decimal_mark) {
            Some((whole, decimals)) => (whole, ".", decimals),
            None => (digits, "", ""),
        };

        let marks = [grouping_mark, ' ', '\u{a0}', '\u{202f}', '\'', '’'];
        if let Some((first, others)) = whole.split_once(marks) {
            let are_thousands = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && others.split(marks).all(|group| group.len() == 3);
            if !are_thousands {
                return None;
            }
        }
        Some([sign, &whole.replace(marks, ""), point, decimals].concat())
    }
}

/// The same as `str::trim`, but quicker where there is plainly nothing to trim.
#[inline]
pub(crate) fn trimmed(text: &str) -> &str {
    let is_visible = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_graphic);
    let bytes = text.as_bytes();
    if is_visible(bytes.first()) && is_visible(bytes.last()) { text } else { text.trim() }
}

/// False for most text that is a number in neither notation. It stops at the first sign of that, so
/// names, addresses and dates cost next to nothing.
#[inline]
fn could_be_number(text: &str) -> bool {
    let mut is_after_digit = false;
    for byte in text.bytes() {
        match byte {
            b'-' if is_after_digit => return false,
            b'0'..=b'9' | b'+' | b'-' | b'.' | b',' | b'e' | b'E' | b'\'' => {}
            // This may be infinity.
            b'i' | b'I' => return true,
            _ if byte.is_ascii_graphic() => return false,
            // Spaces, and the marks that are beyond ASCII.
            _ => {}
        }
        is_after_digit = byte.is_ascii_digit();
    }
    true
}

/// Whether some text is one of the words for null, true or false, and if so what it stands for.
#[inline]
fn read_word(text: &str) -> Option<Cell> {
    if text.len() > LONGEST_WORD {
        return None;
    }
    if MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(text)) {
        return Some(Cell::Missing);
    }
    let is_true = text.eq_ignore_ascii_case("true");
    (is_true || text.eq_ignore_ascii_case("false")).then_some(Cell::Boolean(is_true))
}

/// A number as Rust spells it, with or without `EXPORT`'s mark.
#[inline]
fn parse_number(text: &str) -> Option<Cell> {
    let text = marked_number(text).unwrap_or(text);
    let value = text.parse::<f64>().ok().filter(|value| !value.is_nan())?;

    // Signs come at random, so a branch on one would be slow.
    let has_sign = text.as_bytes()[0] < b'.';
    let digits = &text.as_bytes()[usize::from(has_sign)..];
    if !digits.iter().all(u8::is_ascii_digit) {
        return Some(Cell::Float(value));
    }

    let has_leading_zero = digits.len() > 1 && digits[0] == b'0';
    let is_telephone_number = text.starts_with('+') && digits.len() > 9;
    match text.parse() {
        Ok(integer) if !has_leading_zero && !is_telephone_number => Some(Cell::Integer(integer)),
        _ => Some(Cell::Code(value)),
    }
}

/// Whether a cell such as `1,234` is a different number in each notation.
pub(super) fn is_ambiguous(text: &str) -> bool {
    let numbers = [Notation::Point, Notation::Comma].map(|notation| notation.read(text).number());
    matches!(numbers, [Some(a), Some(b)] if a != b)
}

/// The error for a cell that [`is_ambiguous`], where nothing shows which is meant.
pub(super) fn ambiguous_number(cell: &str) -> Error {
    Error::data(format!("'{}' could have decimals or thousands", excerpt(cell, 30)))
        .help("say which mark is the decimal one: OPTIONS (decimal = ',') or (decimal = '.')")
}

#[cfg(test)]
mod tests {
    use super::Cell::*;
    use super::Notation::{Comma, Point};

    #[test]
    fn cells_read_as_their_authors_meant() {
        let cases = [
            (Point, " 12 ", Integer(12)),
            (Point, "−1.5e2", Float(-150.0)),
            (Point, "1,234.5", Float(1234.5)),
            (Point, "1,5", Text),
            (Point, "007", Code(7.0)),
            (Point, "NaN", Missing),
            (Point, "#VALUE!", Missing),
            (Point, "2019-01-02", Text),
            (Point, "TRUE", Boolean(true)),
            (Comma, "-0,25", Float(-0.25)),
            (Comma, "1.234,5", Float(1234.5)),
            (Comma, "1\u{a0}234", Integer(1234)),
            (Comma, "1,2E-03", Float(0.0012)),
            (Comma, "0.125", Text),
        ];
        for (notation, text, cell) in cases {
            assert_eq!(notation.read(text), cell, "{text}");
        }
    }
}

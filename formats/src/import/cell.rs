//! Reads one cell of text as the value that its author meant.

/// Which mark separates a number's whole part from its decimals. The other may group thousands.
#[derive(Debug, Clone, Copy, PartialEq, Default)]
pub(super) enum Notation {
    #[default]
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Cell {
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
    fn marks(self) -> (char, char) {
        match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        }
    }

    pub fn read(self, text: &str) -> Cell {
        let text = text.trim();
        if (self == Self::Point || !text.contains('.'))
            && let Some(cell) = plain(text)
        {
            return cell;
        }
        match () {
            () if MISSING.iter().any(|missing| missing.eq_ignore_ascii_case(text)) => Cell::Missing,
            () if text.eq_ignore_ascii_case("true") => Cell::Boolean(true),
            () if text.eq_ignore_ascii_case("false") => Cell::Boolean(false),
            () => self.respelled(text).and_then(|text| plain(&text)).unwrap_or(Cell::Text),
        }
    }

    /// A number without its grouping marks, and with a plain minus and point.
    fn respelled(self, text: &str) -> Option<String> {
        let (decimal, grouping) = self.marks();
        let (sign, digits) =
            text.strip_prefix(['-', '−']).map_or(("", text), |digits| ("-", digits));
        let (whole, decimals) = digits
            .split_once(decimal)
            .map_or((digits, None), |(whole, decimals)| (whole, Some(decimals)));
        let groups = Vec::from_iter(whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']));
        let grouped = (1..=3).contains(&groups[0].len())
            && !groups[0].starts_with('0')
            && groups[1..].iter().all(|group| group.len() == 3);
        (groups.len() == 1 || grouped).then(|| {
            format!(
                "{sign}{}{}",
                groups.concat(),
                decimals.map(|decimals| format!(".{decimals}")).unwrap_or_default()
            )
        })
    }
}

fn plain(text: &str) -> Option<Cell> {
    let text = super::nodata::marked_number(text).unwrap_or(text);
    let value = text.parse::<f64>().ok().filter(|value| !value.is_nan())?;
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Some(Cell::Float(value));
    }
    let is_code = digits.len() > 1
        && (digits.starts_with('0') || (text.starts_with('+') && digits.len() > 9));
    Some(text.parse().ok().filter(|_| !is_code).map_or(Cell::Code(value), Cell::Integer))
}

/// Whether a cell such as `1,234` is a different number in each notation.
pub(super) fn is_ambiguous(text: &str) -> bool {
    let numbers = [Notation::Point, Notation::Comma].map(|notation| notation.read(text).number());
    matches!(numbers, [Some(a), Some(b)] if a != b)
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

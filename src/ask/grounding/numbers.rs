//! Finds the numbers in a text, in digits or in words, with their units.

use crate::ask::words::Word;

/// Rounding may move a number by no more than this share of it.
const ROUNDING: f64 = 0.05;

/// The spellings of each unit. The first stands for them all.
const UNITS: [&str; 13] = [
    "% percent percentile pct",
    "mm millimeter millimeters millimetre millimetres",
    "cm centimeter centimeters centimetre centimetres",
    "m meter meters metre metres",
    "km kilometer kilometers kilometre kilometres",
    "°c c celsius",
    "°f f fahrenheit",
    "inch inches",
    "ft foot feet",
    "mile miles",
    "acre acres",
    "times fold",
    "million billion thousand hundred",
];

/// The metric units among those. A claim may add one to a number that the context gives bare.
const METRIC: std::ops::Range<usize> = 1..6;

const SPELLED: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty \
    sixty seventy eighty ninety";

pub(super) struct Number<'a> {
    pub written: &'a str,
    pub value: f64,
    /// What its last digit is worth.
    step: f64,
    /// As an index of [`UNITS`].
    unit: Option<usize>,
}

impl Number<'_> {
    /// Whether it is the fact, perhaps rounded.
    pub fn follows_from(&self, fact: &Self) -> bool {
        let units_agree = match (self.unit, fact.unit) {
            (Some(claimed), Some(given)) => claimed == given,
            (Some(claimed), None) => METRIC.contains(&claimed),
            (None, _) => true,
        };

        // 2020 is not 2021 rounded.
        let off = (self.value - fact.value).abs();
        let is_year =
            |number: &Self| number.written.len() == 4 && (1800.0..2200.0).contains(&number.value);
        let rounded = off <= self.step * 0.500001
            && off <= ROUNDING * fact.value.abs()
            && !is_year(self)
            && !is_year(fact);
        units_agree && (off < 1e-12 || rounded)
    }
}

/// The unit with which a text starts.
fn unit_of(after: &str) -> Option<usize> {
    let after = after.trim_start_matches([' ', '-', '*', '\u{a0}', '\u{202f}']);
    let after =
        ["degrees ", "° "].iter().find_map(|word| after.strip_prefix(word)).unwrap_or(after);
    let word = if after.starts_with('%') {
        "%".into()
    } else {
        after
            .split(|letter: char| !letter.is_alphanumeric() && letter != '°')
            .next()?
            .to_lowercase()
    };
    UNITS.iter().position(|spellings| spellings.split(' ').any(|spelling| spelling == word))
}

pub(super) fn numbers<'a>(text: &'a str, words: &[Word<'a>]) -> Vec<Number<'a>> {
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(offset) = text[end..].find(|letter: char| letter.is_ascii_digit()) {
        let start = end + offset;
        end = end_of_digits(text, start);
        found.extend(in_digits(text, start, end));
    }
    found.extend((0..words.len()).filter_map(|index| spelled(text, words, index)));
    found
}

/// The end of the number that starts at a digit, with its thousands and its decimals.
fn end_of_digits(text: &str, start: usize) -> usize {
    let bytes = text.as_bytes();
    let run =
        |from: usize| bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = start + run(start);
    while bytes.get(end) == Some(&b',') && run(end + 1) == 3 {
        end += 4;
    }
    let decimals = if bytes.get(end) == Some(&b'.') { run(end + 1) } else { 0 };
    end + decimals + usize::from(decimals > 0)
}

/// The number that some digits make, unless they are a part of a name or mark an item of a list.
fn in_digits(text: &str, start: usize, end: usize) -> Option<Number<'_>> {
    let before = &text[..start];
    let after = &text[end..];
    let plain = text[start..end].replace(',', "");
    let in_name = before.ends_with(|last: char| last.is_alphabetic() || last == '_');
    let starts_line = before
        .trim_end_matches([' ', '*', '#'])
        .chars()
        .next_back()
        .is_none_or(|last| last == '\n');
    let marks_item =
        starts_line && plain.len() <= 2 && (after.starts_with(". ") || after.starts_with(") "));
    if in_name || marks_item {
        return None;
    }

    // A dash after a number makes a range, and not a minus.
    let minus = before
        .strip_suffix(['-', '−'])
        .filter(|rest| !rest.ends_with(|last: char| last.is_alphanumeric() || last == '%'));
    let side =
        after.trim_start_matches(['°', ' ']).split(|letter: char| !letter.is_alphabetic()).next();
    let sign = if minus.is_some() || matches!(side, Some("W" | "S")) { -1.0 } else { 1.0 };

    // "1,200" may be rounded to hundreds, and "1.20" to hundredths.
    let exponent = match plain.split_once('.') {
        Some((_, decimals)) => -(decimals.len() as i32),
        None => (plain.len() - plain.trim_end_matches('0').len()) as i32,
    };
    let after_ordinal =
        ["st", "nd", "rd", "th"].iter().find_map(|ending| after.strip_prefix(ending));
    Some(Number {
        written: &text[minus.map_or(start, str::len)..end],
        value: sign * plain.parse::<f64>().unwrap_or(f64::NAN),
        step: 10_f64.powi(exponent),
        unit: unit_of(after_ordinal.unwrap_or(after)),
    })
}

/// A number in words. Up to ten it counts only with a unit, as "the two places" claims nothing.
fn spelled<'a>(text: &'a str, words: &[Word<'a>], index: usize) -> Option<Number<'a>> {
    let value = |index: usize| {
        let position = SPELLED
            .split_whitespace()
            .position(|name| words.get(index).is_some_and(|word| word.folded == name))?;
        // After twenty the names go up in tens.
        Some(if position <= 20 { position } else { (position - 18) * 10 })
    };
    let compound = |index: usize| {
        let tens = value(index).filter(|tens| *tens >= 20)?;
        let ones = value(index + 1).filter(|ones| (1..10).contains(ones))?;
        words[index + 1].runs_on().then_some(tens + ones)
    };

    // The "two" of "sixty-two" is no number by itself.
    let single = value(index).filter(|_| index == 0 || compound(index - 1).is_none())?;
    let (value, last) = compound(index).map_or((single, index), |value| (value, index + 1));
    let span = words[index].span.start..words[last].span.end;
    let unit = unit_of(&text[words[last].span.end..]);
    (value > 10 || unit.is_some()).then(|| Number {
        written: &text[span],
        value: value as f64,
        step: 1.0,
        unit,
    })
}

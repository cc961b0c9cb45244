//! Finds the numbers in a text, in digits or in words, with their units.

use crate::ask::question::words::Word;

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

/// The units that a number cannot take unless the context gives it that unit too.
const FOREIGN_FROM: usize = 6;

const SPELLED: &str = "zero one two three four five six seven eight nine ten eleven twelve \
    thirteen fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty \
    sixty seventy eighty ninety";

pub(super) struct Number<'a> {
    pub written: &'a str,
    value: f64,
    /// What its last digit is worth.
    step: f64,
    unit: Option<usize>,
}

impl Number<'_> {
    /// Whether it is the fact, perhaps rounded.
    pub fn follows_from(&self, fact: &Self) -> bool {
        let units_agree = match (self.unit, fact.unit) {
            (Some(claimed), Some(given)) => claimed == given,
            (Some(claimed), None) => (1..FOREIGN_FROM).contains(&claimed),
            (None, _) => true,
        };
        let off = (self.value - fact.value).abs();
        let is_year = |it: &Self| it.written.len() == 4 && (1800.0..2200.0).contains(&it.value);
        let rounded = off <= self.step * 0.500001
            && off <= ROUNDING * fact.value.abs()
            && !is_year(self)
            && !is_year(fact);
        units_agree && (off < 1e-12 || rounded)
    }
}

fn unit_of(after: &str) -> Option<usize> {
    let after = after.trim_start_matches([' ', '-', '*', '\u{a0}', '\u{202f}']);
    let after =
        ["degrees ", "° "].iter().find_map(|word| after.strip_prefix(word)).unwrap_or(after);
    let word = match after.starts_with('%') {
        true => "%".into(),
        false => after
            .split(|letter: char| !letter.is_alphanumeric() && letter != '°')
            .next()?
            .to_lowercase(),
    };
    UNITS.iter().position(|spellings| spellings.split(' ').any(|spelling| spelling == word))
}

pub(super) fn numbers<'a>(text: &'a str, words: &[Word<'a>]) -> Vec<Number<'a>> {
    let mut found = Vec::new();
    let mut end = 0;
    while let Some(start) =
        text[end..].find(|letter: char| letter.is_ascii_digit()).map(|at| end + at)
    {
        let number;
        (number, end) = digits(text, start);
        found.extend(number);
    }
    found.extend((0..words.len()).filter_map(|at| spelled(text, words, at)));
    found
}

/// The number that starts at a digit, unless it is a part of a name or marks an item of a list, and
/// where it ends.
fn digits(text: &str, start: usize) -> (Option<Number<'_>>, usize) {
    let bytes = text.as_bytes();
    let run =
        |from: usize| bytes.iter().skip(from).take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = start + run(start);
    while bytes.get(end) == Some(&b',') && run(end + 1) == 3 {
        end += 4;
    }
    let decimals = if bytes.get(end) == Some(&b'.') { run(end + 1) } else { 0 };
    end += decimals + usize::from(decimals > 0);
    let before = &text[..start];
    let after = &text[end..];
    let plain = text[start..end].replace(',', "");
    let in_name = before.ends_with(|last: char| last.is_alphabetic() || last == '_');
    let starts_line = before
        .trim_end_matches([' ', '*', '#'])
        .chars()
        .next_back()
        .is_none_or(|last| last == '\n');
    if in_name
        || (starts_line && plain.len() <= 2 && (after.starts_with(". ") || after.starts_with(") ")))
    {
        return (None, end);
    }
    // A dash after a number makes a range, and not a minus.
    let minus = before
        .strip_suffix(['-', '−'])
        .filter(|rest| !rest.ends_with(|last: char| last.is_alphanumeric() || last == '%'));
    let side =
        after.trim_start_matches(['°', ' ']).split(|letter: char| !letter.is_alphabetic()).next();
    let sign = if minus.is_some() || matches!(side, Some("W" | "S")) { -1.0 } else { 1.0 };
    let zeros = if decimals > 0 { 0 } else { plain.len() - plain.trim_end_matches('0').len() };
    let unit = unit_of(
        ["st", "nd", "rd", "th"].iter().find_map(|it| after.strip_prefix(it)).unwrap_or(after),
    );
    let number = Number {
        written: &text[minus.map_or(start, str::len)..end],
        value: sign * plain.parse::<f64>().unwrap_or(f64::NAN),
        step: 10_f64.powi(zeros as i32 - decimals as i32),
        unit,
    };
    (Some(number), end)
}

/// A number in words. Up to ten it counts only with a unit, as "the two places" claims nothing.
fn spelled<'a>(text: &'a str, words: &[Word<'a>], at: usize) -> Option<Number<'a>> {
    let value = |at: usize| {
        let index = SPELLED
            .split_whitespace()
            .position(|name| words.get(at).is_some_and(|word| word.folded == name))?;
        Some(if index <= 20 { index } else { (index - 18) * 10 })
    };
    let compound = |at: usize| {
        let tens = value(at).filter(|tens| *tens >= 20)?;
        let ones = value(at + 1).filter(|ones| (1..10).contains(ones))?;
        words[at + 1].runs_on().then_some(tens + ones)
    };
    let single = value(at).filter(|_| at == 0 || compound(at - 1).is_none())?;
    let (value, last) = compound(at).map_or((single, at), |value| (value, at + 1));
    let span = words[at].span.start..words[last].span.end;
    let unit = unit_of(&text[words[last].span.end..]);
    (value > 10 || unit.is_some()).then(|| Number {
        written: &text[span],
        value: value as f64,
        step: 1.0,
        unit,
    })
}

//! Checks the numbers and the names in a text against the context that it was written from.

use ahash::AHashSet;

use super::intent::Intent;
use super::question::words::{self, Word};
use crate::places::{Division, DivisionKind, Outline, fold, towns_named};

/// Rounding may move a number by no more than this share of it.
const ROUNDING: f64 = 0.05;

/// A town this large is taken as a place even at the start of a sentence, or in lower case.
const NOTICED: [u32; 2] = [5_000, 100_000];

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

const SPELLED: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen \
    fourteen fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety";

/// What a check found.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Findings {
    /// How many numbers the text has.
    pub numbers: usize,
    /// The numbers and the names that the context does not have, as written.
    pub wrong_numbers: Vec<String>,
    pub wrong_names: Vec<String>,
}

impl Findings {
    pub fn unsupported(&self) -> Vec<&str> {
        let mut seen = AHashSet::new();
        let all = self.wrong_numbers.iter().chain(&self.wrong_names).map(String::as_str);
        all.filter(|text| seen.insert(*text)).collect()
    }
}

pub(crate) fn check(text: &str, context: &str) -> Findings {
    let (written, given) = (words::split(text, &[]), words::split(context, &[]));
    let (claims, facts) = (numbers(text, &written), numbers(context, &given));
    let wrong = claims.iter().filter(|claim| !facts.iter().any(|fact| claim.follows_from(fact)));
    Findings {
        numbers: claims.len(),
        wrong_numbers: wrong.map(|claim| claim.written.into()).collect(),
        wrong_names: unknown_names(&written, &given),
    }
}

struct Number<'a> {
    written: &'a str,
    value: f64,
    /// What its last digit is worth.
    step: f64,
    unit: Option<usize>,
}

impl Number<'_> {
    /// Whether it is the fact, perhaps rounded.
    fn follows_from(&self, fact: &Self) -> bool {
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

fn numbers<'a>(text: &'a str, words: &[Word<'a>]) -> Vec<Number<'a>> {
    let (mut found, mut end) = (Vec::new(), 0);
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
    let (before, after, plain) = (&text[..start], &text[end..], text[start..end].replace(',', ""));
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
        let (tens, ones) = (
            value(at).filter(|tens| *tens >= 20)?,
            value(at + 1).filter(|ones| (1..10).contains(ones))?,
        );
        words[at + 1].runs_on().then_some(tens + ones)
    };
    let single = value(at).filter(|_| at == 0 || compound(at - 1).is_none())?;
    let (value, last) = compound(at).map_or((single, at), |value| (value, at + 1));
    let (span, unit) =
        (words[at].span.start..words[last].span.end, unit_of(&text[words[last].span.end..]));
    (value > 10 || unit.is_some()).then(|| Number {
        written: &text[span],
        value: value as f64,
        step: 1.0,
        unit,
    })
}

/// The places, other proper names and axes that the context does not have.
fn unknown_names(words: &[Word], given: &[Word]) -> Vec<String> {
    let context =
        format!(" {} ", Vec::from_iter(given.iter().map(|word| &word.folded[..])).join(" "));
    let has = |folded: &str| context.contains(&format!(" {folded} "));
    let everyday = |word: &Word| word.is_ordinary() || Intent::knows(word);
    let (mut wrong, mut at) = (Vec::new(), 0);
    while at < words.len() {
        let (word, start) = (&words[at], at);
        let run = 1 + words[at + 1..].iter().take(4).take_while(|next| next.runs_on()).count();
        let phrase = |end: usize| {
            Vec::from_iter(words[start..end].iter().map(|word| &word.folded[..])).join(" ")
        };
        let place = (at + 1..=at + run).rev().find(|&end| {
            (end > at + 1 && has(&phrase(end)) && words[at..end].iter().all(Word::is_capitalised))
                || is_place(&words[at..end], &phrase(end), everyday)
        });
        at = place.unwrap_or(at + 1);
        let written =
            |end: usize| Vec::from_iter(words[start..end].iter().map(|word| word.text)).join(" ");
        let state = Division::named(&phrase(at)).filter(|it| it.kind == DivisionKind::UsState);
        let is_state = state.is_some();
        let is_axis = crate::words::numbered(word.text, "A").is_some();
        let is_name = word.is_capitalised()
            && !opens(word)
            && !word.is_upper_case()
            && !everyday(word)
            && !is_heading(words, start);
        let supported = has(&phrase(at)) || state.is_some_and(|state| has(&fold(state.name)));
        if (place.is_some() || is_axis || is_name) && !supported {
            wrong.push(written(at));
        } else if let Some((end, state)) = place.and_then(|_| state_after(words, at))
            && !is_state
            && !is_in(&phrase(at), state, &context)
        {
            wrong.push(format!("{}, {state}", written(at)));
            at = end;
        }
    }
    wrong
}

/// Whether a capital is explained by the start of a sentence, of an item or of a quotation.
fn opens(word: &Word) -> bool {
    word.starts_sentence || word.gap.contains(['"', '“', '•', '|'])
}

/// Whether a word is in a line of Markdown that titles what follows.
fn is_heading(words: &[Word], at: usize) -> bool {
    let first = words[..=at].iter().rev().take(8).find(|word| word.starts_sentence);
    first.is_some_and(|word| word.gap.contains('#') || word.gap.ends_with("**"))
}

fn is_place(words: &[Word], name: &str, everyday: impl Fn(&Word) -> bool) -> bool {
    let (first, plain) = (&words[0], words.iter().all(everyday));
    let capitalised = first.is_capitalised() && words[words.len() - 1].is_capitalised();
    let people = towns_named(name).first().map(|town| town.1);
    match Division::named(name) {
        Some(it) if it.is_code => {
            return it.kind == DivisionKind::UsState
                && first.is_upper_case()
                && first.gap.contains([',', ' '])
                && !first.is("i ok id");
        }
        Some(it) if it.name == "United States" => return false,
        Some(it) if !plain && (capitalised || it.kind != DivisionKind::OtherState) => return true,
        _ => {}
    }
    let is_area = !Outline::named(name, "").is_empty();
    match (capitalised, plain) {
        (true, true) => {
            (words.len() > 1 || !opens(first))
                && (is_area || people >= Some(NOTICED[usize::from(words.len() == 1)]))
        }
        (true, false) => {
            is_area || people >= Some(if opens(first) && words.len() == 1 { NOTICED[0] } else { 0 })
        }
        (false, false) => is_area || people >= Some(NOTICED[1]),
        (false, true) => false,
    }
}

/// The US state that follows a name, after a comma or "in", and where it ends.
fn state_after(words: &[Word], at: usize) -> Option<(usize, &'static str)> {
    let next = words.get(at)?;
    let start = match () {
        () if next.follows_comma() => at,
        () if next.is("in") && next.runs_on() => at + 1,
        () if next.is("is") && words.get(at + 1)?.is("in") => at + 2,
        () => return None,
    };
    (start + 1..=words.len().min(start + 3)).rev().find_map(|end| {
        let name = Vec::from_iter(words[start..end].iter().map(|word| &word.folded[..])).join(" ");
        let state = Division::named(&name).filter(|it| it.kind == DivisionKind::UsState)?;
        let meant = if state.is_code {
            words[start].is_upper_case()
        } else {
            words[start].is_capitalised()
        };
        meant.then_some((end, state.name))
    })
}

/// Whether the context puts a place in a state: that is the next state that it names.
fn is_in(place: &str, state: &str, context: &str) -> bool {
    context.match_indices(&format!(" {place} ")).any(|(at, found)| {
        let after = Vec::from_iter(context[at + found.len()..].split(' ').take(40));
        let mut phrases = (0..after.len())
            .flat_map(|from| (from + 1..=after.len().min(from + 3)).rev().map(move |to| from..to));
        let next = phrases.find_map(|words| {
            let name = after[words].join(" ");
            Division::named(&name).filter(|it| it.kind == DivisionKind::UsState && !it.is_code)
        });
        next.is_some_and(|next| next.name == state)
    }) || context.contains(&format!(" {place} {} ", fold(state)))
}

#[cfg(test)]
mod tests {
    use super::check;

    const CONTEXT: &str = "In 2021 the site for Hanover, New Hampshire is at (-72.586, 43.58), 27.4 km \
        away. Precipitation: 1,243 mm, 62nd percentile. Mean temperature: -3.25 °C. A57 has rho \
        +0.70. The sites most like it are near Stowe and Ludlow, Vermont; near Jay, Maine.";

    #[test]
    fn what_the_context_says_passes_even_rounded_or_respelled() {
        for text in [
            "Hanover, NH gets 1243 mm a year, or about 1,200 millimetres, more than 62% of sites.",
            "1. It is 27 km from 72.586°W, 43.6 N.\n2. It averages −3.3 degrees Celsius in 2021.",
            "**Overall Assessment**\nThe two places, Stowe, VT and Jay in Maine, share A57 (0.7).",
            "Normal years are wet. Hanover's rain is at the sixty-two percent mark.",
        ] {
            assert_eq!(check(text, CONTEXT).unsupported(), [""; 0], "{text}");
        }
    }

    #[test]
    fn every_other_number_and_name_is_caught() {
        for (text, wrong) in [
            ("It gets 1,350 mm.", "1,350"),
            ("It gets 1,000 mm.", "1,000"),
            ("It lies at 1,243 m.", "1,243"),
            ("It is 27.4 miles away.", "27.4"),
            ("It averages 3.25 °C.", "3.25"),
            ("That was in 2020.", "2020"),
            ("It floods on forty days.", "forty"),
            ("Floods reach three metres.", "three"),
            ("It is in North Carolina.", "North Carolina"),
            ("it is much like seattle.", "seattle"),
            ("Denver is drier.", "Denver"),
            ("It is near Little Rock.", "Little Rock"),
            ("It lies on the Ompompanoosuc.", "Ompompanoosuc"),
            ("Hanover, Vermont is wet.", "Hanover, Vermont"),
            ("Hanover is in Maine.", "Hanover, Maine"),
            ("A12 is high.", "A12"),
        ] {
            assert_eq!(check(text, CONTEXT).unsupported(), [wrong], "{text}");
        }
    }
}

//! Reads numbers with their units: `1,000 mm`, `30%`, `-5°C`, `1.5k`, `2nd`.

use std::ops::Range;

use super::sentence::{Sentence, Token};
use crate::ask::form::{Place, Test};
use crate::ask::layout::Layout;
use crate::ask::vocabulary::{Tag, tag_of};
use crate::ask::words::Word;

/// Digits that are at least this many, and as many as a table's ids have, are an id.
const SHORTEST_ID: usize = 5;

/// The spans of numbers such as `12,500mm`, which would otherwise be split at their commas.
pub(super) fn with_commas(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    let mut start = 0;
    for piece in text.split_inclusive(|mark: char| !mark.is_alphanumeric() && !",.".contains(mark))
    {
        let number = piece.trim_end_matches(|last: char| !last.is_alphanumeric());
        let digits = |group: &str| group.bytes().take_while(u8::is_ascii_digit).count();
        if let Some((first, rest)) = number.split_once(',')
            && (1..=3).contains(&first.len())
            && digits(first) == first.len()
            && rest.split(',').all(|group| digits(group) == 3)
        {
            spans.push(start..start + number.len());
        }
        start += piece.len();
    }
    spans
}

/// The span of "top" in `top10`, which parts it from its number.
pub(super) fn after_top(text: &str) -> Option<Range<usize>> {
    let lower = text.to_ascii_lowercase();
    let mut found = ["top", "bottom"].into_iter().flat_map(|word| lower.match_indices(word));
    found.find_map(|(start, word)| {
        let end = start + word.len();
        lower[end..].starts_with(|next: char| next.is_ascii_digit()).then_some(start..end)
    })
}

/// The tag of a word that starts with digits.
pub(super) fn tag(word: &Word, text: &str) -> Option<Tag> {
    let written = word.text.to_lowercase().replace(',', "");
    let written = written.trim_start_matches("fy");
    let end = written.find(char::is_alphabetic).unwrap_or(written.len());
    let (digits, ending) = written.split_at(end);

    // ".5" and "-5" have a part in the gap, but the dash of "10-15" is no sign.
    let is_fraction = word.gap.ends_with('.') && word.gap.len() > 1;
    let mut value: f64 =
        if is_fraction { format!("0.{digits}") } else { digits.into() }.parse().ok()?;
    let lead = word.gap.trim_end_matches('.');
    if lead.ends_with(['-', '−']) && (lead.chars().count() > 1 || word.starts_sentence) {
        value = -value;
    }

    let mark = text[word.span.end..].trim_start().chars().next();
    let unit = match (ending, mark) {
        ("st" | "nd" | "rd" | "th", _) => return Some(Tag::Ordinal(value as usize)),
        ("k", _) => return Some(Tag::Number(1000.0 * value, None)),
        ("", Some('%')) => "%",
        ("", Some('°' | 'º')) => "degrees",
        ("", Some('℃')) => "°C",
        ("", Some('℉')) => "°F",
        ("in", _) | ("", Some('″')) => "inches",
        ("", Some('"')) if text.matches('"').count() == 1 => "inches",
        ("" | "s", _) => return Some(Tag::Number(value, None)),
        _ => match tag_of(&landql_geo::places::fold(ending))? {
            Tag::Unit(unit) => unit,
            _ => return None,
        },
    };
    Some(Tag::Number(value, Some(unit)))
}

/// Gives each number the unit that follows it, and makes one number of "two thousand".
pub(super) fn join_units(sentence: &mut Sentence) {
    let is_number = |token: &Token| matches!(token.tag, Tag::Number(..));
    for index in sentence.all(|token| token.is("a an one")) {
        let is_unit = |next: &Token| matches!(next.tag, Tag::Unit(unit) if unit != "%" && unit != "percentile");
        if sentence.just_after(index, is_unit).is_some() {
            // In "half a metre" the fraction is the number.
            let is_fraction =
                |word: &Token| is_number(word) && !word.folded.contains(char::is_numeric);
            if sentence.before(index, is_fraction).is_none() {
                sentence[index].tag = Tag::Number(1.0, None);
            } else if sentence[index - 1].is("of") {
                sentence[index - 1].folded.clear();
            }
        }
    }
    // "A metre and a half", or "two and a half inches".
    for half in sentence.all(|token| token.is("half")).into_iter().filter(|&half| half > 2) {
        let number = (0..half - 2).rfind(|&at| !matches!(sentence[at].tag, Tag::Unit(_)));
        if sentence[half - 2].is("and")
            && sentence[half - 1].is("a")
            && let Some(number) = number
            && let Tag::Number(value, _) = &mut sentence[number].tag
        {
            *value += 0.5;
            sentence.take(half);
            sentence[half - 2].folded.clear();
        }
    }
    let is_tens = |token: &Token| token.folded.ends_with("ty");
    for index in sentence.all(is_number) {
        while let Tag::Number(value, unit) = sentence[index].tag
            && let Some(next) = sentence.after(index, |_| true)
            && sentence.runs_on(index, next)
            && !sentence.has_between(index, next, "in and or to of")
        {
            sentence[index].tag = match sentence[next].tag {
                Tag::Unit(name) if unit.is_none_or(|unit| unit == "degrees") => {
                    Tag::Number(value, Some(name))
                }
                Tag::Unit(name) if unit == Some("%") && name != "%" && name != "percentile" => {
                    Tag::Number(value / 100.0, Some(name))
                }
                // Spoken, a year is "twenty nineteen" or "twenty twenty three".
                Tag::Number(rest @ 10.0..=20.0, None)
                    if value == 20.0 && sentence[index].is("twenty") && next == index + 1 =>
                {
                    Tag::Number(2000.0 + rest, None)
                }
                Tag::Number(ones @ ..10.0, None)
                    if value == 2020.0 && sentence[index].is("twenty") && next == index + 2 =>
                {
                    Tag::Number(value + ones, None)
                }
                Tag::Number(ones @ ..10.0, more)
                    if is_tens(&sentence[index]) && next == index + 1 =>
                {
                    Tag::Number(value + ones, more)
                }
                Tag::Number(times, None) if sentence[next].is("hundred thousand") => {
                    Tag::Number(value * times, unit)
                }
                _ => break,
            };
            sentence.take(next);
            sentence[index].span.end = sentence[next].span.end;
        }

        // "40 in of rain", and "500+".
        let inches = sentence.just_after(index, |next| next.is("in"));
        if let Tag::Number(value, None) = sentence[index].tag
            && inches.is_some_and(|word| is_unit_here(sentence, word))
        {
            sentence[index].tag = Tag::Number(value, Some("inches"));
        }
    }

    let has_plus = |token: &Token| {
        let rest = sentence.text[token.span.end..].trim_start_matches('%');
        is_number(token)
            && (rest.starts_with('+') || sentence.text[token.span.clone()].contains('+'))
    };
    for index in sentence.all(has_plus).into_iter().rev() {
        sentence.insert(index, Tag::Test(Test::AtLeast));
    }
}

/// Whether the word "in" leads to no place, so that it means inches.
fn is_unit_here(sentence: &Sentence, word: usize) -> bool {
    let goes_on = |next: &Token| {
        !next.is("of yr year annually yearly per")
            && !next.folded.ends_with(" year")
            && next.variable().is_none()
    };
    sentence.just_after(word, goes_on).is_none()
}

/// Digits that are a row's id stand for that place.
pub(super) fn find_ids(sentence: &mut Sentence, layout: &Layout) {
    let numbers = sentence.all(|token| matches!(token.tag, Tag::Number(_, None)));
    for index in numbers.into_iter().rev() {
        let digits = sentence[index].folded.clone();
        let names_id = |token: &Token| {
            token.is("id geoid fips code tract county site plot") || token.folded == "census tract"
        };
        let is_tested = sentence.before(index, |token| matches!(token.tag, Tag::Test(_))).is_some()
            || sentence.is_led_by(index, "than");
        let is_year = digits.parse().is_ok_and(|year| layout.years.contains(&year));
        let is_id = digits.bytes().all(|byte| byte.is_ascii_digit())
            && match sentence.just_before(index, names_id) {
                Some(_) => !is_year,
                None if digits.len() < SHORTEST_ID => false,
                None => layout.id_length == digits.len() || !is_tested,
            };
        if !is_id {
            continue;
        }

        // The noun becomes part of the place, so that "like tract 7" reads as "like Boise" does.
        sentence[index].tag = Tag::Place(Place::named(&digits));
        if let Some(noun) = sentence.just_before(index, names_id) {
            sentence[index].opens_clause = sentence[noun].opens_clause;
            sentence[index].opens_sentence = sentence[noun].opens_sentence;
            sentence.tokens.remove(noun);
        }
    }
}

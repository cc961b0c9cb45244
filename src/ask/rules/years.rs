//! Takes the years that a question names: `in 2021`, `since 2018`, `2018-22`, `the last five years`.

use std::time::SystemTime;

use super::sentence::{Sentence, Token};
use crate::ask::form::Form;
use crate::ask::vocabulary::{Cue, Degree, Tag};

struct Year {
    number: i64,
    token: usize,
    /// Whether a period starts with it, as in "since 2018".
    opens: bool,
}

/// `known` has the table's years, in order.
pub(super) fn take(sentence: &mut Sentence, form: &mut Form, known: &[i64]) {
    let mut years: Vec<Year> = Vec::new();
    for token in 0..sentence.tokens.len() {
        let year = written_year(sentence, token, years.last(), known)
            .or_else(|| relative_year(sentence, token, known));
        years.extend(year);
    }
    for year in &years {
        sentence.take(year.token);
        let leads = |token: &Token| token.is("between since after before over by until through");
        if let Some(lead) = sentence.just_before(year.token, leads) {
            sentence.take(lead);
        }
    }

    // "Did it change more in 2019 or 2022?" is of two periods.
    if let [first, second] = &years[..]
        && sentence.has_cue(&[Cue::Change])
        && let Some(choice) = sentence.just_after(first.token, |next| next.is("or"))
        && choice < second.token
    {
        sentence[choice].tag = Tag::Unknown;
    }

    if gives_places_their_years(sentence, &years) {
        return;
    }
    // So does "places in 2024 like Paradise in 2017", though the first is then the question's.
    if let [own, anchors] = &years[..]
        && let Some(anchor) = sentence.before(anchors.token, Token::is_place)
        && own.token < anchor
        && sentence.seeks_alike()
        && let Tag::Place(place) = &mut sentence[anchor].tag
    {
        place.year = Some(anchors.number);
        form.year = Some(own.number);
        return;
    }
    let first = years.iter().map(|year| year.number).min();
    let last = years.iter().map(|year| year.number).max();
    let has_now = sentence.has_cue(&[Cue::Now]);
    let runs_up_to = |year| {
        let is_end = |word: &Token| word.is("until through till") || word.folded == "up to";
        sentence.has_cue(&[Cue::Change]) && sentence.just_before(year, is_end).is_some()
    };
    (form.since, form.year) = match &years[..] {
        _ if first != last => (first, last),
        [only, ..] if only.opens || has_now => (first, None),
        [only] if runs_up_to(only.token) => (known.first().copied(), last),
        _ => (None, last),
    };

    // A year between the first and the last is only one of the period's.
    if !years.is_empty() {
        sentence.take_cues(&[Cue::Now]);
    }
}

fn written_year(
    sentence: &Sentence,
    token: usize,
    previous: Option<&Year>,
    known: &[i64],
) -> Option<Year> {
    let Tag::Number(value, None) = sentence[token].tag else { return None };
    let written = sentence.written(token, token);
    let lead = sentence.text[..sentence[token].span.start].chars().next_back();
    let ends_range = previous.filter(|year| year.token + 1 == token);
    let number = match value.abs() as i64 {
        _ if written.contains([',', '.', 'k']) => return None,
        year if known.contains(&year) => year,
        year @ 1800..2200 if !is_threshold(sentence, token) => year,
        short if written.len() == 2 => match (lead?, ends_range) {
            ('-' | '–' | '/', Some(start)) => start.number / 100 * 100 + short,
            ('\'' | '’', _) => 2000 + short,
            _ => return None,
        },
        _ => return None,
    };

    let follows = |choices| sentence.just_before(token, |word| word.is(choices)).is_some();
    let is_compared = sentence.before(token, |word| word.is_cue(Cue::Compare)).is_some();
    let changes = sentence.has_cue(&[Cue::Change, Cue::Rise, Cue::Fall]);
    let goes_on =
        sentence.just_after(token, |next| next.is("onward onwards forward forwards")).is_some();
    let opens = follows("since after starting")
        || goes_on
        || sentence.is_led_by(token, "since")
        || (follows("from") && changes)
        || (is_compared && follows("to with vs versus"))
        || sentence.is_led_by(token, "than");
    Some(Year { number: number - i64::from(follows("before")), token, opens })
}

/// Whether a number such as 2000 is an amount, as in "over 2000" and "1800 to 2000 mm".
fn is_threshold(sentence: &Sentence, token: usize) -> bool {
    let has_unit = |next: &Token| matches!(next.tag, Tag::Number(_, Some(_)));
    let tests = |word: &Token| {
        matches!(word.tag, Tag::Test(_))
            || (word.has_degree(Degree::Comparative) && !sentence.is_led_by(token, "in since"))
    };
    sentence.after(token, has_unit).is_some() || sentence.before(token, tests).is_some()
}

/// "Last year", "three years ago", "the past five years" or "the last decade".
fn relative_year(sentence: &mut Sentence, token: usize, known: &[i64]) -> Option<Year> {
    let word_after = |index, choices| sentence.just_after(index, |next| next.is(choices));
    let (first, latest) = (*known.first()?, *known.last()?);
    if sentence[token].is("ago") {
        let count = sentence.before(token, |word| matches!(word.tag, Tag::Number(_, None)))?;
        let Tag::Number(years, _) = sentence.take(count) else { return None };
        return Some(Year { number: this_year().saturating_sub(years as i64), token, opens: true });
    }
    if !sentence[token].is("last past next") {
        return None;
    }

    if word_after(token, "year").is_some() {
        let is_period = sentence.is_led_by(token, "the");
        let number = match sentence[token].is("next") {
            true => this_year() + 1,
            false if is_period => latest - 1,
            false => this_year() - 1,
        };
        return Some(Year { number, token, opens: is_period });
    }

    let count = sentence.just_after(token, |_| !sentence[token].is("next"))?;
    let number = match sentence[count].tag {
        Tag::Number(years, None) => {
            word_after(count, "years yrs").map(|_| latest - years.min(1e3) as i64)?
        }
        _ if sentence[count].is("few several decade years couple") => first,
        _ => return None,
    };
    sentence.take(count);
    // "Over the past five years" has no threshold.
    if let Some(lead) = sentence.just_before(token, |word| word.is("over within")) {
        sentence.take(lead);
    }
    Some(Year { number: number.max(first), token, opens: true })
}

/// "Denver in 2018 and Boise in 2022" gives each place its own year.
fn gives_places_their_years(sentence: &mut Sentence, years: &[Year]) -> bool {
    let owner = |year: &Year| sentence.before(year.token, Token::is_place);
    let owners: Vec<_> = years.iter().filter_map(owner).collect();
    let [first, second] = owners[..] else { return false };
    if years.len() != 2 || first == second || years.iter().any(|year| year.opens) {
        return false;
    }

    for (owner, year) in owners.into_iter().zip(years) {
        if let Tag::Place(place) = &mut sentence[owner].tag {
            place.year = Some(year.number);
        }
    }
    true
}

fn this_year() -> i64 {
    let seconds = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_secs());
    // Years are 365.25 days on average until 2100, and 1972 was the first long one.
    1970 + (4 * (seconds / 86_400) as i64 + 2) / 1461
}

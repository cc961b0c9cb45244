//! Finds the names in a text that its context does not have.
//!
//! Both are compared as folded words. At each word of the text the longest place name is taken. It
//! must be in the context, and so must its pairing with any state that follows it.

use landql_geo::places::{Division, DivisionKind, Outline, fold, towns_named};

use crate::ask::vocabulary;
use crate::ask::words::Word;

/// A town this large is taken as a place at the start of a sentence, or if its name is a phrase of
/// everyday words.
const TOWN: u32 = 5_000;

/// A town this large is taken as a place in lower case, or if its name is one everyday word.
const CITY: u32 = 100_000;

/// The places, other proper names and axes that the context does not have.
pub(super) fn unknown_names(words: &[Word], given: &[Word]) -> Vec<String> {
    let context = format!(" {} ", folded(given));
    let has = |folded: &str| context.contains(&format!(" {folded} "));
    let mut wrong = Vec::new();
    let mut start = 0;
    while start < words.len() {
        let word = &words[start];
        let run = 1 + words[start + 1..].iter().take(4).take_while(|next| next.runs_on()).count();
        // A capitalised phrase that the context has is taken whole, as a part may be a town.
        let place_end = (start + 1..=start + run).rev().find(|&end| {
            let phrase = &words[start..end];
            let name = folded(phrase);
            (phrase.len() > 1 && has(&name) && phrase.iter().all(Word::is_capitalised))
                || is_place(phrase, &name)
        });
        let mut end = place_end.unwrap_or(start + 1);

        let name = folded(&words[start..end]);
        let written: Vec<_> = words[start..end].iter().map(|word| word.text).collect();
        let as_state = Division::us_state(&name);
        let is_axis = landql_core::words::numbered(word.text, "A").is_some();
        let is_name = word.is_capitalised()
            && !opens(word)
            && !word.is_upper_case()
            && !is_everyday(word)
            && !is_heading(words, start);
        let supported = has(&name) || as_state.is_some_and(|state| has(&fold(state.name)));

        if (place_end.is_some() || is_axis || is_name) && !supported {
            wrong.push(written.join(" "));
        } else if place_end.is_some()
            && as_state.is_none()
            && let Some((state_end, state)) = state_after(words, end)
            && !is_in(&name, state, &context)
        {
            wrong.push(format!("{}, {state}", written.join(" ")));
            end = state_end;
        }
        start = end;
    }
    wrong
}

fn is_everyday(word: &Word) -> bool {
    word.is_ordinary() || vocabulary::knows(word)
}

fn folded(words: &[Word]) -> String {
    words.iter().map(|word| &word.folded[..]).collect::<Vec<_>>().join(" ")
}

/// Whether a capital is explained by the start of a sentence, of an item or of a quotation.
fn opens(word: &Word) -> bool {
    word.starts_sentence || word.gap.contains(['"', '“', '•', '|'])
}

/// Whether a word is in a line of Markdown that titles what follows.
fn is_heading(words: &[Word], index: usize) -> bool {
    let first = words[..=index].iter().rev().take(8).find(|word| word.starts_sentence);
    first.is_some_and(|word| word.gap.contains('#') || word.gap.ends_with("**"))
}

/// Whether some words, which fold to `name`, are meant as a place.
fn is_place(words: &[Word], name: &str) -> bool {
    let first = &words[0];
    let single = words.len() == 1;
    let everyday = words.iter().all(is_everyday);
    let capitalised = first.is_capitalised() && words[words.len() - 1].is_capitalised();

    if let Some(division) = Division::named(name) {
        if division.is_code {
            return division.kind == DivisionKind::UsState
                && first.is_upper_case()
                && first.gap.contains([',', ' '])
                && !first.is("i ok id");
        }
        if division.name == "United States" {
            return false;
        }
        if !everyday && (capitalised || division.kind != DivisionKind::OtherState) {
            return true;
        }
    }

    // The less that its spelling marks it as a name, the larger a town must be.
    let least_population = match (capitalised, everyday) {
        (false, true) => return false,
        (false, false) => CITY,
        (true, true) if single && opens(first) => return false,
        (true, true) if single => CITY,
        (true, true) => TOWN,
        (true, false) if single && opens(first) => TOWN,
        (true, false) => 0,
    };
    let population = towns_named(name).first().map(|&(_, population)| population);
    !Outline::named(name, "").is_empty() || population >= Some(least_population)
}

/// The US state that follows a name, after a comma or "in", and where it ends.
fn state_after(words: &[Word], index: usize) -> Option<(usize, &'static str)> {
    let next = words.get(index)?;
    let start = if next.follows_comma() {
        index
    } else if next.is("in") && next.runs_on() {
        index + 1
    } else if next.is("is") && words.get(index + 1)?.is("in") {
        index + 2
    } else {
        return None;
    };

    (start + 1..=words.len().min(start + 3)).rev().find_map(|end| {
        let name = folded(&words[start..end]);
        let state = Division::us_state(&name)?;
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
    let padded = format!(" {place} ");
    let mut ends = context.match_indices(&padded).map(|(start, _)| start + padded.len());
    ends.any(|end| first_state(&context[end..]) == Some(state))
        || context.contains(&format!(" {place} {} ", fold(state)))
}

/// The first US state that is spelled out in the first 40 of some folded words.
fn first_state(text: &str) -> Option<&'static str> {
    let words: Vec<_> = text.split(' ').take(40).collect();
    for start in 0..words.len() {
        for end in (start + 1..=words.len().min(start + 3)).rev() {
            if let Some(state) = Division::us_state(&words[start..end].join(" "))
                && !state.is_code
            {
                return Some(state.name);
            }
        }
    }
    None
}

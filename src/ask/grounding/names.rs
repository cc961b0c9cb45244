//! Finds the names in a text that its context does not have.

use landql_geo::places::{Division, DivisionKind, Outline, fold, towns_named};

use crate::ask::intent::Intent;
use crate::ask::question::words::Word;

/// A town this large is taken as a place even at the start of a sentence, or in lower case.
const NOTICED: [u32; 2] = [5_000, 100_000];

/// The places, other proper names and axes that the context does not have.
pub(super) fn unknown_names(words: &[Word], given: &[Word]) -> Vec<String> {
    let context = format!(" {} ", folded(given));
    let has = |folded: &str| context.contains(&format!(" {folded} "));
    let everyday = |word: &Word| word.is_ordinary() || Intent::knows(word);
    let mut wrong = Vec::new();
    let mut at = 0;
    while at < words.len() {
        let (word, start) = (&words[at], at);
        let run = 1 + words[at + 1..].iter().take(4).take_while(|next| next.runs_on()).count();
        let phrase = |end: usize| folded(&words[start..end]);
        let place = (at + 1..=at + run).rev().find(|&end| {
            (end > at + 1 && has(&phrase(end)) && words[at..end].iter().all(Word::is_capitalised))
                || is_place(&words[at..end], &phrase(end), everyday)
        });
        at = place.unwrap_or(at + 1);
        let written =
            |end: usize| Vec::from_iter(words[start..end].iter().map(|word| word.text)).join(" ");
        let state = Division::us_state(&phrase(at));
        let is_state = state.is_some();
        let is_axis = landql_core::words::numbered(word.text, "A").is_some();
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

fn folded(words: &[Word]) -> String {
    Vec::from_iter(words.iter().map(|word| &word.folded[..])).join(" ")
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
    let first = &words[0];
    let plain = words.iter().all(everyday);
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
    context.match_indices(&format!(" {place} ")).any(|(at, found)| {
        let after = Vec::from_iter(context[at + found.len()..].split(' ').take(40));
        let mut phrases = (0..after.len())
            .flat_map(|from| (from + 1..=after.len().min(from + 3)).rev().map(move |to| from..to));
        let next = phrases.find_map(|words| {
            let name = after[words].join(" ");
            Division::us_state(&name).filter(|it| !it.is_code)
        });
        next.is_some_and(|next| next.name == state)
    }) || context.contains(&format!(" {place} {} ", fold(state)))
}

//! Retags the words whose meaning depends on their neighbours, so that later steps need not know.

use super::sentence::{Sentence, Token};
use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Degree, Measure, Tag};

/// The variables of which more is better, and those of which it is worse.
const WELCOME: [&str; 3] = ["tree_cover", "forest", "ndvi"];
const UNWELCOME: [&str; 2] = ["impervious", "nightlights"];

pub(super) fn rewrite(sentence: &mut Sentence) {
    mend_than(sentence);
    for index in (0..sentence.tokens.len()).rev() {
        if let Some(tag) = meaning(sentence, index) {
            sentence[index].tag = tag;
        }
    }
    find_counterparts(sentence);

    if let Some(noun) = sentence.first(|token| token.is("borough boroughs"))
        && !sentence.has(Token::is_place)
    {
        sentence.insert(noun, Tag::Place(Place::named("New York City")));
    }
}

fn measure(variable: &str, degree: Degree, high: bool) -> Tag {
    Tag::Measure(Measure { variable: variable.into(), degree, high })
}

/// What a word means here, if that is not what the vocabulary says.
fn meaning(sentence: &Sentence, index: usize) -> Option<Tag> {
    let token = &sentence[index];
    let next = sentence.after(index, |_| true).map(|next| &sentence[next]);
    let next_variable = next.and_then(Token::variable).unwrap_or_default();
    let follows = |choices| index > 0 && sentence[index - 1].is(choices);

    if token.is_cue(Cue::Near) && next_variable == "open_water" {
        return Some(measure("distance", Degree::Plain, false));
    }
    // "How many degrees warmer" counts nothing.
    if token.is_cue(Cue::Count) && matches!(next?.tag, Tag::Unit(_)) {
        return Some(Tag::Filler);
    }
    match &token.folded[..] {
        "best" | "worst"
            if WELCOME.contains(&next_variable) || UNWELCOME.contains(&next_variable) =>
        {
            Some(measure(
                "",
                Degree::Superlative,
                token.is("best") == WELCOME.contains(&next_variable),
            ))
        }
        // "The coldest state after Alaska".
        "after"
            if next?.is_place() && sentence.has(|word| word.has_degree(Degree::Superlative)) =>
        {
            Some(Tag::Cue(Cue::Except))
        }
        // "Do most Alabama counties ...?"
        "most"
            if follows("do does is are")
                && (next?.is_place() || next?.is_group())
                && !sentence.is_led_by(index, "which what") =>
        {
            Some(Tag::Cue(Cue::Share))
        }
        // "If I move, how much warmer will it be?" is no forecast.
        "will" if sentence.has(|word| word.is("if move moving")) => Some(Tag::Filler),
        _ => None,
    }
}

/// "Colder then Boise".
fn mend_than(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.is("then") && !token.opens_clause) {
        if sentence.tokens[..index].iter().any(|token| token.has_degree(Degree::Comparative)) {
            sentence[index].folded = "than".into();
        }
    }
}

/// "The Ann Arbor of Ohio" and "the Ohio equivalent of Ann Arbor" both search Ohio.
fn find_counterparts(sentence: &mut Sentence) {
    let [first, second] = sentence.all(Token::is_place)[..] else { return };
    let is_counterpart =
        |token: &Token| token.is("equivalent counterpart twin analog analogue version");
    if second == first + 2
        && sentence[first + 1].is("of")
        && first > 0
        && sentence[first - 1].is("the")
        && !sentence.has(|token| token.measure().is_some())
    {
        sentence[first + 1].folded = "in".into();
        sentence.insert(first, Tag::Cue(Cue::Similar));
    } else if is_counterpart(&sentence[first + 1]) && sentence.is_led_by(second, "of to for") {
        sentence.insert(first, Tag::Filler);
        sentence[first].folded = "in".into();
    }
}

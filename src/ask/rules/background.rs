//! Sets aside what people say of themselves: "I'm writing a report", "for my thesis".
//!
//! Such a stretch ends with its clause, or at the first word that asks for something. Its places
//! and subjects are kept if the rest of the question needs them. The answer names what was set aside.

use std::ops::Range;

use landql_core::words::excerpt;

use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// Words that start such a stretch at the head of a clause, and those that do so after "for".
const OPENERS: &str = "i im ive ill we weve my our working doing writing planning thinking moving \
    asking trying teaching preparing building putting considering helping researching studying \
    apologies dear good";
const OWNERS: &str = "my our a an";

/// Words that may come before an opener.
const GREETINGS: &str = "hi hey hello so ok okay well and but also just um sorry were";

const ASKING: &str = "what which how whether if need want wanna wondering wonder curious know \
    looking tell show give find list like";

pub(super) fn set_aside(sentence: &mut Sentence, remarks: &mut Vec<String>) {
    let stretches = stretches(sentence);
    let is_aside = |index: &usize| stretches.iter().any(|stretch| stretch.contains(index));
    let rest: Vec<_> = (0..sentence.tokens.len()).filter(|index| !is_aside(index)).collect();
    let keeps_places = needs_place(sentence, &rest);
    let keeps_subjects = !rest.iter().any(|&index| asks_of_something(sentence, index));

    for stretch in stretches {
        let is_dropped = |token: &Token| match token.tag {
            Tag::Filler => false,
            Tag::Place(_) | Tag::Part(_) => !keeps_places,
            Tag::Measure(_) | Tag::Topic(_) => !keeps_subjects,
            _ => true,
        };
        let dropped: Vec<_> =
            stretch.clone().filter(|&index| is_dropped(&sentence[index])).collect();
        if !dropped.is_empty() {
            let words = excerpt(sentence.written(stretch.start, stretch.end - 1), 200);
            remarks.push(format!("'{words}' is taken as background."));
        }
        for index in dropped {
            sentence.take(index);
        }
    }
}

fn stretches(sentence: &Sentence) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let mut index = 0;
    while index < sentence.tokens.len() {
        let start = index;
        index += 1;
        if opens(sentence, start) {
            let goes_on = |token: &Token| !token.opens_clause && !asks(token);
            index += sentence.tokens[index..].iter().take_while(|token| goes_on(token)).count();
            stretches.push(start..index);
        }
    }
    stretches
}

fn opens(sentence: &Sentence, index: usize) -> bool {
    let token = &sentence[index];
    let heads_clause =
        token.opens_clause || sentence.just_before(index, |word| word.is(GREETINGS)).is_some();
    let next_is = |choices| sentence.just_after(index, |next| next.is(choices)).is_some();
    (heads_clause && token.is(OPENERS) && (!token.is("good") || next_is("morning afternoon day")))
        || (heads_clause && token.is("as for") && next_is(OWNERS))
        || (token.is("for") && next_is("my our"))
        || token.is("because")
}

/// Whether a token starts or shapes the question itself.
fn asks(token: &Token) -> bool {
    match &token.tag {
        Tag::Cue(cue) => !matches!(cue, Cue::Judgement | Cue::Future | Cue::Near | Cue::Now),
        Tag::Test(_) => true,
        Tag::Unknown if token.folded.ends_with("iest") => true,
        Tag::Measure(measure) => {
            matches!(measure.degree, Degree::Comparative | Degree::Superlative)
        }
        _ => token.is(ASKING),
    }
}

fn asks_of_something(sentence: &Sentence, index: usize) -> bool {
    let token = &sentence[index];
    matches!(token.tag, Tag::Measure(_) | Tag::Topic(_) | Tag::Cue(Cue::Similar | Cue::Change))
        || (token.is_place() && sentence.is_led_by(index, "like"))
}

/// Whether the rest of the question has too few places for what it asks.
fn needs_place(sentence: &Sentence, rest: &[usize]) -> bool {
    let places: Vec<_> = rest.iter().filter(|&&index| sentence[index].is_place()).collect();
    let has = |test: &dyn Fn(&Token) -> bool| rest.iter().any(|&index| test(&sentence[index]));
    let is_anchor = |&&index: &&usize| !sentence.is_led_by(index, "in");
    let seeks_alike = has(&|token| token.is_cue(Cue::Similar) || token.is("like"));
    let compares =
        has(&|token| token.is_cue(Cue::Compare) || token.has_degree(Degree::Comparative))
            && !has(&|token| matches!(token.tag, Tag::Number(..)));
    places.is_empty()
        || (seeks_alike && !places.iter().any(is_anchor))
        || (compares && !seeks_alike && places.len() == 1)
}

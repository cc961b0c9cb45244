//! Finds the place that a search starts from, and those that are left out.

use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::Cue;

/// The place that others are to be like, if the question asks for that.
pub(super) fn anchor(sentence: &Sentence) -> Option<usize> {
    let places = sentence.all(Token::is_place);
    let is_likeness = |token: &Token| token.is_cue(Cue::Similar) || token.is_cue(Cue::Unlike);
    let is_bracketed =
        |index: usize| sentence[index].place().is_some_and(|own| own.name.starts_with('('));
    let follows_like = |&place: &usize| {
        let word = (0..place).rfind(|&index| !sentence[index].is("the that those of downtown"));
        let word = word.filter(|&word| {
            sentence[word].is("like") && (sentence.runs_on(word, place) || is_bracketed(place))
        });
        word.is_some_and(|word| {
            sentence.just_before(word, |lead| lead.is("id wed would should")).is_none()
        })
    };
    if let Some(place) = places.iter().copied().find(follows_like) {
        return Some(place);
    }

    let cue = sentence.first(is_likeness)?;
    // "Boise's twin in Texas".
    if let Some(owner) = sentence.before(cue, |word| word.is_place() && word.possessive)
        && !sentence.tokens[cue..].iter().take(2).any(|word| word.is("to of for"))
        && !sentence[cue].folded.ends_with(" to")
        && !sentence.has(|word| word.is("is does") && word.opens_clause)
    {
        return Some(owner);
    }
    let is_searched = |&place: &usize| {
        is_excepted(sentence, place)
            || sentence.just_before(place, |word| word.is("in within across")).is_some()
            || sentence[place].place().is_some_and(|own| own.km.is_some())
            || says_where(sentence, place)
    };
    let free: Vec<_> = places.into_iter().filter(|place| !is_searched(place)).collect();
    let is_object =
        |&place: &usize| place > cue && sentence.is_led_by(place, "to of for as with from");
    let later =
        free.iter().copied().find(is_object).or(free.iter().copied().find(|&place| place > cue));
    // "I farm in Iowa. Where is similar?"
    let earlier = sentence.first(Token::is_place).filter(|&place| {
        let is_apart = match place < cue {
            true => !sentence.runs_on(place, cue),
            false => sentence.tokens[cue + 1..=place].iter().any(|token| token.opens_sentence),
        };
        is_apart && !is_excepted(sentence, place)
    });
    later.or(free.first().copied()).or(earlier)
}

/// Whether a place says where to look, with no "in" before it: "out West", "anything
/// east of the Mississippi", "what around Chicago".
pub(super) fn says_where(sentence: &Sentence, place: usize) -> bool {
    let is_adverb = ["out ", "back ", "down ", "nation", "east of ", "west of "]
        .iter()
        .any(|start| sentence[place].folded.starts_with(start));
    let is_sought = |word: &Token| {
        word.is("what whats anything something") || word.is_cue(Cue::Where) || word.is_group()
    };
    let is_object = |noun: usize| sentence.is_led_by(noun, "like to as of");
    let preposition =
        sentence.just_before(place, |word| word.is("around near on along throughout inside"));
    let sought = preposition.and_then(|word| {
        sentence.just_before(word, |lead| {
            is_sought(lead) || (lead.is_cue(Cue::Similar) && !sentence[word].is("on"))
        })
    });
    // In "in Idaho or Montana" both are searched.
    let goes_on = sentence.before(place, Token::is_place).is_some_and(|previous| {
        sentence.are_listed(previous, place)
            && (sentence.just_before(previous, |word| word.is("in within across")).is_some()
                || says_where(sentence, previous))
    });
    (is_adverb && sentence.all(Token::is_place).len() > 1)
        || goes_on
        || sought.is_some_and(|noun| !is_object(noun))
}

/// The word that leaves a place out, as "except" does. It may stand before a list of them.
pub(super) fn excepting_word(sentence: &Sentence, place: usize) -> Option<usize> {
    let excepts = |word: &Token| word.is_cue(Cue::Except) || word.is_cue(Cue::Not);
    let word = sentence.before(place, excepts).filter(|&word| {
        // "Isn't Seattle wetter?" and "I don't know if Seattle is" leave nothing out.
        let is_denial = sentence[word].is_cue(Cue::Not)
            && (!sentence.runs_on(word, place)
                || sentence.has_between(word, place, "if whether is does how what know think"));
        let is_query = sentence[word].opens_clause && sentence[word].is("isnt doesnt arent wasnt");
        !(is_query || is_denial || sentence.is_led_by(place, "like"))
    });
    word.or_else(|| {
        let previous = sentence.before(place, Token::is_place)?;
        excepting_word(sentence, previous).filter(|_| sentence.are_listed(previous, place))
    })
}

pub(super) fn is_excepted(sentence: &Sentence, place: usize) -> bool {
    excepting_word(sentence, place).is_some()
}

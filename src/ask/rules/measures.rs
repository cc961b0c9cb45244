//! Joins each amount with its variable, so that "most rain", "rainfall is highest" and "wettest"
//! all become one token.

use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Measure, Tag};

/// With no variable, these are about elevation.
const HEIGHTS: &str = "high higher highest low lower lowest";

pub(super) fn join_phrases(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.variable() == Some("distance")) {
        join_water(sentence, index);
    }
    for index in sentence.all(|token| token.has_degree(Degree::Plain)).into_iter().rev() {
        join_twin(sentence, index);
    }
    // From the right, so that "most heavily wooded" is joined from the inside.
    for index in sentence.all(is_amount).into_iter().rev() {
        join_amount(sentence, index);
    }
    for index in sentence.all(|token| token.measure().is_some()) {
        join_twin(sentence, index);
    }
}

pub(super) fn is_amount(token: &Token) -> bool {
    token.measure().is_some_and(|measure| measure.variable.is_empty())
}

/// "Closest to water" and "distance from the nearest river" are the distance to water. Any other
/// "closest" is only an amount, as in "the closest analogue".
fn join_water(sentence: &mut Sentence, index: usize) {
    let is_water =
        |token: &Token| matches!(token.variable(), Some("open_water" | "water_distance"));
    let inner = sentence.after(index, |next| next.variable() == Some("distance"));
    let water = sentence.after(inner.unwrap_or(index), is_water);
    let water = water.or_else(|| sentence.before(index, is_water));
    let Tag::Measure(measure) = &mut sentence[index].tag else { return };
    if let Some(water) = water {
        measure.variable = "water_distance".into();
        for joined in inner.into_iter().chain([water]) {
            sentence.take(joined);
        }
    }
}

/// "Steepest slopes" and "rainfall (precip_2019_mm)" name one variable twice.
fn join_twin(sentence: &mut Sentence, index: usize) {
    let Some(variable) = sentence[index].variable() else { return };
    let is_twin = |next: &Token| next.variable() == Some(variable) && next.has_degree(Degree::Noun);
    if let Some(twin) = sentence.just_after(index, is_twin) {
        sentence.take(twin);
    }
}

fn join_amount(sentence: &mut Sentence, index: usize) {
    let Some(amount) = sentence[index].measure().cloned() else { return };
    // In "more than 30% forest" and "top 5 wettest" it belongs to the number.
    let has_number = sentence.after(index, |next| matches!(next.tag, Tag::Number(..)));
    if has_number.is_some() || qualifies_a_cue(sentence, index) {
        return;
    }

    // "10 m high" is a height, whatever else is named.
    let is_length = |word: &Token| matches!(word.tag, Tag::Number(_, Some("m" | "feet")));
    let is_height = sentence[index].is("high")
        && sentence
            .before(index, is_length)
            .is_some_and(|number| !sentence.has_between(number, index, "and or but with"));
    let owner = if is_height { None } else { owner_of(sentence, index) };
    let Some(owner) = owner else {
        // "The lowest flood risk" and "a high correlation" are no heights.
        let is_of_topic = sentence
            .just_after(index, |next| {
                matches!(next.tag, Tag::Topic(name) if name != "terrain") || next.is("risk")
            })
            .is_some();
        let is_of_relation = sentence.has_cue(&[Cue::Relate])
            && sentence
                .just_after(index, |next| next.is_group() || next.is("ground land"))
                .is_none();
        if sentence[index].is(HEIGHTS) && !is_of_topic && !is_of_relation {
            sentence[index].tag = Tag::Measure(Measure { variable: "elevation".into(), ..amount });
        }
        return;
    };
    let Tag::Measure(named) = sentence.take(owner) else { return };
    let joined = Measure { variable: named.variable, high: named.high == amount.high, ..amount };
    sentence[index].tag = Tag::Measure(joined);
    if owner == index + 1 {
        sentence[index].span.end = sentence[owner].span.end;
    }
}

/// Whether it is the "most" of "most similar", "changed the most" or "most counties".
fn qualifies_a_cue(sentence: &Sentence, index: usize) -> bool {
    let is_graded = |token: &Token| {
        use Cue::{Change, Compare, Count, Fall, Relate, Rise, Share, Similar, Stable, Unlike};
        matches!(
            token.tag,
            Tag::Trend(_)
                | Tag::Cue(Similar | Unlike | Change | Rise | Fall | Stable | Relate | Compare)
                | Tag::Cue(Count | Share)
        )
    };
    let cue = sentence.after(index, is_graded).filter(|&cue| {
        // "The highest share of forest" is only the most forest.
        !sentence[cue].is_cue(Cue::Share) || sentence.after(cue, is_free).is_none()
    });
    let counts_rows = sentence[index].is("most fewest more fewer least")
        && sentence.after(index, Token::is_group).is_some();
    let follows_verb = sentence.before(index, |word| is_graded(word) && !word.is_cue(Cue::Compare));
    cue.is_some()
        || counts_rows
        || sentence.just_after(index, |next| next.is("like")).is_some()
        || (follows_verb.is_some() && sentence.after(index, is_free).is_none())
}

/// Whether it names a variable that no amount has yet.
fn is_free(token: &Token) -> bool {
    token.variable().is_some()
        && (token.has_degree(Degree::Noun) || token.has_degree(Degree::Plain))
}

/// The variable that an amount is of: the next, or else a noun before it, or else one further on.
fn owner_of(sentence: &mut Sentence, index: usize) -> Option<usize> {
    if let Some(share) = sentence.after(index, |next| next.is_cue(Cue::Share)) {
        sentence.take(share);
    }
    let mean = sentence.after(index, |next| matches!(next.tag, Tag::Statistic(_)));
    let next = sentence.after(mean.unwrap_or(index), is_free);
    if let Some(next) =
        next.filter(|&next| !sentence.has_between(index, next, "than and or have as"))
    {
        return Some(next);
    }

    // "The highest tract" is about elevation, whatever else is named.
    let leads_rows = sentence.just_after(index, Token::is_group).is_some();
    let nouns = sentence.all(|token| token.variable().is_some() && token.has_degree(Degree::Noun));
    let is_basis = |&noun: &usize| {
        sentence.before(noun, |word| word.is("by")).is_some()
            || sentence.is_led_by(noun, "for terms")
    };
    if leads_rows && sentence[index].is(HEIGHTS) {
        return nouns.into_iter().find(is_basis);
    }

    // In "the highest and lowest rainfall" the second has taken the noun, and the first shares it.
    let twin = sentence.after(index, |next| next.has_degree(Degree::Superlative));
    if let Some(twin) = twin.filter(|&twin| sentence.are_listed(index, twin))
        && let Some(variable) = sentence[twin].variable().map(Tag::noun)
    {
        sentence.insert(index + 1, variable);
        return Some(index + 1);
    }
    let behind = nouns.iter().copied().rfind(|&noun| noun < index);
    behind.or(nouns.first().copied())
}

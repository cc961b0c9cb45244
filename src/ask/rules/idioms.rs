//! Rewrites turns of phrase as the plain wordings that later steps know.

use super::places::is_state;
use super::sentence::{Sentence, Token};
use super::{counterparts, senses};
use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Degree, Tag};

pub(super) fn rewrite(sentence: &mut Sentence) {
    mend_than(sentence);
    keep_to_city(sentence);
    senses::retag(sentence);
    counterparts::find(sentence);
    point_at_earlier_place(sentence);
    grade_multiples(sentence);
    grade_change(sentence);

    // The crop that is "most common" has the most rows.
    if let [_, end] = sentence.all(|token| !token.is_filler() && !token.is_place())[..]
        && sentence.has(Token::is_group)
        && (sentence[end].is("commonest")
            || ["most common", "most frequent", "most numerous"]
                .contains(&&sentence[end].folded[..]))
    {
        sentence.insert(end, Tag::Group("row".into()));
        sentence.insert(end, Tag::Cue(Cue::Count));
    }

    // "Tracts per metro" counts them.
    if let [rows, each, groups] = sentence.all(|token| !token.is_filler())[..]
        && sentence[rows].is_group()
        && sentence[each].is_cue(Cue::Each)
        && sentence[groups].is_group()
    {
        sentence.insert(rows, Tag::Cue(Cue::Count));
    }

    // "Cook excluded" is "excluding Cook".
    for word in sentence.all(|token| token.is("excluded omitted")) {
        let noun = sentence.just_before(word, Token::is_group);
        if let Some(place) = sentence.just_before(noun.unwrap_or(word), Token::is_place) {
            if let Some(noun) = noun {
                sentence.tokens.swap(noun, word);
            }
            let word = noun.unwrap_or(word);
            sentence[word].tag = std::mem::replace(&mut sentence[place].tag, Tag::Cue(Cue::Except));
        }
    }

    // "Which of the Gulf states" picks a state.
    if let Some(region) =
        sentence.first(|token| token.is_place() && token.folded.ends_with(" states"))
        && !sentence.has(Token::is_group)
        && sentence.is_led_by(region, "of")
        && sentence.is_led_by(region, "which")
    {
        sentence.insert(region, Tag::Group("state".into()));
    }

    // So does "Which of Ohio and Iowa has the most counties over 900 mm?"
    if let [first, _, ..] = sentence.all(Token::is_place)[..]
        && let [rows] = sentence.all(Token::is_group)[..]
        && sentence.is_led_by(first, "which")
        && sentence.just_before(rows, |word| word.is("most fewest")).is_some()
        && sentence.tokens.iter().filter_map(Token::place).all(is_state)
    {
        sentence.insert(first, Tag::Group("state".into()));
        sentence[first].folded = "states".into();
    }

    if let Some(noun) = sentence.first(|token| token.is("borough boroughs"))
        && !sentence.has(Token::is_place)
    {
        sentence.insert(noun, Tag::Place(Place::named("New York City")));
    }
}

/// "Chicago the city, not the suburbs" is the city alone.
fn keep_to_city(sentence: &mut Sentence) {
    let is_wider = |next: &Token| next.is("county suburbs metro") || next.folded == "metro area";
    if let Some(city) =
        sentence.first(|token| token.is("proper itself") || token.folded.starts_with("city"))
        && let Some(denial) = sentence.first(|token| token.is("not"))
        && let Some(wider) = sentence.after(denial, is_wider)
        && city < denial
        && sentence.clause(wider).end == wider + 1
    {
        sentence[city].tag = Tag::Part("city");
        sentence.take(denial);
        sentence.take(wider);
    }
}

/// In "I live in Reno. Where is wetter than here?" the place belongs after "than".
fn point_at_earlier_place(sentence: &mut Sentence) {
    let is_pronoun = |token: &Token| token.is("here there it that home mine ours us");
    for word in sentence.all(|token| token.is("than like")) {
        if let Some(pronoun) = sentence.just_after(word, is_pronoun)
            && sentence
                .just_after(pronoun, |next| {
                    next.is("of in is was has had gets got does rains never")
                })
                .is_none()
            && let Some(place) = sentence.first(Token::is_place)
            && sentence.tokens[..=word].iter().skip(place + 1).any(|token| token.opens_sentence)
        {
            sentence[pronoun].tag = sentence.take(place);
        }
    }
}

/// "Twice the rain of Reno" and "twice as wet as Reno" are both "2 times wetter than Reno".
fn grade_multiples(sentence: &mut Sentence) {
    // "Half as wet" is "twice as dry".
    for half in sentence.all(|token| token.is("half")) {
        if sentence.just_after(half, |next| next.is("as")).is_some()
            && let Some(index) = sentence.after(half, |next| next.variable().is_some())
            && let Tag::Measure(measure) = &mut sentence[index].tag
        {
            measure.high = !measure.high;
            sentence[half].tag = Tag::Number(2.0, Some("times"));
        }
    }
    for times in sentence.all(|token| matches!(token.tag, Tag::Number(_, Some("times")))) {
        if let Some(index) = sentence.after(times, |next| next.variable().is_some())
            && let Some(word) = sentence.just_after(index, |next| next.is("of as"))
            && let Tag::Measure(measure) = &mut sentence[index].tag
        {
            measure.degree = Degree::Comparative;
            sentence[word].folded = "than".into();
        }
    }
}

/// In "the counties that changed more than Reno", change is a variable like any other.
fn grade_change(sentence: &mut Sentence) {
    if let Some(cue) = sentence.first(|token| token.is_cue(Cue::Change))
        && let Some(amount) = sentence.just_after(cue, |next| next.is("more less"))
        && sentence
            .after(amount, Token::is_place)
            .is_some_and(|place| sentence.is_led_by(place, "than"))
        && sentence.names_rows()
        && !sentence.has(|token| token.variable().is_some())
    {
        sentence.take(cue);
        sentence[amount].tag =
            Tag::measure("change", Degree::Comparative, sentence[amount].is("more"));
    }
}

/// "Colder then Boise", or "more cold that Boise".
fn mend_than(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.is("of")) {
        if sentence.just_before(index, |word| word.is("more less")).is_some()
            && sentence.just_after(index, Token::is_number).is_some()
        {
            sentence[index].folded = "than".into();
        }
    }
    for index in sentence.all(|token| token.is("then that") && !token.opens_clause) {
        let is_benchmark = |next: &Token| next.is_place() || matches!(next.tag, Tag::Number(..));
        if sentence.tokens[..index].iter().any(|token| token.has_degree(Degree::Comparative))
            && (sentence[index].is("then") || sentence.just_after(index, is_benchmark).is_some())
        {
            sentence[index].folded = "than".into();
        }
    }
}

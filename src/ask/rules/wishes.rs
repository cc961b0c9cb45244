//! Rewrites what people say that they want or dislike, before it can be set aside as background.

use super::places::is_state;
use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// Words after which a variable is what someone wants less of.
const LOATHING: [&str; 14] = [
    "hate",
    "hates",
    "dislike",
    "dislikes",
    "tired of",
    "sick of",
    "fed up with",
    "done with",
    "enough of",
    "cant stand",
    "cant take",
    "cant handle",
    "cannot stand",
    "cant bear",
];

/// "Leaving Ohio out" is "leaving out Ohio", and "in, like, Ohio" asks for nothing like it.
pub(super) fn join_particles(sentence: &mut Sentence) {
    for verb in sentence
        .all(|token| token.is("leave leaving take taking set setting put putting keep keeping"))
    {
        let object = (verb + 1..sentence.tokens.len()).take_while(|&at| {
            sentence[at].is_place() || sentence[at].is("the and") || sentence[at].is_group()
        });
        let Some(last) = object.last() else { continue };
        if let Some(particle) =
            sentence.just_after(last, |next| next.is("out aside") || next.folded == "out of")
        {
            sentence[verb].tag = Tag::Cue(Cue::Except);
            sentence.take(particle);
        }
    }
    // "Seattle without the rain" is a place like it.
    if let [place] = sentence.all(Token::is_place)[..]
        && let Some(word) = sentence.just_after(place, |next| next.is("without minus"))
        && sentence.after(word, |next| next.variable().is_some()).is_some()
        && !sentence.names_rows()
        && !sentence.seeks_alike()
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }
    // So is "somewhere with a Seattle feel".
    for noun in sentence.all(|token| token.is("feel vibe vibes look type style")) {
        if noun > 1
            && sentence[noun - 1].is_place()
            && sentence[noun - 2].is("a an that")
            && sentence.is_led_by(noun - 1, "with has have want")
        {
            sentence[noun].tag = Tag::Cue(Cue::Similar);
        }
    }
    // And "Does anything in Maine come close?"
    for word in sentence.all(|token| token.is("close") || token.folded == "close to") {
        if sentence.just_before(word, |verb| verb.is("come comes")).is_some()
            && sentence.after(word, |next| next.is_number() || next.variable().is_some()).is_none()
        {
            sentence[word].tag = Tag::Cue(Cue::Similar);
        }
    }
    // "I can't live anywhere wetter" denies what follows, as "Can't you say?" does not.
    for word in sentence.all(|token| token.is("cant cannot couldnt wouldnt")) {
        let rest = &sentence.tokens[word..sentence.clause(word).end];
        let is_bound =
            |next: &Token| next.has_degree(Degree::Comparative) || matches!(next.tag, Tag::Test(_));
        if sentence.just_before(word, |lead| lead.is("i we it")).is_some()
            && sentence.just_after(word, |next| next.is("live be go have do")).is_some()
            && rest.iter().any(is_bound)
            && (sentence.names_rows() || sentence.seeks_alike())
        {
            sentence[word].tag = Tag::Cue(Cue::Not);
        }
    }
    // "We are moving out of Ohio" does not search Ohio.
    for word in sentence.all(|token| token.folded == "out of" && !token.opens_clause) {
        if sentence.seeks_alike()
            && sentence.just_after(word, |next| next.place().is_some_and(is_state)).is_some()
        {
            sentence[word].tag = Tag::Cue(Cue::Except);
        }
    }
    for word in sentence.all(|token| token.is("like")) {
        let is_hedge = word > 0 && sentence[word - 1].is("in near around than");
        // "What it's like there".
        let is_inquiry = sentence.just_before(word, |lead| lead.is("it its")).is_some()
            && sentence.is_led_by(word, "what whats");
        if is_hedge || is_inquiry {
            sentence[word].folded.clear();
        }
    }
}

/// In a search, "not as hot", "too hot" and "without the heat" all ask for somewhere cooler.
pub(super) fn invert_complaints(sentence: &mut Sentence) {
    // "As dry as Reno but not as hot" is a search too.
    let is_search = sentence.seeks_alike()
        || sentence.names_rows() && sentence.all(|token| token.is("as")).len() > 2;
    for index in sentence.all(|token| token.variable().is_some()) {
        let Some(own) = sentence[index].measure().cloned() else { continue };
        let denies = |word: &Token| word.is_cue(Cue::Not) || word.is("minus");
        let denial = sentence
            .before(index, denies)
            .filter(|&word| sentence.has_between(word, index, "as so the that quite too"));
        let has_benchmark = sentence.just_after(index, |next| next.is("as")).is_some();
        let is_graded = matches!(own.degree, Degree::Comparative | Degree::Superlative);
        let is_loathed = sentence
            .before(index, |word| LOATHING.contains(&&word.folded[..]))
            .is_some_and(|word| sentence.runs_on(word, index));
        let is_complaint = is_search && (denial.is_some() || sentence.is_led_by(index, "too"));
        // "Sick of rain. Where gets the least?" names its end itself.
        let is_open = sentence.has_cue(&[Cue::Where])
            && !sentence.has(|token| token.has_degree(Degree::Superlative));
        if (is_complaint || is_loathed && (is_search || is_open)) && !has_benchmark && !is_graded {
            sentence[index].tag = Tag::measure(&own.variable, Degree::Comparative, !own.high);
            denial.map(|word| sentence.take(word));
        }
    }
}

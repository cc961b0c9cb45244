//! Marks the searches for a similar place that have no word such as "like".

use super::places::is_state;
use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// "The Ann Arbor of Ohio" and "the Ohio equivalent of Ann Arbor" both search Ohio.
pub(super) fn find(sentence: &mut Sentence) {
    // So does "a drier Ann Arbor".
    if let Some(place) = sentence.first(Token::is_place)
        && let Some(article) = (0..place)
            .rfind(|&at| sentence[at].measure().is_none() && !sentence[at].is("and but slightly"))
        && sentence[article].is("a an")
        && sentence
            .after(article, |next| next.has_degree(Degree::Comparative))
            .is_some_and(|next| next < place)
        && !sentence.has(|token| token.is("than"))
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }

    // And "Ann Arbor, but drier", "Ann Arbor with more trees" or "another Ann Arbor".
    if let Some(place) = sentence.first(Token::is_place)
        && !sentence.seeks_alike()
        && (is_amended(sentence, place) || is_repeated(sentence, place))
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }

    let [first, second] = sentence.all(Token::is_place)[..] else { return };
    // "A Boise in Ohio", or "Does Ohio have a Boise?"
    let has_article = |place: usize| {
        place > 0
            && sentence[place - 1].is("a an")
            && sentence[place].place().is_some_and(|own| !is_state(own))
    };
    if !sentence.seeks_alike() && has_article(first) && sentence[first + 1].is("in") {
        return sentence.insert(first, Tag::Cue(Cue::Similar));
    }
    if !sentence.seeks_alike()
        && has_article(second)
        && sentence[first + 1].is("have has got")
        && sentence.after(second, |_| true).is_none()
    {
        sentence.insert(second, Tag::Cue(Cue::Similar));
        return search_in(sentence, first);
    }

    let is_counterpart = |token: &Token| {
        token.is("equivalent counterpart twin analog analogue version")
            || ["answer to", "closest thing", "nearest thing", "closest match", "best match"]
                .contains(&&token.folded[..])
    };
    if second == first + 2
        && sentence[first + 1].is("of")
        && first > 0
        && sentence[first - 1].is("the")
        && !sentence.has(|token| token.measure().is_some())
    {
        sentence[first + 1].folded = "in".into();
        sentence.insert(first, Tag::Cue(Cue::Similar));
    } else if is_counterpart(&sentence[first + 1])
        && (second == first + 2 || sentence.is_led_by(second, "of to for"))
    {
        search_in(sentence, first);
    }
}

fn search_in(sentence: &mut Sentence, place: usize) {
    sentence.insert(place, Tag::Filler);
    sentence[place].folded = "in".into();
}

/// Whether the question's one place is wanted with some difference.
fn is_amended(sentence: &Sentence, place: usize) -> bool {
    let comparative = sentence.first(|token| token.has_degree(Degree::Comparative));
    comparative
        .is_some_and(|at| at > place && sentence.has_between(place, at, "but only just with if"))
        && sentence.all(Token::is_place).len() == 1
        && sentence.before(place, |_| true).is_none()
        && !sentence.is_led_by(place, "is does do are has did in of")
        && !sentence.has(|token| {
            token.is("than")
                || token.is_group()
                || matches!(token.tag, Tag::Cue(Cue::Change | Cue::Relate | Cue::Rise | Cue::Fall))
        })
}

/// "Another Ann Arbor", or "control counties for Ann Arbor".
fn is_repeated(sentence: &Sentence, place: usize) -> bool {
    let is_control = |word: &Token| word.folded.starts_with("control ");
    let is_another = sentence.just_before(place, |word| word.is("another")).is_some()
        && sentence.just_after(place, |next| next.is_group() || next.is("question")).is_none();
    is_another || (sentence.before(place, is_control).is_some() && sentence.is_led_by(place, "for"))
}

//! Tells the many ways of asking how variables go together.

use super::anchors::anchor;
use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag};

pub(super) const EMBEDDING: &str = "embedding embeddings alphaearth vector vectors";

/// What an embedding may do for a variable.
const TELLING: &str = "estimate estimates know knows tell contain carry guess";

/// `places` is how many the question names.
pub(super) fn relates(sentence: &Sentence, places: usize) -> bool {
    let mut variables: Vec<_> = sentence.tokens.iter().filter_map(Token::variable).collect();
    variables.dedup();
    let has_two = variables.len() > 1;
    let changes = sentence.has_cue(&[Cue::Change, Cue::Rise, Cue::Fall]);
    let is_firm =
        |token: &Token| token.is_cue(Cue::Relate) && !token.is("tend tends explain follow");

    // "Are wetter counties warmer?"
    let has_also = sentence.has(|token| token.is("also"));
    let graded = sentence.all(|token| {
        token.has_degree(Degree::Comparative)
            || token.has_degree(Degree::Plain)
            || (has_also && token.has_degree(Degree::Superlative))
    });
    let has_own_rows = graded.first().is_some_and(|&first| {
        sentence.after(first, Token::is_group).is_some()
            || sentence.before(first, |word| word.is_group() || word.is_cue(Cue::Where)).is_some()
            || sentence.is_led_by(first, "does do")
    });
    let is_yes_or_no = sentence.has(|token| token.opens_clause && token.is("do does are is"))
        || sentence.has(|token| token.is("whether if true ones"));
    let pairs_up = graded.len() > 1
        && (has_two || changes)
        && has_own_rows
        && is_yes_or_no
        && (sentence.has(|token| token.is("evidence"))
            || !sentence
                .has(|token| token.is("and or like any there") || token.is_cue(Cue::Similar)));

    // "Is it colder the farther north you go?"
    let comparatives = sentence.all(|token| token.has_degree(Degree::Comparative));
    let has_farms = sentence.has(|token| token.tag == Tag::Topic("agriculture"));
    let goes_along = !comparatives.is_empty()
        && (has_two || has_farms)
        && places < 2
        && is_yes_or_no
        && !sentence.has(|token| {
            token.is("and or than like any there")
                || token.is_cue(Cue::Similar)
                || token.is_cue(Cue::Change)
        });

    // "More pavement means less green", or "where it is higher there are more trees".
    let implies = matches!(comparatives[..], [first, second]
        if sentence[first].variable().zip(sentence[second].variable()).is_some_and(|(a, b)| a != b)
            && (sentence.has_between(first, second, "mean means equal equals there")
                || matches!(sentence[second].variable(), Some("latitude" | "longitude")) && sentence.has(|word| word.is("you as")))
            && !sentence.has_between(first, second, "and or but than"))
        && places < 2
        && anchor(sentence).is_none();

    // "The higher you go, the more trees there are".
    let follows_the = |&&index: &&usize| index > 0 && sentence[index - 1].is("the");
    let is_proportional =
        has_two && places < 2 && comparatives.iter().filter(follows_the).count() > 1;

    // "Does tree cover fall with elevation?", or "slope vs elevation".
    let last = sentence.all(|token| token.variable().is_some()).pop();
    let is_driver = |last| {
        sentence.is_led_by(last, "with as")
            || sentence.before(last, |word| word.is_cue(Cue::Compare)).is_some()
    };
    let moves_with = has_two
        && places < 2
        && (changes || sentence.has_cue(&[Cue::Compare]))
        && last.is_some_and(is_driver);

    // "How well do the embeddings estimate rainfall?"
    let tells = |word: usize| {
        let is_verb = |token: &Token| token.is(TELLING);
        let is_actor = sentence.tokens[word..].iter().take(4).any(is_verb);
        is_actor
            || (sentence.is_led_by(word, "from using")
                && sentence.has(|token| token.is("estimate guess")))
    };
    let is_imagery = |token: &Token| token.is(EMBEDDING) || token.is("satellite imagery");
    let is_of_embedding = variables.len() == 1
        && sentence.all(is_imagery).into_iter().any(tells)
        && !sentence.has(|token| {
            token.is("which where")
                || token.has_degree(Degree::Superlative) && token.variable().is_some()
        })
        && places == 0;

    // "What tends to come with rain?", or "Which axes carry temperature?"
    let seeks_partner = (sentence.has_cue(&[Cue::Relate])
        && last.is_some_and(|last| sentence.is_led_by(last, "with")))
        || variables.contains(&"dimensions") && has_two;

    (sentence.has(is_firm) && !variables.is_empty())
        || seeks_partner
        || is_of_embedding
        || (sentence.has_cue(&[Cue::Control]) && variables.len() > 2)
        || is_proportional
        || implies
        || (sentence.has_cue(&[Cue::Relate]) && has_two && places < 2)
        || pairs_up
        || goes_along
        || moves_with
}

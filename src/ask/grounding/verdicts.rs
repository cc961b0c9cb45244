//! Finds the words with which a text gives a verdict of its own.
//!
//! "Phoenix is not hotter than Seattle" has no number or name that the data lacks. Rather than
//! judge such claims, we leave them to the computed verdict, and let a model make none.

use crate::ask::vocabulary::{Cue, Degree, Tag, tag_of};
use crate::ask::words::{self, Word};

/// Each yes or no, and each denial such as "not dry". If the question puts things in order, also
/// each comparative and superlative.
pub(crate) fn verdict_words(text: &str, is_ordering: bool) -> Vec<&str> {
    let words = words::split(text, &[]);
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let rest = words[index + 1..].iter().take_while(|next| next.runs_on());
        let next = rest.clone().find(|next| !next.is("a as so very that"));
        let is_negation = tag_of(&word.folded) == Some(&Tag::Cue(Cue::Not));
        let orders = matches!(degree(word), Some(Degree::Comparative | Degree::Superlative));

        if let Some(adjective) = next.filter(|next| is_negation && is_adjective(next)) {
            found.push(&text[word.span.start..adjective.span.end]);
        } else if (word.starts_sentence && word.is("yes no") && rest.count() == 0)
            || (is_ordering && orders)
        {
            found.push(word.text);
        }
    }
    found
}

fn is_adjective(word: &Word) -> bool {
    degree(word).is_some_and(|degree| degree != Degree::Noun)
}

fn degree(word: &Word) -> Option<Degree> {
    match tag_of(&word.folded)? {
        Tag::Measure(measure) => Some(measure.degree),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::verdict_words;

    #[test]
    fn a_yes_a_no_a_denial_and_an_order_are_verdicts() {
        for (text, is_ordering, words) in [
            ("Phoenix is not hotter than Seattle.", false, &["not hotter"][..]),
            ("Phoenix isn't as warm as Seattle.", true, &["isn't as warm"]),
            ("**No.** Seattle is the warmest.", true, &["No", "warmest"]),
            ("Yes, it has more rain.", true, &["Yes", "more"]),
            ("It has more rain than most.", false, &[]),
            ("No variable shows floods, and rain is not measured.", true, &[]),
        ] {
            assert_eq!(verdict_words(text, is_ordering), words, "{text}");
        }
    }
}

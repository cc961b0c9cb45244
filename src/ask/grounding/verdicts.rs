//! Finds the words with which a text gives a verdict of its own.
//!
//! "Phoenix is not hotter than Seattle" has no number or name that the data lacks. Rather than
//! judge such claims, we leave them to the computed verdict, and let a model make none.

use crate::ask::vocabulary::{Cue, Degree, Tag, tag_of};
use crate::ask::words::{self, Word};

/// Each yes or no, and each denial such as "not dry". Unless the text `may_grade`, as a
/// description must, also each word such as "wet", "hotter", "above" or "rose".
pub(crate) fn verdict_words(text: &str, may_grade: bool) -> Vec<&str> {
    let words = words::split(text, &[]);
    let mut found = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let rest = words[index + 1..].iter().take_while(|next| next.runs_on());
        let next = rest.clone().find(|next| !next.is("a as so very that"));
        let is_negation = tag_of(&word.folded) == Some(&Tag::Cue(Cue::Not));
        let is_yes_or_no = (word.is("yes no") && rest.count() == 0)
            || (!may_grade && word.is("true false untrue opposite reverse incorrect wrong"));
        // "Little Rock" grades nothing.
        let is_name = word.is_capitalised()
            && !word.is_upper_case()
            && !compares(word)
            && (!word.starts_sentence || next.is_some_and(Word::is_capitalised));

        if let Some(denied) = next.filter(|next| is_negation && grades(next)) {
            found.push(&text[word.span.start..denied.span.end]);
        } else if is_yes_or_no || (!may_grade && !is_name && grades(word)) {
            found.push(word.text);
        }
    }
    found
}

fn compares(word: &Word) -> bool {
    let is_graded = |degree| matches!(degree, Degree::Comparative | Degree::Superlative);
    matches!(tag_of(&word.folded), Some(Tag::Measure(own)) if !own.variable.is_empty() && is_graded(own.degree))
}

fn grades(word: &Word) -> bool {
    match tag_of(&word.folded) {
        Some(Tag::Measure(measure)) => measure.degree != Degree::Noun,
        Some(Tag::Trend(_) | Tag::Test(_) | Tag::Cue(Cue::Rise | Cue::Fall | Cue::Stable)) => true,
        _ => word.is("than"),
    }
}

#[cfg(test)]
mod tests {
    use super::verdict_words;

    #[test]
    fn a_yes_a_no_a_denial_and_a_grade_are_verdicts() {
        for (text, may_grade, words) in [
            ("Phoenix is not hotter than Seattle.", true, &["not hotter"][..]),
            ("Phoenix isn't as warm as Seattle.", true, &["isn't as warm"]),
            ("**No.** Seattle is the warmest.", false, &["No", "warmest"]),
            ("Yes, it has more rain than Reno.", false, &["Yes", "more", "than"]),
            ("The answer is no. That is false.", false, &["no", "false"]),
            ("The Hotter one is Seattle.", false, &["Hotter"]),
            ("It has more rain than most.", true, &[]),
            ("No variable shows floods, and rain is not measured.", false, &[]),
            ("Little Rock and Hot Springs get 1,300 mm.", false, &[]),
        ] {
            assert_eq!(verdict_words(text, may_grade), words, "{text}");
        }
    }
}

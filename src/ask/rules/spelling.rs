//! Puts right a misspelt term, state or large town. The answer says that it did.

use std::sync::LazyLock;

use landql_geo::places::{Division, Outline, fold, towns_named};

use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Tag, single_words};
use crate::ask::words::split;

/// A shorter word is too near to too many others.
const SHORTEST: usize = 5;

/// A word this long may have two slips.
const LONG: usize = 9;

/// How many of the largest US towns a name may be put right to.
const TOWNS: usize = 700;

static PLACES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let towns = Division::named("united states").map(|nation| nation.largest_towns(TOWNS));
    Outline::well_known().chain(towns.into_iter().flatten().map(|town| town.name)).collect()
});

/// The question with its slips put right, if it has any.
pub(super) fn correct(
    text: &str,
    sentence: &Sentence,
    remarks: &mut Vec<String>,
) -> Option<String> {
    let mut respelled = text.to_owned();
    for token in sentence.tokens.iter().rev() {
        let Some(written) = doubtful(token, text) else { continue };
        if let Some(right) = nearest(&fold(written)) {
            remarks.insert(0, format!("'{written}' is taken as '{right}'."));
            let start = token.span.start;
            respelled.replace_range(start..start + written.len(), right);
        }
    }
    (respelled != text).then_some(respelled)
}

/// An unknown word or name as it is written, less any state after it.
fn doubtful<'a>(token: &Token, text: &'a str) -> Option<&'a str> {
    let written = &text[token.span.clone()];
    let name = match &token.tag {
        Tag::Unknown => split(written, &[]).first().filter(|word| !word.is_ordinary())?.text,
        Tag::Place(place) => written.get(..place.name.split(',').next()?.len())?,
        _ => return None,
    };
    let folded = fold(name);
    let is_known = !towns_named(&folded).is_empty()
        || !Outline::named(&folded, "").is_empty()
        || !Outline::named(&format!("{folded} county"), "").is_empty()
        || Division::named(&folded).is_some()
        || crate::ask::vocabulary::tag_of(&folded).is_some();
    (!is_known && folded.len() >= SHORTEST).then_some(name)
}

/// The term or the place that is fewest slips away, if all such mean the same.
fn nearest(word: &str) -> Option<&'static str> {
    let allowed = if word.len() >= LONG { 2 } else { 1 };
    let terms = single_words().map(|(term, tag)| (term, Some(tag)));
    let mut close: Vec<_> = terms
        .chain(PLACES.iter().map(|&name| (name, None)))
        .filter(|(right, _)| right.get(..1).zip(word.get(..1)).is_some_and(same_letter))
        .map(|(right, tag)| (strsim::osa_distance(&fold(right), word), right, tag))
        .filter(|&(slips, ..)| slips <= allowed)
        .collect();
    close.sort_by_key(|&(slips, right, _)| (slips, right));

    let &(fewest, right, tag) = close.first()?;
    let mut rivals = close.iter().filter(|other| other.0 == fewest && other.1 != right);
    rivals.all(|other| tag.is_some() && other.2 == tag).then_some(right)
}

fn same_letter((a, b): (&str, &str)) -> bool {
    a.eq_ignore_ascii_case(b)
}

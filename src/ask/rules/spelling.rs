//! Puts right a misspelt term, state or large town. The answer says that it did.

use std::sync::LazyLock;

use landql_geo::places::{Division, Outline, fold, towns_named};

use super::prose;
use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Alias, Tag, single_words, tag_of};
use crate::ask::words::split;

/// A shorter word is too near to too many others. One of just this length may only have lost a
/// letter, or swapped two.
const SHORTEST: usize = 4;

/// A word this long may have two slips.
const LONG: usize = 9;

/// How many of the largest US towns a name may be put right to.
const TOWNS: usize = 700;

/// Common slips that the rule misses.
const COMMON_SLIPS: [(&str, &str); 23] = [
    ("ovr", "over"),
    ("rainer", "rainier"),
    ("lookd", "looked"),
    ("forrest", "forest"),
    ("meny", "many"),
    ("whch", "which"),
    ("thn", "than"),
    ("mst", "most"),
    ("dessert", "desert"),
    ("witch", "which"),
    ("hw", "how"),
    ("compair", "compare"),
    ("hight", "height"),
    ("tress", "trees"),
    ("wether", "weather"),
    ("teh", "the"),
    ("hte", "the"),
    ("adn", "and"),
    ("hwo", "how"),
    ("mny", "many"),
    ("mch", "much"),
    ("wth", "with"),
    ("lke", "like"),
];

/// The better known come first.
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
    // An unknown word in a background sentence is most likely a real one.
    let statements = prose::statements(sentence);
    let is_idle = |index| statements.iter().any(|own| own.is_idle && own.tokens.contains(&index));

    let mut respelled = text.to_owned();
    for (index, token) in sentence.tokens.iter().enumerate().rev() {
        let written = doubtful(token, text).filter(|_| token.is_place() || !is_idle(index));
        let Some(written) = written else { continue };
        // "Coldist county" looks like a name, and only its first word has slipped.
        let written = written.strip_suffix(" county").unwrap_or(written);
        if let Some(right) = nearest(&fold(written), token.is_place()) {
            remarks.insert(0, format!("'{written}' is taken as '{right}'."));
            let start = token.span.start;
            respelled.replace_range(start..start + written.len(), right);
        }
    }
    (respelled != text).then_some(respelled)
}

/// Whether the gazetteer has a name, less any state after it. Digits pass, as an id or coordinates.
pub(super) fn is_known_place(name: &str) -> bool {
    let folded = fold(name.split(',').next().unwrap_or_default());
    name.contains(|letter: char| letter.is_ascii_digit())
        || !towns_named(&folded).is_empty()
        || !Outline::named(&folded, "").is_empty()
        || !Outline::named(&format!("{folded} county"), "").is_empty()
        || Division::named(&folded).is_some()
        || Alias::named(name).is_some()
}

/// An unknown word or name as it is written, less any state after it.
fn doubtful<'a>(token: &Token, text: &'a str) -> Option<&'a str> {
    let written = &text[token.span.clone()];
    let name = match &token.tag {
        Tag::Unknown if tag_of(&token.folded).is_some() => return None,
        Tag::Unknown => split(written, &[]).first().filter(|word| !word.is_ordinary())?.text,
        Tag::Place(_) if COMMON_SLIPS.iter().any(|(slip, _)| *slip == written) => written,
        Tag::Place(place) if is_known_place(&place.name) => return None,
        Tag::Place(place) => written.get(..place.name.split(',').next()?.len())?,
        _ => return None,
    };
    tag_of(&fold(name)).is_none().then_some(name)
}

/// The place or the term that is fewest slips away. Terms that tie must mean the same.
fn nearest(word: &str, is_name: bool) -> Option<&'static str> {
    let common = COMMON_SLIPS.iter().find(|(slip, _)| *slip == word).map(|(_, right)| *right);
    if common.is_some() || word.len() < SHORTEST {
        return common;
    }
    let allowed = if word.len() >= LONG { 2 } else { 1 };
    // A lost letter or a swap is the likelier slip, and less often makes another real word.
    let keeps_letters = |right: &str| {
        right.len() >= word.len() && word.chars().all(|letter| fold(right).contains(letter))
    };

    // A topic has many short words, and "book" is no "brook".
    let terms = single_words()
        .filter(|(term, tag)| term.len() > SHORTEST + 1 || !matches!(tag, Tag::Topic(_)));
    let terms = terms.map(|(term, tag)| (term, Some(tag)));
    let mut close: Vec<_> = terms
        .chain(PLACES.iter().map(|&name| (name, None)))
        .filter(|(right, _)| right.get(..1).zip(word.get(..1)).is_some_and(same_letter))
        .map(|(right, tag)| (strsim::osa_distance(&fold(right), word), right, tag))
        .filter(|&(slips, right, tag)| {
            let sounds_alike = || consonants(&fold(right)) == consonants(word);
            let is_near = slips <= if tag.is_some() || is_name { allowed } else { 1 };
            match tag {
                // Most words are near to one of so many, and "masked" is no "marked".
                Some(Tag::Filler) => {
                    is_near
                        && (word.len() > SHORTEST + 1 && sounds_alike()
                            || slips == 1
                                && keeps_letters(right)
                                && (right.len() > word.len()
                                    || right.chars().all(|letter| word.contains(letter))))
                }
                // One consonant for another mostly makes a real word: "crowd" is no "crown".
                Some(_)
                    if word.len() < LONG && right.len() == word.len() && !word.ends_with('s') =>
                {
                    is_near && (keeps_letters(right) || sounds_alike())
                }
                _ => is_near || (slips <= 3 && word.len() >= LONG && sounds_alike()),
            }
        })
        .map(|(slips, right, tag)| ((slips, !keeps_letters(right)), right, tag))
        .filter(|&((_, is_unlikely), ..)| word.len() > SHORTEST || !is_unlikely)
        .collect();
    close.sort_by_key(|&(slips, right, tag)| (slips, tag.map(|_| right)));

    let &(fewest, right, tag) = close.first()?;
    let mut rivals = close.iter().filter(|other| other.0 == fewest);
    rivals.all(|other| other.2 == tag).then_some(right)
}

/// How a word sounds, roughly: its consonants, with none doubled.
fn consonants(word: &str) -> Vec<char> {
    let word = word.replace("ch", "k").replace("ph", "f");
    let sounds = word.chars().filter(|letter| !"aeiouy".contains(*letter));
    let mut sounds: Vec<_> = sounds.collect();
    sounds.dedup();
    sounds
}

fn same_letter((a, b): (&str, &str)) -> bool {
    a.eq_ignore_ascii_case(b)
}

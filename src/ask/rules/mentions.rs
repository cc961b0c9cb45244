//! Settles which of a question's possible names are places.
//!
//! A doubtful name that is passed over here is not lost: it is tagged as a word, and refused if it
//! is an unknown one.

use std::ops::Range;

use landql_geo::places::{Division, Outline, fold, towns_named};

use super::columns::ColumnWords;
use super::names::{Candidate, Evidence, LOCATIVES, NameScanner};
use crate::ask::source::FactSource;
use crate::ask::vocabulary::{self, Tag, tag_of};
use crate::ask::words::Word;

/// A town this large is a place wherever its name stands, unless that is an everyday word.
const SIZEABLE: u32 = 5_000;

/// One with an everyday word for a name must be this large.
const LARGE: u32 = 50_000;

/// A name after one of these is meant as a place.
const AGAINST: &str = "than vs versus like";

/// The words that stand for a place, and its name as a form has it.
pub(super) struct Mention {
    pub words: Range<usize>,
    pub name: String,
}

/// `pairs` has the spans of coordinates, each of which is one word.
pub(super) fn find(
    text: &str,
    words: &[Word],
    pairs: &[Range<usize>],
    columns: &ColumnWords,
    source: &FactSource,
) -> Vec<Mention> {
    let is_pair = |index: usize| pairs.contains(&words[index].span);
    let scanner =
        NameScanner::new(text, words, source.snapshot.places(), |word| columns.knows(word));
    let names = scanner.scan(|index| !is_pair(index));

    let is_alone = pairs.is_empty() && !names.iter().any(|name| name.evidence > Evidence::Weak);
    // One who gives some names their capitals does not mean a small town by "college".
    let has_capital = |name: &Candidate| words[name.words.start].is_capitalised();
    let uses_capitals =
        names.iter().any(|name| name.evidence > Evidence::Weak && has_capital(name));
    let is_slight = |name: &Candidate| {
        let before = words[..name.words.start].last();
        uses_capitals
            && name.evidence == Evidence::Weak
            && !has_capital(name)
            && (name.words.len() == 1 || words[name.words.start].is("the"))
            && !before.is_some_and(|word| word.is(AGAINST) || word.is("and or"))
    };
    let names =
        names.into_iter().filter(|name| is_place(name, words, is_alone) && !is_slight(name));
    let mut mentions: Vec<_> = names.map(|name| mention(name, words)).collect();

    for (index, word) in words.iter().enumerate() {
        let is_free = !mentions.iter().any(|mention| mention.words.contains(&index));
        if is_pair(index) {
            // `POINT(...)` has the longitude first, so it stays a part of the name.
            let is_call = index > 0 && words[index - 1].is("point") && word.gap.starts_with('(');
            let name = match word.gap.ends_with('(') {
                true => format!("{}({})", if is_call { "POINT" } else { "" }, word.text),
                false => word.text.into(),
            };
            mentions.push(Mention { words: index - usize::from(is_call)..index + 1, name });
        } else if is_free && is_everyday_town(word) {
            mentions.push(Mention { words: index..index + 1, name: word.text.into() });
        }
    }
    mentions
}

/// `is_alone` says that nothing in the question is surely a place.
fn is_place(name: &Candidate, words: &[Word], is_alone: bool) -> bool {
    let before = words[..name.words.start].iter().rfind(|word| !word.is("the"));
    let follows = |choices| before.is_some_and(|word| word.is(choices));
    let is_led = follows(AGAINST) || follows(LOCATIVES);
    let tag = tag_of(&name.place.name);
    let is_term = tag.is_some_and(Tag::is_term);
    let is_incidental = matches!(tag, Some(Tag::Incidental { .. }));
    // "Near the beach" is not Beach, North Dakota.
    let start = name.words.start;
    let is_common_noun = start > 0
        && words[start - 1].is("the")
        && !words[start].is_capitalised()
        && name.words.len() == 1
        && name.population < LARGE
        && name.population > 0;
    match name.evidence {
        Evidence::Sure => true,
        _ if is_common_noun => false,
        _ if is_incidental && name.population < SIZEABLE && !(name.known && is_led) => false,
        // "The Southeast" has no town's population.
        Evidence::Likely if name.known && name.population == 0 && words[start].is_capitalised() => {
            true
        }
        Evidence::Likely if name.known => !is_term || follows(LOCATIVES),
        Evidence::Likely => true,
        Evidence::Weak if is_term => false,
        Evidence::Weak if is_incidental && !words[start].is_capitalised() => is_led,
        Evidence::Weak if name.known => is_led || is_alone || name.population >= SIZEABLE,
        Evidence::Weak => follows("than vs versus near") || (is_alone && follows(LOCATIVES)),
    }
}

/// "Which Oregon county" is about Oregon, and not about Oregon County, Missouri.
fn mention(name: Candidate, words: &[Word]) -> Mention {
    let Range { start, end } = name.words;
    let picks = start > 0
        && !words[start - 1].possessive
        && (words[start - 1].is("which what any a an each every one")
            || words[start - 1].folded.ends_with("est"));
    let is_noun = match name.place.name.rsplit_once(' ') {
        Some((state, noun @ ("county" | "parish" | "city")))
            if name.place.qualifier.is_empty() && Division::us_state(state).is_some() =>
        {
            let is_small = words[start].is_capitalised() && !words[end - 1].is_capitalised();
            let is_unknown = Outline::named(&name.place.name, "").is_empty();
            let is_modifier = words[end - 1].possessive
                || words.get(end).is_some_and(|next| {
                    next.runs_on() && matches!(tag_of(&next.folded), Some(Tag::Group(_)))
                });
            match noun {
                // "Which Oklahoma City tract" is about that city.
                "city" => picks && !is_modifier && !words[end - 1].is_capitalised(),
                _ => picks || is_small || is_unknown,
            }
        }
        // "Which New England county".
        Some((region, "county")) if !name.known => {
            matches!(tag_of(region), Some(Tag::Place(_))) || !Outline::named(region, "").is_empty()
        }
        _ => false,
    };

    if is_noun {
        let state: Vec<_> = words[start..end - 1].iter().map(|word| word.text).collect();
        Mention { words: start..end - 1, name: state.join(" ") }
    } else {
        Mention { words: start..end, name: name.place.written }
    }
}

/// Whether a word such as "mobile", which has no other use here, names a large US town.
fn is_everyday_town(word: &Word) -> bool {
    let is_large = |name| {
        let likeliest = towns_named(name).first().copied();
        likeliest.is_some_and(|(town, people)| {
            people >= LARGE && Division::us_state(&fold(town.state())).is_some()
        })
    };
    !vocabulary::knows(word) && is_large(&word.folded)
}

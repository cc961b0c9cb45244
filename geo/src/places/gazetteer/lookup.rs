//! From a name as a user writes it, such as `Portland, Maine`, to one town.
//!
//! The words after the town's own name are qualifiers: its state, its country or both. Of the towns
//! that fit, the largest that the table covers is taken, and a note names the others.

use std::cmp::Reverse;

use landql_core::words::list;
use landql_core::{Context, Error, Result};

use super::country::is_abroad;
use super::text::fold;
use super::towns::GAZETTEER;
use crate::Sites;
use crate::places::Town;

/// A town found under another of its names counts as this many times smaller.
pub(super) const OTHER_NAME_PENALTY: u32 = 20;

/// A town just across the table's border is taken to be meant if it is this many times larger
/// than any namesake inside.
const OVERSHADOWS: u32 = 100;

/// The most namesakes that a message lists.
const MAX_LISTED: usize = 5;

/// The most towns that are suggested for a misspelling.
const MAX_SUGGESTIONS: usize = 4;

/// A town that a name may mean.
struct Candidate {
    town: &'static Town,
    /// How likely it is to be meant: its population, less any penalty.
    weight: u32,
}

/// The town that a name means, or `None` if no town has it.
pub fn find_town(
    name: &str,
    sites: Option<&Sites>,
    context: &Context,
) -> Result<Option<&'static Town>> {
    let mut candidates = candidates(name)?;
    let chosen = match sites {
        _ if candidates.is_empty() => return Ok(None),
        Some(sites) if candidates.len() > 1 => choose(&candidates, sites)?,
        _ => 0,
    };

    let town = candidates.remove(chosen).town;
    if !candidates.is_empty() {
        let others = listed(candidates.iter().map(|other| other.town));
        context.note(format!("'{name}' is taken as {town}; it could also be {others}"));
    }
    Ok(Some(town))
}

/// The index of the likeliest candidate in the table. Failing that, it is the likeliest just across
/// the table's border, or else the likeliest of all.
fn choose(candidates: &[Candidate], sites: &Sites) -> Result<usize> {
    let mut across_border = None;
    for (index, &Candidate { town, weight }) in candidates.iter().enumerate() {
        let Some((site, is_covered)) = sites.resolve(town.point)? else { continue };
        if !is_covered {
            continue;
        }
        if is_abroad(town, sites, &site)? {
            across_border.get_or_insert(index);
            continue;
        }

        if let Some(larger) = across_border.map(|index| &candidates[index])
            && larger.weight / OVERSHADOWS > weight
        {
            let country = larger.town.country();
            let message =
                format!("{} is outside the table, which does not cover {country}", larger.town);
            let help = format!("for the smaller town inside it, write '{town}'");
            return Err(Error::invalid(message).help(help));
        }
        return Ok(index);
    }
    Ok(across_border.unwrap_or(0))
}

/// The towns with a folded name, each with how likely it is to be meant, likeliest first.
pub fn towns_named(name: &str) -> Vec<(&'static Town, u32)> {
    let mut towns = Vec::new();
    for found in GAZETTEER.named(name) {
        let penalty = if found.is_main_name { 1 } else { OTHER_NAME_PENALTY };
        towns.push((found.town, found.town.population / penalty));
    }
    towns.sort_by_key(|&(_, weight)| Reverse(weight));
    towns
}

/// The towns of that name that fit all its qualifiers, likeliest first.
fn candidates(written: &str) -> Result<Vec<Candidate>> {
    let folded = fold(written);
    let words: Vec<&str> = folded.split(' ').collect();

    // Commas are optional, so try the longest name first and let the other words qualify it.
    for length in (min_name_words(written)..=words.len()).rev() {
        let (name, qualifiers) = words.split_at(length);
        let mut candidates: Vec<Candidate> = towns_named(&name.join(" "))
            .into_iter()
            .filter(|(town, _)| town.is_in(qualifiers))
            .map(|(town, weight)| Candidate { town, weight })
            .collect();

        // A state's or a country's name does not mean some small town that shares it.
        if qualifiers.is_empty()
            && let Some(region) = GAZETTEER.region(&folded)
        {
            if !candidates.iter().any(|candidate| region.is_known_for(candidate.town)) {
                return Err(not_a_town(written, region.noun(), &candidates));
            }
            candidates.retain(|candidate| region.is_known_for(candidate.town));
        }

        if !candidates.is_empty() {
            return Ok(candidates);
        }
    }
    Ok(Vec::new())
}

fn not_a_town(written: &str, noun: &str, namesakes: &[Candidate]) -> Error {
    let help = if namesakes.is_empty() {
        "name a town in it, or give a POINT".into()
    } else {
        format!("towns of that name are {}", listed(namesakes.iter().map(|other| other.town)))
    };
    Error::invalid(format!("'{written}' is a {noun}, and PLACE takes a town")).help(help)
}

/// A list in words of the towns that a name may be a misspelling of, if there are any.
pub fn suggestions(written: &str) -> Option<String> {
    let folded = fold(written);
    let words: Vec<&str> = folded.split(' ').collect();
    let mut towns = GAZETTEER.spelled_like(&folded_before_comma(written));

    if written.contains(',') {
        // Some qualifiers may be wrong too, so it is enough that one word fits, or a pair does.
        let qualifiers = &words[min_name_words(written).min(words.len())..];
        let fits = |town: &&Town| {
            qualifiers.chunks(1).chain(qualifiers.windows(2)).any(|words| town.is_in(words))
        };
        if towns.iter().any(fits) {
            towns.retain(fits);
        }
    } else {
        // The last word or two may be a qualifier after all.
        let shortest = words.len().saturating_sub(2).max(1);
        for length in (shortest..words.len()).rev() {
            let (name, qualifiers) = words.split_at(length);
            let similar = GAZETTEER.spelled_like(&name.join(" "));
            towns.extend(similar.into_iter().filter(|town| town.is_in(qualifiers)));
        }
    }

    towns.truncate(MAX_SUGGESTIONS);
    (!towns.is_empty()).then(|| listed(towns.into_iter()))
}

fn folded_before_comma(written: &str) -> String {
    fold(written.split(',').next().unwrap_or_default())
}

/// How many of the first folded words cannot be qualifiers.
fn min_name_words(written: &str) -> usize {
    if written.contains(',') { folded_before_comma(written).split(' ').count() } else { 1 }
}

/// `'Salem, Oregon', 'Salem, Ohio' or 3 more`.
fn listed(towns: impl ExactSizeIterator<Item = &'static Town>) -> String {
    let count = towns.len();
    let mut items: Vec<String> = towns.take(MAX_LISTED).map(|town| format!("'{town}'")).collect();
    items.dedup();
    if count > MAX_LISTED {
        items.push(format!("{} more", count - MAX_LISTED));
    }
    list(&items, "or")
}

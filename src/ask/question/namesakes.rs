//! Chooses among places of one name. Where the gazetteer's best match is probably not what was
//! meant, the name is refused with a suggestion.

use std::cmp::Reverse;

use landql_core::words::{excerpt, list};
use landql_core::{Error, Result};
use landql_geo::places::{Division, DivisionKind, Outline, Town, fold, locate, towns_named};

use super::region::Region;
use crate::ask::source::FactSource;

/// A name alone means a town or a foreign state with this many times the people of its namesakes.
const OUTWEIGHS: u64 = 20;

/// The same for a county, whose namesakes are many and mostly small.
const COUNTY_OUTWEIGHS: u64 = 8;

/// The same for a county against a town.
const COUNTY_OUTWEIGHS_TOWN: u64 = 12;

/// A town smaller than this is not what a mountain's, a lake's or a park's name is taken to mean.
pub(super) const OUTSHINES_A_LANDMARK: u32 = 25_000;

/// A bare name must not become a town that is far smaller than its namesake outside the table.
pub(super) fn refuse_overshadowed(name: &str, town: &Town, source: &FactSource) -> Result<()> {
    if let Some(&(larger, people)) = towns_named(name).first()
        && u64::from(people) > OUTWEIGHS * u64::from(town.population)
        && !std::ptr::eq(town, larger)
    {
        let error = Error::invalid(format!("{larger} is outside {}", source.name()));
        return Err(error.help(format!("for the much smaller town inside it, write '{town}'")));
    }
    Ok(())
}

/// A name such as Mount Rainier must not become a small town.
pub(super) fn refuse_landmark(name: &str, written: &str, town: &Town) -> Result<()> {
    let endings = [" mountain", " lake", " river", " park", " valley"];
    let is_landmark = ["mount ", "lake "].iter().any(|start| name.starts_with(start))
        || endings.iter().any(|end| name.ends_with(end));
    if is_landmark && town.population < OUTSHINES_A_LANDMARK {
        let message = format!("'{written}' may be a landmark, and the gazetteer has only towns");
        let help = format!("give its coordinates or, for the town, write '{town}'");
        return Err(Error::invalid(message).help(help));
    }
    Ok(())
}

/// The only outline, the only one that the table covers, or by far the most populous.
pub(super) fn choose_outline(
    mut outlines: Vec<&'static Outline>,
    written: &str,
    source: &FactSource,
) -> Result<Option<&'static Outline>> {
    if outlines.len() <= 1 {
        return Ok(outlines.pop());
    }

    let mut covered = Vec::new();
    for &outline in &outlines {
        if source.covers(Region::outlined(outline, &source.layout).centre(source)?)? {
            covered.push(outline);
        }
    }
    if let [only] = covered[..] {
        return Ok(Some(only));
    }

    covered.sort_by_cached_key(|outline| Reverse(townspeople(outline)));
    if let [largest, next, ..] = covered[..]
        && townspeople(largest) > COUNTY_OUTWEIGHS * townspeople(next)
    {
        source.context.note(format!("'{written}' is taken as {largest}, by far the most populous"));
        return Ok(Some(largest));
    }

    let shown = if covered.is_empty() { &outlines } else { &covered };
    let shown: Vec<_> = shown.iter().take(6).map(|outline| format!("'{outline}'")).collect();
    Err(Error::invalid(format!("{} states have a '{written}'", outlines.len()))
        .help(format!("add the state, as in {}", list(&shown, "or"))))
}

/// In a table of counties or tracts, "Maricopa" is the county and not its far smaller town.
pub(super) fn far_larger_county(
    name: &str,
    qualifier: &str,
    source: &FactSource,
) -> Result<Option<&'static Outline>> {
    if source.layout.code.is_none() || !qualifier.is_empty() || Division::named(name).is_some() {
        return Ok(None);
    }
    let towns = towns_named(name);
    let in_us = towns.iter().find(|(town, _)| Division::us_state(&fold(town.state())).is_some());
    let people = in_us.map_or(0, |&(_, people)| u64::from(people)).max(OUTSHINES_A_LANDMARK.into());
    let mut counties = Outline::named(&format!("{name} county"), "");
    counties.sort_by_cached_key(|county| Reverse(townspeople(county)));
    let Some(&county) =
        counties.first().filter(|county| townspeople(county) > COUNTY_OUTWEIGHS_TOWN * people)
    else {
        return Ok(None);
    };
    Ok(Region::outlined(county, &source.layout).has_rows(source)?.then_some(county))
}

/// In a table of tracts, "Cobb" is the one county of that name that it has, if it has no such town.
pub(super) fn covered_county(
    name: &str,
    qualifier: &str,
    source: &FactSource,
) -> Result<Option<&'static Outline>> {
    if source.layout.row_noun != "tract" || !qualifier.is_empty() || Division::named(name).is_some()
    {
        return Ok(None);
    }
    for (town, people) in towns_named(name) {
        if people >= OUTSHINES_A_LANDMARK || source.covers(town.point)? {
            return Ok(None);
        }
    }
    let mut covered = Vec::new();
    for county in Outline::named(&format!("{name} county"), "") {
        if Region::outlined(county, &source.layout).has_rows(source)? {
            covered.push(county);
        }
    }
    Ok(covered.pop().filter(|_| covered.is_empty()))
}

/// How many people live in a county's towns.
fn townspeople(outline: &Outline) -> u64 {
    let state = outline.county().and_then(|county| Division::us_state(&fold(county.state)));
    let towns = state.iter().flat_map(|state| state.towns);
    let inside = towns.filter(|town| outline.area().contains(town.point));
    inside.map(|town| u64::from(town.population)).sum()
}

/// A country or a foreign state has no outline, and must not become a town of the same name.
pub(super) fn refuse_division(name: &str, qualifier: &str) -> Result<()> {
    let division = Division::named(name).filter(|division| division.kind != DivisionKind::UsState);
    let Some(division) = division else { return Ok(()) };

    // A town may still be meant: a city-state, a town in its namesake, or one that is qualified.
    let towns = towns_named(name);
    let parts: Vec<_> = qualifier.split_whitespace().collect();
    let is_meant = |&(town, people): &(&Town, u32)| match parts[..] {
        [] if division.kind == DivisionKind::Country => {
            town.country() == town.name && town.name == division.name
        }
        [] => town.state() == division.name || OUTWEIGHS * u64::from(people) > division.people(),
        _ => town.is_in(&parts),
    };
    if towns.iter().any(is_meant) || !division.towns[0].is_in(&parts) {
        return Ok(());
    }

    let kind = match division.kind {
        DivisionKind::Country => "a country".into(),
        _ => format!("a part of {}", division.towns[0].country()),
    };
    let namesakes = towns.iter().take(2).map(|town| town.0).filter(|town| fold(town.name) == name);
    let instead = division.largest_towns(2).into_iter().chain(namesakes);
    let instead: Vec<_> = instead.map(|town| format!("'{town}'")).collect();
    Err(Error::invalid(format!(
        "{} is {kind}, and of areas ASK knows only US states, counties and some regions",
        division.name
    ))
    .help(format!("name a town, such as {}", list(&instead, "or"))))
}

/// The gazetteer suggests towns of the whole world. Only those that the table covers are of use.
pub(super) fn suggest_only_covered(error: Error, source: &FactSource) -> Error {
    let suggested = error.advice().and_then(|help| help.strip_prefix("did you mean '"));
    let Some(suggested) = suggested.and_then(|rest| rest.strip_suffix("'?")) else { return error };

    let is_covered = |name: &&str| {
        let found = locate(name, source.snapshot.places(), None, &source.context.aside());
        found.and_then(|place| source.covers(place.point)).unwrap_or(false)
    };
    let names = suggested.split("' or '").flat_map(|names| names.split("', '"));
    let covered: Vec<_> = names.filter(is_covered).map(|name| format!("'{name}'")).collect();
    let error = Error::invalid(error.message());
    match covered.is_empty() {
        true => error,
        false => error.help(format!("did you mean {}?", list(&covered, "or"))),
    }
}

/// Suggests a state, a county or a region, if an unknown name is nearly one's.
pub(super) fn suggest_areas(error: Error, name: &str, written: &str) -> Error {
    let close = |area: &&str| strsim::osa_distance(&fold(area), name) <= (name.len() / 4).min(2);
    let elsewhere = Outline::named(name, "").into_iter().map(ToString::to_string);
    let near = Outline::well_known().filter(close).map(str::to_owned);
    let mut areas: Vec<_> = elsewhere.chain(near).take(4).map(|area| format!("'{area}'")).collect();
    areas.dedup();
    if areas.is_empty() || !error.message().contains(&excerpt(written, 60)) {
        return error;
    }
    error.help(format!("did you mean {}?", list(&areas, "or")))
}

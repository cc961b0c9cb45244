//! The places whose names start with what a user has typed so far.

use std::cmp::Reverse;

use super::divisions::{Division, DivisionKind};
use super::lookup::OTHER_NAME_PENALTY;
use super::outlines::{OUTLINES, Outline, OutlineKind};
use super::text::fold;
use super::towns::GAZETTEER;
use crate::places::Town;
use crate::{Point, Rect};

/// A place whose whole name has been typed counts as this many times larger.
const WHOLE_NAME_BONUS: u64 = 30;

/// What stands in for the populations of outlines, which are not known.
const COUNTY_WEIGHT: u64 = 30_000;
const REGION_WEIGHT: u64 = 300_000;

/// A state or a country is shown with this many degrees round its towns.
const MARGIN_DEGREES: f64 = 0.1;

/// On each side, one town in this many is left out of view, as it may be on a base overseas.
const TOWNS_PER_OUTLIER: usize = 500;

/// A place to offer.
pub struct Completion {
    pub name: String,
    pub point: Point,
    /// For an area. It may run past 180 degrees.
    pub bounds: Option<Rect>,
}

enum Found {
    Town(&'static Town),
    Outline(&'static Outline),
    Division(Division),
}

/// One way to read folded words: as a name, and then where that is.
struct Reading {
    name: String,
    is_whole: bool,
    /// A state, a country or both. Its last word may be unfinished.
    qualifier: String,
}

/// The likeliest towns, counties, states, regions and countries, best first.
pub fn complete(typed: &str, count: usize) -> Vec<Completion> {
    let mut found: Vec<(Found, u64)> = Vec::new();
    for reading in readings(typed) {
        found.extend(reading.towns().chain(reading.outlines()).chain(reading.divisions()));
    }
    if found.is_empty() {
        let misspelt = GAZETTEER.spelled_like(&fold(typed.split(',').next().unwrap_or_default()));
        found.extend(misspelt.into_iter().map(|town| (Found::Town(town), 0)));
    }
    found.sort_by_key(|&(_, weight)| Reverse(weight));

    // A place may have been found under several of its names.
    let mut best: Vec<Completion> = Vec::new();
    for completion in found.iter().map(|(place, _)| place.completion()) {
        if best.len() == count {
            break;
        }
        if best.iter().all(|other| other.name != completion.name) {
            best.push(completion);
        }
    }
    best
}

/// A comma ends the name. Without one, any word may.
fn readings(typed: &str) -> Vec<Reading> {
    let (name, qualifier) = typed.split_once(',').unwrap_or((typed, ""));
    let folded = fold(name);
    let unfinished =
        |name: &str| Reading { name: name.into(), is_whole: false, qualifier: fold(qualifier) };
    if folded.is_empty() {
        return Vec::new();
    }

    let mut readings = vec![unfinished(&folded)];
    if qualifier.is_empty() {
        for (space, _) in folded.match_indices(' ') {
            let (name, qualifier) = (folded[..space].into(), folded[space + 1..].into());
            readings.push(Reading { name, is_whole: true, qualifier });
        }
    }

    // `St` may be the start of Stuttgart, though it folds to `saint`.
    let plain = name.trim().to_ascii_lowercase();
    if plain.bytes().all(|byte| byte.is_ascii_alphabetic()) && plain != folded {
        readings.push(unfinished(&plain));
    }
    readings
}

impl Reading {
    /// What a place's weight is multiplied by, if a folded name of it fits.
    fn fit(&self, name: &str) -> Option<u64> {
        match name.strip_prefix(&self.name)? {
            "" => Some(WHOLE_NAME_BONUS),
            _ => (!self.is_whole).then_some(1),
        }
    }

    /// Whether the qualifier is the start of a state's name, a country's, or one and then the other.
    fn is_in(&self, state_names: &str, country_names: &str) -> bool {
        let starts_country = |words: &str| {
            words.is_empty() || country_names.split('|').any(|name| fold(name).starts_with(words))
        };
        let starts_state = |name: &str| {
            let name = fold(name);
            let rest = self.qualifier.strip_prefix(&name).and_then(|rest| rest.strip_prefix(' '));
            name.starts_with(&self.qualifier) || rest.is_some_and(starts_country)
        };
        starts_country(&self.qualifier) || state_names.split('|').any(starts_state)
    }

    fn holds(&self, town: &Town) -> bool {
        self.is_in(GAZETTEER.states[town.state], GAZETTEER.countries[town.country])
    }

    fn towns(&self) -> impl Iterator<Item = (Found, u64)> {
        GAZETTEER.starting_with(&self.name).filter_map(|(name, found)| {
            // A city has many other names, so a few letters of one mean little.
            let is_likely = found.is_main_name || 3 * self.name.len() >= 2 * name.len();
            let bonus = self.fit(name).filter(|_| is_likely && self.holds(found.town))?;
            let penalty = if found.is_main_name { 1 } else { OTHER_NAME_PENALTY };
            Some((Found::Town(found.town), u64::from(found.town.population / penalty) * bonus))
        })
    }

    /// The counties and the informal regions.
    fn outlines(&self) -> impl Iterator<Item = (Found, u64)> {
        Outline::by_name().filter_map(|(name, outline)| {
            let bonus = self.fit(name)?;
            let (weight, fits) = match outline.kind {
                OutlineKind::State => return None,
                OutlineKind::Informal => (REGION_WEIGHT, self.is_in(outline.within, "")),
                OutlineKind::County => {
                    let state = Division::us_state(&fold(outline.within))?;
                    (COUNTY_WEIGHT, self.holds(&state.towns[0]))
                }
            };
            fits.then_some((Found::Outline(outline), weight * bonus))
        })
    }

    /// The states and the countries.
    fn divisions(&self) -> impl Iterator<Item = (Found, u64)> {
        Division::by_name().filter_map(|(name, division)| {
            // Two letters start many more names than they are the code of.
            let bonus = match division.is_code {
                true => (name == self.name).then_some(1)?,
                false => self.fit(name)?,
            };
            let fits = self.is_in("", GAZETTEER.countries[division.towns[0].country]);
            fits.then(|| (Found::Division(division), division_weight(&division) * bonus))
        })
    }
}

/// A province that is named after a city comes after that city.
fn division_weight(division: &Division) -> u64 {
    match division.kind {
        DivisionKind::OtherState => division.people() / 10,
        _ => division.people(),
    }
}

impl Found {
    fn completion(&self) -> Completion {
        let (name, bounds) = match self {
            Self::Town(town) => {
                return Completion { name: town.to_string(), point: town.point, bounds: None };
            }
            Self::Outline(outline) => (outline.to_string(), outline.extent()),
            Self::Division(division) => {
                let name = match division.kind {
                    DivisionKind::Country => division.name.into(),
                    _ => format!("{}, {}", division.name, division.towns[0].country()),
                };
                (name, division_bounds(division))
            }
        };

        let lon = Point::wrap(bounds.west.midpoint(bounds.east));
        let point = Point { lon, lat: bounds.south.midpoint(bounds.north) };
        Completion { name, point, bounds: Some(bounds) }
    }
}

/// The rectangle round a US state's outline, or else round the towns.
fn division_bounds(division: &Division) -> Rect {
    let is_outline = |outline: &&Outline| {
        division.kind == DivisionKind::UsState && outline.name() == division.name
    };
    if let Some(outline) = OUTLINES.iter().find(is_outline) {
        return outline.extent();
    }

    // Longitudes are measured from the largest town's, so that Fiji and Russia stay in one piece.
    let middle = division.largest_towns(1)[0].point.lon;
    let lons = division.towns.iter().map(|town| middle + Point::wrap(town.point.lon - middle));
    let [west, east] = span(lons.collect());
    let [south, north] = span(division.towns.iter().map(|town| town.point.lat).collect());
    Rect { west, south, east, north }
}

/// The range of some towns' degrees, with a margin, and without the few that are furthest out.
fn span(mut degrees: Vec<f64>) -> [f64; 2] {
    degrees.sort_by(f64::total_cmp);
    let outliers = degrees.len() / TOWNS_PER_OUTLIER;
    [degrees[outliers] - MARGIN_DEGREES, degrees[degrees.len() - 1 - outliers] + MARGIN_DEGREES]
}

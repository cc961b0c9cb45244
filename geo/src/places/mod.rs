//! From a place's name to a point: the user's own places first, then the gazetteer.

mod bearings;
mod country;
mod divisions;
mod gazetteer;
mod nearby;
mod outlines;

use landql_core::words::{excerpt, list};
use landql_core::{Context, Error, Result};
use landql_core::{Place, same_name};

pub use self::bearings::{largest_towns, state_borders};
pub use self::country::foreign_country;
pub use self::divisions::{Division, DivisionKind};
use self::gazetteer::GAZETTEER;
pub use self::gazetteer::{Town, fold};
pub use self::nearby::{town_near, whereabouts};
pub use self::outlines::{Outline, OutlineKind};
use crate::{Point, Sites};

/// A town found under another of its names counts as this many times smaller.
const OTHER_NAME: u32 = 20;

/// A town just across the table's border is taken to be meant if it is this many times larger
/// than any namesake inside.
const OVERSHADOWS: u32 = 100;

/// The longest name that is looked up.
const LONGEST: usize = 200;

/// A point, and what it was called.
pub struct Located {
    pub point: Point,
    pub label: String,
    pub town: Option<&'static Town>,
}

impl Located {
    /// The point that was meant if its longitude and latitude were written the wrong way round.
    pub fn swapped(&self) -> Option<Point> {
        Point::new(self.point.lat, self.point.lon).ok().filter(|_| self.town.is_none())
    }
}

impl From<&'static Town> for Located {
    fn from(town: &'static Town) -> Self {
        Self { point: town.point, label: town.to_string(), town: Some(town) }
    }
}

/// Whether a name is that of one of the user's places.
pub fn names(name: &str, place: &Place) -> bool {
    same_name(name.trim(), &place.name)
}

pub fn locate(
    name: &str,
    own: &[Place],
    sites: Option<&Sites>,
    context: &Context,
) -> Result<Located> {
    if let Some(place) = own.iter().find(|place| names(name, place)) {
        return Ok(Located {
            point: Point { lon: place.lon, lat: place.lat },
            label: place.name.clone(),
            town: None,
        });
    }
    if name.len() > LONGEST {
        return Err(Error::invalid(format!("a place's name has at most {LONGEST} characters")));
    }
    let mut towns = candidates(name, own)?;
    let mut chosen = 0;
    if let Some(sites) = sites.filter(|_| towns.len() > 1) {
        let mut across_border = None;
        for (index, &(town, weight)) in towns.iter().enumerate() {
            let Some((site, true)) = sites.resolve(town.point)? else { continue };
            if foreign_country(&town.into(), sites, &site)?.is_some() {
                chosen = *across_border.get_or_insert(index);
                continue;
            }
            if let Some((larger, _)) = across_border
                .map(|index| towns[index])
                .filter(|larger| larger.1 / OVERSHADOWS > weight)
            {
                let error = Error::invalid(format!(
                    "{larger} is outside the table, which does not cover {}",
                    larger.country()
                ));
                return Err(error.help(format!("for the smaller town inside it, write '{town}'")));
            }
            chosen = index;
            break;
        }
    }
    let (town, _) = towns.remove(chosen);
    if !towns.is_empty() {
        context.note(format!("'{name}' is taken as {town}; it could also be {}", some_of(&towns)));
    }
    Ok(town.into())
}

fn some_of(towns: &[(&Town, u32)]) -> String {
    let mut shown: Vec<String> =
        towns.iter().take(5).map(|(town, _)| format!("'{town}'")).collect();
    shown.dedup();
    shown.extend((towns.len() > 5).then(|| format!("{} more", towns.len() - 5)));
    list(&shown, "or")
}

/// The towns with a folded name, each with how likely it is to be meant, likeliest first.
pub fn towns_named(name: &str) -> Vec<(&'static Town, u32)> {
    let mut towns = Vec::from_iter(GAZETTEER.named(name).map(|(town, main)| {
        (town, if main { town.population } else { town.population / OTHER_NAME })
    }));
    towns.sort_by_key(|&(_, weight)| std::cmp::Reverse(weight));
    towns
}

/// Folded.
fn before_comma(written: &str) -> String {
    fold(written.split(',').next().unwrap_or_default())
}

/// The towns of that name that fit all its qualifiers, likeliest first.
fn candidates(written: &str, own: &[Place]) -> Result<Vec<(&'static Town, u32)>> {
    // Commas are optional, so try the longest name first and let the other words qualify it.
    let whole = fold(written);
    let words = Vec::from_iter(whole.split(' '));
    let shortest = if written.contains(',') { before_comma(written).split(' ').count() } else { 1 };
    for length in (shortest..=words.len()).rev() {
        let mut towns = towns_named(&words[..length].join(" "));
        towns.retain(|(town, _)| town.is_in(&words[length..]));
        if let Some(region) = (length == words.len()).then(|| GAZETTEER.region(&whole)).flatten() {
            if !towns.iter().any(|(town, _)| region.is_known_for(town)) {
                let error = Error::invalid(format!(
                    "'{written}' is a {}, and PLACE takes a town",
                    region.kind
                ));
                return Err(error.help(if towns.is_empty() {
                    "name a town in it, or give a POINT".into()
                } else {
                    format!("towns of that name are {}", some_of(&towns))
                }));
            }
            towns.retain(|(town, _)| region.is_known_for(town));
        }
        if !towns.is_empty() {
            return Ok(towns);
        }
    }
    Err(unknown(written, &words, shortest, own))
}

/// The error for a name that nothing has. Its first `shortest` folded words are no qualifiers.
fn unknown(written: &str, words: &[&str], shortest: usize, own: &[Place]) -> Error {
    let message = format!("there is no place '{}'", excerpt(written, 60));
    let qualifiers = &words[shortest.min(words.len())..];
    let mut near = GAZETTEER.spelled_like(&before_comma(written));
    let fits = |town: &Town| {
        (0..qualifiers.len()).any(|start| {
            qualifiers[start..].chunks(2).chain(qualifiers.chunks(1)).any(|part| town.is_in(part))
        })
    };
    if written.contains(',') && near.iter().any(|(town, _)| fits(town)) {
        near.retain(|(town, _)| fits(town));
    } else if !written.contains(',') {
        // The last word or two may be a qualifier after all.
        for length in (words.len().saturating_sub(2).max(1)..words.len()).rev() {
            near.extend(
                GAZETTEER
                    .spelled_like(&words[..length].join(" "))
                    .into_iter()
                    .filter(|(town, _)| town.is_in(&words[length..])),
            );
        }
    }
    near.truncate(4);
    let own = landql_core::suggest::nearest(written, own.iter().map(|place| place.name.as_str()));
    Error::invalid(message).help(match (own.first(), near.is_empty()) {
        (Some(place), _) => format!("did you mean '{place}'?"),
        (None, false) => format!("did you mean {}?", some_of(&near)),
        (None, true) => "name it yourself with CREATE PLACE 'name' AT POINT(lon, lat)".into(),
    })
}

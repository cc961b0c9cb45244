//! From a form's place, with all that narrows or moves it, to a point or an area.

use landql_core::words::{distance, excerpt};
use landql_core::{Error, Result};
use landql_geo::Point;
use landql_geo::places::{County, Located, Outline, fold, towns_named};

use super::locate::Location;
use super::parts::{NARROWING, narrow};
use super::region::{Level, Region, state_outline};
use super::shape::{Shape, round_degrees};
use super::towns::Hub;
use crate::ask::compass::Compass;
use crate::ask::form::Place;
use crate::ask::source::{FactSource, all_of};

/// The parts that say which area of a name is meant. The others narrow that area.
const KINDS: [&str; 8] =
    ["state", "county", "metro", "city", "near", "downtown", "suburban", "rest"];

/// "North of Denver" is this far north, if one place is asked about.
const A_LITTLE_WAY_KM: f64 = 25.0;

/// A place is "in" a town if it is this near.
const IN_TOWN_KM: f64 = 100.0;

/// No two places are further apart.
const FURTHEST_KM: f64 = 20_000.0;

/// What a question does with a place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Describe,
    Search,
    LeaveOut,
}

pub(super) fn has_part(place: &Place, part: &str) -> bool {
    place.part.iter().flat_map(|parts| parts.split_whitespace()).any(|own| own == part)
}

/// It is an area, unless it is to be described and one site answers for it.
pub(super) fn locate(place: &Place, purpose: Purpose, source: &FactSource) -> Result<Location> {
    let parts = place.part.iter().flat_map(|parts| parts.split_whitespace());
    let narrowing: Vec<_> = parts.filter(|part| !KINDS.contains(part)).collect();
    let is_known = |part: &&&str| NARROWING.contains(part) || Compass::named(part).is_some();
    if let Some(part) = narrowing.iter().find(|part| !is_known(part)) {
        return Err(Error::invalid(format!("ASK cannot use '{}' of a place", excerpt(part, 40))));
    }
    if place.km.is_some_and(|km| !(km > 0.0 && km <= FURTHEST_KM)) {
        return Err(Error::invalid("a distance must be over 0 and at most 20,000 km"));
    }

    // "Upstate" or "western" New York is the state, unless the table knows it as a metro area.
    let is_state =
        has_part(place, "state") || (!narrowing.is_empty() && source.layout.metro_column.is_none());
    let mut found = match &place.inside {
        Some(outer) => {
            let outer = Location::named(outer, true, source)?;
            let name = namesake_inside(&place.name, &outer).unwrap_or(place.name.clone());
            inside(Location::named(&name, is_state, source)?, outer, source)?
        }
        None => Location::named(&place.name, is_state, source)?,
    };
    found = enclosing(found, place, source)?;

    let found = match (&place.toward, place.km) {
        (Some(side), _) => toward(&found, side, place.km, purpose, source)?,
        (None, Some(km)) => Location::Area(around(&found, source, |hub| Ok(hub.within(km)))?),
        (None, None) => widened(found, place, purpose, narrowing.first().copied(), source)?,
    };
    let Location::Area(mut region) = found else { return Ok(found) };
    for part in narrowing {
        region = narrow(region, part, source)?;
    }
    Ok(Location::Area(region))
}

/// The same, for a place that is searched or left out.
pub(super) fn region(place: &Place, purpose: Purpose, source: &FactSource) -> Result<Region> {
    match locate(place, purpose, source)? {
        Location::Area(region) => Ok(region),
        point => around(&point, source, |hub| hub.surroundings()),
    }
}

/// An area that is drawn round a point, or round the middle of a county.
fn around(
    found: &Location,
    source: &FactSource,
    draw: impl Fn(&Hub) -> Result<Region>,
) -> Result<Region> {
    match found {
        Location::Point { located, anchor } => draw(&Hub { located, anchor, source }),
        Location::Area(region) if region.level == Level::County => {
            around(&Location::at(region.centre(source)?, region.label.clone()), source, draw)
        }
        Location::Area(region) => Err(Error::invalid(format!(
            "ASK cannot measure from {}, as it is no town, county or point",
            region.short
        ))),
    }
}

/// The state or the county that a place is in, if that is what is asked for.
fn enclosing(found: Location, place: &Place, source: &FactSource) -> Result<Location> {
    let wants_state = has_part(place, "state");
    if !wants_state && !has_part(place, "county") {
        return Ok(found);
    }
    let county = match &found {
        Location::Point { located, .. } => County::holding(located),
        Location::Area(region) if region.level != Level::County => return Ok(found),
        Location::Area(region) => region.shape.and_then(|shape| shape.outline.county()),
    };
    let outline = county
        .and_then(
            |county| if wants_state { state_outline(county.state) } else { Some(county.outline()) },
        )
        .ok_or_else(|| Error::invalid(format!("{} is in no US county", found.label())))?;
    Ok(Location::Area(Region::outlined(outline, &source.layout)))
}

/// The rows of a town, where those are wanted and not its one site.
fn widened(
    found: Location,
    place: &Place,
    purpose: Purpose,
    narrowing: Option<&str>,
    source: &FactSource,
) -> Result<Location> {
    let has = |part| has_part(place, part);
    let Location::Point { located, anchor } = &found else {
        let is_county = matches!(&found, Location::Area(region) if region.level == Level::County);
        if has("near") && is_county {
            return Ok(Location::Area(around(&found, source, |hub| hub.surroundings())?));
        }
        return match ["downtown", "suburban"].into_iter().find(|part| has(part)) {
            Some(part) => Err(Error::invalid(format!(
                "ASK cannot use '{part}' of {}, which is no town",
                found.label()
            ))),
            None => Ok(found),
        };
    };

    let hub = Hub { located, anchor, source };
    let own_metro = if has("city") { None } else { hub.own_metro()? };
    let region = match (own_metro, purpose) {
        _ if has("downtown") => hub.downtown()?,
        _ if has("suburban") => hub.suburbs()?,
        (Some(metro), _) => metro,
        _ if has("metro") => hub.metro()?,
        (_, Purpose::Search | Purpose::LeaveOut) if has("near") => hub.surroundings()?,
        (_, Purpose::LeaveOut) => hub.ground()?,
        _ => match (hub.city()?, narrowing) {
            (Some(city), _) => city,
            (None, Some(part)) => return Err(hub.too_coarse(part)),
            (None, None) => return Ok(found),
        },
    };
    Ok(Location::Area(region))
}

/// Of the towns with a name, the one that is in an area: "Levittown on Long Island".
fn namesake_inside(name: &str, outer: &Location) -> Option<String> {
    let Location::Area(Region { shape: Some(shape), .. }) = outer else { return None };
    let name = fold(name);
    let mut towns = towns_named(&name).into_iter().filter(|_| Outline::named(&name, "").is_empty());
    towns.find(|(town, _)| shape.contains(town.point)).map(|(town, _)| town.to_string())
}

/// A place that is said to be in another: "Fresno in the Central Valley", "the Rockies in Utah".
fn inside(inner: Location, outer: Location, source: &FactSource) -> Result<Location> {
    let apart = Error::invalid(format!("{} is not in {}", inner.label(), outer.label()))
        .help("give a town with its state, or ask about either by itself");
    let holds = |point: Point| match &outer {
        Location::Area(region) => region.shape.is_none_or(|shape| shape.contains(point)),
        Location::Point { located, .. } => located.point.km_to(point) <= IN_TOWN_KM,
    };
    let (Location::Area(part), Location::Area(whole)) = (&inner, &outer) else {
        return if holds(inner.centre(source)?) { Ok(inner) } else { Err(apart) };
    };

    let name = format!("{} in {}", part.short, whole.short);
    let mut both = part.clone().narrowed(name, whole.condition.clone());
    both.shape = part
        .shape
        .zip(whole.shape)
        .map(|(own, other)| Shape { within: Some(other.outline), ..own });
    if both.shape.is_some_and(|shape| shape.probes().is_empty()) {
        return Err(apart);
    }
    if part.approximate || whole.approximate {
        both = both.roughly();
        both.label = both.label.trim_start_matches("the ").into();
    }
    Ok(Location::Area(both))
}

/// One point that way from a place, or all that lies that way.
fn toward(
    found: &Location,
    side: &str,
    km: Option<f64>,
    purpose: Purpose,
    source: &FactSource,
) -> Result<Location> {
    let side = Compass::named(side).filter(|side| *side != Compass::CENTRAL).ok_or_else(|| {
        Error::invalid(format!("'{}' is no point of the compass", excerpt(side, 40)))
    })?;
    let from = found.centre(source)?;
    let is_point = matches!(found, Location::Point { .. });
    if let Some(km) = km.or((purpose == Purpose::Describe && is_point).then_some(A_LITTLE_WAY_KM)) {
        let label = format!("{} {} of {}", distance(km), side.name(), found.label());
        let moved = from.moved(side.bearing(), km);
        return Ok(Location::at(
            Point::new(round_degrees(moved.lon), round_degrees(moved.lat))?,
            label,
        ));
    }

    let bounds = match found {
        Location::Area(region) => region.bounds(source)?,
        Location::Point { located: Located { point, .. }, .. } => {
            Some(landql_geo::Rect::at(*point))
        }
    };
    let bounds = bounds.unwrap_or(landql_geo::Rect::at(from));
    let beyond = |column: &str, step: i8, low: f64, high: f64| match step {
        1 => format!("{column} > {}", round_degrees(high)),
        -1 => format!("{column} < {}", round_degrees(low)),
        _ => String::new(),
    };
    let condition = all_of([
        beyond("lon", side.east, bounds.west, bounds.east),
        beyond("lat", side.north, bounds.south, bounds.north),
    ]);
    Ok(Location::Area(Region::new(
        format!("the land {} of {}", side.name(), found.label()),
        condition,
    )))
}

//! Narrows an area to a part of it: "eastern Oregon", "coastal Maine", "upland Alabama".
//!
//! A part that the table cannot tell from the rest is refused by name.

use landql_core::{Error, Result};
use landql_geo::places::County;
use landql_geo::{Point, Rect};

use super::region::{CONTIGUOUS, Region, starts_with_any, within_box};
use super::shape::{Shape, side_of};
use crate::ask::compass::Compass;
use crate::ask::layout::plural;
use crate::ask::source::FactSource;

/// The parts that are no side of the compass.
pub(super) const NARROWING: [&str; 6] =
    ["coastal", "inland", "upland", "lowland", "urban", "rural"];

/// A site is coastal within this distance of the sea. Tracts are small, and must be nearer.
const COASTAL_KM: f64 = 50.0;
const COASTAL_TRACT_KM: f64 = 5.0;

/// The sides of a town or a metro area reach this many degrees from its centre.
const TOWN_REACH: f64 = 5.0;

pub(super) fn narrow(region: Region, part: &str, source: &FactSource) -> Result<Region> {
    if !region.has_rows(source)? && Compass::named(part).is_none() {
        return Err(region.outside(source)?);
    }
    let whole = region.short.clone();
    let name = match whole.starts_with("the ") {
        true => format!("the {part} part of {whole}"),
        false => format!("{part} {whole}"),
    };
    let narrowed = match part {
        "coastal" | "inland" => by_coast(region, name, part == "coastal", source)?,
        "upland" | "lowland" => by_third(region, name, &["elevation"], part, source)?,
        "urban" | "rural" => {
            by_third(region, name, &["developed", "population", "nightlights"], part, source)?
        }
        side => return by_side(region, Compass::named(side).expect("it was checked"), source),
    };
    if !narrowed.has_rows(source)? {
        let rows = plural(source.layout.row_noun);
        let message = format!("ASK cannot use '{part}': none of the {rows} in {whole} is {part}");
        return Err(Error::invalid(message));
    }
    Ok(narrowed)
}

fn by_side(region: Region, side: Compass, source: &FactSource) -> Result<Region> {
    // A town's sides meet at its centre, wherever its rows end.
    let about = |point: Point| Rect::at(point).widened(TOWN_REACH, TOWN_REACH);
    let bounds = match region.hub.filter(|_| side != Compass::CENTRAL) {
        Some(hub) => Some(about(hub)),
        None => region.bounds(source)?,
    };
    let Some(bounds) = bounds else { return Err(region.outside(source)?) };
    // With Alaska and Hawaii, the middle of the US would be far out to the west.
    let is_nation = region.shape.is_none() && bounds.east - bounds.west > 180.0;
    let part =
        side_of(if is_nation && source.layout.code.is_some() { CONTIGUOUS } else { bounds }, side);

    let ending = if side == Compass::CENTRAL { "" } else { "ern" };
    let name = match region.short.strip_prefix("the ") {
        Some(rest) => format!("the {}{ending} {rest}", side.name()),
        None => format!("{}{ending} {}", side.name(), region.short),
    };
    let shape = region.shape.map(|shape| Shape { part: Some(part), ..shape });
    let mut narrowed = region.narrowed(name, within_box(part)).roughly();
    narrowed.label = narrowed.label.trim_start_matches("the ").into();
    Ok(Region { shape, ..narrowed })
}

fn by_coast(region: Region, name: String, is_coastal: bool, source: &FactSource) -> Result<Region> {
    let layout = &source.layout;
    let (condition, how) = match layout.code.as_ref().filter(|_| layout.has_counties()) {
        Some(code) => {
            let from = format!("FROM {} WHERE {}", source.quoted(), region.condition);
            let rows = source.look_up(&format!("SELECT DISTINCT {code} {from} ORDER BY 1"))?;
            let counties = rows.iter().filter_map(|row| County::with_key(row.at(0)));
            let coastal = counties.filter(|county| county.is_coastal());
            let codes: Vec<_> = coastal.map(|county| format!("{:05}", county.fips)).collect();
            let condition =
                if codes.is_empty() { "FALSE".into() } else { starts_with_any(code, &codes) };
            (condition, "A county is coastal if it meets the sea, or a bay or estuary.".into())
        }
        None => {
            let km = if layout.row_noun == "tract" { COASTAL_TRACT_KM } else { COASTAL_KM };
            let how = format!("Coastal is taken as within {km} km of the sea.");
            (format!("coast_km(lon, lat) <= {km}"), how)
        }
    };
    let condition = if is_coastal { condition } else { format!("NOT ({condition})") };
    Ok(region.narrowed(name, condition).because(how))
}

/// The third of an area's rows that are highest or lowest in the first role that the table has.
fn by_third(
    region: Region,
    name: String,
    roles: &[&str],
    part: &str,
    source: &FactSource,
) -> Result<Region> {
    let Some(quantity) = roles.iter().find_map(|role| source.layout.quantity(role)) else {
        let needed = source.layout.role(roles[0]).map_or(roles[0], |role| role.noun);
        let table = source.name();
        return Err(Error::invalid(format!("ASK cannot use '{part}': {table} has no {needed}")));
    };

    let (share, sign, end, side) = match part {
        "upland" | "urban" => (2.0 / 3.0, ">=", "highest", "at least"),
        _ => (1.0 / 3.0, "<=", "lowest", "at most"),
    };
    let column = quantity.quoted();
    let rows = source.run(&format!(
        "SELECT quantile_cont({column}, {share:.4}) AS edge, {}({column}) AS far_end FROM {} WHERE {}",
        if sign == ">=" { "min" } else { "max" },
        source.quoted(),
        region.condition
    ))?;
    let Some(edge) = rows[0].number("edge") else {
        return Ok(region.narrowed(name, "FALSE".into()));
    };
    let (sign, side) = match rows[0].number("far_end") == Some(edge) {
        // Where most rows tie, the edge itself is not in the third.
        true if sign == ">=" => (">", "above"),
        true => ("<", "below"),
        false => (sign, side),
    };
    let how = format!(
        "By {part} is meant the {end} third of {} in {}: {side} {}.",
        region.short,
        quantity.label,
        quantity.amount(edge)
    );
    Ok(region.narrowed(name, format!("{column} {sign} {edge:?}")).because(how))
}

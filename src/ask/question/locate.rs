//! From a mention of a place to a point or an area.

use landql_core::words::{distance, excerpt, list};
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_geo::places::{self, Division, DivisionKind, Located, Outline, Town, fold, towns_named};

use super::coordinates::Pair;
use super::mentions::{Compass, Mention, Target, side_name};
use super::region::{Region, short};
use crate::ask::source::Source;

/// A name alone means a town or a foreign state with this many times the people of its namesakes.
const OUTWEIGHS: u64 = 20;

/// What people call some cities.
const NICKNAMES: [(&str, &str); 5] = [
    ("la", "Los Angeles, California"),
    ("sf", "San Francisco, California"),
    ("dc", "Washington, DC"),
    ("philly", "Philadelphia, Pennsylvania"),
    ("vegas", "Las Vegas, Nevada"),
];

/// A town smaller than this is not what a mountain's, a lake's or a park's name is taken to mean.
const OUTSHINES_A_LANDMARK: u32 = 25_000;

pub(crate) enum Whereabouts {
    /// With the anchor for it, less the year.
    Spot(Located, String),
    Area(Region),
}

impl Whereabouts {
    pub(super) fn of(mention: &Mention, source: &Source) -> Result<Self> {
        let found = match &mention.target {
            Target::Coordinates(pair) => {
                let point = in_order(*pair, source)?;
                Self::at(point, point.to_string())
            }
            Target::Named { name, qualifier, written } => {
                named(name, qualifier, written, mention, source)?
            }
        };
        Ok(match (found, mention.side, mention.km_away) {
            (found, Some(side), Some(km)) if side != (0, 0) => {
                let label = format!("{} {} of {}", distance(km), side_name(side), found.label());
                Self::at(moved(found.centre(), side, km)?, label)
            }
            (Self::Area(whole), Some(side), _) => Self::Area(Region::side_of(whole.outline, side)),
            (found, ..) => found,
        })
    }

    pub fn at(point: Point, label: String) -> Self {
        Self::Spot(Located { point, label, town: None }, point_anchor(point))
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Spot(located, _) => &located.label,
            Self::Area(region) => &region.label,
        }
    }

    pub fn centre(&self) -> Point {
        match self {
            Self::Spot(located, _) => located.point,
            Self::Area(region) => region.centre(),
        }
    }

    /// Whether another point is inside this area, or within `km` of this point.
    pub fn holds(&self, other: &Self, km: f64) -> bool {
        match (self, other) {
            (Self::Area(region), Self::Spot(there, _)) => region.contains(there.point),
            (Self::Spot(here, _), Self::Spot(there, _)) => here.point.km_to(there.point) <= km,
            (_, Self::Area(_)) => false,
        }
    }
}

fn point_anchor(point: Point) -> String {
    format!("POINT({}, {})", point.lon, point.lat)
}

/// The order of two angles in which the table covers them.
fn in_order(pair: Pair, source: &Source) -> Result<Point> {
    let (a, b) = match pair {
        Pair::Told { lon, lat } => return Point::new(lon, lat),
        Pair::Untold(a, b) => (a, b),
    };
    let (Ok(first), Ok(second)) = (Point::new(a, b), Point::new(b, a)) else {
        return Point::new(b, a).or_else(|_| Point::new(a, b));
    };
    let name = source.name();
    match (source.covers(first)?, source.covers(second)?) {
        (true, true) if first != second => Err(Error::invalid(format!(
            "{name} covers ({a}, {b}) in either order, so it cannot settle which is the longitude"
        ))
        .help(format!("write 'lon {a}, lat {b}' or 'lat {a}, lon {b}'"))),
        (true, _) => Ok(first),
        (_, true) => Ok(second),
        _ => {
            Err(Error::invalid(format!("({a}, {b}) is outside {name}, whichever is the longitude"))
                .help(source.nearest_cover(&[first, second])?))
        }
    }
}

fn moved(from: Point, (east, north): Compass, km: f64) -> Result<Point> {
    let to = from.moved(f64::from(east).atan2(north.into()), km);
    Point::new(short(to.lon), short(to.lat))
}

fn named(
    name: &str,
    qualifier: &str,
    written: &str,
    mention: &Mention,
    source: &Source,
) -> Result<Whereabouts> {
    let own = source.snapshot.places();
    let mine = own.iter().find(|place| fold(&place.name) == fold(written));
    let nickname =
        NICKNAMES.iter().find(|known| known.0 == name && qualifier.is_empty() && !mention.is_state);
    let full = mine.map(|place| &place.name[..]).or(nickname.map(|known| known.1));
    if full.is_none() {
        // New York is the city unless more is said, as it is for PLACE.
        let is_city = name == "new york" && !mention.is_state && mention.side.is_none();
        let outlines = if is_city { Vec::new() } else { Outline::named(name, qualifier) };
        if let Some(outline) = one_of(outlines, written, source)? {
            if name == "washington" && !mention.is_state {
                source
                    .context
                    .note("'Washington' is taken as the state; the city is 'Washington, DC'");
            }
            return Ok(Whereabouts::Area(Region::whole(outline)));
        }
        if is_city && qualifier.is_empty() {
            source.context.note("'New York' is taken as the city; the state is 'New York State'");
        }
        refuse_division(name, qualifier)?;
    }
    let locate = |name: &str, context| places::locate(name, own, Some(&source.sites()?), context);
    let located = locate(full.unwrap_or(written), &source.context)
        .map_err(|error| with_areas(error, name, written))?;
    if let Some(town) = located.town.filter(|_| qualifier.is_empty()) {
        if full.is_none() {
            refuse_overshadowed(name, town, source)?;
        }
        refuse_landmark(name, written, town)?;
    }
    let aside = source.context.aside();
    // Two towns of one state can share a name.
    if !locate(&located.label, &aside).is_ok_and(|again| again.point == located.point) {
        let anchor = point_anchor(located.point);
        return Ok(Whereabouts::Spot(located, anchor));
    }
    let anchor = format!("PLACE {}", Value::from(&located.label[..]).literal());
    Ok(Whereabouts::Spot(Located { label: excerpt(&located.label, 200), ..located }, anchor))
}

/// A bare name must not become a town that is far smaller than its namesake outside the table.
fn refuse_overshadowed(name: &str, town: &Town, source: &Source) -> Result<()> {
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
fn refuse_landmark(name: &str, written: &str, town: &Town) -> Result<()> {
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

/// The only outline, or the only one that the table covers.
fn one_of(
    mut all: Vec<&'static Outline>,
    written: &str,
    source: &Source,
) -> Result<Option<&'static Outline>> {
    if all.len() <= 1 {
        return Ok(all.pop());
    }
    let mut covered = Vec::new();
    for &outline in &all {
        covered.extend(source.covers(Region::whole(outline).centre())?.then_some(outline));
    }
    if let [only] = covered[..] {
        return Ok(Some(only));
    }
    let shown = if covered.is_empty() { &all } else { &covered };
    let shown = Vec::from_iter(shown.iter().take(6).map(|outline| format!("'{outline}'")));
    Err(Error::invalid(format!("{} states have a '{written}'", all.len()))
        .help(format!("add the state, as in {}", list(&shown, "or"))))
}

/// A country or a foreign state has no outline, and must not become a town of the same name.
fn refuse_division(name: &str, qualifier: &str) -> Result<()> {
    let Some(division) = Division::named(name).filter(|it| it.kind != DivisionKind::UsState) else {
        return Ok(());
    };
    let towns = towns_named(name);
    let parts = Vec::from_iter(qualifier.split_whitespace());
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
    let instead = Vec::from_iter(instead.map(|town| format!("'{town}'")));
    Err(Error::invalid(format!(
        "{} is {kind}, and of areas ASK knows only US states, counties and some regions",
        division.name
    ))
    .help(format!("name a town, such as {}", list(&instead, "or"))))
}

/// Suggests a state, a county or a region, if an unknown name is nearly one's.
fn with_areas(error: Error, name: &str, written: &str) -> Error {
    let close = |area: &&str| strsim::osa_distance(&fold(area), name) <= (name.len() / 4).min(2);
    let elsewhere = Outline::named(name, "").into_iter().map(ToString::to_string);
    let near = Outline::well_known().filter(close).map(str::to_owned);
    let mut areas = Vec::from_iter(elsewhere.chain(near).take(4).map(|area| format!("'{area}'")));
    areas.dedup();
    if areas.is_empty() || !error.message().contains(&excerpt(written, 60)) {
        return error;
    }
    error.help(format!("did you mean {}?", list(&areas, "or")))
}

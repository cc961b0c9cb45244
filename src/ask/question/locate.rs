//! From a mention of a place to a point or an area.
//!
//! A name is tried as one of the user's places, a nickname, an outline, and last a town. Where the
//! gazetteer's best match is probably not what was meant, the name is refused with a suggestion.

use landql_core::words::{distance, excerpt, list};
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_geo::places::{self, Division, DivisionKind, Located, Outline, Town, fold, towns_named};

use super::compass::Compass;
use super::mentions::{Mention, MentionKind};
use super::names::PlaceName;
use super::region::{Region, round_degrees};
use crate::ask::coordinates::AnglePair;
use crate::ask::source::FactSource;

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

/// A place on the map, before any rows are found for it.
pub(crate) enum Location {
    Point {
        located: Located,
        /// How a statement names it, less the year.
        anchor: String,
    },
    Area(Region),
}

impl Location {
    pub(super) fn of(mention: &Mention, source: &FactSource) -> Result<Self> {
        let found = match &mention.kind {
            MentionKind::Coordinates(pair) => {
                let point = in_order(*pair, source)?;
                Self::at(point, point.to_string())
            }
            MentionKind::Named(name) => named(name, mention, source)?,
        };

        Ok(match (found, mention.side, mention.km_away) {
            (found, Some(side), Some(km)) if side != Compass::CENTRAL => {
                let label = format!("{} {} of {}", distance(km), side.name(), found.label());
                let moved = found.centre().moved(side.bearing(), km);
                Self::at(Point::new(round_degrees(moved.lon), round_degrees(moved.lat))?, label)
            }
            (Self::Area(whole), Some(side), _) => Self::Area(Region::side_of(whole.outline, side)),
            (found, ..) => found,
        })
    }

    pub fn at(point: Point, label: String) -> Self {
        Self::Point { located: Located { point, label, town: None }, anchor: point_anchor(point) }
    }

    pub fn label(&self) -> &str {
        match self {
            Self::Point { located, .. } => &located.label,
            Self::Area(region) => &region.label,
        }
    }

    pub fn centre(&self) -> Point {
        match self {
            Self::Point { located, .. } => located.point,
            Self::Area(region) => region.centre(),
        }
    }

    /// Whether another point is inside this area, or within `km` of this point.
    pub fn holds(&self, other: &Self, km: f64) -> bool {
        let Self::Point { located: there, .. } = other else { return false };
        match self {
            Self::Area(region) => region.contains(there.point),
            Self::Point { located: here, .. } => here.point.km_to(there.point) <= km,
        }
    }
}

fn point_anchor(point: Point) -> String {
    format!("POINT({}, {})", point.lon, point.lat)
}

/// The order of two angles in which the table covers them.
fn in_order(pair: AnglePair, source: &FactSource) -> Result<Point> {
    let (a, b) = match pair {
        AnglePair::Labelled { lon, lat } => return Point::new(lon, lat),
        AnglePair::Unlabelled(a, b) => (a, b),
    };
    // If only one order makes a valid point, that settles it.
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

fn named(place: &PlaceName, mention: &Mention, source: &FactSource) -> Result<Location> {
    let PlaceName { name, qualifier, written } = place;
    let user_places = source.snapshot.places();
    let user_place = user_places.iter().find(|place| fold(&place.name) == fold(written));
    let nickname = NICKNAMES
        .iter()
        .find(|(nickname, _)| nickname == name && qualifier.is_empty() && !mention.is_state);
    let full_name = user_place.map(|place| &place.name[..]).or(nickname.map(|&(_, full)| full));
    if full_name.is_none() {
        if let Some(outline) = outline_named(place, mention, source)? {
            return Ok(Location::Area(Region::whole(outline)));
        }
        refuse_division(name, qualifier)?;
    }

    let locate =
        |name: &str, context| places::locate(name, user_places, Some(&source.sites()?), context);
    let located = locate(full_name.unwrap_or(written), &source.context)
        .map_err(|error| suggest_areas(error, name, written))?;
    if let Some(town) = located.town.filter(|_| qualifier.is_empty()) {
        if full_name.is_none() {
            refuse_overshadowed(name, town, source)?;
        }
        refuse_landmark(name, written, town)?;
    }

    // Two towns of one state can share a name, so the label anchors it only if it leads back here.
    let aside = source.context.aside();
    if !locate(&located.label, &aside).is_ok_and(|again| again.point == located.point) {
        let anchor = point_anchor(located.point);
        return Ok(Location::Point { located, anchor });
    }
    let anchor = format!("PLACE {}", Value::from(&located.label[..]).literal());
    let located = Located { label: excerpt(&located.label, 200), ..located };
    Ok(Location::Point { located, anchor })
}

/// The state, county or region that a name means, with a note if it is also a city's, or the
/// other way round.
fn outline_named(
    place: &PlaceName,
    mention: &Mention,
    source: &FactSource,
) -> Result<Option<&'static Outline>> {
    let PlaceName { name, qualifier, written } = place;
    // New York is the city unless more is said, as it is for PLACE.
    let is_city = name == "new york" && !mention.is_state && mention.side.is_none();
    if is_city {
        if qualifier.is_empty() {
            source.context.note("'New York' is taken as the city; the state is 'New York State'");
        }
        return Ok(None);
    }

    let outline = choose_outline(Outline::named(name, qualifier), written, source)?;
    if outline.is_some() && name == "washington" && !mention.is_state {
        source.context.note("'Washington' is taken as the state; the city is 'Washington, DC'");
    }
    Ok(outline)
}

/// A bare name must not become a town that is far smaller than its namesake outside the table.
fn refuse_overshadowed(name: &str, town: &Town, source: &FactSource) -> Result<()> {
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
fn choose_outline(
    mut outlines: Vec<&'static Outline>,
    written: &str,
    source: &FactSource,
) -> Result<Option<&'static Outline>> {
    if outlines.len() <= 1 {
        return Ok(outlines.pop());
    }

    let mut covered = Vec::new();
    for &outline in &outlines {
        if source.covers(Region::whole(outline).centre())? {
            covered.push(outline);
        }
    }
    if let [only] = covered[..] {
        return Ok(Some(only));
    }

    let shown = if covered.is_empty() { &outlines } else { &covered };
    let shown: Vec<_> = shown.iter().take(6).map(|outline| format!("'{outline}'")).collect();
    Err(Error::invalid(format!("{} states have a '{written}'", outlines.len()))
        .help(format!("add the state, as in {}", list(&shown, "or"))))
}

/// A country or a foreign state has no outline, and must not become a town of the same name.
fn refuse_division(name: &str, qualifier: &str) -> Result<()> {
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

/// Suggests a state, a county or a region, if an unknown name is nearly one's.
fn suggest_areas(error: Error, name: &str, written: &str) -> Error {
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

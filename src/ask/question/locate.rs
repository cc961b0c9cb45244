//! From a mention of a place to a point or an area.

use super::coordinates::Pair;
use super::mentions::{Compass, Mention, Target, side_name};
use crate::ask::source::Source;
use crate::error::list;
use crate::geo::{EARTH_RADIUS_KM, Point, Rect};
use crate::places::{
    self, Division, DivisionKind, Located, Outline, OutlineKind, fold, towns_named,
};
use crate::words::{distance, excerpt};
use crate::{Error, Result, Value};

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

/// An area is probed at this many points each way.
const PROBES: usize = 15;

pub(crate) enum Whereabouts {
    /// With the anchor for it, less the year.
    Spot(Located, String),
    Area(Region),
}

/// An outline, or one side of it.
pub(crate) struct Region {
    pub label: String,
    pub outline: &'static Outline,
    part: Option<Rect>,
    /// As in "the Rockies in Colorado".
    within: Option<&'static Outline>,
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
        let anchor = format!("POINT({}, {})", point.lon, point.lat);
        Self::Spot(Located { point, label, town: None }, anchor)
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
    let (bearing, angle) = (f64::from(east).atan2(north.into()), km / EARTH_RADIUS_KM);
    let start = from.lat.to_radians();
    let lat = (start.sin() * angle.cos() + start.cos() * angle.sin() * bearing.cos()).asin();
    let turn =
        (bearing.sin() * angle.sin() * start.cos()).atan2(angle.cos() - start.sin() * lat.sin());
    Point::new(short(from.lon + turn.to_degrees()), short(lat.to_degrees()))
}

fn short(degrees: f64) -> f64 {
    (degrees * 1e4).round() / 1e4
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
    if let (Some(town), Some(&(larger, people)), "", None) =
        (located.town, towns_named(name).first(), qualifier, full)
        && u64::from(people) > OUTWEIGHS * u64::from(town.population)
        && !std::ptr::eq(town, larger)
    {
        let error = Error::invalid(format!("{larger} is outside {}", source.name()));
        return Err(error.help(format!("for the much smaller town inside it, write '{town}'")));
    }
    let is_landmark = ["mount ", "lake "].iter().any(|start| name.starts_with(start))
        || [" mountain", " lake", " river", " park", " valley"]
            .iter()
            .any(|end| name.ends_with(end));
    if let Some(town) = located.town.filter(|town| {
        town.population < OUTSHINES_A_LANDMARK && is_landmark && qualifier.is_empty()
    }) {
        let error = Error::invalid(format!(
            "'{written}' may be a landmark, and the gazetteer has only towns"
        ));
        return Err(error.help(format!("give its coordinates or, for the town, write '{town}'")));
    }
    let aside = source.context.aside();
    // Two towns of one state can share a name.
    if !locate(&located.label, &aside).is_ok_and(|again| again.point == located.point) {
        let anchor = format!("POINT({}, {})", located.point.lon, located.point.lat);
        return Ok(Whereabouts::Spot(located, anchor));
    }
    let anchor = format!("PLACE {}", Value::from(&located.label[..]).literal());
    Ok(Whereabouts::Spot(Located { label: excerpt(&located.label, 200), ..located }, anchor))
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
    let (towns, parts) = (towns_named(name), Vec::from_iter(qualifier.split_whitespace()));
    let is_meant = |&(town, people): &(&places::Town, u32)| match parts[..] {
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

impl Region {
    fn whole(outline: &'static Outline) -> Self {
        let mark = if outline.kind == OutlineKind::Informal { " (approximate)" } else { "" };
        Self { label: format!("{outline}{mark}"), outline, part: None, within: None }
    }

    /// The half or the quarter of its rectangle on that side, or the middle half each way.
    fn side_of(outline: &'static Outline, side: Compass) -> Self {
        let Rect { west, south, east, north } = outline.bounds();
        let cut = |low: f64, high: f64, step: i8| {
            let (from, to) = match step {
                _ if side == (0, 0) => (0.25, 0.75),
                0 => (0.0, 1.0),
                1 => (0.5, 1.0),
                _ => (0.0, 0.5),
            };
            (short(low + from * (high - low)), short(low + to * (high - low)))
        };
        let ((west, east), (south, north)) = (cut(west, east, side.0), cut(south, north, side.1));
        let label = format!(
            "{}{} {outline} (approximate)",
            side_name(side),
            if side == (0, 0) { "" } else { "ern" }
        );
        Self { label, outline, part: Some(Rect { west, south, east, north }), within: None }
    }

    /// What it has inside another, if there is anything.
    pub fn inside(&self, other: &Self) -> Option<Self> {
        let name = self.label.trim_end_matches(" (approximate)");
        let label = format!("{name} in {} (approximate)", other.outline);
        let both = Self { label, within: Some(other.outline), ..*self };
        (other.part.is_none() && !both.probes().is_empty()).then_some(both)
    }

    pub fn is_approximate(&self) -> bool {
        self.part.is_some() || self.within.is_some() || self.outline.kind == OutlineKind::Informal
    }

    /// What its rows meet.
    pub fn condition(&self) -> String {
        let each = |outline: &Outline| {
            format!("WITHIN POLYGON {}", Value::from(outline.to_string()).literal())
        };
        let within =
            Vec::from_iter([self.outline].into_iter().chain(self.within).map(each)).join(" AND ");
        match self.part {
            Some(Rect { west, south, east, north }) => {
                format!("{within} AND WITHIN BOX({west}, {south}, {east}, {north})")
            }
            None => within,
        }
    }

    fn contains(&self, point: Point) -> bool {
        let inside = |part: Rect| {
            (part.west..=part.east).contains(&point.lon)
                && (part.south..=part.north).contains(&point.lat)
        };
        self.part.is_none_or(inside)
            && [self.outline]
                .into_iter()
                .chain(self.within)
                .all(|outline| outline.area().contains(point))
    }

    /// Points spread evenly over it.
    pub fn probes(&self) -> Vec<Point> {
        let Rect { west, south, east, north } = self.part.unwrap_or_else(|| self.outline.bounds());
        let along = |low: f64, high: f64, step: usize| {
            short(low + (high - low) * (step as f64 + 0.5) / PROBES as f64)
        };
        let grid = (0..PROBES * PROBES).map(|index| Point {
            lon: Point::wrap(along(west, east, index % PROBES)),
            lat: along(south, north, index / PROBES),
        });
        grid.filter(|&point| self.contains(point)).collect()
    }

    /// A point inside it, near its middle.
    pub fn centre(&self) -> Point {
        let probes = self.probes();
        let spread =
            |from: &Point| probes.iter().map(|to| from.km_to(*to).powi(2)).sum::<f64>() as u64;
        probes.iter().copied().min_by_key(spread).unwrap_or_else(|| {
            let Rect { west, south, east, north } =
                self.part.unwrap_or_else(|| self.outline.bounds());
            Point { lon: short((west + east) / 2.0), lat: short((south + north) / 2.0) }
        })
    }
}

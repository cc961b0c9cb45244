//! From the name of a place to a point or an area.
//!
//! A name is tried as one of the user's places, coordinates, an id, a nickname, an outline, a town,
//! and last a value of a text column.

use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_geo::places::{self, County, Division, Located, Outline, fold, towns_named};
use landql_grammar::quote_name;

use super::namesakes::{
    OUTSHINES_A_LANDMARK, choose_outline, covered_county, far_larger_county, refuse_division,
    refuse_landmark, refuse_overshadowed, suggest_areas, suggest_only_covered,
};
use super::region::Region;
use crate::ask::coordinates::{self, AnglePair};
use crate::ask::source::{FactSource, Record};
use crate::ask::vocabulary::Alias;

/// New York City's boroughs, with their counties.
const BOROUGHS: [(&str, &str); 5] = [
    ("Manhattan", "New York"),
    ("Brooklyn", "Kings"),
    ("Queens", "Queens"),
    ("the Bronx", "Bronx"),
    ("Staten Island", "Richmond"),
];

/// A place on the map, before any rows are found for it.
pub(crate) enum Location {
    Point {
        located: Located,
        /// How a statement names it, less the year.
        anchor: String,
    },
    Area(Region),
}

/// A name, with the state or the country that follows it.
struct PlaceName<'a> {
    written: &'a str,
    /// This and the qualifier are folded.
    name: String,
    qualifier: String,
    /// Whether a state is meant, if one has the name.
    is_state: bool,
}

impl Location {
    pub(super) fn named(written: &str, is_state: bool, source: &FactSource) -> Result<Self> {
        let written = written.trim();
        let is_own = source.snapshot.places().iter().any(|own| fold(&own.name) == fold(written));
        let (name, qualifier) = written.split_once(',').unwrap_or((written, ""));
        let place = PlaceName { written, name: fold(name), qualifier: fold(qualifier), is_state };
        if is_own {
            return town(&place, source);
        }

        if let [(_, pair)] = coordinates::find(written)[..] {
            let point = in_order(pair, source)?;
            return Ok(Self::at(point, point.to_string()));
        }
        if written.is_empty() {
            return Ok(Self::Area(Region::whole_table()));
        }
        if written.bytes().all(|byte| byte.is_ascii_digit()) {
            return row_with_id(written, source);
        }
        if let Some(region) = boroughs(&place, source) {
            return Ok(Self::Area(region));
        }
        if let Some(alias) = Alias::named(written).filter(|_| !(is_state && place.name == "la")) {
            return of_alias(alias, source);
        }
        if let Some(outline) = outline_named(&place, source)? {
            return Ok(Self::Area(Region::outlined(outline, &source.layout)));
        }

        // The table's own "maize" comes before a small town of that name.
        if towns_named(&place.name)
            .first()
            .is_some_and(|&(_, people)| people < OUTSHINES_A_LANDMARK)
            && let Some(rows) = with_value(written, source)?
        {
            return Ok(rows);
        }
        if let Some(county) = far_larger_county(&place.name, &place.qualifier, source)? {
            return Ok(Self::Area(Region::outlined(county, &source.layout)));
        }

        if let Some(county) = covered_county(&place.name, &place.qualifier, source)? {
            return Ok(Self::Area(Region::outlined(county, &source.layout)));
        }

        refuse_division(&place.name, &place.qualifier).and_then(|()| town(&place, source)).or_else(
            |error| {
                // "Maui" and "Miami-Dade" are no towns.
                if let [county] =
                    Outline::named(&format!("{} county", place.name), &place.qualifier)[..]
                    && Division::named(&place.name).is_none()
                {
                    return Ok(Self::Area(Region::outlined(county, &source.layout)));
                }
                with_value(written, source)?.ok_or(error)
            },
        )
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

    pub fn centre(&self, source: &FactSource) -> Result<Point> {
        match self {
            Self::Point { located, .. } => Ok(located.point),
            Self::Area(region) => region.centre(source),
        }
    }
}

/// The rows that have a value in one of their text columns.
fn with_value(written: &str, source: &FactSource) -> Result<Option<Location>> {
    let label = Value::from(excerpt(written, 60)).literal();
    Ok(source.column_with(written)?.map(|condition| Location::Area(Region::new(label, condition))))
}

/// New York City and its boroughs are made of whole counties, which say what tracts they have.
fn boroughs(place: &PlaceName, source: &FactSource) -> Option<Region> {
    let is_here = ["", "ny", "new york", "nyc", "new york city"].contains(&&place.qualifier[..]);
    if source.layout.row_noun != "tract" || !is_here {
        return None;
    }
    let outline = |county: &str| Outline::written(&format!("{county} County, New York"));
    if ["new york city", "nyc"].contains(&&place.name[..]) {
        let all: Vec<_> = BOROUGHS.iter().filter_map(|(_, county)| outline(county)).collect();
        return Some(Region::union("New York City", &all, &source.layout));
    }

    let bare = |name: &str| fold(name).trim_start_matches("the ").to_owned();
    let &(name, county) = BOROUGHS.iter().find(|(name, _)| bare(name) == bare(&place.name))?;
    let region = Region::outlined(outline(county)?, &source.layout);
    let how = format!("By {name} is meant {}.", region.label);
    Some(Region { label: format!("{name}, New York"), short: name.into(), ..region }.because(how))
}

/// A nickname is the one place that it stands for, and a region all of its members.
fn of_alias(alias: &Alias, source: &FactSource) -> Result<Location> {
    let outlines: Option<Vec<_>> =
        alias.members.iter().map(|name| Outline::written(name)).collect();
    Ok(match (&alias.members[..], outlines) {
        ([], _) => Location::Area(Region::nation(alias.name, source)?),
        ([only], _) => Location::named(only, true, source)?,
        (_, outlines) => {
            let outlines = outlines.expect("a region's members have outlines");
            Location::Area(Region::union(alias.name, &outlines, &source.layout))
        }
    })
}

/// The site of the row that has an id. In a table of tracts, five digits are a county.
fn row_with_id(digits: &str, source: &FactSource) -> Result<Location> {
    let layout = &source.layout;
    let column = layout.id_column.as_deref().map(quote_name);
    let id = layout.code.clone().or(column.map(|column| format!("CAST({column} AS TEXT)")));
    let padded = format!("{digits:0>width$}", width = layout.id_length);
    if let Some(id) = id {
        let from = format!("FROM {} WHERE {id} IN ('{digits}', '{padded}')", source.quoted());
        let rows = source.look_up(&format!("SELECT lon, lat {from} LIMIT 1"))?;
        if let Some(point) = rows.first().and_then(Record::point) {
            let county = County::with_key(&digits.into()).filter(|_| layout.has_counties());
            let label = county.map_or(format!("{} {digits}", layout.row_noun), County::to_string);
            return Ok(Location::at(point, label));
        }
    }

    let county = County::with_key(&digits.into()).filter(|_| layout.row_noun == "tract");
    let unknown = || format!("{} has no row with the id {}", source.name(), excerpt(digits, 40));
    let county = county.ok_or_else(|| Error::invalid(unknown()))?;
    Ok(Location::Area(Region::outlined(county.outline(), layout)))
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

/// One of the user's own places, or else a town.
fn town(place: &PlaceName, source: &FactSource) -> Result<Location> {
    let PlaceName { name, qualifier, written, .. } = place;
    let user_places = source.snapshot.places();
    let user_place = user_places.iter().find(|place| fold(&place.name) == fold(written));
    let full_name = user_place.map(|place| &place.name[..]);

    let locate =
        |name: &str, context| places::locate(name, user_places, Some(&source.sites()?), context);
    let located = locate(full_name.unwrap_or(written), &source.context)
        .map_err(|error| suggest_areas(suggest_only_covered(error, source), name, written))?;
    if let Some(town) = located.town.filter(|_| qualifier.is_empty()) {
        refuse_overshadowed(name, town, source)?;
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
fn outline_named(place: &PlaceName, source: &FactSource) -> Result<Option<&'static Outline>> {
    let PlaceName { name, qualifier, written, is_state } = place;
    // New York is the city unless more is said, as it is for PLACE.
    let is_city = name == "new york" && !is_state;
    if is_city {
        if qualifier.is_empty() {
            source.context.note("'New York' is taken as the city; the state is 'New York State'");
        }
        return Ok(None);
    }

    let name = name.strip_prefix("the ").unwrap_or(name);
    let outline = choose_outline(Outline::named(name, qualifier), written, source)?;
    if outline.is_some() && name == "washington" && !is_state {
        source.context.note("'Washington' is taken as the state; the city is 'Washington, DC'");
    }
    Ok(outline)
}

//! The US counties, with the parishes, boroughs and independent cities that count as such.

use std::fmt;
use std::sync::LazyLock;

use geo::{Distance, Euclidean};
use landql_core::Value;

use super::arcs::BorderKind;
use super::outlines::{OUTLINES, Outline, OutlineKind};
use super::towns::UNITED_STATES;
use crate::places::Located;
use crate::{Point, Rect};

/// The outlines are simplified, so a point this near a shore may well be on land.
const SHORE_KM: f64 = 0.5;

/// A town is known to be in its state, so it may be this far out, as on an islet that is not drawn.
const TOWN_OFFSHORE_KM: f64 = 25.0;

/// What the Census Bureau's long identifiers have before a county's code.
const GEO_ID_PREFIX: &str = "0500000US";

/// In the order of their codes.
static COUNTIES: LazyLock<Vec<County>> = LazyLock::new(|| {
    OUTLINES.iter().filter(|outline| outline.kind == OutlineKind::County).map(County::new).collect()
});

pub struct County {
    pub fips: u32,
    /// With its kind: `Grafton County`.
    pub name: &'static str,
    pub state: &'static str,
    /// The centroid of its land.
    pub centre: Point,
    /// That of a circle of the same area.
    pub(super) radius_km: f64,
    pub(super) extent: Rect,
    outline: &'static Outline,
}

impl County {
    fn new(outline: &'static Outline) -> Self {
        let [fips, .., lon, lat, radius_km] = outline.measures().expect("a county has them");
        Self {
            fips: fips as u32,
            name: outline.name(),
            state: outline.within,
            centre: Point { lon, lat },
            radius_km,
            extent: outline.extent(),
            outline,
        }
    }

    pub fn all() -> &'static [Self] {
        &COUNTIES
    }

    /// The one whose FIPS code this is: `1001`, `'01001'` or `'0500000US01001'`.
    pub fn with_key(key: &Value) -> Option<&'static Self> {
        let fips: i64 = match key.as_str() {
            Some(text) => text.trim().trim_start_matches(GEO_ID_PREFIX).parse().ok()?,
            None => key.as_i64()?,
        };
        let index = COUNTIES.binary_search_by_key(&fips, |county| county.fips.into()).ok()?;
        Some(&COUNTIES[index])
    }

    /// The one that holds a point.
    pub fn at(point: Point) -> Option<&'static Self> {
        Self::nearest(point, SHORE_KM, None)
    }

    /// The one that holds a place. A town by a border stays in its own country and state.
    pub fn holding(place: &Located) -> Option<&'static Self> {
        match place.town {
            None => Self::at(place.point),
            Some(town) if town.country() != UNITED_STATES => None,
            Some(town) => Self::nearest(place.point, TOWN_OFFSHORE_KM, Some(town.state())),
        }
    }

    /// The one that holds a point, or else the nearest within some distance, of any state or of one.
    pub(super) fn nearest(point: Point, km: f64, state: Option<&str>) -> Option<&'static Self> {
        // Latitude alone rules out most, without trigonometry.
        let band = Rect::at(point).widened(360.0, km / 100.0);
        let near: Vec<&Self> = COUNTIES
            .iter()
            .filter(|county| state.is_none_or(|state| county.state == state))
            .filter(|county| county.extent.meets(band) && county.extent.min_km(point) <= km)
            .collect();
        if let Some(holder) = near.iter().find(|county| county.outline.area().contains(point)) {
            return Some(holder);
        }

        let distances = near.into_iter().map(|county| (county, county.km_to_edge(point)));
        let (nearest, nearest_km) = distances.min_by(|a, b| a.1.total_cmp(&b.1))?;
        (nearest_km <= km).then_some(nearest)
    }

    /// The distance from a point close by to its outline, on a flat map about that point.
    fn km_to_edge(&self, point: Point) -> f64 {
        let km_per_degree = crate::EARTH_RADIUS_KM.to_radians();
        let lon_scale = point.lat.to_radians().cos();
        let flat = |vertex: &Point| {
            let east = Point::wrap(vertex.lon - point.lon) * lon_scale;
            (east * km_per_degree, (vertex.lat - point.lat) * km_per_degree)
        };

        let origin = geo::Point::new(0.0, 0.0);
        let lines = self.outline.arcs().map(|arc| arc.vertices.iter().map(flat).collect());
        let distances = lines.map(|line: geo::LineString| Euclidean.distance(&origin, &line));
        distances.fold(f64::INFINITY, f64::min)
    }

    pub fn outline(&self) -> &'static Outline {
        self.outline
    }

    /// Whether it meets the sea, or a bay or estuary of it.
    pub fn is_coastal(&self) -> bool {
        self.outline.arcs().any(|arc| arc.kind == BorderKind::Coast)
    }
}

impl Outline {
    /// The US county that a point is in.
    pub fn at(point: Point) -> Option<&'static Self> {
        County::at(point).map(County::outline)
    }

    /// The county that it is the outline of.
    pub fn county(&self) -> Option<&'static County> {
        COUNTIES.iter().find(|county| std::ptr::eq(county.outline, self))
    }
}

impl PartialEq for County {
    fn eq(&self, other: &Self) -> bool {
        self.fips == other.fips
    }
}

impl fmt::Display for County {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.outline.fmt(f)
    }
}

//! The areas of `WITHIN`: boxes, circles and polygons. Each includes its edge.
//!
//! An area answers two questions. [`Area::contains`] tests one row. [`Area::covers`] tests the
//! rectangle round many, so that a scan can keep or skip them all without looking at each.

#[cfg(feature = "geometry")]
mod hectares;
#[cfg(feature = "geometry")]
mod polygons;
mod stored;

use std::fmt;

use landql_core::{Error, Result};

#[cfg(feature = "geometry")]
pub use self::hectares::area_ha;
#[cfg(feature = "geometry")]
pub use self::polygons::Polygons;
#[cfg(feature = "geometry")]
pub(crate) use self::polygons::unwrapped;
pub use self::stored::StoredArea;
use crate::{Point, Rect};

/// Adding each of these to a longitude gives all the ways to write its meridian.
pub(crate) const LON_SHIFTS: [f64; 3] = [0.0, 360.0, -360.0];

/// The degrees of bearing between the vertices of a circle's outline.
const CIRCLE_STEP: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Area {
    /// One rectangle, or two where a box crosses 180 degrees.
    Box(Vec<Rect>),
    Circle {
        centre: Point,
        km: f64,
    },
    #[cfg(feature = "geometry")]
    Polygons(Polygons),
}

/// How much of a rectangle an area takes in. `Some` is also the answer when that is not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cover {
    None,
    Some,
    All,
}

impl Area {
    /// A box that runs east from `west`, across 180 degrees if `east` is the smaller.
    pub fn rectangle([west, south, east, north]: [f64; 4]) -> Result<Self> {
        let with_help = |error: Error| error.help("the order is BOX(west, south, east, north)");
        let wrapped_west = Point::new(west, south).map_err(with_help)?.lon;
        let wrapped_east = Point::new(east, north).map_err(with_help)?.lon;
        if south > north {
            let message = format!("the box's south, {south}, is above its north, {north}");
            return Err(with_help(Error::invalid(message)));
        }

        let rect = |west, east| Rect { west, south, east, north };
        let rects = if east - west >= 360.0 {
            vec![rect(-180.0, 180.0)]
        } else if wrapped_west > wrapped_east {
            vec![rect(wrapped_west, 180.0), rect(-180.0, wrapped_east)]
        } else {
            vec![rect(wrapped_west, wrapped_east)]
        };
        Ok(Self::Box(rects))
    }

    #[inline]
    pub fn contains(&self, point: Point) -> bool {
        match self {
            Self::Box(rects) => rects.iter().any(|rect| box_contains(rect, point)),
            Self::Circle { centre, km } => centre.km_to(point) <= *km + 1e-9,
            #[cfg(feature = "geometry")]
            Self::Polygons(polygons) => polygons.contains(point),
        }
    }

    pub fn covers(&self, rect: Rect) -> Cover {
        // A pole and 180 degrees each have several spellings, so rows there are tested one by one.
        let is_on_seam =
            rect.south <= -90.0 || rect.north >= 90.0 || rect.west <= -180.0 || rect.east >= 180.0;
        let at_least = if is_on_seam { Cover::Some } else { Cover::None };

        match self {
            Self::Box(parts) => {
                parts.iter().map(|&part| box_covers(part, rect)).fold(at_least, Cover::max)
            }
            Self::Circle { centre, km } if rect.min_km(*centre) > *km => Cover::None,
            Self::Circle { centre, km } if rect.max_km(*centre) <= *km => Cover::All,
            Self::Circle { .. } => Cover::Some,
            #[cfg(feature = "geometry")]
            Self::Polygons(polygons) => polygons.covers(rect).max(at_least),
        }
    }

    /// Its outlines, each of which ends where it starts.
    pub fn rings(&self) -> Vec<Vec<Point>> {
        match self {
            Self::Box(rects) => {
                // The two parts of a box across 180 degrees make one ring.
                let Rect { west, south, north, .. } = rects[0];
                let east = rects[rects.len() - 1].east;
                let east = if east < west { east + 360.0 } else { east };

                let corners =
                    [(west, south), (east, south), (east, north), (west, north), (west, south)];
                vec![corners.map(|(lon, lat)| Point { lon, lat }).into()]
            }
            Self::Circle { centre, km } => {
                let vertex = |bearing: i32| centre.moved(f64::from(bearing).to_radians(), *km);
                vec![(0..=360).step_by(CIRCLE_STEP).map(vertex).collect()]
            }
            #[cfg(feature = "geometry")]
            Self::Polygons(polygons) => polygons.rings(),
        }
    }
}

/// As `EXPLAIN` shows it.
impl fmt::Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Box(rects) => {
                // A box that crosses 180 degrees is two rectangles.
                let Rect { west, south, north, .. } = rects[0];
                write!(f, "BOX({west}, {south}, {}, {north})", rects[rects.len() - 1].east)
            }
            Self::Circle { centre, km } => write!(f, "{km} KM OF POINT{centre}"),
            #[cfg(feature = "geometry")]
            Self::Polygons(polygons) => {
                f.write_str(&landql_core::words::counted(polygons.len(), "polygon"))
            }
        }
    }
}

/// Every longitude meets at a pole.
#[inline]
fn is_pole(point: Point) -> bool {
    point.lat.abs() == 90.0
}

#[inline]
fn box_contains(rect: &Rect, point: Point) -> bool {
    let spans = |lon| (rect.west..=rect.east).contains(&lon);
    (rect.south..=rect.north).contains(&point.lat)
        && (is_pole(point) || LON_SHIFTS.iter().any(|shift| spans(point.lon + shift)))
}

fn box_covers(part: Rect, rect: Rect) -> Cover {
    match (part.meets(rect), part.encloses(rect)) {
        (false, false) => Cover::None,
        (true, true) => Cover::All,
        _ => Cover::Some,
    }
}

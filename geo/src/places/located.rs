//! What the lookup of a place gives.

use crate::Point;

/// A point, and what it was called.
pub struct Located {
    pub point: Point,
    pub label: String,
    /// `None` for coordinates, and for one of the user's places.
    pub town: Option<&'static Town>,
}

/// A town of the gazetteer. Its methods are in that module, as they need its lists of names.
#[cfg_attr(not(feature = "gazetteer"), expect(dead_code, reason = "there are no towns"))]
pub struct Town {
    pub name: &'static str,
    pub point: Point,
    pub population: u32,
    /// An index into the gazetteer's countries.
    pub(super) country: usize,
    /// An index into the gazetteer's states.
    pub(super) state: usize,
}

impl Located {
    /// The point that was meant if its longitude and latitude were written the wrong way round.
    pub fn swapped(&self) -> Option<Point> {
        if self.town.is_some() {
            return None;
        }
        Point::new(self.point.lat, self.point.lon).ok()
    }
}

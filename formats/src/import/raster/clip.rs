//! Which cells of a file are asked for. Published files overhang their UTM zones, so the same
//! ground can be in two, and is taken only from the zone that it is in.

use landql_geo::{Area, Cover, Point, Rect};

use crate::raster::UtmZone;

pub(in crate::import) enum Clip<'a> {
    /// Every cell is kept.
    None,
    /// Only those whose centres are in both.
    To(&'a Area, UtmZone),
}

impl Clip<'_> {
    /// How much of a rectangle is kept. It is computed only if there is something to clip to.
    pub fn covers(&self, rect: impl FnOnce() -> Rect) -> Cover {
        let Self::To(area, zone) = self else { return Cover::All };
        let rect = rect();
        let Some(in_zone) = zone.clip(rect) else { return Cover::None };
        let by_zone = if zone.surrounds(rect) { Cover::All } else { Cover::Some };
        area.covers(in_zone).min(by_zone)
    }

    pub fn contains(&self, point: Point) -> bool {
        match self {
            Self::None => true,
            Self::To(area, zone) => UtmZone::holding(point) == *zone && area.contains(point),
        }
    }
}

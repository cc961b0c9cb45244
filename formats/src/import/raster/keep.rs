//! Which pixels of a file are asked for. Published files overhang their UTM zones, so the same
//! ground can be in two.

use landql_geo::{Area, Cover, Point, Rect};

use crate::raster::Zone;

pub(in crate::import) enum Keep<'a> {
    All,
    /// Those whose centres are in both.
    Within(&'a Area, Zone),
}

impl Keep<'_> {
    pub fn covers(&self, rect: impl FnOnce() -> Rect) -> Cover {
        let Self::Within(area, zone) = self else { return Cover::All };
        let rect = rect();
        let most = if zone.surrounds(rect) { Cover::All } else { Cover::Some };
        zone.clip(rect).map_or(Cover::None, |part| area.covers(part).min(most))
    }

    pub fn contains(&self, point: Point) -> bool {
        match self {
            Self::All => true,
            Self::Within(area, zone) => Zone::holding(point) == *zone && area.contains(point),
        }
    }
}

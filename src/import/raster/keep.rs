//! Which pixels become rows. Published files overhang their UTM zones, so the same ground can be in
//! two.

use crate::geo::{Area, Cover, Point, Rect};
use crate::raster::{Raster, Zone};

pub(in crate::import) enum Keep<'a> {
    All,
    /// Those whose centres are in both.
    Within(&'a Area, Zone),
    /// All but those that one of these files has in its own zone.
    Unless(Zone, Vec<&'a Raster>),
}

impl<'a> Keep<'a> {
    /// For a file that is imported along with others of the same year.
    pub fn beside(raster: &Raster, others: impl Iterator<Item = &'a Raster>) -> Self {
        let published = |raster: &Raster| Zone::of(raster).filter(|_| raster.level.bands == 64);
        let Some(zone) = published(raster) else { return Self::All };
        let is_rival = |other: &&Raster| published(other).is_some_and(|its| its.borders(zone));
        let rivals = Vec::from_iter(others.filter(is_rival));
        if rivals.is_empty() { Self::All } else { Self::Unless(zone, rivals) }
    }

    pub fn covers(&self, rect: impl FnOnce() -> Rect) -> Cover {
        match self {
            Self::All => Cover::All,
            Self::Unless(zone, _) => {
                if zone.surrounds(rect()) {
                    Cover::All
                } else {
                    Cover::Some
                }
            }
            Self::Within(area, zone) => {
                let rect = rect();
                let most = if zone.surrounds(rect) { Cover::All } else { Cover::Some };
                zone.clip(rect).map_or(Cover::None, |part| area.covers(part).min(most))
            }
        }
    }

    pub fn contains(&self, point: Point) -> bool {
        let holder = Zone::holding(point);
        let has = |rival: &&Raster| {
            Zone::of(rival) == Some(holder)
                && rival.projection.position(point).and_then(|at| rival.pixel_at(at)).is_some()
        };
        match self {
            Self::All => true,
            Self::Within(area, zone) => holder == *zone && area.contains(point),
            Self::Unless(zone, rivals) => holder == *zone || !rivals.iter().any(has),
        }
    }
}

//! Which pixels become rows. Published files overhang their UTM zones, so the same ground can be in two.

use crate::geo::{Area, Cover, Point, Rect};
use crate::raster::Raster;

/// A UTM zone: six degrees of one hemisphere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::import) struct Zone {
    number: u16,
    north: bool,
}

impl Zone {
    fn new(number: u16, north: bool) -> Option<Self> {
        (1..=60).contains(&number).then_some(Self { number, north })
    }

    /// From a name such as `18N`.
    pub fn named(name: &str) -> Option<Self> {
        Self::new(name.strip_suffix(['N', 'S'])?.parse().ok()?, name.ends_with('N'))
    }

    pub fn of(raster: &Raster) -> Option<Self> {
        let code = raster.projection.epsg_code().filter(|code| (32600..32800).contains(code))?;
        Self::new(code % 100, code < 32700)
    }

    pub fn holding(point: Point) -> Self {
        Self { number: ((point.lon + 180.0) / 6.0) as u16 % 60 + 1, north: point.lat >= 0.0 }
    }

    /// It stops just short of 180 degrees, which an [`Area`] treats as touching everything.
    pub fn rect(self) -> Rect {
        let east = f64::from(self.number) * 6.0 - 180.0;
        let (south, north) = if self.north { (0.0, 89.0) } else { (-89.0, 0.0) };
        Rect {
            west: (east - 6.0).max(-179.999_999_999),
            south,
            east: east.min(179.999_999_999),
            north,
        }
    }

    /// The part of a rectangle that is in the zone.
    pub fn clip(self, rect: Rect) -> Option<Rect> {
        let own = self.rect();
        let (west, east) = (rect.west.max(own.west), rect.east.min(own.east));
        let (south, north) = (rect.south.max(own.south), rect.north.min(own.north));
        (west <= east && south <= north).then_some(Rect { west, south, east, north })
    }

    fn surrounds(self, rect: Rect) -> bool {
        let own = self.rect();
        own.west < rect.west
            && rect.east < own.east
            && own.south < rect.south
            && rect.north < own.north
    }
}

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
        let is_near = |other: Zone| matches!(other.number.abs_diff(zone.number), 0 | 1 | 59);
        let rivals =
            others.filter(|other| published(other).is_some_and(|z| z != zone && is_near(z)));
        Some(Vec::from_iter(rivals))
            .filter(|all| !all.is_empty())
            .map_or(Self::All, |all| Self::Unless(zone, all))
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

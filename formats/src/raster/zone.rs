//! The zones of UTM, in which AlphaEarth is published.

use landql_geo::{Point, Rect};

use super::Raster;

/// A UTM zone: six degrees of one hemisphere.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Zone {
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

    pub(super) fn epsg_code(self) -> u16 {
        self.number + if self.north { 32600 } else { 32700 }
    }

    /// It stops just short of 180 degrees, which an `Area` treats as touching everything.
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

    pub fn surrounds(self, rect: Rect) -> bool {
        let own = self.rect();
        own.west < rect.west
            && rect.east < own.east
            && own.south < rect.south
            && rect.north < own.north
    }
}

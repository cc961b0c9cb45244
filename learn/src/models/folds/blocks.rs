//! A grid of blocks over the globe, which is where [spatial units](super::units) start from.

use std::fmt;

use landql_core::words::distance;
use landql_geo::{EARTH_RADIUS_KM, Point};
use rkyv::{Archive, Deserialize, Serialize};

/// A grid, by the side of its blocks.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub enum Blocks {
    Degrees(f64),
    /// Of about equal area at every latitude.
    Km(f64),
}

impl Blocks {
    /// The block of a point. One on an edge belongs to the block to its north and east.
    #[inline]
    pub fn key(self, point: Point) -> u64 {
        let (height, width) = match self {
            Self::Degrees(size) => (size, size),
            Self::Km(km) => {
                let height = (km / EARTH_RADIUS_KM).to_degrees();
                // A degree of longitude shrinks with the cosine of the latitude.
                let middle = ((point.lat / height).floor() + 0.5) * height;
                (height, height / middle.to_radians().cos().max(1e-9))
            }
        };

        let lon = if point.lon == 180.0 { -180.0 } else { point.lon };
        Self::key_at((point.lat / height).floor() as i32, (lon / width).floor() as i32)
    }

    /// The key of the block so many rows north of the equator and columns east of Greenwich.
    pub(super) fn key_at(row: i32, column: i32) -> u64 {
        u64::from(row as u32) << 32 | u64::from(column as u32)
    }

    /// The row and column of a key.
    pub(super) fn position(key: u64) -> (i32, i32) {
        ((key >> 32) as i32, key as i32)
    }

    /// A grid with this many blocks along each side of one of these.
    pub(super) fn divided(self, per_side: i64) -> Self {
        match self {
            Self::Degrees(size) => Self::Degrees(size / per_side as f64),
            Self::Km(km) => Self::Km(km / per_side as f64),
        }
    }

    /// From south to north.
    pub(super) fn height_km(self) -> f64 {
        match self {
            Self::Degrees(size) => size.to_radians() * EARTH_RADIUS_KM,
            Self::Km(km) => km,
        }
    }
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Degrees(size) => {
                // Halving leaves long fractions.
                let size: f64 = format!("{size:.3e}").parse().unwrap_or(size);
                write!(f, "{size} degrees ({})", distance(self.height_km()))
            }
            Self::Km(km) => f.write_str(&distance(km)),
        }
    }
}

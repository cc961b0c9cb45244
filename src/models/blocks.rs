//! Spatial blocks: the units that are left out together, and resampled together.

use std::fmt;

use ahash::AHashSet;
use rkyv::{Archive, Deserialize, Serialize};

use crate::geo::{EARTH_RADIUS_KM, Point};
use crate::words::distance;

#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub(crate) enum Blocks {
    Degrees(f64),
    /// Of about equal area at every latitude.
    Km(f64),
}

impl Blocks {
    pub const USUAL: Self = Self::Degrees(2.0);

    /// The block of a point. One on an edge belongs to the block to its north and east.
    pub fn key(self, point: Point) -> u64 {
        let (height, width) = match self {
            Self::Degrees(size) => (size, size),
            Self::Km(km) => {
                let height = (km / EARTH_RADIUS_KM).to_degrees();
                let middle = ((point.lat / height).floor() + 0.5) * height;
                (height, height / middle.to_radians().cos().max(1e-9))
            }
        };
        let lon = if point.lon == 180.0 { -180.0 } else { point.lon };
        u64::from((point.lat / height).floor() as i32 as u32) << 32
            | u64::from((lon / width).floor() as i32 as u32)
    }

    /// The usual blocks, and those halved again and again.
    fn halvings() -> impl DoubleEndedIterator<Item = Self> {
        (0..20).map(|halvings| Self::Degrees(2.0 / f64::from(1 << halvings)))
    }

    /// The first of some points in each block that they fill.
    fn firsts(self, points: impl Iterator<Item = Point>) -> impl Iterator<Item = Point> {
        let mut seen = AHashSet::new();
        points.filter(move |&point| seen.insert(self.key(point)))
    }

    /// The usual blocks, halved until the points fill `wanted` of them or can fill no more.
    pub fn fitting(points: impl Iterator<Item = Point> + Clone, wanted: usize) -> Self {
        let filled = |blocks: Self| blocks.firsts(points.clone()).take(wanted).count();
        let most = filled(Self::halvings().next_back().unwrap_or(Self::USUAL));
        Self::halvings().find(|&blocks| filled(blocks) >= most).unwrap_or(Self::USUAL)
    }

    /// A few of some points, which can stand for them all in [`fitting`](Self::fitting).
    pub fn witnesses(points: &[Point], wanted: usize) -> Vec<Point> {
        let mut all = Vec::new();
        for blocks in Self::halvings() {
            let before = all.len();
            all.extend(blocks.firsts(points.iter().copied()).take(wanted));
            // Points in different blocks are in different smaller ones too.
            if all.len() - before == wanted {
                break;
            }
        }
        all
    }
}

impl fmt::Display for Blocks {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Degrees(size) => {
                write!(f, "{size} degrees ({})", distance(size.to_radians() * EARTH_RADIUS_KM))
            }
            Self::Km(km) => f.write_str(&distance(km)),
        }
    }
}

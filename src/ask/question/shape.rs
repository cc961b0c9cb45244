//! The ground of an outline, one side of it, or its overlap with another.
//!
//! No geometry is cut. Its middle and its overlaps are found by testing a grid of points.

use landql_geo::places::Outline;
use landql_geo::{Point, Rect};

use crate::ask::compass::Compass;

/// An area is probed at this many points each way.
const PROBES: usize = 15;

/// An area this many times as wide as it is high, as Tennessee is, has its middle third for a centre.
const LONG: f64 = 3.0;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub outline: &'static Outline,
    /// The side of the outline's rectangle to which it is kept.
    pub part: Option<Rect>,
    /// As in "the Rockies in Colorado".
    pub within: Option<&'static Outline>,
}

/// To about ten metres.
pub(crate) fn round_degrees(degrees: f64) -> f64 {
    (degrees * 1e4).round() / 1e4
}

/// The half or the quarter of a rectangle on one side, or the middle half each way.
pub(super) fn side_of(Rect { west, south, east, north }: Rect, side: Compass) -> Rect {
    let is_long = east - west > LONG * (north - south);
    let cut = |low: f64, high: f64, step: i8, is_across: bool| {
        let (from, to) = match step {
            _ if side == Compass::CENTRAL && is_long && is_across => (0.0, 1.0),
            _ if side == Compass::CENTRAL && is_long => (1.0 / 3.0, 2.0 / 3.0),
            _ if side == Compass::CENTRAL => (0.25, 0.75),
            0 => (0.0, 1.0),
            1 => (0.5, 1.0),
            _ => (0.0, 0.5),
        };
        (round_degrees(low + from * (high - low)), round_degrees(low + to * (high - low)))
    };
    let (west, east) = cut(west, east, side.east, false);
    let (south, north) = cut(south, north, side.north, true);
    Rect { west, south, east, north }
}

impl Shape {
    pub fn contains(&self, point: Point) -> bool {
        self.part.is_none_or(|part| part.meets(Rect::at(point)))
            && self.outlines().all(|outline| outline.area().contains(point))
    }

    pub fn bounds(&self) -> Rect {
        self.part.unwrap_or_else(|| self.outline.bounds())
    }

    /// Its outline, and any that it is kept within.
    fn outlines(&self) -> impl Iterator<Item = &'static Outline> {
        [self.outline].into_iter().chain(self.within)
    }

    /// Points spread evenly over it.
    pub fn probes(&self) -> Vec<Point> {
        let Rect { west, south, east, north } = self.bounds();
        let along = |low: f64, high: f64, step: usize| {
            round_degrees(low + (high - low) * (step as f64 + 0.5) / PROBES as f64)
        };
        let grid = (0..PROBES * PROBES).map(|index| Point {
            lon: Point::wrap(along(west, east, index % PROBES)),
            lat: along(south, north, index / PROBES),
        });
        grid.filter(|&point| self.contains(point)).collect()
    }

    /// A point inside it, near its middle.
    pub fn centre(&self) -> Point {
        let probes = self.probes();
        // The medoid is inside the area even if that is bent, as a mean may not be.
        let spread =
            |from: &Point| probes.iter().map(|to| from.km_to(*to).powi(2)).sum::<f64>() as u64;
        probes.iter().copied().min_by_key(spread).unwrap_or_else(|| {
            let Rect { west, south, east, north } = self.bounds();
            Point {
                lon: round_degrees((west + east) / 2.0),
                lat: round_degrees((south + north) / 2.0),
            }
        })
    }
}

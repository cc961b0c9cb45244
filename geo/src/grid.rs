//! Finds the points within a fixed distance of another, anywhere on the globe.
//!
//! It is a spatial hash in three dimensions, which has no trouble with the poles or 180 degrees.
//! Points go in cubic cells as wide as the distance, so a search looks in only 27 of them.

use std::f64::consts::FRAC_PI_2;

use ahash::AHashMap;

use crate::{EARTH_RADIUS_KM, Point};

/// With narrower cells, their indexes could overflow.
const MIN_CELL_KM: f64 = 1e-4;

/// Values at points.
pub struct Grid<T> {
    /// The distance as a straight line through the Earth.
    chord_km: f64,
    cells: AHashMap<[i32; 3], Vec<Entry<T>>>,
}

struct Entry<T> {
    xyz: [f64; 3],
    value: T,
}

impl<T> Grid<T> {
    pub fn new(km: f64) -> Self {
        let half_angle = km / (2.0 * EARTH_RADIUS_KM);
        let chord_km = if half_angle < FRAC_PI_2 {
            2.0 * EARTH_RADIUS_KM * half_angle.sin()
        } else {
            // The distance takes in the whole globe. This is the longest chord that can be squared.
            f64::MAX.sqrt()
        };
        Self { chord_km, cells: AHashMap::new() }
    }

    #[inline]
    fn cell_of(&self, xyz: [f64; 3]) -> [i32; 3] {
        xyz.map(|km| (km / self.chord_km.max(MIN_CELL_KM)).floor() as i32)
    }

    #[inline]
    pub fn insert(&mut self, point: Point, value: T) {
        let xyz = point.xyz();
        let cell = self.cell_of(xyz);
        self.cells.entry(cell).or_default().push(Entry { xyz, value });
    }

    /// The values at points nearer than the distance.
    #[inline]
    pub fn near(&self, point: Point) -> impl Iterator<Item = &T> {
        let xyz = point.xyz();
        let [x, y, z] = self.cell_of(xyz);

        // Each of the three digits of a number in base 3 is a step of -1, 0 or 1 along an axis.
        let adjacent_cells = (0..27).filter_map(move |digits| {
            self.cells.get(&[x + digits % 3 - 1, y + digits / 3 % 3 - 1, z + digits / 9 - 1])
        });
        let is_near = move |entry: &&Entry<T>| {
            let squared_km: f64 = (0..3).map(|axis| (entry.xyz[axis] - xyz[axis]).powi(2)).sum();
            squared_km < self.chord_km * self.chord_km
        };
        adjacent_cells.flatten().filter(is_near).map(|entry| &entry.value)
    }
}

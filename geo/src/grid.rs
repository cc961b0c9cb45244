//! Finds the points within a fixed distance of another, anywhere on the globe.

use ahash::AHashMap;

use super::{EARTH_RADIUS_KM, Point};

/// Points in cubic cells as wide as the distance, so that only adjacent cells need a look.
pub struct Grid<T> {
    /// The distance as a straight line through the Earth.
    chord: f64,
    cells: AHashMap<[i32; 3], Vec<([f64; 3], T)>>,
}

impl<T> Grid<T> {
    pub fn new(km: f64) -> Self {
        let half_angle = km / (2.0 * EARTH_RADIUS_KM);
        let chord = if half_angle < std::f64::consts::FRAC_PI_2 {
            2.0 * EARTH_RADIUS_KM * half_angle.sin()
        } else {
            f64::MAX.sqrt()
        };
        Self { chord, cells: AHashMap::new() }
    }

    fn cell(&self, at: [f64; 3]) -> [i32; 3] {
        at.map(|part| (part / self.chord.max(1e-4)).floor() as i32)
    }

    pub fn insert(&mut self, point: Point, value: T) {
        let at = point.xyz();
        let cell = self.cell(at);
        self.cells.entry(cell).or_default().push((at, value));
    }

    /// The values at points nearer than the distance.
    pub fn near(&self, point: Point) -> impl Iterator<Item = &T> {
        let at = point.xyz();
        let [x, y, z] = self.cell(at);
        let cells = (0..27).filter_map(move |i| {
            self.cells.get(&[x + i % 3 - 1, y + i / 3 % 3 - 1, z + i / 9 - 1])
        });
        let within = move |other: &[f64; 3]| {
            (0..3).map(|axis| (other[axis] - at[axis]).powi(2)).sum::<f64>()
                < self.chord * self.chord
        };
        cells.flatten().filter(move |entry| within(&entry.0)).map(|entry| &entry.1)
    }
}

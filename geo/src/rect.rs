//! A bounding rectangle of coordinates, and bounds on the distance from a point to anything in it.

use std::f64::consts::PI;
use std::ops::RangeInclusive;

use rkyv::{Archive, Deserialize, Serialize};

use crate::{EARTH_RADIUS_KM, Point};

/// A range of longitudes and latitudes that does not cross 180 degrees.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub struct Rect {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Rect {
    pub const GLOBE: Self = Self { west: -180.0, south: -90.0, east: 180.0, north: 90.0 };

    /// The rectangle round some rows, unless none has coordinates.
    #[inline]
    pub fn of(lons: RangeInclusive<f64>, lats: RangeInclusive<f64>) -> Option<Self> {
        let (west, east) = lons.into_inner();
        let (south, north) = lats.into_inner();
        (west <= east && south <= north).then_some(Self { west, south, east, north })
    }

    /// The rectangle that holds just one point.
    #[inline]
    pub fn at(Point { lon, lat }: Point) -> Self {
        Self { west: lon, south: lat, east: lon, north: lat }
    }

    /// The rectangle round both.
    #[inline]
    pub fn union(self, other: Self) -> Self {
        Self {
            west: self.west.min(other.west),
            south: self.south.min(other.south),
            east: self.east.max(other.east),
            north: self.north.max(other.north),
        }
    }

    /// The rectangle round some points, of which there must be one.
    pub fn round<'a>(points: impl IntoIterator<Item = &'a Point>) -> Self {
        let empty = Self { west: f64::MAX, south: f64::MAX, east: f64::MIN, north: f64::MIN };
        points.into_iter().copied().map(Self::at).fold(empty, Self::union)
    }

    /// Whether the two have any point in common.
    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.west <= other.east
            && other.west <= self.east
            && self.south <= other.north
            && other.south <= self.north
    }

    /// Whether the other lies wholly within this one.
    #[inline]
    pub(crate) fn encloses(self, other: Self) -> bool {
        self.west <= other.west
            && other.east <= self.east
            && self.south <= other.south
            && other.north <= self.north
    }

    /// With so many more degrees on each side, as far as the globe goes.
    #[inline]
    pub fn widened(self, lon: f64, lat: f64) -> Self {
        Self {
            west: (self.west - lon).max(-180.0),
            south: (self.south - lat).max(-90.0),
            east: (self.east + lon).min(180.0),
            north: (self.north + lat).min(90.0),
        }
    }

    /// No point of the rectangle is nearer than this.
    pub fn min_km(self, from: Point) -> f64 {
        let degrees_east = |lon: f64, origin: f64| (lon - origin).rem_euclid(360.0);

        let km = if degrees_east(from.lon, self.west) <= self.east - self.west {
            // The point's own meridian passes through the rectangle.
            let lat_gap = (self.south - from.lat).max(from.lat - self.north).max(0.0);
            lat_gap.to_radians() * EARTH_RADIUS_KM
        } else {
            // The nearest point is on the nearer side: where a great circle meets it squarely, or a
            // corner.
            let lon_gap = degrees_east(self.west, from.lon).min(degrees_east(from.lon, self.east));
            let km_to_side = |lat| from.km_to(Point { lon: from.lon + lon_gap, lat });
            if lon_gap < 90.0 {
                let foot = from.lat.to_radians().tan().atan2(lon_gap.to_radians().cos());
                km_to_side(foot.to_degrees().clamp(self.south, self.north))
            } else {
                km_to_side(self.south).min(km_to_side(self.north))
            }
        };

        // A little is taken off, so that rounding cannot put the bound above a true distance.
        (km * (1.0 - 1e-7) - 1e-9).max(0.0)
    }

    /// No point of the rectangle is further than this.
    pub fn max_km(self, from: Point) -> f64 {
        // What is furthest from a point is nearest to its antipode. A metre allows for rounding.
        let antipode = Point { lon: from.lon + 180.0, lat: -from.lat };
        PI * EARTH_RADIUS_KM + 1e-3 - self.min_km(antipode)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::{Point, Rect};

    #[test]
    fn a_rectangles_limits_hold_for_all_its_points_and_are_tight() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        for _ in 0..500 {
            let west = rng.random_range(-180.0..180.0);
            let south = rng.random_range(-90.0..90.0);
            let east = rng.random_range(west..=180.0);
            let north = rng.random_range(south..=90.0);
            let rect = Rect { west, south, east, north };
            let from = Point {
                lon: rng.random_range(-180.0..=180.0),
                lat: rng.random_range(-90.0..=90.0),
            };

            // Measure the distance to each point of a grid over the rectangle.
            let along =
                |low: f64, high: f64, step: i32| low + (high - low) * f64::from(step) / 60.0;
            let mut nearest = f64::MAX;
            let mut furthest = 0.0_f64;
            for row in 0..=60 {
                for column in 0..=60 {
                    let lon = along(west, east, column);
                    let km = from.km_to(Point { lon, lat: along(south, north, row) });
                    nearest = nearest.min(km);
                    furthest = furthest.max(km);
                }
            }

            let slack_km = 0.0..400.0;
            assert!(slack_km.contains(&(nearest - rect.min_km(from))), "{rect:?} from {from}");
            assert!(slack_km.contains(&(rect.max_km(from) - furthest)), "{rect:?} from {from}");
        }
    }
}

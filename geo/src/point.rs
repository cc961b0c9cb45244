//! Great-circle distances between points, and from a point to a rectangle of coordinates.

use std::fmt;
use std::ops::RangeInclusive;

use landql_core::{Error, Result};
use rkyv::{Archive, Deserialize, Serialize};

/// The mean radius.
pub const EARTH_RADIUS_KM: f64 = 6371.0088;

/// Degrees east and north.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub struct Point {
    pub lon: f64,
    pub lat: f64,
}

/// A range of longitudes and latitudes that does not cross 180 degrees.
#[derive(Debug, Clone, Copy, PartialEq, Archive, Serialize, Deserialize)]
pub struct Rect {
    pub west: f64,
    pub south: f64,
    pub east: f64,
    pub north: f64,
}

impl Point {
    /// A point from users' coordinates, in which longitudes may run from 0 to 360.
    pub fn new(lon: f64, lat: f64) -> Result<Self> {
        if lat.abs() > 360.0 || lon.abs() > 360.0 {
            let error = Error::invalid(format!("({lon}, {lat}) is not a longitude and latitude"));
            return Err(
                error.help("projected coordinates must be converted to degrees (EPSG:4326) first")
            );
        }
        if lat.abs() > 90.0 {
            let error = Error::invalid(format!("the latitude {lat} is past the pole"));
            return Err(if lon.abs() <= 90.0 {
                error.help("longitude and latitude may be swapped")
            } else {
                error
            });
        }
        Ok(Self { lon: Self::wrap(lon), lat })
    }

    /// The same longitude within -180 to 180.
    pub fn wrap(lon: f64) -> f64 {
        // Rounding drops the noise that the subtraction adds, so that 287.71 gives -72.29.
        if lon.abs() > 180.0 {
            ((lon - 360.0_f64.copysign(lon)) * 1e12).round() / 1e12
        } else {
            lon
        }
    }

    /// The same for two points exactly when they are the same site.
    pub fn key(self) -> [u64; 2] {
        [self.lon, self.lat].map(|degrees| (degrees + 0.0).to_bits())
    }

    pub fn km_to(self, other: Self) -> f64 {
        let half_sine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let across = self.lat.to_radians().cos()
            * other.lat.to_radians().cos()
            * half_sine(other.lon - self.lon);
        2.0 * EARTH_RADIUS_KM
            * (half_sine(other.lat - self.lat) + across).sqrt().clamp(0.0, 1.0).asin()
    }

    /// The point so far off on a bearing, in radians from north. Its longitude is not wrapped.
    pub fn moved(self, bearing: f64, km: f64) -> Self {
        let (sin_lat, cos_lat) = self.lat.to_radians().sin_cos();
        let (sin_arc, cos_arc) = (km / EARTH_RADIUS_KM).sin_cos();
        let (east, north) = bearing.sin_cos();
        let sine = sin_lat * cos_arc + cos_lat * sin_arc * north;
        let turn = (east * sin_arc * cos_lat).atan2(cos_arc - sin_lat * sine);
        Self { lon: self.lon + turn.to_degrees(), lat: sine.asin().to_degrees() }
    }

    /// Its place on a sphere of the Earth's radius.
    pub fn xyz(self) -> [f64; 3] {
        let (sin_lon, cos_lon) = self.lon.to_radians().sin_cos();
        let (sin_lat, cos_lat) = self.lat.to_radians().sin_cos();
        [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat].map(|part| part * EARTH_RADIUS_KM)
    }

    /// The point on the surface above a sum of [`xyz`](Self::xyz)s, unless they cancel.
    pub fn above([x, y, z]: [f64; 3]) -> Option<Self> {
        let flat = x.hypot(y);
        (flat.hypot(z) > 1e-6)
            .then(|| Self { lon: y.atan2(x).to_degrees(), lat: z.atan2(flat).to_degrees() })
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let short = |degrees: f64| (degrees * 1e6).round() / 1e6;
        write!(f, "({}, {})", short(self.lon), short(self.lat))
    }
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

    pub fn at(Point { lon, lat }: Point) -> Self {
        Self { west: lon, south: lat, east: lon, north: lat }
    }

    /// The rectangle round both.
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
        let nothing = Self { west: f64::MAX, south: f64::MAX, east: f64::MIN, north: f64::MIN };
        points.into_iter().copied().map(Self::at).fold(nothing, Self::union)
    }

    /// Whether the two have any point in common.
    pub fn meets(self, other: Self) -> bool {
        self.west <= other.east
            && other.west <= self.east
            && self.south <= other.north
            && other.south <= self.north
    }

    /// With so many more degrees on each side, as far as the globe goes.
    pub fn widened(self, lon: f64, lat: f64) -> Self {
        Self {
            west: (self.west - lon).max(-180.0),
            south: (self.south - lat).max(-90.0),
            east: (self.east + lon).min(180.0),
            north: (self.north + lat).min(90.0),
        }
    }

    /// No point of the rectangle is nearer than this.
    pub fn least_km(self, from: Point) -> f64 {
        let east_of = |a: f64, b: f64| (a - b).rem_euclid(360.0);
        let inside = east_of(from.lon, self.west) <= self.east - self.west;
        let km = if inside {
            (self.south - from.lat).max(from.lat - self.north).max(0.0).to_radians()
                * EARTH_RADIUS_KM
        } else {
            // The nearest point is on the nearer side: where a great circle meets it squarely, or a
            // corner.
            let apart = east_of(self.west, from.lon).min(east_of(from.lon, self.east));
            let foot = from.lat.to_radians().tan().atan2(apart.to_radians().cos()).to_degrees();
            let km = |lat| from.km_to(Point { lon: from.lon + apart, lat });
            if apart < 90.0 {
                km(foot.clamp(self.south, self.north))
            } else {
                km(self.south).min(km(self.north))
            }
        };
        (km * (1.0 - 1e-7) - 1e-9).max(0.0)
    }

    /// No point of the rectangle is further than this.
    pub fn most_km(self, from: Point) -> f64 {
        std::f64::consts::PI * EARTH_RADIUS_KM + 1e-3
            - self.least_km(Point { lon: from.lon + 180.0, lat: -from.lat })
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
            let (west, south) = (rng.random_range(-180.0..180.0), rng.random_range(-90.0..90.0));
            let rect = Rect {
                west,
                south,
                east: rng.random_range(west..=180.0),
                north: rng.random_range(south..=90.0),
            };
            let from = Point {
                lon: rng.random_range(-180.0..=180.0),
                lat: rng.random_range(-90.0..=90.0),
            };
            let part = |low: f64, high: f64, step: i32| low + (high - low) * f64::from(step) / 60.0;
            let grid = (0..61 * 61).map(|i| Point {
                lon: part(west, rect.east, i % 61),
                lat: part(south, rect.north, i / 61),
            });
            let (least, most) = grid
                .map(|point| from.km_to(point))
                .fold((f64::MAX, 0.0_f64), |(l, m), km| (l.min(km), m.max(km)));
            assert!((0.0..400.0).contains(&(least - rect.least_km(from))), "{rect:?} from {from}");
            assert!((0.0..400.0).contains(&(rect.most_km(from) - most)), "{rect:?} from {from}");
        }
    }
}

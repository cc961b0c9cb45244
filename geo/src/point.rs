//! A position in degrees, and great-circle arithmetic on a spherical Earth.

use std::fmt;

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

impl Point {
    /// A point from users' coordinates, in which longitudes may run from 0 to 360.
    #[inline]
    pub fn new(lon: f64, lat: f64) -> Result<Self> {
        if lat.abs() > 90.0 || lon.abs() > 360.0 {
            return Err(out_of_range(lon, lat));
        }
        Ok(Self { lon: Self::wrap(lon), lat })
    }

    /// The same longitude within -180 to 180.
    #[inline]
    pub fn wrap(lon: f64) -> f64 {
        // Rounding drops the noise that the subtraction adds, so that 287.71 gives -72.29.
        if lon.abs() > 180.0 {
            ((lon - 360.0_f64.copysign(lon)) * 1e12).round() / 1e12
        } else {
            lon
        }
    }

    /// The same for two points exactly when they are the same site.
    #[inline]
    pub fn key(self) -> [u64; 2] {
        // Adding zero turns -0 into 0.
        [self.lon, self.lat].map(|degrees| (degrees + 0.0).to_bits())
    }

    /// The great-circle distance, by the haversine formula.
    #[inline]
    pub fn km_to(self, other: Self) -> f64 {
        let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
        let cosines = self.lat.to_radians().cos() * other.lat.to_radians().cos();
        let east_west = cosines * haversine(other.lon - self.lon);
        let north_south = haversine(other.lat - self.lat);
        2.0 * EARTH_RADIUS_KM * (north_south + east_west).sqrt().clamp(0.0, 1.0).asin()
    }

    /// The point so far off on a bearing, in radians from north. Its longitude is not wrapped.
    pub fn moved(self, bearing: f64, km: f64) -> Self {
        let (sin_lat, cos_lat) = self.lat.to_radians().sin_cos();
        let (sin_arc, cos_arc) = (km / EARTH_RADIUS_KM).sin_cos();
        let (east, north) = bearing.sin_cos();

        let sin_new_lat = sin_lat * cos_arc + cos_lat * sin_arc * north;
        let lon_change = (east * sin_arc * cos_lat).atan2(cos_arc - sin_lat * sin_new_lat);
        Self { lon: self.lon + lon_change.to_degrees(), lat: sin_new_lat.asin().to_degrees() }
    }

    /// Its Cartesian coordinates, in kilometres from the Earth's centre.
    #[inline]
    pub fn xyz(self) -> [f64; 3] {
        let (sin_lon, cos_lon) = self.lon.to_radians().sin_cos();
        let (sin_lat, cos_lat) = self.lat.to_radians().sin_cos();
        [cos_lat * cos_lon, cos_lat * sin_lon, sin_lat].map(|part| part * EARTH_RADIUS_KM)
    }

    /// The point on the surface above a sum of [`xyz`](Self::xyz)s, unless they cancel.
    pub fn above([x, y, z]: [f64; 3]) -> Option<Self> {
        let from_axis = x.hypot(y);
        let from_centre = from_axis.hypot(z);
        (from_centre > 1e-6)
            .then(|| Self { lon: y.atan2(x).to_degrees(), lat: z.atan2(from_axis).to_degrees() })
    }
}

/// The error for coordinates that are not degrees, with the likeliest cause.
#[cold]
fn out_of_range(lon: f64, lat: f64) -> Error {
    if lat.abs() > 360.0 || lon.abs() > 360.0 {
        return Error::invalid(format!("({lon}, {lat}) is not a longitude and latitude"))
            .help("projected coordinates must be converted to degrees (EPSG:4326) first");
    }

    let error = Error::invalid(format!("the latitude {lat} is past the pole"));
    if lon.abs() <= 90.0 { error.help("longitude and latitude may be swapped") } else { error }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rounded = |degrees: f64| (degrees * 1e6).round() / 1e6;
        write!(f, "({}, {})", rounded(self.lon), rounded(self.lat))
    }
}

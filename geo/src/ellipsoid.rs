//! Lengths on the WGS 84 ellipsoid, for true areas and for buffers in metres.

/// At the equator, in metres.
const RADIUS: f64 = 6_378_137.0;

const ECCENTRICITY_SQUARED: f64 = 6.694_379_990_141_32e-3;

/// The metres in a degree of longitude, and in one of latitude, at some latitude.
pub(crate) fn metres_in_degree(lat: f64) -> [f64; 2] {
    let (sin, cos) = lat.to_radians().sin_cos();
    let flattened = 1.0 - ECCENTRICITY_SQUARED * sin * sin;

    // The radii of curvature across the meridian and along it.
    let across = RADIUS / flattened.sqrt();
    let along = across * (1.0 - ECCENTRICITY_SQUARED) / flattened;
    [across * cos, along].map(f64::to_radians)
}

//! Tells most points in a circle from those outside it, without trigonometry.
//!
//! The haversine of a point's distance is `sin²(a) + cos(lat₀) cos(lat) sin²(b)`, where `a` and `b`
//! are half its differences in latitude and longitude from the centre. The first terms of Taylor's
//! series bound each factor from both sides, and only points near the edge fall between the bounds.

use std::f64::consts::FRAC_PI_2;

use crate::{EARTH_RADIUS_KM, Point};

/// The share by which a bound must clear the edge, whatever the rounding.
const MARGIN: f64 = 1e-6;

pub(crate) struct Circle {
    centre: Point,
    sin_lat: f64,
    cos_lat: f64,
    /// The haversine of the radius.
    edge: f64,
}

impl Circle {
    pub fn new(centre: Point, km: f64) -> Self {
        let (sin_lat, cos_lat) = centre.lat.to_radians().sin_cos();
        let edge = (km / (2.0 * EARTH_RADIUS_KM)).min(FRAC_PI_2).sin().powi(2);
        Self { centre, sin_lat, cos_lat, edge }
    }

    /// Whether a point is inside, if the bounds can tell.
    #[inline]
    pub fn settles(&self, point: Point) -> Option<bool> {
        let north = (point.lat - self.centre.lat).to_radians();
        let east = (point.lon - self.centre.lon).to_radians();
        let cos_lat = self.cos_lat - self.sin_lat * north;
        let cos_error = north * north / 2.0 + f64::EPSILON;

        // sin²(x) lies between x² - x⁴/3 and x².
        let [a_squared, b_squared] = [north, east].map(|angle| angle * angle / 4.0);
        let at_least = |squared: f64| (squared * (1.0 - squared / 3.0)).max(0.0);
        let most = a_squared + self.cos_lat * (cos_lat + cos_error) * b_squared;
        let least = at_least(a_squared)
            + self.cos_lat * (cos_lat - cos_error).max(0.0) * at_least(b_squared);

        let is_inside = most < self.edge * (1.0 - MARGIN);
        (is_inside | (least > self.edge * (1.0 + MARGIN))).then_some(is_inside)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn what_it_settles_is_what_the_distance_says() {
        let mut rng = rand_pcg::Pcg64Mcg::seed_from_u64(1);
        let mut settled = 0;
        for _ in 0..50_000 {
            let lat = rng.random_range(-95.0..95.0_f64).clamp(-90.0, 90.0);
            let centre = Point { lon: rng.random_range(-180.0..=180.0), lat };
            let km = 10.0_f64.powf(rng.random_range(-3.0..4.4));
            let point = centre.moved(rng.random_range(0.0..6.3), km * rng.random_range(0.9..1.1));
            let point = Point { lon: Point::wrap(point.lon), ..point };

            if let Some(is_inside) = Circle::new(centre, km).settles(point) {
                assert_eq!(is_inside, centre.km_to(point) <= km, "{point} from {centre}");
                settled += 1;
            }
        }
        assert!(settled > 30_000);
    }
}

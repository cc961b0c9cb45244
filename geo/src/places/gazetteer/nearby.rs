//! From a point to the name of a town.

use landql_core::words::distance;

use super::counties::County;
use super::towns::GAZETTEER;
use crate::places::Town;
use crate::{EARTH_RADIUS_KM, Point};

/// A point further than this from a town is not called near it.
const NEAR_KM: f64 = 30.0;

/// A town is about as near as the nearest within this many times its distance, and `SLACK_KM` more.
const SLACK_RATIO: f64 = 1.5;
const SLACK_KM: f64 = 2.0;

/// How far north and south of a point towns are looked for, until that proves far enough.
const BANDS_KM: [f64; 4] = [16.0, 64.0, 256.0, f64::INFINITY];

/// The largest of the towns that are about as near as the nearest, in the point's own US state.
pub fn town_near(point: Point) -> &'static Town {
    let state = County::at(point).map(|county| county.state);
    let found = BANDS_KM.into_iter().find_map(|band_km| town_in_band(point, state, band_km));
    found.expect("the gazetteer has towns")
}

/// The same, or `None` if a town beyond a band of latitudes could be the one.
fn town_in_band(point: Point, state: Option<&str>, band_km: f64) -> Option<&'static Town> {
    let mut radius_km = band_km;
    let mut candidates = Vec::new();
    for &town in GAZETTEER.in_band(point, band_km) {
        // Latitude alone rules out many towns, without trigonometry.
        let north_south_km = (town.point.lat - point.lat).abs().to_radians() * EARTH_RADIUS_KM;
        if north_south_km <= radius_km && state.is_none_or(|state| town.state() == state) {
            let km = town.point.km_to(point);
            radius_km = radius_km.min(SLACK_RATIO * km + SLACK_KM);
            if km <= radius_km {
                candidates.push((town, km));
            }
        }
    }
    if radius_km >= band_km {
        return None;
    }

    // The radius has shrunk since the first candidates were taken. Of towns that are equally large,
    // the last in the gazetteer is chosen.
    let near = candidates.into_iter().filter(|&(_, km)| km <= radius_km).map(|(town, _)| town);
    near.max_by_key(|&town| (town.population, std::ptr::from_ref(town)))
}

/// `near Hanover, New Hampshire`, or `48.0 km from Ely, Nevada`.
pub fn whereabouts(point: Point) -> String {
    let town = town_near(point);
    let km = town.point.km_to(point);
    if km <= NEAR_KM { format!("near {town}") } else { format!("{} from {town}", distance(km)) }
}

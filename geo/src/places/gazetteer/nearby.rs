//! From a point to the name of a town.

use landql_core::words::distance;

use super::outlines::Outline;
use super::towns::GAZETTEER;
use crate::places::Town;
use crate::{EARTH_RADIUS_KM, Point};

/// A point further than this from a town is not called near it.
const NEAR_KM: f64 = 30.0;

/// A town is about as near as the nearest within this many times its distance, and `SLACK_KM` more.
const SLACK_RATIO: f64 = 1.5;
const SLACK_KM: f64 = 2.0;

/// The largest of the towns that are about as near as the nearest, in the point's own US state.
pub fn town_near(point: Point) -> &'static Town {
    let state = Outline::state_at(point).map(Outline::name);

    let mut radius_km = f64::INFINITY;
    let mut candidates = Vec::new();
    for town in &GAZETTEER.towns {
        // Latitude alone rules out most towns, without trigonometry.
        let north_south_km = (town.point.lat - point.lat).abs().to_radians() * EARTH_RADIUS_KM;
        if north_south_km <= radius_km && state.is_none_or(|state| town.state() == state) {
            let km = town.point.km_to(point);
            radius_km = radius_km.min(SLACK_RATIO * km + SLACK_KM);
            if km <= radius_km {
                candidates.push((town, km));
            }
        }
    }

    // The radius has shrunk since the first candidates were taken.
    let near = candidates.into_iter().filter(|&(_, km)| km <= radius_km).map(|(town, _)| town);
    near.max_by_key(|town| town.population).expect("the gazetteer has towns")
}

/// `near Hanover, New Hampshire`, or `48.0 km from Ely, Nevada`.
pub fn whereabouts(point: Point) -> String {
    let town = town_near(point);
    let km = town.point.km_to(point);
    if km <= NEAR_KM { format!("near {town}") } else { format!("{} from {town}", distance(km)) }
}

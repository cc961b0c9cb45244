//! From a point to the name of a town.

use landql_core::words::distance;

use super::gazetteer::{GAZETTEER, Town};
use super::outlines::Outline;
use crate::{EARTH_RADIUS_KM, Point};

/// A point further than this from a town is not called near it.
const NEAR_KM: f64 = 30.0;

/// The largest of the towns that are about as near as the nearest, in the point's own US state.
pub fn town_near(point: Point) -> &'static Town {
    let state = Outline::state_at(point).map(Outline::name);
    let mut reach = f64::INFINITY;
    let mut near = Vec::new();
    for town in &GAZETTEER.towns {
        let least_km = (town.point.lat - point.lat).abs().to_radians() * EARTH_RADIUS_KM;
        if least_km <= reach && state.is_none_or(|state| town.state() == state) {
            let km = town.point.km_to(point);
            reach = reach.min(1.5 * km + 2.0);
            near.extend((km <= reach).then_some((town, km)));
        }
    }
    let within = near.into_iter().filter(|(_, km)| *km <= reach);
    within.max_by_key(|(town, _)| town.population).expect("the gazetteer has towns").0
}

/// `near Hanover, New Hampshire`, or `48.0 km from Ely, Nevada`.
pub fn whereabouts(point: Point) -> String {
    let town = town_near(point);
    match town.point.km_to(point) {
        km if km <= NEAR_KM => format!("near {town}"),
        km => format!("{} from {town}", distance(km)),
    }
}

//! What helps a reader find their way on a map.

use super::gazetteer::GAZETTEER;
use super::{Outline, OutlineKind, Town};
use crate::Point;

/// The towns that are in view, largest first.
pub fn largest_towns(in_view: impl Fn(Point) -> bool) -> Vec<&'static Town> {
    let mut towns = Vec::from_iter(GAZETTEER.towns.iter().filter(|town| in_view(town.point)));
    towns.sort_by_key(|town| std::cmp::Reverse(town.population));
    towns
}

/// The rings round the US states.
pub fn state_borders() -> impl Iterator<Item = Vec<Point>> {
    let states = Outline::well_known()
        .filter_map(Outline::written)
        .filter(|outline| outline.kind == OutlineKind::State);
    states.flat_map(|state| state.area().rings())
}

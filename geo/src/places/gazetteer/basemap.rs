//! The towns and borders that help a reader find their way on a map.

use std::cmp::Reverse;

use super::outlines::{Outline, OutlineKind};
use super::towns::GAZETTEER;
use crate::Point;
use crate::places::Town;

/// The towns that are in view, largest first.
pub fn largest_towns(in_view: impl Fn(Point) -> bool) -> Vec<&'static Town> {
    let mut towns: Vec<_> = GAZETTEER.towns.iter().filter(|town| in_view(town.point)).collect();
    towns.sort_by_key(|town| Reverse(town.population));
    towns
}

/// The rings round the US states.
pub fn state_borders() -> impl Iterator<Item = Vec<Point>> {
    Outline::well_known()
        .filter_map(Outline::written)
        .filter(|outline| outline.kind == OutlineKind::State)
        .flat_map(|state| state.area().rings())
}

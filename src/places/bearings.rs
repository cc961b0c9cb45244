//! What helps a reader find their way on a map.

use super::gazetteer::GAZETTEER;
use super::{Outline, OutlineKind, Town};
use crate::geo::{Area, Point};

/// The towns that are in view, largest first.
pub(crate) fn largest_towns(in_view: impl Fn(Point) -> bool) -> Vec<&'static Town> {
    let mut towns = Vec::from_iter(GAZETTEER.towns.iter().filter(|town| in_view(town.point)));
    towns.sort_by_key(|town| std::cmp::Reverse(town.population));
    towns
}

/// The rings round the US states.
pub(crate) fn state_borders() -> impl Iterator<Item = Vec<Point>> {
    let states = Outline::well_known()
        .filter_map(Outline::written)
        .filter(|outline| outline.kind == OutlineKind::State);
    states.flat_map(|state| state.area().rings())
}

impl Area {
    /// Its edges, each of which ends where it starts.
    pub fn rings(&self) -> Vec<Vec<Point>> {
        let point = |lon, lat| Point { lon, lat };
        match self {
            Self::Box(rects) => {
                let (first, last) = (rects[0], rects[rects.len() - 1]);
                let west = first.west;
                let east = if last.east < first.west { last.east + 360.0 } else { last.east };
                let corners = [
                    (west, first.south),
                    (east, first.south),
                    (east, first.north),
                    (west, first.north),
                    (west, first.south),
                ];
                vec![corners.map(|(lon, lat)| point(lon, lat)).into()]
            }
            Self::Circle { centre, km } => {
                let (sin_lat, cos_lat) = centre.lat.to_radians().sin_cos();
                let (sin_arc, cos_arc) = (km / crate::geo::EARTH_RADIUS_KM).sin_cos();
                let toward = |step: i32| {
                    let (sin, cos) = f64::from(3 * step).to_radians().sin_cos();
                    let sine = sin_lat * cos_arc + cos_lat * sin_arc * cos;
                    point(
                        centre.lon
                            + (sin * sin_arc * cos_lat)
                                .atan2(cos_arc - sin_lat * sine)
                                .to_degrees(),
                        sine.asin().to_degrees(),
                    )
                };
                vec![(0..=120).map(toward).collect()]
            }
            Self::Polygons(pieces) => {
                let rings = pieces
                    .iter()
                    .flat_map(|(piece, _)| [piece.exterior()].into_iter().chain(piece.interiors()));
                rings.map(|ring| ring.coords().map(|at| point(at.x, at.y)).collect()).collect()
            }
        }
    }
}

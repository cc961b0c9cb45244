//! The distance from a point to the sea.

use std::sync::LazyLock;

use rstar::RTree;
use rstar::primitives::Line;

use super::arcs::{ARCS, BorderKind};
use crate::Point;

/// The edges of every coast, in space, which unlike degrees has no seam at 180.
static EDGES: LazyLock<RTree<Line<[f64; 3]>>> = LazyLock::new(|| {
    let coasts = ARCS.iter().filter(|arc| arc.kind == BorderKind::Coast);
    let edges = coasts.flat_map(|arc| arc.vertices.windows(2)).filter(|ends| ends[0] != ends[1]);
    RTree::bulk_load(edges.map(|ends| Line::new(ends[0].xyz(), ends[1].xyz())).collect())
});

/// How far a point is from the nearest sea coast, on land or at sea. NaN if it is not finite.
pub fn coast_km(point: Point) -> f64 {
    if !(point.lon + point.lat).is_finite() {
        return f64::NAN;
    }
    let position = point.xyz();
    let edge = EDGES.nearest_neighbor(position).expect("there are coasts");
    Point::above(edge.nearest_point(&position)).map_or(f64::NAN, |shore| shore.km_to(point))
}

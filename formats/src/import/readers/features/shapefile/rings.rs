//! Sorts the rings of a Shapefile's polygon into outlines and holes.
//!
//! An outline runs clockwise and a hole the other way, and they may come in any order. So each hole
//! goes to the smallest outline that it lies in. Some programs wind every ring backwards, which
//! shows in the largest ring, as that cannot be a hole.

use geo::coordinate_position::{CoordPos, coord_pos_relative_to_ring};
use geo::{Area, BoundingRect, Geometry, LineString, MultiPolygon, Polygon, Rect};

struct Ring {
    /// The ring alone, closed.
    polygon: Polygon,
    bounds: Rect,
    area: f64,
    is_clockwise: bool,
}

impl Ring {
    /// `None` if it has no vertices.
    fn new(line: LineString) -> Option<Self> {
        let polygon = Polygon::new(line, Vec::new());
        let signed_area = polygon.signed_area();
        let bounds = polygon.bounding_rect()?;
        Some(Self { polygon, bounds, area: signed_area.abs(), is_clockwise: signed_area < 0.0 })
    }

    fn west(&self) -> f64 {
        self.bounds.min().x
    }

    fn bounds_cover(&self, other: &Self) -> bool {
        let (outer, inner) = (self.bounds, other.bounds);
        outer.min().x <= inner.min().x
            && outer.min().y <= inner.min().y
            && outer.max().x >= inner.max().x
            && outer.max().y >= inner.max().y
    }

    /// A hole may touch its outline, so the first of its vertices that does not decides.
    fn surrounds(&self, hole: &Self) -> bool {
        let outline = self.polygon.exterior();
        let vertices = hole.polygon.exterior().coords();
        let mut positions = vertices.map(|&vertex| coord_pos_relative_to_ring(vertex, outline));
        positions.find(|&position| position != CoordPos::OnBoundary) != Some(CoordPos::Outside)
    }
}

/// A polygon, or a multi-polygon if there are several outlines. `None` if there are no rings.
pub(super) fn assemble(lines: impl Iterator<Item = LineString>) -> Option<Geometry> {
    let rings: Vec<Ring> = lines.filter_map(Ring::new).collect();
    let outlines_are_clockwise =
        rings.iter().max_by(|a, b| a.area.total_cmp(&b.area))?.is_clockwise;
    let (outlines, holes): (Vec<Ring>, Vec<Ring>) =
        rings.into_iter().partition(|ring| ring.is_clockwise == outlines_are_clockwise);

    let owners = find_owners(&holes, &outlines);
    let mut polygons: Vec<Polygon> = outlines.into_iter().map(|ring| ring.polygon).collect();
    for (hole, owner) in holes.into_iter().zip(owners) {
        match owner {
            Some(owner) => polygons[owner].interiors_push(hole.polygon.into_inner().0),
            // A hole in nothing is an outline that was wound the wrong way.
            None => polygons.push(hole.polygon),
        }
    }

    if polygons.len() == 1 {
        return polygons.pop().map(Geometry::from);
    }
    Some(MultiPolygon(polygons).into())
}

/// For each hole, the index of its outline.
///
/// A class of a dissolved map may have 100,000 of each. So the holes are taken from west to east,
/// and each is tried only against the outlines that span its western edge.
fn find_owners(holes: &[Ring], outlines: &[Ring]) -> Vec<Option<usize>> {
    let from_the_west = |rings: &[Ring]| {
        let mut order: Vec<usize> = (0..rings.len()).collect();
        order.sort_by(|&a, &b| rings[a].west().total_cmp(&rings[b].west()));
        order
    };

    let mut ahead = from_the_west(outlines).into_iter().peekable();
    let mut spanning = Vec::new();
    let mut owners = vec![None; holes.len()];
    for hole in from_the_west(holes) {
        let west = holes[hole].west();
        while let Some(outline) = ahead.next_if(|&outline| outlines[outline].west() <= west) {
            spanning.push(outline);
        }
        spanning.retain(|&outline| outlines[outline].bounds.max().x >= west);
        owners[hole] = owner_of(&holes[hole], outlines, &spanning);
    }
    owners
}

/// Of the outlines with the indices in `nearby`, the smallest that a hole lies in.
fn owner_of(hole: &Ring, outlines: &[Ring], nearby: &[usize]) -> Option<usize> {
    let may_hold =
        |&index: &usize| outlines[index].bounds_cover(hole) && outlines[index].area >= hole.area;
    let mut candidates: Vec<usize> = nearby.iter().copied().filter(may_hold).collect();
    candidates.sort_by(|&a, &b| outlines[a].area.total_cmp(&outlines[b].area));

    // The largest is taken on trust, so that a long outline is not walked for each of its holes.
    let largest = candidates.pop()?;
    let smaller = candidates.into_iter().find(|&index| outlines[index].surrounds(hole));
    Some(smaller.unwrap_or(largest))
}

//! Links the horizontal edges of a patch into the rings of a valid polygon.
//!
//! Down any line between two columns, the boundary is alternately there and not there. So when the
//! ends of the edges are sorted by column and row, each pair of them is joined by a vertical edge.
//!
//! Two ends coincide where the patch touches itself at a corner. The two pixels outside it there
//! are cut off from each other, since the patch is connected. Each ring is made to turn round one
//! of those, so that rings may touch each other but never themselves, as the OGC's rules ask.

use super::patches::Edge;

/// Corners of pixels, as a column and a row. The first is not repeated at the end.
pub(super) type Ring = Vec<[i32; 2]>;

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct End {
    column: i32,
    row: i32,
    /// At a corner that two edges share, the patch's top edge goes on to the north, and so is first.
    is_of_bottom: bool,
    /// Whether the edge starts here.
    is_start: bool,
    edge: u32,
}

/// The outer ring first, anticlockwise on a map, and then the holes, clockwise.
pub(super) fn link(edges: &[Edge]) -> Vec<Ring> {
    let mut next = successors(edges);

    // No hole reaches as far north as the outer ring does.
    let northmost = (0..edges.len()).min_by_key(|&edge| edges[edge].row);
    let mut rings = Vec::new();
    for first in northmost.into_iter().chain(0..edges.len()) {
        let mut ring = Vec::new();
        let mut edge = first;
        while let Some(following) = next[edge].take() {
            let Edge { row, from, to } = edges[edge];
            ring.extend([[from, row], [to, row]]);
            edge = following as usize;
        }
        if !ring.is_empty() {
            rings.push(ring);
        }
    }
    rings
}

/// The edge that follows each in its ring.
fn successors(edges: &[Edge]) -> Vec<Option<u32>> {
    let mut ends = Vec::with_capacity(2 * edges.len());
    for (edge, &Edge { row, from, to }) in (0..).zip(edges) {
        let is_of_bottom = from < to;
        ends.push(End { column: from, row, is_of_bottom, is_start: true, edge });
        ends.push(End { column: to, row, is_of_bottom, is_start: false, edge });
    }
    ends.sort_unstable();

    let mut next = vec![None; edges.len()];
    for [north, south] in ends.as_chunks().0 {
        let (earlier, later) = if north.is_start { (south, north) } else { (north, south) };
        next[earlier.edge as usize] = Some(later.edge);
    }
    next
}

//! The edges of a polygon in a plane, indexed for tests of points.
//!
//! The plane is cut into horizontal bands, and each lists the edges that reach into it. A point is
//! inside if an odd number of the edges in its band cross its row to the left of it.
//!
//! As on a raster, y grows downwards. A point on an edge is inside if that edge is the polygon's
//! top or right side, so polygons that share an edge never share a point.

type Vertex = [f64; 2];

#[derive(Clone, Copy)]
struct Edge {
    top: Vertex,
    bottom: Vertex,
}

pub(super) struct Outline {
    /// The least y.
    top: f64,
    bands_in_unit: f64,
    /// Where each band's edges start, and last how many there are.
    starts: Vec<usize>,
    edges: Vec<Edge>,
}

impl Outline {
    /// From closed rings, or from open lines, which have no inside.
    pub fn new(rings: &[Vec<Vertex>]) -> Self {
        let mut edges = Vec::new();
        for pair in rings.iter().flat_map(|ring| ring.windows(2)) {
            let goes_down = pair[0][1] <= pair[1][1];
            let [top, bottom] = if goes_down { [pair[0], pair[1]] } else { [pair[1], pair[0]] };
            edges.push(Edge { top, bottom });
        }
        let top = edges.iter().map(|edge| edge.top[1]).fold(f64::MAX, f64::min);
        let bottom = edges.iter().map(|edge| edge.bottom[1]).fold(f64::MIN, f64::max);

        // With a band about as tall as the mean edge, an edge is listed about twice.
        let total_height: f64 = edges.iter().map(|edge| edge.bottom[1] - edge.top[1]).sum();
        let total_height = total_height.max(bottom - top);
        let bands_in_unit =
            if total_height > 0.0 { edges.len() as f64 / total_height } else { 0.0 };
        let count = ((bottom - top) * bands_in_unit) as usize + 1;

        let mut outline =
            Self { top, bands_in_unit, starts: vec![0; count + 1], edges: Vec::new() };
        let mut listed = Vec::new();
        for edge in edges {
            let bands = outline.band(edge.top[1])..=outline.band(edge.bottom[1]);
            listed.extend(bands.map(|band| (band, edge)));
        }
        listed.sort_by_key(|&(band, _)| band);
        for (band, start) in outline.starts.iter_mut().enumerate() {
            *start = listed.partition_point(|&(other, _)| other < band);
        }
        outline.edges = listed.into_iter().map(|(_, edge)| edge).collect();
        outline
    }

    /// The band that holds a row, or else the nearest.
    #[inline]
    fn band(&self, y: f64) -> usize {
        (((y - self.top) * self.bands_in_unit) as usize).min(self.starts.len() - 2)
    }

    /// The edges that may reach between two rows.
    #[inline]
    fn edges_between(&self, top: f64, bottom: f64) -> &[Edge] {
        &self.edges[self.starts[self.band(top)]..self.starts[self.band(bottom) + 1]]
    }

    #[inline]
    pub fn encloses(&self, [x, y]: Vertex) -> bool {
        let mut is_inside = false;
        for &Edge { top, bottom } in self.edges_between(y, y) {
            let crosses_row = (top[1] <= y) & (y < bottom[1]);
            let is_to_left =
                (y - top[1]) * (bottom[0] - top[0]) < (x - top[0]) * (bottom[1] - top[1]);
            is_inside ^= crosses_row & is_to_left;
        }
        is_inside
    }

    /// Whether any edge comes within some metres of a point, given the metres in a unit each way.
    pub fn comes_near(&self, point: Vertex, metres_in_unit: [f64; 2], metres: f64) -> bool {
        let from_point =
            |vertex: Vertex| [0, 1].map(|axis| (vertex[axis] - point[axis]) * metres_in_unit[axis]);
        let rows = metres / metres_in_unit[1];
        let edges = self.edges_between(point[1] - rows, point[1] + rows);
        edges.iter().any(|edge| {
            squared_distance(from_point(edge.top), from_point(edge.bottom)) <= metres * metres
        })
    }
}

/// From the origin to the nearest point of a segment.
fn squared_distance(start: Vertex, end: Vertex) -> f64 {
    let [dx, dy] = [end[0] - start[0], end[1] - start[1]];
    let squared_length = (dx * dx + dy * dy).max(f64::MIN_POSITIVE);
    let along = (-(start[0] * dx + start[1] * dy) / squared_length).clamp(0.0, 1.0);
    (start[0] + along * dx).powi(2) + (start[1] + along * dy).powi(2)
}

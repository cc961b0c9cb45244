//! Gives the corners of pixels their coordinates, in the raster's own system or in degrees.
//!
//! An edge that is straight on a projection curves in degrees, so it gets vertices along it. They
//! are at fixed lines of the grid, so that the polygons on its two sides get the same ones.

use geo::{Coord, LineString, Polygon};
use landql_core::{Error, Result};
use landql_geo::raster::RasterGrid;

use super::rings::Ring;
use crate::export::spatial::layer::WGS84;

/// An edge of this length strays from a straight line in degrees by about 0.2 mm.
const MAX_EDGE_METRES: f64 = 100.0;

pub(super) struct Outliner {
    raster: RasterGrid,
    to_degrees: bool,
}

impl Outliner {
    pub fn new(raster: &RasterGrid, to_degrees: bool) -> Self {
        Self { raster: raster.clone(), to_degrees }
    }

    /// The first ring is the outer one.
    pub fn polygon(&self, rings: Vec<Ring>) -> Result<Polygon> {
        let is_in_degrees = self.raster.projection.epsg_code() == Some(WGS84);
        let mut lines = Vec::with_capacity(rings.len());
        for mut ring in rings {
            ring.push(ring[0]);
            lines.push(if is_in_degrees {
                // A grid whose centres reach a pole has corners beyond it.
                let clamped = |[lon, lat]: [f64; 2]| [lon, lat.clamp(-90.0, 90.0)];
                ring.into_iter().map(|corner| clamped(self.position(corner))).collect()
            } else if self.to_degrees {
                self.ring_in_degrees(&ring)?
            } else {
                ring.into_iter().map(|corner| self.position(corner)).collect()
            });
        }

        if is_in_degrees || self.to_degrees {
            bring_within_a_turn(&mut lines);
        }
        let exterior = lines.remove(0);
        Ok(Polygon::new(exterior, lines))
    }

    /// In the raster's own system.
    fn position(&self, corner: [i32; 2]) -> [f64; 2] {
        let grid = &self.raster.grid;
        [0, 1].map(|axis| grid.origin[axis] + f64::from(corner[axis]) * grid.step[axis])
    }

    /// A closed ring, whose longitudes run on past 180 degrees rather than jump there.
    fn ring_in_degrees(&self, ring: &Ring) -> Result<LineString> {
        let spacing = ((MAX_EDGE_METRES / self.raster.pixel_metres()) as i32).max(1);
        let mut vertices: Vec<Coord> = Vec::with_capacity(ring.len());
        let along_edges = ring.windows(2).flat_map(|edge| corners_along(edge[0], edge[1], spacing));
        for corner in std::iter::once(ring[0]).chain(along_edges) {
            let point = self.raster.projection.point(self.position(corner))?;
            let turns = vertices.last().map_or(0.0, |last| ((last.x - point.lon) / 360.0).round());
            vertices.push(Coord { x: point.lon + 360.0 * turns, y: point.lat });
        }

        if vertices.first() != vertices.last() {
            return Err(Error::invalid(
                "a patch surrounds a pole, so it has no outline in degrees",
            )
            .help("leave out the pixels round the pole with WHERE, or export to .tif"));
        }
        Ok(vertices.into())
    }
}

/// The corners after the start of an edge that are on every `spacing`th line, and its end.
fn corners_along(start: [i32; 2], end: [i32; 2], spacing: i32) -> impl Iterator<Item = [i32; 2]> {
    let axis = usize::from(start[0] == end[0]);
    let step = move |corner: &[i32; 2]| {
        let mut next = *corner;
        next[axis] = if end[axis] > corner[axis] {
            (corner[axis] / spacing + 1).saturating_mul(spacing).min(end[axis])
        } else {
            ((corner[axis] - 1) / spacing * spacing).max(end[axis])
        };
        (*corner != end).then_some(next)
    };
    std::iter::successors(Some(start), step).skip(1)
}

/// Moves each ring by whole turns, to where the middle of the outer one is within 180 degrees of
/// Greenwich. Only a polygon that lies across the antimeridian then has longitudes beyond that.
fn bring_within_a_turn(rings: &mut [LineString]) {
    let middle = |ring: &LineString| {
        let lons = ring.0.iter().map(|vertex| vertex.x);
        lons.clone().fold(f64::MAX, f64::min).midpoint(lons.fold(f64::MIN, f64::max))
    };
    let outer = middle(&rings[0]);
    let wanted = if outer.abs() > 180.0 { outer - 360_f64.copysign(outer) } else { outer };

    for ring in rings {
        let turns = ((wanted - middle(ring)) / 360.0).round();
        for vertex in ring.coords_mut() {
            vertex.x += 360.0 * turns;
        }
    }
}

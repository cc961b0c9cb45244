//! The outlines of sites in Web Mercator, to be filled on a tile.

use super::mercator::{TILE_SIDE, Tile, world_x, world_y};
use crate::sites::{Outline, centres_between, fill_rings};
use landql_geo::Point;

/// A position in the world, as `mercator` gives it.
type Vertex = [f64; 2];

/// One site's polygons.
pub(super) struct Shape {
    pub site: u32,
    rings: Vec<Vec<Vertex>>,
    top_left: Vertex,
    bottom_right: Vertex,
}

impl Shape {
    pub fn new(Outline { site, rings, rect, .. }: Outline) -> Self {
        let project = |Point { lon, lat }| [world_x(lon), world_y(lat)];
        Self {
            site,
            rings: rings.into_iter().map(|ring| ring.into_iter().map(project).collect()).collect(),
            top_left: [world_x(rect.west), world_y(rect.north)],
            bottom_right: [world_x(rect.east), world_y(rect.south)],
        }
    }

    /// The longer side of the box round it, as a share of the world.
    pub fn size(&self) -> f64 {
        (self.bottom_right[0] - self.top_left[0]).max(self.bottom_right[1] - self.top_left[1])
    }

    /// Gives its site to each pixel of a tile whose centre it encloses.
    pub fn fill(&self, tile: Tile, site_of_pixel: &mut [u32]) {
        // A shape that crosses 180 degrees shows at both ends of the world.
        for worlds_east in [-1.0, 0.0, 1.0] {
            let pixel = |[x, y]: Vertex| tile.pixel([x + worlds_east, y]);
            let ([left, top], [right, bottom]) = (pixel(self.top_left), pixel(self.bottom_right));
            let is_on_tile = |start, end| !centres_between(start, end, TILE_SIDE).is_empty();
            if is_on_tile(left, right) && is_on_tile(top, bottom) {
                fill_rings(&self.rings, pixel, site_of_pixel, TILE_SIDE, self.site);
            }
        }
    }
}

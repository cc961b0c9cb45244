//! Web Mercator, and its square tiles, as web maps number them.

use std::f64::consts::TAU;

use landql_core::{Error, Result};
use landql_geo::{Point, Rect};

/// The pixels along a tile's side, and in all of it.
pub const TILE_SIDE: usize = 256;
pub const TILE_PIXELS: usize = TILE_SIDE * TILE_SIDE;

/// There a pixel is under a centimetre.
const DEEPEST_ZOOM: u32 = 24;

/// The projection has no end at the poles, so anything nearer to them is drawn here, off the map.
const FURTHEST_LAT: f64 = 89.0;

/// The world is `2^zoom` tiles across, which are counted from its north-west corner.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tile {
    zoom: u32,
    x: u32,
    y: u32,
}

/// Where a longitude lies across the world, from 0 in the west to 1 in the east.
pub(super) fn world_x(lon: f64) -> f64 {
    lon / 360.0 + 0.5
}

/// Where a latitude lies down the world, from 0 at 85 degrees north to 1 at as far south.
pub(super) fn world_y(lat: f64) -> f64 {
    0.5 - lat.clamp(-FURTHEST_LAT, FURTHEST_LAT).to_radians().sin().atanh() / TAU
}

impl Tile {
    pub fn new(zoom: u32, x: u32, y: u32) -> Result<Self> {
        if zoom > DEEPEST_ZOOM || x.max(y) >> zoom > 0 {
            return Err(Error::invalid(format!("there is no tile {zoom}/{x}/{y}")));
        }
        Ok(Self { zoom, x, y })
    }

    /// The tile that a point is in, and the point's column and row there.
    pub(super) fn holding(point: Point, zoom: u32) -> Result<(Self, [usize; 2])> {
        let pixels = Self::new(zoom, 0, 0)?.world_pixels();
        let [x, y] = [world_x(Point::wrap(point.lon)), world_y(point.lat)]
            .map(|share| (share * pixels).clamp(0.0, pixels - 1.0) as usize);
        let tile = Self { zoom, x: (x / TILE_SIDE) as u32, y: (y / TILE_SIDE) as u32 };
        Ok((tile, [x % TILE_SIDE, y % TILE_SIDE]))
    }

    /// How many pixels the world is across, at its zoom.
    pub(super) fn world_pixels(self) -> f64 {
        (TILE_SIDE as f64) * f64::from(1_u32 << self.zoom)
    }

    /// From a position in the world to pixels from the tile's top left corner.
    pub(super) fn pixel(self, [x, y]: [f64; 2]) -> [f64; 2] {
        let from_corner = |share: f64, tile: u32| {
            share * self.world_pixels() - f64::from(tile) * TILE_SIDE as f64
        };
        [from_corner(x, self.x), from_corner(y, self.y)]
    }

    pub(super) fn project(self, point: Point) -> [f64; 2] {
        self.pixel([world_x(point.lon), world_y(point.lat)])
    }

    pub(super) fn rect(self) -> Rect {
        let share = |tile: u32| f64::from(tile) / f64::from(1_u32 << self.zoom);
        let lon = |x| (share(x) - 0.5) * 360.0;
        let lat = |y| ((0.5 - share(y)) * TAU).sinh().atan().to_degrees();
        Rect {
            west: lon(self.x),
            south: lat(self.y + 1),
            east: lon(self.x + 1),
            north: lat(self.y),
        }
    }
}

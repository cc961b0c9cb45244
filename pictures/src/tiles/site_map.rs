//! Which site each pixel of a tile shows.
//!
//! That depends only on where the sites are, so layers with the same sites share one [`SiteMap`] and
//! the tiles that it has drawn. A new similarity map then costs one look-up for each pixel.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use ahash::AHashMap;
use landql_core::locked;
use landql_geo::{Point, Rect};

use super::mercator::{TILE_PIXELS, TILE_SIDE, Tile, world_x};
use super::shapes::Shape;
use crate::maps::shortest_span;
use crate::sites::{Footprints, Runs, centres_between, stretch};

pub(super) const NO_SITE: u32 = u32::MAX;

/// About ten screens, in 64 MiB.
const MOST_TILES_KEPT: usize = 256;

/// A polygon that is smaller than this many pixels also gets its site's footprint, to be seen.
const SMALL_SHAPE_PIXELS: f64 = 4.0;

/// However far out the view is, a disc has this radius in pixels, and a dot this one.
const LEAST_DISC_PIXELS: f64 = 1.5;
const DOT_PIXELS: f64 = 5.5;

/// How many pixels from its place a site may be drawn, to save a logarithm.
const TOLERANCE: f64 = 0.02;

/// The site of each pixel, row by row; `None` if no pixel has any.
pub(super) type TileSites = Option<Arc<Vec<u32>>>;

pub(super) struct SiteMap {
    runs: Runs,
    footprints: Footprints,
    /// Largest first.
    shapes: Vec<Shape>,
    /// For each site, the size of its shape or else 0. It is empty if none has a shape.
    shape_sizes: Vec<f64>,
    /// West, south, east and north. East may pass 180.
    pub bounds: Option<[f64; 4]>,
    drawn: Mutex<AHashMap<Tile, TileSites>>,
}

/// One footprint on a tile, in pixels.
#[derive(Clone, Copy)]
struct Extent {
    half_width: f64,
    half_height: f64,
    /// The square of the distance that it reaches in any direction.
    radius_squared: f64,
}

/// A tile that is being drawn.
struct Drawing {
    site_of_pixel: Vec<u32>,
    /// The square of the distance from each pixel's centre to its site.
    nearest: Vec<f32>,
}

impl SiteMap {
    pub fn new(runs: Runs, shapes: Vec<Shape>) -> Self {
        let mut shape_sizes = vec![0.0; if shapes.is_empty() { 0 } else { runs.points.len() }];
        for shape in &shapes {
            shape_sizes[shape.site as usize] = shape.size();
        }
        let footprints = if shapes.is_empty() {
            Footprints::of(&runs)
        } else if shapes.len() == runs.points.len() {
            Footprints::Specks
        } else {
            Footprints::Dots
        };
        let bounds = runs.rect().map(|rect| bounds(rect, &runs.points));
        Self { runs, footprints, shapes, shape_sizes, bounds, drawn: Mutex::default() }
    }

    pub fn points(&self) -> &[Point] {
        &self.runs.points
    }

    /// Those of its points, and of the tiles that it keeps.
    pub fn bytes(&self) -> usize {
        let tiles = locked(&self.drawn).values().flatten().count();
        size_of_val(self.points()) + tiles * TILE_PIXELS * size_of::<u32>()
    }

    pub fn is_dotted(&self) -> bool {
        self.footprints.are_dots()
    }

    pub fn tile(&self, tile: Tile) -> TileSites {
        if let Some(sites) = locked(&self.drawn).get(&tile) {
            return sites.clone();
        }

        let sites = self.draw(tile);
        let mut drawn = locked(&self.drawn);
        if drawn.len() == MOST_TILES_KEPT {
            drawn.clear();
        }
        drawn.insert(tile, sites.clone());
        sites
    }

    fn draw(&self, tile: Tile) -> TileSites {
        let mut drawing = Drawing {
            site_of_pixel: vec![NO_SITE; TILE_PIXELS],
            nearest: vec![f32::INFINITY; TILE_PIXELS],
        };
        for (sites, rect) in self.runs.meeting(self.reach(tile)) {
            self.draw_run(sites, rect, tile, &mut drawing);
        }

        // Footprints go over the shapes, as they are of sites that would not be seen otherwise.
        let mut sites = drawing.site_of_pixel;
        if !self.shapes.is_empty() {
            let mut beneath = vec![NO_SITE; TILE_PIXELS];
            for shape in &self.shapes {
                shape.fill(tile, &mut beneath);
            }
            for (site, beneath) in sites.iter_mut().zip(beneath) {
                *site = if *site == NO_SITE { beneath } else { *site };
            }
        }
        sites.iter().any(|&site| site != NO_SITE).then(|| sites.into())
    }

    /// The area whose sites' footprints may reach into a tile.
    fn reach(&self, tile: Tile) -> Rect {
        let pixels_in_degree = tile.world_pixels() / 360.0;
        let largest = |stretch| Extent::of(&self.footprints, None, pixels_in_degree, stretch);

        let rect = tile.rect().widened(0.0, largest(1.0).half_height / pixels_in_degree);
        let most_stretch = stretch(rect.north.max(-rect.south));
        rect.widened(largest(most_stretch).half_width / pixels_in_degree, 0.0)
    }

    fn draw_run(&self, sites: Range<usize>, rect: Rect, tile: Tile, drawing: &mut Drawing) {
        let pixels_in_degree = tile.world_pixels() / 360.0;
        let y_at = |lat| tile.project(Point { lon: 0.0, lat })[1];

        // Over most runs the projection is as good as a straight line.
        let height = (rect.north - rect.south).max(f64::MIN_POSITIVE);
        let south_y = y_at(rect.south);
        let slope = (y_at(rect.north) - south_y) / height;
        let straight_y = |lat: f64| south_y + slope * (lat - rect.south);
        let tested = rect.south + height / 3.0;
        let is_straight = (straight_y(tested) - y_at(tested)).abs() < TOLERANCE;
        let run_stretch = stretch(rect.north.max(-rect.south));

        let has_shape = |site: usize| {
            let size = self.shape_sizes.get(site);
            size.is_some_and(|size| size * tile.world_pixels() > SMALL_SHAPE_PIXELS)
        };
        for site in sites.filter(|&site| !has_shape(site)) {
            let Point { lon, lat } = self.runs.points[site];
            let x = tile.pixel([world_x(lon), 0.0])[0];
            let (y, stretch) = if is_straight {
                (straight_y(lat), run_stretch)
            } else {
                (y_at(lat), stretch(lat))
            };
            let extent = Extent::of(&self.footprints, Some(site), pixels_in_degree, stretch);
            drawing.cover(site as u32, [x, y], extent);
        }
    }
}

impl Extent {
    /// A site's footprint, where a degree of longitude has so many pixels and the ground is
    /// stretched so much. With no site, it is the largest.
    #[inline]
    fn of(
        footprints: &Footprints,
        site: Option<usize>,
        pixels_in_degree: f64,
        stretch: f64,
    ) -> Self {
        let [half_lons, half_lats] = footprints.half_size(site, stretch);
        let half_width = half_lons * pixels_in_degree;
        if footprints.are_cells() {
            let half_height = half_lats * stretch * pixels_in_degree;
            return Self { half_width, half_height, radius_squared: f64::INFINITY };
        }

        let radius =
            half_width.max(if footprints.are_dots() { DOT_PIXELS } else { LEAST_DISC_PIXELS });
        Self { half_width: radius, half_height: radius, radius_squared: radius * radius }
    }
}

impl Drawing {
    /// Gives a site the pixels that its footprint covers, unless they have a nearer one.
    #[inline]
    fn cover(&mut self, site: u32, [x, y]: [f64; 2], extent: Extent) {
        let mut offer = |column: usize, row: usize| {
            let [dx, dy] = [column as i32, row as i32].map(|pixel| f64::from(pixel) + 0.5);
            let squared = (dx - x) * (dx - x) + (dy - y) * (dy - y);
            let pixel = row * TILE_SIDE + column;
            if squared <= extent.radius_squared && (squared as f32) < self.nearest[pixel] {
                self.nearest[pixel] = squared as f32;
                self.site_of_pixel[pixel] = site;
            }
        };

        // However small a footprint is, it covers the pixel that its site is in.
        if extent.half_width.max(extent.half_height) <= 0.5 {
            let side = 0.0..TILE_SIDE as f64;
            if side.contains(&x) && side.contains(&y) {
                offer(x as i32 as usize, y as i32 as usize);
            }
            return;
        }

        let span = |centre: f64, half: f64| {
            centres_between(centre - half.max(0.5), centre + half.max(0.5), TILE_SIDE)
        };
        let columns = span(x, extent.half_width);
        for row in span(y, extent.half_height) {
            for column in columns.clone() {
                offer(column, row);
            }
        }
    }
}

/// The bounds of some sites in the rectangle round them. They cross 180 degrees if that is much
/// shorter, which a sample of the sites is enough to show.
fn bounds(rect: Rect, points: &[Point]) -> [f64; 4] {
    let sample = points.iter().step_by(points.len() / 20_000 + 1).map(|point| point.lon);
    let lons = shortest_span(sample.chain([rect.west, rect.east]).collect());
    [lons.start, rect.south, lons.end, rect.north]
}

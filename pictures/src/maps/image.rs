//! Which row each pixel of a figure's map shows.

use landql_geo::Point;

use super::scene::Scene;
use super::viewport::Viewport;
use crate::sites::{centres_between, fill_rings, stretch};

pub(super) const NO_ROW: u32 = u32::MAX;

/// In pixels: the radius of a site among outlines, if its own is smaller or it has none.
const SPECK_RADIUS: f64 = 2.0;

/// A map's image while it is being drawn.
struct MapImage<'a> {
    viewport: &'a Viewport,
    width: usize,
    height: usize,
    pixels_in_lon: f64,
    pixels_in_lat: f64,
    row_of_pixel: Vec<u32>,
    /// The square of the distance from each pixel's centre to the site whose footprint it shows.
    nearest: Vec<f32>,
}

/// A pixel shows the nearest site whose footprint covers it, as in a Voronoi diagram, or else the
/// smallest outline that holds it. `points` are those of all the rows.
pub(super) fn rasterise(scene: &Scene, points: &[Point]) -> Vec<u32> {
    let Scene { viewport, site_rows, footprints, outlines } = scene;
    let mut image = MapImage::new(viewport);

    let mut is_filled = vec![false; site_rows.len()];
    let mut filled = vec![NO_ROW; image.row_of_pixel.len()];
    for outline in outlines {
        let site = outline.site as usize;
        let lon_shift = viewport.lon_shift(outline.middle_lon());
        let to_pixel = |vertex| image.pixel(vertex, lon_shift);
        fill_rings(&outline.rings, to_pixel, &mut filled, image.width, site_rows[site] as u32);
        is_filled[site] = outline.size() * image.pixels_in_lon >= SPECK_RADIUS;
    }
    image.row_of_pixel = filled;

    // However wide the view is, a site keeps this radius in pixels. The fewer, the larger.
    let least_radius = match site_rows.len() {
        _ if !outlines.is_empty() => SPECK_RADIUS,
        0..1000 => 7.0,
        1000..10_000 => 5.0,
        _ => 1.5,
    };
    for (site, &row) in site_rows.iter().enumerate().filter(|&(site, _)| !is_filled[site]) {
        let [half_lons, half_lats] = footprints.half_size(Some(site), stretch(points[row].lat));
        let half_size = [half_lons * image.pixels_in_lon, half_lats * image.pixels_in_lat];
        let half_size = half_size.map(|half| half.max(least_radius));
        image.cover(row as u32, points[row], half_size, !footprints.are_cells());
    }
    image.row_of_pixel
}

impl<'a> MapImage<'a> {
    fn new(viewport: &'a Viewport) -> Self {
        let frame = viewport.frame_at(0, 0).of_image();
        let pixels = (frame.width * frame.height) as usize;
        Self {
            viewport,
            width: frame.width as usize,
            height: frame.height as usize,
            pixels_in_lon: f64::from(frame.width) / (viewport.lons.end - viewport.lons.start),
            pixels_in_lat: f64::from(frame.height) / viewport.lat_span(),
            row_of_pixel: vec![NO_ROW; pixels],
            nearest: vec![f32::INFINITY; pixels],
        }
    }

    fn pixel(&self, Point { lon, lat }: Point, lon_shift: f64) -> [f64; 2] {
        let Viewport { lons, lats, .. } = self.viewport;
        [(lon + lon_shift - lons.start) * self.pixels_in_lon, (lats.end - lat) * self.pixels_in_lat]
    }

    /// Gives a row the pixels of a box or an ellipse round its site, unless they have a nearer one.
    fn cover(&mut self, row: u32, point: Point, half_size: [f64; 2], is_round: bool) {
        let [half_width, half_height] = half_size;
        let [site_x, site_y] = self.pixel(point, self.viewport.lon_shift(point.lon));

        for y in centres_between(site_y - half_height, site_y + half_height, self.height) {
            let dy = y as f64 + 0.5 - site_y;
            let reach = if is_round {
                half_width * (1.0 - (dy / half_height).powi(2)).max(0.0).sqrt()
            } else {
                half_width
            };
            for x in centres_between(site_x - reach, site_x + reach, self.width) {
                let dx = x as f64 + 0.5 - site_x;
                let squared = (dx * dx + dy * dy) as f32;
                let pixel = y * self.width + x;
                if squared < self.nearest[pixel] {
                    self.nearest[pixel] = squared;
                    self.row_of_pixel[pixel] = row;
                }
            }
        }
    }
}

//! Which row each pixel of a figure's map shows.

use landql_geo::Point;

use super::viewport::Viewport;
use crate::sites::{Footprints, Outline, centres_between, fill_rings, stretch};

pub(super) const NO_ROW: u32 = u32::MAX;

/// In pixels: the radius of a site among outlines, if its own is smaller or it has none.
const SPECK_RADIUS: f64 = 2.0;

pub(super) struct MapImage<'a> {
    viewport: &'a Viewport,
    sites: &'a [Point],
    site_rows: &'a [usize],
    width: usize,
    height: usize,
    pixels_in_lon: f64,
    pixels_in_lat: f64,
    row_of_pixel: Vec<u32>,
    /// The square of the distance from each pixel's centre to the site that it shows.
    nearest: Vec<f32>,
}

impl<'a> MapImage<'a> {
    pub fn new(viewport: &'a Viewport, sites: &'a [Point], site_rows: &'a [usize]) -> Self {
        let frame = viewport.frame_at(0, 0).of_image();
        let pixels = (frame.width * frame.height) as usize;
        Self {
            viewport,
            sites,
            site_rows,
            width: frame.width as usize,
            height: frame.height as usize,
            pixels_in_lon: f64::from(frame.width) / (viewport.lons.end - viewport.lons.start),
            pixels_in_lat: f64::from(frame.height) / viewport.lat_span(),
            row_of_pixel: vec![NO_ROW; pixels],
            nearest: vec![f32::INFINITY; pixels],
        }
    }

    /// Each pixel shows the nearest site whose footprint covers it, as in a Voronoi diagram.
    pub fn of_footprints(mut self, footprints: &Footprints) -> Vec<u32> {
        // However wide the view is, a site keeps this radius in pixels. The fewer, the larger.
        let least_radius = match self.sites.len() {
            0..1000 => 7.0,
            1000..10_000 => 5.0,
            _ => 1.5,
        };
        for (site, point) in self.sites.iter().enumerate() {
            let [half_lons, half_lats] = footprints.half_size(Some(site), stretch(point.lat));
            let half_size = [half_lons * self.pixels_in_lon, half_lats * self.pixels_in_lat];
            self.cover(site, half_size.map(|half| half.max(least_radius)), !footprints.are_cells());
        }
        self.row_of_pixel
    }

    /// Each pixel shows the last site whose outline holds it.
    pub fn of_outlines(mut self, outlines: &[Outline]) -> Vec<u32> {
        let mut filled = vec![NO_ROW; self.row_of_pixel.len()];
        let mut is_speck = vec![true; self.sites.len()];
        for outline in outlines {
            let site = outline.site as usize;
            // One shift for the whole outline keeps it in one piece.
            let lon_shift = self.viewport.lon_shift(outline.rect.west.midpoint(outline.rect.east));
            let to_pixel = |vertex| self.pixel(vertex, lon_shift);
            let row = self.site_rows[site] as u32;
            fill_rings(&outline.rings, to_pixel, &mut filled, self.width, row);
            is_speck[site] = outline.size() * self.pixels_in_lon < SPECK_RADIUS;
        }

        self.row_of_pixel = filled;
        for site in (0..is_speck.len()).filter(|&site| is_speck[site]) {
            self.cover(site, [SPECK_RADIUS; 2], true);
        }
        self.row_of_pixel
    }

    fn pixel(&self, Point { lon, lat }: Point, lon_shift: f64) -> [f64; 2] {
        let Viewport { lons, lats, .. } = self.viewport;
        [(lon + lon_shift - lons.start) * self.pixels_in_lon, (lats.end - lat) * self.pixels_in_lat]
    }

    /// Gives a site the pixels of a box or an ellipse round it, unless they have a nearer one.
    fn cover(&mut self, site: usize, [half_width, half_height]: [f64; 2], is_round: bool) {
        let point = self.sites[site];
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
                    self.row_of_pixel[pixel] = self.site_rows[site] as u32;
                }
            }
        }
    }
}

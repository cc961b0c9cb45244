//! Which site each pixel of an image shows: the nearest whose footprint covers it, as in a Voronoi
//! diagram.

use super::fill::centres_between;

pub(crate) const NO_SITE: u32 = u32::MAX;

/// An image that is being drawn.
pub(crate) struct SiteImage {
    width: usize,
    height: usize,
    /// Row by row. Any footprint goes over what was put here by other means.
    pub site_of_pixel: Vec<u32>,
    /// The square of the distance from each pixel's centre to the site whose footprint it shows.
    nearest: Vec<f32>,
}

impl SiteImage {
    pub fn new(width: usize, height: usize) -> Self {
        let pixels = width * height;
        let (site_of_pixel, nearest) = (vec![NO_SITE; pixels], vec![f32::INFINITY; pixels]);
        Self { width, height, site_of_pixel, nearest }
    }

    /// Gives a site the pixels of a box or an ellipse round it, unless they have a nearer one.
    #[inline]
    pub fn cover(&mut self, site: u32, [x, y]: [f64; 2], half_size: [f64; 2], is_round: bool) {
        let Self { width, height, .. } = *self;
        // Casts by way of `i32` are quicker on a baseline processor.
        let centre = |pixel: usize| f64::from(pixel as i32) + 0.5;
        let mut offer = |column: usize, row: usize| {
            let (dx, dy) = (centre(column) - x, centre(row) - y);
            let squared = (dx * dx + dy * dy) as f32;
            let pixel = row * width + column;
            if squared < self.nearest[pixel] {
                self.nearest[pixel] = squared;
                self.site_of_pixel[pixel] = site;
            }
        };

        // However small a footprint is, it covers the pixel that its site is in.
        if half_size[0].max(half_size[1]) <= 0.5 {
            let is_within = |at: f64, side: usize| (0.0..f64::from(side as i32)).contains(&at);
            if is_within(x, width) && is_within(y, height) {
                offer(x as i32 as usize, y as i32 as usize);
            }
            return;
        }

        let [half_width, half_height] = half_size.map(|half| half.max(0.5));
        for row in centres_between(y - half_height, y + half_height, height) {
            let reach = if is_round {
                half_width * (1.0 - ((centre(row) - y) / half_height).powi(2)).max(0.0).sqrt()
            } else {
                half_width
            };
            for column in centres_between(x - reach, x + reach, width) {
                offer(column, row);
            }
        }
    }
}

//! Which row each pixel of a map shows.
//!
//! Each site first takes the pixel that it is in. The spacing of those pixels tells whether the
//! sites are a grid, a few scattered points, or many uneven ones, and so gives each a footprint: a
//! cell, a dot or a disc. A pixel then shows the nearest site whose footprint covers it, as in a
//! Voronoi diagram. So a figure's size is the same however many rows there are.

use landql_geo::Point;
use landql_learn::stats::quantile;
use plotters::style::RGBColor;

use super::viewport::{MapSize, Viewport};
use crate::canvas::{INK, Rgba};
use crate::colour::opaque;

const NO_ROW: u32 = u32::MAX;

/// Fewer sites than this are dots, unless they are on a grid.
pub(crate) const FEW_SITES: usize = 1000;

/// Up to this many sites get large dots.
const VERY_FEW_SITES: usize = 100;

/// Three by three.
const MIN_GRID_SITES: usize = 9;

/// The search round a site ends once it has found this many others.
const MAX_NEIGHBOURS: usize = 8;

const BACKGROUND: RGBColor = RGBColor(244, 245, 246);

pub(crate) struct SiteRaster {
    pub viewport: Viewport,
    row_of_pixel: Vec<u32>,
    /// Whether the sites are drawn as dots.
    pub is_dotted: bool,
}

/// A row that is shown, and where, in pixels from the map's top left corner.
struct Marker {
    row: usize,
    x: f64,
    y: f64,
}

/// How far a marker is from others, in pixels. Each is NaN if the search found none.
struct Spacing {
    /// To the nearest that is more beside it than above or below it.
    horizontal: f64,
    vertical: f64,
    fourth_nearest: f64,
}

/// How far a site's colour may go, in pixels.
#[derive(Clone, Copy)]
enum Footprint {
    Disc { radius: f64 },
    Cell { half_width: f64, half_height: f64 },
}

impl SiteRaster {
    /// Of the `site_rows` that share a pixel, the first is shown.
    pub(super) fn new(points: &[Point], site_rows: Vec<usize>, max_size: MapSize) -> Self {
        let sites: Vec<Point> = site_rows.iter().map(|&row| points[row]).collect();
        let viewport = Viewport::fit(&sites, max_size);

        let mut row_of_pixel = vec![NO_ROW; (viewport.width * viewport.height) as usize];
        let mut markers = Vec::new();
        for row in site_rows {
            if let Some(pixel) = viewport.index_of(points[row])
                && row_of_pixel[pixel] == NO_ROW
            {
                row_of_pixel[pixel] = row as u32;
                let [x, y] = viewport.project(points[row]);
                markers.push(Marker { row, x, y });
            }
        }

        let mut raster = Self { viewport, row_of_pixel, is_dotted: false };
        let footprints = raster.choose_footprints(&markers);
        raster.fill(&markers, &footprints);
        raster
    }

    /// Whether a pixel is in view and shows a row.
    pub(super) fn is_occupied(&self, x: i32, y: i32) -> bool {
        self.viewport.index(x, y).is_some_and(|pixel| self.row_of_pixel[pixel] != NO_ROW)
    }

    /// Each marker's footprint. It also settles whether the map is dotted.
    fn choose_footprints(&mut self, markers: &[Marker]) -> Vec<Footprint> {
        let spacings = self.spacings(markers);

        if let Some(cell_size) = grid_cell_size(&spacings) {
            // Cells overlap a little, so that no seam shows between them.
            let [half_width, half_height] = cell_size.map(|side| (0.55 * side + 0.8).max(2.0));
            return vec![Footprint::Cell { half_width, half_height }; markers.len()];
        }

        if markers.len() < FEW_SITES {
            self.is_dotted = true;
            let radius = if markers.len() <= VERY_FEW_SITES { 11.0 } else { 7.0 };
            return vec![Footprint::Disc { radius }; markers.len()];
        }

        // A site reaches most of the way to its neighbours, but a lone one not much further than
        // is usual.
        let median = spacing_quantile(&spacings, 0.5, |spacing| spacing.fourth_nearest);
        let max_radius = (3.0 * median).clamp(6.0, 40.0);
        let disc = |spacing: &Spacing| Footprint::Disc {
            radius: (0.8 * spacing.fourth_nearest).min(max_radius).max(3.0),
        };
        spacings.iter().map(disc).collect()
    }

    /// Each marker's spacing, while each still has just its own pixel.
    fn spacings(&self, markers: &[Marker]) -> Vec<Spacing> {
        // The steps from a pixel to those round it, shortest first.
        let max_step: i32 = if markers.len() < FEW_SITES { 240 } else { 64 };
        let mut steps = Vec::new();
        for dx in -max_step..=max_step {
            for dy in -max_step..=max_step {
                if (dx, dy) != (0, 0) {
                    steps.push((dx * dx + dy * dy, dx, dy));
                }
            }
        }
        steps.sort_unstable();

        let spacing_of = |marker: &Marker| {
            let mut horizontal = f64::NAN;
            let mut vertical = f64::NAN;
            let mut fourth_nearest = f64::NAN;
            let mut neighbours = 0;
            for &(squared_distance, dx, dy) in &steps {
                if !self.is_occupied(marker.x as i32 + dx, marker.y as i32 + dy) {
                    continue;
                }

                let distance = f64::from(squared_distance).sqrt();
                let nearest = if dy.abs() > dx.abs() { &mut vertical } else { &mut horizontal };
                *nearest = nearest.min(distance);
                neighbours += 1;
                if neighbours == 4 {
                    fourth_nearest = distance;
                }

                let has_all_three = !(horizontal + vertical + fourth_nearest).is_nan();
                if has_all_three || neighbours >= MAX_NEIGHBOURS {
                    break;
                }
            }
            Spacing { horizontal, vertical, fourth_nearest }
        };
        markers.iter().map(spacing_of).collect()
    }

    /// Gives each pixel to the nearest marker whose footprint covers its centre.
    fn fill(&mut self, markers: &[Marker], footprints: &[Footprint]) {
        let mut nearest_squared = vec![f64::INFINITY; self.row_of_pixel.len()];
        for (marker, footprint) in markers.iter().zip(footprints) {
            let [half_width, half_height] = footprint.half_size();
            for y in (marker.y - half_height) as i32..=(marker.y + half_height) as i32 {
                for x in (marker.x - half_width) as i32..=(marker.x + half_width) as i32 {
                    let dx = f64::from(x) + 0.5 - marker.x;
                    let dy = f64::from(y) + 0.5 - marker.y;
                    let squared_distance = dx * dx + dy * dy;
                    if footprint.covers(dx, dy)
                        && let Some(pixel) = self.viewport.index(x, y)
                        && squared_distance < nearest_squared[pixel]
                    {
                        nearest_squared[pixel] = squared_distance;
                        self.row_of_pixel[pixel] = marker.row as u32;
                    }
                }
            }
        }
    }

    /// Each pixel in the colour of its row. Dots get a dark rim, so that pale ones show.
    pub fn paint(&self, row_colours: &[RGBColor]) -> Vec<Rgba> {
        let colour = |(pixel, &row): (usize, &u32)| {
            if row == NO_ROW {
                BACKGROUND
            } else if self.is_dotted && self.is_on_rim(pixel) {
                INK
            } else {
                row_colours[row as usize]
            }
        };
        self.row_of_pixel.iter().enumerate().map(colour).map(opaque).collect()
    }

    /// Whether any of the four pixels next to one does not show the same row.
    fn is_on_rim(&self, pixel: usize) -> bool {
        let width = self.viewport.width as usize;
        let adjacent = [pixel.wrapping_sub(1), pixel + 1, pixel.wrapping_sub(width), pixel + width];
        adjacent
            .iter()
            .any(|&other| self.row_of_pixel.get(other) != Some(&self.row_of_pixel[pixel]))
    }
}

impl Footprint {
    fn half_size(self) -> [f64; 2] {
        match self {
            Self::Disc { radius } => [radius, radius],
            Self::Cell { half_width, half_height } => [half_width, half_height],
        }
    }

    /// Whether it takes in a point so far from its centre.
    fn covers(self, dx: f64, dy: f64) -> bool {
        match self {
            Self::Disc { radius } => dx * dx + dy * dy <= radius * radius,
            Self::Cell { half_width, half_height } => {
                dx.abs() <= half_width && dy.abs() <= half_height
            }
        }
    }
}

/// The width and height of a cell, if the spacings are those of a grid.
fn grid_cell_size(spacings: &[Spacing]) -> Option<[f64; 2]> {
    let to_nearest = |spacing: &Spacing| spacing.horizontal.min(spacing.vertical);
    let [low, median, high] =
        [0.2, 0.5, 0.8].map(|share| spacing_quantile(spacings, share, to_nearest));

    // A side that is far longer than the other, or unknown, is taken to be the same.
    let side = |length: f64| if length < 3.0 * median { length } else { median };
    let width = side(spacing_quantile(spacings, 0.5, |spacing| spacing.horizontal));
    let height = side(spacing_quantile(spacings, 0.5, |spacing| spacing.vertical));

    // On a grid the spacing is even, to within a pixel, and most sites have four close neighbours.
    let is_even = high - low <= (0.15 * median).max(1.0);
    let is_surrounded = |spacing: &&Spacing| spacing.fourth_nearest <= 1.5 * width.max(height);
    let most_are_surrounded = 2 * spacings.iter().filter(is_surrounded).count() >= spacings.len();
    (spacings.len() >= MIN_GRID_SITES && is_even && most_are_surrounded).then_some([width, height])
}

/// A quantile of one of the distances, among the markers that have it.
fn spacing_quantile(spacings: &[Spacing], share: f64, distance: impl Fn(&Spacing) -> f64) -> f64 {
    let mut known: Vec<f64> =
        spacings.iter().map(distance).filter(|pixels| !pixels.is_nan()).collect();
    quantile(&mut known, share)
}

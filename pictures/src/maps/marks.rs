//! The sites of a figure's map: a few as dots, and more as one image.
//!
//! A pixel of the image shows the nearest site whose footprint covers it, as in a Voronoi diagram.
//! So a figure's size is the same however many rows there are.

use landql_core::Result;
use landql_geo::Point;
use plotters::style::{Color, RGBColor};

use super::scene::Scene;
use super::shown_rows;
use super::viewport::{MapSize, Viewport};
use crate::canvas::{Canvas, Frame, INK, Pixel, Rgba};
use crate::colour::opaque;
use crate::data::PlotData;
use crate::sites::stretch;

const NO_ROW: u32 = u32::MAX;

/// Up to this many sites get large dots.
const VERY_FEW_SITES: usize = 100;

const BACKGROUND: RGBColor = RGBColor(244, 245, 246);

pub(crate) struct SiteMarks {
    pub viewport: Viewport,
    marks: Marks,
}

enum Marks {
    /// Each dot's row, and its centre from the map's top left corner. The last goes on top.
    Dots {
        centres: Vec<(usize, Pixel)>,
        radius: i32,
    },
    Image {
        row_of_pixel: Vec<u32>,
    },
}

impl SiteMarks {
    pub fn new(data: &PlotData, max_size: MapSize) -> Result<Self> {
        let scene = Scene::new(data, max_size)?;
        let points = data.points();
        let marks = if scene.footprints.are_dots() {
            let dot = |row: usize| {
                let [x, y] = scene.viewport.project(points[row]);
                (row, (x.round() as i32, y.round() as i32))
            };
            let centres: Vec<_> = shown_rows(data)?.into_iter().rev().map(dot).collect();
            let radius = if centres.len() <= VERY_FEW_SITES { 11 } else { 7 };
            Marks::Dots { centres, radius }
        } else {
            Marks::Image { row_of_pixel: rasterise(&scene, &points) }
        };
        Ok(Self { viewport: scene.viewport, marks })
    }

    /// Whether any dot reaches into a part of the map, measured from its top left corner.
    pub(super) fn has_dot_in(&self, part: Frame) -> bool {
        let Marks::Dots { centres, radius } = &self.marks else { return false };
        centres.iter().any(|(_, (x, y))| {
            (part.x - radius..part.right() + radius).contains(x)
                && (part.y - radius..part.bottom() + radius).contains(y)
        })
    }

    /// Draws each site in the colour of its row.
    pub fn draw(&self, canvas: &mut Canvas, frame: Frame, row_colours: &[RGBColor]) -> Result<()> {
        match &self.marks {
            Marks::Dots { centres, radius } => {
                canvas.rectangle(frame, BACKGROUND.filled())?;
                for &(row, (x, y)) in centres {
                    // A dark rim makes a pale dot show.
                    let centre = (frame.x + x, frame.y + y);
                    canvas.circle(centre, *radius, row_colours[row].filled())?;
                    canvas.circle(centre, *radius, INK.stroke_width(1))?;
                }
                Ok(())
            }
            Marks::Image { row_of_pixel } => {
                let colour = |&row: &u32| match row {
                    NO_ROW => BACKGROUND,
                    _ => row_colours[row as usize],
                };
                let pixels: Vec<Rgba> = row_of_pixel.iter().map(colour).map(opaque).collect();
                canvas.image(frame, &pixels, r#"class="map""#)
            }
        }
    }
}

/// The row that each pixel of a scene's image shows. `points` are those of all the rows.
fn rasterise(scene: &Scene, points: &[Point]) -> Vec<u32> {
    let Scene { viewport, site_rows, footprints } = scene;
    let image = viewport.frame_at(0, 0).of_image();
    let pixels_in_lon = f64::from(image.width) / (viewport.lons.end - viewport.lons.start);
    let pixels_in_lat = f64::from(image.height) / viewport.lat_span();

    // However wide the view is, a site keeps this radius in pixels. The fewer, the larger.
    let least_radius = match site_rows.len() {
        0..1000 => 7.0,
        1000..10_000 => 5.0,
        _ => 1.5,
    };

    let mut row_of_pixel = vec![NO_ROW; (image.width * image.height) as usize];
    let mut nearest_squared = vec![f32::INFINITY; row_of_pixel.len()];
    for (site, &row) in site_rows.iter().enumerate() {
        let Point { lon, lat } = points[row];
        let site_x = (lon + viewport.lon_shift(lon) - viewport.lons.start) * pixels_in_lon;
        let site_y = (viewport.lats.end - lat) * pixels_in_lat;
        let [half_lons, half_lats] = footprints.half_size(Some(site), stretch(lat));
        let half_width = (half_lons * pixels_in_lon).max(least_radius);
        let half_height = (half_lats * pixels_in_lat).max(least_radius);

        for y in centres_within(site_y, half_height, image.height) {
            let dy = f64::from(y) + 0.5 - site_y;
            let reach = if footprints.are_cells() {
                half_width
            } else {
                half_width * (1.0 - (dy / half_height).powi(2)).max(0.0).sqrt()
            };
            for x in centres_within(site_x, reach, image.width) {
                let dx = f64::from(x) + 0.5 - site_x;
                let squared = (dx * dx + dy * dy) as f32;
                let pixel = (y * image.width + x) as usize;
                if squared < nearest_squared[pixel] {
                    nearest_squared[pixel] = squared;
                    row_of_pixel[pixel] = row as u32;
                }
            }
        }
    }
    row_of_pixel
}

/// Those of `count` pixels in a line whose centres are within `reach` of a position.
fn centres_within(position: f64, reach: f64, count: i32) -> std::ops::Range<i32> {
    let [first, end] = [position - reach, position + reach].map(|edge| edge.round() as i32);
    first.max(0)..end.min(count)
}

//! The sites of a figure's map: a few as dots, and more as one `image`, so that a figure's size is
//! the same however many rows there are.

use landql_core::Result;
use plotters::style::{Color, RGBColor};

use super::image::rasterise;
use super::scene::Scene;
use super::shown_rows;
use super::viewport::Viewport;
use crate::canvas::{Canvas, Frame, INK, Pixel, Rgba};
use crate::colour::opaque;
use crate::data::PlotData;
use crate::sites::NO_SITE;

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
    pub fn new(scene: Scene, data: &PlotData) -> Result<Self> {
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
                    NO_SITE => BACKGROUND,
                    _ => row_colours[row as usize],
                };
                let pixels: Vec<Rgba> = row_of_pixel.iter().map(colour).map(opaque).collect();
                canvas.image(frame, &pixels, r#"class="map""#)
            }
        }
    }
}

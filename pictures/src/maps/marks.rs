//! The sites of a figure's map: a few as dots, and more as one `image`, so that a figure's size is
//! the same however many rows there are.

use std::sync::Arc;

use landql_core::{Context, Result};
use landql_engine::exec::Plan;
use landql_geo::{Point, Rect};
use plotters::style::{Color, RGBColor};

use super::image::{MapImage, NO_ROW};
use super::scene::Scene;
use super::shown_rows;
use super::viewport::{MapSize, Viewport};
use crate::canvas::{Canvas, Frame, INK, Pixel, Rgba};
use crate::colour::opaque;
use crate::data::PlotData;
use crate::sites::{Outline, read_outlines};

/// Sites fill their outlines if most of those are this many pixels across; or, where the sites
/// would otherwise be dots, as large as one.
const LEAST_OUTLINE: f64 = 2.0;
const LEAST_OUTLINE_FOR_DOT: f64 = 14.0;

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
    /// `data` has some or all of the rows of `plan`.
    pub fn new(
        data: &PlotData,
        plan: &Plan,
        max_size: MapSize,
        context: &Arc<Context>,
    ) -> Result<Self> {
        let scene = Scene::new(data, max_size)?;
        let points = data.points();
        let sites: Vec<Point> = scene.site_rows.iter().map(|&row| points[row]).collect();

        let outlines = read_outlines(plan, &sites, context)?;
        if let Some(viewport) = view_of_outlines(&scene, &sites, &outlines, max_size) {
            let image = MapImage::new(&viewport, &sites, &scene.site_rows);
            let marks = Marks::Image { row_of_pixel: image.of_outlines(&outlines) };
            return Ok(Self { viewport, marks });
        }

        let marks = if scene.footprints.are_dots() {
            let dot = |row: usize| {
                let [x, y] = scene.viewport.project(points[row]);
                (row, (x.round() as i32, y.round() as i32))
            };
            let centres: Vec<_> = shown_rows(data)?.into_iter().rev().map(dot).collect();
            let radius = if centres.len() <= VERY_FEW_SITES { 11 } else { 7 };
            Marks::Dots { centres, radius }
        } else {
            let image = MapImage::new(&scene.viewport, &sites, &scene.site_rows);
            Marks::Image { row_of_pixel: image.of_footprints(&scene.footprints) }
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

/// A view that holds the whole of each outline, unless most would be too small to see in it.
fn view_of_outlines(
    scene: &Scene,
    sites: &[Point],
    outlines: &[Outline],
    max_size: MapSize,
) -> Option<Viewport> {
    // They come largest first.
    let median = outlines.get(sites.len() / 2)?;

    let corners = outlines.iter().flat_map(|outline| {
        let Rect { west, south, east, north } = outline.rect;
        [Point { lon: west, lat: south }, Point { lon: east, lat: north }]
    });
    let held: Vec<Point> = sites.iter().copied().chain(corners).collect();
    let viewport = Viewport::fit(&held, max_size);

    let least = if scene.footprints.are_dots() { LEAST_OUTLINE_FOR_DOT } else { LEAST_OUTLINE };
    (median.size() >= least * viewport.degrees_per_pixel()).then_some(viewport)
}

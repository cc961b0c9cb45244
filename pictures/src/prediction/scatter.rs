//! A scatter plot of predicted against measured, about the line where the two are equal.
//!
//! The points are painted into one image, so that the file's size does not grow with their number.

use std::ops::Range;

use landql_core::Result;
use plotters::style::{Color, RGBColor};

use super::comparison::{Adjustment, Comparison, with_interval};
use crate::canvas::{Axis, Canvas, Frame, GridLines, INK, LabelStyle, Pixel, Rgba, data_range};
use crate::colour::class_colour;

/// Darker than the held-out points, to be read as text.
const HELD_OUT_TEXT: RGBColor = RGBColor(170, 110, 0);

/// Translucent dots on a clear image.
struct DotImage {
    frame: Frame,
    pixels: Vec<Rgba>,
    radius: i32,
    opacity: f64,
}

/// Of rows in the folds, and of rows that were held out.
pub(super) fn point_colours() -> [RGBColor; 2] {
    [class_colour(0), class_colour(1)]
}

/// What both axes span.
pub(super) fn range(adjustment: &Adjustment) -> Range<f64> {
    let pairs = adjustment.measured.iter().zip(&adjustment.predicted);
    let complete = pairs.filter(|&(measured, predicted)| !(measured + predicted).is_nan());
    data_range(complete.flat_map(|(&measured, &predicted)| [measured, predicted]), 0.04)
}

/// The correlation in the folds, and in anything held out, each with the colour to write it in.
pub(super) fn scores(comparison: &Comparison, adjustment: &Adjustment) -> Vec<(String, RGBColor)> {
    let in_folds = format!("r = {}", with_interval(adjustment.r_in_folds));
    let [folds_colour, _] = point_colours();
    let mut scores = vec![(in_folds, folds_colour)];
    if comparison.held_out_noun().is_some() {
        scores.push((format!("held out, {}", with_interval(adjustment.r_held_out)), HELD_OUT_TEXT));
    }
    scores
}

pub(super) fn draw(
    canvas: &mut Canvas,
    frame: Frame,
    comparison: &Comparison,
    adjustment: &Adjustment,
) -> Result<()> {
    let Adjustment { measured, predicted, .. } = adjustment;
    let rows: Vec<usize> =
        (0..measured.len()).filter(|&row| !(measured[row] + predicted[row]).is_nan()).collect();

    let range = range(adjustment);
    let axis = |title| Axis::new(&range, title).with_max_ticks(6);
    canvas.axes(frame, axis("Measured"), axis("Predicted"), GridLines::Shown)?;

    // The held-out rows go on top.
    let mut image = DotImage::new(frame.of_image(), rows.len());
    for (is_held_out, colour) in [false, true].into_iter().zip(point_colours()) {
        for &row in rows.iter().filter(|&&row| comparison.is_held_out[row] == is_held_out) {
            let x = image.frame.x_of(&range, measured[row]);
            let y = image.frame.y_of(&range, predicted[row]);
            image.add_dot((x, y), colour);
        }
    }
    canvas.image(frame, &image.pixels, r#"class="scatter""#)?;

    let diagonal = vec![(frame.x, frame.bottom()), (frame.right(), frame.y)];
    canvas.line(diagonal, INK.mix(0.6), 2)?;

    // The scores go in the two corners that are furthest from the diagonal.
    let style = LabelStyle::PLAIN.sized(18).bold();
    let corners = [
        ((frame.x + 14, frame.y + 22), style),
        ((frame.right() - 8, frame.bottom() - 22), style.right_aligned()),
    ];
    canvas.with_halo(|canvas| {
        for ((text, colour), (corner, style)) in scores(comparison, adjustment).iter().zip(corners)
        {
            canvas.text(text, corner, style.coloured(*colour))?;
        }
        Ok(())
    })
}

impl DotImage {
    /// The more dots there will be, the smaller and fainter each is.
    fn new(frame: Frame, dot_count: usize) -> Self {
        let (radius, opacity) = match dot_count {
            0..=1000 => (5, 0.7),
            1001..=20_000 => (2, 0.4),
            _ => (1, 0.25),
        };
        let pixels = vec![[0; 4]; (frame.width * frame.height) as usize];
        Self { frame, pixels, radius, opacity }
    }

    fn add_dot(&mut self, (centre_x, centre_y): Pixel, RGBColor(r, g, b): RGBColor) {
        let Self { frame, radius, opacity, .. } = *self;
        for dy in -radius..=radius {
            for dx in -radius..=radius {
                let x = centre_x + dx;
                let y = centre_y + dy;
                let is_in_dot = dx * dx + dy * dy <= radius * radius + 1;
                if is_in_dot && (0..frame.width).contains(&x) && (0..frame.height).contains(&y) {
                    // A pixel has the last dot's colour, and the opacity of them all together.
                    let pixel = &mut self.pixels[(y * frame.width + x) as usize];
                    let alpha = pixel[3];
                    *pixel = [r, g, b, alpha + (opacity * f64::from(255 - alpha)) as u8];
                }
            }
        }
    }
}

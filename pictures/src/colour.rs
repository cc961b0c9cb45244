//! From values and classes to colours that people with any colour vision can read.

use std::ops::Range;

use landql_core::Result;
use landql_learn::stats::quantile;
use plotters::style::{RGBColor, WHITE};
use serde_json::{Value as Json, json};

use crate::canvas::{Axis, Canvas, Frame, GridLines, INK, Rgba, data_range};

/// For a row that has no value.
pub(crate) const MISSING: RGBColor = RGBColor(190, 190, 190);

/// How many classes get colours of their own.
pub(crate) const PALETTE_SIZE: usize = 40;

/// Okabe and Ito's eight, and then each time the colour that is furthest from all before it, for
/// any colour vision. `tools/make_palette.py` chooses them.
const PALETTE: [u32; PALETTE_SIZE] = [
    0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00, 0xf0e442, 0x3c3c3c, 0x000fd2,
    0xa53cff, 0x780087, 0x875a69, 0x3cffa5, 0xb40f00, 0x3c0f5a, 0x9687ff, 0x5a0000, 0xc31ea5,
    0x87c378, 0x1e693c, 0x5a4bd2, 0xa5e1ff, 0x693c69, 0x87000f, 0x3ce15a, 0xb469d2, 0xff78d2,
    0xa5a587, 0x78785a, 0x4b1ea5, 0x962d87, 0xb4962d, 0x0f2d3c, 0xffc3e1, 0x96c3ff, 0xd2c300,
    0xe1004b, 0x00a5b4, 0xa56996, 0x96e187,
];

/// With more values than this, the outer hundredths do not stretch a scale.
const MANY_VALUES: usize = 500;

/// A continuous scale of colours.
pub(crate) struct ColourScale {
    range: Range<f64>,
    ramp: Ramp,
    /// Whether some values lie beyond its ends.
    pub is_clipped: bool,
}

#[derive(Clone, Copy)]
enum Ramp {
    Viridis,
    /// About zero.
    BlueToRed,
    PaleToBlue,
}

/// The colour of a class. Past the palette's, they come again.
pub(crate) fn class_colour(class: usize) -> RGBColor {
    let [_, r, g, b] = PALETTE[class % PALETTE_SIZE].to_be_bytes();
    RGBColor(r, g, b)
}

pub(crate) fn opaque(RGBColor(r, g, b): RGBColor) -> Rgba {
    [r, g, b, 255]
}

pub(crate) fn to_css(RGBColor(r, g, b): RGBColor) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

/// The colour for text on a background.
pub(crate) fn legible_on(RGBColor(r, g, b): RGBColor) -> RGBColor {
    let luma = (3 * u32::from(r) + 6 * u32::from(g) + u32::from(b)) / 10;
    if luma < 130 { WHITE } else { INK }
}

impl ColourScale {
    pub fn sequential(range: Range<f64>) -> Self {
        Self { range, ramp: Ramp::Viridis, is_clipped: false }
    }

    /// From 0, which is nearly white, to 1.
    pub fn shares() -> Self {
        Self { range: 0.0..1.0, ramp: Ramp::PaleToBlue, is_clipped: false }
    }

    /// From `-limit` to `limit`.
    pub fn diverging(limit: f64) -> Self {
        Self { range: data_range([-limit, limit], 0.0), ramp: Ramp::BlueToRed, is_clipped: false }
    }

    /// One that suits some values. It diverges if they lie about evenly round zero.
    pub fn fit(values: impl Iterator<Item = f64>) -> Self {
        Self::fit_with(values, |low, high| (-low).min(high) > 0.5 * (-low).max(high))
    }

    /// The same, but it always diverges.
    pub fn fit_diverging(values: impl Iterator<Item = f64>) -> Self {
        Self::fit_with(values, |_, _| true)
    }

    /// One that suits a column. That of `similarity` rises to the greatest value, as the best are
    /// what a search is for.
    pub fn fit_column(name: &str, values: impl Iterator<Item = f64> + Clone) -> Self {
        let usual = Self::fit(values.clone());
        let worst = values.clone().fold(f64::INFINITY, f64::min);
        let (low, best) = (usual.range.start.max(worst), values.fold(f64::NEG_INFINITY, f64::max));
        if name.eq_ignore_ascii_case("similarity") && low < best {
            return Self { is_clipped: worst < low, ..Self::sequential(low..best) };
        }
        usual
    }

    fn fit_with(values: impl Iterator<Item = f64>, should_diverge: fn(f64, f64) -> bool) -> Self {
        let mut values: Vec<f64> = values.filter(|value| !value.is_nan()).collect();
        let [min, max] = [0.0, 1.0].map(|share| quantile(&mut values, share));
        let [p1, p99] = [0.01, 0.99].map(|share| quantile(&mut values, share));
        let [low, high] =
            if values.len() > MANY_VALUES && p1 < p99 { [p1, p99] } else { [min, max] };

        let scale = if should_diverge(low, high) {
            Self::diverging(low.abs().max(high.abs()))
        } else {
            Self::sequential(data_range([low, high], 0.0))
        };
        Self { is_clipped: min < scale.range.start || max > scale.range.end, ..scale }
    }

    /// The values at its ends.
    pub fn range(&self) -> &Range<f64> {
        &self.range
    }

    /// How far along the scale a value is, from 0 to 1. NaN stays NaN.
    pub fn normalise(&self, value: f64) -> f64 {
        ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0)
    }

    pub fn colour(&self, value: f64) -> RGBColor {
        let position = self.normalise(value);
        if position.is_nan() {
            return MISSING;
        }

        let colorous::Color { r, g, b } = match self.ramp {
            Ramp::Viridis => colorous::VIRIDIS.eval_continuous(position),
            // That gradient starts at red, and red is for high values.
            Ramp::BlueToRed => colorous::RED_BLUE.eval_continuous(1.0 - position),
            // Its palest end could not be told from an empty cell.
            Ramp::PaleToBlue => colorous::BLUES.eval_continuous(0.1 + 0.9 * position),
        };
        RGBColor(r, g, b)
    }

    pub fn colours(&self, values: &[f64]) -> Vec<RGBColor> {
        values.iter().map(|&value| self.colour(value)).collect()
    }

    /// For a page: its ends, and colours evenly from the one to the other.
    pub fn to_json(&self) -> Json {
        let Range { start, end } = self.range;
        let colour = |step: u8| self.colour(start + (end - start) * f64::from(step) / 255.0);
        let ramp: Vec<String> = (0..=255).map(colour).map(to_css).collect();
        json!({ "low": start, "high": end, "ramp": ramp })
    }

    /// A colour bar, centred at the top of a frame. Returns the `y` where it ends.
    pub fn draw_bar(&self, canvas: &mut Canvas, frame: Frame, title: &str) -> Result<i32> {
        const PIXELS_PER_TICK: i32 = 90;

        let width = (frame.width - 60).clamp(120, 640);
        let bar = Frame { x: frame.x + (frame.width - width) / 2, y: frame.y, width, height: 20 };

        let Range { start, end } = self.range;
        let image = bar.of_image();
        let value_at = |x: i32| start + (end - start) * f64::from(x) / f64::from(image.width - 1);
        let gradient: Vec<Rgba> =
            (0..image.width).map(|x| opaque(self.colour(value_at(x)))).collect();
        canvas.image(bar, &gradient.repeat(image.height as usize), r#"class="legend""#)?;

        let max_ticks = (width / PIXELS_PER_TICK) as usize + 1;
        let axis = Axis::new(&self.range, title).with_max_ticks(max_ticks);
        canvas.axes(bar, axis, Axis::none(), GridLines::Hidden)?;

        let axis_height = if title.is_empty() { 46 } else { 80 };
        Ok(bar.bottom() + axis_height)
    }
}

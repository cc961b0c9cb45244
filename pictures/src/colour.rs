//! From values to colours that people with any colour vision can read, and their legends.

use std::ops::Range;

use landql_core::Result;
use landql_learn::stats::quantile;
use plotters::style::{Color, RGBColor};

use super::sheet::{Axis, Frame, Sheet};

/// For a row that has no value.
pub(super) const MISSING: RGBColor = RGBColor(190, 190, 190);

/// Okabe and Ito's palette.
const DISTINCT: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(240, 228, 66),
    RGBColor(60, 60, 60),
];

/// With more values than this, the outer hundredths do not stretch a scale.
const MANY: usize = 500;

#[derive(Clone)]
pub(super) struct Ramp {
    pub range: Range<f64>,
    /// Blue to red about zero, rather than viridis.
    diverging: bool,
    /// Whether some values lie beyond its ends.
    pub clipped: bool,
}

/// The colour of a class. Past the palette's, they come again paler, then darker, and so on.
pub(super) fn class_colour(class: usize) -> RGBColor {
    let (RGBColor(r, g, b), round) = (DISTINCT[class % DISTINCT.len()], class / DISTINCT.len());
    let (towards, share) =
        [(0.0, 0.0), (255.0, 0.6), (0.0, 0.5), (255.0, 0.3), (0.0, 0.25)][round % 5];
    let shade = |part: u8| (f64::from(part) * (1.0 - share) + towards * share) as u8;
    RGBColor(shade(r), shade(g), shade(b))
}

/// From the least of some values to the greatest, with a share of that to spare, and never empty.
pub(super) fn extent(values: impl IntoIterator<Item = f64>, spare: f64) -> Range<f64> {
    let (low, high) = values
        .into_iter()
        .fold((f64::NAN, f64::NAN), |(low, high), value| (value.min(low), value.max(high)));
    let (low, high) = if low.is_nan() {
        (0.0, 1.0)
    } else {
        (low.clamp(-1e300, 1e300), high.clamp(-1e300, 1e300))
    };
    let size = low.abs().max(high.abs());
    let spare = if high - low > (1e-9 * size).max(1e-300) {
        spare * (high - low)
    } else {
        if size > 1e-290 { size / 100.0 } else { 1.0 }
    };
    low - spare..high + spare
}

impl Ramp {
    pub fn rising(range: Range<f64>) -> Self {
        Self { range, diverging: false, clipped: false }
    }

    pub fn about_zero(reach: f64) -> Self {
        Self { range: extent([-reach, reach], 0.0), diverging: true, clipped: false }
    }

    /// One that suits some values. It diverges if asked to, or if they lie about evenly round zero.
    pub fn fitting(values: impl Iterator<Item = f64>, diverging: bool) -> Self {
        let mut values = Vec::from_iter(values.filter(|value| !value.is_nan()));
        let [least, most] = [0.0, 1.0].map(|share| quantile(&mut values, share));
        let inner = [0.01, 0.99].map(|share| quantile(&mut values, share));
        let [low, high] =
            if values.len() > MANY && inner[0] < inner[1] { inner } else { [least, most] };
        let ramp = match diverging || (-low).min(high) > 0.5 * (-low).max(high) {
            true => Self::about_zero(low.abs().max(high.abs())),
            false => Self::rising(extent([low, high], 0.0)),
        };
        Self { clipped: least < ramp.range.start || most > ramp.range.end, ..ramp }
    }

    pub fn share(&self, value: f64) -> f64 {
        ((value - self.range.start) / (self.range.end - self.range.start)).clamp(0.0, 1.0)
    }

    pub fn colour(&self, value: f64) -> RGBColor {
        let colorous::Color { r, g, b } = match self.share(value) {
            share if share.is_nan() => return MISSING,
            share if self.diverging => colorous::RED_BLUE.eval_continuous(1.0 - share),
            share => colorous::VIRIDIS.eval_continuous(share),
        };
        RGBColor(r, g, b)
    }

    /// A colour bar under the middle of a frame's width, from its top. Returns where it ends.
    pub fn legend(&self, sheet: &mut Sheet, room: Frame, title: &str) -> Result<i32> {
        let width = (room.width - 60).clamp(120, 640);
        let bar = Frame { x: room.x + (room.width - width) / 2, y: room.y, width, height: 20 };
        let value = |x: i32| {
            self.range.start
                + (self.range.end - self.range.start) * f64::from(x) / f64::from(width - 1)
        };
        let pixels = Vec::from_iter((0..width).map(|x| opaque(self.colour(value(x)))))
            .repeat(bar.height as usize);
        sheet.image(bar, &pixels, r#"class="legend""#)?;
        sheet.axes(
            bar,
            [
                Axis { ticks: (width / 90) as usize + 1, ..Axis::new(self.range.clone(), title) },
                Axis::none(),
            ],
            false,
        )?;
        Ok(bar.bottom() + if title.is_empty() { 46 } else { 80 })
    }
}

pub(super) fn opaque(colour: RGBColor) -> [u8; 4] {
    let (r, g, b) = colour.rgb();
    [r, g, b, 255]
}

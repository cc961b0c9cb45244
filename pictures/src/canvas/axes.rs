//! Axes with their ticks and grid lines, and the range of values that one should span.

use std::ops::Range;

use landql_core::Result;
use landql_core::words::excerpt;
use plotters::chart::ChartBuilder;
use plotters::style::Color;

use super::{Canvas, FAINT, Frame, GREY, LabelStyle, tick_label};

/// The room for an axis's labels and title, to the left of a frame and below it.
const Y_AXIS_WIDTH: i32 = 104;
const X_AXIS_HEIGHT: i32 = 72;

const TICK_LENGTH: i32 = 7;
const TICK_LABEL: LabelStyle = LabelStyle::PLAIN.sized(20).coloured(GREY);

/// A range keeps within this, so that its length is finite.
const HUGE: f64 = 1e300;

pub(crate) struct Axis<'a> {
    range: Range<f64>,
    title: &'a str,
    /// 0 for no axis.
    max_ticks: usize,
    format: fn(f64) -> String,
}

#[derive(PartialEq)]
pub(crate) enum GridLines {
    Shown,
    Hidden,
}

impl<'a> Axis<'a> {
    pub fn new(range: &Range<f64>, title: &'a str) -> Self {
        Self { range: range.clone(), title, max_ticks: 8, format: tick_label }
    }

    pub fn none() -> Self {
        Self::new(&(0.0..1.0), "").with_max_ticks(0)
    }

    pub fn with_max_ticks(self, max_ticks: usize) -> Self {
        Self { max_ticks, ..self }
    }

    pub fn with_format(self, format: fn(f64) -> String) -> Self {
        Self { format, ..self }
    }

    fn label(&self, tick: f64) -> String {
        // A tick that is meant to be at zero may be a rounding error away.
        let is_zero = tick.abs() < 1e-9 * (self.range.end - self.range.start);
        (self.format)(if is_zero { 0.0 } else { tick })
    }
}

impl Canvas {
    /// Axes below a frame and to its left.
    pub fn axes(&mut self, frame: Frame, x: Axis, y: Axis, grid: GridLines) -> Result<()> {
        let left = if y.max_ticks > 0 { frame.x.min(Y_AXIS_WIDTH) } else { 0 };
        let below = if x.max_ticks > 0 { X_AXIS_HEIGHT } else { 0 };
        let x_label = |tick: &f64| x.label(*tick);
        let y_label = |tick: &f64| y.label(*tick);

        self.plot(|root| {
            // plotters takes the room for labels out of its area, so that must be the larger.
            let corner = (frame.x - left, frame.y);
            let area = root.clone().shrink(corner, (frame.width + left, frame.height + below));
            let mut chart = ChartBuilder::on(&area)
                .x_label_area_size(below)
                .y_label_area_size(left)
                .build_cartesian_2d(x.range.clone(), y.range.clone())?;

            let mut mesh = chart.configure_mesh();
            mesh.x_labels(x.max_ticks)
                .y_labels(y.max_ticks)
                .x_label_formatter(&x_label)
                .y_label_formatter(&y_label)
                .x_desc(excerpt(x.title, 90))
                .y_desc(excerpt(y.title, 60))
                .max_light_lines(0)
                .set_all_tick_mark_size(TICK_LENGTH)
                .bold_line_style(FAINT.stroke_width(2))
                .axis_style(GREY.stroke_width(2))
                .label_style(TICK_LABEL.to_plotters())
                .axis_desc_style(LabelStyle::PLAIN.to_plotters());
            if grid == GridLines::Hidden {
                mesh.disable_mesh();
            }
            mesh.draw()
        })
    }
}

/// From the least of some values to the greatest, with `padding` times that length added at each
/// end. NaNs are passed over, and the range is never empty.
pub(crate) fn data_range(values: impl IntoIterator<Item = f64>, padding: f64) -> Range<f64> {
    let mut low = f64::NAN;
    let mut high = f64::NAN;
    for value in values {
        low = value.min(low);
        high = value.max(high);
    }
    let [low, high] =
        if low.is_nan() { [0.0, 1.0] } else { [low, high].map(|end| end.clamp(-HUGE, HUGE)) };

    // Values that differ only by rounding error count as one, and get a range round it.
    let magnitude = low.abs().max(high.abs());
    let margin = if high - low > (1e-9 * magnitude).max(1e-300) {
        padding * (high - low)
    } else if magnitude > 1e-290 {
        magnitude / 100.0
    } else {
        1.0
    };
    low - margin..high + margin
}

//! A figure's SVG, drawn by plotters. It has twice the pixels that it is shown at.

use std::fmt::Write;
use std::ops::Range;

use base64::Engine;
use landql_core::words::excerpt;
use landql_core::{Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(super) const WIDTH: i32 = 1800;

pub(super) const INK: RGBColor = RGBColor(34, 34, 34);
pub(super) const GREY: RGBColor = RGBColor(110, 110, 110);
pub(super) const FAINT: RGBColor = RGBColor(222, 224, 227);

const FONT: &str = "Helvetica, Arial, sans-serif";

type Drawn = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

#[derive(Default)]
pub(super) struct Sheet {
    pub body: String,
    pub height: i32,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

#[derive(Clone)]
pub(super) struct Axis<'a> {
    pub range: Range<f64>,
    pub title: &'a str,
    /// The most ticks; 0 for no axis.
    pub ticks: usize,
    pub format: fn(&f64) -> String,
}

/// How a text is set.
#[derive(Clone, Copy)]
pub(super) struct Lettering {
    pub size: i32,
    pub align: HPos,
    pub colour: RGBColor,
    pub bold: bool,
    /// Whether it reads upwards.
    pub turned: bool,
}

impl Lettering {
    pub const PLAIN: Self =
        Self { size: 22, align: HPos::Left, colour: INK, bold: false, turned: false };
    pub const RIGHT: Self = Self { align: HPos::Right, ..Self::PLAIN };
    pub const CENTRED: Self = Self { align: HPos::Center, ..Self::PLAIN };
    pub const HEADING: Self = Self { size: 26, bold: true, ..Self::PLAIN };

    pub fn sized(self, size: i32) -> Self {
        Self { size, ..self }
    }

    /// About how wide a text is.
    pub fn width(self, text: &str) -> i32 {
        text.chars().count() as i32 * self.size * 56 / 100
    }

    fn style(self) -> TextStyle<'static> {
        // plotters takes a line's height, where SVG takes the size of the type.
        let font = FontDesc::new(
            FONT.into(),
            f64::from(self.size) * 1.24,
            if self.bold { FontStyle::Bold } else { FontStyle::Normal },
        );
        let font = if self.turned { font.transform(FontTransform::Rotate270) } else { font };
        font.color(&self.colour).pos(Pos::new(self.align, VPos::Center))
    }
}

/// Text that stays text in SVG and HTML.
pub(super) fn escaped(text: &str) -> String {
    let plain = text
        .chars()
        .filter(|letter| !matches!(letter, '\u{fffe}' | '\u{ffff}'))
        .map(|letter| if letter.is_control() && letter != '\n' { ' ' } else { letter });
    String::from_iter(plain)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// A tick's number, without the noise of its last bits.
pub(super) fn plain(value: &f64) -> String {
    let tidy = format!("{value:.9e}").parse::<f64>().unwrap_or(*value) + 0.0;
    let is_extreme = tidy != 0.0 && !(1e-4..1e7).contains(&tidy.abs());
    with_minus(&if is_extreme { format!("{tidy:e}") } else { tidy.to_string() })
}

/// A number with a true minus sign for its hyphen.
pub(super) fn with_minus(number: &str) -> String {
    number.replace('-', "−")
}

fn undrawable(why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the picture cannot be drawn: {why}"))
}

impl<'a> Axis<'a> {
    pub fn new(range: Range<f64>, title: &'a str) -> Self {
        Self { range, title, ticks: 8, format: plain }
    }

    pub fn none() -> Self {
        Self { ticks: 0, ..Self::new(0.0..1.0, "") }
    }
}

impl Frame {
    pub fn right(self) -> i32 {
        self.x + self.width
    }

    pub fn bottom(self) -> i32 {
        self.y + self.height
    }

    pub fn across(self, range: &Range<f64>, value: f64) -> i32 {
        self.x
            + (f64::from(self.width - 1) * (value - range.start) / (range.end - range.start))
                .round() as i32
    }

    pub fn up(self, range: &Range<f64>, value: f64) -> i32 {
        self.bottom()
            - 1
            - (f64::from(self.height - 1) * (value - range.start) / (range.end - range.start))
                .round() as i32
    }

    pub fn attributes(self) -> String {
        format!(r#"x="{}" y="{}" width="{}" height="{}""#, self.x, self.y, self.width, self.height)
    }

    pub fn to_json(self) -> serde_json::Value {
        serde_json::json!({ "x": self.x, "y": self.y, "width": self.width, "height": self.height })
    }
}

impl Sheet {
    /// Adds what plotters draws.
    fn plot(&mut self, draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> Drawn) -> Result<()> {
        let mut svg = String::new();
        // Taller than any figure, whose own height is only known at the end.
        let root =
            SVGBackend::with_string(&mut svg, (2 * WIDTH as u32, 1 << 20)).into_drawing_area();
        draw(&root).and_then(|()| root.present()).map_err(undrawable)?;
        drop(root);
        self.body +=
            svg.split_once('\n').map_or("", |parts| parts.1).trim_end().trim_end_matches("</svg>");
        Ok(())
    }

    /// Draws within an element, such as `g` with some attributes.
    pub fn within(
        &mut self,
        element: &str,
        attributes: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let _ = write!(self.body, "<{element} {attributes}>");
        draw(self)?;
        let _ = writeln!(self.body, "</{element}>");
        Ok(())
    }

    /// Draws nothing outside a frame.
    pub fn clipped(
        &mut self,
        frame: Frame,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let Frame { x, y, width, height } = frame;
        self.within(
            "svg",
            &format!(r#"{} viewBox="{x} {y} {width} {height}""#, frame.attributes()),
            draw,
        )
    }

    /// Draws something that shows a text under the pointer.
    pub fn with_tip(
        &mut self,
        tip: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.within("g", "", |sheet| {
            let _ = write!(sheet.body, "<title>{}</title>", escaped(tip));
            draw(sheet)
        })
    }

    /// Draws text with a white edge, to be read over anything.
    pub fn haloed(&mut self, draw: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let edge = concat!(
            r#"stroke="white" stroke-opacity="0.85" stroke-width="5" "#,
            r#"stroke-linejoin="round" paint-order="stroke""#
        );
        self.within("g", edge, draw)
    }

    pub fn text(&mut self, text: &str, at: (i32, i32), lettering: Lettering) -> Result<()> {
        let text = excerpt(text, 400).replace(['\u{fffe}', '\u{ffff}'], "");
        self.plot(|root| root.draw_text(&text, &lettering.style(), at))
    }

    pub fn line(&mut self, points: Vec<(i32, i32)>, colour: impl Color, width: u32) -> Result<()> {
        self.plot(|root| root.draw(&PathElement::new(points, colour.stroke_width(width))))
    }

    pub fn dot(&mut self, at: (i32, i32), radius: i32, style: impl Into<ShapeStyle>) -> Result<()> {
        self.plot(|root| root.draw(&Circle::new(at, radius, style)))
    }

    pub fn rectangle(&mut self, frame: Frame, style: impl Into<ShapeStyle>) -> Result<()> {
        self.plot(|root| {
            root.draw(&Rectangle::new([(frame.x, frame.y), (frame.right(), frame.bottom())], style))
        })
    }

    /// Fills a frame with a pixel for each of its own.
    pub fn image(&mut self, frame: Frame, pixels: &[[u8; 4]], attributes: &str) -> Result<()> {
        let png = lodepng::encode32(pixels, frame.width as usize, frame.height as usize);
        let png = base64::prelude::BASE64_STANDARD.encode(png.map_err(undrawable)?);
        let _ = writeln!(
            self.body,
            r#"<image {} {attributes} href="data:image/png;base64,{png}"/>"#,
            frame.attributes()
        );
        Ok(())
    }

    /// Axes below a frame and to its left, and a grid within it if asked.
    pub fn axes(&mut self, frame: Frame, [x, y]: [Axis; 2], grid: bool) -> Result<()> {
        let left = if y.ticks > 0 { frame.x.min(104) } else { 0 };
        let below = if x.ticks > 0 { 72 } else { 0 };
        self.plot(|root| {
            let area = root
                .clone()
                .shrink((frame.x - left, frame.y), (frame.width + left, frame.height + below));
            let mut builder = ChartBuilder::on(&area);
            let mut chart = builder
                .x_label_area_size(below)
                .y_label_area_size(left)
                .build_cartesian_2d(x.range.clone(), y.range.clone())?;
            // A tick that is meant to be at zero may be a rounding error away.
            let label = |axis: &Axis, tick: &f64| {
                let is_zero = tick.abs() < 1e-9 * (axis.range.end - axis.range.start);
                (axis.format)(if is_zero { &0.0 } else { tick })
            };
            let (across, up) = (|tick: &f64| label(&x, tick), |tick: &f64| label(&y, tick));
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(x.ticks)
                .y_labels(y.ticks)
                .x_label_formatter(&across)
                .y_label_formatter(&up);
            mesh.x_desc(excerpt(x.title, 90))
                .y_desc(excerpt(y.title, 60))
                .max_light_lines(0)
                .set_all_tick_mark_size(7);
            mesh.bold_line_style(FAINT.stroke_width(2)).axis_style(GREY.stroke_width(2));
            mesh.label_style(Lettering { colour: GREY, ..Lettering::PLAIN.sized(20) }.style())
                .axis_desc_style(Lettering::PLAIN.style());
            if !grid {
                mesh.disable_mesh();
            }
            mesh.draw()
        })
    }

    /// A row of coloured dots with their names, wrapped. Returns where it ends.
    pub fn key<'a>(
        &mut self,
        frame: Frame,
        entries: impl IntoIterator<Item = (ShapeStyle, &'a str)>,
    ) -> Result<i32> {
        let (mut x, mut y) = (frame.x, frame.y + 12);
        for (style, name) in entries {
            let name = excerpt(name, 28);
            let width = Lettering::PLAIN.width(&name) + 60;
            if x > frame.x && x + width > frame.right() {
                (x, y) = (frame.x, y + 34);
            }
            self.dot((x + 10, y), 10, style)?;
            self.text(&name, (x + 30, y), Lettering::PLAIN)?;
            x += width;
        }
        Ok(y + 24)
    }
}

//! The SVG of one figure, built up from top to bottom.
//!
//! plotters draws each shape and text into a document of its own, whose elements are copied out.
//! That lets them be mixed with what plotters has no way to write: groups, tooltips, clipping and
//! embedded images. All sizes are in the canvas's pixels, of which there are about two for each one
//! that a figure is shown at.

mod axes;
mod frame;
mod sheet;
mod text;

use std::fmt::Write;

use base64::Engine;
use landql_core::words::excerpt;
use landql_core::{Error, Result};
use plotters::coord::Shift;
use plotters::prelude::*;

pub(crate) use self::axes::{Axis, GridLines, data_range};
pub(crate) use self::frame::{Frame, Pixel};
pub(crate) use self::sheet::Sheet;
use self::text::NONCHARACTERS;
pub(crate) use self::text::{LabelStyle, escaped, tick_label, with_minus};

/// The width of every figure for print.
pub(crate) const WIDTH: i32 = Sheet::Print.width();

pub(crate) const INK: RGBColor = RGBColor(34, 34, 34);
pub(crate) const GREY: RGBColor = RGBColor(110, 110, 110);
pub(crate) const FAINT: RGBColor = RGBColor(222, 224, 227);

/// What plotters draws on is larger than any figure, whose own height is only known at the end.
const BACKEND_SIZE: (u32, u32) = (1 << 20, 1 << 20);

const MAX_TEXT_LETTERS: usize = 400;

/// Red, green, blue and opacity.
pub(crate) type Rgba = [u8; 4];

type PlotResult = std::result::Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub(crate) struct Canvas {
    pub sheet: Sheet,
    /// The elements so far, with no `<svg>` round them.
    pub svg: String,
    /// Whoever draws keeps this below all that they have drawn.
    pub height: i32,
    /// The sheet's, unless a chart on a page needs more, and is then scrolled.
    pub width: i32,
}

impl Canvas {
    pub fn new(sheet: Sheet) -> Self {
        Self { sheet, svg: String::new(), height: 0, width: sheet.width() }
    }

    /// Adds what plotters draws.
    fn plot(
        &mut self,
        draw: impl FnOnce(&DrawingArea<SVGBackend, Shift>) -> PlotResult,
    ) -> Result<()> {
        let mut document = String::new();
        let root = SVGBackend::with_string(&mut document, BACKEND_SIZE).into_drawing_area();
        draw(&root).map_err(undrawable)?;
        root.present().map_err(undrawable)?;
        drop(root);

        // The document's opening tag is its first line.
        let elements = document.split_once('\n').map_or("", |(_, rest)| rest);
        self.svg += elements.trim_end().trim_end_matches("</svg>");
        Ok(())
    }

    /// Draws within an element.
    fn element(
        &mut self,
        name: &str,
        attributes: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let _ = write!(self.svg, "<{name} {attributes}>");
        draw(self)?;
        let _ = writeln!(self.svg, "</{name}>");
        Ok(())
    }

    /// Draws within a `<g>` that has some attributes.
    pub fn group(
        &mut self,
        attributes: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.element("g", attributes, draw)
    }

    /// Draws nothing outside a frame.
    pub fn clipped(
        &mut self,
        frame: Frame,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        // A nested `<svg>` clips, and this view box leaves the coordinates as they are.
        let Frame { x, y, width, height } = frame;
        let attributes = format!(r#"{} viewBox="{x} {y} {width} {height}""#, frame.attributes());
        self.element("svg", &attributes, draw)
    }

    /// Draws something that shows a text under the pointer.
    pub fn with_tooltip(
        &mut self,
        tooltip: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.group("", |canvas| {
            let _ = write!(canvas.svg, "<title>{}</title>", escaped(tooltip));
            draw(canvas)
        })
    }

    /// Draws something that stays lit, on a page, when any of these series is chosen.
    pub fn in_series(
        &mut self,
        names: &[&str],
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.naming_series("data-series", names, draw)
    }

    /// Draws something that chooses a series, on a page.
    pub fn choosing(
        &mut self,
        series: &str,
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.naming_series("data-chooses", &[series], draw)
    }

    fn naming_series(
        &mut self,
        attribute: &str,
        names: &[&str],
        draw: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        if self.sheet == Sheet::Print {
            return draw(self);
        }
        // Spaces go between the names, so none is left within one.
        let word = |name: &&str| escaped(name).replace('%', "%25").replace(' ', "%20");
        let words: Vec<String> = names.iter().map(word).collect();
        self.group(&format!(r#"{attribute}="{}""#, words.join(" ")), draw)
    }

    /// Draws text with a white edge, to be read over anything.
    pub fn with_halo(&mut self, draw: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let halo = concat!(
            r#"stroke="white" stroke-opacity="0.85" stroke-width="5" "#,
            r#"stroke-linejoin="round" paint-order="stroke""#
        );
        self.group(halo, draw)
    }

    pub fn text(&mut self, text: &str, position: Pixel, style: LabelStyle) -> Result<()> {
        let text = excerpt(text, MAX_TEXT_LETTERS).replace(NONCHARACTERS, "");
        let style = style.at_least(self.sheet.least_type());
        self.plot(|root| root.draw_text(&text, &style.to_plotters(), position))
    }

    pub fn line(&mut self, points: Vec<Pixel>, colour: impl Color, width: u32) -> Result<()> {
        self.plot(|root| root.draw(&PathElement::new(points, colour.stroke_width(width))))
    }

    pub fn circle(&mut self, centre: Pixel, radius: i32, style: ShapeStyle) -> Result<()> {
        self.plot(|root| root.draw(&Circle::new(centre, radius, style)))
    }

    pub fn rectangle(&mut self, frame: Frame, style: ShapeStyle) -> Result<()> {
        let corners = [(frame.x, frame.y), (frame.right(), frame.bottom())];
        self.plot(|root| root.draw(&Rectangle::new(corners, style)))
    }

    /// Fills a frame with a PNG, given the pixels of [`Frame::of_image`] row by row.
    pub fn image(&mut self, frame: Frame, pixels: &[Rgba], attributes: &str) -> Result<()> {
        let Frame { width, height, .. } = frame.of_image();
        let png = lodepng::encode32(pixels, width as usize, height as usize);
        let png = base64::prelude::BASE64_STANDARD.encode(png.map_err(undrawable)?);
        let _ = writeln!(
            self.svg,
            r#"<image {} preserveAspectRatio="none" {attributes} href="data:image/png;base64,{png}"/>"#,
            frame.attributes()
        );
        Ok(())
    }

    /// A legend of markers and their names, from a frame's top and wrapped to its width. Each
    /// chooses the series of its name. Returns the `y` where it ends.
    pub fn legend<'a>(
        &mut self,
        frame: Frame,
        entries: impl IntoIterator<Item = (ShapeStyle, &'a str)>,
    ) -> Result<i32> {
        const MARKER_RADIUS: i32 = 10;
        const NAME_INDENT: i32 = 30;
        const ENTRY_GAP: i32 = 30;
        const LINE_SPACING: i32 = 34;

        let mut x = frame.x;
        let mut y = frame.y + 12;
        for (marker, series) in entries {
            let name = excerpt(series, 28);
            let width = NAME_INDENT + LabelStyle::PLAIN.width(&name) + ENTRY_GAP;
            if x > frame.x && x + width > frame.right() {
                x = frame.x;
                y += LINE_SPACING;
            }

            self.choosing(series, |canvas| {
                canvas.circle((x + MARKER_RADIUS, y), MARKER_RADIUS, marker)?;
                canvas.text(&name, (x + NAME_INDENT, y), LabelStyle::PLAIN)
            })?;
            x += width;
        }
        Ok(y + 24)
    }
}

pub(crate) fn undrawable(why: impl std::fmt::Display) -> Error {
    Error::invalid(format!("the picture cannot be drawn: {why}"))
}

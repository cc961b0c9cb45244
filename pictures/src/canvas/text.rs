//! How text is styled and escaped, and how numbers are written.

use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters::style::{FontDesc, FontStyle, FontTransform, RGBColor, TextStyle};

use super::INK;

const FONT_FAMILY: &str = "Helvetica, Arial, sans-serif";

/// plotters takes a line's height, where SVG takes the size of the type.
const LINE_HEIGHT: f64 = 1.24;

/// The width of a typical letter, as a percentage of the size of the type.
const LETTER_WIDTH_PERCENT: i32 = 56;

/// Characters that XML does not allow, even escaped.
pub(super) const NONCHARACTERS: [char; 2] = ['\u{fffe}', '\u{ffff}'];

/// How a text is set. It is always centred vertically on its position.
#[derive(Clone, Copy)]
pub(crate) struct LabelStyle {
    size: i32,
    align: HPos,
    colour: RGBColor,
    is_bold: bool,
    /// Whether it reads upwards.
    is_vertical: bool,
}

impl LabelStyle {
    pub const PLAIN: Self =
        Self { size: 22, align: HPos::Left, colour: INK, is_bold: false, is_vertical: false };
    pub const RIGHT: Self = Self::PLAIN.right_aligned();
    pub const CENTRED: Self = Self { align: HPos::Center, ..Self::PLAIN };
    pub const HEADING: Self = Self::PLAIN.sized(26).bold();

    pub const fn sized(self, size: i32) -> Self {
        Self { size, ..self }
    }

    pub(super) fn at_least(self, size: i32) -> Self {
        self.sized(self.size.max(size))
    }

    pub const fn coloured(self, colour: RGBColor) -> Self {
        Self { colour, ..self }
    }

    pub const fn right_aligned(self) -> Self {
        Self { align: HPos::Right, ..self }
    }

    pub const fn bold(self) -> Self {
        Self { is_bold: true, ..self }
    }

    pub const fn vertical(self) -> Self {
        Self { is_vertical: true, ..self }
    }

    /// About how wide a text is. There is no font at hand to measure it with.
    pub fn width(self, text: &str) -> i32 {
        text.chars().count() as i32 * self.size * LETTER_WIDTH_PERCENT / 100
    }

    pub(super) fn to_plotters(self) -> TextStyle<'static> {
        let weight = if self.is_bold { FontStyle::Bold } else { FontStyle::Normal };
        let mut font =
            FontDesc::new(FONT_FAMILY.into(), f64::from(self.size) * LINE_HEIGHT, weight);
        if self.is_vertical {
            font = font.transform(FontTransform::Rotate270);
        }
        font.color(&self.colour).pos(Pos::new(self.align, VPos::Center))
    }
}

/// Text that stays text in SVG and HTML.
pub(crate) fn escaped(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            _ if NONCHARACTERS.contains(&letter) => {}
            _ if letter.is_control() && letter != '\n' => escaped.push(' '),
            _ => escaped.push(letter),
        }
    }
    escaped
}

/// A tick's number, without the noise of its last bits.
pub(crate) fn tick_label(value: f64) -> String {
    // Adding zero turns -0 into 0.
    let rounded = format!("{value:.9e}").parse::<f64>().unwrap_or(value) + 0.0;
    let needs_exponent = rounded != 0.0 && !(1e-4..1e7).contains(&rounded.abs());
    with_minus(&if needs_exponent { format!("{rounded:e}") } else { rounded.to_string() })
}

/// A number with a true minus sign for its hyphen.
pub(crate) fn with_minus(number: &str) -> String {
    number.replace('-', "−")
}

//! A rectangle of pixels, and where a value falls in one.

use std::ops::Range;

/// A position on a canvas: right and down from its top left corner.
pub(crate) type Pixel = (i32, i32);

/// An image's pixels to one of the canvas's. In print that makes the 300 to the inch that journals ask for.
const IMAGE_DENSITY: f64 = 1.2;

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub x: i32,
    pub y: i32,
    pub width: i32,
    pub height: i32,
}

impl Frame {
    pub fn right(self) -> i32 {
        self.x + self.width
    }

    pub fn bottom(self) -> i32 {
        self.y + self.height
    }

    /// The pixels of an image that fills it, from that image's own corner.
    pub fn of_image(self) -> Self {
        let [width, height] =
            [self.width, self.height].map(|side| (IMAGE_DENSITY * f64::from(side)).ceil() as i32);
        Self { x: 0, y: 0, width, height }
    }

    /// Where a value falls, when a range runs from the left edge to the right.
    pub fn x_of(self, range: &Range<f64>, value: f64) -> i32 {
        self.x + offset(self.width, range, value)
    }

    /// Where a value falls, when a range runs from the bottom edge to the top.
    pub fn y_of(self, range: &Range<f64>, value: f64) -> i32 {
        self.bottom() - 1 - offset(self.height, range, value)
    }

    /// As the attributes of an SVG element.
    pub fn attributes(self) -> String {
        format!(r#"x="{}" y="{}" width="{}" height="{}""#, self.x, self.y, self.width, self.height)
    }
}

/// Which of `length` pixels a value falls in, with the range's ends in the first and the last.
fn offset(length: i32, range: &Range<f64>, value: f64) -> i32 {
    (f64::from(length - 1) * (value - range.start) / (range.end - range.start)).round() as i32
}

//! What a figure is laid out for. A drawing that is only shrunk to a phone cannot be read, so a
//! page has each chart twice, and shows the one that suits its width.

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Sheet {
    #[default]
    Print,
    Desktop,
    Phone,
}

impl Sheet {
    /// In a canvas's pixels.
    pub const fn width(self) -> i32 {
        match self {
            Self::Print => 1800,
            Self::Desktop => 1400,
            Self::Phone => 600,
        }
    }

    /// No text is set smaller than this.
    pub const fn least_type(self) -> i32 {
        match self {
            Self::Print => 11,
            Self::Desktop => 17,
            Self::Phone => 20,
        }
    }

    /// The least side for each of so many cells in a line. On a page, which can scroll, that is
    /// enough for a label each, unless they are very many.
    pub fn least_cell(self, count: usize) -> i32 {
        const MAX_LABELLED: usize = 128;

        if self == Self::Print || count > MAX_LABELLED { 1 } else { self.least_type() }
    }
}

//! The linear map from the numbers that a file stores to the values that they stand for.

use landql_core::{Options, Result};

/// A stored number stands for itself times the scale, plus the offset.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Scaling {
    pub scale: f64,
    pub offset: f64,
}

impl Scaling {
    pub const NONE: Self = Self { scale: 1.0, offset: 0.0 };

    #[inline]
    pub fn apply(self, stored: f64) -> f64 {
        stored * self.scale + self.offset
    }
}

/// The options `scale` and `offset`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct StatedScaling {
    pub scale: Option<f64>,
    pub offset: Option<f64>,
}

impl StatedScaling {
    pub const OPTIONS: [&str; 2] = ["scale", "offset"];

    pub fn of(options: &Options) -> Result<Self> {
        let scale = options.get("scale", "a number other than 0", |value| {
            value.as_f64().filter(|scale| scale.is_normal())
        })?;
        let offset = options.get("offset", "a number", |value| {
            value.as_f64().filter(|offset| offset.is_finite())
        })?;
        Ok(Self { scale, offset })
    }

    pub fn is_given(self) -> bool {
        self != Self::default()
    }

    /// What the user has stated, and otherwise what the file has.
    pub fn over(self, in_file: Scaling) -> Scaling {
        Scaling {
            scale: self.scale.unwrap_or(in_file.scale),
            offset: self.offset.unwrap_or(in_file.offset),
        }
    }
}

//! A column of floats in either precision.

/// A column, in which NaN is a missing value. Axes are in single precision, which halves their
/// memory.
#[derive(Clone)]
pub enum FloatColumn {
    Single(Vec<f32>),
    Double(Vec<f64>),
}

impl FloatColumn {
    /// The values in some of the rows.
    pub fn pick(&self, rows: &[usize]) -> Self {
        match self {
            Self::Single(values) => Self::Single(rows.iter().map(|&row| values[row]).collect()),
            Self::Double(values) => Self::Double(rows.iter().map(|&row| values[row]).collect()),
        }
    }

    /// A copy in double precision.
    pub fn to_vec(&self) -> Vec<f64> {
        match self {
            Self::Single(values) => values.iter().copied().map(f64::from).collect(),
            Self::Double(values) => values.clone(),
        }
    }
}

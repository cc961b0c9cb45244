//! A variable to predict. An angle is fitted as its sine and cosine.

pub(crate) struct Target {
    pub values: Vec<f64>,
    /// Whether the values are degrees round a circle.
    pub circular: bool,
}

impl Target {
    /// The columns that a model fits.
    pub(super) fn parts(&self) -> Vec<Vec<f64>> {
        let each = |part: fn(f64) -> f64| {
            self.values.iter().map(|value| part(value.to_radians())).collect()
        };
        if self.circular { vec![each(f64::sin), each(f64::cos)] } else { vec![self.values.clone()] }
    }

    /// The value that predictions of the parts stand for.
    pub(super) fn combine(mut parts: impl Iterator<Item = f64>) -> f64 {
        match (parts.next().unwrap_or(f64::NAN), parts.next()) {
            (sine, Some(cosine)) => sine.atan2(cosine).to_degrees().rem_euclid(360.0),
            (value, None) => value,
        }
    }

    /// How far apart two values are.
    pub fn apart(circular: bool, a: f64, b: f64) -> f64 {
        if circular { 180.0 - ((a - b).rem_euclid(360.0) - 180.0).abs() } else { (a - b).abs() }
    }

    /// The mean of the values that are present.
    pub fn mean(circular: bool, values: impl Iterator<Item = f64> + Clone) -> f64 {
        let mean =
            |part: fn(f64) -> f64| crate::stats::mean_and_deviation(values.clone().map(part)).0;
        match circular {
            true => Self::combine(
                [mean(|value| value.to_radians().sin()), mean(|value| value.to_radians().cos())]
                    .into_iter(),
            ),
            false => mean(|value| value),
        }
    }
}

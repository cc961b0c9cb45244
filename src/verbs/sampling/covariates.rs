//! Columns that a model reads beside the embedding.
//!
//! Each is put after the axes, centred, and scaled to vary as much as a typical axis does. So a
//! model takes it for one more axis, and one that compares whole vectors is not swamped by metres.
//! The scales come from the covariates and the embedding alone, never from a target.

use arrow::array::ArrayRef;
use landql_core::value::{Type, numbers};
use landql_engine::exec::{Expr, Op};
use landql_grammar::ast::Operator;
use landql_learn::models::Embeddings;
use landql_learn::stats::mean_and_deviation;
use rkyv::{Archive, Deserialize, Serialize};

/// A value as large as this counts as missing, as an infinite one does.
const LARGEST: f64 = 1e30;

/// A scaled value is kept within this, so that its square fits in single precision.
const LARGEST_SCALED: f64 = 1e12;

/// A covariate as a model remembers it.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct Covariate {
    pub name: String,
    /// One for an amount, and two for an angle.
    terms: Vec<Term>,
}

/// One number that a model is given.
#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
struct Term {
    transform: Transform,
    centre: f64,
    factor: f64,
}

#[derive(Clone, Copy, Archive, Serialize, Deserialize)]
enum Transform {
    Identity,
    Sine,
    Cosine,
}

/// A covariate, and where some rows have it.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct CovariateColumn {
    pub covariate: Covariate,
    pub expr: Expr,
}

impl Transform {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Identity => value,
            Self::Sine => value.to_radians().sin(),
            Self::Cosine => value.to_radians().cos(),
        }
    }
}

impl Covariate {
    /// One that is scaled so that some of its values have the standard deviation of an axis.
    pub fn scaled(name: &str, is_angle: bool, values: &[f64], axis_deviation: f64) -> Self {
        let term = |transform: Transform| {
            let (mean, deviation) =
                mean_and_deviation(values.iter().map(|&value| transform.apply(value)));
            // The round-off in a constant is not to be magnified.
            let varies = deviation > 1e-12 * mean.abs();
            let factor = if varies { axis_deviation / deviation } else { axis_deviation };
            Term { transform, centre: mean, factor }
        };

        let terms = if is_angle {
            vec![term(Transform::Sine), term(Transform::Cosine)]
        } else {
            vec![term(Transform::Identity)]
        };
        Self { name: name.into(), terms }
    }

    /// How many numbers it adds to a row's vector.
    pub fn width(&self) -> usize {
        self.terms.len()
    }

    /// Its mean in the training rows, which for an angle is the circular mean.
    pub fn mean(&self) -> f64 {
        match self.terms[..] {
            [sine, cosine] => sine.centre.atan2(cosine.centre).to_degrees(),
            _ => self.terms[0].centre,
        }
    }
}

/// Whether a column of this type can be a covariate.
pub(crate) fn can_be_covariate(kind: Type) -> bool {
    kind.is_number() || kind == Type::Boolean
}

/// The condition that a row has a value in each of some columns. It is never null.
pub(crate) fn has_covariates<'a>(columns: impl IntoIterator<Item = &'a Expr>) -> Expr {
    let mut conditions = Vec::new();
    for column in columns {
        conditions.push(column.clone().not_null());
        if column.kind == Type::Float {
            let compare = |operator, limit: f64| {
                Expr::test(Op::Binary(operator), [column.clone(), Expr::constant(limit)])
            };
            conditions.push(compare(Operator::Greater, -LARGEST));
            conditions.push(compare(Operator::Less, LARGEST));
        }
    }
    Expr::test(Op::And, conditions)
}

/// Each vector followed by its row's covariates, end to end. One that is missing is NaN.
pub(super) fn append_covariates(
    embeddings: Embeddings,
    columns: &[(&Covariate, ArrayRef)],
) -> Vec<f32> {
    let columns: Vec<(&Covariate, Vec<f64>)> =
        columns.iter().map(|(covariate, values)| (*covariate, numbers(values))).collect();
    let added: usize = columns.iter().map(|(covariate, _)| covariate.width()).sum();

    let mut vectors = Vec::with_capacity(embeddings.count() * (embeddings.dimension + added));
    for row in 0..embeddings.count() {
        vectors.extend_from_slice(embeddings.row(row));
        for (covariate, values) in &columns {
            let value = if values[row].abs() < LARGEST { values[row] } else { f64::NAN };
            for term in &covariate.terms {
                let scaled = (term.transform.apply(value) - term.centre) * term.factor;
                vectors.push(scaled.clamp(-LARGEST_SCALED, LARGEST_SCALED) as f32);
            }
        }
    }
    vectors
}

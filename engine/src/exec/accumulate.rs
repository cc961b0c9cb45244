//! The aggregate functions. Each skips a row in which any of its arguments is null.

use std::cmp::Ordering;

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use landql_core::value::{Type, numbers, vector_values};
use landql_core::{Error, Result, Value};
use landql_learn::stats::quantile;

use super::Argument::{self, Any, Boolean, Float, Number, Text};
use super::wire::Via;
use super::{Expr, Returns};

#[derive(Debug, Clone, Copy, PartialEq, rkyv::Archive, rkyv::Serialize, rkyv::Deserialize)]
pub enum AggregateKind {
    Count,
    Sum,
    Mean,
    /// The first argument of the row in which the last argument is least or greatest.
    Extreme(#[rkyv(with = Via<i8>)] Ordering),
    First,
    Variance {
        sample: bool,
        root: bool,
    },
    Correlation,
    Quantile,
    Concat,
}

pub struct AggregateFunction {
    pub names: &'static [&'static str],
    pub kind: AggregateKind,
    pub takes: &'static [Argument],
    pub least: usize,
    pub returns: Returns,
}

const fn function(
    names: &'static [&'static str],
    kind: AggregateKind,
    takes: &'static [Argument],
    returns: Returns,
) -> AggregateFunction {
    AggregateFunction { names, kind, takes, least: takes.len(), returns }
}

const FLOAT: Returns = Returns::Always(Type::Float);

pub static AGGREGATES: &[AggregateFunction] = {
    use AggregateKind::*;
    &[
        AggregateFunction {
            least: 0,
            ..function(&["count"], Count, &[Any], Returns::Always(Type::Integer))
        },
        function(&["sum"], Sum, &[Number], Returns::First),
        function(&["avg", "mean"], Mean, &[Float], FLOAT),
        function(&["min"], Extreme(Ordering::Less), &[Any], Returns::First),
        function(&["max"], Extreme(Ordering::Greater), &[Any], Returns::First),
        function(&["arg_min"], Extreme(Ordering::Less), &[Any, Any], Returns::First),
        function(&["arg_max"], Extreme(Ordering::Greater), &[Any, Any], Returns::First),
        function(&["bool_and"], Extreme(Ordering::Less), &[Boolean], Returns::First),
        function(&["bool_or"], Extreme(Ordering::Greater), &[Boolean], Returns::First),
        function(&["any_value", "first"], First, &[Any], Returns::First),
        function(
            &["stddev", "stddev_samp"],
            Variance { sample: true, root: true },
            &[Float],
            FLOAT,
        ),
        function(&["stddev_pop"], Variance { sample: false, root: true }, &[Float], FLOAT),
        function(
            &["variance", "var_samp"],
            Variance { sample: true, root: false },
            &[Float],
            FLOAT,
        ),
        function(&["var_pop"], Variance { sample: false, root: false }, &[Float], FLOAT),
        function(&["corr"], Correlation, &[Float, Float], FLOAT),
        function(&["quantile_cont"], Quantile, &[Float, Float], FLOAT),
        function(&["median"], Quantile, &[Float], FLOAT),
        AggregateFunction {
            least: 1,
            ..function(
                &["string_agg", "group_concat"],
                Concat,
                &[Any, Text],
                Returns::Always(Type::Text),
            )
        },
    ]
};

impl AggregateKind {
    pub fn name(self) -> &'static str {
        AGGREGATES
            .iter()
            .find(|function| function.kind == self)
            .map_or("", |function| function.names[0])
    }
}

/// One aggregate's state for every group.
pub(super) struct Accumulator {
    kind: AggregateKind,
    /// The second argument, where that is a constant.
    setting: Option<Value>,
    counts: Vec<i64>,
    state: State,
}

enum State {
    None,
    Integers(Vec<i128>),
    /// Each sum, with what rounding has lost from it.
    Floats(Vec<[f64; 2]>),
    Vectors(Vec<f64>, usize),
    /// A value, and the key that it was chosen by.
    Chosen(Vec<Option<(Value, Value)>>),
    Moments(Vec<Moments>),
    All(Vec<Vec<f64>>),
    Texts(Vec<String>),
}

/// Means and centred sums of products, updated as Welford showed.
#[derive(Clone, Default)]
struct Moments {
    x: f64,
    y: f64,
    xx: f64,
    xy: f64,
    yy: f64,
}

impl Accumulator {
    pub fn new(kind: AggregateKind, arguments: &[Expr]) -> Self {
        let state = match (kind, arguments.first().map(|argument| argument.kind)) {
            (AggregateKind::Count, _) => State::None,
            (AggregateKind::Sum, Some(Type::Integer)) => State::Integers(Vec::new()),
            (AggregateKind::Mean, Some(Type::Vector(dimension))) => {
                State::Vectors(Vec::new(), dimension)
            }
            (AggregateKind::Sum | AggregateKind::Mean, _) => State::Floats(Vec::new()),
            (AggregateKind::Extreme(_) | AggregateKind::First, _) => State::Chosen(Vec::new()),
            (AggregateKind::Variance { .. } | AggregateKind::Correlation, _) => {
                State::Moments(Vec::new())
            }
            (AggregateKind::Quantile, _) => State::All(Vec::new()),
            (AggregateKind::Concat, _) => State::Texts(Vec::new()),
        };
        Self {
            kind,
            setting: arguments.get(1).and_then(Expr::as_constant).cloned(),
            counts: Vec::new(),
            state,
        }
    }

    /// Adds pairs of a row and its group.
    pub fn add(&mut self, rows: &[(usize, usize)], groups: usize, arguments: &[ArrayRef]) {
        self.counts.resize(groups, 0);
        let counts = &mut self.counts;
        let rows = rows.iter().map(|&(row, group)| {
            counts[group] += 1;
            (row, group, counts[group])
        });
        match &mut self.state {
            State::None => rows.for_each(drop),
            State::Integers(sums) => {
                sums.resize(groups, 0);
                let values = arguments[0].as_primitive::<Int64Type>().values();
                rows.for_each(|(row, group, _)| sums[group] += i128::from(values[row]));
            }
            State::Floats(sums) => {
                sums.resize(groups, [0.0; 2]);
                let values = numbers(&arguments[0]);
                for (row, group, _) in rows {
                    let ([sum, lost], value) = (sums[group], values[row]);
                    let (large, small) =
                        if sum.abs() >= value.abs() { (sum, value) } else { (value, sum) };
                    sums[group] = [sum + value, lost + ((large - (sum + value)) + small)];
                }
            }
            State::Vectors(sums, dimension) => {
                sums.resize(groups * *dimension, 0.0);
                let (axes, dimension) = vector_values(&arguments[0]);
                for (row, group, _) in rows {
                    let pairs = sums[group * dimension..]
                        .iter_mut()
                        .zip(&axes[row * dimension..][..dimension]);
                    pairs.for_each(|(sum, &axis)| *sum += f64::from(axis));
                }
            }
            State::Chosen(chosen) => {
                chosen.resize(groups, None);
                for (row, group, _) in rows {
                    let key = Value::of(&arguments[arguments.len() - 1], row);
                    if chosen[group].as_ref().is_none_or(|(_, best)| {
                        key.compare(best).map(AggregateKind::Extreme) == Some(self.kind)
                    }) {
                        chosen[group] = Some((Value::of(&arguments[0], row), key));
                    }
                }
            }
            State::Moments(moments) => {
                moments.resize(groups, Moments::default());
                let (xs, ys) = (numbers(&arguments[0]), numbers(&arguments[arguments.len() - 1]));
                for (row, group, count) in rows {
                    let (m, x, y) = (&mut moments[group], xs[row], ys[row]);
                    let (dx, dy) = (x - m.x, y - m.y);
                    (m.x, m.y) = (m.x + dx / count as f64, m.y + dy / count as f64);
                    (m.xx, m.xy, m.yy) =
                        (m.xx + dx * (x - m.x), m.xy + dx * (y - m.y), m.yy + dy * (y - m.y));
                }
            }
            State::All(all) => {
                all.resize(groups, Vec::new());
                let values = numbers(&arguments[0]);
                rows.for_each(|(row, group, _)| all[group].push(values[row]));
            }
            State::Texts(texts) => {
                texts.resize(groups, String::new());
                let separator = self.setting.as_ref().and_then(Value::as_str).unwrap_or(",");
                for (row, group, count) in rows {
                    texts[group].extend([
                        if count > 1 { separator } else { "" },
                        &Value::of(&arguments[0], row).to_string(),
                    ]);
                }
            }
        }
    }

    pub fn finish(mut self, groups: usize) -> Result<Vec<Value>> {
        self.counts.resize(groups, 0);
        let value = |(group, count): (usize, i64)| {
            let n = count as f64;
            Ok(match &mut self.state {
                State::None => count.into(),
                _ if count == 0 => Value::Null,
                State::Integers(sums) => i64::try_from(sums[group])
                    .map_err(|_| Error::invalid("the sum is too large for an integer"))?
                    .into(),
                State::Floats(sums) => {
                    let [sum, lost] = sums[group];
                    let sum = if sum.is_finite() { sum + lost } else { sum };
                    if self.kind == AggregateKind::Mean { sum / n } else { sum }.into()
                }
                State::Vectors(sums, dimension) => Value::Vector(
                    sums[group * *dimension..][..*dimension]
                        .iter()
                        .map(|sum| (sum / n) as f32)
                        .collect(),
                ),
                State::Chosen(chosen) => chosen[group].take().map(|chosen| chosen.0).into(),
                State::Moments(moments) => match (self.kind, &moments[group]) {
                    (AggregateKind::Variance { sample, root }, m) => {
                        (m.xx / (n - f64::from(sample))).powf(if root { 0.5 } else { 1.0 }).into()
                    }
                    (_, m) => (m.xy / (m.xx * m.yy).sqrt()).clamp(-1.0, 1.0).into(),
                },
                State::All(all) => quantile(
                    &mut all[group],
                    self.setting.as_ref().and_then(Value::as_f64).unwrap_or(0.5),
                )
                .into(),
                State::Texts(texts) => std::mem::take(&mut texts[group]).into(),
            })
        };
        self.counts.iter().copied().enumerate().map(value).collect()
    }
}

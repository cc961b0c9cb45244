//! The running state of each kind of aggregate, in arrays with an entry for each group.

use arrow::array::{ArrayRef, AsArray};
use arrow::datatypes::Int64Type;
use landql_core::value::{Type, numbers};
use landql_core::{Error, Result, Value};
use landql_learn::stats::quantile;

use super::mode::Tallies;
use super::pooling::Pool;
use crate::expr::{AggregateKind, Expr};

/// One aggregate's state for every group.
pub(super) struct Accumulator {
    kind: AggregateKind,
    /// The second argument, where that is a constant: a quantile's share, or a separator.
    parameter: Option<Value>,
    /// How many rows each group has had.
    counts: Vec<i64>,
    state: State,
}

enum State {
    CountOnly,
    /// Wide, so that only a sum that ends up too large is an error.
    IntegerSums(Vec<i128>),
    FloatSums(Vec<CompensatedSum>),
    Pool(Pool),
    Tallies(Tallies),
    Choices(Vec<Option<Choice>>),
    Moments(Vec<RunningMoments>),
    /// A quantile needs every value.
    Values(Vec<Vec<f64>>),
    Texts(Vec<String>),
}

impl Accumulator {
    pub fn new(kind: AggregateKind, arguments: &[Expr]) -> Result<Self> {
        let state = match (kind, arguments.first().map(|argument| argument.kind)) {
            (AggregateKind::Count, _) => State::CountOnly,
            (AggregateKind::Sum, Some(Type::Integer)) => State::IntegerSums(Vec::new()),
            (
                AggregateKind::Mean | AggregateKind::Variance { .. } | AggregateKind::Extreme(_),
                Some(Type::Vector(dimension)),
            ) if arguments.len() == 1 => State::Pool(Pool::new(kind, dimension)),
            (AggregateKind::Sum | AggregateKind::Mean, _) => State::FloatSums(Vec::new()),
            (AggregateKind::Extreme(_) | AggregateKind::First, _) => State::Choices(Vec::new()),
            (AggregateKind::Variance { .. } | AggregateKind::Correlation, _) => {
                State::Moments(Vec::new())
            }
            (AggregateKind::Quantile, _) => State::Values(Vec::new()),
            (AggregateKind::Mode, _) => State::Tallies(Tallies::new(arguments[0].kind)?),
            (AggregateKind::Concat, _) => State::Texts(Vec::new()),
        };
        let parameter = arguments.get(1).and_then(Expr::as_constant).cloned();
        Ok(Self { kind, parameter, counts: Vec::new(), state })
    }

    /// Adds pairs of a row and its group, of `groups` so far. No argument is null in those rows.
    pub fn add(
        &mut self,
        rows: &[(usize, usize)],
        groups: usize,
        arguments: &[ArrayRef],
    ) -> Result<()> {
        self.counts.resize(groups, 0);
        let counts = &mut self.counts;
        // Counts each row as it goes by, and gives the count so far, which some states need.
        let rows = rows.iter().map(|&(row, group)| {
            counts[group] += 1;
            (row, group, counts[group])
        });

        match &mut self.state {
            State::CountOnly => for _ in rows {},
            State::IntegerSums(sums) => {
                sums.resize(groups, 0);
                let values = arguments[0].as_primitive::<Int64Type>().values();
                for (row, group, _) in rows {
                    sums[group] += i128::from(values[row]);
                }
            }
            State::FloatSums(sums) => {
                sums.resize(groups, CompensatedSum::default());
                let values = numbers(&arguments[0]);
                for (row, group, _) in rows {
                    sums[group].add(values[row]);
                }
            }
            State::Pool(pool) => pool.add(rows, groups, &arguments[0]),
            State::Tallies(tallies) => {
                tallies.add(rows.map(|(row, group, _)| (row, group)), groups, &arguments[0])?
            }
            State::Choices(choices) => {
                choices.resize(groups, None);
                for (row, group, _) in rows {
                    let key = Value::of(&arguments[arguments.len() - 1], row);
                    if choices[group].as_ref().is_none_or(|best| best.loses_to(&key, self.kind)) {
                        choices[group] = Some(Choice { value: Value::of(&arguments[0], row), key });
                    }
                }
            }
            State::Moments(moments) => {
                moments.resize(groups, RunningMoments::default());
                // A variance has one argument, which is both x and y.
                let xs = numbers(&arguments[0]);
                let ys = numbers(&arguments[arguments.len() - 1]);
                for (row, group, count) in rows {
                    moments[group].add(xs[row], ys[row], count as f64);
                }
            }
            State::Values(lists) => {
                lists.resize(groups, Vec::new());
                let values = numbers(&arguments[0]);
                for (row, group, _) in rows {
                    lists[group].push(values[row]);
                }
            }
            State::Texts(texts) => {
                texts.resize(groups, String::new());
                let separator = self.parameter.as_ref().and_then(Value::as_str).unwrap_or(",");
                for (row, group, count) in rows {
                    if count > 1 {
                        texts[group] += separator;
                    }
                    texts[group] += &Value::of(&arguments[0], row).to_string();
                }
            }
        }
        Ok(())
    }

    /// The aggregate of each group.
    pub fn finish(mut self, groups: usize) -> Result<Vec<Value>> {
        // A query without keys has a group even if nothing was ever added.
        self.counts.resize(groups, 0);
        (0..groups).map(|group| self.take_result(group)).collect()
    }

    fn take_result(&mut self, group: usize) -> Result<Value> {
        let count = self.counts[group];
        let n = count as f64;

        Ok(match &mut self.state {
            State::CountOnly => count.into(),
            _ if count == 0 => Value::Null,
            State::IntegerSums(sums) => match i64::try_from(sums[group]) {
                Ok(sum) => sum.into(),
                Err(_) => return Err(Error::invalid("the sum is too large for an integer")),
            },
            State::FloatSums(sums) if self.kind == AggregateKind::Mean => {
                (sums[group].total() / n).into()
            }
            State::FloatSums(sums) => sums[group].total().into(),
            State::Pool(pool) => pool.result(group, n),
            State::Tallies(tallies) => tallies.commonest(group)?,
            State::Choices(choices) => choices[group].take().map(|choice| choice.value).into(),
            State::Moments(moments) => match self.kind {
                AggregateKind::Variance { sample, root } => {
                    let variance = moments[group].xx / (n - f64::from(sample));
                    variance.powf(if root { 0.5 } else { 1.0 }).into()
                }
                _ => moments[group].correlation().into(),
            },
            State::Values(lists) => {
                let share = self.parameter.as_ref().and_then(Value::as_f64).unwrap_or(0.5);
                quantile(&mut lists[group], share).into()
            }
            State::Texts(texts) => std::mem::take(&mut texts[group]).into(),
        })
    }
}

/// Neumaier's summation, which keeps what rounding loses and adds it back at the end.
#[derive(Clone, Default)]
struct CompensatedSum {
    sum: f64,
    lost: f64,
}

impl CompensatedSum {
    fn add(&mut self, value: f64) {
        let sum = self.sum + value;
        self.lost += if self.sum.abs() >= value.abs() {
            (self.sum - sum) + value
        } else {
            (value - sum) + self.sum
        };
        self.sum = sum;
    }

    fn total(&self) -> f64 {
        // Once the sum is infinite, what was lost is not a finite number either.
        if self.sum.is_finite() { self.sum + self.lost } else { self.sum }
    }
}

/// A value, and the key that it was chosen by.
#[derive(Clone)]
struct Choice {
    value: Value,
    key: Value,
}

impl Choice {
    /// Whether a later row with this key takes its place. None does on a tie, or for `first`.
    fn loses_to(&self, key: &Value, kind: AggregateKind) -> bool {
        matches!(kind, AggregateKind::Extreme(wanted) if key.compare(&self.key) == Some(wanted))
    }
}

/// Means and centred sums of products, updated by Welford's method.
#[derive(Clone, Default)]
struct RunningMoments {
    mean_x: f64,
    mean_y: f64,
    xx: f64,
    xy: f64,
    yy: f64,
}

impl RunningMoments {
    /// `count` includes this pair.
    fn add(&mut self, x: f64, y: f64, count: f64) {
        let dx = x - self.mean_x;
        let dy = y - self.mean_y;
        self.mean_x += dx / count;
        self.mean_y += dy / count;

        // Each product is of a difference from the old mean and one from the new.
        self.xx += dx * (x - self.mean_x);
        self.xy += dx * (y - self.mean_y);
        self.yy += dy * (y - self.mean_y);
    }

    fn correlation(&self) -> f64 {
        (self.xy / (self.xx * self.yy).sqrt()).clamp(-1.0, 1.0)
    }
}

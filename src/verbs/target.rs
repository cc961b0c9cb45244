//! What a model predicts: an amount, an angle, or one of some labelled classes.

use std::collections::BTreeSet;

use rkyv::{Archive, Deserialize, Serialize};

use super::Series;
use crate::exec::{Expr, Pieces};
use crate::models::Kind;
use crate::value::Type;
use crate::words::counted;
use crate::{Error, Result, Value};

/// An integer column with no more values than this may be classes rather than amounts.
const FEW_VALUES: usize = 20;

const MOST_CLASSES: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Archive, Serialize, Deserialize)]
pub(super) enum Label {
    Boolean(bool),
    Integer(i64),
    Text(String),
}

#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) struct Target {
    pub name: String,
    pub kind: Kind,
    /// Its classes in order, if it has any.
    pub labels: Vec<Label>,
}

/// What the targets of a statement are taken to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Task {
    Regress,
    Classify,
    /// Amounts, but for any that may as well be classes.
    Unstated,
}

impl Label {
    pub fn of(value: Value) -> Option<Self> {
        match value {
            Value::Boolean(flag) => Some(Self::Boolean(flag)),
            Value::Text(text) => Some(Self::Text(text)),
            other => other.as_i64().map(Self::Integer),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Boolean(flag) => (*flag).into(),
            Self::Integer(number) => (*number).into(),
            Self::Text(text) => text.as_str().into(),
        }
    }

    /// The type of a result column that holds the labels of columns of these types.
    pub fn common(kinds: impl Iterator<Item = Type>) -> Type {
        let kinds = kinds.map(|kind| if kind.is_number() { Type::Integer } else { kind });
        kinds.reduce(|a, b| if a == b { a } else { Type::Text }).unwrap_or(Type::Text)
    }
}

impl Target {
    pub fn measure(series: &Series) -> Self {
        let kind = if series.variable().circular { Kind::Angle } else { Kind::Amount };
        Self { name: series.name.clone(), kind, labels: Vec::new() }
    }

    /// A series as it is among some rows, `measured` of which have it. The inner error says why it
    /// cannot be a target.
    pub fn survey(
        series: &Series,
        task: Task,
        pieces: &Pieces,
        measured: usize,
    ) -> Result<Result<Self>> {
        Self::judge(series, task, measured, |most| labels(&series.expr, pieces, most))
    }

    /// How many of a series' values tell whether it can be a target, if any do.
    pub fn labels_wanted(series: &Series, task: Task) -> Option<usize> {
        match task {
            Task::Classify => Some(MOST_CLASSES),
            Task::Unstated if series.expr.kind != Type::Float => Some(FEW_VALUES),
            _ => None,
        }
    }

    /// The same as a survey, given a way to list the [`labels`].
    pub fn judge(
        series: &Series,
        task: Task,
        measured: usize,
        labels: impl FnOnce(usize) -> Result<Option<Vec<Label>>>,
    ) -> Result<Result<Self>> {
        let Series { name, expr, .. } = series;
        let refuse = |why: String, help| Ok(Err(Error::invalid(why).help(help).at(expr.span)));
        let Some(most) = Self::labels_wanted(series, task) else {
            return Ok(Ok(Self::measure(series)));
        };
        match (task, labels(most)?) {
            (Task::Classify, None) => refuse(
                format!("{name} has fractions, so its values are no classes"),
                "model it as an amount, with ridge, forest or knn",
            ),
            (Task::Classify, Some(labels)) if labels.len() > most => refuse(
                format!("{name} has more than {most} classes"),
                "merge some with CASE, or pick some with WHERE",
            ),
            (Task::Classify, Some(labels)) if labels.len() < 2 => refuse(
                format!(
                    "{name} has {}, and a model needs two classes",
                    counted(labels.len(), "value")
                ),
                "label some rows of another class",
            ),
            (Task::Classify, Some(labels)) => Ok(Ok(Self {
                name: name.clone(),
                kind: Kind::Classes(labels.len() as u32),
                labels,
            })),
            (_, Some(labels)) if labels.len() <= most && measured >= 2 * labels.len().max(1) => {
                refuse(
                    format!(
                        "{name} has only {}, which may be classes and not amounts, \
                        so it needs the option task",
                        counted(labels.len(), "value")
                    ),
                    "say which, with OPTIONS (task = 'classify') or OPTIONS (task = 'regress')",
                )
            }
            _ => Ok(Ok(Self::measure(series))),
        }
    }
}

/// A column's values in order, stopping once there are more than `most`; `None` if any is a
/// fraction.
pub(super) fn labels(expr: &Expr, pieces: &Pieces, most: usize) -> Result<Option<Vec<Label>>> {
    let mut labels = BTreeSet::new();
    for piece in 0..pieces.count() {
        let values = expr.evaluate(&pieces.read(piece, [expr])?)?;
        for value in (0..values.len())
            .map(|row| Value::of(&values, row))
            .filter(|value| *value != Value::Null)
        {
            let Some(label) = Label::of(value) else { return Ok(None) };
            labels.insert(label);
        }
        if labels.len() > most {
            break;
        }
    }
    Ok(Some(labels.into_iter().collect()))
}

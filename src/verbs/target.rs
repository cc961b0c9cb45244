//! What a model predicts: an amount, an angle, or one of some labelled classes.

use landql_core::value::Type;
use landql_core::variables::names_classes;
use landql_core::words::counted;
use landql_core::{Error, Result, Value};
use landql_learn::models::{Kind, behave_as_codes};
use rkyv::{Archive, Deserialize, Serialize};

use super::Series;
use super::sample::Sample;

/// A column of whole numbers with no more values than this may as well be classes as amounts.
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

/// A way to look at the values of a series, wherever its rows are.
pub(super) trait Values {
    /// Its values in order, or else more than `most` of them; `None` if any is a fraction.
    fn labels(&self, most: usize) -> Result<Option<Vec<Label>>>;

    /// A few of its rows, with it as their one column.
    fn sample(&self) -> Result<Sample>;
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

    /// How many of a series' values tell whether it can be a target, if any do.
    pub fn labels_wanted(series: &Series, task: Task) -> Option<usize> {
        match task {
            Task::Classify => Some(MOST_CLASSES),
            // Floats with a unit or a role are amounts, even if they all happen to be whole.
            Task::Unstated if series.expr.kind == Type::Float && is_named_as_amount(series) => None,
            Task::Unstated => Some(FEW_VALUES),
            Task::Regress => None,
        }
    }

    /// A series as it is among some rows, `measured` of which have it. The inner error says why it
    /// cannot be a target.
    pub fn judge(
        series: &Series,
        task: Task,
        measured: usize,
        values: &dyn Values,
    ) -> Result<Result<Self>> {
        let Series { name, expr, .. } = series;
        let refuse = |why: String, help| Ok(Err(Error::invalid(why).help(help).at(expr.span)));
        let Some(most) = Self::labels_wanted(series, task) else {
            return Ok(Ok(Self::measure(series)));
        };
        match (task, values.labels(most)?) {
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
            (_, Some(labels)) => match reason_to_doubt(series, measured, labels.len(), values)? {
                Some(reason) => refuse(
                    format!(
                        "{name} {reason}, which may be classes and not amounts, \
                        so it needs the option task"
                    ),
                    "say which, with OPTIONS (task = 'classify') or OPTIONS (task = 'regress')",
                ),
                None => Ok(Ok(Self::measure(series))),
            },
            (_, None) => Ok(Ok(Self::measure(series))),
        }
    }
}

fn is_named_as_amount(series: &Series) -> bool {
    let variable = series.variable();
    variable.unit.is_some() || variable.role.is_some_and(|role| role != "land_cover")
}

/// Why a series of whole numbers may be the codes of classes, if it may. It has at least
/// `distinct` values.
fn reason_to_doubt(
    series: &Series,
    measured: usize,
    distinct: usize,
    values: &dyn Values,
) -> Result<Option<String>> {
    let values_recur = measured >= 2 * distinct.max(1);
    let is_constant_float = distinct <= 1 && series.expr.kind == Type::Float;
    if distinct <= FEW_VALUES && values_recur && !is_constant_float {
        return Ok(Some(format!("has only {}", counted(distinct, "value"))));
    }
    if is_named_as_amount(series) {
        return Ok(None);
    }
    if names_classes(&series.name) || series.variable().role == Some("land_cover") {
        return Ok(Some("is named like codes and has whole numbers".into()));
    }
    if distinct <= FEW_VALUES {
        return Ok(None);
    }

    let Sample { data, at, .. } = values.sample()?;
    let are_codes = behave_as_codes(&data.columns[0], data.embeddings(), &at.points);
    Ok(are_codes.then(|| "has whole numbers in no order that the embeddings share".into()))
}

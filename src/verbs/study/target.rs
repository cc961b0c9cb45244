//! What a model predicts: an amount, an angle, or one of some labelled classes.
//!
//! Whole numbers may be either amounts or the codes of classes. Where the user has not said which
//! and there is reason to doubt, the column is refused rather than guessed at.

use std::collections::{BTreeMap, BTreeSet};

use arrow::buffer::BooleanBuffer;
use landql_core::value::Type;
use landql_core::variables::{is_role_of_classes, names_classes};
use landql_core::words::{counted, excerpt, list};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Expr, Pieces};
use landql_grammar::quote_name;
use landql_learn::models::{TargetKind, behave_as_codes, draw};
use rkyv::{Archive, Deserialize, Serialize};

use crate::verbs::sampling::{ArrayColumns, Label, RowArrays, Series, ValueColumn};

/// A column of whole numbers with no more values than this may as well be classes as amounts.
pub(crate) const FEW_VALUES: usize = 20;

const MOST_CLASSES: usize = 256;

/// The most sets of labels that are spelt alike that a note names.
const MOST_NAMED: usize = 3;

/// The rows that show whether whole numbers behave as codes.
pub(super) const CODE_TEST_ROWS: usize = 1000;

#[derive(Clone, Archive, Serialize, Deserialize)]
pub(crate) struct Target {
    pub name: String,
    pub kind: TargetKind,
    /// Its classes in order, if it has any.
    pub labels: Vec<Label>,
}

/// What the targets of a statement are taken to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LearningTask {
    Regress,
    Classify,
    /// Amounts, but for any that may as well be classes.
    Unstated,
}

/// A column's distinct values, or enough of them to show that there are too many.
#[derive(Clone, Default, Archive, Serialize, Deserialize)]
pub(super) struct DistinctValues {
    labels: Vec<Label>,
    has_fractions: bool,
}

impl DistinctValues {
    /// Reads a column until it has more than `most` values, or a fraction. `None` reads nothing.
    pub fn read(column: &Expr, pieces: &Pieces, most: Option<usize>) -> Result<Self> {
        let Some(most) = most else { return Ok(Self::default()) };
        let mut labels = BTreeSet::new();
        for piece in 0..pieces.count() {
            let values = column.evaluate(&pieces.read(piece, [column])?)?;
            for row in 0..values.len() {
                let value = Value::of(&values, row);
                if value == Value::Null {
                    continue;
                }
                let Some(label) = Label::of(value) else {
                    return Ok(Self { labels: Vec::new(), has_fractions: true });
                };
                labels.insert(label);
            }
            if labels.len() > most {
                break;
            }
        }
        Ok(Self { labels: labels.into_iter().take(most + 1).collect(), has_fractions: false })
    }

    pub fn merge(&mut self, other: Self) {
        self.has_fractions |= other.has_fractions;
        self.labels.extend(other.labels);
        self.labels.sort();
        self.labels.dedup();
        // That is too many for any purpose.
        self.labels.truncate(MOST_CLASSES + 1);
    }
}

impl Target {
    /// A series as an amount or an angle.
    pub fn amount(series: &Series) -> Self {
        let kind = if series.variable().circular { TargetKind::Angle } else { TargetKind::Amount };
        Self { name: series.name.clone(), kind, labels: Vec::new() }
    }

    /// How to read its values from a column.
    pub(super) fn column(&self, expr: &Expr) -> ValueColumn {
        ValueColumn { expr: expr.clone(), labels: self.labels.clone() }
    }

    /// Notes any labels that differ only in case or in the spaces round them. They stay apart, as
    /// they may be meant to: `BWh` and `Bwh` could be two codes.
    pub(super) fn note_alike_labels(&self, context: &Context) {
        let mut spellings: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for label in &self.labels {
            if let Label::Text(text) = label {
                let merged = text.trim_matches(' ').to_lowercase();
                spellings.entry(merged).or_default().push(Value::from(excerpt(text, 40)).literal());
            }
        }
        spellings.retain(|_, alike| alike.len() > 1);
        if spellings.is_empty() {
            return;
        }

        let mut named: Vec<String> =
            spellings.values().take(MOST_NAMED).map(|alike| list(alike, "and")).collect();
        if spellings.len() > MOST_NAMED {
            named.push(format!("and {} more", spellings.len() - MOST_NAMED));
        }
        let parts: Vec<_> = self.name.split('.').map(quote_name).collect();
        context.note(format!(
            "{} has labels that differ only in case or in spaces round them, and each is a class \
            of its own: {}; to merge them, select lower(trim({})) in a subquery",
            self.name,
            named.join("; "),
            parts.join(".")
        ));
    }

    /// How many of a series' values tell whether it can be a target, if any do.
    pub(super) fn values_wanted(series: &Series, task: LearningTask) -> Option<usize> {
        // Floats with a unit or a role are amounts, even if they all happen to be whole.
        let is_surely_amount = || series.expr.kind == Type::Float && is_named_as_amount(series);
        match task {
            LearningTask::Classify => Some(MOST_CLASSES),
            LearningTask::Unstated if !is_surely_amount() => Some(FEW_VALUES),
            _ => None,
        }
    }

    /// A series as it is among some rows, `measured` of which have it. `sample` reads a few of
    /// those, if that is the only way to tell. The inner error says why it cannot be a target.
    pub(super) fn judge(
        series: &Series,
        task: LearningTask,
        measured: usize,
        values: &DistinctValues,
        sample: impl FnOnce() -> Result<RowArrays>,
    ) -> Result<Result<Self>> {
        if task == LearningTask::Classify {
            return Ok(Self::classes(series, values).map_err(|error| error.at(series.expr.span)));
        }
        if Self::values_wanted(series, task).is_none() || values.has_fractions {
            return Ok(Ok(Self::amount(series)));
        }

        let Some(reason) = reason_to_doubt(series, measured, values.labels.len(), sample)? else {
            return Ok(Ok(Self::amount(series)));
        };
        let message = format!(
            "{} {reason}, which may be classes and not amounts, so it needs the option task",
            series.name
        );
        Ok(Err(Error::invalid(message)
            .help("say which, with OPTIONS (task = 'classify') or OPTIONS (task = 'regress')")
            .at(series.expr.span)))
    }

    fn classes(Series { name, .. }: &Series, values: &DistinctValues) -> Result<Self> {
        let count = values.labels.len();
        if values.has_fractions {
            let message = format!("{name} has fractions, so its values are no classes");
            Err(Error::invalid(message).help("model it as an amount, with ridge, forest or knn"))
        } else if count > MOST_CLASSES {
            let message = format!("{name} has more than {MOST_CLASSES} classes");
            Err(Error::invalid(message).help("merge some with CASE, or pick some with WHERE"))
        } else if count < 2 {
            let values = counted(count, "value");
            let message = format!("{name} has {values}, and a model needs two classes");
            Err(Error::invalid(message).help("label some rows of another class"))
        } else {
            let labels = values.labels.clone();
            Ok(Self { name: name.clone(), kind: TargetKind::Classes(count as u32), labels })
        }
    }
}

pub(crate) fn is_named_as_amount(series: &Series) -> bool {
    let variable = series.variable();
    variable.unit.is_some() || variable.role.is_some_and(|role| !is_role_of_classes(role))
}

/// Why a series of whole numbers may be the codes of classes, if it may. It has at least
/// `distinct` values.
fn reason_to_doubt(
    series: &Series,
    measured: usize,
    distinct: usize,
    sample: impl FnOnce() -> Result<RowArrays>,
) -> Result<Option<String>> {
    let values_recur = measured >= 2 * distinct.max(1);
    let is_constant_float = distinct <= 1 && series.expr.kind == Type::Float;
    if distinct <= FEW_VALUES && values_recur && !is_constant_float {
        return Ok(Some(format!("has only {}", counted(distinct, "value"))));
    }
    if is_named_as_amount(series) {
        return Ok(None);
    }
    if names_classes(&series.name) || series.variable().role.is_some_and(is_role_of_classes) {
        return Ok(Some("is named like codes and has whole numbers".into()));
    }
    if distinct <= FEW_VALUES {
        return Ok(None);
    }

    let RowArrays { data, locations, .. } = sample()?;
    let are_codes = behave_as_codes(&data.columns[0], data.embeddings(), &locations.points);
    Ok(are_codes.then(|| "has whole numbers in no order that the embeddings share".into()))
}

/// What the test for codes reads: a series, with the embedding and the place among some columns.
pub(super) fn code_test_columns(series: &Series, columns: &ArrayColumns) -> ArrayColumns {
    let mut columns =
        ArrayColumns { values: vec![ValueColumn::amounts(series)], ..columns.clone() };
    columns.location.group = None;
    columns
}

/// The few of the rows that are `present`, among some that are at hand, that the test reads.
pub(super) fn code_test_rows(pieces: &Pieces, present: &BooleanBuffer) -> Result<Pieces> {
    let mut is_picked = vec![false; present.len()];
    for row in draw(present.set_indices().collect(), CODE_TEST_ROWS, 0) {
        is_picked[row] = true;
    }
    pieces.only(&is_picked.into())
}

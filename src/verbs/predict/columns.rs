//! The columns that `PREDICT` adds to a row: their names and types, and their arrays.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, Int64Array, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use landql_core::value::Type::{self, Boolean, Float, Integer, Text};
use landql_core::value::{MOST_COLUMNS, floats};
use landql_core::variables::{CLASS, Comment};
use landql_core::words::{UniqueNames, grouped};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Field, Plan};
use landql_learn::models::Uncertainty;
use rkyv::{Archive, Deserialize, Serialize};

use crate::verbs::followed_by;
use crate::verbs::sampling::{Label, RowArrays};
use crate::verbs::study::Target;
use crate::verbs::study::predictor::{Detail, Predictions};

/// The most characters of a label that go into the name of its column.
const MOST_NAME_CHARACTERS: usize = 50;

/// Stands for the index of a label in a row that has none.
const NO_CLASS: u32 = u32::MAX;

/// Those of one statement, in order.
#[derive(Clone, Archive, Serialize, Deserialize)]
pub(super) struct AddedColumns {
    /// The type of the labels, if classes are predicted.
    label_type: Option<Type>,
    columns: Vec<(String, Column)>,
}

#[derive(Clone, PartialEq, Archive, Serialize, Deserialize)]
enum Column {
    Variable,
    Measured,
    Predicted,
    Low,
    High,
    Probability,
    Applicable,
    Fold,
    ProbabilityOf(Label),
}

impl AddedColumns {
    pub fn new(label_type: Option<Type>) -> Self {
        let mut columns = vec![
            ("variable", Column::Variable),
            ("measured", Column::Measured),
            ("predicted", Column::Predicted),
        ];
        match label_type {
            Some(_) => columns.push(("probability", Column::Probability)),
            None => columns.extend([("low", Column::Low), ("high", Column::High)]),
        }
        columns.extend([("applicable", Column::Applicable), ("fold", Column::Fold)]);

        let columns = columns.into_iter().map(|(name, column)| (name.into(), column)).collect();
        Self { label_type, columns }
    }

    /// Adds one for the probability of each class that any target has.
    pub fn add_probabilities(&mut self, targets: &[Target], context: &Context) -> Result<()> {
        let labels: BTreeSet<&Label> = targets.iter().flat_map(|target| &target.labels).collect();
        if self.columns.len() + labels.len() > MOST_COLUMNS {
            let classes = grouped(labels.len());
            let message = format!("{classes} classes are too many for a column each");
            return Err(Error::invalid(message).help("predict fewer variables at a time"));
        }

        let mut names = UniqueNames::default();
        for label in labels {
            let wanted = probability_name(label);
            let name = names.claim(&wanted);
            if name != wanted {
                let label = label.value().literal();
                context.note(format!("the probability of {label} is {name}, as {wanted} is taken"));
            }
            self.columns.push((name, Column::ProbabilityOf(label.clone())));
        }
        Ok(())
    }

    pub fn names_and_types(&self) -> Vec<(&str, Type)> {
        let kind = |column: &Column| match column {
            Column::Variable => Text,
            Column::Measured | Column::Predicted => self.label_type.unwrap_or(Float),
            Column::Applicable => Boolean,
            Column::Fold => Integer,
            Column::Low | Column::High | Column::Probability | Column::ProbabilityOf(_) => Float,
        };
        self.columns.iter().map(|(name, column)| (name.as_str(), kind(column))).collect()
    }

    /// The columns of some rows, and then these.
    pub fn fields_after(&self, rows: &Plan) -> Vec<Field> {
        let mut fields = followed_by(rows, &self.names_and_types());

        // Nothing else would tell a map that whole numbers are the codes of classes.
        for (field, (_, column)) in fields[rows.fields.len()..].iter_mut().zip(&self.columns) {
            if self.label_type.is_some() && matches!(column, Column::Measured | Column::Predicted) {
                let comment = Comment { role: Some(CLASS.into()), ..Comment::default() };
                field.comment = Some(comment.into());
            }
        }
        fields
    }

    /// What must be worked out for the `needed` ones.
    pub fn detail(&self, needed: &[bool]) -> Detail {
        let mut detail = Detail::default();
        for ((_, column), _) in self.columns.iter().zip(needed).filter(|(_, is_needed)| **is_needed)
        {
            let uncertainty = match column {
                Column::Low | Column::High | Column::Probability => Uncertainty::OfValue,
                Column::ProbabilityOf(_) => Uncertainty::OfEveryClass,
                _ => Uncertainty::None,
            };
            detail.uncertainty = detail.uncertainty.max(uncertainty);
            detail.applicable |= *column == Column::Applicable;
        }
        detail
    }

    /// The arrays of the `needed` ones, with a row for each target of each row.
    pub fn arrays(
        &self,
        needed: &[bool],
        targets: &[Target],
        rows: &RowArrays,
        predictions: &[Predictions],
    ) -> Result<Vec<Option<ArrayRef>>> {
        type Part = fn(&Predictions) -> &[f64];
        let column_of = |part: Part| interleave(predictions.iter().map(part).collect());
        let values = |part: Part| match self.label_type {
            Some(kind) => class_labels(predictions.iter().map(part), &rows.labels, kind),
            None => Ok(floats(column_of(part), None)),
        };
        let interval_end = |sign: f64| {
            let mut ends = column_of(|target| &target.values);
            for (end, radius) in ends.iter_mut().zip(column_of(|target| &target.radii)) {
                *end += sign * radius;
            }
            floats(ends, None)
        };

        let array = |column: &Column| -> Result<ArrayRef> {
            Ok(match column {
                Column::Variable => {
                    target_names(targets, targets.len() * predictions[0].values.len())?
                }
                Column::Measured => values(|target| &target.measured)?,
                Column::Predicted => values(|target| &target.values)?,
                Column::Low => interval_end(-1.0),
                Column::High => interval_end(1.0),
                Column::Probability => floats(column_of(|target| &target.probabilities), None),
                Column::Applicable => {
                    let by_target = predictions.iter().map(|target| &target.applicable[..]);
                    flags(&interleave(by_target.collect()))
                }
                Column::Fold => {
                    let folds =
                        interleave(predictions.iter().map(|target| &target.folds[..]).collect());
                    Arc::new(
                        folds.into_iter().map(|fold| fold.map(i64::from)).collect::<Int64Array>(),
                    )
                }
                Column::ProbabilityOf(label) => class_probabilities(label, targets, predictions),
            })
        };

        let mut arrays = Vec::with_capacity(self.columns.len());
        for ((_, column), &is_needed) in self.columns.iter().zip(needed) {
            arrays.push(is_needed.then(|| array(column)).transpose()?);
        }
        Ok(arrays)
    }
}

/// For each row in turn, its entry in each target's list.
fn interleave<T: Copy>(by_target: Vec<&[T]>) -> Vec<T> {
    if let [only] = by_target[..] {
        return only.to_vec();
    }
    let rows = 0..by_target[0].len();
    rows.flat_map(|row| by_target.iter().map(move |entries| entries[row])).collect()
}

/// Arrow's own conversion sets a bit at a time, which takes longer than a linear model does.
fn flags(flags: &[Option<bool>]) -> ArrayRef {
    let values = BooleanBuffer::collect_bool(flags.len(), |row| flags[row] == Some(true));
    let is_known = flags.contains(&None).then(|| flags.iter().map(Option::is_some).collect());
    Arc::new(BooleanArray::new(values, is_known))
}

/// `probability_winter_wheat` for 'Winter wheat': a name that needs no quotes.
fn probability_name(label: &Label) -> String {
    let text = match label {
        Label::Integer(code) if *code < 0 => format!("minus {}", code.unsigned_abs()),
        _ => label.value().to_string().to_lowercase(),
    };
    let start: String = text.chars().take(MOST_NAME_CHARACTERS).collect();
    let words: Vec<&str> = start
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();

    let name = if words.is_empty() { "class".into() } else { words.join("_") };
    format!("probability_{name}")
}

/// The targets' names, over and over.
fn target_names(targets: &[Target], rows: usize) -> Result<ArrayRef> {
    let names: Vec<Value> = targets.iter().map(|target| target.name.as_str().into()).collect();
    let indexes = UInt32Array::from_iter_values((0..targets.len() as u32).cycle().take(rows));
    Ok(take(&Text.array(names.iter()), &indexes, None)?)
}

/// The labels of each target's classes, for each row in turn, in a column of some type.
fn class_labels<'a>(
    classes_of_target: impl Iterator<Item = &'a [f64]>,
    labels_of_target: &[Vec<Label>],
    kind: Type,
) -> Result<ArrayRef> {
    let mut labels = Vec::new();
    let mut indexes_of_target: Vec<Vec<u32>> = Vec::new();
    for (classes, of_target) in classes_of_target.zip(labels_of_target) {
        let known = 0.0..of_target.len() as f64;
        let first = labels.len() as u32;
        let index =
            |class: &f64| if known.contains(class) { first + *class as u32 } else { NO_CLASS };
        indexes_of_target.push(classes.iter().map(index).collect());

        labels.extend(of_target.iter().map(|label| match label.value() {
            value if value.kind() == kind => value,
            value if kind == Text => value.to_string().into(),
            _ => Value::Null,
        }));
    }

    let indexes = interleave(indexes_of_target.iter().map(Vec::as_slice).collect());
    let has_class = indexes
        .contains(&NO_CLASS)
        .then(|| indexes.iter().map(|&index| index != NO_CLASS).collect());
    Ok(take(&kind.array(labels.iter()), &UInt32Array::new(indexes.into(), has_class), None)?)
}

/// The probability of a class, which is null for a target that does not have it.
fn class_probabilities(label: &Label, targets: &[Target], predictions: &[Predictions]) -> ArrayRef {
    let missing = vec![f64::NAN; predictions[0].values.len()];
    let mut by_target = Vec::new();
    for (target, predictions) in targets.iter().zip(predictions) {
        let class = target.labels.binary_search(label);
        by_target.push(class.map_or(&missing[..], |class| &predictions.of_classes[class][..]));
    }
    floats(interleave(by_target), None)
}

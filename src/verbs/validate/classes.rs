//! `VALIDATE ... BY CLASS` and `BY CONFUSION`, which both come from the confusion matrix of the
//! out-of-fold predictions.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::{Context, Error, Result, Value};
use landql_grammar::ast::Name;
use landql_learn::models::Score;

use super::{HELD_OUT, note_lone_classes, scope};
use crate::verbs::ValueRows;
use crate::verbs::sampling::Label;
use crate::verbs::study::{LearningTask, Purpose, Study, Target};

/// What follows `BY`.
#[derive(Clone, Copy)]
pub(super) enum Breakdown {
    Class,
    Confusion,
}

pub(super) fn require_classes(study: &Study) -> Result<()> {
    if study.task == LearningTask::Classify {
        return Ok(());
    }
    Err(Error::invalid("BY scores classes, and task = 'regress' asks for amounts")
        .help("leave out one of the two"))
}

fn label_type(study: &Study) -> Type {
    Label::common_type(study.targets.iter().map(|target| target.expr.kind))
}

impl Breakdown {
    pub fn named(name: &Name) -> Result<Self> {
        if name.is("class") {
            Ok(Self::Class)
        } else if name.is("confusion") {
            Ok(Self::Confusion)
        } else {
            let message = format!("VALIDATE has no BY {}", name.text);
            Err(Error::unknown(message, &name.text, ["CLASS", "CONFUSION"]).at(name.span))
        }
    }

    fn own_columns(self, label: Type) -> Vec<(&'static str, Type)> {
        match self {
            Self::Class => vec![
                ("class", label),
                ("n", Integer),
                ("precision", Float),
                ("recall", Float),
                ("f1", Float),
            ],
            Self::Confusion => vec![("measured", label), ("predicted", label), ("n", Integer)],
        }
    }

    /// All that the result of any study may have.
    pub fn every_column(self) -> Vec<(&'static str, Type)> {
        [vec![("variable", Text), ("scope", Text)], self.own_columns(Text)].concat()
    }

    pub fn columns(self, study: &Study) -> Vec<(&'static str, Type)> {
        let mut columns = heading(study, ("variable", Text), ("scope", Text));
        columns.extend(self.own_columns(label_type(study)));
        columns
    }

    pub fn run(self, study: &Study, context: &Arc<Context>) -> Result<ValueRows> {
        let mut rows_of_target = vec![Vec::new(); study.targets.len()];
        let failures = study.fit_each_set(Purpose::Validate, context, |fits| {
            let set = &fits.set;
            set.layout.note(context);
            for (member, target) in set.targets.iter().enumerate() {
                let in_folds = &fits.fold_scores[member];
                let held_out = &fits.held_out_scores[member];
                note_accuracy(target, in_folds, held_out, context);

                for (scope, score) in [(scope(&set.layout.units), in_folds), (HELD_OUT, held_out)] {
                    let first = heading(study, Value::from(target.name.as_str()), scope.into());
                    for row in self.rows(target, score, label_type(study)) {
                        rows_of_target[set.indexes[member]].push([first.clone(), row].concat());
                    }
                }
            }
            note_lone_classes(&set.targets, &fits.fold_scores, context);
        })?;

        let any_fitted = rows_of_target.iter().any(|rows| !rows.is_empty());
        failures.note_or_fail(any_fitted, context).map_err(help_with_amounts)?;
        Ok(rows_of_target.into_iter().flatten().collect())
    }

    /// The values of [`own_columns`](Self::own_columns).
    fn rows(self, target: &Target, score: &Score, label_type: Type) -> ValueRows {
        // Targets of different types share a column of text.
        let label = |class: usize| match target.labels[class].value() {
            value if label_type == Text => value.to_string().into(),
            value => value,
        };
        let count = |rows: u64| Value::from(rows as i64);

        let mut rows = Vec::new();
        match self {
            Self::Class => {
                for (class, counts) in score.confusion.classes() {
                    let mut row = vec![label(class), count(counts.measured)];
                    row.extend([counts.precision(), counts.recall(), counts.f1()].map(Value::from));
                    rows.push(row);
                }
            }
            Self::Confusion => {
                for (measured, predicted, n) in score.confusion.pairs() {
                    rows.push(vec![label(measured), label(predicted), count(n)]);
                }
            }
        }
        rows
    }
}

/// What a row starts with: its variable and its scope, but each only if the result has several.
fn heading<T>(study: &Study, variable: T, scope: T) -> Vec<T> {
    let variable = (study.targets.len() > 1).then_some(variable);
    let scope = study.design.has_hold_out().then_some(scope);
    variable.into_iter().chain(scope).collect()
}

fn note_accuracy(target: &Target, in_folds: &Score, held_out: &Score, context: &Context) {
    let mut note = format!("the overall accuracy of {} is {:.3}", target.name, in_folds.skill);
    let [low, high] = in_folds.skill_interval;
    if !low.is_nan() {
        note += &format!(" (95% interval {low:.3} to {high:.3})");
    }
    if held_out.n > 0 {
        note += &format!(" in the folds, and {:.3} in the held-out rows", held_out.skill);
    }
    context
        .note(format!("{note}; always giving the commonest class gets {:.3}", in_folds.baseline));
}

/// Only its values show that a column of floats has amounts, and the study does not know of `BY`.
fn help_with_amounts(error: Error) -> Error {
    if !error.message().ends_with("are no classes") {
        return error;
    }
    error.help("leave out BY to score it as an amount, or make classes of it with CASE")
}

//! `PREDICT`: each row's estimates, from a fit that has not seen the row's own measurement or region.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BooleanArray, Int64Array, StringArray, UInt32Array};
use landql_grammar::ast;
use rayon::prelude::*;

use super::fitted::{Fitted, Prediction};
use super::sample::{Sample, Wanted};
use super::study::Study;
use crate::context::Context;
use crate::exec::{Batch, Batches, Expr, Field, Needed, Operator, Plan, Scan, once};
use crate::plan::{Planner, Scope, no_rows};
use crate::value::Type::{self, Boolean, Float, Integer, Text};
use crate::value::floats;
use crate::variables::Variable;
use crate::words::grouped;
use crate::{Error, Result, Value};

const COLUMNS: [(&str, Type); 7] = [
    ("variable", Text),
    ("measured", Float),
    ("predicted", Float),
    ("low", Float),
    ("high", Float),
    ("applicable", Boolean),
    ("fold", Integer),
];
const APPLICABLE: usize = 5;

/// The most rows that an anchor may pool.
const MOST_POOLED: usize = 1_000_000;

/// Rows to predict, and where to find in them what a study needs.
pub(super) struct Subjects {
    pub plan: Plan,
    wanted: Wanted,
    /// Each target's measurement, or null where these rows lack it.
    measured: Vec<Expr>,
}

impl Subjects {
    pub fn new(planner: &Planner, plan: Plan, study: &Study) -> Result<Self> {
        let (scope, trained) = (Scope::new(planner, &plan.fields), &study.sampler);
        let (embedding, dimension) = scope.embedding("a prediction")?;
        if let Some(expected) = trained
            .wanted
            .embedding
            .and_then(|column| trained.plan.fields[column].kind.dimension())
            .filter(|&expected| expected != dimension)
        {
            return Err(Error::invalid(format!(
                "the model is fitted on {expected} axes, but these rows have {dimension}"
            )));
        }
        let same =
            |name: &str| plan.position(name).map(|column| Expr::column(&plan.fields, column));
        let measured = study.targets.iter().map(|target| {
            same(&target.name)
                .filter(|column| column.kind != Text)
                .unwrap_or(Expr::constant(Value::Null))
        });
        let group = trained
            .wanted
            .group
            .as_ref()
            .and_then(|group| same(&trained.plan.fields[group.columns().next()?].name));
        let (measured, wanted) = (
            measured.collect(),
            Wanted {
                embedding: Some(embedding),
                coordinates: scope.coordinates(),
                year: plan.position("year"),
                group,
            },
        );
        drop(scope);
        let present =
            plan.as_scan().is_none().then(|| Expr::column(&plan.fields, embedding).not_null());
        Ok(Self { plan: plan.filtered(present.into_iter().collect()), wanted, measured })
    }

    fn run(&self, needed: &[bool], context: &Arc<Context>) -> Result<Batches> {
        self.plan.run(
            &self
                .wanted
                .needed(&self.plan, &self.measured)
                .iter()
                .zip(needed)
                .map(|(a, b)| a | b)
                .collect(),
            context,
        )
    }

    fn arrays(&self, batch: &Batch) -> Result<Sample> {
        let mut sample = Sample::default();
        sample.add(batch, &self.wanted, &self.measured).map(|()| sample)
    }

    /// All the rows of an anchor: with the needed columns, and as arrays.
    pub fn gather(&self, needed: &[bool], context: &Arc<Context>) -> Result<(Batch, Sample)> {
        let (mut batches, mut rows) = (Vec::new(), 0);
        for batch in self.run(needed, context)? {
            rows += batch.as_ref().map_or(0, |batch| batch.rows);
            if rows > MOST_POOLED {
                return Err(Error::invalid(format!(
                    "an anchor pools at most {} rows here",
                    grouped(MOST_POOLED)
                )));
            }
            batches.push(batch?);
        }
        let all = Batch::concat(&batches)?.filter(|all| all.rows > 0).ok_or_else(no_rows)?;
        self.arrays(&all).map(|arrays| (all.only(needed), arrays))
    }
}

struct Predict {
    study: Study,
    subjects: Subjects,
    /// Whether the rows are an anchor's, to be given as one.
    pool: bool,
    models: OnceLock<Vec<Fitted>>,
}

pub(crate) fn predict(
    planner: &Planner,
    clause: &ast::Predict,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let source = planner.source(&clause.fit.from)?;
    let input = super::input(planner, source.clone(), filter, &COLUMNS)?;
    let study = Study::described(planner, &clause.fit, &input)?;
    if !study.controls.is_empty() {
        planner
            .context
            .note("controls change only the scores of VALIDATE; predictions are never adjusted");
    }
    let subjects = match (&clause.at, &clause.for_table) {
        (Some(anchor), _) => {
            Subjects::new(planner, planner.anchor_rows(anchor, &source)?.0, &study)?
        }
        (_, Some(table)) => Subjects::new(planner, Scan::plan(planner.table(table)?), &study)
            .map_err(|error| error.at(table.span))?,
        _ => Subjects::new(planner, input, &study)?,
    };
    let mut fields = subjects.plan.fields.clone();
    fields.iter_mut().for_each(|field| field.yield_to(&COLUMNS.map(|column| column.0)));
    fields.extend(COLUMNS.map(|(name, kind)| Field::new(name, kind)));
    Ok(Plan::new(
        fields,
        Predict { study, subjects, pool: clause.at.is_some(), models: OnceLock::new() },
    ))
}

impl Predict {
    fn train(&self, context: &Arc<Context>) -> Result<Vec<Fitted>> {
        let mut models = Vec::new();
        let failed = self.study.each(context, |set| {
            models.push(Fitted::new(set, self.study.sampler.seed, context)?);
            Ok(())
        })?;
        for (_, why) in failed {
            if models.is_empty() {
                return Err(why);
            }
            context.note(why.message());
        }
        Ok(models)
    }

    /// For each row, the prediction of each target.
    fn predictions(
        &self,
        rows: &Sample,
        applicable: bool,
        context: &Context,
    ) -> Vec<Vec<Prediction>> {
        let models = self.models.get().expect("trained before any row is read");
        models.iter().for_each(|model| model.note_limits(rows, context));
        models.iter().filter(|_| applicable).for_each(|model| model.note_sample(context));
        let of_row = |hints: &mut Vec<usize>, row: usize| {
            let mut all = Prediction::blank(rows, row);
            models.iter().zip(hints).for_each(|(model, hint)| {
                model.predict(rows, row, applicable.then_some(hint), &mut all)
            });
            all
        };
        (0..rows.rows)
            .into_par_iter()
            .with_min_len(256)
            .map_init(|| vec![0; models.len()], of_row)
            .collect()
    }

    /// The rows, each repeated for every target, with their predictions.
    fn batch(&self, rows: &Batch, predictions: &[Vec<Prediction>]) -> Result<Batch> {
        let targets = &self.study.targets;
        let mut batch = rows.take(&UInt32Array::from_iter_values(
            (0..rows.rows as u32).flat_map(|row| std::iter::repeat_n(row, targets.len())),
        ))?;
        let all = || predictions.iter().flatten();
        let number = |part: fn(&Prediction) -> f64| floats(all().map(part).collect(), None);
        let added: [ArrayRef; COLUMNS.len()] = [
            Arc::new(StringArray::from_iter_values(
                (0..batch.rows).map(|row| &targets[row % targets.len()].name),
            )),
            number(|one| one.measured),
            number(|one| one.estimate.value),
            number(|one| one.estimate.value - one.estimate.radius),
            number(|one| one.estimate.value + one.estimate.radius),
            Arc::new(BooleanArray::from_iter(all().map(|one| one.applicable))),
            Arc::new(Int64Array::from_iter(all().map(|one| one.fold.map(|fold| fold as i64)))),
        ];
        batch.columns.extend(added.map(Some));
        Ok(batch)
    }

    /// One row for an anchor, with the values that all its rows share.
    fn pooled(&self, needed: &[bool], applicable: bool, context: &Arc<Context>) -> Result<Batch> {
        let (rows, arrays) = self.subjects.gather(needed, context)?;
        let shared = |(array, field): (&Option<ArrayRef>, &Field)| {
            let (array, first) = array.as_ref().map(|array| (array, Value::of(array, 0)))?;
            let same = (1..rows.rows).all(|row| Value::of(array, row) == first);
            Some(field.kind.array([if same { first } else { Value::Null }].iter()))
        };
        let one = Batch {
            rows: 1,
            columns: rows.columns.iter().zip(&self.subjects.plan.fields).map(shared).collect(),
        };
        let all = self.predictions(&arrays, applicable, context);
        let pooled = |(target, series): (usize, &super::Series)| {
            Prediction::pooled(&all, target, Variable::named(&series.name).circular)
        };
        self.batch(&one, &[self.study.targets.iter().enumerate().map(pooled).collect()])
    }
}

impl Operator for Predict {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(self.study.label("Predict") + ", fitted on the first input, for the second")
    }

    fn inputs(&self) -> Vec<&Plan> {
        vec![&self.study.sampler.plan, &self.subjects.plan]
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        if self.models.get().is_none() {
            let _ = self.models.set(self.train(context)?);
        }
        let (own, added) = needed.split_at(self.subjects.plan.fields.len());
        let (own, applicable) = (own.to_vec(), added[APPLICABLE]);
        if self.pool {
            return Ok(once(self.pooled(&own, applicable, context)?));
        }
        let (batches, step) = (
            self.subjects.run(&own, context)?,
            crate::exec::BATCH_ROWS.div_ceil(self.study.targets.len()),
        );
        let pieces = batches.flat_map(move |batch| match batch {
            Ok(batch) => Vec::from_iter(
                (0..batch.rows)
                    .step_by(step)
                    .map(|start| Ok(batch.slice(start, step.min(batch.rows - start)))),
            ),
            Err(error) => vec![Err(error)],
        });
        let context = context.clone();
        Ok(Box::new(pieces.map(move |rows| {
            let rows = rows?;
            let predictions = self.predictions(&self.subjects.arrays(&rows)?, applicable, &context);
            self.batch(&rows.only(&own), &predictions)
        })))
    }
}

//! `PREDICT`: each row's estimates, from a fit that has seen neither its measurement nor region.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BooleanArray, Int64Array, StringArray, UInt32Array};
use landql_core::value::Type::{self, Boolean, Float, Integer, Text};
use landql_core::value::floats;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{BATCH_ROWS, Batch, Batches, Field, Needed, Operator, Plan, once};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use rkyv::{Archive, Deserialize, Serialize};

use super::drift::{Drift, DriftGauge};
use super::outcome::Purpose;
use super::predictor::{Prediction, Predictor};
use super::sample::Sample;
use super::stored::StoredModel;
use super::study::Study;
use super::subjects::Subjects;
use super::target::{Label, Task};
use crate::shards::{Gather, Parts, Stage, Verb, decode, encode};

/// The columns that follow a row's own, given the type of the labels if classes are predicted.
pub(super) fn columns(labels: Option<Type>) -> Vec<(&'static str, Type)> {
    let value = labels.unwrap_or(Float);
    let certainty = if labels.is_some() { &["probability"][..] } else { &["low", "high"] };
    let mut columns = vec![("variable", Text), ("measured", value), ("predicted", value)];
    columns.extend(certainty.iter().map(|&name| (name, Float)));
    columns.extend([("applicable", Boolean), ("fold", Integer)]);
    columns
}

enum Source {
    /// Fitted when the plan first runs.
    Study(Box<Study>, OnceLock<Predictor>),
    Stored(String, Arc<StoredModel>),
    /// To a shard.
    Sent(Predictor),
}

struct Predict {
    source: Source,
    subjects: Subjects,
    gauge: DriftGauge,
    /// Whether the rows are an anchor's, to be given as one.
    pool: bool,
    labels: Option<Type>,
}

pub(crate) fn predict(
    planner: &Planner,
    clause: &ast::Predict,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let source = planner.source(&clause.fit.from)?;
    let input = super::input(planner, source.clone(), filter, &columns(None))?;
    let study = Study::described(planner, &clause.fit, &input)?;
    #[cfg(feature = "pictures")]
    super::summary::attach_fit(planner, &clause.fit, &study);
    if !study.controls.is_empty() {
        planner.context.note(
            "controls are for the scores of VALIDATE and for pictures; \
            predictions are never adjusted",
        );
    }
    let subjects = |rows| {
        Subjects::new(
            planner,
            rows,
            study.targets.iter().map(|target| &target.name),
            study.dimension,
            study.group.as_deref(),
        )
    };
    let subjects = match (&clause.at, &clause.for_table) {
        (Some(anchor), _) => subjects(planner.anchor_rows(anchor, &source)?.0)?,
        (_, Some(table)) => subjects(planner.scan(table)?).map_err(|error| error.at(table.span))?,
        _ => subjects(input)?,
    };
    let labels = (study.task == Task::Classify)
        .then(|| Label::common(study.targets.iter().map(|target| target.expr.kind)));
    let gauge = DriftGauge::new(planner, &[&source, &subjects.plan])?;
    Ok(Predict {
        source: Source::Study(study.into(), OnceLock::new()),
        subjects,
        gauge,
        pool: clause.at.is_some(),
        labels,
    }
    .plan())
}

/// `PREDICT USING MODEL`.
pub(crate) fn apply(
    planner: &Planner,
    clause: &ast::Apply,
    filter: Option<&ast::Expr>,
) -> Result<Plan> {
    let model = StoredModel::open(planner, &clause.model)?;
    let mut rows = super::input(planner, planner.source(&clause.to)?, filter, &columns(None))?;
    if let Some(anchor) = &clause.at {
        rows = planner.anchor_rows(anchor, &rows)?.0;
    }
    let subjects = subjects_of(&model.predictor, planner, rows)
        .map_err(|error| error.at(clause.model.span))?;
    let targets = &model.predictor.targets;
    let mut kinds = targets
        .iter()
        .filter_map(|target| target.labels.first())
        .map(|label| label.value().kind())
        .peekable();
    let labels = kinds.peek().is_some().then(|| Label::common(kinds));
    let gauge = DriftGauge::new(planner, &[&subjects.plan])?;
    Ok(Predict {
        source: Source::Stored(clause.model.text.clone(), model),
        subjects,
        gauge,
        pool: clause.at.is_some(),
        labels,
    }
    .plan())
}

fn subjects_of(predictor: &Predictor, planner: &Planner, rows: Plan) -> Result<Subjects> {
    let names = predictor.targets.iter().map(|target| &target.name);
    Subjects::new(planner, rows, names, predictor.dimension, predictor.group.as_deref())
}

/// Fits for a shard to predict its own rows with.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct ShardPrediction {
    predictor: Vec<u8>,
    drift: Drift,
    labels: Option<Type>,
}

impl ShardPrediction {
    pub fn plan(self, rows: Plan, context: &Arc<Context>) -> Result<Plan> {
        let predictor = decode(&self.predictor)?;
        let subjects = subjects_of(&predictor, &Planner::detached(context), rows)?;
        let source = Source::Sent(predictor);
        let gauge = DriftGauge::showing(self.drift);
        Ok(Predict { source, subjects, gauge, pool: false, labels: self.labels }.plan())
    }
}

impl Verb for Predict {
    fn label(&self, context: &Context) -> Result<String> {
        self.explain(context)
    }

    fn inputs(&self) -> Vec<&Plan> {
        Operator::inputs(self)
    }

    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<(Stage, Parts)> {
        let predictor = self.trained(context)?;
        let prediction = ShardPrediction {
            predictor: encode(predictor)?,
            drift: self.gauge.measure(predictor, context)?.clone(),
            labels: self.labels,
        };
        Ok((Stage::Predict(prediction), gather.parts()?))
    }
}

impl Predict {
    fn plan(self) -> Plan {
        let fields = super::followed_by(&self.subjects.plan, &columns(self.labels));
        match crate::shards::Sharded::of_plan(&self.subjects.plan).filter(|_| !self.pool).cloned() {
            Some(rows) => Gather::verb(rows, self, fields, Vec::new()).plan(),
            None => Plan::new(fields, self),
        }
    }

    fn trained(&self, context: &Arc<Context>) -> Result<&Predictor> {
        if let Source::Study(study, trained) = &self.source
            && trained.get().is_none()
        {
            let _ = trained.set(Predictor::train(study, Purpose::Predict, context)?);
        }
        Ok(self.predictor())
    }

    fn predictor(&self) -> &Predictor {
        match &self.source {
            Source::Study(_, trained) => trained.get().expect("trained before any row is read"),
            Source::Stored(_, model) => &model.predictor,
            Source::Sent(predictor) => predictor,
        }
    }

    /// Some rows as arrays, and each one's prediction of each target.
    fn predictions(
        &self,
        rows: &Batch,
        applicable: bool,
        context: &Context,
    ) -> Result<(Sample, Vec<Prediction>)> {
        let sample = self.subjects.sample(rows, &self.predictor().targets)?;
        self.predictor().predict(&sample, applicable, &self.gauge, context).map(|all| (sample, all))
    }

    /// The rows, each repeated for every target, with their predictions.
    fn batch(&self, rows: &Batch, sample: &Sample, all: &[Prediction]) -> Result<Batch> {
        let targets = &self.predictor().targets;
        let repeated =
            (0..rows.rows as u32).flat_map(|row| std::iter::repeat_n(row, targets.len()));
        let mut batch = rows.take(&UInt32Array::from_iter_values(repeated))?;
        let number = |part: fn(&Prediction) -> f64| floats(all.iter().map(part).collect(), None);
        let class = |kind: Type, part: fn(&Prediction) -> f64| {
            let label = |(one, labels): (&Prediction, &Vec<Label>)| {
                let class = labels.get(part(one) as usize).filter(|_| !part(one).is_nan());
                match class.map(Label::value) {
                    Some(value) if value.kind() == kind => value,
                    Some(value) if kind == Text => value.to_string().into(),
                    _ => Value::Null,
                }
            };
            kind.array(
                Vec::from_iter(all.iter().zip(sample.labels.iter().cycle()).map(label)).iter(),
            )
        };
        let names = targets.iter().map(|target| &target.name).cycle().take(batch.rows);
        let mut added: Vec<ArrayRef> =
            vec![Arc::new(StringArray::from_iter_values(Vec::from_iter(names)))];
        match self.labels {
            Some(kind) => added.extend([
                class(kind, |one| one.measured),
                class(kind, |one| one.estimate.value),
                number(|one| one.estimate.probability),
            ]),
            None => added.extend([
                number(|one| one.measured),
                number(|one| one.estimate.value),
                number(|one| one.estimate.value - one.estimate.radius),
                number(|one| one.estimate.value + one.estimate.radius),
            ]),
        }
        added.push(Arc::new(BooleanArray::from_iter(all.iter().map(|one| one.applicable))));
        added.push(Arc::new(Int64Array::from_iter(
            all.iter().map(|one| one.fold.map(|fold| fold as i64)),
        )));
        batch.columns.extend(added.into_iter().map(Some));
        Ok(batch)
    }

    /// One row for an anchor, with the values that all its rows share.
    fn pooled(&self, needed: &[bool], applicable: bool, context: &Arc<Context>) -> Result<Batch> {
        let rows = self.subjects.gather(needed, context)?;
        let (sample, all) = self.predictions(&rows, applicable, context)?;
        let rows = rows.only(needed);
        let shared = |(array, field): (&Option<ArrayRef>, &Field)| {
            let (array, first) = array.as_ref().map(|array| (array, Value::of(array, 0)))?;
            let same = (1..rows.rows).all(|row| Value::of(array, row) == first);
            Some(field.kind.array([if same { first } else { Value::Null }].iter()))
        };
        let one = Batch {
            rows: 1,
            columns: rows.columns.iter().zip(&self.subjects.plan.fields).map(shared).collect(),
        };
        self.batch(&one, &sample, &self.predictor().pooled(&sample, &all))
    }
}

impl Operator for Predict {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(match &self.source {
            Source::Study(study, _) => {
                study.label("Predict") + ", fitted on the first input, for the second"
            }
            Source::Stored(name, _) => format!("Predict with the model {name}"),
            Source::Sent(_) => "Predict".into(),
        })
    }

    fn inputs(&self) -> Vec<&Plan> {
        match &self.source {
            Source::Study(study, _) => vec![&study.sampler.plan, &self.subjects.plan],
            _ => vec![&self.subjects.plan],
        }
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        self.trained(context)?;
        let own = needed[..self.subjects.plan.fields.len()].to_vec();
        let applicable = needed[needed.len() - 2];
        if applicable {
            self.predictor().note_sample(context);
        }
        if self.pool {
            return Ok(once(self.pooled(&own, applicable, context)?));
        }
        // Many targets make a long result of few rows.
        let step = (8 * BATCH_ROWS / self.predictor().targets.len()).clamp(1, BATCH_ROWS);
        let pieces = self.subjects.run(&own, context)?.flat_map(move |batch| match batch {
            Ok(batch) => Vec::from_iter(batch.slices(step).map(Ok)),
            Err(error) => vec![Err(error)],
        });
        let context = context.clone();
        Ok(Box::new(pieces.map(move |rows| {
            let rows = rows?;
            let (sample, all) = self.predictions(&rows, applicable, &context)?;
            self.batch(&rows.only(&own), &sample, &all)
        })))
    }
}

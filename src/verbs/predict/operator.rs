//! The operator that gives each row once for every target, with its prediction of that.

use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, BooleanArray, Int64Array, StringArray, UInt32Array};
use landql_core::value::Type::{self, Text};
use landql_core::value::floats;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{BATCH_ROWS, Batch, Batches, Needed, Operator, Plan, once};
use landql_engine::plan::Planner;
use rkyv::{Archive, Deserialize, Serialize};

use super::added_columns;
use super::stored::StoredModel;
use crate::shards::{
    EncodedPlan, Gather, ShardPlan, ShardedTable, ShardedVerb, VerbJob, decode, encode,
};
use crate::verbs::followed_by;
use crate::verbs::sampling::{Label, RowArrays};
use crate::verbs::study::predictor::{Drift, DriftGauge, Prediction, PredictionInput, Predictor};
use crate::verbs::study::{Purpose, Study};

pub(super) struct Predict {
    pub fits: FitSource,
    pub input: PredictionInput,
    pub gauge: DriftGauge,
    /// Whether the rows are an anchor's, to be given as one.
    pub is_pooled: bool,
    /// The type of the labels, if classes are predicted.
    pub label_type: Option<Type>,
}

/// Where the fits come from.
pub(super) enum FitSource {
    /// They are made when the plan first runs.
    Study(Box<Study>, OnceLock<Predictor>),
    /// A model, by its name.
    Stored(String, Arc<StoredModel>),
    /// A client has sent them to this shard.
    Sent(Predictor),
}

impl Predict {
    pub fn plan(self) -> Plan {
        let fields = followed_by(&self.input.plan, &added_columns(self.label_type));
        match ShardedTable::of_plan(&self.input.plan).cloned() {
            Some(table) if !self.is_pooled => Gather::verb(table, self, fields, Vec::new()).plan(),
            _ => Plan::new(fields, self),
        }
    }

    /// Makes the fits, unless they are there already.
    fn train(&self, context: &Arc<Context>) -> Result<()> {
        if let FitSource::Study(study, trained) = &self.fits
            && trained.get().is_none()
        {
            let _ = trained.set(Predictor::train(study, Purpose::Predict, context)?);
        }
        Ok(())
    }

    fn predictor(&self) -> &Predictor {
        match &self.fits {
            FitSource::Study(_, trained) => trained.get().expect("trained before any row is read"),
            FitSource::Stored(_, model) => &model.predictor,
            FitSource::Sent(predictor) => predictor,
        }
    }

    /// The results for some rows, with their `needed` columns.
    fn predict(
        &self,
        rows: Batch,
        needed: &[bool],
        judge_applicable: bool,
        context: &Context,
    ) -> Result<Batch> {
        let predictor = self.predictor();
        let arrays = self.input.arrays(&rows, &predictor.targets)?;
        let mut predictions = predictor.predict(&arrays, judge_applicable, &self.gauge, context)?;

        let mut rows = rows.only(needed);
        if self.is_pooled {
            rows = self.shared_values(&rows);
            predictions = predictor.pooled(&arrays, &predictions);
        }

        let targets = predictor.targets.len();
        let repeated = (0..rows.rows as u32).flat_map(|row| std::iter::repeat_n(row, targets));
        let mut batch = rows.take(&UInt32Array::from_iter_values(repeated))?;
        batch.columns.extend(self.added_arrays(&arrays, &predictions).into_iter().map(Some));
        Ok(batch)
    }

    /// One row, with each value that all of some rows share, and null for any other.
    fn shared_values(&self, rows: &Batch) -> Batch {
        let mut columns = Vec::new();
        for (column, field) in rows.columns.iter().zip(&self.input.plan.fields) {
            columns.push(column.as_ref().map(|values| {
                let first = Value::of(values, 0);
                let is_shared = (1..rows.rows).all(|row| Value::of(values, row) == first);
                field.kind.array([if is_shared { first } else { Value::Null }].iter())
            }));
        }
        Batch { rows: 1, columns }
    }

    /// The values of [`added_columns`].
    fn added_arrays(&self, rows: &RowArrays, predictions: &[Prediction]) -> Vec<ArrayRef> {
        let numbers =
            |part: fn(&Prediction) -> f64| floats(predictions.iter().map(part).collect(), None);
        let classes = |kind: Type, part: fn(&Prediction) -> f64| {
            let with_labels = predictions.iter().zip(rows.labels.iter().cycle());
            let values: Vec<Value> =
                with_labels.map(|(row, labels)| class_value(labels, part(row), kind)).collect();
            kind.array(values.iter())
        };

        let names = self.predictor().targets.iter().map(|target| &target.name);
        let names: Vec<&String> = names.cycle().take(predictions.len()).collect();
        let mut arrays: Vec<ArrayRef> = vec![Arc::new(StringArray::from_iter_values(names))];
        match self.label_type {
            Some(kind) => arrays.extend([
                classes(kind, |row| row.measured),
                classes(kind, |row| row.estimate.value),
                numbers(|row| row.estimate.probability),
            ]),
            None => arrays.extend([
                numbers(|row| row.measured),
                numbers(|row| row.estimate.value),
                numbers(|row| row.estimate.value - row.estimate.radius),
                numbers(|row| row.estimate.value + row.estimate.radius),
            ]),
        }

        let applicable: BooleanArray = predictions.iter().map(|row| row.applicable).collect();
        let folds: Int64Array =
            predictions.iter().map(|row| row.fold.map(|fold| fold as i64)).collect();
        arrays.push(Arc::new(applicable));
        arrays.push(Arc::new(folds));
        arrays
    }
}

/// The label of the class that has some index, for a column of some type.
fn class_value(labels: &[Label], index: f64, kind: Type) -> Value {
    let label = labels.get(index as usize).filter(|_| !index.is_nan());
    match label.map(Label::value) {
        Some(value) if value.kind() == kind => value,
        Some(value) if kind == Text => value.to_string().into(),
        _ => Value::Null,
    }
}

impl Operator for Predict {
    fn explain(&self, _: &Context) -> Result<String> {
        Ok(self.label())
    }

    fn inputs(&self) -> Vec<&Plan> {
        match &self.fits {
            FitSource::Study(study, _) => vec![&study.sampler.plan, &self.input.plan],
            _ => vec![&self.input.plan],
        }
    }

    fn run(self: Arc<Self>, needed: &Needed, context: &Arc<Context>) -> Result<Batches> {
        self.train(context)?;

        // `applicable`, the last column but one, is slow to judge.
        let judge_applicable = needed[needed.len() - 2];
        if judge_applicable {
            self.predictor().note_sampled_area(context);
        }

        let needed = needed[..self.input.plan.fields.len()].to_vec();
        if self.is_pooled {
            let rows = self.input.read_all(&needed, context)?;
            return Ok(once(self.predict(rows, &needed, judge_applicable, context)?));
        }

        // Many targets make a long result of few rows.
        let step = (8 * BATCH_ROWS / self.predictor().targets.len()).clamp(1, BATCH_ROWS);
        let slices = self.input.run(&needed, context)?.flat_map(move |batch| match batch {
            Ok(batch) => batch.slices(step).map(Ok).collect(),
            Err(error) => vec![Err(error)],
        });
        let context = context.clone();
        Ok(Box::new(
            slices.map(move |rows| self.predict(rows?, &needed, judge_applicable, &context)),
        ))
    }
}

impl ShardedVerb for Predict {
    fn label(&self) -> String {
        match &self.fits {
            FitSource::Study(study, _) => {
                study.label("Predict") + ", fitted on the first input, for the second"
            }
            FitSource::Stored(name, _) => format!("Predict with the model {name}"),
            FitSource::Sent(_) => "Predict".into(),
        }
    }

    fn inputs(&self) -> Vec<&Plan> {
        Operator::inputs(self)
    }

    fn prepare(&self, gather: &Gather, context: &Arc<Context>) -> Result<VerbJob> {
        self.train(context)?;

        // A shard has only one year, so it could not measure the drift for itself.
        let plan = EncodedPlan::new(&ShardPrediction {
            predictor: encode(self.predictor())?,
            drift: self.gauge.measure(self.predictor(), context)?.clone(),
            label_type: self.label_type,
        })?;
        Ok(VerbJob { plan, groups: gather.table.single_shards()? })
    }
}

/// Fits for a shard to predict its own rows with.
#[derive(Archive, Serialize, Deserialize)]
pub(super) struct ShardPrediction {
    /// Encoded by itself, as the client only borrows it.
    predictor: Vec<u8>,
    drift: Drift,
    label_type: Option<Type>,
}

impl ShardPlan for ShardPrediction {
    const NAME: &'static str = "predict";

    fn plan(self, mut scans: Vec<Plan>, context: &Arc<Context>) -> Result<Plan> {
        let predictor: Predictor = decode(&self.predictor)?;
        let predict = Predict {
            input: predictor.input(&Planner::detached(context), scans.remove(0))?,
            fits: FitSource::Sent(predictor),
            gauge: DriftGauge::showing(self.drift),
            is_pooled: false,
            label_type: self.label_type,
        };
        Ok(predict.plan())
    }
}

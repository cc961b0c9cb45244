//! Stored models: making, opening and listing them.

use std::sync::Arc;

use landql_core::value::Type::{Boolean, Float, Integer, Text};
use landql_core::words::list;
use landql_core::{Error, Result};
use landql_engine::exec::{Computed, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast::{Body, Name, Query};
use landql_storage::{Snapshot, Storable, StoredResult};
use rkyv::{Archive, Deserialize, Serialize};

use super::drift::DriftGauge;
use super::outcome::Purpose;
use super::predict::columns;
use super::predictor::Predictor;
use super::study::Study;

#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct StoredModel {
    pub(super) predictor: Predictor,
    pub(super) method: String,
    /// The tables that it was fitted on, each with its version then.
    pub(super) tables: Vec<(String, u64)>,
    pub(super) synthetic: bool,
}

impl Storable for StoredModel {
    fn from_format_1(file: &StoredResult) -> landql_storage::Result<Self> {
        super::format_1::model(file)
    }
}

pub(crate) fn no_model(planner: &Planner, name: &Name) -> Error {
    let known = planner.snapshot.iter().flat_map(|snapshot| snapshot.models());
    Error::unknown(format!("there is no model {}", name.text), &name.text, known)
        .or_help("make one with CREATE MODEL m AS PREDICT ...")
        .at(name.span)
}

impl StoredModel {
    /// Fits the model that a `PREDICT` describes.
    pub fn train(planner: &Planner, query: &Query) -> Result<Self> {
        let whole = query.order_by.is_empty() && query.limit.is_none() && query.offset.is_none();
        let clause = match &query.body {
            Body::Predict(clause) if whole && clause.at.is_none() && clause.for_table.is_none() => {
                &clause.fit
            }
            _ => {
                return Err(Error::invalid(
                    "a model is made from a PREDICT without AT, FOR, ORDER BY or LIMIT",
                )
                .help("those go with PREDICT USING MODEL, once it is made")
                .at(query.span));
            }
        };
        let input = super::input(
            planner,
            planner.source(&clause.from)?,
            query.filter.as_ref(),
            &columns(None),
        )?;
        let study = Study::described(planner, clause, &input)?;
        let mut tables = Vec::from_iter(
            planner
                .tables
                .borrow()
                .iter()
                .map(|table| (table.info().name.clone(), table.info().version())),
        );
        tables.sort();
        tables.dedup();
        let mut predictor = Predictor::train(&study, Purpose::Store, planner.context)?;
        predictor.keep_drift(&DriftGauge::new(planner, &[&input])?, planner.context)?;
        study.note_recall(planner.context);
        Ok(Self {
            predictor,
            method: study.method.name().into(),
            tables,
            synthetic: planner.synthetic.get(),
        })
    }

    pub(super) fn open(planner: &Planner, name: &Name) -> Result<Arc<Self>> {
        let missing = || no_model(planner, name);
        let snapshot = planner.snapshot.as_ref().ok_or_else(missing)?;
        let model: Arc<Self> = snapshot.model(&name.text)?.ok_or_else(missing)?.read()?;
        if let changed @ [_, ..] = &model.changed(snapshot)[..] {
            planner.context.note(format!(
                "{} is a fit to {} as it then was, which has since been changed or rewritten; \
                CREATE OR REPLACE MODEL fits it afresh",
                name.text,
                list(changed, "and")
            ));
        }
        if model.synthetic {
            planner.synthetic.set(true);
            planner.context.note(format!(
                "{} was fitted on synthetic data, and says nothing of the real Earth",
                name.text
            ));
        }
        Ok(model)
    }

    /// Those of its tables that are no longer as it saw them.
    fn changed(&self, snapshot: &Snapshot) -> Vec<&str> {
        let same = |(name, version): &&(String, u64)| {
            snapshot.tables().iter().any(|now| now.name == *name && now.version() == *version)
        };
        self.tables.iter().filter(|table| !same(table)).map(|table| table.0.as_str()).collect()
    }
}

/// `SHOW MODELS`.
pub(crate) fn show_models(planner: &Planner) -> Result<Plan> {
    let mut rows = Vec::new();
    for (snapshot, name) in planner
        .snapshot
        .iter()
        .flat_map(|snapshot| snapshot.models().map(move |name| (snapshot, name)))
    {
        let Some(file) = snapshot.model(name)? else { continue };
        let model: Arc<StoredModel> = file.read()?;
        let tables = Vec::from_iter(model.tables.iter().map(|table| table.0.as_str())).join(", ");
        for (target, &(n, score)) in model.predictor.targets.iter().zip(&model.predictor.scores) {
            let (r2, accuracy) =
                if target.kind.is_classes() { (f64::NAN, score) } else { (score, f64::NAN) };
            rows.push(vec![
                name.into(),
                model.method.as_str().into(),
                target.name.as_str().into(),
                tables.as_str().into(),
                (n as i64).into(),
                r2.into(),
                accuracy.into(),
                model.changed(snapshot).is_empty().into(),
                (file.bytes as i64).into(),
            ]);
        }
    }
    let columns = [
        ("name", Text),
        ("model", Text),
        ("variable", Text),
        ("source", Text),
        ("n", Integer),
        ("r2", Float),
        ("accuracy", Float),
        ("current", Boolean),
        ("bytes", Integer),
    ];
    Ok(Computed::rows("Models", &columns, rows))
}

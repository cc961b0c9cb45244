//! `INTERPRET` of a place: each variable as measured, and as the whole embedding suggests it.

use std::collections::HashSet;
use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::variables::Variable;
use landql_core::words::axis_name;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Batch, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_learn::models::{Estimate, Uncertainty};
use landql_learn::stats::{by_magnitude, mean_and_deviation};

use super::reading::{STRONG, VariableAtPlace};
use super::{Evidence, published};
use crate::verbs::ValueRows;
use crate::verbs::sampling::{RowArrays, Series};
use crate::verbs::study::Study;
use crate::verbs::study::analysis::{Analysis, Depth, Link};
use crate::verbs::study::predictor::{
    Detail, DriftGauge, Prediction, PredictionInput, Predictions,
};

pub(super) const COLUMNS: [(&str, Type); 15] = [
    ("variable", Text),
    ("unit", Text),
    ("measured", Float),
    ("estimated", Float),
    ("low", Float),
    ("high", Float),
    ("percentile", Float),
    ("r2", Float),
    ("dimensions", Text),
    ("reading", Text),
    ("n", Integer),
    ("versus_measured", Float),
    ("versus_estimated", Float),
    ("versus_percentile", Float),
    ("difference", Float),
];

/// How many of those a single place has.
const WITHOUT_VERSUS: usize = 11;

/// How many axes are named for a variable.
const AXES_SHOWN: usize = 3;

/// The rows that stand for a place.
pub(super) struct AnchorRows {
    input: PredictionInput,
    pub label: String,
}

impl AnchorRows {
    pub fn new(
        planner: &Planner,
        anchor: &ast::Anchor,
        source: &Plan,
        evidence: &Evidence,
    ) -> Result<Self> {
        let (rows, label) = planner.anchor_rows(anchor, source)?;
        let study = &evidence.study;
        let group = evidence.stored.as_ref().map_or(&study.group, |stored| &stored.predictor.group);
        let names = study.targets.iter().map(|target| &target.name);
        let input = PredictionInput::new(planner, rows, names, study.dimension, group.as_deref())?;
        Ok(Self { input, label })
    }

    pub fn read(&self, context: &Arc<Context>) -> Result<Batch> {
        self.input.read_all(&self.input.plan.needing([]), context)
    }

    /// Its rows as arrays, with a column for each variable.
    pub fn arrays(&self, rows: &Batch, analysis: &Analysis) -> Result<RowArrays> {
        self.input.arrays(rows, &analysis.predictor.targets)
    }
}

/// Where a place stands on one axis.
#[derive(Clone, Copy)]
pub(super) struct AxisScore {
    /// The mean of its rows.
    pub value: f64,
    /// The z-score of that in the table.
    pub z: f64,
}

pub(super) fn axis_scores(place: &RowArrays, analysis: &Analysis) -> Vec<AxisScore> {
    let mut scores = Vec::new();
    for (axis, &[mean, deviation]) in analysis.spreads.iter().enumerate() {
        let vectors = place.data.axes.chunks(place.data.dimension);
        let (value, _) = mean_and_deviation(vectors.map(|vector| vector[axis].into()));
        let z = if deviation > 0.0 { (value - mean) / deviation } else { f64::NAN };
        scores.push(AxisScore { value, z });
    }
    scores
}

/// All that is found out about one variable.
struct VariableReport<'a> {
    series: &'a Series,
    at_places: Vec<VariableAtPlace>,
    r2: f64,
    n: u64,
    strong_axes: Option<String>,
}

/// For one place, or one against another.
pub(super) fn plan(evidence: Evidence, places: Vec<AnchorRows>) -> Plan {
    let columns = if places.len() > 1 { &COLUMNS[..] } else { &COLUMNS[..WITHOUT_VERSUS] };
    let names: Vec<&str> = places.iter().map(|place| place.label.as_str()).collect();
    let label = evidence.study.label(&format!("Interpret {}", names.join(" versus ")));
    evidence.into_plan(label, columns, move |evidence, context| run(evidence, &places, context))
}

fn run(evidence: &Evidence, places: &[AnchorRows], context: &Arc<Context>) -> Result<ValueRows> {
    // The places are read first, so that one without rows fails before the long work.
    let batches: Vec<Batch> =
        places.iter().map(|place| place.read(context)).collect::<Result<_>>()?;
    let analysis = evidence.analysis(Depth::Fits, context)?;
    let mut arrays = Vec::new();
    for (place, batch) in places.iter().zip(&batches) {
        arrays.push(place.arrays(batch, &analysis)?);
    }

    let study = &evidence.study;
    if study.targets.is_empty() {
        return by_published_links(study, &arrays, &analysis, context);
    }
    let mut reports = reports(&study.targets, &arrays, &analysis, &evidence.gauge, context)?;
    study.note_recall(context);

    // The best estimates come first, and `max` puts those without a score last.
    reports.sort_by(|a, b| b.r2.max(f64::MIN).total_cmp(&a.r2.max(f64::MIN)));
    Ok(reports.iter().map(|report| report.row(places)).collect())
}

fn reports<'a>(
    variables: &'a [Series],
    places: &[RowArrays],
    analysis: &Analysis,
    gauge: &DriftGauge,
    context: &Context,
) -> Result<Vec<VariableReport<'a>>> {
    let predictor = &analysis.predictor;
    let mut pooled = Vec::new();
    for place in places {
        let detail = Detail { uncertainty: Uncertainty::OfValue, applicable: true };
        let mut predictions = predictor.predict(place, None, detail, gauge, context)?;
        Predictions::pool(&mut predictions, place, &predictor.targets);
        pooled.push(predictions);
    }

    let scores = axis_scores(&places[0], analysis);
    let mut reports = Vec::new();
    for (index, (series, profile)) in variables.iter().zip(&analysis.profiles).enumerate() {
        let at_place = |predictions: &Vec<Predictions>| {
            let Prediction { measured, estimate, applicable, .. } = predictions[index].row(0);
            let unfamiliar = applicable == Some(false);
            let mut found =
                VariableAtPlace { measured, estimate, unfamiliar, percentile: f64::NAN };
            found.percentile = profile.distribution.percentile(found.value());
            found
        };
        let (_, r2) = predictor.scores[index];
        reports.push(VariableReport {
            series,
            at_places: pooled.iter().map(at_place).collect(),
            r2,
            n: profile.n,
            strong_axes: strong_axes(profile.links.iter().copied().enumerate(), &scores),
        });
    }
    Ok(reports)
}

/// The few axes that follow a variable most closely, in words, given each one's link with it.
fn strong_axes(links: impl Iterator<Item = (usize, Link)>, scores: &[AxisScore]) -> Option<String> {
    let mut strong: Vec<_> = links.filter(|(_, link)| link.rho.abs() > STRONG).collect();
    strong.sort_by(|(_, a), (_, b)| by_magnitude(a.rho, b.rho));
    strong.truncate(AXES_SHOWN);

    let briefs: Vec<String> =
        strong.iter().map(|&(axis, link)| link.brief(&axis_name(axis), scores[axis].z)).collect();
    (!briefs.is_empty()).then(|| briefs.join(", "))
}

impl VariableReport<'_> {
    fn row(&self, places: &[AnchorRows]) -> Vec<Value> {
        let variable = self.series.variable();
        let here = self.at_places[0];
        let versus = self.at_places.get(1);
        let reading = match versus {
            Some(&other) => {
                here.comparison(other, [&places[0].label, &places[1].label], &variable, self.r2)
            }
            None => here.reading(&variable, self.r2),
        };

        let Estimate { value, radius, .. } = here.estimate;
        let numbers =
            [here.measured, value, value - radius, value + radius, here.percentile, self.r2];
        let mut row = vec![self.series.name.as_str().into(), variable.unit.into()];
        row.extend(numbers.map(Value::from));
        row.extend([self.strong_axes.clone().into(), reading.into(), (self.n as i64).into()]);

        if let Some(other) = versus {
            let difference = here.value() - other.value();
            let numbers = [other.measured, other.estimate.value, other.percentile, difference];
            row.extend(numbers.map(Value::from));
        }
        row
    }
}

/// With no variables to fit, only the axes can be read, each by what the US study found for it.
fn by_published_links(
    study: &Study,
    places: &[RowArrays],
    analysis: &Analysis,
    context: &Context,
) -> Result<ValueRows> {
    let published = published::links(study, context)?;
    let mut scores = axis_scores(&places[0], analysis);
    if let Some(other) = places.get(1) {
        for (score, other) in scores.iter_mut().zip(axis_scores(other, analysis)) {
            score.z -= other.z;
        }
        context.note("high and low are of the first place against the second");
    }

    let mut rows = Vec::new();
    let mut seen = HashSet::new();
    for first in published.iter().filter(|link| seen.insert(link.variable)) {
        let variable = Variable::named(first.variable);
        let links = || published.iter().filter(|link| link.variable == first.variable);
        let dimensions = strong_axes(links().map(|link| (link.axis, link.link())), &scores);

        // The variable is read from whichever of its axes is the most unusual here.
        let telling = links().min_by(|a, b| by_magnitude(scores[a.axis].z, scores[b.axis].z));
        let telling = telling.unwrap_or(first);
        let reading =
            telling.link().reading(&axis_name(telling.axis), &variable, scores[telling.axis].z);

        let value = |&(column, _): &(&str, Type)| match column {
            "variable" => first.variable.into(),
            "unit" => variable.unit.into(),
            "dimensions" => dimensions.clone().into(),
            "reading" => format!("{} {reading}", published::LABEL).into(),
            _ => Value::Null,
        };
        rows.push(COLUMNS.iter().map(value).collect());
    }
    Ok(rows)
}

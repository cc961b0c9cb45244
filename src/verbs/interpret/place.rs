//! `INTERPRET` of a place: each variable as measured, and as the whole embedding suggests it.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::variables::Variable;
use landql_core::words::axis_name;
use landql_core::{Context, Result, Value};
use landql_engine::exec::{Batch, Plan};
use landql_engine::plan::Planner;
use landql_grammar::ast;
use landql_learn::models::Estimate;
use landql_learn::stats::{by_size, mean_and_deviation};

use super::reading::{Finding, STRONG};
use super::{Evidence, published};
use crate::verbs::Series;
use crate::verbs::analysis::{Analysis, Depth, Link};
use crate::verbs::drift::DriftGauge;
use crate::verbs::predictor::Prediction;
use crate::verbs::sample::Sample;
use crate::verbs::study::Study;
use crate::verbs::subjects::Subjects;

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
const WITHOUT_VERSUS: usize = 11;

/// How many axes are named for a variable.
const AXES_SHOWN: usize = 3;

pub(super) struct Place {
    subjects: Subjects,
    pub label: String,
}

impl Place {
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
        Ok(Self {
            subjects: Subjects::new(planner, rows, names, study.dimension, group.as_deref())?,
            label,
        })
    }

    pub fn rows(&self, context: &Arc<Context>) -> Result<Batch> {
        self.subjects.gather(&self.subjects.plan.needing([]), context)
    }

    /// Its rows, with a column for each variable.
    pub fn sample(&self, rows: &Batch, analysis: &Analysis) -> Result<Sample> {
        self.subjects.sample(rows, &analysis.predictor.targets)
    }
}

/// A place's mean on each axis, with its z-score in the table.
pub(super) fn standing(place: &Sample, analysis: &Analysis) -> Vec<(f64, f64)> {
    let on = |(axis, &[mean, deviation]): (usize, &[f64; 2])| {
        let value = mean_and_deviation(
            place.data.axes.chunks(place.data.dimension).map(|vector| vector[axis].into()),
        )
        .0;
        (value, if deviation > 0.0 { (value - mean) / deviation } else { f64::NAN })
    };
    analysis.spreads.iter().enumerate().map(on).collect()
}

/// All that is found out about one variable.
struct Row {
    /// One for each place.
    findings: Vec<Finding>,
    r2: f64,
    n: u64,
    dimensions: Option<String>,
}

/// For one place, or one against another.
pub(super) fn variables(evidence: Evidence, places: Vec<Place>) -> Plan {
    let columns = &COLUMNS[..if places.len() > 1 { COLUMNS.len() } else { WITHOUT_VERSUS }];
    let names = Vec::from_iter(places.iter().map(|place| &place.label[..])).join(" versus ");
    let label = evidence.study.label(&format!("Interpret {names}"));
    evidence.plan(label, columns, move |evidence, context| {
        let rows = places.iter().map(|place| place.rows(context)).collect::<Result<Vec<_>>>()?;
        let study = &evidence.study;
        let analysis = evidence.analysis(Depth::Fits, context)?;
        let samples = places.iter().zip(&rows).map(|(place, rows)| place.sample(rows, &analysis));
        let samples = samples.collect::<Result<Vec<_>>>()?;
        if study.targets.is_empty() {
            return by_published_pairs(study, &samples, &analysis, context);
        }
        let mut rows = Vec::from_iter(study.targets.iter().zip(find(
            &samples,
            &analysis,
            &evidence.gauge,
            context,
        )?));
        study.note_recall(context);
        rows.sort_by(|a, b| b.1.r2.max(f64::MIN).total_cmp(&a.1.r2.max(f64::MIN)));
        Ok(rows.iter().map(|(series, row)| row.values(series, &places)).collect())
    })
}

fn find(
    places: &[Sample],
    analysis: &Analysis,
    gauge: &DriftGauge,
    context: &Context,
) -> Result<Vec<Row>> {
    let predictor = &analysis.predictor;
    let standing = standing(&places[0], analysis);
    let pooled = |place| {
        predictor.predict(place, true, gauge, context).map(|all| predictor.pooled(place, &all))
    };
    let predictions = places.iter().map(pooled).collect::<Result<Vec<_>>>()?;
    let row = |target: usize| {
        let profile = &analysis.profiles[target];
        let finding = |place: &Vec<Prediction>| {
            let Prediction { measured, estimate, applicable, .. } = place[target];
            let finding = Finding {
                measured,
                estimate,
                unfamiliar: applicable == Some(false),
                percentile: f64::NAN,
            };
            Finding { percentile: profile.distribution.percentile(finding.value()), ..finding }
        };
        Row {
            findings: predictions.iter().map(finding).collect(),
            r2: predictor.scores[target].1,
            n: profile.n,
            dimensions: strong_axes(profile.links.iter().copied().enumerate(), &standing),
        }
    };
    Ok((0..analysis.profiles.len()).map(row).collect())
}

fn strong_axes(
    links: impl Iterator<Item = (usize, Link)>,
    standing: &[(f64, f64)],
) -> Option<String> {
    let mut strong = Vec::from_iter(links.filter(|(_, link)| link.rho.abs() > STRONG));
    strong.sort_by(|a, b| by_size(a.1.rho, b.1.rho));
    let briefs = Vec::from_iter(
        strong
            .iter()
            .take(AXES_SHOWN)
            .map(|&(axis, link)| link.brief(&axis_name(axis), standing[axis].1)),
    );
    (!briefs.is_empty()).then(|| briefs.join(", "))
}

impl Row {
    fn values(&self, series: &Series, places: &[Place]) -> Vec<Value> {
        let variable = series.variable();
        let here = self.findings[0];
        let Estimate { value, radius, .. } = here.estimate;
        let reading = match self.findings.get(1) {
            Some(&other) => {
                here.comparison(other, [&places[0].label, &places[1].label], &variable, self.r2)
            }
            None => here.reading(&variable, self.r2),
        };
        let mut values = vec![series.name.as_str().into(), variable.unit.into()];
        values.extend(
            [here.measured, value, value - radius, value + radius, here.percentile, self.r2]
                .map(Value::from),
        );
        values.extend([self.dimensions.clone().into(), reading.into(), (self.n as i64).into()]);
        let versus = self.findings.get(1).map(|other| {
            [other.measured, other.estimate.value, other.percentile, here.value() - other.value()]
        });
        values.extend(versus.into_iter().flatten().map(Value::from));
        values
    }
}

/// With no variables to fit, only the axes can be read, each by what the study found for it.
fn by_published_pairs(
    study: &Study,
    places: &[Sample],
    analysis: &Analysis,
    context: &Context,
) -> Result<Vec<Vec<Value>>> {
    let pairs = published::pairs(study, context)?;
    let mut here = standing(&places[0], analysis);
    if let Some(other) = places.get(1) {
        here.iter_mut().zip(standing(other, analysis)).for_each(|(here, other)| here.1 -= other.1);
        context.note("high and low are of the first place against the second");
    }
    let mut seen = std::collections::HashSet::new();
    let row = |first: &(usize, &str, f64)| {
        let same = pairs.iter().filter(|pair| pair.1 == first.1);
        let &(axis, name, rho) =
            same.min_by(|a, b| by_size(here[a.0].1, here[b.0].1)).unwrap_or(first);
        let variable = Variable::named(name);
        let links = pairs.iter().filter(|pair| pair.1 == name);
        let dimensions = strong_axes(links.map(|pair| (pair.0, Link::published(pair.2))), &here);
        let reading = Link::published(rho).reading(&axis_name(axis), &variable, here[axis].1);
        let value = |&(column, _): &(&str, Type)| match column {
            "variable" => name.into(),
            "unit" => variable.unit.into(),
            "dimensions" => dimensions.clone().into(),
            "reading" => format!("{} {reading}", published::LABEL).into(),
            _ => Value::Null,
        };
        COLUMNS.iter().map(value).collect()
    };
    Ok(pairs.iter().filter(|pair| seen.insert(pair.1)).map(row).collect())
}

//! `INTERPRET` of a place: each variable as measured, and as the whole embedding suggests it.

use std::sync::Arc;

use landql_grammar::ast;

use super::axes::{all_links, by_size, standing};
use super::published;
use super::reading::{Finding, Link, STRONG};
use crate::context::Context;
use crate::exec::{Computed, Plan};
use crate::models::Estimate;
use crate::plan::Planner;
use crate::stats::percentile;
use crate::value::Type::{self, Float, Text};
use crate::variables::Variable;
use crate::verbs::fitted::{Fitted, Prediction};
use crate::verbs::predict::Subjects;
use crate::verbs::sample::Sample;
use crate::verbs::study::Study;
use crate::words::axis_name;
use crate::{Result, Value};

pub(super) const COLUMNS: [(&str, Type); 14] = [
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
    ("versus_measured", Float),
    ("versus_estimated", Float),
    ("versus_percentile", Float),
    ("difference", Float),
];
const WITHOUT_VERSUS: usize = 10;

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
        study: &Study,
    ) -> Result<Self> {
        let (rows, label) = planner.anchor_rows(anchor, source)?;
        Ok(Self { subjects: Subjects::new(planner, rows, study)?, label })
    }

    /// Its rows, with a column for each of the study's targets.
    pub fn rows(&self, context: &Arc<Context>) -> Result<Sample> {
        Ok(self.subjects.gather(&self.subjects.plan.needing([]), context)?.1)
    }
}

/// All that is found out about one variable.
#[derive(Clone)]
struct Row {
    /// One for each place.
    findings: Vec<Finding>,
    r2: f64,
    dimensions: Option<String>,
}

pub(super) fn variables(study: Study, first: Place, second: Option<Place>) -> Plan {
    let places = Vec::from_iter([first].into_iter().chain(second));
    let columns = &COLUMNS[..if places.len() > 1 { COLUMNS.len() } else { WITHOUT_VERSUS }];
    let label = study.label(&format!(
        "Interpret {}",
        Vec::from_iter(places.iter().map(|place| &place.label[..])).join(" versus ")
    ));
    Computed::plan(label, Some(study.sampler.plan.clone()), columns, move |context| {
        let subjects =
            places.iter().map(|place| place.rows(context)).collect::<Result<Vec<_>>>()?;
        if study.targets.is_empty() {
            return by_published_pairs(&study, &subjects, context);
        }
        let rows = find(&study, &subjects, context)?;
        study.note_recall(context);
        let mut order = Vec::from_iter(0..rows.len());
        order.sort_by(|&a, &b| rows[b].r2.max(f64::MIN).total_cmp(&rows[a].r2.max(f64::MIN)));
        Ok(order
            .into_iter()
            .map(|target| rows[target].values(&study.targets[target].name, &places))
            .collect())
    })
}

fn find(study: &Study, subjects: &[Sample], context: &Arc<Context>) -> Result<Vec<Row>> {
    let mut predictions = Vec::from_iter(
        subjects
            .iter()
            .map(|place| Vec::from_iter((0..place.rows).map(|row| Prediction::blank(place, row)))),
    );
    let mut rows =
        vec![Row { findings: Vec::new(), r2: f64::NAN, dimensions: None }; study.targets.len()];
    study.sampler.each(&study.targets, &[], context, |targets, sample| {
        let failed = study.each_in(targets, &sample, context, |set| {
            let (fitted, mut hint) = (Fitted::new(set, study.sampler.seed, context)?, 0);
            fitted.indexes.iter().zip(&fitted.r2).for_each(|(&target, &r2)| rows[target].r2 = r2);
            for (place, predictions) in subjects.iter().zip(&mut predictions) {
                fitted.note_limits(place, context);
                predictions
                    .iter_mut()
                    .enumerate()
                    .for_each(|(row, all)| fitted.predict(place, row, Some(&mut hint), all));
            }
            Ok(())
        })?;
        failed.iter().for_each(|(_, why)| context.note(why.message()));
        let (links, standing) =
            (all_links(&sample, targets.len(), context)?, standing(&subjects[0], &sample));
        for (column, &target) in targets.iter().enumerate() {
            for place in &predictions {
                let Prediction { measured, estimate, applicable, .. } = Prediction::pooled(
                    place,
                    target,
                    Variable::named(&study.targets[target].name).circular,
                );
                let finding = Finding {
                    measured,
                    estimate,
                    unfamiliar: applicable == Some(false),
                    percentile: f64::NAN,
                };
                rows[target].findings.push(Finding {
                    percentile: percentile(&sample.columns[column], finding.value()),
                    ..finding
                });
            }
            rows[target].dimensions =
                strong_axes(links.iter().map(|links| links[column]).enumerate(), &standing);
        }
        Ok(())
    })?;
    Ok(rows)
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
    fn values(&self, name: &str, places: &[Place]) -> Vec<Value> {
        let (variable, here) = (Variable::named(name), self.findings[0]);
        let Estimate { value, radius } = here.estimate;
        let reading = match self.findings.get(1) {
            Some(&other) => {
                here.comparison(other, [&places[0].label, &places[1].label], &variable, self.r2)
            }
            None => here.reading(&variable, self.r2),
        };
        let mut values = vec![name.into(), variable.unit.into()];
        values.extend(
            [here.measured, value, value - radius, value + radius, here.percentile, self.r2]
                .map(Value::from),
        );
        values.extend([self.dimensions.clone().into(), reading.into()]);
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
    subjects: &[Sample],
    context: &Arc<Context>,
) -> Result<Vec<Vec<Value>>> {
    let (pairs, table) = (published::pairs(study, context)?, study.sampler.all(&[], context)?);
    let mut here = standing(&subjects[0], &table);
    if let Some(other) = subjects.get(1) {
        here.iter_mut().zip(standing(other, &table)).for_each(|(here, other)| here.1 -= other.1);
        context.note("high and low are of the first place against the second");
    }
    let mut seen = std::collections::HashSet::new();
    let row = |first: &(usize, &str, f64)| {
        let same = pairs.iter().filter(|pair| pair.1 == first.1);
        let &(axis, name, rho) =
            same.min_by(|a, b| by_size(here[a.0].1, here[b.0].1)).unwrap_or(first);
        let (variable, link) = (Variable::named(name), |rho| Link { rho, partial: f64::NAN });
        let mut values = vec![Value::Null; COLUMNS.len()];
        (values[0], values[1]) = (name.into(), variable.unit.into());
        values[WITHOUT_VERSUS - 2] = strong_axes(
            pairs.iter().filter(|pair| pair.1 == name).map(|pair| (pair.0, link(pair.2))),
            &here,
        )
        .into();
        values[WITHOUT_VERSUS - 1] = format!(
            "{} {}",
            published::LABEL,
            link(rho).reading(&axis_name(axis), &variable, here[axis].1)
        )
        .into();
        values
    };
    Ok(pairs.iter().filter(|pair| seen.insert(pair.1)).map(row).collect())
}

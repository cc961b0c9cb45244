//! Single axes: how they go with the variables, and where a place stands on each.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Text};
use landql_core::variables::Variable;
use landql_core::words::axis_name;
use landql_core::{Context, Result, Value};
use landql_engine::exec::Plan;
use landql_learn::stats::by_magnitude;

use super::place::{AnchorRows, AxisScore, axis_scores};
use super::{Evidence, published};
use crate::verbs::ValueRows;
use crate::verbs::sampling::Series;
use crate::verbs::study::analysis::{Depth, Link, PAIR_COLUMNS};

const STANDING_COLUMNS: [(&str, Type); 6] = [
    ("dimension", Text),
    ("value", Float),
    ("z", Float),
    ("variable", Text),
    ("rho", Float),
    ("reading", Text),
];

/// A row of [`PAIR_COLUMNS`].
struct AxisPair<'a> {
    axis: &'a str,
    variable: &'a str,
    link: Link,
    importances: [f64; 2],
    n: Option<i64>,
}

impl AxisPair<'_> {
    fn values(&self) -> Vec<Value> {
        let [forest, transformer] = self.importances;
        let mut values = vec![self.axis.into(), self.variable.into()];
        values.extend([self.link.rho, self.link.partial, forest, transformer].map(Value::from));
        values.push(self.n.into());
        values
    }
}

/// `INTERPRET A57` and `INTERPRET precip`.
pub(super) fn plan_links(mut evidence: Evidence, subject: Series) -> Plan {
    let same_side =
        if subject.is_of_embedding() { &mut evidence.axes } else { &mut evidence.study.targets };
    // A component, or a column that is no variable, is not in what was stored.
    if evidence.stored.is_none() || same_side.iter().all(|known| known.name != subject.name) {
        *same_side = vec![subject.clone()];
        evidence.stored = None;
    }

    let label = format!("Interpret {}", subject.name);
    evidence.into_plan(label, &PAIR_COLUMNS, move |evidence, context| {
        link_rows(evidence, &subject, context)
    })
}

fn link_rows(evidence: &Evidence, subject: &Series, context: &Arc<Context>) -> Result<ValueRows> {
    let study = &evidence.study;
    let analysis = evidence.analysis(Depth::Links, context)?;

    let mut pairs = Vec::new();
    if study.targets.is_empty() {
        for published in published::links(study, context)? {
            if axis_name(published.axis) == subject.name {
                pairs.push(AxisPair {
                    axis: &subject.name,
                    variable: published.variable,
                    link: published.link(),
                    importances: [f64::NAN; 2],
                    n: None,
                });
            }
        }
    }
    for (variable, profile) in study.targets.iter().zip(&analysis.profiles) {
        for (index, (axis, &link)) in evidence.axes.iter().zip(&profile.links).enumerate() {
            let side = if subject.is_of_embedding() { axis } else { variable };
            if side.name == subject.name {
                pairs.push(AxisPair {
                    axis: &axis.name,
                    variable: &variable.name,
                    link,
                    importances: profile.importances(index),
                    n: Some(profile.n as i64),
                });
            }
        }
    }

    if pairs.iter().all(|pair| pair.link.rho.is_nan()) {
        context.note("nothing could be correlated: there are too few rows, or no known link");
    } else if evidence.stored.is_none() && !study.targets.is_empty() {
        context.note(
            "forest and transformer come from ANALYZE, for a whole table's own axes and variables",
        );
    }
    pairs.sort_by(|a, b| by_magnitude(a.link.rho, b.link.rho));
    Ok(pairs.iter().map(AxisPair::values).collect())
}

/// `INTERPRET DIMENSIONS OF`, with the most unusual axis first.
pub(super) fn plan_for_place(evidence: Evidence, place: AnchorRows) -> Plan {
    let label = format!("Interpret the axes of {}", place.label);
    evidence.into_plan(label, &STANDING_COLUMNS, move |evidence, context| {
        score_rows(evidence, &place, context)
    })
}

fn score_rows(
    evidence: &Evidence,
    place: &AnchorRows,
    context: &Arc<Context>,
) -> Result<ValueRows> {
    let study = &evidence.study;
    let batch = place.read(context)?;
    let analysis = evidence.analysis(Depth::Spreads, context)?;
    let scores = axis_scores(&place.arrays(&batch, &analysis)?, &analysis);
    let published = if study.targets.is_empty() { published::links(study, context)? } else { &[] };

    let mut axes: Vec<usize> = (0..scores.len()).collect();
    axes.sort_by(|&a, &b| by_magnitude(scores[a].z, scores[b].z));

    let mut rows = Vec::new();
    for axis in axes {
        let mut links = Vec::new();
        for (series, profile) in study.targets.iter().zip(&analysis.profiles) {
            links.push((profile.links[axis], Some(series.name.as_str()), series.variable()));
        }
        for link in published.iter().filter(|link| link.axis == axis) {
            links.push((link.link(), Some(link.variable), Variable::named(link.variable)));
        }
        links.retain(|(link, ..)| !link.rho.is_nan());
        let strongest = links.into_iter().min_by(|(a, ..), (b, ..)| by_magnitude(a.rho, b.rho));
        let (link, name, variable) = strongest.unwrap_or((Link::NONE, None, Variable::named("")));

        let AxisScore { value, z } = scores[axis];
        let axis = axis_name(axis);
        let mut reading = link.reading(&axis, &variable, z);
        if study.targets.is_empty() && name.is_some() {
            reading = format!("{} {reading}", published::LABEL);
        }
        let rho = link.rho.into();
        rows.push(vec![axis.into(), value.into(), z.into(), name.into(), rho, reading.into()]);
    }
    Ok(rows)
}

//! Single axes: how they go with the variables, and where a place stands on each.

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Text};
use landql_core::variables::Variable;
use landql_core::words::axis_name;
use landql_core::{Context, Result, Value};
use landql_engine::exec::Plan;
use landql_learn::stats::by_size;

use super::place::{Place, standing};
use super::{Evidence, published};
use crate::verbs::Series;
use crate::verbs::analysis::{Depth, Link, PAIR_COLUMNS};

const STANDING_COLUMNS: [(&str, Type); 6] = [
    ("dimension", Text),
    ("value", Float),
    ("z", Float),
    ("variable", Text),
    ("rho", Float),
    ("reading", Text),
];

/// A row of [`PAIR_COLUMNS`].
struct Pair<'a> {
    axis: &'a str,
    variable: &'a str,
    link: Link,
    importances: [f64; 2],
    n: Option<i64>,
}

impl Pair<'_> {
    fn values(&self) -> Vec<Value> {
        let [forest, transformer] = self.importances;
        let mut values = vec![self.axis.into(), self.variable.into()];
        values.extend([self.link.rho, self.link.partial, forest, transformer].map(Value::from));
        values.push(self.n.into());
        values
    }
}

/// `INTERPRET A57` and `INTERPRET precip`.
pub(super) fn links(mut evidence: Evidence, subject: Series) -> Plan {
    let own =
        if subject.is_of_embedding() { &mut evidence.axes } else { &mut evidence.study.targets };
    // A component, or a column that is no variable, is not in what was stored.
    if evidence.stored.is_none() || own.iter().all(|known| known.name != subject.name) {
        (*own, evidence.stored) = (vec![subject.clone()], None);
    }
    let label = format!("Interpret {}", subject.name);
    evidence
        .plan(label, &PAIR_COLUMNS, move |evidence, context| link_rows(evidence, &subject, context))
}

fn link_rows(
    evidence: &Evidence,
    subject: &Series,
    context: &Arc<Context>,
) -> Result<Vec<Vec<Value>>> {
    let study = &evidence.study;
    let analysis = evidence.analysis(Depth::Links, context)?;
    let mut pairs = Vec::new();
    if study.targets.is_empty() {
        let known = published::pairs(study, context)?.iter();
        let own = known.filter(|pair| axis_name(pair.0) == subject.name);
        pairs.extend(own.map(|&(_, variable, rho)| Pair {
            axis: &subject.name,
            variable,
            link: Link::published(rho),
            importances: [f64::NAN; 2],
            n: None,
        }));
    }
    for (variable, profile) in study.targets.iter().zip(&analysis.profiles) {
        for (index, (axis, &link)) in evidence.axes.iter().zip(&profile.links).enumerate() {
            let side = if subject.is_of_embedding() { axis } else { variable };
            if side.name == subject.name {
                pairs.push(Pair {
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
    pairs.sort_by(|a, b| by_size(a.link.rho, b.link.rho));
    Ok(pairs.iter().map(Pair::values).collect())
}

/// `INTERPRET DIMENSIONS OF`, with the most unusual axis first.
pub(super) fn of_place(evidence: Evidence, place: Place) -> Plan {
    let label = format!("Interpret the axes of {}", place.label);
    evidence.plan(label, &STANDING_COLUMNS, move |evidence, context| {
        standing_rows(evidence, &place, context)
    })
}

fn standing_rows(
    evidence: &Evidence,
    place: &Place,
    context: &Arc<Context>,
) -> Result<Vec<Vec<Value>>> {
    let study = &evidence.study;
    let rows = place.rows(context)?;
    let analysis = evidence.analysis(Depth::Spreads, context)?;
    let standing = standing(&place.sample(&rows, &analysis)?, &analysis);
    let borrowed = if study.targets.is_empty() { published::pairs(study, context)? } else { &[] };
    let strongest = |axis: usize| {
        let own = study.targets.iter().zip(&analysis.profiles).map(|(series, profile)| {
            (Some(&series.name[..]), series.variable(), profile.links[axis])
        });
        let published = borrowed
            .iter()
            .filter(|pair| pair.0 == axis)
            .map(|&(_, name, rho)| (Some(name), Variable::named(name), Link::published(rho)));
        own.chain(published)
            .filter(|one| !one.2.rho.is_nan())
            .min_by(|a, b| by_size(a.2.rho, b.2.rho))
            .unwrap_or((None, Variable::named(""), Link::published(f64::NAN)))
    };
    let row = |axis: usize| {
        let (name, variable, link) = strongest(axis);
        let (value, z) = standing[axis];
        let axis = axis_name(axis);
        let mut reading = link.reading(&axis, &variable, z);
        if study.targets.is_empty() && name.is_some() {
            reading = format!("{} {reading}", published::LABEL);
        }
        vec![axis.into(), value.into(), z.into(), name.into(), link.rho.into(), reading.into()]
    };
    let mut axes = Vec::from_iter(0..standing.len());
    axes.sort_by(|&a, &b| by_size(standing[a].1, standing[b].1));
    Ok(axes.into_iter().map(row).collect())
}

//! Single axes: how they go with the variables, and where a place stands on each.

use std::sync::Arc;

use super::place::Place;
use super::published;
use super::reading::Link;
use crate::context::Context;
use crate::exec::{Computed, Plan};
use crate::stats::{Correlator, mean_and_deviation};
use crate::value::Type::{Float, Text};
use crate::variables::Variable;
use crate::verbs::Series;
use crate::verbs::sample::Sample;
use crate::verbs::study::Study;
use crate::words::axis_name;
use crate::{Result, Value};

/// How each of `axes` goes with each of a sample's first `count` columns.
fn measure(
    axes: &[&[f64]],
    sample: &Sample,
    count: usize,
    context: &Context,
) -> Result<Vec<Vec<Link>>> {
    let (variables, latitudes) =
        (sample.slices(0..count), Vec::from_iter(sample.points.iter().map(|point| point.lat)));
    let ranked = Correlator { ranked: true, ..Correlator::default() };
    let plain = ranked.matrix(axes, &variables, context)?;
    let partial = (!latitudes.is_empty())
        .then(|| Correlator { controls: &[&latitudes], ..ranked }.matrix(axes, &variables, context))
        .transpose()?;
    let link = |axis: usize, variable: usize| Link {
        rho: plain[axis][variable].r,
        partial: partial.as_ref().map_or(f64::NAN, |all| all[axis][variable].r),
    };
    Ok((0..axes.len())
        .map(|axis| (0..count).map(|variable| link(axis, variable)).collect())
        .collect())
}

fn axis_values(sample: &Sample, axis: usize) -> impl Iterator<Item = f64> + Clone {
    (0..sample.rows).map(move |row| sample.embeddings().row(row)[axis].into())
}

/// For each axis of a sample, how it goes with each of the first `count` columns.
pub(super) fn all_links(
    sample: &Sample,
    count: usize,
    context: &Context,
) -> Result<Vec<Vec<Link>>> {
    let axes = Vec::from_iter(
        (0..sample.embeddings().dimension).map(|axis| Vec::from_iter(axis_values(sample, axis))),
    );
    measure(&Vec::from_iter(axes.iter().map(Vec::as_slice)), sample, count, context)
}

/// A place's mean on each axis, with its z-score among the rows of `table`.
pub(super) fn standing(place: &Sample, table: &Sample) -> Vec<(f64, f64)> {
    let on = |axis| {
        let (value, (mean, deviation)) = (
            mean_and_deviation(axis_values(place, axis)).0,
            mean_and_deviation(axis_values(table, axis)),
        );
        (value, if deviation > 0.0 { (value - mean) / deviation } else { f64::NAN })
    };
    (0..place.embeddings().dimension).map(on).collect()
}

/// For sorting with the largest size first, and NaN last.
pub(super) fn by_size(a: f64, b: f64) -> std::cmp::Ordering {
    b.abs().max(-1.0).total_cmp(&a.abs().max(-1.0))
}

/// `INTERPRET A57` and `INTERPRET precip`.
pub(super) fn links(study: Study, axes: Vec<Series>) -> Plan {
    let columns = [
        ("dimension", Text),
        ("variable", Text),
        ("rho", Float),
        ("rho_partial", Float),
        ("forest", Float),
        ("transformer", Float),
    ];
    let label =
        format!("Interpret {} by {}", Series::summary(&axes), Series::summary(&study.targets));
    Computed::plan(label, Some(study.sampler.plan.clone()), &columns, move |context| {
        let mut pairs: Vec<(&str, &str, Link)> = Vec::new();
        if study.targets.is_empty() {
            let known = published::pairs(&study, context)?
                .iter()
                .filter(|pair| axis_name(pair.0) == axes[0].name);
            pairs.extend(known.map(|&(_, variable, rho)| {
                (axes[0].name.as_str(), variable, Link { rho, partial: f64::NAN })
            }));
        }
        study.sampler.each(&study.targets, &axes, context, |targets, sample| {
            for (axis, links) in axes.iter().zip(measure(
                &sample.slices(targets.len()..sample.columns.len()),
                &sample,
                targets.len(),
                context,
            )?) {
                pairs.extend(targets.iter().zip(links).map(|(&target, link)| {
                    (axis.name.as_str(), study.targets[target].name.as_str(), link)
                }));
            }
            Ok(())
        })?;
        if pairs.iter().all(|pair| pair.2.rho.is_nan()) {
            context.note("nothing could be correlated: there are too few rows, or no known link");
        }
        pairs.sort_by(|a, b| by_size(a.2.rho, b.2.rho));
        Ok(pairs
            .into_iter()
            .map(|(axis, variable, link)| {
                vec![
                    axis.into(),
                    variable.into(),
                    link.rho.into(),
                    link.partial.into(),
                    Value::Null,
                    Value::Null,
                ]
            })
            .collect())
    })
}

/// `INTERPRET DIMENSIONS OF`, with the most unusual axis first.
pub(super) fn of_place(study: Study, place: Place) -> Plan {
    let columns = [
        ("dimension", Text),
        ("value", Float),
        ("z", Float),
        ("variable", Text),
        ("rho", Float),
        ("reading", Text),
    ];
    let label = format!("Interpret the axes of {}", place.label);
    Computed::plan(label, Some(study.sampler.plan.clone()), &columns, move |context| {
        axis_rows(&study, &place, context)
    })
}

fn axis_rows(study: &Study, place: &Place, context: &Arc<Context>) -> Result<Vec<Vec<Value>>> {
    let standing = standing(&place.rows(context)?, &study.sampler.all(&[], context)?);
    let mut strongest: Vec<(Option<&str>, Link)> =
        vec![(None, Link { rho: f64::NAN, partial: f64::NAN }); standing.len()];
    let mut consider = |axis: usize, variable, link: Link| {
        if by_size(link.rho, strongest[axis].1.rho).is_lt() {
            strongest[axis] = (Some(variable), link);
        }
    };
    if study.targets.is_empty() {
        published::pairs(study, context)?.iter().for_each(|&(axis, variable, rho)| {
            consider(axis, variable, Link { rho, partial: f64::NAN })
        });
    }
    study.sampler.each(&study.targets, &[], context, |targets, sample| {
        for (axis, links) in all_links(&sample, targets.len(), context)?.into_iter().enumerate() {
            targets
                .iter()
                .zip(links)
                .for_each(|(&target, link)| consider(axis, &study.targets[target].name, link));
        }
        Ok(())
    })?;
    let mut axes = Vec::from_iter(0..standing.len());
    axes.sort_by(|&a, &b| by_size(standing[a].1, standing[b].1));
    let row = |axis: usize| {
        let ((value, z), (variable, link)) = (standing[axis], strongest[axis]);
        let mut reading =
            link.reading(&axis_name(axis), &Variable::named(variable.unwrap_or_default()), z);
        if study.targets.is_empty() && variable.is_some() {
            reading = format!("{} {reading}", published::LABEL);
        }
        vec![
            axis_name(axis).into(),
            value.into(),
            z.into(),
            variable.into(),
            link.rho.into(),
            reading.into(),
        ]
    };
    Ok(axes.into_iter().map(row).collect())
}

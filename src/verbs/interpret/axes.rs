//! Single axes: how they go with the variables, and where a place stands on each.

use super::place::{Place, standing};
use super::{Evidence, published};
use crate::Value;
use crate::exec::Plan;
use crate::stats::by_size;
use crate::value::Type::{Float, Text};
use crate::variables::Variable;
use crate::verbs::Series;
use crate::verbs::analysis::{Link, PAIR_COLUMNS};
use crate::words::axis_name;

/// `INTERPRET A57` and `INTERPRET precip`.
pub(super) fn links(mut evidence: Evidence, subject: Series) -> Plan {
    let own =
        if subject.is_of_embedding() { &mut evidence.axes } else { &mut evidence.study.targets };
    // A component, or a column that is no variable, is not in what was stored.
    if evidence.stored.is_none() || own.iter().all(|known| known.name != subject.name) {
        (*own, evidence.stored) = (vec![subject.clone()], None);
    }
    evidence.plan(format!("Interpret {}", subject.name), &PAIR_COLUMNS, move |evidence, context| {
        let (study, analysis) = (&evidence.study, evidence.analysis(false, context)?);
        let mut pairs: Vec<(&str, &str, [f64; 4], Option<i64>)> = Vec::new();
        if study.targets.is_empty() {
            let known = published::pairs(study, context)?.iter().filter(|pair| axis_name(pair.0) == subject.name);
            pairs.extend(known.map(|&(_, variable, rho)| (&subject.name[..], variable, [rho, f64::NAN, f64::NAN, f64::NAN], None)));
        }
        for (variable, profile) in study.targets.iter().zip(&analysis.profiles) {
            for (index, (axis, link)) in evidence.axes.iter().zip(&profile.links).enumerate() {
                let [forest, transformer] = profile.importances(index);
                if subject.name == if subject.is_of_embedding() { &axis.name[..] } else { &variable.name[..] } {
                    pairs.push((&axis.name, &variable.name, [link.rho, link.partial, forest, transformer], Some(profile.n as i64)));
                }
            }
        }
        if pairs.iter().all(|pair| pair.2[0].is_nan()) {
            context.note("nothing could be correlated: there are too few rows, or no known link");
        } else if evidence.stored.is_none() && !study.targets.is_empty() {
            context.note("forest and transformer come from ANALYZE, for a whole table's own axes and variables");
        }
        pairs.sort_by(|a, b| by_size(a.2[0], b.2[0]));
        let row = |(axis, variable, strengths, n): (&str, &str, [f64; 4], Option<i64>)| {
            [axis.into(), variable.into()].into_iter().chain(strengths.map(Value::from)).chain([n.into()]).collect()
        };
        Ok(pairs.into_iter().map(row).collect())
    })
}

/// `INTERPRET DIMENSIONS OF`, with the most unusual axis first.
pub(super) fn of_place(evidence: Evidence, place: Place) -> Plan {
    let columns = [
        ("dimension", Text),
        ("value", Float),
        ("z", Float),
        ("variable", Text),
        ("rho", Float),
        ("reading", Text),
    ];
    evidence.plan(
        format!("Interpret the axes of {}", place.label),
        &columns,
        move |evidence, context| {
            let (study, rows, analysis) =
                (&evidence.study, place.rows(context)?, evidence.analysis(false, context)?);
            let standing = standing(&place.sample(&rows, &analysis)?, &analysis);
            let borrowed =
                if study.targets.is_empty() { published::pairs(study, context)? } else { &[] };
            let row = |axis: usize| {
                let own = study.targets.iter().zip(&analysis.profiles).map(|(series, profile)| {
                    (&series.name[..], series.variable(), profile.links[axis])
                });
                let published = borrowed
                    .iter()
                    .filter(|pair| pair.0 == axis)
                    .map(|&(_, name, rho)| (name, Variable::named(name), Link::published(rho)));
                let strongest = own
                    .chain(published)
                    .filter(|one| !one.2.rho.is_nan())
                    .min_by(|a, b| by_size(a.2.rho, b.2.rho));
                let (name, variable, link) = strongest
                    .map_or((None, Variable::named(""), Link::published(f64::NAN)), |one| {
                        (Some(one.0), one.1, one.2)
                    });
                let (value, z) = standing[axis];
                let mut reading = link.reading(&axis_name(axis), &variable, z);
                if study.targets.is_empty() && name.is_some() {
                    reading = format!("{} {reading}", published::LABEL);
                }
                vec![
                    axis_name(axis).into(),
                    value.into(),
                    z.into(),
                    name.into(),
                    link.rho.into(),
                    reading.into(),
                ]
            };
            let mut axes = Vec::from_iter(0..standing.len());
            axes.sort_by(|&a, &b| by_size(standing[a].1, standing[b].1));
            Ok(axes.into_iter().map(row).collect())
        },
    )
}

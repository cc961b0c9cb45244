//! Sets two places side by side.

use super::Section;
use super::site::{in_full, preposition};
use super::summary::direction;
use super::values::{ESTIMATED, Reading, measured_heading, ordinal};
use crate::Result;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::Source;
use crate::error::list;

/// Two values differ notably if their percentiles are this far apart.
const NOTABLE: f64 = 15.0;

/// How many more differences the opening names, after the first.
const DIFFERENCES: usize = 5;

type Pair<'a> = (&'a Reading<'a>, &'a Reading<'a>);

pub(super) fn summary(
    question: &Question,
    [here, there]: [&[Reading]; 2],
    source: &Source,
) -> Result<Vec<String>> {
    let [first, second] = [&question.subjects[0], &question.subjects[1]];
    let comparable = |(a, b): &Pair| a.percentile.is_some() && b.percentile.is_some();
    let pairs = Vec::from_iter(here.iter().zip(there).filter(comparable));
    let mut sentences = Vec::new();
    if question.topic.is_hazard() {
        let leaning = |side: f64| {
            let points = |pair: &&Pair| {
                direction(question.topic, pair.0)
                    .zip(gap(pair))
                    .is_some_and(|(sign, gap)| side * sign * gap > 0.0)
            };
            Vec::from_iter(pairs.iter().filter(points).map(|pair| pair.0.quantity.noun.clone()))
        };
        for (subject, nouns) in [(first, leaning(1.0)), (second, leaning(-1.0))] {
            if !nouns.is_empty() {
                let verb = if nouns.len() == 1 { "points" } else { "point" };
                sentences.push(format!(
                    "{} {}, {} {verb} more towards {}.",
                    capitalised(preposition(subject)),
                    subject.short,
                    list(&nouns, "and"),
                    question.topic.subject
                ));
            }
        }
    }
    if let (true, Some((leading, rest))) = (sentences.is_empty(), pairs.split_first()) {
        sentences.push(figures(leading, first, second));
        let rest = Vec::from_iter(
            rest.iter().filter_map(|pair| Some((pair.0, gap(pair)?))).take(DIFFERENCES),
        );
        let with = |higher: bool| {
            let nouns = rest
                .iter()
                .filter(|(_, gap)| (*gap > 0.0) == higher)
                .map(|(it, _)| &it.quantity.noun);
            let nouns = Vec::from_iter(nouns);
            (!nouns.is_empty()).then(|| {
                format!("{} in {}", if higher { "higher" } else { "lower" }, list(&nouns, "and"))
            })
        };
        let both = Vec::from_iter([true, false].into_iter().filter_map(with));
        sentences.extend(
            (!both.is_empty())
                .then(|| format!("{} is {}.", capitalised(&first.short), both.join(", and "))),
        );
    }
    sentences.push(likeness(first, second, source)?);
    Ok(sentences)
}

/// Whether the intervals of estimates leave no doubt of which is higher.
fn is_distinct((a, b): &Pair) -> bool {
    let range = |it: &Reading| match (it.measured, it.estimate) {
        (Some(value), _) => Some((value, value)),
        (None, estimate) => estimate?.interval,
    };
    range(a).zip(range(b)).is_some_and(|(a, b)| a.1 < b.0 || b.1 < a.0)
}

/// The first's percentile less the second's, if that is notable.
fn gap(pair: &Pair) -> Option<f64> {
    Some(pair.0.percentile? - pair.1.percentile?)
        .filter(|gap| gap.abs() >= NOTABLE && is_distinct(pair))
}

fn figures(pair @ (a, b): &Pair, first: &Subject, second: &Subject) -> String {
    let amounts = [a, b].map(|reading| reading.amount().unwrap_or_default());
    let [here, there] =
        [first, second].map(|subject| format!("{} {}", preposition(subject), subject.short));
    let heading = a.quantity.heading();
    match a.value() > b.value() {
        _ if amounts[0] == amounts[1] => {
            format!("{heading} is the same {here} and {there}: {}.", amounts[0])
        }
        _ if !is_distinct(pair) => format!(
            "{heading} is too close to tell apart: {} {here}, and {} {there}.",
            amounts[0], amounts[1]
        ),
        true => format!(
            "{heading} is higher {here} than {there}: {} against {}.",
            amounts[0], amounts[1]
        ),
        false => format!(
            "{heading} is lower {here} than {there}: {} against {}.",
            amounts[0], amounts[1]
        ),
    }
}

/// The similarity of the two, against that of the first to every other row.
fn likeness(first: &Subject, second: &Subject, source: &Source) -> Result<String> {
    let table = source.quoted();
    let [a, b] = [first, second]
        .map(|it| format!("(SELECT avg(embedding) FROM {table} WHERE {})", it.rows()));
    let Some(similarity) =
        source.run(&format!("SELECT cosine({a}, {b}) AS similarity"))?[0].number("similarity")
    else {
        return Ok(String::new());
    };
    let year = second.year.map(|year| format!(" WHERE year = {year}")).unwrap_or_default();
    let rows = source.run(&format!(
        "SELECT avg(CASE WHEN cosine(embedding, {a}) < {:.6} THEN 100 ELSE 0 END) AS percentile FROM {table}{year}",
        similarity - 1e-6
    ))?;
    let share = rows[0].number("percentile").unwrap_or(50.0);
    let (verdict, standing) = match share {
        90.0.. => (
            "much alike",
            format!(
                "more like {} than {:.0}% of the table is",
                first.short,
                share.floor().min(99.0)
            ),
        ),
        50.0.. => (
            "somewhat alike",
            format!("more like {} than {:.0}% of the table is", first.short, share),
        ),
        _ => (
            "unalike",
            format!(
                "less like {} than {:.0}% of the table is",
                first.short,
                (100.0 - share).floor().min(99.0)
            ),
        ),
    };
    if first.rows() == second.rows() {
        return Ok(format!(
            "The same site answers for both {} and {}, so this table cannot tell them apart.",
            first.short, second.short
        ));
    }
    Ok(format!(
        "By their embeddings, {} and {} are {verdict}: their similarity is {similarity:.3}, which makes {} {standing}.",
        if first.year == second.year { first.short.clone() } else { in_full(first) },
        if first.year == second.year { second.short.clone() } else { in_full(second) },
        second.short
    ))
}

pub(super) fn sections(
    subjects: &[Subject],
    [here, there]: [&[Reading]; 2],
    source: &Source,
) -> Vec<Section> {
    let lines = |part: &dyn Fn(&Reading) -> Option<String>| {
        let line = |(a, b): Pair| {
            let parts = subjects
                .iter()
                .zip([a, b])
                .filter_map(|(subject, it)| Some(format!("{} {}", subject.short, part(it)?)));
            let parts = Vec::from_iter(parts);
            (!parts.is_empty()).then(|| format!("{}: {}", a.quantity.heading(), parts.join("; ")))
        };
        Vec::from_iter(here.iter().zip(there).filter_map(line))
    };
    let measured = |it: &Reading| {
        let rank = it.percentile.map(|share| format!(" ({} percentile)", ordinal(share)));
        Some(it.quantity.amount(it.measured?) + &rank.unwrap_or_default())
    };
    let year = subjects[0].year.filter(|_| subjects[0].year == subjects[1].year);
    vec![
        Section::list("measured", measured_heading(year, source), lines(&measured)),
        Section::list("estimated", ESTIMATED.into(), lines(&|it| it.estimated())),
    ]
}

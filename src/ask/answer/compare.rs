//! Sets two places side by side.

use landql_core::Result;
use landql_core::words::list;

use super::Section;
use super::site::{in_full, preposition};
use super::summary::direction;
use super::values::{ESTIMATED, Reading, measured_heading, ordinal};
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::Source;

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
    let hazard = question.topic;
    let mut sentences = Vec::new();
    let more = |pairs: &mut dyn Iterator<Item = (&Reading, bool)>| {
        list(
            &Vec::from_iter(pairs.take(DIFFERENCES).map(|(it, higher)| it.comparative(higher))),
            "and",
        )
    };
    for (one, other, side) in [(first, second, 1.0), (second, first, -1.0)] {
        let raised = more(&mut pairs.iter().filter(|_| hazard.is_hazard()).filter_map(|pair| {
            let gap = side * gap(pair)?;
            let reading = if side > 0.0 { pair.0 } else { pair.1 };
            (gap * direction(hazard, reading)? > 0.0).then_some((reading, gap > 0.0))
        }));
        sentences.extend((!raised.is_empty()).then(|| {
            format!(
                "{} has {raised} than {}, which can add to {}.",
                capitalised(&one.short),
                other.short,
                hazard.subject
            )
        }));
    }
    if let (true, Some((leading, rest))) = (sentences.is_empty(), pairs.split_first()) {
        sentences.push(figures(leading, first, second));
        let traits = more(&mut rest.iter().filter_map(|pair| Some((pair.0, gap(pair)? > 0.0))));
        sentences.extend((!traits.is_empty()).then(|| {
            format!("{} also has {traits} than {}.", capitalised(&first.short), second.short)
        }));
    }
    sentences.push(likeness(first, second, source)?);
    Ok(sentences)
}

/// Whether the intervals of estimates leave no doubt of which is higher.
fn is_distinct((a, b): &Pair) -> bool {
    let range = |it: &Reading| match (it.measured, it.estimate) {
        (Some(value), _) => Some((value, value)),
        (None, estimate) => estimate.filter(|_| !it.is_doubtful())?.interval,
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
            "{heading} cannot be told apart by this table: {} {here}, and {} {there}.",
            amounts[0], amounts[1]
        ),
        is_higher => {
            let way = if is_higher { "higher" } else { "lower" };
            format!(
                "{heading} is {way} {here} than {there}: {} against {}.",
                amounts[0], amounts[1]
            )
        }
    }
}

/// The similarity of the two, against that of the first to every other row.
fn likeness(first: &Subject, second: &Subject, source: &Source) -> Result<String> {
    if first.rows() == second.rows() {
        return Ok(format!(
            "The same site answers for both {} and {}, so this table cannot tell them apart.",
            first.short, second.short
        ));
    }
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
        "SELECT avg(CASE WHEN cosine(embedding, {a}) > {:.6} THEN 100 ELSE 0 END) AS closer \
         FROM {table}{year}",
        similarity + 1e-6
    ))?;
    let closer = rows[0].number("closer").unwrap_or(50.0);
    let (verdict, share) = match closer {
        ..1.0 => ("very alike", "under 1%".into()),
        ..5.0 => ("very alike", format!("only {closer:.0}%")),
        ..25.0 => ("somewhat alike", format!("{closer:.0}%")),
        _ => ("unalike", format!("{closer:.0}%")),
    };
    let [a, b] = [first, second]
        .map(|it| if first.year == second.year { it.short.clone() } else { in_full(it) });
    Ok(format!(
        "For this table the two look {verdict}: their similarity is {similarity:.3}, and \
         {share} of the table is more like {a} than {b} is."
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

//! Says which rows stand for a place.

use landql_core::Result;
use landql_core::words::{distance, grouped, list};
use landql_engine::plan::{SiteRule, in_year};
use landql_geo::Point;
use landql_geo::places::{Outline, whereabouts};

use super::{Section, paragraph};
use crate::ask::form::Statistic;
use crate::ask::layout::{how_many, plural};
use crate::ask::question::{Footprint, MAX_AREA_ROWS, Question, SiteUsed, Subject, round_degrees};
use crate::ask::roles::capitalised;
use crate::ask::source::FactSource;
use crate::ask::words::distinct;

/// A table that covers less of an area than this does not speak for all of it.
const WHOLE: f64 = 0.8;

/// Covers the places that are asked about, and the areas that are searched or left out.
pub(super) fn section(question: &Question, source: &FactSource) -> Result<Section> {
    let Question { subjects, scope, group, .. } = question;
    let mut sentences = Vec::new();
    for subject in subjects {
        sentences.extend(subject.chosen.clone());
        sentences.push(describe(subject));
    }
    sentences.push(pooled(subjects, question.statistic, source.layout.row_noun));
    for region in scope.within.iter().chain(&scope.except) {
        sentences.extend(region.chosen.clone());
        sentences.extend(region.approximate.then(|| no_border(&region.short)));
    }
    for region in &scope.within {
        sentences.push(coverage(&region.short, region.covered_share(source)?));
    }
    if group.key.is_some() && question.tally.is_none() {
        let (noun, rows) = (&group.noun, plural(source.layout.row_noun));
        sentences.push(format!(
            "Each {noun}'s figure is the {} of its {rows} in the table, not weighted by area.",
            question.statistic.name()
        ));
    }
    Ok(Section::paragraph("place", distinct(sentences)))
}

fn no_border(area: &str) -> String {
    format!("{} has no official border, so its outline is approximate.", capitalised(area))
}

fn describe(subject: &Subject) -> String {
    let text = match &subject.footprint {
        Footprint::Site(site) => describe_site(subject, site),
        Footprint::Area { rows, covered } => {
            paragraph([describe_area(&subject.short, *rows), coverage(&subject.short, *covered)])
        }
    };
    paragraph([text].into_iter().chain(subject.approximate.then(|| no_border(&subject.short))))
}

fn describe_site(subject: &Subject, site: &SiteUsed) -> String {
    let Subject { label, short, point, .. } = subject;
    let year = in_year(subject.year);
    let km = distance(site.km);
    let pooled = match site.rows {
        0 | 1 => String::new(),
        rows => format!(" Its {rows} rows are averaged."),
    };
    let county =
        Outline::at(site.point).map(|outline| format!(" in {outline}")).unwrap_or_default();
    let rounded = Point { lon: round_degrees(site.point.lon), lat: round_degrees(site.point.lat) };
    let used = format!("{}{rounded}{county}", site.known_as);

    // Coordinates are said back in words, so that a wrong order of the two shows.
    let place = match label.starts_with('(') {
        true => format!(
            "the point at longitude {}, latitude {}, {},",
            (point.lon * 1e6).round() / 1e6,
            (point.lat * 1e6).round() / 1e6,
            whereabouts(*point)
        ),
        false => label.clone(),
    };

    if site.for_area {
        format!(
            "The table has no site in {short}. The site used{year} is {used}, {km} from its \
             middle.{pooled}"
        )
    } else if let SiteRule::County(county) = &site.rule {
        let known_as = site.known_as.strip_suffix(" at ").map(|id| format!(" ({id})"));
        let place = capitalised(&place);
        format!("{place} is in {county}{}, whose row is used.", known_as.unwrap_or_default())
    } else {
        let reason =
            if site.rule == SiteRule::Polygon { " Its polygon holds the place." } else { "" };
        format!("The site used for {place}{year} is {used}, {km} away.{reason}{pooled}")
    }
}

/// Says so if an area has one row, or too many to read them all.
fn describe_area(area: &str, rows: usize) -> String {
    match rows {
        1 => format!("The figures for {area} are those of its one row."),
        ..=MAX_AREA_ROWS => String::new(),
        _ => format!("The embedding of {area} is read from about {} rows.", grouped(MAX_AREA_ROWS)),
    }
}

/// One sentence for all the areas that have several rows.
fn pooled(subjects: &[Subject], statistic: Statistic, row_noun: &str) -> String {
    let counted = subjects.iter().filter_map(|subject| match subject.footprint {
        Footprint::Area { rows: rows @ 2.., .. } => {
            Some((&subject.short, how_many(rows, row_noun)))
        }
        _ => None,
    });
    let figures = if statistic == Statistic::Median { "medians" } else { "means" };
    match &counted.collect::<Vec<_>>()[..] {
        [] => String::new(),
        [(area, rows)] => {
            format!("The figures for {area} are {figures} over its {rows}, not weighted by area.")
        }
        areas => {
            let each: Vec<_> =
                areas.iter().map(|(area, rows)| format!("{rows} in {area}")).collect();
            format!("The figures are {figures} over {}, not weighted by area.", list(&each, "and"))
        }
    }
}

/// Says so if the table covers only a part of an area.
fn coverage(area: &str, covered: f64) -> String {
    let share = match covered {
        WHOLE.. => return String::new(),
        ..0.05 => "a small part".into(),
        _ => format!("about {:.0}%", (covered * 20.0).round() * 5.0),
    };
    format!("The table covers only {share} of {area}, and says nothing of the rest.")
}

/// A place as a sentence first names it: `Hanover, New Hampshire in 2021`.
pub(super) fn in_full(subject: &Subject) -> String {
    format!("{}{}", name(subject), in_year(subject.year))
}

/// Its label, less any mark that its outline is approximate. A metro area is not called its city.
pub(super) fn name(subject: &Subject) -> &str {
    if subject.approximate || subject.short.starts_with("the ") {
        &subject.short
    } else {
        &subject.label
    }
}

/// `at` for a site, and `in` for an area.
pub(super) fn preposition(subject: &Subject) -> &'static str {
    match &subject.footprint {
        Footprint::Site(site) if !site.for_area => "at",
        _ => "in",
    }
}

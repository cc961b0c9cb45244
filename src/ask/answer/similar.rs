//! Finds the rows or groups whose embeddings are most like a place's, or least.

use landql_core::words::{distance, list, rounded};
use landql_core::{Error, Result};

use super::entries::Entries;
use super::reading::alike_in;
use super::{Finding, Section, limits};
use crate::ask::form::{Direction, Want};
use crate::ask::intent::COMPARISON;

use crate::ask::question::{Question, Subject};
use crate::ask::source::{FactSource, Record, all_of, any_of, of_year};

/// How many are listed if the question does not say, and how many beside a description.
const LISTED: usize = 10;
const IN_PASSING: usize = 3;

/// The most similar sites are mostly neighbours, so a few are also sought this far away and apart.
const FAR_KM: f64 = 300.0;

struct Search<'a> {
    question: &'a Question,
    source: &'a FactSource,
    entries: Entries<'a>,
}

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let Question { scope, group, filters, .. } = question;
    let search = Search { question, source, entries: Entries::new(question, source)? };
    let limit = question.limit.unwrap_or(LISTED);

    // An area's own sites would be its best matches, so they are left out unless they are all.
    let mut best = search.find(&search.elsewhere(), "", limit)?;
    if best.is_empty() && scope.lies_in(&question.subjects[0].whole(), source)? {
        best = search.find("", "", limit)?;
    }

    let mut limits = limits::of_entries(question, 0);
    limits.extend(question.variables.is_empty().then(|| COMPARISON.caveat.into()));
    let (place, passing) = (search.place(), scope.phrase() + &filters.phrase());
    let Some(first) = best.first() else {
        let verdict = format!("Besides {place}, there is no {}{passing}.", group.noun);
        return Ok(Finding { verdict: vec![verdict], details: Vec::new(), limits });
    };

    let end = if question.direction == Direction::Lowest { "least" } else { "most" };
    let mut verdict = vec![format!(
        "The {}{passing} {end} like {place}{} is {}.",
        group.noun,
        alike_in(question),
        search.in_brief(first)
    )];
    let mut details = vec![search.section("similar", format!("The {end} alike:"), &best)];

    let is_near = |row: &Record| row.number("distance_km").is_some_and(|km| km <= FAR_KM);
    if scope.within.is_empty() && best.iter().all(is_near) {
        let far = all_of([search.elsewhere(), format!("distance_km > {FAR_KM}")]);
        let far = search.find(&far, &format!(" SPREAD {} KM", FAR_KM / 3.0), IN_PASSING)?;
        verdict.extend(
            far.first().map(|row| format!("Beyond {FAR_KM} km, it is {}.", search.in_brief(row))),
        );
        details.push(search.section("similar_far_away", format!("Beyond {FAR_KM} km:"), &far));
    }
    Ok(Finding { verdict, details, limits })
}

/// A sentence on the few sites most like a place that is described, or nothing.
pub(super) fn in_passing(question: &Question, source: &FactSource) -> Result<String> {
    let search = Search { question, source, entries: Entries::new(question, source)? };
    let found = search.find(&search.elsewhere(), "", IN_PASSING)?;
    let names: Vec<_> = found.iter().map(|row| search.in_brief(row)).collect();
    Ok(match names.is_empty() {
        true => String::new(),
        false => format!("Elsewhere, {} looks most like {}.", search.place(), list(&names, "and")),
    })
}

impl Search<'_> {
    fn place(&self) -> String {
        let names: Vec<_> = self.question.subjects.iter().map(|subject| &subject.short).collect();
        list(&names, "and")
    }

    /// What the rows meet that are not the places' own.
    fn elsewhere(&self) -> String {
        all_of(self.question.subjects.iter().map(|subject| format!("NOT ({})", subject.whole())))
    }

    /// What the places' own rows meet.
    fn own_rows(&self) -> String {
        let own =
            |subject: &Subject| format!("({})", all_of([of_year(subject.year), subject.whole()]));
        any_of(self.question.subjects.iter().map(own))
    }

    /// An expression for the distance from the places in the variables, in standard deviations.
    fn gap(&self) -> Result<String> {
        let mut squares = Vec::new();
        for quantity in &self.question.variables {
            let column = quantity.quoted();
            let rows = self.source.run(&format!(
                "SELECT avg({column}) FILTER (WHERE {}) AS own, stddev({column}) AS sd FROM {}",
                self.own_rows(),
                self.source.quoted()
            ))?;
            let Some((own, sd)) = rows[0].number("own").zip(rows[0].number("sd")) else {
                let (table, place) = (self.source.name(), self.place());
                return Err(Error::invalid(format!(
                    "{table} has no {} for {place}",
                    quantity.label
                )));
            };
            // A constant tells no rows apart.
            let sd = if sd > 0.0 { sd } else { 1.0 };
            squares.push(format!("pow(({column} - {own:?}) / {sd:?}, 2)"));
        }
        Ok(format!("sqrt({})", squares.join(" + ")))
    }

    /// `spread` is a `SPREAD` clause with a space before it, or nothing.
    fn find(&self, condition: &str, spread: &str, limit: usize) -> Result<Vec<Record>> {
        let Self { question, source, entries } = self;
        let (table, columns) = (source.quoted(), entries.columns());
        let scope = question.scope.narrowed(condition);
        let is_least = question.direction == Direction::Lowest;
        if question.want == Want::Similar && !question.variables.is_empty() {
            let known =
                question.variables.iter().map(|own| format!("{} IS NOT NULL", own.quoted()));
            return source.run(&format!(
                "SELECT {columns}, {} AS gap {} ORDER BY gap{} LIMIT {limit}",
                self.gap()?,
                entries.clause(&scope, &[entries.passing(), all_of(known)]),
                if is_least { " DESC" } else { "" }
            ));
        }

        if question.group.key.is_none() && !is_least {
            let anchors: Vec<_> = question.subjects.iter().map(|own| &own.anchor[..]).collect();
            let filter = scope.where_clause(&[entries.passing()]);
            return source.run(&format!(
                "SELECT {columns}, similarity, distance_km FROM {table} SIMILAR TO {} \
                 DISTINCT SITES{spread}{filter} LIMIT {limit}",
                anchors.join(", ")
            ));
        }

        // A search gives neither groups nor the far end, so these are scored one by one.

        source.run(&format!(
            "SELECT {columns}, cosine(embedding, (SELECT avg(embedding) FROM {table} WHERE {})) \
             AS similarity {} ORDER BY similarity{} LIMIT {limit}",
            self.own_rows(),
            entries.clause(&scope, &[entries.passing()]),
            if is_least { "" } else { " DESC" }
        ))
    }

    /// `Essex County, New York (similarity 0.988, 140 km away)`
    fn in_brief(&self, row: &Record) -> String {
        format!("{} ({})", self.entries.name(row), likeness(row))
    }

    fn section(&self, key: &'static str, heading: String, rows: &[Record]) -> Section {
        let lines = rows.iter().map(|row| self.entries.line(row, Some(likeness(row))));
        Section::list(key, heading, lines.collect())
    }
}

fn likeness(row: &Record) -> String {
    if let Some(gap) = row.number("gap") {
        return format!("{} standard deviations apart", rounded(gap));
    }
    let away = row.number("distance_km").map(|km| format!(", {} away", distance(km)));
    let similarity =
        row.number("similarity").map_or("unknown".into(), |score| format!("{score:.3}"));
    format!("similarity {similarity}{}", away.unwrap_or_default())
}

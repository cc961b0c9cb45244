//! Says how many rows or groups meet some conditions, what share that is, and which they are.

use landql_core::words::{grouped, rounded};
use landql_core::{Error, Result};

use super::entries::{Entries, count_of};
use super::{Finding, Section, limits};
use crate::ask::layout::{how_many, plural};
use crate::ask::question::{Question, Scope};
use crate::ask::source::FactSource;

/// How many are listed if the question does not say.
const LISTED: usize = 25;

/// So few are listed even if only their number is asked for.
const FEW: usize = 10;

struct Counts {
    all: usize,
    /// Those that have the values to be tested.
    known: usize,
    passing: usize,
}

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let Question { scope, filters, group, .. } = question;
    let entries = Entries::new(question, source)?;
    let counts = count(&entries, question, scope, source)?;
    if counts.known == 0 {
        let lacking = filters.quantities().next().map_or("row", |quantity| &quantity.label);
        return Err(Error::invalid(format!(
            "{} has no {lacking}{}",
            source.name(),
            scope.phrase()
        )));
    }

    let mut verdict = vec![counts.sentence(question, scope)];
    for area in scope.split() {
        verdict.push(count(&entries, question, &area, source)?.sentence(question, &area));
    }

    let mut details = Vec::new();
    if !question.asks_figure || question.limit.is_some() || counts.passing <= FEW {
        details.push(listed(&entries, question, counts.passing, source)?);
    }

    let mut limits = limits::of_entries(question, counts.all - counts.known);
    if !filters.all.is_empty() {
        limits.push(format!("The share is of {}, and not of area.", plural(&group.noun)));
    }
    Ok(Finding { verdict, details, limits })
}

fn listed(
    entries: &Entries,
    question: &Question,
    passing: usize,
    source: &FactSource,
) -> Result<Section> {
    let Question { scope, filters, .. } = question;
    // Those that pass by most come first.
    let order = filters.all.first().map(|filter| {
        format!(
            " ORDER BY {}{}",
            filter.quantity.quoted(),
            if filter.is_high() { " DESC" } else { "" }
        )
    });
    let rows = source.run(&format!(
        "SELECT {} {}{} LIMIT {}",
        entries.columns(),
        entries.clause(scope, &[entries.passing()]),
        order.unwrap_or_default(),
        question.limit.unwrap_or(LISTED)
    ))?;
    let heading = match rows.len() {
        1 if passing == 1 => "It is:".into(),
        listed if listed < passing => format!("{listed} of them:"),
        _ => "They are:".into(),
    };
    let lines = rows.iter().map(|row| entries.line(row, None)).collect();
    Ok(Section::list("passing", heading, lines))
}

fn count(
    entries: &Entries,
    question: &Question,
    scope: &Scope,
    source: &FactSource,
) -> Result<Counts> {
    let filters = &question.filters;
    let rows = source.run(&format!(
        "SELECT count(*) AS n, {} AS known, {} AS passing {}",
        count_of(filters.known()),
        count_of(filters.condition()),
        entries.clause(scope, &[])
    ))?;
    let row = &rows[0];
    Ok(Counts { all: row.count("n"), known: row.count("known"), passing: row.count("passing") })
}

impl Counts {
    fn sentence(&self, question: &Question, scope: &Scope) -> String {
        let among = format!("{}{}", how_many(self.known, &question.group.noun), scope.phrase());
        let tested = question.filters.words();
        match self.passing {
            _ if tested.is_empty() => format!("The table has {among}."),
            0 => format!("None of the {among} has {tested}."),
            passing => format!(
                "{} of the {among} ({}%) {} {tested}.",
                grouped(passing),
                rounded(100.0 * passing as f64 / self.known as f64),
                if passing == 1 { "has" } else { "have" }
            ),
        }
    }
}

//! Finds the rows or groups whose value is nearest to a number.

use landql_core::Result;

use super::entries::Entries;
use super::facts::nth;
use super::rank::{LISTED, none_found};
use super::{Finding, Section, limits};
use crate::ask::question::{Filter, Question};
use crate::ask::source::FactSource;

pub(super) fn answer(question: &Question, target: &Filter, source: &FactSource) -> Result<Finding> {
    let Question { scope, group, filters, .. } = question;
    let entries = Entries::new(question, source)?;
    let by = &target.quantity;
    let rows = source.run(&format!(
        "SELECT {} {} ORDER BY {} LIMIT {}",
        entries.columns(),
        entries.clause(scope, &[entries.passing(), format!("{} IS NOT NULL", by.quoted())]),
        target.gap(),
        question.limit.unwrap_or(LISTED)
    ))?;
    let Some(first) = rows.first() else { return Ok(none_found(question)) };

    let verdict = format!(
        "The {}{}{} whose {} is {} is {}, at {}.",
        group.noun,
        scope.phrase(),
        filters.phrase(),
        by.noun,
        target.bound(),
        entries.name(first),
        entries.amount(by, first)
    );
    let line = |(index, row)| format!("{}: {}", nth(index + 1), entries.line(row, None));
    let heading = format!("By {}, nearest first:", by.label);
    Ok(Finding {
        verdict: vec![verdict],
        details: vec![Section::list(
            "ranking",
            heading,
            rows.iter().enumerate().map(line).collect(),
        )],
        limits: limits::of_entries(question, 0),
    })
}

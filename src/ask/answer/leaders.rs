//! Finds the highest or the lowest rows of each group: "the wettest county of every state".

use landql_core::Result;

use super::entries::Entries;
use super::rank::{end, none_found};
use super::{Finding, Section, limits};
use crate::ask::form::Direction;
use crate::ask::layout::{how_many, plural};
use crate::ask::question::{Group, MOST_ROWS, Question};
use crate::ask::source::{FactSource, Record};

pub(super) fn answer(question: &Question, each: &Group, source: &FactSource) -> Result<Finding> {
    let entries = Entries::new(question, source)?;
    let by = &question.variables[0];
    let key = each.key.as_ref().expect("it was checked");
    let is_high = question.direction != Direction::Lowest;
    let order = question.order(is_high);
    let known = [&by.quoted(), key].map(|column| format!("{column} IS NOT NULL")).join(" AND ");
    let mut rows = source.run(&format!(
        "SELECT * FROM (SELECT {}, {key} AS group_key, \
         row_number() OVER (PARTITION BY {key} ORDER BY {order}) AS group_place {}) \
         WHERE group_place <= {} ORDER BY group_place, {order} LIMIT {}",
        entries.columns(),
        entries.clause(&question.scope, &[entries.passing(), known]),
        question.limit.unwrap_or(1),
        MOST_ROWS + 1
    ))?;
    let mut limits = limits::of_entries(question, 0);
    if rows.len() > MOST_ROWS {
        rows.truncate(MOST_ROWS);
        limits.push(format!("Only the first {MOST_ROWS} are listed."));
    }
    let Some(first) = rows.first() else { return Ok(none_found(question)) };

    let groups = rows.iter().filter(|row| row.count("group_place") == 1).count();
    let verdict = format!(
        "The {} that are {end} in {} are listed for {}. The {end} of all is {}, at {}.",
        plural(&question.group.noun),
        by.noun,
        how_many(groups, &each.noun),
        entries.name(first),
        entries.amount(by, first),
        end = end(is_high)
    );
    let group_of = |row: &Record| entries.group_name(each, row.text("group_key"));
    rows.sort_by_cached_key(group_of);
    let lines = rows.iter().map(|row| format!("{}: {}", group_of(row), entries.line(row, None)));
    let heading = format!("The {} in {} of each {}:", end(is_high), by.label, each.noun);
    let details = vec![Section::list("by_area", heading, lines.collect())];
    Ok(Finding { verdict: vec![verdict], details, limits })
}

//! Puts rows or groups in order, or says where one place stands among them.

use landql_core::words::{grouped, list};
use landql_core::{Error, Result};

use super::entries::Entries;
use super::facts::nth;
use super::{Finding, Section, limits};
use crate::ask::form::Direction;
use crate::ask::layout::{how_many, plural};
use crate::ask::question::{Footprint, Question, Scope, Subject};
use crate::ask::roles::{Quantity, capitalised};
use crate::ask::source::{FactSource, Record};

/// How many are listed if the question does not say, and how many of those the verdict names.
pub(super) const LISTED: usize = 10;
const NAMED: usize = 3;

struct Ranking<'a> {
    question: &'a Question,
    source: &'a FactSource,
    entries: Entries<'a>,
    by: &'a Quantity,
    /// How many have a value.
    total: usize,
}

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let scope = &question.scope;
    let by = &question.variables[0];
    let entries = Entries::new(question, source)?;
    let from = entries.clause(scope, &[entries.passing()]);
    let counts =
        source.run(&format!("SELECT count(*) AS n, count({}) AS known {from}", by.quoted()))?;
    let (all, total) = (counts[0].count("n"), counts[0].count("known"));
    if all == 0 {
        return Ok(none_found(question));
    }
    if total == 0 {
        return Err(Error::invalid(format!(
            "{} has no {}{}",
            source.name(),
            by.label,
            scope.phrase()
        )));
    }

    let ranking = Ranking { question, source, entries, by, total };
    let limits = limits::of_entries(question, all - total);
    let mut finding = Finding { verdict: Vec::new(), details: Vec::new(), limits };
    let ends: &[bool] = match question.direction {
        Direction::Highest => &[true],
        Direction::Lowest => &[false],
        Direction::Both => &[true, false],
    };
    for &is_high in ends {
        if let Some(subject) = question.subjects.first() {
            finding.verdict.push(ranking.standing(subject, is_high)?);
        }
        let best = ranking.best(scope, is_high, question.limit.unwrap_or(LISTED))?;
        let is_ordinal =
            question.is_ordinal && best.len() > 1 && question.limit == Some(best.len());
        if let Some(place) =
            question.limit.filter(|&place| question.is_ordinal && place > best.len())
        {
            finding.verdict.push(format!(
                "There is no {}, as only {} can be ranked.",
                nth(place),
                best.len()
            ));
        }
        finding.verdict.push(match is_ordinal {
            true => ranking.last(&best, is_high)?,
            false => ranking.leader(&best, is_high)?,
        });
        if !is_ordinal
            && question.subjects.is_empty()
            && question.tally.is_none()
            && scope.change.is_none()
        {
            finding.verdict.extend(ranking.other_values(&best[0]));
        }
        if ends.len() == 1 && question.subjects.is_empty() && !is_ordinal {
            finding.verdict.push(ranking.runners_up(&best));
        }
        finding.details.push(ranking.section(&best, is_high));
        finding.details.push(ranking.leaders_by_area(is_high)?);
    }
    Ok(finding)
}

pub(super) fn none_found(Question { scope, group, filters, .. }: &Question) -> Finding {
    let verdict = format!("There is no {}{}{}.", group.noun, scope.phrase(), filters.phrase());
    Finding { verdict: vec![verdict], details: Vec::new(), limits: Vec::new() }
}

pub(super) fn end(is_high: bool) -> &'static str {
    if is_high { "highest" } else { "lowest" }
}

impl Ranking<'_> {
    fn clause(&self, scope: &Scope, condition: String) -> String {
        self.entries.clause(scope, &[self.entries.passing(), condition])
    }

    fn count(&self, condition: String) -> Result<usize> {
        let from = self.clause(&self.question.scope, condition);
        Ok(self.source.run(&format!("SELECT count(*) AS n {from}"))?[0].count("n"))
    }

    fn best(&self, scope: &Scope, is_high: bool, limit: usize) -> Result<Vec<Record>> {
        let column = self.by.quoted();
        self.source.run(&format!(
            "SELECT {} {} ORDER BY {} LIMIT {limit}",
            self.entries.columns(),
            self.clause(scope, format!("{column} IS NOT NULL")),
            self.question.order(is_high)
        ))
    }

    /// `the 36 counties in Oregon with ...`
    fn among(&self) -> String {
        let Question { group, scope, filters, tally, .. } = self.question;
        let passing = if tally.is_some() { String::new() } else { filters.phrase() };
        format!("the {}{}{passing}", how_many(self.total, &group.noun), scope.phrase())
    }

    fn leader(&self, best: &[Record], is_high: bool) -> Result<String> {
        let first = &best[0];
        let (name, amount) = (self.entries.name(first), self.entries.amount(self.by, first));
        let ties = self.ties(first)?;

        let (among, end, noun) = (self.among(), end(is_high), &self.by.noun);
        Ok(match ties {
            0 | 1 => format!("Of {among}, {name} is {end} in {noun}, at {amount}."),
            _ => format!(
                "Of {among}, {} tie as {end} in {noun}, at {amount}. One is {name}.",
                grouped(ties)
            ),
        })
    }

    /// What else is asked of the leader, as in "How hot is the driest county?"
    fn other_values(&self, leader: &Record) -> Vec<String> {
        let sentence = |other: &Quantity| {
            format!("Its {} is {}.", other.noun, self.entries.amount(other, leader))
        };
        self.question.variables[1..].iter().map(sentence).collect()
    }

    /// How many have the value that one has, with itself.
    fn ties(&self, row: &Record) -> Result<usize> {
        let value = row.number(&self.by.column).unwrap_or_default();
        self.count(format!("{} = {value:?}", self.by.quoted()))
    }

    fn last(&self, best: &[Record], is_high: bool) -> Result<String> {
        let last = &best[best.len() - 1];
        let (name, amount) = (self.entries.name(last), self.entries.amount(self.by, last));
        let (among, place, end) = (self.among(), nth(best.len()), end(is_high));
        let tie = match self.ties(last)? {
            0 | 1 => String::new(),
            ties => format!(" {} tie at that value.", grouped(ties)),
        };
        Ok(format!("Of {among}, {name} is {place} {end} in {}, at {amount}.{tie}", self.by.noun))
    }

    fn runners_up(&self, best: &[Record]) -> String {
        let value = |row: &Record| row.number(&self.by.column);
        let next = &best[1..best.len().min(NAMED)];
        if next.first().is_none_or(|second| value(second) == value(&best[0])) {
            return String::new();
        }
        let named =
            |row| format!("{} ({})", self.entries.name(row), self.entries.amount(self.by, row));
        let names: Vec<_> = next.iter().map(named).collect();
        format!("Next {} {}.", if names.len() == 1 { "is" } else { "are" }, list(&names, "and"))
    }

    fn section(&self, best: &[Record], is_high: bool) -> Section {
        let line = |(index, row)| format!("{}: {}", nth(index + 1), self.entries.line(row, None));
        let heading = format!("By {}, {} first:", self.by.label, end(is_high));
        Section::list("ranking", heading, best.iter().enumerate().map(line).collect())
    }

    /// The first in each of several areas, as "the wettest county in Ohio and in Iowa" may mean.
    fn leaders_by_area(&self, is_high: bool) -> Result<Section> {
        let mut lines = Vec::new();
        for scope in self.question.scope.split() {
            for row in self.best(&scope, is_high, 1)? {
                let area = capitalised(scope.phrase().trim_start());
                lines.push(format!("{area}: {}", self.entries.line(&row, None)));
            }
        }
        Ok(Section::list("by_area", format!("The {} in each area:", end(is_high)), lines))
    }

    /// Where one place comes. One that is not among those ranked only "would" come there.
    fn standing(&self, subject: &Subject, is_high: bool) -> Result<String> {
        let Self { question, source, by, .. } = *self;
        let column = by.quoted();
        let (aggregate, rows) =
            (question.statistic.aggregate(), question.scope.rows_of(subject, source));
        let own = source.run(&format!("SELECT {aggregate}({column}) AS value {rows}"))?;
        let Some(value) = own[0].number("value") else {
            return Ok(format!("The table has no {} for {}.", by.label, subject.short));
        };

        // The margin keeps a mean from counting as beyond itself.
        let margin = 1e-9 * value.abs();
        let (sign, edge) = if is_high { (">", value + margin) } else { ("<", value - margin) };
        let ahead = self.count(format!("{column} {sign} {edge:?}"))?;

        let is_peer = match (&question.group.key, &subject.footprint) {
            (Some(_), _) => subject.level == question.group.level,
            (None, Footprint::Area { rows, .. }) => *rows == 1,
            (None, Footprint::Site(_)) => true,
        };
        let inside = question.scope.rows(&[subject.whole(), self.entries.passing()], source);
        let is_among =
            is_peer && !source.look_up(&format!("SELECT lon {inside} LIMIT 1"))?.is_empty();
        Ok(format!(
            "With {}, {} {} {} {} in {} of {}.",
            by.amount(value),
            subject.short,
            if is_among { "is" } else { "would be" },
            if ahead == 0 { "the".into() } else { nth(ahead + 1) },
            end(is_high),
            by.noun,
            if is_among {
                self.among()
            } else {
                format!("the {}{}", plural(&question.group.noun), question.scope.phrase())
            }
        ))
    }
}

//! Says how one variable goes with others, by `CORRELATE`.

use landql_core::words::list;
use landql_core::{Error, Result};

use super::entries::Entries;
use super::{Finding, Section, limits};
use crate::ask::form::Direction;
use crate::ask::layout::how_many;
use crate::ask::question::{Question, Scope};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, Record};

/// How many relations are listed if the question does not say.
const LISTED: usize = 12;

/// A correlation over fewer than this many says little.
const FEW: usize = 20;

/// A rank correlation with one other variable or axis.
struct Relation {
    with: String,
    rho: f64,
    count: usize,
}

pub(super) fn answer(question: &Question, source: &FactSource) -> Result<Finding> {
    let (first, named) = question.variables.split_first().expect("it was checked");
    let mut others = named.to_vec();
    if named.is_empty() && !question.asks_axes {
        let coordinates = [("lat", "latitude"), ("lon", "longitude")];
        others.extend(source.layout.quantities.iter().filter(|other| !other.circular).cloned());
        others.extend(coordinates.map(|(column, noun)| Quantity::computed(column, noun, None)));
        let taken = || question.controls.iter().chain([first]);
        others.retain(|other| taken().all(|own| own.column != other.column));
    }
    let mut entries = Entries::new(question, source)?;
    entries.shown.extend(&others);

    let relations = read(question, &question.scope, &entries, &others, source)?;
    let Some(strongest) = relations.first() else {
        let (table, area) = (source.name(), question.scope.phrase());
        return Err(Error::invalid(format!(
            "{table} has too few differing values{area} to correlate"
        )));
    };
    let mut verdict = vec![strongest.sentence(question, &question.scope, others.len() != 1)];
    if let [other] = named {
        let rows = source.run(&format!(
            "{} USING pearson",
            statement(question, &question.scope, &entries, &other.quoted())
        ))?;
        let linear = rows.first().and_then(|row| row.number("r"));
        verdict.extend(linear.map(|r| format!("Pearson's is {r:+.2}.")));
    }
    let next: Vec<_> = relations.iter().skip(1).take(2).map(Relation::in_brief).collect();
    if !next.is_empty() {
        verdict.push(format!("After that come {}.", list(&next, "and")));
    }
    for area in question.scope.split() {
        let relations = read(question, &area, &entries, &others, source)?;
        verdict
            .extend(relations.first().map(|own| own.sentence(question, &area, others.len() != 1)));
    }

    let listed = relations.iter().take(question.limit.unwrap_or(LISTED));
    let lines = listed.filter(|_| relations.len() > 1).map(Relation::in_brief).collect();
    let heading = format!("Rank correlations with {}, {} first:", first.label, foremost(question));

    let mut limits = limits::of_entries(question, 0);
    limits
        .push("A correlation shows no cause, and neighbouring places are not independent.".into());
    if strongest.count < FEW {
        limits.push("With so few values, it may well be chance.".into());
    }
    Ok(Finding { verdict, details: vec![Section::list("relations", heading, lines)], limits })
}

fn foremost(question: &Question) -> &'static str {
    match question.direction {
        Direction::Highest => "most positive",
        Direction::Lowest => "most negative",
        Direction::Both => "strongest",
    }
}

fn columns(quantities: &[Quantity]) -> String {
    quantities.iter().map(Quantity::quoted).collect::<Vec<_>>().join(", ")
}

fn statement(question: &Question, scope: &Scope, entries: &Entries, with: &str) -> String {
    let controls = match &question.controls[..] {
        [] => String::new(),
        controls => format!(" CONTROLLING FOR {}", columns(controls)),
    };
    let from = entries.clause(scope, &[entries.passing()]);
    format!("CORRELATE {with} WITH {} {from}{controls}", question.variables[0].quoted())
}

/// The foremost come first.
fn read(
    question: &Question,
    scope: &Scope,
    entries: &Entries,
    others: &[Quantity],
    source: &FactSource,
) -> Result<Vec<Relation>> {
    let with = if question.asks_axes { "DIMENSIONS".into() } else { columns(others) };
    let rows = source.run(&statement(question, scope, entries, &with))?;

    let relation = |row: &Record| {
        let name = row.text("x");
        let other = others.iter().find(|other| other.column == name);
        let with = other.map_or(name, |other| &other.label).into();
        Some(Relation { with, rho: row.number("r")?, count: row.count("n") })
    };
    let mut relations: Vec<_> = rows.iter().filter_map(relation).collect();
    match question.direction {
        Direction::Highest => relations.sort_by(|a, b| b.rho.total_cmp(&a.rho)),
        Direction::Lowest => relations.sort_by(|a, b| a.rho.total_cmp(&b.rho)),
        Direction::Both => {}
    }
    Ok(relations)
}

impl Relation {
    fn in_brief(&self) -> String {
        format!("{} (rho {:+.2})", self.with, self.rho)
    }

    fn sentence(&self, question: &Question, scope: &Scope, is_strongest: bool) -> String {
        let Self { with, rho, count } = self;
        let way = if *rho > 0.0 { "rises" } else { "falls" };
        let link = match rho.abs() {
            ..0.1 => "hardly varies".into(),
            ..0.3 => format!("{way} weakly"),
            ..0.6 => format!("{way} moderately"),
            _ => format!("{way} strongly"),
        };
        format!(
            "Among the {}{}{}, {} {link} with {with}{}: the rank correlation is {rho:+.2}.",
            how_many(*count, &question.group.noun),
            scope.phrase(),
            question.filters.phrase(),
            question.variables[0].noun,
            if is_strongest {
                format!(", its {} relation", foremost(question))
            } else {
                String::new()
            }
        )
    }
}

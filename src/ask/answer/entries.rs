//! What a question ranks, counts, finds or relates: rows, or groups of them.
//!
//! A group has the same columns as a row, each the mean of its rows. So one statement serves both.

use landql_core::Result;
use landql_core::words::{excerpt, grouped};
use landql_geo::Point;
use landql_geo::places::{County, whereabouts};
use landql_grammar::quote_name;

use crate::ask::form::{Statistic, Want};
use crate::ask::layout::how_many;
use crate::ask::metros::Metro;
use crate::ask::question::{Group, Level, Question, Scope, TALLY, Tally, round_degrees};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, Record, where_clause};

pub(super) struct Entries<'a> {
    question: &'a Question,
    source: &'a FactSource,
    /// The variables that are given for each.
    pub shown: Vec<&'a Quantity>,
    metros: Vec<Metro>,
}

impl<'a> Entries<'a> {
    pub fn new(question: &'a Question, source: &'a FactSource) -> Result<Self> {
        let is_metros = question.each.as_ref().unwrap_or(&question.group).level == Level::Metro;
        let metros = if is_metros { Metro::all(source)? } else { Vec::new() };
        Ok(Self { question, source, shown: question.quantities(), metros })
    }

    /// What those that pass the question's conditions meet. A tally has tested its rows already.
    pub fn passing(&self) -> String {
        if self.question.tally.is_some() {
            String::new()
        } else {
            self.question.filters.condition()
        }
    }

    /// A `FROM` clause for those in a scope that meet some conditions.
    pub fn clause(&self, scope: &Scope, conditions: &[String]) -> String {
        let Question { group, filters, tally, statistic, .. } = self.question;
        let Some(key) = &group.key else { return scope.rows(conditions, self.source) };

        let mut columns = vec![format!("{key} AS group_key"), "count(*) AS group_rows".into()];
        let counted = count_of(filters.condition());
        columns.extend(tally.map(|tally| match tally {
            Tally::Count => format!("{counted} AS {TALLY}"),
            Tally::Share => {
                format!("100 * {counted} / nullif({}, 0) AS {TALLY}", count_of(filters.known()))
            }
        }));

        let mut pooled = self.variable_columns();
        pooled.extend(self.question.controls.iter().map(Quantity::quoted));
        if self.question.want == Want::Similar || self.question.asks_axes {
            pooled.push("embedding".into());
        }
        for column in pooled.iter().filter(|column| *column != TALLY) {
            // With no other variable, it is those that are tested that the statistic is of.
            let variables = &self.question.variables;
            let is_own = |own: &Quantity| own.quoted() == *column;
            let is_asked = variables.iter().any(is_own)
                || (variables.is_empty() && filters.quantities().any(is_own));
            let aggregate = match statistic {
                _ if !is_asked => "avg",
                Statistic::Spread => "stddev_pop",
                _ => statistic.aggregate(),
            };
            columns.push(format!("{aggregate}({column}) AS {column}"));
        }

        let rows = scope.rows(&[], self.source);
        let conditions = conditions.iter().cloned().chain(["group_key IS NOT NULL".into()]);
        format!(
            "FROM (SELECT {} {rows} GROUP BY 1){}",
            columns.join(", "),
            where_clause(conditions)
        )
    }

    /// The coordinates and the variables, each once.
    fn variable_columns(&self) -> Vec<String> {
        let mut columns = vec!["lon".to_owned(), "lat".to_owned()];
        for column in self.shown.iter().map(|quantity| quantity.quoted()) {
            if !columns.contains(&column) {
                columns.push(column);
            }
        }
        columns
    }

    /// What a statement must select for [`Self::name`] and [`Self::line`].
    pub fn columns(&self) -> String {
        let layout = &self.source.layout;
        let mut columns = Vec::new();
        if self.question.group.key.is_some() {
            columns.extend(["group_key".into(), "group_rows".into()]);
        } else {
            let own_name = layout.name_column.as_deref().map(|name| quote_name(name).into_owned());
            columns.extend(layout.code.as_ref().map(|code| format!("{code} AS code")));
            columns.extend(own_name.map(|name| format!("{name} AS name")));
        }
        columns.extend(self.variable_columns());
        columns.join(", ")
    }

    pub fn name(&self, row: &Record) -> String {
        if self.question.group.key.is_some() {
            self.group_name(&self.question.group, row.text("group_key"))
        } else {
            row_name(row)
        }
    }

    pub fn group_name(&self, group: &Group, key: &str) -> String {
        let in_state = |county: &&County| key.parse() == Ok(county.fips / 1000);
        let known = match group.level {
            Level::State => County::all().iter().find(in_state).map(|county| county.state.into()),
            Level::County => County::with_key(&key.into()).map(County::to_string),
            Level::Metro => self.metros.iter().find(|metro| metro.value == key).map(Metro::name),
            Level::Other => Some(as_data(key)),
        };
        // An outline's name is its own key.
        known.unwrap_or_else(|| key.into())
    }

    /// One of an entry's values, with its unit.
    pub fn amount(&self, quantity: &Quantity, row: &Record) -> String {
        match row.number(&quantity.column) {
            Some(count) if quantity.column == TALLY && quantity.unit.is_none() => {
                grouped(count as usize)
            }
            Some(value) => quantity.amount(value),
            None => "not measured".into(),
        }
    }

    /// An entry's name, what is said of it first, and its values.
    pub fn line(&self, row: &Record, first: Option<String>) -> String {
        let mut parts = Vec::from_iter(first);
        for quantity in &self.shown {
            // A tally says all that there is to say of the variables that were tested.
            if self.question.tally.is_none() || quantity.column == TALLY {
                let noun =
                    if parts.is_empty() && self.is_lead(quantity) { "" } else { &quantity.noun };
                parts.push(format!("{noun} {}", self.amount(quantity, row)).trim_start().into());
            }
        }
        if self.question.group.key.is_some() {
            parts.push(how_many(row.count("group_rows"), self.source.layout.row_noun));
        }
        let colon = if parts.is_empty() { "" } else { ": " };
        format!("{}{colon}{}", self.name(row), parts.join("; "))
    }

    /// Whether the list's heading names it.
    fn is_lead(&self, quantity: &Quantity) -> bool {
        self.question.want == Want::Rank && quantity.column == self.shown[0].column
    }
}

/// An aggregate for how many rows meet a condition, which may be empty.
pub(super) fn count_of(condition: String) -> String {
    match condition.is_empty() {
        true => "count(*)".into(),
        false => format!("count(*) FILTER (WHERE {condition})"),
    }
}

/// A row is named by its Census code, or else by where it is.
pub(super) fn row_name(row: &Record) -> String {
    let code = row.text("code");
    let county = code.get(..5).and_then(|digits| County::with_key(&digits.into()));
    let place = match (county, row.point()) {
        (Some(county), _) if code.len() == 5 => county.to_string(),
        (Some(_), Some(point)) => format!("tract {code}, {}", whereabouts(point)),
        (_, Some(point)) => {
            let rounded = Point { lon: round_degrees(point.lon), lat: round_degrees(point.lat) };
            format!("{rounded}, {}", whereabouts(point))
        }
        (_, None) => "a row with no coordinates".into(),
    };
    match row.text("name") {
        "" => place,
        name => format!("{}, {place}", as_data(name)),
    }
}

/// A text from the table is quoted, so that it reads as data.
fn as_data(text: &str) -> String {
    serde_json::Value::from(excerpt(text, 60)).to_string()
}

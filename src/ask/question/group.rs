//! What a question ranks, counts or finds: the rows themselves, or their states, counties or
//! other groups.

use landql_core::words::excerpt;
use landql_core::{Error, Result, Value};
use landql_geo::Rect;
use landql_geo::places::{County, Outline};
use landql_grammar::quote_name;

use super::region::{Level, Region, states, within_outline};
use super::scope::Scope;
use super::variables::TALLY;
use super::{Question, Tally};
use crate::ask::form::{Form, Statistic, Want};
use crate::ask::layout::plural;
use crate::ask::roles::Quantity;
use crate::ask::source::FactSource;

/// Rows with no codes are sorted into at most this many counties, each by its outline.
const MOST_COUNTIES: usize = 300;

/// A county may reach into a rectangle if its centre is within this many degrees of it.
const COUNTY_REACH: f64 = 1.0;

pub(crate) struct Group {
    /// `county`
    pub noun: String,
    /// An expression for each row's group. There is none if the rows are not grouped.
    pub key: Option<String>,
    pub level: Level,
}

impl Question {
    pub(super) fn take_group(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        if self.asks_when && self.want != Want::Change {
            return Err(Error::invalid("ASK can say which year stands out only for a place"));
        }
        if self.is_about_places(form) {
            return Ok(());
        }

        // A state stands among states, and a county among counties.
        let peers = match self.subjects.first().map(|subject| subject.level) {
            _ if self.want != Want::Rank => None,
            Some(Level::State) => Some("state"),
            Some(Level::County) => Some("county"),
            Some(Level::Metro) => Some("metro"),
            _ => None,
        };
        if let Some(name) = form.group.as_deref().or(peers) {
            let is_search = self.want == Want::Similar;
            self.group = Group::named(name, is_search, &self.scope, &mut self.remarks, source)?;
        }
        if self.group.key.is_some() {
            if let Some(angle) = self.quantities().iter().find(|quantity| quantity.circular) {
                let message =
                    format!("{} is an angle, and a group has no plain mean of it", angle.label);
                return Err(Error::invalid(message));
            }
            for quantity in &mut self.variables {
                quantity.is_difference |= self.statistic == Statistic::Spread;
            }
        }
        if let Some(name) = &form.each {
            self.each = Some(Group::named(name, false, &self.scope, &mut self.remarks, source)?);
        }
        if let Some(tally) = self.tally {
            if self.group.key.is_none() {
                return Err(Error::invalid(
                    "the question does not say which groups' rows are counted",
                ));
            }
            let (kind, unit) =
                if tally == Tally::Share { ("share", Some("%")) } else { ("number", None) };
            let noun =
                format!("{kind} of {}{}", plural(source.layout.row_noun), self.filters.phrase());
            self.variables.insert(
                0,
                Quantity { label: noun.clone(), noun, ..Quantity::computed(TALLY, TALLY, unit) },
            );
        }
        Ok(())
    }
}

impl Group {
    pub(super) fn rows(source: &FactSource) -> Self {
        Self { noun: source.layout.row_noun.into(), key: None, level: Level::Other }
    }

    fn by(noun: &str, key: String, level: Level) -> Self {
        Self { noun: noun.into(), key: Some(key), level }
    }

    /// `is_search` says that rows will do for towns, as each that is found is named by one.
    pub(super) fn named(
        name: &str,
        is_search: bool,
        scope: &Scope,
        remarks: &mut Vec<String>,
        source: &FactSource,
    ) -> Result<Self> {
        let layout = &source.layout;
        let rows = plural(layout.row_noun);
        let is_metro_column = layout.metro_column.as_deref() == Some(name);
        Ok(match (name, &layout.code, &layout.metro_column) {
            _ if name == layout.row_noun || name == "row" => Self::rows(source),
            ("state", Some(code), _) => Self::by(name, format!("left({code}, 2)"), Level::State),
            ("county", Some(code), _) => Self::by(name, format!("left({code}, 5)"), Level::County),
            ("state", None, _) => Self::by(name, by_outline(states()), Level::State),
            ("county", None, _) => match counties_in(scope, source)? {
                Some(counties) => Self::by(name, by_outline(counties.into_iter()), Level::County),
                None => {
                    remarks.push("The rows are sites, and no counties' means are taken unless one state is named.".into());
                    Self::rows(source)
                }
            },
            (_, _, Some(column)) if is_metro_column || ["metro", "town"].contains(&name) => {
                Self::by("metro area", quote_name(column).into(), Level::Metro)
            }
            ("town", ..) if is_search || layout.row_noun == "site" => {
                remarks.push(format!("The rows are {rows}, and not towns."));
                Self::rows(source)
            }
            _ if layout.text_columns.iter().any(|column| column == name) => {
                Self::by(&excerpt(name, 60), quote_name(name).into(), Level::Other)
            }
            _ => {
                let (name, table) = (excerpt(name, 40), source.name());
                let message = format!("ASK cannot use '{name}': the rows of {table} are {rows}");
                return Err(Error::invalid(message));
            }
        })
    }
}

/// An expression for the name of the outline that a row is in.
fn by_outline(outlines: impl Iterator<Item = &'static Outline>) -> String {
    let arm = |outline: &Outline| {
        let name = Value::from(outline.to_string()).literal();
        format!(" WHEN {} THEN {name}", within_outline(outline))
    };
    format!("CASE{} END", outlines.map(arm).collect::<String>())
}

/// The counties that a scope may have rows in, unless those are too many.
fn counties_in(scope: &Scope, source: &FactSource) -> Result<Option<Vec<&'static Outline>>> {
    let mut areas = Vec::new();
    let whole = [Region::whole_table()];
    for region in if scope.within.is_empty() { &whole } else { &scope.within[..] } {
        let outline = region.shape.map(|shape| shape.outline);
        let state = outline.filter(|outline| states().any(|state| std::ptr::eq(state, *outline)));
        areas.extend(region.bounds(source)?.map(|bounds| (state, bounds)));
    }

    let may_hold = |county: &&County| {
        areas.iter().any(|(state, bounds)| match state {
            Some(state) => state.name() == county.state,
            None => bounds.widened(COUNTY_REACH, COUNTY_REACH).meets(Rect::at(county.centre)),
        })
    };
    let counties: Vec<_> = County::all().iter().filter(may_hold).map(County::outline).collect();
    Ok((1..=MOST_COUNTIES).contains(&counties.len()).then_some(counties))
}

//! The rows that a question ranks, counts, searches or relates.

use landql_core::words::list;
use landql_core::{Error, Result};
use landql_grammar::quote_name;

use super::places::{self, Purpose};
use super::region::{Level, Region};
use super::subject::Subject;
use crate::ask::form::{Form, Place};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, all_of, any_of, of_year, where_clause};

#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// With none, it is the whole table.
    pub within: Vec<Region>,
    pub except: Vec<Region>,
    /// A further condition, which has no name in words.
    pub(super) also: String,
    pub year: Option<i64>,
    /// Set if each row comes with its `change` since an earlier year.
    pub change: Option<Change>,
}

#[derive(Clone)]
pub(crate) struct Change {
    pub since: i64,
    /// What it is a change in, if not the embedding.
    pub variable: Option<Quantity>,
    /// Whether a fall counts as much as a rise.
    pub by_size: bool,
}

impl Scope {
    pub(super) fn new(form: &Form, year: Option<i64>, source: &FactSource) -> Result<Self> {
        let mut scope = Self { year, ..Self::default() };
        for place in &form.within {
            let region = places::region(place, Purpose::Search, source)?;
            if !region.has_rows(source)? {
                return Err(region.outside(source)?);
            }
            scope.add(region, place);
        }
        for place in &form.except {
            let mut region = places::region(place, Purpose::LeaveOut, source)?;
            // "The Chicago metro except Chicago" leaves out the city alone.
            if region.level == Level::Metro && scope.lies_in(&region.condition, source)? {
                let city = Place { part: Some("city".into()), ..place.clone() };
                region = places::region(&city, Purpose::LeaveOut, source)?;
            }
            // A town that takes nothing out is probably not the one that was meant.
            let is_idle = region.level != Level::State
                && !scope.within.is_empty()
                && scope.lies_in(&format!("NOT ({})", region.condition), source)?;
            if is_idle && place.km.is_none() {
                let message = format!(
                    "ASK cannot leave out {}, as it has no row{}",
                    region.label,
                    scope.phrase()
                );
                return Err(Error::invalid(message));
            }
            scope.except.push(region);
        }

        if let Some(region) = scope.region().filter(|_| form.places.is_empty())
            && !region.has_rows(source)?
        {
            return Err(Error::invalid(format!("{} has no row{}", source.name(), scope.phrase())));
        }
        Ok(scope)
    }

    /// Areas are alternatives, but "north of Denver" or "near Denver" narrows what came before.
    fn add(&mut self, region: Region, place: &Place) {
        let narrows =
            place.toward.is_some() || place.km.is_some() || places::has_part(place, "near");
        match &mut self.within[..] {
            [only] if narrows && only.hub.is_none() => {
                let name = format!("{}, in {}", only.short, region.short);
                *only = only.clone().narrowed(name, region.condition);
            }
            _ => self.within.push(region),
        }
    }

    /// Whether all of its rows meet a condition.
    pub fn lies_in(&self, condition: &str, source: &FactSource) -> Result<bool> {
        let rest = all_of([self.area(), format!("NOT ({condition})")]);
        Ok(!Region::new(String::new(), rest).has_rows(source)?)
    }

    /// What its rows of any year meet. It is empty for the whole table.
    pub fn area(&self) -> String {
        let is_everywhere = self.within.iter().any(Region::is_everywhere);
        let within = self.within.iter().filter(|_| !is_everywhere);
        all_of([
            any_of(within.map(|region| region.condition.clone())),
            self.exceptions(),
            self.also.clone(),
        ])
    }

    /// What the rows meet that are not left out.
    pub fn exceptions(&self) -> String {
        all_of(self.except.iter().map(|region| format!("NOT ({})", region.condition)))
    }

    /// ` except Chicago`, or nothing.
    pub fn excepting(&self) -> String {
        let names: Vec<_> = self.except.iter().map(|region| &region.short).collect();
        if names.is_empty() { String::new() } else { format!(" except {}", list(&names, "and")) }
    }

    /// ` in Illinois except Chicago`, or nothing.
    pub fn phrase(&self) -> String {
        if self.within.is_empty() {
            return self.excepting().replacen(" except ", " outside ", 1);
        }
        self.region().map(|region| format!(" in {}", region.short)).unwrap_or_default()
    }

    /// All of it as one area, unless the question names none.
    pub fn region(&self) -> Option<Region> {
        let names: Vec<_> = self.within.iter().map(|region| &region.short).collect();
        let name = match (&self.within[..], &self.except[..]) {
            ([], []) => return None,
            ([only], []) => return Some(only.clone()),
            ([], _) => Region::whole_table().short,
            _ => list(&names, "and"),
        };
        let mut region = Region::whole_table().narrowed(name + &self.excepting(), self.area());
        if region.condition.is_empty() {
            region.condition = Region::whole_table().condition;
        }
        region.chosen =
            self.within.iter().chain(&self.except).flat_map(|area| area.chosen.clone()).collect();
        Some(region)
    }

    /// One for each of its areas, if it has several.
    pub fn split(&self) -> Vec<Self> {
        let several = self.within.iter().filter(|_| self.within.len() > 1);
        several.map(|region| Self { within: vec![region.clone()], ..self.clone() }).collect()
    }

    /// Those of its rows that also meet a condition.
    pub fn narrowed(&self, condition: &str) -> Self {
        Self { also: condition.into(), ..self.clone() }
    }

    /// ` WHERE ...` for those of its rows that meet some more conditions, or nothing.
    pub fn where_clause(&self, more: &[String]) -> String {
        where_clause([of_year(self.year), self.area()].into_iter().chain(more.to_vec()))
    }

    /// A `FROM` clause for a place's own rows, with their change if the scope has that.
    pub fn rows_of(&self, subject: &Subject, source: &FactSource) -> String {
        if self.change.is_none() {
            return subject.rows(source);
        }
        let within = vec![Region::new(String::new(), subject.whole())];
        Self { within, except: Vec::new(), ..self.clone() }.rows(&[], source)
    }

    /// A `FROM` clause for those of its rows that meet some more conditions.
    pub fn rows(&self, more: &[String], source: &FactSource) -> String {
        let table = source.quoted();
        let in_year = |year| where_clause([of_year(year), self.area()]);
        let (Some(Change { since, variable, .. }), Some(year)) = (&self.change, self.year) else {
            return format!("FROM {table}{}", self.where_clause(more));
        };

        let changes = match variable {
            Some(variable) => {
                let column = variable.quoted();
                format!(
                    "SELECT b.*, b.{column} - a.earlier AS change FROM (SELECT * FROM {table}{}) b JOIN \
                     (SELECT lon, lat, avg({column}) AS earlier FROM {table}{} GROUP BY lon, lat) a \
                     USING (lon, lat)",
                    in_year(Some(year)),
                    in_year(Some(*since))
                )
            }
            None => {
                // A county's centre may move from one year to the next.
                let layout = &source.layout;
                let key = layout.id_column.as_ref().filter(|_| layout.code.is_some());
                let key = key.map(|key| format!(" OPTIONS (key = {})", quote_name(key)));
                let rows = in_year(None) + &key.unwrap_or_default();
                format!("CHANGE FROM {table} BETWEEN {since} AND {year}{rows}")
            }
        };
        format!("FROM ({changes}){}", where_clause(more.to_vec()))
    }
}

//! From a form's conditions to tests of columns against numbers.

use landql_core::words::list;
use landql_core::{Error, Result};

use super::scope::Scope;
use super::threshold::Setting;
use super::{Question, variables};
use crate::ask::form::{Condition, Form, Test, Want};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, all_of, any_of};
use crate::ask::units::Unit;

#[derive(Default)]
pub(crate) struct Filters {
    pub all: Vec<Filter>,
    /// Whether one is enough.
    pub any: bool,
}

pub(crate) struct Filter {
    pub quantity: Quantity,
    pub test: Test,
    /// In the column's own unit.
    pub(super) threshold: f64,
    /// Where the threshold is from: ` (that of Boise)`, or nothing.
    pub(super) basis: String,
}

impl Question {
    /// A value that rows are to be near is what they are ranked by, and no test.
    pub(super) fn take_target(&mut self) -> Result<()> {
        let is_target = |filter: &Filter| filter.test == Test::Near;
        let Some(index) = self.filters.all.iter().position(is_target) else { return Ok(()) };
        let target = self.filters.all.remove(index);
        let is_other = |quantity: &Quantity| quantity.column != target.quantity.column;
        if self.want != Want::Rank
            || self.variables.iter().any(is_other)
            || self.filters.all.iter().any(is_target)
        {
            let message = format!("ASK can use '{}' only to rank by; give a range", target.bound());
            return Err(Error::invalid(message));
        }
        self.variables = vec![target.quantity.clone()];
        self.target = Some(target);
        Ok(())
    }
}

impl Filters {
    pub(super) fn new(
        form: &Form,
        scope: &Scope,
        remarks: &mut Vec<String>,
        source: &FactSource,
    ) -> Result<Self> {
        let all =
            form.conditions.iter().map(|test| Filter::new(test, form, scope, remarks, source));
        Ok(Self { all: all.collect::<Result<_>>()?, any: form.any_condition })
    }

    /// What the rows that pass meet. It may be empty.
    pub fn condition(&self) -> String {
        let each = self.all.iter().map(Filter::condition);
        if self.any { any_of(each) } else { all_of(each) }
    }

    /// What the rows meet that have the values to be tested.
    pub fn known(&self) -> String {
        let each = self.quantities().map(|quantity| format!("{} IS NOT NULL", quantity.quoted()));
        if self.any { any_of(each) } else { all_of(each) }
    }

    /// `precipitation above 900 mm and slope below 5`
    pub fn words(&self) -> String {
        let each: Vec<_> = self
            .all
            .iter()
            .map(|filter| format!("{} {}", filter.quantity.label, filter.bound()))
            .collect();
        list(&each, if self.any { "or" } else { "and" })
    }

    /// The same after ` with`, or nothing.
    pub fn phrase(&self) -> String {
        if self.all.is_empty() { String::new() } else { format!(" with {}", self.words()) }
    }

    pub fn quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.all.iter().map(|filter| &filter.quantity)
    }
}

impl Filter {
    fn new(
        condition: &Condition,
        form: &Form,
        scope: &Scope,
        remarks: &mut Vec<String>,
        source: &FactSource,
    ) -> Result<Self> {
        let Condition { variable, test, value, unit, than } = condition;
        if value.is_some_and(|value| !value.is_finite()) {
            return Err(Error::invalid("a condition has a number that is too large"));
        }
        let quantity =
            match (&variable[..], unit.as_deref().and_then(Unit::named), &form.variables[..]) {
                ("", Some(unit), _) if !unit.roles.is_empty() => {
                    variables::for_unit(unit, form, remarks, source)?
                }
                ("", _, [only]) => variables::find(only, form, remarks, source)?,
                ("", ..) => {
                    let number = value.map(|value| format!(" {value}")).unwrap_or_default();
                    return Err(Error::invalid(format!(
                        "the question does not say what the number{number} is of"
                    )));
                }
                (name, ..) => variables::find(name, form, remarks, source)?,
            };
        let mut filter = Self { quantity, test: *test, threshold: 0.0, basis: String::new() };
        let setting = Setting { form, scope, source };
        let unit = filter.scale(unit.as_deref(), form, remarks);
        match (*value, than) {
            (margin, Some(place)) => filter.set_against(place, margin, unit, &setting)?,
            (Some(share), _) if unit == Some("percentile") => {
                filter.threshold = filter.quantile(share / 100.0, &setting)?;
                filter.basis = format!(" (percentile {share})");
            }
            (Some(value), _) => filter.set_number(value, unit, remarks)?,
            (None, _) => filter.set_third(&setting)?,
        }
        Ok(filter)
    }

    pub fn is_high(&self) -> bool {
        matches!(self.test, Test::Above | Test::AtLeast)
    }

    fn condition(&self) -> String {
        let sign = match self.test {
            Test::Above => ">",
            Test::AtLeast => ">=",
            Test::Below => "<",
            Test::AtMost => "<=",
            Test::Equal => "=",
            Test::Near => return format!("{} IS NOT NULL", self.quantity.quoted()),
        };
        format!("{} {sign} {:?}", self.quantity.quoted(), self.threshold)
    }

    pub fn passes(&self, value: f64) -> bool {
        match self.test {
            Test::Above => value > self.threshold,
            Test::AtLeast => value >= self.threshold,
            Test::Below => value < self.threshold,
            Test::AtMost => value <= self.threshold,
            Test::Equal => value == self.threshold,
            Test::Near => true,
        }
    }

    /// An expression for how far a row is from the threshold.
    pub fn gap(&self) -> String {
        format!("abs({} - ({:?}))", self.quantity.quoted(), self.threshold)
    }

    /// `above 900 mm (that of Boise)`
    pub fn bound(&self) -> String {
        let side = match self.test {
            Test::Above => "above",
            Test::AtLeast => "at least",
            Test::Below => "below",
            Test::AtMost => "at most",
            Test::Equal => "equal to",
            Test::Near => "nearest to",
        };
        format!("{side} {}{}", self.quantity.amount(self.threshold), self.basis)
    }
}

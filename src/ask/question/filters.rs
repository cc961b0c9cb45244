//! From a form's conditions to tests of columns against numbers.

use landql_core::words::list;
use landql_core::{Error, Result};

use super::Question;
use super::filter::Filter;
use super::scope::Scope;
use crate::ask::form::{Form, Test, Want};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, all_of, any_of};

#[derive(Default)]
pub(crate) struct Filters {
    pub all: Vec<Filter>,
    /// Whether one is enough.
    pub any: bool,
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

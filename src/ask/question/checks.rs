//! Refuses a form that holds too much, too little, or something that its answer would not use.

use landql_core::words::{excerpt, list};
use landql_core::{Error, Result};

use super::region::Level;
use super::subject::Subject;
use super::{Question, period, variables};
use crate::ask::form::{Direction, Form, Statistic, Want};
use crate::ask::source::FactSource;

/// The most places, variables or conditions in one of a form's lists.
const MOST_LISTED: usize = 20;

impl Question {
    /// Refuses a part of the form that this kind of answer would have no use for.
    pub(super) fn check_fit(&self, form: &Form) -> Result<()> {
        let has_spread = match self.want {
            Want::Describe | Want::Compare => self.subjects.iter().all(Subject::is_pooled),
            Want::Rank => self.group.key.is_some() && self.subjects.is_empty(),
            _ => false,
        };
        let is_first = |subject: &Subject| {
            (&subject.label, subject.year) == (&self.subjects[0].label, self.subjects[0].year)
                && subject.condition == self.subjects[0].condition
        };
        let fault = match self.want {
            _ if self.statistic == Statistic::Spread && !has_spread => {
                "a spread, which only an area of several rows has"
            }
            _ if form.each.is_some() && !self.ranks_rows_of_groups() => {
                "'each' here: it gives the best rows of each state, county or metro area"
            }
            Want::Rank if self.target.is_some() && !self.subjects.is_empty() => {
                "a value to be near in saying where one place stands"
            }
            Want::Change if self.statistic == Statistic::Median => "a median in following a place",
            Want::Change if !self.filters.all.is_empty() => "a condition in following a place",
            Want::Rank if self.tally.is_some() && !self.subjects.is_empty() => {
                "a count to say where one place stands"
            }
            Want::Compare if self.subjects.iter().all(is_first) => "one place on both sides",
            Want::Compare if self.asks_likeness && !self.filters.all.is_empty() => {
                "a condition in saying how alike places are"
            }
            Want::Compare
                if self.is_broad
                    && form
                        .places
                        .iter()
                        .any(|place| place.toward.is_some() && place.km.is_none()) =>
            {
                "a point of the compass between two places"
            }
            Want::Rank
                if form.group.as_deref() == Some("town")
                    && self.group.level == Level::Metro
                    && matches!(&self.scope.within[..], [only] if only.hub.is_some()) =>
            {
                "'town' within one metro area, as the table names no towns"
            }
            Want::Similar if self.direction == Direction::Both => "both ends of one search",
            Want::Rank | Want::Count | Want::Similar | Want::Change if self.asks_axes => {
                "the axes in this kind of question"
            }
            _ if form.within.iter().chain(&form.except).any(|place| place.year.is_some()) => {
                "a year for an area that is only searched"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("ASK cannot use {fault}")))
    }

    fn ranks_rows_of_groups(&self) -> bool {
        self.want == Want::Rank
            && self.each.as_ref().is_some_and(|each| each.key.is_some())
            && self.group.key.is_none()
            && self.subjects.is_empty()
            && self.target.is_none()
            && self.direction != Direction::Both
            && !self.is_ordinal
    }

    pub(super) fn check_variables(&self, form: &Form, source: &FactSource) -> Result<()> {
        let all = self.quantities();
        variables::check_units(form, &all)?;

        // In a search or a change, the year is that of the embeddings.
        if !matches!(self.want, Want::Similar | Want::Change)
            && self.scope.change.is_none()
            && !self.asks_axes
        {
            let years = form.places.iter().map(|place| place.year).chain([form.year]);
            for (year, quantity) in
                years.flat_map(|year| all.iter().map(move |quantity| (year, quantity)))
            {
                period::check_dated(quantity, year, false, source)?;
            }
        }

        let lacking = match self.want {
            Want::Rank if self.variables.is_empty() => "what to rank by",
            Want::Relate if self.variables.is_empty() => "which variable to relate",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("the question does not say {lacking}")))
    }
}

/// Refuses a form with words left over, or with more in it than an answer could hold.
pub(super) fn check_bounds(form: &Form) -> Result<()> {
    if !form.unused.is_empty() {
        let quoted =
            form.unused.iter().take(MOST_LISTED).map(|words| format!("'{}'", excerpt(words, 60)));
        let quoted: Vec<_> = quoted.collect();
        return Err(Error::invalid(format!("ASK cannot use {}", list(&quoted, "or"))));
    }
    let Form { variables, places, within, except, conditions, controls, units, .. } = form;
    let lengths = [
        variables.len(),
        places.len(),
        within.len(),
        except.len(),
        conditions.len(),
        controls.len(),
        units.len(),
    ];
    if lengths.iter().any(|&length| length > MOST_LISTED) {
        return Err(Error::invalid(format!(
            "a question has at most {MOST_LISTED} places, variables or conditions"
        )));
    }
    if form.limit == Some(0) {
        return Err(Error::invalid("a question must ask for at least one row"));
    }
    if !controls.is_empty() && form.want != Want::Relate {
        return Err(Error::invalid("only a correlation can hold a variable constant"));
    }
    Ok(())
}

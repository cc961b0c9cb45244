//! Checks a form's years against the table's.

use landql_core::words::{excerpt, list};
use landql_core::{Error, Result};

use super::Question;
use super::scope::Change;
use super::variables::{self, CHANGE};
use crate::ask::form::{Form, Want};
use crate::ask::roles::Quantity;
use crate::ask::source::FactSource;

impl Question {
    pub(super) fn take_years(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        let tested = form.conditions.iter().map(|condition| &condition.variable);
        let names_change = form.variables.iter().chain(tested).any(|name| name == CHANGE)
            && source.layout.quantity(CHANGE).is_none();
        if self.want != Want::Change && !names_change {
            return match form.since {
                Some(since) => Err(Error::invalid(format!(
                    "ASK cannot use the years from {since} here, as this kind of question is of one year"
                ))),
                None => Ok(()),
            };
        }

        let (since, year) = of_change(form, source)?;
        self.scope.year = Some(year);
        if self.want == Want::Change {
            for quantity in &self.variables {
                check_dated(quantity, None, true, source)?;
            }
        }
        match self.want {
            Want::Change if !form.places.is_empty() => self.since = Some(since),
            Want::Change => {
                let variable = self.variables.first().cloned();
                let change = match &variable {
                    Some(of) => Quantity {
                        also_in: of.also_in,
                        is_difference: true,
                        ..Quantity::computed(
                            CHANGE,
                            &format!(
                                "change in {}{}",
                                of.label,
                                if form.by_size { " (up or down)" } else { "" }
                            ),
                            of.unit.as_deref(),
                        )
                    },
                    None => variables::find(CHANGE, form, &mut self.remarks, source)?,
                };
                self.variables.insert(0, change);
                self.scope.change =
                    Some(Change { since, by_size: form.by_size && variable.is_some(), variable });
                self.want = Want::Rank;
            }
            Want::Rank | Want::Count | Want::Relate => {
                self.scope.change = Some(Change { since, variable: None, by_size: false });
            }
            _ => return Err(Error::invalid("ASK cannot use 'change' in this kind of question")),
        }
        Ok(())
    }
}

/// Every year that a form names must be one of the table's.
pub(super) fn check_years(form: &Form, source: &FactSource) -> Result<()> {
    let years = &source.layout.years;
    let of_places = form.places.iter().chain(&form.within).map(|place| place.year);
    let mut named = [form.since, form.year].into_iter().chain(of_places).flatten();
    let Some(year) = named.find(|year| !years.contains(year)) else { return Ok(()) };

    let table = source.name();
    if years.is_empty() {
        let message = format!("{table} has no years, so it has nothing for {year}");
        return Err(Error::invalid(message).help("leave the year out of the question"));
    }
    let years: Vec<_> = years.iter().map(i64::to_string).collect();
    let help = format!("its years are {}", excerpt(&list(&years, "and"), 200));
    Err(Error::invalid(format!("{table} has nothing for {year}")).help(help))
}

/// The first and the last year of a change. One year by itself is set against the year before.
fn of_change(form: &Form, source: &FactSource) -> Result<(i64, i64)> {
    let table = source.name();
    let (first, last) = match source.layout.years[..] {
        [first, .., last] => (first, last),
        [only] => {
            return Err(Error::invalid(format!(
                "{table} has only {only}, so it cannot show change"
            )));
        }
        [] => {
            return Err(Error::invalid(format!("{table} has no years, so it cannot show change")));
        }
    };
    let before = |year| source.layout.years.iter().copied().rfind(|&earlier| earlier < year);
    let (since, year) = match (form.since, form.year) {
        (Some(since), year) => (since, year.unwrap_or(last)),
        (None, Some(year)) => before(year).map_or((first, last), |since| (since, year)),
        (None, None) => (first, last),
    };
    if since >= year {
        return Err(Error::invalid(format!("{table} cannot show change from {since} to {year}")));
    }
    Ok((since, year))
}

/// A column such as `precip_2019_mm` has that year's value in the rows of every year. So it can
/// show no change, and cannot answer for another of the table's years.
pub(super) fn check_dated(
    quantity: &Quantity,
    year: Option<i64>,
    changes: bool,
    source: &FactSource,
) -> Result<()> {
    let Some(own) = quantity.year_in_name() else { return Ok(()) };
    let fault = match year {
        _ if changes => "so it cannot show how that changed".into(),
        Some(year) if year != own && source.layout.years.contains(&own) => {
            format!("and not for {year}")
        }
        _ => return Ok(()),
    };
    let message = format!("{} has {} only for {own}, {fault}", source.name(), quantity.label);
    Err(Error::invalid(message))
}

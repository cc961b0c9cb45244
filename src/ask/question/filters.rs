//! From a form's conditions to tests of columns against numbers.

use landql_core::words::{excerpt, list};
use landql_core::{Error, Result};

use super::places::{self, Purpose};
use super::scope::Scope;
use super::subject::Subject;
use super::{Question, variables};
use crate::ask::form::{Condition, Form, Place, Test, Want};
use crate::ask::roles::Quantity;
use crate::ask::source::{FactSource, all_of, any_of};
use crate::ask::units::Unit;

/// No place's yearly mean is this many degrees Celsius, so such a number is in Fahrenheit.
const HOTTEST_MEAN: f64 = 32.0;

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
    threshold: f64,
    /// Where the threshold is from: ` (that of Boise)`, or nothing.
    basis: String,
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

        match (*value, unit.as_deref(), than) {
            (margin, unit, Some(place)) => {
                filter.set_against(place, margin, unit, scope, source)?
            }
            (Some(share), Some("percentile"), _) => {
                filter.set_quantile(share / 100.0, scope, source)?;
                filter.basis = format!(" (percentile {share})");
            }
            (Some(value), unit, _) => filter.threshold = filter.converted(value, unit, remarks)?,
            (None, ..) => {
                let is_high = filter.is_high();
                filter.set_quantile(if is_high { 2.0 / 3.0 } else { 1.0 / 3.0 }, scope, source)?;
                filter.test = if is_high { Test::AtLeast } else { Test::AtMost };
                // Most tracts have no forest, and that is not a high value.
                if is_high && filter.threshold == 0.0 {
                    filter.test = Test::Above;
                }
                filter.basis =
                    format!(" (the {} third)", if is_high { "highest" } else { "lowest" });
            }
        }
        Ok(filter)
    }

    pub fn is_high(&self) -> bool {
        matches!(self.test, Test::Above | Test::AtLeast)
    }

    /// A threshold in the column's own unit.
    fn converted(
        &mut self,
        value: f64,
        unit: Option<&str>,
        remarks: &mut Vec<String>,
    ) -> Result<f64> {
        let own = self.quantity.likely_unit();
        let is_air =
            self.quantity.has_role("temperature") && own.is_some_and(|own| own.name == "°C");
        let unit = match unit {
            None | Some("degrees") if is_air && value > HOTTEST_MEAN => {
                remarks.push(format!("The temperature {value} is taken to be in °F."));
                self.quantity.also_in = Unit::named("°F");
                "°F"
            }
            None => return Ok(value),
            Some(unit) => unit,
        };
        if let Some(own) = own.filter(|own| self.quantity.unit.is_none() && own.name != unit) {
            remarks.push(format!("{} is taken to be in {}.", self.quantity.heading(), own.name));
        }
        self.in_own_unit(unit, |from, to| from.convert(value, to), value)
    }

    fn in_own_unit(
        &self,
        unit: &str,
        convert: impl Fn(&Unit, &Unit) -> Option<f64>,
        unconverted: f64,
    ) -> Result<f64> {
        let converted = match Unit::named(unit).zip(self.quantity.likely_unit()) {
            _ if self.quantity.unit.as_deref() == Some(unit) => Some(unconverted),
            Some((from, to)) if from.name == "degrees" && to.is_temperature() => Some(unconverted),
            Some((from, to)) => convert(from, to),
            None => (unit == "degrees" && ["lat", "lon"].contains(&&self.quantity.column[..]))
                .then_some(unconverted),
        };
        converted.ok_or_else(|| {
            let (label, unit) = (&self.quantity.label, excerpt(unit, 40));
            Error::invalid(format!("ASK cannot use '{unit}': {label} is not measured in that"))
        })
    }

    fn set_quantile(&mut self, share: f64, scope: &Scope, source: &FactSource) -> Result<()> {
        if !(0.0..=1.0).contains(&share) {
            return Err(Error::invalid("a percentile is from 0 to 100"));
        }
        let quantile = format!("quantile_cont({}, {share:.4})", self.quantity.quoted());
        self.threshold = self.read(&quantile, &scope.rows(&[], source), &scope.phrase(), source)?;
        Ok(())
    }

    /// Makes a place's value the threshold, with any margin.
    fn set_against(
        &mut self,
        place: &Place,
        margin: Option<f64>,
        unit: Option<&str>,
        scope: &Scope,
        source: &FactSource,
    ) -> Result<()> {
        let location = places::locate(place, Purpose::Describe, source)?;
        let subject = Subject::new(&location, place.year.or(scope.year), source)?;
        let rows = match &scope.change {
            Some(_) => {
                let region = super::region::Region::new(String::new(), subject.whole());
                Scope { within: vec![region], except: Vec::new(), ..scope.clone() }
                    .rows(&[], source)
            }
            None => subject.rows(source),
        };
        let mean = format!("avg({})", self.quantity.quoted());
        let value = self.read(&mean, &rows, &format!(" for {}", subject.short), source)?;

        let sign = if self.is_high() { 1.0 } else { -1.0 };
        self.threshold = match (margin, unit) {
            (None, _) => value,
            (Some(times), Some("times")) if times > 0.0 => value * times.powf(sign),
            (Some(share), Some("%"))
                if self.quantity.likely_unit().is_none_or(|own| own.name != "%") =>
            {
                value * (1.0 + sign * share / 100.0)
            }
            (Some(gap), Some(unit)) => {
                value
                    + sign
                        * self.in_own_unit(
                            unit,
                            |from, to| from.convert_difference(gap, to),
                            gap,
                        )?
            }
            (Some(gap), None) => value + sign * gap,
        };
        let whose = if subject.is_pooled() { "the mean of" } else { "that of" };
        self.basis = match margin {
            Some(_) => format!(" ({whose} {} is {})", subject.short, self.quantity.amount(value)),
            None => format!(" ({whose} {})", subject.short),
        };
        Ok(())
    }

    fn read(&self, aggregate: &str, rows: &str, whose: &str, source: &FactSource) -> Result<f64> {
        let found = source.run(&format!("SELECT {aggregate} AS threshold {rows}"))?;
        found[0].number("threshold").ok_or_else(|| {
            Error::invalid(format!("{} has no {}{whose}", source.name(), self.quantity.label))
        })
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

//! Works out the number that a condition tests against, in the column's own unit.

use landql_core::words::excerpt;
use landql_core::{Error, Result};

use super::filter::Filter;
use super::group::Group;
use super::places::{self, Purpose};
use super::scope::Scope;
use super::subject::Subject;
use super::variables;
use crate::ask::form::{Condition, Form, Place, Statistic, Test, Want};
use crate::ask::source::FactSource;
use crate::ask::units::Unit;

/// No yearly mean of the air is this many degrees Celsius, so such a number is in Fahrenheit.
const HOTTEST_AIR: f64 = 32.0;

/// The same for the ground by day.
const HOTTEST_GROUND: f64 = 55.0;

/// The question that a condition is a part of.
struct Setting<'a> {
    form: &'a Form,
    scope: &'a Scope,
    source: &'a FactSource,
}

impl Filter {
    pub(super) fn new(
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

    /// The unit of a number. All of a question's bare temperatures are on one scale.
    fn scale<'a>(
        &mut self,
        unit: Option<&'a str>,
        form: &Form,
        remarks: &mut Vec<String>,
    ) -> Option<&'a str> {
        let is_bare = |unit: Option<&str>| unit.is_none_or(|unit| unit == "degrees");
        let own = self.quantity.likely_unit().filter(|own| own.is_temperature());
        let Some(own) = own.filter(|_| is_bare(unit)) else { return unit };

        let hottest =
            if self.quantity.has_role("day_temperature") { HOTTEST_GROUND } else { HOTTEST_AIR };
        let is_too_hot = |test: &Condition| {
            let is_own = self.quantity.has_role(&test.variable)
                || test.variable == self.quantity.column
                || test.variable.is_empty();
            is_own
                && is_bare(test.unit.as_deref())
                && test.than.is_none()
                && test.value > Some(hottest)
        };
        let written = form.units.iter().chain(form.conditions.iter().flat_map(|test| &test.unit));
        let named = written.filter_map(|name| Unit::named(name)).find(|unit| unit.is_temperature());
        if named.is_none() && own.name == "°C" && form.conditions.iter().any(is_too_hot) {
            remarks.push("The temperature is taken to be in °F.".into());
            self.quantity.also_in = Unit::named("°F");
            return Some("°F");
        }
        named.map(|unit| unit.name).or(unit)
    }

    fn set_number(
        &mut self,
        value: f64,
        unit: Option<&str>,
        remarks: &mut Vec<String>,
    ) -> Result<()> {
        self.threshold = value;
        let Some(unit) = unit else { return Ok(()) };
        let guessed = self.quantity.likely_unit().filter(|_| self.quantity.unit.is_none());
        if let Some(own) =
            guessed.filter(|own| !["%", "degrees"].contains(&own.name) || own.name != unit)
        {
            remarks.push(format!("{} is taken to be in {}.", self.quantity.heading(), own.name));
        }
        self.threshold = self.in_own_unit(unit, |from, to| from.convert(value, to), value)?;
        Ok(())
    }

    /// "Dry" is the lowest third, and "not dry" all the rest.
    fn set_third(&mut self, setting: &Setting) -> Result<()> {
        let is_denied = matches!(self.test, Test::AtLeast | Test::AtMost);
        let is_high = self.is_high() != is_denied;
        let (share, far_end) = if is_high { (2.0 / 3.0, 0.0) } else { (1.0 / 3.0, 1.0) };
        self.threshold = self.quantile(share, setting)?;

        // Most tracts have no forest, and that is not a high value.
        let has_edge = self.threshold != self.quantile(far_end, setting)?;
        self.test = match (self.is_high(), has_edge != is_denied) {
            (true, true) => Test::AtLeast,
            (true, false) => Test::Above,
            (false, true) => Test::AtMost,
            (false, false) => Test::Below,
        };
        let not = if is_denied { "not " } else { "" };
        self.basis = format!(" ({not}the {} third)", if is_high { "highest" } else { "lowest" });
        Ok(())
    }

    /// Among the rows, or among their groups' means if it is those that are tested.
    fn quantile(&self, share: f64, Setting { form, scope, source }: &Setting) -> Result<f64> {
        if !(0.0..=1.0).contains(&share) {
            return Err(Error::invalid("a percentile is from 0 to 100"));
        }
        let column = self.quantity.quoted();
        let mut rows = scope.rows(&[], source);
        let tests_groups = matches!(form.want, Want::Rank | Want::Count | Want::Similar)
            && !form.variables.iter().any(|name| name == "count" || name == "share");
        if let Some(name) = form.group.as_deref().filter(|_| tests_groups)
            && let Some(key) = Group::named(name, true, scope, &mut Vec::new(), source)?.key
        {
            let aggregate = form.statistic.aggregate();
            rows = format!(
                "FROM (SELECT {key} AS group_key, {aggregate}({column}) AS {column} {rows} GROUP BY 1)"
            );
        }
        self.read(&format!("quantile_cont({column}, {share:.4})"), &rows, &scope.phrase(), source)
    }

    /// Makes a place's value the threshold, with any margin.
    fn set_against(
        &mut self,
        place: &Place,
        margin: Option<f64>,
        unit: Option<&str>,
        Setting { form, scope, source }: &Setting,
    ) -> Result<()> {
        let location = places::locate(place, Purpose::Describe, source)?;
        let subject = Subject::new(&location, place.year.or(scope.year), source)?;
        let figure = format!("{}({})", form.statistic.aggregate(), self.quantity.quoted());
        let rows = scope.rows_of(&subject, source);
        let value = self.read(&figure, &rows, &format!(" for {}", subject.short), source)?;

        let own = self.quantity.likely_unit();
        let sign = if self.is_high() { 1.0 } else { -1.0 };
        let factor = match (margin, unit) {
            (Some(times), Some("times")) if times > 0.0 => Some(times.powf(sign)),
            (Some(share), Some("%")) if own.is_none_or(|own| own.name != "%") => {
                Some(1.0 + sign * share / 100.0)
            }
            _ => None,
        };
        if factor.is_some() && (value < 0.0 || own.is_some_and(Unit::is_temperature)) {
            let message = format!(
                "ASK cannot take a ratio of {}, as its zero is arbitrary",
                self.quantity.label
            );
            return Err(Error::invalid(message));
        }
        self.threshold = match (factor, margin, unit) {
            (Some(factor), ..) => value * factor,
            (_, Some(gap), Some(unit)) => {
                value
                    + sign
                        * self.in_own_unit(
                            unit,
                            |from, to| from.convert_difference(gap, to),
                            gap,
                        )?
            }
            (_, gap, _) => value + sign * gap.unwrap_or(0.0),
        };

        let whose = match form.statistic {
            _ if !subject.is_pooled() => "that of",
            Statistic::Median => "the median of",
            _ => "the mean of",
        };
        self.basis = match margin {
            Some(_) => format!(" ({whose} {} is {})", subject.short, self.quantity.amount(value)),
            None => format!(" ({whose} {})", subject.short),
        };
        Ok(())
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

    fn read(&self, aggregate: &str, rows: &str, whose: &str, source: &FactSource) -> Result<f64> {
        let found = source.run(&format!("SELECT {aggregate} AS threshold {rows}"))?;
        found[0].number("threshold").ok_or_else(|| {
            Error::invalid(format!("{} has no {}{whose}", source.name(), self.quantity.label))
        })
    }
}

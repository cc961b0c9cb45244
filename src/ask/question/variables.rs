//! From the names in a form to the table's variables.

use landql_core::words::{axis_name, excerpt, numbered};
use landql_core::{Error, Result};

use super::{Question, Tally};
use crate::ask::form::{Condition, Form, Want};
use crate::ask::intent::{Intent, PROFILE};
use crate::ask::roles::{Quantity, Role};
use crate::ask::source::FactSource;
use crate::ask::units::Unit;

/// The column that a scope adds when it is about change.
pub(crate) const CHANGE: &str = "change";

/// The column that counts each group's rows that pass.
pub(crate) const TALLY: &str = "tally";

/// Units that say how an answer is put, and need no conversion.
const LOOSE_UNITS: [&str; 3] = ["%", "times", "degrees"];

impl Question {
    pub(super) fn take_variables(
        &mut self,
        form: &Form,
        topic: Option<&'static Intent>,
        source: &FactSource,
    ) -> Result<()> {
        let is_about_places = self.is_about_places(form);
        let is_judged = is_about_places && topic.is_some_and(Intent::is_judgement);
        let remarks = &mut self.remarks;
        for name in &form.variables {
            match (&name[..], Intent::named(name)) {
                ("dimensions", _) => {}
                (CHANGE, _) if self.want == Want::Change => {}
                ("count", _) if self.want == Want::Rank => self.tally = Some(Tally::Count),
                ("share", _) if self.want == Want::Rank => self.tally = Some(Tally::Share),
                // A second subject adds the best that the table has for it.
                (_, Some(other)) if is_about_places => {
                    let role =
                        other.own_roles().find(|role| source.layout.quantity(role).is_some());
                    self.variables.push(find(role.unwrap_or(name), form, remarks, source)?);
                }
                // "Does the river flood?" is about flooding, whether or not rivers are measured.
                _ if let Some(role) = Role::named(name)
                    && is_judged
                    && source.layout.quantity(name).is_none() =>
                {
                    remarks.push(format!("The table has no measure of {}.", role.noun));
                }
                _ => self.variables.push(find(name, form, remarks, source)?),
            }
        }
        for name in &form.controls {
            self.controls.push(find(name, form, remarks, source)?);
        }

        // "How many inches does Boise get?"
        if self.variables.is_empty() && form.conditions.is_empty() {
            let units = form.units.iter().filter_map(|name| Unit::named(name));
            for unit in units.filter(|unit| !unit.roles.is_empty()) {
                self.variables.push(for_unit(unit, form, remarks, source)?);
            }
        }
        if let Some(topic) = topic.filter(|topic| !is_about_places && !topic.is(&PROFILE)) {
            if self.want == Want::Similar {
                remarks.push(format!(
                    "Likeness is of the embeddings, and not of {} alone.",
                    topic.about
                ));
            } else {
                self.variables.push(of_topic(topic, form, remarks, source)?);
            }
        }

        let mut seen = std::collections::HashSet::new();
        self.variables.retain(|quantity| seen.insert(quantity.column.clone()));
        let role = self.variables.first().and_then(|quantity| quantity.role);
        let role = role.or_else(|| {
            let Condition { variable, unit, .. } = form.conditions.first()?;
            source
                .layout
                .role(variable)
                .or_else(|| Role::named(Unit::named(unit.as_ref()?)?.roles.first()?))
        });
        self.topic = topic.or_else(|| Intent::named(role?.topic)).unwrap_or(&PROFILE);
        self.is_broad =
            topic.is_some() || (self.variables.is_empty() && form.conditions.is_empty());
        Ok(())
    }
}

/// The variable that has a name, in any unit of the form's that suits it.
pub(super) fn find(
    name: &str,
    form: &Form,
    remarks: &mut Vec<String>,
    source: &FactSource,
) -> Result<Quantity> {
    let layout = &source.layout;
    let axis = numbered(name, "a").filter(|&axis| axis < layout.dimension).map(axis_name);
    let mut quantity = match (layout.quantity(name), name, axis) {
        (Some(quantity), ..) => quantity.clone(),
        (_, "latitude", _) => Quantity::computed("lat", name, None),
        (_, "longitude", _) => Quantity::computed("lon", name, None),
        (_, CHANGE, _) => Quantity::computed(CHANGE, "change in the embedding", None),
        (.., Some(axis)) => Quantity::computed(&axis, &axis, None),
        _ => {
            return Intent::named(name).map_or_else(
                || Err(lacks(name, source)),
                |topic| of_topic(topic, form, remarks, source),
            );
        }
    };

    if let Some(role) =
        Role::named(name).filter(|role| !quantity.has_role(role.name) && quantity.column != name)
    {
        remarks.push(format!("The table has no {}, so {} stands in.", role.noun, quantity.label));
    }
    let is_own = |test: &&Condition| test.variable.is_empty() || test.variable == name;
    let tests = form.conditions.iter().filter(is_own);
    let units = form.units.iter().chain(tests.flat_map(|test| &test.unit));
    let own = quantity.likely_unit();
    let suits = |unit: &&Unit| {
        // "Feet of rain" is odd, but clear if there is no other variable.
        let is_alone = form.variables.len() == 1 && form.conditions.is_empty();
        own.is_some_and(|own| (is_alone || unit.goes_with(own)) && own.convert(0.0, unit).is_some())
    };
    // Of "mm and inches", the column's own is given in any case.
    let units = units.filter_map(|name| Unit::named(name).filter(suits));
    quantity.also_in = units.min_by_key(|unit| own.is_some_and(|own| own.name == unit.name));
    Ok(quantity)
}

/// The variable that speaks for a whole subject, where only one can be used.
pub(super) fn of_topic(
    topic: &Intent,
    form: &Form,
    remarks: &mut Vec<String>,
    source: &FactSource,
) -> Result<Quantity> {
    let about = topic.about;
    let has = |role: &&str| source.layout.quantities.iter().any(|quantity| quantity.has_role(role));
    let role = match topic.name {
        "agriculture" => Some("cropland").filter(has),
        "vegetation" | "urban" => topic.own_roles().find(has),
        _ => None,
    };
    let Some(role) = role else {
        let table = source.name();
        return Err(Error::invalid(format!("no one variable of {table} measures {about}")));
    };
    let quantity = find(role, form, remarks, source)?;
    remarks.push(format!("For {about}, {} is used.", quantity.label));
    Ok(quantity)
}

/// The variable that a number in some unit is about, as elevation is for "over 1,000 m".
pub(super) fn for_unit(
    unit: &Unit,
    form: &Form,
    remarks: &mut Vec<String>,
    source: &FactSource,
) -> Result<Quantity> {
    match unit.roles.first() {
        Some(role) => find(role, form, remarks, source),
        None => Err(Error::invalid(format!("the question does not say what is in {}", unit.name))),
    }
}

/// A unit that is asked for must suit one of the variables.
pub(super) fn check_units(form: &Form, variables: &[&Quantity]) -> Result<()> {
    for name in form.units.iter().filter(|name| !LOOSE_UNITS.contains(&name.as_str())) {
        let is_used = |quantity: &&Quantity| {
            quantity.also_in.zip(Unit::named(name)).is_some_and(|(used, unit)| used.goes_with(unit))
        };
        if !variables.iter().any(is_used) {
            let name = excerpt(name, 40);
            return Err(Error::invalid(format!(
                "nothing that is asked for can be given in '{name}'"
            )));
        }
    }
    Ok(())
}

fn lacks(name: &str, source: &FactSource) -> Error {
    let noun = Role::named(name)
        .map_or_else(|| format!("'{}'", excerpt(name, 60)), |role| role.noun.into());
    Error::invalid(format!("{} has no measure of {noun}", source.name()))
}

//! Gives a form one way of saying what it may say in several.

use landql_core::{Error, Result};

use super::context;
use super::locate::Location;
use super::places::has_part;
use super::region::Level;
use crate::ask::form::{Form, Place, Want};
use crate::ask::source::FactSource;

pub(super) fn settled(form: &Form, source: &FactSource) -> Result<Form> {
    let mut form = form.clone();
    context::name_in_full(&mut form);
    if source.layout.has_counties() {
        refuse_search_of_one_row(&form, source)?;
    }

    // Against its suburbs, a name is the city and not the metro area.
    if let [first, second] = &mut form.places[..]
        && first.name == second.name
    {
        match (has_part(first, "suburban"), has_part(second, "suburban")) {
            (true, false) => second.part = second.part.take().or(Some("city".into())),
            (false, true) => first.part = first.part.take().or(Some("city".into())),
            _ => {}
        }
    }

    form.conditions.dedup();
    let is_one_area =
        form.places.len() == 1 && form.within.is_empty() && form.conditions.is_empty();
    match form.want {
        Want::Describe | Want::Compare if form.since.is_some() => form.want = Want::Change,
        Want::Describe | Want::Rank if form.places.len() > 1 => form.want = Want::Compare,
        Want::Describe if is_one_area && !form.except.is_empty() => {
            form.within.append(&mut form.places)
        }
        Want::Count | Want::Relate => form.within.append(&mut form.places),
        _ => {}
    }
    if form.want == Want::Rank && form.variables.is_empty() {
        // "The top ten counties over 1,000 mm" are ranked by what is tested.
        let tested = form.conditions.first().map(|condition| condition.variable.clone());
        form.variables.extend(tested.filter(|name| !name.is_empty() && form.topic.is_none()));
    }
    Ok(form)
}

/// Among counties, a town or a county is one row. No one ranks or counts that, so the question
/// was misread.
fn refuse_search_of_one_row(form: &Form, source: &FactSource) -> Result<()> {
    if matches!(form.want, Want::Describe | Want::Compare) {
        return Ok(());
    }
    for place in form.within.iter().filter(|place| **place == Place::named(&place.name)) {
        let found = Location::named(&place.name, true, &source.afresh()?)?;
        // Several counties may be ranked.
        if !matches!(&found, Location::Area(region) if region.level != Level::County || form.within.len() > 1)
        {
            let (label, table) = (found.label(), source.name());
            let error =
                Error::invalid(format!("ASK cannot search {label}, which is one row of {table}"));
            return Err(
                error.help(format!("ask about it alone, or about the counties near {label}"))
            );
        }
    }
    Ok(())
}

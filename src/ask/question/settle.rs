//! Gives a form one way of saying what it may say in several.

use landql_geo::places::{Division, Outline, fold, towns_named};

use super::places::has_part;
use crate::ask::form::{Form, Place, Want};

/// A town this large is meant, and not a county of its name.
const CITY: u32 = 250_000;

pub(super) fn settled(form: &Form) -> Form {
    let mut form = form.clone();
    give_states(&mut form);
    find_common_state(&mut form.places);
    find_common_state(&mut form.within);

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
    form
}

/// In "Florida except Monroe" and "where Lake County ranks in Oregon", a name is looked for first in
/// the question's one state.
fn give_states(form: &mut Form) {
    let is_state = |place: &&Place| {
        Division::us_state(&fold(&place.name)).is_some()
            && (fold(&place.name) != "new york" || has_part(place, "state"))
    };
    let states: Vec<_> = form.within.iter().chain(&form.places).filter(is_state).collect();
    let [state] = states[..] else { return };
    let state = state.name.clone();
    let of_counties = form.group.as_deref() == Some("county");

    // The place that a search starts from may be anywhere.
    let asked = form.places.iter_mut().filter(|_| form.want != Want::Similar);
    for place in asked.chain(&mut form.except) {
        let (name, qualifier) = (fold(&place.name), fold(&state));
        let has_outline = |name: &str| !Outline::named(name, &qualifier).is_empty();
        let words: Vec<_> = qualifier.split(' ').collect();
        let town = towns_named(&name).into_iter().find(|(town, _)| town.is_in(&words));
        let has_town = town.is_some();
        let is_city = town.is_some_and(|(_, people)| people >= CITY);
        if is_state(&&*place) {
            continue;
        }
        if name.ends_with(" county") && has_outline(&name) {
            place.name = format!("{}, {state}", place.name);
        } else if form.want == Want::Compare {
            // "Is Portland wetter than Maine?" does not say which Portland.
        } else if has_outline(&format!("{name} county")) && (of_counties && !is_city || !has_town) {
            place.name = format!("{} County, {state}", place.name);
        } else if has_town {
            place.name = format!("{}, {state}", place.name);
        }
    }
}

/// Of "Cobb County and DeKalb County", only Georgia has both.
fn find_common_state(places: &mut [Place]) {
    let states_of = |place: &Place| -> Vec<_> {
        let outlines = Outline::named(&fold(&place.name), "").into_iter();
        outlines.filter_map(|outline| Some(outline.county()?.state)).collect()
    };
    let each: Vec<_> = places.iter().map(states_of).collect();
    let [first, _, ..] = &each[..] else { return };
    let common: Vec<_> =
        first.iter().filter(|state| each.iter().all(|own| own.contains(state))).collect();
    if let [state] = common[..] {
        for place in places {
            place.name = format!("{}, {state}", place.name);
        }
    }
}

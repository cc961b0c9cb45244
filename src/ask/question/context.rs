//! Chooses among places of one name by the other places of the question.

use landql_geo::places::{Division, Outline, Town, fold, towns_named};

use super::places::has_part;
use crate::ask::form::{Form, Place, Want};

/// A town this large is meant, and not a county of its name or a small town in another state.
const CITY: u32 = 250_000;

/// No town smaller than this is known across the country.
const SMALL_TOWN: u32 = 25_000;

/// A town is a rival to a namesake with up to this many times its people.
const RIVAL: u32 = 5;

/// Gives each name its state, where the question shows which that is.
pub(super) fn name_in_full(form: &mut Form) {
    give_states(form);
    for places in [&mut form.places, &mut form.within, &mut form.except] {
        share_last_state(places);
        find_common_state(places);
        follow_the_others(places);
    }
}

/// In "Kent, Sussex and New Castle in Delaware" the state is of them all, if it has them all.
fn share_last_state(places: &mut [Place]) {
    let [others @ .., last] = places else { return };
    let Some((last_name, state)) = last.name.split_once(',') else { return };
    let (last_name, state) = (last_name.to_owned(), state.trim().to_owned());
    let qualifier = fold(&state);
    let words: Vec<_> = qualifier.split(' ').collect();
    let is_town = |name: &str| towns_named(&fold(name)).iter().any(|(town, _)| town.is_in(&words));
    let is_county = |name: &str| {
        let name = fold(name);
        [format!("{name} county"), format!("{name} parish"), name]
            .iter()
            .any(|name| Outline::named(name, &qualifier).iter().any(|own| own.county().is_some()))
    };
    let is_famous_elsewhere = |name: &str| {
        // One name may well have a small namesake there by chance, but two seldom both do.
        let is_outshone = |(town, people): (&Town, u32)| {
            let is_known = if others.len() > 1 { people >= CITY } else { !is_rival(name, &words) };
            is_known && !town.is_in(&words)
        };
        Division::named(&fold(name)).is_some()
            || towns_named(&fold(name)).first().copied().is_some_and(is_outshone)
    };
    let fits = |place: &Place| {
        let name = &place.name[..];
        !name.contains(',') && !is_famous_elsewhere(name) && (is_town(name) || is_county(name))
    };
    if others.is_empty() || !others.iter().all(fits) {
        return;
    }

    // If one can only be a county, so are the rest.
    let are_all = |test: &dyn Fn(&str) -> bool| {
        test(&last_name) && others.iter().all(|place| test(&place.name))
    };
    let are_counties = are_all(&is_county) && !are_all(&is_town);
    last.name = last_name;
    for place in places.iter_mut() {
        let has_noun = !Outline::named(&fold(&place.name), &qualifier).is_empty();
        let noun = if are_counties && !has_noun { " County" } else { "" };
        place.name = format!("{}{noun}, {state}", place.name);
    }
}

/// Whether a state's town of some name may be meant as well as the largest one in the US.
fn is_rival(name: &str, state: &[&str]) -> bool {
    let towns = towns_named(&fold(name));
    let in_us = towns.iter().find(|(town, _)| Division::us_state(&fold(town.state())).is_some());
    let largest = in_us.map_or(0, |&(_, people)| people);
    largest < SMALL_TOWN
        || towns.iter().any(|(town, people)| town.is_in(state) && RIVAL * people >= largest)
}

/// In "Prescott, Flagstaff and Payson" the third is in Arizona too, if Arizona has one.
fn follow_the_others(places: &mut [Place]) {
    let likeliest = |place: &Place| {
        let name = fold(&place.name);
        towns_named(&name).first().copied().filter(|_| Division::named(&name).is_none())
    };
    let Some(towns) = places.iter().map(likeliest).collect::<Option<Vec<_>>>() else { return };
    for (index, place) in places.iter_mut().enumerate() {
        let others = towns.iter().enumerate().filter(|(other, _)| *other != index);
        let states: Vec<_> = others.map(|(_, (town, _))| town.state()).collect();
        let [state, _, ..] = states[..] else { return };
        let is_abroad = Division::us_state(&fold(towns[index].0.state())).is_none();
        if states.iter().all(|other| *other == state)
            && (towns[index].1 < CITY / 2 || is_abroad)
            && towns_named(&fold(&place.name)).iter().any(|(town, _)| town.state() == state)
            && is_rival(&place.name, &fold(state).split(' ').collect::<Vec<_>>())
        {
            place.name = format!("{}, {state}", place.name);
        }
    }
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

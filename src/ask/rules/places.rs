//! Joins each place with the words that narrow it or move it: "the Chicago
//! metro", "within 50 km of Denver", "the Rockies in Colorado".

use landql_geo::places::{Division, Outline, fold};

use super::parts::{self, add_part, place_at};
use super::sentence::{Sentence, Token};
use crate::ask::form::{Place, Test};
use crate::ask::units::Unit;
use crate::ask::vocabulary::{Alias, Cue, Degree, NATION, Tag};

pub(super) fn join_phrases(sentence: &mut Sentence) {
    for index in sentence.all(Token::is_place) {
        join_noun(sentence, index);
    }
    name_listed_counties(sentence);
    join_distant_states(sentence);
    ask_whereabouts(sentence);
    join_insides(sentence);
    point_homewards(sentence);
    parts::join(sentence);
    let is_distance = |token: &Token| matches!(token.tag, Tag::Number(_, Some("km" | "miles")));
    for index in sentence.all(is_distance).into_iter().rev() {
        join_distance(sentence, index);
    }
    for index in sentence.all(|token| token.is_cue(Cue::Near) || token.is("close")) {
        let state = sentence.after(index, |next| {
            next.place().is_some_and(|own| is_state(own) && fold(&own.name) != "new york")
        });
        if state.is_some() && sentence.has(Token::is_group) && !sentence[index].is("around") {
            // The counties "next to Nevada" are not in it.
            sentence[index].tag = Tag::Unknown;
        } else if let Some(place) = sentence.after(index, Token::is_place) {
            sentence.take(index);
            add_part(sentence, place, "near");
        } else if let Some(home) =
            home(sentence).filter(|_| sets_against_neighbours(sentence, index))
        {
            sentence[index].tag =
                Tag::Place(Place { part: Some("near".into()), ..Place::named(&home) });
        }
    }
}

/// The name of the question's first place.
fn home(sentence: &Sentence) -> Option<String> {
    sentence.tokens.iter().find_map(Token::place).map(|place| place.name.clone())
}

/// "Like Boise, and nearby", or "wetter than the surrounding counties".
fn sets_against_neighbours(sentence: &Sentence, index: usize) -> bool {
    sentence[index].is("nearby surrounding neighboring neighbouring adjacent")
        && (sentence.seeks_alike()
            || sentence.has(|token| token.is("than") || token.is_cue(Cue::Compare)))
}

pub(super) fn is_state(place: &Place) -> bool {
    Division::us_state(&fold(&place.name)).is_some()
}

fn is_region(place: &Place) -> bool {
    Alias::named(&place.name).is_some_and(|alias| alias.members.len() != 1)
}

/// "Washington state", "the state of Washington", "metro Atlanta", "the Denver area".
fn join_noun(sentence: &mut Sentence, index: usize) {
    let place = place_at(sentence, index).clone();
    let is_wide = is_region(&place) || (is_state(&place) && fold(&place.name) != "new york");
    // "Sedona's county".
    if let Some(noun) = sentence.just_after(index, |next| next.is("county"))
        && sentence[index].possessive
        && !is_wide
    {
        sentence.take(noun);
        add_part(sentence, index, "county");
    }

    let before_of = sentence.just_before(index, |word| word.is("of"));
    let neighbours = [
        sentence.just_after(index, |_| !sentence[index].possessive),
        sentence.just_before(before_of.unwrap_or(index), |_| true),
    ];

    for neighbour in neighbours.into_iter().flatten() {
        let token = &sentence[neighbour];
        let is_plural = token.folded.ends_with('s');
        let part = match &token.tag {
            Tag::Group(noun) if noun == "state" && is_state(&place) && !is_plural => "state",
            Tag::Group(noun) if noun == "metro" && !is_wide && !is_plural => "metro",
            _ if token.is("greater") && neighbour < index && !is_wide => "metro",
            _ if token.is("area region") && neighbour > index && !is_wide => "near",
            _ => continue,
        };
        sentence.take(neighbour);
        add_part(sentence, index, part);
    }
}

/// "King and Pierce counties".
fn name_listed_counties(sentence: &mut Sentence) {
    let Some(noun) = sentence.first(|token| token.is("counties parishes")) else { return };
    let mut listed = Vec::from_iter(sentence.just_before(noun, Token::is_place));
    while let Some(&last) = listed.last()
        && let Some(place) = sentence.before(last, Token::is_place)
        && sentence.are_listed(place, last)
    {
        listed.push(place);
    }

    let kind = if sentence[noun].is("counties") { "County" } else { "Parish" };
    let county = |place: &Place| {
        let name = format!("{} {kind}", place.name);
        (!is_state(place) && !Outline::named(&fold(&name), "").is_empty()).then_some(name)
    };
    let names: Option<Vec<_>> = listed.iter().map(|&at| county(sentence[at].place()?)).collect();
    let Some(names) = names.filter(|names| names.len() > 1) else { return };

    sentence.take(noun);
    let state = sentence.after(noun, |next| next.place().is_some_and(is_state));
    let state = state.filter(|&state| state == noun + 1 || sentence.is_led_by(state, "in"));
    let state = state.and_then(|state| match sentence.take(state) {
        Tag::Place(state) => Some(format!(", {}", state.name)),
        _ => None,
    });
    for (index, name) in listed.into_iter().zip(names) {
        place_at(sentence, index).name = name + state.as_deref().unwrap_or_default();
    }
}

/// "Bristol, the Tennessee side", and "Which Portland is colder, Maine or Oregon?"
fn join_distant_states(sentence: &mut Sentence) {
    let all = sentence.all(Token::is_place);
    let Some((&town, states)) = all.split_first() else { return };
    let name = place_at(sentence, town).name.clone();
    let are_states = states.iter().all(|&at| sentence[at].place().is_some_and(is_state));
    let is_meant = match states {
        [state] => {
            sentence.just_after(*state, |next| next.is("side")).is_some()
                && sentence.after(town, Token::is_place).is_some()
                && !sentence.is_led_by(*state, "in")
        }
        [_, _] => sentence.just_before(town, |word| word.is("which")).is_some(),
        _ => false,
    };
    if is_meant && are_states && !name.contains(',') && !is_state(&Place::named(&name)) {
        sentence.take(town);
        for &state in states {
            let place = place_at(sentence, state);
            place.name = format!("{name}, {}", place.name);
        }
    }
}

/// "Which county is Truckee in?" is about that county.
fn ask_whereabouts(sentence: &mut Sentence) {
    for noun in sentence.all(|token| token.is("county state") && token.is_group()) {
        let is_verb = |next: &Token| {
            next.is("is contains holds")
                || next.is("does") && sentence.has(|word| word.is("fall lie sit belong"))
        };
        let verb = sentence.just_after(noun, is_verb);
        let place = verb.and_then(|verb| sentence.just_after(verb, Token::is_place));
        if let Some(place) = place.filter(|_| sentence.is_led_by(noun, "which what")) {
            let part = sentence[noun].folded.clone();
            sentence.take(noun);
            add_part(sentence, place, &part);
        }
    }
}

/// A place that only says where the last one is, as in "Fresno in the Central Valley".
fn join_insides(sentence: &mut Sentence) {
    let seeks_alike = |index| {
        super::anchors::anchor(sentence) == Some(index) && sentence.has(|word| word.is("like"))
            || sentence.is_led_by(index, "like")
            || sentence.before(index, |word| word.is_cue(Cue::Similar)).is_some()
    };
    let mut pairs = Vec::new();
    for outer in sentence.all(Token::is_place) {
        let word = sentence.just_before(outer, |word| word.is("in on"));
        let inner = word.and_then(|word| sentence.just_before(word, Token::is_place));
        let inner =
            inner.filter(|&inner| !seeks_alike(inner) && !sentence.is_led_by(inner, "than"));
        pairs.extend(inner.map(|inner| (inner, outer)));
    }
    // "Astoria, Queens" and "Astoria Queens" are one place.
    for outer in
        sentence.all(|token| token.is_place() && token.is("queens brooklyn manhattan bronx"))
    {
        if outer > 0
            && sentence[outer - 1].is_place()
            && sentence
                .after(outer, Token::is_place)
                .is_none_or(|next| !sentence.are_listed(outer, next))
            && sentence
                .before(outer - 1, Token::is_place)
                .is_none_or(|previous| !sentence.are_listed(previous, outer - 1))
            && !sentence[outer - 1].is("queens brooklyn manhattan bronx")
        {
            pairs.push((outer - 1, outer));
        }
    }
    for (inner, outer) in pairs.into_iter().rev() {
        let Tag::Place(outer) = sentence.take(outer) else { continue };
        if outer.name != NATION {
            place_at(sentence, inner).inside = Some(outer.name);
        }
    }

    // "Roanoke (37.27, -79.94)" is one place, and the coordinates are the more exact.
    let is_point = |token: &Token| {
        token.place().is_some_and(|place| !crate::ask::coordinates::find(&place.name).is_empty())
    };
    for point in sentence.all(is_point).into_iter().filter(|&point| point > 0) {
        if sentence[point - 1].is_place() && !is_point(&sentence[point - 1]) {
            let Tag::Place(named) = sentence.take(point - 1) else { continue };
            place_at(sentence, point).inside = Some(named.name);
        }
    }
}

/// "Its state" and "another metro" are those of the question's first place.
fn point_homewards(sentence: &mut Sentence) {
    let home = home(sentence);
    let seeks_alike = sentence.seeks_alike();
    for index in (0..sentence.tokens.len()).rev() {
        let part_of_home = |part: &str| {
            Some(Tag::Place(Place { part: Some(part.into()), ..Place::named(home.as_ref()?) }))
        };
        // "The Washington state average" names its own place.
        let owner =
            sentence.just_before(index, Token::is_place).filter(|&at| !sentence[at].possessive);
        if let (Some(owner), Tag::Home(part)) = (owner, sentence[index].tag.clone())
            && !part.starts_with("rest")
            && !sentence[index].folded.contains("same")
            && !sentence[index].folded.starts_with("its")
        {
            sentence.take(index);
            add_part(sentence, owner, &part);
        }
        // "Which other metros are like it?" asks for metros.
        let is_left_out = seeks_alike
            && (sentence.is_led_by(index, "in from but")
                || sentence[index].folded.starts_with("out")
                || sentence.has(Token::is_group));
        let tag = match &sentence[index].tag {
            Tag::Home(part) => part_of_home(part),
            Tag::Abroad(part) if is_left_out => part_of_home(part),
            Tag::Abroad(noun) => Some(Tag::Group((*noun).into())),
            _ => None,
        };
        let Some(tag) = tag else { continue };
        let was = std::mem::replace(&mut sentence[index].tag, tag);
        if matches!(was, Tag::Abroad(_)) && is_left_out {
            sentence.insert(index, Tag::Cue(Cue::Except));
        }
    }
}

/// "Within 50 km of Denver", "50 km north of Denver", or "at least 500 km away".
fn join_distance(sentence: &mut Sentence, index: usize) {
    let Tag::Number(value, Some(unit)) = sentence[index].tag else { return };
    let units = Unit::named(unit).zip(Unit::named("km"));
    let km = units.and_then(|(from, to)| from.convert(value, to));

    let is_test = |word: &Token| {
        matches!(word.tag, Tag::Test(_))
            || word.has_degree(Degree::Comparative)
            || word.is_cue(Cue::Except)
    };
    let test = sentence.before(index, is_test);
    let is_beyond = test.is_some_and(|test| match &sentence[test].tag {
        Tag::Test(test) => matches!(test, Test::Above | Test::AtLeast),
        Tag::Measure(measure) => measure.high,
        _ => true,
    });

    let named =
        sentence.after(index, Token::is_place).filter(|&to| sentence.is_led_by(to, "of from"));
    let is_of_water = sentence
        .after(index, |next| matches!(next.variable(), Some("open_water" | "distance")))
        .is_some();
    let is_away = || {
        !is_of_water
            && (test.is_some_and(|test| sentence[test].is("within"))
                || sentence.tokens[index..].iter().take(4).any(|word| word.is("away radius it")))
    };
    if let Some(place) = named {
        sentence.take(index);
        place_at(sentence, place).km = km;
    } else if let Some(home) = sentence.tokens.iter().find_map(Token::place).filter(|_| is_away()) {
        sentence[index].tag = Tag::Place(Place { km, ..Place::named(&home.name) });
    } else {
        return;
    }

    match test {
        Some(test) if is_beyond => sentence[test].tag = Tag::Cue(Cue::Except),
        Some(test) => drop(sentence.take(test)),
        // "500 km away" is at least that far.
        None if named.is_none() => sentence.insert(index, Tag::Cue(Cue::Except)),
        None => {}
    }
}

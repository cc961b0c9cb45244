//! Gives each word such as "coastal" or "eastern" to the place that it narrows.

use super::sentence::{Sentence, Token};
use crate::ask::compass::Compass;
use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Tag, WHOLE_TABLE};

pub(super) fn join(sentence: &mut Sentence) {
    mark_adjectives_as_parts(sentence);
    for index in sentence.all(|token| matches!(token.tag, Tag::Part(_))) {
        join_part(sentence, index);
    }
}

pub(super) fn place_at(sentence: &mut Sentence, index: usize) -> &mut Place {
    let Tag::Place(place) = &mut sentence[index].tag else { unreachable!("it is a place") };
    place
}

pub(super) fn add_part(sentence: &mut Sentence, index: usize, part: &str) {
    let place = place_at(sentence, index);
    place.part = Some(place.part.take().map_or(part.into(), |other| format!("{other} {part}")));
}

/// "Rural" is a variable in "how rural is Ely", and a part in "rural Georgia".
fn mark_adjectives_as_parts(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.is("urban rural")).into_iter().rev() {
        let is_graded =
            |word: &Token| word.is("how") || word.measure().is_some_and(|m| m.variable.is_empty());
        let is_noun = |next: &Token| next.is_place() || next.is_group() || next.is("ones");
        let next = sentence.after(index, |next| !next.is_cue(Cue::Compare));
        let next = next.or_else(|| sentence.after(sentence.after(index, |_| true)?, |_| true));
        let leads_part = next.is_some_and(|next| matches!(sentence[next].tag, Tag::Part(_)));
        if sentence.just_before(index, is_graded).is_none()
            && (leads_part || sentence.just_after(index, is_noun).is_some())
        {
            sentence[index].tag =
                Tag::Part(if sentence[index].is("urban") { "urban" } else { "rural" });
        }
    }
}

/// Gives a part to the place that it is of. If that place is shared, as in "east and west Texas",
/// the part becomes a place by itself.
fn join_part(sentence: &mut Sentence, index: usize) {
    let Tag::Part(part) = sentence[index].tag else { return };
    let is_compass = Compass::named(part).is_some() && part != "central";
    let has_of = sentence.just_after(index, |next| next.is("of"));

    // "North of Denver" and "north of 45 degrees" lie outside what they name.
    if is_compass && let Some(of) = has_of.filter(|_| !sentence.is_led_by(index, "the")) {
        if let Some(place) = sentence.after(of, Token::is_place) {
            sentence.take(index);
            place_at(sentence, place).toward = Some(part.into());
        }
        return;
    }

    let Some((owner, is_shared)) = owner_of(sentence, index) else {
        // Only the nation has sides, but any table may have a coast.
        if Compass::named(part).is_none() && !["rest", "city", "downtown"].contains(&part) {
            sentence[index].tag = Tag::Place(Place::named(WHOLE_TABLE));
            add_part(sentence, index, part);
        }
        return;
    };
    if is_shared {
        let name = place_at(sentence, owner).name.clone();
        sentence[index].tag = Tag::Place(Place::named(&name));
        add_part(sentence, index, part);
    } else {
        sentence.take(index);
        add_part(sentence, owner, part);
    }
}

/// The place that a part is of, and whether another part of it is named too.
fn owner_of(sentence: &Sentence, part: usize) -> Option<(usize, bool)> {
    let places = sentence.all(Token::is_place);
    let is_part = |token: &Token| matches!(token.tag, Tag::Part(_));
    let parts_places = |token: &Token| {
        token.is("and or than but") || token.is_cue(Cue::Compare) || token.is_cue(Cue::Except)
    };
    let is_close = |from: usize, to: usize| {
        let between = &sentence.tokens[from + 1..to];
        between.iter().all(|token| token.is_filler() || token.is_group() || is_part(token))
            && !between.iter().any(parts_places)
            && !sentence.is_led_by(to, "like")
            && sentence.runs_on(from, to)
    };

    // "The Oregon coast" comes first, as "the Oregon coast and Idaho" shows.
    let behind = places.iter().copied().rfind(|&place| place < part);
    let ahead = places.iter().copied().find(|&place| place > part);
    let leads_name = ahead == Some(part + 1);
    if let Some(place) = behind.filter(|&place| place + 1 == part && !leads_name) {
        return Some((place, false));
    }
    if let Some(place) = ahead.filter(|&place| is_close(part, place)) {
        return Some((place, false));
    }

    // The place that a search starts from is not the one that is searched.
    let is_anchor = |&place: &usize| {
        sentence.is_led_by(place, "like")
            || sentence.before(place, |word| word.is_cue(Cue::Similar)).is_some()
    };
    let has_own_part = |&place: &usize| sentence.tokens[part + 1..place].iter().any(is_part);
    let ahead = ahead.filter(|place| !is_anchor(place));
    let behind = behind.filter(|place| !is_anchor(place));
    if let Some(place) = ahead.filter(has_own_part) {
        return Some((place, true));
    }
    let place = behind.or(ahead)?;
    let is_narrowed = sentence[place].place()?.part.as_ref().is_some_and(|own| own != "state");
    let is_set_against = sentence.is_led_by(part, "than")
        || sentence.before(part, |word| word.is_cue(Cue::Except)).is_some();
    Some((place, is_narrowed || is_set_against))
}

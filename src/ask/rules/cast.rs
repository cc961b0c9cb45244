//! Gives each place its part in the form: asked about, searched within, or left out.

use super::anchors::{anchor, excepting_word, is_excepted};
use super::places::is_state;
use super::sentence::{Sentence, Token};
use super::want::asks_standing;
use crate::ask::form::{Form, Place, Want};
use crate::ask::vocabulary::{Alias, Cue, Degree, Tag, WHOLE_TABLE};

pub(super) fn take_places(sentence: &mut Sentence, form: &mut Form) {
    let all = sentence.all(Token::is_place);
    let has_rows = sentence.names_rows();
    // "The land outside Yuma" is only near it.
    let is_near = |word: usize| {
        all.len() == 1
            && sentence[word].is("outside")
            && !has_rows
            && !sentence[all[0]].place().is_some_and(is_state)
            && matches!(form.want, Want::Describe | Want::Compare | Want::Change)
    };
    let words: Vec<_> = all.iter().map(|&place| excepting_word(sentence, place)).collect();
    let is_of_table = all.is_empty()
        && sentence.has(|token| token.variable().is_some())
        && sentence.has(|token| {
            token.is("counties tracts sites rows overall data dataset table")
                || matches!(token.tag, Tag::Statistic(_))
        })
        && !sentence.has(|token| token.is("here there my our"));
    let asked = asked_about(sentence, form);

    let mut places: Vec<_> = all.iter().zip(&words).collect();
    // The place that the others are likened to goes first.
    if form.want == Want::Compare
        && let Some(first) = likened_to(sentence)
    {
        places.sort_by_key(|&(&place, _)| place != first);
    }
    let names_states =
        all.iter().filter(|&&place| sentence[place].place().is_some_and(is_state)).count() > 1
            || sentence.has(|token| token.is("county counties state states"));
    for (&index, word) in places {
        let Some(mut place) = sentence[index].place().cloned() else { continue };
        if names_states && place.part.is_none() && place.name.eq_ignore_ascii_case("new york") {
            place.part = Some("state".into());
        }
        match word {
            Some(word) if !is_near(*word) => form.except.push(place),
            _ if asked.contains(&index) => form.places.push(without_near(place)),
            _ => form.within.push(place),
        }
    }
    for index in all.into_iter().chain(words.into_iter().flatten()) {
        sentence.take(index);
    }

    // "The median rainfall of all counties" is that of the table.
    if form.want == Want::Describe && is_of_table && form.conditions.is_empty() {
        form.places.push(Place::named(WHOLE_TABLE));
    }
    // "Wetter than average" compares a place with the table.
    if form.want == Want::Compare && form.places.len() == 1 {
        form.places.push(Place::named(WHOLE_TABLE));
    }
    // Beside a narrower place, the nation only says where that is.
    let is_nation = |place: &Place| {
        place.part.is_none()
            && Alias::named(&place.name).is_some_and(|alias| alias.members.is_empty())
    };
    if !form.within.iter().all(is_nation) {
        form.within.retain(|place| !is_nation(place));
    }
}

/// The places that are asked about. The others are where to look.
fn asked_about(sentence: &Sentence, form: &Form) -> Vec<usize> {
    let mut all = sentence.all(Token::is_place);
    let has_noun = sentence.has(|token| token.is_group() && token.tag != Tag::Group("year".into()));
    match form.want {
        Want::Compare => all,
        // Conditions pick the rows that are described, unless the place itself is tested.
        Want::Describe => {
            let asks_more = has_noun || sentence.has(|token| token.variable().is_some());
            if asks_more && !form.conditions.is_empty() { Vec::new() } else { all }
        }
        Want::Rank => {
            all.truncate(usize::from(asks_standing(sentence)));
            all
        }
        Want::Similar => {
            let mut anchors = Vec::from_iter(anchor(sentence));
            while let Some(&last) = anchors.last()
                && let Some(next) = sentence.after(last, Token::is_place)
                && sentence.has_between(last, next, "and or")
                && sentence.are_listed(last, next)
                && !sentence.is_led_by(next, "in")
            {
                anchors.push(next);
            }
            anchors
        }
        Want::Change => {
            let asks_when = sentence.has(|token| token.tag == Tag::Group("year".into()));
            let has_end = sentence
                .has(|token| token.has_degree(Degree::Superlative) || token.is_cue(Cue::Rank))
                || (sentence.has_cue(&[Cue::Stable])
                    && sentence.has(|token| token.is("what whats")));
            let picks = sentence
                .has(|token| token.is("which what list") || token.is_cue(Cue::Where))
                || sentence
                    .all(Token::is_group)
                    .iter()
                    .any(|&noun| sentence.just_after(noun, |next| next.is("that")).is_some());
            let is_ranked = if has_noun || sentence.has_cue(&[Cue::Where]) {
                has_end || picks
            } else {
                has_end && all.iter().filter(|&&place| !is_excepted(sentence, place)).count() < 2
            };
            if is_ranked && !asks_when { Vec::new() } else { all }
        }
        Want::Count | Want::Relate => Vec::new(),
    }
}

/// In "Is Reno or Spokane more like Boise?" it is the place that is in no list.
fn likened_to(sentence: &Sentence) -> Option<usize> {
    let all = sentence.all(Token::is_place);
    let is_choice = |&place: &usize| {
        let is_joined =
            |from, to| sentence.are_listed(from, to) && sentence.has_between(from, to, "or");
        sentence.after(place, Token::is_place).is_some_and(|next| is_joined(place, next))
            || sentence
                .before(place, Token::is_place)
                .is_some_and(|previous| is_joined(previous, place))
    };
    let anchor = anchor(sentence).filter(|_| all.len() > 2)?;
    if is_choice(&anchor)
        || all.first().is_some_and(|first| {
            !is_choice(first) && *first < anchor && sentence.is_led_by(*first, "is does")
        })
    {
        all.into_iter().find(|place| !is_choice(place))
    } else {
        Some(anchor)
    }
}

/// "Near Boise" is Boise itself, when one place is asked about.
fn without_near(mut place: Place) -> Place {
    let parts = place.part.iter().flat_map(|parts| parts.split(' '));
    let parts: Vec<_> = parts.filter(|part| *part != "near").collect();
    place.part = (!parts.is_empty()).then(|| parts.join(" "));
    place
}

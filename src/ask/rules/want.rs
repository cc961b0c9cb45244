//! Decides what a question wants.

use super::anchors::{anchor, is_excepted, says_where};
use super::comparisons::comparison_at;
use super::measures::is_amount;
use super::relations::relates;
use super::sentence::{Sentence, Token};
use crate::ask::form::{Form, Test, Want};
use crate::ask::vocabulary::{Cue, Degree, Tag};

const CHANGES: [Cue; 4] = [Cue::Change, Cue::Rise, Cue::Fall, Cue::Stable];

/// Roles whose values are not themselves a share of the ground.
const NO_SHARES: [&str; 4] = ["slope", "elevation", "temperature", "precipitation"];

/// The first rule that fits decides.
pub(super) fn decide(sentence: &Sentence, form: &Form) -> Want {
    let places = sentence.all(Token::is_place);
    let places = places.iter().filter(|&&place| !is_excepted(sentence, place)).count();
    let picks_rows = picks_rows(sentence);
    let has_superlative = sentence.has(|token| token.has_degree(Degree::Superlative));
    let is_ranked =
        has_superlative || sentence.has_cue(&[Cue::Rank, Cue::Descending, Cue::Ascending]);
    let has_benchmark = sentence
        .all(|token| token.variable().is_some())
        .into_iter()
        .any(|index| matches!(comparison_at(sentence, index), Some((_, Some(_)))));
    let has_condition = !form.conditions.is_empty() || has_benchmark;
    let changes = form.since.is_some()
        || anchor(sentence).is_some()
        || sentence.has_cue(&CHANGES)
        || sentence.has(|token| {
            matches!(token.tag, Tag::Trend(_)) || token.tag == Tag::Group("year".into())
        });

    // "Which counties in Ohio and Iowa are dry?" does not compare the two.
    let lists_rows = picks_rows
        && !sentence.has_cue(&[Cue::Compare])
        && sentence.all(|token| is_plural_group(token) && is_kind_of_row(token)).iter().any(
            |&noun| {
                sentence.before(noun, Token::is_place).is_some()
                    || sentence
                        .after(noun, Token::is_place)
                        .is_some_and(|place| sentence.is_led_by(place, "in across"))
            },
        )
        && sentence.has(|token| token.is("which what list"));
    // "Typical county rainfall" is of them all.
    let is_summary = sentence
        .has(|token| token.is("typical") || matches!(token.tag, Tag::Statistic(_)))
        && !sentence.has(|token| token.is("which what list") || token.has_degree(Degree::Plain))
        && !sentence.has(|token| token.is("states metros msas"))
        && !sentence.has_cue(&[Cue::Each, Cue::Where]);
    let has_target = form.conditions.iter().any(|condition| condition.test == Test::Near);
    // With no place to test and nothing to describe, conditions ask which rows pass.
    let tests_place = places > 1
        || sentence.first(Token::is_place).is_some_and(|place| {
            let is_verb = |word: &Token| {
                word.is("is are was does do did has have isnt doesnt whether if true")
            };
            let is_actor =
                sentence.just_after(place, |next| next.is("averages gets receives sits lies"));
            place == 0 || sentence.has(is_verb) || is_actor.is_some()
        });
    let only_tests = !tests_place
        && !form.conditions.is_empty()
        && !sentence
            .has(|token| token.has_degree(Degree::Noun) || matches!(token.tag, Tag::Topic(_)));

    if relates(sentence, places) {
        Want::Relate
    } else if anchor(sentence).is_some() && !changes_itself(sentence, form, places) {
        if compares_likeness(sentence, places, picks_rows) { Want::Compare } else { Want::Similar }
    } else if changes && !sentence.has(|token| token.variable() == Some("change")) {
        let is_of_embedding =
            !sentence.has(|token| token.variable().is_some() || matches!(token.tag, Tag::Trend(_)));
        let asks_place = sentence.has_cue(&[Cue::Rank])
            && asks_standing(sentence)
            && !sentence.has_cue(&[Cue::Stable]);
        if is_of_embedding && asks_place { Want::Rank } else { Want::Change }
    } else if counts(sentence, has_condition) {
        if ranks_by_count(sentence) { Want::Rank } else { Want::Count }
    } else if (places < 2 || sentence.has(|token| token.is("other")) && asks_standing(sentence))
        && sentence.has_cue(&[Cue::Compare])
        && sentence.has(is_plural_group)
        && !has_benchmark
    {
        // "Compare the metros by slope", or "How does Ohio compare with the other states?"
        Want::Rank
    } else if is_ranked || has_target {
        let lists_places = !sentence.has(|token| token.is_cue(Cue::Where) || is_kind_of_row(token));
        // "The driest eight in Kansas and Oklahoma" are more than those two.
        let wants_more = sentence
            .has(|token| matches!(token.tag, Tag::Number(count, None) if count > places as f64));
        if places > 1 && lists_places && !wants_more && !asks_standing(sentence) {
            Want::Compare
        } else {
            Want::Rank
        }
    } else if picks_rows && has_condition || only_tests {
        Want::Count
    } else if has_benchmark && places > 0
        || places > 1 && !(has_condition && sentence.has(Token::is_group)) && !lists_rows
    {
        Want::Compare
    } else if is_summary && sentence.has(|token| token.measure().is_some()) {
        Want::Describe
    } else if picks_rows && sentence.has(|token| token.measure().is_some()) {
        let is_vague = sentence.has(|token| token.has_degree(Degree::Plain));
        if is_vague && !sentence.has_cue(&[Cue::Each]) { Want::Count } else { Want::Rank }
    } else if picks_rows && sentence.has(is_plural_group) {
        Want::Count
    } else if picks_rows && sentence.has(is_kind_of_row) && sentence.has(|token| token.is("which"))
    {
        // No description says "which county", so this is refused if it has nothing to rank by.
        Want::Rank
    } else {
        Want::Describe
    }
}

fn is_plural_group(token: &Token) -> bool {
    token.is_group() && token.folded.ends_with('s')
}

/// A noun for rows or their groups. Towns are not rows, and are ranked only if they are named.
fn is_kind_of_row(token: &Token) -> bool {
    token.is_group() && token.tag != Tag::Group("town".into()) && !token.is("place places")
}

/// Whether it asks for rows, as "which counties" and "where" do, and not about a place.
fn picks_rows(sentence: &Sentence) -> bool {
    let is_picked = |&noun: &usize| {
        let is_modifier = |token: &Token| {
            token.is_filler()
                || token.is_place()
                || token.is_cue(Cue::All)
                || token.has_degree(Degree::Plain)
                || token.has_degree(Degree::Comparative)
                || matches!(token.tag, Tag::Number(..))
        };
        let start = (0..noun).rfind(|&index| !is_modifier(&sentence[index]));
        let lead = &sentence.tokens[start.map_or(0, |start| start + 1)..noun];
        // "What is a warm place in Oregon?"
        let is_sort =
            lead.windows(2).any(|pair| pair[0].is("a") && pair[1].has_degree(Degree::Plain));
        let is_asked = lead.iter().any(|word| word.is("which list name find any show give there"))
            || (lead.iter().any(|word| word.is("what"))
                && (!lead.iter().any(|word| word.is("is")) || is_sort));
        let is_bare = start.is_none() && !lead.iter().any(|word| word.is("is are do does how"));
        // "The site is at ...", "call the area wooded" and "give me a site summary" are of one place.
        let is_single =
            !is_plural_group(&sentence[noun]) && sentence[noun].tag == Tag::Group("row".into());
        let is_described = sentence
            .just_after(noun, |next| next.is("is read summary profile report description overview"))
            .is_some()
            || noun > 0 && sentence[noun - 1].is("the this that my our");
        if is_single && is_described && !lead.iter().any(|word| word.is("which what find name")) {
            return false;
        }
        is_asked || is_bare || start.is_some_and(|start| sentence[start].is_cue(Cue::Each))
    };
    sentence.has_cue(&[Cue::Where])
        && !sentence.has(|token| token.is("where") && !token.opens_clause)
        || sentence.all(Token::is_group).iter().any(is_picked)
}

/// Whether "the same" or "like" is said of one place at two times.
fn changes_itself(sentence: &Sentence, form: &Form, places: usize) -> bool {
    // "Which counties looked most different in 2021 from 2020?"
    if form.since.is_some() && sentence.has_cue(&[Cue::Unlike]) {
        return true;
    }
    let seeks_others = sentence.has(|token| {
        token.is("top other others another")
            || token.is_cue(Cue::Similar) && token.is("matches analogs analogues twins lookalikes")
    });
    let spans_years = sentence.has_cue(&[Cue::Change, Cue::Stable])
        || form.since.is_some() && !sentence.names_rows()
        || sentence.has(|token| token.is("still"));
    places == 1
        && !picks_rows(sentence)
        && !seeks_others
        && spans_years
        && !(sentence.has(|token| token.is("but")) && form.since.is_none())
}

/// Whether it asks how alike the places that it names are, and not for others like them.
fn compares_likeness(sentence: &Sentence, places: usize, picks_rows: bool) -> bool {
    // "Does Ohio have anything like Boise?"
    let has_something = |place: usize| {
        let verb = sentence.just_after(place, |next| next.is("have has got offer contain hold"));
        let is_object =
            |next: &Token| next.is("anything something anywhere somewhere anyplace any");
        verb.and_then(|verb| sentence.just_after(verb, is_object)).is_some()
            && !sentence.has(|token| token.folded == "in common" || token.is("resemblance"))
    };
    let searched = |&place: &usize| {
        sentence.is_led_by(place, "in within across from than but near around on")
            || is_excepted(sentence, place)
            || says_where(sentence, place)
            || has_something(place)
            || sentence[place]
                .place()
                .is_some_and(|place| place.km.is_some() || place.toward.is_some())
    };
    // In "in Texas or Utah" both are searched.
    let goes_on = |&place: &usize| {
        let previous = sentence.before(place, Token::is_place);
        previous.is_some_and(|previous| searched(&previous) && sentence.are_listed(previous, place))
    };
    let all = sentence.all(Token::is_place);
    let named = all.iter().filter(|place| !searched(place) && !goes_on(place)).count();
    let offers_choice = sentence.has(|token| token.is("or")) && named > 2;
    places > 1 && named > 1 && (offers_choice || !picks_rows && !sentence.has(Token::is_group))
}

fn counts(sentence: &Sentence, has_condition: bool) -> bool {
    let has_rows = sentence.has(Token::is_group);
    let is_share = |token: &Token| token.is_cue(Cue::Share) || token.tag == Tag::Unit("%");
    let of_rows = |index: usize| {
        let next = sentence.after(index, |_| true);
        let next = next.and_then(|next| {
            if sentence[next].is_place() { sentence.after(next, |_| true) } else { Some(next) }
        });
        // "How much of the area is forest?" is of the ground, and not of rows.
        next.is_some_and(|next| is_plural_group(&sentence[next]))
    };
    // "By what percent is Reno drier?" asks for no share.
    let mut shares = sentence.all(is_share);
    shares.retain(|&share| {
        has_rows
            || !sentence.is_led_by(share, "what")
            || sentence.just_after(share, |next| next.is("is does")).is_none()
    });
    // "Any higher than" is only "higher than".
    let quantifies = |&index: &usize| {
        let token = &sentence[index];
        (is_amount(token) || !token.has_degree(Degree::Superlative))
            && sentence.just_after(index, |next| next.has_degree(Degree::Comparative)).is_none()
    };
    let has_superlative =
        sentence.has(|token| token.has_degree(Degree::Superlative) && token.variable().is_some());
    let is_denied = sentence
        .all(|token| token.is_cue(Cue::Not))
        .into_iter()
        .any(|word| sentence.after(word, |next| next.has_degree(Degree::Plain)).is_some());
    // "How much is flat?" is a share of rows, where "how much is forested?" is a variable's value.
    let has_quality = sentence.has(|token| {
        token.has_degree(Degree::Plain)
            && token.variable().is_some_and(|name| NO_SHARES.contains(&name))
    });
    let counts_groups = |word| counts_rows(sentence, word) && ranks_by_count(sentence);

    (sentence.has_cue(&[Cue::Count]) && (has_rows || has_condition))
        || (!shares.is_empty() && (has_condition || is_denied || has_quality) && !has_superlative)
        || sentence.all(|token| token.is("most fewest")).into_iter().any(counts_groups)
        || (shares.into_iter().any(of_rows) && !has_superlative)
        || (sentence.all(|token| token.is("most all any every majority")).iter().any(quantifies)
            && has_condition
            && !has_superlative
            && !sentence.has(|token| matches!(token.tag, Tag::Statistic(_))))
}

/// "The most sites".
pub(super) fn counts_rows(sentence: &Sentence, word: usize) -> bool {
    sentence[word].is("most fewest")
        && sentence.is_led_by(word, "has have with")
        && sentence.just_after(word, is_plural_group).is_some()
        && !sentence.has(|token| token.measure().is_some_and(|own| !own.variable.is_empty()))
}

/// Whether groups are ranked by how many of their rows pass: "the state with the most counties over".
pub(super) fn ranks_by_count(sentence: &Sentence) -> bool {
    let is_wide = |token: &Token| matches!(&token.tag, Tag::Group(noun) if !["row", "tract"].contains(&&noun[..]));
    let nouns = sentence.all(Token::is_group);
    let is_ordered = sentence.has(|token| {
        token.has_degree(Degree::Superlative)
            || token.has_degree(Degree::Comparative) && is_amount(token)
    }) || sentence.has_cue(&[Cue::Each, Cue::Rank, Cue::Compare]);
    is_ordered
        && nouns.len() > 1
        && sentence.has(is_wide)
        && sentence[nouns[0]].tag != sentence[nouns[1]].tag
}

/// Whether it asks where one place stands: "Where does Ohio rank?", "Is Ohio the wettest state?"
pub(super) fn asks_standing(sentence: &Sentence) -> bool {
    sentence.first(Token::is_place).is_some_and(|place| {
        let is_subject = sentence.is_led_by(place, "is does do was did would")
            && !sentence.is_led_by(place, "in of for what which");
        let owns_rows =
            sentence.after(place, |next| next.is_group() || next.has_degree(Degree::Superlative));
        let owns_rows =
            owns_rows.is_some_and(|next| sentence[place].possessive || next == place + 1);
        // "Can I call Yuma the driest county?"
        let is_titled = sentence.tokens[..place].iter().any(|word| word.is("call true say right"))
            && !sentence.is_led_by(place, "in of for what which")
            && sentence
                .after(place, |next| next.has_degree(Degree::Superlative))
                .is_some_and(|end| sentence.is_led_by(end, "the") && !sentence[place].possessive);
        let is_ranked = sentence.just_after(place, |next| next.is("ranks stands")).is_some();
        let is_listed = sentence
            .after(place, Token::is_place)
            .is_some_and(|next| sentence.are_listed(place, next));
        !is_listed && (is_titled || is_ranked || is_subject && !owns_rows)
    })
}

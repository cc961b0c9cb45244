//! Decides what a question wants, and takes the words that say so.

use super::cast::{anchor, is_excepted};
use super::conditions::comparison_at;
use super::measures::is_amount;
use super::sentence::{Sentence, Token};
use crate::ask::form::{Direction, Form, Want};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// How many rows "every" and "all" stand for.
const ALL: usize = 100;

const CHANGES: [Cue; 4] = [Cue::Change, Cue::Rise, Cue::Fall, Cue::Stable];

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
        || sentence.has_cue(&CHANGES)
        || sentence.has(|token| {
            matches!(token.tag, Tag::Trend(_)) || token.tag == Tag::Group("year".into())
        });

    if relates(sentence, places) {
        Want::Relate
    } else if anchor(sentence).is_some() && !changes_itself(sentence, places) {
        if compares_likeness(sentence, places, picks_rows) { Want::Compare } else { Want::Similar }
    } else if changes {
        Want::Change
    } else if counts(sentence, has_condition) {
        if ranks_by_count(sentence) { Want::Rank } else { Want::Count }
    } else if places < 2
        && sentence.has_cue(&[Cue::Compare])
        && sentence.has(is_plural_group)
        && !has_benchmark
        && !asks_standing(sentence)
    {
        // "Compare the metros by slope".
        Want::Rank
    } else if is_ranked {
        let lists_places = !sentence.has(|token| token.is_cue(Cue::Where) || is_kind_of_row(token));
        if places > 1 && lists_places && !asks_standing(sentence) {
            Want::Compare
        } else {
            Want::Rank
        }
    } else if picks_rows && has_condition {
        Want::Count
    } else if has_benchmark && places > 0
        || places > 1 && !(has_condition && sentence.has(Token::is_group))
    {
        Want::Compare
    } else if picks_rows && sentence.has(|token| token.measure().is_some()) {
        let is_vague = sentence.has(|token| token.has_degree(Degree::Plain));
        if is_vague && !sentence.has_cue(&[Cue::Each]) { Want::Count } else { Want::Rank }
    } else if picks_rows && sentence.has(is_plural_group) {
        Want::Count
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
        let is_asked = lead.iter().any(|word| word.is("which list name find any show give there"))
            || (lead.iter().any(|word| word.is("what")) && !lead.iter().any(|word| word.is("is")));
        let is_bare = start.is_none() && !lead.iter().any(|word| word.is("is are do does how"));
        is_asked || is_bare || start.is_some_and(|start| sentence[start].is_cue(Cue::Each))
    };
    sentence.has_cue(&[Cue::Where])
        && !sentence.has(|token| token.is("where") && !token.opens_clause)
        || sentence.all(Token::is_group).iter().any(is_picked)
}

/// Whether it asks how variables go together.
fn relates(sentence: &Sentence, places: usize) -> bool {
    let mut variables: Vec<_> = sentence.tokens.iter().filter_map(Token::variable).collect();
    variables.dedup();
    let has_two = variables.len() > 1;
    let changes = sentence.has_cue(&[Cue::Change, Cue::Rise, Cue::Fall]);
    let is_firm =
        |token: &Token| token.is_cue(Cue::Relate) && !token.is("tend tends explain follow");

    // "Are wetter counties warmer?"
    let graded = sentence
        .all(|token| token.has_degree(Degree::Comparative) || token.has_degree(Degree::Plain));
    let has_own_rows = graded.first().is_some_and(|&first| {
        sentence.after(first, Token::is_group).is_some()
            || sentence.before(first, |word| word.is_group() || word.is_cue(Cue::Where)).is_some()
            || sentence.is_led_by(first, "does do")
    });
    let is_yes_or_no = sentence.has(|token| token.opens_clause && token.is("do does are is"))
        || sentence.has(|token| token.is("whether if true"));
    let pairs_up = graded.len() > 1
        && (has_two || changes)
        && has_own_rows
        && is_yes_or_no
        && !sentence.has(|token| token.is("and or like any there") || token.is_cue(Cue::Similar));

    // "Is it colder the farther north you go?"
    let comparatives = sentence.all(|token| token.has_degree(Degree::Comparative));
    let has_farms = sentence.has(|token| token.tag == Tag::Topic("agriculture"));
    let goes_along = !comparatives.is_empty()
        && (has_two || has_farms)
        && places < 2
        && is_yes_or_no
        && !sentence.has(|token| {
            token.is("and or than like any there")
                || token.is_cue(Cue::Similar)
                || token.is_cue(Cue::Change)
        });

    // "Does tree cover fall with elevation?", or "slope vs elevation".
    let last = sentence.all(|token| token.variable().is_some()).pop();
    let is_driver = |last| {
        sentence.is_led_by(last, "with as")
            || sentence.before(last, |word| word.is_cue(Cue::Compare)).is_some()
    };
    let moves_with = has_two
        && places < 2
        && (changes || sentence.has_cue(&[Cue::Compare]))
        && last.is_some_and(is_driver);

    (sentence.has(is_firm) && !variables.is_empty())
        || (sentence.has_cue(&[Cue::Relate]) && has_two && places < 2)
        || pairs_up
        || goes_along
        || moves_with
}

/// Whether "the same" or "like" is said of one place at two times.
fn changes_itself(sentence: &Sentence, places: usize) -> bool {
    places == 1 && !picks_rows(sentence) && sentence.has_cue(&[Cue::Change, Cue::Stable])
}

/// Whether it asks how alike the places that it names are, and not for others like them.
fn compares_likeness(sentence: &Sentence, places: usize, picks_rows: bool) -> bool {
    let searched = |&place: &usize| {
        sentence.is_led_by(place, "in within across from than")
            || is_excepted(sentence, place)
            || sentence[place]
                .place()
                .is_some_and(|place| place.km.is_some() || place.toward.is_some())
    };
    let named = sentence.all(Token::is_place).iter().filter(|place| !searched(place)).count();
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
        next.is_some_and(|next| sentence[next].is_group())
    };
    let shares = sentence.all(is_share);
    let quantifies = |token: &Token| {
        token.is("most all any every")
            && (is_amount(token) || !token.has_degree(Degree::Superlative))
    };
    let has_superlative =
        sentence.has(|token| token.has_degree(Degree::Superlative) && token.variable().is_some());

    (sentence.has_cue(&[Cue::Count]) && (has_rows || has_condition))
        || (!shares.is_empty() && has_condition && !has_superlative)
        || (shares.into_iter().any(of_rows) && !has_superlative)
        || (sentence.has(quantifies)
            && has_condition
            && !has_superlative
            && !sentence.has(|token| matches!(token.tag, Tag::Statistic(_))))
}

/// Whether groups are ranked by how many of their rows pass: "the state with the most counties over".
fn ranks_by_count(sentence: &Sentence) -> bool {
    let is_wide = |token: &Token| matches!(&token.tag, Tag::Group(noun) if !["row", "tract"].contains(&&noun[..]));
    let nouns = sentence.all(Token::is_group);
    nouns.len() > 1 && sentence.has(is_wide) && sentence[nouns[0]].tag != sentence[nouns[1]].tag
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
        is_subject && !owns_rows
    })
}

/// Takes the words that say what is wanted, of what kind of row, at which end and how many.
pub(super) fn take_details(sentence: &mut Sentence, form: &mut Form) {
    form.future = sentence.has_cue(&[Cue::Future])
        && !sentence.has(|token| token.tag == Tag::Topic("agriculture"));
    sentence.take_cues(&[Cue::Future, Cue::Between, Cue::Near, Cue::Where]);
    for index in sentence.all(|token| matches!(token.tag, Tag::Statistic(_) | Tag::Unit(_))) {
        match sentence.take(index) {
            Tag::Statistic(statistic) if statistic != Default::default() => {
                form.statistic = statistic
            }
            Tag::Unit(unit) if unit != "percentile" => form.units.push(unit.into()),
            _ => {}
        }
    }

    if form.want == Want::Rank
        && ranks_by_count(sentence)
        && !form.conditions.is_empty() | sentence.has_cue(&[Cue::Count])
    {
        let is_share =
            sentence.take_cues(&[Cue::Share]) || form.units.iter().any(|unit| unit == "%");
        form.variables.push(if is_share { "share" } else { "count" }.into());
        sentence.take_cues(&[Cue::Count]);
    }
    take_group(sentence, form);

    let is_listed =
        matches!(form.want, Want::Rank | Want::Similar | Want::Change | Want::Count | Want::Relate);
    let is_count = |token: &Token| matches!(token.tag, Tag::Number(1.0.., None) | Tag::Ordinal(_));
    if let Some(index) =
        sentence.first(is_count).filter(|_| is_listed || form.want == Want::Compare)
    {
        form.limit = match sentence.take(index) {
            Tag::Number(count, _) => Some(count as usize),
            Tag::Ordinal(place) => Some(place),
            _ => None,
        };
    }
    let has_all = sentence.has(|token| token.is("each every all"));
    if has_all
        && form.want == Want::Rank
        && !sentence.has(|token| token.has_degree(Degree::Superlative))
    {
        form.limit = form.limit.or(Some(ALL));
    }
    sentence.take_cues(&[Cue::Each, Cue::All, Cue::Share]);
    take_own_words(sentence, form);
}

/// Takes the noun for what is ranked, counted or found.
fn take_group(sentence: &mut Sentence, form: &mut Form) {
    sentence.take_all(|token| token.tag == Tag::Group("row".into()));
    let nouns = sentence.all(Token::is_group);
    let width = |&index: &usize| {
        let order = ["tract", "county", "town", "metro", "state"];
        order.iter().position(|noun| sentence[index].tag == Tag::Group((*noun).into()))
    };
    let is_counted = form.variables.first().is_some();
    let noun =
        if is_counted { nouns.iter().copied().max_by_key(width) } else { nouns.first().copied() };
    let Some(Tag::Group(noun)) = noun.map(|noun| sentence[noun].tag.clone()) else { return };

    // In "the wettest county in the state" the second noun only repeats a place.
    let is_loose = matches!(form.want, Want::Describe | Want::Compare) || is_counted;
    for index in nouns {
        let repeats_place = sentence.is_led_by(index, "the this that its")
            && sentence.before(index, |word| word.is_cue(Cue::Each)).is_none()
            && !form.within.is_empty();
        if is_loose || repeats_place || sentence[index].tag == Tag::Group(noun.clone()) {
            sentence.take(index);
        }
    }
    form.group = Some(noun);
}

/// Takes the cues of the one thing that is wanted. Those of any other are left, to be refused.
fn take_own_words(sentence: &mut Sentence, form: &mut Form) {
    let end = sentence.tokens.iter().filter(|token| is_amount(token)).find_map(Token::measure);
    let end = end.map(|measure| measure.high);
    let direction = |high| if high { Direction::Highest } else { Direction::Lowest };
    match form.want {
        Want::Describe => drop(sentence.take_cues(&[Cue::Count, Cue::Mostly, Cue::Compare])),
        Want::Compare => {
            if sentence.take_cues(&[Cue::Similar, Cue::Unlike]) || anchor_word(sentence) {
                form.topic = Some("comparison".into());
            }
            sentence.take_cues(&[
                Cue::Compare,
                Cue::Rank,
                Cue::Descending,
                Cue::Ascending,
                Cue::Mostly,
            ]);
            sentence.take_all(|token| {
                is_amount(token) || matches!(token.tag, Tag::Test(_) | Tag::Number(_, Some(_)))
            });
        }
        Want::Rank => {
            let is_ascending = sentence.take_cues(&[Cue::Ascending]);
            form.direction = end.map(direction).or(is_ascending.then_some(Direction::Lowest));
            let is_ordered = sentence.take_cues(&[Cue::Rank, Cue::Descending, Cue::Compare])
                || sentence.has(|token| token.is("each every all by per"));

            // "Where is the forest?" does not say which end it wants.
            let is_graded =
                |token: &Token| token.measure().is_some() && !token.has_degree(Degree::Noun);
            if !is_ordered
                && form.direction.is_none()
                && form.limit.is_none()
                && !sentence.has(is_graded)
            {
                form.direction = Some(Direction::Both);
            }
            sentence.take_all(is_amount);
        }
        Want::Count => {
            sentence.take_cues(&[Cue::Count, Cue::Compare]);
            sentence.take_all(|token| is_amount(token) && token.is("most more fewer"));
        }
        Want::Similar => {
            let is_unlike = sentence.take_cues(&[Cue::Unlike]);
            form.direction = Some(direction(end.unwrap_or(true) != is_unlike));
            sentence.take_cues(&[Cue::Similar, Cue::Rank, Cue::Descending, Cue::Now]);
            sentence.take_all(|token| is_amount(token) || token.is("closest nearest close"));
        }
        Want::Change => {
            let is_stable = sentence.has_cue(&[Cue::Stable]);
            let is_fall =
                sentence.has_cue(&[Cue::Fall]) && sentence.has(|token| token.variable().is_some());
            form.direction = Some(direction((end.unwrap_or(true) != is_stable) != is_fall));
            sentence.take_cues(&CHANGES);
            sentence.take_cues(&[
                Cue::Compare,
                Cue::Rank,
                Cue::Now,
                Cue::Similar,
                Cue::Unlike,
                Cue::Descending,
            ]);
            sentence.take_all(is_amount);
        }
        Want::Relate => {
            let is_negative = sentence.has(|token| token.is("negative negatively inversely"));
            if is_negative != sentence.has(|token| token.is("positive positively")) {
                form.direction = Some(direction(!is_negative));
            }
            if sentence.has_cue(&[Cue::Change])
                && sentence.all(|token| token.variable().is_some()).len() == 1
            {
                form.variables.push("change".into());
            }
            sentence.take_cues(&[
                Cue::Relate,
                Cue::Compare,
                Cue::Change,
                Cue::Rise,
                Cue::Fall,
                Cue::Rank,
            ]);
            sentence.take_all(|token| {
                // The weakest relation cannot be asked for.
                let is_weakest = token.is("least weakest");
                (is_amount(token) && !is_weakest)
                    || token
                        .is("best better well positive negative positively negatively inversely")
            });
        }
    }
}

fn anchor_word(sentence: &Sentence) -> bool {
    sentence.has(|token| token.is("like")) && !sentence.has(|token| token.is("what id would"))
}

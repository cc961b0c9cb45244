//! Takes the words that say what is wanted: of what kind of row, at which end, and how many.

use super::measures::is_amount;
use super::prose::is_subject;
use super::relations::EMBEDDING;
use super::sentence::{Sentence, Token};
use super::want::{counts_rows, ranks_by_count};
use crate::ask::form::{Direction, Form, Statistic, Want};
use crate::ask::vocabulary::{Cue, Degree, Tag};
use crate::ask::words::distinct;

/// How many rows "every" and "all" stand for.
const ALL: usize = 100;

pub(super) fn take(sentence: &mut Sentence, form: &mut Form) {
    form.future = sentence.has_cue(&[Cue::Future])
        && !sentence.has(|token| token.tag == Tag::Topic("agriculture"));
    form.asks_figure = (sentence.has_cue(&[Cue::Count, Cue::Share])
        || sentence.has(|token| token.tag == Tag::Unit("%")))
        && !sentence.has(|token| token.is("which list name names") || token.is_cue(Cue::Where));
    sentence.take_cues(&[Cue::Future, Cue::Near, Cue::Where]);
    // A link "between" one variable and nothing has lost its other side.
    let is_side = |token: &Token| {
        token.variable().is_some()
            || token.is(EMBEDDING)
            || matches!(token.tag, Tag::Topic(_) | Tag::Cue(Cue::Change))
    };
    if form.want != Want::Relate || sentence.all(is_side).len() > 1 {
        sentence.take_cues(&[Cue::Between]);
    }
    for index in sentence.all(|token| matches!(token.tag, Tag::Statistic(_) | Tag::Unit(_))) {
        match sentence.take(index) {
            Tag::Statistic(statistic) if statistic != Default::default() => {
                form.statistic = statistic
            }
            Tag::Unit(unit) if unit != "percentile" => form.units.push(unit.into()),
            _ => {}
        }
    }

    take_each(sentence, form);
    if form.want == Want::Rank
        && ranks_by_count(sentence)
        && (!form.conditions.is_empty()
            || sentence.has_cue(&[Cue::Count])
            || (0..sentence.tokens.len()).any(|word| counts_rows(sentence, word)))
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
            Tag::Ordinal(place) => {
                form.is_ordinal = true;
                Some(place)
            }
            _ => None,
        };
    }
    // "The top three and the bottom three".
    let limit = form.limit;
    sentence.take_all(
        |token| matches!(token.tag, Tag::Number(count, None) if limit == Some(count as usize)),
    );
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

/// Takes the "state" of "the wettest county in each state".
fn take_each(sentence: &mut Sentence, form: &mut Form) {
    let has_end = sentence.has(|token| {
        token.has_degree(Degree::Superlative)
            && (form.want == Want::Change || token.variable().is_some() || token.is("top bottom"))
    });
    if !has_end || !matches!(form.want, Want::Rank | Want::Change) {
        return;
    }
    for noun in sentence.all(Token::is_group) {
        let Some(word) = sentence.before(noun, |word| word.is_cue(Cue::Each)) else { continue };
        let has_rows = sentence.has(|token| token.is_group() && token.tag != sentence[noun].tag);
        let is_inside = sentence.just_before(word, |lead| lead.is("in within for")).is_some();
        let is_wide = ["state", "county", "metro", "town"]
            .map(|name| Tag::Group(name.into()))
            .contains(&sentence[noun].tag);
        let is_mean = sentence.has(|token| matches!(token.tag, Tag::Statistic(_)));
        if is_wide
            && (has_rows || is_inside && !is_mean)
            && let Tag::Group(name) = sentence.take(noun)
        {
            form.each = Some(name);
            return;
        }
    }
}

/// Takes the noun for what is ranked, counted or found.
fn take_group(sentence: &mut Sentence, form: &mut Form) {
    sentence.take_all(|token| token.tag == Tag::Group("row".into()));
    // A relation "across all metros" is of their rows.
    if form.want == Want::Relate {
        for noun in sentence.all(|token| token.tag == Tag::Group("metro".into())) {
            if sentence.before(noun, |word| word.is_cue(Cue::All)).is_some() {
                sentence.take(noun);
            }
        }
    }
    let nouns = sentence.all(Token::is_group);
    let width = |&index: &usize| {
        let order = ["tract", "county", "town", "metro", "state"];
        order.iter().position(|noun| sentence[index].tag == Tag::Group((*noun).into()))
    };
    let is_counted = !form.variables.is_empty();
    let noun =
        if is_counted { nouns.iter().copied().max_by_key(width) } else { nouns.first().copied() };
    let Some(Tag::Group(noun)) = noun.map(|noun| sentence[noun].tag.clone()) else { return };

    // In "the wettest county in the state" the second noun only repeats a place.
    let is_loose = matches!(form.want, Want::Describe | Want::Compare) || is_counted;
    for index in nouns {
        let repeats_place = sentence.is_led_by(index, "the this that its")
            && sentence.before(index, |word| word.is_cue(Cue::Each)).is_none()
            && !form.within.is_empty();
        // Nor does that of "the state with the most county rainfall" name what is ranked.
        let is_adjective = sentence
            .just_before(index, |word| word.variable().is_some() || word.is("average mean median"))
            .is_some()
            && !sentence[index].folded.ends_with('s')
            && sentence[index].is("county tract");
        if is_loose
            || is_adjective
            || repeats_place
            || sentence[index].tag == Tag::Group(noun.clone())
        {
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
        Want::Describe => {
            sentence.take_cues(&[Cue::Mostly, Cue::Compare]);
            // "How many trees" asks for an amount, and "how many are there" for nothing known.
            if !form.units.is_empty()
                || (0..sentence.tokens.len()).any(|at| is_subject(sentence, at))
            {
                sentence.take_cues(&[Cue::Count]);
            }
        }
        Want::Compare => {
            // "The same temperature" is settled by the temperatures.
            let is_of_variable = sentence
                .has(|token| token.variable().is_some_and(|name| name != "distance"))
                && !sentence.has(|token| token.is(EMBEDDING) || token.is("look looks landscape"));
            let is_of_likeness =
                sentence.take_cues(&[Cue::Similar, Cue::Unlike]) || anchor_word(sentence);
            if is_of_likeness && !is_of_variable {
                form.topic = Some("comparison".into());
            }
            sentence.take_cues(&[Cue::Compare, Cue::Mostly]);
            // An order needs something to be by.
            if form.topic.is_some() || (0..sentence.tokens.len()).any(|at| is_subject(sentence, at))
            {
                sentence.take_cues(&[Cue::Rank, Cue::Descending, Cue::Ascending]);
            }
            // "How many more inches" counts no rows.
            if !form.units.is_empty() {
                sentence.take_cues(&[Cue::Count]);
            }
            sentence.take_all(|token| {
                is_amount(token) || matches!(token.tag, Tag::Test(_) | Tag::Number(_, Some(_)))
            });
        }
        Want::Rank => {
            if sentence.take_cues(&[Cue::Change]) {
                form.variables.push("change".into());
            }
            let is_ascending = sentence.take_cues(&[Cue::Ascending])
                && !sentence.has(|token| token.has_degree(Degree::Superlative));
            form.direction = end.map(direction).or(is_ascending.then_some(Direction::Lowest));
            let has_end = |high| {
                sentence.has(|token| {
                    is_amount(token)
                        && token.measure().is_some_and(|own| {
                            own.high == high && own.degree == Degree::Superlative
                        })
                })
            };
            if has_end(true) && has_end(false) && sentence.has(|token| token.is("and")) {
                form.direction = Some(Direction::Both);
            }
            let is_ordered = sentence.take_cues(&[Cue::Rank, Cue::Descending, Cue::Compare])
                || sentence.has(|token| token.is("each every all by per"));

            // "Where is the forest?" does not say which end it wants.
            let is_graded =
                |token: &Token| token.measure().is_some() && !token.has_degree(Degree::Noun);
            if !is_ordered
                && form.places.is_empty()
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
            sentence.take_all(|token| {
                token.is("majority") || is_amount(token) && token.is("most more fewer")
            });
        }
        Want::Similar => {
            let is_unlike = sentence.take_cues(&[Cue::Unlike]);
            form.direction = Some(direction(end.unwrap_or(true) != is_unlike));
            sentence.take_cues(&[Cue::Similar, Cue::Compare, Cue::Rank, Cue::Descending, Cue::Now]);
            sentence.take_all(|token| is_amount(token) || token.is("closest nearest close"));
        }
        Want::Change => {
            // To "vary between years" is only to change.
            if form.statistic == Statistic::Spread {
                form.statistic = Statistic::Mean;
            }
            // In "what stood still, and changed least?" the end is that of the change.
            let is_stable = sentence.has_cue(&[Cue::Stable])
                && !(end == Some(false) && sentence.has_cue(&[Cue::Change]));
            form.by_size = !sentence.has_cue(&[Cue::Rise, Cue::Fall])
                && !sentence.has(|token| matches!(token.tag, Tag::Trend(_)))
                && sentence.has(|token| token.has_degree(Degree::Noun));
            let is_fall =
                sentence.has_cue(&[Cue::Fall]) && sentence.has(|token| token.variable().is_some());
            form.direction = Some(direction((end.unwrap_or(true) != is_stable) != is_fall));
            sentence.take_cues(&[Cue::Change, Cue::Stable]);
            // What "grows" or "declines" with no variable is most likely its people.
            if sentence.has(|token| {
                token.variable().is_some() || matches!(token.tag, Tag::Topic(_) | Tag::Trend(_))
            }) || is_stable
            {
                sentence.take_cues(&[Cue::Rise, Cue::Fall]);
            }
            sentence.take_cues(&[
                Cue::Compare,
                Cue::Rank,
                Cue::Now,
                Cue::Similar,
                Cue::Unlike,
                Cue::Descending,
            ]);
            sentence.take_all(|token| is_amount(token) || token.is("severe"));
        }
        Want::Relate => {
            let is_negative = sentence.has(|token| token.is("negative negatively inversely"));
            if is_negative != sentence.has(|token| token.is("positive positively")) {
                form.direction = Some(direction(!is_negative));
            }
            let variables = sentence.tokens.iter().filter_map(Token::variable);
            if distinct(variables.map(Into::into).collect()).len() == 1 {
                if sentence.has_cue(&[Cue::Change]) {
                    form.variables.push("change".into());
                } else if sentence.has(|token| token.is(EMBEDDING) || token.is("satellite imagery"))
                {
                    form.variables.push("dimensions".into());
                }
            }
            sentence.take_cues(&[
                Cue::Relate,
                Cue::Compare,
                Cue::Change,
                Cue::Rise,
                Cue::Fall,
                Cue::Rank,
                Cue::Similar,
            ]);
            sentence.take_all(|token| {
                // The weakest relation cannot be asked for.
                let is_weakest = token.is("least weakest");
                (is_amount(token) && !is_weakest)
                    || token
                        .is("best better well good decent factor factors indicator indicators positive negative positively negatively inversely")
            });
        }
    }
}

fn anchor_word(sentence: &Sentence) -> bool {
    sentence.has(|token| token.is("like")) && !sentence.has(|token| token.is("what id would"))
}

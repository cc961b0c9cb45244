//! Takes the variables and the topics that a question asks about.

use landql_geo::places::fold;

use super::comparisons::{beyond, opposite, take_negation};
use super::measures::is_amount;
use super::sentence::{Sentence, Token};
use crate::ask::form::{Condition, Direction, Form, Statistic, Test, Want};
use crate::ask::intent::{INTENTS, Intent};
use crate::ask::layout::Layout;
use crate::ask::vocabulary::{Cue, Degree, Measure, Tag};
use crate::ask::words::{distinct, stems};

/// The words that name a topic outright.
const TOPIC_NAMES: [&str; 24] = [
    "flood",
    "drought",
    "vegetation",
    "plant",
    "plant life",
    "agriculture",
    "farm",
    "crop",
    "climate",
    "weather",
    "terrain",
    "topography",
    "hydrology",
    "soil",
    "land use",
    "land cover",
    "landcover",
    "landuse",
    "human footprint",
    "type of land",
    "kind of land",
    "land type",
    "lay of the land",
    "nature",
];

pub(super) fn take(sentence: &mut Sentence, form: &mut Form, layout: &Layout) {
    for index in sentence.all(|token| matches!(token.tag, Tag::Trend(_))) {
        let Tag::Trend(trend) = sentence.take(index) else { continue };
        form.direction = Some(end(trend.high));
        form.variables.push(trend.variable);
    }
    if let Some(cue) = sentence.first(|token| token.is_cue(Cue::Control)) {
        // In "Controlling for latitude, is ..." the controls end with their clause.
        let all = sentence.all(|token| token.variable().is_some());
        let leads = all.first().is_some_and(|&first| first > cue);
        let end = if leads { sentence.clause(cue).end } else { sentence.tokens.len() };
        let later = all.into_iter().filter(|at| (cue..end).contains(at));
        for index in later.collect::<Vec<_>>() {
            form.controls.extend(sentence[index].variable().map(Into::into));
            sentence.take(index);
            sentence.take(cue);
        }
    }

    // "Is the farmland productive?" asks for more than how much of it there is.
    if sentence.has_cue(&[Cue::Judgement]) && form.want == Want::Describe {
        for index in sentence.all(|token| token.variable() == Some("cropland")) {
            sentence[index].tag = Tag::Topic("agriculture");
        }
    }

    take_leading(sentence, form);
    for index in sentence.all(|token| token.variable().is_some_and(|name| name != "distance")) {
        take_measure(sentence, index, form);
    }
    take_topics(sentence, form, layout);
    form.variables = distinct(std::mem::take(&mut form.variables));
}

/// Beside a share or another variable, "crops" are the table's cropland.
pub(super) fn name_crops(sentence: &mut Sentence, layout: &Layout) {
    let is_measured = sentence.has(|token| {
        token.has_degree(Degree::Noun)
            || matches!(token.tag, Tag::Number(_, Some("%")) | Tag::Number(0.0, _))
    });
    if is_measured && layout.quantity("cropland").is_some() && !sentence.has_cue(&[Cue::Judgement])
    {
        for index in
            sentence.all(|token| token.is("crops farms") && matches!(token.tag, Tag::Topic(_)))
        {
            sentence[index].tag = Tag::noun("cropland");
        }
    }
}

/// "Less vegetation" is less of the table's greenness.
pub(super) fn name_vegetation(sentence: &mut Sentence, layout: &Layout) {
    for index in sentence.all(|token| token.is("vegetation")) {
        let is_graded = sentence.just_before(index, |word| word.is("more less")).is_some();
        if is_graded && layout.quantity("ndvi").is_some() {
            sentence[index].tag = Tag::noun("ndvi");
        }
    }
}

/// A word such as "wetland" or "corn" only hints at its topic. That will do for a description, but
/// not where the thing itself is to be measured, counted or sought.
pub(super) fn refuse_hints(sentence: &mut Sentence, form: &mut Form) {
    let asks_amount = sentence.has_cue(&[Cue::Share, Cue::Count])
        || sentence.has(|token| {
            token.is("much many")
                || matches!(token.tag, Tag::Statistic(_))
                || token.tag == Tag::Unit("%")
        });
    for index in sentence.all(|token| matches!(token.tag, Tag::Topic(_))) {
        let is_hint = !stems(&sentence[index].folded).any(|stem| TOPIC_NAMES.contains(&&stem[..]));
        let is_refused = match form.want {
            Want::Describe | Want::Compare | Want::Change => {
                // "Residential parts" and "oak trees" are only some of them.
                let picks_rows = sentence
                    .just_after(index, |next| {
                        (next.is_group() || next.variable().is_some()) && next.folded.ends_with('s')
                    })
                    .is_some();
                is_hint
                    && (picks_rows
                        || sentence.has_cue(&[Cue::Rise, Cue::Fall])
                        || asks_amount && !sentence.has(|token| token.variable().is_some()))
            }
            Want::Similar => is_demanded(sentence, index),
            Want::Rank | Want::Count | Want::Relate => is_hint,
        };
        if is_refused {
            sentence[index].tag = Tag::Unknown;
        } else if is_hint
            && let Tag::Topic(name) = sentence[index].tag
            && let Some(topic) = Intent::named(name)
        {
            let word = sentence.written(index, index);
            form.remarks.push(format!("'{word}' is taken as asking about {}.", topic.about));
        }
    }
}

/// Whether a search is to find something, as in "like Boise but with forest", and not to match it.
fn is_demanded(sentence: &Sentence, index: usize) -> bool {
    let is_likeness = |token: &Token| token.is_cue(Cue::Similar) || token.is("like");
    let is_matched = sentence.before(index, is_likeness).is_some()
        || sentence.is_led_by(index, "similar same comparable matching")
        || sentence.just_before(index, |word| word.folded == "the same").is_some()
        || sentence.tokens[index + 1..].iter().take(3).any(is_likeness);
    let is_graded = sentence
        .before(index, |word| is_amount(word) && !word.has_degree(Degree::Superlative))
        .is_some();
    !is_matched && (is_graded || sentence.is_led_by(index, "with but has have"))
}

fn end(high: bool) -> Direction {
    if high { Direction::Highest } else { Direction::Lowest }
}

/// Takes the variable that things are put in order by, with the end that is wanted.
fn take_leading(sentence: &mut Sentence, form: &mut Form) {
    if !matches!(form.want, Want::Rank | Want::Compare | Want::Change) {
        return;
    }
    let graded = |degree| {
        sentence.first(|token| {
            token.has_degree(degree) && token.variable().is_some_and(|name| name != "distance")
        })
    };
    // "Sort Reno, Ely and Elko by how dry they are".
    let plain = graded(Degree::Plain).filter(|&at| {
        form.want == Want::Compare && form.places.len() > 2 && sentence.is_led_by(at, "how from")
    });
    let Some(index) = graded(Degree::Superlative).or_else(|| graded(Degree::Comparative)).or(plain)
    else {
        return;
    };
    let Tag::Measure(leading) = sentence.take(index) else { return };

    // "The bottom five by rainfall" has its end already, and "lost the most forest" too.
    let is_reversed = form.direction == Some(Direction::Lowest);
    form.direction = Some(end(leading.high != is_reversed));

    let is_twin = |token: &Token| {
        token.variable() == Some(&leading.variable[..]) && token.has_degree(leading.degree)
    };
    for twin in sentence.all(is_twin) {
        // "The coldest in Florida and the warmest in Maine" is two questions.
        let has_own_place = |end: usize| {
            sentence.tokens[end..]
                .iter()
                .take(4)
                .any(|word| form.within.iter().any(|place| word.folded == fold(&place.name)))
        };
        if form.within.len() > 1 && has_own_place(index) && has_own_place(twin) && twin > index + 3
        {
            continue;
        }
        let Tag::Measure(Measure { high, .. }) = sentence.take(twin) else { continue };
        // "From wettest to driest" is one order, and "wettest and driest" both ends.
        // So is "the spread from coolest to warmest".
        let is_spread = form.statistic == Statistic::Spread;
        if high != leading.high
            && (is_spread || !sentence.is_led_by(twin, "to"))
            && form.want == Want::Rank
        {
            form.statistic = if is_spread { Statistic::Mean } else { form.statistic };
            form.direction = Some(Direction::Both);
        }
    }
    form.variables.insert(0, leading.variable);
}

/// A variable is asked about, unless its words pick rows, as in "warm counties" and "with forest".
fn take_measure(sentence: &mut Sentence, index: usize, form: &mut Form) {
    let Some(measure) = sentence[index].measure().cloned() else { return };
    let is_only_one = form.variables.is_empty()
        && form.want == Want::Rank
        && sentence.all(|token| token.variable().is_some()).len() == 1;
    let picks_rows = matches!(form.want, Want::Count | Want::Rank | Want::Similar) && !is_only_one;
    let is_repeated = form.variables.contains(&measure.variable)
        || form.conditions.iter().any(|condition| condition.variable == measure.variable);

    // "On the wetter side" compares nothing.
    let is_loose = measure.degree == Degree::Comparative
        && (is_repeated
            || sentence.all(|word| word.variable().is_some()).len() + form.variables.len() > 1
                && sentence.has(|word| word.is("or than"))
            || sentence.has(|word| word.is("side usual normal typical most other")));

    let mut condition = Condition { variable: measure.variable.clone(), ..Condition::default() };
    match measure.degree {
        // A second end cannot be ranked by, so it is left to be refused.
        Degree::Superlative | Degree::Comparative
            if picks_rows || (form.want == Want::Describe && !is_loose) =>
        {
            return;
        }
        // "The steep tracts" are only some of a place, and a description is of it all.
        Degree::Plain
            if matches!(form.want, Want::Describe | Want::Compare)
                && sentence
                    .just_after(index, |next| next.is("tracts counties neighborhoods"))
                    .is_some() =>
        {
            return;
        }
        Degree::Noun
            if form.want == Want::Similar && !is_repeated && is_demanded(sentence, index) =>
        {
            form.conditions.push(condition);
        }
        // In a search, a variable is what places are to be alike in.
        Degree::Noun | Degree::Plain if form.want == Want::Similar && is_repeated => {}
        Degree::Plain
            if picks_rows
                && !is_repeated
                && sentence.just_before(index, |word| word.is("how")).is_none() =>
        {
            // "Not hot or dry" denies both, and "hot or dry" asks for either.
            let is_choice =
                sentence.tokens[index.saturating_sub(2)..index].iter().any(|word| word.is("or"));
            let previous = form.conditions.last().filter(|last| is_choice && last.value.is_none());
            let was_denied = previous.map(|last| matches!(last.test, Test::AtLeast | Test::AtMost));
            form.any_condition |= was_denied == Some(false);
            condition.test = beyond(measure.high);
            if take_negation(sentence, index) || was_denied == Some(true) {
                condition.test = opposite(condition.test);
            }
            form.conditions.push(condition);
        }
        Degree::Noun
            if form.want == Want::Count
                && !is_repeated
                && (form.conditions.is_empty() || sentence.is_led_by(index, "any some")) =>
        {
            form.conditions.push(Condition { test: Test::Above, value: Some(0.0), ..condition });
        }
        _ => {
            if is_only_one && !measure.high {
                form.direction = Some(end(form.direction == Some(Direction::Lowest)));
            }
            form.variables.push(measure.variable);
        }
    }
    sentence.take(index);
}

/// The leading topic is the form's. Any others are asked about too, unless they serve the first.
fn take_topics(sentence: &mut Sentence, form: &mut Form, layout: &Layout) {
    let is_named = |intent: &&Intent| sentence.has(|token| token.tag == Tag::Topic(intent.name));
    let mut topics: Vec<_> = INTENTS.into_iter().filter(is_named).collect();

    // "The flattest terrain" and "soil pH" are about the variable alone.
    let named: Vec<_> = form
        .variables
        .iter()
        .chain(form.conditions.iter().map(|condition| &condition.variable))
        .collect();
    let adds_nothing = |topic: &Intent| {
        !topic.is_judgement()
            && named
                .iter()
                .any(|name| layout.role(name).is_some_and(|role| role.topic == topic.name))
    };
    let is_narrow = !matches!(form.want, Want::Describe | Want::Compare);
    topics.retain(|topic| !(is_narrow && adds_nothing(topic)));

    // On a table with crops' share, "crops" is that variable wherever one is needed.
    sentence.take_all(|token| matches!(token.tag, Tag::Topic(_)));
    let Some((&leading, others)) = topics.split_first() else {
        return;
    };
    form.topic = Some(leading.name.into());
    if !leading.is_judgement() {
        form.variables.extend(others.iter().map(|topic| topic.name.into()));
    }
    if matches!(form.want, Want::Describe | Want::Compare | Want::Change) {
        sentence.take_cues(&[Cue::Judgement]);
        sentence.take_all(|token| is_amount(token) && token.has_degree(Degree::Plain));
    }
}

//! Retags the words whose meaning depends on their neighbours, so that later steps need not know.

use super::places::is_state;
use super::sentence::{Sentence, Token};
use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Degree, Measure, Tag};

/// The variables of which more is better, and those of which it is worse.
const WELCOME: [&str; 3] = ["tree_cover", "forest", "ndvi"];
const UNWELCOME: [&str; 2] = ["impervious", "nightlights"];

pub(super) fn rewrite(sentence: &mut Sentence) {
    mend_than(sentence);
    for index in (0..sentence.tokens.len()).rev() {
        if let Some(tag) = meaning(sentence, index) {
            sentence[index].tag = tag;
        }
    }
    find_counterparts(sentence);
    point_at_earlier_place(sentence);

    if let Some(noun) = sentence.first(|token| token.is("borough boroughs"))
        && !sentence.has(Token::is_place)
    {
        sentence.insert(noun, Tag::Place(Place::named("New York City")));
    }
}

fn measure(variable: &str, degree: Degree, high: bool) -> Tag {
    Tag::Measure(Measure { variable: variable.into(), degree, high })
}

/// What a word means here, if that is not what the vocabulary says.
fn meaning(sentence: &Sentence, index: usize) -> Option<Tag> {
    let token = &sentence[index];
    let next = sentence.after(index, |_| true).map(|next| &sentence[next]);
    let next_variable = next.and_then(Token::variable).unwrap_or_default();
    let follows = |choices| index > 0 && sentence[index - 1].is(choices);

    if token.is_cue(Cue::Near) && next_variable == "open_water" {
        return Some(measure("distance", Degree::Plain, false));
    }
    // "How many degrees warmer" counts nothing.
    if token.is_cue(Cue::Count) && matches!(next?.tag, Tag::Unit(_)) {
        return Some(Tag::Filler);
    }
    match &token.folded[..] {
        "good" | "decent" | "better" | "best" | "poor" | "bad" | "worse" | "worst"
            if let Some(is_welcome) = valued_variable(sentence, index) =>
        {
            let degree = match &token.folded[..] {
                "best" | "worst" => Degree::Superlative,
                "better" | "worse" => Degree::Comparative,
                _ => Degree::Plain,
            };
            Some(measure("", degree, token.is("good decent better best") == is_welcome))
        }
        "best" if sentence.seeks_alike() => Some(Tag::Filler),
        "well" | "now" if token.opens_clause => Some(Tag::Filler),
        "well" if next?.has_degree(Degree::Plain) => Some(Tag::Filler),
        // "Isn't Reno drier?" and "it is drier, isn't it?" deny nothing.
        "isnt" | "arent" | "doesnt" | "dont" | "wasnt" | "no" if token.opens_clause && (index == 0 || next.is_none()) && !(token.is("no") && next.is_some()) => {
            Some(Tag::Filler)
        }
        // "Within Ohio" and "over the whole period" test nothing.
        "within" | "over" | "reach" | "up to" if !next.is_some_and(is_threshold) && !sentence.has(is_distance) => Some(Tag::Filler),
        "within" if next?.is_place() => Some(Tag::Filler),
        "when" if sentence.just_after(index, |verb| verb.is("did was were has is does")).is_none() => {
            Some(Tag::Filler)
        }
        "getting" | "becoming" if !next.is_some_and(|next| next.has_degree(Degree::Comparative)) => {
            Some(Tag::Filler)
        }
        // "Where does Ohio fall?" and "What percentile is Ohio?"
        "where" if next?.is_place() && sentence[index + 1].is("does do would") && sentence.has(|word| word.is("fall come sit place fit")) => {
            Some(Tag::Cue(Cue::Rank))
        }
        "percentile" if token.tag != Tag::Filler && sentence.is_led_by(index, "what which") => {
            Some(Tag::Cue(Cue::Rank))
        }
        // A town's "maximum temperature" is of a day, and its "area" is no variable.
        "max" | "maximum" | "min" | "minimum" | "peak"
            if next_variable == "temperature" && !sentence.has(|word| word.is_group() || word.place().is_some_and(is_state)) =>
        {
            Some(Tag::Unknown)
        }
        "area" if follows("the total") && next?.is_place() && !sentence.has(|word| word.variable().is_some()) && sentence[index + 1].is("of") && !sentence.seeks_alike() => {
            Some(Tag::Unknown)
        }
        // "East of longitude -90", and "north of the 45th parallel".
        "longitude" | "latitude" | "lon" | "lat"
            if follows("of") && matches!(next?.tag, Tag::Number(..)) =>
        {
            Some(Tag::Filler)
        }
        _ if let Tag::Ordinal(degrees) = token.tag && let Some(line) = sentence.just_after(index, |line| line.is("parallel meridian percentile")) => {
            Some(match &sentence[line].folded[..] {
                "percentile" => Tag::Number(degrees as f64, Some("percentile")),
                "meridian" => Tag::Number(-(degrees as f64), None),
                _ => Tag::Number(degrees as f64, None),
            })
        }
        // "The coldest state after Alaska".
        "after"
            if next?.is_place() && sentence.has(|word| word.has_degree(Degree::Superlative)) =>
        {
            Some(Tag::Cue(Cue::Except))
        }
        // "Do most Alabama counties ...?"
        "most"
            if follows("do does is are")
                && (next?.is_place() || next?.is_group())
                && !sentence.is_led_by(index, "which what") =>
        {
            Some(Tag::Cue(Cue::Share))
        }
        // "If I move, how much warmer will it be?" is no forecast.
        "will" if sentence.has(|word| word.is("if move moving i we you")) => Some(Tag::Filler),
        _ => None,
    }
}

fn is_threshold(token: &Token) -> bool {
    matches!(token.tag, Tag::Number(..) | Tag::Statistic(_) | Tag::Home(_)) && !token.is("range")
}

fn is_distance(token: &Token) -> bool {
    matches!(token.tag, Tag::Unit("km" | "miles"))
}

/// Whether more is better of the variable beside a word such as "best", if people agree on that.
fn valued_variable(sentence: &Sentence, index: usize) -> Option<bool> {
    let has_variable = |token: &Token| token.variable().is_some();
    let beside = sentence.after(index, has_variable).or(sentence.before(index, has_variable))?;
    let variable = sentence[beside].variable()?;
    let is_valued = WELCOME.contains(&variable) || UNWELCOME.contains(&variable);
    // "The best stargazing" has its end in the noun, and "best predicts" has none.
    let is_low = !sentence[beside].measure()?.high;
    (is_valued && !sentence.has_cue(&[Cue::Relate])).then_some(WELCOME.contains(&variable) != is_low)
}

/// In a search, "not as hot", "too hot" and "without the heat" all ask for somewhere cooler.
pub(super) fn invert_complaints(sentence: &mut Sentence) {
    if !sentence.seeks_alike() {
        return;
    }
    for index in sentence.all(|token| token.variable().is_some()) {
        let Some(own) = sentence[index].measure().cloned() else { continue };
        let denies = |word: &Token| word.is_cue(Cue::Not) || word.is("minus");
        let denial = sentence.before(index, denies).filter(|&word| {
            sentence.has_between(word, index, "as so the that quite too")
        });
        let has_benchmark = sentence.just_after(index, |next| next.is("as")).is_some();
        let is_graded = matches!(own.degree, Degree::Comparative | Degree::Superlative);
        if (denial.is_some() || sentence.is_led_by(index, "too")) && !has_benchmark && !is_graded {
            sentence[index].tag = measure(&own.variable, Degree::Comparative, !own.high);
            denial.map(|word| sentence.take(word));
        }
    }
}

/// In "I live in Reno. Where is wetter than here?" the place belongs after "than".
fn point_at_earlier_place(sentence: &mut Sentence) {
    let is_pronoun = |token: &Token| token.is("here there it that home mine ours us");
    for word in sentence.all(|token| token.is("than like")) {
        if let Some(pronoun) = sentence.just_after(word, is_pronoun)
            && sentence.just_after(pronoun, |next| next.is("of in is was")).is_none()
            && let Some(place) = sentence.first(Token::is_place)
            && sentence.tokens[..=word].iter().skip(place + 1).any(|token| token.opens_sentence)
        {
            sentence[pronoun].tag = sentence.take(place);
        }
    }
}

/// "Colder then Boise", or "more cold that Boise".
fn mend_than(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.is("then that") && !token.opens_clause) {
        let is_benchmark = |next: &Token| next.is_place() || matches!(next.tag, Tag::Number(..));
        if sentence.tokens[..index].iter().any(|token| token.has_degree(Degree::Comparative))
            && (sentence[index].is("then") || sentence.just_after(index, is_benchmark).is_some())
        {
            sentence[index].folded = "than".into();
        }
    }
}

/// "The Ann Arbor of Ohio" and "the Ohio equivalent of Ann Arbor" both search Ohio.
fn find_counterparts(sentence: &mut Sentence) {
    let [first, second] = sentence.all(Token::is_place)[..] else { return };
    let is_counterpart =
        |token: &Token| token.is("equivalent counterpart twin analog analogue version");
    if second == first + 2
        && sentence[first + 1].is("of")
        && first > 0
        && sentence[first - 1].is("the")
        && !sentence.has(|token| token.measure().is_some())
    {
        sentence[first + 1].folded = "in".into();
        sentence.insert(first, Tag::Cue(Cue::Similar));
    } else if is_counterpart(&sentence[first + 1]) && sentence.is_led_by(second, "of to for") {
        sentence.insert(first, Tag::Filler);
        sentence[first].folded = "in".into();
    }
}

//! Takes the conditions that are numbers: "over 1,000 mm", "between 5 and 10".

use super::comparisons::{beyond, opposite, take_negation};
use super::covers;
use super::sentence::{Sentence, Token};
use crate::ask::compass::Compass;
use crate::ask::form::{Condition, Form, Test};
use crate::ask::layout::Layout;
use crate::ask::units::Unit;
use crate::ask::vocabulary::{Cue, Degree, Tag};

pub(super) fn take(sentence: &mut Sentence, form: &mut Form, layout: &Layout) {
    let mut last_variable = String::new();
    let mut last_end = None;
    let mut is_negated = false;
    repeat_tests(sentence);
    for index in sentence.all(Token::is_number) {
        if is_share_of_rows(sentence, index) {
            sentence
                .before(index, |word| {
                    matches!(word.tag, Tag::Test(_)) || word.has_degree(Degree::Comparative)
                })
                .map(|test| sentence.take(test));
            sentence[index].tag = Tag::Cue(Cue::Share);
        }
        let Some(mut found) = Threshold::at(sentence, index) else { continue };
        let unit = found.unit.and_then(Unit::named);
        let named = found.variable.take().or_else(|| variable_for(sentence, &found, unit, layout));

        // In "over 500 but under 900" the second has the variable of the first.
        let variable = match named {
            Some(name) if name == "open_water" && found.unit.is_some_and(|unit| unit != "%") => {
                "water_distance".into()
            }
            Some(name) => name,
            None if suits(&last_variable, unit, layout) => last_variable,
            // A place "gets" metres of rain, and not of height.
            None if found.unit == Some("m")
                && sentence.is_led_by(found.start, "get gets receive receives") =>
            {
                "precipitation".into()
            }
            None => String::new(),
        };
        // "Not under 900 or over 1,100" denies both.
        let is_choice = last_end
            .is_some_and(|end| end < found.start && sentence.has_between(end, found.start, "or"));
        form.any_condition |= is_choice && !is_negated;
        is_negated = (is_choice && is_negated)
            | (found.bounds[0].0 != Test::Near && take_negation(sentence, found.start));
        for (test, value) in found.bounds.iter().copied() {
            let test = if is_negated { opposite(test) } else { test };
            let unit = found.unit.map(Into::into);
            let variable = variable.clone();
            form.conditions.push(Condition {
                variable,
                test,
                value: Some(value),
                unit,
                than: None,
            });
        }
        form.any_condition |= is_negated && found.bounds.len() > 1;
        // "Not under" is one phrase.
        is_negated |= sentence[found.start].folded.starts_with("not ");
        last_variable = variable;
        last_end = Some(found.end);
    }
    covers::take(sentence, form);
}

/// "Over 60 inches and 65 °F" is over both.
fn repeat_tests(sentence: &mut Sentence) {
    let unit_of = |token: &Token| match token.tag {
        Tag::Number(_, unit) => unit,
        _ => None,
    };
    for second in sentence.all(|token| unit_of(token).is_some()).into_iter().rev() {
        let first =
            (0..second).rfind(|&at| !sentence[at].is_filler() && sentence[at].variable().is_none());
        let lead = first.and_then(|first| sentence.before(first, |_| true));
        let has_own = sentence.tokens[second..]
            .iter()
            .take(5)
            .any(|word| matches!(word.tag, Tag::TestAfter(_)) || word.is("to"));
        if let Some((first, lead)) = first.zip(lead)
            && unit_of(&sentence[first]).is_some()
            && sentence[second - 1].is("and")
            && !has_own
            && (matches!(sentence[lead].tag, Tag::Test(_)) || sentence[lead].is("more less"))
        {
            let is_below = sentence[lead].is("less");
            let tag = match sentence[lead].tag {
                Tag::Test(test) => Tag::Test(test),
                _ => Tag::Test(beyond(!is_below)),
            };
            sentence.insert(second, tag);
        }
    }
}

/// "Is more than half of Texas under 30 inches?" is answered by the share.
fn is_share_of_rows(sentence: &Sentence, index: usize) -> bool {
    let is_number = |token: &Token| matches!(token.tag, Tag::Number(_, Some(_)));
    matches!(sentence[index].tag, Tag::Number(_, Some("%")))
        && (sentence[0].is("is are do does")
            || sentence[index].is("half")
                && sentence.has(|word| word.is("counties tracts"))
                && !sentence.has(|word| word.is("which what"))
                && !sentence.has_cue(&[Cue::Count])
                && sentence.before(index, Token::is_group).is_none())
        && sentence.just_after(index, |next| next.is("of the")).is_some()
        && sentence.after(index, |next| next.is_place() || next.is_group()).is_some()
        && sentence.tokens[index + 1..].iter().any(is_number)
}

/// A number, or two, with the words that make a test of it.
struct Threshold {
    bounds: Vec<(Test, f64)>,
    unit: Option<&'static str>,
    /// Set if the test names it, as "wetter than" does.
    variable: Option<String>,
    /// Its first token and its last.
    start: usize,
    end: usize,
}

impl Threshold {
    /// Takes the one that has this number, if it is one.
    fn at(sentence: &mut Sentence, number: usize) -> Option<Self> {
        let Tag::Number(value, unit) = sentence[number].tag else { return None };
        let mut found =
            Self { bounds: Vec::new(), unit, variable: None, start: number, end: number };

        let lead = sentence.before(number, |_| true).filter(|&lead| sentence.runs_on(lead, number));
        let partner = sentence.after(number, |next| matches!(next.tag, Tag::Number(..)));
        let partner =
            partner.filter(|&to| to == number + 1 || sentence.has_between(number, to, "and to"));
        let trail = sentence.tokens[number..]
            .iter()
            .take(5)
            .position(|word| matches!(word.tag, Tag::TestAfter(_)));

        match (lead.map(|lead| sentence[lead].tag.clone()), partner) {
            // "5 degrees warmer" is a margin.
            _ if is_margin(sentence, number) => return None,
            (Some(Tag::Test(test)), _) => found.bounds.push((test, value)),
            (Some(Tag::Measure(measure)), _) if sentence.is_led_by(number, "than") => {
                found.bounds.push((beyond(measure.high), value));
                let name = measure.variable.replace("water_distance", "distance");
                found.variable = match &name[..] {
                    "" => None,
                    "distance" => Some("water_distance".into()),
                    _ => Some(name),
                };
            }
            (Some(Tag::Measure(end)), _)
                if end.degree == Degree::Superlative && unit == Some("%") =>
            {
                // "The top 10%".
                found.bounds.push((beyond(end.high), if end.high { 100.0 - value } else { value }));
                found.unit = Some("percentile");
                found.variable = Some(end.variable).filter(|name| !name.is_empty());
            }
            (Some(Tag::Part(side)), _) => {
                let Compass { east, north } = Compass::named(side)?;
                found.variable = Some(if east == 0 { "latitude" } else { "longitude" }.into());
                let hemisphere = sentence.after(number, |next| next.is("n north w west"));
                let is_west = hemisphere.is_some_and(|word| sentence[word].is("w west"));
                let value = if is_west { -value.abs() } else { value };
                found.bounds.push((beyond(east + north > 0), value));
                hemisphere.map(|word| sentence.take(word));
                let noun =
                    sentence.after(number, |next| next.variable() == found.variable.as_deref());
                noun.map(|word| sentence.take(word));
            }
            // "Ranked 5 to 10" gives no values.
            (Some(Tag::Cue(Cue::Rank)), Some(partner))
                if matches!(sentence[partner].tag, Tag::Number(_, None)) =>
            {
                return None;
            }
            (_, Some(partner)) => {
                let Tag::Number(high, high_unit) = sentence.take(partner) else { return None };
                found.bounds =
                    vec![(Test::AtLeast, value.min(high)), (Test::AtMost, value.max(high))];
                found.unit = high_unit.or(unit);
                found.end = partner;
            }
            _ if let Some(Tag::TestAfter(test)) =
                trail.map(|step| sentence.take(number + step)) =>
            {
                found.bounds.push((test, value));
            }
            // "In the 60s".
            _ if sentence[number].folded.ends_with("0s") && value < 100.0 => {
                found.bounds = vec![(Test::AtLeast, value), (Test::Below, value + 10.0)];
                found.unit = unit.or(Some("degrees"));
            }
            _ if value == 0.0 || (value == 100.0 && unit == Some("%")) => {
                found.bounds.push((Test::Equal, value));
            }
            _ if is_target(sentence, number) => {
                found.bounds.push((Test::Near, value));
                lead.filter(|&lead| approaches(&sentence[lead])).map(|lead| sentence.take(lead));
            }
            // "Not even a quarter developed".
            _ if unit.is_some() && sentence.is_led_by(number, "even") => {
                found.bounds.push((Test::AtLeast, value));
            }
            // "Does anywhere get 40 inches?"
            _ if unit.is_some()
                && sentence.is_led_by(number, "get gets receive receives")
                && sentence.has(|word| word.is("any anywhere") || word.is_cue(Cue::Count)) =>
            {
                found.bounds.push((Test::AtLeast, value));
            }
            _ => return None,
        }

        let is_used = |lead: &usize| match &sentence[*lead].tag {
            Tag::Test(_) | Tag::Part(_) | Tag::Cue(Cue::Between) => true,
            Tag::Measure(measure) => {
                matches!(measure.degree, Degree::Comparative | Degree::Superlative)
                    && found.end == number
                    && !matches!(found.bounds[0].0, Test::Equal | Test::Near)
                    && trail.is_none()
            }
            _ => false,
        };
        if let Some(lead) = lead.filter(is_used) {
            sentence.take(lead);
            found.start = lead;
        }
        sentence.take(number);
        Some(found)
    }
}

fn approaches(token: &Token) -> bool {
    token.is_cue(Cue::Near) || token.is("close closest nearest")
}

/// "Which county is closest to 1,000 mm?", or "counties with about 40 inches".
fn is_target(sentence: &Sentence, number: usize) -> bool {
    let has_unit = matches!(sentence[number].tag, Tag::Number(_, Some(unit)) if !["km", "miles"].contains(&unit));
    let is_rough = sentence.before(number, approaches).is_some()
        || sentence
            .just_before(number, |word| word.is("about roughly approximately approx"))
            .is_some();
    has_unit && is_rough && sentence.names_rows()
}

fn is_margin(sentence: &Sentence, number: usize) -> bool {
    let Tag::Number(_, unit) = sentence[number].tag else { return false };
    let graded = sentence.after(number, |next| next.has_degree(Degree::Comparative));
    unit == Some("times")
        || graded.is_some_and(|next| {
            unit.is_some()
                && !sentence.has_between(
                    number,
                    next,
                    "and or nor but with of have has are is that",
                )
                && sentence.runs_on(number, next)
                && sentence.after(next, Token::is_number).is_none()
        })
}

/// Takes the variable that a threshold is about: the noun after it, or else one before it that its
/// unit suits.
fn variable_for(
    sentence: &mut Sentence,
    found: &Threshold,
    unit: Option<&Unit>,
    layout: &Layout,
) -> Option<String> {
    let is_free = |token: &Token| {
        token.variable().is_some()
            && (token.has_degree(Degree::Noun) || token.has_degree(Degree::Plain))
    };
    let fits = |token: &Token| {
        is_free(token) && token.variable().is_some_and(|name| suits(name, unit, layout))
    };
    let joins = "and or but with have has what how";
    let skipped =
        sentence.after(found.end, |next| matches!(next.tag, Tag::Statistic(_)) || next.is("by"));
    let next = sentence.after(skipped.unwrap_or(found.end), is_free).filter(|&next| {
        sentence.runs_on(found.end, next) && !sentence.has_between(found.end, next, joins)
    });
    // In "elevation over 300 slope under 5" each noun comes first.
    let previous = sentence
        .before(found.start, fits)
        .filter(|&at| !sentence.has_between(at, found.start, joins));
    let leads_test = |&next: &usize| {
        sentence.just_after(next, |word| matches!(word.tag, Tag::Test(_))).is_some()
    };
    let next = next.filter(|next| previous.is_none() || !leads_test(next));

    // "The rainfall of counties with over 900 mm" still asks for the rainfall.
    if let Some(owner) = next.or(previous) {
        let name = sentence[owner].variable().map(Into::into);
        // In "not hot, under 50 °F" the number says it all.
        if owner < found.start && !sentence.runs_on(owner, found.start) {
            take_negation(sentence, owner);
        }
        sentence.take(owner);
        return name;
    }
    let earlier = sentence.all(fits).into_iter().rfind(|&noun| noun < found.start)?;
    let is_apart = sentence.tokens[earlier..found.start].iter().any(Token::is_group);
    let name = sentence[earlier].variable().map(Into::into);
    if !is_apart {
        sentence.take(earlier);
    }
    name
}

/// Whether a variable may be given in a unit.
fn suits(variable: &str, unit: Option<&Unit>, layout: &Layout) -> bool {
    let own = layout.quantity(variable).and_then(|quantity| quantity.likely_unit());
    !variable.is_empty() && unit.zip(own).is_none_or(|(unit, own)| unit.goes_with(own))
}

//! Takes the conditions that set rows against a place or an average: "warmer than Boise".

use super::measures::is_amount;
use super::sentence::{Sentence, Token};
use crate::ask::form::{Condition, Form, Place, Test, Want};
use crate::ask::vocabulary::{Cue, Degree, Tag, WHOLE_TABLE};

/// Takes the comparatives that pick rows. In a comparison of places they only name the variable.
pub(super) fn take(sentence: &mut Sentence, form: &mut Form) {
    if matches!(form.want, Want::Compare | Want::Change | Want::Relate) {
        return;
    }

    let mut benchmarks = Vec::new();
    let mut last = None;
    for index in sentence.all(|token| token.variable().is_some()) {
        let Some((mut test, benchmark)) = comparison_at(sentence, index) else { continue };
        // In "Is Ohio's wettest county wetter than Iowa's?" it is not Iowa's mean that is meant.
        let has_end = sentence.has(|token| token.has_degree(Degree::Superlative));
        if form.want == Want::Rank && has_end && benchmark.is_some_and(|at| sentence[at].possessive)
        {
            continue;
        }
        let than = match benchmark {
            Some(at) => sentence[at].place().cloned().or(Some(Place::named(WHOLE_TABLE))),
            None if form.want == Want::Similar => {
                super::anchors::anchor(sentence).and_then(|at| sentence[at].place().cloned())
            }
            // "As wet as Boise but warmer".
            None => match form.conditions.last().and_then(|earlier| earlier.than.clone()) {
                None => continue,
                earlier => earlier,
            },
        };
        let Tag::Measure(measure) = sentence.take(index) else { continue };
        let mut condition = Condition { variable: measure.variable, than, ..Condition::default() };

        let mut start = index;
        if let Some(margin) =
            sentence.before(index, |word| matches!(word.tag, Tag::Number(_, Some(_))))
            && let Tag::Number(value, unit) = sentence.take(margin)
        {
            (condition.value, condition.unit) = (Some(value), unit.map(Into::into));
            start = margin;
        }
        let at_least = |word: &Token| matches!(word.tag, Tag::Test(Test::AtLeast | Test::Above));
        if let Some(word) = sentence.before(start, at_least) {
            sentence.take(word);
            start = word;
        }
        if take_negation(sentence, start) {
            test = opposite(test);
        }
        form.any_condition |= last.is_some_and(|last| sentence.has_between(last, index, "or"));
        form.conditions.push(Condition { test, ..condition });
        benchmarks.extend(benchmark);
        last = Some(index);
    }

    for at in benchmarks {
        // "Like Boise, but wetter than Boise" has no second use for the name.
        if sentence[at].is_place() {
            sentence.take(at);
        }
        let compares = |word: &Token| matches!(word.tag, Tag::Test(_)) || word.is_cue(Cue::Compare);
        if let Some(word) = sentence.before(at, compares) {
            sentence.take(word);
        }
    }
}

/// The test that a variable's words make, and the place or the average that it is made against.
pub(super) fn comparison_at(sentence: &Sentence, index: usize) -> Option<(Test, Option<usize>)> {
    let measure = sentence[index].measure()?;
    let is_benchmark = |token: &Token| token.is_place() || matches!(token.tag, Tag::Statistic(_));
    let later = |lead: &str| {
        let mut found = sentence.all(is_benchmark).into_iter();
        let at = found.find(|&at| at > index && sentence.is_led_by(at, lead))?;
        // "Than the average for Texas".
        let owner = sentence.after(at, Token::is_place).filter(|_| !sentence[at].is_place());
        Some(
            owner
                .filter(|&owner| owner == at + 1 || sentence.is_led_by(owner, "for of"))
                .unwrap_or(at),
        )
    };

    if measure.degree == Degree::Comparative {
        return Some((beyond(measure.high), later("than")));
    }
    if sentence.is_led_by(index, "as")
        && let Some(at) = later("as")
    {
        return Some((opposite(beyond(!measure.high)), Some(at)));
    }

    // "Rainfall above the state average", or "above-average rainfall".
    let is_test = |token: &Token| matches!(token.tag, Tag::Test(_));
    let ahead = sentence
        .after(index, is_test)
        .and_then(|word| Some((word, sentence.after(word, is_benchmark)?)));
    let behind = || {
        let mut at = sentence.before(index, is_benchmark)?;
        at = sentence.just_before(at, Token::is_place).unwrap_or(at);
        Some((sentence.before(at, is_test)?, at))
    };
    let (word, at) = ahead.or_else(behind).filter(|_| !is_amount(&sentence[index]))?;
    let Tag::Test(test) = sentence[word].tag else { return None };
    (!sentence[word].is("within")).then_some((test, Some(at)))
}

/// Takes a "not" that comes just before a condition.
pub(super) fn take_negation(sentence: &mut Sentence, start: usize) -> bool {
    let word = sentence.before(start, |word| word.is_cue(Cue::Not));
    // To "not get but 20 inches" is to get them.
    let word = word
        .filter(|&word| sentence.runs_on(word, start) && !sentence.has_between(word, start, "but"));
    word.map(|word| sentence.take(word)).is_some()
}

pub(super) fn beyond(high: bool) -> Test {
    if high { Test::Above } else { Test::Below }
}

/// The test that passes what this one does not. Equality has none, so it gives way to "above".
pub(super) fn opposite(test: Test) -> Test {
    match test {
        Test::Above => Test::AtMost,
        Test::AtLeast => Test::Below,
        Test::Below => Test::AtLeast,
        Test::AtMost | Test::Equal | Test::Near => Test::Above,
    }
}

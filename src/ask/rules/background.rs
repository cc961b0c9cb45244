//! Sets aside what people say around a question: "The council meets on Monday.", "for my thesis".
//!
//! That is a whole statement beside a question that can stand alone, or else a stretch that ends
//! with its clause or at the first word that asks for something. Its places and subjects are kept
//! if the question needs them. The answer names what was set aside.

use std::ops::Range;

use landql_core::words::excerpt;

use super::anchors::says_where;
use super::prose::{self, ASKING, opens_aside};
use super::sentence::{Sentence, Token};
use super::spelling::is_known_place;
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// The most words in the name that ends a letter.
const LONGEST_SIGNATURE: usize = 3;

pub(super) fn set_aside(sentence: &mut Sentence, remarks: &mut Vec<String>) {
    drop_signature(sentence);
    let stretches = stretches(sentence);
    let is_aside = |index: &usize| stretches.iter().any(|stretch| stretch.contains(index));
    let rest: Vec<_> = (0..sentence.tokens.len()).filter(|index| !is_aside(index)).collect();
    let needs = Needs::of(sentence, &rest);

    for stretch in stretches {
        let is_late = rest.last().is_some_and(|&last| last < stretch.start);
        let is_dropped = |&index: &usize| !needs.keeps(sentence, index, is_late);
        let dropped: Vec<_> = stretch.clone().filter(is_dropped).collect();
        if !dropped.is_empty() {
            let words = excerpt(sentence.written(stretch.start, stretch.end - 1), 200);
            remarks.push(format!("'{words}' is taken as background."));
        }
        let is_destination =
            |&index: &usize| sentence[index].is_place() && prose::is_destination(sentence, index);
        let destination = stretch.clone().find(is_destination);
        for index in stretch.clone() {
            // Nor may its small words, such as "like" and "if", sway what is asked.
            let is_kept = |index: usize| !sentence[index].is_filler() && !dropped.contains(&index);
            if !is_kept(index) && !sentence[index].is("and or in of the move moving since side") {
                sentence.take(index);
                sentence[index].folded.clear();
            }
        }
        if let Some(place) = destination {
            // Any other place there is where the search starts.
            for index in stretch.filter(|&index| sentence[index].is("in")).collect::<Vec<_>>() {
                sentence[index].folded.clear();
            }
            sentence[place - 1].folded = "within".into();
        }
    }
}

/// "Kind regards, Joan" names no place.
fn drop_signature(sentence: &mut Sentence) {
    let Some(start) = sentence.all(|token| token.is_cue(Cue::Farewell)).pop() else { return };
    let signature = &sentence.tokens[start + 1..];
    let is_name = |token: &Token| {
        let is_capitalised = sentence.text[token.span.clone()].starts_with(char::is_uppercase);
        token.is_filler() || is_capitalised && !token.is_unanswerable() && token.measure().is_none()
    };
    if start > 0 && signature.len() <= LONGEST_SIGNATURE && signature.iter().all(is_name) {
        sentence.tokens.truncate(start);
    }
    sentence.take_cues(&[Cue::Farewell]);
}

fn stretches(sentence: &Sentence) -> Vec<Range<usize>> {
    let statements = prose::statements(sentence);
    let mut stretches = Vec::new();
    let mut index = 0;
    while index < sentence.tokens.len() {
        let start = index;
        index += 1;
        let statement = statements.iter().find(|statement| statement.tokens.start == start);
        if let Some(statement) = statement.filter(|statement| statement.is_idle) {
            index = statement.tokens.end;
            stretches.push(start..index);
        } else if (statement.is_some() && !asks(&sentence[start])) || opens_aside(sentence, start) {
            // The 12 of "12 to 15 °C" has no unit of its own.
            let starts_range = |at: usize| {
                sentence[at].is_number() && sentence.after(at, Token::is_number).is_some()
            };
            let goes_on = |&at: &usize| {
                !sentence[at].opens_clause && !asks(&sentence[at]) && !starts_range(at)
            };
            index += (index..sentence.tokens.len()).take_while(goes_on).count();
            stretches.push(start..index);
        }
    }
    // What is all there is cannot be beside the point.
    stretches.retain(|stretch| stretch.len() < sentence.tokens.len());
    stretches
}

/// Whether a token starts or shapes the question itself.
fn asks(token: &Token) -> bool {
    use Cue::{All, Aside, Future, Judgement, Near, Now};
    match &token.tag {
        Tag::Cue(cue) => !matches!(cue, Judgement | Future | Near | Now | Aside | All),
        Tag::Test(_) | Tag::Number(_, Some(_)) => true,
        Tag::Unknown if token.folded.ends_with("est") => true,
        Tag::Measure(measure) => {
            matches!(measure.degree, Degree::Comparative | Degree::Superlative)
        }
        _ => token.is(ASKING),
    }
}

/// What the question lacks without its background.
struct Needs {
    place: bool,
    subject: bool,
    /// As in "since then", or "has it changed?"
    year: bool,
    /// Whether it points back at something that may be unknown: "which of those", "how much".
    referent: bool,
}

impl Needs {
    fn of(sentence: &Sentence, rest: &[usize]) -> Self {
        let has = |test: &dyn Fn(usize) -> bool| rest.iter().any(|&index| test(index));
        let has_word = |choices| has(&|index| sentence[index].is(choices));
        let asks_amount = has_word("much many") || has(&|at| sentence[at].measure().is_some());
        let has_subject = (0..sentence.tokens.len()).any(|at| prose::is_subject(sentence, at));
        let picks_among =
            has(&|at| sentence[at].is("them those these") && sentence.is_led_by(at, "of"))
                && !sentence.has(Token::is_place);
        Self {
            place: needs_place(sentence, rest),
            subject: !has(&|index| prose::is_subject(sentence, index)),
            year: has(&|at| sentence[at].is("then that") && sentence.is_led_by(at, "since"))
                || (has_word("still since different")
                    || has(&|at| sentence[at].is_cue(Cue::Change)))
                    && !has(&|at| sentence[at].is_number() && !sentence.is_led_by(at, "in")),
            referent: picks_among || (asks_amount && !has_subject),
        }
    }

    /// `is_late` says that the token comes after the question, which it may then narrow.
    fn keeps(&self, sentence: &Sentence, index: usize, is_late: bool) -> bool {
        let token = &sentence[index];
        match &token.tag {
            Tag::Filler => true,
            // "The Dixie Fire" is no place.
            Tag::Place(_) if sentence.just_after(index, |next| next.is("fire")).is_some() => false,
            Tag::Place(place) => {
                (self.place
                    || prose::is_destination(sentence, index)
                    || is_spoken_of(sentence, index))
                    && is_known_place(&place.name)
            }
            Tag::Part(_) => self.place && sentence.after(index, Token::is_place).is_some(),
            Tag::Group(_) => self.place && index > 0 && sentence[index - 1].is_place(),
            Tag::Measure(_) | Tag::Topic(_) => self.subject && prose::is_subject(sentence, index),
            Tag::Number(1900.0..2100.0, None) => self.year,
            // The vocabulary lists some unknown words, such as "snow", as things that are asked for.
            Tag::Unknown => {
                self.referent
                    || ((self.subject || is_late) && token.is_unanswerable())
                    || prose::is_season(sentence, index)
            }
            _ => false,
        }
    }
}

/// In "my dad says Reno is drier than Ely or Elko" the aside runs into the question.
fn is_spoken_of(sentence: &Sentence, place: usize) -> bool {
    let verb = sentence.just_after(place, |next| next.is("is has gets"));
    let rest = sentence.tokens[place..sentence.clause(place).end].iter();
    verb.is_some() && rest.filter(|token| token.is_place()).count() > 1
}

/// Whether the rest of the question has too few places for what it asks.
fn needs_place(sentence: &Sentence, rest: &[usize]) -> bool {
    let places: Vec<_> = rest.iter().filter(|&&index| sentence[index].is_place()).collect();
    let has = |test: &dyn Fn(&Token) -> bool| rest.iter().any(|&index| test(&sentence[index]));
    let is_anchor = |&&index: &&usize| {
        !sentence.is_led_by(index, "in within across")
            && !says_where(sentence, index)
            && sentence.after(index, Token::is_group).is_none()
            && sentence
                .before(index, |word| {
                    word.is_cue(Cue::Except) || matches!(word.tag, Tag::Number(_, Some(_)))
                })
                .is_none()
    };
    let seeks_alike = has(&|token| token.is_cue(Cue::Similar))
        || rest.iter().any(|&at| sentence[at].is("like") && sentence.after(at, |_| true).is_some());
    let has_pronoun = has(&|token| token.is("it there here that they we mine ours home my our"));
    let is_benchmark = places.iter().any(|&&place| sentence.is_led_by(place, "than to with"));
    let compares = has(&|token| {
        token.is_cue(Cue::Compare)
            || token.is_cue(Cue::Rank)
            || token.has_degree(Degree::Comparative)
    }) && !has(&|token| matches!(token.tag, Tag::Number(..)));
    places.is_empty()
        || (seeks_alike && !places.iter().any(is_anchor))
        || (compares
            && (has_pronoun || is_benchmark || !has(&|token| token.is_group() || token.is("than")))
            && !seeks_alike
            && places.len() == 1)
}

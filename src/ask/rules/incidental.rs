//! Passes over the unknown words that stand where they cannot change what is asked.
//!
//! The question must have a subject without them. A word that incidental.txt lists is then
//! harmless in most places, and any other only in a few. The answer names those others.

use super::prose::is_subject;
use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag, tag_of};

/// Verbs that make what comes before them only the one who asks.
const REPORTING: &str = "says said asks asked wants wanted thinks thought claims claimed swears \
    insists reckons told tells wonders believes bets requests requested";

/// The shortest word that is taken for an adverb by its ending. "Lively" is none.
const SHORTEST_ADVERB: usize = 7;

pub(super) fn pass_over(sentence: &mut Sentence, remarks: &mut Vec<String>) {
    if !(0..sentence.tokens.len()).any(|index| is_subject(sentence, index)) {
        return;
    }
    let unknown = sentence.all(|token| token.tag == Tag::Unknown && !token.is_unanswerable());
    let is_listed = |index: usize| match tag_of(&sentence[index].folded) {
        Some(Tag::Incidental { is_noun: true }) => !may_be_asked_for(sentence, index),
        Some(Tag::Incidental { is_noun: false }) => !is_graded(sentence, index),
        _ => false,
    };
    let (listed, others): (Vec<_>, Vec<_>) = unknown.into_iter().partition(|&at| is_listed(at));
    for index in listed {
        sentence.take(index);
    }

    let tests = [is_adverb, is_speaker, is_purpose, is_verb_of_test, is_command];
    for index in others {
        if tests.iter().any(|test| test(sentence, index)) {
            remarks.push(format!("'{}' is passed over.", sentence.written(index, index)));
            sentence.take(index);
        }
    }
}

/// Whether a noun stands where a variable or a kind of row would: "more students", "student towns".
fn may_be_asked_for(sentence: &Sentence, index: usize) -> bool {
    use Cue::{Change, Count, Each, Except, Fall, Mostly, Not, Relate, Rise, Share};
    let is_owned = sentence.is_led_by(index, "my our your his her their");
    let governs = |word: &Token| match &word.tag {
        Tag::Cue(cue) => {
            [Change, Rise, Fall, Relate, Count, Share, Mostly, Not, Except, Each].contains(cue)
        }
        Tag::Measure(measure) => measure.variable.is_empty(),
        Tag::Number(_, Some(_)) | Tag::Statistic(_) => true,
        _ => false,
    };
    let is_governed = sentence.before(index, governs).is_some_and(|word| {
        sentence.runs_on(word, index) && !sentence.has_between(word, index, "for my our")
    });
    let moves = |next: &Token| matches!(next.tag, Tag::Cue(Change | Rise | Fall | Relate));
    let is_moved = sentence.after(index, moves).is_some_and(|cue| {
        sentence.runs_on(index, cue) && !sentence.has_between(index, cue, "what which how whether")
    });
    let is_listed = sentence
        .before(index, |word| word.variable().is_some())
        .is_some_and(|noun| sentence.are_listed(noun, index) && noun + 1 < index);
    let is_wanted = sentence.just_before(index, |word| word.is("with many much")).is_some();
    let narrows = sentence.just_after(index, |next| next.is_group() && next.folded.ends_with('s'));
    // "A hot market", and "how is the market changing?"
    let is_described = sentence.just_before(index, |word| word.has_degree(Degree::Plain)).is_some()
        || (sentence.just_before(index, |word| word.is("is has have did are does")).is_some()
            && sentence.has_cue(&[Change]));
    !is_owned
        && (is_described || is_governed || is_moved || is_listed || is_wanted || narrows.is_some())
}

/// "How old" and "more fresh" ask about the word itself.
fn is_graded(sentence: &Sentence, index: usize) -> bool {
    let grades = |word: &Token| word.is("how more less most least too");
    sentence.just_before(index, grades).is_some() && !sentence[index].folded.ends_with("ly")
}

/// "Materially lower".
fn is_adverb(sentence: &Sentence, index: usize) -> bool {
    let word = &sentence[index].folded;
    let is_modified = |next: &Token| {
        matches!(next.tag, Tag::Cue(_) | Tag::Test(_))
            || next.has_degree(Degree::Comparative)
            || next.has_degree(Degree::Superlative)
    };
    word.ends_with("ly")
        && word.len() >= SHORTEST_ADVERB
        && sentence.just_after(index, is_modified).is_some()
}

/// "The zoning board wants ...".
fn is_speaker(sentence: &Sentence, index: usize) -> bool {
    let clause = sentence.clause(index);
    let mut words = sentence.tokens[clause.clone()].iter().take(5);
    let stop = words.position(|word| {
        word.is(REPORTING)
            || word.is("which what how")
            || !matches!(word.tag, Tag::Filler | Tag::Unknown)
    });
    stop.map(|step| clause.start + step)
        .is_some_and(|verb| verb > index && sentence[verb].is(REPORTING))
}

/// "... for longboarding", "for the mitigation plan, ...". It must not be what is judged.
fn is_purpose(sentence: &Sentence, index: usize) -> bool {
    let clause = sentence.clause(index);
    let Some(lead) = (clause.start..index).rfind(|&at| sentence[at].is("for")) else {
        return false;
    };
    let words = &sentence.tokens[lead + 1..clause.end];
    let is_plain = |word: &Token| word.is_filler() || word.tag == Tag::Unknown;
    let names_use =
        words[0].is("a an my our") || words.iter().any(|word| word.folded.ends_with("ing"));
    let has_head =
        words.last().is_some_and(Token::is_filler) && !words[words.len() - 1].is("year years");
    words.iter().all(is_plain)
        && (names_use || has_head)
        && !sentence.has(|token| token.is_cue(Cue::Judgement) || token.is("best worst"))
}

/// "Which counties muster over 40 inches?"
fn is_verb_of_test(sentence: &Sentence, index: usize) -> bool {
    let is_test = |next: &Token| matches!(next.tag, Tag::Test(_)) || next.is("more less fewer");
    let has_amount = |test| {
        sentence.after(test, |next| matches!(next.tag, Tag::Number(_, Some(unit)) if !["%", "km", "miles"].contains(&unit)))
    };
    sentence.just_before(index, |word| word.is_group() || word.is("that which")).is_some()
        && !sentence[index].folded.ends_with("ed")
        && sentence.just_after(index, is_test).and_then(has_amount).is_some()
}

/// "Wrangle me the wettest five".
fn is_command(sentence: &Sentence, index: usize) -> bool {
    sentence[index].opens_clause && sentence.just_after(index, |next| next.is("me us")).is_some()
}

//! Tells the sentences that ask for something from those that only tell.

use std::ops::Range;

use super::sentence::{Sentence, Token};
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// Words with which people start to speak of themselves.
const OPENERS: &str = "i im ive ill we weve my our working doing writing planning thinking moving \
    asking trying teaching preparing building putting considering helping researching studying \
    apologies dear drafting heading visiting relocating retiring";

/// Words that may come before an opener or a request.
const GREETINGS: &str = "hi hey hello so ok okay well and but also just um sorry were please \
    kindly now then since before if";

pub(super) const ASKING: &str = "what whats which how whether if need want wanna wondering wonder \
    curious know looking tell show give find list like interested require request seek seeking \
    search searching";

/// Words that make a request of a sentence that they start.
const COMMANDS: &str = "identify describe report provide compute calculate determine summarise \
    summarize name enumerate return assess evaluate quantify estimate state indicate characterise \
    characterize examine test check get pull is are does do can could would only limit restrict \
    keep use include focus stick";

/// Words that make a condition of what follows, unless that is one of `UNDEMANDING`.
const DEMANDS: &str = "need needs want wants must require requires prefer only looking ideally \
    preferably should";
const UNDEMANDING: &str = "to this it some help numbers figures data at into";

/// Words that start a clause which narrows the question, and is no mere lead-in.
const NARROWING: &str = "of among amongst in within between across during after before since \
    with without from at near around on only but and or where when if assuming given using";

const PRONOUNS: &str = "i im id ive me my we our us you your he she his her they it";

/// Times of the year, which no yearly figure answers for.
const SEASONS: &str = "january february march april june july august september october november \
    december spring summer autumn winter";

/// The units that say by themselves what is measured.
const SUBJECT_UNITS: [&str; 6] = ["degrees", "mm", "cm", "inches", "°C", "°F"];

/// A sentence of fewer tokens may be a heading, as in "Crime: which tract is highest?"
const SHORTEST_STATEMENT: usize = 3;

/// A sentence that tells, beside one that asks.
pub(super) struct Statement {
    pub tokens: Range<usize>,
    /// Whether the question is whole without it, but for its places.
    pub is_idle: bool,
}

/// Makes a sentence of its own of the chat that runs on into a question: "Got a new tent, so which
/// county is driest?"
pub(super) fn part_lead_ins(sentence: &mut Sentence) {
    let mut start = 0;
    for index in 1..sentence.tokens.len() {
        if sentence[index].opens_sentence {
            start = index;
            continue;
        }
        let lead_in = &sentence.tokens[start..index];
        let is_chat = lead_in.iter().any(|word| word.tag == Tag::Unknown)
            && !lead_in.iter().any(|word| word.is_group() && !word.is("place town"))
            && (!lead_in[0].is(NARROWING) || lead_in.iter().any(|word| word.is("i im my we our")))
            && !lead_in.iter().any(|word| word.tag == Tag::Unknown && word.folded.ends_with("est"))
            && !opens_request(sentence, start..index);
        let has_break = sentence[index].opens_clause || sentence[index].is("so");
        let rest = index..sentence.clause(index).end;
        if is_chat && has_break && opens_request(sentence, rest) && !sentence[index].is("only but")
        {
            sentence[index].opens_clause = true;
            sentence[index].opens_sentence = true;
            start = index;
        }
    }
}

pub(super) fn statements(sentence: &Sentence) -> Vec<Statement> {
    let all: Vec<_> = (0..sentence.tokens.len()).collect();
    let all = all.chunk_by(|_, &next| !sentence[next].opens_sentence);
    let all: Vec<_> = all.map(|run| run[0]..run[0] + run.len()).collect();

    // "We need to know the driest county" is a request, unless a plainer one is made.
    let mut requests: Vec<_> = all.iter().filter(|own| is_request(sentence, own)).collect();
    let has_subject = |own: &&Range<usize>| (*own).clone().any(|at| is_subject(sentence, at));
    if !requests.iter().any(has_subject) {
        let asks = |own: &&Range<usize>| {
            sentence.tokens[(*own).clone()].iter().any(|word| word.is(ASKING))
        };
        requests.extend(all.iter().rfind(|own| asks(own) && has_subject(own)));
    }
    // "A bar bet: Mobile is wetter than Reno" puts a claim to the test.
    if requests.is_empty() {
        let has_places = |own: &&Range<usize>| {
            sentence.tokens[(*own).clone()].iter().filter(|token| token.is_place()).count() > 1
        };
        requests.extend(all.last().filter(has_subject).filter(has_places));
    }
    let Some(last) = requests.iter().map(|request| request.start).max() else { return Vec::new() };
    let stands_alone = requests.iter().any(has_subject);
    let names_variable =
        requests.iter().any(|own| (*own).clone().any(|at| sentence[at].variable().is_some()));

    let is_statement = |own: &&Range<usize>| {
        let tokens = &sentence.tokens[(*own).clone()];
        let is_personal = (*own).clone().take(3).any(|index| opens_aside(sentence, index));
        let is_heading = tokens.len() < SHORTEST_STATEMENT
            && (tokens.iter().any(Token::is_unanswerable) || !names_variable);
        // After a search, any unknown word may be one more wish.
        let is_afterthought = tokens[0].is("it its this thats thanks thank")
            || (!sentence.seeks_alike()
                && tokens.iter().any(|token| token.is(PRONOUNS))
                && !tokens[0].is(NARROWING));
        let is_prose = !is_heading
            && tokens.iter().any(|token| {
                token.tag == Tag::Unknown || (stands_alone && token.is("is are was were has have"))
            })
            && (own.start < last || is_afterthought);
        !requests.contains(own) && (is_personal || is_prose)
    };
    let statement = |own: &Range<usize>| Statement {
        tokens: own.clone(),
        is_idle: stands_alone && !own.clone().any(|index| constrains(sentence, index)),
    };
    all.iter().filter(is_statement).map(statement).collect()
}

/// Whether it has a question mark, or starts as a question or a command does.
fn is_request(sentence: &Sentence, tokens: &Range<usize>) -> bool {
    let after = &sentence.text[sentence[tokens.end - 1].span.end..];
    let has_mark = after.chars().take_while(|mark| !mark.is_alphanumeric()).any(|mark| mark == '?');
    has_mark || opens_request(sentence, tokens.clone())
}

fn opens_request(sentence: &Sentence, tokens: Range<usize>) -> bool {
    let first = sentence.tokens[tokens.clone()]
        .iter()
        .find(|token| !token.is(GREETINGS) && !matches!(token.tag, Tag::Number(..)));
    let first = first.filter(|_| !is_we_are(sentence, tokens.start));
    first.is_some_and(|first| {
            first.is(ASKING) && !first.is("looking need want")
                || first.is(COMMANDS)
                || first.has_degree(Degree::Superlative)
                || matches!(first.tag, Tag::Cue(cue) if ![Cue::Aside, Cue::Judgement, Cue::Farewell, Cue::Not].contains(&cue))
        })
}

/// Without its apostrophe, "we're" is "were".
fn is_we_are(sentence: &Sentence, index: usize) -> bool {
    sentence[index].is("were") && sentence.written(index, index).contains(['\'', '’'])
}

/// Whether a token says what a question is about.
pub(super) fn is_subject(sentence: &Sentence, index: usize) -> bool {
    let token = &sentence[index];
    let is_height = token.is("high higher highest low lower lowest")
        && sentence.just_after(index, Token::is_group).is_some();
    token.variable().is_some()
        || is_height
        || (token.is("different") && sentence.is_led_by(index, "look looks"))
        || matches!(token.tag, Tag::Unit(unit) | Tag::Number(_, Some(unit)) if SUBJECT_UNITS.contains(&unit))
        || matches!(token.tag, Tag::Topic(_) | Tag::Cue(Cue::Similar | Cue::Unlike | Cue::Change))
        || (token.is("like")
            && sentence
                .just_after(index, |next| next.is_place() || next.is("that there"))
                .is_some())
}

/// Whether a token of a statement narrows what is asked.
fn constrains(sentence: &Sentence, index: usize) -> bool {
    let token = &sentence[index];
    let leads_place =
        sentence.after(index, Token::is_place).is_some_and(|place| sentence.runs_on(index, place));
    let is_threshold =
        matches!(token.tag, Tag::Number(_, Some(_))) && token.folded.contains(char::is_numeric);
    let excepts = (token.is_cue(Cue::Except) && !token.is("outside")) || token.is_cue(Cue::Not);
    let mut later = sentence.tokens[index + 1..].iter().take_while(|next| !next.opens_sentence);
    let is_wish = |next: &Token| {
        next.is_group()
            || next.is_cue(Cue::Where)
            || next.is("with")
            || next.variable().is_some()
            || next.is_unanswerable()
    };
    let demands = token.is(DEMANDS)
        && later.any(is_wish)
        && sentence.just_after(index, |next| !next.is(UNDEMANDING)).is_some();
    let steers_search = sentence.seeks_alike()
        && token.has_degree(Degree::Comparative)
        && token.variable().is_some();
    is_threshold
        || demands
        || steers_search
        || (excepts && leads_place)
        || (token.is("like") && sentence.just_after(index, Token::is_place).is_some())
}

/// Whether a token is the time of a visit, as in "We go in July. How hot is Yuma?"
pub(super) fn is_season(sentence: &Sentence, index: usize) -> bool {
    sentence[index].is(SEASONS)
        && sentence.just_before(index, |word| word.is("in during this next for over")).is_some()
        && sentence.has(|token| {
            matches!(token.variable(), Some("temperature" | "precipitation"))
                || token.tag == Tag::Topic("climate")
        })
        && !sentence
            .has(|token| token.is("annual annually yearly year") || token.folded.ends_with(" year"))
}

/// Whether a place is where a search must end: "We have to move to Texas. What is like Boise?"
pub(super) fn is_destination(sentence: &Sentence, index: usize) -> bool {
    let before = &sentence.tokens[sentence.clause(index).start..index];
    let is_bound = |word: &Token| {
        word.is(DEMANDS) || word.is("move moving relocating relocate stay transferred")
    };
    sentence.seeks_alike()
        && before.iter().any(is_bound)
        && sentence.just_before(index, |word| word.is("in to")).is_some()
        && sentence.all(Token::is_place).len() > 1
        && (sentence.just_before(index, |word| word.is("to")).is_some()
            || super::anchors::anchor(sentence) != Some(index))
}

/// Whether a token starts a stretch such as "I'm writing a report" or "for my thesis".
pub(super) fn opens_aside(sentence: &Sentence, index: usize) -> bool {
    let token = &sentence[index];
    let heads_clause =
        token.opens_clause || sentence.just_before(index, |word| word.is(GREETINGS)).is_some();
    let next_is = |choices| sentence.just_after(index, |next| next.is(choices)).is_some();
    // "Been arguing with my dad, is Reno drier?"
    let rest = &sentence.tokens[index + 1..];
    let (clause, after) = rest.split_at(rest.iter().take_while(|next| !next.opens_clause).count());
    let leads_question = token.opens_sentence
        && !token.is(ASKING)
        && !token.is(COMMANDS)
        && clause.iter().any(|word| word.is("i im my we our"))
        && !clause.iter().any(Token::is_group)
        && after.first().is_some_and(|next| next.is(ASKING) || next.is(COMMANDS));
    // A closing "for a worksheet", or "..., they never stop moaning".
    let is_remark =
        token.opens_clause && token.is("he she they hes shes theyre") && !sentence.seeks_alike();
    let ends_question = (is_remark || token.is("for") && next_is("a an"))
        && clause.iter().any(|word| word.tag == Tag::Unknown)
        && clause.iter().all(|word| matches!(word.tag, Tag::Filler | Tag::Unknown));
    // "For stormwater planning, how paved is Newark?"
    let names_use = token.opens_sentence
        && token.is("for")
        && clause.last().is_some_and(|word| word.is("planning purposes work research"))
        && after.iter().any(|word| word.variable().is_some());
    token.is_cue(Cue::Aside)
        || names_use
        || leads_question
        || ends_question
        || (heads_clause && is_we_are(sentence, index))
        || (heads_clause && token.is(OPENERS))
        || (heads_clause && token.is("as for its") && next_is("my our a an for"))
        || (token.is("for") && next_is("my our"))
}

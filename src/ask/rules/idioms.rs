//! Rewrites turns of phrase as the plain wordings that later steps know.

use super::places::is_state;
use super::senses;
use super::sentence::{Sentence, Token};
use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Degree, Tag};

/// Words after which a variable is what someone wants less of.
const LOATHING: [&str; 14] = [
    "hate",
    "hates",
    "dislike",
    "dislikes",
    "tired of",
    "sick of",
    "fed up with",
    "done with",
    "enough of",
    "cant stand",
    "cant take",
    "cant handle",
    "cannot stand",
    "cant bear",
];

pub(super) fn rewrite(sentence: &mut Sentence) {
    mend_than(sentence);
    senses::retag(sentence);
    find_counterparts(sentence);
    point_at_earlier_place(sentence);
    grade_multiples(sentence);
    grade_change(sentence);

    // "Tracts per metro" counts them.
    if let [rows, each, groups] = sentence.all(|token| !token.is_filler())[..]
        && sentence[rows].is_group()
        && sentence[each].is_cue(Cue::Each)
        && sentence[groups].is_group()
    {
        sentence.insert(rows, Tag::Cue(Cue::Count));
    }

    // "Cook excluded" is "excluding Cook".
    for word in sentence.all(|token| token.is("excluded omitted")) {
        let noun = sentence.just_before(word, Token::is_group);
        if let Some(place) = sentence.just_before(noun.unwrap_or(word), Token::is_place) {
            if let Some(noun) = noun {
                sentence.tokens.swap(noun, word);
            }
            let word = noun.unwrap_or(word);
            sentence[word].tag = std::mem::replace(&mut sentence[place].tag, Tag::Cue(Cue::Except));
        }
    }

    // "Which of the Gulf states" picks a state.
    if let Some(region) =
        sentence.first(|token| token.is_place() && token.folded.ends_with(" states"))
        && !sentence.has(Token::is_group)
        && sentence.is_led_by(region, "of")
        && sentence.is_led_by(region, "which")
    {
        sentence.insert(region, Tag::Group("state".into()));
    }

    // So does "Which of Ohio and Iowa has the most counties over 900 mm?"
    if let [first, _, ..] = sentence.all(Token::is_place)[..]
        && let [rows] = sentence.all(Token::is_group)[..]
        && sentence.is_led_by(first, "which")
        && sentence.just_before(rows, |word| word.is("most fewest")).is_some()
        && sentence.tokens.iter().filter_map(Token::place).all(is_state)
    {
        sentence.insert(first, Tag::Group("state".into()));
    }

    if let Some(noun) = sentence.first(|token| token.is("borough boroughs"))
        && !sentence.has(Token::is_place)
    {
        sentence.insert(noun, Tag::Place(Place::named("New York City")));
    }
}

/// "Leaving Ohio out" is "leaving out Ohio", and "in, like, Ohio" asks for nothing like it.
pub(super) fn join_particles(sentence: &mut Sentence) {
    for verb in sentence
        .all(|token| token.is("leave leaving take taking set setting put putting keep keeping"))
    {
        let object = (verb + 1..sentence.tokens.len()).take_while(|&at| {
            sentence[at].is_place() || sentence[at].is("the and") || sentence[at].is_group()
        });
        let Some(last) = object.last() else { continue };
        if let Some(particle) =
            sentence.just_after(last, |next| next.is("out aside") || next.folded == "out of")
        {
            sentence[verb].tag = Tag::Cue(Cue::Except);
            sentence.take(particle);
        }
    }
    // "Seattle without the rain" is a place like it.
    if let [place] = sentence.all(Token::is_place)[..]
        && let Some(word) = sentence.just_after(place, |next| next.is("without minus"))
        && sentence.after(word, |next| next.variable().is_some()).is_some()
        && !sentence.names_rows()
        && !sentence.seeks_alike()
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }
    // "We are moving out of Ohio" does not search Ohio.
    for word in sentence.all(|token| token.folded == "out of" && !token.opens_clause) {
        if sentence.seeks_alike()
            && sentence.just_after(word, |next| next.place().is_some_and(is_state)).is_some()
        {
            sentence[word].tag = Tag::Cue(Cue::Except);
        }
    }
    for word in sentence.all(|token| token.is("like")) {
        let is_hedge = word > 0 && sentence[word - 1].is("in near around than");
        // "What it's like there".
        let is_inquiry = sentence.just_before(word, |lead| lead.is("it its")).is_some()
            && sentence.is_led_by(word, "what whats");
        if is_hedge || is_inquiry {
            sentence[word].folded.clear();
        }
    }
}

/// In a search, "not as hot", "too hot" and "without the heat" all ask for somewhere cooler.
pub(super) fn invert_complaints(sentence: &mut Sentence) {
    // "As dry as Reno but not as hot" is a search too.
    let is_search = sentence.seeks_alike()
        || sentence.names_rows() && sentence.all(|token| token.is("as")).len() > 2;
    for index in sentence.all(|token| token.variable().is_some()) {
        let Some(own) = sentence[index].measure().cloned() else { continue };
        let denies = |word: &Token| word.is_cue(Cue::Not) || word.is("minus");
        let denial = sentence
            .before(index, denies)
            .filter(|&word| sentence.has_between(word, index, "as so the that quite too"));
        let has_benchmark = sentence.just_after(index, |next| next.is("as")).is_some();
        let is_graded = matches!(own.degree, Degree::Comparative | Degree::Superlative);
        let is_loathed =
            sentence.just_before(index, |word| LOATHING.contains(&&word.folded[..])).is_some();
        let is_complaint = is_search && (denial.is_some() || sentence.is_led_by(index, "too"));
        if (is_complaint || is_loathed && (is_search || sentence.has_cue(&[Cue::Where])))
            && !has_benchmark
            && !is_graded
        {
            sentence[index].tag = Tag::measure(&own.variable, Degree::Comparative, !own.high);
            denial.map(|word| sentence.take(word));
        }
    }
}

/// In "I live in Reno. Where is wetter than here?" the place belongs after "than".
fn point_at_earlier_place(sentence: &mut Sentence) {
    let is_pronoun = |token: &Token| token.is("here there it that home mine ours us");
    for word in sentence.all(|token| token.is("than like")) {
        if let Some(pronoun) = sentence.just_after(word, is_pronoun)
            && sentence
                .just_after(pronoun, |next| {
                    next.is("of in is was has had gets got does rains never")
                })
                .is_none()
            && let Some(place) = sentence.first(Token::is_place)
            && sentence.tokens[..=word].iter().skip(place + 1).any(|token| token.opens_sentence)
        {
            sentence[pronoun].tag = sentence.take(place);
        }
    }
}

/// "Twice the rain of Reno" and "twice as wet as Reno" are both "2 times wetter than Reno".
fn grade_multiples(sentence: &mut Sentence) {
    // "Half as wet" is "twice as dry".
    for half in sentence.all(|token| token.is("half")) {
        if sentence.just_after(half, |next| next.is("as")).is_some()
            && let Some(index) = sentence.after(half, |next| next.variable().is_some())
            && let Tag::Measure(measure) = &mut sentence[index].tag
        {
            measure.high = !measure.high;
            sentence[half].tag = Tag::Number(2.0, Some("times"));
        }
    }
    for times in sentence.all(|token| matches!(token.tag, Tag::Number(_, Some("times")))) {
        if let Some(index) = sentence.after(times, |next| next.variable().is_some())
            && let Some(word) = sentence.just_after(index, |next| next.is("of as"))
            && let Tag::Measure(measure) = &mut sentence[index].tag
        {
            measure.degree = Degree::Comparative;
            sentence[word].folded = "than".into();
        }
    }
}

/// In "the counties that changed more than Reno", change is a variable like any other.
fn grade_change(sentence: &mut Sentence) {
    if let Some(cue) = sentence.first(|token| token.is_cue(Cue::Change))
        && let Some(amount) = sentence.just_after(cue, |next| next.is("more less"))
        && sentence
            .after(amount, Token::is_place)
            .is_some_and(|place| sentence.is_led_by(place, "than"))
        && sentence.names_rows()
        && !sentence.has(|token| token.variable().is_some())
    {
        sentence.take(cue);
        sentence[amount].tag =
            Tag::measure("change", Degree::Comparative, sentence[amount].is("more"));
    }
}

/// "Colder then Boise", or "more cold that Boise".
fn mend_than(sentence: &mut Sentence) {
    for index in sentence.all(|token| token.is("of")) {
        if sentence.just_before(index, |word| word.is("more less")).is_some()
            && sentence.just_after(index, Token::is_number).is_some()
        {
            sentence[index].folded = "than".into();
        }
    }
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
    // So does "a drier Ann Arbor".
    if let Some(place) = sentence.first(Token::is_place)
        && let Some(article) = (0..place)
            .rfind(|&at| sentence[at].measure().is_none() && !sentence[at].is("and but slightly"))
        && sentence[article].is("a an")
        && sentence
            .after(article, |next| next.has_degree(Degree::Comparative))
            .is_some_and(|next| next < place)
        && !sentence.has(|token| token.is("than"))
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }

    // And "Ann Arbor, but drier".
    if let [place] = sentence.all(Token::is_place)[..]
        && sentence.tokens.get(place + 1).is_some_and(|next| next.is("but only"))
        && sentence.after(place, |next| next.has_degree(Degree::Comparative)).is_some()
        && sentence.before(place, |_| true).is_none()
        && !sentence.seeks_alike()
    {
        sentence.insert(place, Tag::Cue(Cue::Similar));
    }

    let [first, second] = sentence.all(Token::is_place)[..] else { return };
    let is_counterpart = |token: &Token| {
        token.is("equivalent counterpart twin analog analogue version")
            || token.folded == "answer to"
    };
    if second == first + 2
        && sentence[first + 1].is("of")
        && first > 0
        && sentence[first - 1].is("the")
        && !sentence.has(|token| token.measure().is_some())
    {
        sentence[first + 1].folded = "in".into();
        sentence.insert(first, Tag::Cue(Cue::Similar));
    } else if is_counterpart(&sentence[first + 1])
        && (second == first + 2 || sentence.is_led_by(second, "of to for"))
    {
        sentence.insert(first, Tag::Filler);
        sentence[first].folded = "in".into();
    }
}

//! Gives every word of a question a tag.
//!
//! At each word the longest match wins, of a place's name, a column's name and a phrase of the
//! vocabulary. Failing those it is a number, a value in one of the table's text columns, or unknown.

use std::ops::Range;

use landql_core::Result;
use landql_geo::places::{Division, Outline};

use super::columns::ColumnWords;
use super::mentions::{self, Mention};
use super::sentence::{Sentence, Token};
use super::{numbers, prose};
use crate::ask::compass::Compass;
use crate::ask::coordinates;
use crate::ask::form::{Place, Test};
use crate::ask::source::FactSource;
use crate::ask::vocabulary::{Cue, LONGEST_PHRASE, Tag, tag_of};
use crate::ask::words::{self, Word};

/// Marks between words that stand for words. The first that is found in a gap counts.
const SIGNS: [(&str, Tag); 11] = [
    (" ~ ", Tag::Cue(Cue::Relate)),
    (">=", Tag::Test(Test::AtLeast)),
    ("≥", Tag::Test(Test::AtLeast)),
    ("<=", Tag::Test(Test::AtMost)),
    ("≤", Tag::Test(Test::AtMost)),
    ("!=", Tag::Cue(Cue::Not)),
    ("->", Tag::Filler),
    (">", Tag::Test(Test::Above)),
    ("<", Tag::Test(Test::Below)),
    ("%", Tag::Cue(Cue::Share)),
    ("# ", Tag::Cue(Cue::Count)),
];

/// How many unknown words are looked for among a table's values.
const LOOKED_UP: usize = 3;

struct Tagger<'a> {
    words: &'a [Word<'a>],
    mentions: Vec<Mention>,
    columns: &'a ColumnWords,
}

pub(super) fn tag(text: &str, source: &FactSource) -> Result<Sentence> {
    let pairs: Vec<_> = coordinates::find(text).into_iter().map(|(span, _)| span).collect();
    let whole: Vec<_> = pairs
        .iter()
        .cloned()
        .chain(numbers::with_commas(text))
        .chain(numbers::after_top(text))
        .collect();
    let words = words::split(text, &whole);
    let columns = ColumnWords::new(&source.layout);
    let mentions = mentions::find(text, &words, &pairs, &columns, source);
    let tagger = Tagger { words: &words, mentions, columns: &columns };

    let mut tokens = Vec::new();
    let mut start = 0;
    while start < words.len() {
        let (length, tag) = tagger.tag_at(start, text);
        let (first, last) = (&words[start], &words[start + length - 1]);
        tokens.extend(signs(first, words[..start].last()));
        tokens.push(Token {
            tag,
            span: first.span.start..last.span.end,
            folded: phrase(&words[start..start + length]),
            possessive: last.possessive,
            opens_clause: opens_clause(first),
            opens_sentence: first.starts_sentence,
        });
        start += length;
    }

    let mut sentence = Sentence { text: text.into(), tokens };

    numbers::join_units(&mut sentence);
    numbers::find_ids(&mut sentence, &source.layout);
    find_values(&mut sentence, source)?;
    find_listed_counties(&mut sentence);
    prose::part_lead_ins(&mut sentence);
    Ok(sentence)
}

impl Tagger<'_> {
    /// The tag that starts at a word, with how many words it takes.
    fn tag_at(&self, start: usize, text: &str) -> (usize, Tag) {
        let mention = self.mentions.iter().find(|mention| mention.words.start == start);
        let place = mention.map(|found| (found.words.len(), Tag::Place(Place::named(&found.name))));

        let is_free = |end: usize| self.words.get(end - 1).is_some_and(Word::runs_on);
        let longest = (start + 2..=start + 2 * LONGEST_PHRASE).take_while(|&end| is_free(end));
        let mut ends = (start + 1..=longest.last().unwrap_or(start + 1)).rev();
        let known = ends.find_map(|end| Some((end - start, self.known(start..end)?)));

        match (place, known) {
            (Some(place), Some(known)) if known.0 > place.0 => known,
            (Some(place), Some(alias @ (_, Tag::Place(_)))) if alias.0 == place.0 => alias,
            (Some(found), _) | (None, Some(found)) => found,
            (None, None) => (1, numbers::tag(&self.words[start], text).unwrap_or(Tag::Unknown)),
        }
    }

    /// The tag of some words, if the table or the vocabulary has one.
    fn known(&self, words: Range<usize>) -> Option<Tag> {
        // "The city of Industry" is no phrase, as a place starts inside it and goes on.
        let is_cut = |mention: &Mention| {
            words.contains(&mention.words.start) && mention.words.end > words.end
        };
        if self.mentions.iter().any(is_cut) {
            return None;
        }

        let phrase = phrase(&self.words[words.clone()]);
        let next = self.words.get(words.end).filter(|next| next.runs_on());
        let listed = tag_of(&phrase).filter(|tag| {
            // "And under" ends one threshold, unless it starts another.
            if matches!(tag, Tag::TestAfter(_)) {
                let is_amount = |word: &Word| {
                    word.is_number()
                        || matches!(tag_of(&word.folded), Some(Tag::Number(..) | Tag::Unit(_)))
                };
                return self.words[..words.start].iter().any(is_amount)
                    && !next.is_some_and(|next| next.is_number() || next.is("than"));
            }
            let is_compass = phrase.strip_prefix("the ").and_then(Compass::named).is_some();
            !(is_compass && matches!(tag, Tag::Place(_))) || self.is_region(words.end - 1)
        });
        // Where an incidental word stands decides later whether it matters.
        let listed =
            listed.map(|tag| if let Tag::Incidental { .. } = tag { &Tag::Unknown } else { tag });
        self.columns.tag_of(&phrase, listed).or(listed.cloned())
    }

    /// Whether a point of the compass after "the" is a region, and not a side of some state.
    fn is_region(&self, index: usize) -> bool {
        let goes_on = self.words.get(index + 1).is_some_and(|next| {
            next.runs_on() && next.is("of side part half end east west central")
        });
        let leads_name = self.mentions.iter().any(|mention| mention.words.start == index + 1);
        let names_state =
            |mention: &Mention| Division::us_state(&mention.name.to_lowercase()).is_some();
        !goes_on
            && !leads_name
            && (self.words[index].is_capitalised() || !self.mentions.iter().any(names_state))
    }
}

fn phrase(words: &[Word]) -> String {
    words.iter().map(|word| &word.folded[..]).collect::<Vec<_>>().join(" ")
}

fn opens_clause(word: &Word) -> bool {
    word.starts_sentence
        || word.gap.contains([',', ';', '(', ')', '—', '…'])
        || word.gap.contains(" - ")
}

/// The token for a sign such as `>` before a word.
fn signs(word: &Word, previous: Option<&Word>) -> Option<Token> {
    // A % after a number is its unit.
    let is_share = !previous.is_some_and(Word::is_number);
    let (sign, tag) =
        SIGNS.iter().find(|(sign, _)| word.gap.contains(sign) && (*sign != "%" || is_share))?;
    let start = word.span.start.saturating_sub(word.gap.len()) + word.gap.find(sign)?;
    Some(Token {
        tag: tag.clone(),
        span: start..start + sign.len(),
        folded: (*sign).into(),
        possessive: false,
        opens_clause: false,
        opens_sentence: false,
    })
}

/// A word that is a value of a text column, such as `maize` or `plot_7`, stands for those rows. So
/// does a county's bare name, such as Maui.
fn find_values(sentence: &mut Sentence, source: &FactSource) -> Result<()> {
    let is_open = |token: &Token| matches!(token.tag, Tag::Unknown | Tag::Topic("agriculture"));
    for index in sentence.all(is_open).into_iter().take(LOOKED_UP) {
        let written = sentence.written(index, index).to_owned();
        let is_county = sentence[index].tag == Tag::Unknown
            && written.starts_with(char::is_uppercase)
            && !Outline::named(&format!("{} county", sentence[index].folded), "").is_empty();
        if is_county || source.column_with(&written)?.is_some() {
            sentence[index].tag = Tag::Place(Place::named(&written));
        }
    }
    Ok(())
}

/// In "Midland, Reeves and Loving", an everyday word with a capital is a county like the others.
fn find_listed_counties(sentence: &mut Sentence) {
    let is_open =
        |token: &Token| matches!(token.tag, Tag::Filler | Tag::Unknown) && !token.opens_sentence;
    for index in sentence.all(is_open) {
        let written = sentence.written(index, index).to_owned();
        let is_titled =
            written.starts_with(char::is_uppercase) && written.contains(char::is_lowercase);
        let is_listed = |(from, to)| {
            sentence.are_listed(from, to) && (from + 1 < to || sentence[to].opens_clause)
        };
        let pairs = [
            sentence.before(index, Token::is_place).map(|place| (place, index)),
            sentence.after(index, Token::is_place).map(|place| (index, place)),
        ];
        if is_titled
            && pairs.into_iter().flatten().any(is_listed)
            && !Outline::named(&format!("{} county", sentence[index].folded), "").is_empty()
        {
            sentence[index].tag = Tag::Place(Place::named(&written));
        }
    }
}

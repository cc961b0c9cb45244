//! The phrases of a question that the rules could not use, and what is known of them all the same.

use crate::ask::form::Form;
use crate::ask::grounding::numbers_in;
use crate::ask::vocabulary::{Cue, Degree, LONGEST_PHRASE, Tag, tag_of};
use crate::ask::words::{self, Word};

/// One run of unused words.
pub(super) struct Leftover<'a> {
    /// As written.
    pub text: &'a str,
    pub numbers: Vec<f64>,
    pub units: Vec<&'static str>,
    /// What the vocabulary has for any of its words.
    tags: Vec<&'static Tag>,
    /// Whether it has a capital that no start of a sentence explains.
    has_name: bool,
    /// Whether it stands just before a variable or a kind of row, as in "redlined tracts".
    qualifies: bool,
}

impl<'a> Leftover<'a> {
    /// `draft` is the rules' form for the question.
    pub fn all(question: &str, draft: &'a Form) -> Vec<Self> {
        let question = words::split(question, &[]);
        draft.unused.iter().map(|text| Self::new(text, &question)).collect()
    }

    fn new(text: &'a str, question: &[Word]) -> Self {
        let words = words::split(text, &[]);
        let tags = tags_in(&words);
        let mut numbers = numbers_in(text);
        let mut units = Vec::new();
        for tag in &tags {
            match tag {
                Tag::Number(value, unit) => {
                    numbers.push(*value);
                    units.extend(*unit);
                }
                Tag::Unit(unit) => units.push(*unit),
                _ => {}
            }
        }
        // Elsewhere "in" is no unit.
        if words.windows(2).any(|pair| pair[0].is_number() && pair[1].is("in")) {
            units.push("inches");
        }

        let is_own = |word: &Word| words.iter().any(|own| own.text == word.text);
        let is_name = |word: &Word| word.is_capitalised() && !word.starts_sentence && !word.is("i");
        let is_noun = |word: &Word| {
            matches!(tag_of(&word.folded), Some(Tag::Group(_) | Tag::Measure(_) | Tag::Topic(_)))
        };
        let qualifies = |pair: &[Word]| {
            words.last().is_some_and(|last| last.text == pair[0].text)
                && pair[1].runs_on()
                && is_noun(&pair[1])
        };
        Self {
            text,
            numbers,
            units,
            tags,
            has_name: question.iter().any(|word| is_own(word) && is_name(word)),
            qualifies: question.windows(2).any(qualifies),
        }
    }

    /// Whether it is known to mean what `ASK` cannot answer, as "snow" and "income" are. A model
    /// could only take it for something else.
    pub fn is_unanswerable(&self) -> bool {
        self.tags.contains(&&Tag::Unknown)
    }

    /// Whether the question would plainly be another without it.
    pub fn bears_meaning(&self) -> bool {
        let is_term = |tag: &&Tag| !matches!(tag, Tag::Filler | Tag::Cue(Cue::Judgement));
        self.tags.iter().any(is_term) || self.has_name || self.qualifies
    }

    /// For each word that negates, tests or compares, the fields of which one must show it.
    pub fn traces(&self) -> impl Iterator<Item = &'static [&'static str]> {
        self.tags.iter().filter_map(|tag| match tag {
            Tag::Cue(Cue::Not | Cue::Except) => Some(&["conditions", "except"][..]),
            Tag::Test(_) | Tag::TestAfter(_) => Some(&["conditions"]),
            Tag::Measure(measure)
                if matches!(measure.degree, Degree::Comparative | Degree::Superlative) =>
            {
                Some(&["conditions", "direction"])
            }
            _ => None,
        })
    }
}

/// The tag of the longest phrase at each word.
fn tags_in(words: &[Word]) -> Vec<&'static Tag> {
    // "40mm" is one word, whose letters are a unit.
    let is_digit = |letter: char| letter.is_ascii_digit() || " .".contains(letter);
    let letters: Vec<_> = words.iter().map(|word| word.folded.trim_start_matches(is_digit)).collect();

    let mut tags = Vec::new();
    let mut start = 0;
    while start < letters.len() {
        let mut ends = (start + 1..=letters.len().min(start + LONGEST_PHRASE)).rev();
        let longest = ends.find_map(|end| Some((end, tag_of(&letters[start..end].join(" "))?)));
        tags.extend(longest.map(|(_, tag)| tag));
        start = longest.map_or(start + 1, |(end, _)| end);
    }
    tags
}

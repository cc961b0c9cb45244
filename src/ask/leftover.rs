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
    /// Its words with a capital that no start of a sentence explains.
    pub names: Vec<String>,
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
        let is_name =
            |word: &Word| word.is_capitalised() && !word.is_upper_case() && !word.starts_sentence;
        let names = question.iter().filter(|word| is_own(word) && is_name(word));
        Self { text, numbers, units, tags, names: names.map(|word| word.text.into()).collect() }
    }

    /// Whether it is known to mean what `ASK` cannot answer, as "snow" and "income" are. A model
    /// could only take it for something else.
    pub fn is_unanswerable(&self) -> bool {
        self.tags.contains(&&Tag::Unknown)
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
    let letters: Vec<_> =
        words.iter().map(|word| word.folded.trim_start_matches(is_digit)).collect();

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

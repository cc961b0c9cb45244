//! The words of a question that the rules could not use, and what is known of them all the same.

use super::form::Form;
use super::grounding;
use super::vocabulary::{Cue, Degree, Tag, tag_of};
use super::words::{self, Word};

/// What a second reader is asked to make sense of.
pub(super) struct Leftovers {
    pub words: Vec<Leftover>,
    pub numbers: Vec<f64>,
}

pub(super) struct Leftover {
    /// As written.
    pub text: String,
    /// What the vocabulary has for it.
    pub tag: Option<&'static Tag>,
    /// Whether it has a capital that no start of a sentence explains.
    pub is_name: bool,
    /// Whether it stands just before a variable or a kind of row, as in "redlined tracts".
    qualifies: bool,
}

impl Leftovers {
    /// `draft` is the rules' form for the question.
    pub fn of(question: &str, draft: &Form) -> Self {
        let all = words::split(question, &[]);
        let mut leftovers = Self { words: Vec::new(), numbers: Vec::new() };
        for run in &draft.unused {
            leftovers.numbers.extend(grounding::numbers_in(run));
            for word in words::split(run, &[]).iter().filter(|word| !word.is_number()) {
                match tag_of(&word.folded) {
                    Some(Tag::Number(value, _)) => leftovers.numbers.push(*value),
                    Some(Tag::Filler | Tag::Unit(_)) => {}
                    _ => leftovers.words.push(Leftover::new(word, &all)),
                }
            }
        }
        leftovers
    }

    /// Whether one is known to mean what `ASK` cannot answer, as "snow" and "income" are. A model
    /// could only take it for something else.
    pub fn are_beyond_reading(&self) -> bool {
        self.words.iter().any(|word| word.tag == Some(&Tag::Unknown))
    }
}

impl Leftover {
    fn new(word: &Word, question: &[Word]) -> Self {
        let is_noun = |next: &Word| {
            let tag = tag_of(&next.folded);
            next.runs_on() && matches!(tag, Some(Tag::Group(_) | Tag::Measure(_) | Tag::Topic(_)))
        };
        let is_name = |same: &Word| {
            same.is_capitalised() && !same.starts_sentence && same.text.chars().count() > 1
        };

        let uses = || (0..question.len()).filter(|&index| question[index].folded == word.folded);
        Self {
            text: word.text.into(),
            tag: tag_of(&word.folded),
            is_name: uses().any(|index| is_name(&question[index])),
            qualifies: uses().any(|index| question.get(index + 1).is_some_and(is_noun)),
        }
    }

    pub fn negates(&self) -> bool {
        matches!(self.tag, Some(Tag::Cue(Cue::Not | Cue::Except)))
    }

    /// Whether it is a comparative or a superlative.
    pub fn compares(&self) -> bool {
        matches!(self.tag, Some(Tag::Measure(measure))
            if matches!(measure.degree, Degree::Comparative | Degree::Superlative))
    }

    /// Whether the question would plainly be another without it.
    pub fn bears_meaning(&self) -> bool {
        let is_term = self.tag.is_some_and(|tag| *tag != Tag::Cue(Cue::Judgement));
        is_term || self.is_name || self.qualifies
    }
}

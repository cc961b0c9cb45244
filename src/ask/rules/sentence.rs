//! A question as a row of tagged tokens, with ways to look about in it.

use std::ops::{Index, IndexMut, Range};

use crate::ask::form::Place;
use crate::ask::vocabulary::{Cue, Degree, Measure, Tag, tag_of};

/// One word, or several that have one meaning.
pub(super) struct Token {
    pub tag: Tag,
    /// Where it is in the question.
    pub span: Range<usize>,
    pub folded: String,
    pub possessive: bool,
    /// Whether punctuation comes before it, or nothing does.
    pub opens_clause: bool,
    pub opens_sentence: bool,
}

pub(super) struct Sentence {
    pub text: String,
    pub tokens: Vec<Token>,
}

impl Token {
    /// Whether it is one of some words, which have spaces between them.
    pub fn is(&self, choices: &str) -> bool {
        choices.split_whitespace().any(|word| word == self.folded)
    }

    pub fn is_filler(&self) -> bool {
        self.tag == Tag::Filler
    }

    pub fn is_cue(&self, cue: Cue) -> bool {
        self.tag == Tag::Cue(cue)
    }

    pub fn is_place(&self) -> bool {
        self.place().is_some()
    }

    pub fn is_group(&self) -> bool {
        matches!(self.tag, Tag::Group(_))
    }

    pub fn is_number(&self) -> bool {
        matches!(self.tag, Tag::Number(..))
    }

    /// Whether it is listed as something that is asked for and not answered, as "snow" is.
    pub fn is_unanswerable(&self) -> bool {
        self.tag == Tag::Unknown && tag_of(&self.folded) == Some(&Tag::Unknown)
    }

    pub fn has_degree(&self, degree: Degree) -> bool {
        self.measure().is_some_and(|measure| measure.degree == degree)
    }

    pub fn place(&self) -> Option<&Place> {
        if let Tag::Place(place) = &self.tag { Some(place) } else { None }
    }

    pub fn measure(&self) -> Option<&Measure> {
        if let Tag::Measure(measure) = &self.tag { Some(measure) } else { None }
    }

    /// The variable that it names, if any.
    pub fn variable(&self) -> Option<&str> {
        self.measure().map(|measure| &measure.variable[..]).filter(|name| !name.is_empty())
    }
}

impl Index<usize> for Sentence {
    type Output = Token;

    fn index(&self, index: usize) -> &Token {
        &self.tokens[index]
    }
}

impl IndexMut<usize> for Sentence {
    fn index_mut(&mut self, index: usize) -> &mut Token {
        &mut self.tokens[index]
    }
}

impl Sentence {
    /// Where the tokens that pass a test are.
    pub fn all(&self, test: impl Fn(&Token) -> bool) -> Vec<usize> {
        (0..self.tokens.len()).filter(|&index| test(&self[index])).collect()
    }

    pub fn first(&self, test: impl Fn(&Token) -> bool) -> Option<usize> {
        self.tokens.iter().position(test)
    }

    pub fn has(&self, test: impl Fn(&Token) -> bool) -> bool {
        self.tokens.iter().any(test)
    }

    pub fn has_cue(&self, cues: &[Cue]) -> bool {
        self.has(|token| cues.iter().any(|&cue| token.is_cue(cue)))
    }

    /// Whether any word may ask for places that are like another.
    pub fn seeks_alike(&self) -> bool {
        self.has(|token| token.is_cue(Cue::Similar) || token.is("like"))
    }

    /// The next token that is no filler, if it passes a test.
    pub fn after(&self, index: usize, test: impl Fn(&Token) -> bool) -> Option<usize> {
        let next = (index + 1..self.tokens.len()).find(|&next| !self[next].is_filler());
        next.filter(|&next| test(&self[next]))
    }

    /// The same, going back.
    pub fn before(&self, index: usize, test: impl Fn(&Token) -> bool) -> Option<usize> {
        let previous = (0..index).rfind(|&previous| !self[previous].is_filler());
        previous.filter(|&previous| test(&self[previous]))
    }

    /// The very next token, if no punctuation parts them and it passes a test.
    pub fn just_after(&self, index: usize, test: impl Fn(&Token) -> bool) -> Option<usize> {
        let next = self.tokens.get(index + 1)?;
        (!next.opens_clause && test(next)).then_some(index + 1)
    }

    /// The token just before, but for any article, if it passes a test.
    pub fn just_before(&self, index: usize, test: impl Fn(&Token) -> bool) -> Option<usize> {
        let previous = (0..index).rfind(|&previous| !self[previous].is("the a an"))?;
        (self.runs_on(previous, index) && test(&self[previous])).then_some(previous)
    }

    /// The tokens between the marks of punctuation on either side of one.
    pub fn clause(&self, index: usize) -> Range<usize> {
        let start = (0..=index).rfind(|&at| self[at].opens_clause).unwrap_or(0);
        let end = (index + 1..self.tokens.len()).find(|&at| self[at].opens_clause);
        start..end.unwrap_or(self.tokens.len())
    }

    /// Whether it asks for rows by a noun such as "counties", or by "where".
    pub fn names_rows(&self) -> bool {
        self.has(|token| token.is_group() || token.is_cue(Cue::Where))
    }

    /// Whether no punctuation stands between two tokens.
    pub fn runs_on(&self, from: usize, to: usize) -> bool {
        !self.tokens[from + 1..=to].iter().any(|token| token.opens_clause)
    }

    /// Whether any of some words is among the fillers that lead up to a token in its clause.
    pub fn is_led_by(&self, index: usize, choices: &str) -> bool {
        let mut fillers = (0..index)
            .rev()
            .take_while(|&previous| self[previous].is_filler() && !self[previous + 1].opens_clause);
        fillers.any(|previous| self[previous].is(choices))
    }

    /// Whether any of some words stands between two tokens.
    pub fn has_between(&self, from: usize, to: usize, choices: &str) -> bool {
        self.tokens[from + 1..to].iter().any(|token| token.is(choices))
    }

    /// Whether two tokens are neighbours in a list.
    pub fn are_listed(&self, from: usize, to: usize) -> bool {
        let joins = |token: &Token| token.is("and or nor the in to of");
        let between = &self.tokens[from + 1..to];
        between.iter().all(joins)
            && (between.is_empty() || self.has_between(from, to, "and or nor"))
    }

    /// Puts in a token for what the one now at `index` implies.
    pub fn insert(&mut self, index: usize, tag: Tag) {
        let span = self[index].span.clone();
        let token = Token { tag, span, folded: String::new(), possessive: false, ..self[index] };
        self[index].opens_clause = false;
        self[index].opens_sentence = false;
        self.tokens.insert(index, token);
    }

    /// Marks a token as used, and gives what it was.
    pub fn take(&mut self, index: usize) -> Tag {
        std::mem::replace(&mut self[index].tag, Tag::Filler)
    }

    /// Marks every token that passes a test as used, and says whether there was any.
    pub fn take_all(&mut self, test: impl Fn(&Token) -> bool) -> bool {
        let found = self.all(test);
        for &index in &found {
            self.take(index);
        }
        !found.is_empty()
    }

    pub fn take_cues(&mut self, cues: &[Cue]) -> bool {
        self.take_all(|token| cues.iter().any(|&cue| token.is_cue(cue)))
    }

    /// Some tokens as they were written.
    pub fn written(&self, first: usize, last: usize) -> &str {
        self.text[self[first].span.start..self[last].span.end].trim()
    }

    /// Each run of tokens that nothing has used.
    pub fn unused(&self) -> Vec<String> {
        let left = self.all(|token| !token.is_filler());
        let runs = left.chunk_by(|&a, &b| a + 1 == b && self.runs_on(a, b));
        runs.map(|run| self.written(run[0], run[run.len() - 1]).into()).collect()
    }
}

//! Splits a text into words, and tells everyday words from those that may be names.
//!
//! Lists of words are written as one string with spaces between.

use std::ops::Range;
use std::sync::LazyLock;

use ahash::AHashSet;
use landql_geo::places::fold;

static ORDINARY: LazyLock<AHashSet<&str>> =
    LazyLock::new(|| include_str!("ordinary.txt").split_whitespace().collect());

pub(crate) struct Word<'a> {
    pub span: Range<usize>,
    /// As written, without a possessive ending.
    pub text: &'a str,
    /// What stands between it and the word before.
    pub gap: &'a str,
    /// `text` as the gazetteer would have it.
    pub folded: String,
    pub possessive: bool,
    pub starts_sentence: bool,
}

/// The words of a text. Each of the spans in `whole` is one word, whatever is in it.
pub(crate) fn split<'a>(text: &'a str, whole: &[Range<usize>]) -> Vec<Word<'a>> {
    let inner = |letter: char| letter.is_alphanumeric() || "_.'’".contains(letter);
    let mut words = Vec::<Word>::new();
    let mut end = 0;
    while let Some(letter) = text[end..].find(char::is_alphanumeric).map(|found| end + found) {
        let span = whole.iter().find(|span| span.contains(&letter)).cloned().unwrap_or_else(|| {
            let run = text[letter..].split(|letter| !inner(letter)).next().unwrap_or_default();
            letter..letter + run.trim_end_matches(|last: char| !last.is_alphanumeric()).len()
        });
        let written = &text[span.clone()];
        let gap = &text[end.min(span.start)..span.start];
        let owner = ["'s", "’s", "'S", "’S"].iter().find_map(|ending| written.strip_suffix(ending));

        // The full stop of "St." or "D.C." ends no sentence.
        let starts_sentence = words.last().is_none_or(|last| {
            let shortened = last.text.contains('.')
                || last.is("saint sainte fort mount vs")
                || (last.is("no") && written == "of");
            gap.contains(['?', '!', '\n', ':']) || (gap.contains('.') && !shortened)
        });

        let text = owner.unwrap_or(written);
        end = span.end;
        let possessive = owner.is_some();
        words.push(Word { span, text, gap, folded: fold(text), possessive, starts_sentence });
    }
    words
}

impl Word<'_> {
    /// Whether it is one of some words, which have spaces between them.
    pub fn is(&self, choices: &str) -> bool {
        choices.split_whitespace().any(|word| word == self.folded)
    }

    pub fn is_capitalised(&self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    pub fn is_upper_case(&self) -> bool {
        !self.text.chars().any(char::is_lowercase)
    }

    pub fn is_number(&self) -> bool {
        self.text.starts_with(|letter: char| letter.is_ascii_digit())
    }

    /// Whether no punctuation parts it from the word before, so that both may be in one name.
    pub fn runs_on(&self) -> bool {
        !self.starts_sentence && self.gap.chars().all(|mark| " .-'’".contains(mark))
    }

    pub fn follows_comma(&self) -> bool {
        self.gap.trim_matches([' ', '.']) == ","
    }

    /// Whether it is everyday English.
    pub fn is_ordinary(&self) -> bool {
        self.is_number() || stems(&self.folded).any(|stem| ORDINARY.contains(&stem[..]))
    }
}

/// A word, and those that it may be an inflection of.
pub(crate) fn stems(word: &str) -> impl Iterator<Item = String> {
    const ENDINGS: [&str; 9] = ["s", "es", "ed", "ing", "er", "est", "ly", "y", "ness"];
    let bare = ENDINGS.iter().filter_map(|ending| Some((word.strip_suffix(ending)?, *ending)));
    let respelled = bare.filter(|(stem, _)| stem.len() >= 3).flat_map(|(stem, ending)| {
        // Undo the changes of spelling in "drier", "wetter" and "paved".
        let changed = match stem.as_bytes() {
            _ if ending == "s" => None,
            [.., b'i'] => Some(format!("{}y", &stem[..stem.len() - 1])),
            [.., a, b] if a == b => Some(stem[..stem.len() - 1].to_owned()),
            _ => Some(format!("{stem}e")),
        };
        [stem.to_owned()].into_iter().chain(changed)
    });
    [word.to_owned()].into_iter().chain(respelled)
}

/// Some words or sentences in their order, each once.
pub(crate) fn distinct(mut texts: Vec<String>) -> Vec<String> {
    let mut seen = AHashSet::new();
    texts.retain(|text| seen.insert(text.clone()));
    texts
}

//! Cuts a text into the word pieces of an uncased BERT model.

use ahash::AHashMap;

/// The lines of a model's `vocab.txt`, each with its number.
pub(super) struct Tokenizer {
    numbers: AHashMap<String, usize>,
    start: usize,
    end: usize,
    unknown: usize,
}

impl Tokenizer {
    /// Nothing if the vocabulary lacks BERT's own marks.
    pub fn new(vocabulary: &str) -> Option<Self> {
        let numbers: AHashMap<_, _> = vocabulary.lines().map(String::from).zip(0..).collect();
        Some(Self {
            start: *numbers.get("[CLS]")?,
            end: *numbers.get("[SEP]")?,
            unknown: *numbers.get("[UNK]")?,
            numbers,
        })
    }

    pub fn tokens(&self, text: &str) -> Vec<usize> {
        // The model knows no capitals or accents, and each mark of punctuation is a word to it.
        let mut spaced = String::new();
        for letter in deunicode::deunicode(text).to_lowercase().chars() {
            if letter.is_ascii_punctuation() {
                spaced.extend([' ', letter, ' ']);
            } else {
                spaced.push(letter);
            }
        }

        let mut tokens = vec![self.start];
        for word in spaced.split_whitespace() {
            tokens.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        tokens.push(self.end);
        tokens
    }

    /// The longest known start of an ASCII word, and so on with the rest.
    fn pieces(&self, word: &str) -> Option<Vec<usize>> {
        let mut pieces = Vec::new();
        let mut start = 0;
        while start < word.len() {
            let mark = if start == 0 { "" } else { "##" };
            let (end, number) = (start + 1..=word.len()).rev().find_map(|end| {
                let piece = format!("{mark}{}", &word[start..end]);
                Some((end, *self.numbers.get(&piece)?))
            })?;
            pieces.push(number);
            start = end;
        }
        Some(pieces)
    }
}

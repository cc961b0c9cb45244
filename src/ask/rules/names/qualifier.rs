//! Finds the state or the country after a name, as in "Hanover, NH" and "Flint in Michigan".

use std::ops::Range;

use landql_geo::places::{Division, DivisionKind, towns_named};

use super::{FEATURES_BEFORE, LOCATIVES, NameScanner};
use crate::ask::words::Word;

/// The most words in the name of a state or a country.
const LONGEST_QUALIFIER: usize = 4;

impl NameScanner<'_> {
    /// The words of a state, a country or both that start at `index`. `fits` says whether the
    /// name before them is found there.
    pub(super) fn qualifier(
        &self,
        index: usize,
        limit: usize,
        fits: &dyn Fn(&str) -> bool,
    ) -> Option<Range<usize>> {
        let word = self.words[..limit].get(index).filter(|_| !self.words[index - 1].possessive)?;
        let attached = word.follows_comma() || word.gap.trim() == "(";
        if !attached && !word.runs_on() {
            return None;
        }

        let with_country = |start: usize| {
            let (end, division) = self.division(start, limit)?;
            let country = self.division(end, limit).filter(|(_, next)| {
                next.kind == DivisionKind::Country
                    && division.kind != DivisionKind::Country
                    && !self.words[end].starts_sentence
            });
            Some((start..country.map_or(end, |(end, _)| end), division))
        };
        if let Some((words, division)) = with_country(index) {
            let everyday = self.are_ordinary(words.clone());
            let is_town = !towns_named(&self.folded(words.clone())).is_empty();
            // A foreign state's name may well be an everyday word, or a second town.
            let unmistakable =
                division.kind != DivisionKind::OtherState || (attached && !everyday && !is_town);
            let fits_name = || (attached || !everyday) && fits(&self.folded(words.clone()));
            return (unmistakable || fits_name()).then_some(words);
        }

        // A code that is also a word: "portland or seattle", but "is portland or wet".
        if word.is("or me ok oh hi id") && fits(&word.folded) {
            let next = self.words.get(index + 1)?;
            let goes_on = next.is("or")
                || (self.ordinary[index + 1]
                    && !next.is(LOCATIVES)
                    && !next.is("the is")
                    && !next.is(FEATURES_BEFORE)
                    && !self.stands_out(index + 1));
            return (goes_on || !word.is("or")).then_some(index..index + 1);
        }

        // "Flint in Michigan".
        let start = index + 1 + usize::from(self.words.get(index + 1)?.is("the"));
        let (words, _) = with_country(start).filter(|_| word.is("in of"))?;
        fits(&self.folded(words.clone())).then_some(words)
    }

    /// The state or country that starts at a word, and where it ends.
    pub(super) fn division(&self, start: usize, limit: usize) -> Option<(usize, Division)> {
        let run = self.run_length(start, limit);
        let mut ends = (start + 1..=limit.min(start + run.min(LONGEST_QUALIFIER))).rev();
        let (end, division) =
            ends.find_map(|end| Some((end, Division::named(&self.folded(start..end))?)))?;
        if !division.is_code {
            return Some((end, division));
        }

        // A code such as IN or ME may be a word. It needs capitals, or to end its phrase.
        let word = &self.words[start];
        let dated =
            |next: &Word| next.is("in") && self.words.get(end + 1).is_some_and(Word::is_number);
        let closes = self.words.get(end).is_none_or(|next| {
            // "In °F" and "in %" go on.
            (!next.runs_on() && !next.gap.contains(['°', '%'])) || dated(next)
        });
        let usual = division.kind != DivisionKind::Country || word.is("us usa uk");
        let meant = if self.case_matters && word.is_upper_case() {
            usual || !self.ordinary[start]
        } else {
            usual && (closes || !self.ordinary[start])
        };
        meant.then_some((end, division))
    }
}

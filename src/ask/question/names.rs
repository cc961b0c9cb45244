//! Picks out the stretches of a question that are, or may be meant as, names of places.

use std::ops::Range;

use landql_geo::places::{Division, DivisionKind, Outline, OutlineKind, fold, towns_named};
use landql_storage::Place;

use super::words::Word;
use crate::ask::intent::Intent;

/// The most words in a name, and in the state or country after it.
const LONGEST_NAME: usize = 8;
const LONGEST_QUALIFIER: usize = 4;

/// A town this large is recognised without a capital letter or a preposition.
const WELL_KNOWN: u32 = 50_000;

/// The same for a name of several everyday words, such as Little Rock.
const KNOWN_PHRASE: u32 = 10_000;

/// Words that make a name that of something else: the Colorado River is not Colorado.
const FEATURES_AFTER: &str = "river lake valley mountain mountains hills range county parish \
    township park national basin bay desert delta island islands peninsula canyon creek plateau \
    reservoir falls springs beach heights gorge strait province";
const FEATURES_BEFORE: &str = "lake mount fort port cape saint sainte san santa los las new";

pub(super) const LOCATIVES: &str = "in near at around round outside across nearby throughout";

/// How sure it is that some words are meant as a place.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    Weak,
    Likely,
    Sure,
}

/// A name, with the state or country that follows it.
pub(super) struct Name {
    pub words: Range<usize>,
    /// Both folded.
    pub name: String,
    pub qualifier: String,
    /// As the user spelled them, with a comma between.
    pub written: String,
    pub evidence: Evidence,
    /// Whether any place has the name.
    pub known: bool,
    pub people: u32,
}

pub(super) struct Scanner<'a> {
    text: &'a str,
    words: &'a [Word<'a>],
    /// Whether each word is everyday English, a term of the subject or a column's name.
    ordinary: Vec<bool>,
    /// Whether capitals say anything, as they do not in a title or in shouting.
    cased: bool,
    own: Vec<String>,
}

impl<'a> Scanner<'a> {
    pub fn new(
        text: &'a str,
        words: &'a [Word],
        own: &[Place],
        is_column: impl Fn(&Word) -> bool,
    ) -> Self {
        let ordinary = |word: &Word| word.is_ordinary() || Intent::knows(word) || is_column(word);
        let ordinary = Vec::from_iter(words.iter().map(ordinary));
        let inner = words.iter().zip(&ordinary).filter(|(word, ordinary)| {
            **ordinary && !word.starts_sentence && word.text.starts_with(char::is_alphabetic)
        });
        let (capital, small): (Vec<_>, Vec<_>) = inner.partition(|(word, _)| word.is_capitalised());
        let shouted = words.iter().all(Word::is_upper_case);
        let cased = !shouted && (capital.len() < 3 || 2 * small.len() > capital.len());
        Self {
            text,
            words,
            ordinary,
            cased,
            own: own.iter().map(|place| fold(&place.name)).collect(),
        }
    }

    /// The names among the words that `free` allows, in order.
    pub fn scan(&self, free: impl Fn(usize) -> bool) -> Vec<Name> {
        let mut names = Vec::new();
        let mut at = 0;
        while at < self.words.len() {
            let limit = (at..self.words.len()).take_while(|&at| free(at)).count();
            let found = (limit > 0).then(|| self.name_at(at, at + limit)).flatten();
            at = found.as_ref().map_or(at + 1, |name| name.words.end);
            names.extend(found);
        }
        names
    }

    fn name_at(&self, start: usize, limit: usize) -> Option<Name> {
        let is_call = self.words[start].is("point")
            && self.words.get(start + 1).is_some_and(|next| next.gap.contains('('));
        if is_call || self.follows(start, "hurricane") {
            return None;
        }
        let run = (start + 1..limit).take_while(|&at| self.words[at].runs_on()).count() + 1;
        let longest = start + run.min(LONGEST_NAME);
        let own = (start + 1..=limit.min(start + 3 * LONGEST_NAME))
            .rev()
            .find(|&end| self.own.contains(&self.folded(start..end)));
        let known = (start + 1..=longest).rev().find_map(|end| self.known(start..end, limit));
        if let Some(end) = own.filter(|&end| known.as_ref().is_none_or(|it| it.words.end <= end)) {
            let everyday = self.ordinary[start..end] == [true] && !self.stands_out(start);
            let evidence = if everyday { Evidence::Weak } else { Evidence::Sure };
            return Some(Name { evidence, known: true, ..self.name(start..end, end..end) });
        }
        let stretch = self.stretch(start, longest);
        match known {
            // A known name that is only the start of what is written would be the wrong place.
            Some(name) if name.words.end >= stretch || !name.qualifier.is_empty() => {
                Some(self.with_unknown_qualifier(name, limit))
            }
            _ if stretch > start => Some(self.unknown(start..stretch, limit)),
            _ => None,
        }
    }

    /// Where a name that starts here ends, to judge only by how it is written.
    fn stretch(&self, start: usize, longest: usize) -> usize {
        let first = &self.words[start];
        let strange = |at: usize| !self.ordinary[at];
        let prefixed = first.is(FEATURES_BEFORE)
            && start + 1 < longest
            && (strange(start + 1) || self.stands_out(start + 1))
            && (!first.is("new") || self.stands_out(start));
        let titled =
            self.stands_out(start) && !self.is_compass(start) && self.follows(start, LOCATIVES);
        let titled = titled && start + 1 < longest && self.stands_out(start + 1);
        if !(prefixed || strange(start) || titled) {
            return start;
        }
        // "The Gulf of Maine" is not Maine.
        let of_another = strange(start)
            && start + 2 < longest
            && self.words[start + 1].is("of")
            && self.stands_out(start)
            && self.stands_out(start + 2);
        let mut end = start + 1 + if of_another { 2 } else { usize::from(prefixed) };
        let is_state = |at: usize| {
            self.division(at, longest).is_some_and(|(_, it)| it.kind != DivisionKind::OtherState)
        };
        while end < longest && !self.words[end - 1].possessive && !is_state(end) {
            let word = &self.words[end];
            let lower_case_name = !self.words[end - 1].is_capitalised() || !self.cased;
            let feature = word.is(FEATURES_AFTER)
                && (lower_case_name || word.is_capitalised() || word.is("river county"));
            if !feature && !(self.stands_out(end) && (strange(end) || !strange(start))) {
                break;
            }
            end += 1;
        }
        end
    }

    fn known(&self, words: Range<usize>, limit: usize) -> Option<Name> {
        let name = self.folded(words.clone());
        let (towns, outlines) = (towns_named(&name), Outline::named(&name, ""));
        let division = Division::named(&name);
        if towns.is_empty() && outlines.is_empty() && division.is_none() {
            return None;
        }
        let fits = |qualifier: &str| {
            let parts = Vec::from_iter(qualifier.split(' '));
            towns.iter().any(|(town, _)| town.is_in(&parts))
                || !Outline::named(&name, qualifier).is_empty()
                || division.is_some_and(|it| it.towns[0].is_in(&parts))
        };
        let start = words.start;
        let single = words.len() == 1;
        let everyday = self.ordinary[words.clone()].iter().all(|&ordinary| ordinary);
        let is_state = outlines.iter().any(|outline| outline.kind == OutlineKind::State);
        let qualifier = self.qualifier(words.end, limit, &fits).filter(|after| {
            let fits = fits(&self.folded(after.clone()));
            let comma = self.words[words.end].follows_comma();
            match everyday {
                // "West Texas" is not the town of West.
                true if single && !comma && self.is_compass(start) => false,
                true if fits => {
                    comma || !single || self.stands_out(start) || self.follows(start, LOCATIVES)
                }
                true => comma && self.stands_out(start),
                false => fits || !is_state,
            }
        });
        let people = towns.first().map_or(0, |town| town.1);
        let located = self.follows(start, LOCATIVES);
        let is_code = division.is_some_and(|it| it.is_code) && towns.is_empty();
        let evidence = match () {
            () if qualifier.is_some() && !is_code => Evidence::Sure,
            () if is_code => self.code_alone(start, division?)?,
            // "The Southwest" is a region, but "southwest Kansas" is not.
            () if single && self.is_compass(start) => {
                let of = self.words.get(words.end).is_some_and(|next| next.is("of part corner"));
                let meant = self.follows(start, "the") && !of && !outlines.is_empty();
                meant.then_some(Evidence::Likely)?
            }
            () if !outlines.is_empty() && (!everyday || !single) => Evidence::Sure,
            () if everyday
                && words
                    .clone()
                    .all(|at| self.stands_out(at) || self.words[at].is("of or the"))
                && self.stands_out(start) =>
            {
                if located || !single {
                    Evidence::Likely
                } else {
                    Evidence::Weak
                }
            }
            () if everyday => (!single && people >= KNOWN_PHRASE).then_some(Evidence::Weak)?,
            () if self.stands_out(start) || located || people >= WELL_KNOWN => Evidence::Likely,
            () if division.is_some_and(|it| it.kind == DivisionKind::Country) => Evidence::Likely,
            () => Evidence::Weak,
        };
        let after = qualifier.filter(|_| !is_code).unwrap_or(words.end..words.end);
        Some(Name { evidence, known: true, people, ..self.name(words, after) })
    }

    /// Whether an abbreviation with no town before it, as in "rainfall in VT", is a place.
    fn code_alone(&self, at: usize, division: Division) -> Option<Evidence> {
        let usual = division.kind == DivisionKind::UsState || self.words[at].is("us usa uk");
        let marked = self.cased && self.words[at].is_upper_case();
        let bare = !self.ordinary[at]
            && (self.follows(at, LOCATIVES) || self.follows(at, "the of is for about vs and than"));
        let is_unit = at > 0 && self.words[at - 1].is_number();
        (usual && (marked || bare) && !is_unit).then_some(Evidence::Likely)
    }

    fn unknown(&self, words: Range<usize>, limit: usize) -> Name {
        let (start, end) = (words.start, words.end);
        let after = self.qualifier(end, limit, &|_| false).unwrap_or(end..end);
        let is_feature = words.len() > 1
            && (self.words[start].is(FEATURES_BEFORE) || self.words[end - 1].is(FEATURES_AFTER));
        let evidence = match () {
            () if is_feature || !after.is_empty() => Evidence::Sure,
            () if self.stands_out(start) && !self.words[start].is_upper_case() => Evidence::Likely,
            () => Evidence::Weak,
        };
        Name { evidence, ..self.name(words, after) }
    }

    /// "Springfield, Freedonia" must not become Springfield.
    fn with_unknown_qualifier(&self, name: Name, limit: usize) -> Name {
        let (start, end) = (name.words.start, name.words.end);
        let is_qualifier = end < limit
            && name.qualifier.is_empty()
            && name.evidence > Evidence::Weak
            && self.words[end].follows_comma()
            && !self.ordinary[end]
            && self.words.get(end + 1).is_none_or(|next| !next.is("the its"))
            && (end + 1..=limit.min(end + LONGEST_NAME))
                .all(|to| self.known(end..to, limit).is_none());
        if is_qualifier {
            Name { evidence: Evidence::Sure, ..self.name(start..end, end..end + 1) }
        } else {
            name
        }
    }

    /// The words of a state, a country or both that stand after a name.
    fn qualifier(
        &self,
        at: usize,
        limit: usize,
        fits: &dyn Fn(&str) -> bool,
    ) -> Option<Range<usize>> {
        let word = self.words[..limit].get(at).filter(|_| !self.words[at - 1].possessive)?;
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
            Some((start..country.map_or(end, |found| found.0), division))
        };
        if let Some((words, division)) = with_country(at) {
            let everyday = self.ordinary[words.clone()].iter().all(|&ordinary| ordinary);
            let is_town = !towns_named(&self.folded(words.clone())).is_empty();
            let unmistakable = match division.kind {
                DivisionKind::OtherState => attached && !everyday && !is_town,
                _ => true,
            };
            return (unmistakable
                || ((attached || !everyday) && fits(&self.folded(words.clone()))))
            .then_some(words);
        }
        // A code that is also a word: "portland or seattle", but "is portland or wet".
        if word.is("or me ok oh hi id") && fits(&word.folded) {
            let next = self.words.get(at + 1)?;
            let goes_on = next.is("or")
                || (self.ordinary[at + 1]
                    && !next.is(LOCATIVES)
                    && !next.is("the is")
                    && !next.is(FEATURES_BEFORE)
                    && !self.stands_out(at + 1));
            return (goes_on || !word.is("or")).then_some(at..at + 1);
        }
        let start = at + 1 + usize::from(self.words.get(at + 1)?.is("the"));
        let (words, _) = with_country(start).filter(|_| word.is("in"))?;
        fits(&self.folded(words.clone())).then_some(words)
    }

    /// The state or country that starts at a word, and where it ends.
    fn division(&self, start: usize, limit: usize) -> Option<(usize, Division)> {
        let run = (start + 1..limit).take_while(|&at| self.words[at].runs_on()).count() + 1;
        let mut ends = (start + 1..=limit.min(start + run.min(LONGEST_QUALIFIER))).rev();
        let (end, division) =
            ends.find_map(|end| Some((end, Division::named(&self.folded(start..end))?)))?;
        let (word, next) = (&self.words[start], self.words.get(end));
        let dated =
            |next: &Word| next.is("in") && self.words.get(end + 1).is_some_and(Word::is_number);
        let closes = next.is_none_or(|next| !next.runs_on() || dated(next));
        let usual = division.kind != DivisionKind::Country || word.is("us usa uk");
        let meant = match () {
            () if !division.is_code => true,
            () if self.cased && word.is_upper_case() => usual || !self.ordinary[start],
            () => usual && (closes || !self.ordinary[start]),
        };
        meant.then_some((end, division))
    }

    fn name(&self, words: Range<usize>, qualifier: Range<usize>) -> Name {
        let mut written = self.written(words.clone()).to_owned();
        if !qualifier.is_empty() {
            written += &format!(", {}", self.written(qualifier.clone()));
        }
        Name {
            words: words.start..qualifier.end,
            name: self.folded(words),
            qualifier: self.folded(qualifier),
            written,
            evidence: Evidence::Weak,
            known: false,
            people: 0,
        }
    }

    /// Without the last word's possessive ending.
    fn written(&self, words: Range<usize>) -> &str {
        let words = &self.words[words];
        let ends = words.first().zip(words.last());
        ends.map_or("", |(first, last)| {
            &self.text[first.span.start..last.span.start + last.text.len()]
        })
    }

    fn folded(&self, words: Range<usize>) -> String {
        fold(self.written(words))
    }

    /// Whether a word has a capital that the start of a sentence does not explain.
    fn stands_out(&self, at: usize) -> bool {
        let word = &self.words[at];
        self.cased && word.is_capitalised() && !word.starts_sentence && !word.is("i im ive id")
    }

    fn follows(&self, at: usize, any: &str) -> bool {
        at > 0 && self.words[at].runs_on() && self.words[at - 1].is(any)
    }

    fn is_compass(&self, at: usize) -> bool {
        super::mentions::compass(&self.words[at]).is_some()
    }
}

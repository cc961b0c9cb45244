//! Picks out the stretches of a question that are, or may be meant as, names of places.
//!
//! Many towns are named with everyday words, so being in the gazetteer proves little. Each
//! candidate is graded by its capitals, the word before it, its size, and any state after it.
//! Names that the gazetteer lacks are candidates too, so that they can be refused by name.

mod qualifier;

use std::ops::Range;

use landql_geo::places::{Division, DivisionKind, Outline, OutlineKind, fold, towns_named};
use landql_storage::Place;

use crate::ask::compass::Compass;
use crate::ask::vocabulary::{self, Tag};
use crate::ask::words::Word;

/// The most words in a name.
const LONGEST_NAME: usize = 8;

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
pub(super) struct PlaceName {
    /// This and the qualifier are folded.
    pub name: String,
    pub qualifier: String,
    /// As the user spelled them, with a comma between.
    pub written: String,
}

/// Some words that may be a place.
pub(super) struct Candidate {
    pub words: Range<usize>,
    pub place: PlaceName,
    pub evidence: Evidence,
    /// Whether any place has the name.
    pub known: bool,
    pub population: u32,
}

/// What the gazetteer has under one name.
struct Namesakes {
    /// Of the likeliest town, or 0.
    population: u32,
    has_outline: bool,
    is_country: bool,
}

pub(super) struct NameScanner<'a> {
    text: &'a str,
    words: &'a [Word<'a>],
    /// Whether each word is everyday English, a term of the subject or a column's name.
    ordinary: Vec<bool>,
    /// Whether capitals say anything, as they do not in a title or in shouting.
    case_matters: bool,
    /// The folded names of the user's own places.
    user_places: Vec<String>,
}

impl<'a> NameScanner<'a> {
    pub fn new(
        text: &'a str,
        words: &'a [Word],
        user_places: &[Place],
        is_column: impl Fn(&Word) -> bool,
    ) -> Self {
        let is_ordinary =
            |word: &Word| word.is_ordinary() || vocabulary::knows(word) || is_column(word);
        let ordinary: Vec<bool> = words.iter().map(is_ordinary).collect();

        // In a title, everyday words have capitals in the middle of a sentence.
        let inner = words.iter().zip(&ordinary).filter(|(word, ordinary)| {
            **ordinary && !word.starts_sentence && word.text.starts_with(char::is_alphabetic)
        });
        let (capital, small): (Vec<_>, Vec<_>) = inner.partition(|(word, _)| word.is_capitalised());
        let shouted = words.iter().all(Word::is_upper_case);
        let case_matters = !shouted && (capital.len() < 3 || 2 * small.len() > capital.len());

        Self {
            text,
            words,
            ordinary,
            case_matters,
            user_places: user_places.iter().map(|place| fold(&place.name)).collect(),
        }
    }

    /// The names among the words that `free` allows, in order.
    pub fn scan(&self, free: impl Fn(usize) -> bool) -> Vec<Candidate> {
        let mut names = Vec::new();
        let mut index = 0;
        while index < self.words.len() {
            let limit =
                (index..self.words.len()).find(|&index| !free(index)).unwrap_or(self.words.len());
            if index < limit
                && let Some(name) = self.name_at(index, limit)
            {
                index = name.words.end;
                names.push(name);
            } else {
                index += 1;
            }
        }
        names
    }

    /// The candidate that starts at a word, and ends by `limit`.
    fn name_at(&self, start: usize, limit: usize) -> Option<Candidate> {
        // `POINT(` starts coordinates, and the word after "hurricane" names a storm.
        let is_call = self.words[start].is("point")
            && self.words.get(start + 1).is_some_and(|next| next.gap.contains('('));
        if is_call || self.follows(start, "hurricane") {
            return None;
        }

        // The longest match wins, and the user's own place wins a tie.
        let longest = start + self.run_length(start, limit).min(LONGEST_NAME);
        let user_end = (start + 1..=limit.min(start + 3 * LONGEST_NAME))
            .rev()
            .find(|&end| self.user_places.contains(&self.folded(start..end)));
        let known = (start + 1..=longest).rev().find_map(|end| self.known(start..end, limit));
        if let Some(end) = user_end
            && known.as_ref().is_none_or(|name| name.words.end <= end)
        {
            let everyday = self.ordinary[start..end] == [true] && !self.stands_out(start);
            let evidence = if everyday { Evidence::Weak } else { Evidence::Sure };
            return Some(Candidate { evidence, known: true, ..self.name(start..end, end..end) });
        }

        let apparent_end = self.apparent_end(start, longest);
        match known {
            // A known name that is only the start of what is written would be the wrong place.
            Some(name) if name.words.end >= apparent_end || !name.place.qualifier.is_empty() => {
                Some(self.with_unknown_qualifier(name, limit))
            }
            _ if apparent_end > start => Some(self.unknown(start..apparent_end, limit)),
            _ => None,
        }
    }

    /// Where a name that starts here ends, to judge only by how it is written.
    fn apparent_end(&self, start: usize, longest: usize) -> usize {
        let first = &self.words[start];
        let is_unusual = |index: usize| !self.ordinary[index];
        // "Lake Zork", or "in Happy Valley".
        let prefixed = first.is(FEATURES_BEFORE)
            && start + 1 < longest
            && (is_unusual(start + 1) || self.stands_out(start + 1))
            && (!first.is("new") || self.stands_out(start));
        let titled = self.stands_out(start)
            && !self.is_compass(start)
            && self.follows(start, LOCATIVES)
            && start + 1 < longest
            && self.stands_out(start + 1);
        // "Sketch Baton Rouge" starts with a verb.
        let is_word = first.starts_sentence && vocabulary::tag_of(&first.folded).is_some();
        if !(prefixed || (is_unusual(start) && !is_word) || titled) {
            return start;
        }

        // "The Gulf of Maine" is not Maine.
        let of_another = is_unusual(start)
            && start + 2 < longest
            && self.words[start + 1].is("of")
            && self.stands_out(start)
            && self.stands_out(start + 2);
        let mut end = start + 1 + if of_another { 2 } else { usize::from(prefixed) };

        // It goes on over features and capitalised words, up to a state or a possessive.
        let is_state = |index: usize| {
            self.division(index, longest)
                .is_some_and(|(_, division)| division.kind != DivisionKind::OtherState)
        };
        while end < longest && !self.words[end - 1].possessive && !is_state(end) {
            let word = &self.words[end];
            let lower_case_name = !self.words[end - 1].is_capitalised() || !self.case_matters;
            let feature = word.is(FEATURES_AFTER)
                && (lower_case_name || word.is_capitalised() || word.is("river county"));
            // "New York State" and "San Diego NDVI" end at their terms.
            let is_term = vocabulary::tag_of(&word.folded).is_some_and(Tag::is_term);
            let is_titled = first.is_capitalised()
                && self.stands_out(end)
                && (is_unusual(end) || !is_unusual(start));
            if !feature && (!is_titled || is_term) {
                break;
            }
            end += 1;
        }
        end
    }

    /// The candidate for some words that the gazetteer has, unless they are plainly no place here.
    fn known(&self, words: Range<usize>, limit: usize) -> Option<Candidate> {
        let name = self.folded(words.clone());
        let towns = towns_named(&name);
        let outlines = Outline::named(&name, "");
        let division = Division::named(&name);
        if towns.is_empty() && outlines.is_empty() && division.is_none() {
            return None;
        }

        let fits = |qualifier: &str| {
            let parts: Vec<_> = qualifier.split(' ').collect();
            towns.iter().any(|(town, _)| town.is_in(&parts))
                || !Outline::named(&name, qualifier).is_empty()
                || division.is_some_and(|division| division.towns[0].is_in(&parts))
        };
        let start = words.start;
        let single = words.len() == 1;
        let everyday = self.are_ordinary(words.clone());
        let is_state = outlines.iter().any(|outline| outline.kind == OutlineKind::State);
        let qualifier = self.qualifier(words.end, limit, &fits).filter(|after| {
            let fits = fits(&self.folded(after.clone()));
            let comma = self.words[words.end].follows_comma();
            if !fits && !comma && self.words[after.start].text == "in" {
                // "Which county is Truckee in?"
                false
            } else if !everyday {
                // "Ohio, Texas" is two states, and "Kansas, Oklahoma and Texas" three.
                let is_listed = self.is_in_list(start..after.end);
                // "Reno, Chicago, New York" is three places.
                let is_next = comma && is_listed && !fits && !self.words[words.end].is_upper_case();
                (!is_state && !is_next) || (fits && !is_listed)
            } else if single && !comma && self.is_compass(start) {
                // "West Texas" is not the town of West.
                false
            } else if fits {
                comma || !single || self.stands_out(start) || self.follows(start, LOCATIVES)
            } else {
                comma && self.stands_out(start)
            }
        });

        let population = towns.first().map_or(0, |&(_, population)| population);
        let code = division.filter(|division| division.is_code && towns.is_empty());
        let qualifier = qualifier.filter(|_| code.is_none());
        let evidence = if let Some(code) = code {
            self.code_alone(start, code)?
        } else if qualifier.is_some() {
            Evidence::Sure
        } else {
            let is_country =
                division.is_some_and(|division| division.kind == DivisionKind::Country);
            let namesakes = Namesakes { population, has_outline: !outlines.is_empty(), is_country };
            self.name_alone(words.clone(), &namesakes)?
        };
        let after = qualifier.unwrap_or(words.end..words.end);
        Some(Candidate { evidence, known: true, population, ..self.name(words, after) })
    }

    /// Whether a known name with no state or country after it is a place.
    fn name_alone(&self, mut words: Range<usize>, namesakes: &Namesakes) -> Option<Evidence> {
        let start = words.start;
        let single = words.len() == 1;
        let everyday = self.are_ordinary(words.clone());
        let located = self.follows(start, LOCATIVES);

        // "The Southwest" is a region, but "southwest Kansas" is not.
        if single && self.is_compass(start) {
            let of = self.words.get(words.end).is_some_and(|next| next.is("of part corner"));
            let is_alone = self.words.get(words.end).is_some_and(|next| next.is("only"));
            let meant = (self.follows(start, "the") || is_alone) && !of && namesakes.has_outline;
            return meant.then_some(Evidence::Likely);
        }
        if namesakes.has_outline && (!everyday || !single || self.stands_out(start)) {
            return Some(Evidence::Sure);
        }

        let is_likely = if everyday {
            let capitalised = self.stands_out(start)
                && words.all(|index| self.stands_out(index) || self.words[index].is("of or the"));
            if !capitalised {
                return (!single && namesakes.population >= KNOWN_PHRASE).then_some(Evidence::Weak);
            }
            located || !single
        } else {
            self.stands_out(start)
                || located
                || namesakes.population >= WELL_KNOWN
                || namesakes.is_country
        };
        Some(if is_likely { Evidence::Likely } else { Evidence::Weak })
    }

    /// Whether an abbreviation with no town before it, as in "rainfall in VT", is a place.
    fn code_alone(&self, index: usize, division: Division) -> Option<Evidence> {
        let usual = division.kind == DivisionKind::UsState || self.words[index].is("us usa uk");
        let marked = self.case_matters && self.words[index].is_upper_case();
        let is_last = self.words.get(index + 1).is_none_or(|next| !next.runs_on());
        let bare = !self.ordinary[index]
            || (self.follows(index, "in") && (is_last || self.words[index].is("co mi")));
        let is_unit =
            index > 0 && self.words[index - 1].is_number() && self.words[index].is("in mi");
        (usual && (marked || bare) && !is_unit).then_some(Evidence::Likely)
    }

    /// The candidate for some words that the gazetteer lacks.
    fn unknown(&self, words: Range<usize>, limit: usize) -> Candidate {
        let Range { start, end } = words;
        // The "me" of "excuse me" is no state.
        let is_word = |after: &Range<usize>| {
            self.ordinary[after.start]
                && !self.words[after.start].is_capitalised()
                && after.len() == 1
        };
        let after = self.qualifier(end, limit, &|_| false).filter(|after| !is_word(after));
        let after = after.unwrap_or(end..end);
        let is_feature = words.len() > 1
            && (self.words[start].is(FEATURES_BEFORE) || self.words[end - 1].is(FEATURES_AFTER));
        let evidence = if is_feature || !after.is_empty() {
            Evidence::Sure
        } else if self.stands_out(start) && !self.words[start].is_upper_case() {
            Evidence::Likely
        } else {
            Evidence::Weak
        };
        Candidate { evidence, ..self.name(words, after) }
    }

    /// "Springfield, Freedonia" must not become Springfield.
    fn with_unknown_qualifier(&self, name: Candidate, limit: usize) -> Candidate {
        let Range { start, end } = name.words;
        let is_qualifier = end < limit
            && name.place.qualifier.is_empty()
            && name.evidence > Evidence::Weak
            && self.words[end].follows_comma()
            && !self.ordinary[end]
            && vocabulary::tag_of(&self.words[end].folded).is_none()
            && (self.words[end].is_capitalised() || !self.words[start].is_capitalised())
            && Outline::named(&format!("{} county", self.words[end].folded), "").is_empty()
            && self.words.get(end + 1).is_none_or(|next| !next.is("the its"))
            && (end + 1..=limit.min(end + LONGEST_NAME))
                .all(|to| self.known(end..to, limit).is_none());
        if is_qualifier {
            Candidate { evidence: Evidence::Sure, ..self.name(start..end, end..end + 1) }
        } else {
            name
        }
    }

    /// A candidate with no evidence for it yet.
    fn name(&self, words: Range<usize>, qualifier: Range<usize>) -> Candidate {
        let mut written = self.written(words.clone()).to_owned();
        if !qualifier.is_empty() {
            written += &format!(", {}", self.written(qualifier.clone()));
        }
        Candidate {
            words: words.start..qualifier.end,
            place: PlaceName {
                name: self.folded(words),
                qualifier: self.folded(qualifier),
                written,
            },
            evidence: Evidence::Weak,
            known: false,
            population: 0,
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

    /// How many words from `start` have no punctuation between them. It is at least 1.
    fn run_length(&self, start: usize, limit: usize) -> usize {
        1 + (start + 1..limit).take_while(|&index| self.words[index].runs_on()).count()
    }

    fn are_ordinary(&self, words: Range<usize>) -> bool {
        self.ordinary[words].iter().all(|&ordinary| ordinary)
    }

    /// Whether a word has a capital that the start of a sentence does not explain.
    fn stands_out(&self, index: usize) -> bool {
        let word = &self.words[index];
        self.case_matters
            && word.is_capitalised()
            && !word.starts_sentence
            && !word.is("i im ive id")
    }

    fn follows(&self, index: usize, choices: &str) -> bool {
        index > 0 && self.words[index].runs_on() && self.words[index - 1].is(choices)
    }

    /// Whether a list of names goes on before or after some words.
    fn is_in_list(&self, words: Range<usize>) -> bool {
        let goes_on = |next: &Word| next.follows_comma() || next.is("and or vs");
        self.words[words.start].follows_comma() || self.words.get(words.end).is_some_and(goes_on)
    }

    fn is_compass(&self, index: usize) -> bool {
        Compass::named(&self.words[index].folded).is_some()
    }
}

//! Settles which of a question's names and coordinates are the places that it asks about.
//!
//! Coordinates and sure names are places. So is the best name, if there are no coordinates. A
//! doubtful name joins them only if the words between tie it to one, as "than" and "and" do.

use std::ops::Range;

use super::compass::Compass;
use super::names::{Candidate, Evidence, LOCATIVES, PlaceName};
use crate::ask::coordinates::AnglePair;
use crate::ask::words::Word;

/// Words that set one place against another whatever else is said, and words that may.
const AGAINST: &str = "than vs versus";
const JOINS: &str = "and or with to from like as against";

/// A town this large counts as a second place even if nothing links it to the first.
const FAMOUS: u32 = 100_000;

const KM_A_MILE: f64 = 1.609344;

pub(crate) enum MentionKind {
    Coordinates(AnglePair),
    Named(PlaceName),
}

/// The words of a question that stand for one place.
pub(crate) struct Mention {
    pub words: Range<usize>,
    pub kind: MentionKind,
    /// As in "eastern Oregon" or "north of Denver".
    pub side: Option<Compass>,
    /// As in "50 km north of Denver".
    pub km_away: Option<f64>,
    /// Whether the word "state" goes with it.
    pub is_state: bool,
}

/// The places, in order. A name that is not known is kept wherever it seems to be meant as a place,
/// so that it is refused and the question is not answered for the rest alone.
pub(super) fn select(
    words: &[Word],
    names: Vec<Candidate>,
    pairs: Vec<(usize, AnglePair)>,
    compares: bool,
) -> Vec<Mention> {
    let is_firm = |name: &Candidate| name.known && name.evidence > Evidence::Weak;
    let mut certain: Vec<_> = pairs.iter().map(|&(index, _)| index..index + 1).collect();
    if certain.is_empty() {
        let best = names.iter().max_by_key(|name| {
            let located = name.words.start > 0 && words[name.words.start - 1].is(LOCATIVES);
            (is_firm(name), name.evidence, name.known, located, name.population)
        });
        certain.extend(best.map(|name| name.words.clone()));
    }
    for name in &names {
        if name.evidence == Evidence::Sure || (is_firm(name) && name.population >= FAMOUS) {
            certain.push(name.words.clone());
        }
    }
    certain.sort_by_key(|words| words.start);
    certain.dedup();

    // Once there are two places, a stray word beside one of them is not a third.
    let compares = compares && certain.len() < 2;
    let mut mentions = Vec::new();
    for name in names {
        let is_tied = |place| goes_with(words, &name, place, compares);
        if certain.contains(&name.words) || certain.iter().any(is_tied) {
            mentions.push(Mention::new(words, name.words, MentionKind::Named(name.place)));
        }
    }
    for (index, pair) in pairs {
        mentions.push(Mention::new(words, index..index + 1, MentionKind::Coordinates(pair)));
    }
    mentions.sort_by_key(|mention| mention.words.start);
    mentions
}

/// Whether a doubtful name is tied to a place in such a way that it must be one too.
fn goes_with(words: &[Word], name: &Candidate, place: &Range<usize>, compares: bool) -> bool {
    let comes_first = name.words.start < place.start;
    let between =
        if comes_first { name.words.end..place.start } else { place.end..name.words.start };
    let between: Vec<_> = words[between].iter().filter(|word| !word.is("the")).collect();
    let before = words[..name.words.start].iter().rfind(|word| !word.is("the"));
    let follows = |choices| before.is_some_and(|word| word.is(choices));
    let likely = name.evidence > Evidence::Weak;
    let has = |choices| between.iter().any(|word| word.is(choices));

    // The weaker the evidence for the name, the plainer the tie must be.
    match between[..] {
        [] => likely,
        [only] if only.is(AGAINST) => true,
        [only] if only.is(JOINS) => likely || name.known || compares,
        [only] if only.is("in") && comes_first => {
            follows("near at around outside")
                || ((likely || name.known) && follows("is of about describe"))
                || (likely && (name.known || follows("in")))
        }
        _ if !comes_first && follows(AGAINST) => true,
        _ if likely && name.known => has(AGAINST) || has(JOINS) || follows(LOCATIVES),
        _ if likely => has(AGAINST) || follows(LOCATIVES) || (compares && has(JOINS)),
        // "Is zork wetter than Denver?"
        _ => comes_first && has(AGAINST) && follows("is does was") && name.words.start == 1,
    }
}

impl Mention {
    /// Takes in the words round a place that narrow it or move it.
    fn new(words: &[Word], mut span: Range<usize>, kind: MentionKind) -> Self {
        let before = |index: usize| words[..index].last();
        let follows = |index, choices| before(index).is_some_and(|word| word.is(choices));

        // "Washington state", or "the state of Washington".
        let state_after =
            words.get(span.end).is_some_and(|next| next.is("state") && next.runs_on());
        let is_state =
            state_after || (follows(span.start, "of") && follows(span.start - 1, "state"));
        span.end += usize::from(state_after);

        // Step back over "part of the" to where a point of the compass would end.
        let mut start = span.start - usize::from(follows(span.start, "the"));
        let has_of = follows(start, "of");
        if has_of {
            start -= 1;
            start -= usize::from(follows(start, "part half corner side"));
        }

        let mut side = before(start).and_then(Compass::of).filter(|_| words[start].runs_on());
        let mut km_away = None;
        if let Some(side) = &mut side {
            span.start = start - 1;
            // "north east", or "north-east".
            if side.north == 0
                && side.east != 0
                && let Some(Compass { east: 0, north }) = before(span.start).and_then(Compass::of)
            {
                side.north = north;
                span.start -= 1;
            }
            km_away = km_at_end(&words[..span.start]).filter(|_| has_of);
        }
        Self { words: span, kind, side, km_away, is_state }
    }

    /// Whether one of some words leads up to it.
    pub fn follows(&self, words: &[Word], choices: &str) -> bool {
        let mut before = words[..self.words.start].iter();
        before.rfind(|word| !word.is("the that those of")).is_some_and(|word| word.is(choices))
    }
}

/// The distance that some words end with, such as "50 km" or "30mi".
fn km_at_end(words: &[Word]) -> Option<f64> {
    let (last, before) = words.split_last()?;
    let units = [("km kilometers kilometres", 1.0), ("miles mile mi", KM_A_MILE)];
    units.into_iter().find_map(|(spellings, km)| {
        let joined = spellings.split(' ').find_map(|unit| last.folded.strip_suffix(unit))?;
        let number = if joined.is_empty() {
            before.last()?.text
        } else {
            &last.text[..last.text.find(char::is_alphabetic)?]
        };
        Some(number.parse::<f64>().ok().filter(|number| number.is_finite())? * km)
    })
}

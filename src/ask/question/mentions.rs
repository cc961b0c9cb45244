//! Settles which of a question's names and coordinates are the places that it asks about.

use std::ops::Range;

use super::coordinates::Pair;
use super::names::{Evidence, LOCATIVES, Name};
use super::words::Word;

/// Words that set one place against another whatever else is said, and words that may.
const AGAINST: &str = "than vs versus";
const JOINS: &str = "and or with to from like as against";

/// A town this large counts as a second place even if nothing links it to the first.
const FAMOUS: u32 = 100_000;

const KM_A_MILE: f64 = 1.609344;

/// Steps east and north, each -1, 0 or 1.
pub(crate) type Compass = (i8, i8);

pub(crate) enum Target {
    Coordinates(Pair),
    /// Folded, and then as written.
    Named {
        name: String,
        qualifier: String,
        written: String,
    },
}

pub(crate) struct Mention {
    pub words: Range<usize>,
    pub target: Target,
    /// As in "eastern Oregon" or "north of Denver".
    pub side: Option<Compass>,
    /// As in "50 km north of Denver".
    pub km_away: Option<f64>,
    /// Whether the word "state" goes with it.
    pub is_state: bool,
}

pub(super) fn compass(word: &Word) -> Option<Compass> {
    Some(match word.folded.strip_suffix("ern").unwrap_or(&word.folded) {
        "north" => (0, 1),
        "south" => (0, -1),
        "east" => (1, 0),
        "west" => (-1, 0),
        "northeast" => (1, 1),
        "northwest" => (-1, 1),
        "southeast" => (1, -1),
        "southwest" => (-1, -1),
        "central" => (0, 0),
        _ => return None,
    })
}

/// The places, in order. A name that is not known is kept wherever it seems to be meant as a place,
/// so that it is refused and the question is not answered for the rest alone.
pub(super) fn select(
    words: &[Word],
    names: Vec<Name>,
    pairs: Vec<(usize, Pair)>,
    compares: bool,
) -> Vec<Mention> {
    let firm = |name: &Name| name.known && name.evidence > Evidence::Weak;
    let mut anchors = Vec::from_iter(pairs.iter().map(|&(at, _)| at..at + 1));
    let rank = |name: &&Name| {
        let located = name.words.start > 0 && words[name.words.start - 1].is(LOCATIVES);
        (firm(name), name.evidence, name.known, located, name.people)
    };
    let best =
        names.iter().max_by_key(rank).filter(|_| anchors.is_empty()).map(|name| name.words.clone());
    anchors.extend(best);
    let sure =
        |name: &&Name| name.evidence == Evidence::Sure || (firm(name) && name.people >= FAMOUS);
    anchors.extend(names.iter().filter(sure).map(|name| name.words.clone()));

    anchors.sort_by_key(|words| words.start);
    anchors.dedup();

    // Once there are two places, a stray word beside one of them is not a third.
    let compares = compares && anchors.len() < 2;
    let meant = |name: &Name| {
        anchors.contains(&name.words)
            || anchors.iter().any(|other| goes_with(words, name, other, compares))
    };
    let named =
        names.into_iter().filter(meant).map(|Name { words, name, qualifier, written, .. }| {
            (words, Target::Named { name, qualifier, written })
        });
    let all =
        named.chain(pairs.into_iter().map(|(at, pair)| (at..at + 1, Target::Coordinates(pair))));
    let mut mentions = Vec::from_iter(all.map(|(at, target)| Mention::new(words, at, target)));
    mentions.sort_by_key(|mention| mention.words.start);
    mentions
}

/// Whether a doubtful name is tied to a place in such a way that it must be one too.
fn goes_with(words: &[Word], name: &Name, place: &Range<usize>, compares: bool) -> bool {
    let comes_first = name.words.start < place.start;
    let between =
        if comes_first { name.words.end..place.start } else { place.end..name.words.start };
    let between = Vec::from_iter(words[between].iter().filter(|word| !word.is("the")));
    let before = words[..name.words.start].iter().rfind(|word| !word.is("the"));
    let follows = |any| before.is_some_and(|word| word.is(any));
    let likely = name.evidence > Evidence::Weak;
    let has = |any| between.iter().any(|word| word.is(any));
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
        _ => comes_first && has(AGAINST) && follows("is does was") && name.words.start == 1,
    }
}

impl Mention {
    /// Takes in the words round a place that narrow it or move it.
    fn new(words: &[Word], mut at: Range<usize>, target: Target) -> Self {
        let back = |from: usize, steps: usize| from.checked_sub(steps).map(|at| &words[at]);
        let is = |from, steps, any| back(from, steps).is_some_and(|word| word.is(any));
        let state_after = words.get(at.end).is_some_and(|next| next.is("state") && next.runs_on());
        let is_state = state_after || (is(at.start, 1, "of") && is(at.start, 2, "state"));
        at.end += usize::from(state_after);

        let mut start = at.start - usize::from(is(at.start, 1, "the"));
        let of = is(start, 1, "of");
        start -= usize::from(of);
        start -= usize::from(of && is(start, 1, "part half corner side"));
        let mut side = back(start, 1).and_then(compass).filter(|_| words[start].runs_on());
        let mut km_away = None;
        if let Some((east, north)) = &mut side {
            at.start = start - 1;
            // "north east", or "north-east".
            if let Some((0, first)) =
                back(at.start, 1).and_then(compass).filter(|_| *north == 0 && *east != 0)
            {
                (*north, at.start) = (first, at.start - 1);
            }
            km_away = km_at_end(&words[..at.start]).filter(|_| of);
        }
        Self { words: at, target, side, km_away, is_state }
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

/// `northeast`
pub(crate) fn side_name((east, north): Compass) -> String {
    let name = ["south", "", "north"][(north + 1) as usize].to_owned()
        + ["west", "", "east"][(east + 1) as usize];
    if name.is_empty() { "central".into() } else { name }
}

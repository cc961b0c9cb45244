//! What words and phrases mean to the rules. The lists are in the text files beside this one.
//!
//! A heading such as `[noun precipitation]` gives the tag of the phrases under it. Phrases have
//! spaces between them, and `_` between their words. An adjective, under `high` or `low`, also
//! stands for its forms in -er and -est. Nouns, topics, units and fillers may be inflected.

mod aliases;

use std::sync::LazyLock;

use ahash::{AHashMap, AHashSet};
use landql_geo::places::fold;
use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};

pub(crate) use self::aliases::{Alias, LOWER_48, NATION, WHOLE_TABLE};
use super::form::{Place, Statistic, Test};
use super::words::{Word, stems};

/// The most words in a phrase.
pub(crate) const LONGEST_PHRASE: usize = 5;

static PHRASES: LazyLock<AHashMap<String, Tag>> = LazyLock::new(read_phrases);

/// Every word of every phrase, but for the names of places and for words that may be those.
static WORDS: LazyLock<AHashSet<&str>> = LazyLock::new(|| {
    let phrases =
        PHRASES.iter().filter(|(_, tag)| !matches!(tag, Tag::Place(_) | Tag::Incidental { .. }));
    phrases.flat_map(|(phrase, _)| phrase.split(' ')).collect()
});

/// What some words of a question are.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Tag {
    /// They change nothing in what is asked, or they have been used.
    Filler,
    Unknown,
    /// `client`, `advertise`: unknown, and harmless unless it stands where a variable might.
    Incidental {
        is_noun: bool,
    },
    Place(Place),
    /// `eastern`, `coastal`
    Part(&'static str),
    /// `its state`: this part of the question's first place.
    Home(String),
    /// `another state`: anywhere but that.
    Abroad(&'static str),
    /// `counties`
    Group(String),
    Measure(Measure),
    /// `warming`: a change in a variable.
    Trend(Measure),
    Topic(&'static str),
    /// With its unit.
    Number(f64, Option<&'static str>),
    Ordinal(usize),
    Unit(&'static str),
    /// `over`, before a number.
    Test(Test),
    /// `or more`, after one.
    TestAfter(Test),
    Statistic(Statistic),
    Cue(Cue),
}

/// A variable, an amount, or both: `rain`, `most`, `wettest`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Measure {
    /// A role or a column. Empty for an amount alone.
    pub variable: String,
    pub degree: Degree,
    /// Whether it points to high values. A noun does.
    pub high: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Degree {
    Noun,
    Plain,
    Comparative,
    Superlative,
}

/// A word that shapes the question. grammar.txt has those of each.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cue {
    Compare,
    Rank,
    Descending,
    Ascending,
    Count,
    Share,
    Mostly,
    Similar,
    Unlike,
    Change,
    Rise,
    Fall,
    Stable,
    Relate,
    Control,
    Not,
    Except,
    Near,
    Between,
    Each,
    All,
    Where,
    Future,
    Now,
    Judgement,
    Aside,
    Farewell,
}

impl Tag {
    pub fn noun(variable: &str) -> Self {
        Self::measure(variable, Degree::Noun, true)
    }

    pub fn measure(variable: &str, degree: Degree, high: bool) -> Self {
        Self::Measure(Measure { variable: variable.into(), degree, high })
    }

    /// Whether it is a word of the subject, and so unlikely to be meant as a name.
    pub fn is_term(&self) -> bool {
        !matches!(self, Self::Filler | Self::Incidental { .. })
    }

    /// Whether a plural or another form of its words means the same.
    fn inflects(&self) -> bool {
        match self {
            Self::Measure(measure) => measure.degree == Degree::Noun,
            Self::Filler | Self::Unknown | Self::Incidental { .. } | Self::Topic(_) => true,
            Self::Unit(_) | Self::Group(_) | Self::Part(_) => true,
            _ => false,
        }
    }
}

/// The tag of a folded phrase.
pub(crate) fn tag_of(phrase: &str) -> Option<&'static Tag> {
    // "Safer" and "safest" ask for more than "safe" does.
    let compares = phrase.ends_with("er") || phrase.ends_with("est");
    PHRASES.get(phrase).or_else(|| {
        let mut tags = stems(phrase).filter_map(|stem| PHRASES.get(&stem));
        tags.find(|tag| tag.inflects() && !compares)
    })
}

/// Whether a word is in any phrase.
pub(crate) fn knows(word: &Word) -> bool {
    stems(&word.folded).any(|stem| WORDS.contains(&stem[..]))
}

/// The phrases of one word, to which a misspelling may be put right.
pub(crate) fn single_words() -> impl Iterator<Item = (&'static str, &'static Tag)> {
    let phrases = PHRASES.iter().map(|(phrase, tag)| (&phrase[..], tag));
    phrases.filter(|(phrase, tag)| !phrase.contains(' ') && !matches!(tag, Tag::Incidental { .. }))
}

/// A phrase that is listed twice keeps its first tag.
fn read_phrases() -> AHashMap<String, Tag> {
    let mut listed = Vec::new();
    let mut heading = Vec::new();
    let files = [
        include_str!("variables.txt"),
        include_str!("grammar.txt"),
        include_str!("fillers.txt"),
        include_str!("incidental.txt"),
    ];
    for line in files.iter().flat_map(|file| file.lines()).filter(|line| !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(rest) => heading = rest.trim_end_matches(']').split(' ').collect(),
            None => listed.extend(
                line.split_whitespace()
                    .map(|phrase| (fold(&phrase.replace('_', " ")), tag_under(&heading))),
            ),
        }
    }

    let graded: Vec<_> = listed.iter().flat_map(|(phrase, tag)| graded(phrase, tag)).collect();
    let aliases = Alias::all().iter().flat_map(|alias| {
        alias.spellings.iter().map(|name| (name.clone(), Tag::Place(Place::named(alias.name))))
    });
    let mut phrases = AHashMap::new();
    for (phrase, tag) in listed.into_iter().chain(graded).chain(aliases) {
        phrases.entry(phrase).or_insert(tag);
    }
    phrases
}

fn tag_under(heading: &[&'static str]) -> Tag {
    let measure = |variable: &str, degree, side| Measure {
        variable: variable.trim_matches('-').into(),
        degree,
        high: side == "high",
    };
    match *heading {
        ["filler"] => Tag::Filler,
        ["unknown"] => Tag::Unknown,
        ["incidental", kind] => Tag::Incidental { is_noun: kind == "noun" },
        ["noun", variable] => Tag::noun(variable),
        [side @ ("high" | "low"), name] => Tag::Measure(measure(name, Degree::Plain, side)),
        ["comparative", name, side] => Tag::Measure(measure(name, Degree::Comparative, side)),
        ["superlative", name, side] => Tag::Measure(measure(name, Degree::Superlative, side)),
        ["trend", name, side] => Tag::Trend(measure(name, Degree::Noun, side)),
        ["topic", name] => Tag::Topic(name),
        ["unit", name] => Tag::Unit(name),
        ["part", name] => Tag::Part(name),
        ["home", ref parts @ ..] => Tag::Home(parts.join(" ")),
        ["abroad", name] => Tag::Abroad(name),
        ["group", name] => Tag::Group(name.into()),
        ["number", value, ref unit @ ..] => {
            Tag::Number(value.parse().expect("it is a number"), unit.first().copied())
        }
        ["ordinal", value] => Tag::Ordinal(value.parse().expect("it is a number")),
        ["test", name] => Tag::Test(variant(name)),
        ["after", name] => Tag::TestAfter(variant(name)),
        ["statistic", name] => Tag::Statistic(variant(name)),
        ["cue", name] => Tag::Cue(variant(name)),
        _ => unreachable!("the vocabulary has the heading {heading:?}"),
    }
}

fn variant<'a, T: Deserialize<'a>>(name: &'a str) -> T {
    T::deserialize(StrDeserializer::<Error>::new(name)).expect("a heading names a variant")
}

/// An adjective's forms in -er and -est. Those that no one would write do no harm.
fn graded(adjective: &str, tag: &Tag) -> Vec<(String, Tag)> {
    let Tag::Measure(measure @ Measure { degree: Degree::Plain, .. }) = tag else {
        return Vec::new();
    };
    let (start, last) = adjective.split_at(adjective.len() - 1);
    let stems = match last {
        "y" => vec![format!("{start}i"), adjective.into()],
        "e" => vec![start.into()],
        _ => vec![adjective.into(), format!("{adjective}{last}")],
    };

    let mut forms = Vec::new();
    for stem in stems {
        for (ending, degree) in [("er", Degree::Comparative), ("est", Degree::Superlative)] {
            let tag = Tag::Measure(Measure { degree, ..measure.clone() });
            forms.push((format!("{stem}{ending}"), tag));
        }
    }
    forms
}

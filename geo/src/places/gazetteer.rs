//! The built-in list of towns, from GeoNames (CC-BY 4.0). `tools/make_gazetteer.py` writes it.

use std::fmt;
use std::sync::LazyLock;

use ahash::AHashMap;

use crate::Point;

static TEXT: LazyLock<String> = LazyLock::new(|| unpacked(include_bytes!("gazetteer.tsv.zst")));

pub(super) static GAZETTEER: LazyLock<Gazetteer> = LazyLock::new(|| Gazetteer::parse(&TEXT));

pub(super) struct Gazetteer {
    pub towns: Vec<Town>,
    /// Each one's names: the first is shown, and any may qualify a town.
    pub countries: Vec<&'static str>,
    pub states: Vec<&'static str>,
    /// Folded names, each with its town and whether it is the town's main name.
    names: Vec<(String, u32, bool)>,
    /// The first entry in `names` for a hash, and for each entry the next.
    first: AHashMap<u64, u32>,
    next: Vec<Option<u32>>,
}

pub struct Town {
    pub name: &'static str,
    pub point: Point,
    pub population: u32,
    pub(super) country: usize,
    pub(super) state: usize,
}

/// A state or a country that a user has named in place of a town.
pub(super) struct Region {
    pub kind: &'static str,
    country: Option<usize>,
}

/// The text of a built-in file.
pub(super) fn unpacked(bytes: &[u8]) -> String {
    String::from_utf8(zstd::decode_all(bytes).expect("it is zstd")).expect("it is UTF-8")
}

/// A name without case, accents, punctuation or the usual abbreviations.
pub fn fold(name: &str) -> String {
    let plain = deunicode::deunicode_with_tofu_cow(name, "?");
    let mut folded = String::with_capacity(plain.len());
    for word in plain.split([' ', '-', ',', '/', '\t']).filter(|word| !word.is_empty()) {
        folded.extend((!folded.is_empty()).then_some(' '));
        let start = folded.len();
        folded.extend(
            word.chars()
                .filter(|letter| !".'`".contains(*letter))
                .map(|letter| letter.to_ascii_lowercase()),
        );
        let short = [("st", "saint"), ("ste", "sainte"), ("mt", "mount"), ("ft", "fort")];
        if let Some((_, long)) = short.iter().find(|(short, _)| *short == &folded[start..]) {
            folded.replace_range(start.., long);
        }
    }
    folded
}

pub(super) fn shown(names: &str) -> &str {
    names.split('|').next().unwrap_or_default()
}

impl Gazetteer {
    /// A line is a country (`C`), a state of the last country (`S`), or a town of the last state.
    fn parse(text: &'static str) -> Self {
        let mut towns = Vec::new();
        let mut countries = Vec::new();
        let mut states = Vec::new();
        let mut names = Vec::new();
        for line in text.lines() {
            let mut fields = line.split('\t');
            let mut field = || fields.next().expect("the line is complete");
            match field() {
                "C" => countries.push(field()),
                "S" => states.push(field()),
                all => {
                    let mut number = || field().parse::<f64>().expect("a number");
                    let point = Point { lon: number(), lat: number() };
                    let population = number() as u32;
                    names.extend(
                        all.split('|')
                            .enumerate()
                            .map(|(index, name)| (fold(name), towns.len() as u32, index == 0)),
                    );
                    towns.push(Town {
                        name: shown(all),
                        point,
                        population,
                        country: countries.len() - 1,
                        state: states.len() - 1,
                    });
                }
            }
        }
        let mut first = AHashMap::with_capacity(names.len());
        let mut next: Vec<_> = (0..names.len())
            .rev()
            .map(|entry| first.insert(hash(&names[entry].0), entry as u32))
            .collect();
        next.reverse();
        Self { towns, countries, states, names, first, next }
    }

    /// The towns with this folded name, each with whether it is their main name.
    pub fn named(&'static self, name: &str) -> impl Iterator<Item = (&'static Town, bool)> {
        let chain = std::iter::successors(self.first.get(&hash(name)).copied(), |&entry| {
            self.next[entry as usize]
        });
        let mut entries: Vec<_> = chain
            .map(|entry| &self.names[entry as usize])
            .filter(|entry| entry.0 == name)
            .collect();
        entries.dedup_by_key(|entry| entry.1);
        entries.into_iter().map(|entry| (&self.towns[entry.1 as usize], entry.2))
    }

    /// The towns within a few slips of this folded name, with the fewest slips and the largest
    /// first.
    pub fn spelled_like(&'static self, name: &str) -> Vec<(&'static Town, u32)> {
        let allowed = (name.len() / 4).min(2);
        let similar = self
            .names
            .iter()
            .filter(|entry| entry.2 && entry.0.len().abs_diff(name.len()) <= allowed);
        let slips = similar.map(|entry| {
            (&self.towns[entry.1 as usize], strsim::osa_distance(name, &entry.0) as u32)
        });
        let mut near: Vec<_> = slips.filter(|(_, slips)| *slips as usize <= allowed).collect();
        near.sort_by_key(|&(town, slips)| (slips, std::cmp::Reverse(town.population)));
        near
    }

    /// The country or US state with this folded name.
    pub fn region(&self, name: &str) -> Option<Region> {
        if let Some(country) = self.countries.iter().position(|names| fold(shown(names)) == name) {
            return Some(Region { kind: "country", country: Some(country) });
        }
        let mut states = Vec::from_iter(
            self.towns
                .iter()
                .filter(|town| town.country() == "United States")
                .map(|town| town.state),
        );
        states.dedup();
        states
            .into_iter()
            .any(|state| fold(shown(self.states[state])) == name)
            .then_some(Region { kind: "state", country: None })
    }
}

fn hash(name: &str) -> u64 {
    ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(name)
}

impl Region {
    /// Whether a town of the same name is what people mean by it, as with Singapore or New York.
    pub fn is_known_for(&self, town: &Town) -> bool {
        self.country
            .map_or(town.population > 500_000 && town.country() == "United States", |country| {
                town.country == country
            })
    }
}

impl Town {
    pub fn country(&self) -> &'static str {
        shown(GAZETTEER.countries[self.country])
    }

    pub fn state(&self) -> &'static str {
        shown(GAZETTEER.states[self.state])
    }

    /// Whether folded words name its state, its country or both, with none left over.
    pub fn is_in(&self, words: &[&str]) -> bool {
        let names = |all: &str, words: &[&str]| {
            words.is_empty() || all.split('|').any(|name| fold(name) == words.join(" "))
        };
        (0..=words.len()).any(|split| {
            names(GAZETTEER.states[self.state], &words[..split])
                && names(GAZETTEER.countries[self.country], &words[split..])
        })
    }
}

/// A name that finds this town again.
impl fmt::Display for Town {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.state(), self.country()) {
            (state, "United States") => write!(f, "{}, {state}", self.name),
            (state, country) if state.is_empty() || state == self.name => {
                write!(f, "{}, {country}", self.name)
            }
            (state, country) => write!(f, "{}, {state}, {country}", self.name),
        }
    }
}

//! The built-in list of towns, from GeoNames (CC-BY 4.0). `tools/make_gazetteer.py` writes it.
//!
//! A town may have several names, and a name several towns. So names are a list of their own, and
//! those that hash alike are chained together through it, which needs no allocation for each name.

use std::cmp::Reverse;
use std::fmt;
use std::sync::LazyLock;

use ahash::AHashMap;

use super::text::{decompress, fold, main_name};
use crate::places::{Located, Town};
use crate::{EARTH_RADIUS_KM, Point};

pub(super) const UNITED_STATES: &str = "United States";

/// A town with a US state's name is what people mean by that name if it is larger than this.
const FAMOUS_POPULATION: u32 = 500_000;

/// A misspelling has at most one typo in this many letters, and at most `MAX_TYPOS` in all.
const LETTERS_PER_TYPO: usize = 4;
const MAX_TYPOS: usize = 2;

/// The people in a square kilometre of a town of 100,000, and the power of its population by which
/// a larger town is denser.
const USUAL_DENSITY: f64 = 1500.0;
const DENSITY_EXPONENT: f64 = 0.25;

static TEXT: LazyLock<String> =
    LazyLock::new(|| decompress(include_bytes!("../gazetteer.tsv.zst")));

pub(super) static GAZETTEER: LazyLock<Gazetteer> = LazyLock::new(|| Gazetteer::parse(&TEXT));

/// The countries and the US states, by their folded names.
static REGIONS: LazyLock<AHashMap<String, Region>> = LazyLock::new(|| GAZETTEER.regions());

/// The towns from south to north.
static BY_LATITUDE: LazyLock<Vec<&Town>> = LazyLock::new(|| {
    let mut towns: Vec<_> = GAZETTEER.towns.iter().collect();
    // The file has fewer than seven decimals.
    towns.sort_by_cached_key(|town| (town.point.lat * 1e7) as i32);
    towns
});

pub(super) struct Gazetteer {
    /// Those of one country lie together, and within it those of one state.
    pub towns: Vec<Town>,
    /// Each one's names: the first is shown, and any may qualify a town.
    pub countries: Vec<&'static str>,
    pub states: Vec<&'static str>,
    names: Vec<TownName>,
    /// The first entry in `names` with a hash.
    first_with_hash: AHashMap<u64, u32>,
    /// For each entry, the next with the same hash.
    next_with_hash: Vec<Option<u32>>,
}

struct TownName {
    folded: String,
    /// An index into the towns.
    town: u32,
    is_main: bool,
}

/// A town that was found by a name.
pub(super) struct NameMatch {
    pub town: &'static Town,
    pub is_main_name: bool,
}

/// A country or a US state that a user has named in place of a town.
#[derive(Clone, Copy)]
pub(super) enum Region {
    /// With its index.
    Country(usize),
    UsState,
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
                town_names => {
                    for (index, name) in town_names.split('|').enumerate() {
                        let town = towns.len() as u32;
                        names.push(TownName { folded: fold(name), town, is_main: index == 0 });
                    }

                    let mut number = || field().parse::<f64>().expect("a number");
                    towns.push(Town {
                        name: main_name(town_names),
                        point: Point { lon: number(), lat: number() },
                        population: number() as u32,
                        country: countries.len() - 1,
                        state: states.len() - 1,
                    });
                }
            }
        }

        // Going backwards leaves each chain in the order of the file.
        let mut first_with_hash = AHashMap::with_capacity(names.len());
        let mut next_with_hash = vec![None; names.len()];
        for (entry, name) in names.iter().enumerate().rev() {
            next_with_hash[entry] = first_with_hash.insert(hash(&name.folded), entry as u32);
        }
        Self { towns, countries, states, names, first_with_hash, next_with_hash }
    }

    /// The towns with this folded name.
    pub fn named(&'static self, name: &str) -> impl Iterator<Item = NameMatch> {
        let first = self.first_with_hash.get(&hash(name)).copied();
        let chain = std::iter::successors(first, |&entry| self.next_with_hash[entry as usize]);
        let mut entries: Vec<&TownName> = chain
            .map(|entry| &self.names[entry as usize])
            .filter(|entry| entry.folded == name)
            .collect();

        // Two of a town's names may fold alike.
        entries.dedup_by_key(|entry| entry.town);
        entries.into_iter().map(|entry| NameMatch {
            town: &self.towns[entry.town as usize],
            is_main_name: entry.is_main,
        })
    }

    /// The folded names that start so, each with its town.
    pub fn starting_with(
        &'static self,
        start: &str,
    ) -> impl Iterator<Item = (&'static str, NameMatch)> {
        self.names.iter().filter(move |entry| entry.folded.starts_with(start)).map(|entry| {
            let town = &self.towns[entry.town as usize];
            (entry.folded.as_str(), NameMatch { town, is_main_name: entry.is_main })
        })
    }

    /// The towns within a few typos of this folded name, with the fewest typos and the largest
    /// first.
    pub fn spelled_like(&'static self, name: &str) -> Vec<&'static Town> {
        let allowed = (name.len() / LETTERS_PER_TYPO).min(MAX_TYPOS);
        let mut similar = Vec::new();
        for entry in &self.names {
            // The lengths alone rule out most names, and spare them the edit distance.
            if !entry.is_main || entry.folded.len().abs_diff(name.len()) > allowed {
                continue;
            }
            let typos = strsim::osa_distance(name, &entry.folded);
            if typos <= allowed {
                similar.push((typos, &self.towns[entry.town as usize]));
            }
        }

        similar.sort_by_key(|&(typos, town)| (typos, Reverse(town.population)));
        similar.into_iter().map(|(_, town)| town).collect()
    }

    /// The country or US state with this folded name.
    pub fn region(&self, name: &str) -> Option<Region> {
        REGIONS.get(name).copied()
    }

    fn regions(&self) -> AHashMap<String, Region> {
        let mut regions = AHashMap::new();
        for (country, names) in self.countries.iter().enumerate() {
            regions.entry(fold(main_name(names))).or_insert(Region::Country(country));
        }

        // A country keeps a name that it shares with a state.
        for of_state in self.towns.chunk_by(|a, b| a.state == b.state) {
            if of_state[0].country() == UNITED_STATES {
                regions.entry(fold(of_state[0].state())).or_insert(Region::UsState);
            }
        }
        regions
    }

    /// The towns whose latitudes lie within a distance of a point's.
    pub fn in_band(&self, point: Point, km: f64) -> &'static [&'static Town] {
        let degrees = (km / EARTH_RADIUS_KM).to_degrees();
        let start = BY_LATITUDE.partition_point(|town| town.point.lat < point.lat - degrees);
        let end = BY_LATITUDE.partition_point(|town| town.point.lat <= point.lat + degrees);
        &BY_LATITUDE[start..end]
    }
}

fn hash(name: &str) -> u64 {
    ahash::RandomState::with_seeds(1, 2, 3, 4).hash_one(name)
}

impl Region {
    /// What a message calls it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Country(_) => "country",
            Self::UsState => "state",
        }
    }

    /// Whether a town of the same name is what people mean by it, as with Singapore or New York.
    pub fn is_known_for(&self, town: &Town) -> bool {
        match *self {
            Self::Country(country) => town.country == country,
            Self::UsState => town.population > FAMOUS_POPULATION && town.country() == UNITED_STATES,
        }
    }
}

impl Town {
    pub fn country(&self) -> &'static str {
        main_name(GAZETTEER.countries[self.country])
    }

    pub fn state(&self) -> &'static str {
        main_name(GAZETTEER.states[self.state])
    }

    /// An estimate of its extent: the radius of a circle that holds its people, at the density that
    /// is usual in a US town of its size.
    pub fn radius_km(&self) -> f64 {
        let people = f64::from(self.population.max(1));
        let density = USUAL_DENSITY * (people / 100_000.0).powf(DENSITY_EXPONENT);
        (people / density / std::f64::consts::PI).sqrt()
    }

    /// Whether folded words name its state, its country or both, with none left over.
    pub fn is_in(&self, words: &[&str]) -> bool {
        let is_among = |words: &[&str], names: &str| {
            words.is_empty() || names.split('|').any(|name| fold(name) == words.join(" "))
        };
        (0..=words.len()).any(|split| {
            let (state, country) = words.split_at(split);
            is_among(state, GAZETTEER.states[self.state])
                && is_among(country, GAZETTEER.countries[self.country])
        })
    }
}

/// A name that finds this town again.
impl fmt::Display for Town {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.state(), self.country()) {
            (state, UNITED_STATES) => write!(f, "{}, {state}", self.name),
            (state, country) if state.is_empty() || state == self.name => {
                write!(f, "{}, {country}", self.name)
            }
            (state, country) => write!(f, "{}, {state}, {country}", self.name),
        }
    }
}

impl From<&'static Town> for Located {
    fn from(town: &'static Town) -> Self {
        Self { point: town.point, label: town.to_string(), town: Some(town) }
    }
}

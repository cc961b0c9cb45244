//! The gazetteer's countries and states, by name.

use std::cmp::Reverse;
use std::sync::LazyLock;

use ahash::AHashMap;

use super::text::{fold, main_name};
use super::towns::{GAZETTEER, UNITED_STATES};
use crate::places::Town;

/// Each of them, under each of its folded names and codes.
static NAMES: LazyLock<Vec<(String, Division)>> = LazyLock::new(list_names);

/// The one that has the best claim to each name.
static DIVISIONS: LazyLock<AHashMap<&str, Division>> = LazyLock::new(|| {
    let mut divisions = AHashMap::new();
    for (name, division) in Division::by_name() {
        let holder = divisions.entry(name).or_insert(division);
        if division.outranks(holder) {
            *holder = division;
        }
    }
    divisions
});

/// Where several share a name, the first kind has it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum DivisionKind {
    UsState,
    Country,
    OtherState,
}

/// A country, or a state of one.
#[derive(Clone, Copy)]
pub struct Division {
    pub kind: DivisionKind,
    pub name: &'static str,
    /// Whether it was found by an abbreviation.
    pub is_code: bool,
    pub towns: &'static [Town],
}

impl Division {
    /// All of them, under each of their folded names and codes.
    pub(super) fn by_name() -> impl Iterator<Item = (&'static str, Self)> {
        NAMES.iter().map(|(name, division)| (name.as_str(), *division))
    }

    /// The one with this folded name or code.
    pub fn named(name: &str) -> Option<Self> {
        DIVISIONS.get(name).copied()
    }

    /// The same, if it is a US state.
    pub fn us_state(name: &str) -> Option<Self> {
        Self::named(name).filter(|found| found.kind == DivisionKind::UsState)
    }

    /// How many live in its towns.
    pub fn people(&self) -> u64 {
        self.towns.iter().map(|town| u64::from(town.population)).sum()
    }

    pub fn largest_towns(&self, count: usize) -> Vec<&'static Town> {
        let mut towns: Vec<&Town> = self.towns.iter().collect();
        towns.sort_by_key(|town| Reverse(town.population));
        towns.truncate(count);
        towns
    }

    /// Whether it has the better claim to a name that both have.
    fn outranks(&self, other: &Self) -> bool {
        self.kind < other.kind || (self.kind == other.kind && self.people() > other.people())
    }
}

fn list_names() -> Vec<(String, Division)> {
    let mut divisions = Vec::new();
    let mut add = |kind, names: &'static str, towns: &'static [Town]| {
        for name in names.split('|').filter(|name| !name.is_empty()) {
            let is_code = !name.chars().any(char::is_lowercase);
            let division = Division { kind, name: main_name(names), is_code, towns };
            divisions.push((fold(name), division));
        }
    };

    for country_towns in GAZETTEER.towns.chunk_by(|a, b| a.country == b.country) {
        let first = &country_towns[0];
        add(DivisionKind::Country, GAZETTEER.countries[first.country], country_towns);

        let state_kind = match first.country() {
            UNITED_STATES => DivisionKind::UsState,
            _ => DivisionKind::OtherState,
        };
        for state_towns in country_towns.chunk_by(|a, b| a.state == b.state) {
            add(state_kind, GAZETTEER.states[state_towns[0].state], state_towns);
        }
    }
    divisions
}

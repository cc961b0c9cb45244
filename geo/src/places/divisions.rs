//! The gazetteer's countries and states, by name.

use std::cmp::Reverse;
use std::sync::LazyLock;

use ahash::AHashMap;

use super::gazetteer::{GAZETTEER, Town, fold, shown};

static DIVISIONS: LazyLock<AHashMap<String, Division>> = LazyLock::new(|| {
    let mut all = AHashMap::new();
    let mut add = |kind, names: &'static str, towns: &'static [Town]| {
        for name in names.split('|').filter(|name| !name.is_empty()) {
            let is_code = !name.chars().any(char::is_lowercase);
            let division = Division { kind, name: shown(names), is_code, towns };
            let kept = all.entry(fold(name)).or_insert(division);
            if kind < kept.kind || (kind == kept.kind && division.people() > kept.people()) {
                *kept = division;
            }
        }
    };
    for towns in GAZETTEER.towns.chunk_by(|a, b| a.country == b.country) {
        add(DivisionKind::Country, GAZETTEER.countries[towns[0].country], towns);
        let kind = match towns[0].country() {
            "United States" => DivisionKind::UsState,
            _ => DivisionKind::OtherState,
        };
        for towns in towns.chunk_by(|a, b| a.state == b.state) {
            add(kind, GAZETTEER.states[towns[0].state], towns);
        }
    }
    all
});

/// Where several share a name, the first kind has it.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum DivisionKind {
    UsState,
    Country,
    OtherState,
}

#[derive(Clone, Copy)]
pub struct Division {
    pub kind: DivisionKind,
    pub name: &'static str,
    /// Whether it was found by an abbreviation.
    pub is_code: bool,
    pub towns: &'static [Town],
}

impl Division {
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
        let mut towns = Vec::from_iter(self.towns);
        towns.sort_by_key(|town| Reverse(town.population));
        towns.truncate(count);
        towns
    }
}

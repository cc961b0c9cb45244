//! Nicknames, and regions that are made of whole states.

use std::sync::LazyLock;

use landql_geo::places::fold;

pub(crate) const WHOLE_TABLE: &str = "the whole table";
pub(crate) const NATION: &str = "the US";
pub(crate) const LOWER_48: &str = "the lower 48";

static ALIASES: LazyLock<Vec<Alias>> = LazyLock::new(|| {
    let lines = include_str!("aliases.tsv").lines().filter(|line| !line.starts_with('#'));
    let alias = |line: &'static str| {
        let (names, members) = line.split_once('\t').unwrap_or((line, ""));
        Alias {
            name: names.split('|').next().unwrap_or_default(),
            spellings: names.split('|').map(fold).collect(),
            members: members.split_terminator('|').collect(),
        }
    };
    lines.map(alias).collect()
});

pub(crate) struct Alias {
    pub name: &'static str,
    /// Folded.
    pub spellings: Vec<String>,
    /// The names of the places that it stands for.
    pub members: Vec<&'static str>,
}

impl Alias {
    pub fn all() -> &'static [Self] {
        &ALIASES
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        let name = fold(name);
        ALIASES.iter().find(|alias| alias.spellings.contains(&name))
    }
}

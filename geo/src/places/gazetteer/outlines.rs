//! Named areas: US states and counties, which `tools/make_outlines.py` writes from the Census
//! Bureau's boundaries, and a short list of informal regions.
//!
//! A line of either file has an outline's names, the states that it is in, and its shape. The shape
//! stays text until it is needed, and so do the measures that follow it for a state or a county.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

use super::arcs::{self, Arc};
use super::divisions::Division;
use super::text::{decompress, fold, main_name};
use crate::{Area, Rect};

/// The first words of the informal regions that "the" does not go before.
const WITHOUT_ARTICLE: [&str; 12] = [
    "Appalachia",
    "Cape",
    "Death",
    "Long",
    "New",
    "Northern",
    "Puget",
    "Silicon",
    "Southern",
    "Upstate",
    "Yellowstone",
    "Yosemite",
];

static TEXT: LazyLock<String> = LazyLock::new(|| decompress(include_bytes!("../outlines.tsv.zst")));

/// The states come first.
pub(super) static OUTLINES: LazyLock<Vec<Outline>> = LazyLock::new(|| {
    let official = TEXT.lines().map(Outline::parse);
    let informal = include_str!("../regions.tsv")
        .lines()
        .filter(|line| !line.starts_with('#'))
        .map(|line| Outline { kind: OutlineKind::Informal, ..Outline::parse(line) });
    official.chain(informal).collect()
});

/// By each of their folded names.
static BY_NAME: LazyLock<BTreeMap<String, Vec<&Outline>>> = LazyLock::new(|| {
    let mut by_name = BTreeMap::<_, Vec<_>>::new();
    // The District of Columbia is its own one county, and is found as a state.
    for outline in OUTLINES.iter().filter(|outline| outline.names != outline.within) {
        for name in outline.names.split('|') {
            by_name.entry(fold(name)).or_default().push(outline);
        }
    }
    by_name
});

#[derive(Clone, Copy, PartialEq)]
pub enum OutlineKind {
    State,
    County,
    /// A region with no agreed border.
    Informal,
}

pub struct Outline {
    pub kind: OutlineKind,
    /// The first is shown.
    names: &'static str,
    /// The states or countries that may follow a name.
    pub(super) within: &'static str,
    /// The numbers of its arcs, or for an informal region the vertices of one ring.
    shape: &'static str,
    measures: Option<&'static str>,
    area: OnceLock<Area>,
}

impl Outline {
    fn parse(line: &'static str) -> Self {
        let mut fields = line.splitn(4, '\t');
        let mut field = || fields.next().expect("the line is complete");
        let names = field();
        let within = field();
        let shape = field();

        let kind = if within.is_empty() { OutlineKind::State } else { OutlineKind::County };
        Self { kind, names, within, shape, measures: fields.next(), area: OnceLock::new() }
    }

    /// Those with this folded name that fit a folded qualifier, which may be empty.
    pub fn named(name: &str, qualifier: &str) -> Vec<&'static Self> {
        let name = full_name(name);
        let qualifier = full_name(without_country(qualifier));
        let fits = |outline: &&Self| {
            qualifier.is_empty() || outline.within.split('|').any(|state| fold(state) == qualifier)
        };
        BY_NAME.get(&name).into_iter().flatten().copied().filter(fits).collect()
    }

    /// The one that is meant by `Vermont` or `Grafton County, NH`.
    pub fn written(text: &str) -> Option<&'static Self> {
        let (name, qualifier) = text.split_once(',').unwrap_or((text, ""));
        match Self::named(&fold(name), &fold(qualifier))[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// The names of the states and informal regions.
    pub fn well_known() -> impl Iterator<Item = &'static str> {
        OUTLINES.iter().filter(|outline| outline.kind != OutlineKind::County).map(Self::name)
    }

    /// All of them, under each of their folded names, in the order of those.
    pub(super) fn by_name() -> impl Iterator<Item = (&'static str, &'static Self)> {
        BY_NAME.iter().flat_map(|(name, found)| found.iter().map(|&found| (name.as_str(), found)))
    }

    pub fn name(&self) -> &'static str {
        main_name(self.names)
    }

    /// Whether "the" goes before an informal region's name.
    pub fn takes_article(&self) -> bool {
        let first_word = self.name().split(' ').next().unwrap_or_default();
        !WITHOUT_ARTICLE.contains(&first_word)
    }

    pub fn area(&self) -> &Area {
        self.area.get_or_init(|| {
            let area = match self.kind {
                OutlineKind::Informal => Area::polygons(&format!("POLYGON(({}))", self.shape)),
                _ => Area::of_shape(arcs::polygons(self.shape).into()),
            };
            area.expect("every outline is a polygon")
        })
    }

    /// The arcs round a state or a county.
    pub(super) fn arcs(&self) -> impl Iterator<Item = &'static Arc> {
        self.shape.split([';', ',']).flat_map(arcs::ring_arcs).map(|(arc, _)| arc)
    }

    /// A state's or a county's FIPS code, west, south, east and north, centroid, and radius in km.
    pub(super) fn measures(&self) -> Option<[f64; 8]> {
        let mut numbers = self.measures?.split(['\t', ' ']).map(str::parse);
        Some([(); 8].map(|()| numbers.next().and_then(Result::ok).expect("a number")))
    }

    /// The rectangle round all of it. That of the Aleutians runs past 180 degrees west.
    pub(super) fn extent(&self) -> Rect {
        match self.measures() {
            Some([_, west, south, east, north, ..]) => Rect { west, south, east, north },
            None => self.bounds(),
        }
    }

    /// The rectangle round its largest piece.
    pub fn bounds(&self) -> Rect {
        let Area::Polygons(polygons) = self.area() else { unreachable!("an outline is polygons") };
        polygons.largest_bounds().expect("it has a piece")
    }
}

/// A folded name, with a US state's code written out.
fn full_name(name: &str) -> String {
    Division::us_state(name).map_or_else(|| name.into(), |state| fold(state.name))
}

/// A folded qualifier, less any name of the United States at its end.
fn without_country(qualifier: &str) -> &str {
    for country in ["united states of america", "united states", "usa", "us", "america"] {
        // It must be whole words, so that "columbus" keeps its "us".
        if let Some(rest) = qualifier.strip_suffix(country)
            && (rest.is_empty() || rest.ends_with(' '))
        {
            return rest.trim_end();
        }
    }
    qualifier
}

/// A name that finds this outline again.
impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            OutlineKind::County if self.names != self.within => {
                write!(f, "{}, {}", self.names, self.within)
            }
            _ => f.write_str(self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{OUTLINES, Outline};

    #[test]
    fn every_outline_has_an_area_and_is_found_by_its_name() {
        for outline in OUTLINES.iter().filter(|outline| outline.names != outline.within) {
            let name = outline.to_string();
            let bounds = outline.bounds();
            assert!(bounds.west < bounds.east && bounds.south < bounds.north, "{name}");
            assert!(
                Outline::written(&name).is_some_and(|found| std::ptr::eq(found, outline)),
                "{name}"
            );
        }
    }
}

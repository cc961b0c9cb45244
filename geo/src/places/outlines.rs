//! Named areas: US states and counties, which `tools/make_outlines.py` writes from the Census
//! Bureau's boundaries, and a short list of informal regions.

use std::fmt;
use std::sync::{LazyLock, OnceLock};

use ahash::AHashMap;
use geo::{BoundingRect, Coord};

use super::divisions::Division;
use super::gazetteer::{fold, shown, unpacked};
use crate::{Area, Point, Rect};

static TEXT: LazyLock<String> = LazyLock::new(|| unpacked(include_bytes!("outlines.tsv.zst")));

static OUTLINES: LazyLock<Vec<Outline>> = LazyLock::new(|| {
    let official = TEXT.lines().map(|line| Outline::parse(line, false));
    let informal = include_str!("regions.tsv").lines().filter(|line| !line.starts_with('#'));
    official.chain(informal.map(|line| Outline::parse(line, true))).collect()
});

static BY_NAME: LazyLock<AHashMap<String, Vec<&Outline>>> = LazyLock::new(|| {
    let mut named = AHashMap::<_, Vec<_>>::new();
    for outline in OUTLINES.iter() {
        outline
            .names
            .split('|')
            .for_each(|name| named.entry(fold(name)).or_default().push(outline));
    }
    named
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
    within: &'static str,
    shape: &'static str,
    area: OnceLock<Area>,
}

impl Outline {
    fn parse(line: &'static str, informal: bool) -> Self {
        let mut fields = line.split('\t');
        let [names, within, shape] = [(); 3].map(|()| fields.next().expect("the line is complete"));
        let kind = match within {
            _ if informal => OutlineKind::Informal,
            "" => OutlineKind::State,
            _ => OutlineKind::County,
        };
        Self { kind, names, within, shape, area: OnceLock::new() }
    }

    /// Those with this folded name that fit a folded qualifier, which may be empty.
    pub fn named(name: &str, qualifier: &str) -> Vec<&'static Self> {
        let name = full_name(name);
        let qualifier = full_name(without_country(qualifier));
        let fits = |outline: &&Self| {
            qualifier.is_empty() || outline.within.split('|').any(|one| fold(one) == qualifier)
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

    /// The US state that a point is in.
    pub fn state_at(point: Point) -> Option<&'static Self> {
        let mut states = OUTLINES.iter().take_while(|outline| outline.kind == OutlineKind::State);
        states.find(|state| state.area().contains(point))
    }

    /// The US county that a point is in, or else the state.
    pub fn at(point: Point) -> Option<&'static Self> {
        let state = Self::state_at(point)?;
        let mut counties = OUTLINES
            .iter()
            .filter(|outline| outline.kind == OutlineKind::County && outline.within == state.names);
        counties.find(|county| county.area().contains(point)).or(Some(state))
    }

    pub fn name(&self) -> &'static str {
        shown(self.names)
    }

    /// Whether "the" goes before an informal region's name.
    pub fn takes_article(&self) -> bool {
        let bare = [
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
        !self.name().split(' ').next().is_some_and(|first| bare.contains(&first))
    }

    pub fn area(&self) -> &Area {
        self.area.get_or_init(|| {
            let wkt = match self.kind {
                OutlineKind::Informal => &format!("POLYGON(({}))", self.shape),
                _ => self.shape,
            };
            Area::polygons(wkt).expect("every outline is a polygon")
        })
    }

    /// The rectangle round its largest piece.
    pub fn bounds(&self) -> Rect {
        let Area::Polygons(pieces) = self.area() else { unreachable!("an outline is polygons") };
        let size = |rect: &geo::Rect| rect.width() * rect.height();
        let all = pieces.iter().filter_map(|(piece, _)| piece.bounding_rect());
        let largest = all.max_by(|a, b| size(a).total_cmp(&size(b))).expect("it has a piece");
        let Coord { x: west, y: south } = largest.min();
        let Coord { x: east, y: north } = largest.max();
        Rect { west, south, east, north }
    }
}

/// A folded name, with a US state's code written out.
fn full_name(name: &str) -> String {
    Division::us_state(name).map_or_else(|| name.into(), |state| fold(state.name))
}

fn without_country(qualifier: &str) -> &str {
    let endings = ["united states of america", "united states", "usa", "us", "america"];
    let stripped = endings.iter().filter_map(|ending| qualifier.strip_suffix(ending));
    let mut whole_words = stripped.filter(|rest| rest.is_empty() || rest.ends_with(' '));
    whole_words.next().map_or(qualifier, str::trim_end)
}

/// A name that finds this outline again.
impl fmt::Display for Outline {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            OutlineKind::County => write!(f, "{}, {}", self.names, self.within),
            _ => f.write_str(self.name()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{OUTLINES, Outline};

    #[test]
    fn every_outline_has_an_area_and_is_found_by_its_name() {
        for outline in OUTLINES.iter() {
            let (name, bounds) = (outline.to_string(), outline.bounds());
            assert!(bounds.west < bounds.east && bounds.south < bounds.north, "{name}");
            assert!(Outline::written(&name).is_some_and(|it| std::ptr::eq(it, outline)), "{name}");
        }
    }
}

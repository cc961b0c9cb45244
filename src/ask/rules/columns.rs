//! The words that a table's own columns bring: their names, their comments, and parts of those.

use ahash::AHashMap;
use landql_core::words::{axis_name, numbered};
use landql_geo::places::fold;

use crate::ask::layout::Layout;
use crate::ask::vocabulary::Tag;
use crate::ask::words::{Word, stems};

/// A part of a name that is shorter than this does not stand for the column.
const SHORTEST_PART: usize = 3;

pub(super) struct ColumnWords {
    /// Whole names and comments, folded.
    whole: AHashMap<String, Tag>,
    /// Single words of those, for columns with no role. `None` if several columns share one.
    parts: AHashMap<String, Option<Tag>>,
    dimension: usize,
}

impl ColumnWords {
    pub fn new(layout: &Layout) -> Self {
        let mut whole = AHashMap::new();
        let mut parts = AHashMap::<_, Option<Tag>>::new();
        for quantity in &layout.quantities {
            // The rules know a variable by its role, where that leads back to it.
            let is_own = |role: &&str| {
                layout.quantity(role).is_some_and(|own| own.column == quantity.column)
            };
            let role = quantity.role.map(|role| role.name).filter(is_own);
            let tag = Tag::noun(role.unwrap_or(&quantity.column));
            let spaced = fold(&quantity.column.replace('_', " "));
            let noun = fold(&quantity.noun);
            if quantity.role.is_none() {
                let words = spaced.split(' ').chain(noun.split(' '));
                for word in words.filter(|word| word.len() >= SHORTEST_PART) {
                    let owner = parts.entry(word.to_owned()).or_insert(Some(tag.clone()));
                    owner.take_if(|owner| *owner != tag);
                }
            }
            for name in [fold(&quantity.column), spaced, noun] {
                whole.entry(name).or_insert(tag.clone());
            }
        }
        for column in &layout.text_columns {
            whole.insert(fold(column), Tag::Group(column.clone()));
        }
        Self { whole, parts, dimension: layout.dimension }
    }

    /// The tag of a folded phrase, if the table has a better one than the vocabulary's `listed`.
    pub fn tag_of(&self, phrase: &str, listed: Option<&Tag>) -> Option<Tag> {
        if let Some(axis) = numbered(phrase, "a").filter(|&axis| axis < self.dimension) {
            return Some(Tag::noun(&axis_name(axis)));
        }

        let whole = stems(phrase).find_map(|stem| self.whole.get(&stem));
        let part = || stems(phrase).find_map(|stem| self.parts.get(&stem)?.as_ref());
        match listed {
            None | Some(Tag::Unknown | Tag::Topic(_)) => whole.or_else(part).cloned(),
            // A text column called `name` or `type` leaves those words as they are.
            Some(Tag::Filler | Tag::Measure(_)) => {
                self.whole.get(phrase).filter(|tag| matches!(tag, Tag::Measure(_))).cloned()
            }
            Some(_) => None,
        }
    }

    pub fn knows(&self, word: &Word) -> bool {
        self.tag_of(&word.folded, None).is_some()
    }
}

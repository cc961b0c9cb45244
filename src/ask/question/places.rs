//! Reduces a question's mentions to the one or two places that it is about.
//!
//! A mention may only say where another is ("the Rockies in Colorado"), or where to search
//! ("places in Oregon like Stowe").

use landql_core::words::list;
use landql_core::{Error, Result};

use super::locate::Location;
use super::mentions::{Mention, MentionKind};
use crate::ask::source::FactSource;
use crate::ask::words::Word;

/// Two places this near each other, with nothing said between them, are one.
const SAME_PLACE_KM: f64 = 50.0;

/// Beside another place, these only say where that is.
const NATION: [&str; 4] = ["us", "usa", "united states", "america"];

/// An area to which a search for similar places is kept.
pub(crate) struct SearchArea {
    pub label: String,
    /// What its rows meet.
    pub condition: String,
}

pub(super) struct Places {
    pub locations: Vec<Location>,
    /// The index of each location's first word.
    pub first_words: Vec<usize>,
    pub among: Option<SearchArea>,
}

/// How the words between two mentions join them.
#[derive(Clone, Copy, PartialEq)]
enum Link {
    /// Something of weight stands between.
    Apart,
    Beside,
    /// The first is said to be in the second.
    Inside,
}

impl Places {
    pub fn resolve(
        words: &[Word],
        mentions: &[Mention],
        seeks_alike: bool,
        source: &FactSource,
    ) -> Result<Self> {
        let is_nation = |mention: &Mention| match &mention.kind {
            MentionKind::Named(place) => {
                mentions.len() > 1 && NATION.contains(&place.name.as_str())
            }
            MentionKind::Coordinates(_) => false,
        };
        let mut found = Vec::new();
        for mention in mentions.iter().filter(|mention| !is_nation(mention)) {
            found.push((mention, Location::of(mention, source)?));
        }

        // Of two places, the only one after "in" is where to search.
        let follows_in = |mention: &Mention| mention.follows(words, "in within");
        let mut among = None;
        if seeks_alike && found.len() == 2 {
            let areas: Vec<_> = (0..2).filter(|&index| follows_in(found[index].0)).collect();
            if let [index] = areas[..]
                && let Location::Area(region) = &found[index].1
            {
                among =
                    Some(SearchArea { label: region.label.clone(), condition: region.condition() });
                found.remove(index);
            }
        }

        let mut places = Self { locations: Vec::new(), first_words: Vec::new(), among };
        let mut previous_end = 0;
        for (mention, location) in found {
            let between = &words[previous_end.min(mention.words.start)..mention.words.start];
            let link = if !between.iter().all(|word| word.is("in the near at")) {
                Link::Apart
            } else if follows_in(mention) {
                Link::Inside
            } else {
                Link::Beside
            };
            places.add(mention, location, link)?;
            previous_end = mention.words.end;
        }
        places.require_one_or_two(source)?;
        Ok(places)
    }

    /// Adds a place, unless it is the last one again or narrows it.
    fn add(&mut self, mention: &Mention, place: Location, link: Link) -> Result<()> {
        if let Some(last) = self.locations.last_mut() {
            if link == Link::Inside
                && let (Location::Area(first), Location::Area(second)) = (&*last, &place)
                && let Some(overlap) = first.inside(second)
            {
                *last = Location::Area(overlap);
                return Ok(());
            }
            if last.label() == place.label() && last.centre() == place.centre() {
                return Ok(());
            }

            // If one holds the other, the more exact is kept: coordinates, or a point in an area.
            if link != Link::Apart && place.holds(last, SAME_PLACE_KM) {
                if matches!(mention.kind, MentionKind::Coordinates(_)) {
                    *last = place;
                }
                return Ok(());
            }
            if link != Link::Apart && last.holds(&place, SAME_PLACE_KM) {
                *last = place;
                return Ok(());
            }
            if link == Link::Inside {
                let error = Error::invalid(format!("{} is not in {}", last.label(), place.label()));
                return Err(error.help("give a town with its state, or ask about either by itself"));
            }
        }

        self.locations.push(place);
        self.first_words.push(mention.words.start);
        Ok(())
    }

    fn require_one_or_two(&self, source: &FactSource) -> Result<()> {
        match self.locations.len() {
            0 => Err(Error::invalid("the question names no place").help(format!(
                "add a town, a US state or county, a region or coordinates, as in 'What is it \
                 like {}?'",
                source.example()?
            ))),
            1 | 2 => Ok(()),
            _ => {
                let labels: Vec<_> =
                    self.locations.iter().map(|place| format!("'{}'", place.label())).collect();
                let error = Error::invalid(format!("the question names {}", list(&labels, "and")));
                Err(error.help("ask about one place, or compare two"))
            }
        }
    }
}

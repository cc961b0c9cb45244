//! Picks the variables that bear on a question about places.
//!
//! First come those that it names, and then those of its topic if the whole of that is asked about.
//! If the table has none of those, a few others are shown so that the answer still describes the place.

use crate::ask::intent::PROFILE;
use crate::ask::question::Question;
use crate::ask::roles::{Quantity, Role};
use crate::ask::source::FactSource;

/// The most variables that a topic brings an answer to, and the most when none is to the point.
const MAX_SHOWN: usize = 8;
const MAX_OFF_TOPIC: usize = 4;

/// How many of a topic's variables the verdict gives in figures.
const FIGURES: usize = 2;

pub(super) struct ChosenVariables<'a> {
    pub shown: Vec<&'a Quantity>,
    /// How many of the first were asked for in so many words.
    pub asked: usize,
    /// Whether they bear on the question. If not, they are just what the table has.
    pub relevant: bool,
    /// The topic's roles that the table lacks.
    pub lacking: Vec<&'static Role>,
}

impl<'a> ChosenVariables<'a> {
    pub fn new(question: &'a Question, source: &'a FactSource) -> Self {
        let mut shown = question.quantities();
        let asked = shown.len();
        if !question.is_broad {
            return Self { shown, asked, relevant: true, lacking: Vec::new() };
        }

        let quantities = &source.layout.quantities;
        let with_role =
            |name: &'static str| quantities.iter().filter(move |quantity| quantity.has_role(name));
        let roles = || question.topic.roles().map(|(name, _)| name);

        // Every role gets one variable before any gets a second.
        add_new(&mut shown, roles().filter_map(|name| with_role(name).next()), MAX_SHOWN);
        add_new(&mut shown, roles().flat_map(with_role), MAX_SHOWN);
        let is_general = question.topic.is(&PROFILE);
        let is_measured =
            asked > 0 || question.topic.own_roles().flat_map(with_role).next().is_some();
        if is_general || shown.is_empty() {
            let rest = PROFILE.roles().flat_map(|(name, _)| with_role(name)).chain(quantities);
            add_new(&mut shown, rest, if is_general { MAX_SHOWN } else { MAX_OFF_TOPIC });
        }

        let lacking = roles().filter(|name| !is_general && with_role(name).next().is_none());
        Self {
            relevant: is_measured || (is_general && !shown.is_empty()),
            lacking: lacking.filter_map(Role::named).collect(),
            shown,
            asked,
        }
    }

    /// How many of the first the verdict gives in figures.
    pub fn in_figures(&self) -> usize {
        if self.asked > 0 { self.asked } else { FIGURES.min(self.shown.len()) }
    }

    /// What must be said first, if the table does not hold what was asked for.
    pub fn gap(&self, question: &Question) -> String {
        let topic = question.topic.about;
        if self.shown.is_empty() {
            format!(
                "This table has embeddings but no variables, so it holds no measurement of {topic}."
            )
        } else if self.relevant {
            String::new()
        } else {
            format!("This table has no variable about {topic}, so it cannot answer that.")
        }
    }
}

/// Adds those that are not yet shown, until there are `limit` in all.
fn add_new<'a>(
    shown: &mut Vec<&'a Quantity>,
    more: impl Iterator<Item = &'a Quantity>,
    limit: usize,
) {
    for quantity in more {
        if shown.len() < limit && !shown.iter().any(|earlier| earlier.column == quantity.column) {
            shown.push(quantity);
        }
    }
}

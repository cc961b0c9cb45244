//! Picks the variables that bear on a question.
//!
//! First come the columns and the roles that it names, and then the roles of its topic. If the
//! table has none of those, a few others are shown so that the answer still describes the place.

use landql_core::words::list;

use crate::ask::intent::PROFILE;
use crate::ask::question::Question;
use crate::ask::roles::{Quantity, Role};

/// The most variables in an answer, and the most when none of them is to the point.
const MAX_SHOWN: usize = 8;
const MAX_OFF_TOPIC: usize = 4;

pub(super) struct ChosenVariables<'a> {
    pub shown: Vec<&'a Quantity>,
    /// How many of the first were asked for in so many words.
    pub asked: usize,
    /// Whether they bear on the question. If not, they are just what the table has.
    pub relevant: bool,
    /// The roles that were asked for, and that the table lacks.
    lacking: Vec<&'static Role>,
    /// The topic's other roles that it lacks.
    pub lacking_for_topic: Vec<&'static Role>,
}

impl<'a> ChosenVariables<'a> {
    pub fn new(question: &Question, quantities: &'a [Quantity]) -> Self {
        let with_role =
            |name: &'static str| quantities.iter().filter(move |quantity| quantity.has_role(name));
        let first_with = |role: &&Role| with_role(role.name).next();
        let of_topic: Vec<_> =
            question.topic.roles().filter_map(|(name, _)| Role::named(name)).collect();
        let mut asked_roles = question.roles.clone();
        asked_roles.sort_by_key(|role| {
            of_topic.iter().position(|other| other.name == role.name).unwrap_or(usize::MAX)
        });

        let mut shown = Vec::new();
        let named =
            quantities.iter().filter(|quantity| question.columns.contains(&quantity.column));
        add_new(&mut shown, named, MAX_SHOWN);
        add_new(&mut shown, asked_roles.iter().filter_map(first_with), MAX_SHOWN);
        let asked = shown.len();

        // Every role gets one variable before any gets a second.
        add_new(&mut shown, of_topic.iter().filter_map(first_with), MAX_SHOWN);
        add_new(&mut shown, of_topic.iter().flat_map(|role| with_role(role.name)), MAX_SHOWN);
        let general = question.topic.is(&PROFILE);
        let none_to_the_point = shown.is_empty();
        if general || none_to_the_point {
            let rest = PROFILE.roles().flat_map(|(name, _)| with_role(name)).chain(quantities);
            add_new(&mut shown, rest, if general { MAX_SHOWN } else { MAX_OFF_TOPIC });
        }

        let is_lacking = |role: &&Role| first_with(role).is_none();
        let is_asked = |role: &&Role| asked_roles.iter().any(|asked| asked.name == role.name);
        Self {
            relevant: !none_to_the_point || (general && !shown.is_empty()),
            shown,
            asked,
            lacking: asked_roles.iter().copied().filter(is_lacking).collect(),
            lacking_for_topic: of_topic
                .iter()
                .copied()
                .filter(|role| is_lacking(role) && !is_asked(role))
                .collect(),
        }
    }

    /// What must be said first, if the table does not hold what was asked for.
    pub fn gap(&self, question: &Question) -> String {
        let topic = question.topic.about;
        if self.shown.is_empty() {
            format!(
                "This table has embeddings but no variables, so it holds no measurement of {topic}."
            )
        } else if !self.relevant {
            format!("This table has no variable about {topic}, so it cannot answer that directly.")
        } else if self.lacking.is_empty() {
            String::new()
        } else {
            let nouns: Vec<_> = self.lacking.iter().map(|role| role.noun).collect();
            format!("This table has no measure of {}.", list(&nouns, "or"))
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

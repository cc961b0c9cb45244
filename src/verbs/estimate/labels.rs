//! Matches the truth's labels with the map's classes.
//!
//! Labels are typed by hand and pass through spreadsheets, so `'Maize '` is the class `'maize'`,
//! and `'3'` or `'3.0'` is the code 3. The map's own classes are never merged.

use std::collections::HashMap;

use landql_core::words::{excerpt, list};
use landql_core::{Context, Error, Result};

use super::spelling::plain_spelling;
use super::tally::Tally;
use crate::verbs::sampling::Label;

pub(super) struct Legend {
    /// The map's classes under their own numbers, and then those that only the truth has.
    pub classes: Vec<Option<Label>>,
    /// For each of the truth's labels, its class.
    pub class_of_truth: Vec<usize>,
}

impl Legend {
    pub fn new(tally: &Tally, context: &Context) -> Result<Self> {
        let mut classes = tally.mapped_classes.labels.clone();
        let mapped_count = classes.len();
        let mut by_spelling: HashMap<String, Vec<usize>> = HashMap::new();
        for (class, label) in classes.iter().enumerate() {
            if let Some(label) = label {
                by_spelling.entry(plain_spelling(&label.value())).or_default().push(class);
            }
        }

        let mut class_of_truth = Vec::new();
        let mut respelled = Vec::new();
        let mut is_any_shared = false;
        for truth in &tally.true_classes.labels {
            // A row with no truth is not in the sample, so its class is never looked up.
            let Some(label) = truth else {
                class_of_truth.push(0);
                continue;
            };

            let alike = by_spelling.entry(plain_spelling(&label.value())).or_default();
            let exact = alike.iter().find(|&&class| classes[class] == *truth);
            let class = match (exact, &alike[..]) {
                (Some(&class), _) | (None, &[class]) => class,
                (None, []) => {
                    alike.push(classes.len());
                    classes.push(truth.clone());
                    classes.len() - 1
                }
                (None, alike) => {
                    let alike = literals(alike.iter().map(|&class| &classes[class]), "or");
                    let message = format!("the label {} could be {alike}", label.value().literal());
                    return Err(Error::invalid(message).help("spell it as the map does"));
                }
            };

            if let (Label::Text(text), Some(Label::Text(name))) = (label, &classes[class])
                && text != name
            {
                respelled.push(format!("'{text}' for '{name}'"));
            }
            is_any_shared |= class < mapped_count;
            class_of_truth.push(class);
        }

        let truth = &tally.columns.truth.name;
        let (mapped, unmapped) = classes.split_at(mapped_count);
        if !is_any_shared {
            let message = format!(
                "{truth} and {} have no class in common: one has {}, and the other {}",
                tally.columns.mapped.name,
                literals(unmapped.iter(), "and"),
                literals(mapped.iter(), "and")
            );
            return Err(Error::invalid(message).help("turn codes into names with CASE"));
        }
        if !respelled.is_empty() {
            respelled.sort();
            context.note(format!("took {}", excerpt(&list(&respelled, "and"), 200)));
        }
        if !unmapped.is_empty() {
            let labels = literals(unmapped.iter(), "and");
            context.note(format!("{truth} has {labels}, which the map does not"));
        }
        Ok(Self { classes, class_of_truth })
    }
}

fn literals<'a>(labels: impl Iterator<Item = &'a Option<Label>>, last: &str) -> String {
    let mut labels: Vec<&Label> = labels.flatten().collect();
    labels.sort();
    let literals: Vec<String> = labels.iter().map(|label| label.value().literal()).collect();
    if literals.is_empty() { "none".into() } else { excerpt(&list(&literals, last), 120) }
}

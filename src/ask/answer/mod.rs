//! The built-in answer. It is also the context that a language model is given.
//!
//! The `variables` that bear on the question are chosen, and their `facts` are read at each place.
//! Each other module words one section, and runs any further statements that it needs. The order
//! of those statements shows in the `queries` column.

mod axes;
mod change;
mod compare;
mod facts;
mod limits;
mod similar;
mod site;
mod summary;
mod variables;

use std::fmt;

use landql_core::Result;

use self::change::History;
use self::facts::Fact;
use self::similar::SimilarSites;
use self::variables::ChosenVariables;
use super::intent::{CHANGE, COMPARISON};
use super::question::Question;
use super::roles::Quantity;
use super::source::FactSource;

/// An answer in parts.
pub(crate) struct Report {
    /// The first answers the question.
    sections: Vec<Section>,
}

#[derive(Default)]
struct Section {
    /// What a language model is told that it is.
    key: &'static str,
    text: String,
    /// A list that follows the text.
    items: Vec<String>,
}

impl Section {
    fn paragraph(key: &'static str, sentences: impl IntoIterator<Item = String>) -> Self {
        let sentences = sentences.into_iter().filter(|sentence| !sentence.is_empty());
        Self { key, text: sentences.collect::<Vec<_>>().join(" "), items: Vec::new() }
    }

    /// It is left out if there are no items.
    fn list(key: &'static str, heading: String, items: Vec<String>) -> Self {
        if items.is_empty() { Self::default() } else { Self { key, text: heading, items } }
    }
}

impl Report {
    pub fn new(question: &Question, source: &FactSource) -> Result<Self> {
        let quantities = Quantity::all(&source.table);
        let chosen = ChosenVariables::new(question, &quantities);
        let subjects = &question.subjects;

        let mut facts = Vec::new();
        for subject in subjects {
            facts.push(facts::read(subject, &chosen.shown, source)?);
        }
        let mut histories = Vec::new();
        if let Some(period) = question.change {
            for subject in subjects {
                histories.push(History::read(subject, period.from, &chosen.shown, source)?);
            }
        }
        let alike = SimilarSites::read(question, source)?;

        let mut opening = vec![chosen.gap(question)];
        opening.extend(histories.iter().map(History::summary));
        match &facts[..] {
            [here, there] => opening.extend(compare::summary(question, [here, there], source)?),
            _ if question.intent.is(&CHANGE) => {}
            _ => opening.extend(opening_for_one_place(question, &chosen, &facts[0], &alike)),
        }

        let mut sections = vec![
            Section::paragraph("summary", opening),
            Section::paragraph("place", subjects.iter().map(site::describe)),
        ];
        sections.extend(histories.iter().map(History::section));
        sections.extend(match &facts[..] {
            [here, there] => compare::sections(subjects, [here, there], source),
            _ => facts::sections(&subjects[0], &facts[0], source),
        });
        sections.push(axes::section(subjects, &chosen.shown, &quantities, source)?);
        sections.extend(alike.sections(&subjects[0]));
        sections.push(limits::section(question, &chosen, &facts, source));
        sections.retain(|section| !section.text.is_empty());
        Ok(Self { sections })
    }

    /// The same words, with every one of them inside a JSON string.
    pub fn to_json(&self) -> String {
        let entry = |section: &Section| {
            let value = if section.items.is_empty() {
                serde_json::json!(section.text)
            } else {
                let lines: Vec<_> = std::iter::once(&section.text).chain(&section.items).collect();
                serde_json::json!(lines)
            };
            format!("{{\"{}\": {value}}}", section.key)
        };
        let entries: Vec<_> = self.sections.iter().map(entry).collect();
        format!("[\n{}\n]", entries.join(",\n"))
    }
}

/// What the opening says of one place in one year.
fn opening_for_one_place(
    question: &Question,
    chosen: &ChosenVariables,
    facts: &[Fact],
    alike: &SimilarSites,
) -> Vec<String> {
    let subject = &question.subjects[0];
    if question.intent.is(&COMPARISON) {
        vec![alike.summary(subject), summary::traits(&subject.short, facts.iter())]
    } else if facts.is_empty() {
        // A table with no variables can still say what the place is like.
        vec![alike.summary(subject)]
    } else {
        summary::of_place(question, chosen, facts)
    }
}

/// Paragraphs, each on one line, and lists.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, section) in self.sections.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { "\n\n" } else { "" }, section.text)?;
            for item in &section.items {
                write!(f, "\n- {item}")?;
            }
        }
        Ok(())
    }
}

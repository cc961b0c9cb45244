//! The built-in answer. It is also the context that a language model is given.

mod axes;
mod change;
mod compare;
mod limits;
mod similar;
mod site;
mod summary;
mod values;

use std::fmt;

use landql_core::Result;

use self::values::Selection;
use super::intent::{CHANGE, COMPARISON};
use super::question::Question;
use super::roles::Quantity;
use super::source::Source;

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
        Self { key, text: Vec::from_iter(sentences).join(" "), items: Vec::new() }
    }

    /// It is left out if there are no items.
    fn list(key: &'static str, heading: String, items: Vec<String>) -> Self {
        if items.is_empty() { Self::default() } else { Self { key, text: heading, items } }
    }
}

impl Report {
    pub fn new(question: &Question, source: &Source) -> Result<Self> {
        let quantities = Quantity::all(&source.table);
        let selection = Selection::new(question, &quantities);
        let (subjects, first) = (&question.subjects, &question.subjects[0]);
        let readings = subjects
            .iter()
            .map(|subject| values::read(subject, &selection.shown, source))
            .collect::<Result<Vec<_>>>()?;
        let histories = subjects
            .iter()
            .filter_map(|subject| {
                Some(change::History::read(subject, question.change?, &selection.shown, source))
            })
            .collect::<Result<Vec<_>>>()?;
        let alike = similar::Matches::read(question, source)?;

        let mut summary = vec![selection.gap(question)];
        summary.extend(histories.iter().map(change::History::summary));
        match &readings[..] {
            [here, there] => summary.extend(compare::summary(question, [here, there], source)?),
            _ if question.intent.is(&CHANGE) => {}
            _ if question.intent.is(&COMPARISON) => summary
                .extend([alike.summary(first), summary::traits(&first.short, readings[0].iter())]),
            _ => summary.extend(summary::of_place(question, &selection, &readings[0])),
        }
        summary.retain(|sentence| !sentence.is_empty());
        if summary.len() == 1
            && readings[0].is_empty()
            && histories.is_empty()
            && subjects.len() == 1
        {
            summary.extend((!question.intent.is(&COMPARISON)).then(|| alike.summary(first)));
        }

        let mut sections = vec![
            Section::paragraph("summary", summary),
            Section::paragraph("place", subjects.iter().map(site::describe)),
        ];
        sections.extend(histories.iter().flat_map(change::History::sections));
        sections.extend(match &readings[..] {
            [here, there] => compare::sections(subjects, [here, there], source),
            _ => values::sections(first, &readings[0], source),
        });
        sections.push(axes::section(subjects, &selection.shown, &quantities, source)?);
        sections.extend(alike.sections(first));
        sections.push(limits::section(question, &selection, &readings, source));
        sections.retain(|section| !section.text.is_empty());
        Ok(Self { sections })
    }

    /// The same words, with every one of them inside a JSON string.
    pub fn to_json(&self) -> String {
        let entry = |section: &Section| {
            let lines = Vec::from_iter([&section.text].into_iter().chain(&section.items));
            let value = if section.items.is_empty() {
                serde_json::json!(section.text)
            } else {
                serde_json::json!(lines)
            };
            format!("{{\"{}\": {value}}}", section.key)
        };
        format!("[\n{}\n]", Vec::from_iter(self.sections.iter().map(entry)).join(",\n"))
    }
}

/// Paragraphs, each on one line, and lists.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, section) in self.sections.iter().enumerate() {
            write!(f, "{}{}", if index > 0 { "\n\n" } else { "" }, section.text)?;
            section.items.iter().try_for_each(|item| write!(f, "\n- {item}"))?;
        }
        Ok(())
    }
}

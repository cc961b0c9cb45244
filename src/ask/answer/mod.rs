//! The built-in answer: how the question was read, the verdict, and what else bears on it.
//!
//! Each thing that may be wanted has a module, which runs its statements and words their results.
//! Those about named places draw on `facts`, and those that pick rows or groups on `entries`. The
//! order of the statements shows in the `queries` column.

mod axes;
mod change;
mod compare;
mod count;
mod describe;
mod entries;
mod facts;
mod hazard;
mod history;
mod leaders;
mod likeness;
mod limits;
mod nearest;
mod rank;
mod reading;
mod relate;
mod similar;
mod site;
mod variables;

use std::fmt;

use landql_core::Result;

pub(super) use self::reading::gist;
use super::form::Want;
use super::question::Question;
use super::source::FactSource;

/// An answer in parts.
pub(crate) struct Report {
    /// How the question was read, with anything that was assumed.
    pub reading: String,
    /// The answer itself, in a sentence or two.
    pub verdict: String,
    details: Vec<Section>,
}

/// What the statements for one kind of question come to.
struct Finding {
    verdict: Vec<String>,
    details: Vec<Section>,
    /// What this table cannot tell, besides what is said of every answer.
    limits: Vec<String>,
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
        Self { key, text: paragraph(sentences), items: Vec::new() }
    }

    /// It is left out if there are no items.
    fn list(key: &'static str, heading: String, items: Vec<String>) -> Self {
        if items.is_empty() { Self::default() } else { Self { key, text: heading, items } }
    }
}

fn paragraph(sentences: impl IntoIterator<Item = String>) -> String {
    let sentences = sentences.into_iter().filter(|sentence| !sentence.is_empty());
    sentences.collect::<Vec<_>>().join(" ")
}

impl Report {
    pub fn new(question: &Question, source: &FactSource) -> Result<Self> {
        let finding = match question.want {
            Want::Describe => describe::answer(question, source),
            Want::Compare => compare::answer(question, source),
            Want::Rank if let Some(target) = &question.target => {
                nearest::answer(question, target, source)
            }
            Want::Rank if let Some(each) = &question.each => {
                leaders::answer(question, each, source)
            }
            Want::Rank => rank::answer(question, source),
            Want::Count => count::answer(question, source),
            Want::Similar => similar::answer(question, source),
            Want::Change => change::answer(question, source),
            Want::Relate => relate::answer(question, source),
        }?;

        let mut details = vec![site::section(question, source)?];
        details.extend(finding.details);
        details.push(limits::section(question, finding.limits, source));
        details.retain(|section| !section.text.is_empty());

        let reading = [format!("Read as: {}.", gist(question, source))];
        Ok(Self {
            reading: paragraph(reading.into_iter().chain(question.remarks.clone())),
            verdict: paragraph(finding.verdict),
            details,
        })
    }

    /// The same words, with every one of them inside a JSON string.
    pub fn to_json(&self) -> String {
        let entry = |key: &str, value: serde_json::Value| format!("{{\"{key}\": {value}}}");
        let mut entries = vec![
            entry("reading", self.reading.as_str().into()),
            entry("verdict", self.verdict.as_str().into()),
        ];
        for Section { key, text, items } in &self.details {
            let lines = std::iter::once(text).chain(items).cloned();
            let value = if items.is_empty() { text.as_str().into() } else { lines.collect() };
            entries.push(entry(key, value));
        }
        format!("[\n{}\n]", entries.join(",\n"))
    }
}

/// Paragraphs, each on one line, and lists.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}\n\n{}", self.reading, self.verdict)?;
        for section in &self.details {
            write!(f, "\n\n{}", section.text)?;
            for item in &section.items {
                write!(f, "\n- {item}")?;
            }
        }
        Ok(())
    }
}

//! Finds the subject of an oblique question, such as "Is Savannah laced with bayous?"
//!
//! A sentence-embedding model sets the question against the `examples`. The nearest gives the
//! subject, if no example of anything else is nearly as near. This is tried only on
//! a question in which the rules found places, and nothing that is asked of them.

mod encoder;
mod tokens;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use landql_core::words::list;
use landql_core::{Result, locked};
use ndarray::Array1;

use self::encoder::Encoder;
use super::form::{Form, Want};
use super::intent::Intent;
use super::leftover::Leftover;
use super::source::FactSource;
use super::words::{self, Word};

/// The environment variable that names the model's folder.
const FOLDER: &str = "LANDQL_SENTENCE_MODEL";

/// By how much the nearest example's cosine must exceed that of any other subject's.
const LEAST_LEAD: f32 = 0.13;

/// The heading of the examples that are to be refused.
const OTHER: &str = "other";

/// These give way to "here", with the place that follows them.
const LOCATIVES: &str = "in near around at of on over outside for to under";

/// The model takes seconds to make ready, so the last one is kept.
static LOADED: Mutex<Option<Arc<Matcher>>> = Mutex::new(None);

struct Matcher {
    folder: PathBuf,
    encoder: Encoder,
    /// Each with its subject.
    examples: Vec<(&'static str, Array1<f32>)>,
}

/// The rules' draft with a subject in place of its unused words, if a model is set and finds one.
pub(super) fn finish(text: &str, draft: &Form, source: &FactSource) -> Result<Option<Form>> {
    let folder = std::env::var_os(FOLDER).filter(|folder| !folder.is_empty());
    let Some(folder) = folder.filter(|_| lacks_only_a_subject(text, draft)) else {
        return Ok(None);
    };

    source.context.begin("Matching the question", 0);
    let matcher = Matcher::at(folder.as_ref()).map_err(|error| {
        error.help(format!(
            "{FOLDER} must name a folder with sentence-transformers/all-MiniLM-L6-v2"
        ))
    })?;
    let Some(subject) = matcher.subject_of(&without_places(text, draft)) else { return Ok(None) };

    let about = Intent::named(subject).expect("a heading is a topic").about;
    let mut form = Form { topic: Some(subject.into()), unused: Vec::new(), ..draft.clone() };
    let words: Vec<_> = draft.unused.iter().map(|run| format!("'{run}'")).collect();
    form.remarks.push(format!(
        "The rules could not use {}, which the sentence model took to be about {about}.",
        list(&words, "and")
    ));
    Ok(Some(form))
}

/// Beside a known subject an unknown word is a qualifier, as in "rain at Easter", and a
/// similarity cannot tell what that does. Nor can it read a number, a name or a negation.
fn lacks_only_a_subject(text: &str, draft: &Form) -> bool {
    let is_plain = |leftover: &Leftover| {
        leftover.numbers.is_empty()
            && leftover.names.is_empty()
            && leftover.traces().next().is_none()
            && !leftover.is_unanswerable()
    };
    matches!(draft.want, Want::Describe | Want::Compare)
        && !draft.places.is_empty()
        && draft.topic.is_none()
        && draft.variables.is_empty()
        && draft.conditions.is_empty()
        && !draft.unused.is_empty()
        && Leftover::all(text, draft).iter().all(is_plain)
}

/// The question with "here" for each place, as the model knows that Seattle is about rain.
fn without_places(text: &str, draft: &Form) -> String {
    let names: Vec<_> =
        draft.places.iter().flat_map(|place| words::split(&place.name, &[])).collect();
    let is_name = |word: &Word| names.iter().any(|name| name.folded == word.folded);
    let words = words::split(text, &[]);

    let mut plain = String::new();
    let mut was_place = false;
    for (index, word) in words.iter().enumerate() {
        let leads_name = word.is(LOCATIVES) && words.get(index + 1).is_some_and(is_name);
        let is_place = leads_name || is_name(word);
        match (is_place, was_place) {
            (true, true) => {}
            (true, false) => plain.extend([word.gap, "here"]),
            (false, _) => plain.extend([word.gap, &text[word.span.clone()]]),
        }
        was_place = is_place;
    }
    plain + "?"
}

impl Matcher {
    fn at(folder: &Path) -> Result<Arc<Self>> {
        let mut loaded = locked(&LOADED);
        if let Some(matcher) = loaded.as_ref().filter(|matcher| matcher.folder == folder) {
            return Ok(matcher.clone());
        }

        let mut subject = OTHER;
        let mut subjects = Vec::new();
        let mut sentences = Vec::new();
        for line in include_str!("examples.txt").lines().filter(|line| !line.starts_with('#')) {
            if line.starts_with('[') {
                subject = line.trim_matches(['[', ']']);
            } else {
                subjects.push(subject);
                sentences.push(line);
            }
        }

        let encoder = Encoder::load(folder)?;
        let examples = subjects.into_iter().zip(encoder.embed(&sentences)).collect();
        Ok(loaded.insert(Arc::new(Self { folder: folder.into(), encoder, examples })).clone())
    }

    fn subject_of(&self, question: &str) -> Option<&'static str> {
        let vector = self.encoder.embed(&[question]).pop()?;
        let mut scored: Vec<_> = self
            .examples
            .iter()
            .map(|(subject, example)| (example.dot(&vector), *subject))
            .collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));

        let (best, subject) = scored[0];
        let &(rival, _) = scored.iter().find(|(_, other)| *other != subject)?;
        let is_clear = best - rival >= LEAST_LEAD;
        (is_clear && subject != OTHER).then_some(subject)
    }
}

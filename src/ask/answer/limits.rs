//! Says what the table cannot tell.

use landql_core::words::{excerpt, list};

use super::Section;
use super::facts::Fact;
use super::variables::ChosenVariables;
use crate::ask::intent::CHANGE;
use crate::ask::layout::how_many;
use crate::ask::question::Question;
use crate::ask::roles::Quantity;
use crate::ask::source::FactSource;

/// How many of the roles that the table lacks are named.
const LACKS_NAMED: usize = 5;

/// Puts what is said of every answer before the limits of this one.
pub(super) fn section(question: &Question, own: Vec<String>, source: &FactSource) -> Section {
    let mut sentences = Vec::new();
    if source.table.info().synthetic {
        sentences.push(
            "The table is synthetic: its values are made up, and say nothing of the real place."
                .into(),
        );
    }
    if question.about_future {
        sentences.push("It records the past, and cannot forecast.".into());
    }
    sentences.extend(own);
    Section::list("limits", "What this table cannot tell:".into(), sentences)
}

/// The limits of what was read at named places.
pub(super) fn of_places(
    question: &Question,
    chosen: &ChosenVariables,
    facts: &[Vec<Fact>],
) -> Vec<String> {
    let mut sentences = Vec::new();
    let lacking: Vec<_> = chosen.lacking.iter().take(LACKS_NAMED).map(|role| role.noun).collect();
    if !lacking.is_empty() {
        sentences.push(format!("It has no variable for {}.", list(&lacking, "or")));
    }
    for (subject, facts) in question.subjects.iter().zip(facts) {
        let unknown = facts.iter().filter(|fact| fact.value().is_none());
        let unknown: Vec<_> = unknown.map(|fact| &fact.quantity.noun).collect();
        if !unknown.is_empty() {
            sentences.push(format!(
                "For {} it has no measurement of {}, and the embedding gives no useful estimate.",
                subject.short,
                list(&unknown, "or")
            ));
        }
    }
    sentences.extend(question.is_broad.then(|| question.topic.caveat.into()));
    sentences.extend(of_names(&chosen.shown));
    sentences
}

/// The limits of a ranking, a count, a search or a correlation, which left out some for want of a value.
pub(super) fn of_entries(question: &Question, left_out: usize) -> Vec<String> {
    let mut sentences = Vec::new();
    if left_out > 0 {
        let entries = how_many(left_out, &question.group.noun);
        sentences.push(format!("It has no value for another {entries}."));
    }
    sentences.extend(question.scope.change.as_ref().map(|_| CHANGE.caveat.into()));
    sentences.extend(of_names(&question.quantities()));
    sentences
}

/// What is known of some columns only from their names.
fn of_names(quantities: &[&Quantity]) -> Vec<String> {
    let dated = |quantity: &&Quantity| {
        Some(format!("{} is for {}", excerpt(&quantity.column, 60), quantity.year_in_name()?))
    };
    let dated: Vec<_> = quantities.iter().filter_map(dated).collect();

    let mut sentences = Vec::new();
    if !dated.is_empty() {
        sentences.push(format!("To go by the name, {} alone.", list(&dated, "and")));
    }
    if quantities.iter().any(|quantity| quantity.guessed) {
        sentences.push(
            "The meaning of each column named in brackets is a guess from its name, and its \
             unit may be unknown. COMMENT ON COLUMN sets both."
                .into(),
        );
    }
    sentences
}

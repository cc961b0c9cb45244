//! Says what the table cannot tell.

use landql_core::words::{excerpt, list};

use super::Section;
use super::facts::Fact;
use super::variables::ChosenVariables;
use crate::ask::intent::PROFILE;
use crate::ask::question::Question;
use crate::ask::source::FactSource;

/// How many of the roles that the table lacks are named.
const LACKS_NAMED: usize = 5;

pub(super) fn section(
    question: &Question,
    chosen: &ChosenVariables,
    facts: &[Vec<Fact>],
    source: &FactSource,
) -> Section {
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

    let lacking: Vec<_> =
        chosen.lacking_for_topic.iter().take(LACKS_NAMED).map(|role| role.noun).collect();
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

    // A column such as `precip_2019_mm` holds one year's value in the rows of every year.
    let year = question.subjects[0].year;
    let dated = chosen
        .shown
        .iter()
        .filter(|quantity| quantity.year_in_name().is_some_and(|named| Some(named) != year));
    let dated: Vec<_> = dated.map(|quantity| excerpt(&quantity.column, 60)).collect();
    if let Some(year) = year
        && !dated.is_empty()
    {
        let verb = if dated.len() == 1 { "is" } else { "are" };
        sentences
            .push(format!("To go by the name, {} {verb} not for {year}.", list(&dated, "and")));
    }

    sentences.push(question.intent.caveat.into());
    if !question.topic.is(question.intent) && !question.topic.is(&PROFILE) {
        sentences.push(question.topic.caveat.into());
    }
    if chosen.shown.iter().any(|quantity| quantity.guessed) {
        sentences.push(
            "The meaning of each column named in brackets is a guess from its name, and its \
             unit may be unknown. COMMENT ON COLUMN sets both."
                .into(),
        );
    }
    Section::list("limits", "What this table cannot tell:".into(), sentences)
}

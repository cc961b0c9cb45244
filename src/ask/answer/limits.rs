//! Says what the table cannot tell.

use landql_core::words::{excerpt, list};

use super::Section;
use super::values::{Reading, Selection};
use crate::ask::intent::PROFILE;
use crate::ask::question::Question;
use crate::ask::source::Source;

/// How many of the roles that the table lacks are named.
const LACKS_NAMED: usize = 5;

pub(super) fn section(
    question: &Question,
    selection: &Selection,
    readings: &[Vec<Reading>],
    source: &Source,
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
    let lacking =
        Vec::from_iter(selection.lacking[1].iter().take(LACKS_NAMED).map(|role| role.noun));
    if !lacking.is_empty() {
        sentences.push(format!("It has no variable for {}.", list(&lacking, "or")));
    }
    for (subject, readings) in question.subjects.iter().zip(readings) {
        let unknown = Vec::from_iter(
            readings.iter().filter(|it| it.value().is_none()).map(|it| &it.quantity.noun),
        );
        if !unknown.is_empty() {
            sentences.push(format!(
                "For {} it has no measurement of {}, and the embedding gives no useful estimate.",
                subject.short,
                list(&unknown, "or")
            ));
        }
    }
    let year = question.subjects[0].year;
    let dated =
        selection.shown.iter().filter(|it| it.own_year().is_some_and(|own| Some(own) != year));
    let dated = Vec::from_iter(dated.map(|it| excerpt(&it.column, 60)));
    if let (Some(year), false) = (year, dated.is_empty()) {
        let verb = if dated.len() == 1 { "is" } else { "are" };
        sentences
            .push(format!("To go by the name, {} {verb} not for {year}.", list(&dated, "and")));
    }
    sentences.push(question.intent.caveat.into());
    if !question.topic.is(question.intent) && !question.topic.is(&PROFILE) {
        sentences.push(question.topic.caveat.into());
    }
    if selection.shown.iter().any(|quantity| quantity.guessed) {
        sentences.push(
            "The meaning of each column named in brackets is a guess from its name, and its \
             unit may be unknown. COMMENT ON COLUMN sets both."
                .into(),
        );
    }
    Section::list("limits", "What this table cannot tell:".into(), sentences)
}

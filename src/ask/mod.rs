//! `ASK`: reads a question, gets the facts by running statements, and puts them into words.
//!
//! The `question` is read while the statement is planned, so that a bad one is an error at once.
//! Running the plan makes the built-in `answer` from the table's `source`. If there is a language
//! model, `narrate` has it reword that answer, and `grounding` checks the reply against it.

mod answer;
#[expect(dead_code, reason = "the readers are not yet written")]
pub(crate) mod form;
pub(crate) mod grounding;
mod intent;
pub(crate) mod narrate;
mod question;
mod roles;
mod source;
mod words;

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Batches, Field, Needed, Operator, Plan, once};
use landql_engine::plan::{Planner, in_year};
use landql_grammar::ast;

pub(crate) use self::answer::Report;
pub(crate) use self::intent::{INTENTS, Intent};
use self::question::Footprint;
pub(crate) use self::question::Question;
pub(crate) use self::source::{FactSource, QueryRunner};
use crate::llm::{BUILTIN, LanguageModel};

const COLUMNS: [(&str, Type); 12] = [
    ("intent", Text),
    ("place", Text),
    ("lon", Float),
    ("lat", Float),
    ("year", Integer),
    ("answer", Text),
    ("queries", Text),
    ("source", Text),
    ("versus", Text),
    ("site_lon", Float),
    ("site_lat", Float),
    ("distance_km", Float),
];

/// The columns for which the question must be answered, and not only read.
const ANSWERED: std::ops::Range<usize> = 5..8;

struct Ask {
    question: Question,
    source: FactSource,
    model: Option<Arc<dyn LanguageModel>>,
}

pub(crate) fn plan(
    planner: &Planner,
    clause: &ast::Ask,
    filter: Option<&ast::Expr>,
    model: Option<Arc<dyn LanguageModel>>,
    runner: Arc<dyn QueryRunner>,
) -> Result<Plan> {
    if let Some(filter) = filter {
        let error =
            Error::invalid("ASK takes no WHERE, as the question picks the rows").at(filter.span);
        return Err(error.help(
            "name the year or the area in the question, \
            or ask a table made with CREATE TABLE ... AS",
        ));
    }

    let builtin = planner.options(&clause.options, &["model"])?.choice("model", &[BUILTIN])?;
    let model = model.filter(|_| builtin.is_none());
    let table = planner.table(&clause.from)?;
    let snapshot = planner.snapshot.clone().expect("the table came from it");
    let source = FactSource::new(snapshot, table, planner.context.clone(), runner)
        .map_err(|error| error.at(clause.from.span))?;
    let question = Question::read(&planner.string(&clause.question)?, &source)
        .map_err(|error| error.at(clause.question.span))?;

    let fields = COLUMNS.iter().map(|&(name, kind)| Field::new(name, kind)).collect();
    Ok(Plan::new(fields, Ask { question, source, model }))
}

impl Ask {
    /// The answer, the statements behind it, and who worded it.
    fn answer(&self) -> Result<[Value; 3]> {
        let report = Report::new(&self.question, &self.source)?;
        if let Some(model) = &self.model
            && let Some(text) =
                narrate::checked_answer(model, &self.question, &report, &self.source)?
        {
            return Ok([text.into(), self.source.script().into(), model.name().into()]);
        }
        Ok([report.to_string().into(), self.source.script().into(), BUILTIN.into()])
    }
}

impl Operator for Ask {
    fn explain(&self, _: &Context) -> Result<String> {
        let Question { intent, subjects, .. } = &self.question;
        let places: Vec<_> = subjects
            .iter()
            .map(|subject| format!("{}{}", subject.label, in_year(subject.year)))
            .collect();
        let places = places.join(" and ");
        let author = self.model.as_ref().map_or(BUILTIN, |model| model.name());
        Ok(format!(
            "Ask {} about {places}: {}, worded by {author}",
            self.source.name(),
            intent.name
        ))
    }

    fn run(self: Arc<Self>, needed: &Needed, _: &Arc<Context>) -> Result<Batches> {
        let subjects = &self.question.subjects;
        let first = &subjects[0];
        let nulls = || [Value::Null, Value::Null, Value::Null];

        let mut row: Vec<Value> = vec![
            self.question.intent.name.into(),
            first.label.as_str().into(),
            first.point.lon.into(),
            first.point.lat.into(),
            first.year.into(),
        ];
        row.extend(if needed[ANSWERED].contains(&true) { self.answer()? } else { nulls() });
        row.push(subjects.get(1).map(|second| second.label.as_str()).into());
        row.extend(match &first.footprint {
            Footprint::Site(site) => [site.point.lon, site.point.lat, site.km].map(Value::from),
            Footprint::Area { .. } => nulls(),
        });

        let columns =
            COLUMNS.iter().zip(&row).map(|((_, kind), value)| kind.array([value].into_iter()));
        Ok(once(Batch::new(1, columns)))
    }
}

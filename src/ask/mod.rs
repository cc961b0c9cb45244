//! `ASK`: reads a question, gets the facts by running statements, and puts them into words.

mod answer;
pub(crate) mod grounding;
mod intent;
pub(crate) mod narrate;
mod question;
mod roles;
mod source;

use std::sync::Arc;

use landql_core::value::Type::{self, Float, Integer, Text};
use landql_core::{Context, Error, Result, Value};
use landql_engine::exec::{Batch, Batches, Field, Needed, Operator, Plan, once};
use landql_engine::plan::{Planner, in_year};
use landql_grammar::ast;

pub(crate) use self::answer::Report;
pub(crate) use self::intent::{INTENTS, Intent};
use self::question::Extent;
pub(crate) use self::question::Question;
pub(crate) use self::source::{QueryRunner, Source};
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
    source: Source,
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
    let source = Source::new(snapshot, table, planner.context.clone(), runner)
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
        let worded = match &self.model {
            Some(model) => narrate::checked_answer(model, &self.question, &report, &self.source)?
                .map(|text| (text, model.name())),
            None => None,
        };
        let (text, by) = worded.unwrap_or_else(|| (report.to_string(), BUILTIN));
        Ok([text.into(), self.source.script().into(), by.into()])
    }
}

impl Operator for Ask {
    fn explain(&self, _: &Context) -> Result<String> {
        let Question { intent, subjects, .. } = &self.question;
        let places =
            Vec::from_iter(subjects.iter().map(|it| format!("{}{}", it.label, in_year(it.year))));
        let by = self.model.as_ref().map_or(BUILTIN, |model| model.name());
        Ok(format!(
            "Ask {} about {}: {}, worded by {by}",
            self.source.name(),
            places.join(" and "),
            intent.name
        ))
    }

    fn run(self: Arc<Self>, needed: &Needed, _: &Arc<Context>) -> Result<Batches> {
        let (subjects, first) = (&self.question.subjects, &self.question.subjects[0]);
        let mut row: Vec<Value> = vec![
            self.question.intent.name.into(),
            first.label.as_str().into(),
            first.point.lon.into(),
            first.point.lat.into(),
            first.year.into(),
        ];
        row.extend(match needed[ANSWERED].contains(&true) {
            true => self.answer()?,
            false => [Value::Null, Value::Null, Value::Null],
        });
        row.push(subjects.get(1).map(|second| second.label.as_str()).into());
        row.extend(match first.extent {
            Extent::Site { point, km, .. } => [point.lon, point.lat, km].map(Value::from),
            Extent::Area { .. } => [Value::Null, Value::Null, Value::Null],
        });
        let columns =
            COLUMNS.iter().zip(&row).map(|((_, kind), value)| kind.array([value].into_iter()));
        Ok(once(Batch::new(1, columns)))
    }
}

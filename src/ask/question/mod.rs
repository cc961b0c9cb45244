//! Checks a form against a table, and makes a question of it that the table can answer.
//!
//! Nothing in the form is trusted. Its `variables` become columns, and its `places` become points or
//! areas. Those that are asked about are `subject`s, and those that are searched are the `scope`.
//! Whatever the table cannot serve is refused by name, and `refusal` suggests a wording.

mod asked;
mod checks;
mod context;
mod filter;
mod filters;
mod group;
mod locate;
mod namesakes;
mod parts;
mod period;
mod places;
mod refusal;
mod region;
mod scope;
mod settle;
mod shape;
mod subject;
mod threshold;
mod towns;
mod variables;

use landql_core::words::excerpt;
use landql_core::{Error, ErrorKind, Result};

pub(super) use self::filter::Filter;
use self::filters::Filters;
pub(super) use self::group::Group;
pub(super) use self::region::Level;
pub(super) use self::scope::Scope;
pub(super) use self::shape::round_degrees;
pub(super) use self::subject::{Footprint, MAX_AREA_ROWS, SiteUsed, Subject, sampling_condition};
pub(super) use self::variables::TALLY;
use super::form::{Direction, Form, Statistic, Want};
use super::intent::{self, COMPARISON, Intent, PROFILE};
use super::roles::Quantity;
use super::rules;
use super::source::FactSource;
use super::words::distinct;

/// The most characters in a question.
const LONGEST: usize = 1000;

/// The most rows in an answer.
pub(super) const MOST_ROWS: usize = 100;

/// A question as it was understood.
pub(crate) struct Question {
    pub text: String,
    /// Change is ranked, counted or related like any variable, so here it is only a place's own.
    pub want: Want,
    /// The subject that it names, or else that of its first variable.
    pub topic: &'static Intent,
    /// Whether the whole of that subject is asked about, and not only `variables`.
    pub is_broad: bool,
    /// Whether it asks how alike its places are.
    pub asks_likeness: bool,
    /// Whether it asks about the embedding's axes.
    pub asks_axes: bool,
    pub variables: Vec<Quantity>,
    pub controls: Vec<Quantity>,
    pub subjects: Vec<Subject>,
    pub scope: Scope,
    pub filters: Filters,
    pub group: Group,
    /// Set if rows are ranked by how near they are to a value.
    pub target: Option<Filter>,
    /// Set if the best rows of each group are wanted.
    pub each: Option<Group>,
    /// Set if groups are ranked by their rows that pass the filters.
    pub tally: Option<Tally>,
    /// Whether it asks which year stands out.
    pub asks_when: bool,
    /// Whether a count asks for its figure, and not which rows pass.
    pub asks_figure: bool,
    pub direction: Direction,
    pub limit: Option<usize>,
    /// Whether the last of those is the one that is asked for.
    pub is_ordinal: bool,
    pub statistic: Statistic,
    /// The first year of a place's own change.
    pub since: Option<i64>,
    pub about_future: bool,
    /// What was assumed, respelled or passed over.
    pub remarks: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Tally {
    Count,
    Share,
}

impl Question {
    /// The form as the rules fill it.
    pub fn draft(text: &str, source: &FactSource) -> Result<Form> {
        if text.chars().nth(LONGEST).is_some() {
            return Err(Error::invalid(format!("a question has at most {LONGEST} characters")));
        }
        rules::read(text, source)
    }

    /// Checks a form, whoever filled it. A refusal always comes with advice.
    pub fn resolve(text: &str, form: &Form, source: &FactSource) -> Result<Self> {
        Self::check(text, form, source).or_else(|error| {
            let needs_advice = error.kind() == ErrorKind::Invalid && error.advice().is_none();
            Err(if needs_advice { error.help(refusal::advice(form, source)?) } else { error })
        })
    }

    /// The value of the `intent` column.
    pub fn intent(&self) -> &'static str {
        match self.want {
            _ if self.scope.change.is_some() => intent::CHANGE.name,
            Want::Describe => self.topic.name,
            Want::Change if self.subjects.len() == 1 => intent::CHANGE.name,
            Want::Compare | Want::Similar | Want::Change => COMPARISON.name,
            Want::Rank => "ranking",
            Want::Count => "count",
            Want::Relate => "correlation",
        }
    }

    /// Whether changes are ranked by their size, whichever way they went.
    fn ranks_by_size(&self) -> bool {
        self.scope.change.as_ref().is_some_and(|change| change.by_size)
    }

    /// What a ranking is ordered by, in a statement.
    pub fn order(&self, is_high: bool) -> String {
        let column = self.variables[0].quoted();
        let key = if self.ranks_by_size() { format!("abs({column})") } else { column };
        key + if is_high { " DESC" } else { "" }
    }

    /// The variables that it names or tests, each once.
    pub fn quantities(&self) -> Vec<&Quantity> {
        let mut seen = std::collections::HashSet::new();
        let all = self.variables.iter().chain(self.filters.quantities());
        all.filter(|quantity| seen.insert(&quantity.column)).collect()
    }

    fn check(text: &str, form: &Form, source: &FactSource) -> Result<Self> {
        checks::check_bounds(form)?;
        let form = &settle::settled(form, source)?;
        let topic = form.topic.as_deref().map(|name| {
            Intent::named(name)
                .ok_or_else(|| Error::invalid(format!("there is no topic '{}'", excerpt(name, 40))))
        });
        let topic = topic.transpose()?;
        if form.future && !topic.is_some_and(Intent::is_judgement) {
            return Err(Error::invalid(format!(
                "{} records the past, and cannot forecast",
                source.name()
            )));
        }
        period::check_years(form, source)?;

        let usual_direction =
            if form.want == Want::Relate { Direction::Both } else { Direction::Highest };
        let mut question = Self {
            text: text.into(),
            want: form.want,
            topic: &PROFILE,
            is_broad: false,
            asks_likeness: topic.is_some_and(|topic| topic.is(&COMPARISON)),
            asks_axes: form.variables.iter().any(|name| name == "dimensions"),
            variables: Vec::new(),
            controls: Vec::new(),
            subjects: Vec::new(),
            scope: Scope::new(form, form.year.or(source.layout.years.last().copied()), source)?,
            filters: Filters::default(),
            group: Group::rows(source),
            target: None,
            each: None,
            tally: None,
            asks_when: form.group.as_deref() == Some("year"),
            asks_figure: form.asks_figure,
            direction: form.direction.unwrap_or(usual_direction),
            limit: form.limit.map(|limit| limit.min(MOST_ROWS)),
            is_ordinal: form.is_ordinal,
            statistic: form.statistic,
            since: None,
            about_future: form.future,
            remarks: form.remarks.clone(),
        };
        let is_subject = |topic: &&Intent| !topic.is(&COMPARISON) && !topic.is(&intent::CHANGE);
        question.take_variables(form, topic.filter(is_subject), source)?;
        question.take_years(form, source)?;
        question.filters = Filters::new(form, &question.scope, &mut question.remarks, source)?;
        question.take_target()?;
        question.take_subjects(form, source)?;
        question.take_group(form, source)?;
        question.check_variables(form, source)?;
        question.check_fit(form)?;

        question.remarks = distinct(question.remarks);
        Ok(question)
    }

    /// Whether it is about the places that it names, and not about rows that are to be found.
    fn is_about_places(&self, form: &Form) -> bool {
        matches!(self.want, Want::Describe | Want::Compare)
            || (self.want == Want::Change && !form.places.is_empty())
    }
}

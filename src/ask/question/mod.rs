//! Checks a form against a table, and makes a question of it that the table can answer.
//!
//! Nothing in the form is trusted. Its `variables` become columns, and its `places` become points or
//! areas. Those that are asked about are `subject`s, and those that are searched are the `scope`.
//! Whatever the table cannot serve is refused by name, and `refusal` suggests a wording.

mod filters;
mod group;
mod locate;
mod parts;
mod period;
mod places;
mod refusal;
mod region;
mod scope;
mod shape;
mod subject;
mod towns;
mod variables;

use landql_core::words::{excerpt, list};
use landql_core::{Error, ErrorKind, Result};

pub(super) use self::filters::Filters;
pub(super) use self::group::Group;
use self::locate::Location;
use self::places::Purpose;
pub(super) use self::region::{Level, Region};
use self::scope::Change;
pub(super) use self::scope::Scope;
pub(super) use self::shape::round_degrees;
pub(super) use self::subject::{Footprint, MAX_AREA_ROWS, SiteUsed, Subject, sampling_condition};
use self::variables::CHANGE;
pub(super) use self::variables::TALLY;
use super::form::{Direction, Form, Statistic, Want};
use super::intent::{self, COMPARISON, Intent, PROFILE};
use super::layout::plural;
use super::roles::Quantity;
use super::rules;
use super::source::FactSource;
use super::units::Unit;
use super::words::distinct;

/// The most characters in a question.
const LONGEST: usize = 1000;

/// The most places, variables or conditions in one of a form's lists, and the most rows in an answer.
const MOST_LISTED: usize = 20;
const MOST_ROWS: usize = 100;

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
    /// Set if groups are ranked by their rows that pass the filters.
    pub tally: Option<Tally>,
    /// Whether it asks which year stands out.
    pub asks_when: bool,
    pub direction: Direction,
    pub limit: Option<usize>,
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
    /// Reads a question by the rules.
    pub fn read(text: &str, source: &FactSource) -> Result<Self> {
        if text.chars().nth(LONGEST).is_some() {
            return Err(Error::invalid(format!("a question has at most {LONGEST} characters")));
        }
        Self::resolve(text, &rules::read(text, source)?, source)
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

    /// The variables that it names or tests, each once.
    pub fn quantities(&self) -> Vec<&Quantity> {
        let mut seen = std::collections::HashSet::new();
        let all = self.variables.iter().chain(self.filters.quantities());
        all.filter(|quantity| seen.insert(&quantity.column)).collect()
    }

    fn check(text: &str, form: &Form, source: &FactSource) -> Result<Self> {
        check_bounds(form)?;
        let form = &settled(form);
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
            tally: None,
            asks_when: form.group.as_deref() == Some("year"),
            direction: form.direction.unwrap_or(Direction::Highest),
            limit: form.limit.map(|limit| limit.min(MOST_ROWS)),
            statistic: form.statistic,
            since: None,
            about_future: form.future,
            remarks: form.remarks.clone(),
        };
        let is_subject = |topic: &&Intent| !topic.is(&COMPARISON) && !topic.is(&intent::CHANGE);
        question.take_variables(form, topic.filter(is_subject), source)?;
        question.take_years(form, source)?;
        question.filters = Filters::new(form, &question.scope, &mut question.remarks, source)?;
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

    fn take_variables(
        &mut self,
        form: &Form,
        topic: Option<&'static Intent>,
        source: &FactSource,
    ) -> Result<()> {
        let is_about_places = self.is_about_places(form);
        let remarks = &mut self.remarks;
        for name in &form.variables {
            match (&name[..], Intent::named(name)) {
                ("dimensions", _) => {}
                (CHANGE, _) if self.want == Want::Change => {}
                ("count", _) if self.want == Want::Rank => self.tally = Some(Tally::Count),
                ("share", _) if self.want == Want::Rank => self.tally = Some(Tally::Share),
                // A second subject adds the best that the table has for it.
                (_, Some(other)) if is_about_places => {
                    let role =
                        other.own_roles().find(|role| source.layout.quantity(role).is_some());
                    self.variables.push(variables::find(
                        role.unwrap_or(name),
                        form,
                        remarks,
                        source,
                    )?);
                }
                _ => self.variables.push(variables::find(name, form, remarks, source)?),
            }
        }
        for name in &form.controls {
            self.controls.push(variables::find(name, form, remarks, source)?);
        }

        // "How many inches does Boise get?"
        let unit = form
            .units
            .iter()
            .find_map(|name| Unit::named(name).filter(|unit| !unit.roles.is_empty()));
        if let Some(unit) = unit.filter(|_| self.variables.is_empty() && form.conditions.is_empty())
        {
            self.variables.push(variables::for_unit(unit, form, remarks, source)?);
        }
        if let Some(topic) = topic.filter(|topic| !is_about_places && !topic.is(&PROFILE)) {
            if self.want == Want::Similar {
                remarks.push(format!(
                    "Likeness is of the embeddings, and not of {} alone.",
                    topic.about
                ));
            } else {
                self.variables.push(variables::of_topic(topic, form, remarks, source)?);
            }
        }

        let mut seen = std::collections::HashSet::new();
        self.variables.retain(|quantity| seen.insert(quantity.column.clone()));
        let role = self.variables.first().and_then(|quantity| quantity.role);
        let role = role.or_else(|| source.layout.role(&form.conditions.first()?.variable));
        self.topic = topic.or_else(|| Intent::named(role?.topic)).unwrap_or(&PROFILE);
        self.is_broad =
            topic.is_some() || (self.variables.is_empty() && form.conditions.is_empty());
        Ok(())
    }

    fn take_years(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        let tested = form.conditions.iter().map(|condition| &condition.variable);
        let names_change = form.variables.iter().chain(tested).any(|name| name == CHANGE)
            && source.layout.quantity(CHANGE).is_none();
        if self.want != Want::Change && !names_change {
            return match form.since {
                Some(since) => Err(Error::invalid(format!(
                    "ASK cannot use the years from {since} here, as this kind of question is of one year"
                ))),
                None => Ok(()),
            };
        }

        let (since, year) = period::of_change(form, source)?;
        self.scope.year = Some(year);
        if self.want == Want::Change {
            for quantity in &self.variables {
                period::check_dated(quantity, None, true, source)?;
            }
        }
        match self.want {
            Want::Change if !form.places.is_empty() => self.since = Some(since),
            Want::Change => {
                let variable = self.variables.first().cloned();
                let change = match &variable {
                    Some(of) => Quantity {
                        also_in: of.also_in,
                        ..Quantity::computed(
                            CHANGE,
                            &format!("change in {}", of.label),
                            of.unit.as_deref(),
                        )
                    },
                    None => variables::find(CHANGE, form, &mut self.remarks, source)?,
                };
                self.variables.insert(0, change);
                self.scope.change = Some(Change { since, variable });
                self.want = Want::Rank;
            }
            Want::Rank | Want::Count | Want::Relate if form.places.is_empty() => {
                self.scope.change = Some(Change { since, variable: None });
            }
            _ => return Err(Error::invalid("ASK cannot use 'change' in this kind of question")),
        }
        Ok(())
    }

    fn take_subjects(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        let mut locations = Vec::new();
        for place in &form.places {
            locations.push(places::locate(place, Purpose::Describe, source)?);
        }
        if self.is_about_places(form) {
            self.leave_out(form, &mut locations, source)?;
        }

        // With no place, the rows that pass are described.
        if self.want == Want::Describe && locations.is_empty() {
            let mut region = self.scope.region();
            if !self.filters.all.is_empty() {
                let filters = std::mem::take(&mut self.filters);
                let rows = plural(source.layout.row_noun);
                let name = format!("the {rows}{}{}", self.scope.phrase(), filters.phrase());
                region = Some(
                    region.unwrap_or_else(Region::whole_table).narrowed(name, filters.condition()),
                );
            }
            locations.extend(region.map(Location::Area));
            self.scope = Scope { year: self.scope.year, ..Scope::default() };
        }

        let needed = match self.want {
            Want::Compare => 2,
            Want::Describe | Want::Similar | Want::Change => 1,
            Want::Rank | Want::Count | Want::Relate => 0,
        };
        if locations.len() < needed {
            let lacking =
                if locations.is_empty() { "no place" } else { "only one place to compare" };
            return Err(Error::invalid(format!("the question names {lacking}")));
        }

        let year = if self.since.is_some() {
            self.scope.year.filter(|_| form.year.is_some())
        } else {
            form.year
        };
        let mut years: Vec<_> = form.places.iter().map(|place| place.year.or(year)).collect();
        years.resize(locations.len(), year);
        self.subjects = Subject::all(&locations, &years, source)?;
        if let Some(since) = form.since {
            for subject in &self.subjects {
                subject.require_year(since, source)?;
            }
        }
        if let (None, Some(first), None) =
            (form.year, self.subjects.first(), form.places.first().and_then(|place| place.year))
        {
            self.scope.year = first.year;
        }
        Ok(())
    }

    /// Takes out of each area what the question excepts, and out of "the rest" the other places.
    fn leave_out(
        &self,
        form: &Form,
        locations: &mut [Location],
        source: &FactSource,
    ) -> Result<()> {
        let is_rest = |index: usize| places::has_part(&form.places[index], "rest");
        let mut others = Vec::new();
        if (0..locations.len()).any(is_rest) {
            for index in (0..locations.len()).filter(|&index| !is_rest(index)) {
                let whole = Subject::new(&locations[index], None, source)?.whole();
                others.push(format!("NOT ({whole})"));
            }
        }

        let Scope { within, except, .. } = &self.scope;
        if !locations.is_empty() && !within.is_empty() {
            return Err(Error::invalid(format!(
                "ASK cannot use 'in {}' in this kind of question",
                within[0].short
            )));
        }
        for (index, location) in locations.iter_mut().enumerate() {
            let Location::Area(region) = location else { continue };
            if is_rest(index) && !others.is_empty() {
                *region = region
                    .clone()
                    .narrowed(format!("the rest of {}", region.short), others.join(" AND "));
            }
            // In "Chicago against Illinois except Chicago", the city keeps its own rows.
            let less = Scope { within: vec![region.clone()], ..self.scope.clone() }.region();
            if let Some(less) = less.filter(|_| !except.is_empty())
                && (form.places.len() == 1 || less.has_rows(source)?)
            {
                *region = less;
            }
        }
        if !except.is_empty()
            && !locations.is_empty()
            && locations.iter().all(|found| matches!(found, Location::Point { .. }))
        {
            return Err(Error::invalid(format!(
                "ASK cannot leave {} out of one site",
                except[0].short
            )));
        }
        Ok(())
    }

    fn take_group(&mut self, form: &Form, source: &FactSource) -> Result<()> {
        if self.asks_when && self.want != Want::Change {
            return Err(Error::invalid("ASK can say which year stands out only for a place"));
        }
        if self.is_about_places(form) {
            return Ok(());
        }

        // A state stands among states, and a county among counties.
        let peers = match self.subjects.first().map(|subject| subject.level) {
            _ if self.want != Want::Rank => None,
            Some(Level::State) => Some("state"),
            Some(Level::County) => Some("county"),
            Some(Level::Metro) => Some("metro"),
            _ => None,
        };
        if let Some(name) = form.group.as_deref().or(peers) {
            let is_search = self.want == Want::Similar;
            self.group = Group::named(name, is_search, &self.scope, &mut self.remarks, source)?;
        }
        if let Some(tally) = self.tally {
            if self.group.key.is_none() {
                return Err(Error::invalid(
                    "the question does not say which groups' rows are counted",
                ));
            }
            let (kind, unit) =
                if tally == Tally::Share { ("share", Some("%")) } else { ("number", None) };
            let noun =
                format!("{kind} of {}{}", plural(source.layout.row_noun), self.filters.phrase());
            self.variables.insert(
                0,
                Quantity { label: noun.clone(), noun, ..Quantity::computed(TALLY, TALLY, unit) },
            );
        }
        Ok(())
    }

    /// Refuses a part of the form that this kind of answer would have no use for.
    fn check_fit(&self, form: &Form) -> Result<()> {
        let has_spread = match self.want {
            Want::Describe | Want::Compare => self.subjects.iter().all(Subject::is_pooled),
            Want::Rank => self.group.key.is_some() && self.subjects.is_empty(),
            _ => false,
        };
        let fault = match self.want {
            _ if self.statistic == Statistic::Spread && !has_spread => {
                "a spread, which only an area of several rows has"
            }
            Want::Change if self.statistic == Statistic::Median => "a median in following a place",
            Want::Change if !self.filters.all.is_empty() => "a condition in following a place",
            Want::Rank if self.tally.is_some() && !self.subjects.is_empty() => {
                "a count to say where one place stands"
            }
            Want::Similar if self.direction == Direction::Both => "both ends of one search",
            Want::Rank | Want::Count | Want::Similar | Want::Change if self.asks_axes => {
                "the axes in this kind of question"
            }
            _ if form.within.iter().chain(&form.except).any(|place| place.year.is_some()) => {
                "a year for an area that is only searched"
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("ASK cannot use {fault}")))
    }

    fn check_variables(&self, form: &Form, source: &FactSource) -> Result<()> {
        let all = self.quantities();
        variables::check_units(form, &all)?;

        // In a search or a change, the year is that of the embeddings.
        if !matches!(self.want, Want::Similar | Want::Change)
            && self.scope.change.is_none()
            && !self.asks_axes
        {
            let years = form.places.iter().map(|place| place.year).chain([form.year]);
            for (year, quantity) in
                years.flat_map(|year| all.iter().map(move |quantity| (year, quantity)))
            {
                period::check_dated(quantity, year, false, source)?;
            }
        }

        let lacking = match self.want {
            Want::Rank if self.variables.is_empty() => "what to rank by",
            Want::Relate if self.variables.is_empty() => "which variable to relate",
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("the question does not say {lacking}")))
    }
}

/// Refuses a form with words left over, or with more in it than an answer could hold.
fn check_bounds(form: &Form) -> Result<()> {
    if !form.unused.is_empty() {
        let quoted =
            form.unused.iter().take(MOST_LISTED).map(|words| format!("'{}'", excerpt(words, 60)));
        let quoted: Vec<_> = quoted.collect();
        return Err(Error::invalid(format!("ASK cannot use {}", list(&quoted, "or"))));
    }
    let Form { variables, places, within, except, conditions, controls, units, .. } = form;
    let lengths = [
        variables.len(),
        places.len(),
        within.len(),
        except.len(),
        conditions.len(),
        controls.len(),
        units.len(),
    ];
    if lengths.iter().any(|&length| length > MOST_LISTED) {
        return Err(Error::invalid(format!(
            "a question has at most {MOST_LISTED} places, variables or conditions"
        )));
    }
    if form.limit == Some(0) {
        return Err(Error::invalid("a question must ask for at least one row"));
    }
    if !controls.is_empty() && form.want != Want::Relate {
        return Err(Error::invalid("only a correlation can hold a variable constant"));
    }
    Ok(())
}

/// The same form, with one way of saying what it may say in several.
fn settled(form: &Form) -> Form {
    let mut form = form.clone();
    match form.want {
        Want::Describe | Want::Compare if form.since.is_some() => form.want = Want::Change,
        Want::Describe | Want::Rank if form.places.len() > 1 => form.want = Want::Compare,
        Want::Count | Want::Relate => form.within.append(&mut form.places),
        _ => {}
    }
    if form.want == Want::Rank && form.variables.is_empty() {
        // "The top ten counties over 1,000 mm" are ranked by what is tested.
        let tested = form.conditions.first().map(|condition| condition.variable.clone());
        form.variables.extend(tested.filter(|name| !name.is_empty() && form.topic.is_none()));
    }
    form
}

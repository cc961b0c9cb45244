//! One question: written, answered, checked and judged.

use std::sync::Arc;

use landql_core::{Error, ErrorKind, Result};
use landql_geo::Point;
use landql_geo::places::town_near;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use serde::{Deserialize, Serialize};

use super::verdict::{self, Scores};
use crate::ask::narrate::{Briefing, relations};
use crate::ask::{self, FactSource, INTENTS, Intent, Question, Report};
use crate::llm::{self, BUILTIN, LanguageModel, Message};

type Model = Arc<dyn LanguageModel>;

/// A site is asked about by the name of a town this near, or else by its coordinates.
const TOWN_KM: f64 = 25.0;

/// A writer's reply with more characters than this is not just a question.
const LONGEST_QUESTION: usize = 300;

/// A line of the log. The names of its fields are a stored format.
#[derive(Serialize, Deserialize)]
pub(super) struct Trial {
    /// Among those of its set-up, from 0. It settles the place and the intent.
    pub number: usize,
    pub system: String,
    pub judge: Option<String>,
    pub writer: Option<String>,
    pub intent: String,
    pub place: String,
    pub question: String,
    /// Whether the question is a stock one, for want of a writer's that is about the place.
    pub stock_question: bool,
    /// The system's first reply, before any check. Without one, `failure` says why.
    pub answer: Option<String>,
    pub failure: Option<String>,
    pub numbers: usize,
    pub unsupported_numbers: Vec<String>,
    pub unsupported_names: Vec<String>,
    /// The judge's reply, with its reasons, and the scores if they could be read from it.
    pub verdict: Option<String>,
    pub scores: Option<Scores>,
}

/// A system, which is built in if it is `None`, with its judge and the writers who take turns.
pub(super) struct SetUp<'a> {
    system: Option<&'a Model>,
    pub judge: Option<&'a Model>,
    writers: Vec<&'a Model>,
}

impl<'a> SetUp<'a> {
    /// Every system with every other model as its judge. A judge writes only if no third model can.
    pub fn all(models: &'a [Model], builtin: bool) -> Vec<Self> {
        let mut systems: Vec<_> = models.iter().map(Some).collect();
        if builtin {
            systems.push(None);
        }

        let mut set_ups = Vec::new();
        for system in systems {
            let is_other =
                |model: &&Model| system.is_none_or(|system| system.name() != model.name());
            let others: Vec<_> = models.iter().filter(is_other).collect();
            if others.is_empty() {
                set_ups.push(Self { system, judge: None, writers: Vec::new() });
            }
            for (index, &judge) in others.iter().enumerate() {
                let mut writers = [&others[index + 1..], &others[..index]].concat();
                if writers.is_empty() {
                    writers.push(judge);
                }
                set_ups.push(Self { system, judge: Some(judge), writers });
            }
        }
        set_ups
    }

    pub fn system_name(&self) -> &str {
        self.system.map_or(BUILTIN, |model| model.name())
    }
}

/// Runs trials on one table.
pub(super) struct TrialRunner {
    source: FactSource,
    seed: u64,
    /// They are the same for every trial, and so are found once.
    relations: Option<Vec<String>>,
}

impl TrialRunner {
    pub fn new(source: FactSource, seed: u64) -> Self {
        Self { source, seed, relations: None }
    }

    pub fn run(&mut self, set_up: &SetUp, number: usize) -> Result<Trial> {
        self.source = self.source.afresh()?;
        let intent = INTENTS[number % INTENTS.len()];
        let place = self.place(number)?;
        let stock = ask::read(&intent.stock_question.replace("{}", &place), None, &self.source)?;
        let writer = set_up.writers.get(number % set_up.writers.len().max(1)).copied();
        let written = match writer {
            Some(writer) => self.write(writer, set_up.system, intent, &place, &stock)?,
            None => None,
        };
        let stock_question = written.is_none();
        let question = written.unwrap_or(stock);

        if self.relations.is_none() {
            self.relations = Some(relations(&self.source)?);
        }
        let report = Report::new(&question, &self.source)?;
        let briefing =
            Briefing::new(&question, &report, self.relations.as_deref().unwrap_or_default());
        let answer = match set_up.system {
            Some(model) => self.consult(model, &briefing.messages)?,
            None => Ok(report.to_string()),
        };
        let findings = answer.as_ref().map(|text| briefing.check(text)).unwrap_or_default();

        let mut verdict = None;
        if let (Some(judge), Ok(answer)) = (set_up.judge, &answer) {
            // A model only explains, so it is judged beneath the opening that a user would see.
            let shown = match set_up.system {
                Some(_) => format!("{}\n\n{}\n\n{answer}", report.reading, report.verdict),
                None => answer.clone(),
            };
            let request = verdict::request(&question.text, &briefing.context, &shown);
            verdict = Some(self.consult(judge, &request)?);
        }

        let name = |model: &Model| model.name().to_owned();
        Ok(Trial {
            number,
            system: set_up.system_name().into(),
            judge: set_up.judge.map(name),
            writer: writer.map(name),
            intent: intent.name.into(),
            place,
            question: question.text,
            stock_question,
            failure: answer.as_ref().err().cloned(),
            answer: answer.ok(),
            numbers: findings.numbers,
            unsupported_numbers: findings.wrong_numbers,
            unsupported_names: findings.wrong_names,
            scores: verdict.as_ref().and_then(|reply| verdict::read(reply.as_ref().ok()?)),
            verdict: verdict.map(|reply| reply.unwrap_or_else(|fault| fault)),
        })
    }

    /// A reply, or what was wrong with it. Only an endpoint's failure stops the experiment.
    fn consult(
        &self,
        model: &Model,
        messages: &[Message],
    ) -> Result<std::result::Result<String, String>> {
        match llm::consult(model, messages, &self.source.context) {
            Err(error) if error.kind() == ErrorKind::Reply => Ok(Err(error.message().into())),
            reply => reply.map(Ok),
        }
    }

    /// A random site's name, which is the same in every set-up.
    fn place(&self, number: usize) -> Result<String> {
        let placed =
            format!("FROM {} WHERE lon IS NOT NULL AND lat IS NOT NULL", self.source.quoted());
        let counts = self.source.look_up(&format!("SELECT count(*) AS n {placed}"))?;
        let count = counts[0].number("n").unwrap_or(0.0);
        let rng = &mut Pcg64Mcg::seed_from_u64(self.seed.rotate_left(32) ^ number as u64);
        let row = rng.random_range(0..(count as usize).max(1));
        let rows =
            self.source.look_up(&format!("SELECT lon, lat {placed} LIMIT 1 OFFSET {row}"))?;
        let point = rows.first().and_then(|row| row.point());
        let point = point.ok_or_else(|| Error::invalid("no row has coordinates"))?;

        // A town's name serves only if a question that has it is read as that town.
        let town = town_near(point);
        let question = ask::read(&format!("Describe {town} now"), None, &self.source);
        let is_found = question.is_ok_and(|question| is_about(&question, town.point));
        if is_found && town.point.km_to(point) <= TOWN_KM {
            Ok(town.to_string())
        } else {
            Ok(format!("lat {:.5}, lon {:.5}", point.lat, point.lon))
        }
    }

    /// A writer's question as `ASK` reads it with the system, unless it is not about the place.
    fn write(
        &self,
        writer: &Model,
        system: Option<&Model>,
        intent: &Intent,
        place: &str,
        stock: &Question,
    ) -> Result<Option<Question>> {
        let request = format!(
            "Write one question that a farmer, a planner or a scientist might ask about {} \
             at this place: {place}. Give the place exactly as it is written here, and name no \
             other place and no year. Reply with the question alone.",
            intent.about
        );
        let Ok(reply) = self.consult(writer, &[Message::User(request)])? else { return Ok(None) };

        let text = reply.trim_matches(['"', '“', '”', '*', ' ']);
        if !text.contains('?') || text.chars().count() > LONGEST_QUESTION {
            return Ok(None);
        }
        match ask::read(text, system, &self.source) {
            Ok(question) => Ok(is_about(&question, stock.subjects[0].point).then_some(question)),
            Err(error) if error.kind() == ErrorKind::Invalid => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Whether a question is about one place, which is at a point.
fn is_about(question: &Question, point: Point) -> bool {
    matches!(&question.subjects[..], [only] if only.point == point)
}

//! The experiment behind `landql eval`: models take turns to write questions, to answer them from
//! a table, and to judge each other's answers.

mod log;
mod summary;
mod trial;
mod verdict;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use landql_core::words::counted;
use landql_core::{Error, Result};
use landql_engine::plan::Planner;

use self::log::{Log, Settings};
use self::trial::{Bench, SetUp};
use crate::ask::Source;
use crate::llm::{BUILTIN, LanguageModel};
use crate::{Database, Results};

/// What to test, and on what.
pub struct Experiment {
    /// The table that questions are about.
    pub table: String,
    /// Each is a system under test, and writes and judges for the others.
    pub models: Vec<Arc<dyn LanguageModel>>,
    /// Whether the built-in answerer is a system too.
    pub builtin: bool,
    /// How many questions each pair of a system and a judge gets.
    pub questions: usize,
    /// Picks the places.
    pub seed: u64,
}

/// The tables that sum up an experiment.
#[derive(Debug)]
pub struct Outcome {
    /// Scores and supported numbers: overall, and by system, judge, writer and intent.
    pub scores: Results,
    /// Each criterion's weight and scores.
    pub criteria: Results,
    /// Between criteria, and between judges. Its notes are about the whole experiment.
    pub correlations: Results,
}

impl Experiment {
    /// Runs the trials that a log does not have yet, and adds each to it as a line of JSON. So
    /// after a failure, or with more questions, it goes on from where it was.
    pub fn run(&self, database: &Database, log: &Path) -> Result<Outcome> {
        let mut names = Vec::from_iter(self.models.iter().map(|model| model.name()));
        if names.iter().chain([&BUILTIN]).collect::<HashSet<_>>().len() <= names.len() {
            return Err(Error::invalid("each model needs a name of its own, other than builtin"));
        }
        names.extend(self.builtin.then_some(BUILTIN));
        if names.is_empty() {
            return Err(Error::invalid("there is no system to test"));
        }
        let snapshot = database.session.existing()?;
        let context = Arc::new(database.session.context());
        let table =
            Planner::new(Some(snapshot.clone()), &context, "", &[], &database.session.registry)
                .table_quietly(&self.table)?;
        let info = table.info();
        // The statements behind each answer have notes and progress that are not the experiment's.
        let quiet = Arc::new(context.muted());
        let mut bench = Bench::new(
            Source::new(
                snapshot,
                table.clone(),
                quiet,
                Arc::new(database.session.registry.clone()),
            )?,
            self.seed,
        );
        let settings = Settings {
            table: info.name.clone(),
            version: format!("{:016x}", info.version()),
            systems: names.iter().map(|&name| name.into()).collect(),
            seed: self.seed,
        };
        let mut log = Log::open(log, &settings).map_err(|error| error.in_file(log))?;

        let done = HashSet::<_>::from_iter(
            log.trials.iter().map(|it| (it.number, it.system.clone(), it.judge.clone())),
        );
        let set_ups = SetUp::all(&self.models, self.builtin);
        let all = (0..self.questions)
            .flat_map(|number| set_ups.iter().map(move |set_up| (number, set_up)));
        let (before, due): (Vec<_>, Vec<_>) = all.partition(|(number, set_up)| {
            done.contains(&(
                *number,
                set_up.system_name().into(),
                set_up.judge.map(|judge| judge.name().into()),
            ))
        });
        context.begin("Running trials", due.len() as u64);
        for (number, set_up) in due {
            log.add(bench.run(set_up, number)?)?;
            context.advance(1)?;
        }

        if !before.is_empty() {
            context
                .note(format!("resumed: the log already had {}", counted(before.len(), "trial")));
        }
        if info.synthetic {
            context.note(format!(
                "{} is synthetic, so these answers are about made-up land",
                info.name
            ));
        }
        log.trials.retain(|trial| trial.number < self.questions);
        summary::outcome(&log.trials, &context)
    }
}

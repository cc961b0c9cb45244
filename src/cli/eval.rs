//! `landql eval`: models write, answer and judge questions about a table.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use landql_core::ErrorKind;

use super::message::{Failure, note};
use super::shell::{Format, Shell};
use crate::eval::{Experiment, Outcome};
use crate::llm::{BUILTIN, ChatEndpoint, LanguageModel};

#[derive(clap::Args)]
pub(super) struct EvalArgs {
    /// The database's directory
    #[arg(value_name = "DB")]
    pub database: PathBuf,
    /// The table that questions are about
    table: String,
    /// The systems to test: builtin, a model at LANDQL_LLM_URL, or NAME=URL for one elsewhere
    #[arg(long, value_name = "NAME,...", value_delimiter = ',', default_value = BUILTIN)]
    models: Vec<String>,
    /// How many questions each pair of a system and a judge gets
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u16).range(1..=10_000))]
    questions: u16,
    /// Where each trial is recorded. If the file has some already, the run goes on from them
    #[arg(long, value_name = "FILE", default_value = "eval.jsonl")]
    log: PathBuf,
    /// Picks the places
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl EvalArgs {
    pub fn run(&self, shell: &Shell) -> Result<(), Failure> {
        let (builtin, models): (Vec<_>, Vec<_>) =
            self.models.iter().map(|name| name.trim()).partition(|name| *name == BUILTIN);
        let experiment = Experiment {
            table: self.table.clone(),
            models: models.into_iter().map(model).collect::<Result<_, _>>()?,
            builtin: !builtin.is_empty(),
            questions: self.questions.into(),
            seed: self.seed,
        };
        let outcome = shell.with_progress_bar(|| experiment.run(&shell.database, &self.log));
        if let Err(error) = &outcome
            && matches!(error.kind(), ErrorKind::Endpoint | ErrorKind::Cancelled)
        {
            note("the trials so far are kept; run the same command to go on");
        }

        let Outcome { scores, criteria, correlations } = outcome?;
        for (title, results) in
            [("Scores", scores), ("Criteria", criteria), ("Correlations", correlations)]
        {
            if shell.format == Format::Table {
                writeln!(io::stdout(), "{title}")?;
            }
            shell.print(results)?;
        }
        note(&format!("every question, answer and verdict is in {}", self.log.display()));
        Ok(())
    }
}

/// The key is for `LANDQL_LLM_URL`, so a model with an address of its own is not sent it.
fn model(given: &str) -> Result<Arc<dyn LanguageModel>, Failure> {
    let endpoint = match given.split_once('=') {
        Some((name, url)) => Some(ChatEndpoint::new(url, name).with_timeout_from_env()),
        None => ChatEndpoint::from_env().map(|endpoint| endpoint.with_model(given)),
    };
    let Some(endpoint) = endpoint else {
        return Err(Failure::Error(format!(
            "the model {given} has no address; set LANDQL_LLM_URL, or write {given}=URL"
        )));
    };
    Ok(Arc::new(endpoint))
}

//! The record of an experiment: a line of JSON for its settings, then one for each trial.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use landql_core::{Error, Result};
use serde::{Deserialize, Serialize};

use super::trial::Trial;

/// What must be the same for an experiment to be resumed.
#[derive(Serialize, Deserialize, PartialEq)]
pub(super) struct LogHeader {
    pub table: String,
    /// Of the table's contents.
    pub version: String,
    pub systems: Vec<String>,
    pub seed: u64,
}

pub(super) struct TrialLog {
    file: File,
    pub trials: Vec<Trial>,
}

impl TrialLog {
    pub fn open(path: &Path, header: &LogHeader) -> Result<Self> {
        landql_formats::export::check_replaceable(path)?;
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|_| Error::invalid("another experiment is writing this log"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;

        let mut log = Self { file, trials: Vec::new() };
        if bytes.is_empty() {
            log.write(header)?;
            return Ok(log);
        }

        // A last line with no end was being written when the program stopped.
        let whole = bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1);
        let mut lines = bytes[..whole].split_inclusive(|&byte| byte == b'\n');
        let elsewhere =
            |message: &str| Error::invalid(message).help("give another path for the log");
        match serde_json::from_slice::<LogHeader>(lines.next().unwrap_or_default()) {
            Ok(found) if found == *header => {}
            Ok(_) => {
                return Err(elsewhere(
                    "it is the log of other models, another seed, or a table with other contents",
                ));
            }
            Err(_) => return Err(elsewhere("it is not the log of an experiment")),
        }

        for (number, line) in (2..).zip(lines) {
            let trial = serde_json::from_slice(line)
                .map_err(|_| Error::data(format!("line {number} is not a trial")))?;
            log.trials.push(trial);
        }
        log.file.set_len(whole as u64)?;
        Ok(log)
    }

    pub fn add(&mut self, trial: Trial) -> Result<()> {
        self.write(&trial)?;
        self.trials.push(trial);
        Ok(())
    }

    fn write(&mut self, entry: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(entry).map_err(std::io::Error::from)? + "\n";
        self.file.write_all(line.as_bytes())?;
        Ok(self.file.sync_data()?)
    }
}

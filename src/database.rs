//! The handle that programs use.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use landql_grammar::ast;
use landql_storage::{Disk, Snapshot, Store, Transaction};

use crate::context::Context;
use crate::llm::LanguageModel;
use crate::search::KeptFilter;
use crate::shards::Workers;
use crate::statement::Runner;
use crate::{Error, ErrorKind, Progress, Result, Results, Value};

const USUAL_RECALL: f64 = 0.95;

/// An open database. Any number of threads, and of processes, may use one at once.
///
/// Each statement is atomic, and sees every commit made before it starts. A clone shares the
/// mapped files, and has its own settings from then on.
pub struct Database {
    pub(crate) store: Arc<Store>,
    pub(crate) filters: Arc<Mutex<Vec<KeptFilter>>>,
    read_only: bool,
    /// What each statement starts from.
    settings: Context,
    recall: Arc<AtomicU64>,
}

impl Database {
    /// Opens the database in a directory. If there is none yet, the first write makes it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let store = Store::new(path.as_ref())?;
        store.snapshot()?;
        Ok(Self {
            store: store.into(),
            filters: Arc::default(),
            read_only: false,
            settings: Context::new(None, USUAL_RECALL),
            recall: Arc::new(USUAL_RECALL.to_bits().into()),
        })
    }

    /// Opens an existing database so that no statement can change it.
    pub fn open_read_only(path: impl AsRef<Path>) -> Result<Self> {
        let database = Self { read_only: true, ..Self::open(path)? };
        database.existing()?;
        Ok(database)
    }

    /// Opens an existing database for statements from someone else. Only queries run, and they can
    /// name no file.
    pub fn open_confined(path: impl AsRef<Path>) -> Result<Self> {
        let mut database = Self::open_read_only(path)?;
        database.settings.confined = true;
        Ok(database)
    }

    /// The same handle, with a language model to word the answers of `ASK`.
    pub fn with_language_model(mut self, model: Arc<dyn LanguageModel>) -> Self {
        self.settings.language_model = Some(model);
        self
    }

    /// The same handle, telling `progress` how its statements are going.
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { settings: self.settings.reporting_to(progress), ..self }
    }

    /// A handle whose statements tell `progress` how they are going, so that one statement can be
    /// watched or cancelled by itself. Unlike a clone, it shares this handle's `SET`s.
    pub fn watched_by(&self, progress: Arc<dyn Progress>) -> Self {
        Self { recall: self.recall.clone(), ..self.clone().with_progress(progress) }
    }

    /// The same handle, with other processes to visit [shards](crate::shards). The tables that
    /// `IMPORT` makes through it are sharded.
    pub fn with_workers(mut self, workers: Arc<dyn Workers>) -> Self {
        self.settings.workers = Some(workers);
        self
    }

    /// The same handle, making every change and every export through `disk`, which tests can fail.
    #[doc(hidden)]
    pub fn with_disk(self, disk: Arc<dyn Disk>) -> Result<Self> {
        Ok(Self { store: Store::on(self.path(), disk)?.into(), ..self })
    }

    /// The database's directory.
    pub fn path(&self) -> &Path {
        self.store.path()
    }

    /// Runs one statement, with a value for each `?` in it.
    ///
    /// ```
    /// # let dir = tempfile::tempdir()?;
    /// # let db = landql::Database::open(dir.path().join("db"))?;
    /// db.execute("CREATE TABLE t AS SELECT 2023 AS year", &[])?;
    /// let rows = db.query("SELECT year + ? FROM t", &[1.into()])?.rows()?;
    /// assert_eq!(rows, [[2024.into()]]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn query(&self, text: &str, parameters: &[Value]) -> Result<Results> {
        match &parse(text, parameters)?[..] {
            [statement] => self.run(statement, &text.into(), parameters),
            all => Err(Error::invalid(format!("query takes one statement, not {}", all.len()))
                .help("execute and script take several")),
        }
    }

    /// Runs statements for their effects, and returns their notes. The values go to the `?`s in
    /// order. Nothing runs if any statement cannot be parsed; otherwise each commits by itself.
    pub fn execute(&self, text: &str, mut parameters: &[Value]) -> Result<Vec<String>> {
        let shared = Arc::from(text);
        let mut notes = Vec::new();
        for statement in parse(text, parameters)? {
            let mut results = self.run(
                &statement,
                &shared,
                parameters.split_off(..statement.parameters).unwrap_or_default(),
            )?;
            results.try_for_each(|batch| batch.map(drop))?;
            notes.extend(results.notes());
        }
        Ok(notes)
    }

    /// Parses and runs a script's statements one at a time, as the iterator is advanced.
    pub fn script<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Result<Results>> + 'a {
        let shared = Arc::from(text);
        landql_grammar::statements(text).map(move |statement| {
            self.run(&statement.map_err(|error| Error::from(error).underline(text))?, &shared, &[])
        })
    }

    /// A query's result as a picture: a page of HTML, or else a figure in SVG. It is what `EXPORT`
    /// writes to a file with that ending.
    #[cfg(feature = "pictures")]
    pub fn draw(
        &self,
        text: &str,
        parameters: &[Value],
        as_page: bool,
        title: Option<&str>,
    ) -> Result<String> {
        let [ast::Statement { kind: ast::StatementKind::Query(query), .. }] =
            &parse(text, parameters)?[..]
        else {
            return Err(Error::invalid("a picture is of one query"));
        };
        let draw = || {
            let context = Arc::new(self.context());
            let planner =
                crate::plan::Planner::new(Some(self.existing()?), &context, text, parameters);
            crate::pictures::render(&planner, &ast::Source::Query(query.clone()), as_page, title)
        };
        retrying(draw).map_err(|error| error.underline(text))
    }

    fn run(
        &self,
        statement: &ast::Statement,
        text: &Arc<str>,
        parameters: &[Value],
    ) -> Result<Results> {
        use ast::StatementKind::{Explain, Query};
        if self.settings.confined && !matches!(statement.kind, Query(_) | Explain { .. }) {
            return Err(Error::invalid(
                "only queries run here: the database is read-only, \
                and no file can be read or written",
            ));
        }
        let run = || {
            Runner { database: self, context: &Arc::new(self.context()), text, parameters }
                .run(&statement.kind)
        };
        Ok(retrying(run).map_err(|error| error.underline(text))?.of_statement(text))
    }

    pub(crate) fn context(&self) -> Context {
        let mut context = self.settings.aside();
        context.recall = f64::from_bits(self.recall.load(Relaxed));
        context
    }

    pub(crate) fn set_recall(&self, recall: f64) {
        self.recall.store(recall.to_bits(), Relaxed);
    }

    /// The latest commit of a database that must exist.
    pub(crate) fn existing(&self) -> Result<Arc<Snapshot>> {
        let missing = || {
            Error::invalid(format!("there is no database at {}", self.path().display()))
                .help("the first IMPORT makes it")
        };
        self.store.snapshot()?.ok_or_else(missing)
    }

    pub(crate) fn begin<'a>(&'a self, context: &'a Context) -> Result<Transaction<'a>> {
        if self.read_only {
            return Err(Error::invalid("the database is open read-only"));
        }
        Ok(self.store.begin(context)?)
    }
}

/// Does something again on a newer snapshot for as long as writers take its files away first.
pub(crate) fn retrying<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let mut attempts = std::iter::repeat_with(&attempt).take(100);
    attempts
        .find(|outcome| !outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Conflict))
        .unwrap_or_else(&attempt)
}

fn parse(text: &str, parameters: &[Value]) -> Result<Vec<ast::Statement>> {
    let statements =
        landql_grammar::parse(text).map_err(|error| Error::from(error).underline(text))?;
    match statements.iter().map(|statement| statement.parameters).sum::<usize>() {
        wanted if wanted == parameters.len() => Ok(statements),
        wanted => Err(Error::invalid(format!(
            "the text has {wanted} ?, but {} came with it",
            crate::words::counted(parameters.len(), "value")
        ))),
    }
}

impl Clone for Database {
    fn clone(&self) -> Self {
        Self {
            store: self.store.clone(),
            filters: self.filters.clone(),
            read_only: self.read_only,
            settings: self.settings.aside(),
            recall: Arc::new(self.recall.load(Relaxed).into()),
        }
    }
}

impl std::fmt::Debug for Database {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Database").field("path", &self.path()).finish_non_exhaustive()
    }
}

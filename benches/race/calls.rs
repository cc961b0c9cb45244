//! Times calls of the Rust library for `benches.race`.
//!
//! Each line of input is a [`Request`] in JSON. The reply is a line with each call's seconds, or
//! with an error. Calls come many to a line, so that the process does not sleep between them.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use landql::arrow::array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};
use landql::arrow::datatypes::SchemaRef;
use landql::arrow::ipc::{reader::StreamReader, writer::StreamWriter};
use landql::{Database, Insert, Search, Value};
use serde::Deserialize;
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Deserialize)]
struct Request {
    calls: Vec<Call>,
    /// A folder for the answers, if they are wanted: `0.arrow`, `1.arrow` and so on.
    answers: Option<PathBuf>,
}

/// The calls of `case.py`.
#[derive(Deserialize)]
enum Call {
    Statement(StatementCall),
    Search(SearchCall),
    Insert(InsertCall),
}

#[derive(Deserialize)]
struct StatementCall {
    text: String,
    parameters: Vec<Parameter>,
    before: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Parameter {
    Float(f64),
    Text(String),
    Vector(Vec<f32>),
}

#[derive(Deserialize)]
struct SearchCall {
    vectors: Vec<Vec<f32>>,
    condition: Option<String>,
    k: Option<usize>,
    min_similarity: Option<f64>,
    exact: bool,
}

#[derive(Deserialize)]
struct InsertCall {
    table: String,
    path: PathBuf,
}

/// How long a call took, and the rows that it gave.
struct Answer {
    seconds: f64,
    schema: SchemaRef,
    batches: Vec<RecordBatch>,
}

impl Answer {
    fn of_integers(seconds: f64, name: &str, values: Int64Array) -> Result<Self> {
        let batch = RecordBatch::try_from_iter([(name, Arc::new(values) as ArrayRef)])?;
        Ok(Self { seconds, schema: batch.schema(), batches: vec![batch] })
    }

    fn save(&self, path: &Path) -> Result<()> {
        let mut writer = StreamWriter::try_new_buffered(File::create(path)?, &self.schema)?;
        for batch in &self.batches {
            writer.write(batch)?;
        }
        Ok(writer.finish()?)
    }
}

fn statement(db: &Database, call: StatementCall) -> Result<Answer> {
    if let Some(before) = &call.before {
        db.execute(before, &[])?;
    }
    let value = |parameter| match parameter {
        Parameter::Float(number) => Value::Float(number),
        Parameter::Text(text) => Value::Text(text),
        Parameter::Vector(axes) => Value::Vector(axes),
    };
    let parameters: Vec<Value> = call.parameters.into_iter().map(value).collect();

    let start = Instant::now();
    let results = db.query(&call.text, &parameters)?;
    let schema = results.schema();
    let batches = results.collect::<landql::Result<_>>()?;
    Ok(Answer { seconds: start.elapsed().as_secs_f64(), schema, batches })
}

fn search(db: &Database, call: SearchCall) -> Result<Answer> {
    let mut search = Search::top(call.k.unwrap_or(usize::MAX));
    if let Some(condition) = &call.condition {
        search = search.filter(condition);
    }
    if let Some(similarity) = call.min_similarity {
        search = search.at_least(similarity);
    }
    if call.exact {
        search = search.exact();
    }

    let start = Instant::now();
    let hits = match call.vectors.as_slice() {
        [only] => vec![db.search("t", only, search)?],
        many => db.search_many("t", many, search)?,
    };
    let seconds = start.elapsed().as_secs_f64();

    let rowids = Int64Array::from_iter_values(hits.iter().flatten().map(|hit| hit.rowid));
    Answer::of_integers(seconds, "rowid", rowids)
}

fn insert(db: &Database, call: InsertCall) -> Result<Answer> {
    let reader = StreamReader::try_new_buffered(File::open(&call.path)?, None)?;
    let schema = reader.schema();
    let batches: Vec<_> = reader.collect();
    let how = Insert::replace().option("index", Value::Boolean(false));

    let start = Instant::now();
    let (done, _) = db.insert_with(&call.table, RecordBatchIterator::new(batches, schema), &how)?;
    let seconds = start.elapsed().as_secs_f64();

    let imported = Int64Array::from(vec![i64::try_from(done.imported)?]);
    Answer::of_integers(seconds, "imported", imported)
}

/// Each call's seconds.
fn serve(db: &Database, request: Request) -> Result<Vec<f64>> {
    let mut seconds = Vec::new();
    for (index, call) in request.calls.into_iter().enumerate() {
        let answer = match call {
            Call::Statement(call) => statement(db, call)?,
            Call::Search(call) => search(db, call)?,
            Call::Insert(call) => insert(db, call)?,
        };
        seconds.push(answer.seconds);
        if let Some(folder) = &request.answers {
            answer.save(&folder.join(format!("{index}.arrow")))?;
        }
    }
    Ok(seconds)
}

fn main() -> Result<()> {
    let path = std::env::args().nth(1).ok_or("usage: calls DB, with a request on each line")?;
    let db = Database::open(path)?;

    for line in std::io::stdin().lines() {
        match serve(&db, serde_json::from_str(&line?)?) {
            Ok(seconds) => println!("{}", json!({ "seconds": seconds })),
            Err(error) => println!("{}", json!({ "error": error.to_string() })),
        }
    }
    Ok(())
}

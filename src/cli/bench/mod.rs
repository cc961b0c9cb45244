//! `landql bench`: the recall and speed of a table's indexes, on its own rows.

mod plot;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use crate::{Database, Hit, IndexKind, Search, Value, quote_name};
use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};

use crate::cli::shell::{Failure, Format, Shell, say};

const RECALLS: [f64; 6] = [0.8, 0.9, 0.95, 0.98, 0.99, 0.995];

#[derive(clap::Args)]
pub struct Request {
    /// The database's directory
    #[arg(value_name = "DB")]
    pub database: PathBuf,
    /// The table to search
    table: String,
    /// How many of the table's rows to use as queries
    #[arg(long, default_value_t = 200, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    queries: u32,
    /// How many rows each search finds
    #[arg(short, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    k: u32,
    /// Search only among the rows that meet this condition
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,
    /// Also write the plot to this file
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
}

struct Query {
    vector: Vec<f32>,
    /// The rows of its own site, which are too easy to find to count.
    own: Vec<i64>,
}

/// One method at one setting.
struct Measure {
    method: &'static str,
    recall_set: Option<f64>,
    recall: f64,
    p50_us: f64,
    p99_us: f64,
    /// On all threads.
    per_second: f64,
}

impl Request {
    pub fn run(&self, shell: &Shell) -> Result<(), Failure> {
        let measures = shell.metered(|| self.measure(&shell.database))?;
        let number = |part: fn(&Measure) -> Option<f64>| {
            Arc::new(Float64Array::from_iter(measures.iter().map(part))) as ArrayRef
        };
        let columns = [
            (
                "method",
                Arc::new(StringArray::from_iter_values(measures.iter().map(|one| one.method)))
                    as ArrayRef,
            ),
            ("recall_set", number(|one| one.recall_set)),
            ("recall", number(|one| Some((one.recall * 1e4).round() / 1e4))),
            ("p50_us", number(|one| Some((one.p50_us * 10.0).round() / 10.0))),
            ("p99_us", number(|one| Some((one.p99_us * 10.0).round() / 10.0))),
            ("per_second", number(|one| Some((one.per_second * 10.0).round() / 10.0))),
        ];
        shell.print(RecordBatch::try_from_iter(columns).map_err(crate::Error::from)?.into())?;
        if shell.format == Format::Table {
            writeln!(io::stdout(), "{}", plot::as_text(&measures))?;
        }
        if let Some(path) = &self.plot {
            let drawn =
                plot::as_svg(&measures, &self.table).and_then(|svg| Ok(std::fs::write(path, svg)?));
            drawn.map_err(|error| Failure::Error(format!("{}: {error}", path.display())))?;
        }
        let threads = rayon::current_num_threads();
        say(
            "36",
            "note: ",
            &format!(
                "times are for one thread, and per_second for {threads}; a query's own site is \
                 left out of its recall"
            ),
        );
        if measures.len() == 1 {
            say(
                "36",
                "note: ",
                &format!(
                    "{0} has no index to compare; CREATE INDEX ON {0} USING ivf makes one",
                    quote_name(&self.table)
                ),
            );
        }
        Ok(())
    }

    /// Rows spread through the table, the same ones each time.
    fn queries(&self, database: &Database) -> Result<Vec<Query>, Failure> {
        let table = quote_name(&self.table);
        let mut described =
            database.query(&format!("DESCRIBE {table} WHERE role = 'coordinate'"), &[])?;
        let placed = described.rows()?.len() == 2;
        described.notes().iter().for_each(|note| say("36", "note: ", note));
        let picked = format!(
            "SELECT rowid FROM {table} ORDER BY (rowid % 2147483647) * 1103515245 % 2147483647 \
             LIMIT {}",
            self.queries
        );
        let sample = format!(
            "SELECT embedding, rowid{} FROM {table} WHERE rowid IN ({picked})",
            if placed { ", lon, lat" } else { "" }
        );
        let query = |row: Vec<Value>| {
            let Value::Vector(vector) = &row[0] else {
                unreachable!("a table's embedding is never null")
            };
            let mut own = vec![row[1..2].to_vec()];
            if placed {
                own.extend(
                    database
                        .query(
                            &format!(
                                "SELECT rowid FROM {table} WHERE lon = ? AND lat = ? LIMIT 100"
                            ),
                            &row[2..],
                        )?
                        .rows()?,
                );
            }
            let mut own = Vec::from_iter(own.iter().filter_map(|row| row[0].as_i64()));
            own.sort_unstable();
            own.dedup();
            Ok(Query { vector: vector.clone(), own })
        };
        database.query(&sample, &[])?.rows()?.into_iter().map(query).collect()
    }

    fn measure(&self, database: &Database) -> Result<Vec<Measure>, Failure> {
        let (queries, k) = (self.queries(database)?, self.k as usize);
        let one_thread =
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other)?;
        let search = |k, index: Option<IndexKind>, recall: Option<f64>| {
            let search = self
                .condition
                .as_deref()
                .map_or(Search::top(k), |condition| Search::top(k).filter(condition));
            index.map_or(search.exact(), |index| search.using(index)).recall(recall.unwrap_or(1.0))
        };
        let mut settings = vec![(None, None)];
        for kind in IndexKind::ALL {
            // FAISS has its own settings, and no recall to set.
            let recalls =
                if IndexKind::OWN.contains(&kind) { RECALLS.map(Some).into() } else { vec![None] };
            let indexed = format!(
                "SHOW TABLES WHERE lower(name) = lower(?) AND contains(indexes, '{}')",
                kind.name()
            );
            if !database.query(&indexed, &[self.table.as_str().into()])?.rows()?.is_empty() {
                settings.extend(recalls.into_iter().map(|recall| (Some(kind), recall)));
            }
        }
        let (mut truth, mut measures) = (Vec::new(), Vec::new());
        for (index, recall_set) in settings {
            let vectors = Vec::from_iter(
                queries.iter().map(|query| &query.vector).take(if index.is_some() {
                    usize::MAX
                } else {
                    32
                }),
            );
            let batch =
                || database.search_many(&self.table, &vectors, search(k, index, recall_set));
            // The first pass brings the pages in.
            let started = batch().map(|_| Instant::now())?;
            let per_second =
                batch().map(|_| vectors.len() as f64 / started.elapsed().as_secs_f64())?;
            let timed = |query: &Query| {
                let started = Instant::now();
                let mut hits = database.search(
                    &self.table,
                    &query.vector,
                    search(k + query.own.len(), index, recall_set),
                )?;
                let micros = started.elapsed().as_secs_f64() * 1e6;
                hits.retain(|hit| !query.own.contains(&hit.rowid));
                hits.truncate(k);
                Ok((hits, micros))
            };
            let (found, mut micros): (Vec<Vec<Hit>>, Vec<f64>) =
                one_thread.install(|| queries.iter().map(timed).collect::<crate::Result<_>>())?;
            if index.is_none() {
                truth.clone_from(&found);
            }
            // A hit is right if it is as similar as the last of the true ones, so that ties count.
            let right = found.iter().zip(&truth).map(|(found, truth)| {
                found
                    .iter()
                    .filter(|hit| {
                        truth.last().is_some_and(|last| hit.similarity >= last.similarity)
                    })
                    .count()
            });
            let owed: usize = truth.iter().map(Vec::len).sum();
            if owed == 0 {
                return Err(Failure::Error(
                    "there are no rows to find, beyond the queries' own sites".into(),
                ));
            }
            micros.sort_by(f64::total_cmp);
            let (p50_us, p99_us) = (micros[micros.len() / 2], micros[micros.len() * 99 / 100]);
            let (method, recall) =
                (index.map_or("exact", IndexKind::name), right.sum::<usize>() as f64 / owed as f64);
            measures.push(Measure { method, recall_set, recall, p50_us, p99_us, per_second });
        }
        Ok(measures)
    }
}

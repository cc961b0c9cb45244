//! `landql bench`: the recall and speed of a table's indexes, on its own rows.

mod plot;

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use arrow::array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use landql_core::Value;

use super::message::{Failure, note};
use super::shell::{Format, Shell};
use crate::{Database, Hit, IndexKind, Results, Search, quote_name};

const RECALLS: [f64; 6] = [0.8, 0.9, 0.95, 0.98, 0.99, 0.995];

/// The most queries in a batch of exact scans, which are slow and all take as long.
const SCANS_IN_BATCH: usize = 32;

#[derive(clap::Args)]
pub(super) struct Request {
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

/// An index and the recall to set for it. No index means the exact scan.
#[derive(Clone, Copy)]
struct Setting {
    index: Option<IndexKind>,
    recall: Option<f64>,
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
        shell.print(Results::of_batch(listing(&measures)?))?;
        if shell.format == Format::Table {
            writeln!(io::stdout(), "{}", plot::as_text(&measures))?;
        }
        if let Some(path) = &self.plot {
            let drawn = plot::as_svg(&measures, &self.table).and_then(|svg| {
                landql_formats::export::check_replaceable(path)?;
                Ok(std::fs::write(path, svg)?)
            });
            drawn.map_err(|error| Failure::Error(format!("{}: {error}", path.display())))?;
        }
        let threads = rayon::current_num_threads();
        note(&format!(
            "times are for one thread, and per_second for {threads}; a query's own site is \
                 left out of its recall"
        ));
        if measures.len() == 1 {
            note(&format!(
                "{0} has no index to compare; CREATE INDEX ON {0} USING ivf makes one",
                quote_name(&self.table)
            ));
        }
        Ok(())
    }

    /// Rows spread through the table, the same ones each time.
    fn queries(&self, database: &Database) -> Result<Vec<Query>, Failure> {
        let table = quote_name(&self.table);
        let mut described =
            database.query(&format!("DESCRIBE {table} WHERE role = 'coordinate'"), &[])?;
        let placed = described.rows()?.len() == 2;
        described.notes().iter().for_each(|text| note(text));
        let picked = format!(
            "SELECT rowid FROM {table} ORDER BY (rowid % 2147483647) * 1103515245 % 2147483647 \
             LIMIT {}",
            self.queries
        );
        let sample = format!(
            "SELECT embedding, rowid{} FROM {table} WHERE rowid IN ({picked})",
            if placed { ", lon, lat" } else { "" }
        );
        let same_site = format!("SELECT rowid FROM {table} WHERE lon = ? AND lat = ? LIMIT 100");
        let query = |row: Vec<Value>| {
            let Value::Vector(vector) = &row[0] else {
                unreachable!("a table's embedding is never null")
            };
            let mut own = Vec::from_iter(row[1].as_i64());
            if placed {
                let site = database.query(&same_site, &row[2..])?.rows()?;
                own.extend(site.iter().filter_map(|row| row[0].as_i64()));
            }
            own.sort_unstable();
            own.dedup();
            Ok(Query { vector: vector.clone(), own })
        };
        database.query(&sample, &[])?.rows()?.into_iter().map(query).collect()
    }

    /// The exact scan, and then each of the table's indexes at each recall.
    fn settings(&self, database: &Database) -> landql_core::Result<Vec<Setting>> {
        let mut settings = vec![Setting { index: None, recall: None }];
        let indexed = "SHOW TABLES WHERE lower(name) = lower(?) AND contains(indexes, ?)";
        for kind in IndexKind::ALL {
            let names = [self.table.as_str().into(), kind.name().into()];
            if database.query(indexed, &names)?.rows()?.is_empty() {
                continue;
            }
            // FAISS has its own settings, and no recall to set.
            let recalls =
                if IndexKind::OWN.contains(&kind) { RECALLS.map(Some).into() } else { vec![None] };
            settings
                .extend(recalls.into_iter().map(|recall| Setting { index: Some(kind), recall }));
        }
        Ok(settings)
    }

    fn search(&self, k: usize, setting: Setting) -> Search<'_> {
        let all = Search::top(k);
        let search = self.condition.as_deref().map_or(all, |condition| all.filter(condition));
        let search = setting.index.map_or(search.exact(), |index| search.using(index));
        search.recall(setting.recall.unwrap_or(1.0))
    }

    /// Searches a second in a batch, on all threads.
    fn per_second(
        &self,
        database: &Database,
        queries: &[Query],
        setting: Setting,
    ) -> landql_core::Result<f64> {
        let most = if setting.index.is_some() { usize::MAX } else { SCANS_IN_BATCH };
        let vectors = Vec::from_iter(queries.iter().map(|query| &query.vector).take(most));
        let search = self.search(self.k as usize, setting);
        // The first pass brings the pages in.
        database.search_many(&self.table, &vectors, search)?;
        let started = Instant::now();
        let _hits = database.search_many(&self.table, &vectors, search)?;
        Ok(vectors.len() as f64 / started.elapsed().as_secs_f64())
    }

    /// One query's hits beyond its own site, and the microseconds that they took.
    fn timed(
        &self,
        database: &Database,
        query: &Query,
        setting: Setting,
    ) -> landql_core::Result<(Vec<Hit>, f64)> {
        let k = self.k as usize;
        let search = self.search(k + query.own.len(), setting);
        let started = Instant::now();
        let mut hits = database.search(&self.table, &query.vector, search)?;
        let micros = started.elapsed().as_secs_f64() * 1e6;
        hits.retain(|hit| !query.own.contains(&hit.rowid));
        hits.truncate(k);
        Ok((hits, micros))
    }

    fn measure(&self, database: &Database) -> Result<Vec<Measure>, Failure> {
        let queries = self.queries(database)?;
        let one_thread =
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other)?;
        let mut truth = Vec::new();
        let mut measures = Vec::new();
        for setting in self.settings(database)? {
            let per_second = self.per_second(database, &queries, setting)?;
            let timed = |query| self.timed(database, query, setting);
            let (found, mut micros): (Vec<Vec<Hit>>, Vec<f64>) = one_thread
                .install(|| queries.iter().map(timed).collect::<landql_core::Result<_>>())?;
            if setting.index.is_none() {
                truth.clone_from(&found);
            }
            micros.sort_by(f64::total_cmp);
            measures.push(Measure {
                method: setting.index.map_or("exact", IndexKind::name),
                recall_set: setting.recall,
                recall: recall(&found, &truth)?,
                p50_us: micros[micros.len() / 2],
                p99_us: micros[micros.len() * 99 / 100],
                per_second,
            });
        }
        Ok(measures)
    }
}

/// A hit is right if it is as similar as the last of the true ones, so that ties count.
fn recall(found: &[Vec<Hit>], truth: &[Vec<Hit>]) -> Result<f64, Failure> {
    let owed: usize = truth.iter().map(Vec::len).sum();
    if owed == 0 {
        let why = "there are no rows to find, beyond the queries' own sites";
        return Err(Failure::Error(why.into()));
    }
    let right = found.iter().zip(truth).filter_map(|(found, truth)| {
        let least = truth.last()?.similarity;
        Some(found.iter().filter(|hit| hit.similarity >= least).count())
    });
    Ok(right.sum::<usize>() as f64 / owed as f64)
}

fn listing(measures: &[Measure]) -> landql_core::Result<RecordBatch> {
    let number = |part: fn(&Measure) -> Option<f64>| {
        Arc::new(Float64Array::from_iter(measures.iter().map(part))) as ArrayRef
    };
    let methods = StringArray::from_iter_values(measures.iter().map(|one| one.method));
    Ok(RecordBatch::try_from_iter([
        ("method", Arc::new(methods) as ArrayRef),
        ("recall_set", number(|one| one.recall_set)),
        ("recall", number(|one| Some((one.recall * 1e4).round() / 1e4))),
        ("p50_us", number(|one| Some((one.p50_us * 10.0).round() / 10.0))),
        ("p99_us", number(|one| Some((one.p99_us * 10.0).round() / 10.0))),
        ("per_second", number(|one| Some((one.per_second * 10.0).round() / 10.0))),
    ])?)
}

//! `landql bench`: the recall and speed of a table's indexes, on its own rows.
//!
//! The exact scan runs first, and its hits are the truth for every index. Each setting is timed
//! twice: in a batch on all threads, and query by query on one.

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
pub(super) struct BenchArgs {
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

struct SampleQuery {
    vector: Vec<f32>,
    /// The rows of its own site, which are too easy to find to count.
    site_rows: Vec<i64>,
}

/// An index and the recall to set for it. No index means the exact scan.
#[derive(Clone, Copy)]
struct SearchSetting {
    index: Option<IndexKind>,
    recall: Option<f64>,
}

/// One method at one setting.
struct Measurement {
    method: &'static str,
    recall_set: Option<f64>,
    recall: f64,
    p50_us: f64,
    p99_us: f64,
    /// On all threads.
    per_second: f64,
}

impl BenchArgs {
    pub fn run(&self, shell: &Shell) -> Result<(), Failure> {
        let measurements = shell.with_progress_bar(|| self.measure(&shell.database))?;
        shell.print(Results::of_batch(listing(&measurements)?))?;
        if shell.format == Format::Table {
            writeln!(io::stdout(), "{}", plot::as_text(&measurements))?;
        }
        if let Some(path) = &self.plot {
            let drawn = plot::as_svg(&measurements, &self.table).and_then(|svg| {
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
        if measurements.len() == 1 {
            note(&format!(
                "{0} has no index to compare; CREATE INDEX ON {0} USING ivf makes one",
                quote_name(&self.table)
            ));
        }
        Ok(())
    }

    /// Rows spread through the table, the same ones each time.
    fn queries(&self, database: &Database) -> Result<Vec<SampleQuery>, Failure> {
        let table = quote_name(&self.table);
        let mut described =
            database.query(&format!("DESCRIBE {table} WHERE role = 'coordinate'"), &[])?;
        let placed = described.rows()?.len() == 2;
        for text in described.notes() {
            note(&text);
        }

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
            let mut site_rows: Vec<i64> = row[1].as_i64().into_iter().collect();
            if placed {
                let site = database.query(&same_site, &row[2..])?.rows()?;
                site_rows.extend(site.iter().filter_map(|row| row[0].as_i64()));
            }
            site_rows.sort_unstable();
            site_rows.dedup();
            Ok(SampleQuery { vector: vector.clone(), site_rows })
        };
        database.query(&sample, &[])?.rows()?.into_iter().map(query).collect()
    }

    /// The exact scan, and then each of the table's indexes at each recall.
    fn settings(&self, database: &Database) -> landql_core::Result<Vec<SearchSetting>> {
        let mut settings = vec![SearchSetting { index: None, recall: None }];
        let indexed = "SHOW TABLES WHERE lower(name) = lower(?) AND contains(indexes, ?)";
        for kind in IndexKind::ALL {
            let names = [self.table.as_str().into(), kind.name().into()];
            if database.query(indexed, &names)?.rows()?.is_empty() {
                continue;
            }
            // FAISS has its own settings, and no recall to set.
            let recalls =
                if IndexKind::OWN.contains(&kind) { RECALLS.map(Some).into() } else { vec![None] };
            settings.extend(
                recalls.into_iter().map(|recall| SearchSetting { index: Some(kind), recall }),
            );
        }
        Ok(settings)
    }

    fn search(&self, k: usize, setting: SearchSetting) -> Search<'_> {
        let mut search = Search::top(k);
        if let Some(condition) = &self.condition {
            search = search.filter(condition);
        }
        let search = setting.index.map_or(search.exact(), |index| search.using(index));
        search.recall(setting.recall.unwrap_or(1.0))
    }

    /// Searches a second in a batch, on all threads.
    fn per_second(
        &self,
        database: &Database,
        queries: &[SampleQuery],
        setting: SearchSetting,
    ) -> landql_core::Result<f64> {
        let limit = if setting.index.is_some() { usize::MAX } else { SCANS_IN_BATCH };
        let vectors: Vec<_> = queries.iter().map(|query| &query.vector).take(limit).collect();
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
        query: &SampleQuery,
        setting: SearchSetting,
    ) -> landql_core::Result<(Vec<Hit>, f64)> {
        let k = self.k as usize;
        let search = self.search(k + query.site_rows.len(), setting);
        let started = Instant::now();
        let mut hits = database.search(&self.table, &query.vector, search)?;
        let micros = started.elapsed().as_secs_f64() * 1e6;
        hits.retain(|hit| !query.site_rows.contains(&hit.rowid));
        hits.truncate(k);
        Ok((hits, micros))
    }

    fn measure(&self, database: &Database) -> Result<Vec<Measurement>, Failure> {
        let queries = self.queries(database)?;
        let one_thread =
            rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(io::Error::other)?;

        let mut truth = Vec::new();
        let mut measurements = Vec::new();
        for setting in self.settings(database)? {
            let per_second = self.per_second(database, &queries, setting)?;
            let timed = |query| self.timed(database, query, setting);
            let (found, mut micros): (Vec<Vec<Hit>>, Vec<f64>) = one_thread
                .install(|| queries.iter().map(timed).collect::<landql_core::Result<_>>())?;
            if setting.index.is_none() {
                truth.clone_from(&found);
            }

            micros.sort_by(f64::total_cmp);
            measurements.push(Measurement {
                method: setting.index.map_or("exact", IndexKind::name),
                recall_set: setting.recall,
                recall: recall(&found, &truth)?,
                p50_us: micros[micros.len() / 2],
                p99_us: micros[micros.len() * 99 / 100],
                per_second,
            });
        }
        Ok(measurements)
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

fn listing(measurements: &[Measurement]) -> landql_core::Result<RecordBatch> {
    let number = |part: fn(&Measurement) -> Option<f64>| {
        Arc::new(measurements.iter().map(part).collect::<Float64Array>()) as ArrayRef
    };
    let methods =
        StringArray::from_iter_values(measurements.iter().map(|measurement| measurement.method));
    Ok(RecordBatch::try_from_iter([
        ("method", Arc::new(methods) as ArrayRef),
        ("recall_set", number(|measurement| measurement.recall_set)),
        ("recall", number(|measurement| Some(round(measurement.recall, 1e4)))),
        ("p50_us", number(|measurement| Some(round(measurement.p50_us, 10.0)))),
        ("p99_us", number(|measurement| Some(round(measurement.p99_us, 10.0)))),
        ("per_second", number(|measurement| Some(round(measurement.per_second, 10.0)))),
    ])?)
}

fn round(value: f64, steps_per_unit: f64) -> f64 {
    (value * steps_per_unit).round() / steps_per_unit
}

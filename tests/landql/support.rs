//! A scratch database, made-up tables, and the arithmetic that answers are checked against.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use landql::arrow::array::{
    ArrayRef, Float32Array, Float64Array, Int64Array, RecordBatch, RecordBatchIterator, StringArray,
};
use landql::{Database, Value};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

pub struct Scratch {
    pub db: Database,
    pub dir: tempfile::TempDir,
}

impl Scratch {
    pub fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        Self { db: Database::open(dir.path().join("db")).unwrap(), dir }
    }

    pub fn with(name: &str, rows: &[Row]) -> Self {
        let scratch = Self::new();
        scratch.insert(name, rows);
        scratch
    }

    pub fn path(&self, name: &str) -> String {
        self.dir.path().join(name).to_str().unwrap().into()
    }

    pub fn file(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path(name), contents).unwrap();
        self.path(name)
    }

    /// Runs statements, and returns their notes as one text.
    #[track_caller]
    pub fn run(&self, text: &str) -> String {
        self.db.execute(text, &[]).unwrap_or_else(|error| panic!("{text}\n{error}")).join("\n")
    }

    #[track_caller]
    pub fn rows(&self, text: &str) -> Vec<Vec<Value>> {
        self.db
            .query(text, &[])
            .and_then(|mut results| results.rows())
            .unwrap_or_else(|error| panic!("{text}\n{error}"))
    }

    /// Rows as `a,b|c,d`.
    #[track_caller]
    pub fn text(&self, text: &str) -> String {
        let row = |row: &Vec<Value>| row.iter().map(Value::to_string).collect::<Vec<_>>().join(",");
        self.rows(text).iter().map(row).collect::<Vec<_>>().join("|")
    }

    /// Every value as a float, row after row, with NaN for any that is no number.
    #[track_caller]
    pub fn numbers(&self, text: &str) -> Vec<f64> {
        self.rows(text).iter().flatten().map(|value| value.as_f64().unwrap_or(f64::NAN)).collect()
    }

    #[track_caller]
    pub fn columns(&self, text: &str) -> String {
        let schema =
            self.db.query(text, &[]).unwrap_or_else(|error| panic!("{text}\n{error}")).schema();
        schema.fields().iter().map(|field| field.name().as_str()).collect::<Vec<_>>().join(",")
    }

    /// Asserts that statements fail with a message that has all these parts.
    #[track_caller]
    pub fn fails(&self, text: &str, parts: &[&str]) {
        let message = self.db.execute(text, &[]).expect_err(text).to_string();
        for part in parts {
            assert!(message.contains(part), "{text}\nlacks {part:?}:\n{message}");
        }
    }

    pub fn insert_columns(&self, table: &str, columns: Vec<(String, ArrayRef)>) {
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        self.db
            .insert(table, RecordBatchIterator::new([Ok(batch.clone())], batch.schema()))
            .unwrap();
    }

    pub fn insert(&self, table: &str, rows: &[Row]) {
        let floats = |of: fn(&Row) -> f64| {
            Arc::new(Float64Array::from_iter_values(rows.iter().map(of))) as ArrayRef
        };
        let mut columns = vec![
            (
                "id".into(),
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id))) as ArrayRef,
            ),
            ("lon".into(), floats(|row| row.lon)),
            ("lat".into(), floats(|row| row.lat)),
            (
                "year".into(),
                Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.year))),
            ),
            ("v".into(), floats(|row| row.v)),
            (
                "tag".into(),
                Arc::new(StringArray::from_iter_values(
                    rows.iter().map(|row| format!("t{}", row.id % 7)),
                )),
            ),
        ];

        let axis = |axis: usize| {
            Arc::new(Float32Array::from_iter_values(rows.iter().map(|row| row.vector[axis])))
                as ArrayRef
        };
        columns.extend(
            (0..rows.first().map_or(64, |row| row.vector.len()))
                .map(|index| (format!("A{index:02}"), axis(index))),
        );
        self.insert_columns(table, columns);
    }
}

#[derive(Debug, Clone)]
pub struct Row {
    pub id: i64,
    pub lon: f64,
    pub lat: f64,
    pub year: i64,
    pub v: f64,
    pub vector: Vec<f32>,
}

pub fn rng(seed: u64) -> Pcg64Mcg {
    Pcg64Mcg::seed_from_u64(seed)
}

pub fn normal(rng: &mut Pcg64Mcg) -> f64 {
    (0..12).map(|_| rng.random::<f64>()).sum::<f64>() - 6.0
}

/// Sites scattered over (-120, 30) to (-80, 48), each in several years from 2020. A vector
/// depends smoothly on the place and on a few traits of the site; `v` is one of those traits.
pub fn landscape(sites: usize, years: i64, dimension: usize, seed: u64) -> Vec<Row> {
    let mixing = &mut rng(0);
    let mix: Vec<[f64; 9]> =
        (0..dimension).map(|_| std::array::from_fn(|_| normal(mixing))).collect();
    let rng = &mut rng(seed);
    let mut rows = Vec::new();

    for _ in 0..sites {
        let lon = rng.random_range(-120.0..-80.0);
        let lat = rng.random_range(30.0..48.0);
        let mut traits: [f64; 9] = std::array::from_fn(|_| 0.4 * normal(rng));
        traits[..3].copy_from_slice(&[1.5, (lon + 100.0) / 12.0, (lat - 39.0) / 6.0]);
        for year in 2020..2020 + years {
            let axis = |weights: &[f64; 9]| {
                (weights.iter().zip(traits).map(|(w, t)| w * t).sum::<f64>() / 2.0).sin() / 6.0
                    + 0.01 * normal(rng)
            };
            let vector = mix.iter().map(axis).map(|axis| axis as f32).collect();
            rows.push(Row { id: rows.len() as i64, lon, lat, year, v: traits[3], vector });
        }
    }

    rows
}

/// The nearest value that one of AlphaEarth's codes stands for.
pub fn on_lattice(axis: f32) -> f32 {
    ((axis.abs().sqrt() * 127.5).round() / 127.5).powi(2).copysign(axis)
}

pub fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

pub fn cosine(a: &[f32], b: &[f32]) -> f64 {
    let dot = |a: &[f32], b: &[f32]| {
        a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
    };
    dot(a, b) / (dot(a, a) * dot(b, b)).sqrt()
}

/// The ids and cosines of the rows that pass, best first.
pub fn ranked(rows: &[Row], query: &[f32], passes: impl Fn(&Row) -> bool) -> Vec<(i64, f64)> {
    let mut all: Vec<_> = rows
        .iter()
        .filter(|row| passes(row))
        .map(|row| (row.id, cosine(&row.vector, query)))
        .collect();
    all.sort_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    all
}

/// Great-circle kilometres, from the angle between two position vectors.
pub fn km(a: (f64, f64), b: (f64, f64)) -> f64 {
    let unit = |(lon, lat): (f64, f64)| {
        [
            lat.to_radians().cos() * lon.to_radians().cos(),
            lat.to_radians().cos() * lon.to_radians().sin(),
            lat.to_radians().sin(),
        ]
    };
    let a = unit(a);
    let b = unit(b);
    let length =
        |sign: f64| (0..3).map(|axis| (a[axis] + sign * b[axis]).powi(2)).sum::<f64>().sqrt();

    2.0 * 6371.0088 * length(-1.0).atan2(length(1.0))
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], within: f64) {
    let close = found.len() == expected.len()
        && found
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() <= within || (a.is_nan() && b.is_nan()));
    assert!(close, "found {found:?}\nexpected {expected:?}, within {within}");
}

/// A file of real data, from `LANDQL_TEST_DATA` or the usual folder. Without the folder a test
/// is skipped, except in CI.
pub fn real_file(name: &str) -> Option<String> {
    let folder = std::env::var_os("LANDQL_TEST_DATA").map_or_else(
        || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../shared/data"),
        PathBuf::from,
    );
    if folder.is_dir() {
        return Some(folder.join(name).to_str().unwrap().into());
    }

    assert!(std::env::var_os("CI").is_none(), "{} is missing", folder.display());
    // Written directly, as the harness hides what a passing test prints.
    let skipped = format!(
        "SKIPPED {}: no real data in {}\n",
        std::thread::current().name().unwrap(),
        folder.display()
    );
    std::io::stderr().write_all(skipped.as_bytes()).unwrap();
    None
}

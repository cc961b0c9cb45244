//! Runs statements in one process, and prints a line of JSON for each: its seconds, those of each
//! stage that it reported, and its rows. `benches/interpret` sets these beside their peers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use landql::{Database, Progress, Value};

/// Each stage that has begun, and when.
#[derive(Default)]
struct Stages(Mutex<Vec<(String, Instant)>>);

impl Progress for Stages {
    fn begin(&self, task: &str, _: u64) {
        self.0.lock().expect("no holder panics").push((task.into(), Instant::now()));
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = std::env::args()
        .nth(1)
        .ok_or("usage: stages DB, with a statement on each line of input")?;
    let stages = Arc::new(Stages::default());
    let db = Database::open(path)?.with_progress(stages.clone());

    for statement in std::io::stdin().lines() {
        let statement = statement?;
        let started = Instant::now();
        let rows = db.query(&statement, &[])?.rows()?;
        let mut end = Instant::now();
        let total = (end - started).as_secs_f64();

        // A stage ends where the next begins, so they are timed from the last back.
        let mut seconds = BTreeMap::new();
        for (stage, start) in stages.0.lock().expect("no holder panics").drain(..).rev() {
            *seconds.entry(stage).or_insert(0.0) += (end - start).as_secs_f64();
            end = start;
        }

        let cell = |value: &Value| {
            value.as_f64().map_or_else(|| serde_json::json!(value.as_str()), Into::into)
        };
        let rows: Vec<Vec<_>> = rows.iter().map(|row| row.iter().map(cell).collect()).collect();
        println!("{}", serde_json::json!({ "seconds": total, "stages": seconds, "rows": rows }));
    }
    Ok(())
}

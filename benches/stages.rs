//! Runs statements in one process, and prints a line of JSON for each: its seconds, those of each
//! stage that it reported, and its rows. `benches/interpret` sets these beside their peers.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use landql::{Database, Progress, Value};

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
        let (statement, started) = (statement?, Instant::now());
        let rows = db.query(&statement, &[])?.rows()?;
        let (mut end, mut seconds) = (Instant::now(), BTreeMap::new());
        let total = (end - started).as_secs_f64();
        for (stage, start) in stages.0.lock().expect("no holder panics").drain(..).rev() {
            *seconds.entry(stage).or_insert(0.0) +=
                (std::mem::replace(&mut end, start) - start).as_secs_f64();
        }
        let cell = |value: &Value| {
            value.as_f64().map_or_else(|| serde_json::json!(value.as_str()), Into::into)
        };
        let rows = Vec::from_iter(rows.iter().map(|row| Vec::from_iter(row.iter().map(cell))));
        println!("{}", serde_json::json!({ "seconds": total, "stages": seconds, "rows": rows }));
    }
    Ok(())
}

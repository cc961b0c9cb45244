//! The real command, killed part of the way through a script.

use std::io::{BufRead, BufReader, Read};
use std::time::Duration;

use rand::RngExt;

use super::disk::{FaultyDisk, image, restore};
use super::{contents, history};
use crate::cli::command;
use crate::support::{Scratch, rng};

#[test]
fn a_killed_process_leaves_whole_statements_and_no_lock() {
    let s = Scratch::new();
    let rng = &mut rng(1);
    let mut statements = history(&s, &s.dir.path().join("out"));
    statements.retain(|statement| !statement.starts_with("EXPORT"));
    let dir = s.db.path();
    let mut states = vec![String::new()];
    let mut images = vec![image(s.db.path())];

    for statement in &statements {
        FaultyDisk::sound().open(dir).execute(statement, &[]).unwrap();
        states.push(contents(dir).unwrap());
        images.push(image(dir));
    }

    // A line of output says that the statement before it is done.
    let mark = "SELECT 'mark' AS done;";
    for first in (1..statements.len()).flat_map(|first| [first; 3]) {
        restore(dir, &images[first]);
        let script = format!("{mark} {}; {mark}", statements[first..].join(&format!("; {mark}")));
        let mut child =
            command(s.dir.path(), &["db", "--format", "json", "-c", &script]).spawn().unwrap();
        let mut out = BufReader::new(child.stdout.take().unwrap());
        let mut said = String::new();
        out.read_line(&mut said).unwrap();
        std::thread::sleep(Duration::from_micros(rng.random_range(0..8000)));
        child.kill().unwrap();
        child.wait().unwrap();
        out.read_to_string(&mut said).unwrap();
        let done = first + said.matches("mark").count() - 1;
        let found = contents(dir).unwrap();
        assert!(
            states[done..].iter().take(2).any(|state| *state == found),
            "{}",
            statements[first]
        );
        FaultyDisk::sound().open(dir).execute("CREATE TABLE next AS SELECT 1; CHECK", &[]).unwrap();
    }

    println!("{} kills", 3 * (statements.len() - 1));
}

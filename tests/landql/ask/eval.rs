//! The experiment, with stand-ins whose scores are known.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use landql::eval::{Experiment, Outcome};
use landql::llm::{LanguageModel, Message};
use landql::{Database, Error, ErrorKind, Results};
use serde_json::{Value, json};

use super::{Fake, assert_has, small, text_of};
use crate::support::{Scratch, assert_close};

/// As a writer it asks about the place that it is given, and as a system it gives `answer`. As a
/// judge it gives `verdict` of the answer.
fn player(
    name: &str,
    answer: &'static str,
    verdict: impl Fn(&str) -> landql::Result<String> + Send + Sync + 'static,
) -> Arc<Fake> {
    Fake::new(name, move |messages: &[Message]| {
        let request = text_of(messages.last().unwrap());
        match (request.split_once("this place: "), request.split_once("\nAnswer: ")) {
            (Some((_, rest)), _) => {
                Ok(format!("Does it flood at {}?", rest.split_once(". Give").unwrap().0))
            }
            (_, Some((_, judged))) => verdict(judged),
            _ => Ok(answer.into()),
        }
    })
}

fn scores([a, b, c, d, e]: [u8; 5]) -> landql::Result<String> {
    Ok(format!(
        "grounding: {a} x\nscientific accuracy: {b} x\ncompleteness: {c} x\n\
         coherence: {d} x\nutility: {e} x"
    ))
}

fn run(
    s: &Scratch,
    models: &[&Arc<Fake>],
    builtin: bool,
    questions: usize,
) -> landql::Result<Outcome> {
    let models = models.iter().map(|&model| model.clone() as _).collect();
    Experiment { table: "t".into(), models, builtin, questions, seed: 0 }
        .run(&s.db, s.path("log").as_ref())
}

fn json(mut results: Results) -> Vec<Value> {
    let mut bytes = Vec::new();
    results.write_json(&mut bytes).unwrap();
    serde_json::from_slice(&bytes).unwrap()
}

fn figures(rows: &[Value], by: &str, name: &str, columns: &[&str]) -> Vec<f64> {
    let row = rows.iter().find(|row| row["by"] == by && row["name"] == name).unwrap();
    columns.iter().map(|column| row[column].as_f64().unwrap_or(f64::NAN)).collect()
}

fn trials(s: &Scratch) -> Vec<Value> {
    let log = std::fs::read_to_string(s.path("log")).unwrap();
    log.lines().skip(1).map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn four_models_rotate_through_twelve_set_ups_with_weighted_scores() {
    let judge = |answer: &str| {
        scores(if answer.contains("4321") { [1, 2, 3, 4, 5] } else { [5, 4, 3, 2, 1] })
    };
    let good = "The data is for 2021.";
    let bad = "In 2021 it had 4321 mm.";
    let a = player("a", good, judge);
    let b = player("b", good, judge);
    let c = player("c", bad, judge);
    let s = small();
    let d = player("d", good, |_| Ok("I would say 5 out of 5.".into()));
    let outcome = run(&s, &[&a, &b, &c, &d], false, 2).unwrap();

    let log = trials(&s);
    let set_ups: HashSet<_> = log.iter().map(|trial| (&trial["system"], &trial["judge"])).collect();
    assert_eq!((log.len(), set_ups.len()), (24, 12));

    for trial in &log {
        assert_eq!(HashSet::from([&trial["system"], &trial["judge"], &trial["writer"]]).len(), 3);
        assert!(
            trial["stock_question"] == false
                && trial["scores"].is_null() == (trial["judge"] == "d")
        );
    }

    assert_has(
        &outcome.correlations.notes().join("\n"),
        &["6 trials with a verdict that could not be read"],
    );

    let rows = json(outcome.scores);
    let columns = ["trials", "scored", "unreadable", "score", "supported", "passed"];
    assert_close(&figures(&rows, "system", "a", &columns), &[6.0, 4.0, 2.0, 3.3, 1.0, 1.0], 1e-9);
    assert_close(&figures(&rows, "system", "c", &columns), &[6.0, 4.0, 2.0, 2.7, 0.5, 0.0], 1e-9);
    assert_close(&figures(&rows, "judge", "d", &columns[..4]), &[6.0, 0.0, 6.0, f64::NAN], 0.0);

    // Fourteen scores of 3.3 and four of 2.7.
    assert_close(&figures(&rows, "all", "all", &["score", "sd"]), &[3.166667, 0.256676], 1e-6);
    assert_close(&figures(&rows, "intent", "drought", &["trials"]), &[12.0], 0.0);
    assert_close(&[json(outcome.criteria)[0]["score"].as_f64().unwrap()], &[74.0 / 18.0], 1e-9);

    let correlations = json(outcome.correlations);
    let r = |x: &str, y: &str| {
        correlations.iter().find(|row| row["x"] == x && row["y"] == y).unwrap()["r"]
            .as_f64()
            .unwrap_or(f64::NAN)
    };
    assert_close(
        &[r("grounding", "utility"), r("grounding", "completeness"), r("a", "b"), r("a", "d")],
        &[-1.0, f64::NAN, 1.0, f64::NAN],
        1e-9,
    );
}

#[test]
fn a_run_that_stops_goes_on_from_its_log() {
    let verdicts = Arc::new(AtomicUsize::new(0));
    let counted = verdicts.clone();
    let a = player("a", "It is.", move |_| match counted.fetch_add(1, SeqCst) {
        2 => Err(Error::new(ErrorKind::Endpoint, "down")),
        _ => scores([3; 5]),
    });
    let s = small();
    assert_eq!(run(&s, &[&a], true, 4).unwrap_err().kind(), ErrorKind::Endpoint);
    assert_eq!(trials(&s).len(), 5);

    let torn = std::fs::read_to_string(s.path("log")).unwrap() + "{\"number\": 2, \"sys";
    s.file("log", torn);
    let rows = json(run(&s, &[&a], true, 4).unwrap().scores);
    assert_eq!((trials(&s).len(), verdicts.load(SeqCst)), (8, 5));
    assert_close(&figures(&rows, "system", "builtin", &["scored", "score"]), &[4.0, 3.0], 1e-9);
    assert_close(
        &figures(&rows, "system", "a", &["trials", "scored", "unreadable"]),
        &[4.0, 0.0, 0.0],
        0.0,
    );

    assert_has(&run(&s, &[&a], false, 4).unwrap_err().to_string(), &["log of other models"]);
    assert_has(&run(&s, &[&a, &a], false, 4).unwrap_err().to_string(), &["a name of its own"]);
    s.file("log", "my notes");
    assert_has(&run(&s, &[&a], true, 4).unwrap_err().to_string(), &["not the log"]);
    assert_eq!(std::fs::read_to_string(s.path("log")).unwrap(), "my notes");
}

#[test]
fn the_built_in_answerer_needs_no_judge_and_a_failed_reply_gets_no_score() {
    let s = small();
    let rows = json(run(&s, &[], true, 13).unwrap().scores);
    assert_close(
        &figures(&rows, "system", "builtin", &["trials", "score", "supported", "passed"]),
        &[13.0, f64::NAN, 1.0, 1.0],
        0.0,
    );

    for trial in trials(&s) {
        let read = super::ask(&s.db, "t", "intent", trial["question"].as_str().unwrap()).unwrap();
        assert_eq!(trial["intent"], read[0].to_string());
    }

    let s = small();
    let mute = Fake::new("mute", |_| Ok(String::new()));
    let judge = player("j", "It is.", |_| scores([5; 5]));
    let rows = json(run(&s, &[&mute, &judge], false, 1).unwrap().scores);
    assert_close(
        &figures(&rows, "all", "all", &["trials", "failed", "unreadable", "scored"]),
        &[2.0, 1.0, 1.0, 0.0],
        0.0,
    );
}

#[test]
fn a_written_question_is_read_as_ask_reads_it_with_the_same_model() {
    let model = Fake::new("m", |messages| {
        let request = text_of(messages.last().unwrap());
        if let Some((_, rest)) = request.split_once("this place: ") {
            return Ok(format!("Is it boggish at {}?", rest.split_once(". Give").unwrap().0));
        }
        let Ok(mut task) = serde_json::from_str::<Value>(request) else {
            return Ok("It is.".into());
        };
        task["draft"]["variables"] = json!(["v"]);
        Ok(json!({"form": task["draft"], "phrases": {"boggish": "v"}}).to_string())
    });
    let other = Fake::new("other", {
        let model = model.clone();
        move |messages| model.reply(messages)
    });
    let s = small();
    run(&s, &[&model, &other], true, 1).unwrap();
    let log = trials(&s);
    let of = |system: &str| log.iter().find(|trial| trial["system"] == system).unwrap();
    let answer = |db: &Database, trial: &Value| {
        let question = trial["question"].as_str().unwrap();
        super::ask(db, "t", "answer", question).unwrap()[0].to_string()
    };

    // The rules alone refuse the writer's question, so a stock one takes its place.
    assert_eq!(of("builtin")["stock_question"], true);
    assert_eq!(of("builtin")["answer"], answer(&s.db, of("builtin")));

    assert_eq!(of("m")["stock_question"], false);
    let judged: Vec<_> =
        other.asked().concat().iter().map(|turn| text_of(turn).to_owned()).collect();
    let answer = answer(&s.db.clone().with_language_model(model), of("m"));
    let reading = answer.lines().next().unwrap();
    assert_has(reading, &["m took 'boggish' for v"]);
    assert_has(&judged.concat(), &[reading]);
}

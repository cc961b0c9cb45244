//! The chat endpoint, against a server on loopback that answers as it is told.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use landql::llm::{ChatEndpoint, LanguageModel, Message};
use landql::{ErrorKind, Progress};
use serde_json::{Value, json};

use super::assert_has;
use super::server::{KEY, PAUSE, Server, choosing, response, saying};

fn failing(status: u16, body: Value) -> String {
    response(status, "", &body.to_string())
}

/// Gemini's error for a limit that is passed.
fn over_gemini_quota(period: &str, delay: &str) -> String {
    let details = json!([
        {"violations": [{"quotaId": format!("GenerateRequestsPer{period}PerProjectPerModel")}]},
        {"retryDelay": delay},
    ]);
    failing(429, json!([{"error": {"code": 429, "message": "Over quota", "details": details}}]))
}

/// Checks that a response is an error at the first attempt, and gives the error's text.
fn fails_at_once(response: String, kind: ErrorKind) -> String {
    let server = Server::new(&[response, saying("a second attempt", "stop")]);
    let error = hello(&server.model()).unwrap_err();
    assert_eq!((error.kind(), server.requests().len()), (kind, 1), "{error}");
    error.to_string()
}

fn hello(model: &ChatEndpoint) -> landql::Result<String> {
    model.reply(&[Message::User("hello".into())])
}

#[test]
fn a_request_has_the_model_the_messages_and_the_key() {
    let server = Server::new(&[saying(format!("Your key is {KEY}."), "stop")]);
    assert_eq!(hello(&server.model()).unwrap(), "Your key is [key].");

    let request = server.requests().remove(0);
    assert_has(&request, &["POST /v1/chat/completions ", &format!("Bearer {KEY}\r\n")]);
    let body: Value = serde_json::from_str(request.split("\r\n\r\n").nth(1).unwrap()).unwrap();
    assert_eq!(
        body,
        json!({"model": "m", "messages": [{"role": "user", "content": "hello"}], "stream": false})
    );

    for ending in ["", "/v1/", "/v1/chat/completions"] {
        hello(&ChatEndpoint::new(&server.url.replace("/v1", ending), "m")).unwrap();
        let request = server.requests().pop().unwrap();
        assert!(
            request.starts_with("POST /v1/chat/completions ") && !request.contains("Bearer"),
            "{request}"
        );
    }

    assert!(!format!("{:?}", server.model()).contains(KEY));
}

#[test]
fn a_passing_failure_is_tried_again_after_the_wait_that_it_asks_for() {
    let busy = |wait: &str| response(429, &format!("Retry-After: {wait}\r\n"), "");
    let server =
        Server::new(&[busy("1"), busy("Mon, 01 Jan 2001 00:00:00 GMT"), saying("ok", "stop")]);
    let started = std::time::Instant::now();
    assert_eq!((hello(&server.model()).unwrap(), server.requests().len()), ("ok".into(), 3));
    assert!(started.elapsed() >= Duration::from_secs(1));

    for (response, requests, part) in [
        (over_gemini_quota("Minute", "900s"), 1, "Over quota, and asks for a wait of 900 s"),
        (busy("3600"), 1, "a wait of 3600 s"),
        (busy("Fri, 01 Jan 2100 00:00:00 GMT"), 1, "asks for a wait"),
        (saying("ok", "stop")[..90].into(), 5, "connection to 127.0.0.1 failed"),
    ] {
        let server = Server::new(&[response]);
        assert_has(&hello(&server.model()).unwrap_err().to_string(), &[part]);
        assert_eq!(server.requests().len(), requests, "{part}");
    }
}

#[test]
fn a_provider_that_fails_part_way_and_a_limit_on_rate_are_tried_again() {
    let half = json!({
        "message": {"content": "It is"},
        "finish_reason": "error",
        "error": {"code": 502, "message": "Provider disconnected"},
    });

    for failure in [
        choosing(half),
        failing(200, json!({"error": {"code": 503, "message": "No provider"}})),
        failing(429, json!({"error": {"code": "rate_limit_exceeded", "message": "Slow down"}})),
        over_gemini_quota("Minute", "0.1s"),
        response(522, "", "<html>"),
    ] {
        let server = Server::new(&[failure, saying("It is wet.", "stop")]);
        assert_eq!(hello(&server.model()).unwrap(), "It is wet.");
    }
}

#[test]
fn a_spent_quota_is_not_tried_again() {
    for (response, words) in [
        (failing(429, json!({"error": {"type": "insufficient_quota", "message": "Pay"}})), "Pay"),
        (failing(429, json!({"error": {"code": "insufficient_quota", "message": "Pay"}})), "Pay"),
        (failing(402, json!({"error": {"code": 402, "message": "No credits"}})), "No credits"),
        (failing(200, json!({"error": {"code": 402, "message": "No credits"}})), "No credits"),
        (failing(429, json!({"error": {"message": "Over free-models-per-day"}})), "per-day"),
        (over_gemini_quota("Day", "1s"), "Over quota"),
    ] {
        assert_has(&fails_at_once(response, ErrorKind::Endpoint), &[words, "is spent"]);
    }
}

#[test]
fn half_a_sentence_is_never_the_answer() {
    for reason in ["error", "length", "model_length", "content_filter", "abort", "tool_calls"] {
        for content in [json!("It is"), json!([{"type": "text", "text": "It is"}])] {
            assert_has(&fails_at_once(saying(content, reason), ErrorKind::Reply), &["cut off"]);
        }
    }

    for reason in [json!("error"), json!("stop"), json!(null)] {
        let half = json!({
            "message": {"content": "It is"},
            "finish_reason": reason,
            "error": {"message": "Provider disconnected"},
        });
        let error = fails_at_once(choosing(half), ErrorKind::Reply);
        assert_has(&error, &["cut off", "Provider disconnected"]);
    }
}

#[test]
fn a_whole_answer_is_read_in_each_of_its_forms() {
    let parts = json!([
        {"type": "thinking", "thinking": [{"type": "text", "text": "Let me see."}]},
        {"type": "text", "text": "It is "},
        {"type": "reference", "reference_ids": [1]},
        {"type": "text", "text": "wet."},
    ]);

    for response in [
        saying(parts, "stop"),
        saying("It is wet.", "eos_token"),
        saying("It is wet.", "STOP"),
        choosing(json!({"message": {"content": "It is wet.", "refusal": null}, "error": null})),
    ] {
        assert_eq!(hello(&Server::new(&[response]).model()).unwrap(), "It is wet.");
    }
}

#[test]
fn refusals_and_errors_keep_their_words() {
    for refusal in [
        choosing(json!({"message": {"content": null, "refusal": "I will not."}})),
        saying(json!([{"type": "refusal", "refusal": "I will not."}]), "stop"),
    ] {
        assert_has(&fails_at_once(refusal, ErrorKind::Reply), &["is a refusal: I will not."]);
    }

    for body in [
        json!([{"error": {"code": 400, "message": "No such model", "status": "INVALID_ARGUMENT"}}]),
        json!({"error": "No such model"}),
        json!({"errors": [{"message": "No such model"}]}),
        json!({"object": "error", "message": {"detail": [{"msg": "No such model"}]}}),
        json!({"detail": "No such model"}),
        json!({"error": {"message": "Provider failed", "metadata": {"raw": "No such model"}}}),
    ] {
        let under_400 = fails_at_once(failing(400, body.clone()), ErrorKind::Endpoint);
        assert_has(&under_400, &["400 Bad Request: ", "No such model"]);
        assert_has(&fails_at_once(failing(200, body), ErrorKind::Reply), &["No such model"]);
    }
}

#[test]
fn a_reply_that_keeps_coming_may_outlast_the_time_out() {
    let reply = json!({"choices": [{"message": {"content": "ok"}}]});
    let server = Server::new(&[response(200, "", &format!("{}{reply}", PAUSE.repeat(30)))]);
    assert_eq!(hello(&server.model().with_timeout(Duration::from_secs(1))).unwrap(), "ok");
}

/// A user who cancels on being told of a wait.
#[derive(Default)]
struct Impatient(AtomicBool);

impl Progress for Impatient {
    fn announce(&self, note: &str) -> bool {
        assert_has(note, &["429 Too Many Requests; waiting"]);
        self.0.store(true, Relaxed);
        true
    }

    fn cancelled(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[test]
fn a_wait_is_announced_and_cancelling_it_ends_the_attempts() {
    let s = super::small();
    let server = Server::new(&[response(429, "Retry-After: 100\r\n", "")]);
    let model = Arc::new(server.model());
    let db = s.db.clone().with_language_model(model.clone());
    let db = db.with_progress(Arc::new(Impatient::default()));

    let error = db.query("ASK 'Describe Omaha' FROM t", &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);

    // The thread that made the request holds the model until it ends.
    drop(db);
    while Arc::strong_count(&model) > 1 {
        std::thread::sleep(Duration::from_millis(10));
    }

    assert_eq!(server.requests().len(), 1);
}

#[test]
fn each_lasting_failure_leaves_the_answer_with_its_own_note_and_none_shows_the_key() {
    const ASK: &str = "ASK 'Does Omaha flood?' FROM t";
    let s = super::small();
    let builtin = s.rows(ASK);
    let elsewhere = Server::new(&[saying("ok", "stop")]);
    let refusal = json!({"error": {"message": format!("Bad key {KEY}")}}).to_string();
    for (response, part) in [
        (response(401, "", &refusal), "401 Unauthorized: Bad key [key]"),
        (response(307, &format!("Location: {}\r\n", elsewhere.url), ""), "307"),
        (saying("It is", "length"), "cut off"),
        (saying("<think>It is", "stop"), "cut off"),
        (saying(" \n", "stop"), "is empty"),
        (saying(json!(null), "stop"), "is empty"),
        (saying("a ".repeat(20_000), "stop"), "longer than"),
        (response(200, "", &" ".repeat(5 << 20)), "larger than"),
        (response(200, "", "<html>"), "not JSON"),
        (response(200, "", "{\"choices\": ["), "JSON is cut off"),
        (response(200, "", &refusal), "malformed: it has no message: Bad key [key]"),
    ] {
        let server = Server::new(&[response]);
        let db = s.db.clone().with_language_model(Arc::new(server.model()));
        let mut results = db.query(ASK, &[]).unwrap();
        assert_eq!((&results.rows().unwrap(), server.requests().len()), (&builtin, 1), "{part}");
        let notes = results.notes().join("\n");
        assert_has(&notes, &["the built-in answer alone, as m failed", part]);
        assert!(!notes.contains(KEY));
    }

    let silent = Server::new(&[String::new()]);
    assert_has(
        &hello(&silent.model().with_timeout(Duration::from_millis(200))).unwrap_err().to_string(),
        &["timed out"],
    );

    for (model, part) in [
        (elsewhere.model().with_key("a\r\nb: c"), "a header cannot hold"),
        (elsewhere.model().with_model(""), "LANDQL_LLM_MODEL"),
        (ChatEndpoint::new("not a url", "m"), "not an http or https URL"),
    ] {
        assert_has(&hello(&model).unwrap_err().to_string(), &[part]);
    }

    assert_eq!(elsewhere.requests().len(), 0);
}

#[cfg(feature = "cli")]
#[test]
fn the_command_takes_its_model_from_the_environment_and_keeps_the_key_to_it() {
    let s = super::small();
    let [own, other] = [(); 2].map(|()| Server::new(&[saying("It is \x1b[J wet.", "stop")]));
    let run = |arguments: &[&str]| {
        let mut command = crate::cli::command(s.dir.path(), arguments);
        let settings =
            [("LANDQL_LLM_URL", &own.url[..]), ("LANDQL_LLM_MODEL", "m"), ("LANDQL_LLM_KEY", KEY)];
        let output = command.envs(settings).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(
            output.status.success() && !printed.contains(KEY) && !printed.contains('\x1b'),
            "{printed}"
        );
        printed
    };

    let printed = run(&["db", "-c", "ASK 'Describe Omaha' FROM t"]);
    assert_has(&printed, &["\n\nm explains: It is \\u{1b}[J wet.\n\nThe statements behind"]);

    let models = format!("a,b={}", other.url);
    assert_has(
        &run(&["eval", "db", "t", "--models", &models, "--questions", "1"]),
        &["Scores", "2 trials with a verdict that could not be read"],
    );
    assert!(own.requests().iter().all(|request| request.contains(KEY)));
    assert!(
        other.requests().len() == 3
            && other.requests().iter().all(|request| !request.contains(KEY))
    );
    assert!(!std::fs::read_to_string(s.path("eval.jsonl")).unwrap().contains(KEY));
}

//! A model that finishes the form and explains the answer, played by a server on loopback.

use std::sync::Arc;

use landql::{Database, ErrorKind};
use serde_json::{Value, json};

use super::server::{Server, response, saying};
use super::{ask, assert_has};
use crate::support::{Scratch, landscape};

/// A table `land`, which is hotter to the south, and has moister soil to the east.
fn land() -> Scratch {
    let s = Scratch::with("t", &landscape(1000, 2, 8, 1));
    let statement = "CREATE TABLE land AS SELECT lon, lat, year, embedding, 55 - lat AS temp_c, \
        lon + 130 AS soil_moisture, 1500 + 1000 * v AS elevation_m FROM t";
    s.db.execute(statement, &[]).unwrap();
    s
}

/// The database with a model that gives these replies in turn, and then the last again.
fn with_replies(s: &Scratch, replies: &[&str]) -> (Database, Server) {
    let responses: Vec<_> = replies.iter().map(|&reply| saying(reply, "stop")).collect();
    let server = Server::new(&responses);
    (s.db.clone().with_language_model(Arc::new(server.model())), server)
}

fn text(db: &Database, column: &str, question: &str) -> String {
    ask(db, "land", column, question).unwrap()[0].to_string()
}

const BOGGISH: &str = "Is Omaha boggish?";

/// A sound reading of [`BOGGISH`], but for the fields in `changes`.
fn boggish(changes: Value) -> Value {
    let mut form = json!({"variables": ["soil_moisture"], "places": [{"name": "Omaha"}]});
    form.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    json!({"form": form, "phrases": {"boggish": "soil_moisture"}})
}

/// Checks that a reply, given twice, leaves the rules' refusal and advice, with its fault named.
#[track_caller]
fn assert_refused(s: &Scratch, question: &str, reply: impl ToString, fault: &str) {
    let by_rules = ask(&s.db, "land", "answer", question).unwrap_err();
    let (db, server) = with_replies(s, &[&reply.to_string()]);
    let error = ask(&db, "land", "answer", question).unwrap_err();

    assert_has(error.message(), &[by_rules.message(), "nor could m", fault]);
    assert_eq!((error.kind(), error.advice()), (ErrorKind::Invalid, by_rules.advice()));
    assert!(server.requests().len() <= 2);
}

#[test]
fn a_sound_form_gets_the_answer_that_the_rules_give_to_plain_words() {
    let s = land();
    let ranking = json!({
        "want": "rank", "variables": ["soil_moisture"], "direction": "highest", "limit": 3,
        "within": [{"name": "Texas"}],
    });
    let comparison = json!({
        "want": "compare", "variables": ["temp_c"],
        "places": [{"name": "Phoenix"}, {"name": "Boise"}],
    });

    for (question, reply, plain, remark) in [
        (
            BOGGISH,
            format!("Here it is:\n```json\n{}\n```", boggish(json!({}))),
            "What is the soil moisture of Omaha?",
            "m took 'boggish' for soil_moisture.",
        ),
        (
            "The top 3 places in Texas for bogginess",
            json!({"form": ranking, "phrases": {"bogginess": "soil_moisture"}}).to_string(),
            "The top 3 places in Texas for soil moisture",
            "m took 'bogginess' for soil_moisture.",
        ),
        (
            "Compare Phoenix and Boise for ovenishness",
            json!({"form": comparison, "phrases": {"ovenishness": "temp_c"}}).to_string(),
            "Compare Phoenix and Boise for temperature",
            "m took 'ovenishness' for temp_c.",
        ),
    ] {
        let (db, _) = with_replies(&s, &[&reply, "These are yearly figures."]);
        let (answer, expected) = (text(&db, "answer", question), text(&s.db, "answer", plain));
        let (reading, rest) = answer.split_once("\n\n").unwrap();
        let (_, expected) = expected.split_once("\n\n").unwrap();

        assert_has(reading, &[remark]);
        assert_eq!(rest, format!("{expected}\n\nm explains: These are yearly figures."));
    }
}

#[test]
fn a_faulty_form_is_sent_back_once_with_its_fault() {
    let s = land();
    let faulty = boggish(json!({"year": 2020})).to_string();
    let (db, server) = with_replies(&s, &[&faulty, &boggish(json!({})).to_string()]);
    assert_eq!(text(&db, "year", BOGGISH), "2021");

    let [first, second] = &server.requests()[..] else { panic!("it is asked twice") };
    assert_has(first, &[BOGGISH, "soil_moisture", "elevation_m"]);
    assert_has(second, &["the question has nothing for the year 2020"]);
}

#[test]
fn a_model_reads_nothing_that_the_rules_can_read_or_know_to_be_unanswerable() {
    let s = land();
    let (db, server) = with_replies(&s, &[&boggish(json!({})).to_string()]);
    assert_eq!(text(&db, "intent", "Is Omaha hot?"), "climate");
    let error = ask(&db, "land", "intent", "Does it snow in Omaha?").unwrap_err();
    assert_eq!((error.message(), server.requests().len()), ("ASK cannot use 'snow'", 0));
}

#[test]
fn an_invented_place_number_or_column_is_refused() {
    let s = land();
    let over = json!([{"variable": "soil_moisture", "value": 30}]);
    for (changes, fault) in [
        (json!({"places": [{"name": "Denver"}]}), "the place 'Omaha' is left out"),
        (json!({"places": [{"name": "Omaha"}, {"name": "Denver"}]}), "the name \"Denver\""),
        (json!({"places": [{"name": "Omaha", "km": 50}]}), "the km 50"),
        (json!({"conditions": over}), "the value 30"),
        (json!({"variables": ["soil_moisture", "temp_c"]}), "\"temp_c\""),
        (json!({"answer": "It is a bog."}), "unknown field `answer`"),
    ] {
        assert_refused(&s, BOGGISH, boggish(changes), fault);
    }

    let mut reply = boggish(json!({"variables": ["peat_depth"]}));
    reply["phrases"]["boggish"] = "peat_depth".into();
    assert_refused(&s, BOGGISH, reply, "land has no measure of 'peat_depth'");
}

#[test]
fn a_word_that_the_model_drops_is_named_in_the_refusal() {
    let s = land();
    let question = "Is Omaha boggish at bedtime?";
    let left_out = "leaves out what 'bedtime' says";
    assert_refused(&s, question, boggish(json!({})), left_out);

    // Nor can it be lost in a field that changes nothing.
    for (meaning, changes) in [
        ("", json!({})),
        ("Omaha", json!({})),
        ("direction", json!({"direction": "highest"})),
        ("It is a bog", json!({"group": "It is a bog"})),
    ] {
        let mut reply = boggish(changes);
        reply["phrases"]["bedtime"] = meaning.into();
        assert_refused(&s, question, reply, left_out);
    }

    // What the rules did read must stay.
    assert_refused(&s, "Was Omaha boggish in 2020?", boggish(json!({})), "year, 2020, is not kept");
    let gives_up = json!({"form": {"unused": ["boggish"]}});
    assert_refused(&s, BOGGISH, gives_up, "it found nothing in the table");
}

#[test]
fn statement_text_in_a_field_is_never_run() {
    let s = land();
    for statement in ["temp_c FROM land; DROP TABLE t; --", "temp_c + 100", "\"temp_c\""] {
        for (changes, fault) in [
            (json!({"variables": [statement]}), "has no measure of"),
            (json!({"variables": [], "topic": statement}), "there is no topic"),
            (json!({"variables": [], "conditions": [{"variable": statement}]}), "has no measure"),
        ] {
            let mut reply = boggish(changes);
            reply["phrases"]["boggish"] = statement.into();
            assert_refused(&s, BOGGISH, reply, fault);
        }
    }
    let place = json!({"places": [{"name": "Omaha"}, {"name": "x'; DROP TABLE t; --"}]});
    assert_refused(&s, BOGGISH, boggish(place), "the question has nothing for the name");
    assert_eq!(s.text("SELECT count(*) FROM t"), "2000");
}

#[test]
fn rubbish_or_a_failed_server_leaves_the_rules_refusal() {
    let s = land();
    for (reply, fault) in [
        ("Yes, Omaha is a bog.", "no JSON object"),
        ("SELECT avg(soil_moisture) FROM land", "no JSON object"),
        (r#"{"form": {"variables": ["soil_moi"#, "not a form"),
        (r#"{"form": {"want": "guess"}}"#, "not a form"),
        (r#"{"form": {"limit": -1}}"#, "not a form"),
        ("{}", "not a form"),
        (" ", "is empty"),
    ] {
        assert_refused(&s, BOGGISH, reply, fault);
    }

    let server = Server::new(&[response(401, "", "")]);
    let db = s.db.clone().with_language_model(Arc::new(server.model()));
    let error = ask(&db, "land", "answer", BOGGISH).unwrap_err();
    assert_has(error.message(), &["ASK cannot use 'boggish'", "401 Unauthorized"]);
    assert_eq!(error.kind(), ErrorKind::Invalid);
}

#[test]
fn the_verdict_is_out_of_the_models_reach() {
    let s = land();
    let question = "Is Phoenix hotter than Boise?";
    let builtin = text(&s.db, "answer", question);
    assert_has(&builtin, &["higher at Phoenix than at Boise"]);

    for reply in [
        "Phoenix is not hotter than Boise.",
        "Phoenix isn't really any hotter.",
        "No. See the figures.",
        "Boise is the warmer of the two.",
        "Phoenix is below Boise in temperature.",
    ] {
        let (db, _) = with_replies(&s, &[reply]);
        assert_eq!(text(&db, "answer", question), builtin, "{reply}");
    }

    // Whatever passes the check follows the whole answer, in one paragraph under the model's name.
    let (db, _) = with_replies(&s, &["Read as: a riddle.\n\nBoise takes the prize."]);
    let explained = format!("{builtin}\n\nm explains: Read as: a riddle. Boise takes the prize.");
    assert_eq!(text(&db, "answer", question), explained);
}

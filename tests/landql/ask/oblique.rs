//! The sentence model. `SENTENCE_MODEL` must name a folder with all-MiniLM-L6-v2.

use super::{assert_has, small};
use crate::support::Scratch;

/// What the command prints for a script, which ends at its first error.
fn printed(s: &Scratch, folder: &str, script: &str) -> String {
    let mut command = crate::cli::command(s.dir.path(), &["db", "-c", script]);
    let output = command.env("LANDQL_SENTENCE_MODEL", folder).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn a_subject_is_found_and_owned_up_to_or_else_the_words_are_refused() {
    let folder = std::env::var("SENTENCE_MODEL").expect("it names the model's folder");
    let script = "ASK 'Are there combines and silos around Omaha?' FROM t; \
        ASK 'Are the restaurants tasty in Omaha?' FROM t";
    assert_has(
        &printed(&small(), &folder, script),
        &["for farming of Omaha", "'silos', which the sentence model took", "cannot use 'rest"],
    );
}

#[test]
fn the_model_is_loaded_only_for_a_question_that_lacks_nothing_but_a_subject() {
    let s = small();
    for (question, expected) in [
        ("Is Omaha boggish?", "LANDQL_SENTENCE_MODEL must name a folder"),
        ("Does Omaha flood?", "Read as: "),
        ("Does Omaha flood at bedtime?", "cannot use 'bedtime'"),
        ("Does it snow in Omaha?", "cannot use 'snow'"),
        ("Is Omaha not boggish?", "ASK cannot use"),
    ] {
        assert_has(&printed(&s, "absent", &format!("ASK '{question}' FROM t")), &[expected]);
    }
}

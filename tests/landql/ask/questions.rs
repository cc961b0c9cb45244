//! How questions are read. The list is model-labelled, and the rules were tuned on it: it guards
//! them, and does not measure them.

use landql::Value;

use super::{ask, assert_has, demo};

/// The shares of a list's questions with the right place, year and intent, and with all three. A
/// question that should be refused is right only if it is.
fn accuracy(list: &str) -> [f64; 4] {
    let s = demo(0.5);
    let mut right = [0; 4];
    let mut count = 0;
    for line in list.lines().skip(1) {
        let label: Vec<_> = line.split('\t').chain(["", "", ""]).collect();
        let found = ask(&s.db, "demo", "intent, year, place, coalesce(versus, '')", label[0]);
        let found = found.map(|row| row.iter().map(Value::to_string).collect::<Vec<_>>());
        let [place, year, intent] = match &found {
            Ok(found) => [found[2..] == label[3..5], found[1] == label[2], found[0] == label[1]],
            Err(_) => [label[1] == "refused"; 3],
        };
        if !(place && year && intent) {
            println!("{}\n    {:?}", label[0], found.map_err(|error| error.message().to_owned()));
        }
        for (total, is_right) in
            right.iter_mut().zip([place, year, intent, place && year && intent])
        {
            *total += usize::from(is_right);
        }
        count += 1;
    }

    println!("of {count}, right in place, year, intent and all three: {right:?}");
    right.map(|right| right as f64 / f64::from(count))
}

#[test]
fn the_listed_questions_are_read_rightly() {
    let shares = accuracy(include_str!("questions.tsv"));
    assert!(shares.iter().all(|share| *share >= 0.97), "{shares:?}");
}

/// The first error depends on today's date, and the second question is too long for a script.
#[test]
fn a_year_to_come_and_an_endless_question_are_errors() {
    let s = demo(1.0);
    for (question, cause) in [
        ("How dry will Tucson be next year?", "cannot forecast"),
        (&"Tucson ".repeat(200), "at most 1000 characters"),
    ] {
        let error = ask(&s.db, "demo", "place", question).expect_err(question);
        assert_has(&error.to_string(), &[cause]);
    }
}

#[test]
fn any_jumble_of_words_is_read_or_refused() {
    use rand::seq::IndexedRandom;
    let s = demo(2.0);
    let words = "in of the or and than vs like north eastern state County Lake New York Denver OR me \
        VT 's ’ é İ ﬁ 東 ( ) , . - ° ' \" 50 km 50km 35.6N -82.5 2019 lat lon since ago years Upper \
        Valley USA ; \u{301}";
    let parts: Vec<&str> = words.split(' ').collect();
    let rng = &mut crate::support::rng(1);
    let mut read = 0;

    for _ in 0..400 {
        let question: String = (0..7)
            .flat_map(|_| [*parts.choose(rng).unwrap(), *[" ", " ", " ", ""].choose(rng).unwrap()])
            .collect();
        match ask(&s.db, "demo", "place", &question) {
            Ok(_) => read += 1,
            Err(error) => assert_eq!(error.kind(), landql::ErrorKind::Invalid, "{question}"),
        }
    }

    assert!((10..390).contains(&read), "{read}");
}

//! The tokens that a highlighter and a prompt see, and the keywords of the written grammar.

use std::collections::BTreeSet;

use landql_grammar::TokenKind::*;
use landql_grammar::{KEYWORDS, is_complete, quote_name, tokens};

use crate::cut;

#[test]
fn every_kind_of_token() {
    let text = "\u{feff}select \"a\"<='é''' 1.5e3 -- c\n§ 'open";
    let found: Vec<_> = tokens(text).map(|token| (token.kind, cut(text, token.span))).collect();
    let expected = [
        (Word, "select"),
        (QuotedName, "\"a\""),
        (Symbol, "<="),
        (Text, "'é'''"),
        (Number, "1.5e3"),
        (Comment, "-- c"),
        (Unknown, "§"),
        (Unclosed, "'open"),
    ];
    assert_eq!(found, expected);
}

#[test]
fn input_is_complete_after_a_semicolon() {
    for text in [";", "CHECK; -- done", "a; /* b */\n"] {
        assert!(is_complete(text), "{text}");
    }
    for text in ["", "CHECK", "a; b", "';", "a; \"", "a -- ;", "a; /* ;"] {
        assert!(!is_complete(text), "{text}");
    }
}

#[test]
fn the_written_grammar_has_the_same_keywords() {
    let keywords = |ebnf: &'static str| -> Vec<&str> {
        let terminals = ebnf.split('"').skip(1).step_by(2);
        let words = terminals.filter(|word| word.bytes().all(|byte| byte.is_ascii_uppercase()));
        words.collect::<BTreeSet<_>>().into_iter().collect()
    };
    let ebnf = include_str!("../../landql.ebnf");
    assert_eq!(keywords(ebnf), KEYWORDS);

    let reserved = keywords(ebnf.split_once("\nreserved").unwrap().1);
    let quoted = KEYWORDS.iter().copied().filter(|word| quote_name(word) != *word);
    let quoted: Vec<_> = quoted.filter(|w| !["DIMENSIONS", "VARIABLES"].contains(w)).collect();
    assert_eq!(reserved, quoted);
}

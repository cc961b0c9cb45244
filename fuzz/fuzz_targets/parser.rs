//! Any text parses, or gives an error that can be drawn.

#![no_main]

use landql_grammar::{is_complete, parse, parse_expr, tokens};

libfuzzer_sys::fuzz_target!(|text: &str| {
    is_complete(text);
    for token in tokens(text) {
        assert!(text.get(token.span.start..token.span.end).is_some());
    }
    for error in [parse(text).err(), parse_expr(text).err()].into_iter().flatten() {
        assert!(text.get(error.span.start..error.span.end).is_some());
        assert!(!error.render(text).is_empty());
    }
});

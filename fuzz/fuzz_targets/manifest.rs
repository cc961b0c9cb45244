//! Any manifest can be read from, or gives an error.

#![no_main]

libfuzzer_sys::fuzz_target!(|edits: &[u8]| landql_fuzz::read_with(edits, &["MANIFEST"]));

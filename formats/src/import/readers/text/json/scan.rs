//! Takes JSON apart without reading its numbers, so that an id keeps all its digits, and Python's
//! `NaN` is no fault.

use std::borrow::Cow;

use landql_core::words::excerpt;

/// Finds where one value ends, in text that comes a piece at a time.
pub(super) struct ValueScanner {
    /// How many brackets are open.
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl ValueScanner {
    /// For a value of which so many opening brackets have been read already.
    pub fn new(depth: usize) -> Self {
        Self { depth, in_string: false, escaped: false }
    }

    /// How many of these bytes the value takes, if it ends among them.
    pub fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        for (index, byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                // A number or a word ends only at what follows it.
                b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if self.depth == 0 => {
                    return Some(index);
                }
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }

            // A string, an object or a list ends at its own closing mark.
            if self.depth == 0 && !self.in_string && matches!(byte, b'"' | b'}' | b']') {
                return Some(index + 1);
            }
        }
        None
    }
}

/// An object's keys, each with its value as written.
pub(crate) type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

fn expected(what: &str, found: &str) -> String {
    match found.trim() {
        "" => format!("the JSON ends where {what} should be"),
        found => format!("the JSON has {} where {what} should be", excerpt(found, 20)),
    }
}

/// What follows a mark that some text must start with.
fn after(mark: char, text: &str) -> Result<&str, String> {
    let rest = text.trim_ascii_start().strip_prefix(mark);
    rest.map(str::trim_ascii_start).ok_or_else(|| expected(&format!("'{mark}'"), text))
}

/// The value that some text starts with, and the rest.
fn split_value(text: &str) -> Result<(&str, &str), String> {
    match ValueScanner::new(0).end_in(text.as_bytes()) {
        Some(0) => Err(expected("a value", text)),
        Some(end) => Ok(text.split_at(end)),
        None => Err("the JSON is cut short".into()),
    }
}

/// A string's contents. Only one with escapes needs a copy.
fn parse_string(written: &str) -> Result<Cow<'_, str>, String> {
    let inner = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inner.filter(|inner| !inner.contains('\\')) {
        Some(plain) => Ok(plain.into()),
        None => serde_json::from_str::<String>(written)
            .map(Cow::Owned)
            .map_err(|_| expected("a string", written)),
    }
}

pub(crate) fn members(object: &str) -> Result<Members<'_>, String> {
    let mut rest = after('{', object)?;
    let mut members = Vec::new();
    while !rest.starts_with('}') {
        if !members.is_empty() {
            rest = after(',', rest)?;
        }
        let (key, after_key) = split_value(rest)?;
        let (value, after_value) = split_value(after(':', after_key)?)?;
        members.push((parse_string(key)?, value));
        rest = after_value.trim_ascii_start();
    }

    match rest[1..].trim_ascii() {
        "" => Ok(members),
        more => Err(expected("the end of the row", more)),
    }
}

pub(crate) fn member<'a>(members: &Members<'a>, key: &str) -> Option<&'a str> {
    members.iter().find(|(name, _)| name == key).map(|(_, value)| *value)
}

/// A value as a cell of text.
pub(super) struct JsonCell<'a> {
    pub text: Cow<'a, str>,
    pub is_string: bool,
}

/// A value's cell, or `None` if it is null. Lists and objects stay as written.
pub(super) fn cell(value: &str) -> Result<Option<JsonCell<'_>>, String> {
    if matches!(value, "null" | "NaN") {
        return Ok(None);
    }
    if value.starts_with('"') {
        return Ok(Some(JsonCell { text: parse_string(value)?, is_string: true }));
    }

    let is_valid = matches!(value, "true" | "false")
        || value.starts_with(['{', '['])
        || value.parse::<f64>().is_ok();
    if !is_valid {
        return Err(expected("a value", value));
    }
    Ok(Some(JsonCell { text: value.into(), is_string: false }))
}

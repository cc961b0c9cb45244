//! Takes JSON apart without reading its numbers, so that an id keeps all its digits, and Python's
//! `NaN` is no fault.

use std::borrow::Cow;

use landql_core::words::excerpt;

/// Finds where one value ends, in text that comes a piece at a time.
#[derive(Default)]
pub(super) struct Extent {
    pub depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    /// How many of these bytes the value takes, if it ends among them.
    pub fn end_in(&mut self, bytes: &[u8]) -> Option<usize> {
        for (at, byte) in bytes.iter().enumerate() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'\\' if self.in_string => self.escaped = true,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => {}
                b'{' | b'[' => self.depth += 1,
                b'}' | b']' | b',' | b' ' | b'\t' | b'\r' | b'\n' if self.depth == 0 => {
                    return Some(at);
                }
                b'}' | b']' => self.depth -= 1,
                _ => {}
            }
            if self.depth == 0 && !self.in_string && matches!(byte, b'"' | b'}' | b']') {
                return Some(at + 1);
            }
        }
        None
    }
}

/// An object's keys, each with its value as written.
pub(in crate::import) type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

fn expected(what: &str, found: &str) -> String {
    match found.trim() {
        "" => format!("the JSON ends where {what} should be"),
        found => format!("the JSON has {} where {what} should be", excerpt(found, 20)),
    }
}

fn after(mark: char, text: &str) -> Result<&str, String> {
    let rest = text.trim_ascii_start().strip_prefix(mark);
    rest.map(str::trim_ascii_start).ok_or_else(|| expected(&format!("'{mark}'"), text))
}

/// The value that some text starts with, and the rest.
fn split(text: &str) -> Result<(&str, &str), String> {
    match Extent::default().end_in(text.as_bytes()) {
        Some(0) => Err(expected("a value", text)),
        Some(end) => Ok(text.split_at(end)),
        None => Err("the JSON is cut short".into()),
    }
}

pub(super) fn string(written: &str) -> Result<Cow<'_, str>, String> {
    let inner = written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    match inner.filter(|inner| !inner.contains('\\')) {
        Some(plain) => Ok(plain.into()),
        None => serde_json::from_str::<String>(written)
            .map(Cow::Owned)
            .map_err(|_| expected("a string", written)),
    }
}

pub(in crate::import) fn members(object: &str) -> Result<Members<'_>, String> {
    let mut rest = after('{', object)?;
    let mut members = Vec::new();
    while !rest.starts_with('}') {
        let (key, value) = split(if members.is_empty() { rest } else { after(',', rest)? })?;
        let (value, next) = split(after(':', value)?)?;
        members.push((string(key)?, value));
        rest = next.trim_ascii_start();
    }
    match rest[1..].trim_ascii() {
        "" => Ok(members),
        more => Err(expected("the end of the row", more)),
    }
}

pub(in crate::import) fn member<'a>(members: &Members<'a>, key: &str) -> Option<&'a str> {
    members.iter().find(|member| member.0 == key).map(|member| member.1)
}

/// A value as a cell of text, and whether it is a string. Lists and objects stay as written.
pub(super) fn cell(value: &str) -> Result<Option<(Cow<'_, str>, bool)>, String> {
    match value {
        "null" | "NaN" => Ok(None),
        _ if value.starts_with('"') => Ok(Some((string(value)?, true))),
        "true" | "false" => Ok(Some((value.into(), false))),
        _ if value.starts_with(['{', '[']) || value.parse::<f64>().is_ok() => {
            Ok(Some((value.into(), false)))
        }
        _ => Err(expected("a value", value)),
    }
}

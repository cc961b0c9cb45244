//! Names and numbers as messages and results spell them.

use std::collections::HashMap;

/// The name of an axis: `A07`.
pub fn axis_name(axis: usize) -> String {
    format!("A{axis:02}")
}

/// The number after a prefix, in any case: 7 for `a07`.
pub fn numbered(name: &str, prefix: &str) -> Option<usize> {
    let (start, digits) = name.split_at_checked(prefix.len())?;
    if !start.eq_ignore_ascii_case(prefix) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    digits.parse().ok()
}

/// `25,120`
pub fn grouped(number: usize) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// `1 row`, `25,120 rows`
pub fn counted(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(number), if number == 1 { "" } else { "s" })
}

/// A number to three significant digits, or to the nearest whole if it has more.
pub fn rounded(value: f64) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if !(1e-4..1e15).contains(&size) => format!("{value:.2e}"),
        size if size >= 1000.0 => {
            format!("{}{}", if value < 0.0 { "-" } else { "" }, grouped(size.round() as usize))
        }
        size => format!("{value:.*}", (2.0 - size.log10().floor()).max(0.0) as usize),
    }
}

/// `27.4 km`, `12 m`
pub fn distance(km: f64) -> String {
    if km < 1.0 { format!("{:.0} m", km * 1000.0) } else { format!("{} km", rounded(km)) }
}

/// The start of a text that may be long.
pub fn excerpt(text: &str, limit: usize) -> String {
    let printable = |letter: char| if letter.is_control() { ' ' } else { letter };
    let mut kept: String = text.chars().take(limit).map(printable).collect();
    if text.chars().nth(limit).is_some() {
        kept.push('…');
    }
    kept
}

/// Hands out names that differ from each other in more than case.
#[derive(Default)]
pub struct UniqueNames {
    /// Each name that is taken, in lower case, with the last number that was tried after it.
    taken: HashMap<String, usize>,
}

impl UniqueNames {
    /// Whether a name has been handed out, in any case.
    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains_key(&name.to_lowercase())
    }

    /// The name itself if it is free, or else with `_1`, `_2` and so on after it.
    pub fn claim(&mut self, name: &str) -> String {
        let mut free = name.to_owned();
        while self.is_taken(&free) {
            let tried = self.taken.entry(name.to_lowercase()).or_default();
            *tried += 1;
            free = format!("{name}_{tried}");
        }
        self.taken.insert(free.to_lowercase(), 0);
        free
    }
}

/// "a, b or c".
pub fn list(items: &[impl AsRef<str>], last: &str) -> String {
    let items: Vec<&str> = items.iter().map(AsRef::as_ref).collect();
    match items.split_last() {
        Some((end, rest)) if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

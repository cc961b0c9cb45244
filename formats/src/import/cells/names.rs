//! Finds a file's columns by their names.

use landql_core::{Error, Result, same_name};

/// A name without case or punctuation.
pub(crate) fn normalize(name: &str) -> String {
    let letters: String = name.chars().filter(|letter| letter.is_alphanumeric()).collect();
    letters.to_lowercase()
}

/// The column with the first of some [normalized](normalize) names that any has.
pub(crate) fn find_known(names: &[String], known: &[&str]) -> Option<usize> {
    known.iter().find_map(|known| names.iter().position(|name| normalize(name) == *known))
}

/// The column that the user has named in an option.
pub(crate) fn find_stated(names: &[String], option: &str, stated: &str) -> Result<usize> {
    names.iter().position(|name| same_name(name.trim(), stated.trim())).ok_or_else(|| {
        let message = format!("there is no column {stated} for {option}");
        Error::unknown(message, stated, names.iter().map(String::as_str)).into_data()
    })
}

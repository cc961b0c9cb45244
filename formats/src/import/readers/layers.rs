//! Picks one table from a file that may hold several: a GeoPackage's layer, or a workbook's sheet.

use landql_core::words::{excerpt, list};
use landql_core::{Error, Options, Result, same_name};

use crate::import::options::stated_layer;

/// The most letters of a list of names that a message gives.
const LONGEST_LIST: usize = 600;

/// The index of the name that the option `layer` gives, or else of the only one. `noun` is what the
/// format calls them.
pub(super) fn choose(names: &[String], noun: &str, options: &Options) -> Result<usize> {
    match (stated_layer(options)?, names) {
        (_, []) => Err(Error::data(format!("it has no {noun} of rows"))),
        (Some(stated), _) => find(names, noun, &stated),
        (None, [_]) => Ok(0),
        (None, [first, ..]) => {
            let message = format!("it has {} {noun}s: {}", names.len(), listed(names, "and"));
            let first = first.replace('\'', "''");
            Err(Error::data(message).help(format!("pick one with OPTIONS (layer = '{first}')")))
        }
    }
}

/// The index of a name, in any case unless there is one that is spelled just so.
pub(crate) fn find(names: &[String], noun: &str, stated: &str) -> Result<usize> {
    let exact = names.iter().position(|name| name == stated);
    let similar = || names.iter().position(|name| same_name(name.trim(), stated.trim()));
    exact.or_else(similar).ok_or_else(|| {
        let error = Error::data(format!("there is no {noun} {stated}"));
        if names.is_empty() {
            error
        } else {
            error.help(format!("choose from {}", listed(names, "or")))
        }
    })
}

fn listed(names: &[String], conjunction: &str) -> String {
    excerpt(&list(names, conjunction), LONGEST_LIST)
}

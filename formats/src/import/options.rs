//! Options that tables and rasters read alike.

use landql_core::{Options, Result, Value};

/// Whether a faulty row is left out, rather than stopping the import.
pub(super) fn skips_faults(options: &Options) -> Result<bool> {
    Ok(options.choice("on_error", &["stop", "skip"])? == Some("skip"))
}

/// The reference system that the user has stated.
pub(super) fn stated_crs(options: &Options) -> Result<Option<String>> {
    options.get("crs", "text such as 'EPSG:32610'", |value| {
        matches!(value, Value::Text(_) | Value::Integer(_)).then(|| value.to_string())
    })
}

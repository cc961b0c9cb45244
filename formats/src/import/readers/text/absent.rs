//! Stands in for the readers of text in a build without the feature `formats`.

use landql_core::{Context, Error, Options, Result};

use super::Opened;
use crate::import::input::Input;

pub(super) fn open_csv(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading CSV", "formats"))
}

pub(super) fn open_json(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading JSON", "formats"))
}

pub(super) fn open_sheet(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading a spreadsheet", "formats"))
}

//! Stands in for the readers of features in a build without the feature `formats`.

use landql_core::{Context, Error, Options, Result};

use super::Opened;
use crate::import::input::Input;

pub(super) fn open_shapefile(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading a Shapefile", "formats"))
}

pub(super) fn open_geopackage(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading a GeoPackage", "formats"))
}

pub(super) fn open_flatgeobuf(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading FlatGeobuf", "formats"))
}

pub(super) fn open_kml(_: &Input, _: &Options, _: &Context) -> Result<Opened> {
    Err(Error::needs_feature("reading KML", "formats"))
}

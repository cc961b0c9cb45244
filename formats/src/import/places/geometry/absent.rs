//! Stands in for shapes and reference systems in a build without the feature `formats`.

use arrow::array::ArrayRef;
use landql_core::{Error, Options, Result};

use super::{CRS_NAMES, GEOMETRY_NAMES, Georeference};
use crate::import::cells::names::find_known;
use crate::import::options::stated_crs;
use crate::import::readers::Header;

/// Fails on any sign of a shape or a reference system, as the rows could otherwise be misplaced.
pub(crate) fn find_georeference(
    header: &Header,
    _: &[ArrayRef],
    options: &Options,
) -> Result<Option<Box<dyn Georeference>>> {
    if header.geometry.is_some() || find_known(&header.names, &GEOMETRY_NAMES).is_some() {
        return Err(Error::needs_feature("a column of shapes", "formats"));
    }
    if stated_crs(options)?.is_some() || find_known(&header.names, &CRS_NAMES).is_some() {
        return Err(Error::needs_feature("a reference system", "formats"));
    }
    Ok(None)
}

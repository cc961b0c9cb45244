//! Reads a Shapefile, which is several files of one name.
//!
//! The `.shp` has the shapes and the `.dbf` their attributes, in the same order. The `.shx` says
//! where each shape starts, the `.prj` gives the reference system, and the `.cpg` the encoding of
//! the attributes. Only the `.shp` is needed.

mod dbf;
mod rings;
mod shp;

use encoding_rs::Encoding;
use landql_core::words::counted;
use landql_core::{Context, Error, Options, Result};
use serde_json::Value as Json;

use self::dbf::Dbf;
use self::shp::Shp;
use super::{Contents, Feature, FeatureReader, Layer, OnFeature, Source};
use crate::import::input::Input;
use crate::import::input::encoding::{encoding_named, stated_encoding};
use crate::import::options::stated_crs;
use crate::import::readers::Opened;

struct Shapefile {
    shapes: Shp,
    attributes: Option<Dbf>,
    dbf_file: Option<Input>,
}

pub(crate) fn open(input: &Input, options: &Options, context: &Context) -> Result<Opened> {
    let shapes = Shp::open(input)?;
    let crs = reference_system(input, &shapes, options, context)?;

    let dbf_file = input.sidecar("dbf")?;
    let attributes = match &dbf_file {
        Some(dbf) => Some(Dbf::open(dbf, named_encoding(input, options)?, context)?),
        None => {
            let name = input.name.display();
            context.note(format!("{name} has no .dbf file beside it, so it has no attributes"));
            None
        }
    };

    // Only their order pairs the two, so with one missing any label could be another shape's.
    if let Some(dbf) = attributes.as_ref().filter(|dbf| dbf.count != shapes.count()) {
        let shapes = counted(shapes.count(), "shape");
        let records = counted(dbf.count, "record");
        return Err(Error::data(format!("it has {shapes}, but its .dbf file has {records}"))
            .help("the files may be of different layers, or the .dbf was edited by itself"));
    }

    let fields = attributes.as_ref().map(Dbf::fields).unwrap_or_default();
    let layer = Layer { fields, crs: Some(crs), count: shapes.count() as u64 };
    FeatureReader::open(input, layer, Shapefile { shapes, attributes, dbf_file }, options)
}

/// The system in the `.prj`. Without one, the coordinates must be degrees, or the user must say.
fn reference_system(
    input: &Input,
    shapes: &Shp,
    options: &Options,
    context: &Context,
) -> Result<Json> {
    if let Some(definition) = input.sidecar_text("prj")? {
        return Ok(definition.into());
    }

    if stated_crs(options)?.is_none() && !options.is_null("lon") {
        if !shapes.could_be_in_degrees {
            return Err(Error::data("it has no .prj file, and its coordinates are not degrees")
                .help("name their reference system with OPTIONS (crs = 'EPSG:32610')"));
        }
        context.note(format!(
            "{} has no .prj file, so its coordinates are taken as WGS 84 degrees; \
            OPTIONS (crs = ...) sets another system",
            input.name.display()
        ));
    }
    Ok(Json::Null)
}

/// The encoding that the user or else the `.cpg` names. That may name none that is known, as with
/// `System` and `OEM`, which does no harm if the text is ASCII.
fn named_encoding(input: &Input, options: &Options) -> Result<Option<&'static Encoding>> {
    if let Some(stated) = stated_encoding(options)? {
        return Ok(Some(stated));
    }
    Ok(input.sidecar_text("cpg")?.and_then(|name| encoding_named(&name)))
}

impl Source for Shapefile {
    fn companion(&self) -> Option<Input> {
        self.dbf_file.clone()
    }

    fn read(&self, limit: usize, on_feature: &mut OnFeature) -> Result<()> {
        let mut shapes = self.shapes.records()?;
        let mut attributes = self.attributes.as_ref().map(Dbf::records).transpose()?;

        let mut given = 0;
        for index in 0..self.shapes.count() {
            if given == limit {
                break;
            }

            // A deleted record keeps its place, and its shape stays in the `.shp`.
            let values = match &mut attributes {
                Some(records) => records.next_values()?,
                None => Some(Ok(Vec::new())),
            };
            let Some(values) = values else { continue };

            let wkb = shapes.wkb_of(index)?;
            let contents = values.and_then(|values| Ok(Contents { values, wkb: wkb? }));
            on_feature(Feature { number: index as u64 + 1, contents })?;
            given += 1;
        }
        Ok(())
    }
}

//! Picks the files that the option `layer` is about.
//!
//! A GeoPackage, a workbook or KML has layers within it, and its reader picks one. Any other file is
//! one layer, named as the file is, so that the option can pick one Shapefile from a zip archive.

use landql_core::words::{excerpt, list};
use landql_core::{Context, Result, same_name};

use crate::import::input::Input;
use crate::import::readers::{has_layers, layers};

/// The files that are a layer of this name, or else those that may hold one.
pub(super) fn pick(inputs: Vec<Input>, layer: &str) -> Result<Vec<Input>> {
    let (containers, mut plain): (Vec<Input>, Vec<Input>) =
        inputs.into_iter().partition(|input| has_layers(input) || input.is(&[".zip"]));

    let mut names: Vec<String> = plain.iter().map(Input::stem).collect();
    names.dedup();
    match layers::find(&names, "layer", layer) {
        Ok(_) => {
            plain.retain(|input| same_name(input.stem().trim(), layer.trim()));
            Ok(plain)
        }
        Err(_) if !containers.is_empty() => Ok(containers),
        Err(error) => Err(error),
    }
}

/// Says so if several Shapefiles from an archive go into one table, as they may be unrelated.
pub(super) fn note_merged(inputs: &[Input], context: &Context) {
    let zipped = inputs.iter().filter(|input| input.is_in_zip() && input.is(&[".shp"]));
    let names: Vec<String> = zipped.map(Input::stem).collect();
    if names.len() > 1 {
        context.note(format!(
            "the Shapefiles {} all go into the table; OPTIONS (layer = ...) picks one",
            excerpt(&list(&names, "and"), 100)
        ));
    }
}

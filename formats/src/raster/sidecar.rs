//! What is kept in files beside a raster.
//!
//! GDAL and ArcGIS write to `name.tif.aux.xml` whatever is set on a raster that they may not
//! rewrite, so what that file says overrules the raster's own tags. A world file and a `.prj`
//! only fill in what both lack.

use std::path::PathBuf;

use landql_core::{Error, Result};
use roxmltree::{Document, Node};

use super::GdalMetadata;
use super::geotransform::GeoTransform;

/// The contents of the files beside a raster.
#[derive(Default)]
pub(crate) struct Sidecars {
    pub aux_xml: Option<String>,
    pub world_file: Option<String>,
    pub prj: Option<String>,
    /// Where the `.msk` is, which is a TIFF of its own.
    pub mask: Option<PathBuf>,
}

/// What an `.aux.xml` says of where a raster is.
#[derive(Default)]
pub(super) struct Georeferencing {
    pub transform: Option<GeoTransform>,
    /// As WKT.
    pub crs: Option<String>,
}

fn unreadable(file: &str, why: impl std::fmt::Display) -> Error {
    Error::data(format!("the {file} beside it cannot be read ({why})")).help("mend or remove it")
}

fn children<'a>(parent: Node<'a, 'a>, name: &'static str) -> impl Iterator<Item = Node<'a, 'a>> {
    parent.children().filter(move |child| child.has_tag_name(name))
}

/// The text of an element, unless it is absent or blank.
fn text<'a>(parent: Node<'a, 'a>, name: &'static str) -> Option<&'a str> {
    let text = children(parent, name).next()?.text()?.trim();
    (!text.is_empty()).then_some(text)
}

fn number(parent: Node, name: &'static str) -> Result<Option<f64>> {
    let Some(written) = text(parent, name) else { return Ok(None) };
    written.parse().map(Some).map_err(|_| unreadable(".aux.xml", format!("{name} is no number")))
}

fn six_numbers<'a>(words: impl Iterator<Item = &'a str>, file: &str) -> Result<[f64; 6]> {
    let numbers: Option<Vec<f64>> = words.map(|word| word.trim().parse().ok()).collect();
    let six = numbers.and_then(|numbers| numbers.try_into().ok());
    six.ok_or_else(|| unreadable(file, "it does not place the raster by six numbers"))
}

impl Sidecars {
    /// Lays what the `.aux.xml` says over the raster's own metadata.
    pub(super) fn read_aux_xml(&self, metadata: &mut GdalMetadata) -> Result<Georeferencing> {
        let Some(xml) = self.aux_xml.as_deref().filter(|xml| !xml.trim().is_empty()) else {
            return Ok(Georeferencing::default());
        };
        let document = Document::parse(xml).map_err(|why| unreadable(".aux.xml", why))?;
        let dataset = document.root_element();

        for element in children(dataset, "PAMRasterBand") {
            let band_number = element.attribute("band").and_then(|band| band.parse::<usize>().ok());
            let band = band_number.and_then(|band| metadata.bands.get_mut(band.checked_sub(1)?));
            let Some(band) = band else { continue };
            if let Some(name) = text(element, "Description") {
                band.name = name.into();
            }
            band.scale = number(element, "Scale")?.unwrap_or(band.scale);
            band.offset = number(element, "Offset")?.unwrap_or(band.offset);
            band.nodata = number(element, "NoDataValue")?.or(band.nodata);
            if let Some(colour) = text(element, "ColorInterp") {
                band.is_alpha = colour == "Alpha";
            }
        }

        // Of two items with one name, the first counts.
        let lists = children(dataset, "Metadata").filter(|list| !list.has_attribute("domain"));
        for item in lists.flat_map(|list| children(list, "MDI")) {
            if let Some((name, value)) = item.attribute("key").zip(item.text()) {
                metadata.items.insert(0, (name.into(), value.into()));
            }
        }

        let transform = text(dataset, "GeoTransform");
        let transform = transform.map(|list| six_numbers(list.split(','), ".aux.xml"));
        Ok(Georeferencing {
            transform: transform.transpose()?.map(GeoTransform::from_gdal),
            crs: text(dataset, "SRS").map(String::from),
        })
    }

    pub(super) fn read_world_file(&self) -> Result<Option<GeoTransform>> {
        let Some(lines) = &self.world_file else { return Ok(None) };
        // Some locales write a decimal comma.
        let lines = lines.replace(',', ".");
        let [width, y_skew, x_skew, height, x, y] =
            six_numbers(lines.split_whitespace(), "world file")?;

        // A world file gives the first pixel's centre, and not its corner.
        let origin = [x - width / 2.0, y - height / 2.0];
        Ok(Some(GeoTransform { origin, step: [width, height], skew: [x_skew, y_skew] }))
    }
}

//! Decides a raster's bands and their type, once all of its rows have been seen.
//!
//! A GeoTIFF has one type for all its bands. It is the narrowest integer if they all hold classes,
//! and otherwise a float. Texts are given codes from 1 in sorted order, over all the bands of text
//! together, so that `measured` and `predicted` can be compared.

use std::collections::BTreeSet;

use arrow::datatypes::{DataType, Schema};
use landql_core::words::{excerpt, grouped, list};
use landql_core::{Context, Error, Result};

use super::colours::colour_classes;
use super::columns::{Contents, MAX_CLASSES, SurveyedColumn};
use crate::export::ExportData;
use crate::export::spatial::coordinates::CoordinateColumns;
use crate::export::spatial::provenance;
use crate::raster::{Band, Class, GdalMetadata, SampleType};

pub(super) struct BandPlan {
    pub sources: Vec<BandSource>,
    pub metadata: GdalMetadata,
    pub sample_type: SampleType,
    /// The stored number that marks no data.
    pub nodata: f64,
}

/// Where a band's values come from.
pub(super) struct BandSource {
    /// Among the pixels' columns.
    pub column: usize,
    /// For text, the code of each entry of its dictionary.
    codes: Option<Vec<f64>>,
}

impl BandSource {
    /// What the band has for a value of its column.
    pub fn stored(&self, value: f64) -> f64 {
        match &self.codes {
            Some(codes) if !value.is_nan() => codes[value as usize],
            _ => value,
        }
    }
}

impl BandPlan {
    pub fn new(
        columns: &[SurveyedColumn],
        coordinates: CoordinateColumns,
        data: &ExportData,
    ) -> Result<Self> {
        let schema = data.schema;
        let context = data.export.context;
        let mut metadata = GdalMetadata { bands: Vec::new(), items: provenance(schema) };
        let mut written = vec![coordinates.lon, coordinates.lat];

        // A year that all the rows share is the file's, where an import looks for it.
        if let Some(year) = columns.iter().find(|column| is_shared_year(column)) {
            metadata.items.push(("year".into(), year.constant.to_string()));
            written.push(year.index);
        }

        let chosen = choose(columns);
        if chosen.is_empty() {
            return Err(no_band(columns, data.export.is_one_of_many));
        }
        let texts = chosen.iter().flat_map(|&column| texts_of(&columns[column]));
        let names: Vec<&String> = texts.collect::<BTreeSet<_>>().into_iter().collect();

        let mut sources = Vec::new();
        for &index in &chosen {
            let column = &columns[index];
            let classes = classes_of(column, &names, schema);
            metadata.bands.push(Band { classes, ..Band::named(&column.name) });
            sources.push(BandSource { column: index, codes: codes_of(column, &names) });
            written.push(column.index);
        }

        let left_out = (0..schema.fields().len()).filter(|index| !written.contains(index));
        let left_out: Vec<&String> = left_out.map(|index| schema.field(index).name()).collect();
        if !left_out.is_empty() {
            let names = excerpt(&list(&left_out, "and"), 100);
            context.note(format!("a GeoTIFF holds only numbers and classes, so it lacks {names}"));
        }

        let chosen: Vec<&SurveyedColumn> = chosen.iter().map(|&index| &columns[index]).collect();
        let (sample_type, nodata) = sample_type(&chosen, &metadata.bands);
        if chosen.len() > 1 {
            note_class_bands(&metadata.bands, context);
        }
        Ok(Self { sources, metadata, sample_type, nodata })
    }
}

fn is_shared_year(column: &SurveyedColumn) -> bool {
    column.is_year && !column.constant.is_nan()
}

fn texts_of(column: &SurveyedColumn) -> &[String] {
    match &column.contents {
        Contents::Texts(dictionary) => &dictionary.texts,
        _ => &[],
    }
}

/// Whether a column's texts name its rows, and not classes of them.
fn is_identifier(column: &SurveyedColumn) -> bool {
    let distinct = texts_of(column).len();
    let seldom_repeats = distinct > u8::MAX.into() && 2 * distinct > column.rows;
    matches!(column.contents, Contents::TooManyTexts) || (seldom_repeats && !column.is_marked)
}

/// The indexes of the columns that become bands.
fn choose(columns: &[SurveyedColumn]) -> Vec<usize> {
    let mut chosen: Vec<usize> = (0..columns.len())
        .filter(|&index| !is_shared_year(&columns[index]) && !is_identifier(&columns[index]))
        .collect();

    // Text that never changes, such as PREDICT's `variable`, is a map only if there is no other.
    let is_caption = |&index: &usize| {
        let column = &columns[index];
        matches!(column.contents, Contents::Texts(_))
            && !column.is_marked
            && texts_of(column).len() < 2
    };
    if !chosen.iter().all(is_caption) {
        chosen.retain(|index| !is_caption(index));
    }
    chosen
}

/// Fails as soon as the only columns that there are to map have too many texts.
pub(super) fn check_any_is_left(columns: &[SurveyedColumn]) -> Result<()> {
    let has_overflowed =
        |column: &SurveyedColumn| matches!(column.contents, Contents::TooManyTexts);
    if !columns.is_empty() && columns.iter().all(has_overflowed) {
        return Err(no_band(columns, false));
    }
    Ok(())
}

fn no_band(columns: &[SurveyedColumn], is_one_of_many: bool) -> Error {
    if let Some(column) = columns.iter().find(|column| is_identifier(column)) {
        let reason = match column.contents {
            Contents::TooManyTexts => format!("has over {} values", grouped(MAX_CLASSES)),
            _ => "seldom repeats".into(),
        };
        return Error::invalid(format!("{} {reason}, so it is not a map's classes", column.name))
            .help("select a column of classes or numbers; .gpkg and .parquet keep any text");
    }
    if is_one_of_many {
        return Error::invalid("the result has no column of numbers to make a band of")
            .help("each shard would give text its own codes, so number the classes with CASE");
    }
    Error::invalid("the result has no column of numbers or classes to make a band of")
        .help("select one beside lon and lat")
}

/// The code of a text, given all the texts in order.
fn code_of(text: &String, names: &[&String]) -> i32 {
    names.partition_point(|&name| name < text) as i32 + 1
}

fn codes_of(column: &SurveyedColumn, names: &[&String]) -> Option<Vec<f64>> {
    let Contents::Texts(dictionary) = &column.contents else { return None };
    Some(dictionary.texts.iter().map(|text| code_of(text, names).into()).collect())
}

/// In the order of their codes. There are none for a column of amounts.
fn classes_of(column: &SurveyedColumn, names: &[&String], schema: &Schema) -> Vec<Class> {
    let class = |code, name| Class { code, name, colour: [0; 3] };
    let mut classes: Vec<Class> = match &column.contents {
        Contents::Texts(_) => {
            (1..).zip(names).map(|(code, &name)| class(code, Some(name.clone()))).collect()
        }
        Contents::Codes(codes) => {
            let is_boolean = *schema.field(column.index).data_type() == DataType::Boolean;
            let name = |code: i32| is_boolean.then(|| (code == 1).to_string());
            codes.iter().map(|&code| class(code, name(code))).collect()
        }
        Contents::Amounts | Contents::TooManyTexts => Vec::new(),
    };
    classes.sort_by_key(|class| class.code);
    colour_classes(&mut classes);
    classes
}

/// The narrowest type for some bands, and the number in it that marks no data.
fn sample_type(columns: &[&SurveyedColumn], bands: &[Band]) -> (SampleType, f64) {
    if columns.iter().any(|column| matches!(column.contents, Contents::Amounts)) {
        let fits_32_bits = columns.iter().all(|column| column.fits_32_bits);
        return (if fits_32_bits { SampleType::F32 } else { SampleType::F64 }, f64::NAN);
    }

    let classes = bands.iter().flat_map(|band| &band.classes);
    let codes: BTreeSet<i32> = classes.map(|class| class.code).collect();
    let are_all_text = columns.iter().all(|column| matches!(column.contents, Contents::Texts(_)));
    for (sample_type, greatest) in [(SampleType::U8, 255), (SampleType::U16, 65_535)] {
        // The codes of text never use 0, whereas users' own codes often do.
        let markers = if are_all_text { [0, greatest] } else { [greatest, 0] };
        if codes.iter().all(|code| (0..=greatest).contains(code))
            && let Some(nodata) = markers.into_iter().find(|marker| !codes.contains(marker))
        {
            return (sample_type, nodata.into());
        }
    }
    (SampleType::I32, i32::MIN.into())
}

/// Says where the classes are in a file of several bands, which can have no colour table.
fn note_class_bands(bands: &[Band], context: &Context) {
    let with_classes = (1..).zip(bands).filter(|(_, band)| !band.classes.is_empty());
    let places: Vec<String> =
        with_classes.map(|(number, band)| format!("{} in band {number}", band.name)).collect();
    if !places.is_empty() {
        context.note(format!(
            "the file has the codes of {}; only a column of classes by itself gets a colour table",
            list(&places, "and")
        ));
    }
}

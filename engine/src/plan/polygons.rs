//! The text after `WITHIN POLYGON`: WKT or GeoJSON, the path of a file of either, or the name of an
//! area whose outline is built in.

use std::fs::read_to_string;
use std::path::Path;

use landql_core::words::excerpt;
use landql_core::{Context, Error, Result, paths};
use landql_geo::{Area, parse_shape_in};

use super::Planner;

const FILE_ENDINGS: [&str; 3] = [".geojson", ".json", ".wkt"];

/// The area that the text stands for.
pub(super) fn polygons(planner: &Planner, text: &str) -> Result<Area> {
    let lower_case = text.to_lowercase();
    let area = if FILE_ENDINGS.iter().any(|ending| lower_case.ends_with(ending)) {
        planner.context.may_use_files()?;
        planner.read_files.set(true);
        let path = paths::expand_home(text);
        read_polygons(&path).map_err(|error| error.in_file(&path))?
    } else if text.contains(['(', '{']) {
        Area::polygons(text)?
    } else {
        return named_area(text, planner.context);
    };

    if let Area::Polygons(polygons) = &area
        && polygons.crosses_antimeridian()
    {
        planner.context.note(
            "the polygon is read as crossing 180 degrees, as each edge takes the shorter way round",
        );
    }
    Ok(area)
}

/// The polygons in a file. WKT may have its reference system in a `.prj` file beside it.
fn read_polygons(path: &Path) -> Result<Area> {
    let text = read_to_string(path)?;
    let is_wkt = !text.contains('{');
    let prj = path.with_extension("prj");
    let crs = if is_wkt && prj.is_file() { Some(read_to_string(prj)?) } else { None };
    Area::of_shape(parse_shape_in(&text, crs)?)
}

#[cfg(not(feature = "gazetteer"))]
fn named_area(name: &str, _: &Context) -> Result<Area> {
    Err(Error::needs_feature(&format!("the named area '{}'", excerpt(name, 60)), "gazetteer"))
}

#[cfg(feature = "gazetteer")]
fn named_area(name: &str, context: &Context) -> Result<Area> {
    use landql_geo::places::{Outline, OutlineKind};

    let Some(outline) = Outline::written(name) else {
        let message = format!(
            "'{}' is not WKT, GeoJSON, the path of a .geojson file, or the name of one US \
             state, county or region",
            excerpt(name, 60)
        );
        return Err(Error::unknown(message, name, Outline::well_known()));
    };

    if outline.kind == OutlineKind::Informal {
        context.note(format!("the outline of the region {outline} is approximate"));
    }
    Ok(outline.area().clone())
}

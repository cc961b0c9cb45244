//! Binds the area after `WITHIN` or `HOLD OUT`.

use std::fs::read_to_string;
use std::path::Path;

use landql_core::paths;
use landql_core::words::excerpt;
use landql_core::{Error, Result};
use landql_geo::places::{Outline, OutlineKind};
use landql_geo::{Area, Cover, parse_shape_in};
use landql_grammar::ast;

use super::Scope;

impl Scope<'_> {
    pub fn area(&self, written: &ast::Area) -> Result<Area> {
        let planner = self.planner;
        let table = self.fields.iter().find_map(|field| field.origin.as_ref());
        let provider = table.map(|table| planner.provider_of(table.clone())).transpose()?;
        let (area, swapped) = match written {
            ast::Area::Box(edges) => {
                let [west, south, east, north] = edges.each_ref().map(|edge| planner.number(edge));
                let [west, south, east, north] = [west?, south?, east?, north?];
                let area = Area::rectangle([west, south, east, north])
                    .map_err(|error| error.at(edges[0].span.to(edges[3].span)))?;
                (area, Area::rectangle([south, west, north, east]).ok())
            }
            ast::Area::Circle { km, centre } => {
                let km = planner.distance(km)?;
                let sites = provider.as_ref().and_then(|provider| provider.sites(planner.context));
                let located = planner.locate(centre, sites.as_ref())?;
                let circle = |centre| Area::Circle { km, centre };
                (circle(located.point), located.swapped().map(circle))
            }
            ast::Area::Polygon(given) => (
                self.polygons(&planner.string(given)?).map_err(|error| error.at(given.span))?,
                None,
            ),
        };
        if let Some((swapped, table)) = swapped.zip(provider)
            && table.extent()?.is_some_and(|all| {
                area.covers(all) == Cover::None && swapped.covers(all) != Cover::None
            })
        {
            planner.context.note(format!(
                "the area lies outside {}; longitude and latitude may be swapped",
                table.info().name
            ));
        }
        Ok(area)
    }

    fn polygons(&self, text: &str) -> Result<Area> {
        let has_ending = |ending| text.to_lowercase().ends_with(ending);
        let area = if [".geojson", ".json", ".wkt"].into_iter().any(has_ending) {
            self.planner.context.may_use_files()?;
            self.planner.read_files.set(true);
            let path = paths::expand_home(text);
            polygons_in(&path).map_err(|error| error.in_file(&path))?
        } else if !text.contains(['(', '{']) {
            return self.named_area(text);
        } else {
            Area::polygons(text)?
        };
        if let Area::Polygons(polygons) = &area
            && polygons.crosses_antimeridian()
        {
            self.planner.context.note(
                "the polygon is read as crossing 180 degrees, as each edge \
                takes the shorter way round",
            );
        }
        Ok(area)
    }

    fn named_area(&self, name: &str) -> Result<Area> {
        let outline = Outline::written(name).ok_or_else(|| {
            let message = format!(
                "'{}' is not WKT, GeoJSON, the path of a .geojson file, or the name of one US \
                 state, county or region",
                excerpt(name, 60)
            );
            Error::unknown(message, name, Outline::well_known())
        })?;
        if outline.kind == OutlineKind::Informal {
            self.planner
                .context
                .note(format!("the outline of the region {outline} is approximate"));
        }
        Ok(outline.area().clone())
    }
}

/// The polygons in a file. WKT may have its reference system in a `.prj` file beside it.
fn polygons_in(path: &Path) -> Result<Area> {
    let text = read_to_string(path)?;
    let prj = path.with_extension("prj");
    let crs = (!text.contains('{') && prj.is_file()).then(|| read_to_string(prj)).transpose()?;
    Area::of_shape(parse_shape_in(&text, crs)?)
}

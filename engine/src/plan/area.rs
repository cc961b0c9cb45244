//! Binds an area, such as the one after `WITHIN`: a box, a circle or some polygons.

use landql_core::Result;
use landql_geo::{Area, Cover};
use landql_grammar::ast;

use super::Scope;
use crate::exec::TableProvider;

impl Scope<'_> {
    /// The area that is written. It notes if longitude and latitude seem to be swapped.
    pub fn area(&self, written: &ast::Area) -> Result<Area> {
        let planner = self.planner;
        let table = self.fields.iter().find_map(|field| field.origin.as_ref());
        let provider = table.map(|table| planner.provider_of(table.clone())).transpose()?;

        // With the area comes the same with longitude and latitude swapped, if that is valid.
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
            #[cfg(not(feature = "geometry"))]
            ast::Area::Polygon(text) => {
                return Err(landql_core::Error::needs_feature("POLYGON", "formats").at(text.span));
            }
            #[cfg(feature = "geometry")]
            ast::Area::Polygon(text) => {
                let area = super::polygons::polygons(planner, &planner.string(text)?);
                (area.map_err(|error| error.at(text.span))?, None)
            }
        };

        if let Some((swapped, provider)) = swapped.zip(provider)
            && seems_swapped(&area, &swapped, &*provider)?
        {
            planner.context.note(format!(
                "the area lies outside {}; longitude and latitude may be swapped",
                provider.info().name
            ));
        }
        Ok(area)
    }
}

/// Whether an area misses a table's sites altogether, where the swapped one would not.
fn seems_swapped(area: &Area, swapped: &Area, table: &dyn TableProvider) -> Result<bool> {
    let Some(extent) = table.extent()? else { return Ok(false) };
    Ok(area.covers(extent) == Cover::None && swapped.covers(extent) != Cover::None)
}

//! Finds the row whose own polygon holds a point.
//!
//! It is nearly always among the nearest sites, so those are tried first. But a large polygon's
//! centre can be beyond any number of small ones', so all the rest are tried next.

use std::sync::Arc;

use arrow::array::AsArray;
use landql_core::value::{Type, numbers};
use landql_core::{Context, Result};
use landql_geo::{Area, Point, Sites, shape_holds};

use crate::exec::Plan;
use crate::expr::{Expr, Op};
use crate::field::{shape_column, site_columns};
use crate::table::imported_grids;

/// How many of the nearest sites are tried first.
const NEAR_SITES: usize = 16;

/// What the rows' polygons say of a point.
pub(super) enum Holder {
    /// The site of the row that holds it, and of several the nearest.
    Site(Point),
    /// It is between the polygons, or beyond them.
    Outside,
    /// The rows round it are not polygons.
    NoPolygons,
}

/// `sites` are those of the rows, and say which year is wanted.
pub(super) fn holder(
    rows: &Plan,
    sites: &Sites,
    point: Point,
    context: &Arc<Context>,
) -> Result<Holder> {
    let (Some(shapes), Some([lon, lat])) =
        (shape_column(&rows.fields, None), site_columns(&rows.fields, None))
    else {
        return Ok(Holder::NoPolygons);
    };
    // Labels that are joined into a raster bring their shapes along, and its rows stay pixels.
    if let Some(table) = &rows.fields[lon].site_table
        && !imported_grids(table)?.is_empty()
    {
        return Ok(Holder::NoPolygons);
    }

    let rows = &rows.in_year(sites.year())?;
    let km = sites.nearest(point, NEAR_SITES)?.last().map_or(0.0, |furthest| furthest.km);
    let circle = Op::Within(Arc::new(Area::Circle { centre: point, km }));
    let [lons, lats] = [lon, lat].map(|column| Expr::column(&rows.fields, column).to(Type::Float));
    let near = rows.clone().filtered(vec![Expr::test(circle, [lons?, lats?])]);
    match holder_among(&near, [lon, lat, shapes], point, context)? {
        Holder::Outside => holder_among(rows, [lon, lat, shapes], point, context),
        settled => Ok(settled),
    }
}

fn holder_among(
    rows: &Plan,
    columns @ [lon, lat, shapes]: [usize; 3],
    point: Point,
    context: &Arc<Context>,
) -> Result<Holder> {
    let mut holder = Holder::NoPolygons;
    // Ties go as they do between nearest sites, whatever the order of the rows.
    let mut best_rank = (f64::INFINITY, 0.0, 0.0);
    for batch in rows.run(&rows.needing(columns), context)? {
        let batch = batch?;
        context.check()?;
        let [lons, lats] = [lon, lat].map(|column| numbers(batch.column(column)));
        for (row, shape) in batch.column(shapes).as_string::<i32>().iter().enumerate() {
            let site = Point { lon: lons[row], lat: lats[row] };
            let rank = (point.km_to(site), site.lon, site.lat);
            let Some(shape) = shape.filter(|_| rank < best_rank) else { continue };
            match (shape_holds(shape, point), &holder) {
                (Some(true), _) => (holder, best_rank) = (Holder::Site(site), rank),
                (Some(false), Holder::NoPolygons) => holder = Holder::Outside,
                _ => {}
            }
        }
    }
    Ok(holder)
}

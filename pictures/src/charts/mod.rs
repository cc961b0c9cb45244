//! The charts of results that have no coordinates. A result's columns tell which verb made it.

mod classes;
mod confusion;
mod dendrogram;
mod dictionary;
mod heat_map;
mod lines;
mod matrices;
mod parts;
mod validation;

use landql_core::{Error, Result};
use landql_engine::exec::Plan;

use crate::canvas::Sheet;
use crate::data::{PlotData, has_columns};
use crate::{Figure, Picture};

pub(crate) const MAX_ROWS: usize = 100_000;

/// A chart with more bytes of SVG than this is not drawn again for a phone, but scrolled there.
const MAX_BYTES_DRAWN_TWICE: usize = 2_000_000;

pub(crate) type DrawChart = fn(&PlotData, Sheet) -> Result<Picture>;

/// Draws a chart for a desktop, and again for a phone.
pub(crate) fn draw_for_page(draw: DrawChart, data: &PlotData) -> Result<Picture> {
    let mut picture = draw(data, Sheet::Desktop)?;
    let is_large = |figure: &Figure| match figure {
        Figure::Drawn { canvas, .. } => canvas.svg.len() > MAX_BYTES_DRAWN_TWICE,
        Figure::Live(_) => false,
    };
    if picture.figures.iter().any(is_large) {
        return Ok(picture);
    }

    for figures in picture.figures.iter_mut().zip(draw(data, Sheet::Phone)?.figures) {
        if let (Figure::Drawn { for_phone, .. }, Figure::Drawn { canvas, .. }) = figures {
            *for_phone = Some(canvas);
        }
    }
    Ok(picture)
}

/// How to draw a result.
pub(crate) fn choose(plan: &Plan) -> Result<DrawChart> {
    // `CORRELATE ... BY` puts its groups before `x`.
    let is_grouped = plan.position("x") == Some(1);
    let charts: [(&str, DrawChart); 9] = [
        ("dimension variable rho forest_variable transformer_variable stability", dictionary::draw),
        ("dimension attends_to weight", matrices::attention),
        ("dimension year other_year r", matrices::stability),
        ("dimension variable rho forest transformer", matrices::importance),
        ("x y r", if is_grouped { lines::draw } else { matrices::correlations }),
        ("variable r2_random r2_spatial", validation::draw),
        ("variable accuracy_random accuracy_spatial", validation::draw),
        ("class n precision recall f1", classes::draw),
        ("measured predicted n", confusion::draw),
    ];

    match charts.into_iter().find(|(columns, _)| has_columns(plan, columns)) {
        Some((_, draw)) => Ok(draw),
        None => Err(Error::invalid("this result has no picture").help(
            "a map needs the columns lon and lat; CORRELATE, VALIDATE, and SHOW DICTIONARY, \
            IMPORTANCE, STABILITY and ATTENTION are drawn as charts",
        )),
    }
}

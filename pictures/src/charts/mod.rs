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

use crate::Picture;
use crate::canvas::Sheet;
use crate::data::{PlotData, has_columns};

pub(crate) const MAX_ROWS: usize = 100_000;

pub(crate) type DrawChart = fn(&PlotData, Sheet) -> Result<Picture>;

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

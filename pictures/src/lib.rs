//! A result as a figure, or as a page that needs no network. What is drawn follows from the
//! result's columns, so a stored or filtered result is drawn like the verb that made it.

#![allow(missing_docs, reason = "only the other crates of LandQL use this one")]

mod charts;
mod dictionary;
mod ground;
mod heat;
mod map;
mod page;
mod prediction;
mod rows;
mod scale;
mod sheet;
mod summary;

use std::sync::Arc;

use landql_core::Context;
use landql_core::{Error, Result};
use landql_engine::exec::Plan;
use landql_geo::Point;

use self::rows::Rows;
use self::sheet::Sheet;
pub use self::summary::FitSummary;

/// All that is shown of one result.
#[derive(Default)]
struct Picture {
    title: String,
    figures: Vec<Figure>,
    /// How it was made, and how to read it.
    paragraphs: Vec<String>,
}

#[derive(Default)]
struct Figure {
    sheet: Sheet,
    /// What the page's script needs to make it respond, if it does.
    data: Option<serde_json::Value>,
    /// The names of the settings that it can be seen in.
    settings: Vec<String>,
    /// A header, and a row for each setting.
    scores: Vec<Vec<String>>,
}

impl From<Sheet> for Figure {
    fn from(sheet: Sheet) -> Self {
        Self { sheet, ..Self::default() }
    }
}

/// A result to draw, and what is known of how it came about.
pub struct Request<'a> {
    pub plan: &'a Plan,
    /// The query, as it was written.
    pub query: &'a str,
    /// The points and places that its searches start from, each with its label.
    pub anchors: Vec<(Point, String)>,
    /// How its predictions were made, if it has any.
    pub fit: Option<FitSummary>,
    pub synthetic: bool,
    pub credit: Option<String>,
    /// In place of the one that follows from the result.
    pub title: Option<&'a str>,
    /// A page of HTML, or else a figure in SVG.
    pub is_page: bool,
}

/// Runs a request's plan, and gives the text of its page or figure.
pub fn render(request: &Request, context: &Arc<Context>) -> Result<String> {
    let Request { plan, is_page, .. } = *request;
    let mut picture = if shows(plan, "lon lat") {
        let rows = Rows::read(plan, map::MOST_ROWS, context)?;
        if shows(plan, "variable measured predicted") && prediction::suits(&rows) {
            if let Some(caveat) = request.fit.as_ref().and_then(|fit| fit.caveat.as_ref()) {
                context.note(caveat);
            }
            prediction::draw(&rows, request.fit.as_ref(), is_page, context)?
        } else {
            map::draw(&rows, &request.anchors, context)?
        }
    } else {
        let draw = chart(plan)?;
        draw(&Rows::read(plan, heat::MOST_ROWS, context)?)?
    };

    if let Some(title) = request.title {
        picture.title = title.into();
    }
    if request.synthetic {
        picture.title += " (synthetic data)";
    }
    let credit = request.credit.as_deref();
    if is_page {
        page::html(&picture, request.query, &context.notes(), credit)
    } else {
        page::svg(&picture, &context.notes(), credit)
    }
}

/// Whether a result has all of some columns, whose names have spaces between them.
fn shows(plan: &Plan, names: &str) -> bool {
    let shown = |name| plan.position(name).is_some_and(|column| !plan.fields[column].hidden);
    names.split(' ').all(shown)
}

type Draw = fn(&Rows) -> Result<Picture>;

/// How to draw a result that is no map.
fn chart(plan: &Plan) -> Result<Draw> {
    // `CORRELATE ... BY` puts its groups before `x`.
    let is_grouped = plan.position("x") == Some(1);
    let charts: [(&str, Draw); 7] = [
        ("dimension variable rho forest_variable transformer_variable stability", dictionary::draw),
        ("dimension attends_to weight", heat::attention),
        ("dimension year other_year r", heat::stability),
        ("dimension variable rho forest transformer", heat::importance),
        ("x y r", if is_grouped { charts::lines } else { heat::correlations }),
        ("variable r2_random r2_spatial", charts::validation),
        ("variable accuracy_random accuracy_spatial", charts::validation),
    ];
    match charts.into_iter().find(|(columns, _)| shows(plan, columns)) {
        Some((_, draw)) => Ok(draw),
        None => Err(Error::invalid("this result has no picture").help(
            "a map needs the columns lon and lat; CORRELATE, VALIDATE, and SHOW DICTIONARY, \
            IMPORTANCE, STABILITY and ATTENTION are drawn as charts",
        )),
    }
}

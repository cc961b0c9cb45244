//! A result as a figure, or as a page that needs no network. What is drawn follows from the
//! result's columns, so a stored or filtered result is drawn like the verb that made it.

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

use landql_grammar::ast::{self, Body, Name, SelectItem, Source};

use self::rows::Rows;
use self::sheet::Sheet;
use crate::exec::Plan;
use crate::plan::Planner;
use crate::{Error, Result, verbs};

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

/// A page of HTML, or else a figure in SVG.
pub(crate) fn render(
    planner: &Planner,
    source: &Source,
    is_page: bool,
    title: Option<&str>,
) -> Result<String> {
    let plan = plan(planner, source)?;
    let read = |most| Rows::read(&plan, most, planner.context);
    let mut picture = if shows(&plan, "lon lat") {
        let rows = read(map::MOST_ROWS)?;
        match shows(&plan, "variable measured predicted") && prediction::suits(&rows) {
            true => {
                prediction::draw(&rows, fit(planner, source).as_ref(), is_page, planner.context)?
            }
            false => map::draw(&rows, &planner.anchors.take(), planner.context)?,
        }
    } else {
        chart(&plan)?(&read(heat::MOST_ROWS)?)?
    };
    picture.title = title.map_or(picture.title, String::from);
    if planner.synthetic.get() {
        picture.title += " (synthetic data)";
    }
    let query = match source {
        Source::Query(query) => planner.written(query.span),
        Source::Table(name) => planner.written(name.span),
    };
    let credit = planner.credit();
    match is_page {
        true => page::html(&picture, query, &planner.context.notes(), credit.as_deref()),
        false => page::svg(&picture, &planner.context.notes(), credit.as_deref()),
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

/// A search's hits are mapped even if it does not select where they are.
fn plan(planner: &Planner, source: &Source) -> Result<Plan> {
    let plan = planner.source_to_show(source)?;
    let Source::Query(query) = source else { return Ok(plan) };
    let mut query = query.clone();
    let missing = Vec::from_iter(
        ["lon", "lat", "similarity"].into_iter().filter(|name| plan.position(name).is_none()),
    );
    match &mut query.body {
        Body::Select(select)
            if select.similar.is_some() && !select.distinct && !missing.is_empty() =>
        {
            select.items.extend(missing.into_iter().map(|name| {
                let kind = ast::ExprKind::Column {
                    table: None,
                    name: Name { text: name.into(), span: query.span },
                };
                SelectItem::Expr { expr: ast::Expr { kind, span: query.span }, alias: None }
            }));
            planner.anchors.take();
            Ok(planner.query(&query).unwrap_or(plan))
        }
        _ => Ok(plan),
    }
}

/// How the predictions were made, if the query is a `PREDICT` or only picks among one's rows.
fn fit(planner: &Planner, source: &Source) -> Option<verbs::FitSummary> {
    let Source::Query(query) = source else { return None };
    match &query.body {
        Body::Predict(clause) => verbs::FitSummary::take(planner, &clause.fit),
        Body::Select(select) if select.joins.is_empty() => {
            fit(planner, &select.from.as_ref()?.source)
        }
        _ => None,
    }
}

//! Plans `SIMILAR TO`.
//!
//! It takes two steps. [`Similar::new`] resolves the anchors and says which columns the search
//! adds, so that the other clauses can be bound. [`Similar::plan`] then takes the bound `WHERE`.
//! On a table by itself that gives a [`Search`] for the table's provider. On a join or a subquery,
//! `similarity` is just an expression, to filter and sort by.

use arrow::compute::SortOptions;
use landql_core::value::Type;
use landql_core::{Error, Options, Result, Value};
use landql_geo::Point;
use landql_grammar::ast::{self, Name, Operator, Span};
use landql_storage::{Direction, IndexKind, Method};

use super::anchor::Anchor;
use super::direction::query_direction;
use super::from::FromClause;
use super::order::{DEFAULT_LIMIT, Page};
use super::typing::call;
use super::{Planner, Scope};
use crate::exec::{Limit, Plan, Sort, Thin};
use crate::expr::{Expr, Op, SortKey};
use crate::field::Fields;
use crate::search::{Search, Thinning};

const SIMILARITY: &str = "similarity";
const DISTANCE_KM: &str = "distance_km";

/// The columns that a search adds.
pub(super) const SEARCH_COLUMNS: [&str; 2] = [SIMILARITY, DISTANCE_KM];

/// A `SIMILAR TO` clause whose anchors are resolved.
pub(super) struct Similar {
    /// The columns in scope.
    pub fields: Fields,
    /// Those of the [`SEARCH_COLUMNS`] that are expressions on the fields, with their names.
    pub computed: Vec<(String, Expr)>,
    similarity: Expr,
    direction: Direction,
    anchor_sites: Vec<Point>,
    thinning: Option<Thinning>,
    method: Option<Method>,
    span: Span,
}

impl Similar {
    pub fn new(planner: &Planner, clause: &ast::Similar, from: &FromClause) -> Result<Self> {
        let scope = Scope::new(planner, &from.fields);
        let (searched, first_column) = from.searched();
        let (embedding, dimension) =
            Scope::new(planner, &searched.fields).embedding("SIMILAR TO")?;
        let embedding = first_column + embedding;

        let resolve = |anchors: &[ast::Anchor]| -> Result<Vec<Anchor>> {
            anchors.iter().map(|anchor| planner.anchor(anchor, searched)).collect()
        };
        let like = resolve(&clause.like)?;
        let unlike = resolve(&clause.unlike)?;
        let direction = query_direction(&directions(&like), &directions(&unlike), dimension)?;

        let mut fields = from.fields.clone();
        let mut computed = Vec::new();
        let similarity = if from.is_table() {
            fields = Search::fields(fields.to_vec()).into();
            Expr::column(&fields, fields.len() - 1)
        } else {
            let cosine = cosine(Expr::column(&fields, embedding), &direction, clause.span)?;
            computed.push((SIMILARITY.to_owned(), cosine.clone()));
            cosine
        };
        computed.push((DISTANCE_KM.to_owned(), km_from(like[0].centre, &scope)?));

        let anchor_sites: Vec<Point> =
            like.iter().chain(&unlike).flat_map(|anchor| anchor.sites.iter().copied()).collect();
        let thinning = thinning(clause, &scope, &anchor_sites)?;
        let method = method(clause, from)?;
        Ok(Self {
            fields,
            computed,
            similarity,
            direction,
            anchor_sites,
            thinning,
            method,
            span: clause.span,
        })
    }

    /// Whether some condition puts a floor under `similarity`.
    pub fn has_threshold(&self, conditions: &[Expr]) -> bool {
        conditions.iter().any(|condition| self.threshold(condition).is_some())
    }

    /// Where the search is written, if it will give only the default number of hits.
    pub fn default_limit(&self, conditions: &[Expr], limit: Option<usize>) -> Option<Span> {
        (limit.is_none() && !self.has_threshold(conditions)).then_some(self.span)
    }

    /// The hits among the rows that meet the conditions. They are best first if `order_matters`.
    pub fn plan(
        &self,
        from: &FromClause,
        scope: &Scope,
        conditions: Vec<Expr>,
        page: Page,
        order_matters: bool,
    ) -> Result<Plan> {
        let floor =
            conditions.iter().filter_map(|condition| self.threshold(condition)).reduce(f64::max);
        let is_defaulted = page.limit.is_none() && floor.is_none();
        let offset = page.offset;
        let limit = page.limit.unwrap_or(if is_defaulted { DEFAULT_LIMIT } else { usize::MAX });
        let sorted = order_matters || self.thinning.is_some() || offset > 0 || limit < usize::MAX;

        // Conditions on the rows narrow the search. Those on `similarity` must wait for its hits.
        let (mut on_hits, on_rows): (Vec<_>, Vec<_>) = conditions
            .into_iter()
            .partition(|condition| condition.parts().any(|part| *part == self.similarity));
        if is_defaulted && !on_hits.is_empty() {
            let context = scope.planner.context;
            context.note("these are the best 10 that pass; LIMIT ALL gives all of them");
        }

        let rows = from.plan(scope, on_rows)?;
        if let Some(provider) = rows.provider().filter(|_| from.is_table()) {
            let search = Search {
                filter: provider.filter().clone(),
                direction: self.direction.clone(),
                floor: floor.unwrap_or(f64::NEG_INFINITY),
                on_hits,
                thinning: self.thinning.clone(),
                anchors: self.anchor_sites.clone(),
                offset,
                limit,
                method: self.method,
                report: Default::default(),
            };
            return Ok(provider.search(search, self.fields.clone(), sorted));
        }

        // The rows of a join or a subquery are not stored, so each is compared as it goes by.
        on_hits.push(self.similarity.clone().not_null());
        let mut hits = rows.filtered(on_hits);
        if sorted {
            hits = self.best_first(hits, offset.saturating_add(limit));
        }
        hits = Thin::optional(hits, self.thinning.clone());
        Ok(hits.then(|input| Limit { input, offset, count: limit }))
    }

    /// Sorts rows by their similarity, keeping enough to leave `wanted` after thinning.
    fn best_first(&self, rows: Plan, wanted: usize) -> Plan {
        let options = SortOptions { descending: true, nulls_first: false };
        let keys = vec![SortKey { expr: self.similarity.clone(), options }];
        let limit = if self.thinning.is_some() { usize::MAX } else { wanted };
        rows.then(|input| Sort { input, keys, limit })
    }

    /// The constant, if the condition is `similarity > constant` in any spelling.
    fn threshold(&self, condition: &Expr) -> Option<f64> {
        let (Op::Binary(operator), [left, right]) = (&condition.op, &condition.arguments[..])
        else {
            return None;
        };
        let (greater, lesser) = match operator {
            Operator::Greater | Operator::GreaterOrEqual => (left, right),
            Operator::Less | Operator::LessOrEqual => (right, left),
            _ => return None,
        };
        lesser.as_constant()?.as_f64().filter(|_| *greater == self.similarity)
    }
}

fn directions(anchors: &[Anchor]) -> Vec<&Direction> {
    anchors.iter().map(|anchor| &anchor.direction).collect()
}

/// `cosine(embedding, direction)`
fn cosine(embedding: Expr, direction: &Direction, span: Span) -> Result<Expr> {
    let axes: Vec<f32> = direction.axes().iter().map(|&axis| axis as f32).collect();
    call(&Name { text: "cosine".into(), span }, false, vec![embedding, Expr::constant(axes)])
}

/// Each row's distance from a centre. It is null if there is no centre, or no coordinates.
fn km_from(centre: Option<Point>, scope: &Scope) -> Result<Expr> {
    match centre.zip(scope.lon_lat("").ok()) {
        Some((centre, coordinates)) => {
            Ok(Expr::new(Op::KmFrom(centre), coordinates.into(), Type::Float))
        }
        None => Expr::constant(Value::Null).to(Type::Float),
    }
}

/// The rule that `DISTINCT SITES` and `SPREAD` ask for.
fn thinning(
    clause: &ast::Similar,
    scope: &Scope,
    anchor_sites: &[Point],
) -> Result<Option<Thinning>> {
    let spread_km = clause.spread_km.as_ref().map(|km| scope.planner.distance(km)).transpose()?;
    if !clause.distinct_sites && spread_km.is_none() {
        return Ok(None);
    }

    let needed_for = if clause.distinct_sites { "DISTINCT SITES" } else { "SPREAD" };
    Ok(Some(Thinning {
        columns: scope.require_coordinates(needed_for)?,
        leave_out: clause.distinct_sites.then(|| anchor_sites.to_vec()),
        spread_km: spread_km.unwrap_or(0.0),
    }))
}

/// The way to search that `USING` or `EXACT` asks for.
fn method(clause: &ast::Similar, from: &FromClause) -> Result<Option<Method>> {
    let Some(name) = &clause.using else { return Ok(clause.exact.then_some(Method::Exact)) };
    if !from.is_table() {
        return Err(Error::invalid("an index can search only a table by itself")
            .help("search in a subquery, and join its hits")
            .at(name.span));
    }

    let kind = index_kind(name)?;
    if let Some(rows) = from.first().local_rows() {
        if rows.table.info().defers_index(kind) {
            return Ok(Some(Method::Exact));
        }
        rows.table.require_index(kind).map_err(|error| Error::from(error).at(name.span))?;
    }
    Ok(Some(Method::Index(kind)))
}

/// The kind of index that is named after `USING`.
pub fn index_kind(name: &Name) -> Result<IndexKind> {
    let names = IndexKind::ALL.map(IndexKind::name);
    let chosen = Options::using(Some(name), "kind of index", &names)?;
    Ok(IndexKind::ALL.into_iter().find(|kind| kind.name() == chosen).expect("one of the names"))
}

//! Plans `SIMILAR TO`.

use arrow::compute::SortOptions;
use landql_core::Options;
use landql_core::value::Type;
use landql_core::{Error, Result, Value};
use landql_geo::Point;
use landql_grammar::ast::{self, Name, Operator};
use landql_storage::{Direction, IndexKind, Method};

use super::anchor::Anchor;
use super::from::From;
use super::operands::call;
use super::{Planner, Scope};
use crate::exec::{Expr, Field, Limit, Op, Plan, Search, Sort, SortKey, Thin, Thinning};

/// The columns that a search adds.
pub(super) const RESULTS: [&str; 2] = ["similarity", "distance_km"];

/// How many hits are shown when neither `LIMIT` nor a threshold says.
pub(super) const DEFAULT_LIMIT: usize = 10;

/// Anchors whose mean is shorter than this point nowhere in particular.
const CANCELLED: f64 = 1e-4;

pub(super) struct Similar {
    /// The columns in scope.
    pub fields: Vec<Field>,
    /// The results that are expressions on those.
    pub computed: Vec<(String, Expr)>,
    similarity: Expr,
    direction: Direction,
    anchors: Vec<Point>,
    thinning: Option<Thinning>,
    method: Option<Method>,
    span: ast::Span,
}

/// Fails if a `consumer` would take a search's default few hits for all that there are.
pub(super) fn require_limit(default_limit: Option<ast::Span>, consumer: &str) -> Result<()> {
    let Some(span) = default_limit else { return Ok(()) };
    let message = format!(
        "this search has no LIMIT, so {consumer} would see only its best {DEFAULT_LIMIT} rows"
    );
    let help = "give the search LIMIT 100 for the best 100, LIMIT ALL for every row, or WHERE \
        similarity > 0.9 for all above that";
    Err(Error::invalid(message).help(help).at(span))
}

pub fn index_kind(name: &Name) -> Result<IndexKind> {
    let names = IndexKind::ALL.map(IndexKind::name);
    let chosen = Options::using(Some(name), "kind of index", &names)?;
    Ok(IndexKind::ALL.into_iter().find(|kind| kind.name() == chosen).expect("one of the names"))
}

impl Similar {
    pub fn new(planner: &Planner, clause: &ast::Similar, from: &From) -> Result<Self> {
        let scope = Scope::new(planner, &from.fields);
        let (embedding, dimension) =
            Scope::new(planner, &from.first().fields).embedding("SIMILAR TO")?;
        let resolve = |anchors: &[ast::Anchor]| {
            anchors
                .iter()
                .map(|anchor| planner.anchor(anchor, from.first()))
                .collect::<Result<Vec<_>>>()
        };
        let (like, unlike) = (resolve(&clause.like)?, resolve(&clause.unlike)?);
        let query = query_direction(&like, &unlike, dimension)?;

        let (mut fields, mut computed) = (from.fields.clone(), Vec::new());
        let similarity = if from.is_table() {
            fields = Search::fields(fields);
            Expr::column(&fields, fields.len() - 1)
        } else {
            let vector =
                Expr::constant(Vec::from_iter(query.axes().iter().map(|&axis| axis as f32)));
            let cosine = call(
                &Name { text: "cosine".into(), span: clause.span },
                false,
                vec![Expr::column(&fields, embedding), vector],
            )?;
            computed.push((RESULTS[0].to_owned(), cosine.clone()));
            cosine
        };
        let distance = match like[0].centre.zip(scope.lon_lat("").ok()) {
            Some((centre, coordinates)) => {
                Expr::new(Op::KmFrom(centre), coordinates.into(), Type::Float)
            }
            None => Expr::constant(Value::Null).to(Type::Float)?,
        };
        computed.push((RESULTS[1].to_owned(), distance));

        let anchors: Vec<Point> =
            like.iter().chain(&unlike).flat_map(|anchor| anchor.sites.iter().copied()).collect();
        let spread_km = clause.spread_km.as_ref().map(|km| planner.distance(km)).transpose()?;
        let mut thinning = None;
        if clause.distinct_sites || spread_km.is_some() {
            scope.lon_lat(if clause.distinct_sites { "DISTINCT SITES" } else { "SPREAD" })?;
            let leave_out = clause.distinct_sites.then(|| anchors.clone());
            thinning = scope.coordinates().map(|columns| Thinning {
                columns,
                leave_out,
                spread_km: spread_km.unwrap_or(0.0),
            });
        }
        let method = method(clause, from)?;
        Ok(Self {
            fields,
            computed,
            similarity,
            direction: query,
            anchors,
            thinning,
            method,
            span: clause.span,
        })
    }

    /// Where the search is written, if it will give only the default number of hits.
    pub fn default_limit(&self, conditions: &[Expr], limit: Option<usize>) -> Option<ast::Span> {
        let has_threshold = conditions.iter().any(|condition| self.floor(condition).is_some());
        (limit.is_none() && !has_threshold).then_some(self.span)
    }

    /// The hits among the rows that meet the conditions. They are best first if `order_matters`.
    pub fn plan(
        &self,
        from: &From,
        scope: &Scope,
        conditions: Vec<Expr>,
        (offset, limit): (usize, Option<usize>),
        order_matters: bool,
    ) -> Result<Plan> {
        let floor =
            conditions.iter().filter_map(|condition| self.floor(condition)).reduce(f64::max);
        let defaulted = self.default_limit(&conditions, limit).is_some();
        let limit = limit.unwrap_or(if floor.is_some() { usize::MAX } else { DEFAULT_LIMIT });
        let (on_hits, on_rows): (Vec<_>, Vec<_>) = conditions
            .into_iter()
            .partition(|condition| condition.parts().any(|part| *part == self.similarity));
        if defaulted && !on_hits.is_empty() {
            scope
                .planner
                .context
                .note("these are the best 10 that pass; LIMIT ALL gives all of them");
        }
        let sorted = order_matters || self.thinning.is_some() || offset > 0 || limit < usize::MAX;
        let mut plan = from.plan(scope, on_rows)?;
        if let Some(provider) = plan.provider().filter(|_| from.is_table()) {
            let search = Search {
                filter: provider.filter().clone(),
                direction: self.direction.clone(),
                floor: floor.unwrap_or(f64::NEG_INFINITY),
                on_hits,
                thinning: self.thinning.clone(),
                anchors: self.anchors.clone(),
                offset,
                limit,
                method: self.method,
                report: Default::default(),
            };
            return Ok(provider.search(search, self.fields.clone(), sorted));
        }
        // The rows of a join or a subquery are not stored, so each is compared as it goes by.
        let comparable = self.similarity.clone().not_null();
        let keys = vec![SortKey {
            expr: self.similarity.clone(),
            options: SortOptions { descending: true, nulls_first: false },
        }];
        plan = plan.filtered([on_hits, vec![comparable]].concat());
        if sorted {
            let kept =
                if self.thinning.is_some() { usize::MAX } else { offset.saturating_add(limit) };
            plan = plan.then(|input| Sort { input, keys, limit: kept });
        }
        plan = Thin::optional(plan, self.thinning.clone());
        Ok(plan.then(|input| Limit { input, offset, count: limit }))
    }

    /// The threshold, if the condition is `similarity > constant` in any spelling.
    fn floor(&self, condition: &Expr) -> Option<f64> {
        let (similarity, constant) = match (&condition.op, &condition.arguments[..]) {
            (Op::Binary(Operator::Greater | Operator::GreaterOrEqual), [left, right]) => {
                (left, right)
            }
            (Op::Binary(Operator::Less | Operator::LessOrEqual), [left, right]) => (right, left),
            _ => return None,
        };
        constant.as_constant()?.as_f64().filter(|_| *similarity == self.similarity)
    }
}

/// Towards the mean of some anchors, and away from that of any others.
fn query_direction(like: &[Anchor], unlike: &[Anchor], dimension: usize) -> Result<Direction> {
    let mean = |anchors: &[Anchor]| {
        let sum = |axis: usize| anchors.iter().map(|one| one.direction.axes()[axis]).sum::<f64>();
        direction((0..dimension).map(|axis| sum(axis) / anchors.len() as f64).collect())
    };
    let towards = mean(like)?;
    if unlike.is_empty() {
        return Ok(towards);
    }
    let away = mean(unlike)?;
    let pairs = towards.axes().iter().zip(away.axes());
    direction(pairs.map(|(like, unlike)| 2.0 * like - unlike).collect())
}

/// The way to search that `USING` or `EXACT` asks for.
fn method(clause: &ast::Similar, from: &From) -> Result<Option<Method>> {
    let Some(name) = &clause.using else { return Ok(clause.exact.then_some(Method::Exact)) };
    if !from.is_table() {
        return Err(Error::invalid("an index can search only a table by itself")
            .help("search in a subquery, and join its hits")
            .at(name.span));
    }
    let kind = index_kind(name)?;
    if let Some(rows) = from.first().local_rows() {
        rows.table.require_index(kind).map_err(|error| Error::from(error).at(name.span))?;
    }
    Ok(Some(Method::Index(kind)))
}

/// The direction of a mean of unit vectors.
pub(super) fn direction(mean: Vec<f64>) -> Result<Direction> {
    let length = mean.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
    Direction::new(&mean).filter(|_| length > CANCELLED).ok_or_else(|| {
        Error::invalid("the anchors cancel each other out, which leaves no direction to search in")
    })
}

//! The parser's tests, in one binary so that they link once.

mod compound;
mod errors;
mod expressions;
mod limits;
mod names;
mod random;
mod statements;
mod tokens;

use landql_grammar::ast::{Body, Expr, ExprKind, Query, Select, Span, StatementKind};
use landql_grammar::{parse, parse_expr};

fn statement(text: &str) -> StatementKind {
    let mut parsed = parse(text).unwrap_or_else(|error| panic!("{}", error.render(text)));
    assert_eq!(parsed.len(), 1, "{text}");
    parsed.remove(0).kind
}

fn query(text: &str) -> Query {
    match statement(text) {
        StatementKind::Query(query) => *query,
        other => panic!("not a query: {other:?}"),
    }
}

fn select(text: &str) -> Select {
    match query(text).body {
        Body::Select(select) => *select,
        other => panic!("not a SELECT: {other:?}"),
    }
}

fn expr(text: &str) -> Expr {
    parse_expr(text).unwrap_or_else(|error| panic!("{}", error.render(text)))
}

/// The text under a span.
fn cut(text: &str, span: Span) -> &str {
    &text[span.start..span.end]
}

/// A tree without its spans, to compare two spellings of one thing.
fn outline(tree: &impl std::fmt::Debug) -> String {
    let debug = format!("{tree:?}");
    let mut parts = debug.split("Span {");
    let mut outline = parts.next().unwrap().to_owned();
    for part in parts {
        let (_, after_span) = part.split_once('}').unwrap();
        outline += after_span;
    }
    outline
}

/// An expression in prefix notation.
fn shape(expr: &Expr) -> String {
    fn form<'a>(head: &str, parts: impl IntoIterator<Item = &'a Expr>) -> String {
        let mut words = vec![head.to_owned()];
        words.extend(parts.into_iter().map(shape));
        format!("({})", words.join(" "))
    }

    match &expr.kind {
        ExprKind::Null => "null".into(),
        ExprKind::Boolean(truth) => truth.to_string(),
        ExprKind::Integer(n) => n.to_string(),
        ExprKind::Float(x) => format!("{x:?}"),
        ExprKind::Text(text) => format!("'{text}'"),
        ExprKind::Parameter(n) => format!("?{n}"),
        ExprKind::List(items) => form("list", items),
        ExprKind::Column { table: Some(table), name } => format!("{}.{}", table.text, name.text),
        ExprKind::Column { table: None, name } => name.text.clone(),
        ExprKind::Not(inner) => form("not", [&**inner]),
        ExprKind::Negate(inner) => form("negate", [&**inner]),
        ExprKind::And(terms) => form("and", terms),
        ExprKind::Or(terms) => form("or", terms),
        ExprKind::Binary(a, operator, b) => form(&format!("{operator:?}"), [&**a, b]),
        ExprKind::IsNull(inner) => form("null?", [&**inner]),
        ExprKind::Same(a, b) => form("same", [&**a, b]),
        ExprKind::In { value, list } => form("in", [&**value].into_iter().chain(list)),
        ExprKind::InQuery { value, .. } => form("in-query", [&**value]),
        ExprKind::Subquery(_) => "query".into(),
        ExprKind::Between { value, low, high } => form("between", [&**value, low, high]),
        ExprKind::Like { value, pattern, any_case } => {
            form(if *any_case { "ilike" } else { "like" }, [&**value, pattern])
        }
        ExprKind::Case { operand, branches, otherwise } => {
            let branches = branches.iter().flat_map(|(when, then)| [when, then]);
            form("case", operand.as_deref().into_iter().chain(branches).chain(otherwise.as_deref()))
        }
        ExprKind::Cast { value, to } => form(&format!("as-{}", to.text), [&**value]),
        ExprKind::Call { name, distinct: true, arguments } => {
            form(&format!("{}-distinct", name.text), arguments)
        }
        ExprKind::Call { name, arguments, .. } => form(&name.text, arguments),
        ExprKind::Filtered { aggregate, condition } => form("filter", [&**aggregate, condition]),
        ExprKind::Window { call, over } => {
            let partition = form("partition", &over.partition_by);
            let order = form("order", over.order_by.iter().map(|key| &key.expr));
            format!("(over {} {partition} {order})", shape(call))
        }
        ExprKind::Spatial(test) => {
            let name = format!("{} {:?} {}", test.pixels.text, test.relation, test.labels.text);
            form(&name, test.length.iter().map(|length| &length.value).chain(&test.sample))
        }
        ExprKind::Within(area) => {
            use landql_grammar::ast::{Area, Location};
            match &**area {
                Area::Box(sides) => form("box", sides),
                Area::Polygon(text) => form("polygon", [text]),
                Area::Circle { km, centre: Location::Place(name) } => form("near", [km, name]),
                Area::Circle { km, centre: Location::Point { lon, lat } } => {
                    form("near", [km, lon, lat])
                }
            }
        }
    }
}

//! Expressions with their names resolved and their types known.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fmt;
use std::sync::{Arc, OnceLock};

use landql_core::Value;
use landql_core::value::Type;
use landql_core::words::{axis_name, counted, excerpt};
use landql_geo::StoredArea;
use landql_geo::{Area, Point};
use landql_grammar::ast::{Operator, Span};
use landql_grammar::quote_name;
use landql_learn::stats::Components;
use rkyv::de::Pooling;
use rkyv::rancor::Source;
use rkyv::ser::{Allocator, Sharing, Writer};
use rkyv::validation::{ArchiveContext, SharedContext};
use rkyv::with::Skip;
use rkyv::{Archive, Deserialize, Serialize};

use super::common::Common;
use super::functions::Function;
use super::keys::Members;
use super::wire::Via;
use super::{AggregateKind, Field, KeySet, Needed};

/// It can be sent to another process. Places, files and subqueries are already resolved in it, so it
/// means the same there.
#[derive(Debug, Clone, Archive, Serialize, Deserialize)]
// The type is recursive, so the derives cannot work these bounds out.
#[rkyv(serialize_bounds(__S: Writer + Allocator + Sharing, __S::Error: Source))]
#[rkyv(deserialize_bounds(__D: Pooling, __D::Error: Source))]
#[rkyv(bytecheck(bounds(__C: ArchiveContext + SharedContext, __C::Error: Source)))]
pub struct Expr {
    #[rkyv(omit_bounds)]
    pub op: Op,
    #[rkyv(omit_bounds)]
    pub arguments: Vec<Expr>,
    pub kind: Type,
    pub span: Span,
}

/// The binder has converted the arguments to the types that each operation takes.
#[derive(Debug, Clone, PartialEq, Archive, Serialize, Deserialize)]
pub enum Op {
    Column(usize),
    Constant(Value),
    /// Of the vector that is its argument.
    Axis(usize),
    /// Its basis is not sent, so it cannot be evaluated elsewhere.
    Component(usize, #[rkyv(with = Skip)] Basis),
    Not,
    And,
    Or,
    IsNull,
    /// Equality in which null equals null.
    Same,
    Binary(Operator),
    In(#[rkyv(with = Via<Members>)] Shared<KeySet>),
    Like {
        any_case: bool,
    },
    /// Pairs of a condition and its value, then the value otherwise.
    Case,
    /// To the expression's type.
    Convert,
    Call(#[rkyv(with = Via<String>)] &'static Function),
    /// Of a longitude and a latitude.
    Within(#[rkyv(with = Via<StoredArea>)] Arc<Area>),
    KmFrom(Point),
    /// A large expression that is used in several places. It has no arguments.
    Common(Shared<Common>),
    /// Replaced by a column of an `Aggregate` before anything is evaluated.
    Aggregate {
        kind: AggregateKind,
        distinct: bool,
    },
}

/// The principal components of a table's rows, found once its filter is known.
pub type Basis = Shared<OnceLock<Components>>;

/// Something large that expressions share, equal only to itself.
#[derive(Default, Archive, Serialize, Deserialize)]
pub struct Shared<T>(pub Arc<T>);

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T> fmt::Debug for Shared<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("..")
    }
}

/// Where it was written does not matter.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other, &mut BTreeSet::new())
    }
}

impl Expr {
    pub fn new(op: Op, arguments: Vec<Self>, kind: Type) -> Self {
        Self { op, arguments, kind, span: Span::default() }
    }

    pub fn column(fields: &[Field], index: usize) -> Self {
        Self::new(Op::Column(index), Vec::new(), fields[index].kind)
    }

    pub fn constant(value: impl Into<Value>) -> Self {
        let value = value.into();
        let kind = value.kind();
        Self::new(Op::Constant(value), Vec::new(), kind)
    }

    pub fn test(op: Op, arguments: impl IntoIterator<Item = Self>) -> Self {
        Self::new(op, arguments.into_iter().collect(), Type::Boolean)
    }

    /// `self IS NOT NULL`
    pub fn not_null(self) -> Self {
        Self::test(Op::Not, [Self::test(Op::IsNull, [self])])
    }

    pub fn as_constant(&self) -> Option<&Value> {
        match &self.op {
            Op::Constant(value) => Some(value),
            _ => None,
        }
    }

    /// This expression and every part of it.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let mut left = vec![self];
        let mut entered = BTreeSet::new();
        std::iter::from_fn(move || {
            let part = left.pop()?;
            match &part.op {
                Op::Common(common) if entered.insert(Arc::as_ptr(&common.0)) => {
                    left.push(&common.0.expr)
                }
                _ => left.extend(&part.arguments),
            }
            Some(part)
        })
    }

    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.parts()
            .filter_map(|part| if let Op::Column(index) = part.op { Some(index) } else { None })
    }

    pub fn has_aggregate(&self) -> bool {
        self.parts().any(|part| matches!(part.op, Op::Aggregate { .. }))
    }

    pub fn has_component(&self) -> bool {
        self.parts().any(|part| matches!(part.op, Op::Component(..)))
    }

    /// Adds the columns that some expressions read to those needed.
    pub fn need<'a>(exprs: impl IntoIterator<Item = &'a Self>, mut needed: Needed) -> Needed {
        exprs.into_iter().flat_map(Self::columns).for_each(|column| needed[column] = true);
        needed
    }

    /// The same expression for an input that lacks the first `count` columns.
    pub fn shifted(mut self, count: usize) -> Self {
        let Ok(()) = self.rewrite(|part| {
            if let Op::Column(index) = &mut part.op {
                *index -= count;
            }
            Ok::<_, Infallible>(true)
        });
        self
    }

    /// The conditions that must all hold for this one to.
    pub fn conjuncts(self) -> Vec<Self> {
        let mut conjuncts = Vec::new();
        let mut left = vec![self];
        let mut entered = Vec::new();
        while let Some(condition) = left.pop() {
            match condition.op {
                Op::And => left.extend(condition.arguments.into_iter().rev()),
                Op::Common(common) if entered.contains(&common) => {}
                Op::Common(common) => {
                    left.push(common.0.expr.clone());
                    entered.push(common);
                }
                _ => conjuncts.push(condition),
            }
        }
        conjuncts
    }

    /// Several expressions as `EXPLAIN` shows them.
    pub fn show_all<'a>(
        exprs: impl IntoIterator<Item = &'a Self>,
        fields: &[Field],
        between: &str,
    ) -> String {
        exprs.into_iter().map(|expr| expr.show(fields)).collect::<Vec<_>>().join(between)
    }

    pub fn show(&self, fields: &[Field]) -> String {
        let all = |between| Self::show_all(&self.arguments, fields, between);
        match &self.op {
            Op::Column(index) => quote_name(&fields[*index].name).into_owned(),
            Op::Constant(value) => excerpt(&value.literal(), 40),
            Op::Axis(axis) => axis_name(*axis),
            Op::Component(index, _) => format!("PC{}", index + 1),
            Op::Not => format!("NOT ({})", all("")),
            Op::And => format!("({})", all(" AND ")),
            Op::Or => format!("({})", all(" OR ")),
            Op::IsNull => format!("{} IS NULL", all("")),
            Op::Same => all(" IS NOT DISTINCT FROM "),
            Op::Binary(operator) if self.kind == Type::Boolean => all(symbol(*operator)),
            Op::Binary(operator) => format!("({})", all(symbol(*operator))),
            Op::In(set) => format!("{} IN ({})", all(""), counted(set.0.count(), "value")),
            Op::Like { any_case } => all(if *any_case { " ILIKE " } else { " LIKE " }),
            Op::Case => format!("case({})", all(", ")),
            Op::Convert => format!("{}::{}", all(""), self.kind),
            Op::Call(function) => format!("{}({})", function.names[0], all(", ")),
            Op::Within(area) => match &**area {
                Area::Box(rects) => format!(
                    "WITHIN BOX({}, {}, {}, {})",
                    rects[0].west,
                    rects[0].south,
                    rects[rects.len() - 1].east,
                    rects[0].north
                ),
                Area::Circle { centre, km } => format!("WITHIN {km} KM OF POINT{centre}"),
                Area::Polygons(polygons) => {
                    format!("WITHIN {}", counted(polygons.len(), "polygon"))
                }
            },
            Op::KmFrom(_) => "distance_km".into(),
            Op::Common(common) => {
                // Written out, one that holds others could be any length.
                let is_nested = common.0.expr.parts().any(|part| matches!(part.op, Op::Common(_)));
                if is_nested { "(...)".into() } else { common.0.expr.show(fields) }
            }
            Op::Aggregate { kind, distinct } => format!(
                "{}({}{})",
                kind.name(),
                if *distinct { "DISTINCT " } else { "" },
                all(", ")
            ),
        }
    }
}

fn symbol(operator: Operator) -> &'static str {
    match operator {
        Operator::Add => " + ",
        Operator::Subtract => " - ",
        Operator::Multiply => " * ",
        Operator::Divide => " / ",
        Operator::IntegerDivide => " // ",
        Operator::Remainder => " % ",
        Operator::Concat => " || ",
        Operator::Equal => " = ",
        Operator::NotEqual => " <> ",
        Operator::Less => " < ",
        Operator::LessOrEqual => " <= ",
        Operator::Greater => " > ",
        Operator::GreaterOrEqual => " >= ",
    }
}

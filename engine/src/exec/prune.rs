//! What a condition can come to in a zone or a shard, judged from its statistics alone.

use landql_core::value::Type;
use landql_core::{Result, Value};
use landql_geo::{Cover, Rect};
use landql_grammar::ast::Operator;
use landql_storage::Bounds;

use super::{Expr, Op};

/// The truth values that some row may have. It errs only towards saying that one may.
#[derive(Clone, Copy)]
pub(super) struct Possible {
    pub yes: bool,
    no: bool,
    null: bool,
}

impl Possible {
    const ANY: Self = Self { yes: true, no: true, null: true };
    const YES: Self = Self { yes: true, no: false, null: false };
    const NULL: Self = Self { yes: false, no: false, null: true };

    pub fn certain(self) -> bool {
        !self.no && !self.null
    }

    fn not(self) -> Self {
        Self { yes: self.no, no: self.yes, ..self }
    }

    fn and(self, other: Self) -> Self {
        let null = (self.null && (other.yes || other.null)) || (other.null && self.yes);
        Self { yes: self.yes && other.yes, no: self.no || other.no, null }
    }
}

/// What each column holds in some rows, if that is known.
type Statistics<'a> = &'a dyn Fn(usize) -> Result<Option<Bounds>>;

pub(super) struct Pruner<'a>(pub Statistics<'a>);

/// Whether some of the rows may meet all the conditions.
pub fn may_hold(conditions: &[Expr], statistics: Statistics) -> Result<bool> {
    Ok(Pruner(statistics).all(conditions)?.yes)
}

impl Pruner<'_> {
    fn all<'e>(&self, conditions: impl IntoIterator<Item = &'e Expr>) -> Result<Possible> {
        let mut all = Possible::YES;
        for condition in conditions {
            all = all.and(self.test(condition)?);
            if !all.yes && !all.null {
                break;
            }
        }
        Ok(all)
    }

    pub fn test(&self, condition: &Expr) -> Result<Possible> {
        let arguments = &condition.arguments;
        Ok(match &condition.op {
            Op::Not => self.test(&arguments[0])?.not(),
            Op::And => self.all(arguments)?,
            Op::Or => arguments
                .iter()
                .try_fold(Possible::YES, |none, next| Result::Ok(none.and(self.test(next)?.not())))?
                .not(),
            Op::IsNull => self.bounds(&arguments[0])?.map_or(Possible::ANY, |of| Possible {
                yes: of.nulls > 0,
                no: of.min <= of.max,
                null: false,
            }),
            Op::Binary(operator) => {
                match (self.bounds(&arguments[0])?, self.bounds(&arguments[1])?) {
                    (Some(left), Some(right)) => compare(*operator, left, right),
                    _ => Possible::ANY,
                }
            }
            Op::Within(area) => match self.rect(arguments)? {
                Some((Some(rect), null)) => {
                    let cover = area.covers(rect);
                    Possible { yes: cover != Cover::None, no: cover != Cover::All, null }
                }
                Some((None, _)) => Possible::NULL,
                None => Possible::ANY,
            },
            _ => self
                .bounds(condition)?
                .map_or(Possible::ANY, |of| compare(Operator::Equal, of, Bounds::integer(1))),
        })
    }

    /// The rectangle of a longitude and a latitude, and whether either may be null.
    fn rect(&self, coordinates: &[Expr]) -> Result<Option<(Option<Rect>, bool)>> {
        let both = self.bounds(&coordinates[0])?.zip(self.bounds(&coordinates[1])?);
        Ok(both
            .map(|(lon, lat)| (Rect::of(lon.range(), lat.range()), lon.nulls > 0 || lat.nulls > 0)))
    }

    /// The limits of an expression's values, if they are known.
    fn bounds(&self, expr: &Expr) -> Result<Option<Bounds>> {
        Ok(match &expr.op {
            Op::Column(index) => self.0(*index)?,
            Op::Constant(Value::Null) => Some(Bounds::NULL),
            Op::Constant(Value::Boolean(value)) => Some(Bounds::integer((*value).into())),
            Op::Constant(Value::Integer(value)) => Some(Bounds::integer(*value)),
            Op::Constant(Value::Float(value)) => Some(Bounds::float(*value)),
            Op::Constant(Value::Text(value)) => Some(Bounds::text(value)),
            Op::Convert if (expr.arguments[0].kind, expr.kind) == (Type::Integer, Type::Float) => {
                self.bounds(&expr.arguments[0])?
            }
            Op::KmFrom(from) => self.rect(&expr.arguments)?.map(|(rect, null)| {
                rect.map_or(Bounds::NULL, |rect| Bounds {
                    min: rect.least_km(*from),
                    max: rect.most_km(*from),
                    nulls: null.into(),
                    rows: 1,
                })
            }),
            _ => None,
        })
    }
}

fn compare(operator: Operator, left: Bounds, right: Bounds) -> Possible {
    if left.min > left.max || right.min > right.max {
        return Possible::NULL;
    }
    let (less, greater) = (left.min < right.max, left.max > right.min);
    let equal = left.min <= right.max && right.min <= left.max;
    let (yes, no) = match operator {
        Operator::Equal => (equal, less || greater),
        Operator::NotEqual => (less || greater, equal),
        Operator::Less => (less, equal || greater),
        Operator::LessOrEqual => (less || equal, greater),
        Operator::Greater => (greater, less || equal),
        Operator::GreaterOrEqual => (greater || equal, less),
        _ => (true, true),
    };
    Possible { yes, no, null: left.nulls > 0 || right.nulls > 0 }
}

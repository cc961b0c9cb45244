//! Expressions as `EXPLAIN` and messages show them.

use landql_core::value::Type;
use landql_core::words::{axis_name, counted, excerpt};
use landql_grammar::ast::Operator;
use landql_grammar::quote_name;

use super::{Expr, Op, WindowFunction};
use crate::field::Field;

impl Expr {
    /// Several expressions, with something between each and the next.
    pub fn show_all<'a>(
        exprs: impl IntoIterator<Item = &'a Self>,
        fields: &[Field],
        between: &str,
    ) -> String {
        let shown: Vec<_> = exprs.into_iter().map(|expr| expr.show(fields)).collect();
        shown.join(between)
    }

    /// The expression as text, for an input with these columns.
    pub fn show(&self, fields: &[Field]) -> String {
        let arguments = |between| Self::show_all(&self.arguments, fields, between);
        match &self.op {
            Op::Column(index) => quote_name(&fields[*index].name).into_owned(),
            Op::Constant(value) => excerpt(&value.literal(), 40),
            Op::Axis(axis) => axis_name(*axis),
            Op::Component(index, _) => format!("PC{}", index + 1),
            Op::Not => format!("NOT ({})", arguments("")),
            Op::And => format!("({})", arguments(" AND ")),
            Op::Or => format!("({})", arguments(" OR ")),
            Op::IsNull => format!("{} IS NULL", arguments("")),
            Op::Same => arguments(" IS NOT DISTINCT FROM "),
            Op::Binary(operator) if self.kind == Type::Boolean => arguments(symbol(*operator)),
            Op::Binary(operator) => format!("({})", arguments(symbol(*operator))),
            Op::In(set) => format!("{} IN ({})", arguments(""), counted(set.0.count(), "value")),
            Op::Like { any_case } => arguments(if *any_case { " ILIKE " } else { " LIKE " }),
            Op::Case => format!("case({})", arguments(", ")),
            Op::Convert => format!("{}::{}", arguments(""), self.kind),
            Op::Call(function) => format!("{}({})", function.names[0], arguments(", ")),
            Op::Within(area) => format!("WITHIN {}", area),
            Op::KmFrom(_) => "distance_km".into(),
            #[cfg(feature = "geometry")]
            Op::ShapeArea | Op::PixelArea(_) => "area_ha".into(),
            Op::Common(common) => {
                // Written out, one that holds others could be any length.
                let is_nested = common.0.expr.parts().any(|part| matches!(part.op, Op::Common(_)));
                if is_nested { "(...)".into() } else { common.0.expr.show(fields) }
            }
            Op::Aggregate { kind, distinct } => {
                let distinct = if *distinct { "DISTINCT " } else { "" };
                format!("{}({distinct}{})", kind.name(), arguments(", "))
            }
            Op::Window(call) => {
                let (own, partition_keys, _) = call.split(&self.arguments);
                let mut shown = call.function.name().to_owned();
                if let (WindowFunction::Lag(rows), Some(value)) = (call.function, own.first()) {
                    shown += &format!(" of {} by {rows}", value.show(fields));
                }
                if !partition_keys.is_empty() {
                    shown += &format!(" within {}", Self::show_all(partition_keys, fields, ", "));
                }
                shown
            }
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

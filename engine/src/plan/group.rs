//! Moves the expressions of a grouped query onto the output of its `Aggregate`.
//!
//! They are bound against the rows. Here each part that is a key or an aggregate is replaced by a
//! column of the groups. A part that still reads a row after that is an error.

use landql_core::{Error, Result};

use crate::exec::{Aggregate, Plan};
use crate::expr::{Expr, Op};
use crate::field::Field;

/// Groups a plan by `keys`, and rewrites `exprs` to read the groups instead of the rows.
pub(super) fn group<'a>(
    input: Plan,
    keys: Vec<Expr>,
    exprs: impl Iterator<Item = &'a mut Expr>,
) -> Result<Plan> {
    // The groups' columns are the keys, and then each aggregate that is met.
    let key_count = keys.len();
    let mut outputs = keys;
    for expr in exprs {
        expr.rewrite(|part| read_from_groups(part, &mut outputs, &input.fields))?;
    }

    let fields =
        outputs.iter().map(|output| Field::new(output.show(&input.fields), output.kind)).collect();
    let input = input.with_cosines(&mut outputs);
    let aggregates = outputs.split_off(key_count);
    Ok(Plan::new(fields, Aggregate { input, keys: outputs, aggregates }))
}

/// Makes a key or an aggregate into a column of the groups. Says whether it is neither, so that
/// its arguments are still to be looked at.
fn read_from_groups(expr: &mut Expr, outputs: &mut Vec<Expr>, fields: &[Field]) -> Result<bool> {
    let index = match (outputs.iter().position(|output| output == expr), &expr.op) {
        (_, Op::Constant(_)) => return Ok(false),
        (Some(index), _) => index,
        (None, Op::Aggregate { .. }) => {
            outputs.push(expr.clone());
            outputs.len() - 1
        }
        (None, Op::Column(_) | Op::Axis(_) | Op::Component(..) | Op::KmFrom(_)) => {
            let name = expr.show(fields);
            let error = Error::invalid(format!("{name} differs within a group"));
            return Err(error
                .help(format!("add it to GROUP BY, or use an aggregate such as max({name})"))
                .at(expr.span));
        }
        _ => return Ok(true),
    };

    expr.op = Op::Column(index);
    expr.arguments = Vec::new();
    Ok(false)
}

//! Bound expressions in a form that can be sent. Places, files and subqueries are already resolved
//! in them, so they mean the same on every shard.

use std::sync::Arc;

use landql_grammar::ast::Operator;
use rkyv::{Archive, Deserialize, Serialize};

use super::{Address, Worker};
use crate::exec::{Expr, FUNCTIONS, KeySet, Op, Plan, Scan, Shared};
use crate::geo::{Area, Point, StoredArea};
use crate::value::Type;
use crate::{Error, Result, Value};

const OPERATORS: [Operator; 13] = {
    use Operator::*;
    [
        Add,
        Subtract,
        Multiply,
        Divide,
        IntegerDivide,
        Remainder,
        Concat,
        Equal,
        NotEqual,
        Less,
        LessOrEqual,
        Greater,
        GreaterOrEqual,
    ]
};

/// Some expressions, with each operation after its arguments, its type and their count.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Portable(Vec<(Step, Type, usize)>);

#[derive(Archive, Serialize, Deserialize)]
enum Step {
    Column(usize),
    Constant(Value),
    Axis(usize),
    Not,
    And,
    Or,
    IsNull,
    Same,
    Binary(usize),
    In(Vec<Value>),
    Like(bool),
    Case,
    Convert,
    Call(usize),
    Within(StoredArea),
    KmFrom(Point),
    /// Makes its one argument the next common subexpression.
    Common,
    /// One of those again, by its number.
    Again(usize),
}

impl Portable {
    pub fn new<'a>(exprs: impl IntoIterator<Item = &'a Expr>) -> Result<Self> {
        let mut this = Self(Vec::new());
        let mut commons = Vec::new();
        exprs.into_iter().try_for_each(|expr| this.push(expr, &mut commons)).map(|()| this)
    }

    /// `commons` has the common subexpressions that are written already.
    fn push<'a>(&mut self, expr: &'a Expr, commons: &mut Vec<&'a Op>) -> Result<()> {
        expr.arguments.iter().try_for_each(|argument| self.push(argument, commons))?;
        let listed = |at: Option<usize>| at.expect("the list has them all");
        let step = match &expr.op {
            Op::Column(index) => Step::Column(*index),
            Op::Constant(value) => Step::Constant(value.clone()),
            Op::Axis(axis) => Step::Axis(*axis),
            Op::Not => Step::Not,
            Op::And => Step::And,
            Op::Or => Step::Or,
            Op::IsNull => Step::IsNull,
            Op::Same => Step::Same,
            Op::Binary(own) => Step::Binary(listed(OPERATORS.iter().position(|any| any == own))),
            Op::In(set) => Step::In(set.0.values()?),
            Op::Like { any_case } => Step::Like(*any_case),
            Op::Case => Step::Case,
            Op::Convert => Step::Convert,
            Op::Call(own) => Step::Call(listed(FUNCTIONS.iter().position(|any| any == *own))),
            Op::Within(area) => Step::Within(StoredArea::from(&**area)),
            Op::KmFrom(point) => Step::KmFrom(*point),
            Op::Common(_) => match commons.iter().position(|&known| *known == expr.op) {
                Some(number) => Step::Again(number),
                None => {
                    self.push(expr.contents(), commons)?;
                    commons.push(&expr.op);
                    self.0.push((Step::Common, expr.kind, 1));
                    return Ok(());
                }
            },
            Op::Component(..) | Op::Aggregate { .. } => {
                let message = "a principal component cannot pick or order a sharded table's rows";
                return Err(Error::invalid(message).at(expr.span));
            }
        };
        self.0.push((step, expr.kind, expr.arguments.len()));
        Ok(())
    }

    pub fn exprs(&self) -> Result<Vec<Expr>> {
        let mut stack: Vec<Expr> = Vec::new();
        let mut commons: Vec<Op> = Vec::new();
        for (step, kind, count) in &self.0 {
            let mut arguments = stack.split_off(stack.len() - count);
            let op = match step {
                Step::Column(index) => Op::Column(*index),
                Step::Constant(value) => Op::Constant(value.clone()),
                Step::Axis(axis) => Op::Axis(*axis),
                Step::Not => Op::Not,
                Step::And => Op::And,
                Step::Or => Op::Or,
                Step::IsNull => Op::IsNull,
                Step::Same => Op::Same,
                Step::Binary(index) => Op::Binary(OPERATORS[*index]),
                Step::In(values) => {
                    let kind = arguments[0].kind;
                    let mut set = KeySet::new([kind])?;
                    set.insert(&[kind.array(values.iter())])?;
                    Op::In(Shared(set.into()))
                }
                Step::Like(any_case) => Op::Like { any_case: *any_case },
                Step::Case => Op::Case,
                Step::Convert => Op::Convert,
                Step::Call(index) => Op::Call(&FUNCTIONS[*index]),
                Step::Within(area) => Op::Within(Arc::new(Area::from(area))),
                Step::KmFrom(point) => Op::KmFrom(*point),
                Step::Common => {
                    let common = arguments.remove(0).into_common().op;
                    commons.push(common.clone());
                    common
                }
                Step::Again(number) => commons[*number].clone(),
            };
            stack.push(Expr::new(op, arguments, *kind));
        }
        Ok(stack)
    }
}

/// The rows of any shard that meet some conditions.
#[derive(Archive, Serialize, Deserialize)]
pub(crate) struct Selected(Portable);

impl Selected {
    pub(super) fn new(conditions: &[Expr]) -> Result<Self> {
        Portable::new(conditions).map(Self)
    }

    /// A scan of them.
    pub fn plan(&self, shard: &Address, worker: &Worker) -> Result<Plan> {
        Ok(Scan::plan(worker.table(shard)?).filtered(self.0.exprs()?))
    }
}

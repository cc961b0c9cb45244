//! The `FROM` clause: its relations, their joins, and where each condition is applied.
//!
//! Relations are joined in the order written, each as the right side of a hash join. Expressions
//! are bound against all their columns end to end, and are shifted when they move into one.

use std::sync::Arc;

use landql_core::{Error, Result};
use landql_grammar::ast::{self, JoinOn, Operator};

use super::typing::binary;
use super::{Planner, Scope};
use crate::exec::{Computed, Join, JoinKey, Plan};
use crate::expr::{Expr, Op};
use crate::field::Field;

/// A bound `FROM` clause, which waits for the conditions of `WHERE` to become a plan.
pub(super) struct FromClause {
    /// Every relation's columns, end to end.
    pub fields: Vec<Field>,
    relations: Vec<Relation>,
}

/// A table or a subquery.
struct Relation {
    plan: Plan,
    /// Where its columns start.
    first: usize,
    /// Whether it is the right side of a left join.
    optional: bool,
    /// How it joins those before it.
    on: Vec<Expr>,
}

impl Relation {
    fn new(plan: Plan, first: usize) -> Self {
        Self { plan, first, optional: false, on: Vec::new() }
    }

    fn has_columns_of(&self, expr: &Expr) -> bool {
        let columns = self.first..self.first + self.plan.fields.len();
        expr.columns().all(|column| columns.contains(&column))
    }
}

impl FromClause {
    /// A column that has one of the `reserved` names becomes `table.name`.
    pub fn new(
        planner: &Planner,
        first: Option<&ast::Relation>,
        joins: &[ast::Join],
        reserved: &[&str],
    ) -> Result<Self> {
        let mut from = Self { fields: Vec::new(), relations: Vec::new() };
        let first = match first {
            Some(relation) => from.open(planner, relation, reserved)?,
            None => Relation::new(Computed::rows("One row", &[], vec![Vec::new()]), 0),
        };
        from.relations.push(first);

        for join in joins {
            let relation = from.open(planner, &join.relation, reserved)?;
            let on = from.join_conditions(planner, &join.on, relation.first)?;
            from.relations.push(Relation { optional: join.left, on, ..relation });
        }
        Ok(from)
    }

    /// Plans a table or a subquery, and adds its columns to those in scope.
    fn open(
        &mut self,
        planner: &Planner,
        relation: &ast::Relation,
        reserved: &[&str],
    ) -> Result<Relation> {
        let mut plan = planner.source_to_show(&relation.source)?;
        let name = match (&relation.alias, &relation.source) {
            (Some(name), _) | (None, ast::Source::Table(name)) => Some(name),
            (None, _) => None,
        };
        if let Some(name) = name
            && self.fields.iter().any(|field| field.is_of(name))
        {
            return Err(Error::invalid(format!("{} names two tables in this query", name.text))
                .help("give one of them an alias")
                .at(name.span));
        }

        let qualifier = name.map(|name| Arc::from(name.text.as_str()));
        for field in &mut plan.fields {
            field.qualifier = qualifier.clone();
            field.yield_to(reserved);
        }

        let first = self.fields.len();
        self.fields.extend(plan.fields.iter().cloned());
        Ok(Relation::new(plan, first))
    }

    /// Binds `ON` or `USING` for the relation whose columns start at `first`.
    fn join_conditions(
        &mut self,
        planner: &Planner,
        on: &JoinOn,
        first: usize,
    ) -> Result<Vec<Expr>> {
        let conditions = match on {
            JoinOn::Condition(condition) => {
                Scope::new(planner, &self.fields).condition(condition, "ON")?.conjuncts()
            }
            JoinOn::Using(names) => {
                names.iter().map(|name| self.using(planner, name, first)).collect::<Result<_>>()?
            }
        };

        if !conditions.iter().any(|condition| join_key(condition, first).is_some()) {
            let message = "a join needs an equality between its two sides, such as a.id = b.id";
            return Err(Error::invalid(message).at(conditions[0].span));
        }
        Ok(conditions)
    }

    /// The equality that a name in `USING` stands for. The right side's copy is then hidden.
    fn using(&mut self, planner: &Planner, name: &ast::Name, first: usize) -> Result<Expr> {
        let left = Scope::new(planner, &self.fields[..first]).resolve(None, name)?;
        let mut right = Scope::new(planner, &self.fields[first..]).resolve(None, name)?;
        let Op::Column(index) = &mut right.op else {
            return Err(Error::invalid("USING takes stored columns").at(name.span));
        };

        *index += first;
        self.fields[*index].hidden = true;
        binary(left, Operator::Equal, right)
    }

    /// The first relation, which is the one that a search compares.
    pub fn first(&self) -> &Plan {
        &self.relations[0].plan
    }

    /// A search among the relations that has only its default few hits.
    pub fn default_limit(&self) -> Option<ast::Span> {
        self.relations.iter().find_map(|relation| relation.plan.default_limit)
    }

    /// Whether it is one stored table and nothing else.
    pub fn is_table(&self) -> bool {
        self.relations.len() == 1 && self.first().whole_provider().is_some()
    }

    /// The joined rows that meet the conditions, each applied as early as it can be.
    pub fn plan(&self, scope: &Scope, mut conditions: Vec<Expr>) -> Result<Plan> {
        let mut joined: Option<Plan> = None;
        for relation in &self.relations {
            // A condition on one relation goes beneath the join. One from `WHERE` cannot do so on
            // the right of a left join, where it must also see the nulls of unmatched rows.
            let is_local = |condition: &mut Expr| {
                relation.has_columns_of(condition) && !condition.has_component()
            };
            let mut on = relation.on.clone();
            let mut local: Vec<Expr> = on.extract_if(.., is_local).collect();
            if !relation.optional {
                local.extend(conditions.extract_if(.., is_local));
            }

            let local = local.into_iter().map(|condition| condition.shifted(relation.first));
            let rows = relation.plan.clone().filtered(local.collect());
            scope.fit_components(&rows, relation.first)?;
            joined = Some(match joined {
                Some(left) => self.join(left, rows, relation, on),
                None => rows,
            });
        }
        Ok(joined.expect("there is always a first relation").filtered(conditions))
    }

    /// Joins a relation's rows, `right`, to those before it.
    fn join(&self, left: Plan, right: Plan, relation: &Relation, on: Vec<Expr>) -> Plan {
        let mut keys = Vec::new();
        let mut conditions = Vec::new();
        for condition in on {
            match join_key(&condition, relation.first) {
                Some(key) => keys.push(key),
                None => conditions.push(condition),
            }
        }

        let fields = self.fields[..relation.first + right.fields.len()].to_vec();
        Plan::new(fields, Join { left, right, outer: relation.optional, keys, conditions })
    }
}

/// The two sides of an equality between the columns before `first` and those from it on.
fn join_key(condition: &Expr, first: usize) -> Option<JoinKey> {
    let (Op::Binary(Operator::Equal), [a, b]) = (&condition.op, &condition.arguments[..]) else {
        return None;
    };
    // A constant has no columns, and so is on neither side.
    let is_left = |expr: &Expr| expr.columns().max().is_some_and(|column| column < first);
    let is_right = |expr: &Expr| expr.columns().min().is_some_and(|column| column >= first);

    let (left, right) =
        [(a, b), (b, a)].into_iter().find(|(left, right)| is_left(left) && is_right(right))?;
    Some(JoinKey { left: left.clone(), right: right.clone().shifted(first) })
}

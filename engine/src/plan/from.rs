//! The `FROM` clause: its relations, their joins, and where each condition is applied.
//!
//! Relations are joined in the order written, each as the right side of a hash join, or as one
//! side of a spatial join. Expressions are bound against all their columns end to end, and are
//! shifted when they move into one.

use std::sync::Arc;

use landql_core::{Error, Result};
use landql_grammar::ast::{self, ExprKind, JoinOn, Operator};

use super::spatial::SpatialOn;
use super::typing::binary;
use super::{Planner, Scope};
use crate::exec::{Computed, Join, JoinKey, Plan};
use crate::expr::{Expr, Op};
use crate::field::Fields;

const BY_PLACE: &str = "to join by place, write ON px WITHIN fields or ON px NEAREST plots";

/// A bound `FROM` clause, which waits for the conditions of `WHERE` to become a plan.
pub(super) struct FromClause {
    /// Every relation's columns, end to end.
    pub fields: Fields,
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
    spatial: Option<SpatialOn>,
}

impl Relation {
    fn new(plan: Plan, first: usize) -> Self {
        Self { plan, first, optional: false, on: Vec::new(), spatial: None }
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
        let mut from = Self { fields: Fields::default(), relations: Vec::new() };
        let first = match first {
            Some(relation) => from.open(planner, relation, reserved)?,
            None => Relation::new(Computed::rows("One row", &[], vec![Vec::new()]), 0),
        };
        from.relations.push(first);

        for join in joins {
            let relation = from.open(planner, &join.relation, reserved)?;
            let (on, spatial) = match spatial_conditions(&join.on) {
                Some((test, others)) => {
                    from.spatial_join(planner, test, &others, relation.first)?
                }
                None => (from.join_conditions(planner, &join.on, relation.first)?, None),
            };
            from.relations.push(Relation { optional: join.left, on, spatial, ..relation });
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
        for field in plan.fields_mut() {
            field.qualifier = qualifier.clone();
            field.yield_to(reserved);
        }

        let first = self.fields.len();
        if first == 0 {
            self.fields = plan.fields.clone();
        } else {
            Arc::make_mut(&mut self.fields).extend_from_slice(&plan.fields);
        }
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
            JoinOn::Condition(ast::Expr { kind: ExprKind::Call { name, .. }, span })
                if name.text.to_lowercase().starts_with("st_") =>
            {
                let message = format!("there is no function {}", name.text);
                return Err(Error::invalid(message).help(BY_PLACE).at(*span));
            }
            JoinOn::Condition(condition) => {
                Scope::new(planner, &self.fields).condition(condition, "ON")?.conjuncts()
            }
            JoinOn::Using(names) => {
                names.iter().map(|name| self.using(planner, name, first)).collect::<Result<_>>()?
            }
        };

        if !conditions.iter().any(|condition| join_key(condition, first).is_some()) {
            let message = "a join needs an equality between its two sides, such as a.id = b.id";
            return Err(Error::invalid(message).help(BY_PLACE).at(conditions[0].span));
        }
        Ok(conditions)
    }

    /// Binds a spatial test, and the other conditions of its `ON`.
    fn spatial_join(
        &mut self,
        planner: &Planner,
        (test, span): (&ast::SpatialTest, ast::Span),
        others: &[&ast::Expr],
        first: usize,
    ) -> Result<(Vec<Expr>, Option<SpatialOn>)> {
        let spatial = SpatialOn::bind(planner, test, Arc::make_mut(&mut self.fields), first)
            .map_err(|error| error.at(span))?;

        let scope = Scope::new(planner, &self.fields);
        let mut conditions = Vec::new();
        for other in others {
            conditions.extend(scope.condition(other, "ON")?.conjuncts());
        }
        Ok((conditions, Some(spatial)))
    }

    /// The equality that a name in `USING` stands for. The right side's copy is then hidden.
    fn using(&mut self, planner: &Planner, name: &ast::Name, first: usize) -> Result<Expr> {
        let left = Scope::new(planner, &self.fields[..first]).resolve(None, name)?;
        let mut right = Scope::new(planner, &self.fields[first..]).resolve(None, name)?;
        let Op::Column(index) = &mut right.op else {
            return Err(Error::invalid("USING takes stored columns").at(name.span));
        };

        *index += first;
        Arc::make_mut(&mut self.fields)[*index].hidden = true;
        binary(left, Operator::Equal, right)
    }

    /// The first relation.
    pub fn first(&self) -> &Plan {
        &self.relations[0].plan
    }

    /// The relation that a search compares, and where its columns start. That is the first, or
    /// after a spatial join the one that has the pixels' embedding.
    pub fn searched(&self) -> (&Plan, usize) {
        let is_spatial = self.relations.iter().any(|relation| relation.spatial.is_some());
        let has_embedding = |relation: &&Relation| {
            let fields = &self.fields[relation.first..][..relation.plan.fields.len()];
            fields.iter().any(|field| !field.is_shadowed && field.kind.dimension().is_some())
        };
        let relation = self.relations.iter().find(has_embedding).filter(|_| is_spatial);
        let relation = relation.unwrap_or(&self.relations[0]);
        (&relation.plan, relation.first)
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
        // A spatial join decides for itself which conditions of `WHERE` may go beneath it.
        let mut spatial_joins =
            self.relations.iter().filter(|relation| relation.spatial.is_some()).count();

        let mut joined: Option<Plan> = None;
        for relation in &self.relations {
            // A condition on one relation goes beneath the join. One from `WHERE` cannot do so on
            // the right of a left join, where it must also see the nulls of unmatched rows.
            let is_local =
                |condition: &Expr| relation.has_columns_of(condition) && !condition.has_component();
            let mut on = relation.on.clone();
            let own = |condition: Expr| condition.shifted(relation.first);
            let from_on = on.extract_if(.., |condition| is_local(condition)).map(own).collect();
            let mut rows = relation.plan.clone().filtered(from_on);

            let is_early = |condition: &Expr| is_local(condition) && !relation.optional;
            let from_where = conditions.iter().filter(|condition| is_early(condition));
            let from_where = from_where.cloned().map(own).collect();
            if spatial_joins == 0 {
                conditions.retain(|condition| !is_early(condition));
                rows = rows.filtered(from_where);
                scope.fit_components(&rows, relation.first)?;
            } else {
                scope.fit_components(&rows.clone().filtered(from_where), relation.first)?;
            }

            joined = Some(match (joined, &relation.spatial) {
                (None, _) => rows,
                (Some(left), None) => self.join(left, rows, relation, on),
                (Some(left), Some(spatial)) => {
                    spatial_joins -= 1;
                    let plan = spatial.plan(
                        [left, rows],
                        relation.optional,
                        on,
                        &conditions,
                        &self.fields,
                    );
                    let is_ready = |condition: &mut Expr| {
                        spatial_joins == 0
                            && condition.columns().all(|column| column < plan.fields.len())
                    };
                    let ready = conditions.extract_if(.., is_ready).collect();
                    plan.filtered(ready)
                }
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

/// The spatial test in an `ON`, and the conditions that `AND` joins it to.
fn spatial_conditions(on: &JoinOn) -> Option<((&ast::SpatialTest, ast::Span), Vec<&ast::Expr>)> {
    let JoinOn::Condition(condition) = on else { return None };
    let mut conditions = match &condition.kind {
        ExprKind::And(conditions) => conditions.iter().collect(),
        _ => vec![condition],
    };

    let position =
        conditions.iter().position(|other| matches!(other.kind, ExprKind::Spatial(_)))?;
    let ast::Expr { kind: ExprKind::Spatial(test), span } = conditions.remove(position) else {
        return None;
    };
    Some(((test, *span), conditions))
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

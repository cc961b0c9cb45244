//! The `FROM` clause: its relations, their joins, and where each condition is applied.

use std::sync::Arc;

use landql_core::{Error, Result};
use landql_grammar::ast::{self, JoinOn, Operator, Select};

use super::operands::binary;
use super::{Planner, Scope};
use crate::exec::{Computed, Expr, Field, Join, Op, Plan};

pub(super) struct From {
    /// Every relation's columns, end to end.
    pub fields: Vec<Field>,
    relations: Vec<Relation>,
}

#[derive(Clone)]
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
    fn holds(&self, expr: &Expr) -> bool {
        expr.columns()
            .all(|column| (self.first..self.first + self.plan.fields.len()).contains(&column))
    }
}

impl From {
    /// Table columns named as one of `results` make way for it.
    pub fn new(planner: &Planner, select: &Select, results: &[&str]) -> Result<Self> {
        let mut this = Self { fields: Vec::new(), relations: Vec::new() };
        match &select.from {
            Some(relation) => this.add(planner, relation, results)?,
            None => this.relations.push(Relation {
                plan: Computed::rows("One row", &[], vec![Vec::new()]),
                first: 0,
                optional: false,
                on: Vec::new(),
            }),
        }
        for join in &select.joins {
            let first = this.fields.len();
            this.add(planner, &join.relation, results)?;
            let on = match &join.on {
                JoinOn::Condition(condition) => {
                    Scope::new(planner, &this.fields).condition(condition, "ON")?.conjuncts()
                }
                JoinOn::Using(names) => names
                    .iter()
                    .map(|name| this.using(planner, name, first))
                    .collect::<Result<_>>()?,
            };
            if !on.iter().any(|condition| key(condition, first).is_some()) {
                let error = Error::invalid(
                    "a join needs an equality between its two sides, such as a.id = b.id",
                );
                return Err(error.at(on[0].span));
            }
            let relation = this.relations.last_mut().expect("just added");
            (relation.optional, relation.on) = (join.left, on);
        }
        Ok(this)
    }

    fn add(&mut self, planner: &Planner, relation: &ast::Relation, results: &[&str]) -> Result<()> {
        let mut plan = planner.source_to_show(&relation.source)?;
        let name = match (&relation.alias, &relation.source) {
            (Some(name), _) | (None, ast::Source::Table(name)) => Some(name),
            (None, ast::Source::Query(_)) => None,
        };
        if let Some(name) = name.filter(|name| self.fields.iter().any(|field| field.is_of(name))) {
            return Err(Error::invalid(format!("{} names two tables in this query", name.text))
                .help("give one of them an alias")
                .at(name.span));
        }
        let qualifier = name.map(|name| Arc::from(name.text.as_str()));
        for field in &mut plan.fields {
            field.qualifier = qualifier.clone();
            field.yield_to(results);
        }
        let first = self.fields.len();
        self.fields.extend(plan.fields.iter().cloned());
        self.relations.push(Relation { plan, first, optional: false, on: Vec::new() });
        Ok(())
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
            let mut on = relation.on.clone();
            let own =
                |condition: &mut Expr| relation.holds(condition) && !condition.has_component();
            let mut early: Vec<Expr> = on.extract_if(.., own).collect();
            if !relation.optional {
                early.extend(conditions.extract_if(.., own));
            }
            let right = relation.plan.clone().filtered(
                early.into_iter().map(|condition| condition.shifted(relation.first)).collect(),
            );
            scope.fit_components(&right, relation.first)?;
            joined = Some(match joined {
                None => right,
                Some(left) => {
                    let keys =
                        on.iter().filter_map(|condition| key(condition, relation.first)).collect();
                    on.retain(|condition| key(condition, relation.first).is_none());
                    let fields = self.fields[..relation.first + right.fields.len()].to_vec();
                    Plan::new(
                        fields,
                        Join { left, right, outer: relation.optional, keys, conditions: on },
                    )
                }
            });
        }
        Ok(joined.expect("there is always a first relation").filtered(conditions))
    }
}

/// The two sides of an equality between the columns before `first` and those from it on.
fn key(condition: &Expr, first: usize) -> Option<(Expr, Expr)> {
    let (Op::Binary(Operator::Equal), [a, b]) = (&condition.op, &condition.arguments[..]) else {
        return None;
    };
    let on = |expr: &Expr, right: bool| {
        expr.columns().next().is_some() && expr.columns().all(|column| (column >= first) == right)
    };
    let (left, right) =
        [(a, b), (b, a)].into_iter().find(|(left, right)| on(left, false) && on(right, true))?;
    Some((left.clone(), right.clone().shifted(first)))
}

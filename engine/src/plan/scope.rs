//! What the names in an expression refer to.

use std::cell::RefCell;

use landql_core::value::{Type, vector_values};
use landql_core::words::{axis_name, counted, grouped, numbered};
use landql_core::{Error, Result, Value};
use landql_grammar::ast::{Name, same_name};
use landql_learn::stats::Moments;

use super::Planner;
use crate::exec::{Basis, Batch, Batches, Expr, Field, Op, Plan};

/// The most parts, and the most levels, that a statement's copied expressions may have.
const MOST_COPIED: usize = 2_000_000;
const DEEPEST_COPY: usize = 256;

/// The most rows of a sharded table that components are found from.
const COMPONENT_ROWS: usize = 250_000;

pub struct Scope<'a> {
    pub planner: &'a Planner<'a>,
    pub fields: &'a [Field],
    /// Names for expressions, used where no column has the name.
    pub aliases: Vec<(String, Expr)>,
    bases: RefCell<Vec<UsedBasis>>,
}

/// An embedding whose principal components are used.
struct UsedBasis {
    column: usize,
    /// The index of the weakest that is used.
    last: usize,
    basis: Basis,
}

impl<'a> Scope<'a> {
    pub fn new(planner: &'a Planner<'a>, fields: &'a [Field]) -> Self {
        Self { planner, fields, aliases: Vec::new(), bases: RefCell::default() }
    }

    /// A column, an alias, an axis or a principal component, in that order.
    pub fn resolve(&self, table: Option<&Name>, name: &Name) -> Result<Expr> {
        let span = table.map_or(name.span, |table| table.span.to(name.span));
        let found = self.lookup(table, &name.text).map_err(|error| error.at(span))?;
        Ok(Expr { span, ..found.ok_or_else(|| self.unknown(table, name))? })
    }

    fn lookup(&self, table: Option<&Name>, name: &str) -> Result<Option<Expr>> {
        let dotted = table.and_then(|table| {
            self.fields.iter().position(|field| field.is(&format!("{}.{name}", table.text)))
        });
        let column = match dotted {
            Some(index) => Some(index),
            None => self.field(table, name, |field| field.is(name))?,
        };
        if let Some(index) = column {
            return Ok(Some(Expr::column(self.fields, index)));
        }
        if let Some((_, expr)) =
            self.aliases.iter().rfind(|alias| table.is_none() && same_name(&alias.0, name))
        {
            return self.copy(expr).map(Some);
        }
        let axis = numbered(name, "A");
        let component = numbered(name, "PC").and_then(|number| number.checked_sub(1));
        let Some(index) = axis.or(component) else { return Ok(None) };
        let Some(column) =
            self.field(table, name, |field| matches!(field.kind, Type::Vector(_)))?
        else {
            return Ok(None);
        };
        let embedding = Expr::column(self.fields, column);
        let Type::Vector(dimension) = embedding.kind else { return Ok(None) };
        if index >= dimension {
            let last = axis_name(dimension - 1);
            return Err(Error::invalid(format!(
                "there is no {name}: the axes are A00 to {last}, and the components PC1 to \
                 PC{dimension}"
            )));
        }
        let op = if axis.is_some() {
            Op::Axis(index)
        } else {
            Op::Component(index, self.basis(column, index))
        };
        Ok(Some(Expr::new(op, vec![embedding], Type::Float)))
    }

    /// The one field of a table that fits. One that is shown wins over any that are hidden.
    fn field(
        &self,
        table: Option<&Name>,
        name: &str,
        fits: impl Fn(&Field) -> bool,
    ) -> Result<Option<usize>> {
        let of_table = |field: &Field| table.is_none_or(|table| field.is_of(table));
        let mut found: Vec<usize> = (0..self.fields.len())
            .filter(|&index| fits(&self.fields[index]) && of_table(&self.fields[index]))
            .collect();
        if found.iter().any(|&index| !self.fields[index].hidden) {
            found.retain(|&index| !self.fields[index].hidden);
        }
        if let [_, _, ..] = found[..] {
            let spelled: Vec<_> = found
                .iter()
                .filter_map(|&index| {
                    Some(format!("{}.{name}", self.fields[index].qualifier.as_ref()?))
                })
                .collect();
            let error = Error::invalid(format!("{name} could mean more than one column"));
            return Err(if spelled.len() > 1 {
                error.help(format!("write {}", landql_core::words::list(&spelled, "or")))
            } else {
                error
            });
        }
        Ok(found.pop())
    }

    fn unknown(&self, table: Option<&Name>, name: &Name) -> Error {
        if let Some(error) = table.and_then(|table| self.check_qualifier(table).err()) {
            return error;
        }
        let message = format!("there is no column {}", name.text);
        let error = if name.is("similarity") || name.is("distance_km") {
            Error::invalid(message).help("it comes with SIMILAR TO")
        } else if self.planner.text.as_bytes().get(name.span.start) == Some(&b'"')
            && landql_grammar::nearest(&name.text, self.names()).is_empty()
        {
            Error::invalid(message).help("double quotes name a column; text takes single quotes")
        } else {
            Error::unknown(message, &name.text, self.names())
        };
        error.at(name.span)
    }

    fn names(&self) -> Vec<&str> {
        let mut names: Vec<&str> = self
            .fields
            .iter()
            .map(|field| &field.name[..])
            .chain(self.aliases.iter().map(|alias| &alias.0[..]))
            .collect();
        let mut seen = std::collections::HashSet::new();
        names.retain(|name| seen.insert(*name));
        names
    }

    pub fn check_qualifier(&self, table: &Name) -> Result<()> {
        let mut known: Vec<&str> =
            self.fields.iter().filter_map(|field| field.qualifier.as_deref()).collect();
        known.dedup();
        if known.iter().any(|known| table.is(known)) {
            return Ok(());
        }
        Err(Error::unknown(
            format!("there is no table {} in this query", table.text),
            &table.text,
            known,
        )
        .at(table.span))
    }

    /// The first longitude and latitude in scope.
    pub fn coordinates(&self) -> Option<[usize; 2]> {
        let find =
            |name| self.fields.iter().position(|field| field.is(name) && field.kind.is_number());
        Some([find("lon")?, find("lat")?])
    }

    /// The [`coordinates`](Self::coordinates) as floats, for something that needs them.
    pub fn lon_lat(&self, needed_for: &str) -> Result<[Expr; 2]> {
        let columns = self.coordinates().ok_or_else(|| {
            Error::invalid(format!(
                "{needed_for} needs columns lon and lat, and there are none here"
            ))
        })?;
        let [lon, lat] = columns.map(|column| Expr::column(self.fields, column).to(Type::Float));
        Ok([lon?, lat?])
    }

    /// The first embedding in scope, and its dimension.
    pub fn embedding(&self, needed_for: &str) -> Result<(usize, usize)> {
        let found = self
            .fields
            .iter()
            .enumerate()
            .find_map(|(index, field)| Some((index, field.kind.dimension()?)));
        found.ok_or_else(|| {
            Error::invalid(format!("{needed_for} needs an embedding, and there is none here"))
        })
    }

    /// Copies an expression, within the statement's allowance. One whose copies may be copied in
    /// turn must be [`reusable`](Expr::reusable).
    pub fn copy(&self, expr: &Expr) -> Result<Expr> {
        self.planner.copied.update(|copied| copied + expr.size());
        if self.planner.copied.get() > MOST_COPIED || expr.depth() > DEEPEST_COPY {
            return Err(Error::invalid(
                "the statement is too large once its aliases and ranges are written out",
            )
            .at(expr.span));
        }
        Ok(expr.clone())
    }

    fn basis(&self, column: usize, component: usize) -> Basis {
        let mut bases = self.bases.borrow_mut();
        if let Some(used) = bases.iter_mut().find(|used| used.column == column) {
            used.last = used.last.max(component);
            return used.basis.clone();
        }
        let basis = Basis::default();
        bases.push(UsedBasis { column, last: component, basis: basis.clone() });
        basis
    }

    fn rows_for_components(&self, plan: &Plan, column: usize) -> Result<Batches> {
        let (needed, context) = (plan.needing([column]), self.planner.context);
        // Rows that are elsewhere would all have to travel, so a sample stands in for them.
        let Some(remote) = plan.provider().filter(|provider| provider.local().is_none()) else {
            return plan.run(&needed, context);
        };
        let (sample, total) = remote.sample(&needed, COMPONENT_ROWS, 0, context)?;
        if total > COMPONENT_ROWS {
            let some = grouped(COMPONENT_ROWS);
            context.note(format!("the components are those of a random {some} rows"));
        }
        Ok(Box::new((0..sample.count()).map(move |piece| sample.read(piece, []))))
    }

    /// Finds the components that have been used of a plan whose columns start at `first` here.
    pub fn fit_components(&self, plan: &Plan, first: usize) -> Result<()> {
        let own = first..first + plan.fields.len();
        for used in self.bases.borrow().iter().filter(|used| own.contains(&used.column)) {
            let moments = self.moments(plan, used.column - first)?;
            let rows = counted(moments.as_ref().map_or(0.0, Moments::count) as usize, "row");
            let name = format!("PC{}", used.last + 1);
            let components = moments.and_then(|moments| moments.components()).ok_or_else(|| {
                Error::invalid(format!(
                    "{name} is a principal component, which needs at least two rows, not {rows}"
                ))
                .help("components are found among the rows that pass WHERE")
            })?;
            if used.last >= components.count() {
                let found = counted(components.count(), "principal component");
                self.planner.context.note(format!("{name} is null, as the {rows} have {found}"));
            }
            let _ = used.basis.0.set(components);
        }
        Ok(())
    }

    /// The sums of products of an embedding's axes, if any row has one.
    fn moments(&self, plan: &Plan, column: usize) -> Result<Option<Moments>> {
        let present = Expr::column(&plan.fields, column).not_null();
        let mut moments = None;
        for batch in self.rows_for_components(plan, column)? {
            let batch = Expr::keep([&present], batch?)?;
            let (axes, dimension) = vector_values(batch.column(column));
            let Some(origin) = axes.get(..dimension) else { continue };
            let moments = moments.get_or_insert_with(|| {
                Moments::new(origin.iter().map(|&axis| axis.into()).collect())
            });
            moments.add_rows(&Vec::from_iter(0..batch.rows), axes, &[] as &[Vec<f64>]);
        }
        Ok(moments)
    }
}

impl Expr {
    /// This expression as another type. A constant is converted at once.
    pub fn to(self, kind: Type) -> Result<Self> {
        if self.kind == kind {
            return Ok(self);
        }
        Self { span: self.span, op: Op::Convert, arguments: vec![self], kind }.folded()
    }

    /// Evaluates it now if all its arguments are constants.
    pub fn folded(self) -> Result<Self> {
        let constant = !matches!(
            self.op,
            Op::Column(_)
                | Op::Constant(_)
                | Op::Aggregate { .. }
                | Op::Component(..)
                | Op::Common(_)
        );
        if !constant || !self.arguments.iter().all(|argument| argument.as_constant().is_some()) {
            return Ok(self);
        }
        let value = Value::of(&self.evaluate(&Batch::UNIT)?, 0);
        Ok(Self { op: Op::Constant(value), arguments: Vec::new(), ..self })
    }
}

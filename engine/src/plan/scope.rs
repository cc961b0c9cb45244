//! What the names in an expression refer to.

use std::collections::HashSet;

use landql_core::suggest::nearest;
use landql_core::value::Type;
use landql_core::words::{axis_name, list, numbered};
use landql_core::{Error, Result};
use landql_grammar::ast::{Name, same_name};
use landql_grammar::quote_name;

use super::Planner;
#[cfg(feature = "models")]
use super::components::UsedBases;
use crate::exec::Plan;
use crate::expr::{Expr, Op};
use crate::field::{Field, own_column, site_columns};

/// The most parts, and the most levels, that a statement's copied expressions may have.
const MOST_COPIED: usize = 2_000_000;
const DEEPEST_COPY: usize = 256;

/// The names that an expression may use. [`bind`](Self::bind) makes an [`Expr`] on these fields.
pub struct Scope<'a> {
    pub planner: &'a Planner<'a>,
    pub fields: &'a [Field],
    /// Names for expressions, used where no column has the name.
    pub aliases: Vec<(String, Expr)>,
    #[cfg(feature = "models")]
    bases: UsedBases,
}

impl<'a> Scope<'a> {
    /// A scope of some columns, with no aliases.
    pub fn new(planner: &'a Planner<'a>, fields: &'a [Field]) -> Self {
        Self {
            planner,
            fields,
            aliases: Vec::new(),
            #[cfg(feature = "models")]
            bases: UsedBases::default(),
        }
    }

    /// A column, an alias, `area_ha`, an axis or a principal component, in that order.
    pub fn resolve(&self, table: Option<&Name>, name: &Name) -> Result<Expr> {
        let span = table.map_or(name.span, |table| table.span.to(name.span));
        let found = self.lookup(table, &name.text).map_err(|error| error.at(span))?;
        Ok(Expr { span, ..found.ok_or_else(|| self.unknown(table, name))? })
    }

    fn lookup(&self, table: Option<&Name>, name: &str) -> Result<Option<Expr>> {
        let column = self.find_column(table, name)?;
        let yields = |&index: &usize| table.is_none() && self.fields[index].is_shadowed;
        if let Some(index) = column.filter(|index| !yields(index)) {
            return Ok(Some(Expr::column(self.fields, index)));
        }
        // Of two aliases with one name, the later wins.
        if table.is_none()
            && let Some((_, expr)) = self.aliases.iter().rfind(|(alias, _)| same_name(alias, name))
        {
            return self.copy(expr).map(Some);
        }
        if same_name(name, "area_ha") {
            return self.area_ha(table).map(Some);
        }
        match column {
            Some(shadowed) => Ok(Some(Expr::column(self.fields, shadowed))),
            None => self.axis_or_component(table, name),
        }
    }

    #[cfg(not(feature = "geometry"))]
    fn area_ha(&self, _: Option<&Name>) -> Result<Expr> {
        Err(Error::needs_feature("area_ha", "formats"))
    }

    fn find_column(&self, table: Option<&Name>, name: &str) -> Result<Option<usize>> {
        // A column's own name may be `table.name`, if it has had to make way for another.
        if let Some(table) = table {
            let dotted = format!("{}.{name}", table.text);
            if let Some(index) = self.fields.iter().position(|field| field.is(&dotted)) {
                return Ok(Some(index));
            }
        }
        self.only_field(table, name, |field| field.is(name))
    }

    /// What a name such as `A07` or `PC2` stands for, if there is an embedding.
    fn axis_or_component(&self, table: Option<&Name>, name: &str) -> Result<Option<Expr>> {
        // Axes are numbered from 0, and components from 1.
        let axis = numbered(name, "A");
        let component = numbered(name, "PC").and_then(|number| number.checked_sub(1));
        let Some(index) = axis.or(component) else { return Ok(None) };

        let is_embedding = |field: &Field| matches!(field.kind, Type::Vector(_));
        let Some(column) = self.only_field(table, name, is_embedding)? else { return Ok(None) };
        let embedding = Expr::column(self.fields, column);
        let Type::Vector(dimension) = embedding.kind else { return Ok(None) };
        if index >= dimension {
            let last = axis_name(dimension - 1);
            return Err(Error::invalid(format!(
                "there is no {name}: the axes are A00 to {last}, and the components PC1 to \
                 PC{dimension}"
            )));
        }

        let op = match axis {
            Some(_) => Op::Axis(index),
            #[cfg(not(feature = "models"))]
            None => return Err(Error::needs_feature(name, "models")),
            #[cfg(feature = "models")]
            None => Op::Component(index, self.bases.basis(column, index)),
        };
        Ok(Some(Expr::new(op, vec![embedding], Type::Float)))
    }

    /// The one field of a table that fits. One that is shown wins over any that are hidden,
    /// and one that is hidden over any that are shadowed.
    fn only_field(
        &self,
        table: Option<&Name>,
        name: &str,
        fits: impl Fn(&Field) -> bool,
    ) -> Result<Option<usize>> {
        let mut found = Vec::new();
        for (index, field) in self.fields.iter().enumerate() {
            if fits(field) && table.is_none_or(|table| field.is_of(table)) {
                found.push(index);
            }
        }

        let rank = |&index: &usize| (self.fields[index].hidden, self.fields[index].is_shadowed);
        let best = found.iter().map(rank).min();
        found.retain(|index| Some(rank(index)) == best);
        if found.len() > 1 {
            return Err(self.ambiguous(name, &found));
        }
        Ok(found.pop())
    }

    fn ambiguous(&self, name: &str, columns: &[usize]) -> Error {
        let tables = columns.iter().filter_map(|&index| self.fields[index].qualifier.as_ref());
        let spellings: Vec<_> = tables.map(|table| format!("{table}.{name}")).collect();

        let error = Error::invalid(format!("{name} could mean more than one column"));
        if spellings.len() > 1 {
            error.help(format!("write {}", list(&spellings, "or")))
        } else {
            error
        }
    }

    fn unknown(&self, table: Option<&Name>, name: &Name) -> Error {
        if let Some(Err(error)) = table.map(|table| self.check_qualifier(table)) {
            return error;
        }

        if let Some(table) = table
            && self.fields.iter().any(|field| field.is(&name.text))
        {
            let message = format!("{} has no column {}", table.text, name.text);
            return Error::invalid(message).help("another table in this query has").at(name.span);
        }

        let message = format!("there is no column {}", name.text);
        let is_quoted = self.planner.text.as_bytes().get(name.span.start) == Some(&b'"');
        let error = if name.is("similarity") || name.is("distance_km") {
            Error::invalid(message).help("it comes with SIMILAR TO")
        } else if is_quoted && nearest(&name.text, self.names()).is_empty() {
            Error::invalid(message).help("double quotes name a column; text takes single quotes")
        } else {
            match nearest(&name.text, self.names())[..] {
                // It is suggested as it must be typed.
                [only] => {
                    Error::invalid(message).help(format!("did you mean {}?", quote_name(only)))
                }
                _ => Error::unknown(message, &name.text, self.names()),
            }
        };
        error.at(name.span)
    }

    /// The names of the columns and aliases, each once.
    fn names(&self) -> Vec<&str> {
        let columns = self.fields.iter().map(|field| field.name.as_str());
        let aliases = self.aliases.iter().map(|(alias, _)| alias.as_str());
        let mut seen = HashSet::new();
        columns.chain(aliases).filter(|name| seen.insert(*name)).collect()
    }

    /// Fails unless `table.` may stand before the name of some column.
    pub(super) fn check_qualifier(&self, table: &Name) -> Result<()> {
        let mut known: Vec<&str> =
            self.fields.iter().filter_map(|field| field.qualifier.as_deref()).collect();
        known.dedup();
        if known.iter().any(|known| table.is(known)) {
            return Ok(());
        }

        let message = format!("there is no table {} in this query", table.text);
        Err(Error::unknown(message, &table.text, known).at(table.span))
    }

    /// The first longitude and latitude in scope.
    pub fn coordinates(&self) -> Option<[usize; 2]> {
        site_columns(self.fields, None)
    }

    /// The [`coordinates`](Self::coordinates), for something that needs them.
    pub(super) fn require_coordinates(&self, needed_for: &str) -> Result<[usize; 2]> {
        self.coordinates().ok_or_else(|| {
            Error::invalid(format!(
                "{needed_for} needs columns lon and lat, and there are none here"
            ))
        })
    }

    /// The [`coordinates`](Self::coordinates) as floats, for something that needs them.
    pub fn lon_lat(&self, needed_for: &str) -> Result<[Expr; 2]> {
        let columns = self.require_coordinates(needed_for)?;
        let [lon, lat] = columns.map(|column| Expr::column(self.fields, column).to(Type::Float));
        Ok([lon?, lat?])
    }

    /// The first embedding in scope, and its dimension.
    pub fn embedding(&self, needed_for: &str) -> Result<(usize, usize)> {
        let column = own_column(self.fields, None, |field| field.kind.dimension().is_some());
        let found = column.and_then(|index| Some((index, self.fields[index].kind.dimension()?)));
        found.ok_or_else(|| {
            Error::invalid(format!("{needed_for} needs an embedding, and there is none here"))
        })
    }

    /// Copies an expression, within the statement's allowance. One whose copies may be copied in
    /// turn must have been made reusable first.
    pub fn copy(&self, expr: &Expr) -> Result<Expr> {
        self.planner.copied.update(|copied| copied + expr.size());
        if self.planner.copied.get() > MOST_COPIED || expr.depth() > DEEPEST_COPY {
            let message = "the statement is too large once its aliases and ranges are written out";
            return Err(Error::invalid(message).at(expr.span));
        }
        Ok(expr.clone())
    }

    /// Finds the principal components that have been bound so far, from the rows of a plan whose
    /// columns start at `first` in this scope. Until then they cannot be evaluated.
    #[cfg(feature = "models")]
    pub fn fit_components(&self, plan: &Plan, first: usize) -> Result<()> {
        self.bases.fit(plan, first, self.planner.context)
    }

    #[cfg(not(feature = "models"))]
    pub fn fit_components(&self, _: &Plan, _: usize) -> Result<()> {
        Ok(())
    }
}

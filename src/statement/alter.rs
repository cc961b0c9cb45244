//! `ALTER TABLE`.

use arrow::array::ArrayRef;
use arrow::compute::concat;
use landql_core::value::MOST_COLUMNS;
use landql_core::words::{grouped, numbered};
use landql_core::{Error, Result};
use landql_engine::exec::{Expr, Field, Scan, convert, read_rows};
use landql_engine::plan::{Planner, Scope};
use landql_grammar::ast::{self, Alteration, Name};
use landql_storage::{Block, Column, ColumnType, RowList, Table, TableInfo, Transaction};
use rayon::prelude::*;

use super::Runner;
use super::columns::{FIXED, checked, no_column, stored_as};

impl Runner<'_> {
    pub(super) fn alter(&self, table: &Name, change: &Alteration) -> Result<()> {
        self.write_to(table, |transaction, planner| {
            let info = transaction.info(&table.text).expect("it exists");
            match change {
                Alteration::Add { column, value } => {
                    check_free(info, column, None)?;
                    if info.columns.len() >= MOST_COLUMNS {
                        let most = grouped(MOST_COLUMNS);
                        return Err(Error::invalid(format!("a table has at most {most} columns")));
                    }
                    self.compute(transaction, planner, table, column, value)
                }
                Alteration::Rename { column, to } => {
                    let id = stored(info, column)?.id;
                    check_free(info, to, Some(id))?;
                    let fixed = FIXED.iter().map(|fixed| fixed.0).find(|name| to.is(name));
                    transaction.rename_column(&table.text, id, fixed.unwrap_or(&to.text))?;
                    if fixed.is_none() {
                        return Ok(());
                    }

                    // Its values must now pass for degrees or years.
                    let kind = ast::ExprKind::Column { table: None, name: column.clone() };
                    let value = ast::Expr { kind, span: column.span };
                    self.compute(transaction, planner, table, to, &value)
                }
                Alteration::Drop { column } => {
                    let id = stored(info, column)?.id;
                    if info.columns.len() == 1 && info.dimension == 0 {
                        let message = format!("{} is all that {} has", column.text, info.name);
                        return Err(Error::invalid(message).help("use DROP TABLE").at(column.span));
                    }
                    Ok(transaction.drop_column(&table.text, id)?)
                }
            }
        })
    }

    /// Fills a column with an expression on the table as it was before this statement.
    fn compute(
        &self,
        transaction: &mut Transaction,
        planner: &Planner,
        table: &Name,
        column: &Name,
        value: &ast::Expr,
    ) -> Result<()> {
        let old = planner.table_quietly(&table.text)?;
        let plan = Scan::plan(old.clone());
        let scope = Scope::new(planner, &plan.fields);
        let expr = scope.row_value(value, "ADD COLUMN")?;
        scope.fit_components(&plan, 0)?;

        let field = Field::new(&column.text, expr.kind);
        let (name, kind) = stored_as(&field).map_err(|error| error.at(value.span))?;
        let vector = || Error::invalid("a column cannot hold vectors").at(value.span);
        let id = transaction.column(&table.text, name, ColumnType::of(kind).ok_or_else(vector)?)?;

        let needed = Expr::need([&expr], plan.needing([]));
        let context = &**self.context;
        let evaluate = |blocks: &[Block]| {
            context.advance(blocks.len() as u64)?;
            let values = expr.evaluate(&read_rows(&old, &RowList::of(blocks), &needed)?)?;
            checked(name, convert(&values, kind)?).map_err(|error| error.at(value.span))
        };
        context.begin(&format!("Computing {name}"), old.all().blocks().len() as u64);
        refill_all(transaction, &old, id, evaluate)?;

        if FIXED.iter().any(|fixed| fixed.0 == name) {
            // Rows are kept in the order of these columns.
            transaction.compact(&table.text)?;
        }
        Ok(())
    }
}

/// Writes a column anew, one segment at a time, so that no more than that is held.
fn refill_all(
    transaction: &mut Transaction,
    table: &Table,
    id: u32,
    evaluate: impl Fn(&[Block]) -> Result<ArrayRef> + Sync,
) -> Result<()> {
    for zone in table.zones() {
        let blocks: Vec<Block> = table.blocks(zone).collect();
        let pieces = blocks.par_chunks(16).map(&evaluate).collect::<Result<Vec<_>>>()?;
        let pieces: Vec<_> = pieces.iter().map(AsRef::as_ref).collect();
        let values = concat(&pieces)?;
        transaction.refill(table, zone, &[id], |_| Result::Ok(values.clone()))?;
    }
    Ok(())
}

/// Whether every table has a column of this name, or this one has it by its embedding.
pub(super) fn is_built_in(info: &TableInfo, name: &Name) -> bool {
    let axis = numbered(&name.text, "A").is_some_and(|axis| axis < info.dimension as usize);
    axis || name.is("rowid") || name.is("embedding")
}

/// Fails if a name is taken, unless by the column that is being `renamed`.
fn check_free(info: &TableInfo, name: &Name, renamed: Option<u32>) -> Result<()> {
    let other = info.column(&name.text).is_some_and(|column| Some(column.id) != renamed);
    if other || is_built_in(info, name) {
        let message = format!("{} already has a column {}", info.name, name.text);
        return Err(Error::invalid(message).at(name.span));
    }
    Ok(())
}

/// A column that may be renamed or dropped.
fn stored<'a>(info: &'a TableInfo, name: &Name) -> Result<&'a Column> {
    if let Some(column) = info.column(&name.text) {
        return Ok(column);
    }
    let error = if is_built_in(info, name) {
        Error::invalid(format!("{} cannot be renamed or dropped", name.text))
    } else {
        no_column(info, name)
    };
    Err(error.at(name.span))
}

//! `INSERT`. The query reads the database as it was, so it may read the table that it adds to.

use landql_core::words::{counted, excerpt};
use landql_core::{Error, Result, Span};
use landql_engine::exec::{POLYGON_CENTRE, Plan};
use landql_engine::plan::{lists_its_columns, pair_columns};
use landql_grammar::ast::{Name, Query};
use landql_storage::{Chunk, TableInfo, Transaction, Vectors};

use super::Runner;
use super::assign::{Target, inherit_marks};
use super::columns::no_column;
use super::create::{embedding, encode};
use crate::results::Results;

impl Runner<'_> {
    pub(super) fn insert(&self, table: &Name, columns: &[Name], query: &Query) -> Result<Results> {
        let inserted = self.write_to(table, |transaction, planner| {
            let old = planner.table_quietly(&table.text)?;
            let plan = planner.query(query)?;

            let at_query = |error: Error| error.at(query.span);
            let embedding = embedding_for(old.info(), &plan).map_err(at_query)?;
            let mut targets = match columns {
                [] => all_targets(old.info(), &plan, embedding, query),
                _ => named_targets(old.info(), &plan, columns, query.span),
            }
            .map_err(at_query)?;
            for centre in polygon_centres(old.info(), &plan, query.span) {
                if targets.iter().all(|target| target.column.id != centre.column.id) {
                    targets.push(centre);
                }
            }
            for target in &mut targets {
                target.prepare(transaction, &old, &plan, self.context)?;
            }

            let rows =
                self.append(transaction, table, &plan, &targets, embedding).map_err(at_query)?;
            if rows > 0 {
                inherit_marks(transaction, &table.text, planner)?;
                // Pixels bring their grid with them.
                transaction.provenance_mut(&table.text)?.extend(&planner.provenance());
            }
            Ok(rows)
        })?;
        self.report_count("inserted", inserted)
    }

    /// Adds a plan's rows to a table, and counts them. Its other columns are null in them.
    fn append(
        &self,
        transaction: &mut Transaction,
        table: &Name,
        plan: &Plan,
        targets: &[Target],
        embedding: Option<usize>,
    ) -> Result<usize> {
        let needed = plan.needing(targets.iter().map(|target| target.source).chain(embedding));
        let mut appender = transaction.append(&table.text)?;
        let mut rows = 0;

        for batch in plan.run(&needed, self.context)? {
            let batch = batch?;
            let vectors = match embedding {
                Some(column) => encode(batch.column(column))?,
                None => Vectors::default(),
            };
            let mut columns = Vec::new();
            for target in targets {
                columns.push((target.column.id, target.stored(batch.column(target.source))?));
            }
            appender.push(Chunk { rows: batch.rows, columns, vectors })?;
            rows += batch.rows;
        }
        appender.finish()?;
        Ok(rows)
    }
}

/// The plan's column that has the new rows' embeddings, if the table has any.
fn embedding_for(table: &TableInfo, plan: &Plan) -> Result<Option<usize>> {
    let name = &table.name;
    let axes = table.dimension as usize;
    let Some(column) = embedding(plan)? else {
        if axes == 0 {
            return Ok(None);
        }
        return Err(Error::invalid(format!("each row of {name} needs an embedding"))
            .help("select one, or write it as a list of numbers: [0.1, -0.2, ...]"));
    };

    let field = &plan.fields[column];
    match field.kind.dimension() {
        given if given == Some(axes) => Ok(Some(column)),
        // One that `*` only hands on was not asked for.
        _ if axes == 0 && field.hidden => Ok(None),
        _ if axes == 0 => Err(Error::invalid(format!("{name} has no embedding"))),
        _ => Err(Error::invalid(format!("{name} has {axes} axes, but these are {}", field.kind))),
    }
}

/// The centres of polygons that the plan hands on unseen, if the table stores them.
fn polygon_centres(table: &TableInfo, plan: &Plan, span: Span) -> Vec<Target> {
    let target = |name| {
        let source = plan.position(name).filter(|&column| plan.fields[column].hidden)?;
        Some(Target { column: table.column(name)?.clone(), source, span })
    };
    POLYGON_CENTRE.into_iter().filter_map(target).collect()
}

/// Without a list of columns, the query gives each of the table's. Its embedding may be anywhere.
fn all_targets(
    table: &TableInfo,
    plan: &Plan,
    embedding: Option<usize>,
    query: &Query,
) -> Result<Vec<Target>> {
    let mut sources = plan.visible();
    sources.retain(|&column| Some(column) != embedding);
    let given: Vec<&str> = sources.iter().map(|&column| &*plan.fields[column].name).collect();

    let centres = polygon_centres(table, plan, query.span);
    let mut columns = table.columns.clone();
    columns.retain(|column| centres.iter().all(|centre| centre.column.id != column.id));
    let wanted: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();

    if given.len() != wanted.len() {
        let message = format!(
            "{} has {} ({}), but the new rows have {}",
            table.name,
            counted(wanted.len(), "column"),
            excerpt(&wanted.join(", "), 100),
            given.len()
        );
        let help = format!("name those that are given, as in INSERT INTO {} (a, b)", table.name);
        return Err(Error::invalid(message).help(help));
    }

    let order = pair_columns(&wanted, &given, !lists_its_columns(query))?;
    let targets = columns.into_iter().zip(order).map(|(column, index)| Target {
        column,
        source: sources[index],
        span: query.span,
    });
    Ok(targets.collect())
}

/// With a list of columns, the query gives those in that order.
fn named_targets(
    table: &TableInfo,
    plan: &Plan,
    names: &[Name],
    span: Span,
) -> Result<Vec<Target>> {
    let sources = plan.visible();
    if sources.len() != names.len() {
        let named = counted(names.len(), "column");
        let message = format!("INSERT names {named}, but the new rows have {}", sources.len());
        return Err(Error::invalid(message));
    }

    let mut targets = Vec::new();
    for (name, source) in names.iter().zip(sources) {
        let kind = plan.fields[source].kind;
        let error = match table.column(&name.text) {
            Some(column) => {
                targets.push(Target { column: column.clone(), source, span });
                continue;
            }
            // The plan's one vector is found by its type.
            None if name.is("embedding") && kind.dimension().is_some() => continue,
            None if name.is("embedding") && table.dimension > 0 => {
                Error::invalid(format!("an embedding is a vector, not {kind}"))
            }
            None if name.is("rowid") => Error::invalid("a new row gets the next rowid by itself"),
            None => no_column(table, name),
        };
        return Err(error.at(name.span));
    }
    Ok(targets)
}

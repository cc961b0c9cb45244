//! What the page must know of the tables to write its statements.

use landql_core::value::Type;
use landql_core::variables::{Variable, is_identifier, is_variable};
use landql_core::words::axis_name;
use landql_core::{Name, Result};
use landql_engine::exec::Field;
use landql_geo::Rect;
use landql_grammar::quote_name;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::call::Call;
use crate::Database;

#[derive(Deserialize)]
pub(super) struct TableName {
    table: String,
}

/// The database's name and its tables. One that is yet to be made has none.
pub(super) fn about(call: &Call) -> Result<Json> {
    let mut tables = Vec::new();
    if call.reader.session.store.snapshot()?.is_some() {
        for row in call.reader.query("SELECT name, \"rows\" FROM (SHOW TABLES)", &[])?.rows()? {
            tables.push(json!({ "name": row[0].as_str(), "rows": row[1].as_i64() }));
        }
    }
    let path = call.reader.path();
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
    Ok(json!({ "database": name, "tables": tables }))
}

pub(super) fn describe(call: &Call, TableName { table }: TableName) -> Result<Json> {
    let quoted = quote_name(&table);
    let counted = "SELECT \"rows\" FROM (SHOW TABLES) WHERE lower(name) = lower(?)";
    let rows = call.reader.query(counted, &[table.as_str().into()])?.rows()?;

    call.reader.with_query(&format!("SELECT * FROM {quoted}"), &[], |runner, query| {
        let planner = runner.reader()?;
        let provider = planner.provider(&Name { text: table.clone(), span: query.span })?;
        let info = provider.info();
        let plan = provider.scan();
        let columns = plan.fields.iter().filter(|field| !field.hidden).map(describe_column);

        let extent = provider.extent()?;
        let extent = extent.map(|rect| narrowest_extent(&call.reader, &table, rect)).transpose()?;
        let years = match provider.sites(planner.context) {
            Some(sites) => sites.index().all_years()?,
            None => Default::default(),
        };
        Ok(json!({
            "name": info.name,
            "rows": rows.first().and_then(|row| row[0].as_i64()),
            "dimension": info.dimension,
            "axes": (0..info.dimension as usize).map(axis_name).collect::<Json>(),
            "years": years,
            "bounds": extent.map(|Rect { west, south, east, north }| [west, south, east, north]),
            "synthetic": info.synthetic,
            "credit": planner.credit(),
            "columns": columns.collect::<Json>(),
        }))
    })
}

/// Whether a table has `area_ha`. This is apart from [`describe`], as finding a grid may read every
/// row's coordinates, and the first map should not wait for that.
pub(super) fn has_area(call: &Call, TableName { table }: TableName) -> Json {
    let statement = format!("EXPLAIN SELECT area_ha FROM {}", quote_name(&table));
    call.reader.query(&statement, &[]).is_ok().into()
}

/// Sites on both sides of 180 degrees, as Alaska's are, span less the other way round, with an east
/// that passes 180.
pub(super) fn narrowest_extent(reader: &Database, table: &str, extent: Rect) -> Result<Rect> {
    let table = quote_name(table);
    let Rect { mut west, south, mut east, north } = extent;
    if east - west > 180.0 {
        let inner_edges = format!(
            "SELECT min(lon) FILTER (WHERE lon >= 0), max(lon) FILTER (WHERE lon < 0) FROM {table}"
        );
        let edges = &reader.query(&inner_edges, &[])?.rows()?[0];
        if let (Some(first), Some(last)) = (edges[0].as_f64(), edges[1].as_f64())
            && last + 360.0 - first < 0.9 * (east - west)
        {
            (west, east) = (first, last + 360.0);
        }
    }
    Ok(Rect { west, south, east, north })
}

fn describe_column(field: &Field) -> Json {
    let comment = field.comment.as_deref();
    let variable = Variable::new(&field.name, comment);
    json!({
        "name": field.name,
        "type": field.kind.to_string(),
        "label": variable.label,
        "unit": variable.unit,
        "is_key": is_identifier(&field.name),
        "is_variable": field.kind != Type::Text && is_variable(&field.name, field.kind, comment),
    })
}

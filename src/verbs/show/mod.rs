//! `SHOW` and `DESCRIBE`.

use std::collections::BTreeSet;
use std::sync::Arc;

use landql_core::value::Type::{self, Boolean, Float, Integer, Text};
use landql_core::variables::{Variable, is_variable};
use landql_core::words::{axis_name, counted};
use landql_core::{Result, Value};
use landql_engine::exec::{Computed, Plan};
use landql_grammar::ast::Name;
use landql_storage::{ColumnType, TableInfo};

use crate::shards::{Catalog, Shard, Sharded};
use landql_engine::plan::Planner;

fn catalog(planner: &Planner, table: &TableInfo) -> Result<Option<Arc<Catalog>>> {
    planner.snapshot.as_ref().map_or(Ok(None), |snapshot| Catalog::of(snapshot, table))
}

pub(crate) fn tables(planner: &Planner) -> Result<Plan> {
    let row = |info: &TableInfo| {
        let mut indexes = Vec::from_iter(info.indexes().map(|(spec, _)| spec.kind().name()));
        let (mut rows, mut bytes) = (info.rows(), info.bytes() as usize);
        let catalog = catalog(planner, info)?;
        if let Some(catalog) = &catalog {
            let names = catalog.shards.iter().flat_map(|shard| &shard.indexes);
            indexes = BTreeSet::from_iter(names.map(String::as_str)).into_iter().collect();
            rows += catalog.total(|shard| shard.rows);
            bytes += catalog.total(|shard| shard.bytes);
        }
        Ok(vec![
            info.name.as_str().into(),
            (rows as i64).into(),
            (info.columns.len() as i64).into(),
            (info.dimension > 0).then_some(i64::from(info.dimension)).into(),
            (!indexes.is_empty()).then(|| indexes.join(", ")).into(),
            (bytes as i64).into(),
            info.synthetic.into(),
        ])
    };
    let mut tables: Vec<_> =
        planner.snapshot.iter().flat_map(|snapshot| snapshot.tables()).collect();
    tables.sort_by_key(|info| info.name.to_lowercase());
    let columns = [
        ("name", Text),
        ("rows", Integer),
        ("columns", Integer),
        ("dimension", Integer),
        ("indexes", Text),
        ("bytes", Integer),
        ("synthetic", Boolean),
    ];
    Ok(Computed::rows("Tables", &columns, tables.into_iter().map(row).collect::<Result<_>>()?))
}

pub(crate) fn places(planner: &Planner) -> Plan {
    let places = planner.snapshot.iter().flat_map(|snapshot| snapshot.places());
    let rows =
        places.map(|place| vec![place.name.as_str().into(), place.lon.into(), place.lat.into()]);
    Computed::rows("Places", &[("name", Text), ("lon", Float), ("lat", Float)], rows.collect())
}

pub(crate) fn describe(planner: &Planner, name: &Name) -> Result<Plan> {
    let provider = planner.provider(name)?;
    let table = &provider.filter().table;
    let mut rows = Vec::new();
    for column in &table.info().columns {
        let comment = column.comment.as_deref();
        let (kind, variable) = (Type::from(column.kind), Variable::new(&column.name, comment));
        let role = match () {
            () if is_variable(&column.name, kind, comment) => Some("variable"),
            () if variable.role == Some("identifier") => variable.role,
            () if column.name == "lon" || column.name == "lat" => Some("coordinate"),
            () if column.name == "year" => Some("year"),
            () => (landql_core::variables::is_identifier(&column.name)
                && column.kind != ColumnType::Boolean)
                .then_some("identifier"),
        };
        let unit = variable.unit.filter(|_| role == Some("variable") || comment.is_some());
        let label = variable.known.then_some(variable.label);
        rows.push(vec![
            column.name.as_str().into(),
            kind.to_string().into(),
            role.into(),
            unit.into(),
            label.into(),
            variable.category.into(),
            variable.role.filter(|_| role != Some("identifier")).into(),
        ]);
    }
    if let Some(last) = table.dimension().checked_sub(1) {
        let encodings = provider.encodings();
        let stored = match encodings {
            (0, _) => "16 bits an axis".into(),
            (_, 0) => "AlphaEarth's 8-bit codes".into(),
            (lattice, _) => format!(
                "16 bits an axis, and {} in AlphaEarth's 8-bit codes",
                counted(lattice, "row")
            ),
        };
        let about = format!("Axes A00 to {}, stored as {stored}", axis_name(last));
        rows.push(vec![
            "embedding".into(),
            Type::Vector(last + 1).to_string().into(),
            "embedding".into(),
            Value::Null,
            about.into(),
            Value::Null,
            Value::Null,
        ]);
    }
    Ok(Computed::rows(
        "Columns",
        &[
            ("name", Text),
            ("type", Text),
            ("role", Text),
            ("unit", Text),
            ("description", Text),
            ("category", Text),
            ("measures", Text),
        ],
        rows,
    ))
}

pub(crate) fn shards(planner: &Planner, name: &Name) -> Result<Plan> {
    let table = Sharded::named(planner, name)?;
    let row = |shard: &Shard| {
        let extent = shard.extent(table.info());
        vec![
            table.address(shard).path.display().to_string().into(),
            shard.year.into(),
            extent.map(|rect| rect.west).into(),
            extent.map(|rect| rect.south).into(),
            extent.map(|rect| rect.east).into(),
            extent.map(|rect| rect.north).into(),
            (shard.rows as i64).into(),
            (!shard.indexes.is_empty()).then(|| shard.indexes.join(", ")).into(),
            (shard.bytes as i64).into(),
        ]
    };
    let columns = [
        ("path", Text),
        ("year", Integer),
        ("west", Float),
        ("south", Float),
        ("east", Float),
        ("north", Float),
        ("rows", Integer),
        ("indexes", Text),
        ("bytes", Integer),
    ];
    Ok(Computed::rows("Shards", &columns, table.catalog.shards.iter().map(row).collect()))
}

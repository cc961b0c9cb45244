//! `CREATE TABLE AS`.

use arrow::array::{Array, ArrayRef};
use landql_core::value::{Type, floats, numbers, vector_values};
use landql_core::words::UniqueNames;
use landql_core::{Error, Result};
use landql_engine::exec::{Field, Plan, convert};
use landql_geo::Point;
use landql_grammar::ast::{Name, Query};
use landql_storage::{Chunk, Vectors};

use super::Runner;

/// The columns that have the same type in every table.
pub(super) const FIXED: [(&str, Type); 3] =
    [("lon", Type::Float), ("lat", Type::Float), ("year", Type::Integer)];

impl Runner<'_> {
    pub(super) fn create_table(&self, table: &Name, replace: bool, query: &Query) -> Result<()> {
        self.write(|transaction, planner| {
            if !replace && transaction.info(&table.text).is_some() {
                return Err(Error::invalid(format!("there is already a table {}", table.text))
                    .help("replace it with CREATE OR REPLACE TABLE")
                    .at(table.span));
            }
            let plan = planner.query(query)?;
            let embedding = embedding(&plan).map_err(|error| error.at(query.span))?;
            let dimension =
                embedding.and_then(|column| plan.fields[column].kind.dimension()).unwrap_or(0);
            transaction.create_table(&table.text, dimension)?;
            let mut appender = transaction.append(&table.text)?;
            if planner.synthetic.get() {
                appender.mark_synthetic();
            }
            let (mut columns, mut names) = (Vec::new(), UniqueNames::default());
            ["rowid", "embedding"].into_iter().for_each(|name| drop(names.claim(name)));
            for index in plan.visible().into_iter().filter(|&index| Some(index) != embedding) {
                let (name, kind) =
                    stored_as(&plan.fields[index]).map_err(|error| error.at(query.span))?;
                let free = names.claim(name);
                if free != name {
                    self.context.note(format!(
                        "the column {name} is named {free}, as every table has its own {name}"
                    ));
                }
                let stored =
                    landql_storage::ColumnType::of(kind).expect("the only vector is the embedding");
                columns.push((index, appender.column(&free, stored), name, kind));
            }
            let needed = plan.needing(columns.iter().map(|column| column.0).chain(embedding));
            for batch in plan.run(&needed, self.context)? {
                let batch = batch?;
                let values = columns.iter().map(|&(index, id, name, kind)| {
                    Ok((id, checked(name, convert(batch.column(index), kind)?)?))
                });
                let vectors = embedding
                    .map_or(Ok(Vectors::default()), |column| encode(batch.column(column)))?;
                appender.push(Chunk {
                    rows: batch.rows,
                    columns: values.collect::<Result<_>>()?,
                    vectors,
                })?;
            }
            appender.finish()?;
            *transaction.provenance_mut(&table.text)? = planner.provenance();
            for &(index, id, ..) in &columns {
                if let Some(comment) = &plan.fields[index].comment {
                    transaction.comment(&table.text, id, (**comment).clone())?;
                }
            }
            Ok(())
        })
    }
}

/// The column that becomes the table's embedding: the one vector selected, or else the one that `*`
/// carries.
fn embedding(plan: &Plan) -> Result<Option<usize>> {
    let vectors = |hidden| {
        (0..plan.fields.len()).filter(move |&index| {
            plan.fields[index].hidden == hidden && plan.fields[index].kind.dimension().is_some()
        })
    };
    match vectors(false).count() {
        0 | 1 => Ok(vectors(false).chain(vectors(true)).next()),
        count => {
            Err(Error::invalid(format!("a table has one embedding, and this query gives {count}")))
        }
    }
}

/// A column's name and type in the table.
pub(super) fn stored_as(field: &Field) -> Result<(&str, Type)> {
    match FIXED.into_iter().find(|(name, _)| field.is(name)) {
        None => Ok((&field.name, if field.kind == Type::Null { Type::Float } else { field.kind })),
        Some((name, kind)) if kind.common(field.kind) == Some(kind) => Ok((name, kind)),
        Some((name, kind)) => {
            Err(Error::invalid(format!("a table's {name} is {kind}, not {}", field.kind))
                .help("convert it with CAST, or give it another name"))
        }
    }
}

/// A column's values, which must be in range if they are degrees.
pub(super) fn checked(name: &str, values: ArrayRef) -> Result<ArrayRef> {
    let check: fn(f64) -> Result<f64> = match name {
        "lon" => |lon| Point::new(lon, 0.0).map(|point| point.lon),
        "lat" => |lat| Point::new(0.0, lat).map(|point| point.lat),
        _ => return Ok(values),
    };
    let degrees = numbers(&values).into_iter().map(|degrees| {
        check(degrees).map_err(|_| Error::invalid(format!("{degrees} is out of range for {name}")))
    });
    Ok(floats(degrees.collect::<Result<_>>()?, None))
}

fn encode(embeddings: &ArrayRef) -> Result<Vectors> {
    let (axes, dimension) = vector_values(embeddings);
    let mut vectors = Vectors::with_capacity(dimension, embeddings.len());
    if embeddings.null_count() == 0 && axes.chunks(dimension).all(|vector| vectors.push(vector)) {
        return Ok(vectors);
    }
    Err(Error::invalid("a row's embedding is null or has no direction, so it cannot be stored")
        .help("leave such rows out with WHERE norm(embedding) > 0"))
}

//! Gives each row of a table the value of the pixel that its site is in.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Float64Array};
use arrow::compute::kernels::zip::zip;
use arrow::compute::{cast, is_not_null};
use landql_grammar::ast::{Name, same_name};
use landql_storage::{ColumnType, Rows, Table, Watch};
use rayon::prelude::*;

use super::refuse;
use crate::context::Context;
use crate::geo::Point;
use crate::import::layout::{RESERVED, too_many_columns};
use crate::import::{Destination, Imported};
use crate::plan::{MOST_COLUMNS, Options};
use crate::raster::{Piece, Raster, visit};
use crate::value::numbers;
use crate::words::{counted, grouped, numbered};
use crate::{Error, Result, Value};

/// Fails if a table has a column of this name that floats cannot join.
pub(super) fn takes_floats(table: &Table, name: &str) -> Result<()> {
    let Some(column) = table.info().column(name) else { return Ok(()) };
    let bounds = table.overall_bounds(column)?;
    match column.kind {
        ColumnType::Float => Ok(()),
        _ if bounds.min > bounds.max => Ok(()),
        ColumnType::Integer if bounds.max.max(-bounds.min) <= 2_f64.powi(53) => Ok(()),
        _ => Err(Error::invalid(format!(
            "the column {name} of {} cannot hold a raster's numbers",
            table.info().name
        ))),
    }
}

/// The band to read, counted from 0.
fn band_of(raster: &Raster, column: &str, options: &Options) -> Result<usize> {
    let bands = &raster.metadata.bands;
    let named = |name: &str| bands.iter().position(|band| same_name(&band.name, name));
    let expected = format!("a band's name, or a number from 1 to {}", bands.len());
    let given = options.get("band", &expected, |value| match value {
        Value::Text(name) => named(name),
        _ => usize::try_from(value.as_i64()?).ok()?.checked_sub(1).filter(|&b| b < bands.len()),
    })?;
    given.or(named(column)).or((bands.len() == 1).then_some(0)).ok_or_else(|| {
        Error::data(format!("it has {} bands", bands.len()))
            .help("choose one with OPTIONS (band = ...), by its name or its number from 1")
    })
}

pub(super) fn sample(
    rasters: &[Raster],
    column: &Name,
    year: Option<i64>,
    to: &mut Destination,
) -> Result<Imported> {
    let name = column.text.trim();
    let context = to.context;
    refuse(to.options, &["resolution", "embedding"], "does not go with column")?;
    if to.replace || to.transaction.info(to.table).is_none() {
        return Err(Error::invalid(format!(
            "a raster is sampled at the sites that {} has",
            to.table
        ))
        .help("import the table's rows first, and leave out REPLACE"));
    }
    let table = to.transaction.table(to.table)?;
    let info = table.info();
    let is_axis = numbered(name, "A").is_some_and(|axis| axis < table.dimension());
    if is_axis || name.is_empty() || RESERVED.iter().any(|own| same_name(own, name)) {
        return Err(Error::invalid(format!("a raster cannot fill '{name}'")).at(column.span));
    }
    if info.column(name).is_none() && info.columns.len() >= MOST_COLUMNS {
        return Err(too_many_columns());
    }
    takes_floats(&table, name).map_err(|error| error.at(column.span))?;
    let needed = |name| {
        let lacks = || Error::invalid(format!("{} has no {name} to sample a raster by", to.table));
        info.column(name).ok_or_else(lacks)
    };
    let lon = needed("lon")?;
    let lat = needed("lat")?;
    let years = year.map(|_| needed("year")).transpose()?;
    let band =
        |raster: &Raster| band_of(raster, name, to.options).map_err(|e| raster.location.about(e));
    let bands = rasters.iter().map(band).collect::<Result<Vec<_>>>()?;

    let is_scaled =
        rasters.iter().zip(&bands).any(|(raster, &b)| raster.metadata.bands[b].is_scaled());
    let are_whole = !is_scaled && rasters.iter().all(|raster| !raster.level.sample.is_float());
    let old = info.column(name);
    let kind = match are_whole && old.is_none_or(|old| old.kind != ColumnType::Float) {
        true => ColumnType::Integer,
        false => ColumnType::Float,
    };
    let id = to.transaction.column(to.table, name, kind)?;
    let mut filled = 0;
    context.begin(&format!("Sampling {name}"), table.all().blocks().len() as u64);
    for zone in table.zones() {
        let blocks = Vec::from_iter(table.blocks(zone));
        let rows = Rows::of(&blocks);
        let read = |column| table.read(column, &rows).map(|values| numbers(&values));
        let lon = read(lon)?;
        let lat = read(lat)?;
        let years = years.map(read).transpose()?;
        let site = |row: usize| {
            let is_due = years.as_ref().is_none_or(|all| Some(all[row]) == year.map(|y| y as f64));
            (is_due && (lon[row] + lat[row]).is_finite())
                .then(|| Point { lon: lon[row], lat: lat[row] })
        };
        let sites = Vec::from_iter((0..rows.count()).map(site));
        let values = Float64Array::from(values_at(rasters, &bands, &sites, &context.muted())?);
        context.advance(blocks.len() as u64)?;
        if values.null_count() == values.len() {
            continue;
        }
        filled += values.len() - values.null_count();
        let mut values = cast(&(Arc::new(values) as ArrayRef), &kind.data_type())?;
        if let Some(old) = old {
            let old = cast(&table.read(old, &rows)?, &kind.data_type())?;
            values = zip(&is_not_null(&values)?, &values, &old)?;
        }
        to.transaction.refill(&table, zone, &[id], |_| Result::Ok(values.clone()))?;
    }
    if filled == 0 && info.rows() > 0 {
        let error = Error::data(format!("it has no data at any site of {}", to.table));
        return Err(rasters[0].location.about(error));
    }
    if is_scaled {
        context.note("the band's own scale and offset were applied");
    }
    context.note(format!(
        "filled {name} in {} of the {}",
        grouped(filled),
        counted(info.rows(), "row")
    ));
    Ok(Imported { imported: filled, skipped: info.rows() - filled })
}

/// Each site's value in the first raster that has one.
fn values_at(
    rasters: &[Raster],
    bands: &[usize],
    sites: &[Option<Point>],
    context: &Context,
) -> Result<Vec<Option<f64>>> {
    let mut values = vec![None; sites.len()];
    let mut positions = Vec::new();
    let mut crs = None;
    for (raster, band) in rasters.iter().zip(bands) {
        if crs.replace(&raster.grid.crs) != Some(&raster.grid.crs) {
            positions = sites.par_iter().map(|site| raster.projection.position((*site)?)).collect();
        }
        let probes = positions.par_iter().enumerate().filter_map(|(row, at)| {
            let pixel = raster.pixel_at(at.filter(|_| values[row].is_none())?)?;
            Some((raster.level.window_at(pixel), row, pixel))
        });
        let mut probes: Vec<_> = probes.collect();
        probes.par_sort_unstable();
        let groups = Vec::from_iter(probes.chunk_by(|a, b| a.0 == b.0));
        let windows = Vec::from_iter(groups.iter().map(|group| raster.level.window(group[0].0)));
        let bands = std::slice::from_ref(band);
        let pieces = Vec::from_iter(windows.iter().map(|window| Piece { raster, window, bands }));
        visit(
            &pieces,
            context,
            |index, block| {
                Ok(Vec::from_iter(groups[index].iter().map(|&(_, _, [column, row])| {
                    let mut found = None;
                    block.values(*band, row, &(column..column + 1), |_, value| {
                        found = raster.measure(*band, value);
                    });
                    found
                })))
            },
            |index, found| {
                groups[index].iter().zip(found).for_each(|(probe, value)| values[probe.1] = value);
                Ok(())
            },
        )?;
    }
    Ok(values)
}

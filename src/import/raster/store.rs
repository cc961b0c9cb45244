//! Adds the cells of some windows to a table.

use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int16Array};
use landql_storage::{Appender, Chunk, ColumnType, Table, Vectors, Watch};

use super::pool::{self, Waiting};
use super::{Layer, pixels, sample};
use crate::Result;
use crate::import::layout::check_dimension;
use crate::import::tally::Tally;
use crate::import::{Destination, Imported};
use crate::raster::{Piece, Window, stored_bytes, visit};
use crate::words::counted;

/// Windows of this many pixels, on average, are large enough to be stored in their own order.
const ORDERLY: usize = 1 << 15;

pub(in crate::import) struct Job<'a> {
    pub layer: &'a Layer<'a>,
    pub window: Window,
}

impl<'a> Job<'a> {
    /// One for each window of each layer.
    pub fn all(layers: &'a [Layer<'a>]) -> Vec<Self> {
        let of_layer = |layer: &'a Layer<'a>| {
            layer.raster.level.windows().map(move |window| Self { layer, window })
        };
        layers.iter().flat_map(of_layer).collect()
    }

    pub fn piece(&self) -> Piece<'_> {
        Piece { raster: self.layer.raster, window: &self.window, bands: &self.layer.bands.all }
    }
}

/// Rows of one layer.
pub(super) struct Cells {
    pub lon: Vec<f64>,
    pub lat: Vec<f64>,
    pub vectors: Vectors,
    /// One for each of the layer's other bands.
    pub columns: Vec<Float64Array>,
    pub tally: Tally,
}

impl Cells {
    pub fn new(dimension: usize, room: usize) -> Self {
        let vectors = Vectors::with_capacity(dimension, room);
        Self { lon: vec![], lat: vec![], vectors, columns: vec![], tally: Tally::default() }
    }

    /// Says whether it has a direction, and so was added.
    pub fn add_vector(&mut self, vector: &[f32]) -> bool {
        let added = self.vectors.push(vector);
        self.tally.without_vector += usize::from(!added);
        added
    }

    fn append(self, layer: &Layer, appender: &mut Appender, tally: &mut Tally) -> Result<()> {
        let rows = self.lon.len();
        tally.add(Tally { imported: rows, ..self.tally });
        let mut columns: Vec<(u32, ArrayRef)> = Vec::new();
        let names = ["lon", "lat"].into_iter().chain(layer.bands.columns.iter().map(|c| &c.0[..]));
        let values = [self.lon.into(), self.lat.into()].into_iter().chain(self.columns);
        for (name, values) in names.zip(values) {
            columns.push((appender.column(name, ColumnType::Float), Arc::new(values)));
        }
        if let Some(year) = layer.year {
            let years = Int16Array::from_value(year as i16, rows);
            columns.push((appender.column("year", ColumnType::Integer), Arc::new(years)));
        }
        if rows > 0 {
            appender.push(Chunk { rows, columns, vectors: self.vectors })?;
        }
        Ok(())
    }
}

/// Makes the table if need be, for vectors of this dimension.
pub(in crate::import) fn prepare(dimension: usize, to: &mut Destination) -> Result<()> {
    match to.transaction.info(to.table).filter(|_| !to.replace) {
        Some(info) if info.dimension > 0 || info.rows() > 0 => {
            check_dimension(dimension, info.dimension as usize, to.table)?
        }
        _ => to.transaction.create_table(to.table, dimension)?,
    }
    if to.options.flag("index")? == Some(false) {
        to.transaction.append(to.table)?.decline_index();
    }
    Ok(())
}

/// Fails unless a table can hold a layer's vectors and its other bands.
fn check_fit(layer: &Layer, table: &Table, name: &str) -> Result<()> {
    check_dimension(layer.bands.axes.len(), table.info().dimension as usize, name)?;
    layer.bands.columns.iter().try_for_each(|(column, _)| sample::takes_floats(table, column))
}

/// Layers that share cells must be next to each other.
pub(in crate::import) fn store(jobs: &[Job], task: &str, to: &mut Destination) -> Result<Imported> {
    let context = to.context;
    let mut tally = Tally::default();
    let mut waiting = Waiting::default();
    let table = to.transaction.table(to.table)?;
    for Job { layer, .. } in jobs.chunk_by(|a, b| std::ptr::eq(a.layer, b.layer)).map(|all| &all[0])
    {
        check_fit(layer, &table, to.table).map_err(|error| layer.raster.location.about(error))?;
        to.transaction.provenance_mut(to.table)?.add_grid(&layer.grid);
    }
    let mut appender = to.transaction.append(to.table)?;
    let pixels: usize = jobs.iter().map(|job| job.window.pixels()).sum();
    if pixels >= ORDERLY * jobs.len() && jobs.iter().all(|job| job.layer.raster.pooling == 1) {
        appender.keep_order();
    }
    let pieces = Vec::from_iter(jobs.iter().map(Job::piece));
    context.begin(task, stored_bytes(&pieces));
    visit(
        &pieces,
        context,
        |index, block| match jobs[index].layer.raster.pooling {
            1 => Ok(pixels::rows(&jobs[index], block)?.into_iter().map(|c| (c, vec![])).collect()),
            _ => pool::rows(&jobs[index], block),
        },
        |index, done| {
            let layer = jobs[index].layer;
            let mut append = |cells: Cells| cells.append(layer, &mut appender, &mut tally);
            for (cells, parts) in done {
                append(cells)?;
                append(waiting.add(layer, parts)?)?;
            }
            match jobs.get(index + 1).is_some_and(|next| next.layer.shares_cells_with(layer)) {
                true => Ok(()),
                false => append(waiting.flush(layer)?),
            }
        },
    )?;
    appender.finish()?;
    let empty = std::mem::take(&mut tally.without_vector);
    if empty > 0 {
        context.note(format!("skipped {} with no data", counted(empty, "pixel")));
    }
    let counts = tally.report(context);
    Ok(Imported { skipped: counts.skipped + empty, ..counts })
}

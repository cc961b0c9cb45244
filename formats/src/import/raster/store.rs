//! Adds the cells of some windows to a table.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, Float64Array, Int16Array};
use landql_core::words::counted;
use landql_core::{Error, Result};
use landql_storage::{Appender, Chunk, ColumnType, Table, Vectors};

use super::agreement::Agreement;
use super::overlap::Rival;
use super::pool::{self, Sums, Waiting};
use super::repeats::Repeats;
use super::skipped::Skipped;
use super::{Layer, pixels, sample};
use crate::import::layout::check_dimension;
use crate::import::nodata::Surveys;
use crate::import::tally::Tally;
use crate::import::{Destination, Imported};
use crate::raster::{Block, Piece, Window, stored_bytes, visit};

/// Windows of this many pixels, on average, are large enough to be stored in their own order.
const ORDERLY: usize = 1 << 15;

pub(in crate::import) struct Job<'a> {
    pub layer: &'a Layer<'a>,
    pub window: Window,
    /// The layers that may win some of its cells.
    pub rivals: &'a [Rival<'a>],
}

impl<'a> Job<'a> {
    /// One for each window of each layer, where no two layers have the same ground.
    pub fn all(layers: &'a [Layer<'a>]) -> Vec<Self> {
        let of_layer = |layer: &'a Layer<'a>| {
            layer.raster.level.windows().map(move |window| Self { layer, window, rivals: &[] })
        };
        layers.iter().flat_map(of_layer).collect()
    }

    /// Whether the years of its raster can share one decoding of each window. Pooled ones cannot,
    /// as unfinished cells are kept for one layer at a time.
    pub(super) fn may_share_block(&self) -> bool {
        self.layer.raster.decodes_whole_pixels() && self.layer.raster.pooling == 1
    }

    fn shares_block_with(&self, other: &Self) -> bool {
        std::ptr::eq(self.layer.raster, other.layer.raster)
            && self.window == other.window
            && self.may_share_block()
    }

    /// Makes the window's rows, less any that `table` or a rival has.
    fn run(&self, block: &Block, table: &Table) -> Result<Outcome> {
        let repeats = Repeats::find(self, block, table)?;
        let rows = if self.layer.raster.pooling == 1 {
            let slabs = pixels::rows(self, block, &repeats)?;
            slabs.into_iter().map(|cells| (cells, Sums::new())).collect()
        } else {
            pool::rows(self, block, &repeats)?
        };
        Ok(Outcome { rows, with_table: repeats.with_table })
    }

    pub fn piece(&self) -> Piece<'_> {
        Piece { raster: self.layer.raster, window: &self.window, bands: &self.layer.bands.all }
    }
}

/// What a job gives.
struct Outcome {
    /// Runs of finished rows, each with the parts of any cells that reach into other windows.
    rows: Vec<(Cells, Sums)>,
    with_table: Agreement,
}

/// Rows of one layer.
pub(super) struct Cells {
    pub lon: Vec<f64>,
    pub lat: Vec<f64>,
    pub vectors: Vectors,
    /// One for each of the layer's other bands.
    pub columns: Vec<Float64Array>,
    pub tally: Tally,
    pub skipped: Skipped,
}

impl Cells {
    pub fn new(dimension: usize, room: usize) -> Self {
        let vectors = Vectors::with_capacity(dimension, room);
        Self {
            lon: vec![],
            lat: vec![],
            vectors,
            columns: vec![],
            tally: Tally::default(),
            skipped: Skipped::default(),
        }
    }

    /// Says whether it has a direction, and so was added.
    pub fn add_vector(&mut self, vector: &[f32]) -> bool {
        let added = self.vectors.push(vector);
        self.tally.without_vector += usize::from(!added);
        added
    }

    fn append(
        self,
        layer: &Layer,
        appender: &mut Appender,
        tally: &mut Tally,
        skipped: &mut Skipped,
    ) -> Result<()> {
        let rows = self.lon.len();
        tally.add(Tally { imported: rows, ..self.tally });
        skipped.add(self.skipped);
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

/// Layers that share cells must be next to each other. Any sentinels are left in the other bands,
/// whose surveys are returned.
pub(in crate::import) fn store(
    jobs: &[Job],
    task: &str,
    to: &mut Destination,
) -> Result<(Imported, Surveys)> {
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
    let by_block: Vec<&[Job]> = jobs.chunk_by(Job::shares_block_with).collect();
    let pieces: Vec<Piece> = by_block.iter().map(|jobs| jobs[0].piece()).collect();
    context.begin(task, stored_bytes(&pieces));

    let mut skipped = Skipped::default();
    // Each file is judged by itself, so that one of other vectors cannot hide among the rest.
    let mut with_table: HashMap<(&Path, Option<i64>), Agreement> = HashMap::new();
    let mut next_jobs = jobs.iter().skip(1);
    visit(
        &pieces,
        context,
        |index, block| by_block[index].iter().map(|job| job.run(block, &table)).collect(),
        |index, outcomes: Vec<Outcome>| {
            for (Job { layer, .. }, outcome) in by_block[index].iter().zip(outcomes) {
                let file = (layer.raster.location.name(), layer.year);
                with_table.entry(file).or_default().add(outcome.with_table);
                let mut append =
                    |cells: Cells| cells.append(layer, &mut appender, &mut tally, &mut skipped);
                for (cells, parts) in outcome.rows {
                    append(cells)?;
                    append(waiting.add(layer, parts)?)?;
                }
                if !next_jobs.next().is_some_and(|next| next.layer.shares_cells_with(layer)) {
                    append(waiting.flush(layer)?)?;
                }
            }
            Ok(())
        },
    )?;

    let repeats_nearly_all = skipped.in_table > 9 * tally.imported;
    with_table.retain(|_, agreement| agreement.is_contradiction(repeats_nearly_all));
    if let Some((file, _)) = with_table.into_keys().min() {
        return Err(Error::data(format!(
            "{} has some of its pixels already, in the same year or in none, but with other vectors",
            to.table
        ))
        .help(
            "if these are of another year, give it with OPTIONS (year = ...); otherwise import \
            them into another table, or first DELETE the rows that they replace",
        )
        .in_file(file));
    }
    appender.finish()?;

    let empty = std::mem::take(&mut tally.without_vector);
    if empty > 0 {
        context.note(format!("skipped {} with no data", counted(empty, "pixel")));
    }
    let repeated = skipped.report(to.table, context);
    let surveys = std::mem::take(&mut tally.surveys);
    let counts = tally.report(context);
    Ok((Imported { skipped: counts.skipped + empty + repeated, ..counts }, surveys))
}

//! Imports the pixels of GeoTIFFs as rows.
//!
//! The files are put together into [scenes](super::scene), and each scene's bands are sorted into
//! a [set](super::band_sets) for each year. Each set is a [`Layer`], whose windows are then
//! stored, less the cells that [overlap](super::overlap) another's.

use std::collections::BTreeSet;

use landql_core::{Context, Error, Options, Result};
use rayon::prelude::*;

use super::band_sets::{self, BandChoice};
use super::files::RasterFile;
use super::scene::{self, Scene};
use super::{Bands, Extent, Job, Keep, Layer, agreement, fingerprint, overlap, prepare, store};
use crate::import::nodata::Surveys;
use crate::import::{Destination, Imported, SYNTHETIC, alphaearth};
use crate::raster::Raster;

/// An import's layers, in order.
struct Layers<'a> {
    all: Vec<Layer<'a>>,
    /// The index of each one's scene.
    scenes: Vec<usize>,
}

impl<'a> Layers<'a> {
    fn of(
        scenes: &'a [Scene],
        choice: &BandChoice,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        // Pixels are read for each scene, so that is shared out. The notes are put back in order.
        let of_scene = |scene: &'a Scene| {
            let context = context.aside();
            let layers = layers_of(scene, choice, options, &context)?;
            Ok((layers, context.notes()))
        };
        let found: Vec<Result<_>> = scenes.par_iter().map(of_scene).collect();

        let mut this = Self { all: Vec::new(), scenes: Vec::new() };
        for (scene, found) in found.into_iter().enumerate() {
            let (layers, notes) = found?;
            this.all.extend(layers);
            this.scenes.resize(this.all.len(), scene);
            for note in notes {
                context.note(note);
            }
        }
        Ok(this)
    }
}

fn layers_of<'a>(
    scene: &'a Scene,
    choice: &BandChoice,
    options: &Options,
    context: &Context,
) -> Result<Vec<Layer<'a>>> {
    let raster = &scene.raster;
    let sets = band_sets::find(raster, choice, context);
    let sets = sets.map_err(|error| raster.location.about(error))?;
    let is_yearless = options.is_null("year");
    if is_yearless && sets.len() > 1 {
        let error = Error::data("its bands are of several years, so year cannot be NULL")
            .help("choose one year's bands, as in OPTIONS (embedding = '*2024*')");
        return Err(raster.location.about(error));
    }

    let mut layers = Vec::new();
    for set in sets {
        let year = match choice.years[..] {
            _ if is_yearless => None,
            [year] => Some(year),
            _ => set.year.or_else(|| noted_year(scene, context)),
        };
        let bands = Bands::survey(raster, set, options, context)?;
        bands.encoding.note_guess(bands.axes.len(), context);
        layers.push(Layer::new(raster, bands, year, Keep::All));
    }
    Ok(layers)
}

/// The year that a scene's files give, with a note of where it is from.
fn noted_year(scene: &Scene, context: &Context) -> Option<i64> {
    context.note(match scene.year {
        Some(found) => format!(
            "the year {} is taken from the file's {}; OPTIONS (year = ...) sets another",
            found.year,
            found.source.name()
        ),
        None => "no year was found; OPTIONS (year = ...) gives one".into(),
    });
    scene.year.map(|found| found.year)
}

pub(super) fn import(
    files: &[RasterFile],
    rasters: Vec<Raster>,
    extent: Extent,
    to: &mut Destination,
) -> Result<(Imported, Surveys)> {
    let Destination { options, context, .. } = *to;
    let info = to.transaction.info(to.table).filter(|_| !to.replace);
    let known = info.map(|info| info.dimension as usize).filter(|&dimension| dimension > 0);
    let choice = BandChoice::new(options, known)?;
    let scenes = scene::assemble(files, rasters, &choice)?;
    let layers = Layers::of(&scenes, &choice, options, context)?;
    let rivals = overlap::rivals(&layers.all);
    agreement::refuse_contradictions(&layers.all, &rivals, context)?;

    let first = &layers.all[0];
    prepare(first.bands.axes.len(), to).map_err(|error| first.raster.location.about(error))?;
    let mut jobs = Vec::new();
    for ((layer, rivals), &scene) in layers.all.iter().zip(&rivals).zip(&layers.scenes) {
        let file = &files[scenes[scene].files[0]];
        if file.is_neighbour {
            continue;
        }
        let source = (file.input.fingerprint(layer.year)?, layer.grid.step.map(f64::to_bits));
        to.transaction.append(to.table)?.record_source(fingerprint(source));
        if layer.bands.is_alphaearth() && layer.raster.metadata.item(SYNTHETIC).is_none() {
            to.transaction.provenance_mut(to.table)?.add_credit(alphaearth::CREDIT);
        }
        jobs.extend(layer.raster.level.windows().map(|window| Job { layer, window, rivals }));
    }

    // Years that one decoding gives are put side by side, window after window.
    for of_raster in jobs.chunk_by_mut(|a, b| std::ptr::eq(a.layer.raster, b.layer.raster)) {
        if of_raster[0].may_share_block() {
            of_raster.sort_by_key(|job| (job.window.rows.start, job.window.columns.start));
        }
    }

    let before = to.transaction.table(to.table)?;
    let first_rowid = to.transaction.next_rowid(to.table);
    let (counts, mut surveys) = store(&jobs, &format!("Importing into {}", to.table), to)?;
    if extent == Extent::Whole {
        let sentinels = std::mem::take(&mut surveys).judge_for(&before, context)?;
        sentinels.blank_stored(to.transaction, to.table, first_rowid, context)?;
    }
    Ok((counts, surveys))
}

/// For each scene, its files and those of its rivals, which is all that importing it needs.
pub(super) fn divide(
    files: &[RasterFile],
    rasters: Vec<Raster>,
    options: &Options,
    context: &Context,
) -> Result<Vec<Vec<RasterFile>>> {
    let choice = BandChoice::new(options, None)?;
    let scenes = scene::assemble(files, rasters, &choice)?;
    // Whoever imports a scene makes its notes.
    let layers = Layers::of(&scenes, &choice, options, &context.aside())?;

    let mut needed: Vec<BTreeSet<usize>> =
        scenes.iter().map(|scene| scene.files.iter().copied().collect()).collect();
    let rivals = overlap::rivals(&layers.all);
    agreement::refuse_contradictions(&layers.all, &rivals, context)?;
    for (rivals, &scene) in rivals.iter().zip(&layers.scenes) {
        for rival in rivals {
            needed[scene].extend(&scenes[layers.scenes[rival.index]].files);
        }
    }

    let mut portions = Vec::new();
    for (scene, needed) in scenes.iter().zip(needed) {
        let mut portion = Vec::new();
        for index in needed {
            let mut file = files[index].clone();
            file.input = file.input.absolute()?;
            file.is_neighbour = !scene.files.contains(&index);
            portion.push(file);
        }
        portions.push(portion);
    }
    Ok(portions)
}

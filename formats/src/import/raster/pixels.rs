//! Makes a row of each pixel of a window.

use std::ops::Range;

use landql_core::Result;
use landql_geo::{Cover, Point, Rect};
use landql_storage::Vectors;
use landql_storage::codes::NO_CODE;
use rayon::prelude::*;

use super::bands::scaling_of;
use super::repeats::Repeats;
use super::store::{Cells, Job};
use super::variable::survey_of;
use crate::raster::Block;
use landql_storage::codes::decoded;

/// Rows are made in stripes of this many pixels across and down, from left to right. So each
/// block of a segment is a square of ground, each 16 blocks are one too, and nothing needs sorting.
const ACROSS: usize = 16;
const DOWN: usize = 64;

pub(super) fn rows(job: &Job, block: &Block, repeats: &Repeats) -> Result<Vec<Cells>> {
    let rows = &job.window.rows;
    let starts = rows.clone().into_par_iter().step_by(DOWN);
    let slabs = starts.map(|start| slab(job, block, repeats, start..rows.end.min(start + DOWN)));
    slabs.collect::<Vec<_>>().into_iter().collect()
}

/// Whether a pixel has every code, and is not one number throughout, as a filling is.
#[inline]
fn is_sound(codes: &[i8; 64]) -> bool {
    let missing = codes.iter().fold(false, |any, &code| any | (code == NO_CODE));
    !missing && codes.iter().fold(0, |bits, code| bits | (code ^ codes[0])) != 0
}

fn slab(job: &Job, block: &Block, repeats: &Repeats, rows: Range<usize>) -> Result<Cells> {
    let Job { layer, window, .. } = job;
    let (raster, bands, columns) = (layer.raster, &layer.bands, &window.columns);
    let (width, dimension) = (columns.len(), bands.axes.len());
    let mut points: Vec<Point> = Vec::with_capacity(rows.len() * width);
    for row in rows.clone() {
        let mut centres = layer.centres(row as i64);
        for column in columns.clone() {
            points.push(centres.at(column as i64)?);
        }
    }
    let mut codes = vec![[0; 64]; if bands.are_codes { points.len() } else { 0 }];
    for (row, codes) in rows.clone().zip(codes.chunks_mut(width)) {
        block.codes(&bands.axes, row, columns, codes);
    }

    let mut cells = Cells::new(dimension, if bands.are_codes { 0 } else { points.len() });
    let (mut kept, mut picks) = (Vec::with_capacity(codes.len()), Vec::with_capacity(points.len()));
    for left in (0..width).step_by(ACROSS) {
        let stripe = left..width.min(left + ACROSS);
        let corners = || points.chunks(width).flat_map(|row| &row[stripe.clone()]);
        let cover = layer.keep.covers(|| Rect::round(corners()));
        for (down, row) in rows.clone().enumerate().filter(|_| cover != Cover::None) {
            let in_file = columns.start + stripe.start..columns.start + stripe.end;
            let mut vectors = match bands.are_codes {
                true => Vec::new(),
                false => bands.read(raster, block, row, &in_file),
            };
            for (nth, column) in in_file.enumerate() {
                let pixel = down * width + left + nth;
                if cover == Cover::Some && !layer.keep.contains(points[pixel]) {
                    continue;
                }
                if let Some(holder) = repeats.holder([column as i64, row as i64]) {
                    cells.skipped.count(holder);
                    continue;
                }
                let mut judge = |vector: &mut [f32]| {
                    bands.judge(raster, vector, [column, row], &mut cells.tally)
                };
                match codes.get(pixel) {
                    Some(codes) if is_sound(codes) => {
                        kept.push(*codes);
                        picks.push(pixel);
                    }
                    Some(codes) if *codes == [NO_CODE; 64] => cells.tally.without_vector += 1,
                    Some(codes) => drop(judge(&mut decoded(codes))?),
                    None => {
                        let vector = &mut vectors[nth * dimension..][..dimension];
                        if judge(vector)? && cells.add_vector(vector) {
                            picks.push(pixel);
                        }
                    }
                }
            }
        }
    }
    if bands.are_codes {
        cells.vectors = Vectors::from_codes(kept);
    }
    cells.lon = picks.iter().map(|&pixel| points[pixel].lon).collect();
    cells.lat = picks.iter().map(|&pixel| points[pixel].lat).collect();
    for (name, band) in &bands.columns {
        let stored = column(job, block, *band, &rows, &picks);
        let scaling = scaling_of(&raster.metadata.bands[*band]);
        if bands.finds_sentinels {
            let mut survey = survey_of(raster, *band, stored.iter().flatten().copied());
            survey.scale(scaling);
            cells.tally.surveys.add(name, &survey);
        }

        let scaled = |number: f64| scaling.apply(raster.as_written(*band, number));
        cells.columns.push(stored.into_iter().map(|number| number.map(scaled)).collect());
    }
    Ok(cells)
}

/// A band's stored numbers in those pixels of some rows that are picked, where it has data.
fn column(
    Job { layer, window, .. }: &Job,
    block: &Block,
    band: usize,
    rows: &Range<usize>,
    picks: &[usize],
) -> Vec<Option<f64>> {
    let raster = layer.raster;
    let width = window.columns.len();
    let mut stored = vec![None; rows.len() * width];
    for (row, stored) in rows.clone().zip(stored.chunks_mut(width)) {
        block.values(band, row, &window.columns, |at, number| {
            stored[at] = raster.is_data(band, number).then_some(number);
        });
    }
    picks.iter().map(|&pixel| stored[pixel]).collect()
}

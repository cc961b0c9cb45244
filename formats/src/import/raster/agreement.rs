//! Tells a true overlap from another year or another model of the same ground.
//!
//! Only one row is kept where pixels repeat, so repeats that are really other data would be lost.
//! A spread of them is compared first: between two files here, and with the table's rows in
//! [`Repeats`](super::repeats). If most of them differ, the import is refused.

use std::ops::Range;

use landql_core::{Context, Error, Result};
use rayon::prelude::*;

use super::Layer;
use super::overlap::Rival;
use super::repeats::share_pixels;
use crate::raster::{Block, Piece, Raster, Window};
use landql_storage::codes::length;

/// Two encodings of one vector have at least this cosine.
const SAME: f32 = 0.998;

/// Tiles of one model are allowed this cosine at their edges. It can be little less, as two years
/// of unchanged forest have about 0.99.
const CLOSE: f32 = 0.995;

/// So many pixels are compared in each window.
pub(super) const PER_WINDOW: usize = 32;

/// Two files are compared in this many windows' worth of pixels, if they share that many.
const WINDOWS: usize = 4;

/// How some pairs of vectors compare.
#[derive(Clone, Copy, Default)]
pub(super) struct Agreement {
    pub compared: usize,
    same: usize,
    close: usize,
}

impl Agreement {
    pub fn compare(&mut self, first: &[f32], second: &[f32]) {
        let dot: f32 = first.iter().zip(second).map(|(a, b)| a * b).sum();
        let cosine = dot / (length(first) * length(second));
        self.compared += 1;
        self.same += usize::from(cosine >= SAME);
        self.close += usize::from(cosine >= CLOSE);
    }

    pub fn add(&mut self, more: Self) {
        self.compared += more.compared;
        self.same += more.same;
        self.close += more.close;
    }

    /// Whether most of the pairs differ. Where nearly all of the ground is repeated, that is no
    /// tile's edge, and a slight difference counts too.
    pub fn is_contradiction(self, repeats_nearly_all: bool) -> bool {
        let agreeing = if repeats_nearly_all { self.same } else { self.close };
        2 * agreeing < self.compared
    }
}

/// Every index below `count`, in an order of which any start is spread over them all.
pub(super) fn scattered(count: usize) -> impl Iterator<Item = usize> {
    // Steps of the golden ratio leave the most even gaps. One that has no factor in common with
    // the count reaches every index.
    let mut step = (count as f64 * 0.618) as usize + 1;
    while count > 0 && common_factor(step, count) > 1 {
        step += 1;
    }
    (0..count).map(move |nth| (count / 2 + nth * step) % count)
}

fn common_factor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { common_factor(b, a % b) }
}

/// Fails if two layers of one year have other vectors for the pixels that they share.
pub(super) fn refuse_contradictions(
    layers: &[Layer],
    rivals: &[Vec<Rival>],
    context: &Context,
) -> Result<()> {
    let checks = layers.par_iter().zip(rivals).map(|(layer, rivals)| {
        rivals.iter().try_for_each(|rival| refuse_contradiction(rival.layer, layer, context))
    });
    checks.collect::<Vec<_>>().into_iter().collect()
}

fn refuse_contradiction(first: &Layer, second: &Layer, context: &Context) -> Result<()> {
    let Some(shared) = SharedPixels::of(first, second) else { return Ok(()) };
    if !shared.agreement(context)?.is_contradiction(shared.is_nearly_all()) {
        return Ok(());
    }

    let year = first.year.map_or(", and no year".into(), |year| format!(" of {year}"));
    let [first, second] = [first, second].map(|layer| layer.raster.location.name().display());
    let message = format!("{first} and {second} have different vectors for the same pixels{year}");
    Err(Error::data(message).help(
        "if they are different years, import each with its OPTIONS (year = ...); if they are \
        parts of one embedding, say OPTIONS (embedding = '*')",
    ))
}

/// The pixels that two layers on one grid both have.
struct SharedPixels<'a> {
    first: &'a Layer<'a>,
    second: &'a Layer<'a>,
    /// Among the first layer's pixels.
    window: Window,
    /// What the second layer adds to a longitude, as one from 0 to 360 may.
    turn: f64,
}

impl<'a> SharedPixels<'a> {
    fn of(first: &'a Layer<'a>, second: &'a Layer<'a>) -> Option<Self> {
        if !share_pixels(&first.raster.grid, &second.raster.grid)
            || first.bands.axes.len() != second.bands.axes.len()
        {
            return None;
        }
        first.raster.projection.spellings([0.0; 2]).find_map(|[turn, _]| {
            let window = window_in(first.raster, second.raster, &second.whole(), -turn);
            (window.pixels() > 0).then_some(Self { first, second, window, turn })
        })
    }

    /// Whether they are over nine tenths of each layer.
    fn is_nearly_all(&self) -> bool {
        let larger = self.first.whole().pixels().max(self.second.whole().pixels());
        10 * self.window.pixels() > 9 * larger
    }

    fn agreement(&self, context: &Context) -> Result<Agreement> {
        let level = &self.first.raster.level;
        let Window { columns, rows } = &self.window;
        let numbers: Vec<usize> = level.windows_over([columns.clone(), rows.clone()]).collect();

        let mut agreement = Agreement::default();
        for index in scattered(numbers.len()) {
            context.check()?;
            let whole = level.window(numbers[index]);
            let part = Window {
                columns: intersection(&whole.columns, columns),
                rows: intersection(&whole.rows, rows),
            };
            agreement.add(self.agreement_in(&part)?);
            if agreement.compared >= WINDOWS * PER_WINDOW {
                break;
            }
        }
        Ok(agreement)
    }

    /// In a window of the first layer.
    fn agreement_in(&self, window: &Window) -> Result<Agreement> {
        let Self { first, second, turn, .. } = *self;
        let mut agreement = Agreement::default();
        let theirs = window_in(second.raster, first.raster, window, turn);
        if theirs.pixels() == 0 {
            return Ok(agreement);
        }
        let first_block =
            Block::read(Piece { raster: first.raster, window, bands: &first.bands.axes })?;
        let second_block = Block::read(Piece {
            raster: second.raster,
            window: &theirs,
            bands: &second.bands.axes,
        })?;

        let width = window.columns.len();
        for index in scattered(window.pixels()) {
            let pixel = [window.columns.start + index % width, window.rows.start + index / width];
            let [column, row] = pixel_in(second.raster, first.raster, pixel, turn);
            let [column, row] = [column as usize, row as usize];
            if theirs.columns.contains(&column)
                && theirs.rows.contains(&row)
                && let Some(own) = first.bands.vector_at(first.raster, &first_block, pixel)
                && let Some(other) =
                    second.bands.vector_at(second.raster, &second_block, [column, row])
            {
                agreement.compare(&own, &other);
            }
            if agreement.compared == PER_WINDOW {
                break;
            }
        }
        Ok(agreement)
    }
}

/// The column and row in `raster`, or beyond it, of a pixel of `other`.
fn pixel_in(raster: &Raster, other: &Raster, pixel: [usize; 2], turn: f64) -> [i64; 2] {
    let [x, y] = other.grid.centre(pixel.map(|at| at as i64));
    raster.grid.position([x + turn, y]).map(|at| at.floor() as i64)
}

/// The pixels of `raster` that are in a window of `other`.
fn window_in(raster: &Raster, other: &Raster, window: &Window, turn: f64) -> Window {
    let Window { columns, rows } = window;
    let start = pixel_in(raster, other, [columns.start, rows.start], turn);
    let end = pixel_in(raster, other, [columns.end - 1, rows.end - 1], turn);
    let [columns, rows] = [0, 1].map(|axis| {
        let within = |at: i64| at.clamp(0, raster.level.size[axis] as i64) as usize;
        within(start[axis].min(end[axis]))..within(start[axis].max(end[axis]) + 1)
    });
    Window { columns, rows }
}

fn intersection(first: &Range<usize>, second: &Range<usize>) -> Range<usize> {
    first.start.max(second.start)..first.end.min(second.end)
}

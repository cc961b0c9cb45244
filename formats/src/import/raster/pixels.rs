//! Makes a row of each pixel of a window.
//!
//! The window is cut into *slabs* of 64 rows, which are worked on in parallel. Each slab is taken
//! in *stripes* of 16 columns, from left to right. So each block of a table's segment is a square
//! of ground, each 16 blocks are one too, and nothing needs sorting.

use std::ops::Range;

use landql_core::Result;
use landql_geo::{Cover, Point, Rect};
use landql_storage::Vectors;
use landql_storage::codes::{NO_CODE, decoded};
use rayon::prelude::*;

use super::EmbeddingImage;
use super::band_sets::ColumnBand;
use super::bands::scaling_of;
use super::duplicates::DuplicateMask;
use super::rows::CellRows;
use super::variable::survey_of;
use crate::raster::{PixelBuffer, Window};

const SLAB_HEIGHT: usize = 64;
const STRIPE_WIDTH: usize = 16;

/// The rows of each slab, from the top.
pub(super) fn rows(
    image: &EmbeddingImage,
    window: &Window,
    buffer: &PixelBuffer,
    duplicates: &DuplicateMask,
) -> Result<Vec<CellRows>> {
    let tops = window.rows.clone().into_par_iter().step_by(SLAB_HEIGHT);
    let slabs = tops.map(|top| {
        let rows = top..window.rows.end.min(top + SLAB_HEIGHT);
        Slab { image, buffer, columns: &window.columns, rows }.to_rows(duplicates)
    });
    // All the results are collected first, so that the error is always that of the first slab.
    slabs.collect::<Vec<_>>().into_iter().collect()
}

/// Some whole rows of a window. Its pixels are counted stripe by stripe, and within each row by row.
struct Slab<'a> {
    image: &'a EmbeddingImage<'a>,
    buffer: &'a PixelBuffer<'a>,
    columns: &'a Range<usize>,
    rows: Range<usize>,
}

impl Slab<'_> {
    fn to_rows(&self, duplicates: &DuplicateMask) -> Result<CellRows> {
        let Self { image, buffer, columns, .. } = *self;
        let raster = image.raster;
        let bands = &image.bands;
        let width = columns.len();
        let dimension = bands.axes.len();

        // Codes are gathered for the whole slab, and are never decoded if they are sound. Other
        // numbers are read a stripe's row at a time.
        let points = self.centres()?;
        let mut codes = if bands.are_codes { self.codes()? } else { Vec::new() };
        let mut out = CellRows::new(dimension, if bands.are_codes { 0 } else { points.len() });
        let mut kept_pixels = Vec::with_capacity(points.len());

        let height = self.rows.len();
        for left in (0..width).step_by(STRIPE_WIDTH) {
            // Pixels are tested one by one only in a stripe that the clip's edge crosses.
            let stripe = left..width.min(left + STRIPE_WIDTH);
            let stripe_pixels = stripe.start * height..stripe.end * height;
            let cover = image.clip.covers(|| Rect::round(points[stripe_pixels.clone()].iter()));
            if cover == Cover::None {
                continue;
            }

            let stripe_columns = columns.start + stripe.start..columns.start + stripe.end;
            for (down, row) in self.rows.clone().enumerate() {
                let mut vectors = if bands.are_codes {
                    Vec::new()
                } else {
                    bands.read(raster, buffer, row, &stripe_columns)
                };

                for (nth, column) in stripe_columns.clone().enumerate() {
                    let pixel = stripe_pixels.start + down * stripe.len() + nth;
                    if cover == Cover::Some && !image.clip.contains(points[pixel]) {
                        continue;
                    }
                    if let Some(duplicate) = duplicates.get([column as i64, row as i64]) {
                        out.duplicates.count(duplicate);
                        continue;
                    }

                    match codes.get(pixel) {
                        Some(codes) if is_sound(codes) => kept_pixels.push(pixel),
                        Some(codes) if *codes == [NO_CODE; 64] => out.tally.without_vector += 1,
                        // This makes no row either, and is decoded only to be counted or refused.
                        Some(codes) => {
                            bands.decode(
                                raster,
                                &mut decoded(codes),
                                [column, row],
                                &mut out.tally,
                            )?;
                        }
                        None => {
                            let vector = &mut vectors[nth * dimension..][..dimension];
                            if bands.decode(raster, vector, [column, row], &mut out.tally)?
                                && out.push_vector(vector)
                            {
                                kept_pixels.push(pixel);
                            }
                        }
                    }
                }
            }
        }

        if bands.are_codes {
            // The kept pixels are in order, so their codes can close up in place.
            if kept_pixels.len() < codes.len() {
                for (kept, &pixel) in kept_pixels.iter().enumerate() {
                    codes[kept] = codes[pixel];
                }
                codes.truncate(kept_pixels.len());
                codes.shrink_to_fit();
            }
            out.vectors = Vectors::from_codes(codes);
        }
        out.lon = kept_pixels.iter().map(|&pixel| points[pixel].lon).collect();
        out.lat = kept_pixels.iter().map(|&pixel| points[pixel].lat).collect();
        for column in &bands.columns {
            self.add_column(column, &kept_pixels, &mut out)?;
        }
        Ok(out)
    }

    /// A value for each pixel, in their order. `read_row` fills in those of one row of the raster.
    fn by_stripes<T: Copy>(
        &self,
        blank: T,
        mut read_row: impl FnMut(usize, &mut [T]) -> Result<()>,
    ) -> Result<Vec<T>> {
        let height = self.rows.len();
        let mut of_row = vec![blank; self.columns.len()];
        let mut values = vec![blank; of_row.len() * height];
        for (down, row) in self.rows.clone().enumerate() {
            read_row(row, &mut of_row)?;
            let stripes = values.chunks_mut(STRIPE_WIDTH * height);
            for (stripe, part) in stripes.zip(of_row.chunks(STRIPE_WIDTH)) {
                stripe[down * part.len()..][..part.len()].copy_from_slice(part);
            }
        }
        Ok(values)
    }

    fn centres(&self) -> Result<Vec<Point>> {
        self.by_stripes(Point { lon: 0.0, lat: 0.0 }, |row, points| {
            let mut centres = self.image.centres(row as i64);
            for (point, column) in points.iter_mut().zip(self.columns.clone()) {
                *point = centres.at(column as i64)?;
            }
            Ok(())
        })
    }

    fn codes(&self) -> Result<Vec<[i8; 64]>> {
        self.by_stripes([0; 64], |row, codes| {
            self.buffer.codes(&self.image.bands.axes, row, self.columns, codes);
            Ok(())
        })
    }

    /// Adds a band's values in some pixels as a column.
    fn add_column(&self, column: &ColumnBand, pixels: &[usize], out: &mut CellRows) -> Result<()> {
        let raster = self.image.raster;
        let band = column.band;
        let stored = self.stored_numbers(band, pixels)?;
        let scaling = scaling_of(&raster.metadata.bands[band]);

        // A sentinel is known by its stored number, so the survey comes before the scaling.
        if self.image.bands.finds_sentinels {
            let mut survey = survey_of(raster, band, stored.iter().flatten().copied());
            survey.scale(scaling);
            out.tally.surveys.add(&column.name, &survey);
        }

        let scaled = |number: f64| scaling.apply(raster.as_written(band, number));
        out.columns.push(stored.into_iter().map(|number| number.map(scaled)).collect());
        Ok(())
    }

    /// A band's stored numbers in some pixels, where it has data.
    fn stored_numbers(&self, band: usize, pixels: &[usize]) -> Result<Vec<Option<f64>>> {
        let raster = self.image.raster;
        let stored = self.by_stripes(None, |row, stored| {
            self.buffer.for_each_value(band, row, self.columns, |index, number| {
                stored[index] = raster.is_data(band, number).then_some(number);
            });
            Ok(())
        })?;
        Ok(pixels.iter().map(|&pixel| stored[pixel]).collect())
    }
}

/// Whether a pixel has every code, and is not one number throughout, as a filling is.
#[inline(never)]
fn is_sound(codes: &[i8; 64]) -> bool {
    // These folds are vectorised, unless they are inlined. The code for no data is the lowest.
    let lowest = codes.iter().copied().fold(i8::MAX, i8::min);
    let highest = codes.iter().copied().fold(i8::MIN, i8::max);
    lowest != NO_CODE && lowest != highest
}

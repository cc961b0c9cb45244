//! The labels of a spatial join, held in memory with an index of where they are.

use std::sync::Arc;

use arrow::array::AsArray;
use landql_core::{Context, Error, Result};
use landql_geo::join::{PlotIndex, ShapeIndex};
use landql_geo::{Geometry, Point, Rect, centre_of, parse_shape};
use rayon::prelude::*;

use super::nearest::Choices;
use super::pixels::PixelBatch;
use super::{JoinSide, Matching, SpatialJoin};
use crate::batch::Batch;
use crate::expr::Expr;

/// Stands for the centre of a label that has no place.
const NOWHERE: Point = Point { lon: f64::NAN, lat: f64::NAN };

pub(super) struct Labels {
    /// With the columns that were asked for.
    pub rows: Batch,
    pub centres: Vec<Point>,
    index: LabelIndex,
}

enum LabelIndex {
    Shapes(ShapeIndex),
    Plots(Choices),
}

impl Labels {
    pub fn read(join: &SpatialJoin, needed: &[bool], context: &Arc<Context>) -> Result<Self> {
        let side = &join.labels;
        let rows = side.plan.read_whole(&Expr::need(&side.place, needed.to_vec()), context)?;

        let (centres, index) = match &join.matching {
            Matching::Within { buffer_metres, grids } => {
                let shapes = shapes(side, &rows)?;
                let centres = shapes.par_iter().map(centre).collect::<Result<_>>()?;
                let index = ShapeIndex::new(&shapes, *buffer_metres, grids.clone());
                if index.extent().is_none() && shapes.iter().any(Option::is_some) {
                    return Err(no_polygons(join));
                }
                (centres, LabelIndex::Shapes(index))
            }
            Matching::Nearest(reach) => {
                // A plot takes the nearest of the pixels that meet their own conditions in `ON`.
                let mut pixels = join.pixels.clone();
                for condition in join.conditions.iter().filter(|on| join.pixels.has_columns_of(on))
                {
                    pixels.filter(condition);
                }
                let centres = side.sites(&rows)?;
                let plots = PlotIndex::new(centres.clone(), reach.clone());
                (centres, LabelIndex::Plots(Choices::make(plots, pixels, context)?))
            }
        };
        Ok(Self { rows: rows.only(needed), centres, index })
    }

    /// No pixel outside this has a label. `None` if none at all has.
    pub fn extent(&self) -> Option<Rect> {
        match &self.index {
            LabelIndex::Shapes(shapes) => shapes.extent(),
            LabelIndex::Plots(choices) => choices.extent,
        }
    }

    /// Each pair of a pixel and a label that go together by their places, in order.
    pub fn pairs(&self, pixels: &PixelBatch) -> Vec<(u32, u32)> {
        match &self.index {
            LabelIndex::Shapes(shapes) => shapes.pairs(&pixels.sites),
            LabelIndex::Plots(choices) => choices.pairs(pixels),
        }
    }
}

/// Each row's shape, which is a point if the side has only coordinates.
fn shapes(side: &JoinSide, rows: &Batch) -> Result<Vec<Option<Geometry>>> {
    let [shapes] = &side.place[..] else {
        let shape = |site: Point| {
            (site.lon + site.lat).is_finite().then(|| Geometry::Point((site.lon, site.lat).into()))
        };
        return Ok(side.sites(rows)?.into_iter().map(shape).collect());
    };

    let texts = shapes.evaluate(rows)?;
    let texts: Vec<Option<&str>> = texts.as_string::<i32>().iter().collect();
    let parsed: Result<_> =
        texts.par_iter().map(|text| text.map(parse_shape).transpose()).collect();
    parsed.map_err(|error| {
        Error::invalid(format!("in a shape of {}, {}", side.name, error.message()))
    })
}

fn centre(shape: &Option<Geometry>) -> Result<Point> {
    Ok(shape.as_ref().map(centre_of).transpose()?.flatten().unwrap_or(NOWHERE))
}

fn no_polygons(SpatialJoin { pixels, labels, .. }: &SpatialJoin) -> Error {
    Error::invalid(format!("{} has no polygons", labels.name)).help(format!(
        "ON {0} NEAREST {1} gives each point its pixel, and ON {0} WITHIN {1} BUFFER 30 M those round it",
        pixels.name, labels.name
    ))
}

//! GeoTIFF files, on disk or behind a URL, read a window at a time. `tiff` reads their tags.

mod block;
mod codec;
mod geokeys;
mod grid;
mod level;
mod location;
mod metadata;
#[cfg(feature = "remote")]
mod remote;
mod sample;
mod visit;
mod write;
mod zone;

use std::io::{Read, Seek};

use landql_storage::PixelGrid;
use tiff::decoder::Decoder;
use tiff::tags::{ByteOrder, Tag};

pub(crate) use self::block::Block;
pub(crate) use self::grid::{Centres, Projection, Span};
pub(crate) use self::level::{Level, Window};
pub(crate) use self::location::{Location, concurrently};
pub(crate) use self::metadata::{Band, Metadata};
pub(crate) use self::sample::Sample;
pub(crate) use self::visit::{Piece, stored_bytes, visit};
pub(crate) use self::write::{Image, TILE};
pub(crate) use self::zone::Zone;
use crate::context::Context;
use crate::words::rounded;
use crate::{Error, Result};

/// AlphaEarth's code for no data.
pub(crate) const NO_CODE: i8 = -128;

/// The bits of `NewSubfileType`.
const REDUCED: u32 = 1;
const MASK: u32 = 4;

/// The most directories that are looked through for overviews and masks.
const MOST_DIRECTORIES: usize = 128;

/// One file, at its own resolution or at that of one of its overviews.
pub(crate) struct Raster {
    pub location: Location,
    pub level: Level,
    /// Where the level's pixels are.
    pub grid: PixelGrid,
    pub projection: Projection,
    /// How many of those pixels are still to be pooled, each way, for the resolution asked for.
    pub pooling: usize,
    pub no_data: Option<f64>,
    pub metadata: Metadata,
    mask: Option<Level>,
    big_endian: bool,
}

/// What the user has said of a file.
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading<'a> {
    pub crs: Option<&'a str>,
    /// In metres.
    pub resolution: Option<f64>,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::data(format!("it cannot be read as a GeoTIFF, and may be cut short or damaged ({why})"))
}

impl Raster {
    pub fn open(location: Location, reading: Reading, context: &Context) -> Result<Self> {
        let mut header = location.header(context);
        let opened = Self::read(&mut header, location.clone(), reading);
        header.failure.map_or(opened, Err).map_err(|error| location.about(error))
    }

    fn read(header: impl Read + Seek, location: Location, reading: Reading) -> Result<Self> {
        let mut tiff = Decoder::new(header).map_err(damaged)?;
        let big_endian = tiff.byte_order() == ByteOrder::BigEndian;
        let tags = &mut tiff.image_ifd();
        let mut grid = geokeys::read(tags, reading.crs)?;
        let projection = Projection::new(&grid.crs)?;
        let mut level = Level::read(tags)?;
        let mut text = |tag| tags.get_tag_ascii_string(tag).unwrap_or_default();
        let metadata = Metadata::parse(&text(metadata::TAG), level.bands);
        let no_data = text(Tag::GdalNodata).trim().parse().ok().map(|v| level.sample.nearest(v));

        let pixel = grid.step[1].abs() * projection.metres_in_unit();
        let mut pooling = reading.resolution.map_or(Ok(1), |metres| multiple(metres, pixel))?;
        let mut next = tags.directory().next();
        let mut others = Vec::new();
        while let Some(pointer) = next.filter(|_| others.len() < MOST_DIRECTORIES) {
            let directory = tiff.read_directory(pointer).map_err(damaged)?;
            let mut tags = tiff.read_directory_tags(&directory);
            let [kind, width, height] = [Tag::NewSubfileType, Tag::ImageWidth, Tag::ImageLength]
                .map(|tag| tags.get_tag_u32(tag).unwrap_or(0));
            next = directory.next();
            others.push((kind, [width as usize, height as usize], directory));
        }
        // Only if the factor divides the size are an overview's pixels the size that is wanted.
        let overview = others.iter().find(|(kind, size, _)| {
            *kind == REDUCED && size.map(|side| side.saturating_mul(pooling)) == level.size
        });
        if let Some((.., directory)) = overview.filter(|_| pooling > 1) {
            let reduced = Level::read(&mut tiff.read_directory_tags(directory))?;
            if (reduced.bands, reduced.sample) != (level.bands, level.sample) {
                return Err(damaged("an overview's bands are not those of the image"));
            }
            grid.step = grid.step.map(|step| step * pooling as f64);
            (level, pooling) = (reduced, 1);
        }
        let mask = others.iter().find(|(kind, size, _)| kind & MASK != 0 && *size == level.size);
        let mask =
            mask.map(|(.., directory)| Level::read(&mut tiff.read_directory_tags(directory)));
        let mask = mask.transpose()?;
        if mask.as_ref().is_some_and(|mask| !mask.can_mask(&level)) {
            return Err(level::unsupported("its mask is not laid out as its pixels are"));
        }
        Ok(Self { location, level, grid, projection, pooling, no_data, metadata, mask, big_endian })
    }

    /// The column and row of the pixel that holds a position in the file's own system.
    pub fn pixel_at(&self, at: [f64; 2]) -> Option<[usize; 2]> {
        self.projection.spellings(at).find_map(|at| {
            let [column, row] = self.grid.position(at);
            let inside = |at: f64, axis: usize| (0.0..self.level.size[axis] as f64).contains(&at);
            (inside(column, 0) && inside(row, 1)).then_some([column as usize, row as usize])
        })
    }

    /// What a band's stored number stands for, unless it is no data.
    pub fn measure(&self, band: usize, stored: f64) -> Option<f64> {
        let Band { scale, offset, .. } = self.metadata.bands[band];
        // The lowest float marks no data even in files that do not say so.
        let is_data = Some(stored) != self.no_data && stored.abs() < f32::MAX.into();
        let is_narrow = self.level.sample == Sample::F32;
        let written = if is_narrow { landql_storage::as_written(stored as f32) } else { stored };
        is_data.then_some(written * scale + offset)
    }

    /// Whether its pixels are AlphaEarth's published codes, given that so many bands are axes.
    pub fn holds_codes(&self, axes: usize) -> bool {
        self.level.sample == Sample::I8 && axes == 64
    }
}

/// How many pixels make up a resolution.
fn multiple(metres: f64, pixel: f64) -> Result<usize> {
    let ratio = metres / pixel;
    if (1.0..=1e6).contains(&ratio.round()) && (ratio / ratio.round() - 1.0).abs() < 0.005 {
        return Ok(ratio.round() as usize);
    }
    let near = [0.0, 1.0].map(|more| rounded((ratio.floor().max(1.0) + more) * pixel));
    Err(Error::data(format!(
        "a resolution of {metres} m is not a whole number of its {} m pixels",
        rounded(pixel)
    ))
    .help(format!("the nearest are {} m and {} m", near[0], near[1])))
}

//! GeoTIFF files, on disk or behind a URL, read a window at a time. `tiff` reads their tags.

mod block;
mod codec;
mod geokeys;
mod grid;
mod level;
mod location;
mod metadata;
mod placement;
mod plane;
#[cfg(feature = "remote")]
mod remote;
mod sample;
mod sidecar;
mod stack;
mod visit;
mod write;
mod zone;

use std::io::{Read, Seek};
use std::path::Path;

use landql_core::words::rounded;
use landql_core::{Context, Error, Result};
use landql_storage::PixelGrid;
use tiff::decoder::{Decoder, IfdDecoder};
use tiff::tags::{ByteOrder, Tag};

pub use self::block::Block;
pub use self::grid::{Centres, Projection, Span};
pub use self::level::{Level, Window};
pub use self::location::{Location, concurrently};
pub use self::metadata::{Band, Metadata};
pub use self::sample::Sample;
pub use self::sidecar::Sidecars;
use self::stack::Stack;
pub use self::visit::{Piece, stored_bytes, visit};
pub use self::write::{Image, TILE};
pub use self::zone::Zone;

/// The bits of `NewSubfileType`.
const REDUCED: u32 = 1;
const MASK: u32 = 4;

/// The values of `ExtraSamples` for a band that is alpha.
const ALPHA: [u16; 2] = [1, 2];

/// The most directories that are looked through for overviews and masks.
const MOST_DIRECTORIES: usize = 128;

/// One file or a [stack](stack) of them, at its own resolution or at that of one of its overviews.
pub struct Raster {
    pub location: Location,
    pub level: Level,
    /// Where the level's pixels are.
    pub grid: PixelGrid,
    pub projection: Projection,
    /// How many of those pixels are still to be pooled, each way, for the resolution asked for.
    pub pooling: usize,
    /// How many of the file's own pixels make one of the level's, each way.
    pub overview: usize,
    /// Whether the bands' no-data value is the user's, rather than the file's.
    pub has_stated_marker: bool,
    /// It has the bands of the whole stack.
    pub metadata: Metadata,
    mask: Option<Mask>,
    /// The band that masks the others.
    alpha: Option<usize>,
    big_endian: bool,
    stack: Stack,
}

/// An image that is zero where a raster has no data.
struct Mask {
    level: Level,
    /// Where it is, unless in the raster's own file.
    file: Option<Location>,
}

/// What the user has said of a file.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    pub crs: Option<&'a str>,
    /// In metres.
    pub resolution: Option<f64>,
    /// The stored number that marks no data, whatever the file says.
    pub no_data: Option<f64>,
    /// Whether the resolution is to be reached by pooling, even if an overview has it.
    pub ignores_overviews: bool,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::data(format!("it cannot be read as a GeoTIFF, and may be cut short or damaged ({why})"))
}

impl Raster {
    pub fn open(location: Location, reading: Reading, context: &Context) -> Result<Self> {
        Self::open_with(location, &Sidecars::default(), reading, context)
    }

    pub fn open_with(
        location: Location,
        sidecars: &Sidecars,
        reading: Reading,
        context: &Context,
    ) -> Result<Self> {
        let mask = sidecars.mask.as_ref().map(|path| Mask::open(path, context));
        let mask = mask.transpose().map_err(|error| location.about(error))?;
        let mut header = location.header(context);
        let opened = Self::read(&mut header, location.clone(), sidecars, mask, reading);
        header.failure.map_or(opened, Err).map_err(|error| location.about(error))
    }

    fn read(
        header: impl Read + Seek,
        location: Location,
        sidecars: &Sidecars,
        external_mask: Option<Mask>,
        reading: Reading,
    ) -> Result<Self> {
        let mut tiff = Decoder::new(header).map_err(damaged)?;
        let big_endian = tiff.byte_order() == ByteOrder::BigEndian;
        let tags = &mut tiff.image_ifd();
        let mut level = Level::read(tags)?;
        let mut metadata = read_metadata(tags, level.bands);
        let georeferencing = sidecars.read_aux_xml(&mut metadata)?;
        for band in &mut metadata.bands {
            band.no_data =
                reading.no_data.or(band.no_data).map(|value| level.sample.nearest(value));
        }
        let alpha = metadata.bands.iter().position(|band| band.is_alpha);
        let mut grid = placement::read(tags, georeferencing, sidecars, reading.crs)?;
        let projection = Projection::new(&grid.crs)?;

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
        let may_reduce = pooling > 1 && external_mask.is_none() && !reading.ignores_overviews;
        let mut reduction = 1;
        if let Some((.., directory)) = overview.filter(|_| may_reduce) {
            let reduced = Level::read(&mut tiff.read_directory_tags(directory))?;
            if (reduced.bands, reduced.sample) != (level.bands, level.sample) {
                return Err(damaged("an overview's bands are not those of the image"));
            }
            grid.step = grid.step.map(|step| step * pooling as f64);
            reduction = pooling;
            (level, pooling) = (reduced, 1);
        }

        let mask =
            match others.iter().find(|(kind, size, _)| kind & MASK != 0 && *size == level.size) {
                Some((.., directory)) => {
                    let level = Level::read(&mut tiff.read_directory_tags(directory))?;
                    Some(Mask { level, file: None })
                }
                None => external_mask,
            };
        if mask.as_ref().is_some_and(|mask| !mask.level.can_mask(&level)) {
            return Err(level::unsupported("its mask is not one band of its own size"));
        }
        let stack = Stack::default();
        Ok(Self {
            location,
            level,
            grid,
            projection,
            pooling,
            overview: reduction,
            has_stated_marker: reading.no_data.is_some(),
            metadata,
            mask,
            alpha,
            big_endian,
            stack,
        })
    }

    /// The column and row of the pixel that holds a position in the file's own system.
    pub fn pixel_at(&self, at: [f64; 2]) -> Option<[usize; 2]> {
        self.projection.spellings(at).find_map(|at| {
            let [column, row] = self.grid.position(at);
            let inside = |at: f64, axis: usize| (0.0..self.level.size[axis] as f64).contains(&at);
            (inside(column, 0) && inside(row, 1)).then_some([column as usize, row as usize])
        })
    }

    /// Whether a band's stored number is a measurement.
    pub fn is_data(&self, band: usize, stored: f64) -> bool {
        // The lowest float marks no data even in files that do not say so.
        Some(stored) != self.metadata.bands[band].no_data && stored.abs() < f32::MAX.into()
    }

    /// A band's stored number as its author would write it: 6.3, and not the float32 nearest to that.
    pub fn as_written(&self, band: usize, stored: f64) -> f64 {
        match self.sample_of(band) {
            Sample::F32 => landql_storage::as_written(stored as f32),
            _ => stored,
        }
    }

    /// Every band but an alpha band. GDAL calls the last of any four bands of bytes alpha, so that
    /// one is counted too.
    pub fn data_bands(&self) -> Vec<usize> {
        let bands = &self.metadata.bands;
        (0..bands.len()).filter(|&band| !bands[band].is_alpha || bands.len() == 4).collect()
    }
}

impl Mask {
    /// From a `.msk` file.
    fn open(path: &Path, context: &Context) -> Result<Self> {
        let file = Location::on_disk(path.into());
        let tiff = Decoder::new(file.header(context)).map_err(damaged);
        let level = tiff.and_then(|mut tiff| Level::read(&mut tiff.image_ifd()));
        let level = level.map_err(|error| file.about(error))?;
        Ok(Self { level, file: Some(file) })
    }
}

/// What a file's own tags say of its bands.
fn read_metadata(tags: &mut IfdDecoder, bands: usize) -> Metadata {
    let mut text = |tag| tags.get_tag_ascii_string(tag).unwrap_or_default();
    let mut metadata = Metadata::parse(&text(metadata::TAG), bands);
    let no_data = text(Tag::GdalNodata).trim().parse().ok();
    for band in &mut metadata.bands {
        band.no_data = no_data;
    }

    // The extra samples are the last bands.
    let extras = tags.get_tag_u16_vec(Tag::ExtraSamples).unwrap_or_default();
    for (band, extra) in metadata.bands.iter_mut().rev().zip(extras.iter().rev()) {
        band.is_alpha |= ALPHA.contains(extra);
    }
    metadata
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

//! Writes a tiled, north-up GeoTIFF of floats, with a plane for each band and NaN for nodata.
//!
//! Tiles are filled and deflated in parallel, a batch at a time. The tags follow them.

use std::io::{self, BufWriter, Seek, Write};

use flate2::write::ZlibEncoder;
use landql_core::{Context, Error, Result};
use landql_storage::PixelGrid;
use rayon::prelude::*;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind};
use tiff::tags::{Tag, Type};
use tiff::{TiffError, TiffResult};

use super::geokeys::KeyDirectory;
use super::metadata::GDAL_METADATA_TAG;
use super::{GdalMetadata, SampleType};

pub(crate) const TILE_SIDE: usize = 256;

/// Tiles that are compressed at a time.
const BATCH_TILES: usize = 64;

/// Beyond this many bytes of pixels, the file is a BigTIFF, as 32-bit offsets might not do.
const MAX_CLASSIC_BYTES: usize = 3 << 30;

pub(crate) struct OutputRaster<'a> {
    /// Its rows run south, from its origin.
    pub grid: PixelGrid,
    /// Columns and rows.
    pub size: [usize; 2],
    pub sample_type: SampleType,
    pub metadata: GdalMetadata,
    /// The numbers of the tiles that hold any data, counted row by row.
    pub tiles: Vec<usize>,
    /// Given a band and an index into `tiles`, writes that tile's values over NaNs.
    pub fill: &'a (dyn Fn(usize, usize, &mut [f64]) + Sync),
}

/// Where a tile is in the file.
#[derive(Clone, Copy)]
struct StoredTile {
    offset: u64,
    length: u32,
}

impl OutputRaster<'_> {
    pub fn write(&self, out: &mut dyn Write, context: &Context) -> Result<()> {
        let tile_bytes = TILE_SIDE * TILE_SIDE * self.sample_type.bytes();
        let is_big = self.tiles.len() * self.metadata.bands.len() * tile_bytes > MAX_CLASSIC_BYTES;

        // The encoder goes back to fill in offsets, which the destination cannot do.
        let mut draft = BufWriter::new(tempfile::tempfile()?);
        if is_big {
            self.encode(TiffEncoder::new_big(&mut draft).map_err(io_error)?, is_big, context)?;
        } else {
            self.encode(TiffEncoder::new(&mut draft).map_err(io_error)?, is_big, context)?;
        }

        draft.rewind()?;
        io::copy(draft.get_mut(), out)?;
        Ok(())
    }

    fn encode<W: Write + Seek, K: TiffKind>(
        &self,
        mut encoder: TiffEncoder<W, K>,
        is_big: bool,
        context: &Context,
    ) -> Result<()> {
        let keys = KeyDirectory::new(&self.grid.crs)?;
        let mut directory = encoder.image_directory().map_err(io_error)?;
        let tiles = self.write_tiles(&mut directory, context)?;

        write_tile_tags(&mut directory, &tiles, is_big).map_err(io_error)?;
        write_key_tags(&mut directory, &keys).map_err(io_error)?;
        self.write_image_tags(&mut directory).map_err(io_error)?;
        directory.finish().map_err(io_error)
    }

    /// Returns where each tile is, by band, row and column.
    fn write_tiles<W: Write + Seek, K: TiffKind>(
        &self,
        directory: &mut DirectoryEncoder<W, K>,
        context: &Context,
    ) -> Result<Vec<StoredTile>> {
        let mut store = |bytes: Vec<u8>| -> Result<StoredTile> {
            let offset = directory.write_data(&bytes[..]).map_err(io_error)?;
            Ok(StoredTile { offset, length: bytes.len() as u32 })
        };
        let bands = self.metadata.bands.len();
        let tiles_per_band = self.size[0].div_ceil(TILE_SIDE) * self.size[1].div_ceil(TILE_SIDE);

        // Tiles without data share one copy.
        let empty = store(self.compress_tile(|_| ())?)?;
        let mut stored = vec![empty; bands * tiles_per_band];

        let to_write: Vec<(usize, usize)> = (0..self.tiles.len())
            .flat_map(|tile| (0..bands).map(move |band| (band, tile)))
            .collect();
        for batch in to_write.chunks(BATCH_TILES) {
            context.check()?;
            let compressed = batch
                .par_iter()
                .map(|&(band, tile)| self.compress_tile(|values| (self.fill)(band, tile, values)));
            let compressed: Vec<Vec<u8>> = compressed.collect::<io::Result<_>>()?;
            for (&(band, tile), bytes) in batch.iter().zip(compressed) {
                stored[band * tiles_per_band + self.tiles[tile]] = store(bytes)?;
            }
        }
        Ok(stored)
    }

    fn compress_tile(&self, fill: impl Fn(&mut [f64])) -> io::Result<Vec<u8>> {
        let mut values = vec![f64::NAN; TILE_SIDE * TILE_SIDE];
        fill(&mut values);
        let bytes: Vec<u8> = match self.sample_type {
            SampleType::F32 => {
                values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect()
            }
            _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        };

        let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(3));
        encoder.write_all(&bytes)?;
        encoder.finish()
    }

    fn write_image_tags<W: Write + Seek, K: TiffKind>(
        &self,
        directory: &mut DirectoryEncoder<W, K>,
    ) -> TiffResult<()> {
        let bands = self.metadata.bands.len();
        directory.write_tag(Tag::ImageWidth, self.size[0] as u32)?;
        directory.write_tag(Tag::ImageLength, self.size[1] as u32)?;
        for (tag, value, count) in [
            (Tag::TileWidth, TILE_SIDE, 1),
            (Tag::TileLength, TILE_SIDE, 1),
            (Tag::SamplesPerPixel, bands, 1),
            (Tag::BitsPerSample, 8 * self.sample_type.bytes(), bands),
            // Floats, deflated, a plane for each band, and no meaning as colour.
            (Tag::SampleFormat, 3, bands),
            (Tag::Compression, 8, 1),
            (Tag::PlanarConfiguration, 2, 1),
            (Tag::PhotometricInterpretation, 1, 1),
            (Tag::ExtraSamples, 0, bands - 1),
        ] {
            if count > 0 {
                directory.write_tag(tag, &vec![value as u16; count][..])?;
            }
        }

        let PixelGrid { origin: [x, y], step: [width, height], .. } = self.grid;
        directory.write_tag(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, x, y, 0.0][..])?;
        directory.write_tag(Tag::ModelPixelScaleTag, &[width, -height, 0.0][..])?;
        directory.write_tag(Tag::GdalNodata, "nan")?;

        // GDAL reads this as UTF-8, which `write_tag` would refuse.
        let xml = self.metadata.to_xml() + "\0";
        let entry = directory.write_entry_bytes(Type::ASCII, xml.as_bytes())?;
        let mut extra = tiff::Directory::empty();
        extra.extend([(GDAL_METADATA_TAG, entry)]);
        directory.extend_from(&extra);
        Ok(())
    }
}

fn write_tile_tags<W: Write + Seek, K: TiffKind>(
    directory: &mut DirectoryEncoder<W, K>,
    tiles: &[StoredTile],
    is_big: bool,
) -> TiffResult<()> {
    if is_big {
        let offsets: Vec<u64> = tiles.iter().map(|tile| tile.offset).collect();
        directory.write_tag(Tag::TileOffsets, &offsets[..])?;
    } else {
        let offsets: Vec<u32> = tiles.iter().map(|tile| tile.offset as u32).collect();
        directory.write_tag(Tag::TileOffsets, &offsets[..])?;
    }
    let lengths: Vec<u32> = tiles.iter().map(|tile| tile.length).collect();
    directory.write_tag(Tag::TileByteCounts, &lengths[..])
}

fn write_key_tags<W: Write + Seek, K: TiffKind>(
    directory: &mut DirectoryEncoder<W, K>,
    keys: &KeyDirectory,
) -> TiffResult<()> {
    directory.write_tag(Tag::GeoKeyDirectoryTag, &keys.entries()[..])?;
    let doubles = keys.doubles();
    if !doubles.is_empty() {
        directory.write_tag(Tag::GeoDoubleParamsTag, &doubles[..])?;
    }
    Ok(())
}

fn io_error(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) => error.into(),
        error => io::Error::other(error).into(),
    }
}

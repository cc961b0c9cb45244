//! Writes a tiled, north-up GeoTIFF of floats.

use std::io::{self, BufWriter, Seek, Write};

use flate2::write::ZlibEncoder;
use landql_core::{Context, Error, Result};
use landql_storage::PixelGrid;
use rayon::prelude::*;
use tiff::TiffResult;
use tiff::encoder::{DirectoryEncoder, TiffEncoder, TiffKind};
use tiff::tags::{Tag, Type};

use super::{Metadata, Sample, geokeys, metadata};

/// The side of a tile.
pub const TILE: usize = 256;

/// Tiles that are compressed at a time.
const BATCH: usize = 64;

pub struct Image<'a> {
    /// Its rows run south, from its origin.
    pub grid: PixelGrid,
    /// Columns and rows.
    pub size: [usize; 2],
    pub sample: Sample,
    pub metadata: Metadata,
    /// The tiles that hold any data, by row and then column.
    pub tiles: Vec<usize>,
    /// Given a band and an index into `tiles`, writes that tile's values over NaNs.
    pub fill: &'a (dyn Fn(usize, usize, &mut [f64]) + Sync),
}

fn failed(error: tiff::TiffError) -> Error {
    match error {
        tiff::TiffError::IoError(error) => error.into(),
        error => io::Error::other(error).into(),
    }
}

impl Image<'_> {
    pub fn write(&self, out: &mut dyn Write, context: &Context) -> Result<()> {
        // The encoder goes back to fill in offsets, which the destination cannot do.
        let mut draft = BufWriter::new(tempfile::tempfile()?);
        let bytes =
            self.tiles.len() * self.metadata.bands.len() * TILE * TILE * self.sample.bytes();
        match bytes > 3 << 30 {
            true => self.encode(TiffEncoder::new_big(&mut draft).map_err(failed)?, true, context),
            false => self.encode(TiffEncoder::new(&mut draft).map_err(failed)?, false, context),
        }?;
        draft.rewind()?;
        Ok(io::copy(draft.get_mut(), out).map(drop)?)
    }

    fn compressed(&self, fill: impl Fn(&mut [f64])) -> io::Result<Vec<u8>> {
        let mut values = vec![f64::NAN; TILE * TILE];
        fill(&mut values);
        let bytes: Vec<u8> = match self.sample {
            Sample::F32 => values.iter().flat_map(|&value| (value as f32).to_le_bytes()).collect(),
            _ => values.iter().flat_map(|value| value.to_le_bytes()).collect(),
        };
        let mut encoder = ZlibEncoder::new(Vec::new(), flate2::Compression::new(3));
        encoder.write_all(&bytes)?;
        encoder.finish()
    }

    fn encode<W: Write + Seek, K: TiffKind>(
        &self,
        mut encoder: TiffEncoder<W, K>,
        big: bool,
        context: &Context,
    ) -> Result<()> {
        let (keys, doubles) = geokeys::write(&self.grid.crs)?;
        let mut directory = encoder.image_directory().map_err(failed)?;
        let mut store = |bytes: Vec<u8>| {
            Result::Ok((directory.write_data(&bytes[..]).map_err(failed)?, bytes.len() as u32))
        };
        // Tiles without data share one copy.
        let bands = self.metadata.bands.len();
        let all = self.size.map(|side| side.div_ceil(TILE));
        let mut extents = vec![store(self.compressed(|_| ())?)?; bands * all[0] * all[1]];
        let count = self.tiles.len() * bands;
        for start in (0..count).step_by(BATCH) {
            context.check()?;
            let batch = start..count.min(start + BATCH);
            let tiles = batch
                .clone()
                .into_par_iter()
                .map(|at| self.compressed(|values| (self.fill)(at % bands, at / bands, values)));
            for (at, bytes) in batch.zip(tiles.collect::<io::Result<Vec<_>>>()?) {
                extents[at % bands * all[0] * all[1] + self.tiles[at / bands]] = store(bytes)?;
            }
        }
        let (offsets, lengths): (Vec<u64>, Vec<u32>) = extents.into_iter().unzip();
        let finish = || {
            let narrow = || Vec::from_iter(offsets.iter().map(|&offset| offset as u32));
            match big {
                true => directory.write_tag(Tag::TileOffsets, &offsets[..]),
                false => directory.write_tag(Tag::TileOffsets, &narrow()[..]),
            }?;
            directory.write_tag(Tag::TileByteCounts, &lengths[..])?;
            directory.write_tag(Tag::GeoKeyDirectoryTag, &keys[..])?;
            if !doubles.is_empty() {
                directory.write_tag(Tag::GeoDoubleParamsTag, &doubles[..])?;
            }
            self.describe(&mut directory)?;
            directory.finish()
        };
        finish().map_err(failed)
    }

    fn describe<W: Write + Seek, K: TiffKind>(
        &self,
        directory: &mut DirectoryEncoder<W, K>,
    ) -> TiffResult<()> {
        let bands = self.metadata.bands.len();
        directory.write_tag(Tag::ImageWidth, self.size[0] as u32)?;
        directory.write_tag(Tag::ImageLength, self.size[1] as u32)?;
        for (tag, value, count) in [
            (Tag::TileWidth, TILE, 1),
            (Tag::TileLength, TILE, 1),
            (Tag::SamplesPerPixel, bands, 1),
            (Tag::BitsPerSample, 8 * self.sample.bytes(), bands),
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
        let mut more = tiff::Directory::empty();
        more.extend([(metadata::TAG, directory.write_entry_bytes(Type::ASCII, xml.as_bytes())?)]);
        directory.extend_from(&more);
        Ok(())
    }
}

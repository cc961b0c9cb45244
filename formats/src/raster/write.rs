//! Writes a [`Pyramid`] as a cloud-optimised GeoTIFF: north-up, deflated, a plane for each band.
//!
//! The directories come first. The tiles follow from the smallest overview to the full resolution,
//! each between its length and a repeat of its last four bytes, as GDAL lays them out.

use std::io::Write;
use std::ops::Range;

use landql_core::{Context, Result};
use landql_storage::PixelGrid;
use tiff::tags::Tag;

use super::directory::{Directory, TiffKind, encode_header};
use super::geokeys::KeyDirectory;
use super::metadata::GDAL_METADATA_TAG;
use super::pyramid::{Pyramid, TILE_PIXELS, TILE_SIDE};
use super::{SampleType, aux_xml};

/// Not every reader knows of sparse files, so a level's tiles without data are left out only if
/// there are more than this.
const MAX_EMPTY_TILES: usize = 1 << 10;

/// The bytes before a tile, and those after it.
const FRAME_BYTES: u64 = 4;

/// Where each tile of a level is in the spill, unless it is left out.
type LevelTiles = Vec<Option<Range<u64>>>;

impl Pyramid {
    /// `grid` has its origin at the first pixel, and its rows run south. Returns the text of the
    /// `.aux.xml`, if there is anything that the tags cannot say.
    pub fn write(
        &self,
        grid: &PixelGrid,
        out: &mut dyn Write,
        context: &Context,
    ) -> Result<Option<String>> {
        let keys = KeyDirectory::new(&grid.crs)?;
        self.build_overviews(context)?;
        let tiles = self.tiles_to_write()?;

        let mut directories: Vec<Directory> =
            self.levels.iter().map(|level| self.image_directory(level.size)).collect();
        self.describe_raster(&mut directories[0], grid, keys.as_ref());
        for overview in &mut directories[1..] {
            overview.longs(Tag::NewSubfileType, &[1]);
        }
        out.write_all(&header(&mut directories, &tiles))?;

        for range in tiles.iter().rev().flatten().flatten() {
            context.check()?;
            let bytes = self.spill.read(range)?;
            out.write_all(&(bytes.len() as u32).to_le_bytes())?;
            out.write_all(&bytes)?;
            out.write_all(&bytes[bytes.len() - FRAME_BYTES as usize..])?;
        }

        let crs_without_keys = keys.is_none().then_some(grid.crs.as_str());
        if crs_without_keys.is_some() {
            context.note(
                "a GeoTIFF's tags cannot hold this reference system, so keep the .aux.xml with it",
            );
        }
        Ok(aux_xml::describe(&self.metadata.bands, crs_without_keys))
    }

    fn tiles_to_write(&self) -> Result<Vec<LevelTiles>> {
        let empty = self.spill.append(&self.deflate(&vec![f64::NAN; TILE_PIXELS])?)?;
        let mut levels = Vec::new();
        for level in &self.levels {
            let mut tiles = level.deflated_tiles(self.metadata.bands.len());
            if tiles.iter().filter(|tile| tile.is_none()).count() <= MAX_EMPTY_TILES {
                for tile in &mut tiles {
                    tile.get_or_insert(empty.clone());
                }
            }
            levels.push(tiles);
        }
        Ok(levels)
    }

    /// The tags that every level has.
    fn image_directory(&self, [width, height]: [usize; 2]) -> Directory {
        const DEFLATE: u16 = 8;
        const ONE_PLANE: u16 = 1;
        const PLANE_FOR_EACH_BAND: u16 = 2;
        const GREY: u16 = 1;
        const PALETTE: u16 = 3;

        let bands = self.metadata.bands.len();
        let bits = 8 * self.sample_type.bytes() as u16;
        let planes = if bands == 1 { ONE_PLANE } else { PLANE_FOR_EACH_BAND };
        let colours = self.colour_table();

        let mut directory = Directory::default();
        directory.longs(Tag::ImageWidth, &[width as u32]);
        directory.longs(Tag::ImageLength, &[height as u32]);
        directory.shorts(Tag::TileWidth, &[TILE_SIDE as u16]);
        directory.shorts(Tag::TileLength, &[TILE_SIDE as u16]);
        directory.shorts(Tag::SamplesPerPixel, &[bands as u16]);
        directory.shorts(Tag::BitsPerSample, &vec![bits; bands]);
        directory.shorts(Tag::SampleFormat, &vec![self.sample_type.format(); bands]);
        directory.shorts(Tag::ExtraSamples, &vec![0; bands - 1]);
        directory.shorts(Tag::Compression, &[DEFLATE]);
        directory.shorts(Tag::PlanarConfiguration, &[planes]);
        directory.text(Tag::GdalNodata, &self.nodata.to_string().to_lowercase());

        let meaning = if colours.is_some() { PALETTE } else { GREY };
        directory.shorts(Tag::PhotometricInterpretation, &[meaning]);
        directory.shorts(Tag::ColorMap, &colours.unwrap_or_default());
        directory
    }

    /// The red of every number that can be stored, then the green, and then the blue. A TIFF can
    /// have them only for a single band of 8 or 16 bits.
    fn colour_table(&self) -> Option<Vec<u16>> {
        let ([band], SampleType::U8 | SampleType::U16) =
            (&self.metadata.bands[..], self.sample_type)
        else {
            return None;
        };

        let entries = 1 << (8 * self.sample_type.bytes());
        let mut table = vec![0; 3 * entries];
        for class in &band.classes {
            for (channel, level) in class.colour.into_iter().enumerate() {
                table[channel * entries + class.code as usize] = u16::from(level) * 257;
            }
        }
        Some(table)
    }

    /// Adds the tags that only the full resolution has.
    fn describe_raster(
        &self,
        directory: &mut Directory,
        grid: &PixelGrid,
        keys: Option<&KeyDirectory>,
    ) {
        let PixelGrid { origin: [x, y], step: [width, height], .. } = *grid;
        directory.doubles(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, x, y, 0.0]);
        directory.doubles(Tag::ModelPixelScaleTag, &[width, -height, 0.0]);
        directory.text(GDAL_METADATA_TAG, &self.metadata.to_xml());
        if let Some(keys) = keys {
            directory.shorts(Tag::GeoKeyDirectoryTag, &keys.entries());
            directory.doubles(Tag::GeoDoubleParamsTag, &keys.doubles());
        }
    }
}

/// The start of the file, with each tile's place in the rest.
fn header(directories: &mut [Directory], tiles: &[LevelTiles]) -> Vec<u8> {
    let mut encode = |kind| {
        // The header is as long whatever the offsets are, so a trial shows where the tiles start.
        place_tiles(directories, tiles, 0, kind);
        let start = encode_header(directories, kind).len() as u64;
        let end = place_tiles(directories, tiles, start, kind);
        (encode_header(directories, kind), end)
    };

    let (classic, file_bytes) = encode(TiffKind::Classic);
    if file_bytes <= u32::MAX.into() { classic } else { encode(TiffKind::Big).0 }
}

/// Gives each directory the offsets and lengths of its tiles. Returns where the last tile ends.
fn place_tiles(
    directories: &mut [Directory],
    tiles: &[LevelTiles],
    start: u64,
    kind: TiffKind,
) -> u64 {
    let mut end = start;
    for (directory, tiles) in directories.iter_mut().zip(tiles).rev() {
        let mut offsets = vec![0; tiles.len()];
        let mut lengths = vec![0; tiles.len()];
        for (index, tile) in tiles.iter().enumerate() {
            let Some(range) = tile else { continue };
            let length = range.end - range.start;
            offsets[index] = end + FRAME_BYTES;
            lengths[index] = length as u32;
            end += length + 2 * FRAME_BYTES;
        }
        directory.offsets(Tag::TileOffsets, &offsets, kind);
        directory.longs(Tag::TileByteCounts, &lengths);
    }
    end
}

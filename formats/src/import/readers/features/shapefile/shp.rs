//! Reads the shapes of a `.shp` file, without their heights and measures.
//!
//! After a header come the records, each a number, a length and a shape. A program that edits a
//! shape may write it again at the end, so the `.shx` has the last word on where each one is.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};

use geo::{Geometry, LineString};
use landql_core::{Error, Result};
use shapefile::header::Header;
use shapefile::record::traits::HasXY;
use shapefile::{PolygonRing, ReadableShape, Shape};

use super::rings;
use crate::import::input::{Input, LocalFile, unreadable};
use crate::import::readers::features::{Parsed, to_wkb};

/// The header of both files, and that of each record, which is as long as an entry of the index.
const HEADER_BYTES: usize = 100;
const RECORD_HEADER_BYTES: usize = 8;

pub(super) struct Shp {
    file: LocalFile,
    length: u64,
    /// Where each record starts.
    offsets: Vec<u64>,
    pub could_be_in_degrees: bool,
}

fn damaged(why: impl std::fmt::Display) -> Error {
    Error::data(format!(
        "it cannot be read as a Shapefile, and may be cut short or damaged ({why})"
    ))
}

/// Offsets and lengths are counted in words of 16 bits.
fn bytes_in(words: &[u8]) -> u64 {
    2 * u64::from(u32::from_be_bytes([words[0], words[1], words[2], words[3]]))
}

impl Shp {
    pub fn open(input: &Input) -> Result<Self> {
        let file = input.local()?;
        let mut reader = BufReader::new(File::open(&file.path)?);
        let header = Header::read_from(&mut reader).map_err(damaged)?;

        let length = 2 * header.file_length.max(0) as u64;
        if length > reader.get_ref().metadata()?.len() {
            return Err(damaged("it is shorter than its header says"));
        }
        let offsets = match input.sidecar("shx")? {
            Some(index) => offsets_in_index(&index)?,
            None => offsets_by_walking(&mut reader, length).map_err(damaged)?,
        };

        let corners = [header.bbox.min, header.bbox.max];
        let is_projected = corners.iter().any(|corner| corner.x.abs().max(corner.y.abs()) > 361.0);
        let could_be_in_degrees = offsets.is_empty() || !is_projected;
        Ok(Self { file, length, offsets, could_be_in_degrees })
    }

    pub fn count(&self) -> usize {
        self.offsets.len()
    }

    pub fn records(&self) -> Result<Records<'_>> {
        let reader = BufReader::with_capacity(1 << 16, File::open(&self.file.path)?);
        Ok(Records { shp: self, reader, position: 0, record: Vec::new() })
    }
}

fn offsets_in_index(index: &Input) -> Result<Vec<u64>> {
    let mut bytes = Vec::new();
    index.with_bytes(|index, _| index.read_to_end(&mut bytes).map_err(unreadable))?;

    // The header has the file's length at byte 24.
    if bytes.len() < HEADER_BYTES || (bytes.len() as u64) < bytes_in(&bytes[24..]) {
        return Err(Error::data("its .shx file is cut short or damaged")
            .help("the shapes can be read without that file, so move it away"));
    }
    bytes.truncate(HEADER_BYTES.max(bytes_in(&bytes[24..]) as usize));
    Ok(bytes[HEADER_BYTES..].chunks_exact(RECORD_HEADER_BYTES).map(bytes_in).collect())
}

/// `reader` is just past the header of a file of this length.
fn offsets_by_walking(reader: &mut BufReader<File>, length: u64) -> io::Result<Vec<u64>> {
    let mut offsets = Vec::new();
    let mut offset = HEADER_BYTES as u64;
    while offset < length {
        offsets.push(offset);
        let shape_bytes = read_record_header(reader)?;
        reader.seek_relative(shape_bytes as i64)?;
        offset += RECORD_HEADER_BYTES as u64 + shape_bytes;
    }
    Ok(offsets)
}

/// Returns the length of the shape that follows.
fn read_record_header(reader: &mut impl Read) -> io::Result<u64> {
    let mut header = [0; RECORD_HEADER_BYTES];
    reader.read_exact(&mut header)?;
    Ok(bytes_in(&header[4..]))
}

/// One reading of the file.
pub(super) struct Records<'a> {
    shp: &'a Shp,
    reader: BufReader<File>,
    position: u64,
    record: Vec<u8>,
}

impl Records<'_> {
    /// A record's shape, which is `None` if it is null.
    pub fn wkb_of(&mut self, index: usize) -> Result<Parsed<Option<Vec<u8>>>> {
        let offset = self.shp.offsets[index];
        self.reader.seek_relative(offset as i64 - self.position as i64)?;
        let length = read_record_header(&mut self.reader).map_err(damaged)?;

        self.position = offset + RECORD_HEADER_BYTES as u64 + length;
        if offset < HEADER_BYTES as u64 || self.position > self.shp.length {
            return Err(damaged(format_args!("shape {} is not within it", index + 1)));
        }
        self.record.resize(length as usize, 0);
        self.reader.read_exact(&mut self.record).map_err(damaged)?;

        let shape = Shape::read_from(&mut Cursor::new(&self.record), length as i32);
        Ok(match shape.and_then(to_geometry) {
            Ok(shape) => shape.as_ref().map(to_wkb).transpose(),
            Err(error) => Err(format!("its shape cannot be read ({error})")),
        })
    }
}

fn to_geometry(shape: Shape) -> std::result::Result<Option<Geometry>, shapefile::Error> {
    Ok(match shape {
        Shape::NullShape => None,
        // The crate would give each hole to the outline before it, but the format has no such order.
        Shape::Polygon(polygon) => polygons(polygon.rings()),
        Shape::PolygonM(polygon) => polygons(polygon.rings()),
        Shape::PolygonZ(polygon) => polygons(polygon.rings()),
        other => match Geometry::try_from(other)? {
            Geometry::MultiLineString(mut lines) if lines.0.len() < 2 => {
                lines.0.pop().map(Geometry::from)
            }
            geometry => Some(geometry),
        },
    })
}

fn polygons<P: HasXY>(rings: &[PolygonRing<P>]) -> Option<Geometry> {
    let to_line = |ring: &PolygonRing<P>| -> LineString {
        ring.points().iter().map(|point| (point.x(), point.y())).collect()
    };
    rings::assemble(rings.iter().map(to_line))
}

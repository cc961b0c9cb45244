//! Reads FlatGeobuf: a mark, a header, perhaps a spatial index, and then the features.
//!
//! The header and each feature are a FlatBuffer after its length, which the crate `flatgeobuf`
//! verifies. They are cut from the file here, as the crate's own reader allocates whatever a length
//! claims, and takes a file that is cut short between features for a whole one.

mod shapes;

use std::fmt::Display;
use std::io::{self, BufReader, Read};

use flatgeobuf::packed_r_tree::PackedRTree;
use flatgeobuf::{
    ColumnType, GeometryType, size_prefixed_root_as_feature, size_prefixed_root_as_header,
};
use landql_core::value::Type;
use landql_core::{Context, Error, Options, Result, Value};
use landql_storage::as_written;
use serde_json::Value as Json;

use super::{
    Contents, Feature, FeatureReader, Field, Layer, OnFeature, Parsed, Source, hexadecimal,
    reference_system, to_wkb,
};
use crate::import::input::Input;
use crate::import::readers::Opened;

/// How a file of version 3 starts. One more byte has the patch.
const MARK: &[u8] = b"fgb\x03fgb";

/// More features than any file has, and few enough that the index's size can be counted.
const MOST_FEATURES: u64 = 1 << 48;

struct FlatGeobuf {
    input: Input,
    /// Where the first feature starts.
    start: u64,
    /// 0 if the writer did not know it.
    count: u64,
    column_types: Vec<ColumnType>,
    /// `Unknown` if each feature has its own.
    geometry_type: GeometryType,
}

fn damaged(why: impl Display) -> Error {
    Error::data(format!("it cannot be read as FlatGeobuf, and may be cut short or damaged ({why})"))
}

/// Reads a FlatBuffer with its length, and says whether there was one before the end of the file.
fn read_buffer(file: &mut dyn Read, buffer: &mut Vec<u8>) -> Result<bool> {
    buffer.clear();
    if file.take(4).read_to_end(buffer).map_err(damaged)? == 0 {
        return Ok(false);
    }

    // The buffer grows only as bytes arrive, so a wrong length costs no memory.
    let length = buffer.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
    file.take(length.into()).read_to_end(buffer).map_err(damaged)?;
    if buffer.len() < 4 + length as usize {
        return Err(damaged("it ends too soon"));
    }
    Ok(true)
}

pub(crate) fn open(input: &Input, options: &Options, _: &Context) -> Result<Opened> {
    let mut mark = [0; MARK.len() + 1];
    let mut buffer = Vec::new();
    input.with_bytes(|file, _| {
        file.read_exact(&mut mark).map_err(damaged)?;
        if !mark.starts_with(MARK) {
            return Err(damaged("it does not start as version 3 does"));
        }
        read_buffer(file, &mut buffer)
    })?;
    let header = size_prefixed_root_as_header(&buffer).map_err(|_| damaged("in its header"))?;

    let count = header.features_count();
    let index_bytes = match (count, header.index_node_size()) {
        (0, _) | (_, 0) => 0,
        (MOST_FEATURES.., _) | (_, 1) => return Err(damaged("in its header")),
        (_, node_size) => PackedRTree::index_size(count as usize, node_size),
    };

    let columns = || header.columns().into_iter().flatten();
    let fields = columns()
        .map(|column| Field { name: column.name().into(), kind: type_of(column.type_()) })
        .collect();
    let layer = Layer { fields, crs: Some(header.crs().map_or(Json::Null, system_of)), count };
    let source = FlatGeobuf {
        input: input.clone(),
        start: (mark.len() + buffer.len() + index_bytes) as u64,
        count,
        column_types: columns().map(|column| column.type_()).collect(),
        geometry_type: header.geometry_type(),
    };
    FeatureReader::open(input, layer, source, options)
}

fn system_of(crs: flatgeobuf::Crs) -> Json {
    let number = (crs.code() != 0).then(|| crs.code().to_string());
    let number = number.or(crs.code_string().map(String::from));
    let code = number.map(|number| format!("{}:{number}", crs.org().unwrap_or("EPSG")));
    reference_system(code, crs.wkt().filter(|wkt| !wkt.is_empty()))
}

fn type_of(column_type: ColumnType) -> Type {
    match column_type {
        ColumnType::Bool => Type::Boolean,
        ColumnType::Float | ColumnType::Double => Type::Float,
        ColumnType::String | ColumnType::Json | ColumnType::DateTime | ColumnType::Binary => {
            Type::Text
        }
        _ => Type::Integer,
    }
}

/// A feature's attributes: for each one that is not null, its column's index and then its value.
struct Properties<'a>(&'a [u8]);

impl<'a> Properties<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    /// Bytes that come after their length.
    fn take_counted(&mut self) -> Option<&'a [u8]> {
        let length = u32::from_le_bytes(self.take()?);
        self.0.split_off(..length as usize)
    }

    fn take_value(&mut self, column_type: ColumnType) -> Option<Value> {
        Some(match column_type {
            ColumnType::Bool => (self.take()? != [0]).into(),
            ColumnType::Byte => i64::from(i8::from_le_bytes(self.take()?)).into(),
            ColumnType::UByte => i64::from(u8::from_le_bytes(self.take()?)).into(),
            ColumnType::Short => i64::from(i16::from_le_bytes(self.take()?)).into(),
            ColumnType::UShort => i64::from(u16::from_le_bytes(self.take()?)).into(),
            ColumnType::Int => i32::from_le_bytes(self.take()?).into(),
            ColumnType::UInt => i64::from(u32::from_le_bytes(self.take()?)).into(),
            ColumnType::Long => i64::from_le_bytes(self.take()?).into(),
            ColumnType::ULong => i64::try_from(u64::from_le_bytes(self.take()?)).ok()?.into(),
            ColumnType::Float => as_written(f32::from_le_bytes(self.take()?)).into(),
            ColumnType::Double => f64::from_le_bytes(self.take()?).into(),
            ColumnType::String | ColumnType::Json | ColumnType::DateTime => {
                str::from_utf8(self.take_counted()?).ok()?.into()
            }
            ColumnType::Binary => hexadecimal(self.take_counted()?),
            _ => return None,
        })
    }

    /// A value for each of the columns. `None` if they cannot be read.
    fn values(mut self, column_types: &[ColumnType]) -> Option<Vec<Value>> {
        let mut values = vec![Value::Null; column_types.len()];
        while let Some(index) = self.take() {
            let column = usize::from(u16::from_le_bytes(index));
            values[column] = self.take_value(*column_types.get(column)?)?;
        }
        Some(values)
    }
}

impl FlatGeobuf {
    fn contents(&self, buffer: &[u8]) -> Parsed<Contents> {
        let feature = size_prefixed_root_as_feature(buffer).map_err(|_| "it is damaged")?;
        if feature.columns().is_some_and(|columns| !columns.is_empty()) {
            return Err("it has columns of its own, and not the file's".into());
        }

        let properties = Properties(feature.properties().map_or(&[], |bytes| bytes.bytes()));
        let values =
            properties.values(&self.column_types).ok_or("its attributes cannot be read")?;
        let shape = match feature.geometry() {
            Some(geometry) => shapes::decode(geometry, self.geometry_type)?,
            None => None,
        };
        Ok(Contents { values, wkb: shape.as_ref().map(to_wkb).transpose()? })
    }
}

impl Source for FlatGeobuf {
    fn read(&self, limit: usize, on_feature: &mut OnFeature) -> Result<()> {
        self.input.with_bytes(|file, _| {
            let mut file = BufReader::with_capacity(1 << 16, file);
            io::copy(&mut (&mut file).take(self.start), &mut io::sink()).map_err(damaged)?;

            let mut buffer = Vec::new();
            for number in (1..).take(limit) {
                if read_buffer(&mut file, &mut buffer)? {
                    on_feature(Feature { number, contents: self.contents(&buffer) })?;
                } else if number <= self.count {
                    return Err(damaged(format_args!("it ends before feature {number}")));
                } else {
                    break;
                }
            }
            Ok(())
        })
    }
}

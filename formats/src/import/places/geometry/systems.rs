//! Which reference system each row's coordinates are in.
//!
//! The first of these that says anything settles it: the `crs` option, a shape's own SRID, the
//! format's metadata, a column such as `epsg`, and a `.prj` file. The last two are only hints, as
//! they often describe the scene that a row came from: neither a projected system nor one that
//! cannot be used is applied to coordinates that could be degrees.

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, ArrayRef, StringArray};
use geo::{Centroid, CoordsIter};
use landql_core::{Context, Error, Options, Result};
use landql_geo::{Crs, StatedShape, epsg_code};
use serde_json::Value as Json;

use crate::import::cells::arrays::to_text;
use crate::import::cells::names::find_known;
use crate::import::input::Input;
use crate::import::options::stated_crs;
use crate::import::places::{CRS_NAMES, Place, could_be_degrees};
use crate::import::readers::text::json::FEATURE_CRS;
use crate::import::readers::{Header, RawBatch};

const LONGEST_PRJ: u64 = 1 << 20;

/// `None` for WGS 84 degrees.
pub(super) type System = Option<Arc<Crs>>;

fn parse_system(description: &Json) -> Result<System> {
    Ok(Crs::new(description)?.map(Arc::new))
}

/// All that a file and its user say of its systems. One that cannot be used is kept as an error,
/// which matters only if it comes to place a row.
pub(super) struct FileSystems {
    in_option: Option<System>,
    /// That of the shapes, by the format's metadata.
    in_metadata: Option<Result<System>>,
    /// The file's column that has each row's system.
    pub column: Option<usize>,
    in_prj: Option<Result<System>>,
}

impl FileSystems {
    pub fn find(header: &Header, head: &[ArrayRef], options: &Options) -> Result<Self> {
        let in_option = stated_crs(options)?.map(|name| parse_system(&name.into())).transpose()?;

        // A format with a geometry of its own says all that there is to say.
        if let Some(geometry) = &header.geometry {
            let in_metadata = (!geometry.crs.is_null()).then(|| parse_system(&geometry.crs));
            let column = header.names.iter().position(|name| name == FEATURE_CRS);
            return Ok(Self { in_option, in_metadata, column, in_prj: None });
        }

        let column = CRS_NAMES
            .iter()
            .filter_map(|name| find_known(&header.names, &[name]))
            .find(|&column| holds_systems(&head[column]));

        // Only a format of text has a `.prj`.
        let in_prj = match &header.input {
            Some(input) if header.notation.is_some() => read_prj(input)?,
            _ => None,
        };
        Ok(Self { in_option, in_metadata: None, column, in_prj })
    }

    /// Whether there is a system for plain columns of coordinates.
    pub fn is_stated(&self) -> bool {
        self.in_option.is_some() || self.column.is_some() || self.in_prj.is_some()
    }

    /// Whether the format's metadata puts the shapes in another system than WGS 84.
    pub fn has_foreign_shapes(&self) -> bool {
        matches!(self.in_metadata, Some(Ok(Some(_))))
    }

    /// Fails if rows are to be placed in a system that is not known, and notes any hint.
    pub fn check(&self, place: Place, names: &[String], context: &Context) -> Result<()> {
        if place == Place::None || self.in_option.is_some() {
            return Ok(());
        }
        if let (Place::Geometry(_), Some(Err(error))) = (place, &self.in_metadata) {
            return Err(error.clone());
        }

        let hint = match (self.column, &self.in_prj) {
            (Some(column), _) => format!("the column {}", names[column].trim()),
            (None, Some(Ok(Some(_)) | Err(_))) => "the .prj file".into(),
            (None, _) => return Ok(()),
        };
        context.note(format!(
            "{hint} gives the reference system, unless that is projected or unknown and the \
            coordinates are degrees; OPTIONS (crs = ...) sets another"
        ));
        Ok(())
    }

    pub fn of_batch(&self, batch: &RawBatch) -> Result<BatchSystems<'_>> {
        let cells = self.column.map(|column| to_text(&batch.columns[column])).transpose()?;
        Ok(BatchSystems { file: self, cells, cache: AHashMap::new() })
    }
}

/// The system in a file's `.prj`, if it has one. One with a Shapefile beside it belongs to that.
fn read_prj(input: &Input) -> Result<Option<Result<System>>> {
    if input.sidecar("shp")?.is_some() {
        return Ok(None);
    }
    let Some(prj) = input.beside("prj")? else { return Ok(None) };

    let text = String::from_utf8_lossy(&prj.read_text(LONGEST_PRJ)?).into_owned();
    Ok(Some(parse_system(&text.into()).map_err(|error| error.in_file(&prj.name))))
}

/// Whether any of a column's first rows names a system. An SRID of 0 names none.
fn holds_systems(values: &ArrayRef) -> bool {
    let names_system =
        |cell: &str| cell != "0" && (is_surely_system(cell) || parse_system(&cell.into()).is_ok());
    to_text(values).is_ok_and(|cells| cells.iter().flatten().any(names_system))
}

/// Whether a cell is surely meant as a system, whether or not that is a known one.
fn is_surely_system(cell: &str) -> bool {
    const SIGNS: [&str; 6] = ["EPSG:", "ESRI:", "+PROJ=", "CS[", "CRS[", "\"PROPERTIES\""];
    let cell = cell.to_uppercase();
    SIGNS.iter().any(|sign| cell.contains(sign))
}

/// The systems of one batch of rows.
pub(super) struct BatchSystems<'a> {
    file: &'a FileSystems,
    cells: Option<StringArray>,
    /// Each name is looked up once.
    cache: AHashMap<String, Result<System>>,
}

impl BatchSystems<'_> {
    fn look_up(&mut self, name: &str) -> Result<System> {
        if let Some(system) = self.cache.get(name) {
            return system.clone();
        }
        let system = parse_system(&name.into());
        self.cache.insert(name.into(), system.clone());
        system
    }

    /// The system in a row's cell. Words such as `unknown` say nothing.
    fn in_cell(&mut self, row: usize) -> Option<Result<System>> {
        let cell = self.cells.as_ref().filter(|cells| cells.is_valid(row))?.value(row).to_owned();
        let system = self.look_up(&cell);
        (system.is_ok() || is_surely_system(&cell) || epsg_code(&cell).is_some()).then_some(system)
    }

    /// The system that a row's cell or the `.prj` file gives, if it suits these coordinates.
    fn hinted(&mut self, row: usize, x: f64, y: f64) -> Result<System> {
        let hint = self.in_cell(row).or_else(|| self.file.in_prj.clone()).unwrap_or(Ok(None));
        if !could_be_degrees(x, y) {
            return hint;
        }

        let is_geographic = |crs: &Arc<Crs>| crs.metres_in_unit().is_none();
        Ok(hint.ok().flatten().filter(is_geographic))
    }

    /// That of a row's columns of coordinates. If they repeat its `shape`, they share its system.
    pub fn of_point(
        &mut self,
        row: usize,
        x: f64,
        y: f64,
        shape: Option<&StatedShape>,
    ) -> Result<System> {
        if let Some(system) = &self.file.in_option {
            return Ok(system.clone());
        }

        let is_repeated = |shape: &&StatedShape| {
            // Either may have been rounded: to five decimals of a degree, or to whole metres.
            let tolerance = if could_be_degrees(x, y) { 1e-5 } else { 1.0 };
            let centroid = shape.shape.centroid();
            centroid.is_some_and(|centre| (centre.x() - x).hypot(centre.y() - y) < tolerance)
        };
        match shape.filter(is_repeated) {
            Some(shape) => self.of_shape(row, shape),
            None => self.hinted(row, x, y),
        }
    }

    /// That of a shape that places its row. The option is about the shapes only if they do.
    pub fn of_placing_shape(&mut self, row: usize, shape: &StatedShape) -> Result<System> {
        match &self.file.in_option {
            Some(system) => Ok(system.clone()),
            None => self.of_shape(row, shape),
        }
    }

    /// That of a row's shape, by the file alone.
    pub fn of_shape(&mut self, row: usize, shape: &StatedShape) -> Result<System> {
        if let Some(name) = &shape.crs {
            return self.look_up(name).map_err(Error::into_data);
        }
        // A GeoJSON feature's own system comes before its collection's.
        if let Some(system) = &self.file.in_metadata {
            return self.in_cell(row).unwrap_or_else(|| system.clone());
        }

        let corner = shape.shape.coords_iter().next().unwrap_or_default();
        self.hinted(row, corner.x, corner.y)
    }

    /// Whether a row's cell names degrees that are not those of WGS 84.
    pub fn names_other_datum(&mut self, row: usize) -> bool {
        matches!(self.in_cell(row), Some(Ok(Some(crs))) if crs.shifts_degrees())
    }
}

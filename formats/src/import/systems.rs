//! Which reference system each row's coordinates are in.
//!
//! The first of these that says anything settles it: the `crs` option, a shape's own SRID, the
//! format's metadata, a column such as `epsg`, and a `.prj` file. The last two are only hints, as
//! they often describe the scene that a row came from: neither a projected system nor one that
//! cannot be used is applied to coordinates that could be degrees.

use std::path::PathBuf;
use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{Array, ArrayRef, AsArray, StringArray};
use geo::CoordsIter;
use landql_core::{Context, Error, Options, Result};
use landql_geo::{Crs, StatedShape, epsg_code};
use serde_json::Value as Json;

use super::columns::texts;
use super::coordinates::{could_be_degrees, plain};
use super::input::Input;
use super::json::FEATURE_CRS;
use super::options::stated_crs;
use super::source::{Raw, Source};

/// Names of a column of systems, without case or punctuation, best first.
const COLUMNS: [&str; 12] = [
    "crs",
    "epsg",
    "srid",
    "epsgcode",
    "crscode",
    "crsepsg",
    "srs",
    "projepsg",
    "projcode",
    "utmcrs",
    "geodeticdatum",
    "datum",
];

/// `None` for WGS 84 degrees.
pub(super) type System = Option<Arc<Crs>>;

fn system(described: &Json) -> Result<System> {
    Ok(Crs::new(described)?.map(Arc::new))
}

/// The name and the text of a file's `.prj`. One that has a Shapefile beside it belongs to that.
fn own_prj(input: &Input) -> Result<Option<(PathBuf, String)>> {
    if input.beside("shp")?.or(input.beside("SHP")?).is_some() {
        return Ok(None);
    }
    input.sidecar("prj")
}

/// Whether a column's name is that of a column of systems.
pub(super) fn names_systems(name: &str) -> bool {
    COLUMNS.contains(&&plain(name)[..])
}

/// All that a file and its user say of its systems.
pub(super) struct Systems {
    given: Option<System>,
    /// That of the shapes, by the format's metadata. It need not be usable until they place a row.
    of_shapes: Option<Result<System>>,
    /// The file's column that has each row's system.
    pub column: Option<usize>,
    /// That of a `.prj` file.
    beside: Option<Result<System>>,
}

impl Systems {
    pub fn find(source: &dyn Source, head: &[ArrayRef], options: &Options) -> Result<Self> {
        let given = stated_crs(options)?.map(|name| system(&name.into())).transpose()?;
        let names = source.names();

        // A format with a geometry of its own says all that there is to say.
        if let Some(geometry) = source.geometry() {
            let of_shapes = (!geometry.crs.is_null()).then(|| system(&geometry.crs));
            let column = names.iter().position(|name| name == FEATURE_CRS);
            return Ok(Self { given, of_shapes, column, beside: None });
        }

        let holds_systems = |column: &usize| {
            let Ok(cells) = texts(&head[*column]) else { return false };
            let mut cells = cells.as_string::<i32>().iter().flatten();
            cells.any(|cell| cell != "0" && (is_code(cell) || system(&cell.into()).is_ok()))
        };
        let named = |known: &&str| names.iter().position(|name| plain(name) == *known);
        let column = COLUMNS.iter().filter_map(named).find(holds_systems);

        let text_file = source.input().filter(|_| source.notation().is_some());
        let prj = text_file.map(own_prj).transpose()?.flatten();
        let beside =
            prj.map(|(name, text)| system(&text.into()).map_err(|error| error.in_file(&name)));
        Ok(Self { given, of_shapes: None, column, beside })
    }

    /// Whether there is a system for plain columns of coordinates.
    pub fn is_stated(&self) -> bool {
        self.given.is_some() || self.column.is_some() || self.beside.is_some()
    }

    /// Whether the format's metadata puts the shapes in another system than WGS 84.
    pub fn has_foreign_shapes(&self) -> bool {
        matches!(self.of_shapes, Some(Ok(Some(_))))
    }

    /// Fails if rows are to be placed in a system that is not known, and notes any hint.
    pub fn check(&self, by_shapes: bool, names: &[String], context: &Context) -> Result<()> {
        if self.given.is_some() {
            return Ok(());
        }
        if let (Some(Err(error)), true) = (&self.of_shapes, by_shapes) {
            return Err(error.clone());
        }

        let hint = match (self.column, &self.beside) {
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

    pub fn of_rows(&self, raw: &Raw) -> Result<RowSystems<'_>> {
        let cells = self.column.map(|column| texts(&raw.columns[column])).transpose()?;
        let cells = cells.map(|cells| cells.as_string::<i32>().clone());
        Ok(RowSystems { file: self, cells, known: AHashMap::new() })
    }
}

/// Whether a cell is surely meant as a system, whether or not that is a known one.
fn is_code(cell: &str) -> bool {
    let cell = cell.to_uppercase();
    ["EPSG:", "ESRI:", "+PROJ=", "CS[", "CRS[", "\"PROPERTIES\""]
        .iter()
        .any(|sign| cell.contains(sign))
}

/// The systems of one batch of rows.
pub(super) struct RowSystems<'a> {
    file: &'a Systems,
    cells: Option<StringArray>,
    /// Each name is looked up once.
    known: AHashMap<String, Result<System>>,
}

impl RowSystems<'_> {
    fn named(&mut self, name: &str) -> Result<System> {
        if let Some(known) = self.known.get(name) {
            return known.clone();
        }
        self.known.entry(name.into()).or_insert(system(&name.into())).clone()
    }

    /// The system in a row's cell. Words such as `unknown` say nothing.
    fn in_cell(&mut self, row: usize) -> Option<Result<System>> {
        let cell = self.cells.as_ref().filter(|cells| cells.is_valid(row))?.value(row).to_owned();
        let found = self.named(&cell);
        (found.is_ok() || is_code(&cell) || epsg_code(&cell).is_some()).then_some(found)
    }

    fn hinted(&mut self, row: usize, x: f64, y: f64) -> Result<System> {
        let hint = self.in_cell(row).or_else(|| self.file.beside.clone()).unwrap_or(Ok(None));
        if !could_be_degrees(x, y) {
            return hint;
        }
        Ok(hint.ok().flatten().filter(|crs| crs.metres_in_unit().is_none()))
    }

    /// That of a row's columns of coordinates. If they repeat its `shape`, they share its system.
    pub fn of_point(
        &mut self,
        row: usize,
        x: f64,
        y: f64,
        shape: Option<&StatedShape>,
    ) -> Result<System> {
        if let Some(given) = &self.file.given {
            return Ok(given.clone());
        }

        let is_repeated = |shape: &&StatedShape| {
            // Either may have been rounded: to five decimals of a degree, or to whole metres.
            let within = if could_be_degrees(x, y) { 1e-5 } else { 1.0 };
            let centre = geo::Centroid::centroid(&shape.shape);
            centre.is_some_and(|centre| (centre.x() - x).hypot(centre.y() - y) < within)
        };
        match shape.filter(is_repeated) {
            Some(shape) => self.of_shape(row, shape, false),
            None => self.hinted(row, x, y),
        }
    }

    /// That of a row's shape. The option is about the shapes only if they place the rows.
    pub fn of_shape(&mut self, row: usize, shape: &StatedShape, places: bool) -> Result<System> {
        if let Some(given) = self.file.given.as_ref().filter(|_| places) {
            return Ok(given.clone());
        }
        if let Some(own) = &shape.crs {
            return self.named(own).map_err(Error::into_data);
        }
        if let Some(described) = &self.file.of_shapes {
            return self.in_cell(row).unwrap_or_else(|| described.clone());
        }
        let corner = shape.shape.coords_iter().next().unwrap_or_default();
        self.hinted(row, corner.x, corner.y)
    }

    /// Whether a row's cell names degrees that are not those of WGS 84.
    pub fn names_other_datum(&mut self, row: usize) -> bool {
        matches!(self.in_cell(row), Some(Ok(Some(crs))) if crs.shifts_degrees())
    }
}

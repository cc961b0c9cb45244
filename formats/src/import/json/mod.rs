//! Reads GeoJSON, JSON Lines and lists of objects as columns of text.

mod records;
mod text;

use std::sync::Arc;

use ahash::AHashMap;
use arrow::array::{ArrayRef, StringArray};
use landql_core::words::{excerpt, grouped};
use landql_core::{Context, Error, Result};

use self::text::Members;
pub(super) use self::text::{member, members};
use super::cell::Notation;
use super::cells::Cells;
use super::geometry::Geometry;
use super::input::{Input, JSON, unreadable};
use super::source::{Raw, Source};

/// How many values of each column are kept to tell what it holds, and about how many bytes of them.
const HEAD_VALUES: usize = 32;
const HEAD_BYTES: usize = 8 << 20;

/// Far more than a table's columns and axes, and soon reached by a file whose keys are data.
const MOST_KEYS: usize = 100_000;

const GEOMETRY: &str = "geometry";

/// The column for a feature's own `crs` member.
pub(super) const FEATURE_CRS: &str = "feature_crs";

/// The member by which a collection says that each of its numbers is a value, as `EXPORT`'s do.
pub const EXACT: &str = "landql.exact";

pub(super) struct JsonFile {
    input: Input,
    bytes: u64,
    names: Vec<String>,
    columns: AHashMap<String, usize>,
    head: Vec<Vec<String>>,
    rows: u64,
    /// Whether some rows start on one line, so that only their order tells them apart.
    shares_lines: bool,
    has_features: bool,
    /// A collection's `crs`, which files older than RFC 7946 have, and GDAL still writes.
    crs: serde_json::Value,
    is_exact: bool,
}

/// A row's cells by name, and whether it is a GeoJSON feature.
fn fields(row: &[u8]) -> std::result::Result<(Members<'_>, bool), String> {
    let outer = members(str::from_utf8(row).map_err(|_| "it is not UTF-8")?)?;
    let (geometry, properties) = (member(&outer, GEOMETRY), member(&outer, "properties"));
    let signs =
        [member(&outer, "type").filter(|&kind| kind == "\"Feature\""), geometry, properties];
    let is_object = |value: &str| value.starts_with('{') || value == "null";
    if signs.iter().flatten().count() < 2 || !properties.is_none_or(is_object) {
        return Ok((outer, false));
    }
    let mut fields = properties.filter(|&value| value != "null").map_or(Ok(vec![]), members)?;
    if let Some(id) = member(&outer, "id").filter(|&id| member(&fields, "id") != Some(id)) {
        let name = if member(&fields, "id").is_some() { "feature_id" } else { "id" };
        fields.insert(0, (name.into(), id));
    }
    fields.extend(geometry.filter(|&shape| shape != "null").map(|shape| (GEOMETRY.into(), shape)));
    let crs = member(&outer, "crs").filter(|&crs| crs != "null");
    fields.extend(crs.map(|crs| (FEATURE_CRS.into(), crs)));
    Ok((fields, true))
}

/// Calls `each` with every row, and returns the collections that they were in.
fn each_row(input: &Input, context: &Context, each: &mut records::Each) -> Result<Vec<Vec<u8>>> {
    input.with_text(|text, mut meter| {
        let mut unreported = 0;
        let each = &mut |line, row: &[u8]| {
            unreported += row.len() + 1;
            if unreported > 1 << 20 {
                unreported = 0;
                meter.report(context)?;
            }
            each(line, row)
        };
        let is_list = text.fill_buf().map_err(unreadable)?.starts_with(b"[");
        let collections = match is_list || input.is(&JSON) {
            true => records::documents(text, each)?,
            false => records::lines(text, each).map(|()| Vec::new())?,
        };
        meter.report(context).map(|()| collections)
    })
}

impl JsonFile {
    /// Reads all of it, since any row may bring a new key.
    pub fn open(input: &Input, context: &Context) -> Result<Self> {
        let mut this = Self {
            input: input.clone(),
            bytes: input.size()?,
            names: Vec::new(),
            columns: AHashMap::new(),
            head: Vec::new(),
            rows: 0,
            shares_lines: false,
            has_features: false,
            crs: serde_json::Value::Null,
            is_exact: false,
        };
        let (mut last_line, mut kept, mut nested) = (0, 0, true);
        context.begin("Reading the columns' names", this.bytes);
        let collections = each_row(input, context, &mut |line, row| {
            this.rows += 1;
            this.shares_lines |= std::mem::replace(&mut last_line, line) == line;
            let Ok((fields, is_feature)) = fields(row) else { return Ok(()) };
            this.has_features |= is_feature;
            nested &= fields.iter().all(|field| field.1.starts_with(['{', '[']));
            for (name, value) in fields {
                let column = this.column(&name)?;
                let head = &mut this.head[column];
                if (head.is_empty() || (head.len() < HEAD_VALUES && kept < HEAD_BYTES))
                    && let Ok(Some((cell, _))) = text::cell(value)
                    && cell != "[]"
                {
                    kept += cell.len();
                    head.push(cell.into());
                }
            }
            Ok(())
        })?;
        if this.rows == 1 && nested && !this.has_features && this.names.len() > 1 && input.is(&JSON)
        {
            return Err(Error::data("it is one object, not a list of rows or of GeoJSON features")
                .help("write an object for each row, as pandas does with orient = 'records'"));
        }
        let of_collections = |key: &str| {
            let value = |text: &Vec<u8>| {
                serde_json::from_str(member(&members(str::from_utf8(text).ok()?).ok()?, key)?).ok()
            };
            let mut values: Vec<serde_json::Value> = collections.iter().filter_map(value).collect();
            values.dedup();
            values
        };
        let mut systems = of_collections("crs");
        if systems.len() > 1 {
            return Err(Error::data("its collections are in different reference systems")
                .help("save each in a file of its own"));
        }
        this.crs = systems.pop().unwrap_or_default();
        this.is_exact = !of_collections(EXACT).is_empty();
        Ok(this)
    }

    fn column(&mut self, name: &str) -> Result<usize> {
        if let Some(&column) = self.columns.get(name) {
            return Ok(column);
        }
        if self.names.len() == MOST_KEYS {
            return Err(Error::data(format!("it has over {} keys", grouped(MOST_KEYS))));
        }
        self.columns.insert(name.into(), self.names.len());
        self.names.push(name.into());
        self.head.push(Vec::new());
        Ok(self.names.len() - 1)
    }

    fn put(&self, row: &[u8], cells: &mut Cells) -> std::result::Result<(), String> {
        for (name, value) in fields(row)?.0 {
            let column = *self.columns.get(&*name).ok_or("the file changed while it was read")?;
            if let Some((cell, literal)) = text::cell(value)?
                && !cells.put(column, &cell, literal)
            {
                return Err(format!("it has the key {} twice", excerpt(&name, 30)));
            }
        }
        Ok(())
    }
}

impl Source for JsonFile {
    fn input(&self) -> Option<&Input> {
        Some(&self.input)
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn is_empty(&self) -> bool {
        self.rows == 0
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        Ok(self.head.drain(..).map(|values| Arc::new(StringArray::from(values)) as _).collect())
    }

    fn notation(&self) -> Option<Notation> {
        Some(Notation::Point)
    }

    fn geometry(&self) -> Option<Geometry> {
        let column = *self.columns.get(GEOMETRY).filter(|_| self.has_features)?;
        Some(Geometry { column, crs: self.crs.clone(), encoding: "GeoJSON".into() })
    }

    fn is_exact(&self) -> bool {
        self.is_exact
    }

    fn steps(&self) -> u64 {
        self.bytes
    }

    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let unit = match (self.shares_lines, self.has_features) {
            (false, _) => "line",
            (true, true) => "feature",
            (true, false) => "row",
        };
        let mut cells = Cells::new((0..self.names.len()).map(wanted), unit);
        let mut rows = 0;
        each_row(&self.input, context, &mut |line, row| {
            rows += 1;
            let fault = self.put(row, &mut cells).err();
            cells.end_row(if self.shares_lines { rows } else { line }, row.len(), fault);
            if cells.is_full() { each(cells.take()) } else { Ok(()) }
        })?;
        each(cells.take())
    }
}

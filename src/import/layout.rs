//! What each of a file's columns is: part of the embedding, a coordinate, the year, or plain data.

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use landql_grammar::ast::same_name;

use super::axes::Embedding;
use super::geometry::Geometry;
use super::kinds::kind_of;
use super::named_year;
use super::options::stated_crs;
use super::source::Source;
use crate::context::Context;
use crate::geo::Crs;
use crate::plan::{MOST_COLUMNS, Options};
use crate::value::Type;
use crate::words::{UniqueNames, grouped};
use crate::{Error, Result, Value};

/// Names without case or punctuation, best first.
const LONGITUDES: [&str; 10] = [
    "lon",
    "longitude",
    "lng",
    "long",
    "decimallongitude",
    "longitudedeg",
    "londeg",
    "londd",
    "centroidlon",
    "intptlon",
];
const LATITUDES: [&str; 8] = [
    "lat",
    "latitude",
    "decimallatitude",
    "latitudedeg",
    "latdeg",
    "latdd",
    "centroidlat",
    "intptlat",
];
const YEARS: [&str; 3] = ["year", "embeddingyear", "yr"];
const GEOMETRIES: [&str; 6] = ["geometry", "geo", "geom", "wkt", "thegeom", "wkbgeometry"];

const ELSEWHERE: &str = "OPTIONS (embedding = ...) names other columns, or NULL for none";

/// Names that mean something to a table, so that no plain column may have them.
pub(super) const RESERVED: [&str; 5] = ["lon", "lat", "year", "rowid", "embedding"];

pub(super) const YEAR_RANGE: std::ops::RangeInclusive<i64> = 1..=9999;

pub(super) struct Layout {
    /// The file's own names.
    pub names: Vec<String>,
    pub embedding: Embedding,
    pub place: Place,
    /// A column of shapes, whether or not they place the rows.
    pub geometry: Option<Geometry>,
    /// What the place and the shapes are in; `None` for WGS 84 degrees.
    pub place_crs: Option<Crs>,
    pub geometry_crs: Option<Crs>,
    pub year: Year,
    /// The table's columns that the file fills, in order.
    pub columns: Vec<(String, Origin)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    None,
    Columns(usize, usize),
    Geometry(usize),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Year {
    None,
    Column(usize),
    Fixed(i64),
    /// In the names of the axes.
    OfAxes,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Lon,
    Lat,
    Year,
    /// A column of the file, and its type if the file says.
    Column(usize, Type),
}

struct Names<'a>(&'a [String]);

impl Names<'_> {
    fn first_of(&self, known: &[&str]) -> Option<usize> {
        let plain = |name: &str| {
            String::from_iter(name.chars().filter(|letter| letter.is_alphanumeric())).to_lowercase()
        };
        known.iter().find_map(|known| self.0.iter().position(|name| plain(name) == *known))
    }

    fn given(&self, option: &str, name: &str) -> Result<usize> {
        let found = self.0.iter().position(|known| same_name(known.trim(), name.trim()));
        found.ok_or_else(|| {
            Error::unknown(
                format!("there is no column {name} for {option}"),
                name,
                self.0.iter().map(String::as_str),
            )
            .into_data()
        })
    }
}

impl Layout {
    /// `by_rowid` says that a column `rowid` names rows of the table, and is not one to store.
    pub fn new(
        source: &mut dyn Source,
        by_rowid: bool,
        options: &Options,
        context: &Context,
    ) -> Result<Self> {
        let names = source.names().to_vec();
        let head = source.head()?;
        if let Some(name) = names.iter().find(|name| name.contains('\u{fffd}')) {
            return Err(Error::data(format!("the column name {name} is not UTF-8"))
                .help("save the file as CSV (UTF-8)"));
        }
        let given = options.name("embedding")?;
        let embedding = match options.is_null("embedding") || names.is_empty() {
            true => Embedding::None,
            false => Embedding::find(&names, &head, given.as_ref().map(|name| &name.text[..]))?,
        };
        let geometry = source.geometry().or_else(|| {
            let named = Names(&names).first_of(&GEOMETRIES);
            named.filter(|&column| holds_shapes(&head[column])).map(Geometry::in_degrees)
        });
        let stated = stated_crs(options)?.map(serde_json::Value::from);
        let letters = stated.is_some() || !matches!(embedding, Embedding::None);
        let place = Self::place(&Names(&names), geometry.as_ref(), letters, options, context)?;
        let of_shapes = geometry.as_ref().map(|geometry| &geometry.crs);
        let crs = |described: Option<&_>| described.map_or(Ok(None), Crs::new);
        let (place_crs, geometry_crs) = match place {
            Place::Geometry(_) => {
                (crs(stated.as_ref().or(of_shapes))?, crs(stated.as_ref().or(of_shapes))?)
            }
            // Shapes that place no row can stay in a system that is not known.
            _ => (crs(stated.as_ref())?, crs(of_shapes).unwrap_or_default()),
        };
        let year = Self::year(&Names(&names), &embedding, source, options, context)?;
        let columns = Vec::new();
        let mut this =
            Self { names, embedding, place, geometry, place_crs, geometry_crs, year, columns };
        this.name_columns(&head, source.notation().is_none(), by_rowid, context)?;
        this.note_guesses(given.is_some(), options, context);
        Ok(this)
    }

    /// Notes an embedding that is only a guess, and one that has no coordinates.
    fn note_guesses(&self, is_given: bool, options: &Options, context: &Context) {
        let axes = self.embedding.columns().into_iter();
        let taken = Vec::from_iter(axes.map(|column| self.names[column].trim()));
        match taken[..] {
            _ if is_given => {}
            [list] if !list.to_lowercase().contains("emb") => {
                context.note(format!("{list} is taken as the embedding; {ELSEWHERE}"))
            }
            [first, .., last]
                if taken.len() < 64 || !first.to_lowercase().starts_with(['a', 'e']) =>
            {
                context.note(format!("{first} to {last} are taken as the embedding; {ELSEWHERE}"))
            }
            _ => {}
        }
        if self.place == Place::None
            && !taken.is_empty()
            && !options.is_null("lon")
            && !options.is_null("lat")
        {
            context.note(
                "no coordinates were found; if the file has them, name them with \
                OPTIONS (lon = 'column', lat = 'column')",
            );
        }
    }

    fn place(
        names: &Names,
        geometry: Option<&Geometry>,
        letters: bool,
        options: &Options,
        context: &Context,
    ) -> Result<Place> {
        if options.is_null("lon") || options.is_null("lat") || names.0.is_empty() {
            return Ok(Place::None);
        }
        let find = |option, known| {
            options
                .name(option)?
                .map_or(Ok(names.first_of(known)), |name| names.given(option, &name.text).map(Some))
        };
        let (lon, lat) = (find("lon", &LONGITUDES)?, find("lat", &LATITUDES)?);
        if let Some((lon, lat)) = lon.zip(lat) {
            return Ok(Place::Columns(lon, lat));
        }
        // In a table without an embedding, x and y could be anything.
        let letter = |name| names.first_of(&[name]).filter(|_| letters);
        match (geometry, lon.or(letter("x")).zip(lat.or(letter("y")))) {
            (Some(geometry), _) => Ok(Place::Geometry(geometry.column)),
            (_, Some((x, y))) => {
                context.note(format!(
                    "{} and {} are taken as longitude and latitude; OPTIONS \
                    (lon = NULL) keeps them as they are",
                    names.0[x], names.0[y]
                ));
                Ok(Place::Columns(x, y))
            }
            _ if options.name("lon")?.or(options.name("lat")?).is_some() => {
                Err(Error::data("only one coordinate was found")
                    .help("name both with OPTIONS (lon = 'column', lat = 'column')"))
            }
            _ => Ok(Place::None),
        }
    }

    fn year(
        names: &Names,
        embedding: &Embedding,
        source: &dyn Source,
        options: &Options,
        context: &Context,
    ) -> Result<Year> {
        if options.is_null("year") || names.0.is_empty() {
            return Ok(Year::None);
        }
        let of_axes = matches!(embedding, Embedding::Axes(years) if years[0].0.is_some());
        let read = |value: &Value| match value.as_i64().or_else(|| value.as_str()?.parse().ok()) {
            Some(year) => YEAR_RANGE.contains(&year).then_some(Ok(Year::Fixed(year))),
            None => Some(names.given("year", value.as_str()?).map(Year::Column)),
        };
        match options.get("year", "a year or a column's name", read)? {
            Some(_) if of_axes => {
                return Err(Error::data(
                    "the axes' names already give the years, so the year option cannot apply",
                ));
            }
            Some(given) => return given,
            None if of_axes => return Ok(Year::OfAxes),
            None => {}
        }
        if let Some(column) = names.first_of(&YEARS) {
            return Ok(Year::Column(column));
        }
        let input = source.input().filter(|_| !matches!(embedding, Embedding::None));
        let mut paths = input.into_iter().flat_map(|input| [&input.name, &input.file]);
        let named =
            paths.find_map(|path| named_year::in_name(&path.file_name()?.to_string_lossy()));
        let Some(year) = named else { return Ok(Year::None) };
        context.note(format!(
            "the year {year} is taken from the file's name; OPTIONS (year = ...) sets another"
        ));
        Ok(Year::Fixed(year))
    }

    fn name_columns(
        &mut self,
        head: &[ArrayRef],
        typed: bool,
        by_rowid: bool,
        context: &Context,
    ) -> Result<()> {
        let mut axis = vec![false; self.names.len()];
        self.embedding.columns().into_iter().for_each(|column| axis[column] = true);
        if axis.iter().filter(|&&axis| !axis).count() > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        let mut taken = UniqueNames::default();
        for name in RESERVED.into_iter().filter(|&name| name != "rowid" || !by_rowid) {
            taken.claim(name);
        }
        for (column, written) in self.names.iter().enumerate().filter(|&(column, _)| !axis[column])
        {
            let named = match (self.place, self.year) {
                (Place::Columns(lon, _), _) if lon == column => ("lon".into(), Origin::Lon),
                (Place::Columns(_, lat), _) if lat == column => ("lat".into(), Origin::Lat),
                (_, Year::Column(year)) if year == column => ("year".into(), Origin::Year),
                _ => {
                    let written = written.split_whitespace().collect::<Vec<_>>().join(" ");
                    let name = taken.claim(match &written[..] {
                        "" => "unnamed",
                        year if year.eq_ignore_ascii_case("year") => "year_in_file",
                        name => name,
                    });
                    if name != written {
                        context.note(format!(
                            "the file's column {} is named {name}",
                            if written.is_empty() { (column + 1).to_string() } else { written }
                        ));
                    }
                    let kind = if typed { kind_of(&head[column]) } else { Type::Null };
                    (name, Origin::Column(column, kind))
                }
            };
            self.columns.push(named);
        }
        if let Place::Geometry(_) = self.place {
            self.columns.extend([("lon".into(), Origin::Lon), ("lat".into(), Origin::Lat)]);
        }
        if let Year::Fixed(_) | Year::OfAxes = self.year {
            self.columns.push(("year".into(), Origin::Year));
        }
        Ok(())
    }

    /// The number of axes, or 0 without an embedding. `None` where no row shows it.
    pub fn dimension(&self) -> Option<usize> {
        match &self.embedding {
            Embedding::None => Some(0),
            Embedding::Axes(years) => Some(years[0].1.len()),
            Embedding::List(_, length) => *length,
        }
    }

    pub fn check_dimension(&self, expected: usize, table: &str) -> Result<()> {
        match self.dimension() {
            Some(found) => check_dimension(found, expected, table),
            None if expected == 0 => Err(Error::data(
                "none of its first rows has a vector, so their dimension is unknown",
            )),
            None => Ok(()),
        }
    }

    /// Leaves out an embedding like the table's own, which is no variable to join.
    pub fn leave_out_embedding(
        &mut self,
        own: usize,
        table: &str,
        context: &Context,
    ) -> Result<()> {
        self.check_dimension(own, table).map_err(|error| {
            error.help(
                "JOIN ON adds no embedding, so import the vectors first and join the rest to \
                them; if these columns are variables, say OPTIONS (embedding = NULL)",
            )
        })?;
        context.note(format!("{table} keeps its own vectors; KEY replaces them with a file's"));
        self.embedding = Embedding::None;
        if self.year == Year::OfAxes {
            self.year = Year::None;
            self.columns.retain(|column| column.1 != Origin::Year);
        }
        Ok(())
    }

    /// The file's column that one of the table's is read from, if there is one.
    pub fn column_of(&self, origin: Origin) -> Option<usize> {
        match (origin, self.place, self.year) {
            (Origin::Column(column, _), ..)
            | (Origin::Lon, Place::Columns(column, _), _)
            | (Origin::Lat, Place::Columns(_, column), _)
            | (Origin::Lon | Origin::Lat, Place::Geometry(column), _)
            | (Origin::Year, _, Year::Column(column)) => Some(column),
            _ => None,
        }
    }

    /// The table's name for a column, given that or the file's.
    pub fn stored_name(&self, name: &str) -> Option<&str> {
        let by_file = |(_, origin): &&(String, Origin)| {
            self.column_of(*origin).is_some_and(|column| same_name(self.names[column].trim(), name))
        };
        let by_table = self.columns.iter().find(|column| same_name(&column.0, name));
        by_table.or_else(|| self.columns.iter().find(by_file)).map(|column| &column.0[..])
    }

    pub fn fixed_year(&self) -> Option<i64> {
        if let Year::Fixed(year) = self.year { Some(year) } else { None }
    }
}

/// Fails unless a file's vectors have as many axes as its table's. 0 stands for no embedding.
pub(super) fn check_dimension(found: usize, expected: usize, table: &str) -> Result<()> {
    Err(match (found, expected) {
        _ if found == expected => return Ok(()),
        (0, _) => Error::data(format!("no embedding was found in it, and {table} has one"))
            .help("name it with OPTIONS (embedding = 'prefix*'), or use JOIN ON to add columns"),
        (_, 0) => Error::data(format!("it has an embedding, and {table} has none")),
        _ => Error::data(format!(
            "its vectors have {found} axes, but those of {table} have {expected}"
        )),
    })
}

pub(super) fn too_many_columns() -> Error {
    let most = grouped(MOST_COLUMNS);
    Error::data(format!("there are too many columns: a table has at most {most} beside its axes"))
}

/// Whether a column's first rows are geometries, and not all empty ones.
fn holds_shapes(values: &ArrayRef) -> bool {
    let placed = |text: &str| {
        crate::geo::parse_shape(text)
            .is_ok_and(|shape| !matches!(crate::geo::centre_of(&shape), Ok(None)))
    };
    let any_placed = |texts: ArrayRef| texts.as_string::<i32>().iter().flatten().any(placed);
    let kind = values.data_type();
    kind.is_binary()
        || (kind.is_string() && arrow::compute::cast(values, &DataType::Utf8).is_ok_and(any_placed))
}

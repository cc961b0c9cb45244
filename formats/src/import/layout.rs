//! What each of a file's columns is: part of the embedding, a coordinate, the year, or plain data.

use std::collections::BTreeSet;

use arrow::array::ArrayRef;
use landql_core::same_name;
use landql_core::value::MOST_COLUMNS;
use landql_core::value::Type;
use landql_core::words::{UniqueNames, excerpt, grouped, list};
use landql_core::{Context, Error, Options, Result, Value};

use super::axes::Embedding;
use super::coordinates::{Clues, LATITUDES, LONGITUDES, Pair, plain};
use super::geometry::Geometry;
use super::keys::Matching;
use super::kinds::kind_of;
use super::source::Source;
use super::systems::Systems;
use super::yearly::{self, Yearly};

/// Names without case or punctuation, best first.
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
    /// What the place and the shapes are in.
    pub systems: Systems,
    /// Whether the shapes are known to be in another system than WGS 84.
    pub has_foreign_shapes: bool,
    pub year: Year,
    /// The variables that have a column for each year.
    pub yearly: Vec<Yearly>,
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
    /// In the names of the variables that are joined.
    OfVariables,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Lon,
    Lat,
    Year,
    /// A column of the file, and its type if the file says.
    Column(usize, Type),
    /// The same for one of the layout's `yearly` variables.
    Yearly(usize, Type),
}

struct Names<'a>(&'a [String]);

impl Names<'_> {
    fn first_of(&self, known: &[&str]) -> Option<usize> {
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
    pub fn new(
        source: &mut dyn Source,
        matching: Option<Matching>,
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
            let named = Names(&names).first_of(&GEOMETRIES).map(Geometry::in_degrees);
            named.filter(|geometry| geometry.has_shapes(&head[geometry.column]))
        });
        let systems = Systems::find(source, &head, options)?;
        let clues = Clues {
            names: &names,
            head: &head,
            notation: source.notation().unwrap_or_default(),
            has_embedding: !matches!(embedding, Embedding::None),
            has_system: systems.is_stated(),
        };
        let place = Self::place(&clues, geometry.as_ref(), options, context)?;
        if place != Place::None {
            systems.check(matches!(place, Place::Geometry(_)), &names, context)?;
        }
        let has_foreign_shapes = systems.has_foreign_shapes()
            || geometry.as_ref().is_some_and(|own| own.names_other_system(&head[own.column]));

        let year = Self::year(&Names(&names), &embedding, source, options, context)?;
        let mut this = Self {
            names,
            embedding,
            place,
            geometry,
            systems,
            has_foreign_shapes,
            year,
            yearly: Vec::new(),
            columns: Vec::new(),
        };
        this.find_yearly(matching);
        let by_rowid = matching.is_some_and(|matching| matching.is_by("rowid"));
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
            context.note(match Pair::all(&self.names).first() {
                Some(pair) => format!(
                    "no coordinates were found for sure; if {0} and {1} place the rows, say \
                    OPTIONS (lon = '{0}', lat = '{1}')",
                    self.names[pair.x], self.names[pair.y]
                ),
                None => "no coordinates were found; if the file has them, name them with \
                    OPTIONS (lon = 'column', lat = 'column')"
                    .into(),
            });
        }
    }

    fn place(
        clues: &Clues,
        geometry: Option<&Geometry>,
        options: &Options,
        context: &Context,
    ) -> Result<Place> {
        let names = Names(clues.names);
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
        if let Some(geometry) = geometry {
            return Ok(Place::Geometry(geometry.column));
        }

        // One known name may go with a plain x or y. Failing that, the names must make a pair.
        let is_given = options.name("lon")?.or(options.name("lat")?).is_some();
        let letter =
            |name| names.first_of(&[name]).filter(|_| clues.has_embedding || clues.has_system);
        let (x, y) = match lon.zip(letter("y")).or(letter("x").zip(lat)) {
            Some(columns) => columns,
            None if is_given => {
                return Err(Error::data("only one coordinate was found")
                    .help("name both with OPTIONS (lon = 'column', lat = 'column')"));
            }
            None => match clues.best_pair()? {
                Some(pair) => (pair.x, pair.y),
                None => return Ok(Place::None),
            },
        };
        context.note(format!(
            "{} and {} are taken as longitude and latitude; OPTIONS (lon = NULL) keeps them as \
            they are",
            names.0[x], names.0[y]
        ));
        Ok(Place::Columns(x, y))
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
        let named = input.and_then(|input| input.year_in_name.or(input.year_of_archive));
        let Some(year) = named else { return Ok(Year::None) };
        context.note(format!(
            "the year {year} is taken from the file's name; OPTIONS (year = ...) sets another"
        ));
        Ok(Year::Fixed(year))
    }

    /// Finds the variables to spread over a row's years: those of its vectors, or in a join on
    /// `year` those of the variables themselves.
    fn find_yearly(&mut self, matching: Option<Matching>) {
        let mut taken: BTreeSet<usize> = self.embedding.columns().into_iter().collect();
        taken.extend(self.geometry.as_ref().map(|geometry| geometry.column));
        taken.extend([Origin::Lon, Origin::Lat].into_iter().filter_map(|it| self.column_of(it)));
        let others = (0..self.names.len()).filter(|column| !taken.contains(column));

        match (matching, &self.embedding) {
            (Some(join @ Matching::Join(_)), _) => {
                if join.is_by("year") && matches!(self.year, Year::None | Year::OfAxes) {
                    self.yearly = yearly::find(&self.names, others, |_| true);
                }
                if !self.yearly.is_empty() {
                    self.year = Year::OfVariables;
                }
            }
            (_, Embedding::Axes(years)) => {
                let has_rows = |year| years.iter().any(|(own, _)| *own == Some(year));
                self.yearly = yearly::find(&self.names, others, has_rows);
            }
            _ => {}
        }
    }

    /// Gives each yearly variable a name that is not `taken`.
    fn name_yearly(
        &mut self,
        taken: &mut UniqueNames,
        kind_of: impl Fn(usize) -> Type,
        context: &Context,
    ) {
        let mut names = Vec::new();
        for (index, variable) in self.yearly.iter().enumerate() {
            let suffix = if taken.is_taken(&variable.name) { "_by_year" } else { "" };
            let name = taken.claim(&format!("{}{suffix}", variable.name));
            let kinds = variable.columns.values().map(|&column| kind_of(column));
            let kind = kinds.fold(Type::Null, |all, kind| all.common(kind).unwrap_or(Type::Text));
            self.columns.push((name.clone(), Origin::Yearly(index, kind)));
            names.push(name);
        }
        if !names.is_empty() {
            context.note(format!(
                "the file has a column for each year of {}; each row gets its own year's value",
                excerpt(&list(&names, "and"), 100)
            ));
        }
    }

    fn name_columns(
        &mut self,
        head: &[ArrayRef],
        typed: bool,
        by_rowid: bool,
        context: &Context,
    ) -> Result<()> {
        let kind_of = |column: usize| if typed { kind_of(&head[column]) } else { Type::Null };
        let mut is_single = vec![true; self.names.len()];
        let by_year = self.yearly.iter().flat_map(|variable| variable.columns.values().copied());
        for column in self.embedding.columns().into_iter().chain(by_year) {
            is_single[column] = false;
        }
        if is_single.iter().filter(|&&is_single| is_single).count() > MOST_COLUMNS {
            return Err(too_many_columns());
        }
        let mut taken = UniqueNames::default();
        for name in RESERVED.into_iter().filter(|&name| name != "rowid" || !by_rowid) {
            taken.claim(name);
        }
        for (column, written) in
            self.names.iter().enumerate().filter(|&(column, _)| is_single[column])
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
                    (name, Origin::Column(column, kind_of(column)))
                }
            };
            self.columns.push(named);
        }
        self.name_yearly(&mut taken, kind_of, context);
        if let Place::Geometry(_) = self.place {
            self.columns.extend([("lon".into(), Origin::Lon), ("lat".into(), Origin::Lat)]);
        }
        if let Year::Fixed(_) | Year::OfAxes | Year::OfVariables = self.year {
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

    /// The file's columns that hold a variable: one, or one for each year.
    pub fn variable_columns(&self, origin: Origin) -> Vec<usize> {
        match origin {
            Origin::Column(column, _) => vec![column],
            Origin::Yearly(index, _) => self.yearly[index].columns.values().copied().collect(),
            Origin::Lon | Origin::Lat | Origin::Year => Vec::new(),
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

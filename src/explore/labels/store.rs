//! The table of a table's drawn labels, which is all that the explorer ever writes.
//!
//! It is known by the comment on its column `geometry`, so a user's table that only has its name is
//! left alone. A label is identified by its geometry and its year. Every change is then a list of
//! [`Setting`]s, and so is its undoing, which still holds after another tab has made changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use landql_core::variables::Comment;
use landql_core::words::{UniqueNames, grouped};
use landql_core::{Error, Result, Value};
use landql_geo::{Point, centre_of, parse_shape};
use landql_grammar::quote_name;
use landql_storage::{ColumnType, TableInfo};
use serde::{Deserialize, Serialize};

use super::subject::LabelledPlace;
use crate::Database;

const MOST_LABELS: usize = 5000;
pub(super) const MOST_CLASSES: usize = 100;
const MOST_NAME_CHARACTERS: usize = 100;
const MOST_GEOMETRY_BYTES: usize = 100_000;

const COLUMNS: [(&str, ColumnType); 5] = [
    ("class", ColumnType::Text),
    ("year", ColumnType::Integer),
    ("lon", ColumnType::Float),
    ("lat", ColumnType::Float),
    ("geometry", ColumnType::Text),
];

/// The labels that one statement changes: those of a year that have any of some geometries.
const PICKED: &str = "geometry IN (?) AND year IS NOT DISTINCT FROM ?";

pub(super) struct LabelTable {
    /// If there is no such table yet, a name that is free.
    pub name: String,
    /// The comment that it is to be made with, if it does not exist yet.
    new_mark: Option<String>,
    /// Oldest first.
    pub labels: Vec<Label>,
}

pub(super) struct Label {
    pub class: String,
    pub geometry: String,
    pub year: Option<i64>,
    pub centre: Point,
}

/// The class that a label is to have. With none, it is removed.
#[derive(Serialize, Deserialize)]
pub(super) struct Setting {
    pub geometry: String,
    pub year: Option<i64>,
    #[serde(deserialize_with = "Option::deserialize")]
    pub class: Option<String>,
}

/// The comment that marks the labels of a table. It has their own table's name too, so that a copy
/// under any other name is the user's.
fn mark(subject: &str, labels: &str) -> String {
    format!("drawn on {subject} in landql explore, which keeps them in {labels}").to_lowercase()
}

/// Whether a table is that of another's drawn labels.
pub(super) fn has_labels_of(table: &TableInfo, subject: &str) -> bool {
    let comment = table.column("geometry").and_then(|column| column.comment.as_ref());
    comment.is_some_and(|comment| comment.text == Some(mark(subject, &table.name)))
}

impl Label {
    pub fn place(&self) -> LabelledPlace {
        LabelledPlace { class: self.class.clone(), year: self.year, centre: self.centre }
    }
}

impl LabelTable {
    pub fn read(database: &Database, subject: &str) -> Result<Self> {
        let snapshot = database.session.existing()?;
        let Some(table) = snapshot.tables().iter().find(|table| has_labels_of(table, subject))
        else {
            let mut names = UniqueNames::default();
            for table in snapshot.tables() {
                names.claim(&table.name);
            }
            let name = names.claim(&format!("{subject}_labels"));
            return Ok(Self { new_mark: Some(mark(subject, &name)), name, labels: Vec::new() });
        };

        let statement = format!(
            "SELECT class, geometry, year, lon, lat FROM {} \
            WHERE class IS NOT NULL AND geometry IS NOT NULL ORDER BY rowid",
            quote_name(&table.name)
        );
        let mut labels = Vec::new();
        for row in database.query(&statement, &[])?.rows()? {
            let [lon, lat] = [3, 4].map(|column| row[column].as_f64().unwrap_or(f64::NAN));
            labels.push(Label {
                class: row[0].to_string(),
                geometry: row[1].to_string(),
                year: row[2].as_i64(),
                centre: Point { lon, lat },
            });
        }
        Ok(Self { name: table.name.clone(), new_mark: None, labels })
    }

    /// Makes a change, and gives the settings that undo it. All is checked before any is written.
    pub fn apply(&self, writer: &Database, settings: Vec<Setting>) -> Result<Vec<Setting>> {
        let mut classes: HashMap<(&str, Option<i64>), &str> = HashMap::new();
        for label in &self.labels {
            classes.insert((&label.geometry, label.year), &label.class);
        }
        let before = classes.clone();
        for Setting { geometry, year, class } in &settings {
            match class {
                Some(class) => classes.insert((geometry, *year), class.trim()),
                None => classes.remove(&(geometry.as_str(), *year)),
            };
        }
        require_room(&before, &classes)?;

        let mut change = Change::default();
        let mut undo = Vec::new();
        let mut seen = BTreeSet::new();
        for key @ (geometry, year) in settings.iter().map(|set| (set.geometry.as_str(), set.year)) {
            let (old, new) = (before.get(&key).copied(), classes.get(&key).copied());
            if old != new && seen.insert(key) {
                change.add(geometry, year, old.is_some(), new)?;
                undo.push(Setting { geometry: geometry.into(), year, class: old.map(Into::into) });
            }
        }

        if let Some(mark) = &self.new_mark
            && !undo.is_empty()
        {
            self.create(writer, mark)?;
        }
        change.write(writer, &quote_name(&self.name))?;
        Ok(undo)
    }

    /// The table and its mark are made in one commit, which no statement could do.
    fn create(&self, writer: &Database, mark: &str) -> Result<()> {
        let context = writer.session.context();
        let mut transaction = writer.session.begin(&context)?;
        if transaction.info(&self.name).is_some() {
            return Err(Error::invalid(format!("another program has just made {}", self.name))
                .help("add the label again"));
        }

        transaction.create_table(&self.name, 0)?;
        for (name, kind) in COLUMNS {
            let column = transaction.column(&self.name, name, kind)?;
            if name == "geometry" {
                let comment = Comment { text: Some(mark.into()), ..Comment::default() };
                transaction.comment(&self.name, column, comment)?;
            }
        }
        Ok(transaction.commit()?)
    }
}

/// Refuses a change that adds labels or classes past the limits. One that takes some away is fine.
fn require_room<K>(before: &HashMap<K, &str>, after: &HashMap<K, &str>) -> Result<()> {
    if after.len() > MOST_LABELS.max(before.len()) {
        return Err(Error::invalid(format!("at most {} labels are drawn", grouped(MOST_LABELS)))
            .help("IMPORT more as a table of their own, and use that as imported labels"));
    }
    let classes = |labels: &HashMap<K, &str>| labels.values().collect::<BTreeSet<_>>().len();
    if classes(after) > MOST_CLASSES.max(classes(before)) {
        return Err(Error::invalid(format!("labels have at most {MOST_CLASSES} classes")));
    }
    Ok(())
}

/// What is to be written. The user's text is only ever among the values of a statement.
#[derive(Default)]
struct Change<'a> {
    /// The values of [`COLUMNS`] for each new label in turn.
    inserted: Vec<Value>,
    /// The geometries that are to have a class, or with none to go, in a year.
    reclassed: BTreeMap<(Option<&'a str>, Option<i64>), Vec<&'a str>>,
}

impl<'a> Change<'a> {
    fn add(
        &mut self,
        geometry: &'a str,
        year: Option<i64>,
        exists: bool,
        class: Option<&'a str>,
    ) -> Result<()> {
        if let Some(class) = class
            && !(1..=MOST_NAME_CHARACTERS).contains(&class.chars().count())
        {
            let message = format!("a class has a name of 1 to {MOST_NAME_CHARACTERS} characters");
            return Err(Error::invalid(message));
        }

        if let (false, Some(class)) = (exists, class) {
            let Point { lon, lat } = centre(geometry)?;
            let row = [class.into(), year_value(year), lon.into(), lat.into(), geometry.into()];
            self.inserted.extend(row);
        } else {
            self.reclassed.entry((class, year)).or_default().push(geometry);
        }
        Ok(())
    }

    /// The new rows come first, as only they can still be refused.
    fn write(self, writer: &Database, table: &str) -> Result<()> {
        if !self.inserted.is_empty() {
            let names = COLUMNS.map(|(name, _)| name).join(", ");
            let rows = vec!["(?, ?, ?, ?, ?)"; self.inserted.len() / COLUMNS.len()].join(", ");
            let statement = format!("INSERT INTO {table} ({names}) VALUES {rows}");
            writer.execute(&statement, &self.inserted)?;
        }

        for ((class, year), geometries) in self.reclassed {
            let (geometries, year) = (Value::list(geometries), year_value(year));
            match class {
                Some(class) => {
                    let statement = format!("UPDATE {table} SET class = ? WHERE {PICKED}");
                    writer.execute(&statement, &[class.into(), geometries, year])?
                }
                None => {
                    let statement = format!("DELETE FROM {table} WHERE {PICKED}");
                    writer.execute(&statement, &[geometries, year])?
                }
            };
        }
        Ok(())
    }
}

fn year_value(year: Option<i64>) -> Value {
    year.map_or(Value::Null, Value::from)
}

fn centre(geometry: &str) -> Result<Point> {
    if geometry.len() > MOST_GEOMETRY_BYTES {
        let most = grouped(MOST_GEOMETRY_BYTES);
        return Err(Error::invalid(format!("a label's geometry has at most {most} bytes")));
    }
    centre_of(&parse_shape(geometry)?)?.ok_or_else(|| Error::invalid("the shape is empty"))
}

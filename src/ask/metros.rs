//! The metro areas of a table that has a column of them, each matched with the city it is named for.

use landql_core::words::excerpt;
use landql_core::{Result, Value};
use landql_geo::Point;
use landql_geo::places::{Town, fold, towns_by_population};
use landql_grammar::quote_name;

use super::source::{FactSource, Record};

/// A metro area's city is this near the mean of its sites, and among this many of the largest towns.
const CITY_KM: f64 = 100.0;
const CITIES: usize = 20_000;

pub(crate) struct Metro {
    /// As the column has it, such as `Baton` or `Jackson_MS`.
    pub value: String,
    pub city: Option<&'static Town>,
    /// What its rows meet.
    pub condition: String,
}

impl Metro {
    pub fn all(source: &FactSource) -> Result<Vec<Self>> {
        let Some(column) = &source.layout.metro_column else { return Ok(Vec::new()) };
        let guard = source.null_guard(column)?;
        let column = quote_name(column);
        let rows = source.look_up(&format!(
            "SELECT {column} AS metro, avg(lon) AS lon, avg(lat) AS lat FROM {} \
             WHERE {column} IS NOT NULL GROUP BY 1",
            source.quoted()
        ))?;
        let metro = |row: &Record| {
            let value = row.text("metro");
            Self {
                value: value.into(),
                city: row.point().and_then(|middle| city_of(value, middle)),
                condition: format!("{column} = {}{guard}", Value::from(value).literal()),
            }
        };
        Ok(rows.iter().map(metro).collect())
    }

    /// Its city's name, or else its own value in quotation marks.
    pub fn name(&self) -> String {
        let own = || Value::from(excerpt(&self.value, 60)).literal();
        self.city.map_or_else(own, |city| city.name.into())
    }
}

/// The largest town nearby whose name starts as a value does.
fn city_of(value: &str, middle: Point) -> Option<&'static Town> {
    let value = fold(&value.replace(['_', '-', ','], " "));
    let is_near = |town: &&Town| {
        (town.point.lat - middle.lat).abs() < 1.0 && town.point.km_to(middle) <= CITY_KM
    };
    let mut near = towns_by_population().iter().take(CITIES).copied().filter(is_near);
    near.find(|town| fold(town.name).split(' ').zip(value.split(' ')).all(|(a, b)| a == b))
}

//! Finds the places most like one, and names them.

use landql_core::Result;
use landql_core::words::{distance, excerpt, list};
use landql_geo::places::whereabouts;
use landql_grammar::quote_name;
use landql_storage::ColumnType;

use super::Section;
use super::site::in_full;
use crate::ask::intent::COMPARISON;
use crate::ask::question::{Question, Subject};
use crate::ask::roles::capitalised;
use crate::ask::source::{FactSource, Record};

const NEAREST: usize = 10;

/// The most similar sites are mostly neighbours, so a few are also sought this far away and apart.
const FAR_KM: f64 = 300.0;
const FAR_COUNT: usize = 3;

/// The names of a text column that says what a row is called.
const NAME_COLUMNS: [&str; 5] = ["name", "site_name", "place_name", "place", "site"];

struct SimilarSite {
    name: String,
    similarity: f64,
    km: f64,
}

pub(super) struct SimilarSites {
    best: Vec<SimilarSite>,
    far: Vec<SimilarSite>,
    /// `in Oregon` or `outside Vermont`, if the search was kept to that.
    among: Option<String>,
    /// Whether they are what was asked for.
    in_detail: bool,
}

impl SimilarSites {
    pub fn read(question: &Question, source: &FactSource) -> Result<Self> {
        let subject = &question.subjects[0];
        // An area's own sites would be its best matches, so they are left out.
        let mut conditions = Vec::new();
        conditions.extend(subject.year.map(|year| format!("year = {year}")));
        conditions.extend(question.among.iter().map(|among| among.condition.clone()));
        conditions.extend(subject.area.iter().map(|area| format!("NOT ({area})")));
        let best = search(subject, &conditions, "", NEAREST, source)?;

        let mut far = Vec::new();
        if question.among.is_none()
            && subject.area.is_none()
            && best.iter().all(|found| found.km <= FAR_KM)
        {
            conditions.push(format!("distance_km > {FAR_KM}"));
            let spread = format!(" SPREAD {} KM", FAR_KM / 3.0);
            far = search(subject, &conditions, &spread, FAR_COUNT, source)?;
        }

        let among = match (&question.among, &subject.area) {
            (Some(among), _) => Some(format!("in {}", among.label)),
            (None, Some(_)) => Some(format!("outside {}", subject.short)),
            (None, None) => None,
        };
        let in_detail = question.intent.is(&COMPARISON) && question.subjects.len() == 1;
        Ok(Self { best, far, among, in_detail })
    }

    /// `The`, or `In Oregon, the`.
    fn opening(&self) -> String {
        self.among.as_ref().map_or("The".into(), |among| format!("{}, the", capitalised(among)))
    }

    pub fn summary(&self, subject: &Subject) -> String {
        let Some(best) = self.best.first() else {
            return format!(
                "{} table has no other site to compare with {}.",
                self.opening(),
                in_full(subject)
            );
        };
        let opening = self.opening();
        let place = in_full(subject);
        let best = best.in_brief();
        format!("{opening} site whose embedding is most like that of {place} is {best}.")
            + &self.beyond()
    }

    /// A sentence on the best match that is far away, with a space before it; or nothing.
    fn beyond(&self) -> String {
        let sentence = |far: &SimilarSite| {
            format!(" Beyond {FAR_KM} km, the most alike is {}.", far.in_brief())
        };
        self.far.first().map(sentence).unwrap_or_default()
    }

    pub fn sections(&self, subject: &Subject) -> Vec<Section> {
        let (Some(best), Some(worst)) = (self.best.first(), self.best.last()) else {
            return Vec::new();
        };

        // "Outside Vermont, the sites most like it".
        let name = if self.among == Some(format!("outside {}", subject.short)) {
            "it"
        } else {
            &subject.short
        };
        let heading = match self.best.len() {
            1 => format!("{} site most like {name}", self.opening()),
            count => format!("{} {count} sites most like {name}", self.opening()),
        };

        if self.in_detail {
            let line = |site: &SimilarSite| {
                format!(
                    "{}: {:.3}, {} away",
                    capitalised(&site.name),
                    site.similarity,
                    distance(site.km)
                )
            };
            let best = self.best.iter().map(line).collect();
            let far = self.far.iter().map(line).collect();
            return vec![
                Section::list("similar", format!("{heading}, with their similarity:"), best),
                Section::list("similar_far_away", format!("Beyond {FAR_KM} km:"), far),
            ];
        }

        let text = match self.best.len() {
            1 => format!("{heading} is {}.", best.in_brief()),
            _ => format!(
                "{heading} (similarity {:.3} down to {:.3}) are {}.",
                best.similarity,
                worst.similarity,
                grouped_names(&self.best)
            ),
        };
        vec![Section::paragraph("similar", [text + &self.beyond()])]
    }
}

/// Runs one search. `spread` is a `SPREAD` clause with a space before it, or nothing.
fn search(
    subject: &Subject,
    conditions: &[String],
    spread: &str,
    count: usize,
    source: &FactSource,
) -> Result<Vec<SimilarSite>> {
    let mut columns = NAME_COLUMNS.iter().filter_map(|name| source.table.info().column(name));
    let name = match columns.find(|column| column.kind == ColumnType::Text) {
        Some(column) => format!("{} AS name, ", quote_name(&column.name)),
        None => String::new(),
    };
    let filter = match conditions {
        [] => String::new(),
        _ => format!(" WHERE {}", conditions.join(" AND ")),
    };

    let rows = source.run(&format!(
        "SELECT {name}lon, lat, similarity, distance_km FROM {} SIMILAR TO {} DISTINCT \
         SITES{spread}{filter} LIMIT {count}",
        source.quoted(),
        subject.anchor
    ))?;
    Ok(rows.iter().filter_map(SimilarSite::of).collect())
}

impl SimilarSite {
    fn of(row: &Record) -> Option<Self> {
        let place = whereabouts(row.point()?);
        // A name from the table is quoted, so that it reads as data.
        let name = match row.text("name") {
            "" => place,
            name => format!("{}, {place}", serde_json::Value::from(excerpt(name, 60))),
        };
        Some(Self { name, similarity: row.number("similarity")?, km: row.number("distance_km")? })
    }

    fn in_brief(&self) -> String {
        format!("{} (similarity {:.3}, {} away)", self.name, self.similarity, distance(self.km))
    }
}

/// `near Stowe and Ludlow, Vermont; near Jay, Maine`, with each town once.
fn grouped_names(matches: &[SimilarSite]) -> String {
    let mut groups: Vec<(&str, Vec<&str>)> = Vec::new();
    for found in matches {
        // Any other form of name is a group by itself, with no state.
        let near = found.name.strip_prefix("near ").and_then(|rest| rest.split_once(", "));
        let (town, state) = near.unwrap_or((&found.name, ""));
        match groups.iter_mut().find(|(known, _)| *known == state && !state.is_empty()) {
            Some((_, towns)) if towns.contains(&town) => {}
            Some((_, towns)) => towns.push(town),
            None => groups.push((state, vec![town])),
        }
    }

    let group = |(state, towns): &(&str, Vec<&str>)| match *state {
        "" => towns.concat(),
        state => format!("near {}, {state}", list(towns, "and")),
    };
    groups.iter().map(group).collect::<Vec<_>>().join("; ")
}

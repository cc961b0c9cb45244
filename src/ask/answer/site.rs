//! Says which rows stand for a place.

use landql_core::words::{counted, distance, grouped};
use landql_engine::plan::in_year;
use landql_geo::Point;
use landql_geo::places::{Outline, whereabouts};

use crate::ask::question::{Extent, MOST_ROWS, Subject, short};

/// A table that covers less of an area than this does not speak for all of it.
const WHOLE: f64 = 0.8;

pub(super) fn describe(subject: &Subject) -> String {
    let Subject { label, short, .. } = subject;
    let year = in_year(subject.year);
    let mut text = match &subject.extent {
        Extent::Site { point, km, known_as, rows, for_area } => {
            let site = format!("{known_as}{}{}", briefly(*point), county(*point));
            let pooled =
                if *rows > 1 { format!(" Its {rows} rows are averaged.") } else { String::new() };
            let km = distance(*km);
            match () {
                () if *for_area => format!(
                    "The table has no site in {short}. The site used{year} is {site}, {km} from \
                     its middle.{pooled}"
                ),
                () if label.starts_with('(') => format!(
                    "The point at longitude {}, latitude {} is{}{}. The site used{year} is \
                     {site}, {km} away.{pooled}",
                    (subject.point.lon * 1e6).round() / 1e6,
                    (subject.point.lat * 1e6).round() / 1e6,
                    Outline::at(subject.point)
                        .map_or(" ".into(), |outline| format!(" in {outline}, ")),
                    whereabouts(subject.point)
                ),
                () => format!("The site used for {label}{year} is {site}, {km} away.{pooled}"),
            }
        }
        Extent::Area { rows, sampled, covered } => {
            let mut text = match rows {
                1 => format!("The figures for {short} are those of the one site in it{year}."),
                _ if *sampled => format!(
                    "The figures for {short} are means over a sample of about {} of the {} in \
                     it{year}.",
                    grouped(MOST_ROWS),
                    counted(*rows, "row")
                ),
                _ => format!(
                    "The figures for {short} are means over the {} in it{year}, not weighted by \
                     area.",
                    counted(*rows, "row")
                ),
            };
            if *covered < WHOLE {
                let share = if *covered < 0.05 {
                    "a small part".into()
                } else {
                    format!("about {:.0}%", (covered * 20.0).round() * 5.0)
                };
                text +=
                    &format!(" The table covers only {share} of it, and says nothing of the rest.");
            }
            text
        }
    };
    if subject.approximate {
        text += " It has no official border, so its outline is approximate.";
    }
    text
}

/// To about ten metres.
fn briefly(point: Point) -> String {
    Point { lon: short(point.lon), lat: short(point.lat) }.to_string()
}

fn county(point: Point) -> String {
    Outline::at(point).map(|outline| format!(" in {outline}")).unwrap_or_default()
}

/// A place as a sentence first names it: `Hanover, New Hampshire in 2021`.
pub(super) fn in_full(subject: &Subject) -> String {
    format!("{}{}", name(subject), in_year(subject.year))
}

/// Its label, less any mark that its outline is approximate.
pub(super) fn name(subject: &Subject) -> &str {
    if subject.approximate { &subject.short } else { &subject.label }
}

/// `at` for a site, and `in` for an area.
pub(super) fn preposition(subject: &Subject) -> &'static str {
    if matches!(subject.extent, Extent::Site { for_area: false, .. }) { "at" } else { "in" }
}

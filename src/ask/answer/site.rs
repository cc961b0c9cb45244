//! Says which rows stand for a place.

use landql_core::words::{counted, distance, grouped};
use landql_engine::plan::in_year;
use landql_geo::Point;
use landql_geo::places::{Outline, whereabouts};

use crate::ask::question::{Footprint, MAX_AREA_ROWS, SiteUsed, Subject, round_degrees};

/// A table that covers less of an area than this does not speak for all of it.
const WHOLE: f64 = 0.8;

pub(super) fn describe(subject: &Subject) -> String {
    let mut text = match &subject.footprint {
        Footprint::Site(site) => describe_site(subject, site),
        Footprint::Area { rows, covered } => describe_area(subject, *rows, *covered),
    };
    if subject.approximate {
        text += " It has no official border, so its outline is approximate.";
    }
    text
}

fn describe_site(subject: &Subject, site: &SiteUsed) -> String {
    let Subject { label, short, point, .. } = subject;
    let year = in_year(subject.year);
    let km = distance(site.km);
    let pooled = match site.rows {
        0 | 1 => String::new(),
        rows => format!(" Its {rows} rows are averaged."),
    };
    let county =
        Outline::at(site.point).map(|outline| format!(" in {outline}")).unwrap_or_default();
    let rounded = Point { lon: round_degrees(site.point.lon), lat: round_degrees(site.point.lat) };
    let used = format!("{}{rounded}{county}", site.known_as);

    if site.for_area {
        format!(
            "The table has no site in {short}. The site used{year} is {used}, {km} from its \
             middle.{pooled}"
        )
    } else if label.starts_with('(') {
        // Coordinates are said back in words, so that a wrong order of the two shows.
        format!(
            "The point at longitude {}, latitude {} is{}{}. The site used{year} is {used}, {km} \
             away.{pooled}",
            (point.lon * 1e6).round() / 1e6,
            (point.lat * 1e6).round() / 1e6,
            Outline::at(*point).map_or(" ".into(), |outline| format!(" in {outline}, ")),
            whereabouts(*point)
        )
    } else {
        format!("The site used for {label}{year} is {used}, {km} away.{pooled}")
    }
}

fn describe_area(subject: &Subject, rows: usize, covered: f64) -> String {
    let short = &subject.short;
    let year = in_year(subject.year);
    let counted = counted(rows, "row");
    let mut text = match rows {
        1 => format!("The figures for {short} are those of the one site in it{year}."),
        _ if rows > MAX_AREA_ROWS => format!(
            "The figures for {short} are means over a sample of about {} of the {counted} in \
             it{year}.",
            grouped(MAX_AREA_ROWS)
        ),
        _ => format!(
            "The figures for {short} are means over the {counted} in it{year}, not weighted by \
             area."
        ),
    };

    if covered < WHOLE {
        let share = if covered < 0.05 {
            "a small part".into()
        } else {
            format!("about {:.0}%", (covered * 20.0).round() * 5.0)
        };
        text += &format!(" The table covers only {share} of it, and says nothing of the rest.");
    }
    text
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
    match &subject.footprint {
        Footprint::Site(site) if !site.for_area => "at",
        _ => "in",
    }
}

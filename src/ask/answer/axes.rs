//! Reads a place's axes through the dictionary.

use landql_core::Result;
use landql_core::variables::Variable;

use super::Section;
use crate::ask::question::Subject;
use crate::ask::roles::Quantity;
use crate::ask::source::{Record, Source};

/// An axis is read only where its rank correlation with a variable is stronger than this.
const STRONG: f64 = 0.5;

/// How many axes an answer reads.
const SHOWN: usize = 3;

pub(super) fn section(
    subjects: &[Subject],
    shown: &[&Quantity],
    all: &[Quantity],
    source: &Source,
) -> Result<Section> {
    // With no variables there are only the published links, which hold for AlphaEarth alone.
    if all.is_empty() && (source.table.dimension() != 64 || source.table.info().synthetic) {
        return Ok(Section::default());
    }
    let read = |subject: &Subject| {
        source.run(&format!("INTERPRET DIMENSIONS OF {} FROM {}", subject.anchor, source.quoted()))
    };
    let places = subjects.iter().map(read).collect::<Result<Vec<_>>>()?;
    let z_at = |place: usize, axis: &Record| {
        places[place]
            .iter()
            .find(|row| row.text("dimension") == axis.text("dimension"))?
            .number("z")
    };
    let rank =
        |axis: &Record| shown.iter().position(|quantity| quantity.column == axis.text("variable"));
    let size = |axis: &Record| {
        (z_at(0, axis).unwrap_or(0.0) - places.get(1).and_then(|_| z_at(1, axis)).unwrap_or(0.0))
            .abs()
    };
    let rho = |axis: &Record| axis.number("rho").unwrap_or(0.0);
    let mut strong = Vec::from_iter(
        places[0].iter().filter(|axis| rho(axis).abs() > STRONG && z_at(0, axis).is_some()),
    );
    if strong.iter().any(|axis| rank(axis).is_some()) {
        strong.retain(|axis| rank(axis).is_some());
    }
    // Each variable is read by its strongest axis, and those that stand out most come first.
    strong.sort_by(|a, b| {
        a.text("variable").cmp(b.text("variable")).then(rho(b).abs().total_cmp(&rho(a).abs()))
    });
    strong.dedup_by(|a, b| a.text("variable") == b.text("variable"));
    strong.sort_by(|a, b| size(b).total_cmp(&size(a)));

    let line = |axis: &&Record| {
        let column = axis.text("variable");
        let published = Quantity::new(column, &Variable::new(column, None));
        let quantity = all.iter().find(|quantity| quantity.column == column).unwrap_or(&published);
        let noun = &quantity.noun;
        let latitude = if axis.text("reading").contains("through latitude") {
            ", mostly through latitude"
        } else {
            ""
        };
        let way = if rho(axis) > 0.0 { "rises" } else { "falls" };
        let link = format!(
            "{} {way} with {noun} (rho {:+.2}{latitude})",
            axis.text("dimension"),
            rho(axis)
        );
        let z = z_at(0, axis).unwrap_or(0.0);
        match subjects {
            [first, second] => format!(
                "{link}: z {z:+.1} for {}, {:+.1} for {}",
                first.short,
                z_at(1, axis).unwrap_or(0.0),
                second.short
            ),
            _ if z.abs() < 0.5 => format!("{link}, and is typical here (z {z:+.1})"),
            _ => format!(
                "{link}, and is {}{} here (z {z:+.1}), which suggests {} than usual",
                if z.abs() >= 2.0 { "very " } else { "" },
                if z > 0.0 { "high" } else { "low" },
                quantity.comparative(z * rho(axis) > 0.0)
            ),
        }
    };
    if strong.is_empty() {
        return Ok(Section::paragraph(
            "axes",
            ["No single axis of the embedding follows a variable of this table closely \
                enough to read."
                .into()],
        ));
    }
    let heading = match all {
        [] => {
            "Axes of the embedding, read by a published study of the contiguous US (Rahman \
             2026) and not by this table:"
        }
        _ => "Axes of the embedding, each weak evidence by itself:",
    };
    Ok(Section::list("axes", heading.into(), strong.iter().take(SHOWN).map(line).collect()))
}

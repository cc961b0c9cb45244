//! Rows with coordinates as maps, side by side: one for each column of values.

use landql_core::value::Type;
use landql_core::variables::{is_identifier, is_variable};
use landql_core::words::{counted, excerpt, list};
use landql_core::{Context, Result};
use landql_engine::exec::Field;
use landql_geo::Point;
use plotters::style::{Color, RGBColor};
use serde_json::json;

use super::ground::Ground;
use super::rows::Rows;
use super::scale::{MISSING, Ramp, class_colour};
use super::sheet::{Frame, Lettering, Sheet, WIDTH};
use super::{Figure, Picture};

pub(super) const MOST_ROWS: usize = 500_000;

const MOST_MAPS: usize = 6;

/// Text with more values than this names rows, rather than classes them.
const MOST_CLASSES: usize = 24;

/// Room for the latitudes to a map's left.
pub(super) const MARGIN: i32 = 110;

const COMPONENTS: [&str; 3] = ["PC1", "PC2", "PC3"];

/// The colours of one map.
struct Layer {
    title: String,
    colours: Vec<RGBColor>,
    legend: Legend,
}

enum Legend {
    Ramp(Ramp),
    Key(Vec<(RGBColor, String)>),
}

/// The rows in the order of their claim to a site: as a search ranked them, or else latest first.
pub(super) fn claims(rows: &Rows) -> Vec<usize> {
    let mut order = Vec::from_iter(0..rows.count);
    if rows.column("similarity").is_none() {
        let years = rows.numbers("year");
        order.sort_by(|&a, &b| years[b].max(f64::MIN).total_cmp(&years[a].max(f64::MIN)));
    }
    order
}

/// What a reader must know where rows share a site or have none.
pub(super) fn caveats(rows: &Rows, ground: &Ground) -> Vec<String> {
    let placed =
        Vec::from_iter(rows.points().into_iter().filter(|point| !(point.lon + point.lat).is_nan()));
    let sites = ahash::AHashSet::from_iter(placed.iter().map(|point| point.key())).len();
    let which = if rows.column("similarity").is_none() && rows.column("year").is_some() {
        "its latest year"
    } else {
        "its first row"
    };
    let shared = (sites < placed.len()).then(|| {
        format!(
            "The {} are at {}, and a map shows each site in {which}.",
            counted(placed.len(), "row"),
            counted(sites, "site")
        )
    });
    let unplaced = (placed.len() < rows.count).then(|| {
        format!(
            "A map leaves out {} without coordinates.",
            counted(rows.count - placed.len(), "row")
        )
    });
    [shared, unplaced, ground.whereabouts()].into_iter().flatten().collect()
}

/// The columns that are shown under the pointer: what tells rows apart, then these.
pub(super) fn hovered<'a>(rows: &'a Rows, values: &[&'a str]) -> Vec<&'a str> {
    let naming = rows.fields().filter(|field| {
        is_identifier(&field.name) || (field.kind == Type::Text && !field.is("variable"))
    });
    let mut names = Vec::from_iter(
        naming.take(2).map(|field| field.name.as_str()).filter(|name| !values.contains(name)),
    );
    names.extend(["lon", "lat", "year"].iter().chain(values).chain(&["distance_km"]));
    names
}

/// The columns to map. A verb's own come alone, unless the query has picked a few.
fn values(rows: &Rows) -> Vec<&str> {
    let is_value = |field: &&Field| match field.kind {
        _ if field.is("distance_km")
            || field.is("variable")
            || field.is("fold")
            || field.is("percentile") && rows.column("change").is_some() =>
        {
            false
        }
        Type::Text => {
            !is_identifier(&field.name)
                && (1..=MOST_CLASSES.min(rows.count / 2 + 1))
                    .contains(&rows.names(&field.name).names.len())
        }
        Type::Boolean => true,
        kind => is_variable(&field.name, kind, field.comment.as_deref()),
    };
    let all = Vec::from_iter(rows.fields().filter(is_value).map(|field| field.name.as_str()));
    let ends_with = |names: &[&str]| {
        let tail = &rows.columns[rows.columns.len().saturating_sub(names.len())..];
        tail.iter().map(|column| column.0.name.as_str()).eq(names.iter().copied())
    };
    let own: &[&str] = match () {
        () if ends_with(&["applicable", "fold"]) => {
            &["predicted", "measured", "probability", "applicable"]
        }
        () if ends_with(&["change", "percentile"]) => &["change"],
        () if ends_with(&["similarity", "distance_km"]) => &["similarity"],
        () if ends_with(&["cluster"]) => &["cluster"],
        () => return all,
    };
    let has_any = |name: &&str| (0..rows.count).any(|row| rows.text(name, row).is_some());
    own.iter().copied().filter(has_any).collect()
}

fn layer(rows: &Rows, name: &str) -> Layer {
    let kind = rows.column(name).map_or(Type::Null, |column| column.0.kind);
    let is_prediction = ["predicted", "measured"].contains(&name);
    let title = match rows.text("variable", 0).filter(|_| is_prediction) {
        Some(variable) => format!("{}, {name}", rows.label(&variable)),
        None => rows.label(name),
    };
    let classed = matches!(kind, Type::Text | Type::Boolean)
        || name.eq_ignore_ascii_case("cluster")
        || (is_prediction && kind == Type::Integer);
    if !classed {
        // Predictions and measurements share a scale, so that they can be compared.
        let values = rows.numbers(name);
        let others = ["predicted", "measured"].into_iter().filter(|_| is_prediction);
        let ramp = Ramp::fitting(
            values.iter().copied().chain(others.flat_map(|other| rows.numbers(other))),
            false,
        );
        return Layer {
            title,
            colours: values.iter().map(|&value| ramp.colour(value)).collect(),
            legend: Legend::Ramp(ramp),
        };
    }
    let own = rows.names(name).sorted();
    let mut all = own.names.clone();
    if is_prediction {
        all = rows.names("predicted").sorted().names;
        let others = rows.names("measured").sorted().names;
        all.extend(Vec::from_iter(others.into_iter().filter(|name| !all.contains(name))));
    }
    let colour =
        |name: &String| class_colour(all.iter().position(|other| other == name).unwrap_or(0));
    let mut key = Vec::from_iter(own.names.iter().map(|name| (colour(name), name.clone())));
    let colours =
        own.of_row.iter().map(|class| class.map_or(MISSING, |class| key[class].0)).collect();
    key.truncate(256);
    key.extend(own.of_row.contains(&None).then(|| (MISSING, "no value".into())));
    Layer { title, colours, legend: Legend::Key(key) }
}

/// Three components as red, green and blue.
fn composite(rows: &Rows) -> Layer {
    let [red, green, blue] = COMPONENTS.map(|name| {
        let values = rows.numbers(name);
        let ramp = Ramp::fitting(values.iter().copied(), false);
        Vec::from_iter(values.into_iter().map(|value| ramp.share(value)))
    });
    let colour = |row: usize| match [red[row], green[row], blue[row]] {
        shares if shares.iter().any(|share| share.is_nan()) => MISSING,
        [r, g, b] => RGBColor((255.0 * r) as u8, (255.0 * g) as u8, (255.0 * b) as u8),
    };
    let key = [
        (RGBColor(230, 0, 0), "red"),
        (RGBColor(0, 190, 0), "green"),
        (RGBColor(0, 0, 255), "blue"),
    ]
    .into_iter()
    .zip(COMPONENTS);
    Layer {
        title: "Principal components".into(),
        colours: (0..rows.count).map(colour).collect(),
        legend: Legend::Key(
            key.map(|((colour, word), name)| (colour, format!("{name} as {word}"))).collect(),
        ),
    }
}

/// `anchors` are the points and places that any search started from.
pub(super) fn draw(rows: &Rows, anchors: &[(Point, String)], context: &Context) -> Result<Picture> {
    let mut names = values(rows);
    let mut layers =
        Vec::from_iter(COMPONENTS.iter().all(|name| names.contains(name)).then(|| composite(rows)));
    let mut shown = Vec::from_iter(
        names.extract_if(.., |name| !layers.is_empty() && COMPONENTS.contains(name)),
    );
    if layers.len() + names.len() > MOST_MAPS {
        let rest = names.split_off(MOST_MAPS - layers.len());
        context.note(format!(
            "only {MOST_MAPS} columns are mapped, and not {}; SELECT picks others",
            excerpt(&list(&rest, "or"), 80)
        ));
    }
    layers.extend(names.iter().map(|name| layer(rows, name)));
    shown.extend(names);
    if layers.is_empty() {
        let colour = class_colour(0);
        layers.push(Layer {
            title: "Sites".into(),
            colours: vec![colour; rows.count],
            legend: Legend::Key(vec![(colour, "a site".into())]),
        });
    }

    let across = layers.len().min(2) as i32;
    let room = WIDTH / across;
    let ground = Ground::new(
        &rows.points(),
        &claims(rows),
        [room - MARGIN - 30, if across == 1 { 1050 } else { 760 }],
    )?;
    let mut sheet = Sheet::default();
    let mut frames = Vec::new();
    let mut is_ringed = false;
    for line in layers.chunks(across as usize) {
        let top = sheet.height;
        for (layer, left) in line.iter().zip((0..).step_by(room as usize)) {
            let frame = ground.frame(
                left + MARGIN + (room - MARGIN - 30 - ground.width) / 2,
                top + if across == 1 { 14 } else { 56 },
            );
            if across > 1 {
                sheet.text(&excerpt(&layer.title, 52), (frame.x, top + 26), Lettering::HEADING)?;
            }
            sheet.image(frame, &ground.paint(&layer.colours), r#"class="map""#)?;
            ground.bearings(&mut sheet, frame, None)?;
            for (point, _) in anchors {
                is_ringed |= ground.ring(&mut sheet, frame, *point)?;
            }
            let below = Frame { y: frame.bottom() + 64, ..frame };
            let end = match &layer.legend {
                Legend::Ramp(ramp) => {
                    ramp.legend(&mut sheet, below, if across == 1 { &layer.title } else { "" })?
                }
                Legend::Key(key) => sheet.key(
                    below,
                    key.iter().map(|(colour, name)| (colour.filled(), name.as_str())),
                )?,
            };
            sheet.height = sheet.height.max(end + 20);
            frames.push(frame.to_json());
        }
    }

    let mut caveats = caveats(rows, &ground);
    if layers.iter().any(|layer| matches!(&layer.legend, Legend::Ramp(ramp) if ramp.clipped)) {
        caveats.push(
            "The highest and lowest hundredth of the values take the colours at the ends of \
             a scale."
                .into(),
        );
    }
    if layers.iter().any(|layer| layer.colours.contains(&MISSING)) {
        caveats.push("Grey is a site with no value.".into());
    }
    if is_ringed {
        caveats.push("A ring is a place that the search started from.".into());
    }
    let columns = rows.to_json(&hovered(rows, &shown));
    let data = json!({ "maps": frames, "runs": ground.runs(), "columns": columns });
    let title = match &shown[..] {
        ["similarity"] if anchors.len() == 1 => {
            format!("Similarity to {}", excerpt(&anchors[0].1, 60))
        }
        ["similarity"] => "Similar places".into(),
        ["change"] => "Change in the embedding (1 − cosine)".into(),
        ["cluster"] => "Clusters of embeddings".into(),
        _ => excerpt(&list(&Vec::from_iter(layers.iter().map(|layer| &layer.title)), "and"), 90),
    };
    Ok(Picture {
        title,
        figures: vec![Figure { data: Some(data), ..sheet.into() }],
        paragraphs: vec![caveats.join(" ")],
    })
}

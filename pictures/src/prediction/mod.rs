//! Predicted against measured: two maps and a scatter, as they are and with controls taken out.

use landql_core::value::Type;
use landql_core::variables::Variable;
use landql_core::words::{counted, distance, excerpt, grouped, list};
use landql_core::{Context, Error, Result};
use landql_geo::{Area, Point};
use landql_learn::models::{Census, Partition};
use landql_learn::stats::{Correlation, Correlator, Resampling, Values, without_controls};
use plotters::style::{Color, RGBColor, WHITE};
use serde_json::json;

use super::ground::Ground;
use super::map::{MARGIN, caveats, claims, hovered};
use super::rows::{Rows, short};
use super::scale::{Ramp, class_colour, extent, opaque};
use super::sheet::{Axis, Frame, GREY, INK, Lettering, Sheet};
use super::{Figure, Picture};
use crate::FitSummary;

const MOST_VARIABLES: usize = 6;

/// One variable's rows.
struct Comparison<'a> {
    rows: Rows,
    label: String,
    hold_out: Option<&'a Area>,
    held_out: Vec<bool>,
    partition: Partition,
    settings: Vec<Setting>,
}

/// Both sides with some controls taken out.
struct Setting {
    name: String,
    measured: Vec<f64>,
    predicted: Vec<f64>,
    ramp: Ramp,
    /// In the folds, and in the held-out area.
    scores: [Correlation; 2],
}

/// Whether the rows predict amounts, some of which were measured.
pub(super) fn suits(rows: &Rows) -> bool {
    let both = rows.numbers("measured").into_iter().zip(rows.numbers("predicted"));
    rows.column("predicted").is_some_and(|column| column.0.kind == Type::Float)
        && both.filter(|(a, b)| !(a + b).is_nan()).count() >= 3
}

pub(super) fn draw(
    rows: &Rows,
    fit: Option<&FitSummary>,
    is_page: bool,
    context: &Context,
) -> Result<Picture> {
    let variables = rows.names("variable");
    if variables.names.len() > MOST_VARIABLES {
        return Err(Error::invalid(format!(
            "a picture takes the predictions of at most {MOST_VARIABLES} variables"
        )));
    }
    let mut picture = Picture::default();
    let mut labels = Vec::new();
    for (index, name) in variables.names.iter().enumerate() {
        let own = variables.rows_with(index);
        let comparison = Comparison::new(rows.pick(&own)?, name, fit, context)?;
        let ground = Ground::new(
            &comparison.rows.points(),
            &claims(&comparison.rows),
            if is_page { [1060, 860] } else { [560, 440] },
        )?;
        picture.figures.push(if is_page {
            comparison.interactive(&ground, index)?
        } else {
            comparison.side_by_side(&ground)?
        });
        if index == 0 {
            picture.paragraphs =
                vec![comparison.method(fit), caveats(&comparison.rows, &ground).join(" ")];
        }
        labels.push(comparison.label);
    }
    picture.title = format!("{}: predicted and measured", excerpt(&list(&labels, "and"), 70));
    Ok(picture)
}

/// The columns to take out in turn: those named, or else latitude and any altitude.
fn controls(rows: &Rows, target: &str, fit: Option<&FitSummary>) -> Result<Vec<String>> {
    let named = fit.map_or(&[][..], |fit| &fit.controls);
    if let Some(missing) = named.iter().find(|name| rows.column(name).is_none()) {
        return Err(Error::invalid(format!(
            "the picture takes out {missing}, which is not a column of the result"
        ))
        .help("select it in the rows that are predicted"));
    }
    let is_altitude = |field: &&landql_engine::exec::Field| {
        Variable::new(&field.name, field.comment.as_deref()).role == Some("elevation")
            && field.kind.is_number()
    };
    let altitude = rows.fields().find(is_altitude).map(|field| field.name.as_str());
    let usual =
        ["lat"].into_iter().chain(altitude).filter(|name| *name != target).map(String::from);
    Ok(if named.is_empty() { usual.collect() } else { named.to_vec() })
}

fn score(found: Correlation) -> String {
    match found.interval {
        _ if found.r.is_nan() => "none".into(),
        [low, high] if !low.is_nan() => format!("{:.3} ({low:.3} to {high:.3})", found.r),
        _ => format!("{:.3}", found.r),
    }
}

/// The slider at the right edge of the part of the map that shows predictions.
fn draw_handle(sheet: &mut Sheet, clip: Frame) -> Result<()> {
    let slider = concat!(
        r#"class="handle" tabindex="0" role="slider" "#,
        r#"aria-label="The border between predicted and measured" aria-valuenow="50""#
    );
    let x = clip.right();
    let y = clip.y + clip.height / 2;
    sheet.within("g", slider, |sheet| {
        let ends = vec![(x, clip.y), (x, clip.bottom())];
        sheet.line(ends.clone(), WHITE, 9)?;
        sheet.line(ends, INK, 3)?;
        sheet.dot((x, y), 28, WHITE.filled())?;
        sheet.dot((x, y), 28, INK.stroke_width(3))?;
        for side in [-1, 1] {
            let arrow = vec![(x + 7 * side, y - 10), (x + 17 * side, y), (x + 7 * side, y + 10)];
            sheet.line(arrow, INK, 3)?;
        }
        Ok(())
    })
}

impl Setting {
    /// For the page, with the range of its scatter.
    fn to_json(&self, range: std::ops::Range<f64>) -> serde_json::Value {
        let rounded = |values: &[f64]| Vec::from_iter(values.iter().map(|&value| short(value, 5)));
        json!({
            "name": self.name,
            "range": [range.start, range.end],
            "measured": rounded(&self.measured),
            "predicted": rounded(&self.predicted),
        })
    }
}

impl<'a> Comparison<'a> {
    fn new(rows: Rows, name: &str, fit: Option<&'a FitSummary>, context: &Context) -> Result<Self> {
        let points = rows.points();
        let hold_out = fit.and_then(|fit| fit.hold_out.as_ref());
        let held_out = Vec::from_iter(
            points.iter().map(|&point| hold_out.is_some_and(|area| area.contains(point))),
        );
        let names = controls(&rows, name, fit)?;
        let sides = ["measured", "predicted"].map(|side| rows.numbers(side));
        let columns = Vec::from_iter(
            sides.iter().cloned().chain(names.iter().map(|name| rows.numbers(name))),
        );
        let tested = [false, true].map(|apart| {
            Vec::from_iter((0..rows.count).filter(|&row| {
                held_out[row] == apart
                    && !(sides[0][row] + points[row].lon + points[row].lat).is_nan()
            }))
        });
        // The units are found as VALIDATE finds them, so that the intervals are the same.
        let mut all_tested = tested.concat();
        all_tested.sort_unstable();
        let sites: Vec<Point> = all_tested.iter().map(|&row| points[row]).collect();
        let census = |grid| Ok(Census::new(grid, &sites, |site| held_out[all_tested[site]]));
        let wanted = 2 * fit.map_or(5, |fit| fit.folds);
        let partition = Partition::new(fit.and_then(|fit| fit.blocks), wanted, census)?;

        let mut scores = Vec::new();
        for tested in &tested {
            let keys: Vec<u64> =
                tested.iter().map(|&row| partition.units.key(points[row])).collect();
            let own = columns
                .iter()
                .map(|column| Values::Double(tested.iter().map(|&row| column[row]).collect()));
            let correlator = Correlator::new(own.collect(), false, context)?;
            let resampling = Some(Resampling { units: &keys, seed: fit.map_or(0, |fit| fit.seed) });
            let of_setting = |count: usize| {
                Ok(correlator.matrix([1..2, 0..1, 2..2 + count], resampling, context)?[0][0])
            };
            scores.push((0..=names.len()).map(of_setting).collect::<Result<Vec<_>>>()?);
        }
        let words = Vec::from_iter(names.iter().map(|name| {
            match (name.as_str(), Variable::named(name).role) {
                ("lat", _) => "latitude".into(),
                ("lon", _) => "longitude".into(),
                (_, Some("elevation")) => "altitude".into(),
                _ => excerpt(name, 24),
            }
        }));
        let setting = |count: usize| {
            let [measured, predicted] = if count == 0 {
                sides.clone()
            } else {
                without_controls(&sides, &columns[2..2 + count])
            };
            Setting {
                name: if count == 0 {
                    "As they are".into()
                } else {
                    format!("Without {}", list(&words[..count], "and"))
                },
                ramp: Ramp::fitting(measured.iter().chain(&predicted).copied(), count > 0),
                scores: [scores[0][count], scores[1][count]],
                measured,
                predicted,
            }
        };
        let settings = (0..=names.len()).map(setting).collect();
        Ok(Self { label: rows.label(name), rows, hold_out, held_out, partition, settings })
    }

    /// A scatter of every row, about the line where the two sides are equal. Returns its range.
    fn scatter(
        &self,
        sheet: &mut Sheet,
        frame: Frame,
        setting: &Setting,
    ) -> Result<std::ops::Range<f64>> {
        let pairs = || {
            (0..self.rows.count)
                .filter(|&row| !(setting.measured[row] + setting.predicted[row]).is_nan())
        };
        let range =
            extent(pairs().flat_map(|row| [setting.measured[row], setting.predicted[row]]), 0.04);
        sheet.axes(
            frame,
            [
                Axis { ticks: 6, ..Axis::new(range.clone(), "Measured") },
                Axis { ticks: 6, ..Axis::new(range.clone(), "Predicted") },
            ],
            true,
        )?;
        let count = pairs().count() as f64;
        let (radius, alpha) = if count > 20_000.0 {
            (1, 0.25)
        } else if count > 1000.0 {
            (2, 0.4)
        } else {
            (4, 0.7)
        };
        let mut pixels = vec![[0; 4]; (frame.width * frame.height) as usize];
        for (apart, colour) in [(false, class_colour(0)), (true, class_colour(1))] {
            for row in pairs().filter(|&row| self.held_out[row] == apart) {
                let x = frame.across(&range, setting.measured[row]) - frame.x;
                let y = frame.up(&range, setting.predicted[row]) - frame.y;
                let disc = (-radius..=radius)
                    .flat_map(|dy| (-radius..=radius).map(move |dx| (dx, dy)))
                    .filter(|(dx, dy): &(i32, i32)| dx * dx + dy * dy <= radius * radius + 1);
                for (x, y) in disc
                    .map(|(dx, dy)| (x + dx, y + dy))
                    .filter(|(x, y)| (0..frame.width).contains(x) && (0..frame.height).contains(y))
                {
                    let pixel = &mut pixels[(y * frame.width + x) as usize];
                    let cover = pixel[3] + (alpha * f64::from(255 - pixel[3])) as u8;
                    *pixel = opaque(colour);
                    pixel[3] = cover;
                }
            }
        }
        sheet.image(frame, &pixels, r#"class="scatter""#)?;
        sheet.line(vec![(frame.x, frame.bottom()), (frame.right(), frame.y)], INK.mix(0.6), 2)?;
        let lettering = Lettering {
            bold: true,
            ..Lettering::PLAIN.sized(if frame.width < 450 { 18 } else { 22 })
        };
        sheet.haloed(|sheet| {
            sheet.text(
                &format!("r = {}", score(setting.scores[0])),
                (frame.x + 14, frame.y + 22),
                Lettering { colour: class_colour(0), ..lettering },
            )?;
            let apart = Lettering {
                colour: RGBColor(170, 110, 0),
                align: Lettering::RIGHT.align,
                ..lettering
            };
            let held_out = self.hold_out.map(|_| format!("held out, {}", score(setting.scores[1])));
            held_out.iter().try_for_each(|text| {
                sheet.text(text, (frame.right() - 8, frame.bottom() - 22), apart)
            })
        })?;
        Ok(range)
    }

    fn paint(
        sheet: &mut Sheet,
        ground: &Ground,
        frame: Frame,
        values: &[f64],
        ramp: &Ramp,
        attributes: &str,
    ) -> Result<()> {
        sheet.image(
            frame,
            &ground.paint(&Vec::from_iter(values.iter().map(|&value| ramp.colour(value)))),
            attributes,
        )
    }

    fn legend_title(&self, setting: usize) -> String {
        if setting == 0 {
            self.label.clone()
        } else {
            format!("{}, above or below the straight-line fit", self.label)
        }
    }

    /// For print: a line of panels for each setting.
    fn side_by_side(&self, ground: &Ground) -> Result<Figure> {
        let mut sheet = Sheet::default();
        for (index, setting) in self.settings.iter().enumerate() {
            let top = sheet.height + 100;
            sheet.text(&setting.name, (20, top - 70), Lettering::HEADING)?;
            for (left, title, values) in
                [(90, "Predicted", &setting.predicted), (740, "Measured", &setting.measured)]
            {
                let frame = ground.frame(left + (560 - ground.width) / 2, top);
                sheet.text(title, (frame.x, top - 20), Lettering::PLAIN)?;
                Self::paint(&mut sheet, ground, frame, values, &setting.ramp, r#"class="map""#)?;
                ground.bearings(&mut sheet, frame, self.hold_out)?;
            }
            let end = setting.ramp.legend(
                &mut sheet,
                Frame { x: 90, y: top + ground.height + 56, width: 1210, height: 0 },
                &self.legend_title(index),
            )?;
            self.scatter(&mut sheet, Frame { x: 1425, y: top, width: 360, height: 360 }, setting)?;
            sheet.height = end.max(top + 440);
        }
        Ok(sheet.into())
    }

    /// For the page: one map over the other, with every setting drawn and all but one hidden.
    fn interactive(&self, ground: &Ground, id: usize) -> Result<Figure> {
        let mut sheet = Sheet::default();
        let mut settings = Vec::new();
        let map = ground.frame(MARGIN - 20 + (1060 - ground.width) / 2, 56);
        let scatter = Frame { x: 1270, y: map.y, width: 516, height: 516 };
        let clip = Frame { width: map.width / 2, ..map };
        sheet.body +=
            &format!(r#"<clipPath id="left{id}"><rect {}/></clipPath>"#, clip.attributes());
        for (index, setting) in self.settings.iter().enumerate() {
            let hidden = if index == 0 { "" } else { r#" display="none""# };
            sheet.within("g", &format!(r#"class="setting"{hidden}"#), |sheet| {
                let Setting { measured, predicted, ramp, .. } = setting;
                let clipped = format!(r#"class="map predicted" clip-path="url(#left{id})""#);
                Self::paint(sheet, ground, map, measured, ramp, r#"class="map measured""#)?;
                Self::paint(sheet, ground, map, predicted, ramp, &clipped)?;
                let below = Frame { y: map.bottom() + 60, ..map };
                let end = ramp.legend(sheet, below, &self.legend_title(index))?;
                settings.push(setting.to_json(self.scatter(sheet, scatter, setting)?));
                sheet.height = end.max(scatter.bottom() + 130);
                Ok(())
            })?;
        }
        ground.bearings(&mut sheet, map, self.hold_out)?;
        sheet.text("◀ Predicted", (map.x, 28), Lettering::HEADING)?;
        sheet.text(
            "Measured ▶",
            (map.right(), 28),
            Lettering { align: Lettering::RIGHT.align, ..Lettering::HEADING },
        )?;
        sheet.text(
            "Drag over the points to light their cells",
            (scatter.x, 28),
            Lettering { colour: GREY, ..Lettering::PLAIN },
        )?;
        draw_handle(&mut sheet, clip)?;

        let columns =
            self.rows.to_json(&hovered(&self.rows, &["measured", "predicted", "applicable"]));
        let data = json!({
            "maps": [map.to_json()],
            "runs": ground.runs(),
            "columns": columns,
            "standIns": ground.stand_ins(),
            "scatter": scatter.to_json(),
            "settings": settings,
        });
        Ok(Figure {
            sheet,
            data: Some(data),
            settings: self.settings.iter().map(|setting| setting.name.clone()).collect(),
            scores: self.score_table(),
        })
    }

    /// A header, and a row for each setting.
    fn score_table(&self) -> Vec<Vec<String>> {
        let shown = 1 + usize::from(self.hold_out.is_some());
        let header = ["", "r (95% interval)", "Rows", "r in the held-out region", "Rows"];
        let mut table = vec![header.map(String::from)[..1 + 2 * shown].to_vec()];
        for Setting { name, scores, .. } in &self.settings {
            let cells = scores[..shown].iter().flat_map(|&found| [score(found), grouped(found.n)]);
            table.push([name.clone()].into_iter().chain(cells).collect());
        }
        table
    }

    /// How it was made.
    fn method(&self, fit: Option<&FitSummary>) -> String {
        let mut text = String::new();
        if let Some(fit) = fit {
            let units = fit.group.as_ref().map_or(
                fit.blocks.map_or("Spatial blocks and whole clusters of sites".into(), |blocks| {
                    format!("Blocks of {blocks}")
                }),
                |group| format!("The values of {}", excerpt(group, 40)),
            );
            text += &format!(
                "The model ({}) sees only the embedding's {}. {units} were dealt into folds, \
                 and each measured row is predicted by a fit that left out its fold",
                fit.method,
                counted(fit.dimension, "number"),
            );
            text += &if fit.buffer_km > 0.0 {
                format!(" and all within {} of it. ", distance(fit.buffer_km))
            } else {
                ". ".into()
            };
            if fit.hold_out.is_some() {
                text += "The outlined region, orange in the scatter, took no part in any fit, \
                    and is scored apart. ";
            }
        }
        if self.settings.len() > 1 {
            text += "To take something out, one straight-line fit on it is subtracted from the \
                predictions, and one from the measurements; the embedding is never \
                adjusted. ";
        }
        text + &format!(
            "r is Pearson's. As nearby rows are alike, its 95% interval comes from resampling \
             {}. Grey is a site with no value, and the outer hundredths of many \
             values take the colours at the ends of the scale.",
            self.partition
        )
    }
}

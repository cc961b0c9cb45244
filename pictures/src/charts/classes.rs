//! `VALIDATE ... BY CLASS` as a table of bars: a row for each class, with its precision, recall and
//! F1 side by side.

use landql_core::words::{grouped, rounded};
use landql_core::{Error, Result};
use plotters::style::Color;

use super::parts::{Part, class_label, class_name, label_margin, parts};
use crate::Picture;
use crate::canvas::{Canvas, FAINT, Frame, GREY, LabelStyle, Sheet};
use crate::colour::class_colour;
use crate::data::PlotData;
use crate::ranking::{Ranked, Ranking};

const MAX_ROWS: usize = 2000;

/// With more classes than this, they are set closer.
const FEW_CLASSES: usize = 12;

/// Each score's column, and its heading.
const SCORES: [(&str, &str); 3] = [("precision", "Precision"), ("recall", "Recall"), ("f1", "F1")];

/// The room for the number of rows.
const COUNT_WIDTH: i32 = 150;

const HEADER_HEIGHT: i32 = 50;

const CAPTION: &str = "Precision is the share of a class's predictions that are right (user's \
    accuracy), and recall the share of its rows that are found (producer's accuracy). F1 is their \
    harmonic mean. A full bar is 1, and a dash is a class that was never predicted, or never measured.";

/// Where the things of a row go across the canvas.
struct Columns {
    /// On a phone, a class's name and its number of rows have a line above its bars.
    is_stacked: bool,
    name_x: i32,
    name_style: LabelStyle,
    count_x: i32,
    bars_x: i32,
    /// Of each score, with the room for the value after its bar.
    panel_width: i32,
    bar_width: i32,
}

impl Columns {
    fn new(sheet: Sheet, names_width: i32) -> Self {
        let is_stacked = sheet == Sheet::Phone;
        let (name_x, name_style, count_x, bars_x) = if is_stacked {
            (20, LabelStyle::PLAIN, sheet.width() - 16, 20)
        } else {
            let count_x = names_width + COUNT_WIDTH;
            (names_width, LabelStyle::RIGHT, count_x, count_x + 40)
        };
        let panel_width = (sheet.width() - bars_x) / SCORES.len() as i32;
        let bar_width = panel_width - if is_stacked { 74 } else { 110 };
        Self { is_stacked, name_x, name_style, count_x, bars_x, panel_width, bar_width }
    }

    fn panel_x(&self, panel: usize) -> i32 {
        self.bars_x + panel as i32 * self.panel_width
    }

    /// From a class's name down to its bars.
    fn bars_drop(&self) -> i32 {
        if self.is_stacked { 32 } else { 0 }
    }
}

pub(super) fn draw(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    if data.row_count > MAX_ROWS {
        let message =
            format!("a picture takes the scores of at most {} classes", grouped(MAX_ROWS));
        return Err(Error::invalid(message));
    }

    // All the parts have one margin, so that their bars line up.
    let labels = (0..data.row_count).map(|row| class_label(&class_name(data, "class", row)));
    let columns = Columns::new(sheet, label_margin(labels, LabelStyle::PLAIN) + 30);

    let parts = parts(data)?;
    let mut canvas = Canvas::new(sheet);
    for part in &parts {
        part.draw_heading(&mut canvas)?;
        draw_header(&mut canvas, &columns)?;
        draw_rows(&mut canvas, part, parts.len(), &columns)?;
    }
    Ok(Picture::single("Scores of each class", canvas, CAPTION).ranked(weakest(&parts)))
}

fn weakest(parts: &[Part]) -> Option<Ranking> {
    let scored = parts.iter().flat_map(|part| {
        let scores = part.data.numbers("f1").into_iter().enumerate();
        scores.map(move |(row, f1)| (-f1, (part, row, f1)))
    });
    Ranking::of("Lowest F1", scored, |(part, row, f1)| {
        let label = part.about(&class_name(&part.data, "class", row), parts.len());
        Ranked { target: tooltip(&label, "F1", f1), value: rounded(f1), label }
    })
}

fn tooltip(class: &str, heading: &str, score: f64) -> String {
    let shown = if score.is_nan() { "none".into() } else { rounded(score) };
    format!("{class}. {heading}: {shown}")
}

fn draw_header(canvas: &mut Canvas, columns: &Columns) -> Result<()> {
    let y = canvas.height + 22;
    canvas.text("Class", (columns.name_x, y), columns.name_style.bold())?;
    canvas.text("Rows", (columns.count_x, y), LabelStyle::RIGHT.bold())?;
    for (panel, (_, heading)) in SCORES.into_iter().enumerate() {
        let position = (columns.panel_x(panel), y + columns.bars_drop());
        canvas.text(heading, position, LabelStyle::PLAIN.bold())?;
    }
    canvas.height += HEADER_HEIGHT + columns.bars_drop();
    Ok(())
}

/// Draws below what the canvas has.
fn draw_rows(canvas: &mut Canvas, part: &Part, part_count: usize, columns: &Columns) -> Result<()> {
    let data = &part.data;
    let row_height = if data.row_count > FEW_CLASSES || columns.is_stacked { 36 } else { 56 };
    let bar_height = row_height * 5 / 8;

    let counts = data.numbers("n");
    let scores = SCORES.map(|(column, _)| data.numbers(column));
    for (row, &count) in counts.iter().enumerate() {
        let name = class_name(data, "class", row);
        let y = canvas.height + row_height / 2;
        canvas.choosing(&name, |canvas| {
            canvas.with_tooltip(&name, |canvas| {
                canvas.text(&class_label(&name), (columns.name_x, y), columns.name_style)
            })
        })?;
        let count_style = LabelStyle::RIGHT.coloured(GREY);
        canvas.text(&grouped(count as usize), (columns.count_x, y), count_style)?;

        canvas.in_series(&[&name], |canvas| {
            for (panel, (_, heading)) in SCORES.into_iter().enumerate() {
                let track = Frame {
                    x: columns.panel_x(panel),
                    y: y + columns.bars_drop() - bar_height / 2,
                    width: columns.bar_width,
                    height: bar_height,
                };
                let score = scores[panel][row];
                let tooltip = tooltip(&part.about(&name, part_count), heading, score);
                canvas.with_tooltip(&tooltip, |canvas| {
                    draw_bar(canvas, track, score, class_colour(panel))
                })?;
            }
            Ok(())
        })?;
        canvas.height += row_height + columns.bars_drop() * 5 / 4;
    }
    canvas.height += 24;
    Ok(())
}

/// A score from 0 to 1 as a part of its track, and then in figures.
fn draw_bar(canvas: &mut Canvas, track: Frame, score: f64, colour: impl Color) -> Result<()> {
    canvas.rectangle(track, FAINT.mix(0.6).filled())?;
    let after = (track.right() + 12, track.y + track.height / 2);
    if score.is_nan() {
        return canvas.text("–", after, LabelStyle::PLAIN.coloured(GREY));
    }

    let width = (score.clamp(0.0, 1.0) * f64::from(track.width)).round() as i32;
    canvas.rectangle(Frame { width, ..track }, colour.filled())?;
    canvas.text(&format!("{score:.2}"), after, LabelStyle::PLAIN)
}

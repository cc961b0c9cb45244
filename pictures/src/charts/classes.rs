//! `VALIDATE ... BY CLASS` as a table of bars: a row for each class, with its precision, recall and
//! F1 side by side.

use landql_core::words::{grouped, rounded};
use landql_core::{Error, Result};
use plotters::style::Color;

use super::parts::{class_label, class_name, label_margin, parts};
use crate::Picture;
use crate::canvas::{Canvas, FAINT, Frame, GREY, LabelStyle, WIDTH};
use crate::colour::class_colour;
use crate::data::PlotData;

const MAX_ROWS: usize = 2000;

/// With more classes than this, they are set closer.
const FEW_CLASSES: usize = 12;

/// Each score's column, and its heading.
const SCORES: [(&str, &str); 3] = [("precision", "Precision"), ("recall", "Recall"), ("f1", "F1")];

/// The room for the number of rows, and for the value after a bar.
const COUNT_WIDTH: i32 = 150;
const VALUE_WIDTH: i32 = 110;

const HEADER_HEIGHT: i32 = 50;

const CAPTION: &str = "Precision is the share of a class's predictions that are right (user's \
    accuracy), and recall the share of its rows that are found (producer's accuracy). F1 is their \
    harmonic mean. A full bar is 1, and a dash is a class that was never predicted, or never measured.";

pub(super) fn draw(data: &PlotData) -> Result<Picture> {
    if data.row_count > MAX_ROWS {
        let message =
            format!("a picture takes the scores of at most {} classes", grouped(MAX_ROWS));
        return Err(Error::invalid(message));
    }

    // All the parts have one margin, so that their bars line up.
    let labels = (0..data.row_count).map(|row| class_label(&class_name(data, "class", row)));
    let left = label_margin(labels, LabelStyle::PLAIN) + 30;

    let mut canvas = Canvas::default();
    for part in parts(data)? {
        part.draw_heading(&mut canvas)?;
        draw_table(&mut canvas, &part.data, left)?;
    }
    Ok(Picture::single("Scores of each class", canvas, CAPTION))
}

/// Draws below what the canvas has. The names of the classes end at `left`.
fn draw_table(canvas: &mut Canvas, data: &PlotData, left: i32) -> Result<()> {
    let row_height = if data.row_count > FEW_CLASSES { 36 } else { 56 };
    let count_x = left + COUNT_WIDTH;
    let panel_width = (WIDTH - count_x - 40) / SCORES.len() as i32;
    let panel_x = |panel: usize| count_x + 40 + panel as i32 * panel_width;

    let header_y = canvas.height + 22;
    canvas.text("Class", (left, header_y), LabelStyle::RIGHT.bold())?;
    canvas.text("Rows", (count_x, header_y), LabelStyle::RIGHT.bold())?;
    for (panel, (_, heading)) in SCORES.into_iter().enumerate() {
        canvas.text(heading, (panel_x(panel), header_y), LabelStyle::PLAIN.bold())?;
    }
    canvas.height += HEADER_HEIGHT;

    let counts = data.numbers("n");
    let scores = SCORES.map(|(column, _)| data.numbers(column));
    for row in 0..data.row_count {
        let name = class_name(data, "class", row);
        let y = canvas.height + row_height / 2;
        canvas.with_tooltip(&name, |canvas| {
            canvas.text(&class_label(&name), (left, y), LabelStyle::RIGHT)
        })?;
        canvas.text(
            &grouped(counts[row] as usize),
            (count_x, y),
            LabelStyle::RIGHT.coloured(GREY),
        )?;

        for (panel, (_, heading)) in SCORES.into_iter().enumerate() {
            let height = row_height * 5 / 8;
            let track = Frame {
                x: panel_x(panel),
                y: y - height / 2,
                width: panel_width - VALUE_WIDTH,
                height,
            };
            let score = scores[panel][row];
            let shown = if score.is_nan() { "none".into() } else { rounded(score) };
            canvas.with_tooltip(&format!("{name}. {heading}: {shown}"), |canvas| {
                draw_bar(canvas, track, score, class_colour(panel))
            })?;
        }
        canvas.height += row_height;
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

//! `VALIDATE ... BY CONFUSION` as a square matrix, with measured classes down and predicted ones
//! across. A cell's colour is its share of its row, so that a rare class shows as well as a common.

use std::collections::BTreeMap;

use landql_core::words::{counted, grouped};
use landql_core::{Error, Result};
use plotters::style::Color;

use super::parts::{class_label, class_name, label_margin, parts, shortened};
use crate::Picture;
use crate::canvas::{Canvas, FAINT, Frame, GREY, INK, LabelStyle, Sheet};
use crate::colour::{ColourScale, legible_on};
use crate::data::{PlotData, natural_order};
use crate::ranking::{Ranked, Ranking};

/// As many as a model can have.
const MAX_CLASSES: usize = 256;

const MAX_CELL: i32 = 180;

/// The room for the title of the rows.
const TITLE_WIDTH: i32 = 46;

/// Smaller type cannot be read. Where cells are smaller than it, only some are labelled.
const MIN_TYPE: i32 = 13;
const MAX_TYPE: i32 = 22;

/// A cell that is this large has its share written under its count.
const LARGE_CELL: i32 = 90;

const CAPTION: &str = "Each row has the rows of one measured class, by what they were predicted to \
    be, with their total at the right. The outlined diagonal has the right predictions, and its \
    shares are the classes' recall. An empty cell is a pair that never occurs.";

struct Matrix {
    sheet: Sheet,
    /// What starts its tooltips, to tell it from other matrices.
    prefix: String,
    /// Both sides have every class, in natural order.
    classes: Vec<String>,
    /// By measured and predicted class.
    counts: BTreeMap<(usize, usize), usize>,
    /// Of each measured class.
    totals: Vec<usize>,
}

/// Where the cells are on the canvas.
struct Square {
    frame: Frame,
    cell: i32,
    type_size: i32,
}

pub(super) fn draw(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let scale = ColourScale::shares();
    let parts = parts(data)?;
    let mut canvas = Canvas::new(sheet);
    let mut matrices = Vec::new();
    for part in &parts {
        let matrix = Matrix::new(&part.data, part.about("", parts.len()), sheet)?;
        part.draw_heading(&mut canvas)?;
        matrix.draw(&mut canvas, &scale)?;
        matrices.push(matrix);
    }

    let below = Frame { x: 0, y: canvas.height + 10, width: sheet.width(), height: 0 };
    canvas.height = scale.draw_bar(&mut canvas, below, "Share of the measured class")? + 10;
    Ok(Picture::single("Confusion matrix", canvas, CAPTION).ranked(commonest_mistakes(&matrices)))
}

fn commonest_mistakes(matrices: &[Matrix]) -> Option<Ranking> {
    let scored = matrices.iter().flat_map(|matrix| {
        let mistakes = matrix.counts.iter().filter(|((measured, other), _)| measured != other);
        mistakes.map(move |(&pair, &rows)| (rows as f64, (matrix, pair, rows)))
    });
    Ranking::of("Commonest mistakes", scored, |(matrix, pair, rows)| Ranked {
        label: matrix.pair_name(pair),
        value: grouped(rows),
        target: matrix.tooltip(pair),
    })
}

impl Matrix {
    fn new(data: &PlotData, prefix: String, sheet: Sheet) -> Result<Self> {
        let names_in =
            |column| (0..data.row_count).map(|row| class_name(data, column, row)).collect();
        let [measured, predicted]: [Vec<String>; 2] = ["measured", "predicted"].map(names_in);

        let mut classes = [&measured[..], &predicted].concat();
        classes.sort();
        classes.dedup();
        if classes.len() > MAX_CLASSES {
            let message = format!("a confusion matrix has at most {MAX_CLASSES} classes");
            return Err(Error::invalid(message));
        }
        classes.sort_by(|a, b| natural_order(a, b));

        let index: BTreeMap<&String, usize> = classes.iter().zip(0..).collect();
        let mut counts = BTreeMap::new();
        let mut totals = vec![0; classes.len()];
        for (row, rows) in
            data.numbers("n").into_iter().enumerate().filter(|&(_, rows)| rows >= 1.0)
        {
            // The cap keeps the sums in range, whatever a column called n holds.
            let rows = rows.min(1e13) as usize;
            *counts.entry((index[&measured[row]], index[&predicted[row]])).or_default() += rows;
            totals[index[&measured[row]]] += rows;
        }
        Ok(Self { sheet, prefix, classes, counts, totals })
    }

    fn pair_name(&self, (measured, predicted): (usize, usize)) -> String {
        let Self { prefix, classes, .. } = self;
        format!("{prefix}{}, predicted as {}", classes[measured], classes[predicted])
    }

    /// Of the rows of its measured class.
    fn share(&self, pair: (usize, usize)) -> f64 {
        self.counts[&pair] as f64 / self.totals[pair.0] as f64
    }

    fn tooltip(&self, pair: (usize, usize)) -> String {
        let rows = counted(self.counts[&pair], "row");
        format!("{}: {rows} ({:.1}%)", self.pair_name(pair), 100.0 * self.share(pair))
    }

    fn label(&self, name: &str) -> String {
        if self.sheet == Sheet::Phone { shortened(name, 14) } else { class_label(name) }
    }

    /// The room for the totals of the rows.
    fn totals_width(&self) -> i32 {
        let largest = self.totals.iter().max().map_or(String::new(), |&total| grouped(total));
        LabelStyle::PLAIN.width(&largest) + 20
    }

    /// Draws it below what the canvas has.
    fn draw(&self, canvas: &mut Canvas, scale: &ColourScale) -> Result<()> {
        let square = self.lay_out(canvas.height + 10);
        canvas.width = canvas.width.max(square.frame.right() + self.totals_width());
        canvas.group(r#"class="cells" shape-rendering="crispEdges""#, |canvas| {
            square.draw_grid(canvas)?;
            for &pair in self.counts.keys() {
                canvas.in_series(&[&self.classes[pair.0], &self.classes[pair.1]], |canvas| {
                    self.draw_cell(canvas, &square, pair, scale)
                })?;
            }
            for class in 0..self.classes.len() {
                let cell @ Frame { x, y, .. } = square.cell(class, class);
                let (right, bottom) = (cell.right(), cell.bottom());
                let corners = vec![(x, y), (right, y), (right, bottom), (x, bottom), (x, y)];
                canvas.line(corners, INK, if cell.width < LARGE_CELL { 2 } else { 4 })?;
            }
            Ok(())
        })?;
        self.draw_labels(canvas, &square)
    }

    fn labels_width(&self, type_size: i32) -> i32 {
        let labels = self.classes.iter().map(|name| self.label(name));
        label_margin(labels, LabelStyle::PLAIN.sized(type_size))
    }

    /// Cells as large as will fit, centred where they leave room.
    fn lay_out(&self, top: i32) -> Square {
        // Many classes get smaller type, which leaves more room for their cells.
        let count = self.classes.len() as i32;
        let least_type = MIN_TYPE.max(self.sheet.least_type());
        let type_size = (700 / count).clamp(least_type, MAX_TYPE);
        let left = TITLE_WIDTH + self.labels_width(type_size) + 12;

        let width = self.sheet.width();
        let right = width - self.totals_width();
        let least_cell = self.sheet.least_cell(self.classes.len());
        let cell = ((right - left) / count).clamp(least_cell, MAX_CELL);
        let side = cell * count;
        let x = ((width - side) / 2).min(right - side).max(left);

        // Type that is no larger than the cells lets every class be labelled.
        let type_size = type_size.min(cell).max(least_type);
        Square { frame: Frame { x, y: top, width: side, height: side }, cell, type_size }
    }

    fn draw_cell(
        &self,
        canvas: &mut Canvas,
        square: &Square,
        pair: (usize, usize),
        scale: &ColourScale,
    ) -> Result<()> {
        let cell = square.cell(pair.0, pair.1);
        let percent = format!("{:.1}%", 100.0 * self.share(pair));
        let colour = scale.colour(self.share(pair));

        canvas.with_tooltip(&self.tooltip(pair), |canvas| {
            canvas.rectangle(cell, colour.filled())?;

            // The count is written in the largest type that fits, if any does.
            let count = grouped(self.counts[&pair]);
            let style = LabelStyle::CENTRED.coloured(legible_on(colour));
            let fits = |&size: &i32| style.sized(size).width(&count).max(size) < cell.width - 2;
            let largest = (cell.width / 4).clamp(square.type_size, 32);
            let Some(size) = (self.sheet.least_type()..=largest).rfind(fits) else { return Ok(()) };

            let x = cell.x + cell.width / 2;
            let y = cell.y + cell.height / 2;
            if cell.width < LARGE_CELL {
                return canvas.text(&count, (x, y), style.sized(size));
            }
            canvas.text(&count, (x, y - 13), style.sized(size))?;
            canvas.text(&percent, (x, y + 20), style.sized(19))
        })
    }

    /// The classes on both sides, the totals, and the titles of the sides.
    fn draw_labels(&self, canvas: &mut Canvas, square: &Square) -> Result<()> {
        let &Square { frame, cell, type_size } = square;
        let style = LabelStyle::RIGHT.sized(type_size);
        let width = self.labels_width(type_size);

        // Those below are turned on end unless all fit their cells.
        let (below_style, below_gap, below_height) = if width < cell - 6 {
            (LabelStyle::CENTRED.sized(type_size), 24, 40)
        } else {
            (style.vertical(), 10, width + 10)
        };

        let stride = (type_size as usize).div_ceil(cell as usize);
        for (class, name) in self.classes.iter().enumerate().step_by(stride) {
            let label = self.label(name);
            let middle = class as i32 * cell + cell / 2;
            for (position, style) in [
                ((frame.x - 12, frame.y + middle), style),
                ((frame.x + middle, frame.bottom() + below_gap), below_style),
            ] {
                canvas.choosing(name, |canvas| {
                    canvas.with_tooltip(name, |canvas| canvas.text(&label, position, style))
                })?;
            }
            let total_style = LabelStyle::PLAIN.sized(type_size).coloured(GREY);
            let beside = (frame.right() + 12, frame.y + middle);
            canvas.text(&grouped(self.totals[class]), beside, total_style)?;
        }

        let title = LabelStyle::CENTRED.bold();
        let beside = (frame.x - width - 38, frame.y + frame.height / 2);
        canvas.text("Measured", beside, title.vertical())?;
        let below = frame.bottom() + below_height + 26;
        canvas.text("Predicted", (frame.x + frame.width / 2, below), title)?;
        canvas.height = below + 40;
        Ok(())
    }
}

impl Square {
    fn cell(&self, down: usize, across: usize) -> Frame {
        Frame {
            x: self.frame.x + across as i32 * self.cell,
            y: self.frame.y + down as i32 * self.cell,
            width: self.cell,
            height: self.cell,
        }
    }

    fn draw_grid(&self, canvas: &mut Canvas) -> Result<()> {
        let Frame { x, y, width, .. } = self.frame;
        for offset in (0..=width).step_by(self.cell as usize) {
            canvas.line(vec![(x + offset, y), (x + offset, y + width)], FAINT, 1)?;
            canvas.line(vec![(x, y + offset), (x + width, y + offset)], FAINT, 1)?;
        }
        Ok(())
    }
}

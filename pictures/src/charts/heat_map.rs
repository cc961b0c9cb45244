//! A table of pairs as a grid of coloured cells, with labels and perhaps dendrograms round it.

use landql_core::words::rounded;
use landql_core::{Error, Result};
use plotters::style::Color;

use super::dendrogram::{Dendrogram, Node};
use super::parts::shortened;
use crate::canvas::{Canvas, Frame, GREY, LabelStyle, Sheet, with_minus};
use crate::colour::{ColourScale, legible_on};
use crate::data::Factor;
use crate::ranking::{Ranked, Ranking};

/// The most rows or columns: a pixel each.
const MAX_SIDE: usize = 1200;

const MAX_CELL_WIDTH: i32 = 130;
const MAX_GRID_HEIGHT: i32 = 1500;

/// A cell that is at least this large has its value written in it.
const MIN_WRITTEN_WIDTH: i32 = 70;
const MIN_WRITTEN_HEIGHT: i32 = 28;

const MIN_LABEL_SIZE: i32 = 14;
const MAX_LABEL_SIZE: i32 = 20;

/// Where cells are smaller than this, only some are labelled, so that labels do not overlap.
const LABEL_SPACING: i32 = 16;

/// The room for a dendrogram.
const TREE_HEIGHT: i32 = 70;

const COLOUR_BAR_ROOM: i32 = 700;

pub(super) struct HeatMap {
    sheet: Sheet,
    /// Whether what were given as its rows go across, as a phone has more room downwards.
    is_turned: bool,
    row_names: Vec<String>,
    column_names: Vec<String>,
    /// By row and then by column: the mean of the values that have that pair, or NaN.
    pub values: Vec<Vec<f64>>,
}

/// The order of a heat map's rows and of its columns.
pub(super) struct Arrangement {
    pub rows: Dendrogram,
    pub columns: Dendrogram,
}

/// Where the cells are on the canvas.
struct CellGrid {
    frame: Frame,
    cell_width: i32,
    cell_height: i32,
}

impl HeatMap {
    /// From each value's row and column.
    pub fn new(rows: Factor, columns: Factor, values: &[f64], sheet: Sheet) -> Result<Self> {
        let is_turned = sheet == Sheet::Phone && columns.levels.len() > rows.levels.len();
        let [rows, columns] =
            if is_turned { [columns, rows] } else { [rows, columns] }.map(Factor::sorted);
        if [&rows, &columns].iter().any(|side| !(1..=MAX_SIDE).contains(&side.levels.len())) {
            let message = format!("a heat map has from 1 to {MAX_SIDE} rows and columns");
            return Err(Error::invalid(message));
        }

        let mut sums = vec![vec![0.0; columns.levels.len()]; rows.levels.len()];
        let mut counts = sums.clone();
        for (index, value) in values.iter().enumerate() {
            if let (Some(row), Some(column)) = (rows.codes[index], columns.codes[index])
                && !value.is_nan()
            {
                sums[row][column] += value;
                counts[row][column] += 1.0;
            }
        }

        // A pair with no values comes to 0 / 0, which is NaN.
        let mut means = sums;
        for (mean, count) in means.iter_mut().flatten().zip(counts.iter().flatten()) {
            *mean /= count;
        }
        let [row_names, column_names] = [rows.levels, columns.levels];
        Ok(Self { sheet, is_turned, row_names, column_names, values: means })
    }

    /// The pairs that score highest. A name with itself is no pair, and a pair whose mirror image
    /// has the same value is listed once.
    pub fn ranking(&self, heading: &'static str, score: fn(f64) -> f64) -> Option<Ranking> {
        let find = |names: &[String], name| names.iter().position(|other| other == name);
        let as_column: Vec<_> =
            self.row_names.iter().map(|name| find(&self.column_names, name)).collect();
        let as_row: Vec<_> =
            self.column_names.iter().map(|name| find(&self.row_names, name)).collect();

        let mut scored = Vec::new();
        for (row, values) in self.values.iter().enumerate() {
            for (column, &value) in values.iter().enumerate() {
                let is_repeat = as_row[column].zip(as_column[row]).is_some_and(|(down, across)| {
                    down <= row && (self.values[down][across] - value).abs() < 1e-9
                });
                if !is_repeat {
                    scored.push((score(value), (row, column)));
                }
            }
        }
        Ranking::of(heading, scored, |(row, column)| Ranked {
            label: self.pair(row, column),
            value: with_minus(&rounded(self.values[row][column])),
            target: self.tooltip(row, column),
        })
    }

    fn pair(&self, row: usize, column: usize) -> String {
        let [down, across] = [&self.row_names[row], &self.column_names[column]];
        if self.is_turned { format!("{across}, {down}") } else { format!("{down}, {across}") }
    }

    fn tooltip(&self, row: usize, column: usize) -> String {
        let value = self.values[row][column];
        let shown = if value.is_nan() { "no value".into() } else { rounded(value) };
        format!("{}: {shown}", self.pair(row, column))
    }

    /// With like rows, and like columns, side by side.
    pub fn clustered(&self) -> Arrangement {
        let column = |index: usize| self.values.iter().map(|row| row[index]).collect();
        let columns: Vec<Vec<f64>> = (0..self.column_names.len()).map(column).collect();
        Arrangement {
            rows: Dendrogram::cluster(&self.values),
            columns: Dendrogram::cluster(&columns),
        }
    }

    /// In the order of the names.
    pub fn unclustered(&self) -> Arrangement {
        Arrangement {
            rows: Dendrogram::flat(self.row_names.len()),
            columns: Dendrogram::flat(self.column_names.len()),
        }
    }

    /// Draws it below what the canvas has.
    pub fn draw(
        &self,
        canvas: &mut Canvas,
        arrangement: &Arrangement,
        scale: &ColourScale,
        scale_title: &str,
    ) -> Result<()> {
        let grid = self.lay_out(canvas.height, arrangement);
        canvas.width = canvas.width.max(grid.frame.right() + margin_for(&arrangement.rows));
        canvas.group(r#"class="cells" shape-rendering="crispEdges""#, |canvas| {
            for (down, &row) in arrangement.rows.order.iter().enumerate() {
                for (across, &column) in arrangement.columns.order.iter().enumerate() {
                    let cell = grid.cell(across, down);
                    canvas.in_series(&[&row_series(row), &column_series(column)], |canvas| {
                        canvas.with_tooltip(&self.tooltip(row, column), |canvas| {
                            draw_cell(canvas, cell, self.values[row][column], scale)
                        })
                    })?;
                }
            }
            Ok(())
        })?;

        self.draw_row_labels(canvas, &grid, &arrangement.rows.order)?;
        let labels_height = self.draw_column_labels(canvas, &grid, &arrangement.columns.order)?;
        draw_dendrograms(canvas, &grid, arrangement)?;

        // The bar is under the middle of the cells, as far as that is in view without scrolling.
        let width = COLOUR_BAR_ROOM.min(self.sheet.width());
        let x =
            (grid.frame.x + (grid.frame.width - width) / 2).clamp(0, self.sheet.width() - width);
        let below = Frame { x, y: grid.frame.bottom() + labels_height + 36, width, height: 0 };
        canvas.height = scale.draw_bar(canvas, below, scale_title)? + 10;
        Ok(())
    }

    /// Cells as large as will fit, centred between the labels and the rows' dendrogram.
    fn lay_out(&self, top: i32, arrangement: &Arrangement) -> CellGrid {
        let left_margin = self.widest_label(&self.row_names, MAX_LABEL_SIZE) + 30;
        let room = self.sheet.width() - left_margin - margin_for(&arrangement.rows);

        let row_count = self.row_names.len() as i32;
        let column_count = self.column_names.len() as i32;
        let least_width = self.sheet.least_cell(self.column_names.len());
        let least_height = self.sheet.least_cell(self.row_names.len());
        let cell_width = (room / column_count).clamp(least_width, MAX_CELL_WIDTH);
        let max_cell_height = cell_width.clamp(MIN_WRITTEN_HEIGHT, 2 * MIN_WRITTEN_HEIGHT);
        let mut cell_height = (MAX_GRID_HEIGHT / row_count).clamp(least_height, max_cell_height);
        // With the same names on both sides, it is no taller than a square.
        if self.row_names == self.column_names {
            cell_height = cell_height.min(cell_width);
        }

        let width = cell_width * column_count;
        let frame = Frame {
            x: left_margin + (room - width).max(0) / 2,
            y: top + margin_for(&arrangement.columns),
            width,
            height: cell_height * row_count,
        };
        CellGrid { frame, cell_width, cell_height }
    }

    fn label(&self, name: &str) -> String {
        shortened(name, if self.sheet == Sheet::Phone { 18 } else { 26 })
    }

    fn widest_label(&self, names: &[String], size: i32) -> i32 {
        let style = LabelStyle::PLAIN.sized(size);
        names.iter().map(|name| style.width(&self.label(name))).max().unwrap_or(0)
    }

    /// The size of the labels of cells with such a side, and from one labelled cell to the next.
    fn label_size_and_stride(&self, side: i32) -> (i32, usize) {
        let least = self.sheet.least_type();
        let size = (side - 4).clamp(MIN_LABEL_SIZE.max(least), MAX_LABEL_SIZE);
        (size, (LABEL_SPACING.max(least) as usize).div_ceil(side as usize))
    }

    fn draw_row_labels(&self, canvas: &mut Canvas, grid: &CellGrid, order: &[usize]) -> Result<()> {
        let (size, stride) = self.label_size_and_stride(grid.cell_height);
        for (down, &row) in order.iter().enumerate().step_by(stride) {
            let label = self.label(&self.row_names[row]);
            let position = (grid.frame.x - 8, grid.centre_y(down as f64));
            canvas.choosing(&row_series(row), |canvas| {
                canvas.text(&label, position, LabelStyle::RIGHT.sized(size))
            })?;
        }
        Ok(())
    }

    /// Returns the height that they take. They are turned on end unless all fit their cells.
    fn draw_column_labels(
        &self,
        canvas: &mut Canvas,
        grid: &CellGrid,
        order: &[usize],
    ) -> Result<i32> {
        let (size, stride) = self.label_size_and_stride(grid.cell_width);
        let widest = self.widest_label(&self.column_names, size);
        let (style, gap, height) = if widest < grid.cell_width - 6 {
            (LabelStyle::CENTRED.sized(MAX_LABEL_SIZE), 20, 30)
        } else {
            (LabelStyle::RIGHT.sized(size).vertical(), 8, widest + 8)
        };

        for (across, &column) in order.iter().enumerate().step_by(stride) {
            let label = self.label(&self.column_names[column]);
            let position = (grid.centre_x(across as f64), grid.frame.bottom() + gap);
            canvas
                .choosing(&column_series(column), |canvas| canvas.text(&label, position, style))?;
        }
        Ok(height)
    }
}

impl CellGrid {
    fn cell(&self, across: usize, down: usize) -> Frame {
        Frame {
            x: self.frame.x + across as i32 * self.cell_width,
            y: self.frame.y + down as i32 * self.cell_height,
            width: self.cell_width,
            height: self.cell_height,
        }
    }

    /// The middle of a column. A fraction is between two columns.
    fn centre_x(&self, across: f64) -> i32 {
        self.frame.x + ((across + 0.5) * f64::from(self.cell_width)) as i32
    }

    fn centre_y(&self, down: f64) -> i32 {
        self.frame.y + ((down + 0.5) * f64::from(self.cell_height)) as i32
    }
}

fn margin_for(tree: &Dendrogram) -> i32 {
    14 + if tree.merges.is_empty() { 0 } else { TREE_HEIGHT }
}

fn row_series(row: usize) -> String {
    format!("r{row}")
}

fn column_series(column: usize) -> String {
    format!("c{column}")
}

/// The rows' tree grows to the right of the cells, and the columns' tree above them.
fn draw_dendrograms(canvas: &mut Canvas, grid: &CellGrid, arrangement: &Arrangement) -> Result<()> {
    let rise = |node: Node| 4 + (node.height * f64::from(TREE_HEIGHT)) as i32;
    let beside = |node: Node| (grid.frame.right() + rise(node), grid.centre_y(node.position));
    let above = |node: Node| (grid.centre_x(node.position), grid.frame.y - rise(node));

    for merge in &arrangement.rows.merges {
        canvas.line(merge.bracket().map(beside).into(), GREY, 2)?;
    }
    for merge in &arrangement.columns.merges {
        canvas.line(merge.bracket().map(above).into(), GREY, 2)?;
    }
    Ok(())
}

/// One pair's colour, with its value if there is room.
fn draw_cell(canvas: &mut Canvas, cell: Frame, value: f64, scale: &ColourScale) -> Result<()> {
    let colour = scale.colour(value);
    canvas.rectangle(cell, colour.filled())?;
    if cell.width < MIN_WRITTEN_WIDTH || cell.height < MIN_WRITTEN_HEIGHT || value.is_nan() {
        return Ok(());
    }

    let style = LabelStyle::CENTRED.sized(19).coloured(legible_on(colour));
    let centre = (cell.x + cell.width / 2, cell.y + cell.height / 2);
    canvas.text(&with_minus(&format!("{value:.2}")), centre, style)
}

//! Tables of pairs as heat maps, with like rows and like columns put side by side.

use landql_core::words::{excerpt, rounded};
use landql_core::{Error, Result};
use plotters::style::{Color, WHITE};

use super::Picture;
use super::rows::{Names, Rows};
use super::scale::{Ramp, extent};
use super::sheet::{Frame, GREY, INK, Lettering, Sheet, WIDTH, with_minus};

pub(super) const MOST_ROWS: usize = 100_000;

/// The most rows or columns of a heat map: a pixel each.
const MOST_LINES: usize = 1200;

/// Room for a tree of clusters.
const TREE: i32 = 70;

/// A value for each name down the side and each across.
struct Matrix {
    down: Vec<String>,
    across: Vec<String>,
    /// The mean of the rows that have each pair.
    values: Vec<Vec<f64>>,
}

/// An order of some lines, and the tree that joins them: each step's two ends and its own height.
#[derive(Default)]
struct Tree {
    order: Vec<usize>,
    joins: Vec<([(f64, f64); 2], f64)>,
}

impl Matrix {
    fn new(down: Names, across: Names, values: &[f64]) -> Result<Self> {
        let (down, across) = (down.sorted(), across.sorted());
        if down.names.len().max(across.names.len()) > MOST_LINES
            || down.names.is_empty()
            || across.names.is_empty()
        {
            return Err(Error::invalid(format!(
                "a heat map has from 1 to {MOST_LINES} rows and columns"
            )));
        }
        let mut sums = vec![vec![(0.0, 0.0); across.names.len()]; down.names.len()];
        for ((y, x), &value) in
            down.of_row.iter().zip(&across.of_row).zip(values).filter(|pair| !pair.1.is_nan())
        {
            if let (Some(y), Some(x)) = (*y, *x) {
                sums[y][x] = (sums[y][x].0 + value, sums[y][x].1 + 1.0);
            }
        }
        let values =
            sums.iter().map(|line| line.iter().map(|(sum, count)| sum / count).collect()).collect();
        Ok(Self { down: down.names, across: across.names, values })
    }

    fn trees(&self) -> [Tree; 2] {
        let columns = Vec::from_iter(
            (0..self.across.len()).map(|x| Vec::from_iter(self.values.iter().map(|line| line[x]))),
        );
        [Tree::of(&self.values), Tree::of(&columns)]
    }

    fn unsorted(&self) -> [Tree; 2] {
        [&self.down, &self.across].map(|names| Tree::unsorted(names.len()))
    }

    /// Draws it below what the sheet has.
    fn draw(
        &self,
        sheet: &mut Sheet,
        [down, across]: &[Tree; 2],
        ramp: &Ramp,
        legend: &str,
    ) -> Result<()> {
        let longest = |names: &[String], lettering: Lettering| {
            names.iter().map(|name| lettering.width(&excerpt(name, 26))).max().unwrap_or(0)
        };
        let left = longest(&self.down, Lettering::PLAIN.sized(20)) + 30;
        let [right, top] =
            [down, across].map(|tree| if tree.joins.is_empty() { 14 } else { TREE + 14 });
        let width = ((WIDTH - left - right) / self.across.len() as i32).clamp(1, 130);
        let height = (1500 / self.down.len() as i32)
            .clamp(1, width.clamp(28, 56))
            .min(if self.down == self.across { width } else { i32::MAX });
        let size = (width * self.across.len() as i32, height * self.down.len() as i32);
        let frame = Frame {
            x: left + (WIDTH - left - right - size.0) / 2,
            y: sheet.height + top,
            width: size.0,
            height: size.1,
        };
        let middle =
            |start: i32, step: i32, place: f64| start + ((place + 0.5) * f64::from(step)) as i32;
        sheet.within("g", r#"class="cells" shape-rendering="crispEdges""#, |sheet| {
            for (y, &line) in (frame.y..).step_by(height as usize).zip(&down.order) {
                for (x, &column) in (frame.x..).step_by(width as usize).zip(&across.order) {
                    let value = self.values[line][column];
                    let pair = format!("{}, {}", self.down[line], self.across[column]);
                    draw_cell(sheet, Frame { x, y, width, height }, &pair, value, ramp)?;
                }
            }
            Ok(())
        })?;
        // Where names would overlap, only some are written.
        let side = Lettering::RIGHT.sized((height - 4).clamp(14, 20));
        let foot = Lettering::RIGHT.sized((width - 5).clamp(14, 20));
        for (place, &line) in
            down.order.iter().enumerate().step_by(16_usize.div_ceil(height as usize))
        {
            sheet.text(
                &excerpt(&self.down[line], 26),
                (frame.x - 8, middle(frame.y, height, place as f64)),
                side,
            )?;
        }
        let upright = longest(&self.across, foot) < width - 6;
        for (place, &column) in
            across.order.iter().enumerate().step_by(16_usize.div_ceil(width as usize))
        {
            let (lettering, drop) = if upright {
                (Lettering::CENTRED.sized(20), 20)
            } else {
                (Lettering { turned: true, ..foot }, 8)
            };
            sheet.text(
                &excerpt(&self.across[column], 26),
                (middle(frame.x, width, place as f64), frame.bottom() + drop),
                lettering,
            )?;
        }
        let rise = |level: f64| 4 + (level * f64::from(TREE)) as i32;
        for (tree, is_down) in [(down, true), (across, false)] {
            for &([a, b], level) in &tree.joins {
                let at = |(place, level): (f64, f64)| match is_down {
                    true => (frame.right() + rise(level), middle(frame.y, height, place)),
                    false => (middle(frame.x, width, place), frame.y - rise(level)),
                };
                sheet.line([a, (a.0, level), (b.0, level), b].map(at).into(), GREY, 2)?;
            }
        }
        let below =
            frame.bottom() + 36 + if upright { 30 } else { longest(&self.across, foot) + 8 };
        sheet.height = ramp.legend(
            sheet,
            Frame { x: frame.x + frame.width / 2 - 350, y: below, width: 700, height: 0 },
            legend,
        )? + 10;
        Ok(())
    }
}

/// One pair's colour, with its value if there is room.
fn draw_cell(sheet: &mut Sheet, cell: Frame, pair: &str, value: f64, ramp: &Ramp) -> Result<()> {
    let colour = ramp.colour(value);
    let shown = if value.is_nan() { "no value".into() } else { rounded(value) };
    sheet.with_tip(&format!("{pair}: {shown}"), |sheet| {
        sheet.rectangle(cell, colour.filled())?;
        if cell.width < 70 || cell.height < 28 || value.is_nan() {
            return Ok(());
        }
        let is_dark =
            3 * u32::from(colour.0) + 6 * u32::from(colour.1) + u32::from(colour.2) < 1300;
        let lettering =
            Lettering { colour: if is_dark { WHITE } else { INK }, ..Lettering::CENTRED.sized(19) };
        let middle = (cell.x + cell.width / 2, cell.y + cell.height / 2);
        sheet.text(&with_minus(&format!("{value:.2}")), middle, lettering)
    })
}

impl Tree {
    fn unsorted(count: usize) -> Self {
        Self { order: (0..count).collect(), joins: Vec::new() }
    }

    /// By average linkage on the Euclidean distance between lines.
    fn of(lines: &[Vec<f64>]) -> Self {
        let known = |value: &f64| if value.is_nan() { 0.0 } else { value.clamp(-1e100, 1e100) };
        let distance = |a: &[f64], b: &[f64]| {
            a.iter().zip(b).map(|(a, b)| (known(a) - known(b)).powi(2)).sum::<f64>().sqrt()
        };
        let count = lines.len();
        if count < 3 {
            return Self::unsorted(count);
        }
        let mut distances = Vec::from_iter(
            (0..count).flat_map(|a| (a + 1..count).map(move |b| distance(&lines[a], &lines[b]))),
        );
        let dendrogram = kodama::linkage(&mut distances, count, kodama::Method::Average);
        let steps = dendrogram.steps();
        let mut tree = Self::default();
        let (mut ends, mut waiting) = (vec![(0.0, 0.0); count], vec![2 * count - 2]);
        while let Some(cluster) = waiting.pop() {
            match cluster.checked_sub(count) {
                Some(step) => waiting.extend([steps[step].cluster2, steps[step].cluster1]),
                None => {
                    ends[cluster].0 = tree.order.len() as f64;
                    tree.order.push(cluster);
                }
            }
        }
        let tallest = steps[count - 2].dissimilarity.max(f64::MIN_POSITIVE);
        for step in steps {
            let both = [ends[step.cluster1], ends[step.cluster2]];
            let level = step.dissimilarity / tallest;
            ends.push((f64::midpoint(both[0].0, both[1].0), level));
            tree.joins.push((both, level));
        }
        tree
    }
}

fn picture(title: &str, sheet: Sheet, paragraph: &str) -> Picture {
    Picture { title: title.into(), figures: vec![sheet.into()], paragraphs: vec![paragraph.into()] }
}

fn about_zero(values: &[f64]) -> Ramp {
    Ramp::about_zero(
        (10.0 * extent(values.iter().map(|value| value.abs()), 0.0).end.min(1.0)).ceil() / 10.0,
    )
}

const CLUSTERED: &str = "Rows and columns are clustered by average linkage on the Euclidean \
    distance between their correlations. Grey is a pair with no value.";

pub(super) fn correlations(rows: &Rows) -> Result<Picture> {
    let mut sides = ["y", "x"].map(|side| rows.names(side));
    let values = rows.numbers("r");
    let mut sheet = Sheet::default();
    sides.sort_by_key(|side| side.names.len());
    let [down, across] = sides;
    let matrix = Matrix::new(down, across, &values)?;
    matrix.draw(&mut sheet, &matrix.trees(), &about_zero(&values), "Correlation")?;
    Ok(picture("Correlations", sheet, CLUSTERED))
}

pub(super) fn importance(rows: &Rows) -> Result<Picture> {
    let matrix = |method: &str| {
        Matrix::new(rows.names("variable"), rows.names("dimension"), &rows.numbers(method))
    };
    let trees = matrix("rho")?.trees();
    let mut sheet = Sheet::default();
    matrix("rho")?.draw(&mut sheet, &trees, &about_zero(&rows.numbers("rho")), "Spearman's rho")?;
    let order = trees.map(|tree| Tree { joins: Vec::new(), ..tree });
    for (method, legend) in [
        ("forest", "The forest's fall in R² when the axis is shuffled"),
        ("transformer", "The axis's share of the transformer's gradient"),
    ] {
        let values = rows.numbers(method);
        if values.iter().any(|value| !value.is_nan()) {
            matrix(method)?.draw(
                &mut sheet,
                &order,
                &Ramp::rising(extent(values.iter().map(|value| value.max(0.0)).chain([0.0]), 0.0)),
                legend,
            )?;
        }
    }
    Ok(picture("How each axis goes with each variable", sheet, CLUSTERED))
}

pub(super) fn attention(rows: &Rows) -> Result<Picture> {
    let values = rows.numbers("weight");
    let mut sheet = Sheet::default();
    let matrix = Matrix::new(rows.names("dimension"), rows.names("attends_to"), &values)?;
    matrix.draw(
        &mut sheet,
        &matrix.unsorted(),
        &Ramp::fitting(values.iter().copied(), false),
        "Weight",
    )?;
    let how = "Each row shows how an axis shares out its attention among the axes, in the \
        transformer's last layer: the mean over heads and over rows of the table. The outer \
        hundredths of many weights take the colours at the ends of the scale.";
    Ok(picture("Attention between axes", sheet, how))
}

pub(super) fn stability(rows: &Rows) -> Result<Picture> {
    let matrix = Matrix::new(rows.names("other_year"), rows.names("year"), &rows.numbers("r"))?;
    let mut sheet = Sheet::default();
    matrix.draw(
        &mut sheet,
        &matrix.unsorted(),
        &Ramp::rising(extent(matrix.values.concat(), 0.0)),
        "Mean r over the axes",
    )?;
    Ok(picture(
        "Stability between years",
        sheet,
        "For each axis, Pearson's r between its correlations with the variables in two years. \
         Each pair of years is shown once.",
    ))
}

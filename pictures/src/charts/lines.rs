//! `CORRELATE ... BY` as a line chart, with the groups across it and a line for each pair.
//!
//! The strongest pairs are highlighted, with a colour, a label and error bars. The rest are grey.

use std::collections::BTreeMap;
use std::ops::Range;

use landql_core::Result;
use landql_core::words::{counted, excerpt, rounded};
use landql_learn::stats::mean_and_deviation;
use plotters::style::{Color, RGBColor};

use crate::Picture;
use crate::canvas::{Axis, Canvas, Frame, GREY, GridLines, LabelStyle, Pixel, Sheet, data_range};
use crate::colour::class_colour;
use crate::data::{Factor, PlotData, any_known};
use crate::ranking::{Ranked, Ranking};

const HIGHLIGHTED: usize = 8;
const MAX_LINES: usize = 400;

/// From one line's label down to the next.
const LABEL_SPACING: i32 = 30;

const MAX_GROUP_LETTERS: usize = 16;

/// One pair's correlations.
struct PairLine {
    name: String,
    /// In the order of the groups. There is at least one.
    estimates: Vec<Estimate>,
    /// The mean size of the correlations.
    strength: f64,
}

/// A correlation in one group, and its interval, which may be NaN.
struct Estimate {
    group: usize,
    r: f64,
    low: f64,
    high: f64,
}

/// From groups and correlations to pixels.
struct Scales {
    plot: Frame,
    groups: Range<f64>,
    correlations: Range<f64>,
}

impl Scales {
    fn x(&self, group: usize) -> i32 {
        self.plot.x_of(&self.groups, group as f64)
    }

    fn position(&self, group: usize, r: f64) -> Pixel {
        (self.x(group), self.plot.y_of(&self.correlations, r))
    }

    fn path(&self, line: &PairLine) -> Vec<Pixel> {
        line.estimates.iter().map(|estimate| self.position(estimate.group, estimate.r)).collect()
    }

    /// The right-hand end of a line.
    fn end(&self, line: &PairLine) -> Pixel {
        let last = &line.estimates[line.estimates.len() - 1];
        self.position(last.group, last.r)
    }
}

/// It leaves room on its right for the lines' labels, but on a phone, where they go beneath it.
fn plot_frame(sheet: Sheet) -> Frame {
    match sheet {
        Sheet::Phone => Frame { x: 104, y: 20, width: sheet.width() - 124, height: 560 },
        _ => Frame { x: 120, y: 20, width: sheet.width() - 580, height: 800 },
    }
}

pub(super) fn draw(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let group_column = &data.fields().next().expect("the groups come first").name;
    let groups = data.factor(group_column).sorted();
    let mut lines = strongest_first(data, &groups);
    let pair_count = lines.len();
    lines.truncate(MAX_LINES);

    let estimates = lines.iter().flat_map(|line| &line.estimates);
    let plot = plot_frame(sheet);
    let scales = Scales {
        plot,
        // There is 0.3 of a step to spare at each end.
        groups: -0.3..groups.levels.len() as f64 - 0.7,
        correlations: data_range(
            estimates.flat_map(|&Estimate { r, low, high, .. }| [r, low, high]),
            0.06,
        ),
    };

    let mut canvas = Canvas::new(sheet);
    let y_axis = Axis::new(&scales.correlations, "Correlation");
    canvas.axes(plot, Axis::none(), y_axis, GridLines::Shown)?;
    draw_group_labels(&mut canvas, &scales, &groups.levels)?;

    for line in lines.iter().skip(HIGHLIGHTED) {
        let path = scales.path(line);
        canvas.in_series(&[&line.name], |canvas| {
            canvas.with_tooltip(&line.name, |canvas| canvas.line(path, GREY.mix(0.22), 2))
        })?;
    }

    let highlighted = &lines[..lines.len().min(HIGHLIGHTED)];
    for (rank, line) in highlighted.iter().enumerate() {
        canvas.in_series(&[&line.name], |canvas| {
            draw_line(canvas, &scales, line, &groups.levels, class_colour(rank))
        })?;
    }
    canvas.height = if sheet == Sheet::Phone {
        let entries = highlighted.iter().enumerate();
        let entries = entries.map(|(rank, line)| (class_colour(rank).filled(), line.name.as_str()));
        let below = Frame { x: 20, y: plot.bottom() + 60, width: sheet.width() - 20, height: 0 };
        canvas.legend(below, entries)?
    } else {
        draw_line_labels(&mut canvas, &scales, highlighted)?.max(plot.bottom() + 60)
    };

    let mut caption = String::new();
    if pair_count > HIGHLIGHTED {
        caption += &format!(
            "Of {}, the {HIGHLIGHTED} strongest are named, and the next {} are grey.",
            counted(pair_count, "pair"),
            lines.len() - HIGHLIGHTED
        );
    }
    if any_known(&data.numbers("low")) {
        caption += " Bars are 95% intervals, from resampling spatial blocks.";
    }
    let title = format!("Correlations by {}", excerpt(group_column, 40));
    Ok(Picture::single(title, canvas, caption).ranked(ranking(highlighted, &groups.levels)))
}

/// Each entry leads to the group where its pair is strongest.
fn ranking(lines: &[PairLine], groups: &[String]) -> Option<Ranking> {
    let scored = lines.iter().map(|line| (line.strength, line));
    Ranking::of("Strongest pairs, by mean size of r", scored, |line| {
        let peak = line.estimates.iter().max_by(|a, b| a.r.abs().total_cmp(&b.r.abs()));
        let target = tooltip(line, peak.expect("a line has an estimate"), groups);
        Ranked { label: line.name.clone(), value: rounded(line.strength), target }
    })
}

fn tooltip(line: &PairLine, estimate: &Estimate, groups: &[String]) -> String {
    format!("{}, {}: {}", line.name, groups[estimate.group], rounded(estimate.r))
}

fn draw_line(
    canvas: &mut Canvas,
    scales: &Scales,
    line: &PairLine,
    groups: &[String],
    colour: RGBColor,
) -> Result<()> {
    canvas.line(scales.path(line), colour, 4)?;
    for estimate in &line.estimates {
        canvas.with_tooltip(&tooltip(line, estimate, groups), |canvas| {
            draw_estimate(canvas, scales, estimate, colour)
        })?;
    }
    Ok(())
}

/// A line for each pair that has a correlation in any group.
fn strongest_first(data: &PlotData, groups: &Factor) -> Vec<PairLine> {
    let [r, low, high] = ["r", "low", "high"].map(|name| data.numbers(name));

    let mut by_pair = BTreeMap::<String, Vec<Estimate>>::new();
    for (row, &group) in groups.codes.iter().enumerate() {
        if let Some(group) = group
            && !r[row].is_nan()
        {
            let [x, y] = ["x", "y"].map(|side| data.short_text(side, row, 200));
            let estimate = Estimate { group, r: r[row], low: low[row], high: high[row] };
            by_pair.entry(format!("{x}, {y}")).or_default().push(estimate);
        }
    }

    let mut lines = Vec::new();
    for (name, mut estimates) in by_pair {
        let (strength, _) = mean_and_deviation(estimates.iter().map(|estimate| estimate.r.abs()));
        estimates.sort_by_key(|estimate| estimate.group);
        lines.push(PairLine { name, estimates, strength });
    }
    lines.sort_by(|a, b| b.strength.total_cmp(&a.strength));
    lines
}

/// Where the names would overlap, only some are written.
fn draw_group_labels(canvas: &mut Canvas, scales: &Scales, names: &[String]) -> Result<()> {
    let labels: Vec<String> = names.iter().map(|name| excerpt(name, MAX_GROUP_LETTERS)).collect();
    let room_each =
        labels.iter().map(|label| LabelStyle::PLAIN.width(label) + 16).max().unwrap_or(1);
    let stride = (labels.len() * room_each as usize).div_ceil(scales.plot.width as usize).max(1);

    for (group, label) in labels.iter().enumerate().step_by(stride) {
        canvas.text(label, (scales.x(group), scales.plot.bottom() + 24), LabelStyle::CENTRED)?;
    }
    Ok(())
}

/// The lines' names in the right margin, each with a leader from its line's end. Returns the `y`
/// where they end.
fn draw_line_labels(canvas: &mut Canvas, scales: &Scales, lines: &[PairLine]) -> Result<i32> {
    let mut from_top: Vec<_> = lines.iter().enumerate().collect();
    from_top.sort_by_key(|(_, line)| scales.end(line).1);

    // Each label is level with its line's end, unless the label above pushes it down.
    let right = scales.plot.right();
    let mut y = 0;
    for (rank, line) in from_top {
        let colour = class_colour(rank);
        let (end_x, end_y) = scales.end(line);
        y = end_y.max(y + LABEL_SPACING);
        canvas.line(vec![(end_x + 12, end_y), (right + 8, y)], colour.mix(0.5), 2)?;
        canvas.choosing(&line.name, |canvas| {
            canvas.circle((right + 20, y), 8, colour.filled())?;
            canvas.text(&excerpt(&line.name, 32), (right + 38, y), LabelStyle::PLAIN)
        })?;
    }
    Ok(y + LABEL_SPACING)
}

/// A dot, with an error bar if there is an interval.
fn draw_estimate(
    canvas: &mut Canvas,
    scales: &Scales,
    estimate: &Estimate,
    colour: RGBColor,
) -> Result<()> {
    let Estimate { group, r, low, high } = *estimate;
    if !(low + high).is_nan() {
        let bar = vec![scales.position(group, low), scales.position(group, high)];
        canvas.line(bar, colour.mix(0.6), 3)?;
    }
    canvas.circle(scales.position(group, r), 7, colour.filled())
}

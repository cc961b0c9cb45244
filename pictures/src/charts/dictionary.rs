//! `SHOW DICTIONARY` as two figures, each with a line for each of the embedding's axes.
//!
//! The ranking has a bar for an axis's strongest correlation, and a dot for its stability. The
//! networks, one for each method, link each axis to the variable that the method ties it to most.

use std::cmp::Reverse;
use std::ops::Range;

use landql_core::Result;
use landql_core::words::{excerpt, rounded};
use landql_learn::stats::by_magnitude;
use plotters::style::{Color, RGBColor};

use crate::Picture;
use crate::canvas::{
    Axis, Canvas, Frame, GREY, GridLines, INK, LabelStyle, Pixel, Sheet, data_range, with_minus,
};
use crate::colour::{MISSING, class_colour};
use crate::data::{Factor, PlotData, any_known};

/// The most axes that are drawn, which are the strongest.
const MAX_AXES: usize = 128;

/// Everything has its name beside it, so colours are only worth having while they are few.
const MAX_COLOURED: usize = 16;

/// The height of an axis's line.
const LINE_HEIGHT: i32 = 23;

const HEADING_Y: i32 = 24;
const SMALL: LabelStyle = LabelStyle::PLAIN.sized(18);

const BAR_HEIGHT: i32 = 18;
const BAR_RANGE: Range<f64> = 0.0..1.0;

/// A network's margins have the axes' names on the left, and the variables' on the right.
const MIN_NETWORK_WIDTH: i32 = 600;
const MAX_NETWORK_WIDTH: i32 = 900;
const NETWORK_LEFT_MARGIN: i32 = 100;
const NETWORK_RIGHT_MARGIN: i32 = 270;
const NETWORK_TOP: i32 = 70;

/// The straight pieces in a link's curve.
const CURVE_SEGMENTS: i32 = 24;

/// A way to tie axes to variables, and the columns that it has in the result.
struct LinkMethod {
    name: &'static str,
    variable_column: &'static str,
    strength_column: &'static str,
}

const METHODS: [LinkMethod; 3] = [
    LinkMethod { name: "Spearman", variable_column: "variable", strength_column: "rho" },
    LinkMethod { name: "Forest", variable_column: "forest_variable", strength_column: "forest" },
    LinkMethod {
        name: "Transformer",
        variable_column: "transformer_variable",
        strength_column: "transformer",
    },
];

pub(super) fn draw(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let rho = data.numbers("rho");
    let mut order: Vec<usize> = (0..data.row_count).collect();
    order.sort_by(|&a, &b| by_magnitude(rho[a], rho[b]));
    order.truncate(MAX_AXES);
    let strongest = data.take(&order)?;

    let mut caption = String::from(
        "An axis is drawn with its first variable: the one that a method ties it to most \
         strongly. In the networks a thicker line is a stronger tie, and an axis is bold \
         where two methods agree. Stability is how alike an axis's correlations are from \
         year to year.",
    );
    if data.row_count > MAX_AXES {
        caption += &format!(" Only the {MAX_AXES} strongest axes are shown.");
    }
    Ok(Picture {
        title: "The dictionary of axes".into(),
        figures: vec![ranking(&strongest, sheet)?.into(), networks(&strongest, sheet)?.into()],
        caption: vec![caption],
        ranking: None,
    })
}

fn axis_name(data: &PlotData, row: usize) -> String {
    data.short_text("dimension", row, 6)
}

/// Writes an axis's name to the left of a position, in bold where two methods agree.
fn draw_axis_name(canvas: &mut Canvas, data: &PlotData, row: usize, position: Pixel) -> Result<()> {
    let is_concordant = data.text("concordant", row).is_some_and(|flag| flag == "true");
    let style = if is_concordant { SMALL.bold() } else { SMALL };
    canvas.text(&axis_name(data, row), position, style.right_aligned())
}

fn ranking(data: &PlotData, sheet: Sheet) -> Result<Canvas> {
    let rho = data.numbers("rho");
    let stability = data.numbers("stability");
    let has_stability = any_known(&stability);

    let classes = bar_classes(data);
    let is_coloured = classes.levels.len() <= MAX_COLOURED;
    let legend_names = if is_coloured { &classes.levels[..] } else { &[] };
    let legend = legend_names
        .iter()
        .enumerate()
        .map(|(class, name)| (class_colour(class).filled(), name.as_str()));

    let is_phone = sheet == Sheet::Phone;
    let (left, right, gap) = if is_phone { (70, 24, 50) } else { (100, 40, 80) };
    let full_width = sheet.width() - left - right;
    let dots_width = full_width / 4;

    let mut canvas = Canvas::new(sheet);
    let heading =
        if is_phone { "Strongest correlation" } else { "Each axis's strongest correlation" };
    canvas.text(heading, (left, HEADING_Y), LabelStyle::HEADING)?;
    let top = canvas.legend(Frame { x: left, y: 56, width: full_width, height: 0 }, legend)? + 10;

    let bars = Frame {
        x: left,
        y: top,
        width: if has_stability { full_width - dots_width - gap } else { full_width },
        height: LINE_HEIGHT * data.row_count as i32 + 8,
    };
    let bars_axis = Axis::new(&BAR_RANGE, "abs(Spearman's rho)").with_max_ticks(6);
    canvas.axes(bars, bars_axis, Axis::none(), GridLines::Shown)?;

    let dots = Frame { x: bars.right() + gap, width: dots_width, ..bars };
    let dots_range = data_range(stability.iter().copied().chain([1.0]), 0.06);
    if has_stability {
        canvas.text("Stability", (dots.x, HEADING_Y), LabelStyle::HEADING)?;
        let (title, max_ticks) = if is_phone { ("Mean r", 2) } else { ("Mean r between years", 5) };
        let dots_axis = Axis::new(&dots_range, title).with_max_ticks(max_ticks);
        canvas.axes(dots, dots_axis, Axis::none(), GridLines::Shown)?;
    }

    for row in 0..data.row_count {
        let y = top + row as i32 * LINE_HEIGHT + LINE_HEIGHT / 2 + 2;
        let colour = match classes.codes[row] {
            Some(class) if is_coloured => class_colour(class),
            Some(_) => class_colour(0),
            None => MISSING,
        };
        draw_axis_name(&mut canvas, data, row, (bars.x - 10, y))?;

        let axis = axis_name(data, row);
        let class = classes.codes[row].map_or("", |class| &classes.levels[class]);
        canvas.in_series(&[class], |canvas| {
            if !rho[row].is_nan() {
                let line = Frame { y: y - BAR_HEIGHT / 2, height: BAR_HEIGHT, ..bars };
                let variable = data.short_text("variable", row, 24);
                let tooltip = format!("{axis}, {variable}: {}", rounded(rho[row]));
                canvas.with_tooltip(&tooltip, |canvas| {
                    draw_bar(canvas, line, &variable, rho[row], colour)
                })?;
            }
            if !stability[row].is_nan() {
                let tooltip = format!("{axis}: {}", rounded(stability[row]));
                let centre = (dots.x_of(&dots_range, stability[row]), y);
                canvas
                    .with_tooltip(&tooltip, |canvas| canvas.circle(centre, 7, colour.filled()))?;
            }
            Ok(())
        })?;
    }

    canvas.height = bars.bottom() + 100;
    Ok(canvas)
}

/// What the bars are coloured by: their variables' categories if most have one, or else the
/// variables themselves.
fn bar_classes(data: &PlotData) -> Factor {
    let categories = data.factor("category");
    let most_have_one = 2 * categories.codes.iter().flatten().count() > data.row_count;
    if most_have_one { categories.sorted() } else { data.factor("variable").sorted() }
}

/// A bar that would fill `line` for a perfect correlation, with its label after it.
fn draw_bar(
    canvas: &mut Canvas,
    line: Frame,
    variable: &str,
    rho: f64,
    colour: RGBColor,
) -> Result<()> {
    let end = line.x_of(&BAR_RANGE, rho.abs().min(1.0));
    canvas.rectangle(Frame { width: end - line.x, ..line }, colour.filled())?;

    // A long bar's label moves back over it, so as not to run far past the axis.
    let label = format!("{variable}  {}", with_minus(&format!("{rho:+.2}")));
    let x = (end + 8).min(line.right() + 24 - SMALL.sized(20).width(&label));
    canvas.with_halo(|canvas| canvas.text(&label, (x, line.y + line.height / 2), SMALL))
}

/// The networks of the methods that were run, side by side as far as they fit.
fn networks(data: &PlotData, sheet: Sheet) -> Result<Canvas> {
    let variables_of = |method: &LinkMethod| data.factor(method.variable_column).levels;
    let methods: Vec<&LinkMethod> =
        METHODS.iter().filter(|method| !variables_of(method).is_empty()).collect();

    // A variable has the same colour in every network.
    let mut variables: Vec<String> = METHODS.iter().flat_map(variables_of).collect();
    variables.sort();
    variables.dedup();

    let per_line = methods.len().clamp(1, (sheet.width() / MIN_NETWORK_WIDTH) as usize);
    let width = sheet.width() / per_line as i32;
    let height = NETWORK_TOP + LINE_HEIGHT * data.row_count as i32 + 20;

    let mut canvas = Canvas::new(sheet);
    for (index, method) in methods.into_iter().enumerate() {
        let top = (index / per_line) as i32 * height;
        canvas.height = top + height;
        let panel = Frame {
            x: (index % per_line) as i32 * width,
            y: top + NETWORK_TOP,
            width: width.min(MAX_NETWORK_WIDTH),
            height: 0,
        };
        canvas.text(method.name, (panel.x + 40, top + HEADING_Y), LabelStyle::HEADING)?;
        draw_network(&mut canvas, panel, data, method, &variables)?;
    }
    Ok(canvas)
}

/// A method's axes down the left, gathered by the variable on the right that they lead to.
/// `all_variables` are those of every method, sorted.
fn draw_network(
    canvas: &mut Canvas,
    panel: Frame,
    data: &PlotData,
    method: &LinkMethod,
    all_variables: &[String],
) -> Result<()> {
    let strengths: Vec<f64> =
        data.numbers(method.strength_column).into_iter().map(f64::abs).collect();
    let strongest = strengths.iter().copied().fold(f64::MIN_POSITIVE, f64::max);

    // The variable with the most axes comes first.
    let variables = data.factor(method.variable_column);
    let mut groups = Vec::new();
    for (code, variable) in variables.levels.iter().enumerate() {
        groups.push((variable, variables.rows_with(code)));
    }
    groups.sort_by_key(|(_, rows)| Reverse(rows.len()));

    let axes_x = panel.x + NETWORK_LEFT_MARGIN;
    let variables_x = panel.right() - NETWORK_RIGHT_MARGIN;
    let mut y = panel.y;
    for (variable, mut rows) in groups {
        rows.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
        let variable_y = y + LINE_HEIGHT * (rows.len() as i32 - 1) / 2;
        let colour = if all_variables.len() <= MAX_COLOURED {
            class_colour(all_variables.partition_point(|other| other < variable))
        } else {
            class_colour(0)
        };

        for row in rows {
            let strength = strengths[row];
            let share = if strength.is_nan() { 0.3 } else { strength / strongest };
            let thickness = 1 + (7.0 * share) as u32;
            let link = s_curve((axes_x, y), (variables_x, variable_y));
            let tooltip = format!("{}, {variable}: {}", axis_name(data, row), rounded(strength));
            canvas.in_series(&[variable], |canvas| {
                canvas
                    .with_tooltip(&tooltip, |canvas| canvas.line(link, colour.mix(0.75), thickness))
            })?;

            canvas.circle((axes_x, y), 4, GREY.filled())?;
            draw_axis_name(canvas, data, row, (axes_x - 12, y))?;
            y += LINE_HEIGHT;
        }

        canvas.choosing(variable, |canvas| {
            canvas.circle((variables_x, variable_y), 8, INK.filled())?;
            canvas.text(&excerpt(variable, 22), (variables_x + 16, variable_y), SMALL.sized(20))
        })?;
    }
    Ok(())
}

/// A curve that is level at both ends.
fn s_curve((from_x, from_y): Pixel, (to_x, to_y): Pixel) -> Vec<Pixel> {
    let vertex = |step: i32| {
        // Smoothstep, 3t² - 2t³, where t is the share of the steps.
        let numerator = step * step * (3 * CURVE_SEGMENTS - 2 * step);
        let eased = f64::from(numerator) / f64::from(CURVE_SEGMENTS.pow(3));

        let x = from_x + (to_x - from_x) * step / CURVE_SEGMENTS;
        let y = from_y + (f64::from(to_y - from_y) * eased).round() as i32;
        (x, y)
    };
    (0..=CURVE_SEGMENTS).map(vertex).collect()
}

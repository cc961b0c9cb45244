//! The dictionary: axes ranked by their strongest link, their stability, and each method's network.

use landql_core::Result;
use landql_core::words::{excerpt, rounded};
use landql_learn::stats::by_size;
use plotters::style::{Color, RGBColor};

use super::Picture;
use super::rows::Rows;
use super::scale::{MISSING, class_colour, extent};
use super::sheet::{Axis, Frame, GREY, INK, Lettering, Sheet, WIDTH, with_minus};

/// The most axes that are drawn, which are the strongest.
const MOST_AXES: usize = 128;

/// The height of an axis's line.
const STEP: i32 = 23;

/// Each method's name, and the columns of its first variable and of that link's strength.
const METHODS: [[&str; 3]; 3] = [
    ["Spearman", "variable", "rho"],
    ["Forest", "forest_variable", "forest"],
    ["Transformer", "transformer_variable", "transformer"],
];

const SMALL: Lettering = Lettering { size: 18, ..Lettering::PLAIN };

pub(super) fn draw(all: &Rows) -> Result<Picture> {
    let rho = all.numbers("rho");
    let mut order = Vec::from_iter(0..all.count);
    order.sort_by(|&a, &b| by_size(rho[a], rho[b]));
    let rows = &all.pick(&order[..order.len().min(MOST_AXES)])?;
    let mut how =
        "An axis is drawn with its first variable: the one that a method ties it to most \
         strongly. In the networks a thicker line is a stronger tie, and an axis is bold \
         where two methods agree. Stability is how alike an axis's correlations are from \
         year to year."
            .to_owned();
    if all.count > MOST_AXES {
        how += &format!(" Only the {MOST_AXES} strongest axes are shown.");
    }
    Ok(Picture {
        title: "The dictionary of axes".into(),
        figures: vec![ranking(rows)?.into(), networks(rows)?.into()],
        paragraphs: vec![how],
    })
}

fn axis_name(rows: &Rows, row: usize) -> (String, Lettering) {
    let bold = rows.text("concordant", row).is_some_and(|flag| flag == "true");
    (
        excerpt(&rows.text("dimension", row).unwrap_or_default(), 6),
        Lettering { bold, align: Lettering::RIGHT.align, ..SMALL },
    )
}

fn ranking(rows: &Rows) -> Result<Sheet> {
    let rho = rows.numbers("rho");
    let stability = rows.numbers("stability");
    let mut sheet = Sheet::default();
    let classes = Some(rows.names("category"))
        .filter(|all| all.of_row.iter().flatten().count() * 2 > rows.count)
        .unwrap_or_else(|| rows.names("variable"))
        .sorted();
    // Each bar has its variable's name, so colours are only worth having while they are few.
    let keyed = if classes.names.len() <= 8 { classes.names.len() } else { 0 };
    let colour = |row: usize| {
        classes.of_row[row].map_or(MISSING, |class| class_colour(if keyed > 0 { class } else { 0 }))
    };
    let has_stability = stability.iter().any(|value| !value.is_nan());
    sheet.text("Each axis's strongest correlation", (100, 24), Lettering::HEADING)?;
    let key = classes.names[..keyed]
        .iter()
        .enumerate()
        .map(|(class, name)| (class_colour(class).filled(), name.as_str()));
    let top = sheet.key(Frame { x: 100, y: 56, width: WIDTH - 140, height: 0 }, key)? + 10;
    let bars = Frame {
        x: 100,
        y: top,
        width: if has_stability { 1150 } else { 1660 },
        height: STEP * rows.count as i32 + 8,
    };
    let dots = Frame { x: 1330, width: 430, ..bars };
    let strengths = 0.0..1.0;
    let steadiness = extent(stability.iter().copied().chain([1.0]), 0.06);
    sheet.axes(bars, [Axis::new(strengths.clone(), "abs(Spearman's rho)"), Axis::none()], true)?;
    if has_stability {
        sheet.text("Stability", (dots.x, 24), Lettering::HEADING)?;
        sheet.axes(
            dots,
            [
                Axis { ticks: 5, ..Axis::new(steadiness.clone(), "Mean r between years") },
                Axis::none(),
            ],
            true,
        )?;
    }
    for (row, y) in (0..rows.count).zip((top + STEP / 2 + 2..).step_by(STEP as usize)) {
        let (name, lettering) = axis_name(rows, row);
        sheet.text(&name, (bars.x - 10, y), lettering)?;
        if !rho[row].is_nan() {
            let end = bars.across(&strengths, rho[row].abs().min(1.0));
            let label = format!(
                "{}  {}",
                excerpt(&rows.text("variable", row).unwrap_or_default(), 24),
                with_minus(&format!("{:+.2}", rho[row]))
            );
            sheet.rectangle(
                Frame { x: bars.x, y: y - 9, width: end - bars.x, height: 18 },
                colour(row).filled(),
            )?;
            sheet.haloed(|sheet| {
                sheet.text(
                    &label,
                    ((end + 8).min(bars.right() + 60 - SMALL.width(&label)), y),
                    SMALL,
                )
            })?;
        }
        if !stability[row].is_nan() {
            let tip = format!("{name}: {}", rounded(stability[row]));
            sheet.with_tip(&tip, |sheet| {
                sheet.dot((dots.across(&steadiness, stability[row]), y), 7, colour(row).filled())
            })?;
        }
    }
    sheet.height = bars.bottom() + 100;
    Ok(sheet)
}

/// For each method, its axes down the left, gathered by the variable on the right that they lead
/// to.
fn networks(rows: &Rows) -> Result<Sheet> {
    let methods = Vec::from_iter(
        METHODS.into_iter().filter(|method| !rows.names(method[1]).names.is_empty()),
    );
    let mut variables =
        Vec::from_iter(methods.iter().flat_map(|method| rows.names(method[1]).names));
    variables.sort();
    variables.dedup();
    let mut sheet = Sheet { height: 90 + STEP * rows.count as i32, ..Sheet::default() };
    let room = WIDTH / methods.len().max(1) as i32;
    for ([method, first, strength], left) in methods.into_iter().zip((0..).step_by(room as usize)) {
        let firsts = rows.names(first);
        let strengths = Vec::from_iter(rows.numbers(strength).into_iter().map(f64::abs));
        let strongest = strengths.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        sheet.text(method, (left + 40, 24), Lettering::HEADING)?;
        let from = left + 100;
        let to = left + room.min(900) - 270;
        let mut y = 70;
        let mut groups = Vec::from_iter(
            firsts.names.iter().enumerate().map(|(index, name)| (name, firsts.rows_with(index))),
        );
        groups.sort_by_key(|group| std::cmp::Reverse(group.1.len()));
        for (variable, mut axes) in groups {
            axes.sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a]));
            let middle = y + STEP * (axes.len() as i32 - 1) / 2;
            let colour: RGBColor = if variables.len() <= 8 {
                class_colour(variables.partition_point(|other| other < variable))
            } else {
                class_colour(0)
            };
            for row in axes {
                let (name, lettering) = axis_name(rows, row);
                let share = if strengths[row].is_nan() { 0.3 } else { strengths[row] / strongest };
                let eased = |step: i32| f64::from(step * step * (72 - 2 * step)) / 13_824.0;
                let curve = (0..=24).map(|step| {
                    (
                        from + (to - from) * step / 24,
                        y + (f64::from(middle - y) * eased(step)).round() as i32,
                    )
                });
                sheet.with_tip(
                    &format!("{name}, {variable}: {}", rounded(strengths[row])),
                    |sheet| sheet.line(curve.collect(), colour.mix(0.75), 1 + (7.0 * share) as u32),
                )?;
                sheet.dot((from, y), 4, GREY.filled())?;
                sheet.text(&name, (from - 12, y), lettering)?;
                y += STEP;
            }
            sheet.dot((to, middle), 8, INK.filled())?;
            sheet.text(&excerpt(variable, 22), (to + 16, middle), SMALL.sized(20))?;
        }
    }
    Ok(sheet)
}

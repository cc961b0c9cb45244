//! `VALIDATE` as a dumbbell chart: a row for each variable, which joins its score on random folds
//! to its score on spatial ones.

use std::ops::Range;

use landql_core::words::rounded;
use landql_core::{Error, Result};
use plotters::style::{Color, ShapeStyle, WHITE};

use crate::Picture;
use crate::canvas::{
    Axis, Canvas, FAINT, Frame, GREY, GridLines, LabelStyle, Sheet, data_range, with_minus,
};
use crate::colour::class_colour;
use crate::data::{PlotData, any_known};
use crate::ranking::{Ranked, Ranking};

const MAX_VARIABLES: usize = 500;

/// With more rows than this, they are set closer.
const FEW_ROWS: usize = 12;

/// The right margin has the column of gaps.
const RIGHT_MARGIN: i32 = 110;

const MARKER_RADIUS: i32 = 11;

/// The scores of one variable and model. Any may be NaN.
struct ScoreRow {
    name: String,
    random: f64,
    /// With blocks or groups left out.
    spatial: f64,
    held_out: f64,
}

/// The marker and the name for each of a row's [scores](ScoreRow::scores).
type Markers = [(ShapeStyle, &'static str); 3];

impl ScoreRow {
    fn scores(&self) -> [f64; 3] {
        [self.random, self.spatial, self.held_out]
    }

    /// How far random folds flatter the model.
    fn gap(&self) -> f64 {
        self.random - self.spatial
    }

    fn tooltip(&self, kind: &str, score: f64) -> String {
        format!("{}. {kind}: {}", self.name, rounded(score))
    }

    /// What rows are ranked by. `max` puts one with no score last.
    fn sort_key(&self) -> f64 {
        if self.spatial.is_nan() { self.random.max(f64::MIN) } else { self.spatial }
    }
}

pub(super) fn draw(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let (metric, axis_title) =
        if data.has("r2_random") { ("r2", "R²") } else { ("accuracy", "Accuracy") };
    let mut rows = score_rows(data, metric)?;
    rows.sort_by(|a, b| b.sort_key().total_cmp(&a.sort_key()));

    // On a phone, each name is above its scores.
    let widest_name = rows.iter().map(|row| LabelStyle::PLAIN.width(&row.name)).max().unwrap_or(0);
    let (left, row_height) = match sheet {
        Sheet::Phone => (30, 76),
        _ => (widest_name + 50, if rows.len() > FEW_ROWS { 38 } else { 60 }),
    };
    let width = sheet.width() - left - RIGHT_MARGIN;

    // The axis starts at a tenth that is clear of the lowest score, but not below -1.
    let lowest = data_range(rows.iter().flat_map(ScoreRow::scores), 0.0).start.clamp(-1.0, 0.9);
    let range = (10.0 * lowest - 0.2).floor().max(-10.0) / 10.0..1.0;

    let has_groups = any_known(&data.numbers(&format!("{metric}_group")));
    let is_for_map = data.factor("scope").levels.iter().any(|scope| scope == "map");
    let left_out = match (has_groups, is_for_map) {
        (true, _) => "Groups left out",
        (_, true) => "Folds matched to the map",
        _ => "Regions left out",
    };
    let markers: Markers = [
        (GREY.stroke_width(3), "Random folds"),
        (class_colour(0).filled(), left_out),
        (class_colour(1).filled(), "Held out"),
    ];
    let is_used = |&kind: &usize| rows.iter().any(|row| !row.scores()[kind].is_nan());
    let used_markers = (0..markers.len()).filter(is_used).map(|kind| markers[kind]);

    let mut canvas = Canvas::new(sheet);
    let top = canvas.legend(Frame { x: left, y: 10, width, height: 0 }, used_markers)? + 14;
    let frame = Frame { x: left, y: top, width, height: row_height * rows.len() as i32 };
    canvas.height = frame.bottom() + 90;

    let x_axis = Axis::new(&range, axis_title).with_max_ticks((width / 80).min(12) as usize);
    canvas.axes(frame, x_axis, Axis::none(), GridLines::Shown)?;
    canvas.text("Gap", (gaps_x(sheet), top - 38), LabelStyle::RIGHT.bold())?;
    for (index, row) in rows.iter().enumerate() {
        let band = Frame { y: frame.y + index as i32 * row_height, height: row_height, ..frame };
        draw_row(&mut canvas, band, &range, row, markers)?;
    }

    let mut caption = String::from(
        "Random folds test a model on near copies of its training rows. The gap is how far \
         that flatters it.",
    );
    if rows.iter().flat_map(ScoreRow::scores).any(|score| score < -1.0) {
        caption += " Scores below −1 are drawn at −1.";
    }

    let ranking =
        Ranking::of("Widest gaps", rows.iter().map(|row| (row.gap(), row)), |row| Ranked {
            label: row.name.clone(),
            value: with_minus(&format!("{:.3}", row.gap())),
            target: row.tooltip(left_out, row.spatial),
        });
    Ok(Picture::single("Random against spatial validation", canvas, caption).ranked(ranking))
}

/// Where the column of gaps ends.
fn gaps_x(sheet: Sheet) -> i32 {
    sheet.width() - 14
}

/// The result has a variable's held-out score in a row of its own, and this joins the two.
fn score_rows(data: &PlotData, metric: &str) -> Result<Vec<ScoreRow>> {
    let [random, spatial, group] =
        ["random", "spatial", "group"].map(|folds| data.numbers(&format!("{metric}_{folds}")));
    let has_several_models = data.factor("model").levels.len() > 1;

    // At two rows for each variable, this many are enough to tell that there are too many.
    let mut rows: Vec<ScoreRow> = Vec::new();
    for index in 0..data.row_count.min(2 * MAX_VARIABLES + 1) {
        let mut name = data.short_text("variable", index, 30);
        if has_several_models && let Some(model) = data.text("model", index) {
            name += &format!(" ({model})");
        }

        let is_held_out = data.text("scope", index).is_some_and(|scope| scope == "held_out");
        if !is_held_out {
            // `max` takes whichever of the two is not NaN.
            let spatial = spatial[index].max(group[index]);
            rows.push(ScoreRow { name, random: random[index], spatial, held_out: f64::NAN });
        } else if let Some(row) = rows.iter_mut().rfind(|row| row.name == name) {
            row.held_out = spatial[index];
        } else {
            let held_out = spatial[index];
            rows.push(ScoreRow { name, random: f64::NAN, spatial: f64::NAN, held_out });
        }
    }

    if rows.len() > MAX_VARIABLES {
        let message = format!("a picture takes the scores of at most {MAX_VARIABLES} variables");
        return Err(Error::invalid(message));
    }
    Ok(rows)
}

/// Draws a row along the middle of its band of the chart.
fn draw_row(
    canvas: &mut Canvas,
    band: Frame,
    range: &Range<f64>,
    row: &ScoreRow,
    markers: Markers,
) -> Result<()> {
    let is_stacked = canvas.sheet == Sheet::Phone;
    let y = band.y + band.height / 2 + if is_stacked { 14 } else { 0 };
    let position = |score: f64| (band.x_of(range, score.clamp(range.start, range.end)), y);

    if is_stacked {
        canvas.with_halo(|canvas| canvas.text(&row.name, (band.x, y - 30), LabelStyle::PLAIN))?;
    } else {
        canvas.text(&row.name, (band.x - 24, y), LabelStyle::RIGHT)?;
    }
    canvas.line(vec![(band.x, y), (band.right(), y)], FAINT.mix(0.6), 1)?;

    let gap = row.gap();
    if !gap.is_nan() {
        canvas.line(vec![position(row.random), position(row.spatial)], GREY, 4)?;
        canvas.text(
            &with_minus(&format!("{gap:.3}")),
            (gaps_x(canvas.sheet), y),
            LabelStyle::RIGHT,
        )?;
    }

    for (score, (style, kind)) in row.scores().into_iter().zip(markers) {
        if score.is_nan() {
            continue;
        }
        // A white disc hides the lines under a hollow marker, and gives a filled one a rim.
        let radius = if style.filled { MARKER_RADIUS - 2 } else { MARKER_RADIUS };
        canvas.in_series(&[kind], |canvas| {
            canvas.with_tooltip(&row.tooltip(kind, score), |canvas| {
                canvas.circle(position(score), MARKER_RADIUS, WHITE.filled())?;
                canvas.circle(position(score), radius, style)
            })
        })?;
    }
    Ok(())
}

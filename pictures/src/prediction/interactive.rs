//! A comparison for a page: the predicted map over the measured one, beside a scatter plot.
//!
//! The upper map is clipped at a handle, which `page.js` lets the reader drag. Every adjustment is
//! drawn, and all but one hidden. The script, which calls them settings, finds its way by the
//! classes and the keys that are written here.

use std::ops::Range;

use landql_core::Result;
use landql_core::words::grouped;
use plotters::style::{Color, WHITE};
use serde_json::{Value as Json, json};

use super::comparison::{Adjustment, Comparison, with_interval};
use super::scatter;
use crate::Figure;
use crate::canvas::{Canvas, Frame, GREY, INK, LabelStyle};
use crate::data::{VALUE_DIGITS, json_number};
use crate::maps::{MapSize, SiteRaster, draw_basemap, tooltip_columns};

/// The room for the map, and its left edge.
pub(super) const MAP_SIZE: MapSize = MapSize { width: 1060, height: 860 };
const MAP_X: i32 = 90;

const HEADING_Y: i32 = 28;
const PANELS_Y: i32 = 56;
const SCATTER: Frame = Frame { x: 1270, y: PANELS_Y, width: 516, height: 516 };

/// From the map down to its colour bar.
const COLOUR_BAR_GAP: i32 = 60;

/// The room under the scatter plot, which has its axis.
const SCATTER_BOTTOM_MARGIN: i32 = 130;

const HANDLE_RADIUS: i32 = 28;

/// `id` tells this figure's clip path from those of others on the page.
pub(super) fn draw(comparison: &Comparison, raster: &SiteRaster, id: usize) -> Result<Figure> {
    let viewport = &raster.viewport;
    let map = viewport.frame_at(MAP_X + (MAP_SIZE.width - viewport.width) / 2, PANELS_Y);
    let left_half = Frame { width: map.width / 2, ..map };

    let mut canvas = Canvas::default();
    canvas.svg +=
        &format!(r#"<clipPath id="left{id}"><rect {}/></clipPath>"#, left_half.attributes());
    let clipped = format!(r#"class="map predicted" clip-path="url(#left{id})""#);

    let mut settings = Vec::new();
    for (index, adjustment) in comparison.adjustments.iter().enumerate() {
        let hidden = if index == 0 { "" } else { r#" display="none""# };
        canvas.group(&format!(r#"class="setting"{hidden}"#), |canvas| {
            let Adjustment { measured, predicted, scale, scale_title, .. } = adjustment;
            canvas.image(
                map,
                &raster.paint(&scale.colours(measured)),
                r#"class="map measured""#,
            )?;
            canvas.image(map, &raster.paint(&scale.colours(predicted)), &clipped)?;

            let below_map = Frame { y: map.bottom() + COLOUR_BAR_GAP, ..map };
            let bottom = scale.draw_bar(canvas, below_map, scale_title)?;

            let range = scatter::draw(canvas, SCATTER, comparison, adjustment)?;
            settings.push(adjustment_to_json(adjustment, range));
            canvas.height = bottom.max(SCATTER.bottom() + SCATTER_BOTTOM_MARGIN);
            Ok(())
        })?;
    }

    draw_basemap(&mut canvas, raster, map, comparison.hold_out)?;
    canvas.text("◀ Predicted", (map.x, HEADING_Y), LabelStyle::HEADING)?;
    canvas.text("Measured ▶", (map.right(), HEADING_Y), LabelStyle::HEADING.right_aligned())?;
    let hint = "Drag over the points to light their cells";
    canvas.text(hint, (SCATTER.x, HEADING_Y), LabelStyle::PLAIN.coloured(GREY))?;
    draw_handle(&mut canvas, left_half)?;

    let data = &comparison.data;
    let columns = data.to_json(&tooltip_columns(data, &["measured", "predicted", "applicable"]));
    let script_data = json!({
        "maps": [map.to_json()],
        "runs": raster.run_lengths(),
        "columns": columns,
        "standIns": raster.shown_rows(),
        "scatter": SCATTER.to_json(),
        "settings": settings,
    });
    Ok(Figure {
        canvas,
        script_data: Some(script_data),
        buttons: comparison.adjustments.iter().map(|adjustment| adjustment.name.clone()).collect(),
        table: score_table(comparison),
    })
}

/// The slider at the right edge of the part of the map that shows predictions.
fn draw_handle(canvas: &mut Canvas, predicted_part: Frame) -> Result<()> {
    let attributes = concat!(
        r#"class="handle" tabindex="0" role="slider" "#,
        r#"aria-label="The border between predicted and measured" aria-valuenow="50""#
    );
    let x = predicted_part.right();
    let y = predicted_part.y + predicted_part.height / 2;

    canvas.group(attributes, |canvas| {
        let divider = vec![(x, predicted_part.y), (x, predicted_part.bottom())];
        canvas.line(divider.clone(), WHITE, 9)?;
        canvas.line(divider, INK, 3)?;

        canvas.circle((x, y), HANDLE_RADIUS, WHITE.filled())?;
        canvas.circle((x, y), HANDLE_RADIUS, INK.stroke_width(3))?;
        for side in [-1, 1] {
            let arrow = vec![(x + 7 * side, y - 10), (x + 17 * side, y), (x + 7 * side, y + 10)];
            canvas.line(arrow, INK, 3)?;
        }
        Ok(())
    })
}

/// `range` is that of its scatter plot.
fn adjustment_to_json(adjustment: &Adjustment, range: Range<f64>) -> Json {
    let rounded = |values: &[f64]| -> Json {
        values.iter().map(|&value| json_number(value, VALUE_DIGITS)).collect()
    };
    json!({
        "name": adjustment.name,
        "range": [range.start, range.end],
        "measured": rounded(&adjustment.measured),
        "predicted": rounded(&adjustment.predicted),
    })
}

/// A header, and a row for each adjustment.
fn score_table(comparison: &Comparison) -> Vec<Vec<String>> {
    let held_out = comparison.held_out_noun().map(|noun| format!("r in the held-out {noun}"));
    let mut header = vec!["", "r (95% interval)", "Rows"];
    if let Some(heading) = &held_out {
        header.extend([heading, "Rows"]);
    }

    let mut table = vec![header.into_iter().map(String::from).collect()];
    for Adjustment { name, r_in_folds, r_held_out, .. } in &comparison.adjustments {
        let mut row = vec![name.clone(), with_interval(*r_in_folds), grouped(r_in_folds.n)];
        if held_out.is_some() {
            row.extend([with_interval(*r_held_out), grouped(r_held_out.n)]);
        }
        table.push(row);
    }
    table
}

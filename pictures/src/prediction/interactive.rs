//! A comparison for a page: the predicted map over the measured one, beside a scatter plot.
//!
//! The page's `comparison.js` draws it. It calls the adjustments settings.

use landql_core::Result;
use landql_core::words::grouped;
use serde_json::{Value as Json, json};

use super::comparison::{Adjustment, Comparison, with_interval};
use super::scatter;
use crate::colour::to_css;
use crate::data::json_numbers;
use crate::live::{line_to_json, scene_to_json};
use crate::maps::{Scene, tooltip_columns};
use crate::{Figure, LiveFigure};

pub(super) fn draw(comparison: &Comparison, scene: &Scene) -> Result<Figure> {
    // The scatter has every row, so those that the map does not show follow those that it does.
    let data = &comparison.data;
    let (hidden_rows, stand_ins): (Vec<usize>, Vec<i32>) =
        scene.hidden_rows(data).into_iter().unzip();
    let rows = [&scene.site_rows[..], &hidden_rows].concat();

    let names = tooltip_columns(data, &["measured", "predicted", "applicable"]);
    let mut script_data = scene_to_json(scene, data.take(&rows)?.to_json(&names));
    script_data["standIns"] = stand_ins.into();
    script_data["isHeldOut"] =
        rows.iter().map(|&row| u8::from(comparison.is_held_out[row])).collect();
    script_data["pointColours"] = scatter::point_colours().map(to_css).into_iter().collect();
    script_data["outline"] = (comparison.hold_out.iter())
        .flat_map(|area| area.rings())
        .map(|ring| line_to_json(&ring))
        .collect();

    let mut settings = Vec::new();
    for (index, adjustment) in comparison.adjustments.iter().enumerate() {
        let mut setting = describe(comparison, adjustment);
        // The first setting's values are among the columns.
        if index > 0 {
            let in_order = |values: &[f64]| rows.iter().map(|&row| values[row]).collect::<Vec<_>>();
            setting["measured"] = json_numbers(&in_order(&adjustment.measured));
            setting["predicted"] = json_numbers(&in_order(&adjustment.predicted));
        }
        settings.push(setting);
    }
    script_data["settings"] = settings.into();

    Ok(Figure::Live(LiveFigure {
        script_data,
        buttons: comparison.adjustments.iter().map(|adjustment| adjustment.name.clone()).collect(),
        table: score_table(comparison),
    }))
}

fn describe(comparison: &Comparison, adjustment: &Adjustment) -> Json {
    let range = scatter::range(adjustment);
    let scores = scatter::scores(comparison, adjustment).into_iter();
    json!({
        "name": adjustment.name,
        "title": adjustment.scale_title,
        "scale": adjustment.scale.to_json(),
        "range": [range.start, range.end],
        "scores": scores.map(|(text, colour)| json!([text, to_css(colour)])).collect::<Json>(),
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

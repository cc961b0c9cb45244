//! A comparison for print: for each adjustment, a row of two maps and a scatter plot.

use landql_core::Result;

use super::comparison::Comparison;
use super::scatter;
use crate::Figure;
use crate::canvas::{Canvas, Frame, LabelStyle, Sheet};
use crate::maps::{MapSize, SiteMarks, draw_basemap};

/// The room for each map.
pub(super) const MAP_SIZE: MapSize = MapSize { width: 560, height: 440 };

/// The left edges of the three panels.
const PREDICTED_X: i32 = 90;
const MEASURED_X: i32 = 740;
const SCATTER_X: i32 = 1425;

const SCATTER_SIZE: i32 = 360;

/// The room above a row's panels, for its heading and their titles.
const HEADING_HEIGHT: i32 = 100;

/// From the maps down to their colour bar.
const COLOUR_BAR_GAP: i32 = 56;

pub(super) fn draw(comparison: &Comparison, marks: &SiteMarks) -> Result<Figure> {
    let viewport = &marks.viewport;
    let mut canvas = Canvas::new(Sheet::Print);
    for adjustment in &comparison.adjustments {
        let top = canvas.height + HEADING_HEIGHT;
        canvas.text(&adjustment.name, (20, top - 70), LabelStyle::HEADING)?;

        for (left, title, values) in [
            (PREDICTED_X, "Predicted", &adjustment.predicted),
            (MEASURED_X, "Measured", &adjustment.measured),
        ] {
            let map = viewport.frame_at(left + (MAP_SIZE.width - viewport.width) / 2, top);
            canvas.text(title, (map.x, top - 20), LabelStyle::PLAIN)?;
            marks.draw(&mut canvas, map, &adjustment.scale.colours(values))?;
            draw_basemap(&mut canvas, marks, map, comparison.hold_out)?;
        }

        let below_maps = Frame {
            x: PREDICTED_X,
            y: top + viewport.height + COLOUR_BAR_GAP,
            width: MEASURED_X + MAP_SIZE.width - PREDICTED_X,
            height: 0,
        };
        let bottom = adjustment.scale.draw_bar(&mut canvas, below_maps, &adjustment.scale_title)?;

        let frame = Frame { x: SCATTER_X, y: top, width: SCATTER_SIZE, height: SCATTER_SIZE };
        scatter::draw(&mut canvas, frame, comparison, adjustment)?;
        canvas.height = bottom.max(top + MAP_SIZE.height);
    }
    Ok(canvas.into())
}

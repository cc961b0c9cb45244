//! The results that are drawn as heat maps: `CORRELATE`, and `SHOW IMPORTANCE`, `ATTENTION` and
//! `STABILITY`.

use landql_core::Result;

use super::heat_map::HeatMap;
use crate::Picture;
use crate::canvas::{Canvas, Sheet, data_range};
use crate::colour::ColourScale;
use crate::data::{PlotData, any_known};

const CLUSTERED_CAPTION: &str = "Rows and columns are clustered by average linkage on the \
    Euclidean distance between their correlations. Grey is a pair with no value.";

pub(super) fn correlations(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    // The side with more names goes across.
    let mut sides = ["y", "x"].map(|side| data.factor(side));
    sides.sort_by_key(|side| side.levels.len());
    let [rows, columns] = sides;

    let r = data.numbers("r");
    let heat_map = HeatMap::new(rows, columns, &r, sheet)?;
    let mut canvas = Canvas::new(sheet);
    heat_map.draw(&mut canvas, &heat_map.clustered(), &correlation_scale(&r), "Correlation")?;
    let ranking = heat_map.ranking("Strongest pairs", f64::abs);
    Ok(Picture::single("Correlations", canvas, CLUSTERED_CAPTION).ranked(ranking))
}

/// A heat map for each method that has any values.
pub(super) fn importance(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let heat_map_of = |values: &[f64]| {
        HeatMap::new(data.factor("variable"), data.factor("dimension"), values, sheet)
    };
    let mut canvas = Canvas::new(sheet);

    let rho = data.numbers("rho");
    let heat_map = heat_map_of(&rho)?;
    let mut arrangement = heat_map.clustered();
    heat_map.draw(&mut canvas, &arrangement, &correlation_scale(&rho), "Spearman's rho")?;

    // The others keep the same order, so that they can be compared, but do not repeat its trees.
    arrangement.rows.merges.clear();
    arrangement.columns.merges.clear();
    for (method, scale_title) in [
        ("forest", "The forest's fall in R² when the axis is shuffled"),
        ("transformer", "The axis's share of the transformer's gradient"),
    ] {
        let values = data.numbers(method);
        if any_known(&values) {
            let from_zero = values.iter().map(|value| value.max(0.0)).chain([0.0]);
            let scale = ColourScale::sequential(data_range(from_zero, 0.0));
            heat_map_of(&values)?.draw(&mut canvas, &arrangement, &scale, scale_title)?;
        }
    }
    let ranking = heat_map.ranking("Strongest pairs, by rho", f64::abs);
    let title = "How each axis goes with each variable";
    Ok(Picture::single(title, canvas, CLUSTERED_CAPTION).ranked(ranking))
}

pub(super) fn attention(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let weights = data.numbers("weight");
    let heat_map =
        HeatMap::new(data.factor("dimension"), data.factor("attends_to"), &weights, sheet)?;
    let scale = ColourScale::fit(weights.iter().copied());

    let mut canvas = Canvas::new(sheet);
    heat_map.draw(&mut canvas, &heat_map.unclustered(), &scale, "Weight")?;

    let caption = "Each row shows how an axis shares out its attention among the axes, in the \
        transformer's last layer: the mean over heads and over rows of the table. The outer \
        hundredths of many weights take the colours at the ends of the scale.";
    let ranking = heat_map.ranking("Heaviest weights", f64::abs);
    Ok(Picture::single("Attention between axes", canvas, caption).ranked(ranking))
}

pub(super) fn stability(data: &PlotData, sheet: Sheet) -> Result<Picture> {
    let heat_map =
        HeatMap::new(data.factor("other_year"), data.factor("year"), &data.numbers("r"), sheet)?;
    let scale = ColourScale::sequential(data_range(heat_map.values.concat(), 0.0));

    let mut canvas = Canvas::new(sheet);
    heat_map.draw(&mut canvas, &heat_map.unclustered(), &scale, "Mean r over the axes")?;

    let caption = "For each axis, Pearson's r between its correlations with the variables in two \
        years. Each pair of years is shown once.";
    let ranking = heat_map.ranking("Most alike years", |r| r);
    Ok(Picture::single("Stability between years", canvas, caption).ranked(ranking))
}

/// A diverging scale that ends at the strongest correlation, rounded up to a tenth.
fn correlation_scale(correlations: &[f64]) -> ColourScale {
    let strongest = data_range(correlations.iter().map(|r| r.abs()), 0.0).end.min(1.0);
    ColourScale::diverging((10.0 * strongest).ceil() / 10.0)
}

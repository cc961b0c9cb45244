//! One variable's predictions and measurements, and how well they agree.
//!
//! Much of an agreement may be owed to something plain, such as latitude. So both sides are also
//! given as residuals from a linear fit on the first control, on the first two, and so on. Their
//! correlation is then a partial one.

use landql_core::variables::Variable;
use landql_core::words::{excerpt, list};
use landql_core::{Context, Error, Result};
use landql_engine::exec::Field;
use landql_geo::{Area, Point};
use landql_learn::models::{BlockCounts, Partition};
use landql_learn::stats::{Correlation, Correlator, FloatColumn, Resampling, without_controls};

use crate::FitSummary;
use crate::colour::ColourScale;
use crate::data::PlotData;

/// For a result that does not say how many folds it had.
const DEFAULT_FOLDS: usize = 5;

pub(super) struct Comparison<'a> {
    pub data: PlotData,
    pub label: String,
    pub hold_out: Option<&'a Area>,
    /// For each row.
    pub is_held_out: Vec<bool>,
    /// The spatial units that are resampled for the intervals.
    pub partition: Partition,
    /// The first takes out nothing, and each of the rest one more control.
    pub adjustments: Vec<Adjustment>,
}

/// Both sides with some controls taken out.
pub(super) struct Adjustment {
    pub name: String,
    pub measured: Vec<f64>,
    pub predicted: Vec<f64>,
    /// It serves both sides.
    pub scale: ColourScale,
    pub scale_title: String,
    pub r_in_folds: Correlation,
    pub r_held_out: Correlation,
}

/// The numbers that are correlated, for every row.
struct Observations {
    points: Vec<Point>,
    /// Measured, and then predicted.
    sides: [Vec<f64>; 2],
    controls: Vec<Vec<f64>>,
}

impl<'a> Comparison<'a> {
    pub fn new(
        data: PlotData,
        variable: &str,
        fit: Option<&'a FitSummary>,
        context: &Context,
    ) -> Result<Self> {
        let control_names = control_columns(&data, variable, fit)?;
        let observations = Observations {
            points: data.points(),
            sides: ["measured", "predicted"].map(|side| data.numbers(side)),
            controls: control_names.iter().map(|name| data.numbers(name)).collect(),
        };
        let Observations { points, sides, controls } = &observations;

        let hold_out = fit.and_then(|fit| fit.hold_out.as_ref());
        let is_held_out: Vec<bool> =
            points.iter().map(|&point| hold_out.is_some_and(|area| area.contains(point))).collect();

        // The units are found as VALIDATE finds them, so that the intervals are the same.
        let tested_rows = observations.tested_rows();
        let sites: Vec<Point> = tested_rows.iter().map(|&row| points[row]).collect();
        let census =
            |grid| Ok(BlockCounts::new(grid, &sites, |site| is_held_out[tested_rows[site]]));
        let wanted_units = 2 * fit.map_or(DEFAULT_FOLDS, |fit| fit.folds);
        let partition = Partition::new(fit.and_then(|fit| fit.blocks), wanted_units, census)?;

        let (held_out_rows, fold_rows): (Vec<usize>, Vec<usize>) =
            tested_rows.iter().partition(|&&row| is_held_out[row]);
        let seed = fit.map_or(0, |fit| fit.seed);
        let r_in_folds = observations.correlations(&fold_rows, &partition, seed, context)?;
        let r_held_out = observations.correlations(&held_out_rows, &partition, seed, context)?;

        let label = data.label(variable);
        let [measured, predicted] = sides.clone();
        let mut adjustments = vec![Adjustment {
            name: "As they are".into(),
            scale: ColourScale::fit(measured.iter().chain(&predicted).copied()),
            scale_title: label.clone(),
            measured,
            predicted,
            r_in_folds: r_in_folds[0],
            r_held_out: r_held_out[0],
        }];

        let control_words: Vec<String> = control_names.iter().map(|name| in_words(name)).collect();
        for count in 1..=controls.len() {
            let [measured, predicted] = without_controls(sides, &controls[..count]);
            adjustments.push(Adjustment {
                name: format!("Without {}", list(&control_words[..count], "and")),
                scale: ColourScale::fit_diverging(measured.iter().chain(&predicted).copied()),
                scale_title: format!("{label}, above or below the straight-line fit"),
                measured,
                predicted,
                r_in_folds: r_in_folds[count],
                r_held_out: r_held_out[count],
            });
        }
        Ok(Self { data, label, hold_out, is_held_out, partition, adjustments })
    }
}

impl Observations {
    /// The rows that have a measurement and coordinates.
    fn tested_rows(&self) -> Vec<usize> {
        let [measured, _] = &self.sides;
        let is_tested = |&row: &usize| {
            let Point { lon, lat } = self.points[row];
            !(measured[row] + lon + lat).is_nan()
        };
        (0..self.points.len()).filter(is_tested).collect()
    }

    /// The correlation of the two sides in some rows: with no controls, with the first, and so on.
    fn correlations(
        &self,
        rows: &[usize],
        partition: &Partition,
        seed: u64,
        context: &Context,
    ) -> Result<Vec<Correlation>> {
        let units: Vec<u64> =
            rows.iter().map(|&row| partition.units.key(self.points[row])).collect();
        let resampling = Some(Resampling { units: &units, seed });

        // Column 0 is measured and column 1 predicted, and the controls follow.
        let in_rows =
            |column: &Vec<f64>| FloatColumn::Double(rows.iter().map(|&row| column[row]).collect());
        let columns = self.sides.iter().chain(&self.controls).map(in_rows).collect();
        let correlator = Correlator::new(columns, false, context)?;

        let mut correlations = Vec::new();
        for count in 0..=self.controls.len() {
            let matrix = correlator.matrix([1..2, 0..1, 2..2 + count], resampling, context)?;
            correlations.push(matrix[0][0]);
        }
        Ok(correlations)
    }
}

/// The columns to take out in turn: those named, or else latitude and any altitude.
fn control_columns(data: &PlotData, target: &str, fit: Option<&FitSummary>) -> Result<Vec<String>> {
    if let Some(fit) = fit.filter(|fit| !fit.controls.is_empty()) {
        if let Some(missing) = fit.controls.iter().find(|name| !data.has(name)) {
            let message =
                format!("the picture takes out {missing}, which is not a column of the result");
            return Err(Error::invalid(message).help("select it in the rows that are predicted"));
        }
        return Ok(fit.controls.clone());
    }

    let is_altitude = |field: &&Field| {
        Variable::new(&field.name, field.comment.as_deref()).role == Some("elevation")
            && field.kind.is_number()
    };
    let mut controls = vec!["lat".to_owned()];
    if let Some(altitude) = data.fields().find(is_altitude) {
        controls.push(altitude.name.clone());
    }
    controls.retain(|name| name != target);
    Ok(controls)
}

/// What a control's column is called in a label.
fn in_words(column: &str) -> String {
    match column {
        "lat" => "latitude".into(),
        "lon" => "longitude".into(),
        _ if Variable::named(column).role == Some("elevation") => "altitude".into(),
        _ => excerpt(column, 24),
    }
}

/// `0.912 (0.870 to 0.941)`.
pub(super) fn with_interval(correlation: Correlation) -> String {
    let Correlation { r, interval: [low, high], .. } = correlation;
    if r.is_nan() {
        "none".into()
    } else if low.is_nan() {
        format!("{r:.3}")
    } else {
        format!("{r:.3} ({low:.3} to {high:.3})")
    }
}

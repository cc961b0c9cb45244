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
use landql_learn::models::{BlockCounts, Partition, PlacedRows};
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
    pub held_out_year: Option<i32>,
    /// For each row.
    pub is_held_out: Vec<bool>,
    /// The spatial units that are resampled for the intervals, in words.
    pub units: String,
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
    /// What each row goes into a unit by: its polygon's centre, or else its own point.
    centres: Vec<Point>,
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
        let points = data.points();
        let or_own = |(centre, &own): (Point, &Point)| {
            if (centre.lon + centre.lat).is_nan() { own } else { centre }
        };
        let observations = Observations {
            centres: data.polygon_centres().into_iter().zip(&points).map(or_own).collect(),
            points,
            sides: ["measured", "predicted"].map(|side| data.numbers(side)),
            controls: control_names.iter().map(|name| data.numbers(name)).collect(),
        };
        let Observations { centres, sides, controls, .. } = &observations;

        let hold_out = fit.and_then(|fit| fit.hold_out.as_ref());
        let held_out_year = fit.and_then(|fit| fit.held_out_year);
        let is_held_out = |(&centre, year): (&Point, f64)| {
            hold_out.is_some_and(|area| area.contains(centre))
                || held_out_year.is_some_and(|held_out| f64::from(held_out) == year)
        };
        let is_held_out: Vec<bool> =
            centres.iter().zip(data.numbers("year")).map(is_held_out).collect();

        let tested_rows = observations.tested_rows();
        let (partition, units) = observations.partition(&tested_rows, &is_held_out, fit)?;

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
        Ok(Self { data, label, hold_out, held_out_year, is_held_out, units, adjustments })
    }

    /// What was held out, if anything was: `region` or `year`.
    pub fn held_out_noun(&self) -> Option<&'static str> {
        self.hold_out.map(|_| "region").or(self.held_out_year.map(|_| "year"))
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

    /// The spatial units of some rows, and those in words. They are found as `VALIDATE` finds them,
    /// so that the intervals are the same.
    fn partition(
        &self,
        rows: &[usize],
        is_held_out: &[bool],
        fit: Option<&FitSummary>,
    ) -> Result<(Partition, String)> {
        let pick = |points: &[Point]| rows.iter().map(|&row| points[row]).collect::<Vec<_>>();
        let sites = &pick(&self.points);
        let centres = &pick(&self.centres);
        let is_held_out: &Vec<bool> = &rows.iter().map(|&row| is_held_out[row]).collect();
        let blocks = fit.and_then(|fit| fit.blocks);
        let wanted = 2 * fit.map_or(DEFAULT_FOLDS, |fit| fit.folds);

        if sites == centres {
            let census = |grid| Ok(BlockCounts::new(grid, sites, |site| is_held_out[site]));
            let partition = Partition::new(blocks, wanted, census)?;
            let words = partition.to_string();
            return Ok((partition, words));
        }
        let partition =
            Partition::of_polygons(blocks, wanted, &PlacedRows { sites, centres, is_held_out })?;
        let words = partition.describe_polygons();
        Ok((partition, words))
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
            rows.iter().map(|&row| partition.units.key(self.centres[row])).collect();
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

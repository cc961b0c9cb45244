//! The colours of one map, and its legend: by a column's amounts or classes, or by three columns.

use std::ops::Range;

use plotters::style::RGBColor;
use serde_json::{Value as Json, json};

use super::columns::is_categorical;
use crate::colour::{ColourScale, MISSING, PALETTE_SIZE, class_colour, to_css};
use crate::data::PlotData;

/// The columns that together make one map, as red, green and blue.
pub(crate) const COMPONENTS: [&str; 3] = ["PC1", "PC2", "PC3"];

/// These share their colours, so that their maps can be compared.
const PREDICTION_COLUMNS: [&str; 2] = ["predicted", "measured"];

const MAX_LEGEND_CLASSES: usize = 256;

pub(crate) struct MapLayer {
    pub title: String,
    pub row_colours: Vec<RGBColor>,
    pub legend: Legend,
    colouring: Colouring,
}

/// How a page comes by each row's colour. Values take less room than colours, and it has them.
enum Colouring {
    /// A column, on the legend's scale.
    Amounts(String),
    /// Each class's colour and name, and each row's class.
    Classes(Vec<(RGBColor, String)>, Vec<Option<usize>>),
    /// The scales of the [`COMPONENTS`].
    Composite([ColourScale; 3]),
}

pub(crate) enum Legend {
    ColourBar(ColourScale),
    Classes(Vec<(RGBColor, String)>),
}

impl MapLayer {
    pub fn of_column(data: &PlotData, name: &str) -> Self {
        let is_prediction = PREDICTION_COLUMNS.contains(&name);
        let title = match data.text("variable", 0) {
            Some(variable) if is_prediction => format!("{}, {name}", data.label(&variable)),
            _ => data.label(name),
        };

        if data.field(name).is_some_and(is_categorical) {
            Self::of_classes(data, name, title)
        } else {
            Self::of_amounts(data, name, title)
        }
    }

    fn of_amounts(data: &PlotData, name: &str, title: String) -> Self {
        let values = data.numbers(name);

        let mut scaled = values.clone();
        if PREDICTION_COLUMNS.contains(&name) {
            scaled.extend(PREDICTION_COLUMNS.iter().flat_map(|column| data.numbers(column)));
        }
        let scale = ColourScale::fit_column(name, scaled.iter().copied());
        let row_colours = scale.colours(&values);
        let colouring = Colouring::Amounts(name.into());
        Self { title, row_colours, legend: Legend::ColourBar(scale), colouring }
    }

    fn of_classes(data: &PlotData, name: &str, title: String) -> Self {
        let classes = data.factor(name).sorted();
        let palette_order = if PREDICTION_COLUMNS.contains(&name) {
            predicted_and_measured_classes(data)
        } else {
            classes.levels.clone()
        };

        let mut legend = Vec::new();
        for class in classes.levels {
            let index = palette_order.iter().position(|other| *other == class).unwrap_or(0);
            legend.push((class_colour(index), class));
        }
        let row_colours =
            classes.codes.iter().map(|code| code.map_or(MISSING, |code| legend[code].0)).collect();

        let has_missing = classes.codes.contains(&None);
        let colouring = Colouring::Classes(legend.clone(), classes.codes);

        legend.truncate(MAX_LEGEND_CLASSES);
        if has_missing {
            legend.push((MISSING, "no value".into()));
        }
        Self { title, row_colours, legend: Legend::Classes(legend), colouring }
    }

    /// The three [`COMPONENTS`] as a false-colour composite.
    pub fn composite(data: &PlotData) -> Self {
        let values = COMPONENTS.map(|name| data.numbers(name));
        let scales = values.each_ref().map(|values| ColourScale::fit(values.iter().copied()));
        let colour = |row: usize| {
            let channels = [0, 1, 2].map(|channel| scales[channel].normalise(values[channel][row]));
            if channels.iter().any(|channel| channel.is_nan()) {
                return MISSING;
            }
            let [r, g, b] = channels.map(|channel| (255.0 * channel) as u8);
            RGBColor(r, g, b)
        };

        let [first, second, third] = COMPONENTS;
        Self {
            title: "Principal components".into(),
            row_colours: (0..data.row_count).map(colour).collect(),
            legend: Legend::Classes(vec![
                (RGBColor(230, 0, 0), format!("{first} as red")),
                (RGBColor(0, 190, 0), format!("{second} as green")),
                (RGBColor(0, 0, 255), format!("{third} as blue")),
            ]),
            colouring: Colouring::Composite(scales),
        }
    }

    /// Every site in one colour, for rows that have no values.
    pub fn sites(data: &PlotData) -> Self {
        let colour = class_colour(0);
        let classes = vec![(colour, "a site".into())];
        Self {
            title: "Sites".into(),
            row_colours: vec![colour; data.row_count],
            legend: Legend::Classes(classes.clone()),
            colouring: Colouring::Classes(classes, vec![Some(0); data.row_count]),
        }
    }

    /// For a page that has some of the rows.
    pub fn to_json(&self, rows: &[usize]) -> Json {
        let entries = |entries: &[(RGBColor, String)]| -> Json {
            entries.iter().map(|(colour, name)| json!([name, to_css(*colour)])).collect()
        };
        let mut layer = json!({ "title": self.title });
        match (&self.legend, &self.colouring) {
            (Legend::ColourBar(scale), _) => layer["scale"] = scale.to_json(),
            // A page lists every class, where a figure has room for only some.
            (Legend::Classes(_), Colouring::Classes(..)) => {}
            (Legend::Classes(legend), _) => layer["legend"] = entries(legend),
        }

        match &self.colouring {
            Colouring::Amounts(column) => layer["column"] = json!(column),
            Colouring::Classes(classes, codes) => {
                layer["classes"] = entries(classes);
                layer["codes"] = rows.iter().map(|&row| json!(codes[row])).collect();
            }
            Colouring::Composite(scales) => {
                let channel = |(column, scale): (&&str, &ColourScale)| {
                    let Range { start, end } = scale.range();
                    json!({ "column": column, "low": start, "high": end })
                };
                layer["channels"] = COMPONENTS.iter().zip(scales).map(channel).collect();
            }
        }
        layer
    }

    /// Whether it has so many classes that some share a colour.
    pub fn repeats_colours(&self) -> bool {
        matches!(&self.colouring, Colouring::Classes(classes, _) if classes.len() > PALETTE_SIZE)
    }

    /// Whether some values lie beyond the ends of its scale.
    pub fn is_clipped(&self) -> bool {
        matches!(&self.legend, Legend::ColourBar(scale) if scale.is_clipped)
    }
}

/// The classes that were predicted, and then those that were only measured.
fn predicted_and_measured_classes(data: &PlotData) -> Vec<String> {
    let mut classes = data.factor("predicted").sorted().levels;
    for class in data.factor("measured").sorted().levels {
        if !classes.contains(&class) {
            classes.push(class);
        }
    }
    classes
}

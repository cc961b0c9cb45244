//! One thing that a layer can show: each site's value, and the legend that gives those colours.

use plotters::style::RGBColor;
use serde_json::{Value as Json, json};

use crate::colour::{ColourScale, class_colour};
use crate::data::{json_number, natural_order};
use crate::maps::COMPONENTS;
use crate::sites::NO_SITE;

/// For a site whose value is null. NaN is for a pixel that has no site.
pub(super) const NO_VALUE: f32 = f32::NEG_INFINITY;

/// How many sites a scale is fitted to.
const SCALE_SAMPLE: usize = 20_000;

/// How many colours the page gets of a scale.
const SCALE_STEPS: u32 = 256;

/// As many as an `f32` holds.
const DIGITS: usize = 7;

pub(super) struct Band {
    pub name: String,
    pub title: String,
    pub values: Values,
}

pub(super) enum Values {
    Amounts(Amounts),
    /// Each site has the index of its class, as a float.
    Classes {
        indexes: Vec<f32>,
        classes: Vec<Class>,
    },
    /// As red, green and blue.
    Composite([Amounts; 3]),
}

pub(super) struct Class {
    name: String,
    colour: RGBColor,
}

pub(super) struct Amounts {
    values: Vec<f32>,
    scale: ColourScale,
    /// The least and the greatest.
    extremes: [f32; 2],
}

/// The least and the greatest of some values, which are the wrong way round if there are none.
pub(super) fn extremes(values: impl Iterator<Item = f32>) -> [f32; 2] {
    values.filter(|value| value.is_finite()).fold([f32::INFINITY, NO_VALUE], |[min, max], value| {
        [if value < min { value } else { min }, if value > max { value } else { max }]
    })
}

impl Amounts {
    pub fn new(values: Vec<f32>, extremes: [f32; 2], column: &str) -> Self {
        let sample = values.iter().step_by((values.len() / SCALE_SAMPLE) | 1);
        let known = sample.chain(&extremes).filter(|value| value.is_finite());
        let scale = ColourScale::fit_column(column, known.map(|&value| value.into()));
        Self { values, scale, extremes }
    }

    fn to_json(&self, site: usize) -> Json {
        let value = self.values[site];
        if value.is_finite() && value.abs() >= 10_f32.powi(DIGITS as i32) {
            // Written out in full, it would end in digits that are not its own.
            return format!("about {value:.*e}", DIGITS - 2).into();
        }
        json_number(value.into(), DIGITS)
    }
}

impl Values {
    /// From each site's number of a class, and each class's name and number.
    pub fn classes(mut numbers: Vec<f32>, mut classes: Vec<(String, u32)>) -> Self {
        classes.sort_by(|a, b| natural_order(&a.0, &b.0));
        let mut index_of_number = vec![NO_VALUE; classes.len()];
        for (index, (_, number)) in classes.iter().enumerate() {
            index_of_number[*number as usize] = index as f32;
        }
        for number in numbers.iter_mut().filter(|number| **number != NO_VALUE) {
            *number = index_of_number[*number as i32 as usize];
        }
        let coloured = |(index, (name, _))| Class { name, colour: class_colour(index) };
        let classes = classes.into_iter().enumerate().map(coloured).collect();
        Self::Classes { indexes: numbers, classes }
    }

    /// Gives a composite the scales of another, or classes the colours that they have among others.
    pub fn colour_as(&mut self, other: &Self) {
        match (self, other) {
            (Self::Composite(channels), Self::Composite(others)) => {
                for (channel, other) in channels.iter_mut().zip(others) {
                    channel.scale = ColourScale::sequential(other.scale.range().clone());
                }
            }
            (Self::Classes { classes, .. }, Self::Classes { classes: others, .. }) => {
                let mut spare_colours = (others.len()..).map(class_colour);
                for class in classes {
                    class.colour = match others.iter().find(|other| other.name == class.name) {
                        Some(other) => other.colour,
                        None => spare_colours.next().expect("they come round again"),
                    };
                }
            }
            _ => {}
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Amounts(Amounts { values, .. }) | Self::Classes { indexes: values, .. } => {
                size_of_val(&values[..])
            }
            Self::Composite([first, ..]) => 3 * size_of_val(&first.values[..]),
        }
    }

    /// Whether any site has a value.
    pub fn has_any(&self) -> bool {
        match self {
            Self::Amounts(amounts) | Self::Composite([amounts, ..]) => {
                amounts.extremes[0].is_finite()
            }
            Self::Classes { classes, .. } => !classes.is_empty(),
        }
    }
}

impl Band {
    /// Its name, title and legend, for the page.
    pub fn to_json(&self) -> Json {
        let rgb = |RGBColor(r, g, b)| json!([r, g, b]);
        let legend = match &self.values {
            Values::Amounts(Amounts { scale, extremes: [min, max], .. }) => {
                let (low, high) = (scale.range().start, scale.range().end);
                let at = |step| low + (high - low) * f64::from(step) / f64::from(SCALE_STEPS - 1);
                let colours: Json =
                    (0..SCALE_STEPS).map(|step| rgb(scale.colour(at(step)))).collect();
                json!({
                    "kind": "amounts", "low": low, "high": high, "min": min, "max": max,
                    "colours": colours,
                })
            }
            Values::Classes { classes, .. } => {
                let entry =
                    |class: &Class| json!({ "name": class.name, "colour": rgb(class.colour) });
                let classes: Json = classes.iter().map(entry).collect();
                json!({ "kind": "classes", "classes": classes })
            }
            Values::Composite(_) => json!({ "kind": "composite", "channels": COMPONENTS }),
        };
        json!({ "name": self.name, "title": self.title, "legend": legend })
    }

    /// One site's number, class or three components.
    pub fn value(&self, site: usize) -> Json {
        match &self.values {
            Values::Amounts(amounts) => amounts.to_json(site),
            Values::Classes { indexes, .. } if indexes[site] == NO_VALUE => Json::Null,
            Values::Classes { indexes, classes } => {
                classes[indexes[site] as usize].name.as_str().into()
            }
            Values::Composite(channels) => {
                channels.iter().map(|channel| channel.to_json(site)).collect()
            }
        }
    }

    /// Writes four bytes for each pixel: a float that the page colours, or a composite's colour.
    pub fn paint(&self, site_of_pixel: &[u32], pixels: &mut [[u8; 4]]) {
        let pixels = pixels.iter_mut().zip(site_of_pixel);
        match &self.values {
            Values::Amounts(Amounts { values, .. }) | Values::Classes { indexes: values, .. } => {
                for (pixel, &site) in pixels {
                    *pixel = values.get(site as usize).unwrap_or(&f32::NAN).to_le_bytes();
                }
            }
            Values::Composite(channels) => {
                for (pixel, &site) in pixels.filter(|(_, site)| **site != NO_SITE) {
                    let [r, g, b] = channels.each_ref().map(|Amounts { values, scale, .. }| {
                        (255.0 * scale.normalise(values[site as usize].into())) as u8
                    });
                    *pixel = [r, g, b, u8::MAX];
                }
            }
        }
    }
}

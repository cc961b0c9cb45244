//! A made-up US: mountains, climate, plants and cities from a few smooth bumps and some noise.
//!
//! Relief gives temperature and rain, those give plants, and crops and cities are laid on top.
//! Tests and documents quote the values, so neither the arithmetic nor the order of random draws
//! may change.

use std::f64::consts::TAU;

use landql_geo::{Area, Point};
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::noise;

/// How many numbers describe a place to the encoder.
pub(super) const FEATURES: usize = 10;

const OUTLINE: &str = "POLYGON((-124.7 48.4, -122.8 49, -95.2 49, -89.5 48, -84.5 46.5, -82.4 45, \
    -83.2 42.1, -82.6 41.4, -78.9 42.8, -79 43.3, -76.4 43.8, -74.8 45, -71.5 45, -69.2 47.4, \
    -67.8 47.1, -67 44.7, -70.6 43, -69.9 41.6, -73.9 40.4, -75.9 37.2, -75.5 35.2, -80.9 32, \
    -81.3 30.3, -80 26.7, -80.3 25.1, -81.2 25.2, -82.8 27.8, -82.9 29.1, -84.2 30, -89 30.1, \
    -89.2 29, -94 29.6, -97.2 27.7, -97.2 25.9, -99.1 26.4, -101.4 29.7, -103.2 29, -106.5 31.7, \
    -111 31.3, -114.8 32.5, -117.2 32.5, -118.5 33.9, -120.6 34.5, -122.6 37.7, -124.4 40.3, \
    -124 46.2, -124.7 48.4))";

/// A Gaussian hill on the map.
struct Bump {
    centre: Point,
    /// Its spread in degrees of longitude, and of latitude.
    wide: f64,
    tall: f64,
    /// How far it leans east for each degree north.
    lean: f64,
    height: f64,
}

const fn bump([lon, lat]: [f64; 2], [wide, tall]: [f64; 2], lean: f64, height: f64) -> Bump {
    Bump { centre: Point { lon, lat }, wide, tall, lean, height }
}

const MOUNTAINS: [Bump; 7] = [
    bump([-109.0, 40.0], [8.5, 9.0], -0.1, 1650.0),
    bump([-106.3, 39.0], [1.5, 2.8], 0.0, 1500.0),
    bump([-112.0, 45.0], [2.5, 2.5], -0.9, 900.0),
    bump([-119.2, 37.6], [0.8, 2.0], -0.8, 2000.0),
    bump([-121.6, 45.5], [0.7, 4.0], 0.1, 1000.0),
    bump([-81.0, 37.3], [1.5, 3.0], 1.1, 800.0),
    bump([-72.3, 44.2], [2.2, 1.2], 1.0, 380.0),
];

const RAIN: [Bump; 4] = [
    bump([-123.3, 45.5], [1.8, 5.0], 0.0, 1700.0),
    bump([-120.0, 38.5], [1.0, 2.0], -0.8, 600.0),
    bump([-89.0, 31.0], [6.0, 3.5], 0.0, 450.0),
    bump([-115.0, 35.0], [3.0, 3.5], 0.0, -170.0),
];

/// The Corn Belt and the Central Valley.
const CROPS: [Bump; 2] =
    [bump([-94.0, 42.0], [8.0, 4.5], -0.5, 0.9), bump([-120.5, 37.0], [0.7, 2.2], -0.8, 0.9)];

#[rustfmt::skip]
const CITIES: [(f64, f64); 20] = [
    (-74.0, 40.7), (-118.2, 34.1), (-87.7, 41.9), (-95.4, 29.8), (-112.1, 33.4),
    (-75.2, 40.0), (-96.8, 32.8), (-122.3, 37.7), (-122.3, 47.6), (-105.0, 39.7),
    (-77.0, 38.9), (-71.1, 42.4), (-84.4, 33.7), (-80.3, 25.9), (-93.3, 45.0),
    (-83.1, 42.4), (-90.2, 38.6), (-111.9, 40.7), (-115.1, 36.2), (-122.7, 45.5),
];

pub(super) struct Land {
    outline: Area,
    /// Smooth random fields, each a sum of waves.
    fields: Vec<[Wave; 12]>,
}

/// A sine wave across the map, with its frequencies in radians a degree.
struct Wave {
    per_lon: f64,
    per_lat: f64,
    phase: f64,
}

fn total_height(bumps: &[Bump], at: Point) -> f64 {
    let height = |bump: &Bump| {
        let north = at.lat - bump.centre.lat;
        let east = at.lon - bump.centre.lon - bump.lean * north;
        bump.height * (-(east / bump.wide).powi(2) - (north / bump.tall).powi(2)).exp()
    };
    bumps.iter().map(height).sum()
}

fn sigmoid(value: f64) -> f64 {
    1.0 / (1.0 + (-value).exp())
}

impl Land {
    pub fn new() -> Self {
        let rng = &mut Pcg64Mcg::seed_from_u64(0);
        let field = |scale: f64| {
            std::array::from_fn(|_| Wave {
                per_lon: scale * noise(rng),
                per_lat: scale * noise(rng),
                phase: rng.random_range(0.0..TAU),
            })
        };
        Self {
            outline: Area::polygons(OUTLINE).expect("the outline is a polygon"),
            fields: [2.0, 0.5, 0.8, 3.0, 1.2, 0.15].map(field).into(),
        }
    }

    /// The centres of a grid's cells that are on land.
    pub fn sites(&self, step: f64) -> Vec<Point> {
        let along = |from: f64, to: f64| {
            (0..((to - from) / step) as usize)
                .map(move |index| ((from + (index as f64 + 0.5) * step) * 1e6).round() / 1e6)
        };
        let grid = along(24.0, 50.0)
            .flat_map(|lat| along(-125.0, -66.0).map(move |lon| Point { lon, lat }));
        grid.filter(|&point| self.outline.contains(point)).collect()
    }

    /// A field's value, with a deviation of about 1. Each `shift` gives another field as smooth.
    fn field(&self, index: usize, at: Point, shift: f64) -> f64 {
        let height = |wave: &Wave| {
            (wave.per_lon * at.lon + wave.per_lat * at.lat + wave.phase * (1.0 + shift)).sin()
        };
        // The variance of each of the 12 waves is a half.
        self.fields[index].iter().map(height).sum::<f64>() / 6_f64.sqrt()
    }

    /// A place's variables, in the order of [`known_names`](landql_core::variables::known_names), and
    /// what the satellites would see of it.
    pub fn at(&self, at: Point, year: i64, rng: &mut Pcg64Mcg) -> ([f64; 26], [f64; FEATURES]) {
        let fixed = |index| self.field(index, at, 0.0);
        let season = (year - 2016) as f64;

        // The mountains stand on a low plain, which falls away to the coasts.
        let relief = total_height(&MOUNTAINS, at)
            + 260.0
                * sigmoid((at.lat - 33.0) / 2.5)
                * sigmoid((-76.0 - at.lon) / 2.0)
                * sigmoid(at.lon + 119.0);
        let elevation = (relief * (1.0 + 0.12 * fixed(0))).max(0.0) + 5.0;
        let slope = (0.3 + relief / 330.0) * (0.45 * fixed(3)).exp();

        // Field 5 is the weather, and the only one that differs from year to year.
        let temperature = 24.5 - 0.78 * (at.lat - 26.0) - 0.0036 * elevation
            + 6.0 * sigmoid((-112.0 - at.lon) / 4.0) * sigmoid((at.lat - 38.0) / 4.0)
            + 0.5 * self.field(5, at, season);
        let usual_rain = (290.0
            + 850.0 * sigmoid((at.lon + 97.0) / 3.0)
            + total_height(&RAIN, at)
            + 0.2 * (elevation - 2000.0).max(0.0))
            * (0.08 * fixed(1)).exp();
        let rain = usual_rain * (0.12 * self.field(5, at, season + 0.5)).exp();
        let evaporative_demand = 450.0 + 45.0 * temperature.max(0.0);
        let wet = sigmoid(2.4 * (rain / evaporative_demand).ln() + 0.9);
        let evaporated = rain * evaporative_demand / rain.hypot(evaporative_demand);

        let near_city =
            |&(lon, lat): &(f64, f64)| (-(at.km_to(Point { lon, lat }) / 35.0).powi(2)).exp();
        let towns = 0.03 * wet * (1.3 * fixed(3)).exp() + CITIES.iter().map(near_city).sum::<f64>();
        let urban = towns.min(1.0);
        let crops = total_height(&CROPS, at) * sigmoid(1.5 + fixed(4));
        let trees = sigmoid(5.0 * (usual_rain / evaporative_demand - 0.85) + 0.5 * fixed(2))
            * (1.0 - crops).max(0.0)
            * (1.0 - 0.8 * urban);
        let green = (0.1 + 0.5 * wet + 0.2 * trees + 0.08 * crops) * (1.0 - 0.5 * urban);
        let clay = (22.0 + 6.0 * fixed(2) + 8.0 * crops).max(2.0);
        let dew = temperature - 15.0 + 11.0 * wet;

        // What stands for a measurement gets an error of its own.
        let mut noisy = |value: f64, error: f64| value + error * noise(rng);
        let variables = [
            // Elevation, slope, aspect and flow accumulation.
            elevation,
            slope,
            self.field(3, at, 1.0).atan2(self.field(3, at, 2.0)).to_degrees().rem_euclid(360.0),
            (0.8 + 0.25 * self.field(3, at, 3.0) - 0.02 * slope).max(0.0),
            // The soil's clay, carbon, pH and water capacity.
            clay,
            (1.0 + 5.0 * wet * sigmoid((12.0 - temperature) / 5.0)) * (0.15 * fixed(4)).exp(),
            8.3 - 3.2 * sigmoid(3.0 * (usual_rain / evaporative_demand - 0.9)) + 0.2 * fixed(1),
            12.0 + 0.55 * clay + 6.0 * wet,
            // Mean and peak NDVI, EVI, leaf area, tree cover and albedo.
            noisy(green, 0.02),
            noisy(0.08 + 0.95 * green + 0.22 * crops, 0.02).min(0.95),
            noisy(0.62 * green, 0.015),
            noisy(0.2 + 3.2 * green * green + 1.2 * trees, 0.06).max(0.05),
            100.0 * trees,
            noisy(
                0.26 - 0.13 * green - 0.03 * trees + 0.04 * sigmoid((4.0 - temperature) / 2.0),
                0.008,
            ),
            // The surface by day and by night, the air, and the dew point.
            noisy(temperature + 15.0 - 14.0 * green + 2.0 * urban, 0.7),
            noisy(temperature - 6.0 + 3.0 * wet + 2.0 * urban, 0.6),
            noisy(temperature, 0.2),
            noisy(dew, 0.4),
            // Rain in the year and its wettest month, soil moisture, runoff and evapotranspiration.
            rain * noisy(1.0, 0.05),
            rain * noisy(0.17 + 0.05 * (1.0 - wet), 0.02),
            noisy(0.08 + 0.26 * wet + 0.001 * clay, 0.015),
            (rain - evaporated) * noisy(1.0, 0.15),
            evaporated * noisy(1.0, 0.05),
            // Impervious surface, night-time light and population.
            65.0 * urban * noisy(1.0, 0.08),
            0.1 + 45.0 * urban * noisy(1.0, 0.2),
            1.0 + 2500.0 * urban.powf(1.3) * (0.4 * fixed(0)).exp(),
        ];

        let features = [
            (temperature - 12.0) / 3.5,
            (wet - 0.6) / 0.16,
            (elevation - 800.0) / 750.0,
            (trees - 0.3) / 0.35,
            2.5 * crops,
            3.0 * urban.sqrt(),
            0.5 * slope.ln(),
            0.4 * fixed(2),
            0.3 * fixed(4),
            0.25 * self.field(5, at, season + 0.25),
        ];
        (variables, features)
    }
}

//! What each role of a variable is called, in columns' names, in questions and in answers.

use landql_storage::{Column, Table};

use crate::variables::{Variable, is_variable};
use crate::words::{excerpt, rounded};

pub(crate) struct Role {
    pub name: &'static str,
    /// In the middle of a sentence.
    pub noun: &'static str,
    /// What a place has if the value is low, and if it is high.
    pub extremes: [&'static str; 2],
    /// Words of a column's name that suggest it. `+` joins words that must both be there.
    in_names: &'static str,
    /// Phrases of a question that ask for it.
    pub asked_by: &'static str,
}

const fn role(
    name: &'static str,
    noun: &'static str,
    extremes: [&'static str; 2],
    in_names: &'static str,
    asked_by: &'static str,
) -> Role {
    Role { name, noun, extremes, in_names, asked_by }
}

/// A column's name goes to the first that it fits.
#[rustfmt::skip]
pub(crate) const ROLES: [Role; 32] = [
    role("water_distance", "distance to water", ["water close by", "little water nearby"], "dist+water distance+water dist+river distance+river", ""),
    role("peak_precipitation", "precipitation in the wettest month", ["no very wet month", "a very wet season"], "precip+max precipitation+max", "wettest_month"),
    role("precipitation", "precipitation", ["little precipitation", "much precipitation"], "precip precipitation ppt prcp rain rainfall bio12", "rain rainfall precip* wet dry"),
    role("dew_point", "dew point", ["dry air", "humid air"], "dew dewpoint tdmean", "dew humid humidity muggy"),
    role("night_temperature", "night-time surface temperature", ["cool nights", "warm nights"], "lst+night", "heat_island warm_night night_temperature"),
    role("day_temperature", "daytime surface temperature", ["cool ground by day", "hot ground by day"], "lst", "surface_temperature"),
    role("temperature", "air temperature", ["cool air", "warm air"], "temp temperature tmean tavg tmax tmin t2m bio1", "temperature hot warm cold cool chilly"),
    role("elevation", "elevation", ["low ground", "high ground"], "elev elevation altitude dem", "elevation altitude sea_level"),
    role("slope", "slope", ["flat land", "steep slopes"], "slope", "slope steep flat hilly rugged gradient"),
    role("aspect", "aspect", ["", ""], "", "facing"),
    role("flow_accumulation", "flow accumulation", ["little land draining to it", "much land draining to it"], "flow+acc flow+accumulation", "flow_accumulation"),
    role("soil_moisture", "soil moisture", ["dry soil", "moist soil"], "moisture", "moisture moist"),
    role("water_capacity", "the soil's water capacity", ["soil that holds little water", "soil that holds much water"], "awc water+capacity", "water_capacity water_holding"),
    role("clay", "clay content", ["soil with little clay", "soil rich in clay"], "clay", "clay texture"),
    role("soil_carbon", "soil carbon", ["soil poor in carbon", "soil rich in carbon"], "soc soil+carbon organic+carbon", "organic soil_carbon"),
    role("soil_ph", "soil pH", ["more acid soil", "more alkaline soil"], "ph", "ph acid acidic acidity alkalin*"),
    role("peak_ndvi", "peak greenness", ["a weak peak of greenness", "a strong peak of greenness"], "ndvi+max", "peak_green*"),
    role("ndvi", "greenness", ["sparse vegetation", "green vegetation"], "ndvi", "ndvi green lush vegetat*"),
    role("evi", "EVI", ["a low EVI", "a high EVI"], "evi", "evi"),
    role("leaf_area", "leaf area", ["thin foliage", "dense foliage"], "lai", "lai leaf foliage"),
    role("tree_cover", "tree cover", ["few trees", "many trees"], "tcc canopy tree trees treecover", "tree canopy forest wood deforest*"),
    role("albedo", "albedo", ["a dark surface", "a bright surface"], "albedo", "albedo reflect*"),
    role("runoff", "runoff", ["little runoff", "much runoff"], "runoff", "runoff run_off"),
    role("evapotranspiration", "evapotranspiration", ["little evapotranspiration", "much evapotranspiration"], "evapotranspiration aet", "evapo*"),
    role("impervious", "impervious surface", ["little paved ground", "much paved ground"], "impervious imperv", "imperv* pave pavement"),
    role("nightlights", "night-time light", ["dark nights", "bright nights"], "ntl nightlight nightlights viirs night+light night+lights", "nightlight light_pollution night_light"),
    role("population", "population", ["few people", "many people"], "pop population", "populat* people crowded"),
    role("forest", "forest", ["little forest", "much forest"], "forest", ""),
    role("cropland", "cropland", ["little cropland", "much cropland"], "crop crops cropland cultivated", ""),
    role("developed", "developed land", ["little developed land", "much developed land"], "developed urban built", ""),
    role("open_water", "open water", ["little open water", "much open water"], "water+pct water+fraction water+share", ""),
    role("land_cover", "land cover", ["", ""], "", ""),
];

/// Words of a name that make it something other than the quantity itself.
const DERIVED: &str = "sd std stddev var variance range trend change diff delta anomaly error \
                       count id code class flag qa days loss gain age height yield sea ocean";

impl Role {
    pub fn named(name: &str) -> Option<&'static Self> {
        ROLES.iter().find(|role| role.name == name)
    }

    fn suggested_by(name: &str) -> Option<&'static Self> {
        let name = name.to_lowercase();
        let words = Vec::from_iter(name.split(|letter: char| !letter.is_alphanumeric()));
        let has = |wanted: &str| {
            words
                .iter()
                .any(|word| *word == wanted || word.trim_end_matches(char::is_numeric) == wanted)
        };
        let fits =
            |role: &&Self| role.in_names.split_whitespace().any(|all| all.split('+').all(has));
        ROLES.iter().find(fits).filter(|_| !DERIVED.split_whitespace().any(has))
    }
}

/// One of a table's variables, as an answer speaks of it.
pub(crate) struct Quantity {
    pub column: String,
    /// In the middle of a sentence.
    pub noun: String,
    pub unit: Option<String>,
    pub role: Option<&'static Role>,
    /// Whether the role is only what the column's name suggests.
    pub guessed: bool,
    pub circular: bool,
}

impl Quantity {
    pub fn all(table: &Table) -> Vec<Self> {
        let wanted = |column: &&Column| {
            is_variable(&column.name, column.kind.into(), column.comment.as_deref())
        };
        let described = |column: &Column| {
            Self::new(&column.name, &Variable::new(&column.name, column.comment.as_deref()))
        };
        table.info().columns.iter().filter(wanted).map(described).collect()
    }

    pub fn new(column: &str, variable: &Variable) -> Self {
        let role = match variable.role {
            Some(role) => Role::named(role),
            None => Role::suggested_by(column).or_else(|| Role::suggested_by(variable.label)),
        };
        let label = excerpt(variable.label, 80);
        let noun = match role {
            // An acronym keeps its capitals.
            _ if variable.known && label.chars().nth(1).is_some_and(char::is_lowercase) => {
                let mut letters = label.chars();
                letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect()
            }
            Some(role) if !variable.known => format!("{} ({label})", role.noun),
            _ => label,
        };
        Self {
            column: column.into(),
            noun,
            unit: variable.unit.map(|unit| excerpt(unit, 20)),
            role,
            guessed: variable.role.is_none() && role.is_some(),
            circular: variable.circular,
        }
    }

    pub fn has_role(&self, name: &str) -> bool {
        self.role.is_some_and(|role| role.name == name)
    }

    /// At the start of a sentence. A column's own name stays as it is.
    pub fn heading(&self) -> String {
        if self.noun == self.column { self.noun.clone() } else { capitalised(&self.noun) }
    }

    /// A value with its unit.
    pub fn amount(&self, value: f64) -> String {
        match self.unit.as_deref() {
            Some("%") => format!("{}%", rounded(value)),
            Some(unit) => format!("{} {unit}", rounded(value)),
            None => rounded(value),
        }
    }
}

pub(crate) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::Role;
    use crate::ask::intent::INTENTS;

    #[test]
    fn every_role_of_a_variable_or_an_intent_has_words() {
        let of_intents = INTENTS.iter().flat_map(|intent| intent.roles().map(|role| role.0));
        for name in crate::variables::roles().chain(of_intents) {
            assert!(name == "identifier" || Role::named(name).is_some(), "{name}");
        }
    }

    #[test]
    fn a_name_suggests_a_role_only_for_the_quantity_itself() {
        let role = |name| Role::suggested_by(name).map(|role| role.name);
        assert_eq!(role("precip_2019_mm"), Some("precipitation"));
        assert_eq!(role("dist_water_m"), Some("water_distance"));
        assert_eq!(role("NDVI2020"), Some("ndvi"));
        for name in ["ndvi_sd", "tree_height", "pixel_count", "graph", "attempt"] {
            assert_eq!(role(name), None, "{name}");
        }
    }
}

//! Which columns are environmental variables, and what is known of them from their names and
//! comments.

use rkyv::{Archive, Deserialize, Serialize};

use crate::value::Type;

/// What a column measures.
#[derive(Debug, Clone, Default, PartialEq, Archive, Serialize, Deserialize)]
pub struct Comment {
    /// In words.
    pub text: Option<String>,
    /// The unit of its values.
    pub unit: Option<String>,
    /// The family of variables that it belongs to.
    pub category: Option<String>,
    /// The part that it plays in answers to questions.
    pub role: Option<String>,
}

/// What a variable measures.
pub struct Variable<'a> {
    /// In words, or else the column's own name.
    pub label: &'a str,
    /// Whether the label is in words.
    pub known: bool,
    pub unit: Option<&'a str>,
    pub category: Option<&'a str>,
    /// The part that it plays in answers to questions.
    pub role: Option<&'a str>,
    /// Whether it is an angle in degrees, so that 359 is next to 0.
    pub circular: bool,
    /// Whether AlphaEarth was trained to reproduce it, so that a score for it is partly recall.
    pub trained_on: bool,
}

/// A column name that needs no comment.
#[derive(Clone, Copy)]
struct Known {
    name: &'static str,
    label: &'static str,
    /// Empty if it has none.
    unit: &'static str,
    category: &'static str,
    role: &'static str,
}

fn known_variables() -> impl Iterator<Item = Known> {
    KNOWN.iter().map(|&[name, label, unit, category, role]| Known {
        name,
        label,
        unit,
        category,
        role,
    })
}

/// The fields of each [`Known`], in order.
const KNOWN: [[&str; 5]; 26] = [
    ["elevation", "Elevation", "m", "terrain", "elevation"],
    ["slope", "Slope", "deg", "terrain", "slope"],
    ["aspect", "Aspect", "deg", "terrain", "aspect"],
    ["flow_acc_log", "Flow accumulation (log)", "", "terrain", "flow_accumulation"],
    ["soil_clay_pct", "Clay in the soil", "%", "soil", "clay"],
    ["soil_organic_carbon", "Soil organic carbon", "", "soil", "soil_carbon"],
    ["soil_ph", "Soil pH", "", "soil", "soil_ph"],
    ["soil_water_capacity", "Soil water capacity", "", "soil", "water_capacity"],
    ["ndvi_mean", "Mean greenness (NDVI)", "", "vegetation", "ndvi"],
    ["ndvi_max", "Peak greenness (NDVI)", "", "vegetation", "peak_ndvi"],
    ["evi_mean", "Mean greenness (EVI)", "", "vegetation", "evi"],
    ["lai_mean", "Leaf area index", "", "vegetation", "leaf_area"],
    ["tree_cover_2000", "Tree cover in 2000", "%", "vegetation", "tree_cover"],
    ["albedo", "Albedo", "", "radiation", "albedo"],
    ["lst_day_c", "Daytime surface temperature", "°C", "temperature", "day_temperature"],
    ["lst_night_c", "Night-time surface temperature", "°C", "temperature", "night_temperature"],
    ["temp_mean_c", "Mean air temperature", "°C", "temperature", "temperature"],
    ["temp_range_c", "Dew point", "°C", "temperature", "dew_point"],
    ["precip_annual_mm", "Annual precipitation", "mm", "climate", "precipitation"],
    [
        "precip_max_month",
        "Precipitation in the wettest month",
        "mm",
        "climate",
        "peak_precipitation",
    ],
    ["soil_moisture", "Soil moisture", "m3/m3", "hydrology", "soil_moisture"],
    ["runoff_annual_mm", "Annual runoff", "mm", "hydrology", "runoff"],
    ["et_annual_mm", "Annual evapotranspiration", "mm", "hydrology", "evapotranspiration"],
    ["impervious_pct", "Impervious surface", "%", "urban", "impervious"],
    ["nightlights", "Night-time light", "nW/cm2/sr", "urban", "nightlights"],
    ["pop_density", "Population density", "per km2", "urban", "population"],
];

/// The roles and categories that AlphaEarth was trained to reproduce.
const TRAINED_ON: [&str; 7] =
    ["elevation", "tree_cover", "impervious", "land_cover", "temperature", "climate", "hydrology"];

/// The role that keeps a numeric column out of `VARIABLES`.
const IDENTIFIER: &str = "identifier";

/// The role of a column whose values are classes, even if they are numbers.
pub const CLASS: &str = "class";

/// Whether a role says that a column's values are classes, even if they are numbers.
pub fn is_role_of_classes(role: &str) -> bool {
    role == CLASS || role == "land_cover"
}

/// The names that need no setting up.
pub fn known_names() -> [&'static str; 26] {
    KNOWN.map(|[name, ..]| name)
}

/// The roles that mean something to LandQL.
pub fn roles() -> impl Iterator<Item = &'static str> {
    let others = ["land_cover", "forest", "cropland", "developed", "open_water", "water_distance"];
    known_variables().map(|known| known.role).chain(others).chain([CLASS, IDENTIFIER])
}

/// The lower-case words of a name: `plot`, `id` for `plotID` or `plot_id`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for letter in name.chars() {
        if previous.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
        previous = letter;
    }

    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

impl<'a> Variable<'a> {
    /// A column of this name, with whatever its comment adds or overrides.
    pub fn new(name: &'a str, comment: Option<&'a Comment>) -> Self {
        static NO_COMMENT: Comment = Comment { text: None, unit: None, category: None, role: None };
        let comment = comment.unwrap_or(&NO_COMMENT);
        let known = known_variables().find(|known| known.name.eq_ignore_ascii_case(name));

        let label = comment.text.as_deref().or(known.map(|known| known.label));
        let role = comment.role.as_deref().or(known.map(|known| known.role));
        // The category follows the role, as a comment may have changed that.
        let same_role = known_variables().find(|known| Some(known.role) == role);
        let category = comment.category.as_deref().or(same_role.map(|known| known.category));

        // Only a name that is not known is searched for hints.
        let words = if known.is_some() { Vec::new() } else { words(name) };
        let known_unit = known.map(|known| known.unit).filter(|unit| !unit.is_empty());
        let unit = comment.unit.as_deref().or(known_unit).or(unit_in_name(&words));
        let trained_on = [role, category].iter().flatten().any(|word| TRAINED_ON.contains(word))
            || words.iter().any(|word| sounds_trained_on(word));

        Self {
            label: label.unwrap_or(name),
            known: label.is_some(),
            unit,
            category,
            role,
            circular: role == Some("aspect"),
            trained_on,
        }
    }

    /// A column of this name that has no comment.
    pub fn named(name: &'a str) -> Self {
        Self::new(name, None)
    }
}

/// The unit that a name ends with, as in `depth_m`.
fn unit_in_name(words: &[String]) -> Option<&'static str> {
    let [_, .., last] = words else { return None };
    match last.as_str() {
        "mm" => Some("mm"),
        "m" => Some("m"),
        "km" => Some("km"),
        "pct" => Some("%"),
        "c" if words.iter().any(|word| is_temperature(word)) => Some("°C"),
        "f" if words.iter().any(|word| is_temperature(word)) => Some("°F"),
        "cm" => Some("cm"),
        "ft" | "feet" => Some("feet"),
        "inches" => Some("inches"),
        "in" if words.iter().any(|word| word.starts_with("precip") || word.starts_with("rain")) => {
            Some("inches")
        }
        _ => None,
    }
}

fn sounds_trained_on(word: &str) -> bool {
    const STARTS: [&str; 5] = ["elev", "precip", "imperv", "landcover", "nlcd"];
    is_temperature(word) || STARTS.iter().any(|start| word.starts_with(start))
}

fn is_temperature(word: &str) -> bool {
    ["temp", "temperature", "tmean", "tmin", "tmax", "tavg", "lst"].contains(&word)
}

/// Whether a column's name says that it labels rows rather than measures them.
pub fn is_identifier(name: &str) -> bool {
    const WHOLE: [&str; 12] = [
        "index",
        "idx",
        "key",
        "cell",
        "site",
        "plot",
        "row",
        "col",
        "unnamed",
        "h3",
        "name",
        "accession",
    ];
    const ENDINGS: [&str; 13] = [
        "id", "fid", "gid", "oid", "uid", "uuid", "rowid", "objectid", "fips", "zip", "code",
        "statefp", "countyfp",
    ];

    let words = words(name);
    let unnumbered: Vec<&str> =
        words.iter().map(String::as_str).filter(|word| word.parse::<u32>().is_err()).collect();
    match &unnumbered[..] {
        ["system", "index"] | ["index", "level"] => true,
        [only] if WHOLE.contains(only) => true,
        ["id" | "fips", ..] => true,
        [.., last] => ENDINGS.contains(last) || last.starts_with("geoid"),
        [] => false,
    }
}

/// Whether a column's name says that its numbers are the codes of classes.
pub fn names_classes(name: &str) -> bool {
    const ENDINGS: &str = "class classes classification label category code type cluster \
        landcover landuse lulc lc cdl nlcd clc corine igbp worldcover croptype biome ecoregion";

    let words = words(name);
    let unnumbered: Vec<&str> = words
        .iter()
        .map(|word| word.trim_end_matches(|letter: char| letter.is_ascii_digit()))
        .filter(|word| !word.is_empty())
        .collect();
    match unnumbered[..] {
        [.., "land", "cover" | "use"] | ["crop"] => true,
        [.., last] => ENDINGS.split(' ').any(|ending| ending == last),
        [] => false,
    }
}

/// Whether `VARIABLES` includes a column. A role settles it, whatever the name suggests.
pub fn is_variable(name: &str, kind: Type, comment: Option<&Comment>) -> bool {
    const PLACE_AND_TIME: [&str; 10] = [
        "lon",
        "lat",
        "year",
        "x",
        "y",
        "longitude",
        "latitude",
        "year_in_file",
        "polygon_lon",
        "polygon_lat",
    ];

    if let Some(role) = comment.and_then(|comment| comment.role.as_deref()) {
        return kind.is_number() && role != IDENTIFIER;
    }
    kind.is_number()
        && !is_identifier(name)
        && !PLACE_AND_TIME.iter().any(|other| other.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::is_identifier;

    #[test]
    fn identifiers_are_told_from_measurements() {
        for name in [
            "id",
            "plot_id",
            "plotID",
            "GEOID",
            "GEOID20",
            "system:index",
            "county_fips",
            "Unnamed: 0",
            "h3",
            "rowid_1",
        ] {
            assert!(is_identifier(name), "{name}");
        }
        for name in ["humid", "acid", "leaf_area_index", "lipid_pct", "pixel_count", "ndvi_2019"] {
            assert!(!is_identifier(name), "{name}");
        }
    }
}

//! Which columns are environmental variables, and what is known of them from their names.

use crate::value::Type;

/// What a variable measures.
pub(crate) struct Variable<'a> {
    /// In words, or the column's own name if it is not one of the known.
    pub label: &'a str,
    pub unit: Option<&'static str>,
    pub known: bool,
    /// Whether it is an angle in degrees, so that 359 is next to 0.
    pub circular: bool,
    /// Whether AlphaEarth was trained to reproduce it, so that a score for it is partly recall.
    pub trained_on: bool,
}

/// Name, label, unit, and whether AlphaEarth was trained on it.
const KNOWN: [(&str, &str, Option<&str>, bool); 26] = [
    ("elevation", "Elevation", Some("m"), true),
    ("slope", "Slope", Some("deg"), false),
    ("aspect", "Aspect", Some("deg"), false),
    ("flow_acc_log", "Flow accumulation (log)", None, false),
    ("soil_clay_pct", "Clay in the soil", Some("%"), false),
    ("soil_organic_carbon", "Soil organic carbon", None, false),
    ("soil_ph", "Soil pH", None, false),
    ("soil_water_capacity", "Soil water capacity", None, false),
    ("ndvi_mean", "Mean greenness (NDVI)", None, false),
    ("ndvi_max", "Peak greenness (NDVI)", None, false),
    ("evi_mean", "Mean greenness (EVI)", None, false),
    ("lai_mean", "Leaf area index", None, false),
    ("tree_cover_2000", "Tree cover in 2000", Some("%"), true),
    ("albedo", "Albedo", None, false),
    ("lst_day_c", "Daytime surface temperature", Some("°C"), true),
    ("lst_night_c", "Night-time surface temperature", Some("°C"), true),
    ("temp_mean_c", "Mean air temperature", Some("°C"), true),
    ("temp_range_c", "Dew point", Some("°C"), true),
    ("precip_annual_mm", "Annual precipitation", Some("mm"), true),
    ("precip_max_month", "Precipitation in the wettest month", Some("mm"), true),
    ("soil_moisture", "Soil moisture", Some("m3/m3"), true),
    ("runoff_annual_mm", "Annual runoff", Some("mm"), true),
    ("et_annual_mm", "Annual evapotranspiration", Some("mm"), true),
    ("impervious_pct", "Impervious surface", Some("%"), true),
    ("nightlights", "Night-time light", Some("nW/cm2/sr"), false),
    ("pop_density", "Population density", Some("per km2"), false),
];

/// The names that need no setting up.
pub(crate) fn known_names() -> [&'static str; 26] {
    KNOWN.map(|known| known.0)
}

/// The lower-case words of a name: `plot`, `id` for `plotID` or `plot_id`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && letter.is_uppercase()).then_some(' '));
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

impl<'a> Variable<'a> {
    pub fn named(name: &'a str) -> Self {
        if let Some(&(known, label, unit, trained_on)) =
            KNOWN.iter().find(|known| known.0.eq_ignore_ascii_case(name))
        {
            return Self { label, unit, known: true, circular: known == "aspect", trained_on };
        }
        let words = words(name);
        let unit = match words.last().filter(|_| words.len() > 1).map_or("", String::as_str) {
            "mm" => Some("mm"),
            "m" => Some("m"),
            "km" => Some("km"),
            "pct" => Some("%"),
            "c" if words.iter().any(|word| is_temperature(word)) => Some("°C"),
            _ => None,
        };
        let trained_on = words.iter().any(|word| {
            is_temperature(word) || word.starts_with("elev") || word.starts_with("precip")
        });
        Self { label: name, unit, known: false, circular: false, trained_on }
    }
}

fn is_temperature(word: &str) -> bool {
    ["temp", "temperature", "tmean", "tmin", "tmax", "tavg", "lst"].contains(&word)
}

/// Whether a column's name says that it labels rows rather than measures them.
pub(crate) fn is_identifier(name: &str) -> bool {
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
    match &Vec::from_iter(
        words.iter().map(String::as_str).filter(|word| word.parse::<u32>().is_err()),
    )[..]
    {
        ["system", "index"] | ["index", "level"] => true,
        [only] if WHOLE.contains(only) => true,
        [first @ ("id" | "fips"), ..] | [.., first] => {
            ENDINGS.contains(first) || first.starts_with("geoid")
        }
        [] => false,
    }
}

/// Whether `VARIABLES` includes a column.
pub(crate) fn is_variable(name: &str, kind: Type) -> bool {
    const PLACE_AND_TIME: [&str; 8] =
        ["lon", "lat", "year", "x", "y", "longitude", "latitude", "year_in_file"];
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

//! The thirteen intents, and the roles of the variables that answer each.

pub(crate) struct Intent {
    pub name: &'static str,
    /// What it is about, to follow "about".
    pub about: &'static str,
    /// A question that has it, with `{}` for the place.
    pub stock_question: &'static str,
    /// Most telling first. For a hazard, `+` or `-` says whether a high value points to it or away.
    /// Those after a `|` bear on the subject, but do not measure it.
    roles: &'static str,
    /// What such variables can never show.
    pub caveat: &'static str,
}

pub(crate) const FLOOD_RISK: Intent = Intent {
    name: "flood_risk",
    stock_question: "What is the flood risk near {}?",
    about: "flooding",
    roles: "+precipitation +peak_precipitation +runoff +flow_accumulation -elevation -slope \
            +impervious +soil_moisture -water_distance +open_water +clay",
    caveat: "These are indicators, and not a flood hazard rating: they say nothing of river \
             levels, storm surge, defences or the height of a property above nearby water. Use \
             official flood maps for any decision.",
};

pub(crate) const DROUGHT: Intent = Intent {
    name: "drought",
    stock_question: "How prone to drought is {}?",
    about: "drought",
    roles: "-precipitation -soil_moisture +day_temperature +temperature -evapotranspiration -ndvi \
            -water_capacity -runoff",
    caveat: "These are indicators of a dry setting, and not a drought hazard rating: drought is a \
             shortfall against a place's own normal, and groundwater, reservoirs and demand are \
             not known here.",
};

const VEGETATION: Intent = Intent {
    name: "vegetation",
    stock_question: "What is the vegetation like at {}?",
    about: "vegetation",
    roles: "ndvi evi tree_cover leaf_area peak_ndvi forest | precipitation",
    caveat: "Yearly greenness and cover do not show species, the age of a stand or its state in \
             any one season.",
};

const AGRICULTURE: Intent = Intent {
    name: "agriculture",
    stock_question: "How good for farming is {}?",
    about: "farming",
    roles: "precipitation temperature cropland soil_carbon soil_ph soil_moisture water_capacity \
            clay ndvi slope",
    caveat: "These are indicators, and not a rating of suitability for any crop: frost dates, \
             irrigation and drainage are not known here. Test the soil before planting.",
};

const CLIMATE: Intent = Intent {
    name: "climate",
    stock_question: "What is the climate of {}?",
    about: "the climate",
    roles: "temperature precipitation peak_precipitation day_temperature night_temperature \
            dew_point evapotranspiration",
    caveat: "Yearly figures do not show seasons, extremes or the weather on any day, and are no \
             forecast.",
};

const TERRAIN: Intent = Intent {
    name: "terrain",
    stock_question: "What is the terrain like at {}?",
    about: "the terrain",
    roles: "elevation slope aspect flow_accumulation",
    caveat: "A site's figures smooth over cliffs, gullies and anything else smaller than the site, \
             and are not a rating of slope stability.",
};

const HYDROLOGY: Intent = Intent {
    name: "hydrology",
    stock_question: "What is the hydrology of {}?",
    about: "water",
    roles: "runoff soil_moisture evapotranspiration flow_accumulation open_water water_distance \
            | precipitation water_capacity",
    caveat: "Yearly figures for the land surface do not show river flow, groundwater or water \
             quality.",
};

const URBAN: Intent = Intent {
    name: "urban",
    stock_question: "What is the human footprint at {}?",
    about: "urban development",
    roles: "impervious population nightlights developed | night_temperature tree_cover",
    caveat: "These figures do not show what buildings are for, who lives in them or what is \
             planned.",
};

const SOIL: Intent = Intent {
    name: "soil",
    stock_question: "What is the soil like at {}?",
    about: "the soil",
    roles: "clay soil_carbon soil_ph water_capacity soil_moisture",
    caveat: "Soil varies within a field, so these figures are no substitute for a soil test.",
};

const LAND_USE: Intent = Intent {
    name: "land_use",
    stock_question: "What is the land use around {}?",
    about: "land use",
    roles: "land_cover developed cropland forest open_water impervious tree_cover ndvi population \
            nightlights",
    caveat: "Cover as seen from above does not show ownership, zoning or how the land is managed.",
};

pub(crate) const PROFILE: Intent = Intent {
    name: "profile",
    stock_question: "What can you tell me about {}?",
    about: "the land",
    roles: "temperature precipitation elevation ndvi tree_cover impervious soil_moisture slope",
    caveat: "A site's yearly figures do not show seasons, or anything smaller than the site.",
};

/// This and [`CHANGE`] are about one of the other intents' subjects.
pub(crate) const COMPARISON: Intent = Intent {
    name: "comparison",
    stock_question: "Which places are similar to {}?",
    about: "which other places are like the land",
    caveat: "Similarity is of the embeddings, which sum up how land looks from orbit over a year. \
             Places can look alike and differ in what cannot be seen.",
    ..PROFILE
};

pub(crate) const CHANGE: Intent = Intent {
    name: "change",
    stock_question: "What has changed over the years at {}?",
    about: "change over the years",
    caveat: "A change in the embedding shows that the land looks different, and not why: weather, \
             crops, fire and building can all cause it. So few years do not establish a trend in \
             climate.",
    ..PROFILE
};

/// Of several subjects in one question, the earliest here leads.
pub(crate) const INTENTS: [&Intent; 13] = [
    &FLOOD_RISK,
    &DROUGHT,
    &LAND_USE,
    &AGRICULTURE,
    &URBAN,
    &HYDROLOGY,
    &SOIL,
    &VEGETATION,
    &TERRAIN,
    &CLIMATE,
    &PROFILE,
    &COMPARISON,
    &CHANGE,
];

impl Intent {
    pub fn named(name: &str) -> Option<&'static Self> {
        INTENTS.into_iter().find(|intent| intent.name == name)
    }

    pub fn is(&self, other: &Self) -> bool {
        self.name == other.name
    }

    pub fn is_hazard(&self) -> bool {
        self.roles.starts_with(['+', '-'])
    }

    /// Whether it is a hazard or a purpose, for whose sake other things are asked about.
    pub fn is_judgement(&self) -> bool {
        self.is_hazard() || self.is(&AGRICULTURE)
    }

    /// Its roles, each with 1 if a high value points to the hazard, or else -1.
    pub fn roles(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let signed = |role: &'static str| {
            (role.trim_start_matches(['+', '-']), if role.starts_with('+') { 1.0 } else { -1.0 })
        };
        self.roles.split_whitespace().filter(|role| *role != "|").map(signed)
    }

    /// The roles that measure it.
    pub fn own_roles(&self) -> impl Iterator<Item = &'static str> {
        let own = self.roles.split_whitespace().take_while(|role| *role != "|");
        own.map(|role| role.trim_start_matches(['+', '-']))
    }
}
